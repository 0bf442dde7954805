//! A matrix in compressed sparse rows.

use std::ops::Range;

use ndarray::{Array2, ShapeBuilder};

use super::{Entries, EntryBlocks};
use crate::device::tiles::{host_index, saturate};
use crate::{Error, Result};

/// A sparse matrix in compressed rows, borrowed. Its columns are called `x0`, `x1` and so on.
///
/// An entry that is not stored is 0, as in SciPy and LightGBM. XGBoost takes it for missing, which
/// [`Csr::absent_is_missing`] does too.
///
/// ```
/// use tilewise::ndarray::array;
/// use tilewise::data::Csr;
/// use tilewise::Dataset;
///
/// // [[5, 0, 0], [0, 0, 7]]
/// let x = Csr::new(3, &[0, 1, 2], &[0, 2], &[5.0, 7.0])?;
/// let data = Dataset::from_arrays(&x, array![1.0, 2.0].view())?;
/// assert_eq!(data.features()[2].cuts().unwrap()[0] as f32, 3.5);
/// # Ok::<(), tilewise::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Csr<'a> {
    columns: usize,
    starts: &'a [u64],
    indices: &'a [u32],
    values: Floats<'a>,
    pub(super) absent: f64,
    pub(super) names: Option<&'a [String]>,
}

#[derive(Clone, Copy, Debug)]
enum Floats<'a> {
    F32(&'a [f32]),
    F64(&'a [f64]),
}

impl<'a> Csr<'a> {
    /// The most columns.
    pub const MAX_COLUMNS: usize = 1 << 20;

    /// Row `r` has the entries `starts[r]..starts[r + 1]` of `indices` (their columns, in any
    /// order) and `values`. Entries for one cell are summed.
    pub fn new(
        columns: usize,
        starts: &'a [u64],
        indices: &'a [u32],
        values: &'a [f64],
    ) -> Result<Self> {
        Self { columns, starts, indices, values: Floats::F64(values), absent: 0.0, names: None }
            .checked(values.len())
    }

    /// The same for `f32` values.
    pub fn from_f32(
        columns: usize,
        starts: &'a [u64],
        indices: &'a [u32],
        values: &'a [f32],
    ) -> Result<Self> {
        Self { columns, starts, indices, values: Floats::F32(values), absent: 0.0, names: None }
            .checked(values.len())
    }

    /// Whether an entry that is not stored is a missing value, as for XGBoost, or 0.
    #[must_use]
    pub fn absent_is_missing(self, is_missing: bool) -> Self {
        Self { absent: if is_missing { f64::NAN } else { 0.0 }, ..self }
    }

    /// Makes it a table with these columns, like a data frame. An absent entry is then just a cell
    /// that holds 0 or NaN, so a model neither remembers nor changes which.
    pub fn with_names(self, names: &'a [String]) -> Result<Self> {
        Error::require(
            names.len() == self.columns,
            "the number of names",
            self.columns,
            names.len(),
        )?;
        Ok(Self { names: Some(names), ..self })
    }

    fn checked(self, values: usize) -> Result<Self> {
        let Self { columns, starts, indices, .. } = self;
        let problem = if columns > Self::MAX_COLUMNS {
            format!("has {columns} columns, and {} are the most", Self::MAX_COLUMNS)
        } else if indices.len() != values {
            format!("has {} column indices for {values} values", indices.len())
        } else if starts.last().is_none_or(|&end| end > values as u64) || !starts.is_sorted() {
            format!("needs row starts that ascend and end within its {values} values")
        } else if let Some(index) = indices.iter().find(|&&index| index as usize >= columns) {
            format!("has an entry in column {index}, but only {columns} columns")
        } else {
            return Ok(self);
        };
        Err(Error::Data(format!("the sparse matrix {problem}")))
    }

    pub(super) fn dim(&self) -> (usize, usize) {
        (self.starts.len() - 1, self.columns)
    }

    fn entries_of(&self, row: usize) -> Range<usize> {
        host_index(self.starts[row])..host_index(self.starts[row + 1])
    }

    fn value(&self, entry: usize) -> f64 {
        match self.values {
            Floats::F32(values) => values[entry].into(),
            Floats::F64(values) => values[entry],
        }
    }

    pub(super) fn blocks(self) -> EntryBlocks<'a> {
        let ((len, columns), mut start) = (self.dim(), 0);
        Box::new(std::iter::from_fn(move || {
            let size = |end: usize| end - start + host_index(self.starts[end] - self.starts[start]);
            let end = (start + 1..=len)
                .find(|&end| end == len || size(end) >= Entries::capacity(columns))?;
            let (rows, matrix) = (std::mem::replace(&mut start, end)..end, &self);
            let (first, stored) =
                (rows.start, host_index(self.starts[end] - self.starts[rows.start]));
            let entries = |places: Range<usize>| {
                places.flat_map(move |place| {
                    let row = saturate(place as u64);
                    let entry =
                        move |at: usize| (row, matrix.indices[at] as usize, matrix.value(at));
                    matrix.entries_of(first + place).map(entry)
                })
            };
            Some(Entries::new((rows.len(), columns, stored), self.absent, entries, |a, b| a + b))
        }))
    }

    /// Column after column.
    pub(super) fn dense(&self, rows: Range<usize>) -> Array2<f64> {
        let mut dense = Array2::from_elem((rows.len(), self.columns).f(), self.absent);
        for (index, row) in rows.enumerate() {
            let entries = self.entries_of(row);
            let cell = |entry: usize| [index, self.indices[entry] as usize];
            entries.clone().for_each(|entry| dense[cell(entry)] = 0.0);
            for entry in entries {
                dense[cell(entry)] += self.value(entry);
            }
        }
        dense
    }
}
