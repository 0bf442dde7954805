//! Grows one tree, on either back end.

pub(crate) mod backend;
mod best_first;
pub(crate) mod convert;
mod joint;
pub(crate) mod memory_plan;
mod monotone;
pub(crate) mod node;
pub(crate) mod routes;
pub(crate) mod schedule;
pub(crate) mod search;

use std::sync::Arc;

use ndarray::{ArrayView1, ArrayViewMut2, s};

use crate::Result;
use crate::boost::job::columns::ColumnShape;
use crate::boost::job::sampling::RowSampler;
use crate::boost::job::{Job, TreePlan};
use crate::boost::loss::quantize::Steps;
use crate::boost::model::tree::Tree;
use crate::device::tiles::Tile;
use crate::progress::Monitor;
use backend::{Backend, Later};
use node::{GrownTree, Node};
use schedule::{Extent, Pass, Schedule};

/// A tree, or a batch of them, that may still be on its way to the host.
pub(crate) struct Growing {
    steps: Later<Steps>,
    nodes: Later<Node>,
    /// If it has several outputs: for each, the nodes with its values.
    outputs: Vec<(Later<Steps>, Later<Node>)>,
    columns: Arc<[ColumnShape]>,
}

impl Growing {
    pub fn has_arrived(&self, backend: &impl Backend) -> bool {
        backend.has_arrived(self.outputs.last().map_or(&self.nodes, |it| &it.1))
    }

    pub async fn take(self, backend: &mut impl Backend, job: &Job<'_>) -> Result<Vec<Tree>> {
        let (mut steps, nodes) = (backend.take(self.steps).await?, backend.take(self.nodes).await?);
        let mut outputs = Vec::new();
        for (own, nodes) in self.outputs {
            let own = backend.take(own).await?[0];
            // Its gains are then in the first output's steps.
            if job.searches_each_output && outputs.is_empty() {
                steps[0] = own;
            }
            outputs.push(backend.take(nodes).await?);
        }
        let column_of =
            |column: u32| &job.training().columns[self.columns[column as usize].source as usize];
        let weight_unit = job.training().data.sides.weight_unit;
        let convert = |(index, &own): (usize, &Steps)| {
            let nodes = nodes[index..].iter().step_by(steps.len()).copied().collect();
            convert::to_model((&GrownTree { nodes, steps: own }, &outputs), weight_unit, column_of)
        };
        Ok(steps.iter().enumerate().map(convert).collect())
    }
}

/// A tree of several outputs takes its covers from a sketch of their gradients, and its splits too unless each output is
/// searched. Then it gets each output's own values.
pub(crate) async fn tree(
    backend: &mut impl Backend,
    job: &Job<'_>,
    mut plan: TreePlan,
    monitor: &mut Monitor,
) -> Result<Growing> {
    let (team, is_vector) = (job.team(), plan.only_output().is_none());
    plan.columns = backend.arrange(plan.columns);
    let mut outputs = Vec::new();
    if is_vector {
        backend.sketch(&job.sketch(&plan)).await?;
    }
    // A row that is drawn by one output's gradient says little of another's, so those leaves take all rows.
    let rows_of_leaves = if job.settings.sample_by_gradient { RowSampler::ALL } else { plan.rows };
    if job.settings.sample_by_gradient {
        let mut magnitudes = backend.magnitudes(&plan).await?;
        team.sum(&mut magnitudes)?;
        plan.rows = plan.rows.by_gradient(&magnitudes);
    }
    monitor.heartbeat()?;
    backend.start_tree(&plan).await?;
    let nodes = match job.settings.leaves {
        None if !job.needs_histograms() => grow_every_level(backend, monitor).await?,
        _ => best_first::grow(backend, job, &plan, monitor).await?,
    };
    if job.searches_each_output {
        backend.sketch(&job.sketch(&plan)).await?;
        backend.change_gradients(&plan).await?;
    }
    for tile in backend.tiles() {
        backend.sum_leaves(tile).await?;
        monitor.heartbeat()?;
    }
    backend.value_leaves(monitor).await?;
    if !job.settings.monotone.is_empty() {
        let mut nodes = backend.read_tree(nodes).await?;
        monotone::enforce(&mut nodes, &plan.columns);
        backend.write_tree(&nodes, None).await?;
    }
    let (steps, nodes) = backend.finish_tree().await?;
    for output in plan.outputs.clone().filter(|_| is_vector) {
        let own = TreePlan { rows: rows_of_leaves, ..plan.of_output(output) };
        backend.sum_output(&own).await?;
        backend.value_leaves(monitor).await?;
        outputs.push(backend.finish_tree().await?);
        monitor.heartbeat()?;
    }
    Ok(Growing { steps, nodes, outputs, columns: plan.columns })
}

/// Returns a bound on the number of nodes.
async fn grow_every_level(backend: &mut impl Backend, monitor: &mut Monitor) -> Result<u32> {
    let schedule = backend.schedule();
    for level in 0..schedule.depth {
        if backend.grow_subtrees(level, monitor).await? {
            break;
        }
        grow_level(backend, schedule, level, monitor).await?;
    }
    Ok(schedule.nodes())
}

pub(crate) async fn grow_level(
    backend: &mut impl Backend,
    schedule: Schedule,
    level: u32,
    monitor: &mut Monitor,
) -> Result<()> {
    let bound = schedule.extent(level);
    for pass in schedule.passes(Extent { width: backend.width(bound).await?, ..bound }) {
        split_nodes(backend, pass, monitor).await?;
    }
    Ok(())
}

pub(crate) async fn split_nodes(
    backend: &mut impl Backend,
    pass: Pass,
    monitor: &mut Monitor,
) -> Result<()> {
    build_histograms(backend, pass, monitor).await?;
    backend.split(pass).await
}

async fn build_histograms(
    backend: &mut impl Backend,
    pass: Pass,
    monitor: &mut Monitor,
) -> Result<()> {
    for tile in backend.tiles() {
        monitor.heartbeat()?;
        backend.partition(tile, pass).await?;
        monitor.heartbeat()?;
        backend.histogram(tile, pass).await?;
    }
    monitor.heartbeat()
}

/// Of the siblings from `left`, which have so many `rows`, the smaller is built and the other
/// derived. Gives both their slots.
pub(crate) fn share_slots(nodes: &mut [Node], left: usize, rows: [u64; 2]) {
    let (built, derived) = if rows[1] < rows[0] { (left + 1, left) } else { (left, left + 1) };
    let parent = nodes[left].parent;
    nodes[built].slot = parent + 1;
    nodes[derived].slot = nodes[parent as usize].slot;
    nodes[derived].derived = 1;
}

/// Copies a tile's margins, which lie output after output, to its rows of `all`.
pub(crate) fn copy_margins(margins: &[f32], tile: Tile, all: &mut ArrayViewMut2<'_, f32>) {
    for (output, margins) in margins.chunks(tile.len as usize).enumerate() {
        all.slice_mut(s![tile.range(), output]).assign(&ArrayView1::from(margins));
    }
}
