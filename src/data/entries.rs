//! Some rows of a sparse table, column by column.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use crate::{Result, host_memory};

/// The fewest entries that are worth a thread.
const MIN_SHARE_ENTRIES: usize = 1 << 14;

/// The blocks of one reading of a sparse table.
pub type EntryBlocks<'a> = Box<dyn Iterator<Item = Result<Entries>> + Send + 'a>;

/// The stored entries of consecutive rows, which it counts from its own first.
pub struct Entries {
    rows: usize,
    absent: f64,
    /// Where each column starts in the two lists, and where the last ends.
    starts: Vec<u32>,
    entry_rows: Vec<u32>,
    values: Vec<f64>,
}

/// Where one column's entries end so far, and the rows up to its last one.
#[derive(Clone, Copy, Default)]
struct Cursor {
    end: u32,
    rows: u32,
}

impl Cursor {
    /// Returns whether the column had no entry in this row yet.
    fn advance(&mut self, row: u32) -> bool {
        let is_new = std::mem::replace(&mut self.rows, row + 1) <= row;
        self.end += u32::from(is_new);
        is_new
    }
}

impl Entries {
    /// A block ends once its rows and entries come to so many. It has to outweigh the work for each column.
    pub(super) fn capacity(columns: usize) -> usize {
        (1 << 22).max(4 * columns)
    }

    /// `entries` gives a row, a column and a value for each entry in a range of rows, in the order of
    /// the rows. There are about `len` in all. `join` makes one value of two for the same cell.
    pub(super) fn new<I: Iterator<Item = (u32, usize, f64)>>(
        (rows, columns, len): (usize, usize, usize),
        absent: f64,
        entries: impl Fn(Range<usize>) -> I + Sync,
        join: fn(f64, f64) -> f64,
    ) -> Result<Self> {
        // Each share of the rows has a cursor for every column.
        let shares = rayon::current_num_threads().min(len / columns.max(MIN_SHARE_ENTRIES)).max(1);
        let step = rows.div_ceil(shares);
        let rows_of = |share: usize| rows.min(share * step)..rows.min((share + 1) * step);
        let count = |share| {
            let mut cursors = vec![Cursor::default(); columns];
            entries(rows_of(share)).for_each(|(row, column, _)| _ = cursors[column].advance(row));
            cursors
        };
        let mut cursors: Vec<_> = (0..shares).into_par_iter().map(count).collect();
        let (mut starts, mut end) = (Vec::with_capacity(columns + 1), 0);
        for column in 0..columns {
            starts.push(end);
            for cursors in &mut cursors {
                end += std::mem::replace(&mut cursors[column], Cursor { end, rows: 0 }).end;
            }
        }
        starts.push(end);
        let mut entry_rows = host_memory::zeroed::<u32>("entries", end as usize)?;
        let mut values = host_memory::zeroed::<f64>("entries", end as usize)?;
        let to_rows = host_memory::shared(&mut entry_rows);
        let to_values =
            host_memory::shared(bytemuck::cast_slice_mut(&mut values)).as_chunks::<2>().0;
        cursors.into_par_iter().enumerate().for_each(|(share, mut cursors)| {
            entries(rows_of(share)).for_each(|(row, column, mut value)| {
                let is_new = cursors[column].advance(row);
                let at = cursors[column].end as usize - 1;
                if !is_new {
                    value = join(
                        bytemuck::cast(to_values[at].each_ref().map(|it| it.load(Relaxed))),
                        value,
                    );
                }
                to_rows[at].store(row, Relaxed);
                let halves: [u32; 2] = bytemuck::cast(value);
                to_values[at].iter().zip(halves).for_each(|(to, half)| to.store(half, Relaxed));
            });
        });
        Ok(Self { rows, absent, starts, entry_rows, values })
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
        let span = self.starts[column] as usize..self.starts[column + 1] as usize;
        (&self.entry_rows[span.clone()], &self.values[span])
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
