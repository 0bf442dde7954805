//! Groups that belong to one thread: their index, their keys and their states.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;
use std::sync::Arc;

use foldhash::quality::RandomState;

use crate::device::budget::{Budget, Reservation};
use crate::device::tiles::{halves, saturate};
use crate::hash::group::{Accumulator, NAME};
use crate::primitives::convert::join_words;
use crate::primitives::host::prefetch;
use crate::{Result, host_memory};

/// A slot has 1 more than its group in these bits, and the top of the key's hash in the others.
const GROUP_BITS: u32 = (1 << 22) - 1;
pub(super) const MAX_GROUPS: usize = 1 << 21;
/// The rows that are hashed together, so that their slots and keys can be asked for early.
const BURST: usize = 64;
/// The words of keys that a core's own cache holds beside their slots.
const CACHED_WORDS: usize = 1 << 15;
/// With fewer slots for each group, more searches go past their first, which is mispredicted.
const GROUP_SLOTS: usize = 4;
/// Room for fewer groups than this grows fourfold, and for more twofold.
const SMALL_CAPACITY: usize = 1 << 17;

/// What all tables of a job have in common.
pub(crate) struct Shape<'a> {
    pub width: usize,
    pub accumulators: &'a [Accumulator],
    pub hasher: RandomState,
    pub hash_mask: u32,
    pub budget: &'a Arc<Budget>,
}

/// Groups are numbered as they come.
pub(super) struct Table<'a> {
    shape: &'a Shape<'a>,
    pub stride: usize,
    pub groups: usize,
    /// Their number is a power of two.
    slots: Vec<u32>,
    hashes: Vec<u32>,
    keys: Vec<u32>,
    /// Group after group, so that a row's accumulators miss the cache only once.
    pub states: Vec<u32>,
    _drawn: Option<Reservation>,
}

impl Shape<'_> {
    /// The words of all a group's states.
    pub fn stride(&self) -> usize {
        self.accumulators.iter().map(|it| it.stride() as usize).sum()
    }

    /// Each accumulator, with its place among those words.
    pub fn places(&self) -> impl Iterator<Item = (&Accumulator, Range<usize>)> {
        self.accumulators.iter().scan(0, |end, it| {
            let start = std::mem::replace(end, *end + it.stride() as usize);
            Some((it, start..*end))
        })
    }

    #[inline(always)]
    fn hash(&self, key: &[u32]) -> u32 {
        let mut hasher = self.hasher.build_hasher();
        for pair in key.chunks(2) {
            hasher.write_u64(join_words(pair));
        }
        halves(hasher.finish())[0] & self.hash_mask
    }
}

impl<'a> Table<'a> {
    pub fn new(shape: &'a Shape<'a>) -> Self {
        let (slots, hashes, keys, states) = Default::default();
        Self { shape, stride: shape.stride(), groups: 0, slots, hashes, keys, states, _drawn: None }
    }

    pub fn hashes(&self) -> &[u32] {
        &self.hashes[..self.groups]
    }

    pub fn key(&self, group: usize) -> &[u32] {
        &self.keys[group * self.shape.width..][..self.shape.width]
    }

    pub fn state(&self, group: usize) -> &[u32] {
        &self.states[group * self.stride..][..self.stride]
    }

    /// Makes room for so many `groups` in all, which are at most [`MAX_GROUPS`].
    pub fn reserve(&mut self, groups: usize) -> Result<()> {
        if groups <= self.hashes.len() {
            return Ok(());
        }
        let growth = if self.hashes.len() < SMALL_CAPACITY { 4 } else { 2 };
        let capacity = groups.next_power_of_two().max(growth * self.hashes.len());
        let words = GROUP_SLOTS + 1 + self.shape.width + self.stride;
        let drawn = self.shape.budget.reserve(NAME, 4 * capacity as u64 * words as u64)?;
        let lists = [&mut self.states, &mut self.keys, &mut self.hashes];
        for (list, width) in lists.into_iter().zip([self.stride, self.shape.width, 1]) {
            let mut grown = host_memory::zeroed(NAME, capacity.saturating_mul(width))?;
            grown[..self.groups * width].copy_from_slice(&list[..self.groups * width]);
            *list = grown;
        }
        self.slots = host_memory::zeroed(NAME, GROUP_SLOTS * capacity)?;
        let mask = self.slots.len() - 1;
        for (&hash, entry) in self.hashes[..self.groups].iter().zip(1..) {
            let mut slot = hash as usize & mask;
            while self.slots[slot] != 0 {
                slot = (slot + 1) & mask;
            }
            self.slots[slot] = hash & !GROUP_BITS | entry;
        }
        self._drawn = Some(drawn);
        Ok(())
    }

    /// Writes the group of each row of `keys`. There must be room for all of them to be new.
    pub fn number(&mut self, keys: &[u32], ids: &mut [u32]) {
        let number = match self.shape.width {
            1 => Self::number_as::<1>,
            2 => Self::number_as::<2>,
            3 => Self::number_as::<3>,
            4 => Self::number_as::<4>,
            5 => Self::number_as::<5>,
            6 => Self::number_as::<6>,
            7 => Self::number_as::<7>,
            8 => Self::number_as::<8>,
            _ => Self::number_as::<0>,
        };
        number(self, keys, ids);
    }

    /// A `WIDTH` other than zero is the width, and makes the loops over words disappear.
    fn number_as<const WIDTH: usize>(&mut self, keys: &[u32], ids: &mut [u32]) {
        let (shape, mut groups) = (self.shape, self.groups);
        let width = if WIDTH == 0 { shape.width } else { WIDTH };
        let (slots, own_keys) = (&mut self.slots[..], &mut self.keys[..]);
        let (mask, mut hashes) = (slots.len() - 1, [0; BURST]);
        for (keys, ids) in keys.chunks(BURST * width).zip(ids.chunks_mut(BURST)) {
            let (keys, hashes) = (keys.chunks_exact(width), &mut hashes[..ids.len()]);
            hashes.iter_mut().zip(keys.clone()).for_each(|(hash, key)| *hash = shape.hash(key));
            if groups * width > CACHED_WORDS {
                hashes.iter().for_each(|&hash| prefetch(&slots[hash as usize & mask]));
                for &hash in &*hashes {
                    let entry = slots[candidate(slots, hash, hash as usize)] & GROUP_BITS;
                    prefetch(&own_keys[entry.saturating_sub(1) as usize * width]);
                }
            }
            for ((id, key), &hash) in ids.iter_mut().zip(keys).zip(&*hashes) {
                let mut slot = hash as usize;
                *id = loop {
                    slot = candidate(slots, hash, slot);
                    let Some(group) = (slots[slot] & GROUP_BITS).checked_sub(1) else {
                        own_keys[groups * width..][..width].copy_from_slice(key);
                        (self.hashes[groups], groups) = (hash, groups + 1);
                        slots[slot] = hash & !GROUP_BITS | saturate(groups as u64);
                        break saturate(groups as u64 - 1);
                    };
                    if own_keys[group as usize * width..][..width] == *key {
                        break group;
                    }
                    slot += 1;
                };
            }
        }
        self.groups = groups;
    }
}

/// The first slot from `slot` on that is empty, or whose key may have this hash.
#[inline(always)]
fn candidate(slots: &[u32], hash: u32, mut slot: usize) -> usize {
    loop {
        slot &= slots.len() - 1;
        if slots[slot] ^ hash <= GROUP_BITS || slots[slot] == 0 {
            return slot;
        }
        slot += 1;
    }
}
