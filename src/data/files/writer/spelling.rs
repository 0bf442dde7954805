//! Spells the cells that Arrow's own formatter refuses, or writes as what they are not.

use std::fmt::{self, Write};

use arrow_array::cast::AsArray;
use arrow_array::timezone::Tz;
use arrow_array::types::{Float16Type, Float32Type, Int64Type};
use arrow_array::{Array, downcast_dictionary_array, downcast_temporal_array};
use arrow_cast::display::{
    ArrayFormatter, ArrayFormatterFactory, DisplayIndex, FormatOptions, FormatResult,
};
use arrow_schema::{ArrowError, DataType, Field, TimeUnit};
use num_traits::ToPrimitive;

use super::calendar::{self, Frequency, Ticks};

/// The formatter of a column. The members of lists and structs are spelled by the same rules.
pub(super) fn formatter<'a>(
    array: &'a dyn Array,
    field: Option<&'a Field>,
) -> Result<ArrayFormatter<'a>, ArrowError> {
    let options =
        FormatOptions::new().with_display_error(false).with_formatter_factory(Some(&Spelling));
    let own = Spelling.create_array_formatter(array, &options, field)?;
    own.map_or_else(|| ArrayFormatter::try_new(array, &options), Ok)
}

#[derive(Debug)]
struct Spelling;

/// Writes the rows of an array that are not null.
struct Valid<'a, F>(&'a dyn Array, F);

impl<F: Fn(usize, &mut dyn Write) -> FormatResult> DisplayIndex for Valid<'_, F> {
    fn write(&self, row: usize, out: &mut dyn Write) -> FormatResult {
        if self.0.is_null(row) { Ok(()) } else { self.1(row, out) }
    }
}

fn spelled<'a>(
    array: &'a dyn Array,
    write: impl Fn(usize, &mut dyn Write) -> FormatResult + 'a,
) -> Option<ArrayFormatter<'a>> {
    Some(ArrayFormatter::new(Box::new(Valid(array, write)), false))
}

impl ArrayFormatterFactory for Spelling {
    fn create_array_formatter<'a>(
        &self,
        array: &'a dyn Array,
        options: &FormatOptions<'a>,
        field: Option<&'a Field>,
    ) -> Result<Option<ArrayFormatter<'a>>, ArrowError> {
        Ok(match (array.data_type(), field.and_then(Field::extension_type_name)) {
            (DataType::Dictionary(..), _) => {
                let values = formatter(array.as_any_dictionary().values(), None)?;
                spelled(array, move |row, out| {
                    let key = downcast_dictionary_array!(array => array.key(row), _ => None);
                    key.map_or(Ok(()), |key| Ok(values.value(key).write(out)?))
                })
            }
            // Arrow writes a whole half-precision float like an integer.
            (DataType::Float16, _) => {
                let floats = array.as_primitive::<Float16Type>().unary::<_, Float32Type>(f32::from);
                spelled(array, move |row, out| Ok(write!(out, "{:?}", floats.value(row))?))
            }
            (DataType::FixedSizeBinary(16), Some("arrow.uuid")) => {
                spelled(array, |row, out| Ok(uuid(array.as_fixed_size_binary().value(row), out)?))
            }
            (DataType::Int64, Some("pandas.period")) => {
                let frequency =
                    field.and_then(Field::extension_type_metadata).and_then(Frequency::of);
                let periods = array.as_primitive::<Int64Type>();
                frequency.and_then(|frequency| {
                    spelled(array, move |row, out| Ok(frequency.write(periods.value(row), out)?))
                })
            }
            (DataType::Interval(_), _) => None,
            (temporal, _) if temporal.is_temporal() => temporal_formatter(array, options),
            _ => None,
        })
    }
}

/// Arrow's calendar ends near the year 262,000, and it knows only some names of zones. Outside
/// those, a moment is written in UTC.
fn temporal_formatter<'a>(
    array: &'a dyn Array,
    options: &FormatOptions<'a>,
) -> Option<ArrayFormatter<'a>> {
    /// About 250,000 years.
    const NEAR_SECONDS: u64 = 7_900_000_000_000;
    let per_second = |unit: &TimeUnit| match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    };
    let knows_zone = match array.data_type() {
        DataType::Timestamp(_, Some(zone)) => zone.parse::<Tz>().is_ok(),
        _ => true,
    };
    let usual = knows_zone.then(|| ArrayFormatter::try_new(array, options).ok()).flatten();
    spelled(array, move |row, out| {
        let count = downcast_temporal_array!(array => array.value(row).to_i64(), _ => None);
        let count = count.or_else(|| duration(array, row)).unwrap_or(0);
        let ticks = match array.data_type() {
            DataType::Timestamp(unit, _)
            | DataType::Time32(unit)
            | DataType::Time64(unit)
            | DataType::Duration(unit) => Ticks::new(count, per_second(unit)),
            DataType::Date32 => Ticks::new(count * calendar::DAY_SECONDS, 1),
            _ => Ticks::new(count, 1_000),
        };
        let is_usual = match array.data_type() {
            DataType::Time32(_) | DataType::Time64(_) => {
                (0..calendar::DAY_SECONDS).contains(&ticks.seconds)
            }
            _ => ticks.seconds.unsigned_abs() < NEAR_SECONDS,
        };
        if let Some(usual) = usual.as_ref().filter(|_| is_usual) {
            return Ok(usual.value(row).write(out)?);
        }
        Ok(match array.data_type() {
            DataType::Date32 => calendar::date(count.into(), out),
            DataType::Time32(_) | DataType::Time64(_) => ticks.write_clock(out),
            DataType::Duration(_) => ticks.write_duration(out),
            DataType::Timestamp(_, Some(_)) => {
                ticks.write_moment(out).and_then(|()| out.write_char('Z'))
            }
            _ => ticks.write_moment(out),
        }?)
    })
}

fn duration(array: &dyn Array, row: usize) -> Option<i64> {
    use arrow_array::types::{DurationMillisecondType, DurationSecondType};
    let seconds = array.as_primitive_opt::<DurationSecondType>().map(|it| it.value(row));
    seconds.or_else(|| Some(array.as_primitive_opt::<DurationMillisecondType>()?.value(row)))
}

fn uuid(bytes: &[u8], out: &mut dyn Write) -> fmt::Result {
    bytes.iter().enumerate().try_for_each(|(at, byte)| {
        write!(out, "{}{byte:02x}", if matches!(at, 4 | 6 | 8 | 10) { "-" } else { "" })
    })
}
