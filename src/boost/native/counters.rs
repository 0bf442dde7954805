//! One thread's counters for the columns of one slab. Adding to them is most of the time of training.

use crate::boost::encoding::matrix::{BINS, PLANE_COLUMNS, Plane, SLAB_COLUMNS};
use crate::boost::grow::search::Sums;
use crate::boost::loss::quantize::ROWS_PER_FLUSH;
use crate::primitives::host::prefetch;
use crate::vectors::vectorised;

/// Rows are added a plane at a time, since just one plane's counters fit the nearest cache.
const BLOCK_ROWS: usize = 1024;
/// How many rows ahead the bins are asked for.
const AHEAD: usize = 24;

/// A line is a little longer than it need be, so that the lines do not share cache sets.
type Line = [i64; BINS + 8];

/// A counter holds a gradient in its upper half and a hessian in its lower, so a cell takes one add.
pub(super) struct Counters<'a> {
    lines: Vec<Line>,
    /// The slab's bins, and the columns that count.
    bins: &'a [Plane],
    columns: usize,
    rows: usize,
    /// Rows that are still to be added: the index of each one's first plane, and its term.
    waiting: Vec<(usize, i64)>,
    /// The same for rows that do not fit a counter.
    escaped: Vec<(usize, Sums)>,
}

impl<'a> Counters<'a> {
    pub fn new() -> Self {
        Self {
            lines: bytemuck::zeroed_vec(SLAB_COLUMNS),
            bins: &[],
            columns: 0,
            rows: 0,
            waiting: Vec::with_capacity(2 * BLOCK_ROWS),
            escaped: Vec::new(),
        }
    }

    /// They must be empty.
    pub fn start(&mut self, bins: &'a [Plane], columns: usize) {
        (self.bins, self.columns) = (bins, columns);
    }

    /// The most rows that [`Self::add`] takes now. At 0 they must be emptied.
    pub fn room(&self) -> usize {
        (ROWS_PER_FLUSH as usize - self.rows).min(BLOCK_ROWS)
    }

    /// Takes the index of each row's first plane, and its packed pair.
    #[inline]
    pub fn add(&mut self, rows: impl ExactSizeIterator<Item = (usize, u32)>) {
        self.rows += rows.len();
        self.waiting.extend(rows.map(|(index, packed)| {
            let packed = packed.cast_signed();
            (index, (i64::from(packed >> 16) << 32) + i64::from(packed << 16 >> 16))
        }));
        if self.waiting.len() >= BLOCK_ROWS {
            self.add_waiting();
        }
    }

    pub fn add_wide(&mut self, index: usize, sums: Sums) {
        self.escaped.push((index, sums));
    }

    fn add_waiting(&mut self) {
        let planes = self.lines.as_chunks_mut().0.iter_mut().enumerate();
        for (plane, lines) in planes.take(self.columns.div_ceil(PLANE_COLUMNS)) {
            let add = match self.columns - plane * PLANE_COLUMNS {
                ..=4 => add_plane::<4>,
                5..=8 => add_plane::<8>,
                9..=12 => add_plane::<12>,
                _ => add_plane::<PLANE_COLUMNS>,
            };
            add(lines, &self.bins[plane..], &self.waiting);
        }
        self.waiting.clear();
    }

    /// Empties them. `with_cells` is to call the function that it is given with a column's cells.
    pub fn flush(&mut self, with_cells: impl Fn(usize, &mut dyn FnMut(&mut [Sums]))) {
        self.add_waiting();
        // Threads start at different columns, so that they seldom wait for one another.
        let first = 2 * rayon::current_thread_index().unwrap_or(0);
        for column in (first..first + self.columns).map(|it| it % self.columns) {
            with_cells(column, &mut |cells| {
                let line = &mut self.lines[column];
                vectorised!(for (counter, cell) in line.iter_mut().zip(&mut *cells) {
                    let hessian = *counter << 32 >> 32;
                    *cell = *cell + Sums { gradient: (*counter - hessian) >> 32, hessian };
                    *counter = 0;
                });
                for &(index, sums) in &self.escaped {
                    let bin = usize::from(self.bins[index..].as_flattened()[column]);
                    cells[bin] = cells[bin] + sums;
                }
            });
        }
        self.lines[self.columns..self.columns.next_multiple_of(4)].as_flattened_mut().fill(0);
        self.escaped.clear();
        self.rows = 0;
    }
}

fn add_plane<const COLUMNS: usize>(
    lines: &mut [Line; PLANE_COLUMNS],
    bins: &[Plane],
    rows: &[(usize, i64)],
) {
    rows.iter().take(AHEAD).for_each(|row| prefetch(&bins[row.0]));
    for (at, &(index, term)) in rows.iter().enumerate() {
        if let Some(later) = rows.get(at + AHEAD) {
            prefetch(&bins[later.0]);
        }
        let [low, high]: [u64; 2] = bytemuck::cast(bins[index]);
        let words = [u64::from_le(low), u64::from_le(high)];
        for column in 0..COLUMNS {
            let bin = (words[column / 8] >> (8 * (column % 8))).to_le_bytes()[0];
            lines[column][usize::from(bin)] += term;
        }
    }
}
