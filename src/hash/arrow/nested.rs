//! Lists, structs, maps and unions as strings of bytes that are equal exactly when the values are.
//!
//! A value is a byte that says whether it is there, and then its content. Every part of varying
//! length starts with that length, so no two values run together into the same bytes.

use std::ops::Range;

use arrow_array::builder::LargeBinaryBuilder;
use arrow_array::cast::AsArray;
use arrow_array::{Array, LargeBinaryArray, downcast_run_array};
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;

use super::cells::{Cells, dictionary_index};
use crate::device::tiles::host_index;
use crate::host_memory::{cell_bytes, ensure_room};
use crate::primitives::convert::canonical_bits;
use crate::{Error, Result};

/// Appends the bytes of a row.
type Encoder<'a> = Box<dyn Fn(usize, &mut Vec<u8>) + 'a>;

pub(super) fn as_bytes(array: &dyn Array) -> Result<LargeBinaryArray> {
    // A cell of one byte takes two here.
    let most = cell_bytes(array, 0..array.len()).saturating_mul(2);
    ensure_room(most.saturating_add(8 * array.len() as u64), "nested keys")?;
    let (encode, mut bytes) = (encoder(array)?, Vec::new());
    let mut all = LargeBinaryBuilder::with_capacity(array.len(), host_index(most));
    for row in 0..array.len() {
        bytes.clear();
        encode(row, &mut bytes);
        all.append_value(&bytes);
    }
    Ok(all.finish())
}

fn encoder(array: &dyn Array) -> Result<Encoder<'_>> {
    let (nulls, content) = (array.logical_nulls(), content(array)?);
    Ok(Box::new(move |row, out| {
        let is_there = nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
        out.push(is_there.into());
        if is_there {
            content(row, out);
        }
    }))
}

/// For rows that are not null.
fn content(array: &dyn Array) -> Result<Encoder<'_>> {
    fn between<O: ArrowNativeType>(offsets: &[O]) -> impl Fn(usize) -> Range<usize> {
        |row| offsets[row].as_usize()..offsets[row + 1].as_usize()
    }
    fn viewed<O: ArrowNativeType>(starts: &[O], lens: &[O]) -> impl Fn(usize) -> Range<usize> {
        |row| starts[row].as_usize()..starts[row].as_usize() + lens[row].as_usize()
    }
    match array.data_type() {
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            sequence(list.values(), between(list.offsets()))
        }
        DataType::LargeList(_) => {
            let list = array.as_list::<i64>();
            sequence(list.values(), between(list.offsets()))
        }
        DataType::ListView(_) => {
            let list = array.as_list_view::<i32>();
            sequence(list.values(), viewed(list.offsets(), list.sizes()))
        }
        DataType::LargeListView(_) => {
            let list = array.as_list_view::<i64>();
            sequence(list.values(), viewed(list.offsets(), list.sizes()))
        }
        DataType::FixedSizeList(_, len) => {
            let len = len.as_usize();
            sequence(array.as_fixed_size_list().values(), move |row| row * len..(row + 1) * len)
        }
        DataType::Map(..) => sequence(array.as_map().entries(), between(array.as_map().offsets())),
        DataType::Struct(_) => {
            let members = array.as_struct().columns().iter().map(|it| encoder(it));
            let members: Vec<_> = members.collect::<Result<_>>()?;
            Ok(Box::new(move |row, out| members.iter().for_each(|member| member(row, out))))
        }
        DataType::Union(fields, _) => {
            let union = array.as_union();
            let variants = fields.iter().map(|(id, _)| Ok((id, encoder(union.child(id))?)));
            let variants: std::collections::HashMap<_, _> = variants.collect::<Result<_>>()?;
            Ok(Box::new(move |row, out| {
                out.push(union.type_id(row).cast_unsigned());
                variants[&union.type_id(row)](union.value_offset(row), out);
            }))
        }
        DataType::Dictionary(..) => {
            let value = content(array.as_any_dictionary().values())?;
            Ok(Box::new(move |row, out| {
                dictionary_index(array, row).into_iter().for_each(|at| value(at, out));
            }))
        }
        DataType::RunEndEncoded(..) => downcast_run_array!(
            array => {
                let value = content(array.values())?;
                Ok(Box::new(move |row, out| value(array.get_physical_index(row), out)))
            },
            other => Err(Error::Data(format!("values of the type {other} cannot be compared"))),
        ),
        plain => {
            let (cells, is_float) = (Cells::new(array)?, plain.is_floating());
            let varies = crate::host_memory::fixed_bytes(plain).is_none();
            Ok(Box::new(move |row, out| {
                let cell = cells.get(row).unwrap_or_default();
                if varies {
                    out.extend((cell.len() as u64).to_le_bytes());
                }
                match is_float {
                    true => out.extend(&canonical_float(cell)[..cell.len()]),
                    false => out.extend(cell),
                }
            }))
        }
    }
}

fn sequence<'a>(
    items: &'a dyn Array,
    items_of: impl Fn(usize) -> Range<usize> + 'a,
) -> Result<Encoder<'a>> {
    let item = encoder(items)?;
    Ok(Box::new(move |row, out| {
        out.extend((items_of(row).len() as u64).to_le_bytes());
        items_of(row).for_each(|at| item(at, out));
    }))
}

/// Its first bytes are those of the float, with one zero and one NaN for all.
#[inline]
pub(super) fn canonical_float(cell: &[u8]) -> [u8; 8] {
    let bits = cell.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
    canonical_bits(bits, cell.len()).to_le_bytes()
}
