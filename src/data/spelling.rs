//! How a number or a moment is spelled where it names a category. The same value has the same
//! spelling in every width and unit.

use std::fmt::{Display, Write};

use chrono::{NaiveDateTime, NaiveTime};
use half::f16;
use num_traits::AsPrimitive;

/// `3.0` is `3`, like the integer. NaN is missing.
pub(crate) fn double(value: f64, scratch: &mut String) -> Option<&str> {
    // An integer is far quicker to write, and has no -0.
    let whole: i32 = value.as_();
    match f64::from(whole) == value {
        true => {
            scratch.clear();
            scratch.push_str(itoa::Buffer::new().format(whole));
            Some(scratch)
        }
        false => (!value.is_nan()).then(|| write(value, scratch)),
    }
}

/// A fraction has the fewest digits that tell it from other values of `f32`, so 0.1 is `0.1`.
pub(crate) fn single(value: f32, scratch: &mut String) -> Option<&str> {
    match value.is_finite() && value.fract() != 0.0 {
        true => Some(write(value, scratch)),
        false => double(value.into(), scratch),
    }
}

/// A fraction has the fewest digits that tell it from other values of `f16`.
pub(super) fn half(value: f16, scratch: &mut String) -> Option<&str> {
    let exact = value.to_f64();
    let rounded = (0..=8).map(|digits| 10_f64.powi(digits)).map(|it| (exact * it).round() / it);
    double({ rounded }.find(|&it| f16::from_f64(it) == value).unwrap_or(exact), scratch)
}

/// The digits of a decimal, without the zeros that end its fraction.
pub(super) fn decimal<'s>(digits: &str, scratch: &'s mut String) -> &'s str {
    let has_fraction = digits.contains('.');
    write(
        if has_fraction { digits.trim_end_matches('0').trim_end_matches('.') } else { digits },
        scratch,
    )
}

/// A midnight is its date.
pub(crate) fn moment(moment: NaiveDateTime, scratch: &mut String) -> &str {
    match moment.time() == NaiveTime::MIN {
        true => write(moment.date(), scratch),
        false => write(moment, scratch),
    }
}

pub(super) fn write(value: impl Display, scratch: &mut String) -> &str {
    scratch.clear();
    let _ = write!(scratch, "{value}");
    scratch
}
