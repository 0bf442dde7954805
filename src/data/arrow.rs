//! Reads Arrow arrays of any supported type as numbers or as text.

use std::fmt::{Display, Write};

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, downcast_dictionary_array, downcast_integer_array};
use arrow_schema::{DataType, TimeUnit};
use num_traits::AsPrimitive;

use super::ColumnKind;

/// `None` for a type that cannot be read.
pub(crate) fn kind_of(data_type: &DataType) -> Option<ColumnKind> {
    use DataType::*;
    match data_type {
        Utf8 | LargeUtf8 | Utf8View => Some(ColumnKind::Text),
        Dictionary(_, values) => kind_of(values).map(|_| ColumnKind::Text),
        Null | Boolean | Date32 | Date64 | Timestamp(..) | Decimal128(..) => {
            Some(ColumnKind::Number)
        }
        other => (other.is_integer() || other.is_floating()).then_some(ColumnKind::Number),
    }
}

/// For an array whose kind is [`ColumnKind::Number`]. Dates and timestamps become seconds since
/// 1970, so that a model does not depend on their unit.
pub(crate) fn numbers(array: &dyn Array, rows: impl Iterator<Item = usize>, out: &mut [f64]) {
    macro_rules! copy {
        ($array:expr, $convert:expr) => {{
            let array = $array;
            for (out, row) in out.iter_mut().zip(rows) {
                *out = if array.is_valid(row) { $convert(array.value(row)) } else { f64::NAN };
            }
        }};
    }
    let seconds = |per_second: f64| move |ticks: i64| ticks as f64 / per_second;
    downcast_integer_array!(
        array => copy!(array, AsPrimitive::<f64>::as_),
        DataType::Float16 => copy!(array.as_primitive::<Float16Type>(), f64::from),
        DataType::Float32 => copy!(array.as_primitive::<Float32Type>(), f64::from),
        DataType::Float64 => copy!(array.as_primitive::<Float64Type>(), f64::from),
        DataType::Boolean => copy!(array.as_boolean(), f64::from),
        DataType::Decimal128(_, scale) => {
            let unit = 10_f64.powi((*scale).into());
            copy!(array.as_primitive::<Decimal128Type>(), |units| units as f64 / unit);
        }
        DataType::Date32 => copy!(array.as_primitive::<Date32Type>(), |days| f64::from(days) * 86_400.0),
        DataType::Date64 => copy!(array.as_primitive::<Date64Type>(), seconds(1e3)),
        DataType::Timestamp(unit, _) => match unit {
            TimeUnit::Second => copy!(array.as_primitive::<TimestampSecondType>(), seconds(1.0)),
            TimeUnit::Millisecond => copy!(array.as_primitive::<TimestampMillisecondType>(), seconds(1e3)),
            TimeUnit::Microsecond => copy!(array.as_primitive::<TimestampMicrosecondType>(), seconds(1e6)),
            TimeUnit::Nanosecond => copy!(array.as_primitive::<TimestampNanosecondType>(), seconds(1e9)),
        },
        _ => out.iter_mut().zip(rows).for_each(|(out, _)| *out = f64::NAN),
    );
}

/// For an array of any kind. `None` for a missing value.
pub(super) fn text<'s>(
    array: &'s dyn Array,
    row: usize,
    scratch: &'s mut String,
) -> Option<&'s str> {
    if array.is_null(row) {
        return None;
    }
    downcast_integer_array!(
        array => Some(write(array.value(row), scratch)),
        DataType::Utf8 => Some(array.as_string::<i32>().value(row)),
        DataType::LargeUtf8 => Some(array.as_string::<i64>().value(row)),
        DataType::Utf8View => Some(array.as_string_view().value(row)),
        DataType::Boolean => Some(write(array.as_boolean().value(row), scratch)),
        DataType::Dictionary(..) => downcast_dictionary_array!(
            array => text(array.values(), array.key(row)?, scratch),
            _ => None,
        ),
        _ => {
            let mut value = [0.0];
            numbers(array, row..row + 1, &mut value);
            spell(value[0], scratch)
        }
    )
}

/// A float as a category: `3.0` is `3`, like the integer. NaN is missing.
pub(crate) fn spell(value: f64, scratch: &mut String) -> Option<&str> {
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

pub(super) fn write(value: impl Display, scratch: &mut String) -> &str {
    scratch.clear();
    let _ = write!(scratch, "{value}");
    scratch
}
