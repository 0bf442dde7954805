//! Chooses the clusters of a condensed tree that become the result.

use super::condense::{Cluster, ROOT};
use super::{Choice, Selection};
use crate::cluster::reachability::reaches;

/// For each cluster, the chosen one that it is or lies under.
pub(super) fn select(clusters: &[Cluster], choice: &Choice) -> Vec<Option<usize>> {
    let may_be_root =
        choice.allow_single_cluster && reaches(clusters[ROOT].size, choice.min_cluster_size);
    let mut chosen: Vec<_> = match choice.selection {
        Selection::Leaf => clusters.iter().map(|cluster| cluster.is_leaf).collect(),
        Selection::ExcessOfMass => beat_their_children(clusters, choice.max_cluster_size),
    };
    chosen[ROOT] &= may_be_root;
    let owners = topmost(clusters, &chosen);

    // One that was born too near its sibling gives way to the first above it that was not.
    let epsilon = choice.cluster_selection_epsilon;
    let mut stand_ins = vec![ROOT; clusters.len()];
    for (at, cluster) in clusters.iter().enumerate().skip(1) {
        let is_top = cluster.parent == ROOT && !may_be_root;
        stand_ins[at] =
            if 1.0 / cluster.birth > epsilon || is_top { at } else { stand_ins[cluster.parent] };
        if owners[at] == Some(at) && 1.0 / cluster.birth < epsilon {
            chosen[stand_ins[at]] = true;
        }
    }
    topmost(clusters, &chosen)
}

/// For each cluster, whether it is at least as stable as the best choice under it.
fn beat_their_children(clusters: &[Cluster], max_cluster_size: Option<usize>) -> Vec<bool> {
    let (mut below, mut wins) = (vec![0.0; clusters.len()], vec![false; clusters.len()]);
    for (at, cluster) in clusters.iter().enumerate().rev() {
        wins[at] = cluster.stability >= below[at]
            && max_cluster_size.is_none_or(|most| cluster.size <= most as f64);
        below[cluster.parent] += if wins[at] { cluster.stability } else { below[at] };
    }
    wins
}

fn topmost(clusters: &[Cluster], chosen: &[bool]) -> Vec<Option<usize>> {
    let mut owners = vec![None; clusters.len()];
    for (at, cluster) in clusters.iter().enumerate() {
        owners[at] = owners[cluster.parent].or(chosen[at].then_some(at));
    }
    owners
}
