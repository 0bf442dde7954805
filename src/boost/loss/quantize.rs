//! Gradients as integers, so that their sums do not depend on any order.
//!
//! Histograms count in steps, chosen for each tree so that almost every row fits 16 bits. Leaves
//! are summed in far finer units. Steps and units are powers of two, given by their exponents.
//! `shaders/boost/steps.wgsl` and `quantize.wgsl` compute the same bits.

use crate::device::gpu::shader::shared_struct;
use crate::random;

pub(crate) const EXPONENTS: usize = 256;
const MANTISSA_BIAS: i32 = 150;

/// The largest magnitude of a packed gradient or hessian.
pub(crate) const PACKED_LIMIT: u32 = i16::MAX as u32;
/// The bits of a gradient in the default mode. With fewer, it shares a counter with its hessian.
pub(crate) const FULL_BITS: u32 = 16;
/// The packed pair of a row that does not fit. Such a row is added at full width.
pub(crate) const ESCAPE: u32 = 0x8000_0000;
/// How many packed values a 32-bit counter can take.
pub(crate) const ROWS_PER_FLUSH: u32 = i32::MAX as u32 / PACKED_LIMIT;

/// Covered values have this many bits. One bit fewer than would fit, so that values just under a
/// power of two, such as a first round's hessians, do not all round up and escape.
pub(crate) const STEP_BITS: u32 = 14;
/// The largest 2^-TAIL_BITS of the values may escape, so that outliers do not coarsen the rest...
pub(crate) const TAIL_BITS: u32 = 10;
/// ...but only if they are this many bits beyond the rest, since an escape is slow.
pub(crate) const HEADROOM_BITS: u32 = 3;
/// The bits that the sum of all magnitudes may take in a histogram cell, and in a leaf sum.
pub(crate) const CELL_BITS: u32 = 62;
pub(crate) const LEAF_BITS: u32 = 94;
/// Biased exponents. L2 in steps stops at 2^100, and a leaf sum past 2^125 is an overflow: both
/// keep quotients and sums within the range of `f32`.
pub(crate) const L2_EXPONENT_CAP: u32 = 227;
pub(crate) const SUM_EXPONENT_CAP: u32 = 251;
/// Beyond any value in steps.
pub(crate) const NO_BOUND: f32 = 1e30;

shared_struct! {
    /// The scales of one tree, and the limits on its splits in those scales.
    struct Steps {
        gradient_step: i32,
        hessian_step: i32,
        gradient_unit: i32,
        hessian_unit: i32,
        l2: f32,
        /// At least 1, so that no child is empty.
        min_child_weight: f32,
        min_gain: f32,
        l1: f32,
        /// The largest magnitude of a node's value.
        max_step: f32,
        /// On a GPU, the tree's key for rounding.
        key: u32,
    }
}

/// The same limits in the units of the loss.
#[derive(Clone, Copy)]
pub(crate) struct SplitLimits {
    pub l1: f32,
    pub l2: f32,
    pub min_child_weight: f32,
    pub min_gain: f32,
    /// 0 for none.
    pub max_step: f32,
}

/// The largest packed gradient and hessian. With few bits, a hessian has no sign.
pub(crate) fn packed_limits(bits: u32) -> [u32; 2] {
    if bits == FULL_BITS { [PACKED_LIMIT; 2] } else { [1 << (bits - 1), 1 << bits] }
}

/// How many values have each biased exponent. Exponent 0 counts the zeros.
pub(crate) type ExponentCounts = [u64; EXPONENTS];

impl Steps {
    pub fn choose(
        [gradients, hessians]: &[ExponentCounts; 2],
        settings: SplitLimits,
        bits: u32,
    ) -> Self {
        let few_bits = |bits_used| (bits < FULL_BITS).then_some(bits_used);
        let (gradient_step, gradient_unit) = step_and_unit(gradients, few_bits(bits - 1));
        let (hessian_step, hessian_unit) = step_and_unit(hessians, few_bits(bits));
        Self {
            gradient_step,
            hessian_step,
            gradient_unit,
            hessian_unit,
            l2: scale(settings.l2, -hessian_step, L2_EXPONENT_CAP),
            min_child_weight: scale(settings.min_child_weight, -hessian_step, 254).max(1.0),
            min_gain: scale(settings.min_gain, hessian_step - 2 * gradient_step, 254),
            l1: scale(settings.l1, -gradient_step, L2_EXPONENT_CAP),
            max_step: match settings.max_step {
                0.0 => NO_BOUND,
                step => scale(step, hessian_step - gradient_step, L2_EXPONENT_CAP),
            },
            key: 0,
        }
    }

    /// A gain that was computed in steps, in the units of the loss.
    pub fn true_gain(&self, gain: f32) -> f64 {
        f64::from(gain) * 2_f64.powi(2 * self.gradient_step - self.hessian_step)
    }

    /// One row's gradient and hessian in steps, each rounded up with a chance equal to its fraction.
    #[inline(always)]
    pub fn quantize(&self, [gradient, hessian]: [f32; 2], key: u32, row: u64) -> [i64; 2] {
        let noise = random::for_row(key, row);
        [
            in_steps(gradient, self.gradient_step, noise >> 16),
            in_steps(hessian, self.hessian_step, noise & 0xffff),
        ]
    }

    /// One row's hessian as its weight in a quantile. All of them together fit 62 bits.
    pub fn weight(&self, hessian: f32) -> u64 {
        in_steps(hessian, self.hessian_unit + 32, 0).cast_unsigned()
    }
}

/// Turns gradients and hessians into the units of a leaf sum, cut off toward zero. A term comes as a
/// high and a low part, which are exact in f64 and so can be found in vectors.
#[derive(Clone, Copy)]
pub(crate) struct LeafTerms([f64; 2]);

impl LeafTerms {
    const LOW_BITS: u32 = 44;
    /// The parts of so many terms can be summed in an i64.
    pub const ROWS: usize = 1 << (62 - Self::LOW_BITS);

    pub fn of(steps: &Steps) -> Self {
        let power_of_two =
            |power: i32| f64::from_bits(u64::from((1023 + power).cast_unsigned()) << 52);
        let units = [steps.gradient_unit, steps.hessian_unit];
        Self(units.map(|unit| power_of_two(-unit - Self::LOW_BITS.cast_signed())))
    }

    #[inline(always)]
    pub fn split(self, pair: [f32; 2]) -> [[i64; 2]; 2] {
        [Self::parts(pair[0], self.0[0]), Self::parts(pair[1], self.0[1])]
    }

    #[inline(always)]
    fn parts(value: f32, scale: f64) -> [i64; 2] {
        /// Floats near this count in ones.
        const WHOLE: f64 = (3_u64 << 51) as f64;
        let integer = |it: f64| (it + WHOLE).to_bits().wrapping_sub(WHOLE.to_bits()).cast_signed();
        let scaled = f64::from(if exponent_of(value) == 0 { 0.0 } else { value }) * scale;
        let low = (scaled - scaled.trunc()) * (1_u64 << Self::LOW_BITS) as f64;
        [integer(scaled.trunc()), integer(low.trunc())]
    }

    pub fn join([high, low]: [i64; 2]) -> i128 {
        (i128::from(high) << Self::LOW_BITS) + i128::from(low)
    }
}

/// The step covers all but the outliers. It is no larger than the median, which would round most
/// rows to noise, and above all no smaller than lets every sum fit a cell.
///
/// With `few_bits` it is just what spreads those over all but the outliers.
fn step_and_unit(counts: &ExponentCounts, few_bits: Option<u32>) -> (i32, i32) {
    let nonzero = || (0_i32..).zip(counts).skip(1);
    let Some((highest, _)) = nonzero().filter(|&(_, &count)| count > 0).last() else {
        return (0, 0);
    };
    let total: u64 = counts[1..].iter().sum();
    let (mut magnitude, mut at_least, mut quantile, mut median) = (0_u64, total, 0, 0);
    for (exponent, &count) in nonzero().take_while(|&(exponent, _)| exponent <= highest) {
        // An upper bound on the sum so far, in multiples of this exponent's upper end.
        magnitude = magnitude.div_ceil(2) + count;
        if at_least > total >> TAIL_BITS {
            quantile = exponent;
        }
        if at_least > total / 2 {
            median = exponent;
        }
        at_least -= count;
    }
    // A value with the biased exponent e lies from 2^(e - 127) to 2^(e - 126).
    let covered = highest.min(quantile + HEADROOM_BITS.cast_signed()) - 126;
    let sum_bound = highest + (magnitude.ilog2() + 1).cast_signed() - 126;
    let step = match few_bits {
        Some(bits) => quantile - 126 - bits.cast_signed(),
        None => (covered - STEP_BITS.cast_signed()).min(median - 127),
    };
    (step.max(sum_bound - CELL_BITS.cast_signed()), sum_bound - LEAF_BITS.cast_signed())
}

/// `noise` is 16 random bits.
#[inline(always)]
fn in_steps(value: f32, step: i32, noise: u32) -> i64 {
    let (mantissa, shift) = (i64::from(mantissa_of(value)), shift_of(value, step));
    let magnitude = if shift > 0 {
        mantissa << shift.min(63)
    } else {
        (((mantissa << 16) >> (-shift).min(63)) + i64::from(noise)) >> 16
    };
    if value < 0.0 { -magnitude } else { magnitude }
}

/// Both in one word, the gradient in the upper half, or [`ESCAPE`].
#[inline(always)]
pub(crate) fn pack(pair: [i64; 2], limits: [u32; 2]) -> u32 {
    let fits = |at: usize| pair[at].unsigned_abs() <= limits[at].into();
    let low_word = |at: usize| crate::device::tiles::halves(pair[at].cast_unsigned())[0];
    let (fits, gradient, hessian) = (fits(0) & fits(1), low_word(0), low_word(1));
    if fits { gradient << 16 | hessian & 0xffff } else { ESCAPE }
}

pub(crate) fn exponent_of(value: f32) -> u32 {
    value.to_bits() >> 23 & 0xff
}

/// Subnormal numbers count as zero, as they do on GPUs.
pub(crate) fn mantissa_of(value: f32) -> u32 {
    if exponent_of(value) == 0 { 0 } else { value.to_bits() & 0x7f_ffff | 0x80_0000 }
}

/// How far left the mantissa goes to count in units of 2^`power`.
fn shift_of(value: f32, power: i32) -> i32 {
    exponent_of(value).cast_signed() - MANTISSA_BIAS - power
}

/// `value` × 2^`power`, with the result's biased exponent capped at `highest`.
pub(crate) fn scale(value: f32, power: i32, highest: u32) -> f32 {
    match u32::try_from(exponent_of(value).cast_signed() + power) {
        Ok(exponent @ 2..) if exponent_of(value) != 0 => {
            f32::from_bits(value.to_bits() & 0x807f_ffff | exponent.min(highest) << 23)
        }
        _ => 0.0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counts_of(groups: &[(f32, u64)]) -> ExponentCounts {
        let mut counts = [0; EXPONENTS];
        groups.iter().for_each(|&(value, count)| counts[exponent_of(value) as usize] += count);
        counts
    }

    #[test]
    fn rounding_is_unbiased_over_all_noise() {
        for value in [0.3_f32, -0.3, 1234.567, 3e-4, 7.0] {
            let sum: i64 = (0..1 << 16).map(|noise| in_steps(value, 0, noise)).sum();
            assert!((sum as f64 - f64::from(value) * 65536.0).abs() < 1.0, "{value}: {sum}");
        }
    }

    #[test]
    fn leaf_terms_are_the_values_in_units_cut_off_toward_zero() {
        let steps = Steps { gradient_unit: -60, hessian_unit: 3, ..Steps::default() };
        for value in [0.0_f32, 1e-40, 3e-18, 0.3, 7.9, 8.1, 1234.567, 1e10] {
            for value in [value, -value] {
                let found = LeafTerms::of(&steps).split([value; 2]).map(LeafTerms::join);
                let exact = [2_f64.powi(60), 0.125].map(|it| (f64::from(value) * it).trunc());
                assert_eq!(found.map(|it| it as f64), exact, "{value}");
            }
        }
    }

    #[test]
    fn an_outlier_does_not_coarsen_the_step() {
        let (plain, _) = step_and_unit(&counts_of(&[(1.0, 10_000)]), None);
        let (with_outlier, _) = step_and_unit(&counts_of(&[(1.0, 10_000), (1e9, 1)]), None);
        assert_eq!((plain, with_outlier), (-13, -10));
    }

    #[test]
    fn the_step_is_no_larger_than_the_median() {
        let (step, _) = step_and_unit(&counts_of(&[(1e-3, 980), (1e6, 20)]), None);
        assert!(2_f32.powi(step) <= 1e-3);
    }

    #[test]
    fn sums_fit_their_cells_whatever_the_median() {
        let (step, unit) = step_and_unit(&counts_of(&[(1e-20, 1 << 40), (1e20, 1 << 30)]), None);
        let sum = 1e20 * 2_f64.powi(30);
        assert!((2_f64.powi(59)..2_f64.powi(62)).contains(&(sum / 2_f64.powi(step))));
        assert!(sum / 2_f64.powi(unit) < 2_f64.powi(94));
    }
}
