//! The groups of points that fall out of a cluster together, and the edges at which clusters split.
//!
//! From the lightest edge up, small components merge until one is large or meets a large one. Large ones are never
//! merged here, so all is local: each region of points goes through its own edges on one thread. A small component
//! that an edge from elsewhere reaches has to wait, and one pass over the edges that have waited ends the job.

use rayon::prelude::*;

use crate::cluster::boruvka::Link;
use crate::cluster::number;
use crate::cluster::reachability::reaches;
use crate::host_memory;

const SMALL: u32 = u32::MAX;
const WAITING: u32 = u32::MAX - 1;
/// A point that is large by itself.
const HEAVY: u32 = u32::MAX - 2;
/// The least points of a region, whose nodes stay in a core's cache, and the most regions.
const REGION: usize = 1 << 15;
const REGIONS: usize = 512;

/// A point. Only a root's other fields count.
#[derive(Clone, Copy)]
pub(super) struct Node {
    parent: u32,
    /// One of the constants; or twice the edge at which its group falls out, and one more at that edge's first end.
    state: u32,
    /// A point that stands for the leaf of the hierarchy that the group lies over.
    pub seed: u32,
    pub size: f64,
}

impl Node {
    /// The edge at which it falls out. A heavy point has none.
    pub fn edge(&self) -> Option<u32> {
        (self.state != HEAVY).then_some(self.state / 2)
    }

    /// What orders the groups of a cluster from the first to fall out to the last.
    pub fn turn(&self) -> u32 {
        if self.state == HEAVY { u32::MAX } else { HEAVY - self.state }
    }

    fn is_large(&self) -> bool {
        self.state <= HEAVY
    }
}

/// An edge's index, and its two points or seeds.
pub(super) type Crossing = (u32, [u32; 2]);

pub(super) struct Groups {
    pub nodes: Vec<Node>,
    /// The edges between two large components, lightest first, with a seed of each.
    pub splits: Vec<Crossing>,
}

/// Some consecutive points.
struct Region<'n> {
    nodes: &'n mut [Node],
    first: u32,
    min_cluster_size: usize,
    /// This edge makes the root, whatever its size.
    last_edge: u32,
    splits: Vec<Crossing>,
}

impl Region<'_> {
    fn node(&mut self, point: u32) -> &mut Node {
        &mut self.nodes[(point - self.first) as usize]
    }

    fn find(&mut self, mut point: u32) -> u32 {
        loop {
            let parent = self.node(point).parent;
            let above = self.node(parent).parent;
            if above == parent {
                return parent;
            }
            self.node(point).parent = above;
            point = above;
        }
    }

    fn join(&mut self, edge: u32, roots: [u32; 2]) {
        let [a, b] = roots.map(|root| *self.node(root));
        let (size, seed) =
            (a.size + b.size, [a, b].iter().find(|it| it.is_large()).map(|it| it.seed));
        if a.is_large() && b.is_large() {
            self.splits.push((edge, [a.seed, b.seed]));
        } else if seed.is_some() || reaches(size, self.min_cluster_size) || edge == self.last_edge {
            for (root, state) in roots.into_iter().zip([2 * edge + 1, 2 * edge]) {
                if let node = self.node(root)
                    && !node.is_large()
                {
                    (node.state, node.seed) = (state, seed.unwrap_or(roots[0]));
                }
            }
        } else {
            let [high, low] = if a.size < b.size { [roots[1], roots[0]] } else { roots };
            (self.node(low).parent, self.node(high).size) = (high, size);
        }
    }

    /// Goes through the edges that touch it, and returns those that have to wait.
    fn settle(&mut self, edges: impl Iterator<Item = Crossing>) -> Vec<Crossing> {
        let (own, mut waiting) = (self.first..self.first + number(self.nodes.len()), Vec::new());
        for (edge, points) in edges {
            let roots = points.map(|point| own.contains(&point).then(|| self.find(point)));
            if let [Some(a), Some(b)] = roots
                && [a, b].iter().all(|&root| self.node(root).state != WAITING)
            {
                self.join(edge, [a, b]);
                continue;
            }
            for root in roots.into_iter().flatten() {
                self.node(root).state = self.node(root).state.min(WAITING);
            }
            waiting.extend(roots[0].map(|_| (edge, points)));
        }
        waiting
    }
}

impl Groups {
    pub fn new(links: &[Link<f64>], weights: &[f64], min_cluster_size: usize) -> Self {
        let region = weights.len().div_ceil(REGIONS).next_power_of_two().max(REGION);
        Self::by_regions(links, weights, min_cluster_size, region.ilog2())
    }

    fn by_regions(
        links: &[Link<f64>],
        weights: &[f64],
        min_cluster_size: usize,
        shift: u32,
    ) -> Self {
        const PIECE: usize = 1 << 17;
        let node = |(point, &size): (usize, &f64)| {
            let is_heavy = reaches(size, min_cluster_size) || links.is_empty();
            let (point, state) = (number(point), if is_heavy { HEAVY } else { SMALL });
            Node { parent: point, state, seed: point, size }
        };
        let mut nodes = host_memory::collect(weights.par_iter().enumerate().map(node));
        let (regions, last_edge) =
            (weights.len().div_ceil(1 << shift), number(links.len().saturating_sub(1)));
        let deal = |(piece, links): (usize, &[Link<f64>])| {
            let mut dealt = vec![Vec::new(); regions];
            for (&Link { points, .. }, edge) in links.iter().zip(number(piece * PIECE)..) {
                let [a, b] = points.map(|point| (point >> shift) as usize);
                dealt[a].push((edge, points));
                dealt[b].extend((a != b).then_some((edge, points)));
            }
            dealt
        };
        let dealt: Vec<_> = links.par_chunks(PIECE).enumerate().map(deal).collect();
        let settle = |(at, nodes): (usize, &mut [Node])| {
            let (first, splits) = (number(at << shift), Vec::new());
            let mut region = Region { nodes, first, min_cluster_size, last_edge, splits };
            (region.settle(dealt.iter().flat_map(|it| &it[at]).copied()), region.splits)
        };
        let (waiting, splits): (Vec<_>, Vec<_>) =
            nodes.par_chunks_mut(1 << shift).enumerate().map(settle).unzip();
        drop(dealt);

        let (mut waiting, splits) = (waiting.concat(), splits.concat());
        waiting.par_sort_unstable_by_key(|it| it.0);
        let mut all = Region { nodes: &mut nodes, first: 0, min_cluster_size, last_edge, splits };
        for (edge, points) in waiting {
            let roots = points.map(|point| all.find(point));
            all.join(edge, roots);
        }
        let mut splits = all.splits;
        splits.par_sort_unstable_by_key(|it| it.0);
        Self { nodes, splits }
    }

    /// The point that stands for a point's group.
    pub fn root_of(&self, mut point: usize) -> usize {
        while self.nodes[point].parent as usize != point {
            point = self.nodes[point].parent as usize;
        }
        point
    }
}

#[cfg(test)]
mod tests {
    use super::{Groups, Link};
    use crate::random::mix;

    #[test]
    fn no_size_of_the_regions_changes_a_group() {
        let mut ends = Vec::from_iter((1..3000).map(|it| [it - 1 - mix(it) % it.min(6), it]));
        ends.sort_by_key(|it| mix(it[1] + 5000));
        let link = |points| Link { weight: 0.0, distance: 0.0, points };
        let links = Vec::from_iter(ends.into_iter().map(link));
        let weights =
            Vec::from_iter((0..3000).map(|it| [0.3, 1.0, 1.0, 7.0][mix(it) as usize % 4]));
        for size in [2, 6, 40, 5000, 99_999] {
            let found = |shift| {
                let groups = Groups::by_regions(&links, &weights, size, shift);
                let group = |point| groups.nodes[groups.root_of(point)];
                let all = (0..3000).map(group).map(|it| (it.state, it.seed, it.size));
                (Vec::from_iter(all), groups.splits)
            };
            assert!([0, 3, 7].into_iter().all(|shift| found(shift) == found(12)), "{size}");
        }
    }
}
