//! Runs a future for a blocking call, and keeps what belongs to that call.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use super::budget::{Budget, Turn};

thread_local! {
    static IS_BLOCKING: Cell<bool> = const { Cell::new(false) };
    static TURN: RefCell<Option<Turn>> = const { RefCell::new(None) };
}

/// Runs `job` to its end on this thread, which may then wait for the GPU itself.
#[cfg(not(target_arch = "wasm32"))]
pub(crate) fn block_on<T>(job: impl Future<Output = T>) -> T {
    /// Whether this call is inside another.
    struct Call(bool);
    impl Drop for Call {
        fn drop(&mut self) {
            IS_BLOCKING.set(self.0);
            if !self.0 {
                TURN.take();
            }
        }
    }
    let _call = Call(IS_BLOCKING.replace(true));
    pollster::block_on(job)
}

/// Whether the future being polled is that of a blocking call.
pub(crate) fn is_blocking() -> bool {
    IS_BLOCKING.get()
}

/// In a blocking call, waits for the budget's turn, and keeps it until the call ends.
///
/// A call from a job's own callback must not wait for that job. Nor may one on a thread of rayon's,
/// which can be in the middle of a piece of that job.
pub(crate) fn take_turn(budget: &Arc<Budget>) {
    if is_blocking() && rayon::current_thread_index().is_none() && TURN.with_borrow(Option::is_none)
    {
        TURN.set(budget.wait_for_turn());
    }
}

/// The same for the time of `work` alone.
#[cfg(not(target_arch = "wasm32"))]
pub(crate) fn with_turn<T>(budget: &Arc<Budget>, work: impl FnOnce() -> T) -> T {
    let had_turn = TURN.with_borrow(Option::is_some);
    take_turn(budget);
    let result = work();
    if !had_turn {
        TURN.take();
    }
    result
}
