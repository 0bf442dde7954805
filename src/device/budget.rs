//! The one account that every device byte is drawn from.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{Error, Result};

#[derive(Debug)]
pub(crate) struct Budget {
    limit: u64,
    drawn: AtomicU64,
    /// The part of `drawn` that is only kept for reuse, and gives way to any need.
    idle: AtomicU64,
    peak: AtomicU64,
}

/// Bytes drawn from a [`Budget`], which return to it on drop.
#[derive(Debug)]
pub(crate) struct Reservation {
    budget: Arc<Budget>,
    bytes: u64,
    idle: bool,
}

impl Budget {
    pub fn new(limit: u64) -> Arc<Self> {
        Arc::new(Self { limit, drawn: 0.into(), idle: 0.into(), peak: 0.into() })
    }

    pub fn limit(&self) -> u64 {
        self.limit
    }

    pub fn used(&self) -> u64 {
        self.drawn.load(Relaxed).saturating_sub(self.idle.load(Relaxed))
    }

    pub fn available(&self) -> u64 {
        self.limit - self.used()
    }

    pub fn peak(&self) -> u64 {
        self.peak.load(Relaxed)
    }

    pub fn reserve(self: &Arc<Self>, what: &str, bytes: u64) -> Result<Reservation> {
        let before = self
            .drawn
            .fetch_update(Relaxed, Relaxed, |used| {
                used.checked_add(bytes).filter(|&total| total <= self.limit)
            })
            .map_err(|_| self.refusal(what, bytes))?;
        self.peak.fetch_max(before + bytes, Relaxed);
        Ok(Reservation { budget: Arc::clone(self), bytes, idle: false })
    }

    /// The error for something that needs `bytes` on top of what is in use.
    pub fn refusal(&self, what: &str, bytes: u64) -> Error {
        Error::Budget {
            what: what.into(),
            needed: self.used().saturating_add(bytes),
            available: self.limit,
        }
    }
}

impl Reservation {
    pub fn set_idle(&mut self, idle: bool) {
        match (std::mem::replace(&mut self.idle, idle), idle) {
            (false, true) => _ = self.budget.idle.fetch_add(self.bytes, Relaxed),
            (true, false) => _ = self.budget.idle.fetch_sub(self.bytes, Relaxed),
            _ => {}
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.set_idle(false);
        self.budget.drawn.fetch_sub(self.bytes, Relaxed);
    }
}

/// The default budget of a device that shares the host's memory, where an allocation swaps before
/// it fails: half of the RAM, or of the container's share of it.
pub(crate) fn shared_memory_default() -> u64 {
    #[cfg(not(target_arch = "wasm32"))]
    if let Ok(mut system) = sysinfo::System::new() {
        system.refresh_memory();
        let container = system.cgroup_limits().map(|limits| limits.total_memory);
        let known = [Some(system.total_memory()), container].into_iter().flatten();
        if let Some(total) = known.filter(|&total| total > 0).min() {
            return total / 2;
        }
    }
    2 << 30
}
