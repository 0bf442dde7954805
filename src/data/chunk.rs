//! Consecutive rows of a table, with access to any column as numbers or as text.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::DataType;
use num_traits::AsPrimitive;

use super::matrix::Matrix;
use super::{Entries, arrow, single, spelling};

pub(super) enum Values<'a> {
    Matrix(Matrix<'a>),
    Entries(Entries),
    Batch(RecordBatch),
}

/// Its methods count rows from its own start.
pub(crate) struct Chunk<'a> {
    start: usize,
    values: Values<'a>,
}

impl<'a> Chunk<'a> {
    pub const SMALL_NUMBERS: u32 = 1 << 19;

    pub(super) fn new(start: usize, values: Values<'a>) -> Self {
        Self { start, values }
    }

    /// Its rows in the whole table.
    pub fn range(&self) -> Range<usize> {
        let len = match &self.values {
            Values::Matrix(matrix) => matrix.dim().0,
            Values::Entries(entries) => entries.rows(),
            Values::Batch(batch) => batch.num_rows(),
        };
        self.start..self.start + len
    }

    /// Those that it stores, if it comes from a sparse table.
    pub fn entries(&self) -> Option<&Entries> {
        if let Values::Entries(entries) = &self.values { Some(entries) } else { None }
    }

    /// Writes the values of `rows` to the start of `out`. A missing one is NaN.
    pub fn numbers(&self, column: usize, rows: impl Iterator<Item = usize>, out: &mut [f64]) {
        match &self.values {
            Values::Matrix(matrix) => matrix.numbers(column, rows, out),
            Values::Entries(entries) => entries.numbers(column, rows, out),
            Values::Batch(batch) => arrow::numbers(batch.column(column), rows, out),
        }
    }

    /// Whether [`Self::singles`] rounds none of the column's values.
    pub fn is_single(&self, column: usize) -> bool {
        use {DataType as D, Matrix as M};
        match &self.values {
            Values::Matrix(matrix) => {
                !matches!(matrix, M::F64(_) | M::I32(_) | M::I64(_) | M::U32(_) | M::U64(_))
            }
            Values::Entries(_) => false,
            Values::Batch(batch) => matches!(
                batch.column(column).data_type(),
                D::Float32 | D::Float16 | D::Int8 | D::Int16 | D::UInt8 | D::UInt16 | D::Boolean
            ),
        }
    }

    /// For each of `rows`, the nearest f32 to the value in each of `columns`. A lane with no column
    /// gets any value.
    pub fn singles<const N: usize>(
        &self,
        columns: &[Option<usize>; N],
        rows: Range<usize>,
        out: &mut [[f32; N]],
    ) {
        const AT_A_TIME: usize = 128;
        let mut by_rows = |matrix: Matrix<'_>| matrix.singles_by_rows(columns, rows.clone(), out);
        let is_done = match &self.values {
            _ if columns.iter().all(Option::is_none) => true,
            Values::Matrix(matrix) => by_rows(*matrix),
            Values::Entries(_) | Values::Batch(_) => false,
        };
        let mut values = [0.0; AT_A_TIME];
        for (lane, column) in columns.iter().enumerate().filter(|_| !is_done) {
            let Some(column) = *column else { continue };
            for (out, first) in out.chunks_mut(AT_A_TIME).zip(rows.clone().step_by(AT_A_TIME)) {
                self.numbers(column, first..first + out.len(), &mut values);
                out.iter_mut().zip(&values).for_each(|(out, &it)| out[lane] = single(it));
            }
        }
    }

    /// Whether it is a matrix, or a column of integers, whose values in `rows` are all whole numbers below
    /// [`Self::SMALL_NUMBERS`]; if so they are in `out`. Such categories need not be spelled.
    pub fn small_numbers<const N: usize>(
        &self,
        column: usize,
        rows: Range<usize>,
        out: &mut [u32; N],
    ) -> bool {
        match &self.values {
            Values::Matrix(_) => {}
            Values::Batch(batch) if batch.column(column).data_type().is_integer() => {}
            _ => return false,
        }
        let values = &mut [0.0; N][..rows.len()];
        self.numbers(column, rows, values);
        out.iter_mut().zip(values).fold(true, |are_small, (out, &mut value)| {
            *out = value.as_();
            are_small & (f64::from(*out) == value) & (*out < Self::SMALL_NUMBERS)
        })
    }

    /// The column's dictionary, if it has one that is not far longer than itself. Each value then needs spelling only once.
    pub fn dictionary(&self, column: usize) -> Option<&ArrayRef> {
        let Values::Batch(batch) = &self.values else { return None };
        let values = batch.column(column).as_any_dictionary_opt()?.values();
        (values.len() <= 8 * batch.num_rows()).then_some(values)
    }

    /// For a column with a dictionary: writes the place there of each of `rows` to the start of `out`. A null's is past the end.
    pub fn keys(&self, column: usize, rows: Range<usize>, out: &mut [usize]) {
        if let Values::Batch(batch) = &self.values {
            arrow::keys(batch.column(column), rows, out);
        }
    }

    /// Calls `visit` with each of `rows` and its [`Self::text`].
    pub fn texts(
        &self,
        column: usize,
        rows: Range<usize>,
        mut visit: impl FnMut(usize, Option<&str>),
    ) {
        const AHEAD: usize = 16;
        if let Values::Batch(batch) = &self.values {
            return arrow::texts(batch.column(column), rows, visit);
        }
        let (mut scratch, end) = (String::new(), self.range().len());
        for row in rows {
            // In a matrix each value may lie in a cache line of its own.
            if let Values::Matrix(matrix) = &self.values {
                matrix.prefetch((row + AHEAD).min(end - 1), column);
            }
            visit(row, self.text(column, row, &mut scratch));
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
            Values::Matrix(Matrix::I64(all)) => Some(spelling::write(all[[row, column]], scratch)),
            Values::Matrix(Matrix::U64(all)) => Some(spelling::write(all[[row, column]], scratch)),
            Values::Matrix(Matrix::F32(all)) => spelling::single(all[[row, column]], scratch),
            Values::Matrix(Matrix::F16(all)) => spelling::half(all[[row, column]], scratch),
            _ => {
                let mut value = [0.0];
                self.numbers(column, row..row + 1, &mut value);
                spelling::double(value[0], scratch)
            }
        }
    }
}
