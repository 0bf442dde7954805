//! The bytes that cells of an Arrow array take once they are written out, for sizing batches.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{Array, downcast_dictionary_array, downcast_run_array};
use arrow_buffer::ArrowNativeType;
use arrow_schema::DataType;

/// The bytes of any cell of the type, if all have as many. No cell counts for less than one.
pub(crate) fn fixed_bytes(data_type: &DataType) -> Option<u64> {
    let count = |len: &i32| u64::from(len.unsigned_abs());
    match data_type {
        DataType::Null | DataType::Boolean => Some(1),
        DataType::FixedSizeBinary(len) => Some(count(len).max(1)),
        DataType::FixedSizeList(item, len) => {
            Some(fixed_bytes(item.data_type())?.saturating_mul(count(len)).max(1))
        }
        other => other.primitive_width().map(|width| width as u64),
    }
}

/// The bytes of some rows. A value that they share, as through a dictionary, counts for each.
pub(crate) fn cell_bytes(array: &dyn Array, rows: Range<usize>) -> u64 {
    /// What a cell of varying length takes beside its content.
    const OFFSET_BYTES: u64 = 8;
    fn span<O: ArrowNativeType>(offsets: &[O], rows: &Range<usize>) -> Range<usize> {
        offsets[rows.start].as_usize()..offsets[rows.end].as_usize()
    }
    fn viewed<O: ArrowNativeType>(starts: &[O], lens: &[O], row: usize) -> Range<usize> {
        starts[row].as_usize()..starts[row].as_usize() + lens[row].as_usize()
    }
    let len = rows.len() as u64;
    if let Some(bytes) = fixed_bytes(array.data_type()) {
        return bytes.saturating_mul(len);
    }
    let each = |bytes: &dyn Fn(usize) -> u64| rows.clone().map(bytes).fold(0, u64::saturating_add);
    let one = |values: &dyn Array, at: usize| cell_bytes(values, at..at + 1);
    // The low word of a view is the length of its value.
    let views = |views: &[u128]| each(&|row| 8 + (views[row] & 0xffff_ffff) as u64);
    let content = match array.data_type() {
        DataType::Utf8 => span(array.as_string::<i32>().offsets(), &rows).len() as u64,
        DataType::LargeUtf8 => span(array.as_string::<i64>().offsets(), &rows).len() as u64,
        DataType::Binary => span(array.as_binary::<i32>().offsets(), &rows).len() as u64,
        DataType::LargeBinary => span(array.as_binary::<i64>().offsets(), &rows).len() as u64,
        DataType::Utf8View => views(array.as_string_view().views()),
        DataType::BinaryView => views(array.as_binary_view().views()),
        DataType::List(_) => {
            let list = array.as_list::<i32>();
            cell_bytes(list.values(), span(list.offsets(), &rows))
        }
        DataType::LargeList(_) => {
            let list = array.as_list::<i64>();
            cell_bytes(list.values(), span(list.offsets(), &rows))
        }
        DataType::ListView(_) => {
            let list = array.as_list_view::<i32>();
            each(&|row| cell_bytes(list.values(), viewed(list.offsets(), list.sizes(), row)))
        }
        DataType::LargeListView(_) => {
            let list = array.as_list_view::<i64>();
            each(&|row| cell_bytes(list.values(), viewed(list.offsets(), list.sizes(), row)))
        }
        DataType::FixedSizeList(_, items) => {
            let (list, items) = (array.as_fixed_size_list(), items.as_usize());
            cell_bytes(list.values(), rows.start * items..rows.end * items)
        }
        DataType::Map(..) => {
            cell_bytes(array.as_map().entries(), span(array.as_map().offsets(), &rows))
        }
        DataType::Struct(_) => {
            let members = array.as_struct().columns().iter();
            members.map(|it| cell_bytes(it, rows.clone())).fold(0, u64::saturating_add)
        }
        DataType::Union(..) => {
            let union = array.as_union();
            each(&|row| one(union.child(union.type_id(row)), union.value_offset(row)))
        }
        DataType::Dictionary(..) => downcast_dictionary_array!(
            array => each(&|row| array.key(row).map_or(0, |key| one(array.values(), key))),
            _ => 0,
        ),
        _ => downcast_run_array!(
            array => each(&|row| one(array.values(), array.get_physical_index(row))),
            _ => 0,
        ),
    };
    content.saturating_add(OFFSET_BYTES * len)
}
