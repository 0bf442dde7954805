//! The dispatches that move a tile's rows down a level, and list those of the nodes to be built.

use super::GpuBackend;
use super::buffers::MIN_ROWS_PER_ITEM;
use super::kernels::{NODE_THREADS, THREADS, Variant, kernel};
use super::params::{PassNodes, Rounding, RowTile, light_work};
use crate::Result;
use crate::boost::grow::backend::PartitionStep;
use crate::boost::grow::schedule::Pass;
use crate::boost::loss::quantize::ROWS_PER_FLUSH;
use crate::device::gpu::{Access, Buffer};
use crate::device::tiles::{Tile, saturate};

/// The histogram kernel's workgroups to aim for, each of which has to clear and flush its table.
const HISTOGRAM_GROUPS: u64 = 512;

kernel! {
    "boost/partition", THREADS;
    struct PartitionParams {
        tile: RowTile,
        pass_nodes: PassNodes,
        planes: u32,
        column_words: u32,
        moves_rows: u32,
    }
}

kernel! {
    "boost/work_list", NODE_THREADS;
    struct WorkListParams {
        pass_nodes: PassNodes,
        rows: u32,
        first_tile: u32,
        /// Whether the pass is the root's, and no row is left out.
        has_all_rows: u32,
        rows_per_item: u32,
        max_items: u32,
    }
}

kernel! {
    "boost/scatter", THREADS;
    struct ScatterParams {
        tile: RowTile,
        pass_nodes: PassNodes,
        rounding: Rounding,
        has_all_rows: u32,
    }
}

/// How a pass cuts a tile's rows into work items.
pub(super) struct WorkList {
    built_nodes: u32,
    rows_per_item: u32,
    pub max_items: u32,
}

impl WorkList {
    /// `planes` counts those of all trees that grow at once.
    pub fn of(tile: Tile, pass: Pass, planes: u32) -> Self {
        // The first tile builds the smaller sibling, so at most half of its rows.
        let built_rows = tile.len >> u32::from(pass.subtract && tile.index == 0);
        let built_nodes = pass.nodes.div_ceil(1 + u32::from(pass.subtract));
        let per_item = u64::from(built_rows) * u64::from(planes) / HISTOGRAM_GROUPS;
        let rows_per_item = saturate(per_item).clamp(MIN_ROWS_PER_ITEM, ROWS_PER_FLUSH);
        Self { built_nodes, rows_per_item, max_items: built_rows / rows_per_item + built_nodes }
    }
}

impl PartitionStep for GpuBackend<'_> {
    async fn partition(&mut self, tile: Tile, pass: Pass) -> Result<()> {
        let (bins, whole) = (self.routing_bins(tile, pass.level).await?, self.in_whole_table(tile));
        let (trees, column_words) = (self.tree.trees, self.routing_words(tile));
        let WorkList { built_nodes, rows_per_item, max_items } =
            WorkList::of(whole, pass, trees * self.summed_planes());
        let (row_tile, pass_nodes, rounding) =
            (RowTile::of_batch(whole, trees), PassNodes::of(pass), self.rounding());
        let has_all_rows = u32::from(pass.level == 0 && !self.job.leaves_rows_out());
        let moves_rows = pass.level > 0 && pass.moves_rows;
        let access = if moves_rows { Access::Change } else { Access::Read };
        let (row_nodes, gradients) = self.row_state(tile, access).await?;
        let (queue, b, planes) = (&mut self.queue, &self.buffers, self.tree.planes);
        if has_all_rows == 0 {
            let params = PartitionParams {
                tile: row_tile,
                pass_nodes,
                planes,
                column_words,
                moves_rows: moves_rows.into(),
            };
            let buffers = [&bins, &b.nodes, &b.levels, &row_nodes, &b.counts, &b.totals, &b.routes];
            queue.run_batch(Variant::ONLY, &params, &buffers, (row_tile.work(1), trees)).await?;
        }

        let (rows, first_tile, status) =
            (tile.len, (whole.index == 0).into(), queue.stream.status());
        let params =
            WorkListParams { pass_nodes, rows, first_tile, has_all_rows, rows_per_item, max_items };
        let buffers = [&*b.levels, &b.nodes, &b.counts, &b.cursors, &b.totals, &b.items, &status];
        queue.run_batch(Variant::ONLY, &params, &buffers, (light_work(built_nodes), trees)).await?;
        if tile.index == 0 && self.guest_page(tile).is_none() {
            self.prepare_picks(pass).await?;
        }

        if self.entries.is_some() {
            return Ok(());
        }
        let list = self.row_list(tile);
        let Self { queue, buffers: b, .. } = self;
        let params = ScatterParams { tile: row_tile, pass_nodes, rounding, has_all_rows };
        let buffers = [&*row_nodes, &gradients, &b.steps, &b.nodes, &b.levels, &b.cursors, &list];
        queue.run_batch(Variant::ONLY, &params, &buffers, (row_tile.work(1), trees)).await
    }
}

impl GpuBackend<'_> {
    /// The nodes and the gradients of a pass's tile. The `access` is that to the nodes.
    pub(super) async fn row_state(
        &mut self,
        tile: Tile,
        access: Access,
    ) -> Result<(Buffer<u32>, Buffer<[f32; 2]>)> {
        if let Some(page) = self.guest_page(tile) {
            return Ok((page.nodes, page.gradients));
        }
        let (stream, state) = (&mut self.queue.stream, &mut self.training);
        let nodes = state.row_nodes.open(stream, tile, access).await?;
        Ok((nodes, state.gradients.open(stream, tile, Access::Read).await?))
    }
}

#[cfg(feature = "internals")]
pub(super) fn shaders(limits: &crate::device::Limits) -> Vec<crate::device::gpu::shader::Shader> {
    use super::kernels::KernelParams;
    vec![
        PartitionParams::shader(Variant::ONLY, limits),
        WorkListParams::shader(Variant::ONLY, limits),
        ScatterParams::shader(Variant::ONLY, limits),
    ]
}
