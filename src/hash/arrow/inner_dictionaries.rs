//! Dictionaries inside lists, structs and maps. Arrow strings those of several arrays together, so
//! narrow indices would overflow though the categories are few.
//!
//! In a browser the indices keep their width, and an overflow is an error. Changing them takes all of
//! Arrow's casts, which would be a tenth of a page's download.

use std::sync::Arc;

use arrow_array::ArrayRef;
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::DataType::{self, *};
use arrow_schema::{Field, FieldRef};

use super::output::arrow_error;
use crate::Result;

/// With `replace` of each dictionary's indices and values in its place.
fn replaced(data_type: &DataType, replace: fn(&DataType, &DataType) -> DataType) -> DataType {
    let field = |it: &FieldRef| {
        Arc::new(Field::clone(it).with_data_type(replaced(it.data_type(), replace)))
    };
    match data_type {
        Dictionary(indices, values) => replace(indices, values),
        List(item) => List(field(item)),
        LargeList(item) => LargeList(field(item)),
        ListView(item) => ListView(field(item)),
        LargeListView(item) => LargeListView(field(item)),
        FixedSizeList(item, len) => FixedSizeList(field(item), *len),
        Map(entries, is_sorted) => Map(field(entries), *is_sorted),
        Struct(fields) => Struct(fields.iter().map(field).collect()),
        other => other.clone(),
    }
}

fn unpacked(data_type: &DataType) -> DataType {
    replaced(data_type, |_, values| values.clone())
}

/// Whether it is a dictionary, or holds one.
pub(super) fn are_in(data_type: &DataType) -> bool {
    unpacked(data_type) != *data_type
}

fn cast(array: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    if cfg!(target_arch = "wasm32") {
        return Ok(array.clone());
    }
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    cast_with_options(array, to, &strictly).map_err(arrow_error)
}

/// With indices of at least 32 bits.
pub(super) fn widened(array: &ArrayRef) -> Result<ArrayRef> {
    let wide = replaced(array.data_type(), |indices, values| {
        let indices = if indices.primitive_width() < Some(4) { Int32 } else { indices.clone() };
        Dictionary(indices.into(), values.clone().into())
    });
    cast(array, &wide)
}

/// Undoes [`widened`]. If the indices no longer fit, the values are numbered anew.
pub(super) fn narrowed(array: &ArrayRef, own: &DataType) -> Result<ArrayRef> {
    cast(array, own).or_else(|_| cast(&cast(array, &unpacked(own))?, own))
}
