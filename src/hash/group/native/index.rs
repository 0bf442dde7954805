//! The index from keys to group numbers on the host, while threads share it.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use crate::device::tiles::saturate;
use crate::primitives::host::{self, prefetch};
use crate::primitives::key_hash;

/// With this bit, the rest of a row's group is the slot that its new key has claimed.
pub(super) const PENDING: u32 = 1 << 31;
pub(super) const ABSENT: u32 = u32::MAX;
/// The rows that are hashed together, so that their slots and keys can be asked for early.
const BURST: usize = 64;
/// The words of an index and its keys that a core's own cache holds.
const CACHED_WORDS: usize = 1 << 15;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mode {
    LookUp,
    /// A new key takes a slot.
    Claim,
    /// The same, for just the rows that a look-up left without a group.
    ClaimAbsent,
}

/// It always has an empty slot, so every search ends.
#[derive(Clone, Copy)]
pub(super) struct Index<'a> {
    /// As in `shaders/hash/group/index.wgsl`.
    pub slots: &'a [AtomicU32],
    pub group_keys: &'a [u32],
    pub groups: u32,
    pub seed: u32,
    pub hash_mask: u32,
}

#[inline(always)]
fn equal(a: &[u32], b: &[u32]) -> bool {
    a.iter().zip(b).fold(0, |differ, (a, b)| differ | (a ^ b)) == 0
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

    /// Writes the group of each row of `keys`, and returns how many rows have none yet.
    pub fn find(self, keys: &[u32], width: usize, ids: &mut [u32], mode: Mode) -> usize {
        let find = match width {
            1 => Self::find_chunk::<1>,
            2 => Self::find_chunk::<2>,
            _ => Self::find_chunk::<0>,
        };
        let chunk = |(chunk, ids): (usize, &mut [u32])| {
            let first = chunk * host::CHUNK;
            if mode == Mode::ClaimAbsent {
                for (row, id) in (first..).zip(ids.iter_mut()).filter(|(_, id)| **id == ABSENT) {
                    *id = self.search::<0>(
                        keys,
                        width,
                        row,
                        self.home(&keys[row * width..][..width]),
                        true,
                    );
                }
            } else {
                find(self, keys, width, first, ids, mode == Mode::Claim);
            }
            ids.iter().map(|id| id / PENDING).sum::<u32>() as usize
        };
        ids.par_chunks_mut(host::CHUNK).enumerate().map(chunk).sum()
    }

    /// A `WIDTH` other than zero is the width, and makes the loops over words disappear.
    fn find_chunk<const WIDTH: usize>(
        self,
        keys: &[u32],
        width: usize,
        first: usize,
        ids: &mut [u32],
        claims: bool,
    ) {
        let width = if WIDTH == 0 { width } else { WIDTH };
        let misses = !(1..CACHED_WORDS / width).contains(&(self.groups as usize));
        let (mut homes, mut entries) = ([0; BURST], [0; BURST]);
        for (first, ids) in (first..).step_by(BURST).zip(ids.chunks_mut(BURST)) {
            let burst = keys[first * width..][..ids.len() * width].chunks_exact(width);
            for (home, key) in homes.iter_mut().zip(burst.clone()) {
                *home = self.home(key);
                prefetch(&self.slots[*home]);
            }
            for (entry, &home) in entries.iter_mut().zip(&homes) {
                *entry = self.slots[home].load(Relaxed);
                if misses && *entry != 0 {
                    prefetch(&self.key_of(*entry, keys, width)[0]);
                }
            }
            for (at, ((id, key), &entry)) in ids.iter_mut().zip(burst).zip(&entries).enumerate() {
                // Most rows find a known group at home.
                let group = entry.wrapping_sub(1);
                *id = match group < self.groups
                    && equal(&self.group_keys[group as usize * width..][..width], key)
                {
                    true => group,
                    false => self.search::<WIDTH>(keys, width, first + at, homes[at], claims),
                };
            }
        }
    }

    #[inline(always)]
    fn key_of<'k>(&'k self, entry: u32, keys: &'k [u32], width: usize) -> &'k [u32] {
        match entry.checked_sub(1 + self.groups) {
            Some(row) => &keys[row as usize * width..][..width],
            None => &self.group_keys[(entry as usize - 1) * width..][..width],
        }
    }

    #[inline(never)]
    fn search<const WIDTH: usize>(
        &self,
        keys: &[u32],
        width: usize,
        row: usize,
        mut slot: usize,
        claims: bool,
    ) -> u32 {
        let width = if WIDTH == 0 { width } else { WIDTH };
        let (key, own) = (&keys[row * width..][..width], 1 + self.groups + saturate(row as u64));
        loop {
            let entry = match self.slots[slot].load(Relaxed) {
                0 if !claims => return ABSENT,
                0 => {
                    self.slots[slot].compare_exchange(0, own, Relaxed, Relaxed).err().unwrap_or(own)
                }
                entry => entry,
            };
            if equal(self.key_of(entry, keys, width), key) {
                if entry <= self.groups {
                    return entry - 1;
                }
                if own < entry {
                    self.slots[slot].fetch_min(own, Relaxed);
                }
                return PENDING | saturate(slot as u64);
            }
            slot = self.next(slot);
        }
    }

    /// Enters all groups into an empty index.
    pub fn fill(&self, width: usize) {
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
