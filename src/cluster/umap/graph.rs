//! From nearest neighbours to the weighted graph that a map keeps.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use crate::arithmetic::{exp, float};
use crate::cluster::{Neighbors, number};
use crate::data::single;
use crate::device::tiles::{host_index, saturate};
use crate::primitives::host;
use crate::vectors::vectorised;
use crate::{Result, host_memory, random};

/// A row keeps at most so many edges, the heaviest, which bounds the work for one that is very many rows' neighbour.
pub(super) const MOST_EDGES: usize = 2048;
/// A neighbourhood's width is found to about 2^-12 of its logarithm's range, which starts at this share of its mean distance.
const BISECTIONS: u32 = 14;
const LEAST_WIDTH: f64 = 1e-3;

#[repr(C)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub(super) struct Edge {
    pub to: u32,
    /// From 0 to 1.
    pub weight: f32,
}

/// Each row's edges.
pub(super) struct Memberships {
    pub starts: Vec<u64>,
    pub edges: Vec<Edge>,
}

/// Writes how much each neighbour belongs to a row. The `nearest` do fully, and the others so much that all sum to `total`.
fn weigh(distances: &[f32], nearest: f64, total: f32, weights: &mut [f32]) {
    let apart = &distances[distances.partition_point(|&it| it == 0.0)..];
    let at = |index: usize| {
        index
            .checked_sub(1)
            .and_then(|it| apart.get(it).or(apart.last()))
            .map_or(0.0, |&it| f64::from(it))
    };
    let whole = num_traits::cast(nearest).unwrap_or(0);
    let reach = at(whole) + nearest.fract() * (at(whole + 1) - at(whole));
    let mean = distances.iter().map(|&it| f64::from(it)).sum::<f64>() / distances.len() as f64;
    let beyond = Vec::from_iter(
        distances.iter().map(|&it| single((f64::from(it) - reach).max(0.0) / mean.max(1e-300))),
    );
    let [mut low, mut high] = [LEAST_WIDTH, 1.0 / LEAST_WIDTH];
    vectorised!(for _ in 0..BISECTIONS {
        let width = (low * high).sqrt();
        let slope = single(-1.0 / width);
        weights.iter_mut().zip(&beyond).for_each(|(to, &it)| *to = exp(float(it) * slope).get());
        *if weights.iter().sum::<f32>() > total { &mut high } else { &mut low } = width;
    });
}

impl Memberships {
    /// With `are_own`, each row is a neighbour of its own beside those `found`.
    pub fn new(found: &Neighbors, nearest: f64, are_own: bool) -> Result<Self> {
        let (rows, k) = found.rows.dim();
        let total = single(libm::log2((k + usize::from(are_own)) as f64));
        let mut edges: Vec<Edge> = host_memory::zeroed("neighbours", rows * k)?;
        edges.par_chunks_mut(k).enumerate().for_each_init(
            || vec![0.0; k],
            |weights, (row, edges)| {
                weigh(
                    found.distances.row(row).to_slice().expect("a row is contiguous"),
                    nearest,
                    total,
                    weights,
                );
                for ((edge, &to), &weight) in
                    edges.iter_mut().zip(found.rows.row(row)).zip(&*weights)
                {
                    *edge = Edge { to: saturate(to), weight };
                }
            },
        );
        Ok(Self { starts: (0..=rows).map(|row| (row * k) as u64).collect(), edges })
    }

    pub fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn range(&self, row: usize) -> Range<usize> {
        host_index(self.starts[row])..host_index(self.starts[row + 1])
    }

    pub fn of(&self, row: usize) -> &[Edge] {
        &self.edges[self.range(row)]
    }

    /// The same edges, at the rows that they lead to. A race decides their order there.
    fn reversed(&self) -> Result<Self> {
        let cursors = Vec::from_iter((0..self.rows()).map(|_| AtomicU64::new(0)));
        self.edges.par_iter().for_each(|edge| _ = cursors[edge.to as usize].fetch_add(1, Relaxed));
        let starts = host::scan(cursors.iter().map(|it| it.swap(0, Relaxed)));
        let mut edges: Vec<Edge> = host_memory::zeroed("neighbours", self.edges.len())?;
        let words = host_memory::shared(bytemuck::cast_slice_mut(&mut edges));
        (0..self.rows()).into_par_iter().for_each(|row| {
            for &Edge { to, weight } in self.of(row) {
                let at =
                    host_index(starts[to as usize] + cursors[to as usize].fetch_add(1, Relaxed));
                words[2 * at].store(number(row), Relaxed);
                words[2 * at + 1].store(weight.to_bits(), Relaxed);
            }
        });
        Ok(Self { starts, edges })
    }

    /// The symmetric graph: a mix of the fuzzy union of both directions, by its `share`, and their intersection.
    pub fn joined(self, share: f64) -> Result<Self> {
        let (reversed, share) = (self.reversed()?, single(share));
        let of_rows = |rows: Range<usize>| {
            let (mut lens, mut edges, mut both) = (Vec::new(), Vec::new(), Vec::new());
            for row in rows {
                both.clear();
                both.extend(self.of(row).iter().chain(reversed.of(row)));
                both.sort_unstable_by_key(|it: &Edge| it.to);
                let mix = |pair: &[Edge]| {
                    let [a, b] = [pair[0].weight, pair.get(1).map_or(0.0, |it| it.weight)];
                    Edge {
                        to: pair[0].to,
                        weight: share * (a + b - a * b) + (1.0 - share) * (a * b),
                    }
                };
                let first = edges.len();
                edges.extend(
                    both.chunk_by(|a, b| a.to == b.to).map(mix).filter(|it| it.weight > 0.0),
                );
                if edges.len() - first > MOST_EDGES {
                    edges[first..]
                        .sort_unstable_by_key(|it| (!it.weight.to_bits(), random::mix(it.to)));
                    edges.truncate(first + MOST_EDGES);
                }
                lens.push((edges.len() - first) as u64);
            }
            (lens, edges)
        };
        let parts: Vec<(Vec<u64>, Vec<Edge>)> =
            host::ranges(self.rows(), 1 << 10).map(of_rows).collect();
        drop((self, reversed));
        let starts = host::scan(parts.iter().flat_map(|it| it.0.iter().copied()));
        let mut edges = host_memory::zeroed("neighbours", parts.iter().map(|it| it.1.len()).sum())?;
        let outs = host::split(&mut edges, parts.iter().map(|it| it.1.len()));
        outs.into_par_iter().zip(parts).for_each(|(out, part)| out.copy_from_slice(&part.1));
        Ok(Self { starts, edges })
    }

    /// Weakens the edges between unlike or unknown labels, and then joins each row fully to its best neighbour again.
    pub fn with_labels(mut self, labels: &[i64], label_weight: f64) -> Result<Self> {
        let [unknown, unlike] =
            [1.0, 2.5 / (1.0 - label_weight).max(1e-12)].map(|it| single(libm::exp(-it)));
        let lens = self.starts.windows(2).map(|it| host_index(it[1] - it[0]));
        host::split(&mut self.edges, lens).into_par_iter().zip(labels).for_each(|(edges, &own)| {
            for Edge { to, weight } in &mut *edges {
                *weight *= match labels[*to as usize] {
                    other if other < 0 || own < 0 => unknown,
                    other if other != own => unlike,
                    _ => 1.0,
                };
            }
            let most = edges.iter().map(|it| it.weight).fold(f32::MIN_POSITIVE, f32::max);
            edges.iter_mut().for_each(|it| it.weight /= most);
        });
        self.joined(1.0)
    }
}
