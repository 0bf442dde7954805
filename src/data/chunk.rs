//! Consecutive rows of a table, with access to any column as numbers or as text.

use std::ops::Range;

use arrow_array::RecordBatch;
use ndarray::ArrayView2;

use super::arrow;

pub(super) enum Values<'a> {
    F32(ArrayView2<'a, f32>),
    F64(ArrayView2<'a, f64>),
    Batch(RecordBatch),
}

/// Its methods count rows from its own start.
pub(crate) struct Chunk<'a> {
    start: usize,
    values: Values<'a>,
}

impl<'a> Chunk<'a> {
    pub(super) fn new(start: usize, values: Values<'a>) -> Self {
        Self { start, values }
    }

    /// Its rows in the whole table.
    pub fn range(&self) -> Range<usize> {
        let len = match &self.values {
            Values::F32(matrix) => matrix.nrows(),
            Values::F64(matrix) => matrix.nrows(),
            Values::Batch(batch) => batch.num_rows(),
        };
        self.start..self.start + len
    }

    /// Writes the values of `rows` to the start of `out`. A missing one is NaN.
    pub fn numbers(&self, column: usize, rows: impl Iterator<Item = usize>, out: &mut [f64]) {
        match &self.values {
            Values::F32(matrix) => {
                let values = matrix.column(column);
                out.iter_mut().zip(rows).for_each(|(out, row)| *out = values[row].into());
            }
            Values::F64(matrix) => {
                let values = matrix.column(column);
                out.iter_mut().zip(rows).for_each(|(out, row)| *out = values[row]);
            }
            Values::Batch(batch) => arrow::numbers(batch.column(column), rows, out),
        }
    }

    /// One value, or `None` if it is missing. A number is spelled into `scratch`.
    pub fn text<'s>(
        &'s self,
        column: usize,
        row: usize,
        scratch: &'s mut String,
    ) -> Option<&'s str> {
        match &self.values {
            Values::F32(matrix) => arrow::spell(matrix[[row, column]].into(), scratch),
            Values::F64(matrix) => arrow::spell(matrix[[row, column]], scratch),
            Values::Batch(batch) => arrow::text(batch.column(column), row, scratch),
        }
    }
}
