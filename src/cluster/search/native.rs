//! The search on the host's cores. A leaf's points are the lanes of a vector, so each distance is
//! still one sum in one order, whatever the processor.

use std::collections::BinaryHeap;

use rayon::prelude::*;

use super::products::{Centred, Products};
use super::{Deliver, FEW_DIMS, Hit, Marks, NAME, Queries, Tag, Wish};
use crate::Result;
use crate::cluster::distance::Norm;
use crate::cluster::number;
use crate::cluster::real::Real;
use crate::cluster::space::{Extent, LEAF, Space};
use crate::device::job::Job;
use crate::device::tiles::host_index;
use crate::host_memory::Store;
use crate::progress::Monitor;
use crate::threads::Threads;

/// In many dimensions this many queries walk the tree together, so that a leaf is loaded once.
const PACKET: usize = 96;
/// A box's distance is summed in another order than a point's, and so is shrunk by more than the
/// roundings of 4,096 terms can differ.
const SHRINK: f64 = 0.999;

pub(super) fn least_bytes<T>(k: usize) -> u64 {
    (PACKET * k * size_of::<Hit<T>>()) as u64
}

/// So few that the job can be cancelled between them.
pub(super) fn queries_at_once(threads: &Threads, dims: usize, k: usize) -> usize {
    threads.count() * if dims <= FEW_DIMS { (1 << 18) / k.max(8) } else { 4 * PACKET }.max(1)
}

pub(super) struct NativeSearch<T> {
    norm: Norm,
    boxes: Store<Extent<T>>,
    /// In many dimensions, if the norm has products.
    products: Option<Products<T>>,
    /// The nodes' marks, and their edition.
    nodes: Vec<Tag<T>>,
    edition: Option<usize>,
}

struct Query<T: Real> {
    coordinates: Vec<T>,
    /// Empty unless there are products.
    centred: Centred<T>,
    wish: Wish<T>,
    heap: BinaryHeap<T::Entry>,
    worst: T::Entry,
}

impl<T: Real> Query<T> {
    /// No point at a greater raw distance is wanted.
    #[inline(always)]
    fn reach(&self) -> T {
        let [weight, distance] = T::weight_and_distance(T::length_and_point(self.worst).0);
        // Where the query's own core distance is the weight, only a nearer point can do better.
        if weight == self.wish.core { weight.min(distance) } else { weight }
    }
}

struct Walk<'a, T, const NORM: usize> {
    search: &'a NativeSearch<T>,
    space: &'a Space<T>,
    marks: Marks<'a, T>,
}

impl<T: Real, const NORM: usize> Walk<'_, T, NORM> {
    /// No point under the node gives a better entry.
    #[inline(always)]
    fn best_under(&self, node: usize, query: &Query<T>) -> T::Entry {
        let extents =
            &self.search.boxes[node * query.coordinates.len()..][..query.coordinates.len()];
        let gap_term = |(&[low, high], &at): (&Extent<T>, &T)| {
            let nearest = if at < low { low } else { at };
            Norm::ALL[NORM].term(at - if nearest > high { high } else { nearest })
        };
        let (extents, coordinates) = (extents.as_chunks::<8>(), query.coordinates.as_chunks::<8>());
        let mut sum =
            extents.1.iter().zip(coordinates.1).map(gap_term).fold(T::zero(), |a, b| a + b);
        if !extents.0.is_empty() {
            let mut sums = [T::zero(); 8];
            for (extents, coordinates) in extents.0.iter().zip(coordinates.0) {
                for lane in 0..8 {
                    sums[lane] += gap_term((&extents[lane], &coordinates[lane]));
                }
            }
            sum += sums[1..].iter().fold(sums[0], |a, &b| a + b);
        }
        query.wish.entry(self.search.nodes[node], sum * T::rounded(SHRINK), 0)
    }

    #[inline(always)]
    fn visit(&self, leaf: usize, query: &mut Query<T>) {
        let space = self.space;
        let (lines, mut sums) = (
            space.coordinates[leaf * LEAF * space.dims..].as_chunks::<LEAF>().0,
            [T::zero(); LEAF],
        );
        for (line, &at) in lines.iter().zip(&query.coordinates) {
            for index in 0..LEAF {
                sums[index] += Norm::ALL[NORM].term(at - line[index]);
            }
        }
        let [limit, _] = T::weight_and_distance(T::length_and_point(query.worst).0);
        let mut near =
            (0..LEAF).fold(0_u32, |near, index| near | u32::from(sums[index] <= limit) << index);
        while near != 0 {
            let index = near.trailing_zeros() as usize;
            let point = leaf * LEAF + index;
            near &= near - 1;
            let entry = query.wish.entry(self.marks.of(space, point), sums[index], number(point));
            if entry < query.worst {
                query.heap.peek_mut().into_iter().for_each(|mut worst| *worst = entry);
                query.worst = query.heap.peek().copied().unwrap_or_default();
            }
        }
    }

    /// Walks the tree for a packet, first to the child that suits its first query.
    #[inline(always)]
    fn walk(&self, queries: &mut [Query<T>]) {
        let (leaves, alone) = (self.space.leaves(), queries.len() == 1);
        let (mut stack, mut chosen) = (Vec::with_capacity(32), Vec::new());
        stack.push((1, T::Entry::default()));
        while let Some((node, best)) = stack.pop() {
            let wants = |query: &Query<T>| {
                (if alone { best } else { self.best_under(node, query) }) < query.worst
            };
            if let Some(products) = self.search.products.as_ref().filter(|_| node >= leaves) {
                chosen.clear();
                for (at, query) in queries.iter().enumerate() {
                    chosen.extend(wants(query).then_some(at));
                }
                let own = |at: usize| (&queries[at].centred, queries[at].reach());
                products.sift(self.space, node - leaves, &mut chosen, own);
                for &at in &chosen {
                    self.visit(node - leaves, &mut queries[at]);
                }
            } else if node >= leaves {
                for query in queries.iter_mut() {
                    if wants(query) {
                        self.visit(node - leaves, query);
                    }
                }
            } else if queries.iter().any(wants) {
                let (left, right) = (
                    self.best_under(2 * node, &queries[0]),
                    self.best_under(2 * node + 1, &queries[0]),
                );
                let children = [(2 * node, left), (2 * node + 1, right)];
                stack.extend([
                    children[usize::from(left <= right)],
                    children[usize::from(left > right)],
                ]);
            }
        }
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn walk_with_avx2(&self, queries: &mut [Query<T>]) {
        self.walk(queries);
    }

    fn run(&self, queries: &mut [Query<T>]) {
        #[cfg(target_arch = "x86_64")]
        if std::arch::is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has AVX2.
            return unsafe { self.walk_with_avx2(queries) };
        }
        self.walk(queries);
    }
}

impl<T: Real> NativeSearch<T> {
    pub fn new(space: &Space<T>, norm: Norm) -> Result<Self> {
        let products = (space.dims > FEW_DIMS && norm.has_products()).then(|| Products::of(space));
        Ok(Self { norm, boxes: space.boxes()?, products, nodes: Vec::new(), edition: None })
    }

    /// Gets ready to find points with these marks.
    pub fn mark(&mut self, space: &Space<T>, marks: Marks<'_, T>) {
        if marks.edition.is_none() || marks.edition != self.edition {
            (self.nodes, self.edition) = (marks.of_nodes(space), marks.edition);
        }
    }

    pub fn run(
        &mut self,
        job: &Job<'_>,
        (space, marks): (&Space<T>, Marks<'_, T>),
        queries: Queries<'_, T>,
        k: usize,
        monitor: &mut Monitor,
        deliver: Deliver<'_, T>,
    ) -> Result<()> {
        let threads = job.device.threads();
        threads.run(|| self.mark(space, marks));
        let fitting = host_index(job.device.budget().available()) / (k * size_of::<Hit<T>>());
        let tile = queries_at_once(threads, space.dims, k)
            .min(fitting)
            .min(host_index(job.device.limits().tile_rows))
            .min(queries.len())
            .max(1);
        let _scratch = job.reserve(NAME, (tile * k * size_of::<Hit<T>>()) as u64)?;
        let mut hits = bytemuck::zeroed_vec(tile * k);
        for first in (0..queries.len()).step_by(tile) {
            let range = first..queries.len().min(first + tile);
            let hits = &mut hits[..range.len() * k];
            threads.run(|| self.find((space, marks), queries, first, k, hits));
            deliver(monitor, range, hits)?;
        }
        Ok(())
    }

    /// Fills `hits` with k for each query from `first` on.
    pub fn find(
        &self,
        (space, marks): (&Space<T>, Marks<'_, T>),
        queries: Queries<'_, T>,
        first: usize,
        k: usize,
        hits: &mut [Hit<T>],
    ) {
        let share = (hits.len() / k).div_ceil(rayon::current_num_threads());
        let packet = if space.dims <= FEW_DIMS { 1 } else { share.clamp(1, PACKET) };
        let search = |states: &mut Vec<Query<T>>, (at, hits): (usize, &mut [Hit<T>])| {
            let blank = || Query {
                coordinates: Vec::new(),
                centred: Centred::empty(),
                wish: Wish::outsider(),
                heap: BinaryHeap::new(),
                worst: T::Entry::default(),
            };
            states.resize_with(hits.len() / k, blank);
            for (query, state) in (first + at * packet..).zip(states.iter_mut()) {
                state.coordinates.clear();
                state.coordinates.extend(queries.space.point(queries.point(query)));
                if let Some(products) = &self.products {
                    state.centred = products.centred(&state.coordinates);
                }
                state.wish = (queries.wish)(queries.point(query));
                state.worst = state.wish.nothing();
                state.heap.extend(std::iter::repeat_n(state.worst, k));
            }
            match self.norm {
                Norm::Magnitudes => {
                    Walk::<T, { Norm::Magnitudes as usize }> { search: self, space, marks }
                        .run(states)
                }
                Norm::Squares => {
                    Walk::<T, { Norm::Squares as usize }> { search: self, space, marks }.run(states)
                }
            }
            for (state, hits) in states.iter_mut().zip(hits.chunks_mut(k)) {
                let mut entries = std::mem::take(&mut state.heap).into_vec();
                entries.sort_unstable();
                hits.iter_mut()
                    .zip(entries.drain(..))
                    .for_each(|(hit, entry)| *hit = Hit::of(entry));
                state.heap = entries.into();
            }
        };
        hits.par_chunks_mut(packet * k).enumerate().for_each_init(Vec::new, search);
    }
}
