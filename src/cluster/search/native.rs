//! The search on the host's cores. A leaf's points are the lanes of a vector, so each distance is
//! still one sum in one order, whatever the processor.

use std::collections::BinaryHeap;

use rayon::prelude::*;

use super::{Deliver, FEW_DIMS, Hit, Mark, Marks, NAME, NONE, Queries};
use crate::Result;
use crate::cluster::number;
use crate::cluster::space::{Extent, LEAF, Space};
use crate::device::job::Job;
use crate::device::tiles::host_index;
use crate::progress::Monitor;

/// In many dimensions this many queries walk the tree together, so that a leaf is loaded once.
const PACKET: usize = 32;
/// A box's distance is summed in another order than a point's, and so is shrunk by more than the
/// roundings of 4,096 terms can differ.
const SHRINK: f32 = 0.999;

pub(super) fn least_bytes(k: usize) -> u64 {
    (PACKET * k * size_of::<Hit>()) as u64
}

pub(super) struct NativeSearch<'s> {
    space: &'s Space,
    manhattan: bool,
    boxes: Vec<Extent>,
}

/// The bits of the weight and the distance, the row, and the point, from the top.
type Entry = u128;

struct Query {
    coordinates: Vec<f32>,
    own: Mark,
    heap: BinaryHeap<Entry>,
    worst: Entry,
}

impl Query {
    #[inline(always)]
    fn entry(&self, mark: Mark, distance: f32, point: u32) -> Entry {
        let weight = distance.to_bits().max(self.own.core).max(mark.core);
        let weight = if mark.component == self.own.component { NONE } else { weight };
        [weight, distance.to_bits(), mark.row, point]
            .into_iter()
            .fold(0, |entry, word| entry << 32 | u128::from(word))
    }
}

struct Walk<'a, const MANHATTAN: bool> {
    search: &'a NativeSearch<'a>,
    marks: Marks<'a>,
    nodes: &'a [Mark],
}

impl<const MANHATTAN: bool> Walk<'_, MANHATTAN> {
    #[inline(always)]
    fn term(gap: f32) -> f32 {
        if MANHATTAN { gap.abs() } else { gap * gap }
    }

    /// No point under the node gives a better entry.
    #[inline(always)]
    fn best_under(&self, node: usize, query: &Query) -> Entry {
        let extents =
            &self.search.boxes[node * query.coordinates.len()..][..query.coordinates.len()];
        let term = |(&[low, high], &at): (&Extent, &f32)| {
            let nearest = if at < low { low } else { at };
            Self::term(at - if nearest > high { high } else { nearest })
        };
        let (extents, coordinates) = (extents.as_chunks::<8>(), query.coordinates.as_chunks::<8>());
        let mut sum = extents.1.iter().zip(coordinates.1).map(term).fold(0.0, |a, b| a + b);
        if !extents.0.is_empty() {
            let mut sums = [0.0; 8];
            for (extents, coordinates) in extents.0.iter().zip(coordinates.0) {
                (0..8).for_each(|lane| sums[lane] += term((&extents[lane], &coordinates[lane])));
            }
            sum += sums.iter().sum::<f32>();
        }
        query.entry(self.nodes[node], sum * SHRINK, 0)
    }

    #[inline(always)]
    fn visit(&self, leaf: usize, query: &mut Query) {
        let space = self.search.space;
        let (lines, mut sums) =
            (space.coordinates[leaf * LEAF * space.dims..].as_chunks::<LEAF>().0, [0.0; LEAF]);
        for (line, at) in lines.iter().zip(&query.coordinates) {
            (0..LEAF).for_each(|place| sums[place] += Self::term(at - line[place]));
        }
        let limit = f32::from_bits(u32::try_from(query.worst >> 96).unwrap_or(NONE));
        let mut near =
            (0..LEAF).fold(0_u32, |near, place| near | u32::from(sums[place] <= limit) << place);
        while near != 0 {
            let place = near.trailing_zeros() as usize;
            let point = leaf * LEAF + place;
            near &= near - 1;
            let entry = query.entry(self.marks.of(space, point), sums[place], number(point));
            if entry < query.worst {
                query.heap.peek_mut().into_iter().for_each(|mut worst| *worst = entry);
                query.worst = query.heap.peek().copied().unwrap_or(0);
            }
        }
    }

    /// Walks the tree for a packet, first to the child that suits its first query.
    #[inline(always)]
    fn walk(&self, queries: &mut [Query]) {
        let (leaves, alone) = (self.search.space.leaves(), queries.len() == 1);
        let mut stack = Vec::with_capacity(32);
        stack.push((1, 0));
        while let Some((node, best)) = stack.pop() {
            let wants = |query: &Query| {
                (if alone { best } else { self.best_under(node, query) }) < query.worst
            };
            if node >= leaves {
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
    fn walk_with_avx2(&self, queries: &mut [Query]) {
        self.walk(queries);
    }

    fn run(&self, queries: &mut [Query]) {
        #[cfg(target_arch = "x86_64")]
        if std::arch::is_x86_feature_detected!("avx2") {
            // SAFETY: the processor has AVX2.
            return unsafe { self.walk_with_avx2(queries) };
        }
        self.walk(queries);
    }
}

impl<'s> NativeSearch<'s> {
    pub fn new(space: &'s Space, manhattan: bool) -> Self {
        Self { space, manhattan, boxes: space.boxes() }
    }

    pub fn run(
        &self,
        job: &Job<'_>,
        marks: Marks<'_>,
        queries: Queries<'_>,
        k: usize,
        monitor: &mut Monitor,
        deliver: Deliver<'_>,
    ) -> Result<()> {
        let (threads, few) = (job.device.threads(), self.space.dims <= FEW_DIMS);
        let nodes = threads.run(|| marks.of_nodes(self.space));
        // A tile is short enough for the job to be cancelled.
        let most = threads.count() * if few { (1 << 18) / k.max(8) } else { 4 * PACKET };
        let fitting = host_index(job.device.budget().available()) / (k * size_of::<Hit>());
        let tile = most
            .min(fitting)
            .min(host_index(job.device.limits().tile_rows))
            .min(queries.len())
            .max(1);
        let _scratch = job.reserve(NAME, (tile * k * size_of::<Hit>()) as u64)?;
        let mut hits = vec![Hit { distance: 0.0, point: NONE }; tile * k];
        let packet = if few { 1 } else { PACKET };
        for first in (0..queries.len()).step_by(tile) {
            let range = first..queries.len().min(first + tile);
            let hits = &mut hits[..range.len() * k];
            let search = |states: &mut Vec<Query>, (at, hits): (usize, &mut [Hit])| {
                let blank = || Query {
                    coordinates: Vec::new(),
                    own: Mark::PADDING,
                    heap: BinaryHeap::new(),
                    worst: 0,
                };
                states.resize_with(hits.len() / k, blank);
                for (query, state) in (first + at * packet..).zip(states.iter_mut()) {
                    state.coordinates.clear();
                    state.coordinates.extend(queries.space.point(queries.point(query)));
                    state.own = (queries.mark)(queries.point(query));
                    state.worst = u128::from(state.own.row) << 96 | u128::MAX >> 32;
                    state.heap.extend(std::iter::repeat_n(state.worst, k));
                }
                match self.manhattan {
                    true => Walk::<true> { search: self, marks, nodes: &nodes }.run(states),
                    false => Walk::<false> { search: self, marks, nodes: &nodes }.run(states),
                }
                for (state, hits) in states.iter_mut().zip(hits.chunks_mut(k)) {
                    let mut entries = std::mem::take(&mut state.heap).into_vec();
                    entries.sort_unstable();
                    for (hit, entry) in hits.iter_mut().zip(entries.drain(..)) {
                        let word = |shift: u32| {
                            u32::try_from(entry >> shift & 0xffff_ffff).unwrap_or(NONE)
                        };
                        *hit = Hit { distance: f32::from_bits(word(64)), point: word(0) };
                    }
                    state.heap = entries.into();
                }
            };
            threads.run(|| {
                hits.par_chunks_mut(packet * k).enumerate().for_each_init(Vec::new, search)
            });
            deliver(monitor, range, hits)?;
        }
        Ok(())
    }
}
