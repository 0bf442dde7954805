//! The dispatches that start a tree: its columns, its gradients and their steps.

use std::sync::Arc;

use super::GpuBackend;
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
use crate::device::gpu::Access;
use crate::device::gpu::shader::Zero;

kernel! {
    "boost/lambdas", THREADS;
    struct LambdasParams {
        tile: RowTile,
        zero: Zero,
    }
}

kernel! {
    "boost/gradients", THREADS;
    struct GradientsParams {
        tile: RowTile,
        sampling: RowSampler,
        /// The objective's own.
        parameter: f32,
        min_hessian: f32,
        poisson_caution: f32,
        output: u32,
        outputs: u32,
        weighted: u32,
        /// Whether it only tallies the magnitudes.
        survey: u32,
        zero: Zero,
    }
}

kernel! {
    "boost/steps", THREADS;
    struct StepsParams {
        // As in `SplitLimits`.
        l1: f32,
        l2: f32,
        min_child_weight: f32,
        min_gain: f32,
        max_step: f32,
        no_bound: f32,
        gradient_bits: u32,
        root_path: u32,
    }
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
            let params = LambdasParams { zero: Zero::default(), tile: RowTile::row_by_row(tile) };
            let buffers = [&*margins, &queries, &rankings, &gradients];
            queue.run(&params, &buffers, params.tile.work(rows.effort)).await?;
        }
        Ok(())
    }

    async fn magnitudes(&mut self, tree: &TreePlan) -> Result<Vec<u64>> {
        self.find_gradients(tree, true).await?;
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
        self.router.iter_mut().for_each(|it| it.settle(0));
        self.find_gradients(tree, false).await?;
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
            root_path: tree.random_key,
        };
        self.queue.run(&params, &[&b.tally, &b.steps, &b.levels, &b.nodes], light_work(1)).await
    }
}

impl GpuBackend<'_> {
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

    async fn find_gradients(&mut self, tree: &TreePlan, is_survey: bool) -> Result<()> {
        let (job, status) = (self.job, self.queue.stream.status());
        let Definition { shader, parameter, .. } = job.settings.objective.definition();
        let (shader, access) = match job.gradients.is_some() || job.settings.objective.is_ranking()
        {
            true => (GIVEN_DERIVATIVES, Access::Change),
            false => (shader, Access::Replace),
        };
        for &tile in &self.plan.tiles[TRAINING] {
            let params = GradientsParams {
                zero: Zero::default(),
                tile: RowTile::of(self.in_whole_table(tile)),
                sampling: tree.rows,
                parameter: parameter.and_then(|it| it.value).map_or(0.0, flushed),
                min_hessian: MIN_HESSIAN,
                poisson_caution: POISSON_CAUTION,
                output: tree.only_output(),
                outputs: job.outputs,
                weighted: job.training().weights().is_some().into(),
                survey: is_survey.into(),
            };
            let (stream, tally) = (&mut self.queue.stream, &self.buffers.tally);
            let [labels, weights, margins, normalizers] =
                self.tables[TRAINING].loss_inputs(stream, tile).await?;
            let gradients = self.training.gradients.open(stream, tile, access).await?;
            let row_nodes = self.training.row_nodes.open(stream, tile, Access::Replace).await?;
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
                .run_variant(Variant::with(shader), &params, &buffers, params.tile.work(1))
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
