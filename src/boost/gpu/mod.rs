//! Training in WGSL. Every step is only recorded; finished trees come back while the GPU goes on.

mod all_reduce;
mod bins;
mod blocks;
mod buffers;
mod by_columns;
mod extras;
mod gradients;
mod guests;
mod histogram;
mod kernels;
mod leaves;
mod margins;
mod pairs;
mod params;
mod partition;
mod picks;
mod pinned;
mod plan;
mod router;
mod routes;
mod shape;
mod sparse;
mod split;
mod subtrees;
mod tiers;

use std::sync::Arc;

use bytemuck::Pod;

use crate::boost::grow::backend::{Backend, Later, MarginSteps};
use crate::boost::grow::memory_plan::MemoryPlan;
use crate::boost::grow::schedule::Schedule;
use crate::boost::job::columns::ColumnShape;
use crate::boost::job::{Job, TRAINING, TreePlan};
use crate::device::gpu::Gpu;
use crate::device::tiles::narrow;
use crate::host_memory::Store;
use crate::progress::Monitor;
use crate::threads::Threads;
use crate::{Error, Result};
use bins::DeviceBins;
use buffers::{TableRows, TrainingBuffers, TreeBuffers};
use guests::Guests;
use kernels::Queue;
use pairs::SortedMargins;
use picks::Picks;
use plan::Plan;
use router::Router;
use shape::{Shape, Shapes};
use sparse::DeviceEntries;

const NAME: &str = "training on this table";

pub(crate) struct GpuBackend<'a> {
    job: &'a Job<'a>,
    plan: Plan,
    queue: Queue<'a>,
    bins: DeviceBins,
    entries: Option<DeviceEntries<'a>>,
    // These serve streamed rows.
    router: Option<Router<'a>>,
    picks: Option<Picks<'a>>,
    guests: Option<Guests>,
    /// If there are guests: for each tile, room for its rows in the order of their groups.
    sorted_rows: Vec<Store<u32>>,
    /// The rows of each table, beside their bins.
    tables: Vec<TableRows<'a>>,
    training: TrainingBuffers,
    buffers: TreeBuffers,
    sorted_margins: Option<SortedMargins>,
    tree: GrowingTree,
    /// The words of one plane of one node's histogram.
    plane_words: u32,
    /// Among workers, the slots that this pass fills from rows.
    built_slots: Vec<u32>,
}

/// What the host knows of the tree that the device is growing.
#[derive(Default)]
struct GrowingTree {
    plan: TreePlan,
    /// Those of its batch, with itself.
    trees: u32,
    /// A bound on its nodes.
    nodes: u32,
    /// The planes of its columns.
    planes: u32,
    /// The indices of the categorical ones among its columns.
    categorical_columns: Vec<u32>,
}

pub(crate) async fn dry_run(gpu: &Gpu, job: &Job<'_>) -> Result<MemoryPlan> {
    let shapes = Shapes::of(job, gpu)?;
    let stream = gpu.stream_beside(NAME, shapes.least_bytes()..shapes.resident_bytes()).await?;
    let (staging, allowance) = (gpu.budget().used(), gpu.allowance(shapes.least_bytes()));
    let plan = |allowance| Plan::new(shapes.within(allowance), gpu, allowance, true);
    let mut summary = plan(allowance)?.summary;
    // Only the driver knows what a card without a budget has left.
    if gpu.budget().limit() == u64::MAX
        && gpu.grantable(summary.peak_bytes).await < summary.peak_bytes
    {
        let allowance = gpu.allowance_after_refusal(summary.peak_bytes, summary.peak_bytes).await;
        summary = plan(allowance.max(shapes.least_bytes()))?.summary;
    }
    stream.finish().await?;
    Ok(MemoryPlan { peak_bytes: summary.peak_bytes + staging, ..summary })
}

/// A plan, and all that it allocates.
struct Memory<'a> {
    plan: Plan,
    bins: DeviceBins,
    entries: Option<DeviceEntries<'a>>,
    router: Option<Router<'a>>,
    picks: Option<Picks<'a>>,
    guests: Option<Guests>,
    tables: Vec<TableRows<'a>>,
    training: TrainingBuffers,
    buffers: TreeBuffers,
    sorted_margins: Option<SortedMargins>,
}

impl<'a> Memory<'a> {
    async fn allocate(gpu: &Gpu, shape: &Shape<'a>, plan: Plan) -> Result<Self> {
        let job = shape.job;
        let (bins, mut tables) = (DeviceBins::allocate(gpu, job, &plan).await?, Vec::new());
        for table in 0..job.tables.len() {
            tables.push(TableRows::allocate(gpu, job, table, &plan).await?);
        }
        let placement = plan.placement(job, TRAINING);
        let training = TrainingBuffers::allocate(gpu, &plan.extras.trees.into(), placement).await?;
        let buffers = TreeBuffers::allocate(gpu, &plan.sizes(shape), placement).await?;
        let router = Router::allocate(gpu, job, &plan).await?;
        let picks = match shape.picked_bins().filter(|_| router.is_some() && plan.pinned.is_none())
        {
            Some(table) => Some(Picks::allocate(gpu, table, plan.window_rows).await?),
            None => None,
        };
        let entries = match &shape.tiers {
            Some(tiers) => Some(DeviceEntries::allocate(gpu, tiers, &plan).await?),
            None => None,
        };
        let guests = match plan.guests {
            Some(room) => Some(Guests::allocate(gpu, shape, room).await?),
            None => None,
        };
        let sorted_margins = match plan.extras.sorted_margins {
            0 => None,
            len => Some(SortedMargins::allocate(gpu, len, plan.extras.sorts_both_classes).await?),
        };
        Ok(Self {
            plan,
            bins,
            entries,
            router,
            picks,
            guests,
            tables,
            training,
            buffers,
            sorted_margins,
        })
    }
}

impl<'a> GpuBackend<'a> {
    pub async fn new(gpu: &'a Gpu, job: &'a Job<'a>) -> Result<Self> {
        let shapes = &Shapes::of(job, gpu)?;
        let stream = gpu.stream_beside(NAME, shapes.least_bytes()..shapes.resident_bytes()).await?;
        let allocate = |allowance| async move {
            let allowance = job.squeeze.map_or(allowance, |it| shapes.least_bytes() + it as u64);
            let shape = shapes.within(allowance);
            let plan = Plan::new(shape, gpu, allowance, true)?;
            let pins = plan.pinned.is_some();
            match Memory::allocate(gpu, shape, plan).await {
                // It may be pinned memory that the driver is short of.
                Err(Error::OutOfMemory { .. }) if pins => {
                    Memory::allocate(gpu, shape, Plan::new(shape, gpu, allowance, false)?).await
                }
                memory => memory,
            }
        };
        let Memory {
            mut plan,
            bins,
            entries,
            router,
            picks,
            guests,
            tables,
            training,
            buffers,
            sorted_margins,
        } = gpu.fit(shapes.least_bytes(), allocate).await?;
        (plan.schedule, plan.digit_bits) = plan.schedule.among(job.team(), plan.digit_bits)?;
        let homes =
            plan.tiles[TRAINING].iter().filter(|_| guests.is_some()).map(|it| it.len as usize);
        let sorted_rows = gpu
            .threads()
            .run(|| job.training().spill_budget().zeroed_parts("the rows' groups", homes))?;
        let planes = narrow("planes", plan.ranges.items())?;
        let mut backend = Self {
            job,
            plan,
            queue: Queue::new(stream),
            bins,
            entries,
            router,
            picks,
            guests,
            sorted_rows,
            tables,
            training,
            buffers,
            sorted_margins,
            tree: GrowingTree { planes, trees: 1, ..GrowingTree::default() },
            plane_words: narrow("cells", shapes.within(u64::MAX).plane_words)?,
            built_slots: Vec::new(),
        };
        for table in 0..job.tables.len() {
            backend.start_margins(table).await?;
        }
        Ok(backend)
    }
}

impl Backend for GpuBackend<'_> {
    fn schedule(&self) -> Schedule {
        self.plan.schedule
    }

    fn threads(&self) -> &Threads {
        self.queue.stream.gpu().threads()
    }

    fn trees_at_once(&self) -> usize {
        self.plan.extras.trees as usize
    }

    fn arrange(&self, columns: Arc<[ColumnShape]>) -> Arc<[ColumnShape]> {
        match &self.entries {
            Some(entries) if self.job.columns.is_sampled() => {
                tiers::arranged(&entries.columns, &columns)
            }
            Some(entries) => entries.columns.clone(),
            None => columns,
        }
    }

    async fn grow_subtrees(&mut self, level: u32, monitor: &mut Monitor) -> Result<bool> {
        self.finish_by_subtrees(level, monitor).await
    }

    async fn submit(&mut self) -> Result<()> {
        self.queue.stream.submit_unless_slight().await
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

    async fn close(mut self) -> Result<()> {
        if let Some(pinned) = &self.bins.pinned {
            pinned.close(&mut self.queue).await?;
        }
        let gpu = self.queue.stream.gpu();
        self.queue.stream.finish().await?;
        self.bins.leave(gpu, self.job, &self.plan);
        Ok(())
    }
}

/// Every variant of every training kernel.
#[cfg(feature = "internals")]
pub(crate) fn shaders(limits: &crate::device::Limits) -> Vec<crate::device::gpu::shader::Shader> {
    [
        bins::shaders,
        by_columns::shaders,
        pairs::shaders,
        router::shaders,
        picks::shaders,
        pinned::shaders,
        guests::shaders,
        margins::shaders,
        gradients::shaders,
        partition::shaders,
        histogram::shaders,
        sparse::shaders,
        split::shaders,
        leaves::shaders,
    ]
    .into_iter()
    .flat_map(|shaders| shaders(limits))
    .collect()
}
