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

/// e^`x` to within two units in the last place. Unlike the system's, it vectorises, and is the same
/// on every machine.
#[inline(always)]
pub(crate) fn exp(x: f32) -> f32 {
    /// Floats near this count in ones.
    const WHOLE: f32 = 12_582_912.0;
    /// Their sum is ln 2. The first is short, so that its multiples are exact.
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    let x = x.clamp(-104.0, 89.0);
    let shifted = x * std::f32::consts::LOG2_E + WHOLE;
    let rest = x - (shifted - WHOLE) * LN_2[0] - (shifted - WHOLE) * LN_2[1];
    let factorials = [720.0, 120.0, 24.0, 6.0, 2.0, 1.0, 1.0];
    let series = factorials.iter().fold(1.0 / 5040.0, |sum, it| sum * rest + 1.0 / it);
    // The power of two comes in halves, each of which is a normal number.
    let power = shifted.to_bits().wrapping_sub(WHOLE.to_bits()).cast_signed();
    let two_to = |power: i32| f32::from_bits(power.wrapping_add(127).cast_unsigned() << 23);
    series * two_to(power >> 1) * two_to(power.wrapping_sub(power >> 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn exp_is_close_over_the_whole_range_and_right_beyond_it() {
        for x in (-87_000..88_700).map(|thousandths| thousandths as f32 / 1000.0) {
            let error = f64::from(exp(x)) / f64::from(x).exp() - 1.0;
            assert!(error.abs() < 2.0 * f64::from(f32::EPSILON), "{x}: {error}");
        }
        let (low, high) = (f32::NEG_INFINITY, f32::INFINITY);
        assert_eq!([low, -200.0, 0.0, 88.8, high].map(exp), [0.0, 0.0, 1.0, high, high]);
        assert!(exp(f32::NAN).is_nan());
    }
}
