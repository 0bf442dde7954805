//! Groups on the host's cores, by the same steps as on a GPU: all threads claim slots in one index,
//! and new groups are numbered by their first rows.

mod folds;

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

pub(super) use folds::{FAST_WORDS, reach};

use super::plan::MIN_SLOTS;
use super::{Groups, NAME, Task};
use crate::device::budget::Reservation;
use crate::device::threads::Threads;
use crate::device::tiles::{Tile, host_index, narrow, saturate};
use crate::device::words::{Block, Words};
use crate::hash::job::Job;
use crate::primitives::host::{self, prefetch};
use crate::primitives::key_hash;
use crate::{Result, host_memory};

/// With this bit, the rest of a row's group is the slot that its new key has claimed.
const PENDING: u32 = 1 << 31;
const ABSENT: u32 = u32::MAX;
/// The rows that are hashed together, so that their slots and keys can be asked for early.
const BURST: usize = 64;
/// The words of an index and its keys that a core's own cache holds.
const CACHED_WORDS: usize = 1 << 15;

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
    _rows: Option<Reservation>,
    _groups: Option<Reservation>,
}

/// The index, while threads share it.
struct Index<'a> {
    slots: &'a [AtomicU32],
    group_keys: &'a [u32],
    groups: u32,
    seed: u32,
    hash_mask: u32,
}

impl Index<'_> {
    #[inline(always)]
    fn home(&self, key: &[u32]) -> usize {
        let hash = key_hash::of(self.seed, key) & self.hash_mask;
        key_hash::scale(hash, saturate(self.slots.len() as u64))
    }

    #[inline(always)]
    fn next(&self, slot: usize) -> usize {
        if slot + 1 == self.slots.len() { 0 } else { slot + 1 }
    }

    /// Writes the group of each row of `keys`. If `claims`, a new key takes a slot.
    fn find(&self, keys: &[u32], width: usize, ids: &mut [u32], claims: bool) {
        ids.par_chunks_mut(host::CHUNK).enumerate().for_each(|(chunk, ids)| {
            // A width that is known here makes the loops over words disappear.
            match width {
                1 => self.find_chunk(keys, 1, chunk * host::CHUNK, ids, claims),
                2 => self.find_chunk(keys, 2, chunk * host::CHUNK, ids, claims),
                _ => self.find_chunk(keys, width, chunk * host::CHUNK, ids, claims),
            }
        });
    }

    #[inline(always)]
    fn find_chunk(&self, keys: &[u32], width: usize, first: usize, ids: &mut [u32], claims: bool) {
        let key_of = |entry: u32| match entry.checked_sub(1 + self.groups) {
            Some(row) => &keys[row as usize * width..][..width],
            None => &self.group_keys[(entry as usize - 1) * width..][..width],
        };
        let misses = !(1..CACHED_WORDS / width).contains(&(self.groups as usize));
        let mut homes = [0; BURST];
        for (first, ids) in (first..).step_by(BURST).zip(ids.chunks_mut(BURST)) {
            let burst = keys[first * width..][..ids.len() * width].chunks_exact(width);
            homes.iter_mut().zip(burst.clone()).for_each(|(home, key)| *home = self.home(key));
            if misses {
                homes.iter().for_each(|&home| prefetch(&self.slots[home]));
                let entries = homes.iter().map(|&home| self.slots[home].load(Relaxed));
                entries.filter(|&entry| entry != 0).for_each(|entry| prefetch(&key_of(entry)[0]));
            }
            let owns = 1 + self.groups + saturate(first as u64)..;
            for (((id, key), &home), own) in ids.iter_mut().zip(burst).zip(&homes).zip(owns) {
                let mut slot = home;
                // The index always has an empty slot, so this ends.
                *id = loop {
                    let entry = match self.slots[slot].load(Relaxed) {
                        0 if !claims => break ABSENT,
                        0 => self.slots[slot]
                            .compare_exchange(0, own, Relaxed, Relaxed)
                            .err()
                            .unwrap_or(own),
                        entry => entry,
                    };
                    if key_of(entry).iter().zip(key).fold(0, |differ, (a, b)| differ | (a ^ b)) == 0
                    {
                        if entry <= self.groups {
                            break entry - 1;
                        }
                        if own < entry {
                            self.slots[slot].fetch_min(own, Relaxed);
                        }
                        break PENDING | saturate(slot as u64);
                    }
                    slot = self.next(slot);
                };
            }
        }
    }

    /// Enters all groups into an empty index.
    fn fill(&self, width: usize) {
        host::ranges(self.groups as usize, BURST).with_min_len(BURST).for_each(|groups| {
            let home = |group: usize| self.home(&self.group_keys[group * width..][..width]);
            groups.clone().for_each(|group| prefetch(&self.slots[home(group)]));
            for group in groups {
                let (mut slot, entry) = (home(group), 1 + saturate(group as u64));
                while self.slots[slot].compare_exchange(0, entry, Relaxed, Relaxed).is_err() {
                    slot = self.next(slot);
                }
            }
        });
    }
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

    fn add_tile(&mut self, job: &Job<'_>, tile: Tile) -> Result<Option<Words<'static>>> {
        let Task { request, accumulators, plan } = self.task;
        let (width, before, len) = (request.keys.width() as usize, self.groups, tile.len as usize);
        let keys = &request.keys.host()[tile.range().start * width..][..len * width];
        let last = tile.start + u64::from(tile.len) == request.keys.len();
        let slots = plan.grown_slots(self.slots.len() as u64, u64::from(before + tile.len), last);
        if let Some(slots) = slots {
            self.slots = Vec::new();
            self.slots = host_memory::zeroed(NAME, host_index(slots))?;
        }
        let (index, ids) = self.index(job, tile)?;
        if slots.is_some() {
            index.fill(width);
        }
        index.find(keys, width, ids, true);

        let slot_of = |id: u32| id.checked_sub(PENDING).map(|slot| slot as usize);
        if ids.par_chunks(host::CHUNK).any(|ids| ids.iter().fold(0, |all, id| all | id) >= PENDING)
        {
            let ids = &*ids;
            let firsts = host::compact(len, |row| {
                let own = 1 + before as usize + row;
                slot_of(ids[row])
                    .is_some_and(|slot| index.slots[slot].load(Relaxed) as usize == own)
            })?;
            let groups = u64::from(before) + firsts.len() as u64;
            if groups > plan.max_groups {
                self.groups = narrow("groups", groups)?;
                return Ok(None);
            }
            if groups > self.capacity {
                self.reserve_groups(job, plan.grown_capacity(groups, last))?;
            }
            self.groups = narrow("groups", groups)?;
            let (slots, ids) = (host_memory::shared(&mut self.slots), &mut self.ids[..len]);
            let new_keys =
                self.keys.words_mut()[before as usize * width..].par_chunks_exact_mut(width);
            let new = new_keys.zip(&firsts).zip(before..self.groups).with_min_len(host::CHUNK);
            new.for_each(|((key, &row), group)| {
                let row = host_index(row);
                key.iter_mut().zip(&keys[row * width..]).for_each(|(out, word)| *out = *word);
                slots[(ids[row] - PENDING) as usize].store(1 + group, Relaxed);
            });
            ids.par_iter_mut().with_min_len(host::CHUNK).for_each(|id| {
                *id = slot_of(*id).map_or(*id, |slot| slots[slot].load(Relaxed) - 1);
            });
        }
        for (accumulator, state) in accumulators.iter().zip(&mut self.states) {
            let state =
                &mut state.words_mut()[..self.groups as usize * accumulator.stride() as usize];
            folds::fold(accumulator, request, tile, &self.ids[..len], state);
        }
        self.tile_ids(tile, job.device.threads()).map(Some)
    }

    fn tile_ids(&self, tile: Tile, threads: &Threads) -> Result<Words<'static>> {
        let Some(width) = self.task.request.id_width else { return Ok(Words::empty(1)) };
        host::generate(tile.len as usize, width, threads, |row, out| {
            out[out.len() - 1] = if self.ids[row] == ABSENT { ABSENT } else { 0 };
            out[0] = self.ids[row];
        })
    }
}

/// A tile is long enough to keep the threads busy, and short beside the index that it may fill.
const TILE_ROWS: std::ops::Range<u64> = 1 << 20..1 << 24;

impl Groups for NativeGroups<'_> {
    fn wanted_rows(&self) -> u64 {
        self.count().clamp(TILE_ROWS.start, TILE_ROWS.end)
    }

    fn count(&self) -> u64 {
        self.groups.into()
    }

    async fn add(&mut self, job: &mut Job<'_>, tile: Tile) -> Result<Option<Words<'static>>> {
        let job = &*job;
        job.device.threads().run(|| self.add_tile(job, tile))
    }

    async fn look_up(
        &mut self,
        job: &mut Job<'_>,
        keys: &Words<'_>,
        tile: Tile,
    ) -> Result<Words<'static>> {
        let (job, width) = (&*job, keys.width() as usize);
        job.device.threads().run(|| {
            let (index, ids) = self.index(job, tile)?;
            index.find(&keys.host()[tile.range().start * width..], width, ids, false);
            self.tile_ids(tile, job.device.threads())
        })
    }

    async fn finish(mut self, job: &mut Job<'_>) -> Result<(Words<'static>, Vec<Words<'static>>)> {
        let (Task { request, accumulators, .. }, groups) = (self.task, self.groups as usize);
        let column = |mut block: Block, width| {
            block.truncate(groups, width);
            Words::from_block(block, width)
        };
        self.slots = Vec::new();
        let results = accumulators.iter().zip(self.states).map(|(accumulator, state)| {
            let state = column(state, accumulator.stride());
            folds::finish(accumulator, state, request.keys.len(), job.device.threads())
        });
        Ok((column(self.keys, request.keys.width()), results.collect::<Result<_>>()?))
    }
}
