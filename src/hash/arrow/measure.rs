//! A column's values as the numbers that the engine folds, and its results back in the column's type.

use std::sync::Arc;

use arrow_array::types::{ArrowPrimitiveType, Float16Type};
use arrow_array::{Array, ArrayRef, Float64Array, make_array, new_empty_array};
use arrow_buffer::{Buffer, NullBuffer};
use arrow_schema::DataType;
use rayon::prelude::*;

use super::categories::Ranks;
use super::cells::{Column, type_name};
use super::output::arrow_error;
use crate::device::array::Encoding;
use crate::device::raw_column::{Block, RawColumn};
use crate::device::tiles::{halves, host_index};
use crate::hash::aggregate::Function;
use crate::host_memory::ensure_room;
use crate::threads::Threads;
use crate::{Error, Result};

type Half = <Float16Type as ArrowPrimitiveType>::Native;

/// The digits after a decimal type's point.
fn scale(data_type: &DataType) -> Option<i8> {
    use DataType::{Decimal32, Decimal64, Decimal128};
    match data_type {
        Decimal32(_, scale) | Decimal64(_, scale) | Decimal128(_, scale) => Some(*scale),
        _ => None,
    }
}

/// Whether its means and quantiles are of its own type.
pub(super) fn is_time(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Duration(_) | DataType::Timestamp(..))
}

fn is_a_centre(function: Function) -> bool {
    matches!(function, Function::Mean | Function::Quantile(_))
}

/// How the engine reads the type, if `function` applies to it as a number.
pub(super) fn encoding(data_type: &DataType, function: Function) -> Option<Encoding> {
    let only_orders = matches!(function, Function::Min | Function::Max);
    match data_type {
        DataType::Boolean if !only_orders => Some(Encoding::Unsigned),
        DataType::Interval(_) => None,
        it if it.is_floating() => Some(Encoding::Float),
        it if it.is_unsigned_integer() => Some(Encoding::Unsigned),
        it if it.is_signed_integer() || scale(it).is_some() => Some(Encoding::Signed),
        DataType::Duration(_) if function == Function::Sum => Some(Encoding::Signed),
        it if is_time(it) && is_a_centre(function) => Some(Encoding::Signed),
        it if it.is_temporal() && only_orders => Some(Encoding::Signed),
        _ => None,
    }
}

/// `meaning` is the column's extension type.
pub(super) fn refusal(column: &Column<'_>, meaning: Option<String>, function: Function) -> Error {
    let name = column.table.describe(column.number);
    let found = meaning.unwrap_or_else(|| type_name(&column.logical_type()));
    let function = match function {
        Function::Quantile(_) => "median or quantile".into(),
        other => format!("{other:?}").to_lowercase(),
    };
    Error::Data(format!("{name} is {found}, which has no {function}"))
}

/// A little-endian integer of up to 16 bytes.
fn integer(bytes: &[u8], encoding: Encoding) -> i128 {
    let negative = encoding == Encoding::Signed && bytes.last().is_some_and(|top| top >> 7 != 0);
    bytes.iter().rev().fold(-i128::from(negative), |value, &byte| value << 8 | i128::from(byte))
}

/// Whether it has a decimal whose digits do not fit 64 bits.
pub(super) fn is_wide(column: &Column<'_>, threads: &Threads) -> bool {
    let too_wide = |cell: &[u8]| i64::try_from(integer(cell, Encoding::Signed)).is_err();
    let may_be = matches!(column.logical_type(), DataType::Decimal128(..));
    may_be && threads.run(|| column.values().any(too_wide))
}

/// The upper 64 bits of each decimal.
pub(super) fn upper_halves(column: &Column<'_>, threads: &Threads) -> Result<RawColumn<'static>> {
    column.map(2, threads, |cell, out| {
        bytemuck::cast_slice_mut(out).copy_from_slice(&cell.unwrap_or(&[0; 16])[8..]);
    })
}

/// The column as numbers of one or two words. Of a wide decimal, that is its lower half.
pub(super) fn numbers<'c>(
    column: &'c Column<'_>,
    encoding: Encoding,
    threads: &Threads,
) -> Result<RawColumn<'c>> {
    if let Some(words) = column.borrow().filter(|words| words.width() <= 2) {
        return Ok(words);
    }
    let size = column.size().unwrap_or(0);
    column.map(if size > 4 { 2 } else { 1 }, threads, |cell, out| match cell.unwrap_or_default() {
        &[low, high] if encoding == Encoding::Float => {
            out[0] = Half::from_le_bytes([low, high]).to_f32().to_bits()
        }
        cell => {
            let (bytes, out): (_, &mut [u8]) =
                (integer(cell, encoding).to_le_bytes(), bytemuck::cast_slice_mut(out));
            out.copy_from_slice(&bytes[..out.len()]);
        }
    })
}

/// The rank of each cell, by its category's if there are those, as a decimal, or else by its bytes; and the row
/// that has each rank.
pub(super) fn ranks(
    column: &Column<'_>,
    categories: Option<&Ranks>,
    threads: &Threads,
) -> Result<(RawColumn<'static>, Vec<u64>)> {
    let row_bytes = size_of::<((i128, &[u8]), u64, u64)>() as u64;
    ensure_room(column.table.len().saturating_mul(row_bytes), "ranks")?;
    let cells = column.arrays.iter().flat_map(|cells| (0..cells.len).map(|row| cells.get(row)));
    let is_decimal = scale(&column.logical_type()).is_some();
    let keys = cells.map(|cell| match (categories, cell.unwrap_or_default()) {
        (Some(ranks), cell) => {
            ranks.get(cell).map_or((i128::MAX, cell), |&rank| (rank.into(), &[][..]))
        }
        (None, cell) if is_decimal => (integer(cell, Encoding::Signed), &[][..]),
        (None, cell) => (0, cell),
    });
    let mut sorted: Vec<(_, u64)> = Vec::with_capacity(host_index(column.table.len()));
    sorted.extend(keys.zip(0..));
    threads.run(|| sorted.par_sort_unstable());
    let mut ranks = Block::zeroed(column.table.len(), 2, threads)?;
    let out = ranks.words_mut().as_chunks_mut().0;
    sorted.iter().zip(0..).for_each(|(&(_, row), rank)| out[host_index(row)] = halves(rank));
    Ok((RawColumn::from_block(ranks, 2), sorted.into_iter().map(|(_, row)| row).collect()))
}

/// The type of `function` of a column of `data_type`, which is read in `encoding`.
pub(super) fn result_type(
    function: Function,
    data_type: &DataType,
    encoding: Encoding,
) -> DataType {
    match (function, scale(data_type), encoding) {
        (Function::Min | Function::Max, ..) => data_type.clone(),
        _ if is_time(data_type) => data_type.clone(),
        (Function::Sum, Some(scale), _) => DataType::Decimal128(38, scale),
        (Function::Sum, ..) if *data_type == DataType::Boolean => DataType::Int64,
        (Function::Sum, _, Encoding::Signed) => DataType::Int64,
        (Function::Sum, _, Encoding::Unsigned) => DataType::UInt64,
        _ => DataType::Float64,
    }
}

/// What a mean or the like of a decimal's digits is to be divided by.
pub(super) fn divisor(function: Function, data_type: &DataType) -> Option<f64> {
    let power = match function {
        Function::Mean | Function::Std | Function::Quantile(_) => 1,
        Function::Variance => 2,
        _ => return None,
    };
    scale(data_type).map(|scale| 10_f64.powi(power * i32::from(scale)))
}

/// An array of `data_type` from results on the host, which may be wider or narrower than it.
pub(super) fn array(
    results: RawColumn<'static>,
    data_type: &DataType,
    divisor: Option<f64>,
    nulls: Option<NullBuffer>,
) -> Result<ArrayRef> {
    let (len, from) = (host_index(results.len()), 4 * results.width() as usize);
    ensure_room(results.bytes().saturating_mul(2), "aggregates")?;
    if let Some(divisor) = divisor {
        let values = results.into_vec::<f64>().into_iter().map(|value| value / divisor);
        return Ok(Arc::new(Float64Array::new(values.collect(), nulls)));
    }
    let bytes = match (from, data_type.primitive_width().unwrap_or(from)) {
        (4, 4) => Buffer::from_vec(results.into_vec::<u32>()),
        (8, 8) => Buffer::from_vec(results.into_vec::<u64>()),
        (16, 16) => {
            let digits = results.into_vec::<i128>();
            if digits.iter().any(|it| it.unsigned_abs() >= 10_u128.pow(38)) {
                return Err(Error::Data("a sum of decimals has more than 38 digits".into()));
            }
            Buffer::from_vec(digits)
        }
        (_, 2) if data_type.is_floating() => {
            results.into_vec::<f32>().into_iter().map(Half::from_f32).collect()
        }
        (_, to) => {
            let rows = bytemuck::cast_slice(results.host()).chunks(from);
            let bytes = rows
                .flat_map(|row| integer(row, Encoding::Signed).to_le_bytes().into_iter().take(to));
            Buffer::from_slice_ref(bytes.collect::<Vec<_>>())
        }
    };
    let data = new_empty_array(data_type)
        .to_data()
        .into_builder()
        .len(len)
        .buffers(vec![bytes])
        .nulls(nulls);
    data.build().map(make_array).map_err(arrow_error)
}
