//! How bins lie in memory. The host and the device share the layout; see `shaders/boost/bins.wgsl`.

use std::ops::Range;

use crate::device::tiles::host_index;
use crate::{Result, host_memory};

/// The values of a byte.
pub(crate) const BINS: usize = 256;
pub(crate) const PLANE_COLUMNS: usize = 16;
/// A row of a slab is one 32-byte memory sector of a GPU.
pub(crate) const SLAB_PLANES: usize = 2;
pub(crate) const SLAB_COLUMNS: usize = SLAB_PLANES * PLANE_COLUMNS;

/// One row's bins in one plane.
pub(crate) type Plane = [u8; PLANE_COLUMNS];

/// A numeric feature, or a range of a categorical feature's codes.
#[derive(Clone, Debug)]
pub(crate) struct ByteColumn {
    pub feature: usize,
    /// The code of the category in bin 0.
    pub first_category: Option<usize>,
    pub value_bins: usize,
    /// Whether one more bin follows, for missing values and categories of other columns.
    pub has_missing: bool,
}

impl ByteColumn {
    pub fn is_categorical(&self) -> bool {
        self.first_category.is_some()
    }

    pub fn bins(&self) -> usize {
        self.value_bins + usize::from(self.has_missing)
    }
}

/// Up to [`SLAB_PLANES`] planes of all rows, row after row.
pub(crate) struct Slab<'a> {
    planes: usize,
    bins: &'a [Plane],
}

impl<'a> Slab<'a> {
    pub fn planes(&self) -> usize {
        self.planes
    }

    pub fn rows(&self, rows: Range<usize>) -> &'a [Plane] {
        &self.bins[rows.start * self.planes..rows.end * self.planes]
    }
}

pub(crate) struct BinMatrix {
    rows: usize,
    planes: usize,
    /// Slab after slab.
    bins: Vec<Plane>,
}

impl BinMatrix {
    pub fn zeroed(rows: u64, columns: usize) -> Result<Self> {
        let rows = host_index(rows);
        let planes = columns.div_ceil(PLANE_COLUMNS);
        Ok(Self { rows, planes, bins: host_memory::zeroed("bins", rows.saturating_mul(planes))? })
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    pub fn planes(&self) -> usize {
        self.planes
    }

    pub fn slab(&self, index: usize) -> Slab<'_> {
        let planes = (self.planes - index * SLAB_PLANES).min(SLAB_PLANES);
        Slab { planes, bins: &self.bins[index * SLAB_PLANES * self.rows..][..planes * self.rows] }
    }

    pub fn slabs(&self) -> impl Iterator<Item = Slab<'_>> {
        (0..self.planes.div_ceil(SLAB_PLANES)).map(|index| self.slab(index))
    }

    /// Bytes that start at the column's bin in the first of `rows`, and the distance between rows.
    pub fn column(&self, column: usize, rows: Range<usize>) -> (&[u8], usize) {
        let slab = self.slab(column / SLAB_COLUMNS);
        (&slab.rows(rows).as_flattened()[column % SLAB_COLUMNS..], slab.planes * PLANE_COLUMNS)
    }

    /// Cuts `rows` into blocks that threads can fill apart.
    pub fn blocks(&mut self, rows: Range<usize>, block_rows: usize) -> Vec<Block<'_>> {
        let mut blocks: Vec<_> =
            rows.clone().step_by(block_rows).map(|_| Block(Vec::new())).collect();
        for bins in self.bins.chunks_mut(SLAB_PLANES * self.rows) {
            let planes = bins.len() / self.rows;
            let pieces =
                bins[rows.start * planes..rows.end * planes].chunks_mut(block_rows * planes);
            for (block, piece) in blocks.iter_mut().zip(pieces) {
                block.0.push((piece.as_flattened_mut(), planes * PLANE_COLUMNS));
            }
        }
        blocks
    }
}

/// For each slab, some rows' bytes and the length of a row.
pub(crate) struct Block<'a>(Vec<(&'a mut [u8], usize)>);

impl Block<'_> {
    pub fn fill(&mut self, column: usize, bins: impl Iterator<Item = u8>) {
        let (bytes, row_bytes) = &mut self.0[column / SLAB_COLUMNS];
        for (row, bin) in bytes.chunks_exact_mut(*row_bytes).zip(bins) {
            row[column % SLAB_COLUMNS] = bin;
        }
    }
}
