//! Brings the two columns of a join's key to one type, where a text file left its type to a guess.
//!
//! No conversion changes a value. Where one would, the types stay as they are, and the join says so.

use std::sync::Arc;

use arrow_array::types::{Float64Type, TimestampMicrosecondType, TimestampNanosecondType};
use arrow_array::{ArrayRef, Int64Array, downcast_integer_array, downcast_temporal_array};
use arrow_schema::{DataType, TimeUnit};
use num_traits::ToPrimitive;
use rayon::prelude::*;

use super::cells::{Column, logical_type};
use crate::data::{ColumnKind, Whole, markers};
use crate::{Device, Result, Rows};

const DAY_NANOS: i64 = 86_400_000_000_000;

pub(super) fn reconcile(
    device: &Device,
    rows: [Rows<'_>; 2],
    tables: &mut [Whole; 2],
    keys: [usize; 2],
) -> Result<()> {
    let types = [0, 1].map(|side| logical_type(tables[side].data_type(keys[side])));
    if types[0] == types[1] || !rows.iter().any(Rows::parses_text) {
        return Ok(());
    }
    if let Some(other) = types.iter().position(|it| *it == DataType::LargeUtf8) {
        if types[1 - other] == DataType::Boolean
            && rows[other].parses_text()
            && Column::new(&tables[other], keys[other])?
                .values()
                .all(|it| markers::truth(it).is_some())
        {
            let truths = Whole::read_as(device, rows[other], &[keys[other]], ColumnKind::Number)?;
            if *truths.data_type(keys[other]) == DataType::Boolean {
                tables[other].replace(keys[other], truths.arrays(keys[other]).into());
                return Ok(());
            }
        }
        // A float or a date has many spellings, and two would miss each other without a word.
        let (side, key) = (1 - other, keys[1 - other]);
        let is_alike = |cell: &[u8]| match types[side] {
            DataType::Int64 => cell.iter().all(|byte| b"-0123456789".contains(byte)),
            DataType::Boolean => markers::truth(cell).is_some(),
            _ => false,
        };
        let cells = Column::new(&tables[other], keys[other])?;
        // Decimals are text where they are codes, such as 3.10 beside 3.1.
        let is_decimal = |cell: &[u8]| cell.iter().all(|byte| b".0123456789".contains(byte));
        let are_codes = types[side] == DataType::Float64 && cells.values().all(is_decimal);
        // Where no key could match, the columns are likely to be the wrong ones.
        if rows[side].parses_text() && (are_codes || cells.values().any(is_alike)) {
            let texts = Whole::read_as(device, rows[side], &[key], ColumnKind::Text)?;
            tables[side].replace(key, texts.arrays(key).into());
        }
        return Ok(());
    }
    let Some(common) = common_type(&types) else { return Ok(()) };
    let converted = [0, 1].map(|side| {
        tables[side].arrays(keys[side]).iter().map(|it| convert(it, &common)).collect::<Option<_>>()
    });
    if let [Some(left), Some(right)] = converted {
        tables[0].replace(keys[0], left);
        tables[1].replace(keys[1], right);
    }
    Ok(())
}

/// Brings the cells that a key's two columns show to one type, for a result that takes them from either
/// table. `values` have been reconciled.
pub(super) fn unite(copies: &mut [Whole; 2], values: &[Whole; 2], keys: [usize; 2]) {
    let types = [0, 1].map(|side| logical_type(copies[side].data_type(keys[side])));
    if types[0] == types[1] {
        return;
    }
    // One side keeps its spelling, so the other is spelled too.
    #[cfg(feature = "csv")]
    if let Some(spelled) = types.iter().position(|it| *it == DataType::LargeUtf8)
        && (copies[spelled].null_count(keys[spelled]) < copies[spelled].len())
        && let (table, key) = (&mut copies[1 - spelled], keys[1 - spelled])
        && table.null_count(key) < table.len()
    {
        let texts = table.arrays(key).iter().map(|it| arrow_cast::cast(it, &DataType::LargeUtf8));
        if let Ok(texts) = texts.collect() {
            return table.replace(key, texts);
        }
    }
    for ((copies, values), key) in copies.iter_mut().zip(values).zip(keys) {
        copies.replace(key, values.arrays(key).into());
    }
}

/// For a date or a timestamp: the nanoseconds in its unit, and whether it has a zone.
fn tick(data_type: &DataType) -> Option<(i64, bool)> {
    let nanos = |unit: &TimeUnit| match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    };
    match data_type {
        DataType::Date32 => Some((DAY_NANOS, false)),
        DataType::Date64 => Some((nanos(&TimeUnit::Millisecond), false)),
        DataType::Timestamp(unit, zone) => Some((nanos(unit), zone.is_some())),
        _ => None,
    }
}

fn common_type([a, b]: &[DataType; 2]) -> Option<DataType> {
    if let (Some(a), Some(b)) = (tick(a), tick(b)) {
        let unit = if a.0.min(b.0) == 1 { TimeUnit::Nanosecond } else { TimeUnit::Microsecond };
        return (a.1 == b.1).then(|| DataType::Timestamp(unit, a.1.then(|| "+00:00".into())));
    }
    match (a, b) {
        _ if a.is_integer() && b.is_integer() => Some(DataType::Int64),
        (DataType::Float64, it) | (it, DataType::Float64) if it.is_integer() => {
            Some(DataType::Float64)
        }
        _ => None,
    }
}

/// `None` if a value would change.
fn convert(array: &ArrayRef, to: &DataType) -> Option<ArrayRef> {
    if array.data_type() == to {
        return Some(array.clone());
    }
    let factor = tick(array.data_type()).zip(tick(to)).map_or(1, |(from, to)| from.0 / to.0);
    let scaled = |value: Option<i64>| value.and_then(|it| it.checked_mul(factor)).ok_or(());
    let values: Result<Int64Array, ()> = downcast_integer_array!(
        array => array.try_unary(|it| scaled(it.to_i64())),
        _ => downcast_temporal_array!(
            array => array.try_unary(|it| scaled(it.to_i64())),
            _ => Err(()),
        ),
    );
    let values = values.ok()?;
    let exactly = |it: i64| (it.unsigned_abs() <= 1 << 53).then_some(it as f64).ok_or(());
    Some(match to {
        DataType::Float64 => Arc::new(values.try_unary::<_, Float64Type, _>(exactly).ok()?),
        DataType::Timestamp(TimeUnit::Nanosecond, _) => Arc::new(
            values.reinterpret_cast::<TimestampNanosecondType>().with_data_type(to.clone()),
        ),
        DataType::Timestamp(..) => Arc::new(
            values.reinterpret_cast::<TimestampMicrosecondType>().with_data_type(to.clone()),
        ),
        _ => Arc::new(values),
    })
}
