//! The dispatches that start a tree: its columns, its gradients and their steps.

use std::sync::Arc;

use super::GpuBackend;
use super::kernels::Step;
use super::launch::light_work;
use super::params::TrainParams;
use crate::Result;
use crate::boost::dataset::PLANE_COLUMNS;
use crate::boost::job::{ColumnShape, TRAINING, TreePlan};
use crate::device::gpu::Access;
use crate::device::tiles::narrow;

impl GpuBackend<'_> {
    pub(super) async fn upload_derivatives(&mut self, pairs: &[[f32; 2]]) -> Result<()> {
        let stream = &mut self.queue.stream;
        for &tile in &self.plan.tiles[TRAINING] {
            let gradients = self.buffers.gradients.open(stream, tile, Access::Replace).await?;
            stream.upload(&gradients, 0, &pairs[tile.range()]).await?;
        }
        Ok(())
    }

    /// Nothing, unless the job ranks.
    pub(super) async fn find_lambdas(&mut self) -> Result<()> {
        let effort = self.effort(TRAINING);
        let Self { queue, buffers: b, .. } = self;
        for &tile in &self.plan.tiles[TRAINING] {
            let Some(queries) = b.tables[TRAINING].queries(&mut queue.stream, tile).await? else {
                break;
            };
            let [labels, _, margins, ranks] =
                b.tables[TRAINING].loss_inputs(&mut queue.stream, tile).await?;
            let gradients = b.gradients.open(&mut queue.stream, tile, Access::Replace).await?;
            let (params, work) = self.params.row_by_row(tile, effort);
            queue
                .run(
                    Step::Lambdas,
                    &params,
                    &[&labels, &margins, &queries, &ranks, &gradients],
                    work,
                )
                .await?;
        }
        Ok(())
    }

    pub(super) async fn survey_gradients(&mut self, tree: &TreePlan) -> Result<Vec<u64>> {
        self.find_gradients(TrainParams { survey: 1, ..self.params.for_tree(tree) }).await?;
        let (stream, tally) = (&mut self.queue.stream, &self.buffers.tally);
        let ticket = stream.download(tally, tally.len()).await?;
        stream.clear(tally, tally.len());
        stream.take(ticket).await
    }

    pub(super) async fn plant(&mut self, tree: &TreePlan) -> Result<()> {
        self.params =
            TrainParams { tree_nodes: self.plan.schedule.nodes(), ..self.params.for_tree(tree) };
        if !Arc::ptr_eq(&self.columns, &tree.columns) {
            self.upload_columns(&tree.columns).await?;
        }
        self.find_gradients(self.params).await?;
        self.pool_exponents().await?;
        let b = &self.buffers;
        self.queue
            .run(
                Step::Steps,
                &self.params,
                &[&b.tally, &b.steps, &b.levels, &b.nodes],
                light_work(1),
            )
            .await
    }

    async fn upload_columns(&mut self, columns: &Arc<[ColumnShape]>) -> Result<()> {
        let (stream, b) = (&mut self.queue.stream, &mut self.buffers);
        self.columns = columns.clone();
        self.categorical_columns =
            (0..).zip(&columns[..]).filter(|it| it.1.categorical != 0).map(|it| it.0).collect();
        self.params.candidates =
            self.params.planes + narrow("columns", self.categorical_columns.len())?;
        b.gathered.iter_mut().for_each(|gathered| gathered.forget());
        let mut padded = columns.to_vec();
        padded.resize(self.params.planes as usize * PLANE_COLUMNS, ColumnShape::default());
        stream.upload(&b.columns, 0, &padded).await?;
        stream.upload(&b.categorical_columns, 0, &self.categorical_columns).await
    }

    async fn find_gradients(&mut self, params: TrainParams) -> Result<()> {
        let status = self.queue.stream.status();
        let access = if params.given != 0 { Access::Change } else { Access::Replace };
        for &tile in &self.plan.tiles[TRAINING] {
            let params = params.on_tile(self.in_whole_table(tile));
            let (queue, b) = (&mut self.queue, &mut self.buffers);
            let stream = &mut queue.stream;
            let [labels, weights, margins, normalizers] =
                b.tables[TRAINING].loss_inputs(stream, tile).await?;
            let gradients = b.gradients.open(stream, tile, access).await?;
            let row_nodes = b.row_nodes.open(stream, tile, Access::Replace).await?;
            let buffers = [
                &*labels,
                &weights,
                &margins,
                &normalizers,
                &gradients,
                &row_nodes,
                &b.tally,
                &status,
            ];
            queue.run(Step::Gradients, &params, &buffers, params.row_work()).await?;
        }
        Ok(())
    }
}
