//! Keeps dropped scratch buffers for reuse. A driver can take longer to allocate a large buffer
//! than a kernel takes to fill it.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Mutex;

use super::buffer::Memory;
use super::lock;

/// A browser has no thread that would free them later, so it keeps little.
const MAX_BYTES: u64 = if cfg!(target_arch = "wasm32") { 64 << 20 } else { 16 << 30 };
const MAX_BUFFERS: usize = 256;

/// Idle buffers, oldest first.
#[derive(Default)]
pub(super) struct Pool(Mutex<VecDeque<Memory>>);

impl Pool {
    pub fn keep(&self, mut memory: Memory) {
        memory.reservation.set_idle(true);
        let mut idle = lock(&self.0);
        idle.push_back(memory);
        while idle.len() > MAX_BUFFERS
            || idle.iter().map(|memory| memory.buffer.size()).sum::<u64>() > MAX_BYTES
        {
            idle.pop_front();
        }
    }

    /// The smallest buffer whose size is in `bytes`.
    pub fn take(&self, bytes: RangeInclusive<u64>) -> Option<Memory> {
        let mut idle = lock(&self.0);
        let sizes = idle.iter().map(|memory| memory.buffer.size()).zip(0..);
        let (_, place) = sizes.filter(|(size, _)| bytes.contains(size)).min()?;
        let mut memory = idle.remove(place)?;
        memory.reservation.set_idle(false);
        Some(memory)
    }

    /// Returns whether there was one.
    pub fn free_oldest(&self) -> bool {
        lock(&self.0).pop_front().is_some()
    }

    /// Returns whether there were any.
    pub fn free_all(&self) -> bool {
        !std::mem::take(&mut *lock(&self.0)).is_empty()
    }
}
