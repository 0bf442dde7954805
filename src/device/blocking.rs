//! Runs a job on the calling thread, for the blocking twins of async calls.

use std::cell::Cell;

thread_local! {
    static BLOCKING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `job` to its end.
#[cfg(not(target_arch = "wasm32"))]
pub(crate) fn block_on<T>(job: impl Future<Output = T>) -> T {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            BLOCKING.set(self.0);
        }
    }
    let _restore = Restore(BLOCKING.replace(true));
    pollster::block_on(job)
}

/// Whether this thread has nothing else to do, and so may wait for the GPU itself.
pub(crate) fn is_blocking() -> bool {
    BLOCKING.get()
}
