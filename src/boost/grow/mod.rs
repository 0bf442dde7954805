//! Grows one tree, on either back end.

pub(crate) mod backend;
mod best_first;
pub(crate) mod convert;
pub(crate) mod memory_plan;
mod monotone;
pub(crate) mod node;
pub(crate) mod routes;
pub(crate) mod schedule;

use std::sync::Arc;

use ndarray::{ArrayView1, ArrayViewMut2, s};

use crate::Result;
use crate::boost::job::columns::ColumnShape;
use crate::boost::job::{Job, TreePlan};
use crate::boost::loss::quantize::Steps;
use crate::boost::model::tree::Tree;
use crate::device::tiles::Tile;
use crate::progress::Monitor;
use backend::{Backend, Later};
use node::{GrownTree, Node};
use schedule::{Extent, Pass, Schedule};

/// A tree that may still be on its way to the host.
pub(crate) struct Growing {
    pub steps: Later<Steps>,
    pub nodes: Later<Node>,
    columns: Arc<[ColumnShape]>,
}

impl Growing {
    pub async fn take(self, backend: &mut impl Backend, job: &Job<'_>) -> Result<Tree> {
        let (steps, nodes) = (backend.take(self.steps).await?[0], backend.take(self.nodes).await?);
        let column_of =
            |column: u32| &job.training().columns[self.columns[column as usize].source as usize];
        let weight_unit = job.training().data.sides.weight_unit;
        Ok(convert::to_model(&GrownTree { nodes, steps }, weight_unit, column_of))
    }
}

pub(crate) async fn tree(
    backend: &mut impl Backend,
    job: &Job<'_>,
    mut plan: TreePlan,
    monitor: &mut Monitor,
) -> Result<Growing> {
    let team = job.team();
    plan.columns = backend.arrange(plan.columns);
    if job.settings.sample_by_gradient {
        let mut magnitudes = backend.magnitudes(&plan).await?;
        team.sum(&mut magnitudes)?;
        plan.rows = plan.rows.by_gradient(&magnitudes);
    }
    monitor.heartbeat()?;
    backend.start_tree(&plan).await?;
    let nodes = match job.settings.leaves {
        None if !team.is_spread() => grow_every_level(backend, monitor).await?,
        _ => best_first::grow(backend, job, &plan.columns, monitor).await?,
    };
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
    Ok(Growing { steps, nodes, columns: plan.columns })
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
    for tile in backend.tiles() {
        monitor.heartbeat()?;
        backend.partition(tile, pass).await?;
        monitor.heartbeat()?;
        backend.histogram(tile, pass).await?;
    }
    monitor.heartbeat()?;
    backend.split(pass).await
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
