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
    "x86_64+avx2+bmi2+fma"
))]
pub(crate) fn widest<R, F: FnOnce() -> R>(work: F) -> R {
    work()
}

/// For the items of a loop that are vectors themselves. The compiler would else gather one lane from several of them.
#[inline(always)]
pub(crate) fn one_at_a_time<T>(item: &T) -> &T {
    std::hint::black_box(item)
}

/// Whether `mul_add` is one instruction in that version, and no slow call.
pub(crate) fn has_fused_products() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    cfg!(target_arch = "aarch64")
}

/// About the bytes of all its vector registers.
pub(crate) fn register_bytes() -> usize {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx512vl") {
        return 2048;
    }
    512
}
