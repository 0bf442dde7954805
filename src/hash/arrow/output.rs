//! Picks the cells of result rows out of tables, and puts named columns together.

use std::sync::Arc;

use arrow_array::{Array, ArrayRef, RecordBatch, UInt64Array, new_null_array};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use rayon::prelude::*;

use crate::data::Whole;
use crate::device::tiles::host_index;
use crate::{Error, Result};

pub(super) fn arrow_error(error: ArrowError) -> Error {
    Error::Data(format!("cannot build the result: {error}"))
}

/// Rows, each as an array and a row in it.
pub(super) struct Picks(pub Vec<(usize, usize)>);

impl Picks {
    /// Rows of `table`. One past its end is the first row of the array after its last.
    pub fn new(table: &Whole, rows: &[u64]) -> Self {
        let pick = |&row: &u64| {
            let array = table.starts.partition_point(|&start| start <= row) - 1;
            (array, if row < table.len() { host_index(row - table.starts[array]) } else { 0 })
        };
        Self(rows.par_iter().with_min_len(1 << 12).map(pick).collect())
    }

    /// The picked cells of `arrays`. A pick from the array after the last is null.
    pub fn take(&self, arrays: &[ArrayRef]) -> Result<ArrayRef> {
        if let [array] = arrays {
            let rows = self.0.iter().map(|&(array, row)| (array == 0).then_some(row as u64));
            return arrow_select::take::take(array, &UInt64Array::from_iter(rows), None)
                .map_err(arrow_error);
        }
        let null = new_null_array(arrays[0].data_type(), 1);
        let arrays: Vec<&dyn Array> = arrays.iter().chain([&null]).map(AsRef::as_ref).collect();
        arrow_select::interleave::interleave(&arrays, &self.0).map_err(arrow_error)
    }
}

/// A schema of nullable columns. A name that is taken gets `suffix` until it is not.
pub(super) fn schema(
    columns: impl IntoIterator<Item = (String, DataType)>,
    suffix: &str,
) -> SchemaRef {
    let (columns, mut fields) = (Vec::from_iter(columns), Vec::new());
    let mut taken: std::collections::HashSet<_> =
        columns.iter().map(|(name, _)| name.clone()).collect();
    let mut seen = std::collections::HashSet::new();
    for (mut name, data_type) in columns {
        if !seen.insert(name.clone()) {
            while !taken.insert(name.clone()) {
                name.push_str(suffix);
            }
        }
        fields.push(Field::new(name, data_type, true));
    }
    Arc::new(Schema::new(fields))
}

pub(super) fn batch(schema: &SchemaRef, columns: Vec<ArrayRef>) -> Result<RecordBatch> {
    RecordBatch::try_new(schema.clone(), columns).map_err(arrow_error)
}
