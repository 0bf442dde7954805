//! The dispatches that start a tree: its columns, its gradients and their steps.

use std::sync::Arc;

use super::GpuBackend;
use super::extras::MOST_TREES;
use super::kernels::{THREADS, Variant, kernel};
use super::params::{RowTile, light_work};
use crate::Result;
use crate::arithmetic::flushed;
use crate::boost::encoding::matrix::PLANE_COLUMNS;
use crate::boost::grow::backend::GradientSteps;
use crate::boost::job::columns::ColumnShape;
use crate::boost::job::sampling::RowSampler;
use crate::boost::job::{TRAINING, TreePlan};
use crate::boost::loss::objective::{Definition, GIVEN_DERIVATIVES, MIN_HESSIAN, POISSON_CAUTION};
use crate::boost::loss::quantize::{NO_BOUND, SplitLimits};
use crate::boost::loss::rank::Stake;
use crate::device::gpu::Access;
use crate::device::gpu::shader::{Quad, Zero};
use crate::device::tiles::saturate;

/// One for each tree of a batch.
type Keys = [Quad; MOST_TREES / 4];

fn keys_of(batch: &TreePlan, key: fn(&TreePlan) -> u32) -> Keys {
    let mut keys = Keys::default();
    keys.iter_mut()
        .flat_map(|it| &mut it.0)
        .zip(batch.batch())
        .for_each(|(to, tree)| *to = key(tree));
    keys
}

kernel! {
    "boost/lambdas", THREADS;
    struct LambdasParams {
        tile: RowTile,
        stake: u32,
        scales: u32,
        zero: Zero,
    }
}

kernel! {
    "boost/gradients", THREADS;
    struct GradientsParams {
        tile: RowTile,
        sampling: RowSampler,
        sampling_keys: Keys,
        /// The objective's own.
        parameter: f32,
        min_hessian: f32,
        poisson_caution: f32,
        output: u32,
        outputs: u32,
        weighted: u32,
        label_column: u32,
        /// 1 if each tree of a batch has labels of its own.
        label_step: u32,
        /// A [`Purpose`], and for a sketch the factors on the gradient and the hessian.
        purpose: u32,
        gradient_factor: f32,
        hessian_factor: f32,
        zero: Zero,
    }
}

kernel! {
    "boost/steps", THREADS;
    struct StepsParams {
        keys: Keys,
        // As in `SplitLimits`.
        l1: f32,
        l2: f32,
        min_child_weight: f32,
        min_gain: f32,
        max_step: f32,
        no_bound: f32,
        gradient_bits: u32,
        levels: u32,
        /// Whether the tree is finished, and stays.
        keeps_tree: u32,
        padding_0: u32,
        padding_1: u32,
        padding_2: u32,
    }
}

/// What gradients are computed for, as `shaders/boost/gradients.wgsl` numbers it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Tree,
    /// For the leaves that the rows are in.
    Leaves,
    /// Only their magnitudes are tallied.
    Survey,
    Sketch,
}

impl GradientSteps for GpuBackend<'_> {
    async fn prepare_derivatives(&mut self, given: Option<&[[f32; 2]]>) -> Result<()> {
        let (queue, rows, gradients) =
            (&mut self.queue, &mut self.tables[TRAINING], &mut self.training.gradients);
        for &tile in &self.plan.tiles[TRAINING] {
            let stream = &mut queue.stream;
            if let Some(pairs) = given {
                let gradients = gradients.open(stream, tile, Access::Replace).await?;
                stream.upload(&gradients, 0, &pairs[tile.range()]).await?;
                continue;
            }
            let Some(queries) = rows.queries(stream, tile).await? else { break };
            let [_, _, margins, rankings] = rows.loss_inputs(stream, tile).await?;
            let gradients = gradients.open(stream, tile, Access::Replace).await?;
            let (stake, tile) =
                (Stake::of(self.job.settings.objective) as u32, RowTile::row_by_row(tile));
            let buffers = [&*margins, &queries, &rankings, &gradients];
            for (scales, effort) in [(0, rows.effort), (1, 1)] {
                let params = LambdasParams { zero: Zero::default(), tile, stake, scales };
                queue.run(&params, &buffers, tile.work(effort)).await?;
            }
        }
        Ok(())
    }

    async fn sketch(&mut self, factors: &[[f32; 2]]) -> Result<()> {
        for (output, &factors) in (0..).zip(factors) {
            let plan = TreePlan { outputs: output..output + 1, ..TreePlan::default() };
            self.find_gradients(&plan, Purpose::Sketch, factors).await?;
        }
        Ok(())
    }

    async fn magnitudes(&mut self, tree: &TreePlan) -> Result<Vec<u64>> {
        self.find_gradients(tree, Purpose::Survey, [0.0; 2]).await?;
        let (stream, tally) = (&mut self.queue.stream, &self.buffers.tally);
        let ticket = stream.download(tally, tally.len()).await?;
        stream.clear(tally, tally.len());
        stream.take(ticket).await
    }

    async fn start_tree(&mut self, tree: &TreePlan) -> Result<()> {
        if !Arc::ptr_eq(&self.tree.plan.columns, &tree.columns) {
            self.upload_columns(&tree.columns).await?;
        }
        (self.tree.plan, self.tree.nodes) = (tree.clone(), self.plan.schedule.nodes());
        self.tree.trees = saturate(tree.batch().count() as u64);
        self.router.iter_mut().for_each(|it| it.settle(0));
        self.find_steps(tree, Purpose::Tree).await
    }

    async fn change_gradients(&mut self, tree: &TreePlan) -> Result<()> {
        self.tree.plan = tree.clone();
        self.find_steps(tree, Purpose::Leaves).await
    }
}

impl GpuBackend<'_> {
    /// Computes the gradients, and chooses their steps.
    pub(super) async fn find_steps(&mut self, tree: &TreePlan, purpose: Purpose) -> Result<()> {
        self.find_gradients(tree, purpose, [0.0; 2]).await?;
        self.all_reduce_exponents().await?;
        let (SplitLimits { l1, l2, min_child_weight, min_gain, max_step }, b) =
            (self.job.limits, &self.buffers);
        let params = StepsParams {
            l1,
            l2,
            min_child_weight,
            min_gain,
            max_step,
            no_bound: NO_BOUND,
            gradient_bits: self.job.settings.gradient_bits,
            keys: keys_of(tree, |it| it.random_key),
            levels: self.plan.schedule.depth + 1,
            keeps_tree: (purpose == Purpose::Leaves).into(),
            ..bytemuck::Zeroable::zeroed()
        };
        let buffers = [&*b.tally, &b.steps, &b.levels, &b.nodes, &b.routes];
        self.queue
            .run_batch(Variant::ONLY, &params, &buffers, (light_work(1), self.tree.trees))
            .await
    }

    async fn upload_columns(&mut self, columns: &[ColumnShape]) -> Result<()> {
        let (stream, b) = (&mut self.queue.stream, &self.buffers);
        self.tree.categorical_columns =
            (0..).zip(columns).filter(|it| it.1.categorical != 0).map(|it| it.0).collect();
        self.bins.change_columns();
        let mut padded = columns.to_vec();
        padded.resize(
            columns.len().max(self.tree.planes as usize * PLANE_COLUMNS),
            ColumnShape::default(),
        );
        stream.upload(&b.columns, 0, &padded).await?;
        stream.upload(&b.categorical_columns, 0, &self.tree.categorical_columns).await
    }

    async fn find_gradients(
        &mut self,
        tree: &TreePlan,
        purpose: Purpose,
        factors: [f32; 2],
    ) -> Result<()> {
        let (job, status, output) = (self.job, self.queue.stream.status(), tree.outputs.start);
        let Definition { shader, parameter, .. } = job.objective_of(output).definition();
        let (shader, access) = match job.has_given_derivatives(tree) {
            true => (GIVEN_DERIVATIVES, Access::Change),
            false if purpose == Purpose::Sketch && output > 0 => (shader, Access::Change),
            false => (shader, Access::Replace),
        };
        let of_nodes = if purpose == Purpose::Tree { Access::Replace } else { Access::Read };
        for &tile in &self.plan.tiles[TRAINING] {
            let params = GradientsParams {
                zero: Zero::default(),
                tile: RowTile::of_batch(self.in_whole_table(tile), self.tree.trees),
                sampling: tree.rows,
                sampling_keys: keys_of(tree, |it| it.rows.key),
                parameter: parameter.and_then(|it| it.value).map_or(0.0, flushed),
                min_hessian: MIN_HESSIAN,
                poisson_caution: POISSON_CAUTION,
                output,
                outputs: job.outputs,
                weighted: job.training().weights().is_some().into(),
                label_column: job.training().label_column(output),
                label_step: job.training().label_column(1),
                purpose: purpose as u32,
                gradient_factor: factors[0],
                hessian_factor: factors[1],
            };
            let (stream, tally) = (&mut self.queue.stream, &self.buffers.tally);
            let [labels, weights, margins, normalizers] =
                self.tables[TRAINING].loss_inputs(stream, tile).await?;
            let gradients = self.training.gradients.open(stream, tile, access).await?;
            let row_nodes = self.training.row_nodes.open(stream, tile, of_nodes).await?;
            let buffers = [
                &*labels,
                &weights,
                &margins,
                &normalizers,
                &gradients,
                &row_nodes,
                tally,
                &status,
            ];
            self.queue
                .run_batch(
                    Variant::with(shader),
                    &params,
                    &buffers,
                    (params.tile.work(1), self.tree.trees),
                )
                .await?;
        }
        Ok(())
    }
}

#[cfg(feature = "internals")]
pub(super) fn shaders(limits: &crate::device::Limits) -> Vec<crate::device::gpu::shader::Shader> {
    use super::kernels::KernelParams;
    let objectives =
        crate::boost::loss::objective::Objective::all().map(|it| it.definition().shader);
    let mut shaders = vec![
        LambdasParams::shader(Variant::ONLY, limits),
        StepsParams::shader(Variant::ONLY, limits),
    ];
    shaders.extend(objectives.map(|it| GradientsParams::shader(Variant::with(it), limits)));
    shaders
}
