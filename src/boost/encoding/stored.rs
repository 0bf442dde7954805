//! The two forms that a table's bins can have on the host.

use std::sync::Weak;

use rayon::prelude::*;

use super::matrix::{BinMatrix, Bins, Plane, Slab};
use super::sparse::SparseBins;
use crate::Result;
use crate::host_memory::SpillBudget;
use crate::primitives::host;

/// One thread makes about so many planes of a sparse table dense at a time.
const EXPANDED_PLANES: usize = 1 << 18;

/// Those of a data set. They are sparse only if all its features are numeric.
pub(crate) enum StoredBins {
    Dense(BinMatrix),
    Sparse(SparseBins),
}

/// Those that a job reads.
#[derive(Clone, Copy)]
pub(crate) enum TableBins<'a> {
    Dense(Bins<'a>),
    Sparse(&'a SparseBins),
}

impl StoredBins {
    pub fn view(&self) -> TableBins<'_> {
        match self {
            Self::Dense(matrix) => TableBins::Dense(matrix.view()),
            Self::Sparse(bins) => TableBins::Sparse(bins),
        }
    }

    /// For a table with categories or text.
    pub fn matrix(&self) -> &BinMatrix {
        let Self::Dense(matrix) = self else { unreachable!("sparse bins are all of numbers") };
        matrix
    }

    /// The given rows of a table that has `len`.
    pub fn select(&self, len: usize, rows: &[usize], spill_budget: &SpillBudget) -> Result<Self> {
        Ok(match self {
            Self::Dense(matrix) => Self::Dense(matrix.select(rows, spill_budget)?),
            Self::Sparse(bins) => Self::Sparse(bins.select(len, rows, spill_budget)?),
        })
    }

    /// The wrapping sums of a `term` for each of the first `rows`. It gets the row's number and its
    /// planes in each slab, which are the same in either form.
    pub fn sum_over_rows<const N: usize>(
        &self,
        rows: usize,
        term: impl Fn(usize, &mut dyn Iterator<Item = &[Plane]>) -> [u64; N] + Sync,
    ) -> [u64; N] {
        let add = |a: [u64; N], b: [u64; N]| std::array::from_fn(|at| a[at].wrapping_add(b[at]));
        let of_row = |slabs: &[Slab<'_>], row: usize, at: usize| {
            term(row, &mut slabs.iter().map(|slab| slab.rows(at..at + 1)))
        };
        match self {
            Self::Dense(matrix) => {
                let slabs = Vec::from_iter(matrix.view().slabs());
                (0..rows).into_par_iter().map(|row| of_row(&slabs, row, row)).reduce(|| [0; N], add)
            }
            Self::Sparse(bins) => {
                let blocks = host::ranges(rows, (EXPANDED_PLANES / bins.planes()).max(16));
                let sums = blocks.map_init(Vec::new, |planes, rows| {
                    bins.expand(0..bins.planes(), rows.clone(), planes);
                    let slabs = Vec::from_iter(Slab::all_in(planes, rows.len()));
                    rows.enumerate().map(|(at, row)| of_row(&slabs, row, at)).fold([0; N], add)
                });
                sums.reduce(|| [0; N], add)
            }
        }
    }
}

impl TableBins<'_> {
    /// Stands for these bins while a later job could have them.
    pub fn identity(self) -> Weak<()> {
        match self {
            Self::Dense(bins) => bins.identity(),
            Self::Sparse(bins) => bins.identity(),
        }
    }

    /// One cell's.
    pub fn bin(self, column: usize, row: usize) -> u8 {
        match self {
            Self::Dense(bins) => bins.strided(column, row..row + 1).0[0],
            Self::Sparse(bins) => {
                bins.among(column, row..row + 1).next().map_or(bins.absent_bin(column), |it| it.1)
            }
        }
    }

    /// Those of a row with a byte for every cell.
    pub fn planes(self) -> usize {
        match self {
            Self::Dense(bins) => bins.planes(),
            Self::Sparse(bins) => bins.planes(),
        }
    }
}
