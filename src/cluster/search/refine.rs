//! The search of f64 points on a GPU, which has no f64.
//!
//! The GPU searches an f32 copy for a few more points than are wanted, and the host measures those in
//! f64. That settles a query if the last candidate is so far that no point after it can be among the
//! best. The host's own search takes the other queries. So the hits are always the host's.

use std::ops::Range;

use rayon::prelude::*;

use super::coarse::Coarsening;
use super::device::DeviceSearch;
use super::gpu;
use super::native::{self, NativeSearch};
use super::{Deliver, FEW_DIMS, Hit, Marks, NONE, Queries, Wish};
use crate::cluster::distance::Norm;
use crate::cluster::number;
use crate::cluster::real::Real;
use crate::cluster::space::Space;
use crate::device::job::Job;
use crate::progress::Monitor;
use crate::{Result, host_memory};

/// The most hits that are held at once.
const HITS_AT_ONCE: usize = 1 << 24;
/// In many dimensions the host is slow, so the GPU first tries again with up to this many candidates.
const MOST_CANDIDATES: usize = 1024;

/// The candidates that the GPU first finds for `k` hits.
pub(super) fn candidates_for(k: usize) -> usize {
    k + k / 8 + 3
}

pub(super) struct RefinedSearch<T> {
    norm: Norm,
    coarsening: Coarsening,
    /// Its rows are the fine points.
    coarse: Space<f32>,
    /// The coarse core distances and components, and their edition.
    marks: (Vec<f32>, Vec<u32>, Option<usize>),
    gpu: DeviceSearch,
    /// It is made when a query first needs it.
    host: Option<NativeSearch<T>>,
}

/// Turns candidates into hits.
#[derive(Clone, Copy)]
struct Judge<'s, T> {
    fine: &'s Space<T>,
    norm: Norm,
    coarsening: &'s Coarsening,
    coarse: &'s Space<f32>,
}

/// Some queries of one search.
#[derive(Clone, Copy)]
struct Batch<'a, T> {
    marks: Marks<'a, T>,
    queries: Queries<'a, T>,
    k: usize,
    /// The index of the first among the queries.
    first: usize,
}

impl<T: Real> Judge<'_, T> {
    /// Fills `hits` from the candidates of the query at `point`, and says whether they are certain.
    fn settle(
        &self,
        Batch { marks, queries, k, .. }: Batch<'_, T>,
        (point, slack): (usize, f64),
        candidates: &[Hit<f32>],
        hits: &mut [Hit<T>],
        entries: &mut Vec<T::Entry>,
    ) -> bool {
        let (wish, coarsening) = ((queries.wish)(point), self.coarsening);
        let found = candidates.iter().take_while(|it| it.point != NONE);
        let entries_found = found.map(|candidate| {
            let other = self.coarse.rows[candidate.point as usize];
            let pairs = queries.space.point(point).zip(self.fine.point(other as usize));
            let distance = pairs.fold(T::zero(), |sum, (a, b)| sum + self.norm.term(a - b));
            wish.entry(marks.of(self.fine, other as usize), distance, other)
        });
        entries.clear();
        entries.extend(entries_found.filter(|&entry| entry < wish.nothing()));
        entries.sort_unstable();
        entries.resize(k, wish.nothing());
        hits.iter_mut().zip(&*entries).for_each(|(hit, &entry)| *hit = Hit::of(entry));

        let Hit { distance: last_distance, point: last } = candidates[candidates.len() - 1];
        if last == NONE {
            return true;
        }
        let own_core = coarsening.core(wish.core);
        let last_core = marks.of(self.fine, self.coarse.rows[last as usize] as usize).core;
        let last_weight = last_distance.max(own_core).max(coarsening.core(last_core));
        let (worst, worst_point) = T::length_and_point(entries[k - 1]);
        let [weight, distance] = T::weight_and_distance(worst);
        // Where the query's own core distance is the weight, only a nearer point can do better.
        let rival = if worst_point != NONE && weight == wish.core {
            let distance = coarsening.ceiling(distance, slack);
            f32::length(distance.max(own_core), distance)
        } else {
            f32::length(coarsening.ceiling(weight, slack), f32::MAX)
        };
        f32::length(last_weight, last_distance) > rival
    }
}

impl<T: Real> RefinedSearch<T> {
    /// `fine` is in the order of its tree.
    pub async fn new(job: &mut Job<'_>, fine: &Space<T>, norm: Norm, k: usize) -> Result<Self> {
        let threads = job.device.threads();
        let coarsening = threads.run(|| Coarsening::of(fine, norm));
        let coarse = threads.run(|| coarsening.points(fine))?;
        let gpu = DeviceSearch::new(job, &coarse, norm, candidates_for(k)).await?;
        Ok(Self { norm, coarsening, coarse, marks: Default::default(), gpu, host: None })
    }

    pub async fn run(
        &mut self,
        job: &mut Job<'_>,
        (fine, marks): (&Space<T>, Marks<'_, T>),
        queries: Queries<'_, T>,
        k: usize,
        monitor: &mut Monitor,
        deliver: Deliver<'_, T>,
    ) -> Result<()> {
        let (norm, threads) = (self.norm, job.device.threads());
        let judge = Judge { fine, norm, coarsening: &self.coarsening, coarse: &self.coarse };
        if marks.edition.is_none() || marks.edition != self.marks.2 {
            let tags = self.coarse.rows.par_iter().map(|&point| marks.of(fine, point as usize));
            let own = tags.map(|tag| (judge.coarsening.core(tag.core), tag.component));
            let (cores, components) = threads.run(|| own.unzip());
            self.marks = (cores, components, marks.edition);
        }
        let (cores, components, edition) = (&self.marks.0[..], &self.marks.1[..], marks.edition);
        let coarse = Marks { cores: Some(cores), components: Some(components), edition };
        let first_try = candidates_for(k);
        let second_try =
            (16 * first_try).min(MOST_CANDIDATES).min(self.gpu.longest_list(job.device.limits()));
        let tries = 1 + usize::from(fine.dims > FEW_DIMS && second_try > first_try);
        let (step, mut is_marked) =
            (gpu::most_lanes(fine.dims).min(HITS_AT_ONCE.div_ceil(k)), false);

        for first in (0..queries.len()).step_by(step) {
            let range = first..queries.len().min(first + step);
            let mut hits = threads.run(|| host_memory::zeroed("neighbours", range.len() * k))?;
            let (batch, mut open) =
                (Batch { marks, queries, k, first }, Vec::from_iter(range.clone()));
            for candidates in [first_try, second_try].into_iter().take(tries) {
                let device = (&mut *job, &mut self.gpu);
                open = judge
                    .attempt(device, (batch, coarse), &open, candidates, &mut hits, monitor)
                    .await?;
            }
            for indices in open.chunks(native::queries_at_once(threads, fine.dims, k)) {
                let points = Vec::from_iter(indices.iter().map(|&it| number(queries.point(it))));
                let mut found = host_memory::zeroed("neighbours", indices.len() * k)?;
                let host = match &mut self.host {
                    Some(host) => host,
                    none => none.insert(threads.run(|| NativeSearch::new(fine, norm))?),
                };
                threads.run(|| {
                    if !std::mem::replace(&mut is_marked, true) {
                        host.mark(fine, marks);
                    }
                    host.find(
                        (fine, marks),
                        Queries { points: Some(&points), ..queries },
                        0,
                        k,
                        &mut found,
                    );
                });
                for (index, found) in indices.iter().zip(found.chunks(k)) {
                    hits[(index - first) * k..][..k].copy_from_slice(found);
                }
                monitor.heartbeat()?;
            }
            deliver(monitor, range, &hits)?;
        }
        Ok(())
    }
}

impl<T: Real> Judge<'_, T> {
    /// Searches from the queries at the indices `open`, and returns those that are still not settled.
    async fn attempt(
        &self,
        (job, gpu): (&mut Job<'_>, &mut DeviceSearch),
        (batch, coarse): (Batch<'_, T>, Marks<'_, f32>),
        open: &[usize],
        candidates: usize,
        hits: &mut [Hit<T>],
        monitor: &mut Monitor,
    ) -> Result<Vec<usize>> {
        let (threads, k) = (job.device.threads(), batch.k);
        let (coarsening, mut unsettled) = (self.coarsening, Vec::new());
        if open.is_empty() {
            return Ok(unsettled);
        }
        let space = threads.run(|| coarsening.queries(batch.queries, open))?;
        let slack = |at: usize| coarsening.slack(space.point(at));
        let slacks =
            threads.run(|| host_memory::collect((0..open.len()).into_par_iter().map(slack)));
        let wish = |at: usize| {
            let Wish { bound, core, component } = (batch.queries.wish)(space.rows[at] as usize);
            let bound = coarsening.ceiling(bound, slacks[at]);
            Wish { bound, core: coarsening.core(core), component }
        };
        let mut receive = |monitor: &mut Monitor, range: Range<usize>, found: &[Hit<f32>]| {
            let indices = &open[range.clone()];
            let (low, high) = (indices[0], indices[indices.len() - 1]);
            let lines = hits[(low - batch.first) * k..].par_chunks_mut(k).zip(low..high + 1);
            let fails = |entries: &mut Vec<_>, (hits, index): (&mut [Hit<T>], usize)| {
                let is_dense = high - low + 1 == indices.len();
                let at = if is_dense { index - low } else { indices.binary_search(&index).ok()? };
                let query = (batch.queries.point(index), slacks[range.start + at]);
                let found = &found[at * candidates..][..candidates];
                (!self.settle(batch, query, found, hits, entries)).then_some(index)
            };
            threads.run(|| unsettled.par_extend(lines.map_init(Vec::new, fails).flatten_iter()));
            monitor.heartbeat()
        };
        let queries = Queries { space: &space, points: None, wish: &wish };
        gpu.run(job, (self.coarse, coarse), queries, candidates, (monitor, 0), &mut receive)
            .await?;
        Ok(unsettled)
    }
}
