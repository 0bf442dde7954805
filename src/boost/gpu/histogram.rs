//! The dispatches that add a tile's listed rows to their nodes' histograms.

use super::GpuBackend;
use super::kernels::{KernelParams, THREADS, Variant, training_shader};
use super::params::{HistogramRange, Joint, Rounding, RowTile};
use super::partition::WorkList;
use crate::Result;
use crate::boost::encoding::matrix::PLANE_COLUMNS;
use crate::boost::grow::backend::HistogramStep;
use crate::boost::grow::schedule::Pass;
use crate::boost::loss::quantize::FULL_BITS;
use crate::device::Limits;
use crate::device::gpu::shader::{Shader, shared_struct, wgsl};
use crate::device::gpu::{Access, Work};
use crate::device::tiles::Tile;

const SUMS: Variant = Variant::new("sums", &[("FEW_BITS", 0), ("COUNTS", 0)]);
const FEW_BITS: Variant = Variant::new("few bits", &[("FEW_BITS", 1), ("COUNTS", 0)]);
const COUNTS: Variant = Variant::new("counts", &[("FEW_BITS", 0), ("COUNTS", 1)]);

shared_struct! {
    struct HistogramParams {
        tile: RowTile,
        rounding: Rounding,
        range: HistogramRange,
        joint: Joint,
        planes: u32,
        /// With few bits, the turns after which the counters must be emptied.
        turns_per_drain: u32,
    }
}

impl KernelParams for HistogramParams {
    fn base(limits: &Limits) -> Shader {
        let HistogramShape { threads, columns } = HistogramShape::of(limits);
        training_shader::<Self>(wgsl!("boost/histogram"), threads).constant("COLUMNS", columns)
    }
}

/// The size of the histogram kernel's workgroup and table.
#[derive(Clone, Copy)]
struct HistogramShape {
    threads: u32,
    /// A whole plane takes a table of 32 KiB; the baseline's 16 KiB hold half of one.
    columns: u32,
}

impl HistogramShape {
    fn of(limits: &Limits) -> Self {
        let whole_plane = limits.workgroup_bytes >= 32 << 10;
        Self {
            threads: if whole_plane { 1 << limits.invocations.min(1024).ilog2() } else { THREADS },
            columns: if whole_plane { 16 } else { 8 },
        }
    }
}

impl HistogramStep for GpuBackend<'_> {
    async fn histogram(&mut self, tile: Tile, pass: Pass) -> Result<()> {
        let (trees, joint) = (self.tree.trees, self.plan.extras.joint);
        // Where a level subtracts, the search above it has cleared its slots.
        for planes in self.plan.ranges.tiles().filter(|_| tile.index == 0 && !pass.subtract) {
            let words =
                u64::from(trees * pass.nodes) * u64::from(planes.len) * u64::from(self.plane_words);
            self.queue.stream.clear(&self.buffers.histograms[planes], words);
        }
        if self.entries.is_some() {
            return self.add_entries(tile, pass).await;
        }
        let (bins, whole) = (self.listed_bins(tile, pass).await?, self.in_whole_table(tile));
        let ((_, gradients), list) =
            (self.row_state(tile, Access::Read).await?, self.row_list(tile));
        let (shape, rounding) =
            (HistogramShape::of(self.queue.stream.gpu().limits()), self.rounding());
        let items = u64::from(WorkList::of(whole, pass, trees * bins.planes).max_items);
        for planes in self.plan.ranges.tiles() {
            let params = HistogramParams {
                tile: RowTile::of(whole),
                rounding,
                range: self.histogram_range(planes),
                joint,
                planes: bins.planes,
                // In a turn, half of the invocations add to each copy of a 16-bit counter.
                turns_per_drain: u32::from(u16::MAX) / rounding.hessian_limit / (shape.threads / 2),
            };
            let (queue, b) = (&mut self.queue, &self.buffers);
            let cells = &b.histograms[planes];
            let columns = u64::from(planes.len.div_ceil(joint.members)) * PLANE_COLUMNS as u64;
            let work = Work {
                workgroups: items * columns / u64::from(shape.columns),
                cost: u64::from(tile.len) * columns,
            };
            let buffers = [&*bins.buffer, &list, &b.items, &b.totals, &gradients, &b.steps, cells];
            let sums = if rounding.bits < FULL_BITS { FEW_BITS } else { SUMS };
            queue.run_batch(sums, &params, &buffers, (work, trees)).await?;
            if params.range.min_rows > 0 {
                queue.run_batch(COUNTS, &params, &buffers, (work, trees)).await?;
            }
        }
        Ok(())
    }

    #[cfg(feature = "internals")]
    async fn histograms(&mut self) -> Result<Vec<Vec<Vec<[i64; 2]>>>> {
        use super::all_reduce::{CELL_WORDS, WORDS_PER_BIN};
        let mut slots = vec![Vec::new(); self.plan.schedule.slots as usize];
        for range in self.plan.ranges.tiles() {
            let words = self.queue.stream.fetch(&self.buffers.histograms[range]).await?;
            for (index, plane) in words.chunks(self.plane_words as usize).enumerate() {
                let sum = |at: usize, [low, high]: [usize; 2]| {
                    (u64::from(plane[at + high]) << 32 | u64::from(plane[at + low])).cast_signed()
                };
                slots[index / range.len as usize].extend((0..PLANE_COLUMNS).map(|column| {
                    let bins = (column..)
                        .step_by(WORDS_PER_BIN)
                        .take(crate::boost::encoding::matrix::BINS);
                    bins.map(|at| [sum(at, CELL_WORDS[0]), sum(at, CELL_WORDS[1])]).collect()
                }));
            }
        }
        Ok(slots)
    }
}

#[cfg(feature = "internals")]
pub(super) fn shaders(limits: &Limits) -> Vec<Shader> {
    [SUMS, FEW_BITS, COUNTS].map(|variant| HistogramParams::shader(variant, limits)).into()
}
