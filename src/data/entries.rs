//! Some rows of a sparse table, column by column.

use std::ops::Range;

use crate::Result;

/// The blocks of one reading of a sparse table.
pub type EntryBlocks<'a> = Box<dyn Iterator<Item = Result<Entries>> + Send + 'a>;

/// The stored entries of consecutive rows, which it counts from its own first.
pub struct Entries {
    rows: usize,
    absent: f64,
    /// Each column's part of the two lists.
    spans: Vec<Range<usize>>,
    entry_rows: Vec<u32>,
    values: Vec<f64>,
}

impl Entries {
    /// A block ends once its rows and entries come to so many. It has to outweigh the work for each column.
    pub(super) fn capacity(columns: usize) -> usize {
        (1 << 21).max(4 * columns)
    }

    /// `entries` are a row, a column and a value, in the order of the rows. `join` makes one value of two
    /// for the same cell.
    pub(super) fn new(
        (rows, columns): (usize, usize),
        absent: f64,
        entries: impl Iterator<Item = (u32, usize, f64)> + Clone,
        join: fn(f64, f64) -> f64,
    ) -> Self {
        let (mut spans, mut len) = (vec![0..0; columns], 0);
        entries.clone().for_each(|(_, column, _)| spans[column].end += 1);
        for span in &mut spans {
            len += std::mem::replace(span, len..len).end;
        }
        let (mut entry_rows, mut values) = (vec![0; len], vec![0.0; len]);
        entries.for_each(|(row, column, value)| {
            let Range { start, end } = &mut spans[column];
            if end > start && entry_rows[*end - 1] == row {
                values[*end - 1] = join(values[*end - 1], value);
            } else {
                (entry_rows[*end], values[*end]) = (row, value);
                *end += 1;
            }
        });
        Self { rows, absent, spans, entry_rows, values }
    }

    pub(super) fn rows(&self) -> usize {
        self.rows
    }

    /// The value of a cell that is not stored: 0 or NaN.
    pub(crate) fn absent(&self) -> f64 {
        self.absent
    }

    /// The rows that have the column, ascending, and their values.
    pub(crate) fn column(&self, column: usize) -> (&[u32], &[f64]) {
        let span = &self.spans[column];
        (&self.entry_rows[span.clone()], &self.values[span.clone()])
    }

    /// Writes the values of `rows`, stored or not, to the start of `out`.
    pub(super) fn numbers(
        &self,
        column: usize,
        rows: impl Iterator<Item = usize>,
        out: &mut [f64],
    ) {
        let (stored, values) = self.column(column);
        let (mut at, mut next_row) = (0, 0);
        for (out, row) in out.iter_mut().zip(rows) {
            if row != next_row {
                at = stored.partition_point(|&it| (it as usize) < row);
            }
            let is_stored = stored.get(at).is_some_and(|&it| it as usize == row);
            *out = if is_stored { values[at] } else { self.absent };
            (at, next_row) = (at + usize::from(is_stored), row + 1);
        }
    }
}
