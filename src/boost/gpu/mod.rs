//! Training in WGSL. Every step is only recorded; finished trees come back while the GPU goes on.

mod buffers;
pub(crate) mod kernels;
mod launch;
mod leaves;
mod level;
mod margins;
mod params;
mod plan;
mod pooling;
mod root;

use std::sync::Arc;

use bytemuck::Pod;
use ndarray::Array2;

use super::grow::{Backend, Later};
use super::job::{ColumnShape, Job, TRAINING, Table, TreePlan};
use super::node::{Level, Node};
use super::quantize::Steps;
use super::schedule::{Pass, Schedule};
use super::{EvalMetric, MemoryPlan};
use crate::Result;
use crate::device::gpu::Gpu;
use crate::device::tiles::{Tile, host_index, narrow};
use crate::progress::Monitor;
use buffers::Buffers;
use kernels::{HistogramShape, Queue};
use params::TrainParams;
use plan::{Part, Plan, Shape};

const NAME: &str = "training on this table";

pub(crate) struct GpuBackend<'a> {
    job: &'a Job<'a>,
    plan: Plan,
    queue: Queue<'a>,
    histogram_shape: HistogramShape,
    buffers: Buffers<'a>,
    /// For each table.
    longest_queries: Vec<u64>,
    /// Those on the device, and the places of the categorical ones.
    columns: Arc<[ColumnShape]>,
    categorical_columns: Vec<u32>,
    /// Among workers, the slots that this pass fills from rows.
    built_slots: Vec<u32>,
    /// Those of the job and of the tree being grown.
    params: TrainParams,
}

pub(crate) async fn dry_run(gpu: &Gpu, job: &Job<'_>) -> Result<MemoryPlan> {
    let shape = Shape::of(job);
    let stream = gpu.stream(NAME, shape.least_bytes()).await?;
    let (staging, allowance) = (gpu.budget().used(), gpu.allowance(shape.least_bytes()));
    let plan = |allowance| Plan::new(&shape, gpu.limits(), gpu.submission_cost(), allowance);
    let mut summary = plan(allowance)?.summary;
    // Only the driver knows what a card without a budget has left.
    if gpu.budget().limit() == u64::MAX
        && gpu.grantable(summary.peak_bytes).await < summary.peak_bytes
    {
        let allowance = gpu.allowance_after_refusal(summary.peak_bytes, summary.peak_bytes).await;
        summary = plan(allowance.max(shape.least_bytes()))?.summary;
    }
    stream.finish().await?;
    Ok(MemoryPlan { peak_bytes: summary.peak_bytes + staging, ..summary })
}

impl<'a> GpuBackend<'a> {
    pub async fn new(gpu: &'a Gpu, job: &'a Job<'a>) -> Result<Self> {
        let (shape, histogram_shape) = (&Shape::of(job), HistogramShape::of(gpu.limits()));
        let stream = gpu.stream(NAME, shape.least_bytes()).await?;
        let allocate = |allowance| async move {
            let plan = Plan::new(shape, gpu.limits(), gpu.submission_cost(), allowance)?;
            Buffers::allocate(gpu, job, shape, &plan).await.map(|buffers| (plan, buffers))
        };
        let (mut plan, buffers) = gpu.fit(shape.least_bytes(), allocate).await?;
        (plan.schedule, plan.digit_bits) = job.common_sizes(plan.schedule, plan.digit_bits)?;
        let mut backend = Self {
            job,
            params: TrainParams::for_job(job, shape, &plan, histogram_shape)?,
            plan,
            queue: Queue::new(stream),
            histogram_shape,
            buffers,
            longest_queries: job.tables.iter().map(Table::longest_query).collect(),
            columns: Arc::default(),
            categorical_columns: Vec::new(),
            built_slots: Vec::new(),
        };
        for table in 0..job.tables.len() {
            backend.start_margins(table).await?;
        }
        Ok(backend)
    }
}

impl Backend for GpuBackend<'_> {
    type Tile = Tile;

    /// Streamed tiles go back and forth, so that a pass starts with the one that the last has left
    /// in the window. The first tile stays first, since it makes a pass's choices.
    fn tiles(&self) -> Vec<Tile> {
        let (tiles, resident) = self.plan.paging(TRAINING, Part::Bins);
        let mut tiles = tiles.to_vec();
        if tiles.last().is_some_and(|&last| self.buffers.tables[TRAINING].has_bins_of(last)) {
            tiles[resident.max(1)..].reverse();
        }
        tiles
    }

    fn schedule(&self) -> Schedule {
        self.plan.schedule
    }

    fn node_capacity(&self) -> usize {
        host_index(self.buffers.nodes.len())
    }

    async fn add_trees(&mut self, table: usize, nodes: &[Node], count: u32) -> Result<()> {
        self.walk_trees(table, nodes, count).await
    }

    async fn normalize(&mut self, table: usize) -> Result<()> {
        self.find_normalizers(table).await
    }

    async fn measure(&mut self, table: usize, metric: EvalMetric) -> Result<Later<u64>> {
        self.tally_metric(table, metric).await.map(Later::Coming)
    }

    async fn margins(&mut self, table: usize) -> Result<Array2<f32>> {
        self.read_margins(table).await
    }

    async fn prepare_derivatives(&mut self, given: Option<&[[f32; 2]]>) -> Result<()> {
        match given {
            Some(pairs) => self.upload_derivatives(pairs).await,
            None => self.find_lambdas().await,
        }
    }

    async fn magnitudes(&mut self, tree: &TreePlan) -> Result<Vec<u64>> {
        self.survey_gradients(tree).await
    }

    async fn start_tree(&mut self, tree: &TreePlan) -> Result<()> {
        self.plant(tree).await
    }

    async fn width(&mut self, level: u32) -> Result<u32> {
        self.level_width(level).await
    }

    async fn partition(&mut self, tile: Tile, pass: Pass) -> Result<()> {
        self.list_rows(tile, pass).await
    }

    async fn histogram(&mut self, tile: Tile, pass: Pass) -> Result<()> {
        self.add_to_histograms(tile, pass).await
    }

    async fn split(&mut self, pass: Pass) -> Result<()> {
        self.pool_histograms().await?;
        self.choose_splits(pass).await
    }

    async fn read_tree(&mut self, nodes: u32) -> Result<Vec<Node>> {
        let mut nodes = vec![Node::default(); self.node_capacity().min(nodes as usize)];
        self.queue.stream.read(&self.buffers.nodes, 0, &mut nodes).await.map(|()| nodes)
    }

    async fn write_tree(&mut self, nodes: &[Node], level: Option<(u32, Level)>) -> Result<()> {
        self.params.tree_nodes = narrow("nodes", nodes.len())?;
        if let Some((place, level)) = level {
            self.queue.stream.upload(&self.buffers.levels, place.into(), &[level]).await?;
        }
        self.queue.stream.upload(&self.buffers.nodes, 0, nodes).await
    }

    async fn sum_leaves(&mut self, tile: Tile) -> Result<()> {
        self.add_to_leaf_sums(tile).await
    }

    async fn value_leaves(&mut self, monitor: &mut Monitor) -> Result<()> {
        self.set_leaf_values(monitor).await
    }

    async fn finish_tree(&mut self) -> Result<(Later<Steps>, Later<Node>)> {
        self.add_leaves().await?;
        let (stream, b) = (&mut self.queue.stream, &self.buffers);
        let steps = Later::Coming(stream.download(&b.steps, 1).await?);
        Ok((steps, Later::Coming(stream.download(&b.nodes, self.params.tree_nodes.into()).await?)))
    }

    async fn submit(&mut self) -> Result<()> {
        self.queue.stream.submit().await
    }

    fn has_arrived<T>(&self, result: &Later<T>) -> bool {
        !matches!(result, Later::Coming(ticket) if !self.queue.stream.has_arrived(ticket))
    }

    async fn take<T: Pod>(&mut self, result: Later<T>) -> Result<Vec<T>> {
        match result {
            Later::Here(values) => Ok(values),
            Later::Coming(ticket) => self.queue.stream.take(ticket).await,
        }
    }

    async fn close(self) -> Result<()> {
        let gpu = self.queue.stream.gpu();
        self.queue.stream.finish().await?;
        self.buffers.leave_bins(gpu, &self.plan);
        Ok(())
    }

    #[cfg(feature = "internals")]
    async fn histograms(&mut self) -> Result<Vec<Vec<Vec<[i64; 2]>>>> {
        self.read_histograms().await
    }
}
