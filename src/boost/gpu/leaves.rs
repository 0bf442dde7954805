//! The dispatches that end a tree: its leaves' sums and values, and the margins.

use super::GpuBackend;
use super::kernels::{THREADS, Variant, kernel};
use super::params::{RowTile, light_work};
use super::router::LEAVES;
use crate::Result;
use crate::arithmetic::flushed;
use crate::boost::grow::backend::{GradientSteps, Later, LeafSteps};
use crate::boost::grow::node::Node;
use crate::boost::job::{TRAINING, TreePlan};
use crate::boost::loss::quantile;
use crate::boost::loss::quantize::{SplitLimits, Steps};
use crate::device::gpu::shader::Zero;
use crate::device::gpu::{Access, Buffer, RawBuffer};
use crate::device::tiles::Tile;
use crate::progress::Monitor;

kernel! {
    "boost/leaf_sums", THREADS;
    struct LeafSumsParams {
        tile: RowTile,
        planes: u32,
        tree_nodes: u32,
        /// Whether a node may have been pruned.
        prunes: u32,
        /// 0 if a leaf is a quantile, which needs no such sum.
        sums_gradients: u32,
        column_words: u32,
    }
}

kernel! {
    "boost/leaf_values", THREADS;
    struct LeafValuesParams {
        tree_nodes: u32,
        l1: f32,
        l2: f32,
        /// The maximum step, also where the search has none.
        leaf_step: f32,
        learning_rate: f32,
        zero: Zero,
    }
}

kernel! {
    "boost/select_count", THREADS;
    struct SelectCountParams {
        tile: RowTile,
        output: u32,
        label_column: u32,
        tree_nodes: u32,
        digit_bits: u32,
        digit_shift: u32,
        zero: Zero,
    }
}

kernel! {
    "boost/select_digit", THREADS;
    struct SelectDigitParams {
        tree_nodes: u32,
        digit_bits: u32,
        digit_shift: u32,
        /// In units of 2^-32.
        quantile: u32,
        leaf_step: f32,
        learning_rate: f32,
        zero: Zero,
    }
}

kernel! {
    "boost/add_leaves", THREADS;
    struct AddLeavesParams {
        tile: RowTile,
        output: u32,
        zero: Zero,
    }
}

impl LeafSteps for GpuBackend<'_> {
    async fn sum_leaves(&mut self, tile: Tile) -> Result<()> {
        let bins = self.routing_bins(tile, LEAVES).await?;
        self.add_to_leaves(tile, &bins).await
    }

    async fn sum_output(&mut self, output: &TreePlan) -> Result<()> {
        self.change_gradients(output).await?;
        // A row that is in its leaf reads no bin.
        let filler = RawBuffer::clone(&self.buffers.nodes);
        for tile in self.plan.tiles[TRAINING].clone() {
            self.add_to_leaves(tile, &filler).await?;
        }
        Ok(())
    }

    async fn value_leaves(&mut self, monitor: &mut Monitor) -> Result<()> {
        self.all_reduce_leaf_sums().await?;
        let (job, tree_nodes, status) = (self.job, self.tree.nodes, self.queue.stream.status());
        let (leaf_step, learning_rate) =
            (flushed(job.settings.leaf_step()), flushed(job.settings.learning_rate));
        let (SplitLimits { l1, l2, .. }, b) = (job.limits, &self.buffers);
        let params = LeafValuesParams {
            zero: Zero::default(),
            tree_nodes,
            l1,
            l2,
            leaf_step,
            learning_rate,
        };
        let work = light_work(tree_nodes.div_ceil(THREADS));
        let buffers = [&*b.steps, &b.leaf_sums, &b.nodes, &status];
        self.queue.run_batch(Variant::ONLY, &params, &buffers, (work, self.tree.trees)).await?;

        let Some(quantile) = job.quantile_of(&self.tree.plan).map(quantile::fraction) else {
            return Ok(());
        };
        let digit_bits = self.plan.digit_bits;
        for digit_shift in (0..u32::BITS).step_by(digit_bits as usize).rev() {
            self.count_digits(digit_shift, monitor).await?;
            self.all_reduce_digit_counts(digit_shift).await?;
            let params = SelectDigitParams {
                zero: Zero::default(),
                tree_nodes,
                digit_bits,
                digit_shift,
                quantile,
                leaf_step,
                learning_rate,
            };
            let b = &self.buffers;
            self.queue
                .run(&params, &[&b.digit_counts, &b.selections, &b.nodes, &status], work)
                .await?;
        }
        Ok(())
    }

    async fn finish_tree(&mut self) -> Result<(Later<Steps>, Later<Node>)> {
        for tile in self.plan.tiles[TRAINING].clone() {
            let Some(output) = self.tree.plan.only_output() else { break };
            let row_nodes =
                self.training.row_nodes.open(&mut self.queue.stream, tile, Access::Read).await?;
            self.add_leaves((TRAINING, tile), &row_nodes, (output, self.tree.trees)).await?;
        }
        let Self { queue, buffers: b, tree, .. } = self;
        let steps = Later::Coming(queue.stream.download(&b.steps, tree.trees.into()).await?);
        Ok((
            steps,
            Later::Coming(queue.stream.download(&b.nodes, (tree.trees * tree.nodes).into()).await?),
        ))
    }
}

impl GpuBackend<'_> {
    async fn add_to_leaves(&mut self, tile: Tile, bins: &RawBuffer) -> Result<()> {
        let (row_nodes, gradients) = self.row_state(tile, Access::Change).await?;
        let column_words = self.routing_words(tile);
        let Self { job, queue, buffers: b, tree, .. } = self;
        let params = LeafSumsParams {
            tile: RowTile::of_batch(tile, tree.trees),
            planes: tree.planes,
            tree_nodes: tree.nodes,
            prunes: job.settings.leaves.is_some().into(),
            sums_gradients: job.quantile_of(&tree.plan).is_none().into(),
            column_words,
        };
        let buffers = [bins, &b.nodes, &gradients, &b.steps, &row_nodes, &b.leaf_sums, &b.routes];
        queue.run_batch(Variant::ONLY, &params, &buffers, (params.tile.work(1), tree.trees)).await
    }

    /// Adds the value of each row's node to one output of its margins, for each of so many `trees`.
    pub(super) async fn add_leaves(
        &mut self,
        (table, tile): (usize, Tile),
        row_nodes: &Buffer<u32>,
        (output, trees): (u32, u32),
    ) -> Result<()> {
        let margins =
            self.tables[table].margins(&mut self.queue.stream, tile, Access::Change).await?;
        let params =
            AddLeavesParams { zero: Zero::default(), tile: RowTile::of_batch(tile, trees), output };
        let buffers = [&**row_nodes, &self.buffers.nodes, &margins];
        self.queue.run_batch(Variant::ONLY, &params, &buffers, (params.tile.work(1), trees)).await
    }

    /// Sums, for each leaf, its residuals' weights by one digit.
    async fn count_digits(&mut self, digit_shift: u32, monitor: &mut Monitor) -> Result<()> {
        let (tree_nodes, digit_bits) = (self.tree.nodes, self.plan.digit_bits);
        let output = self.tree.plan.outputs.start;
        let label_column = self.job.training().label_column(output);
        let Self { queue, tables, training, buffers: b, .. } = self;
        for &tile in &self.plan.tiles[TRAINING] {
            let stream = &mut queue.stream;
            let labels = tables[TRAINING].labels(stream, tile).await?;
            let margins = tables[TRAINING].margins(stream, tile, Access::Read).await?;
            let gradients = training.gradients.open(stream, tile, Access::Read).await?;
            let row_nodes = training.row_nodes.open(stream, tile, Access::Read).await?;
            let params = SelectCountParams {
                zero: Zero::default(),
                tile: RowTile::of(tile),
                output,
                label_column,
                tree_nodes,
                digit_bits,
                digit_shift,
            };
            let buffers = [
                &*labels,
                &margins,
                &gradients,
                &row_nodes,
                &b.steps,
                &b.selections,
                &b.digit_counts,
            ];
            queue.run(&params, &buffers, params.tile.work(1)).await?;
            monitor.heartbeat()?;
        }
        Ok(())
    }
}

#[cfg(feature = "internals")]
pub(super) fn shaders(limits: &crate::device::Limits) -> Vec<crate::device::gpu::shader::Shader> {
    use super::kernels::KernelParams;
    vec![
        LeafSumsParams::shader(Variant::ONLY, limits),
        LeafValuesParams::shader(Variant::ONLY, limits),
        SelectCountParams::shader(Variant::ONLY, limits),
        SelectDigitParams::shader(Variant::ONLY, limits),
        AddLeavesParams::shader(Variant::ONLY, limits),
    ]
}
