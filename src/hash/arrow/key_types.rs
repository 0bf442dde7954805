//! Brings the two columns of a join's key to one type: integers and times, and whatever a text file
//! left to a guess.
//!
//! No conversion changes a value. Where one would, the types stay as they are, and the join says so.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_array::cast::AsArray;
use arrow_array::types::{Decimal128Type, Float64Type, Int64Type};
use arrow_cast::{CastOptions, cast, cast_with_options};
use arrow_schema::{DataType, TimeUnit};
use rayon::prelude::*;

use super::cells::{Cells, logical_type};
use super::output::arrow_error;
use crate::data::{ColumnKind, Whole, markers};
use crate::host_memory::ensure_room;
use crate::primitives::host;
use crate::{Device, Error, Result, Rows};

const DAY_NANOS: i64 = 86_400_000_000_000;
/// It holds every integer, and the nanoseconds of every time.
const WIDEST: DataType = DataType::Decimal128(38, 0);

/// What a key's column of text looks like.
#[derive(Clone, Copy)]
pub(super) struct Looks {
    all_truths: bool,
    all_decimals: bool,
    any_truth: bool,
    any_integer: bool,
}

impl Looks {
    pub const NOTHING: Self =
        Self { all_truths: true, all_decimals: true, any_truth: false, any_integer: false };

    /// With the cells of one more array.
    pub fn and(self, array: &ArrayRef) -> Result<Self> {
        let cells = Cells::new(array)?;
        let of = |cell: &[u8]| {
            let (is_truth, is_of) = (markers::truth(cell).is_some(), |bytes: &[u8]| {
                cell.iter().all(|it| bytes.contains(it))
            });
            Self {
                all_truths: is_truth,
                all_decimals: is_of(b".0123456789"),
                any_truth: is_truth,
                any_integer: is_of(b"-0123456789"),
            }
        };
        let rows = host::ranges(cells.len, host::CHUNK)
            .flat_map_iter(|rows| rows.filter_map(|row| cells.get(row)));
        Ok(rows.map(of).reduce(|| Self::NOTHING, Self::join).join(self))
    }

    fn join(self, other: Self) -> Self {
        Self {
            all_truths: self.all_truths && other.all_truths,
            all_decimals: self.all_decimals && other.all_decimals,
            any_truth: self.any_truth || other.any_truth,
            any_integer: self.any_integer || other.any_integer,
        }
    }
}

/// If just one of a key's two `types` is text, and a text file may have guessed either: its side.
pub(super) fn side_of_text(rows: [Rows<'_>; 2], types: &[DataType; 2]) -> Option<usize> {
    let is_open = types[0] != types[1] && rows.iter().any(Rows::parses_text);
    types.iter().position(|it| is_open && *it == DataType::LargeUtf8)
}

/// The side whose key is to be read again, and how, given the `looks` of the side `text`.
pub(super) fn rereading(
    rows: [Rows<'_>; 2],
    types: &[DataType; 2],
    (text, looks): (usize, Looks),
) -> Option<(usize, ColumnKind)> {
    let other = 1 - text;
    if types[other] == DataType::Boolean
        && rows[text].parses_text()
        && looks.all_truths
        && looks.any_truth
    {
        return Some((text, ColumnKind::Number));
    }
    // A float or a date has many spellings, and two would miss each other without a word. Where no
    // key could match, the columns are likely to be the wrong ones.
    let may_match = match types[other] {
        DataType::Int64 => looks.any_integer,
        DataType::Boolean => looks.any_truth,
        // Decimals are text where they are codes, such as 3.10 beside 3.1.
        DataType::Float64 => looks.all_decimals,
        _ => false,
    };
    (may_match && rows[other].parses_text()).then_some((other, ColumnKind::Text))
}

pub(super) fn reconcile(
    device: &Device,
    rows: [Rows<'_>; 2],
    tables: &mut [Whole; 2],
    keys: [usize; 2],
) -> Result<()> {
    let types = [0, 1].map(|side| logical_type(tables[side].data_type(keys[side])));
    if let Some(text) = side_of_text(rows, &types) {
        let mut arrays = tables[text].arrays(keys[text]).iter();
        let looks = device.threads().run(|| arrays.try_fold(Looks::NOTHING, Looks::and))?;
        if let Some((side, kind)) = rereading(rows, &types, (text, looks)) {
            let again = Whole::read_as(device, rows[side], &[keys[side]], kind)?;
            tables[side].replace(keys[side], again.arrays(keys[side]).into());
        }
        return Ok(());
    }
    let is_guessed = rows.iter().any(Rows::parses_text);
    let is_blank = |side: usize| tables[side].null_count(keys[side]) == tables[side].len();
    let Some(common) =
        common_type(&types, is_guessed).filter(|_| is_guessed || !(is_blank(0) || is_blank(1)))
    else {
        return Ok(());
    };
    ensure_room(32 * (tables[0].len() + tables[1].len()), "keys")?;
    for common in
        [Some(common.clone()), (!common.is_floating()).then_some(WIDEST)].into_iter().flatten()
    {
        let converted = [0, 1].map(|side| {
            let arrays = tables[side].arrays(keys[side]).par_iter();
            device.threads().run(|| arrays.map(|it| convert(it, &common)).collect::<Option<_>>())
        });
        if let [Some(left), Some(right)] = converted {
            tables[0].replace(keys[0], left);
            tables[1].replace(keys[1], right);
            break;
        }
    }
    Ok(())
}

/// An array of a key that has these `types`, in a form in which values that match have equal bytes.
pub(super) fn for_hashing(
    array: &ArrayRef,
    types: &[DataType; 2],
    is_guessed: bool,
) -> Result<ArrayRef> {
    match common_type(types, is_guessed) {
        Some(DataType::Float64) => cast(array, &DataType::Float64).map_err(arrow_error),
        common => Ok(common.and_then(|_| convert(array, &WIDEST)).unwrap_or_else(|| array.clone())),
    }
}

/// Brings the cells that a key's two columns show to one type, for a result that takes them from either
/// table. `values` have been reconciled.
pub(super) fn unite(copies: &mut [Whole; 2], values: &[Whole; 2], keys: [usize; 2]) -> Result<()> {
    let types = [0, 1].map(|side| logical_type(copies[side].data_type(keys[side])));
    if types[0] == types[1] {
        return Ok(());
    }
    // One side keeps its spelling, so the other is spelled too.
    if let Some(spelled) = types.iter().position(|it| *it == DataType::LargeUtf8)
        && (copies[spelled].null_count(keys[spelled]) < copies[spelled].len())
        && let (table, key) = (&mut copies[1 - spelled], keys[1 - spelled])
        && table.null_count(key) < table.len()
    {
        let texts = table.arrays(key).iter().map(|it| cast(it, &DataType::LargeUtf8));
        if let Ok(texts) = texts.collect() {
            table.replace(key, texts);
            return Ok(());
        }
    }
    if types[0].is_temporal() && *values[0].data_type(keys[0]) == WIDEST {
        let [left, right] = [0, 1].map(|side| copies[side].describe(keys[side]));
        return Err(Error::Data(format!(
            "no unit of time holds all the values of both {left} and {right}"
        )));
    }
    for ((copies, values), key) in copies.iter_mut().zip(values).zip(keys) {
        copies.replace(key, values.arrays(key).into());
    }
    Ok(())
}

fn nanos(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

/// The nanoseconds in the unit of a date, a timestamp or a duration; and 1 for any other type.
fn tick(data_type: &DataType) -> i64 {
    match *data_type {
        DataType::Date32 => DAY_NANOS,
        DataType::Date64 => nanos(TimeUnit::Millisecond),
        DataType::Timestamp(unit, _) | DataType::Duration(unit) => nanos(unit),
        _ => 1,
    }
}

/// `None` if they are one type, or cannot match. More can if a text file's type `is_guessed`.
fn common_type([a, b]: &[DataType; 2], is_guessed: bool) -> Option<DataType> {
    use DataType::{Date32, Date64, Duration, Float64, Timestamp};
    let finer = |a: TimeUnit, b: TimeUnit| std::cmp::min_by_key(a, b, |&it| nanos(it));
    let has_zone = |it: &DataType| matches!(it, Timestamp(_, Some(_)));
    match (a, b) {
        _ if a == b || has_zone(a) != has_zone(b) => None,
        (Date32 | Date64 | Timestamp(..), Date32 | Date64 | Timestamp(..)) if is_guessed => {
            let unit = if tick(a).min(tick(b)) == 1 {
                TimeUnit::Nanosecond
            } else {
                TimeUnit::Microsecond
            };
            Some(Timestamp(unit, has_zone(a).then(|| "+00:00".into())))
        }
        (Timestamp(a, zone), Timestamp(b, _)) => Some(Timestamp(finer(*a, *b), zone.clone())),
        (Duration(a), Duration(b)) => Some(Duration(finer(*a, *b))),
        _ if a.is_unsigned_integer() && b.is_unsigned_integer() => Some(DataType::UInt64),
        _ if a.is_integer() && b.is_integer() => Some(DataType::Int64),
        (Float64, it) | (it, Float64) if is_guessed && it.is_integer() => Some(Float64),
        _ => None,
    }
}

/// `None` if a value would change.
fn convert(array: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
    let strictly = |array: &ArrayRef, to: &DataType| {
        cast_with_options(array, to, &CastOptions { safe: false, ..CastOptions::default() }).ok()
    };
    let from = logical_type(array.data_type());
    let array = strictly(array, &from)?;
    if from == *to || from.is_integer() && !to.is_floating() {
        return strictly(&array, to);
    }
    let (factor, numbers) = (tick(&from) / tick(to), strictly(&array, &DataType::Int64)?);
    let numbers = numbers.as_primitive::<Int64Type>();
    let exactly = |it: i64| (it.unsigned_abs() <= 1 << 53).then_some(it as f64).ok_or(());
    match to {
        DataType::Float64 => Some(Arc::new(numbers.try_unary::<_, Float64Type, _>(exactly).ok()?)),
        DataType::Decimal128(..) => {
            let nanos =
                numbers.unary::<_, Decimal128Type>(|it| i128::from(it) * i128::from(factor));
            Some(Arc::new(nanos.with_data_type(WIDEST)))
        }
        _ => {
            let ticks =
                numbers.try_unary::<_, Int64Type, _>(|it| it.checked_mul(factor).ok_or(())).ok()?;
            // A cast would move the values into the time zone.
            let ticks = arrow_array::Array::into_data(ticks).into_builder().data_type(to.clone());
            Some(arrow_array::make_array(ticks.build().ok()?))
        }
    }
}
