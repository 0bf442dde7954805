//! Runs a loop with the widest vector instructions that the processor has.
//!
//! Rust fuses and reorders no float operations, so every version gives the same bits.

/// Evaluates a block in a version that is chosen at run time. Only what is inlined into it gains.
macro_rules! vectorised {
    ($work:expr) => {
        $crate::vectors::widest(
            #[inline(always)]
            || $work,
        )
    };
}
pub(crate) use vectorised;

#[multiversion::multiversion(targets(
    "x86_64+avx512f+avx512bw+avx512dq+avx512vl+bmi2",
    "x86_64+avx2+bmi2"
))]
pub(crate) fn widest<R, F: FnOnce() -> R>(work: F) -> R {
    work()
}
