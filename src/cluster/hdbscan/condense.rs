//! The condensed tree: the hierarchy in which only parts of the least cluster size are clusters.
//!
//! Density is λ, the inverse of a distance. Nothing here recurses, since a hierarchy can be a chain.

use rayon::prelude::*;

use crate::cluster::forest::Forest;
use crate::cluster::number;
use crate::cluster::reachability::reaches;
use crate::cluster::union_find::UnionFind;
use crate::host_memory;
use crate::primitives::host::prefetch;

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

/// The two nodes that an edge merges. Those below the number of points are points.
struct Merge {
    children: [u32; 2],
    sizes: [f64; 2],
}

fn merges(forest: &Forest) -> Vec<Merge> {
    let mut sets = UnionFind::new(forest.weights.len());
    let points = (0..number(forest.weights.len())).into_par_iter();
    let mut nodes = host_memory::collect(points.zip(forest.weights.par_iter().copied()));
    let links = forest.links.iter().zip(number(forest.weights.len())..);
    // In order of weight the edges jump all over memory.
    let ahead = |at: usize| forest.links.get(at).into_iter().flat_map(|link| link.points);
    let merges = links.enumerate().map(|(at, (link, node))| {
        ahead(at + 24).for_each(|point| sets.prefetch(point));
        ahead(at + 12).for_each(|point| prefetch(&nodes[sets.prefetch_parent(point) as usize]));
        let roots = link.points.map(|point| sets.find(point));
        let [a, b] = roots.map(|root| nodes[root as usize]);
        nodes[sets.link(roots[0], roots[1]) as usize] = (node, a.1 + b.1);
        Merge { children: [a.0, b.0], sizes: [a.1, b.1] }
    });
    let mut all = host_memory::room_for(forest.links.len());
    all.extend(merges);
    all
}

impl Condensed {
    pub fn new(forest: &Forest, min_cluster_size: usize) -> Self {
        /// In place of the λ of a node that has not left its cluster.
        const STAYS: f64 = -1.0;
        let (merges, points) = (merges(forest), forest.weights.len());
        let size = merges.last().map_or(forest.weights[0], |top| top.sizes[0] + top.sizes[1]);
        let root =
            Cluster { parent: ROOT, birth: 0.0, death: 0.0, size, stability: 0.0, is_leaf: true };
        let is_large = |size: f64| reaches(size, min_cluster_size);
        let (mut clusters, mut exits) =
            (vec![root], host_memory::filled((0, STAYS), points + merges.len()));
        let leave = |cluster: &mut Cluster, lambda: f64, size: f64| {
            cluster.death = cluster.death.max(lambda);
            cluster.stability +=
                if lambda > cluster.birth { (lambda - cluster.birth) * size } else { 0.0 };
        };

        // A merge comes after those below it, so backwards is from the top down.
        for (at, (Merge { children, sizes }, link)) in
            merges.iter().zip(&forest.links).enumerate().rev()
        {
            let ahead = &merges[at.saturating_sub(16)].children;
            ahead.iter().for_each(|&child| prefetch(&exits[child as usize]));
            let (cluster, left_at) = exits[points + at];
            let (lambda, parent) = (1.0 / forest.weight(link.weight), cluster as usize);
            for (&child, &size) in children.iter().zip(sizes) {
                exits[child as usize] = if left_at != STAYS {
                    (cluster, left_at)
                } else if sizes.iter().all(|&size| is_large(size)) {
                    leave(&mut clusters[parent], lambda, size);
                    clusters[parent].is_leaf = false;
                    clusters.push(Cluster { parent, birth: lambda, size, ..root });
                    (number(clusters.len() - 1), STAYS)
                } else if is_large(size) {
                    (cluster, STAYS)
                } else {
                    leave(&mut clusters[parent], lambda, size);
                    (cluster, lambda)
                };
            }
        }
        exits.truncate(points);
        // The copies in a point that is a cluster by itself part at their core distance.
        for (point, exit) in exits.iter_mut().enumerate().filter(|(_, exit)| exit.1 == STAYS) {
            exit.1 = 1.0 / forest.weight(forest.cores[point]);
            leave(&mut clusters[exit.0 as usize], exit.1, forest.weights[point]);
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
