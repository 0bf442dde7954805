//! How bins lie in memory. The host and the device share the layout; see `shaders/boost/bins.wgsl`.

use std::ops::Range;
use std::sync::{Arc, Weak};

use rayon::prelude::*;

use super::encoder::{BLOCK_ROWS, MISSING_CODE};
use crate::Result;
use crate::host_memory::{SpillBudget, Store};

/// The values of a byte.
pub(crate) const BINS: usize = 256;
pub(crate) const PLANE_COLUMNS: usize = 16;
/// A row of a slab is one 32-byte memory sector of a GPU.
pub(crate) const SLAB_PLANES: usize = 2;
pub(crate) const SLAB_COLUMNS: usize = SLAB_PLANES * PLANE_COLUMNS;

/// One row's bins in one plane.
pub(crate) type Plane = [u8; PLANE_COLUMNS];

/// One bit for each bin of a byte column.
pub(crate) type BinSet = [u32; BINS / 32];

pub(crate) fn bin_set(bins: impl Iterator<Item = usize>) -> BinSet {
    let mut set = BinSet::default();
    bins.for_each(|bin| set[bin / 32] |= 1 << (bin % 32));
    set
}

/// The codes of one signal, or a range of them.
///
/// Codes outside the range fall in its first or last bin. So each column of a signal with many
/// bins is an ordinary, coarser column, and together they have every cut.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ByteColumn {
    pub signal: usize,
    /// Of the whole signal, if it is numeric.
    pub signal_cuts: usize,
    /// The code of bin 0.
    pub first: usize,
    pub value_bins: usize,
    /// Whether one more bin follows, for missing values.
    pub has_missing: bool,
    pub categorical: bool,
}

impl ByteColumn {
    pub fn numeric(signal: usize, cuts: usize, has_missing: bool) -> impl Iterator<Item = Self> {
        let step = if cuts + usize::from(has_missing) < BINS { BINS - 1 } else { BINS - 2 };
        (0..cuts.max(1)).step_by(step).map(move |first| Self {
            signal,
            signal_cuts: cuts,
            first,
            value_bins: (cuts - first).min(step) + 1,
            has_missing,
            categorical: false,
        })
    }

    pub fn categorical(signal: usize, categories: usize) -> Self {
        Self {
            signal,
            signal_cuts: 0,
            first: 0,
            value_bins: categories,
            has_missing: true,
            categorical: true,
        }
    }

    pub fn bins(&self) -> usize {
        self.value_bins + usize::from(self.has_missing)
    }

    pub fn bin_of(&self, code: u16) -> u8 {
        self.bins_of(&[code]).next().unwrap_or_default()
    }

    /// The bins of `codes`.
    pub fn bins_of(&self, codes: &[u16]) -> impl Iterator<Item = u8> {
        let [first, last, missing] = [
            self.first,
            if self.categorical { self.value_bins } else { self.value_bins - 1 },
            self.bins() - 1,
        ]
        .map(|bound| u16::try_from(bound).unwrap_or(u16::MAX));
        codes.iter().map(move |&code| {
            let bin = code.saturating_sub(first).min(last);
            (if code == MISSING_CODE { missing } else { bin }).to_le_bytes()[0]
        })
    }
}

/// Up to [`SLAB_PLANES`] planes of all rows, row after row.
pub(crate) struct Slab<'a> {
    planes: usize,
    bins: &'a [Plane],
}

impl<'a> Slab<'a> {
    /// Those of so many `rows`, which lie one after another.
    pub fn all_in(bins: &'a [Plane], rows: usize) -> impl Iterator<Item = Self> {
        bins.chunks(SLAB_PLANES * rows).map(move |bins| Self { planes: bins.len() / rows, bins })
    }

    pub fn planes(&self) -> usize {
        self.planes
    }

    pub fn all(&self) -> &'a [Plane] {
        self.bins
    }

    pub fn rows(&self, rows: Range<usize>) -> &'a [Plane] {
        &self.bins[rows.start * self.planes..rows.end * self.planes]
    }
}

pub(crate) struct BinMatrix {
    rows: usize,
    planes: usize,
    /// Slab after slab.
    bins: Store<Plane>,
    identity: Arc<()>,
}

impl BinMatrix {
    pub fn zeroed(rows: usize, columns: usize, spill_budget: &SpillBudget) -> Result<Self> {
        let planes = columns.div_ceil(PLANE_COLUMNS);
        let bins = spill_budget.zeroed("bins", rows.saturating_mul(planes))?;
        Ok(Self { rows, planes, bins, identity: Arc::default() })
    }

    pub fn view(&self) -> Bins<'_> {
        Bins { head: self, head_slabs: 0, tail: self }
    }

    /// Its first `slabs` slabs, which are whole, and then all of `tail`.
    pub fn with_tail<'a>(&'a self, slabs: usize, tail: &'a Self) -> Bins<'a> {
        Bins { head: self, head_slabs: slabs, tail }
    }

    fn slab(&self, index: usize) -> Slab<'_> {
        let planes = (self.planes - index * SLAB_PLANES).min(SLAB_PLANES);
        Slab { planes, bins: &self.bins[index * SLAB_PLANES * self.rows..][..planes * self.rows] }
    }

    /// Calls `fill` on all threads, for blocks of `rows` and their rows in the matrix.
    pub fn fill(&mut self, rows: Range<usize>, fill: impl Fn(Range<usize>, &mut Block<'_>) + Sync) {
        // This bounds the lists of pieces, which take 24 bytes for each block and slab.
        let step = (BLOCK_ROWS << 18) / self.planes.max(1).next_power_of_two().min(1 << 12);
        for start in rows.clone().step_by(step) {
            let rows = start..rows.end.min(start + step);
            let mut blocks: Vec<_> =
                rows.clone().step_by(BLOCK_ROWS).map(|_| Block(Vec::new())).collect();
            for bins in self.bins.chunks_mut(SLAB_PLANES * self.rows) {
                let planes = bins.len() / self.rows;
                let pieces =
                    bins[rows.start * planes..rows.end * planes].chunks_mut(BLOCK_ROWS * planes);
                for (block, piece) in blocks.iter_mut().zip(pieces) {
                    block.0.push((piece.as_flattened_mut(), planes * PLANE_COLUMNS));
                }
            }
            blocks.into_par_iter().enumerate().for_each(|(index, mut block)| {
                let first = rows.start + index * BLOCK_ROWS;
                fill(first..rows.end.min(first + BLOCK_ROWS), &mut block);
            });
        }
    }

    /// A matrix of the given rows.
    pub fn select(&self, rows: &[usize], spill_budget: &SpillBudget) -> Result<Self> {
        let mut copy = Self::zeroed(rows.len(), self.planes * PLANE_COLUMNS, spill_budget)?;
        for (slab, bins) in self.view().slabs().zip(copy.bins.chunks_mut(SLAB_PLANES * rows.len()))
        {
            let pairs = bins.par_chunks_mut(slab.planes).zip(rows);
            pairs.for_each(|(to, &row)| to.copy_from_slice(slab.rows(row..row + 1)));
        }
        Ok(copy)
    }
}

/// The bins that a job reads: a data set's, with the last slab replaced by one that goes on into
/// the job's derived signals.
#[derive(Clone, Copy)]
pub(crate) struct Bins<'a> {
    head: &'a BinMatrix,
    head_slabs: usize,
    tail: &'a BinMatrix,
}

impl<'a> Bins<'a> {
    /// Stands for these bins while they exist. It is dead if they have a tail, which no later job has.
    pub fn identity(self) -> Weak<()> {
        let is_whole = std::ptr::eq(self.head, self.tail);
        if is_whole { Arc::downgrade(&self.head.identity) } else { Weak::new() }
    }

    pub fn planes(self) -> usize {
        self.head_slabs * SLAB_PLANES + self.tail.planes
    }

    pub fn slab(self, index: usize) -> Slab<'a> {
        match index.checked_sub(self.head_slabs) {
            Some(index) => self.tail.slab(index),
            None => self.head.slab(index),
        }
    }

    pub fn slabs(self) -> impl Iterator<Item = Slab<'a>> {
        (0..self.planes().div_ceil(SLAB_PLANES)).map(move |index| self.slab(index))
    }

    /// Bytes that start at the column's bin in the first of `rows`, and the distance between rows.
    pub fn strided(self, column: usize, rows: Range<usize>) -> (&'a [u8], usize) {
        let slab = self.slab(column / SLAB_COLUMNS);
        (&slab.rows(rows).as_flattened()[column % SLAB_COLUMNS..], slab.planes * PLANE_COLUMNS)
    }

    /// Fills `piece` from index `first` of the slabs that have only the `picked` ones among `rows`.
    pub fn copy_picked(
        self,
        rows: Range<usize>,
        picked: &[u32],
        first: usize,
        piece: &mut [Plane],
    ) {
        let slab_len = SLAB_PLANES * picked.len();
        let (head, rest) = piece.split_at_mut(piece.len().min(slab_len - first % slab_len));
        let starts = std::iter::once(first % slab_len).chain(std::iter::repeat(0));
        let parts = std::iter::once(head).chain(rest.chunks_mut(slab_len)).zip(starts);
        for ((part, start), slab) in parts.zip(first / slab_len..) {
            let slab = self.slab(slab);
            // A slab has one plane or two.
            let (bins, shift) = (slab.rows(rows.clone()), slab.planes - 1);
            for (plane, at) in part.iter_mut().zip(start..) {
                *plane = bins[(picked[at >> shift] as usize) << shift | at & shift];
            }
        }
    }

    /// For at least one row.
    pub fn plane(self, plane: usize, rows: Range<usize>) -> impl Iterator<Item = Plane> + 'a {
        let slab = self.slab(plane / SLAB_PLANES);
        slab.rows(rows)[plane % SLAB_PLANES..].iter().step_by(slab.planes).copied()
    }

    /// For at least one row.
    pub fn column(self, column: usize, rows: Range<usize>) -> impl Iterator<Item = u8> + 'a {
        let (bytes, stride) = self.strided(column, rows);
        bytes.iter().step_by(stride).copied()
    }
}

/// For each slab, some rows' bytes and the length of a row.
pub(crate) struct Block<'a>(Vec<(&'a mut [u8], usize)>);

impl Block<'_> {
    pub fn fill_plane(&mut self, plane: usize, bins: impl Iterator<Item = Plane>) {
        let (bytes, row_bytes) = &mut self.0[plane / SLAB_PLANES];
        let rows = bytes.as_chunks_mut().0.chunks_exact_mut(*row_bytes / PLANE_COLUMNS);
        rows.zip(bins).for_each(|(row, bins)| row[plane % SLAB_PLANES] = bins);
    }

    pub fn set(&mut self, column: usize, row: usize, bin: u8) {
        let (bytes, row_bytes) = &mut self.0[column / SLAB_COLUMNS];
        bytes[row * *row_bytes + column % SLAB_COLUMNS] = bin;
    }

    pub fn fill(&mut self, column: usize, bins: impl Iterator<Item = u8>) {
        let (bytes, row_bytes) = &mut self.0[column / SLAB_COLUMNS];
        for (row, bin) in bytes.chunks_exact_mut(*row_bytes).zip(bins) {
            row[column % SLAB_COLUMNS] = bin;
        }
    }
}
