//! The dispatches over a table's margins: starting them, adding trees, and judging them.

use ndarray::ArrayViewMut2;

use super::GpuBackend;
use super::kernels::{THREADS, Variant, kernel};
use super::params::RowTile;
use crate::Result;
use crate::arithmetic::flushed;
use crate::boost::encoding::sparse::SparseBins;
use crate::boost::encoding::stored::TableBins;
use crate::boost::grow::backend::{Later, MarginSteps};
use crate::boost::grow::copy_margins;
use crate::boost::grow::node::Node;
use crate::boost::grow::routes::find_leaves;
use crate::boost::loss::metric::EvalMetric;
use crate::boost::loss::quantize::EXPONENTS;
use crate::device::gpu::shader::Zero;
use crate::device::gpu::{Access, RawBuffer};
use crate::device::tiles::{Tile, host_index};

kernel! {
    "boost/start_margins", THREADS;
    struct StartMarginsParams {
        tile: RowTile,
        output: u32,
        base_margin: f32,
    }
}

kernel! {
    "boost/add_trees", THREADS;
    struct AddTreesParams {
        tile: RowTile,
        planes: u32,
        trees: u32,
        zero: Zero,
    }
}

kernel! {
    "boost/normalize", THREADS;
    struct NormalizeParams {
        tile: RowTile,
        outputs: u32,
        zero: Zero,
    }
}

kernel! {
    "boost/rank", THREADS;
    struct RankParams {
        tile: RowTile,
        zero: Zero,
    }
}

kernel! {
    "boost/loss", THREADS;
    struct LossParams {
        tile: RowTile,
        link: u32,
        /// The metric's own.
        parameter: f32,
        /// Those of a softmax; or else 1, with the output that is judged and its labels.
        outputs: u32,
        output: u32,
        label_column: u32,
        weighted: u32,
        /// Whether a term is the root of what is summed.
        is_root: u32,
        zero: Zero,
    }
}

impl GpuBackend<'_> {
    /// The host finds the leaves of a sparse table's rows.
    async fn add_trees_by_entries(
        &mut self,
        (table, tile): (usize, Tile),
        bins: &SparseBins,
        nodes: &[Node],
    ) -> Result<()> {
        let Some(leaves) = self.tables[table].buffers.leaves.as_mut().map(|it| it.page(tile).0)
        else {
            return Ok(());
        };
        let mut root = 0;
        while let Some(node) = nodes.get(root) {
            let find = |first: usize, out: &mut [u32]| {
                let first = tile.range().start + first;
                find_leaves((bins, first..first + out.len()), nodes, root, out);
            };
            self.queue.stream.upload_made(&leaves, tile.len.into(), &find).await?;
            self.add_leaves((table, tile), &leaves, (node.slot, 1)).await?;
            root = node.forward as usize;
        }
        Ok(())
    }
}

impl MarginSteps for GpuBackend<'_> {
    fn node_capacity(&self) -> usize {
        host_index(self.buffers.nodes.len())
    }

    async fn start_margins(&mut self, table: usize) -> Result<()> {
        let Self { job, queue, tables, .. } = self;
        for &tile in &self.plan.tiles[table] {
            let margins = tables[table].margins(&mut queue.stream, tile, Access::Replace).await?;
            if !job.tables[table].base_margins().is_empty() {
                let first = job.tables[table].first_margins(tile, &job.base_margins);
                queue.stream.upload(&margins, 0, &first).await?;
                continue;
            }
            for (output, &base_margin) in (0..).zip(&job.base_margins) {
                let params = StartMarginsParams { tile: RowTile::of(tile), output, base_margin };
                queue.run(&params, &[&margins], params.tile.work(1)).await?;
            }
        }
        Ok(())
    }

    async fn add_trees(&mut self, table: usize, nodes: &[Node], trees: u32) -> Result<()> {
        self.queue.stream.upload(&self.buffers.nodes, 0, nodes).await?;
        for tile in self.plan.tiles[table].clone() {
            if let TableBins::Sparse(bins) = self.job.tables[table].bins() {
                self.add_trees_by_entries((table, tile), bins, nodes).await?;
                continue;
            }
            let bins = self.table_bins(table, tile).await?;
            let margins =
                self.tables[table].margins(&mut self.queue.stream, tile, Access::Change).await?;
            let params = AddTreesParams {
                zero: Zero::default(),
                tile: RowTile::row_by_row(tile),
                planes: bins.planes,
                trees,
            };
            let work = params.tile.work(4 * u64::from(trees));
            self.queue.run(&params, &[&bins.buffer, &self.buffers.nodes, &margins], work).await?;
        }
        Ok(())
    }

    async fn normalize(&mut self, table: usize) -> Result<()> {
        let (queue, rows) = (&mut self.queue, &mut self.tables[table]);
        for &tile in &self.plan.tiles[table] {
            let Some(normalizers) = &mut rows.buffers.normalizers else { break };
            let normalizers = normalizers.open(&mut queue.stream, tile, Access::Replace).await?;
            let margins = rows.margins(&mut queue.stream, tile, Access::Read).await?;
            let row_tile = RowTile::row_by_row(tile);
            let work = row_tile.work(rows.effort);
            if let Some(queries) = rows.queries(&mut queue.stream, tile).await? {
                let labels = rows.labels(&mut queue.stream, tile).await?;
                let buffers = [&*labels, &margins, &queries, &normalizers];
                queue
                    .run(&RankParams { zero: Zero::default(), tile: row_tile }, &buffers, work)
                    .await?;
            } else {
                let params = NormalizeParams {
                    zero: Zero::default(),
                    tile: row_tile,
                    outputs: self.job.outputs,
                };
                queue.run(&params, &[&margins, &normalizers], work).await?;
            }
        }
        Ok(())
    }

    async fn measure(&mut self, table: usize, metric: EvalMetric) -> Result<Later<u64>> {
        let (job, queue, rows, tally) =
            (self.job, &mut self.queue, &mut self.tables[table], &self.buffers.tally);
        let variant =
            Variant::with(metric.definition().shader.expect("only sums are measured on a device"));
        for &tile in &self.plan.tiles[table] {
            let [labels, weights, margins, normalizers] =
                rows.loss_inputs(&mut queue.stream, tile).await?;
            let queries = rows.queries(&mut queue.stream, tile).await?;
            let queries: &RawBuffer = queries.as_deref().unwrap_or(&labels);
            let buffers = [&*labels, &weights, &margins, &normalizers, queries, tally];
            for (output, metric) in job.terms_of(metric) {
                let params = LossParams {
                    zero: Zero::default(),
                    tile: if rows.effort == 1 {
                        RowTile::of(tile)
                    } else {
                        RowTile::row_by_row(tile)
                    },
                    link: job.settings.objective.link() as u32,
                    parameter: metric
                        .definition()
                        .parameter
                        .and_then(|it| it.value)
                        .map_or(0.0, flushed),
                    outputs: job.joint_outputs(),
                    output,
                    label_column: job.tables[table].label_column(output),
                    weighted: job.tables[table].weights().is_some().into(),
                    is_root: (metric == EvalMetric::Rmse).into(),
                };
                queue
                    .run_variant(variant, &params, &buffers, params.tile.work(rows.effort))
                    .await?;
            }
        }
        let ticket = queue.stream.download(tally, EXPONENTS as u64).await?;
        queue.stream.clear(tally, tally.len());
        Ok(Later::Coming(ticket))
    }

    async fn count_pairs(
        &mut self,
        table: usize,
        by_precision: bool,
    ) -> Result<Option<Later<u64>>> {
        self.pairs_of(table, by_precision).await
    }

    async fn read_margins(&mut self, table: usize, mut all: ArrayViewMut2<'_, f32>) -> Result<()> {
        let (stream, outputs) = (&mut self.queue.stream, self.job.outputs as usize);
        let mut values = Vec::new();
        for &tile in &self.plan.tiles[table] {
            let margins = self.tables[table].margins(stream, tile, Access::Read).await?;
            values.resize(tile.len as usize * outputs, 0.0);
            stream.read(&margins, 0, &mut values).await?;
            copy_margins(&values, tile, &mut all);
        }
        Ok(())
    }
}

#[cfg(feature = "internals")]
pub(super) fn shaders(limits: &crate::device::Limits) -> Vec<crate::device::gpu::shader::Shader> {
    use super::kernels::KernelParams;
    let metrics = EvalMetric::all().filter_map(|it| it.definition().shader);
    let mut shaders = vec![
        StartMarginsParams::shader(Variant::ONLY, limits),
        AddTreesParams::shader(Variant::ONLY, limits),
        NormalizeParams::shader(Variant::ONLY, limits),
        RankParams::shader(Variant::ONLY, limits),
    ];
    shaders.extend(metrics.map(|it| LossParams::shader(Variant::with(it), limits)));
    shaders
}
