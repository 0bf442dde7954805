//! The dispatches of one level of a tree.

use super::GpuBackend;
use super::kernels::{Step, THREADS};
use super::launch::light_work;
use crate::Result;
use crate::boost::dataset::{PLANE_COLUMNS, Plane};
use crate::boost::job::TRAINING;
use crate::boost::quantize::FULL_BITS;
use crate::boost::schedule::Pass;
use crate::device::gpu::{Access, Buffer, Work};
use crate::device::tiles::Tile;

/// A level that might take more passes than this asks the device how many nodes it really has.
const PASSES_WORTH_A_WAIT: u32 = 32;

impl GpuBackend<'_> {
    /// The bins of the growing tree's columns.
    pub(super) async fn tree_bins(&mut self, tile: Tile) -> Result<Buffer<Plane>> {
        let Self { queue, buffers: b, .. } = self;
        let Some((gathered, stale)) = b.gathered.as_mut().map(|it| it.page(tile)) else {
            return b.tables[TRAINING].bins(&mut queue.stream, tile).await;
        };
        if stale {
            let (all, params) = (
                b.tables[TRAINING].bins(&mut queue.stream, tile).await?,
                self.params.on_tile(tile),
            );
            let workgroups = u64::from(tile.len.div_ceil(THREADS)) * u64::from(params.planes);
            let work =
                Work { workgroups, cost: workgroups * u64::from(THREADS) * PLANE_COLUMNS as u64 };
            queue.run(Step::Gather, &params, &[&b.columns, &all, &gathered], work).await?;
        }
        Ok(gathered)
    }

    pub(super) async fn level_width(&mut self, level: u32) -> Result<u32> {
        let bound = self.plan.schedule.extent(level).width;
        // An empty pass costs little unless it streams the bins.
        let worth_a_wait =
            if self.plan.summary.streamed_bytes > 0 { 1 } else { PASSES_WORTH_A_WAIT };
        if bound.div_ceil(self.plan.schedule.slots) <= worth_a_wait {
            return Ok(bound);
        }
        Ok(self.queue.stream.fetch(&self.buffers.levels).await?[level as usize].count)
    }

    pub(super) async fn list_rows(&mut self, tile: Tile, pass: Pass) -> Result<()> {
        let bins = self.tree_bins(tile).await?;
        let params = self.params.in_pass(pass).on_tile(self.in_whole_table(tile));
        let Self { queue, buffers: b, .. } = self;
        let access =
            if pass.level > 0 && pass.first_node == 0 { Access::Change } else { Access::Read };
        let row_nodes = b.row_nodes.open(&mut queue.stream, tile, access).await?;
        let gradients = b.gradients.open(&mut queue.stream, tile, Access::Read).await?;
        if params.has_all_rows == 0 {
            let buffers = [&*bins, &b.nodes, &b.levels, &row_nodes, &b.counts, &b.totals];
            queue.run(Step::Partition, &params, &buffers, params.row_work()).await?;
        }
        if tile.index == 0 {
            self.agree_on_slots(pass).await?;
        }
        let Self { queue, buffers: b, .. } = self;
        let status = queue.stream.status();
        let buffers = [&*b.levels, &b.nodes, &b.counts, &b.cursors, &b.totals, &b.items, &status];
        queue.run(Step::WorkList, &params, &buffers, light_work(params.built_nodes())).await?;
        let buffers = [&*row_nodes, &gradients, &b.steps, &b.nodes, &b.levels, &b.cursors, &b.list];
        queue.run(Step::Scatter, &params, &buffers, params.row_work()).await
    }

    pub(super) async fn add_to_histograms(&mut self, tile: Tile, pass: Pass) -> Result<()> {
        let bins = self.tree_bins(tile).await?;
        let params = self.params.in_pass(pass).on_tile(self.in_whole_table(tile));
        let Self { queue, buffers: b, .. } = self;
        let gradients = b.gradients.open(&mut queue.stream, tile, Access::Read).await?;
        let sums =
            if params.gradient_bits < FULL_BITS { Step::FewBitHistogram } else { Step::Histogram };
        for range in self.plan.ranges.tiles() {
            let (params, cells) =
                (params.on_part(range, &self.categorical_columns), &b.histograms[range]);
            // Where a level subtracts, the search above it has cleared its slots.
            if tile.index == 0 && !pass.subtract {
                let planes = u64::from(pass.nodes) * u64::from(range.len);
                queue.stream.clear(cells, planes * u64::from(params.plane_words));
            }
            let buffers = [&*bins, &b.list, &b.items, &b.totals, &gradients, &b.steps, cells];
            let work = params.histogram_work(self.histogram_shape);
            queue.run(sums, &params, &buffers, work).await?;
            if params.min_rows > 0 {
                queue.run(Step::CountRows, &params, &buffers, work).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn choose_splits(&mut self, pass: Pass) -> Result<()> {
        let Self { queue, buffers: b, .. } = self;
        let params = self.params.in_pass(pass);
        let search = if params.is_limited() { Step::LimitedSearch } else { Step::Search };
        for range in self.plan.ranges.tiles() {
            let (params, cells) =
                (params.on_part(range, &self.categorical_columns), &b.histograms[range]);
            let buffers = [&*b.columns, &b.nodes, &b.levels, &b.steps, cells, &b.candidates];
            queue.run(search, &params, &buffers, params.search_work(params.part_planes)).await?;
            if params.part_categoricals > 0 {
                let buffers = [
                    &*b.columns,
                    &b.categorical_columns,
                    &b.nodes,
                    &b.levels,
                    &b.steps,
                    cells,
                    &b.candidates,
                ];
                let work = params.search_work(params.part_categoricals);
                queue.run(Step::SearchCategories, &params, &buffers, work).await?;
            }
        }
        let buffers = [&*b.candidates, &b.columns, &b.nodes, &b.levels];
        queue.run(Step::Split, &params, &buffers, light_work(pass.nodes)).await
    }

    #[cfg(feature = "internals")]
    pub(super) async fn read_histograms(&mut self) -> Result<Vec<Vec<Vec<[i64; 2]>>>> {
        use super::pooling::{CELL_WORDS, WORDS_PER_BIN};
        let mut slots = vec![Vec::new(); self.plan.schedule.slots as usize];
        for range in self.plan.ranges.tiles() {
            let words = self.queue.stream.fetch(&self.buffers.histograms[range]).await?;
            for (index, plane) in words.chunks(self.params.plane_words as usize).enumerate() {
                let sum = |at: usize, [low, high]: [usize; 2]| {
                    (u64::from(plane[at + high]) << 32 | u64::from(plane[at + low])).cast_signed()
                };
                slots[index / range.len as usize].extend((0..PLANE_COLUMNS).map(|column| {
                    let bins = (column..).step_by(WORDS_PER_BIN).take(crate::boost::dataset::BINS);
                    bins.map(|at| [sum(at, CELL_WORDS[0]), sum(at, CELL_WORDS[1])]).collect()
                }));
            }
        }
        Ok(slots)
    }
}
