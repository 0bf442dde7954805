//! A limit on host memory, past which arrays lie in temporary files.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::Pod;

use crate::Result;

const CACHE_LINE: usize = 64;

/// Clones share the limit.
#[derive(Clone, Default)]
pub(crate) struct SpillBudget(Arc<Account>);

#[derive(Default)]
struct Account {
    limit: Option<u64>,
    in_memory: AtomicU64,
    in_files: AtomicU64,
}

/// An array in a [`SpillBudget`].
pub(crate) struct Store<T> {
    place: Place,
    room: SpillBudget,
    element: PhantomData<T>,
}

enum Place {
    /// The array is a range of it, which starts at a cache line.
    Memory(Vec<u8>, Range<usize>),
    /// The system keeps as much of it in memory as it has to spare.
    #[cfg(not(target_arch = "wasm32"))]
    File(memmap2::MmapMut),
}

impl SpillBudget {
    pub fn new(limit: Option<u64>) -> Self {
        Self(Arc::new(Account { limit, ..Account::default() }))
    }

    pub fn spilled(&self) -> u64 {
        self.0.in_files.load(Relaxed)
    }

    pub fn zeroed<T: Pod>(&self, what: &str, len: usize) -> Result<Store<T>> {
        let bytes = (len as u64).saturating_mul(size_of::<T>() as u64);
        let needed = self.0.in_memory.load(Relaxed).saturating_add(bytes);
        let place = match self.0.limit.is_some_and(|limit| needed > limit) && bytes > 0 {
            #[cfg(not(target_arch = "wasm32"))]
            true => Place::File(map_zeros(bytes).map_err(crate::Error::io(std::env::temp_dir()))?),
            _ => {
                let len = len.saturating_mul(size_of::<T>());
                let all = super::zeroed::<u8>(what, len.saturating_add(CACHE_LINE))?;
                let start = all.as_ptr().addr().wrapping_neg() % CACHE_LINE;
                Place::Memory(all, start..start + len)
            }
        };
        self.count_of(&place).fetch_add(bytes, Relaxed);
        Ok(Store { place, room: self.clone(), element: PhantomData })
    }

    fn count_of(&self, place: &Place) -> &AtomicU64 {
        if matches!(place, Place::Memory(..)) { &self.0.in_memory } else { &self.0.in_files }
    }
}

/// The zeros are really written: a full disk is an error now, where later it would be a signal.
#[cfg(not(target_arch = "wasm32"))]
fn map_zeros(bytes: u64) -> std::io::Result<memmap2::MmapMut> {
    use std::io::{BufWriter, Read, Write};
    let file = tempfile::tempfile()?;
    let mut writer = BufWriter::with_capacity(1 << 20, &file);
    std::io::copy(&mut std::io::repeat(0).take(bytes), &mut writer)?;
    writer.flush()?;
    // SAFETY: the file has no name, so nothing else can change it or cut it short.
    unsafe { memmap2::MmapMut::map_mut(&file) }
}

impl<T: Pod> Deref for Store<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        match &self.place {
            Place::Memory(all, range) => bytemuck::cast_slice(&all[range.clone()]),
            #[cfg(not(target_arch = "wasm32"))]
            Place::File(bytes) => bytemuck::cast_slice(bytes),
        }
    }
}

impl<T: Pod> DerefMut for Store<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.place {
            Place::Memory(all, range) => bytemuck::cast_slice_mut(&mut all[range.clone()]),
            #[cfg(not(target_arch = "wasm32"))]
            Place::File(bytes) => bytemuck::cast_slice_mut(bytes),
        }
    }
}

impl<T> Drop for Store<T> {
    fn drop(&mut self) {
        let bytes = match &self.place {
            Place::Memory(_, range) => range.len(),
            #[cfg(not(target_arch = "wasm32"))]
            Place::File(bytes) => bytes.len(),
        };
        self.room.count_of(&self.place).fetch_sub(bytes as u64, Relaxed);
    }
}
