//! Ctrl-C. It ends the program at once, unless there is work to keep or a file is being written.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

/// What shells report for a program that Ctrl-C has ended.
pub const STATUS: u8 = 130;

static HAS_COME: AtomicBool = AtomicBool::new(false);
static DEFERRALS: AtomicU32 = AtomicU32::new(0);

pub fn listen() {
    // If there can be no handler, Ctrl-C still ends the program. A second one always does.
    _ = ctrlc::set_handler(|| {
        if HAS_COME.swap(true, SeqCst) || DEFERRALS.load(SeqCst) == 0 {
            std::process::exit(STATUS.into());
        }
    });
}

pub fn has_come() -> bool {
    HAS_COME.load(SeqCst)
}

/// While it lives, Ctrl-C only makes [`has_come`] true.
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
