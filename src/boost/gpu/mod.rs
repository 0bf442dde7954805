//! Training in WGSL. Every step is only recorded; finished trees come back while the GPU goes on.

mod buffers;
pub(crate) mod kernels;
mod launch;
mod plan;

use std::collections::VecDeque;

use super::dataset::{PLANE_COLUMNS, Plane};
use super::driver::{Backend, Job, Round, TreeId};
use super::node::{GrownTree, Node};
use super::quantize::{EXPONENTS, Steps};
use super::schedule::{Pass, Schedule};
use crate::Result;
use crate::device::gpu::{Buffer, Gpu, Stream, Ticket, Work};
use crate::device::tiles::{Tile, narrow};
use buffers::Buffers;
use kernels::{ColumnShape, HistogramShape, Kernels, PLANE_WORDS, THREADS, TrainParams};
use launch::light_work;
use plan::{Plan, Shape};

/// A level that might take more passes than this asks the device how many nodes it really has.
const PASSES_WORTH_A_WAIT: u32 = 32;

pub(crate) struct GpuBackend<'a> {
    job: &'a Job<'a>,
    plan: Plan,
    stream: Stream<'a>,
    kernels: Kernels,
    histogram_shape: HistogramShape,
    buffers: Buffers,
    categorical_columns: Vec<u32>,
    /// Those of the job and of the tree being grown.
    params: TrainParams,
    trees: Vec<TreeTickets>,
    rounds: VecDeque<RoundTickets>,
}

type TreeTickets = (Ticket<Steps>, Ticket<Node>);

struct RoundTickets {
    loss: Option<Ticket<u64>>,
    trees: Vec<TreeTickets>,
}

impl<'a> GpuBackend<'a> {
    pub async fn new(gpu: &'a Gpu, job: &'a Job<'a>) -> Result<Self> {
        let shape = Shape::of(job);
        let stream = gpu.stream("training on this table", shape.least_bytes()).await?;
        let allocate = |allowance| async move {
            let plan = Plan::new(&shape, gpu.limits(), gpu.submission_cost(), allowance)?;
            Ok((plan, Buffers::allocate(gpu, &shape, &plan).await?))
        };
        let (plan, buffers) = gpu.fit(shape.least_bytes(), allocate).await?;
        let categorical =
            (0..).zip(job.data.columns()).filter(|(_, column)| column.is_categorical());
        let mut backend = Self {
            job,
            plan,
            stream,
            kernels: Kernels::compile(gpu).await?,
            histogram_shape: HistogramShape::of(gpu.limits()),
            buffers,
            categorical_columns: categorical.map(|(index, _)| index).collect(),
            params: TrainParams::for_job(job, &shape)?,
            trees: Vec::new(),
            rounds: VecDeque::new(),
        };
        backend.upload_inputs().await?;
        backend.normalize().await?;
        Ok(backend)
    }

    async fn upload_inputs(&mut self) -> Result<()> {
        let Self { job, stream, buffers, .. } = self;
        let mut shapes = Vec::new();
        for column in job.data.columns() {
            shapes.push(ColumnShape {
                value_bins: narrow("bins", column.value_bins)?,
                has_missing: column.has_missing.into(),
                categorical: column.is_categorical().into(),
            });
        }
        shapes.resize(shapes.len().next_multiple_of(PLANE_COLUMNS), ColumnShape::default());
        stream.upload(&buffers.columns, 0, &shapes).await?;
        stream.upload(&buffers.categorical_columns, 0, &self.categorical_columns).await?;
        stream.upload_tiled(&buffers.labels, &job.labels.values).await?;
        if let (Some(buffer), Some(weights)) = (&buffers.weights, job.data.weights()) {
            stream.upload_tiled(buffer, weights).await?;
        }
        for tile in self.plan.paging.tiling.tiles() {
            for (output, &base_margin) in (0..).zip(&job.labels.base_margins) {
                let params = TrainParams { output, base_margin, ..self.params }.on_tile(tile);
                let margins = &buffers.margins[tile];
                stream
                    .dispatch(&self.kernels.start_margins, &params, &[margins], params.row_work())
                    .await?;
            }
        }
        Ok(())
    }

    async fn normalize(&mut self) -> Result<()> {
        let Some(normalizers) = &self.buffers.normalizers else { return Ok(()) };
        for tile in self.plan.paging.tiling.tiles() {
            // One row for each invocation, since each loops over all classes.
            let params = TrainParams { rows_per_group: THREADS, ..self.params.on_tile(tile) };
            let work = params.row_work();
            let work = Work { cost: work.cost * u64::from(params.outputs), ..work };
            let (margins, normalizers) = (&self.buffers.margins[tile], &normalizers[tile]);
            self.stream
                .dispatch(&self.kernels.normalize, &params, &[margins, normalizers], work)
                .await?;
        }
        Ok(())
    }

    /// The tile's bins, brought over first if they are not on the device.
    async fn bins(&mut self, tile: Tile) -> Result<Buffer<Plane>> {
        let (buffer, stale) = self.buffers.bins.page(tile);
        if stale {
            let mut start = 0;
            for slab in self.job.data.bins().slabs() {
                let planes = slab.rows(tile.range());
                self.stream.upload(&buffer, start, planes).await?;
                start += planes.len() as u64;
            }
        }
        Ok(buffer)
    }
}

impl Backend for GpuBackend<'_> {
    type Tile = Tile;

    fn tiles(&self) -> Vec<Tile> {
        self.plan.paging.tiling.tiles().collect()
    }

    fn schedule(&self) -> Schedule {
        self.plan.schedule
    }

    async fn start_tree(&mut self, tree: TreeId) -> Result<()> {
        self.params =
            TrainParams { output: tree.output, random_key: tree.random_key, ..self.params };
        let Self { stream, kernels, buffers: b, .. } = self;
        let status = stream.status();
        for tile in self.plan.paging.tiling.tiles() {
            let params = self.params.on_tile(tile);
            let [labels, weights, margins, normalizers] = b.loss_inputs(tile);
            let (gradients, row_nodes) = (&b.gradients[tile], &b.row_nodes[tile]);
            stream
                .dispatch(
                    &kernels.gradients,
                    &params,
                    &[
                        labels,
                        weights,
                        margins,
                        normalizers,
                        gradients,
                        row_nodes,
                        &b.tally,
                        &status,
                    ],
                    params.row_work(),
                )
                .await?;
        }
        stream
            .dispatch(
                &kernels.steps,
                &self.params,
                &[&b.tally, &b.steps, &b.levels, &b.nodes],
                light_work(1),
            )
            .await
    }

    async fn width(&mut self, level: u32) -> Result<u32> {
        let bound = self.plan.schedule.width(level);
        let passes = bound.div_ceil(self.plan.schedule.slots);
        // An empty pass costs little unless it streams the bins.
        if passes <= if self.plan.paging.streams() { 1 } else { PASSES_WORTH_A_WAIT } {
            return Ok(bound);
        }
        let ticket = self.stream.download(&self.buffers.levels, (level + 1).into()).await?;
        Ok(self.stream.take(ticket).await?[level as usize].count)
    }

    async fn partition(&mut self, tile: Tile, pass: Pass) -> Result<()> {
        let bins = self.bins(tile).await?;
        let params = self.params.in_pass(pass).on_tile(tile);
        let Self { stream, kernels, buffers: b, .. } = self;
        let (row_nodes, gradients, status) =
            (&b.row_nodes[tile], &b.gradients[tile], stream.status());
        if pass.level > 0 {
            stream
                .dispatch(
                    &kernels.partition,
                    &params,
                    &[&bins, &b.nodes, &b.levels, row_nodes, &b.counts, &b.totals],
                    params.row_work(),
                )
                .await?;
        }
        stream
            .dispatch(
                &kernels.work_list,
                &params,
                &[&b.levels, &b.nodes, &b.counts, &b.cursors, &b.totals, &b.items, &status],
                light_work(params.built_nodes()),
            )
            .await?;
        stream
            .dispatch(
                &kernels.scatter,
                &params,
                &[row_nodes, gradients, &b.steps, &b.nodes, &b.levels, &b.cursors, &b.list],
                params.row_work(),
            )
            .await
    }

    async fn histogram(&mut self, tile: Tile, pass: Pass) -> Result<()> {
        let bins = self.bins(tile).await?;
        let Self { stream, buffers: b, .. } = self;
        for part in self.plan.parts.tiles() {
            let cells = &b.histograms[part];
            // Where a level subtracts, the search above it has cleared its slots.
            if tile.index == 0 && !pass.subtract {
                stream.clear(cells, u64::from(pass.nodes) * u64::from(part.len) * PLANE_WORDS);
            }
            let params =
                self.params.in_pass(pass).on_tile(tile).on_part(part, &self.categorical_columns);
            stream
                .dispatch(
                    &self.kernels.histogram,
                    &params,
                    &[&bins, &b.list, &b.items, &b.totals, &b.gradients[tile], &b.steps, cells],
                    params.histogram_work(self.histogram_shape),
                )
                .await?;
        }
        Ok(())
    }

    async fn split(&mut self, pass: Pass) -> Result<()> {
        let Self { stream, kernels, buffers: b, .. } = self;
        let params = self.params.in_pass(pass);
        for part in self.plan.parts.tiles() {
            let (params, cells) =
                (params.on_part(part, &self.categorical_columns), &b.histograms[part]);
            stream
                .dispatch(
                    &kernels.search,
                    &params,
                    &[&b.columns, &b.nodes, &b.levels, &b.steps, cells, &b.candidates],
                    params.search_work(params.part_planes),
                )
                .await?;
            if params.part_categoricals > 0 {
                stream
                    .dispatch(
                        &kernels.search_categories,
                        &params,
                        &[
                            &b.columns,
                            &b.categorical_columns,
                            &b.nodes,
                            &b.levels,
                            &b.steps,
                            cells,
                            &b.candidates,
                        ],
                        params.search_work(params.part_categoricals),
                    )
                    .await?;
            }
        }
        stream
            .dispatch(
                &kernels.split,
                &params,
                &[&b.candidates, &b.nodes, &b.levels],
                light_work(pass.nodes),
            )
            .await
    }

    async fn sum_leaves(&mut self, tile: Tile) -> Result<()> {
        let bins = self.bins(tile).await?;
        let (params, b) = (self.params.on_tile(tile), &self.buffers);
        self.stream
            .dispatch(
                &self.kernels.leaf_sums,
                &params,
                &[&bins, &b.nodes, &b.gradients[tile], &b.steps, &b.row_nodes[tile], &b.leaf_sums],
                params.row_work(),
            )
            .await
    }

    async fn finish_tree(&mut self) -> Result<()> {
        let Self { stream, kernels, buffers: b, .. } = self;
        let (work, status) =
            (light_work(self.plan.schedule.nodes().div_ceil(THREADS)), stream.status());
        stream
            .dispatch(
                &kernels.leaf_values,
                &self.params,
                &[&b.steps, &b.leaf_sums, &b.nodes, &status],
                work,
            )
            .await?;
        for tile in self.plan.paging.tiling.tiles() {
            let (params, row_nodes, margins) =
                (self.params.on_tile(tile), &b.row_nodes[tile], &b.margins[tile]);
            stream
                .dispatch(
                    &kernels.add_leaves,
                    &params,
                    &[row_nodes, &b.nodes, margins],
                    params.row_work(),
                )
                .await?;
        }
        let steps = stream.download(&b.steps, 1).await?;
        self.trees.push((steps, stream.download(&b.nodes, b.nodes.len()).await?));
        Ok(())
    }

    async fn finish_round(&mut self, with_loss: bool) -> Result<()> {
        self.normalize().await?;
        let Self { stream, buffers: b, .. } = self;
        let mut loss = None;
        if with_loss {
            for tile in self.plan.paging.tiling.tiles() {
                let params = self.params.on_tile(tile);
                let [labels, weights, margins, normalizers] = b.loss_inputs(tile);
                let work = params.row_work();
                stream
                    .dispatch(
                        &self.kernels.loss,
                        &params,
                        &[labels, weights, margins, normalizers, &b.tally],
                        work,
                    )
                    .await?;
            }
            loss = Some(stream.download(&b.tally, EXPONENTS as u64).await?);
            stream.clear(&b.tally, b.tally.len());
        }
        self.rounds.push_back(RoundTickets { loss, trees: std::mem::take(&mut self.trees) });
        stream.submit().await
    }

    async fn next_round(&mut self, wait: bool) -> Result<Option<Round>> {
        let stream = &mut self.stream;
        let is_ready = |round: &mut RoundTickets| {
            wait || (round.trees.iter().all(|(_, nodes)| stream.has_arrived(nodes))
                && round.loss.iter().all(|loss| stream.has_arrived(loss)))
        };
        let Some(tickets) = self.rounds.pop_front_if(is_ready) else { return Ok(None) };
        let mut round = Round { trees: Vec::new(), loss: None };
        for (steps, nodes) in tickets.trees {
            round.trees.push(GrownTree {
                steps: stream.take(steps).await?[0],
                nodes: stream.take(nodes).await?,
            });
        }
        if let Some(tally) = tickets.loss {
            let tally = stream.take(tally).await?;
            round.loss =
                Some(self.job.settings.objective.mean_loss(&tally, self.job.labels.total_weight));
        }
        Ok(Some(round))
    }

    async fn close(self) -> Result<()> {
        self.stream.finish().await
    }

    #[cfg(feature = "internals")]
    async fn histograms(&mut self) -> Result<Vec<Vec<Vec<[i64; 2]>>>> {
        use crate::device::tiles::host_index;
        let mut slots = vec![Vec::new(); self.plan.schedule.slots as usize];
        for part in self.plan.parts.tiles() {
            let buffer = &self.buffers.histograms[part];
            let ticket = self.stream.download(buffer, buffer.len()).await?;
            let words = self.stream.take(ticket).await?;
            for (index, plane) in words.chunks(host_index(PLANE_WORDS)).enumerate() {
                let (low, high) = plane.split_at(plane.len() / 2);
                let sum =
                    |at: usize| (u64::from(high[at]) << 32 | u64::from(low[at])).cast_signed();
                slots[index / part.len as usize].extend((0..PLANE_COLUMNS).map(|column| {
                    let bins = (column..low.len()).step_by(2 * PLANE_COLUMNS);
                    bins.map(|at| [sum(at), sum(at + PLANE_COLUMNS)]).collect()
                }));
            }
        }
        Ok(slots)
    }
}
