//! Keeps idle work away from a driver while the process ends.
//!
//! A device in a static, or in Python, is never dropped. A driver may close itself in a handler of
//! `exit`, and crash if another thread then frees a buffer.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicUsize};

pub(super) static IDLE_WORK: Gate = Gate::new();

/// It has no lock, which a forked child might find held for ever.
pub(super) struct Gate {
    is_closed: AtomicBool,
    inside: AtomicUsize,
}

impl Gate {
    const fn new() -> Self {
        Self { is_closed: AtomicBool::new(false), inside: AtomicUsize::new(0) }
    }

    pub fn unless_closed(&self, work: impl FnOnce()) {
        self.inside.fetch_add(1, SeqCst);
        if !self.is_closed.load(SeqCst) {
            work();
        }
        self.inside.fetch_sub(1, SeqCst);
    }

    /// Waits up to two seconds for work that has begun.
    #[cfg(any(target_os = "linux", test))]
    fn close(&self) {
        self.is_closed.store(true, SeqCst);
        for _ in (0..2000).take_while(|_| self.inside.load(SeqCst) > 0) {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }
}

/// Call this once a driver is open, since the last handler runs first.
pub(super) fn close_before_the_driver() {
    #[cfg(target_os = "linux")]
    {
        extern "C" fn close() {
            IDLE_WORK.close();
        }
        // SAFETY: the handler touches only a static, and the C library runs it before it unloads this code.
        unsafe { libc::atexit(close) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_work_begins_once_it_is_closed() {
        let (gate, mut runs) = (Gate::new(), 0);
        gate.unless_closed(|| runs += 1);
        gate.close();
        gate.unless_closed(|| runs += 1);
        assert_eq!((runs, gate.inside.load(SeqCst)), (1, 0));
    }
}
