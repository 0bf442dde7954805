//! Consecutive rows of a table, with access to any column as numbers or as text.

use std::ops::Range;

use arrow_array::RecordBatch;
use ndarray::Array2;

use super::arrow;
use super::matrix::Matrix;

pub(super) enum Values<'a> {
    Matrix(Matrix<'a>),
    Dense(Array2<f64>),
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
            Values::Matrix(matrix) => matrix.dim().0,
            Values::Dense(matrix) => matrix.nrows(),
            Values::Batch(batch) => batch.num_rows(),
        };
        self.start..self.start + len
    }

    /// Writes the values of `rows` to the start of `out`. A missing one is NaN.
    pub fn numbers(&self, column: usize, rows: impl Iterator<Item = usize>, out: &mut [f64]) {
        match &self.values {
            Values::Matrix(matrix) => matrix.numbers(column, rows, out),
            Values::Dense(matrix) => Matrix::F64(matrix.view()).numbers(column, rows, out),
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
            Values::Batch(batch) => arrow::text(batch.column(column), row, scratch),
            Values::Matrix(Matrix::I64(all)) => Some(arrow::write(all[[row, column]], scratch)),
            Values::Matrix(Matrix::U64(all)) => Some(arrow::write(all[[row, column]], scratch)),
            _ => {
                let mut value = [0.0];
                self.numbers(column, row..row + 1, &mut value);
                arrow::spell(value[0], scratch)
            }
        }
    }
}
