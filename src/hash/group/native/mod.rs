//! Groups on the host's cores, by the same steps as on a GPU: all threads claim slots in one index,
//! and new groups are numbered by their first rows.

pub(super) mod folds;
mod index;
pub(super) mod threadwise;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

pub(super) use folds::{FAST_WORDS, reach, sampled_reach};

use super::plan::MIN_SLOTS;
use super::{Groups, NAME, Task};
use crate::device::budget::Reservation;
use crate::device::job::Job;
use crate::device::raw_column::{Block, RawColumn};
use crate::device::tiles::{Tile, host_index, narrow};
use crate::primitives::host;
use crate::primitives::key_hash;
use crate::threads::Threads;
use crate::{Result, host_memory};
use index::{ABSENT, Index, Mode, PENDING};

const TILE_ROWS: std::ops::Range<u64> = 1 << 16..1 << 23;

/// How many rows ahead a slot is asked for.
const AHEAD: usize = 32;

pub(super) struct NativeGroups<'t> {
    task: Task<'t>,
    seed: u32,
    hash_mask: u32,
    groups: u32,
    capacity: u64,
    /// As in `shaders/hash/group/index.wgsl`.
    slots: Vec<u32>,
    keys: Block,
    states: Vec<Block>,
    /// The groups of the latest tile's rows.
    ids: Vec<u32>,
    /// The rows of the last tile, and the groups that it brought.
    last: (u64, u64),
    _rows: Option<Reservation>,
    _groups: Option<Reservation>,
}

impl<'t> NativeGroups<'t> {
    pub fn new(job: &Job<'_>, task: Task<'t>) -> Result<Self> {
        let empty = |width| Block::zeroed(0, width, job.device.threads());
        Ok(Self {
            task,
            seed: key_hash::fresh_seed(),
            hash_mask: job.device.limits().hash_mask,
            groups: 0,
            capacity: 0,
            slots: vec![0; host_index(MIN_SLOTS)],
            keys: empty(task.request.keys.width())?,
            states: task.accumulators.iter().map(|it| empty(it.stride())).collect::<Result<_>>()?,
            ids: Vec::new(),
            last: (0, 0),
            _rows: None,
            _groups: None,
        })
    }

    /// The index, and room for the groups of a tile.
    fn index(&mut self, job: &Job<'_>, tile: Tile) -> Result<(Index<'_>, &mut [u32])> {
        if self.ids.len() < tile.len as usize {
            self._rows = None;
            self._rows = Some(job.reserve(NAME, u64::from(tile.len) * self.task.plan.costs.row)?);
            self.ids = host_memory::zeroed(NAME, tile.len as usize)?;
        }
        let Self { groups, seed, hash_mask, .. } = *self;
        let (slots, group_keys) = (host_memory::shared(&mut self.slots), self.keys.words());
        Ok((
            Index { slots, group_keys, groups, seed, hash_mask },
            &mut self.ids[..tile.len as usize],
        ))
    }

    fn reserve_groups(&mut self, job: &Job<'_>, capacity: u64) -> Result<()> {
        self._groups = None;
        self._groups = Some(job.reserve(NAME, capacity * self.task.plan.costs.group)?);
        let (threads, Task { request, accumulators, .. }) = (job.device.threads(), self.task);
        let widths = accumulators.iter().map(|it| it.stride()).chain([request.keys.width()]);
        for (block, width) in self.states.iter_mut().chain([&mut self.keys]).zip(widths) {
            let (mut grown, words) =
                (Block::zeroed(capacity, width, threads)?, self.groups as usize * width as usize);
            host_memory::copy(&mut grown.words_mut()[..words], &block.words()[..words], threads);
            *block = grown;
        }
        self.capacity = capacity;
        Ok(())
    }

    fn add_tile(&mut self, job: &Job<'_>, tile: Tile) -> Result<Option<RawColumn<'static>>> {
        let Task { request, accumulators, plan } = self.task;
        let (width, before, len) = (request.keys.width() as usize, self.groups, tile.len as usize);
        let keys = &request.keys.host()[tile.range().start * width..][..len * width];
        let last = tile.start + u64::from(tile.len) == request.keys.len();
        // Where few keys will be new, looking all up first keeps the index small.
        let (mode, absent) = match self.is_settled() {
            true => {
                let (index, ids) = self.index(job, tile)?;
                (Mode::ClaimAbsent, index.find(keys, width, ids, Mode::LookUp))
            }
            false => (Mode::Claim, len),
        };
        if absent > 0 {
            let wanted = self.count() + absent as u64;
            if let Some(slots) = plan.grown_slots(self.slots.len() as u64, wanted, last) {
                self.slots = Vec::new();
                self.slots = host_memory::zeroed(NAME, host_index(slots))?;
                self.index(job, tile)?.0.fill(width);
            }
            let (index, ids) = self.index(job, tile)?;
            index.find(keys, width, ids, mode);
            let ids = &*ids;
            let firsts = host::compact(len, |row| {
                let own = 1 + before as usize + row;
                prefetch_slot(index.slots, ids.get(row + AHEAD));
                slot_of(ids[row])
                    .is_some_and(|slot| index.slots[slot].load(Relaxed) as usize == own)
            })?;
            let groups = u64::from(before) + firsts.len() as u64;
            if (self.capacity + 1..=plan.max_groups).contains(&groups) {
                self.reserve_groups(job, plan.grown_capacity(groups, last))?;
            }
            self.groups = narrow("groups", groups)?;
            if groups > plan.max_groups {
                return Ok(None);
            }
            self.number(keys, &firsts, before, len);
        }
        self.last = (tile.len.into(), (self.groups - before).into());
        for (accumulator, state) in accumulators.iter().zip(&mut self.states) {
            let state =
                &mut state.words_mut()[..self.groups as usize * accumulator.stride() as usize];
            let column = |number: usize| {
                let column = &request.columns[number];
                &column.host()[tile.range().start * column.width() as usize..]
            };
            let rows = folds::Rows {
                values: accumulator.fold.values.map_or(&[], |values| column(values.column)),
                valid: accumulator.fold.valid.map(column),
                ..folds::Rows::new(tile.start, request.keys.len(), &self.ids[..len])
            };
            folds::fold_together(accumulator, rows, state);
        }
        self.tile_ids(tile, job.device.threads()).map(Some)
    }

    /// Makes groups, from number `before`, of the keys whose first rows among `len` are `firsts`.
    fn number(&mut self, keys: &[u32], firsts: &[u64], before: u32, len: usize) {
        let width = self.task.request.keys.width() as usize;
        let (slots, ids) = (host_memory::shared(&mut self.slots), &mut self.ids[..len]);
        let new_keys = self.keys.words_mut()[before as usize * width..].par_chunks_exact_mut(width);
        let new = new_keys.zip(firsts).zip(before..self.groups).with_min_len(host::CHUNK);
        new.for_each(|((key, &row), group)| {
            let row = host_index(row);
            prefetch_slot(slots, ids.get(row + AHEAD));
            key.iter_mut().zip(&keys[row * width..]).for_each(|(out, word)| *out = *word);
            slots[(ids[row] - PENDING) as usize].store(1 + group, Relaxed);
        });
        let group_of = |id: u32| slot_of(id).map_or(id, |slot| slots[slot].load(Relaxed) - 1);
        ids.par_chunks_mut(host::CHUNK).enumerate().for_each(|(chunk, ids)| {
            // The first rows know their groups, and few others have to ask the index.
            let start = (chunk * host::CHUNK) as u64;
            let earlier = firsts.partition_point(|&row| row < start);
            let own = firsts.iter().zip(before..self.groups).skip(earlier);
            for (&row, group) in own.take_while(|it| *it.0 < start + host::CHUNK as u64) {
                ids[host_index(row - start)] = group;
            }
            for row in 0..ids.len() {
                prefetch_slot(slots, ids.get(row + 4 * AHEAD));
                ids[row] = group_of(ids[row]);
            }
        });
    }

    /// Whether the last tile brought few new keys.
    fn is_settled(&self) -> bool {
        self.last.1 < self.last.0 / 8
    }

    fn tile_ids(&self, tile: Tile, threads: &Threads) -> Result<RawColumn<'static>> {
        let Some(width) = self.task.request.id_width else { return Ok(RawColumn::empty(1)) };
        host::generate(tile.len as usize, width, threads, |row, out| {
            out[out.len() - 1] = if self.ids[row] == ABSENT { ABSENT } else { 0 };
            out[0] = self.ids[row];
        })
    }
}

/// The slot that a row's new key has claimed.
fn slot_of(id: u32) -> Option<usize> {
    id.checked_sub(PENDING).map(|slot| slot as usize)
}

/// With no branch: a row that has claimed no slot asks for the first.
#[inline(always)]
fn prefetch_slot(slots: &[AtomicU32], id: Option<&u32>) {
    host::prefetch(&slots[id.map_or(0, |id| id.saturating_sub(PENDING) as usize)]);
}

impl Groups for NativeGroups<'_> {
    fn wanted_rows(&self) -> u64 {
        // Each row of a tile that is not looked up first needs room in the index.
        if self.is_settled() {
            TILE_ROWS.end
        } else {
            (2 * self.count()).clamp(TILE_ROWS.start, TILE_ROWS.end)
        }
    }

    fn count(&self) -> u64 {
        self.groups.into()
    }

    async fn add(&mut self, job: &mut Job<'_>, tile: Tile) -> Result<Option<RawColumn<'static>>> {
        let job = &*job;
        job.device.threads().run(|| self.add_tile(job, tile))
    }

    async fn look_up(
        &mut self,
        job: &mut Job<'_>,
        keys: &RawColumn<'_>,
        tile: Tile,
    ) -> Result<RawColumn<'static>> {
        let (job, width) = (&*job, keys.width() as usize);
        job.device.threads().run(|| {
            let (index, ids) = self.index(job, tile)?;
            index.find(&keys.host()[tile.range().start * width..], width, ids, Mode::LookUp);
            self.tile_ids(tile, job.device.threads())
        })
    }

    async fn finish(
        mut self,
        job: &mut Job<'_>,
    ) -> Result<(RawColumn<'static>, Vec<RawColumn<'static>>)> {
        let (Task { request, accumulators, .. }, groups) = (self.task, self.groups as usize);
        let column = |mut block: Block, width| {
            block.truncate(groups, width);
            RawColumn::from_block(block, width)
        };
        self.slots = Vec::new();
        let results = accumulators.iter().zip(self.states).map(|(accumulator, state)| {
            let state = column(state, accumulator.stride());
            folds::finish(accumulator, state, request.keys.len(), job.device.threads())
        });
        Ok((column(self.keys, request.keys.width()), results.collect::<Result<_>>()?))
    }
}
