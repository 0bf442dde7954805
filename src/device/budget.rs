//! The one account that every device byte is drawn from.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use crate::{Error, Result};

#[derive(Debug, Default)]
pub(crate) struct Budget {
    limit: u64,
    drawn: AtomicU64,
    /// The part of `drawn` that is only kept for reuse, and gives way to any need.
    idle: AtomicU64,
    peak: AtomicU64,
    /// Whether the caller stated it. A job may then plan with all of it, so jobs take turns.
    is_stated: bool,
    has_user: Mutex<bool>,
    turn_ended: Condvar,
    #[cfg(feature = "internals")]
    pub faults: Faults,
}

/// The right to plan with a whole [`Budget`], which passes on when it is dropped.
pub(crate) struct Turn(Arc<Budget>);

/// Refusals that a test asks for, as a driver would give them.
#[cfg(feature = "internals")]
#[derive(Debug, Default)]
pub(crate) struct Faults {
    /// The allocation that fails, counted from 1; or 0.
    pub countdown: AtomicU64,
    /// The bytes past which all fail; or 0.
    pub free_bytes: AtomicU64,
}

/// Bytes drawn from a [`Budget`], which return to it on drop.
#[derive(Debug)]
pub(crate) struct Reservation {
    budget: Arc<Budget>,
    bytes: u64,
    idle: bool,
}

impl Budget {
    pub fn new(stated: Option<u64>, default: impl FnOnce() -> u64) -> Arc<Self> {
        Arc::new(Self {
            limit: stated.unwrap_or_else(default),
            is_stated: stated.is_some(),
            ..Self::default()
        })
    }

    /// Waits until no other thread has the turn. `None` where there are no turns.
    pub fn wait_for_turn(self: &Arc<Self>) -> Option<Turn> {
        self.is_stated.then(|| {
            let has_user = self.has_user.lock().unwrap_or_else(PoisonError::into_inner);
            *self
                .turn_ended
                .wait_while(has_user, |it| *it)
                .unwrap_or_else(PoisonError::into_inner) = true;
            Turn(Arc::clone(self))
        })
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
        #[cfg(feature = "internals")]
        if self.faults.countdown.fetch_update(Relaxed, Relaxed, |it| it.checked_sub(1)) == Ok(1)
            || (1..self.drawn.load(Relaxed).saturating_add(bytes))
                .contains(&self.faults.free_bytes.load(Relaxed))
        {
            return Err(Error::OutOfMemory { in_use: self.used() });
        }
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

impl Drop for Turn {
    fn drop(&mut self) {
        *self.0.has_user.lock().unwrap_or_else(PoisonError::into_inner) = false;
        self.0.turn_ended.notify_one();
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
