//! Where rows are spread over workers: fetches a GPU's sums, adds the others', and puts them back.
//! For a worker alone, every step here returns at once.

use super::GpuBackend;
use super::buffers::LeafSums;
use crate::Result;
use crate::boost::collective::team::Team;
use crate::boost::encoding::matrix::{BINS, PLANE_COLUMNS};
use crate::boost::grow::schedule::Pass;
use crate::boost::job::columns::ColumnShape;
use crate::boost::loss::quantile;
use crate::device::tiles::{Tile, halves};

// As in `shaders/boost/cells.wgsl`.
pub(super) const WORDS_PER_BIN: usize = 2 * PLANE_COLUMNS;
const HIGH_WORD: usize = BINS * WORDS_PER_BIN;
/// The low and high words of a bin's gradient, hessian and count, from the first of them.
pub(super) const CELL_WORDS: [[usize; 2]; 3] = [
    [0, HIGH_WORD],
    [PLANE_COLUMNS, PLANE_COLUMNS + HIGH_WORD],
    [2 * HIGH_WORD, 2 * HIGH_WORD + PLANE_COLUMNS],
];

impl GpuBackend<'_> {
    /// A training tile as the kernels are to see it: with its start in the whole table, and, among
    /// workers, never as the first, which chooses between siblings by its own rows.
    pub(super) fn in_whole_table(&self, tile: Tile) -> Tile {
        let index = tile.index + u64::from(self.job.team().is_spread());
        Tile { index, start: self.job.training().first_number(tile), ..tile }
    }

    pub(super) async fn all_reduce_exponents(&mut self) -> Result<()> {
        if !self.job.team().is_spread() {
            return Ok(());
        }
        let (stream, tally) = (&mut self.queue.stream, &self.buffers.tally);
        let mut counts = stream.fetch(tally).await?;
        self.job.team().sum(&mut counts)?;
        stream.upload(tally, 0, &counts).await
    }

    pub(super) async fn all_reduce_histograms(&mut self, pass: Pass) -> Result<()> {
        if !self.job.team().is_spread() {
            return Ok(());
        }
        if !pass.subtract {
            self.built_slots = (0..pass.nodes).collect();
        }
        let (stream, columns) = (&mut self.queue.stream, &self.tree.plan.columns);
        let (per_bin, plane_words) = (self.job.values_per_bin(), self.plane_words as usize);
        let per_slot = columns.iter().map(ColumnShape::bins).sum::<usize>() * per_bin;
        for slots in self.built_slots.chunks(Team::batch(per_slot)) {
            // They ascend. Those in between go back as they came.
            let (first, span) = (slots[0], (slots[slots.len() - 1] - slots[0]) as usize + 1);
            let mut parts = Vec::new();
            for range in self.plan.ranges.tiles() {
                let slot_words = range.len as usize * plane_words;
                let (start, mut cells) =
                    (u64::from(first) * slot_words as u64, vec![0; span * slot_words]);
                stream.read(&self.buffers.histograms[range], start, &mut cells).await?;
                parts.push((range, start, cells));
            }
            let mut values = vec![0; slots.len() * per_slot];
            let mut each = |values: &mut [u64], visit: fn([&mut u32; 2], &mut u64)| {
                let mut values = values.chunks_mut(per_bin);
                for &slot in slots {
                    let planes = parts.iter_mut().flat_map(|(range, _, cells)| {
                        let len = range.len as usize;
                        cells.chunks_mut(plane_words).skip((slot - first) as usize * len).take(len)
                    });
                    for (plane, columns) in planes.zip(columns.chunks(PLANE_COLUMNS)) {
                        visit_plane(plane, columns, &mut values, visit);
                    }
                }
            };
            each(&mut values, |[low, high], value| {
                *value = u64::from(*high) << 32 | u64::from(*low)
            });
            self.job.team().sum(&mut values)?;
            each(&mut values, |[low, high], value| [*low, *high] = halves(*value));
            for (range, start, cells) in parts {
                stream.upload(&self.buffers.histograms[range], start, &cells).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn all_reduce_leaf_sums(&mut self) -> Result<()> {
        if !self.job.team().is_spread() {
            return Ok(());
        }
        let (stream, buffer) = (&mut self.queue.stream, &self.buffers.leaf_sums);
        let mut nodes = vec![LeafSums::default(); self.tree.nodes as usize];
        stream.read(buffer, 0, &mut nodes).await?;
        let sums = nodes.as_flattened_mut().as_chunks_mut().0;
        let widen = |&[a, b, c]: &[u32; 3]| bytemuck::cast::<_, i128>([0, a, b, c]) >> 32;
        let mut wide: Vec<_> = sums.iter().map(widen).collect();
        self.job.team().sum_wide(&mut wide)?;
        for (sum, wide) in sums.iter_mut().zip(wide) {
            let [a, b, c, _]: [u32; 4] = bytemuck::cast(wide);
            *sum = [a, b, c];
        }
        stream.upload(buffer, 0, &nodes).await
    }

    pub(super) async fn all_reduce_digit_counts(&mut self, shift: u32) -> Result<()> {
        if !self.job.team().is_spread() {
            return Ok(());
        }
        let (stream, buffer) = (&mut self.queue.stream, &self.buffers.digit_counts);
        let nodes = self.tree.nodes as usize;
        let mut counts = vec![0; nodes * ((1 << self.plan.digit_bits) + 1)];
        stream.read(buffer, 0, &mut counts).await?;
        quantile::all_reduce_counts(self.job.team(), &mut counts, nodes, shift)?;
        stream.upload(buffer, 0, &counts).await
    }
}

/// Calls `visit` with the words of each of a plane's sums, and its index in what travels.
fn visit_plane<'v>(
    plane: &mut [u32],
    columns: &[ColumnShape],
    bins: &mut impl Iterator<Item = &'v mut [u64]>,
    visit: fn([&mut u32; 2], &mut u64),
) {
    for (lane, column) in columns.iter().enumerate() {
        for (bin, values) in (0..column.bins()).zip(&mut *bins) {
            for (value, indices) in values.iter_mut().zip(CELL_WORDS) {
                let indices = indices.map(|index| index + bin * WORDS_PER_BIN + lane);
                visit(plane.get_disjoint_mut(indices).expect("a sum has two words"), value);
            }
        }
    }
}
