//! Leaf-wise growth, in as many passes as the tree is deep.
//!
//! The tree is the one that always makes the best split next, up to a limit. More candidates can
//! only push a split later in that order. So a level keeps just the splits that are within the limit
//! among all found so far, and those that deeper ones have pushed out are pruned at the end.
//!
//! Workers grow every tree this way, limit or none, since they must number its nodes alike. So does a joint search.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::backend::Backend;
use super::node::{Level, Node};
use super::schedule::Extent;
use super::{joint, share_slots, split_nodes};
use crate::Result;
use crate::boost::job::columns::ColumnShape;
use crate::boost::job::scouts::Scouts;
use crate::boost::job::{Job, TreePlan};
use crate::device::tiles::narrow;
use crate::progress::Monitor;

/// Returns the number of nodes, pruned ones included.
pub(super) async fn grow(
    backend: &mut impl Backend,
    job: &Job<'_>,
    plan: &TreePlan,
    monitor: &mut Monitor,
) -> Result<u32> {
    let (schedule, leaves) = (backend.schedule(), job.settings.leaves.unwrap_or(u32::MAX));
    let mut scouts = job.scouts.as_ref().map(|it| (it, vec![0; it.rows().len()]));
    let mut extent = Extent { level: 0, width: 1, above: 0, through: 1 };
    loop {
        let mut nodes = if job.searches_jointly() {
            joint::split_level(backend, (job, plan), extent, monitor).await?
        } else {
            for pass in schedule.passes(extent) {
                split_nodes(backend, pass, monitor).await?;
            }
            backend.read_tree(extent.through + 2 * extent.width).await?
        };
        let chosen = choose(&nodes, leaves - 1);
        let children = nodes.split_off(extent.through as usize);
        // The children are numbered anew, in the order of their parents, so that no race breaks a tie.
        for parent in extent.above as usize..extent.through as usize {
            let left = std::mem::take(&mut nodes[parent].left);
            if chosen[parent] {
                nodes[parent].left = narrow("nodes", nodes.len())?;
                nodes.extend(&children[(left - extent.through) as usize..][..2]);
            }
        }
        let (above, through) = (extent.through, narrow("nodes", nodes.len())?);
        extent = Extent { level: extent.level + 1, width: through - above, above, through };
        if extent.width == 0 || extent.level == schedule.depth {
            prune(&mut nodes, &chosen);
            return backend.write_tree(&nodes, None).await.map(|()| through);
        }
        if let Some((scouts, places)) = scouts.as_mut().filter(|_| schedule.subtracts(extent)) {
            let rows = descend(scouts, places, &nodes, &plan.columns);
            for left in (above as usize..nodes.len()).step_by(2) {
                share_slots(&mut nodes, left, [rows[left], rows[left + 1]]);
            }
        }
        backend.write_tree(&nodes, Some((extent.level, Level::new(above, extent.width)))).await?;
    }
}

/// Moves each scout from its node in `places` down one split, and counts them in each node.
fn descend(
    scouts: &Scouts,
    places: &mut [u32],
    nodes: &[Node],
    columns: &[ColumnShape],
) -> Vec<u64> {
    let mut rows = vec![0; nodes.len()];
    for (bins, place) in scouts.rows().zip(places) {
        let node = &nodes[*place as usize];
        if node.left != 0 {
            let bin = bins[columns[node.column as usize].source as usize];
            *place = node.left + u32::from(!node.goes_left(bin.into()));
        }
        rows[*place as usize] += 1;
    }
    rows
}

/// Whether each node's split is among the first `splits`. Of equal gains, the earlier node wins.
fn choose(nodes: &[Node], splits: u32) -> Vec<bool> {
    let candidate = |node: u32| {
        let Node { left, gain, .. } = nodes[node as usize];
        (left != 0).then_some((gain.to_bits(), Reverse(node)))
    };
    let (mut chosen, mut queue) = (vec![false; nodes.len()], BinaryHeap::from_iter(candidate(0)));
    for _ in 0..splits {
        let Some((_, Reverse(node))) = queue.pop() else { break };
        chosen[node as usize] = true;
        let left = nodes[node as usize].left;
        queue.extend([left, left + 1].into_iter().filter_map(candidate));
    }
    chosen
}

/// Rows have already gone down the splits that are undone, so the nodes below forward them.
fn prune(nodes: &mut [Node], chosen: &[bool]) {
    for (number, node) in (0..).zip(0..nodes.len()) {
        let Node { left, forward, .. } = nodes[node];
        if left != 0 && !chosen[node] {
            nodes[node].left = 0;
            for child in &mut nodes[left as usize..][..2] {
                child.forward = if forward == 0 { number + 1 } else { forward };
            }
        }
    }
}
