//! Chooses between a GPU's two searches: the one by pairs, and the one that works in any memory.

use std::ops::Range;

use super::gpu::{self, GpuSearch};
use super::pairs::{Found, PairSearch};
use super::{Deliver, FEW_DIMS, Hit, Marks, Queries};
use crate::cluster::distance::Norm;
use crate::cluster::number;
use crate::cluster::space::Space;
use crate::device::Limits;
use crate::device::job::Job;
use crate::progress::Monitor;
use crate::{Error, Result};

/// The most that the search that streams takes beside the one by pairs.
const SPARE_BYTES: u64 = 1 << 30;

pub(super) struct DeviceSearch {
    dims: usize,
    pairs: Option<PairSearch>,
    streamed: GpuSearch,
}

/// `None` if the device has had no memory for it.
pub(super) fn unless_refused<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(Error::OutOfMemory { .. } | Error::Budget { .. }) => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl DeviceSearch {
    /// Plans for lists of up to `k`.
    pub async fn new(job: &mut Job<'_>, space: &Space<f32>, norm: Norm, k: usize) -> Result<Self> {
        let (room, mut pairs) = (job.room().await?, None);
        if space.dims > FEW_DIMS && norm.has_products() {
            let room = room.saturating_sub((room / 8).max(4 * gpu::least_bytes(space.dims, k)));
            pairs = unless_refused(PairSearch::new(job, space, k, room).await)?.flatten();
        }
        // Beside the search by pairs, the other one seldom has more than a few queries.
        let room = job.room().await?.saturating_sub(pairs.as_ref().map_or(0, |it| it.list_bytes));
        let room = if pairs.is_some() { room.min(SPARE_BYTES) } else { room };
        let streamed = match unless_refused(GpuSearch::new(job, space, norm, k, room).await)? {
            Some(streamed) => streamed,
            None => {
                pairs = None;
                let room = job.room().await?;
                GpuSearch::new(job, space, norm, k, room).await?
            }
        };
        Ok(Self { dims: space.dims, pairs, streamed })
    }

    /// The greatest k that its share of the budget has room for.
    pub fn longest_list(&self, limits: &Limits) -> usize {
        self.streamed.longest_list(self.dims, limits)
    }

    /// While it waits for hits, it advances `monitor` by less than `units` for each query.
    pub async fn run(
        &mut self,
        job: &mut Job<'_>,
        (space, marks): (&Space<f32>, Marks<'_, f32>),
        queries: Queries<'_, f32>,
        k: usize,
        (monitor, units): (&mut Monitor, u64),
        deliver: Deliver<'_, f32>,
    ) -> Result<()> {
        let start = monitor.done();
        let step = self.pairs.as_ref().map_or(0, |it| it.queries_at_once(space, queries, k));
        let Some(pairs) = self.pairs.as_ref().filter(|_| step > 0) else {
            return self.streamed.run(job, (space, marks), queries, k, monitor, deliver).await;
        };
        pairs.mark(job.stream(), space, marks).await?;
        for first in (0..queries.len()).step_by(step) {
            let range = first..queries.len().min(first + step);
            let progress =
                (&mut *monitor, start + units * first as u64..start + units * range.end as u64);
            let found = pairs.run(job, (space, queries), (range.clone(), k), progress).await;
            let Found { mut hits, spoiled } = match unless_refused(found)? {
                Some(found) => found,
                None => Found {
                    hits: crate::host_memory::zeroed("neighbours", range.len() * k)?,
                    spoiled: Vec::from_iter(0..range.len()),
                },
            };
            if !spoiled.is_empty() {
                let points =
                    Vec::from_iter(spoiled.iter().map(|&it| number(queries.point(first + it))));
                let mut receive =
                    |monitor: &mut Monitor, again: Range<usize>, found: &[Hit<f32>]| {
                        for (index, found) in spoiled[again].iter().zip(found.chunks(k)) {
                            hits[index * k..][..k].copy_from_slice(found);
                        }
                        monitor.heartbeat()
                    };
                let again = Queries { points: Some(&points), ..queries };
                self.streamed.run(job, (space, marks), again, k, monitor, &mut receive).await?;
            }
            deliver(monitor, range.clone(), &hits[..range.len() * k])?;
        }
        Ok(())
    }
}
