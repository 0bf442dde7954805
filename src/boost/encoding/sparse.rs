//! The bins of a table with few entries. They lie column after column, at five bytes an entry.

use std::ops::Range;
use std::sync::{Arc, Weak};

use rayon::prelude::*;

use super::matrix::{BINS, PLANE_COLUMNS, Plane, SLAB_COLUMNS, SLAB_PLANES};
use crate::Result;
use crate::device::tiles::{host_index, narrow};
use crate::host_memory::{SpillBudget, Store};
use crate::primitives::host;

/// With fewer cells than this for each entry, a byte for every cell trains faster on the host.
const CELLS_PER_ENTRY: u64 = 32;

/// The most rows in a tile on a GPU, where an entry's row shares a word with its bin.
pub(crate) const TILE_ROWS: u64 = 1 << 24;

pub(crate) struct SparseBins {
    /// For each column, the bin of the rows that it does not list.
    absent_bins: Vec<u8>,
    /// Where each column starts in the two lists, and where the last ends.
    starts: Vec<u64>,
    rows: Store<u32>,
    bins: Store<u8>,
    identity: Arc<()>,
}

/// The part of one column that is still to be written.
pub(crate) struct Unfilled<'a> {
    pub rows: &'a mut [u32],
    pub bins: &'a mut [u8],
}

impl SparseBins {
    /// Whether a table with so many entries is best stored in this form.
    pub fn suit(rows: u64, columns: usize, entries: u64) -> bool {
        let cells = rows.saturating_mul(columns as u64);
        narrow("rows", rows).is_ok() && entries.saturating_mul(CELLS_PER_ENTRY) < cells
    }

    /// Whether a histogram of every column would have more cells than the table has entries.
    pub fn has_fewer_entries_than_cells(&self) -> bool {
        self.rows.len() / BINS < self.absent_bins.len()
    }

    pub fn zeroed(absent_bins: Vec<u8>, lens: &[u64], spill_budget: &SpillBudget) -> Result<Self> {
        let starts = host::scan(lens.iter().copied());
        let len = host_index(starts[lens.len()]);
        let (rows, bins) = (spill_budget.zeroed("bins", len)?, spill_budget.zeroed("bins", len)?);
        Ok(Self { absent_bins, starts, rows, bins, identity: Arc::default() })
    }

    /// Every column must get its rows in ascending order.
    pub fn unfilled(&mut self) -> Vec<Unfilled<'_>> {
        let lens = || self.starts.windows(2).map(|it| host_index(it[1] - it[0]));
        let columns = host::split(&mut self.rows, lens()).into_iter();
        let columns = columns.zip(host::split(&mut self.bins, lens()));
        columns.map(|(rows, bins)| Unfilled { rows, bins }).collect()
    }

    pub fn identity(&self) -> Weak<()> {
        Arc::downgrade(&self.identity)
    }

    pub fn planes(&self) -> usize {
        self.absent_bins.len().div_ceil(PLANE_COLUMNS)
    }

    pub fn absent_bin(&self, column: usize) -> u8 {
        self.absent_bins[column]
    }

    /// Where the column's entries lie among all.
    pub fn span(&self, column: usize) -> Range<usize> {
        host_index(self.starts[column])..host_index(self.starts[column + 1])
    }

    /// The same for its entries in some `rows`.
    pub fn span_among(&self, column: usize, rows: Range<usize>) -> Range<usize> {
        let span = self.span(column);
        let from =
            |row| span.start + self.rows[span.clone()].partition_point(|&it| (it as usize) < row);
        from(rows.start)..from(rows.end)
    }

    /// Their rows and bins.
    pub fn entries(&self, span: Range<usize>) -> (&[u32], &[u8]) {
        (&self.rows[span.clone()], &self.bins[span])
    }

    /// The rows that the column lists, ascending, and their bins.
    pub fn column(&self, column: usize) -> (&[u32], &[u8]) {
        self.entries(self.span(column))
    }

    /// A column's entries among `rows`, each with its row counted from the first of those.
    pub fn among(&self, column: usize, rows: Range<usize>) -> impl Iterator<Item = (usize, u8)> {
        let (listed, bins) = self.column(column);
        let first = listed.partition_point(|&row| (row as usize) < rows.start);
        let entries = listed[first..].iter().zip(&bins[first..]);
        let Range { start, end } = rows;
        entries
            .take_while(move |it| (*it.0 as usize) < end)
            .map(move |(&row, &bin)| (row as usize - start, bin))
    }

    /// Makes `out` the `planes` of at least one row, slab after slab. They start at a slab.
    pub fn expand(&self, planes: Range<usize>, rows: Range<usize>, out: &mut Vec<Plane>) {
        out.resize(planes.len() * rows.len(), Plane::default());
        out.par_chunks_mut(SLAB_PLANES * rows.len()).enumerate().for_each(|(slab, out)| {
            let first = planes.start * PLANE_COLUMNS + slab * SLAB_COLUMNS;
            let columns = first..self.absent_bins.len().min(first + SLAB_COLUMNS);
            let mut empty_row = [Plane::default(); SLAB_PLANES];
            empty_row.as_flattened_mut()[..columns.len()]
                .copy_from_slice(&self.absent_bins[columns.clone()]);
            let row_planes = out.len() / rows.len();
            match row_planes {
                SLAB_PLANES => out.as_chunks_mut().0.fill(empty_row),
                _ => out
                    .iter_mut()
                    .zip(empty_row[..row_planes].iter().cycle())
                    .for_each(|it| *it.0 = *it.1),
            }
            let bytes = out.as_flattened_mut();
            for column in columns {
                for (row, bin) in self.among(column, rows.clone()) {
                    bytes[row * row_planes * PLANE_COLUMNS + column - first] = bin;
                }
            }
        });
    }

    /// The given rows of a table that has `len`.
    pub fn select(&self, len: usize, rows: &[usize], spill_budget: &SpillBudget) -> Result<Self> {
        let mut copies: Vec<_> = rows.iter().zip(0..narrow("rows", rows.len())?).collect();
        copies.par_sort_unstable();
        let mut counts = vec![0; len];
        rows.iter().for_each(|&row| counts[row] += 1);
        let starts = host::scan(counts);
        let copies_of = |&row: &u32| {
            &copies[host_index(starts[row as usize])..host_index(starts[row as usize + 1])]
        };
        let len_of =
            |column| self.column(column).0.iter().map(|it| copies_of(it).len() as u64).sum();
        let lens: Vec<_> = (0..self.absent_bins.len()).into_par_iter().map(len_of).collect();
        let mut copy = Self::zeroed(self.absent_bins.clone(), &lens, spill_budget)?;
        copy.unfilled().into_par_iter().enumerate().for_each(|(column, to)| {
            let (listed, bins) = self.column(column);
            let copied = |(row, &bin)| copies_of(row).iter().map(move |it| (it.1, bin));
            let mut entries: Vec<_> = listed.iter().zip(bins).flat_map(copied).collect();
            entries.sort_unstable();
            for (at, entry) in entries.into_iter().enumerate() {
                (to.rows[at], to.bins[at]) = entry;
            }
        });
        Ok(copy)
    }
}
