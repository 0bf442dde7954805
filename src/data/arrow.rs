//! Reads Arrow arrays of any supported type as numbers or as text.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{AnyDictionaryArray, Array, downcast_dictionary_array, downcast_integer_array};
use arrow_buffer::i256;
use arrow_schema::{DataType, TimeUnit};
use chrono::DateTime;
use num_traits::{AsPrimitive, ToPrimitive};

use super::ColumnKind;
use super::spelling::{self, write};

/// `None` for a type that cannot be read.
pub(crate) fn kind_of(data_type: &DataType) -> Option<ColumnKind> {
    use DataType::*;
    match data_type {
        Utf8 | LargeUtf8 | Utf8View => Some(ColumnKind::Text),
        Dictionary(_, values) => kind_of(values).map(|_| ColumnKind::Text),
        Interval(_) => None,
        Null | Boolean => Some(ColumnKind::Number),
        other => (other.is_numeric() || other.is_temporal()).then_some(ColumnKind::Number),
    }
}

/// The type of a dictionary's values, or else the type itself.
pub(crate) fn value_type(data_type: &DataType) -> &DataType {
    if let DataType::Dictionary(_, values) = data_type { values } else { data_type }
}

/// For an array whose values' kind is [`ColumnKind::Number`]. Dates and timestamps become seconds since
/// 1970, and times and durations seconds, so that a model does not depend on their unit.
pub(crate) fn numbers(array: &dyn Array, rows: impl Iterator<Item = usize>, out: &mut [f64]) {
    macro_rules! copy {
        ($array:expr, $convert:expr) => {{
            let array = $array;
            for (out, row) in out.iter_mut().zip(rows) {
                *out = if array.is_valid(row) { $convert(array.value(row)) } else { f64::NAN };
            }
        }};
    }
    macro_rules! scaled {
        ($type:ty, $digits:expr) => {{
            let unit = 10_f64.powi($digits.into());
            copy!(array.as_primitive::<$type>(), |it| AsPrimitive::<f64>::as_(it) / unit)
        }};
    }
    use TimeUnit::*;
    if let Some(dictionary) = array.as_any_dictionary_opt() {
        return looked_up(dictionary, &mut { rows }, out);
    }
    downcast_integer_array!(
        array => copy!(array, AsPrimitive::<f64>::as_),
        DataType::Float16 => copy!(array.as_primitive::<Float16Type>(), f64::from),
        DataType::Float32 => copy!(array.as_primitive::<Float32Type>(), f64::from),
        DataType::Float64 => copy!(array.as_primitive::<Float64Type>(), f64::from),
        DataType::Boolean => copy!(array.as_boolean(), f64::from),
        DataType::Decimal32(_, scale) => scaled!(Decimal32Type, *scale),
        DataType::Decimal64(_, scale) => scaled!(Decimal64Type, *scale),
        DataType::Decimal128(_, scale) => scaled!(Decimal128Type, *scale),
        DataType::Decimal256(_, scale) => {
            let unit = 10_f64.powi((*scale).into());
            copy!(array.as_primitive::<Decimal256Type>(), |it: i256| it.to_f64().unwrap_or(f64::NAN) / unit);
        }
        DataType::Date32 => copy!(array.as_primitive::<Date32Type>(), |days| f64::from(days) * 86_400.0),
        DataType::Date64 => scaled!(Date64Type, 3),
        DataType::Timestamp(Second, _) => scaled!(TimestampSecondType, 0),
        DataType::Timestamp(Millisecond, _) => scaled!(TimestampMillisecondType, 3),
        DataType::Timestamp(Microsecond, _) => scaled!(TimestampMicrosecondType, 6),
        DataType::Timestamp(Nanosecond, _) => copy!(array.as_primitive::<TimestampNanosecondType>(), from_nanos),
        DataType::Time32(Second) => scaled!(Time32SecondType, 0),
        DataType::Time32(Millisecond) => scaled!(Time32MillisecondType, 3),
        DataType::Time64(Microsecond) => scaled!(Time64MicrosecondType, 6),
        DataType::Time64(Nanosecond) => scaled!(Time64NanosecondType, 9),
        DataType::Duration(Second) => scaled!(DurationSecondType, 0),
        DataType::Duration(Millisecond) => scaled!(DurationMillisecondType, 3),
        DataType::Duration(Microsecond) => scaled!(DurationMicrosecondType, 6),
        DataType::Duration(Nanosecond) => scaled!(DurationNanosecondType, 9),
        _ => out.iter_mut().zip(rows).for_each(|(out, _)| *out = f64::NAN),
    );
}

fn looked_up(
    array: &dyn AnyDictionaryArray,
    rows: &mut dyn Iterator<Item = usize>,
    out: &mut [f64],
) {
    for (out, row) in out.chunks_mut(1).zip(rows) {
        numbers(array.keys(), row..row + 1, out);
        if !out[0].is_nan() {
            let key: usize = out[0].as_();
            numbers(array.values(), key..key + 1, out);
        }
    }
}

/// Nanoseconds since 1970 are too many for a float, and rounding twice would set them apart from
/// the same moment in microseconds.
fn from_nanos(nanos: i64) -> f64 {
    (nanos / 1000) as f64 / 1e6 + (nanos % 1000) as f64 / 1e9
}

/// Writes the keys of a dictionary's `rows` to the start of `out`. A null has `usize::MAX`.
pub(super) fn keys(array: &dyn Array, rows: Range<usize>, out: &mut [usize]) {
    downcast_dictionary_array!(
        array => out.iter_mut().zip(rows).for_each(|(out, row)| *out = array.key(row).unwrap_or(usize::MAX)),
        _ => {}
    );
}

/// Calls `visit` with each of `rows` and its [`text`].
pub(super) fn texts(
    array: &dyn Array,
    rows: Range<usize>,
    mut visit: impl FnMut(usize, Option<&str>),
) {
    macro_rules! strings {
        ($array:expr) => {{
            let array = $array;
            rows.for_each(|row| visit(row, array.is_valid(row).then(|| array.value(row))))
        }};
    }
    let mut scratch = String::new();
    match array.data_type() {
        DataType::Utf8 => strings!(array.as_string::<i32>()),
        DataType::LargeUtf8 => strings!(array.as_string::<i64>()),
        DataType::Utf8View => strings!(array.as_string_view()),
        _ => rows.for_each(|row| visit(row, text(array, row, &mut scratch))),
    }
}

/// For an array of any kind. `None` for a missing value.
pub(crate) fn text<'s>(
    array: &'s dyn Array,
    row: usize,
    scratch: &'s mut String,
) -> Option<&'s str> {
    if array.is_null(row) {
        return None;
    }
    macro_rules! decimal {
        ($type:ty) => {
            Some(spelling::decimal(&array.as_primitive::<$type>().value_as_string(row), scratch))
        };
    }
    downcast_integer_array!(
        array => Some(write(array.value(row), scratch)),
        DataType::Utf8 => Some(array.as_string::<i32>().value(row)),
        DataType::LargeUtf8 => Some(array.as_string::<i64>().value(row)),
        DataType::Utf8View => Some(array.as_string_view().value(row)),
        DataType::Boolean => Some(write(array.as_boolean().value(row), scratch)),
        DataType::Float16 => spelling::half(array.as_primitive::<Float16Type>().value(row), scratch),
        DataType::Float32 => spelling::single(array.as_primitive::<Float32Type>().value(row), scratch),
        DataType::Decimal32(..) => decimal!(Decimal32Type),
        DataType::Decimal64(..) => decimal!(Decimal64Type),
        DataType::Decimal128(..) => decimal!(Decimal128Type),
        DataType::Decimal256(..) => decimal!(Decimal256Type),
        DataType::Dictionary(..) => downcast_dictionary_array!(
            array => text(array.values(), array.key(row)?, scratch),
            _ => None,
        ),
        _ => {
            let mut value = [0.0];
            numbers(array, row..row + 1, &mut value);
            let is_moment = matches!(array.data_type(), DataType::Date32 | DataType::Date64 | DataType::Timestamp(..));
            match DateTime::from_timestamp_micros((value[0] * 1e6).round().as_()).filter(|_| is_moment) {
                Some(it) => Some(spelling::moment(it.naive_utc(), scratch)),
                None => spelling::double(value[0], scratch),
            }
        }
    )
}
