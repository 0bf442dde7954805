//! Turns the cells of one column into an Arrow array.

use std::sync::Arc;

use arrow_array::builder::{Float64Builder, Int64Builder, LargeStringBuilder};
use arrow_array::{ArrayRef, NullArray};

use super::cell::Cell;
use crate::data::is_missing_marker;

/// How cells are read. Each of the first three holds all that those before it do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Reading {
    Integers,
    /// NaN is a value.
    Floats,
    Texts,
    /// For training: NaN is missing.
    Numbers,
}

impl Reading {
    /// The first reading that tells this cell from all others that a person would tell it from.
    pub fn exact(text: &str) -> Self {
        let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
        match digits {
            // Codes and phone numbers.
            [b'0', b'0'..=b'9', ..] => Self::Texts,
            [b'+', rest @ ..] if rest.iter().all(u8::is_ascii_digit) => Self::Texts,
            _ if text.parse::<i64>().is_ok() || is_missing_marker(text) => Self::Integers,
            _ if !digits.iter().all(u8::is_ascii_digit) && fits_a_float(text) => Self::Floats,
            _ => Self::Texts,
        }
    }
}

/// Whether it is a number within the range of an f64, with no more digits than one is printed with.
fn fits_a_float(text: &str) -> bool {
    let mantissa = text.split(['e', 'E']).next().unwrap_or(text);
    let digits =
        mantissa.trim_matches(['-', '+', '0', '.']).bytes().filter(u8::is_ascii_digit).count();
    // NumPy writes 19.
    text.parse::<f64>()
        .is_ok_and(|number| digits == 0 || (digits <= 19 && number.is_finite() && number != 0.0))
}

pub(super) enum Builder {
    Unread,
    Integers(Int64Builder),
    Floats(Float64Builder),
    Texts(LargeStringBuilder),
    Numbers(Float64Builder),
}

impl Builder {
    pub fn new(reading: Option<Reading>) -> Self {
        match reading {
            None => Self::Unread,
            Some(Reading::Integers) => Self::Integers(Int64Builder::new()),
            Some(Reading::Floats) => Self::Floats(Float64Builder::new()),
            Some(Reading::Texts) => Self::Texts(LargeStringBuilder::new()),
            Some(Reading::Numbers) => Self::Numbers(Float64Builder::new()),
        }
    }

    pub fn append(&mut self, text: &str, column: &str) -> Result<(), String> {
        let refuse = || Cell::of(text).why_not_a_number(text, column);
        match self {
            Self::Unread => {}
            Self::Integers(integers) => integers.append_option(parse(text).ok_or_else(refuse)?),
            Self::Floats(floats) => floats.append_option(parse(text).ok_or_else(refuse)?),
            Self::Texts(texts) => texts.append_option(Some(text).filter(|text| !text.is_empty())),
            Self::Numbers(numbers) => {
                numbers
                    .append_option(parse(text).ok_or_else(refuse)?.filter(|it: &f64| !it.is_nan()));
            }
        }
        Ok(())
    }

    pub fn finish(self, rows: usize) -> ArrayRef {
        match self {
            Self::Unread => Arc::new(NullArray::new(rows)),
            Self::Integers(mut integers) => Arc::new(integers.finish()),
            Self::Floats(mut numbers) | Self::Numbers(mut numbers) => Arc::new(numbers.finish()),
            Self::Texts(mut texts) => Arc::new(texts.finish()),
        }
    }
}

/// A number, or that one is missing; or `None` for anything else.
fn parse<T: std::str::FromStr>(text: &str) -> Option<Option<T>> {
    text.parse().ok().map(Some).or_else(|| is_missing_marker(text).then_some(None))
}
