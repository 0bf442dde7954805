//! A limit on host memory, past which arrays lie in temporary files.

use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::store::Store;
use crate::Result;

const CACHE_LINE: usize = 64;
/// Scratch below this size is not worth a file.
const SMALL_SCRATCH: usize = 2 << 20;

/// What an array in a [`SpillBudget`] can hold.
pub(crate) trait Item: Zeroable + Copy + Send + Sync + 'static {}
impl<T: Zeroable + Copy + Send + Sync + 'static> Item for T {}

/// Clones share the limit.
#[derive(Clone, Default)]
pub(crate) struct SpillBudget(Arc<Account>);

#[derive(Default)]
struct Account {
    limit: Option<u64>,
    in_memory: AtomicU64,
    in_files: AtomicU64,
}

/// Bytes that count for as long as it lives.
pub(crate) struct Claim {
    account: Arc<Account>,
    bytes: u64,
    is_file: bool,
}

impl SpillBudget {
    pub fn new(limit: Option<u64>) -> Self {
        Self(Arc::new(Account { limit, ..Account::default() }))
    }

    pub fn limit(&self) -> Option<u64> {
        self.0.limit
    }

    pub fn spilled(&self) -> u64 {
        self.0.in_files.load(Relaxed)
    }

    /// In memory if that stays within the limit. A browser has no files.
    fn claim<T>(&self, len: usize) -> Claim {
        let bytes = (len as u64).saturating_mul(size_of::<T>() as u64);
        let limit = self.0.limit.filter(|_| cfg!(not(target_arch = "wasm32")));
        let add = |held: u64| {
            Some(held.saturating_add(bytes)).filter(|&it| it <= limit.unwrap_or(u64::MAX))
        };
        let is_file = self.0.in_memory.fetch_update(Relaxed, Relaxed, add).is_err();
        if is_file {
            self.0.in_files.fetch_add(bytes, Relaxed);
        }
        Claim { account: self.0.clone(), bytes, is_file }
    }

    /// Room for memory that the system cannot swap out. It is a luxury, so it is granted only if
    /// the limit and the machine have as much again left over.
    pub fn claim_pinned(&self, bytes: u64) -> Option<Claim> {
        let twice = bytes.saturating_mul(2);
        let spare = self.0.limit.map(|limit| limit.saturating_sub(self.0.in_memory.load(Relaxed)));
        let has_room = spare.is_none_or(|spare| twice <= spare) && super::headroom::is_idle(twice);
        has_room.then(|| self.claim::<u8>(usize::try_from(bytes).unwrap_or(usize::MAX)))
    }

    /// The array starts at a cache line.
    pub fn zeroed<T: Item>(&self, what: &str, len: usize) -> Result<Store<T>> {
        const { assert!(align_of::<T>() <= CACHE_LINE) };
        let claim = self.claim::<T>(len);
        let items =
            |bytes: &mut [u8]| NonNull::slice_from_raw_parts(NonNull::from(bytes).cast(), len);
        #[cfg(not(target_arch = "wasm32"))]
        if claim.is_file {
            let mut map = map_zeros(claim.bytes).map_err(crate::Error::io(std::env::temp_dir()))?;
            // SAFETY: the mapping starts at a page, has the items' bytes, and zeros are valid items.
            return Ok(unsafe { Store::new(items(&mut map), (map, claim)) });
        }
        let bytes = len.saturating_mul(size_of::<T>());
        let mut all = super::zeroed::<u8>(what, bytes.saturating_add(CACHE_LINE))?;
        let start = all.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        // SAFETY: from `start` the vector is aligned, has the items' bytes, and zeros are valid items.
        Ok(unsafe { Store::new(items(&mut all[start..]), (all, claim)) })
    }

    /// Arrays of these lengths, in one piece of memory or one file.
    pub fn zeroed_parts<T: Item>(
        &self,
        what: &str,
        lens: impl Iterator<Item = usize> + Clone,
    ) -> Result<Vec<Store<T>>> {
        Ok(self.zeroed(what, lens.clone().fold(0, usize::saturating_add))?.split(lens))
    }

    /// For an array that is soon dropped. A small one does not count.
    pub fn scratch<T: Item>(&self, what: &str, len: usize) -> Result<Store<T>> {
        match len.saturating_mul(size_of::<T>()) < SMALL_SCRATCH {
            true => Ok(vec![T::zeroed(); len].into()),
            false => self.zeroed(what, len),
        }
    }

    /// `item` of each index below `len`, on all threads.
    pub fn filled<T: Item>(
        &self,
        what: &str,
        len: usize,
        item: impl Fn(usize) -> T + Sync,
    ) -> Result<Store<T>> {
        let mut store = self.zeroed(what, len)?;
        store.par_iter_mut().enumerate().with_min_len(1 << 10).for_each(|(at, it)| *it = item(at));
        Ok(store)
    }

    /// The items at these indices.
    pub fn select<T: Item>(&self, what: &str, items: &[T], indices: &[usize]) -> Result<Store<T>> {
        self.filled(what, indices.len(), |at| items[indices[at]])
    }

    /// Keeps the vector if it is within the limit, and otherwise copies it to a file.
    pub fn adopt<T: Item>(&self, what: &str, mut items: Vec<T>) -> Result<Store<T>> {
        match Some(self.claim::<T>(items.len())).filter(|it| !it.is_file) {
            // SAFETY: a vector's items stay in place when it moves, and it is only dropped from here on.
            Some(claim) => Ok(unsafe { Store::new(NonNull::from(&mut items[..]), (items, claim)) }),
            None => self.filled(what, items.len(), |at| items[at]),
        }
    }

    /// Makes `store` at least `len` long, by doubling.
    pub fn lengthen<T: Item>(&self, what: &str, store: &mut Store<T>, len: usize) -> Result<()> {
        if store.len() < len {
            let mut longer = self.zeroed(what, len.max(2 * store.len()))?;
            longer[..store.len()].copy_from_slice(store);
            *store = longer;
        }
        Ok(())
    }
}

/// `len` zeros, which lie in a temporary file if they would take over half of the memory that is left.
pub(crate) fn zeroed_or_mapped<T: Item>(what: &str, len: usize) -> Result<Store<T>> {
    let is_large = len.saturating_mul(size_of::<T>()) >= 4 * SMALL_SCRATCH;
    SpillBudget::new(is_large.then(|| super::room_left() / 2)).zeroed(what, len)
}

impl Drop for Claim {
    fn drop(&mut self) {
        let count = if self.is_file { &self.account.in_files } else { &self.account.in_memory };
        count.fetch_sub(self.bytes, Relaxed);
    }
}

/// The zeros are really written: a full disk is an error now, where later it would be a signal.
/// The system keeps as much of the file in memory as it has to spare.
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
