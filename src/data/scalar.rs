//! Single numbers of any type.

use half::f16;

/// A type that labels, weights and the cells of a matrix can have: a float, an integer of up to
/// 64 bits, or `bool`.
pub trait Scalar: sealed::Widen {}

pub(crate) mod sealed {
    pub trait Widen: Copy + Send + Sync {
        fn widen(self) -> f64;
    }
}

macro_rules! scalars {
    ($($($type:ty),* => $widen:expr;)*) => {$($(
        impl Scalar for $type {}

        impl sealed::Widen for $type {
            #[inline(always)]
            fn widen(self) -> f64 {
                $widen(self)
            }
        }
    )*)*};
}

scalars! {
    f16 => f16::to_f64_const;
    f32, f64, i8, i16, i32, u8, u16, u32, bool => f64::from;
    i64, u64, isize, usize => num_traits::AsPrimitive::<f64>::as_;
}

/// The nearest `f32`: labels, margins, leaf values and distances have that precision.
#[inline(always)]
#[expect(clippy::cast_possible_truncation, reason = "a value is rounded here, not a size")]
pub(crate) fn single(value: f64) -> f32 {
    value as f32
}

/// The least `f64` that is not below `threshold` once it is rounded to `f32`. A number lies on the
/// same side of such a cut in either width.
pub(crate) fn lowest_double(threshold: f32) -> f64 {
    let middle = (f64::from(threshold.next_down()) + f64::from(threshold)) / 2.0;
    // Adding zero turns -0.0 into 0.0.
    match single(middle) >= threshold {
        _ if !middle.is_finite() => threshold.into(),
        true => middle + 0.0,
        false => middle.next_up() + 0.0,
    }
}
