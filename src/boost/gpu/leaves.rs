//! The dispatches that end a tree: its leaves' sums and values, and the margins.

use super::GpuBackend;
use super::kernels::{Step, THREADS};
use super::launch::light_work;
use super::params::TrainParams;
use crate::Result;
use crate::boost::job::TRAINING;
use crate::device::gpu::Access;
use crate::device::tiles::Tile;
use crate::progress::Monitor;

impl GpuBackend<'_> {
    pub(super) async fn add_to_leaf_sums(&mut self, tile: Tile) -> Result<()> {
        let (bins, params) = (self.tree_bins(tile).await?, self.params.on_tile(tile));
        let Self { queue, buffers: b, .. } = self;
        let gradients = b.gradients.open(&mut queue.stream, tile, Access::Read).await?;
        let row_nodes = b.row_nodes.open(&mut queue.stream, tile, Access::Change).await?;
        let buffers = [&*bins, &b.nodes, &gradients, &b.steps, &row_nodes, &b.leaf_sums];
        queue.run(Step::LeafSums, &params, &buffers, params.row_work()).await
    }

    pub(super) async fn set_leaf_values(&mut self, monitor: &mut Monitor) -> Result<()> {
        self.pool_leaf_sums().await?;
        let Self { queue, buffers: b, .. } = self;
        let (work, status) =
            (light_work(self.params.tree_nodes.div_ceil(THREADS)), queue.stream.status());
        queue
            .run(Step::LeafValues, &self.params, &[&b.steps, &b.leaf_sums, &b.nodes, &status], work)
            .await?;
        if self.job.quantile().is_none() {
            return Ok(());
        }
        for digit_shift in (0..u32::BITS).step_by(self.params.digit_bits as usize).rev() {
            let params = TrainParams { digit_shift, ..self.params };
            let Self { queue, buffers: b, .. } = self;
            for &tile in &self.plan.tiles[TRAINING] {
                let (stream, params) = (&mut queue.stream, params.on_tile(tile));
                let labels = b.tables[TRAINING].labels(stream, tile).await?;
                let margins = b.tables[TRAINING].margins.open(stream, tile, Access::Read).await?;
                let gradients = b.gradients.open(stream, tile, Access::Read).await?;
                let row_nodes = b.row_nodes.open(stream, tile, Access::Read).await?;
                let buffers = [
                    &*labels,
                    &margins,
                    &gradients,
                    &row_nodes,
                    &b.steps,
                    &b.selections,
                    &b.digit_counts,
                ];
                queue.run(Step::SelectCount, &params, &buffers, params.row_work()).await?;
                monitor.heartbeat()?;
            }
            self.pool_digit_counts(digit_shift).await?;
            let Self { queue, buffers: b, .. } = self;
            queue
                .run(
                    Step::SelectDigit,
                    &params,
                    &[&b.digit_counts, &b.selections, &b.nodes, &status],
                    work,
                )
                .await?;
        }
        Ok(())
    }

    pub(super) async fn add_leaves(&mut self) -> Result<()> {
        let Self { queue, buffers: b, .. } = self;
        for &tile in &self.plan.tiles[TRAINING] {
            let row_nodes = b.row_nodes.open(&mut queue.stream, tile, Access::Read).await?;
            let margins =
                b.tables[TRAINING].margins.open(&mut queue.stream, tile, Access::Change).await?;
            let params = self.params.on_tile(tile);
            queue
                .run(Step::AddLeaves, &params, &[&row_nodes, &b.nodes, &margins], params.row_work())
                .await?;
        }
        Ok(())
    }
}
