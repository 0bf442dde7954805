//! Ctrl-C, SIGTERM and SIGHUP. They end the program at once, unless there is work to keep or a file
//! is being written.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// What shells report for a program that Ctrl-C has ended.
pub const STATUS: u8 = 130;
/// Signals that come this close together are one request: `timeout` and a closing terminal each
/// send theirs twice.
const ECHO: Duration = Duration::from_secs(1);

static HAS_COME: AtomicBool = AtomicBool::new(false);
static DEFERRALS: AtomicU32 = AtomicU32::new(0);

pub fn listen() {
    let mut first = None;
    // If there can be no handler, a signal still ends the program. A second request always does.
    keeping_nohup(|| {
        _ = ctrlc::set_handler(move || {
            HAS_COME.store(true, SeqCst);
            if first.get_or_insert_with(Instant::now).elapsed() > ECHO
                || DEFERRALS.load(SeqCst) == 0
            {
                tilewise::data::abandon_writes_and_exit(STATUS.into());
            }
        });
    });
}

/// A program that was started with SIGHUP ignored, as by `nohup`, must go on ignoring it.
#[cfg(unix)]
fn keeping_nohup(set_handlers: impl FnOnce()) {
    const SIGHUP: std::ffi::c_int = 1;
    const SIG_IGN: usize = 1;
    unsafe extern "C" {
        fn signal(number: std::ffi::c_int, handler: usize) -> usize;
    }
    // SAFETY: both numbers are the same on every Unix, and ignoring a signal runs no code.
    let ignore = || unsafe { signal(SIGHUP, SIG_IGN) };
    let was_ignored = ignore() == SIG_IGN;
    set_handlers();
    if was_ignored {
        ignore();
    }
}

#[cfg(not(unix))]
fn keeping_nohup(set_handlers: impl FnOnce()) {
    set_handlers();
}

pub fn has_come() -> bool {
    HAS_COME.load(SeqCst)
}

/// While it lives, a signal only makes [`has_come`] true.
pub struct Deferral(());

pub fn defer() -> Deferral {
    DEFERRALS.fetch_add(1, SeqCst);
    Deferral(())
}

impl Drop for Deferral {
    fn drop(&mut self) {
        DEFERRALS.fetch_sub(1, SeqCst);
    }
}
