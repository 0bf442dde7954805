//! The dispatches over a table's margins: starting them, adding trees, and judging them.

use ndarray::Array2;

use super::GpuBackend;
use super::kernels::Step;
use super::params::TrainParams;
use crate::Result;
use crate::boost::EvalMetric;
use crate::boost::node::Node;
use crate::boost::quantize::EXPONENTS;
use crate::device::gpu::{Access, RawBuffer, Ticket};

impl GpuBackend<'_> {
    pub(super) async fn start_margins(&mut self, table: usize) -> Result<()> {
        let Self { job, queue, buffers, .. } = self;
        for &tile in &self.plan.tiles[table] {
            let margins = buffers.tables[table]
                .margins
                .open(&mut queue.stream, tile, Access::Replace)
                .await?;
            if job.tables[table].base_margins().is_some() {
                let first = job.tables[table].first_margins(tile, &job.base_margins);
                queue.stream.upload(&margins, 0, &first).await?;
                continue;
            }
            for (output, &base_margin) in (0..).zip(&job.base_margins) {
                let params = TrainParams { output, base_margin, ..self.params }.on_tile(tile);
                queue.run(Step::StartMargins, &params, &[&margins], params.row_work()).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn walk_trees(
        &mut self,
        table: usize,
        nodes: &[Node],
        trees: u32,
    ) -> Result<()> {
        let Self { queue, buffers: b, .. } = self;
        let params = TrainParams { trees, ..self.params.on_table(&self.job.tables[table])? };
        queue.stream.upload(&b.nodes, 0, nodes).await?;
        for &tile in &self.plan.tiles[table] {
            let bins = b.tables[table].bins(&mut queue.stream, tile).await?;
            let margins =
                b.tables[table].margins.open(&mut queue.stream, tile, Access::Change).await?;
            let (params, work) = params.row_by_row(tile, 4 * u64::from(trees));
            queue.run(Step::AddTrees, &params, &[&bins, &b.nodes, &margins], work).await?;
        }
        Ok(())
    }

    pub(super) async fn find_normalizers(&mut self, table: usize) -> Result<()> {
        let (effort, queue, rows) =
            (self.effort(table), &mut self.queue, &mut self.buffers.tables[table]);
        for &tile in &self.plan.tiles[table] {
            let Some(normalizers) = &mut rows.normalizers else { break };
            let normalizers = normalizers.open(&mut queue.stream, tile, Access::Replace).await?;
            let margins = rows.margins.open(&mut queue.stream, tile, Access::Read).await?;
            let (params, work) = self.params.row_by_row(tile, effort);
            match rows.queries(&mut queue.stream, tile).await? {
                Some(queries) => {
                    let labels = rows.labels(&mut queue.stream, tile).await?;
                    queue
                        .run(
                            Step::Rank,
                            &params,
                            &[&labels, &margins, &queries, &normalizers],
                            work,
                        )
                        .await?;
                }
                None => {
                    queue.run(Step::Normalize, &params, &[&margins, &normalizers], work).await?
                }
            }
        }
        Ok(())
    }

    pub(super) async fn tally_metric(
        &mut self,
        table: usize,
        metric: EvalMetric,
    ) -> Result<Ticket<u64>> {
        let (effort, (metric, parameter)) = (self.effort(table), metric.parts());
        let Self { queue, buffers: b, .. } = self;
        let parameter = parameter.unwrap_or_default();
        let params =
            TrainParams { metric, parameter, ..self.params.on_table(&self.job.tables[table])? };
        for &tile in &self.plan.tiles[table] {
            let [labels, weights, margins, normalizers] =
                b.tables[table].loss_inputs(&mut queue.stream, tile).await?;
            let queries = b.tables[table].queries(&mut queue.stream, tile).await?;
            let queries: &RawBuffer = queries.as_deref().unwrap_or(&labels);
            let (params, work) = match effort {
                1 => (params.on_tile(tile), params.on_tile(tile).row_work()),
                _ => params.row_by_row(tile, effort),
            };
            queue
                .run(
                    Step::Loss,
                    &params,
                    &[&labels, &weights, &margins, &normalizers, queries, &b.tally],
                    work,
                )
                .await?;
        }
        let ticket = queue.stream.download(&b.tally, EXPONENTS as u64).await?;
        queue.stream.clear(&b.tally, b.tally.len());
        Ok(ticket)
    }

    pub(super) async fn read_margins(&mut self, table: usize) -> Result<Array2<f32>> {
        let (stream, outputs) = (&mut self.queue.stream, self.job.outputs as usize);
        let (mut all, mut values) =
            (Array2::zeros((self.job.tables[table].labels.len(), outputs)), Vec::new());
        for &tile in &self.plan.tiles[table] {
            let margins =
                self.buffers.tables[table].margins.open(stream, tile, Access::Read).await?;
            values.resize(tile.len as usize * outputs, 0.0);
            stream.read(&margins, 0, &mut values).await?;
            crate::boost::grow::copy_margins(&values, tile, &mut all);
        }
        Ok(all)
    }

    /// How many rows or outputs an invocation may go over for one row.
    pub(super) fn effort(&self, table: usize) -> u64 {
        self.longest_queries[table].max(self.job.outputs.into())
    }
}
