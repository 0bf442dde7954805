//! The condensed tree: the hierarchy in which only parts of the least cluster size are clusters.
//!
//! Density is λ, the inverse of a distance. Nothing here recurses, since a hierarchy can be a chain.

use rayon::prelude::*;

use super::groups::{Crossing, Groups};
use crate::cluster::forest::Forest;
use crate::cluster::number;
use crate::cluster::real::pair;
use crate::cluster::union_find::UnionFind;
use crate::host_memory;

pub(super) const ROOT: usize = 0;

/// A cluster's number is above its parent's.
#[derive(Clone, Copy)]
pub(super) struct Cluster {
    pub parent: usize,
    /// The λ at which it parts from its sibling.
    pub birth: f64,
    /// The greatest λ at which a point or a child leaves it.
    pub death: f64,
    pub size: f64,
    /// The sum, over its points, of the λ that each stays for.
    pub stability: f64,
    pub is_leaf: bool,
}

#[derive(Clone)]
pub(super) struct Condensed {
    pub clusters: Vec<Cluster>,
    /// For each point, the last cluster that it is in, and the λ at which it leaves.
    pub exits: Vec<(u32, f64)>,
}

/// Where a cluster hangs.
#[derive(Clone, Copy)]
struct Ancestry {
    /// The edge at which it parts from its sibling.
    edge: u32,
    parent: u32,
    /// An ancestor, so far up that any other is a logarithm of steps away (Myers, 1983).
    jump: u32,
    depth: u32,
}

/// The clusters, numbered from the heaviest split down.
struct Skeleton {
    clusters: Vec<Ancestry>,
    /// The seeds, ascending, and the leaf of each.
    seeds: Vec<u32>,
    leaves: Vec<u32>,
}

impl Skeleton {
    fn new(splits: &[Crossing]) -> Self {
        let mut seeds = Vec::from_iter(splits.iter().flat_map(|it| it.1));
        seeds.par_sort_unstable();
        seeds.dedup();
        let index_of = |seed: u32| number(seeds.partition_point(|&it| it < seed));
        let ends: Vec<_> = splits.par_iter().map(|it| it.1.map(index_of)).collect();
        // The nodes are the seeds, and then the splits.
        let (mut sets, mut tops) =
            (UnionFind::new(seeds.len()), Vec::from_iter(0..number(seeds.len())));
        let children =
            Vec::from_iter(ends.iter().zip(number(seeds.len())..).map(|(ends, node)| {
                let roots = ends.map(|end| sets.find(end));
                let children = roots.map(|root| tops[root as usize]);
                tops[sets.link(roots[0], roots[1]) as usize] = node;
                children
            }));
        let mut clusters = vec![Ancestry { edge: u32::MAX, parent: 0, jump: 0, depth: 0 }];
        let mut numbers = vec![0; seeds.len() + splits.len().max(1)];
        for (at, (&(edge, _), children)) in splits.iter().zip(children).enumerate().rev() {
            let parent = numbers[seeds.len() + at];
            let above = clusters[parent as usize];
            let far = clusters[above.jump as usize];
            let is_even = above.depth + clusters[far.jump as usize].depth == 2 * far.depth;
            let jump = if is_even { far.jump } else { parent };
            for child in children {
                numbers[child as usize] = number(clusters.len());
                clusters.push(Ancestry { edge, parent, jump, depth: above.depth + 1 });
            }
        }
        Self { clusters, seeds, leaves: numbers }
    }

    /// The cluster over a seed that an edge is in.
    fn cluster_at(&self, seed: u32, edge: u32) -> u32 {
        let mut cluster = self.leaves[self.seeds.partition_point(|&it| it < seed)];
        while let own = self.clusters[cluster as usize]
            && own.edge < edge
        {
            let is_below = self.clusters[own.jump as usize].edge < edge;
            cluster = if is_below { own.jump } else { own.parent };
        }
        cluster
    }
}

impl Cluster {
    fn lose(&mut self, lambda: f64, size: f64) {
        self.death = self.death.max(lambda);
        self.stability += if lambda > self.birth { (lambda - self.birth) * size } else { 0.0 };
    }
}

impl Condensed {
    pub fn new(forest: &Forest, min_cluster_size: usize) -> Self {
        let groups = Groups::new(&forest.links, &forest.weights, min_cluster_size);
        let (skeleton, points) = (Skeleton::new(&groups.splits), groups.nodes.len());
        let lambda_at = |edge: u32| 1.0 / forest.weight(forest.links[edge as usize].weight);
        let exit = |point: usize| {
            let group = groups.nodes[groups.root_of(point)];
            // The copies in a point that is a cluster by itself part at their core distance.
            let lambda =
                group.edge().map_or_else(|| 1.0 / forest.weight(forest.cores[point]), lambda_at);
            (skeleton.cluster_at(group.seed, group.edge().unwrap_or(0)), lambda)
        };
        let exits = host_memory::collect((0..points).into_par_iter().map(exit));
        let cluster = |it: &Ancestry| Cluster {
            parent: it.parent as usize,
            birth: if it.depth == 0 { 0.0 } else { lambda_at(it.edge) },
            death: 0.0,
            size: 0.0,
            stability: 0.0,
            is_leaf: true,
        };
        let mut clusters = host_memory::collect(skeleton.clusters.par_iter().map(cluster));

        // Sums are taken in the order of the edges, which no order of the points changes.
        let is_root = |&point: &usize| groups.root_of(point) == point;
        let fall = |point: usize| {
            let (group, (cluster, lambda)) = (groups.nodes[point], exits[point]);
            (
                if is_root(&point) { pair(cluster, group.turn()) } else { u64::MAX },
                lambda,
                group.size,
            )
        };
        let mut falls = host_memory::collect((0..points).into_par_iter().map(fall));
        falls.par_sort_unstable_by_key(|it| it.0);
        clusters.par_iter_mut().enumerate().for_each(|(at, cluster)| {
            let own = &falls[falls.partition_point(|it| it.0 < pair(number(at), 0))..];
            for &(_, lambda, size) in own.iter().take_while(|it| it.0 >> 32 == at as u64) {
                cluster.lose(lambda, size);
                cluster.size += size;
            }
        });
        for first in (1..clusters.len()).step_by(2).rev() {
            for Cluster { parent, birth, size, .. } in [clusters[first], clusters[first + 1]] {
                let parent = &mut clusters[parent];
                parent.lose(birth, size);
                (parent.size, parent.is_leaf) = (parent.size + size, false);
            }
        }
        Self { clusters, exits }
    }

    /// For each cluster, the greatest finite λ in it or under it.
    pub fn peaks(&self) -> Vec<f64> {
        let mut peaks: Vec<_> = self
            .clusters
            .iter()
            .map(|it| if it.birth.is_finite() { it.birth } else { 0.0 })
            .collect();
        for &(cluster, lambda) in self.exits.iter().filter(|exit| exit.1.is_finite()) {
            peaks[cluster as usize] = peaks[cluster as usize].max(lambda);
        }
        for (at, cluster) in self.clusters.iter().enumerate().rev() {
            peaks[cluster.parent] = peaks[cluster.parent].max(peaks[at]);
        }
        peaks
    }
}
