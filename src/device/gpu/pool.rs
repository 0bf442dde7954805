//! Keeps dropped scratch buffers for reuse. A driver can take longer to allocate a large buffer
//! than a kernel takes to fill it.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::Mutex;

use web_time::Instant;

use super::buffer::Memory;
use super::lock;

/// A browser has no thread that would free them later, so it keeps little.
const MAX_BYTES: u64 = if cfg!(target_arch = "wasm32") { 64 << 20 } else { 16 << 30 };
const MAX_BUFFERS: usize = 256;

/// Idle buffers, oldest first, each with when it came.
#[derive(Default)]
pub(super) struct Pool(Mutex<VecDeque<(Memory, Instant)>>);

impl Pool {
    pub fn keep(&self, mut memory: Memory) {
        memory.reservation.set_idle(true);
        let mut idle = lock(&self.0);
        idle.push_back((memory, Instant::now()));
        while idle.len() > MAX_BUFFERS
            || idle.iter().map(|(memory, _)| memory.buffer.size()).sum::<u64>() > MAX_BYTES
        {
            idle.pop_front();
        }
    }

    /// The smallest buffer whose size is in `bytes`.
    pub fn take(&self, bytes: RangeInclusive<u64>) -> Option<Memory> {
        let mut idle = lock(&self.0);
        let sizes = idle.iter().map(|(memory, _)| memory.buffer.size()).zip(0..);
        let (_, place) = sizes.filter(|(size, _)| bytes.contains(size)).min()?;
        let (mut memory, _) = idle.remove(place)?;
        memory.reservation.set_idle(false);
        Some(memory)
    }

    /// Returns whether there was one.
    pub fn free_oldest(&self) -> bool {
        lock(&self.0).pop_front().is_some()
    }

    /// Frees those that no job has wanted for a while, and returns whether there were any.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn free_stale(&self) -> bool {
        const STALE: std::time::Duration = std::time::Duration::from_secs(2);
        let mut idle = lock(&self.0);
        let stale = idle.partition_point(|(_, since)| since.elapsed() > STALE);
        idle.drain(..stale).count() > 0
    }

    /// Returns whether there were any.
    pub fn free_all(&self) -> bool {
        !std::mem::take(&mut *lock(&self.0)).is_empty()
    }
}
