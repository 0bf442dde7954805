//! Keeps dropped buffers for reuse: scratch, since a driver can take longer to allocate a large
//! buffer than a kernel takes to fill it, and tiles that the next job would upload again.

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::sync::{Mutex, Weak};

use web_time::Instant;

use super::buffer::Memory;
use super::lock;
use crate::device::tiles::Tile;

/// A browser has no thread that would free them later, so it keeps little.
const MAX_BYTES: u64 = if cfg!(target_arch = "wasm32") { 64 << 20 } else { 16 << 30 };
const MAX_BUFFERS: usize = 256;

/// Names a tile of something on the host that no longer changes.
#[derive(Clone)]
pub(super) struct Content {
    /// It lives as long as that does.
    pub source: Weak<()>,
    pub tile: Tile,
}

struct Idle {
    memory: Memory,
    #[cfg_attr(target_arch = "wasm32", expect(dead_code, reason = "a browser frees none by age"))]
    since: Instant,
    /// Scratch has none.
    content: Option<Content>,
}

/// Oldest first.
#[derive(Default)]
pub(super) struct Pool(Mutex<VecDeque<Idle>>);

impl Pool {
    pub fn keep(&self, mut memory: Memory, content: Option<Content>) {
        memory.reservation.set_idle(true);
        let mut idle = lock(&self.0);
        idle.push_back(Idle { memory, since: Instant::now(), content });
        while idle.len() > MAX_BUFFERS
            || idle.iter().map(|it| it.memory.buffer.size()).sum::<u64>() > MAX_BYTES
        {
            idle.pop_front();
        }
    }

    /// The smallest scratch buffer whose size is in `bytes`.
    pub fn take(&self, bytes: RangeInclusive<u64>) -> Option<Memory> {
        self.take_smallest(|it| it.content.is_none() && bytes.contains(&it.memory.buffer.size()))
    }

    pub fn take_with(&self, wanted: &Content) -> Option<Memory> {
        let is_wanted = |it: &Content| it.source.ptr_eq(&wanted.source) && it.tile == wanted.tile;
        self.take_smallest(|it| it.content.as_ref().is_some_and(is_wanted))
    }

    fn take_smallest(&self, fits: impl Fn(&Idle) -> bool) -> Option<Memory> {
        let mut idle = lock(&self.0);
        let fitting = idle.iter().enumerate().filter(|(_, it)| fits(it));
        let (index, _) = fitting.min_by_key(|(_, it)| it.memory.buffer.size())?;
        let mut memory = idle.remove(index)?.memory;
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
        const SCRATCH_SECONDS: u64 = 2;
        const CONTENT_SECONDS: u64 = 30;
        let mut idle = lock(&self.0);
        let before = idle.len();
        idle.retain(|it| match (&it.content, it.since.elapsed().as_secs()) {
            (None, age) => age < SCRATCH_SECONDS,
            (Some(content), age) => age < CONTENT_SECONDS && content.source.strong_count() > 0,
        });
        idle.len() < before
    }

    /// Returns whether there were any.
    pub fn free_all(&self) -> bool {
        !std::mem::take(&mut *lock(&self.0)).is_empty()
    }
}
