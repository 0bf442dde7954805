//! Groups on a GPU. A tile goes through:
//!
//! ```text
//! (partition) → look_up → claim → mark_firsts → scan → number → accumulate, extreme
//! ```
//!
//! From `claim` to `number` runs only if some key is new. Tiles start short and grow, so the first
//! ones serve as the sample that says whether the index will fit the cache.

mod folds;
mod index;
pub(super) mod parts;

pub(super) use folds::reach;

use super::{Groups, NAME, Task};
use crate::Result;
use crate::device::gpu::{Buffer, Stream};
use crate::device::job::Job;
use crate::device::raw_column::RawColumn;
use crate::device::tiles::Tile;
use crate::primitives::convert;
use crate::primitives::partition::Partitioning;
use folds::FoldInput;
use index::Index;

const FIRST_TILE_ROWS: u64 = 1 << 18;
/// Wider keys are moved more slowly than they are found.
const MAX_PARTITIONED_WIDTH: u32 = 16;

#[cfg(all(feature = "internals", not(target_arch = "wasm32")))]
pub(crate) fn shaders(limits: &crate::device::Limits) -> Vec<crate::device::gpu::shader::Shader> {
    index::shaders().chain(folds::shaders(limits)).collect()
}

pub(super) struct GpuGroups<'t> {
    task: Task<'t>,
    index: Index,
    /// For each fold, the state of `index.capacity()` groups.
    states: Vec<Buffer<u32>>,
    /// The rows of the last tile, and the groups that it brought.
    last: (u64, u64),
}

impl<'t> GpuGroups<'t> {
    pub async fn new(stream: &mut Stream<'_>, task: Task<'t>) -> Result<Self> {
        let mut states = Vec::new();
        for _ in task.accumulators {
            states.push(stream.scratch(NAME, 0).await?);
        }
        let index = Index::new(stream, task.request.keys.width()).await?;
        Ok(Self { task, index, states, last: (0, 0) })
    }

    async fn load_keys(
        &self,
        stream: &mut Stream<'_>,
        keys: &RawColumn<'_>,
        tile: Tile,
    ) -> Result<Buffer<u32>> {
        let loaded = keys.load(stream, tile).await?;
        match self.task.request.float_keys {
            true => convert::canonical_tile(stream, &loaded, keys.width(), tile.len).await,
            false => Ok(loaded),
        }
    }

    /// Whether the groups are likely to outgrow the cache during `tile`, in an order that is free.
    fn should_partition(&self, tile: Tile, cache_bytes: u64) -> bool {
        let (Task { request, accumulators, .. }, (rows, new)) = (self.task, self.last);
        let groups = self.count() + (u64::from(tile.len) * new / rows.max(1)).min(2 * self.count());
        let words =
            2 + request.keys.width() + accumulators.iter().map(|it| it.stride()).sum::<u32>();
        !request.ordered
            && request.keys.width() <= MAX_PARTITIONED_WIDTH
            && u64::from(tile.len) > cache_bytes / 32
            && 4 * groups * u64::from(words) > cache_bytes / 2
    }

    async fn ids(
        &self,
        stream: &mut Stream<'_>,
        ids: Buffer<u32>,
        tile: Tile,
    ) -> Result<RawColumn<'static>> {
        Ok(match self.task.request.id_width {
            None => RawColumn::empty(1),
            Some(1) => RawColumn::from_buffer(ids, tile.len.into(), 1),
            Some(_) => RawColumn::from_buffer(
                convert::widen_tile(stream, &ids, tile.len).await?,
                tile.len.into(),
                2,
            ),
        })
    }
}

impl Groups for GpuGroups<'_> {
    fn wanted_rows(&self) -> u64 {
        match self.last {
            (0, _) => FIRST_TILE_ROWS,
            // So many keys will be new that an index for all rows is not far too large.
            (rows, new) if rows > FIRST_TILE_ROWS && new > rows - rows / 8 => u64::MAX,
            (rows, new) if new > rows / 16 => 4 * rows,
            _ => u64::MAX,
        }
    }

    fn count(&self) -> u64 {
        self.index.groups.into()
    }

    async fn add(&mut self, job: &mut Job<'_>, tile: Tile) -> Result<Option<RawColumn<'static>>> {
        let (stream, Task { request, accumulators, plan }) = (job.stream(), self.task);
        let mut keys = self.load_keys(stream, &request.keys, tile).await?;
        let (width, mut partitioning) = (request.keys.width(), None);
        if self.should_partition(tile, stream.gpu().limits().cache_bytes) {
            let order = Partitioning::new(stream, &keys, width, tile.len, self.index.seed).await?;
            keys = order.forward(stream, &keys, width).await?;
            partitioning = Some(order);
        }

        let (before, last) = (self.count(), tile.start + u64::from(tile.len) == request.keys.len());
        let ids = stream.scratch(NAME, tile.len.into()).await?;
        // Where most keys will be new, looking them up first would be wasted.
        let look_up = self.last.1 < self.last.0 / 2;
        let absent = match look_up {
            true => self.index.look_up(stream, &keys, tile.len, &ids).await?,
            false => tile.len,
        };
        if absent > 0 {
            self.index.reserve_slots(stream, &plan, absent, last).await?;
            let claims = self.index.claim(stream, &keys, tile.len, &ids, look_up).await?;
            let groups = before + u64::from(claims.new);
            if groups > plan.max_groups {
                self.index.groups += claims.new;
                return Ok(None);
            }
            if groups > self.index.capacity() {
                let capacity = plan.grown_capacity(groups, last);
                self.index.reserve_groups(stream, capacity).await?;
                for (state, accumulator) in self.states.iter_mut().zip(accumulators) {
                    let stride = u64::from(accumulator.stride());
                    let grown = stream.zeros(NAME, capacity * stride).await?;
                    stream.copy(state, 0..before * stride, &grown, 0);
                    *state = grown;
                }
            }
            self.index
                .number(stream, &keys, &ids, claims, !last || request.probe.is_some())
                .await?;
        }
        drop(keys);
        self.last = (tile.len.into(), self.count() - before);

        let rows = FoldInput::load(stream, self.task, tile, ids, partitioning).await?;
        for (accumulator, state) in accumulators.iter().zip(&self.states) {
            rows.fold(stream, accumulator, state, self.index.groups).await?;
        }
        // The GPU folds this tile while the host sends the next.
        if !request.keys.is_on_gpu() {
            stream.submit().await?;
        }
        Ok(Some(self.ids(stream, rows.ids, tile).await?))
    }

    async fn look_up(
        &mut self,
        job: &mut Job<'_>,
        keys: &RawColumn<'_>,
        tile: Tile,
    ) -> Result<RawColumn<'static>> {
        let stream = job.stream();
        let keys = self.load_keys(stream, keys, tile).await?;
        let ids = stream.scratch(NAME, tile.len.into()).await?;
        self.index.look_up(stream, &keys, tile.len, &ids).await?;
        self.ids(stream, ids, tile).await
    }

    async fn finish(
        self,
        job: &mut Job<'_>,
    ) -> Result<(RawColumn<'static>, Vec<RawColumn<'static>>)> {
        let (groups, rows, mut results) =
            (self.index.groups, self.task.request.keys.len(), Vec::new());
        let keys = self.index.into_keys();
        for (accumulator, state) in self.task.accumulators.iter().zip(self.states) {
            results.push(folds::finish(job.stream(), accumulator, state, groups, rows).await?);
        }
        Ok((keys, results))
    }
}
