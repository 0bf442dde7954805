//! The one arithmetic of all that decides a model. `shaders/common/arithmetic.wgsl` computes the
//! same bits on any GPU.
//!
//! It is `f32` as IEEE 754 defines it, with each step rounded to the nearest, except that a
//! magnitude below 2^-125 becomes +0. GPUs flush subnormal numbers, some before rounding and some
//! after, and that bound covers both. The exponential and the logarithm are built from those steps,
//! since the system's differ between machines.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};
use std::ops::{Add, Div, Mul, Neg, Sub};

/// Their sum is ln 2. The first is short, so that its multiples are exact.
const LN_2_PARTS: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];

/// A number of the one arithmetic. A plain `f32` may stand on the right of an operator.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(crate) struct Float(f32);

#[inline(always)]
pub(crate) fn float(value: f32) -> Float {
    Float(flushed(value))
}

/// The number that the arithmetic takes `value` for.
#[inline(always)]
pub(crate) fn flushed(value: f32) -> f32 {
    if value.to_bits() & 0x7f00_0000 == 0 { 0.0 } else { value }
}

macro_rules! operators {
    ($($trait:ident $method:ident),*) => {$(
        impl $trait for Float {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                float(self.0.$method(other.0))
            }
        }

        impl $trait<f32> for Float {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: f32) -> Self {
                self.$method(float(other))
            }
        }
    )*};
}
operators!(Add add, Sub sub, Mul mul, Div div);

impl Neg for Float {
    type Output = Self;

    #[inline(always)]
    fn neg(self) -> Self {
        Self(-self.0)
    }
}

impl Float {
    pub const ZERO: Self = Self(0.0);
    pub const ONE: Self = Self(1.0);

    #[inline(always)]
    pub fn get(self) -> f32 {
        self.0
    }

    #[inline(always)]
    pub fn abs(self) -> Self {
        Self(self.0.abs())
    }

    #[inline(always)]
    pub fn at_least(self, bound: f32) -> Self {
        Self(self.0.max(bound))
    }

    #[inline(always)]
    pub fn at_most(self, bound: f32) -> Self {
        Self(self.0.min(bound))
    }

    #[inline(always)]
    pub fn root(self) -> Self {
        Self(self.0.sqrt())
    }
}

// Within the functions below, a step that underflows is lost in the next sum, so they flush less.

/// e^`x` to within two units in the last place.
#[inline(always)]
pub(crate) fn exp(x: Float) -> Float {
    /// Floats near this count in ones.
    const WHOLE: f32 = 12_582_912.0;
    let x = x.0.clamp(-104.0, 89.0);
    let shifted = x * LOG2_E + WHOLE;
    let rest = x - (shifted - WHOLE) * LN_2_PARTS[0] - (shifted - WHOLE) * LN_2_PARTS[1];
    let step = |sum: f32, factorial: f32| sum * rest + 1.0 / factorial;
    let high = step(step(step(1.0 / 5040.0, 720.0), 120.0), 24.0);
    let series = step(step(step(step(high, 6.0), 2.0), 1.0), 1.0);
    // The power of two comes in halves, each of which is a normal number.
    let power = shifted.to_bits().wrapping_sub(WHOLE.to_bits()).cast_signed();
    float(series * two_to(power >> 1) * two_to(power.wrapping_sub(power >> 1)))
}

#[inline(always)]
fn two_to(power: i32) -> f32 {
    f32::from_bits(power.wrapping_add(127).cast_unsigned() << 23)
}

/// 2^`x` for `x` from 0 to 126, exact where that is whole.
#[inline(always)]
pub(crate) fn power_of_two(x: Float) -> Float {
    #[expect(clippy::cast_possible_truncation, reason = "the fraction is taken apart")]
    let whole = x.0 as i32;
    exp((x - whole as f32) * LN_2) * two_to(whole)
}

/// The natural logarithm of a positive, finite number.
#[inline(always)]
pub(crate) fn log(x: Float) -> Float {
    let power = x.0.to_bits().wrapping_sub(FRAC_1_SQRT_2.to_bits()).cast_signed() >> 23;
    let near_one = f32::from_bits(x.0.to_bits().wrapping_sub(power.cast_unsigned() << 23));
    let rest = log_of_ratio((near_one - 1.0) / (near_one + 1.0));
    float(power as f32 * LN_2_PARTS[0] + (power as f32 * LN_2_PARTS[1] + rest))
}

/// The logarithm of 1 + `x`, for `x` from 0 to 1, without the loss of that sum.
#[inline(always)]
pub(crate) fn log_of_one_plus(x: Float) -> Float {
    float(log_of_ratio((x / (x + 2.0)).0))
}

/// The logarithm of (1 + `s`) / (1 - `s`), for `s` up to a third.
#[inline(always)]
fn log_of_ratio(s: f32) -> f32 {
    let step = |sum: f32, odd: f32| sum * (s * s) + 2.0 / odd;
    let high = step(step(step(2.0 / 15.0, 13.0), 11.0), 9.0);
    step(step(step(step(high, 7.0), 5.0), 3.0), 1.0) * s
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_near(found: Float, exact: f64, last_places: f64) {
        let error = (f64::from(found.0) - exact).abs();
        assert!(error <= last_places * f64::from(f32::EPSILON) * exact.abs(), "{found:?}, {exact}");
    }

    #[test]
    fn exp_is_close_over_the_whole_range_and_right_beyond_it() {
        for x in (-86_600..88_700).map(|thousandths| thousandths as f32 / 1000.0) {
            assert_near(exp(float(x)), f64::from(x).exp(), 2.0);
        }
        let (low, high) = (f32::NEG_INFINITY, f32::INFINITY);
        let found = [low, -200.0, -87.0, 0.0, 88.8, high].map(|x| exp(float(x)).0);
        assert_eq!(found, [0.0, 0.0, 0.0, 1.0, high, high]);
        assert!(exp(float(f32::NAN)).0.is_nan());
    }

    #[test]
    fn logarithms_are_close_over_the_whole_range() {
        for x in (0x0180_0000..0x7f80_0000).step_by(9973).map(f32::from_bits) {
            assert_near(log(float(x)), f64::from(x).ln(), 2.0);
            if (1e-36..=1.0).contains(&x) {
                assert_near(log_of_one_plus(float(x)), f64::from(x).ln_1p(), 2.5);
            }
        }
        assert_eq!(log(Float::ONE), Float::ZERO);
    }

    #[test]
    fn whole_powers_of_two_are_exact() {
        assert!((0..32).all(|it| power_of_two(float(it as f32)).0 == (1_u64 << it) as f32));
        assert_near(power_of_two(float(2.5)), 32_f64.sqrt(), 2.0);
    }
}
