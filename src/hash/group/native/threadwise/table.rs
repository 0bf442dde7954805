//! Groups that one thread works on at a time: their index, their keys and their states.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;
use std::sync::Arc;

use foldhash::fast::RandomState;

use crate::device::budget::{Budget, Reservation};
use crate::device::tiles::{halves, saturate};
use crate::hash::group::native::folds::{self, Rows};
use crate::hash::group::{Accumulator, NAME, Op};
use crate::primitives::convert::join_words;
use crate::primitives::host::{prefetch, prefetch_ahead, prefetch_all};
use crate::{Device, Result, host_memory};

/// A slot has 1 more than its group in these bits, and the top of the key's hash in the others.
const GROUP_BITS: u32 = (1 << 22) - 1;
pub(crate) const MAX_GROUPS: usize = 1 << 21;
/// The rows that are hashed together, so that their slots and keys can be asked for early.
const BURST: usize = 64;
/// The words of keys that a core's own cache holds beside their slots.
const CACHED_WORDS: usize = 1 << 15;
/// With fewer slots for each group, more searches go past their first, which is mispredicted.
const GROUP_SLOTS: usize = 4;

/// Evaluates `$work` with `$width` as a constant if it is a usual one, so that loops over the words of
/// a key disappear.
macro_rules! with_width {
    ($width:ident, $work:expr) => {
        with_width!($width, $work, 1 2 3 4 6 8)
    };
    ($width:ident, $work:expr, $($usual:literal)*) => {
        match $width {
            $($usual => {
                let $width: usize = $usual;
                $work
            })*
            _ => $work,
        }
    };
}
pub(super) use with_width;

/// What all tables of a job have in common.
pub(crate) struct Shape<'a> {
    pub width: usize,
    pub accumulators: &'a [Accumulator],
    pub budget: &'a Arc<Budget>,
    /// The bytes of groups that a thread keeps to itself.
    pub own_bytes: u64,
    /// Whether a GPU would take rows that have to be dealt out.
    pub has_gpu: bool,
    hasher: KeyHasher,
}

#[derive(Clone)]
pub(super) struct KeyHasher {
    state: RandomState,
    mask: u32,
}

impl KeyHasher {
    /// The hash that finds a key in a table, and the one that chooses the table.
    #[inline(always)]
    pub fn hash(&self, key: &[u32]) -> [u32; 2] {
        let mut hasher = self.state.build_hasher();
        let (quads, rest) = key.as_chunks::<4>();
        quads.iter().for_each(|&quad| hasher.write_u128(bytemuck::cast(quad)));
        rest.chunks(2).for_each(|pair| hasher.write_u64(join_words(pair)));
        // One product leaves patterns in the hashes of evenly spaced keys, which a second breaks up.
        let once = hasher.finish();
        let [low, high] = halves((once ^ once >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15));
        [high & self.mask, low]
    }
}

impl<'a> Shape<'a> {
    pub fn new(host: &'a Device, width: u32, accumulators: &'a [Accumulator]) -> Self {
        let hasher = KeyHasher { state: RandomState::default(), mask: host.limits().hash_mask };
        // The limit is the size of a cache that all cores share.
        let own_bytes = host.limits().cache_bytes / 16;
        Self {
            width: width as usize,
            accumulators,
            budget: host.budget(),
            own_bytes,
            has_gpu: false,
            hasher,
        }
    }

    /// A copy, which a loop can keep in registers.
    pub(super) fn hasher(&self) -> KeyHasher {
        self.hasher.clone()
    }

    /// The words of all a group's states.
    pub fn stride(&self) -> usize {
        self.accumulators.iter().map(|it| it.stride() as usize).sum()
    }

    pub fn group_bytes(&self) -> u64 {
        4 * (GROUP_SLOTS + self.width + self.stride()) as u64
    }

    /// Each accumulator, with its place among those words.
    pub fn places(&self) -> impl Iterator<Item = (&Accumulator, Range<usize>)> {
        self.accumulators.iter().scan(0, |end, it| {
            let start = std::mem::replace(end, *end + it.stride() as usize);
            Some((it, start..*end))
        })
    }
}

/// Groups are numbered as they come.
pub(super) struct Table<'a> {
    shape: &'a Shape<'a>,
    stride: usize,
    pub groups: usize,
    /// Their number is a power of two.
    slots: Vec<u32>,
    keys: Vec<u32>,
    /// Group after group, so that a row's accumulators miss the cache only once.
    pub states: Vec<u32>,
    /// Whether it has been in use on this thread, and is in its cache unless it is too large.
    is_warm: bool,
    _drawn: Option<Reservation>,
}

impl<'a> Table<'a> {
    pub fn new(shape: &'a Shape<'a>) -> Self {
        let (slots, keys, states) = Default::default();
        Self {
            shape,
            stride: shape.stride(),
            groups: 0,
            slots,
            keys,
            states,
            is_warm: true,
            _drawn: None,
        }
    }

    pub fn key(&self, group: usize) -> &[u32] {
        &self.keys[group * self.shape.width..][..self.shape.width]
    }

    pub fn state(&self, group: usize) -> &[u32] {
        &self.states[group * self.stride..][..self.stride]
    }

    /// Gets ready for so many `rows`, after the thread has worked on others. If they will reach most of
    /// a small table, reading that in order is sooner than waiting for each line.
    pub fn warm_up(&mut self, rows: usize) {
        let bytes = self.groups as u64 * self.shape.group_bytes();
        self.is_warm = rows > self.groups && bytes < self.shape.own_bytes / 2;
        if self.is_warm {
            prefetch_all(&self.slots);
            prefetch_all(&self.keys[..self.groups * self.shape.width]);
            prefetch_all(&self.states[..self.groups * self.stride]);
        }
    }

    /// Makes room for so many `more` groups, unless that would pass [`MAX_GROUPS`].
    pub fn reserve(&mut self, more: usize) -> Result<bool> {
        let (shape, wanted) = (self.shape, self.groups + more);
        if GROUP_SLOTS * wanted <= self.slots.len() || wanted > MAX_GROUPS {
            return Ok(wanted <= MAX_GROUPS);
        }
        let capacity = wanted.next_power_of_two();
        let drawn = shape.budget.reserve(NAME, capacity as u64 * shape.group_bytes())?;
        for (list, width) in [(&mut self.states, self.stride), (&mut self.keys, shape.width)] {
            let mut grown = host_memory::zeroed(NAME, capacity.saturating_mul(width))?;
            grown[..self.groups * width].copy_from_slice(&list[..self.groups * width]);
            *list = grown;
        }
        self.slots = host_memory::zeroed(NAME, GROUP_SLOTS * capacity)?;
        let (mask, hasher) = (self.slots.len() - 1, shape.hasher());
        for (key, entry) in self.keys.chunks_exact(shape.width).take(self.groups).zip(1..) {
            let hash = hasher.hash(key)[0];
            let mut slot = hash as usize & mask;
            while self.slots[slot] != 0 {
                slot = (slot + 1) & mask;
            }
            self.slots[slot] = hash & !GROUP_BITS | entry;
        }
        self._drawn = Some(drawn);
        Ok(true)
    }

    /// Writes the group of each row of `keys`. There must be room for all of them to be new.
    pub fn number(&mut self, keys: &[u32], ids: &mut [u32]) {
        let (width, before) = (self.shape.width, self.groups);
        let absent = saturate(MAX_GROUPS as u64);
        if before > 0 && self.look_up(keys, ids, absent) == 0 {
            return;
        }
        let hasher = self.shape.hasher();
        with_width!(width, {
            let rows = ids.iter_mut().zip(keys.chunks_exact(width));
            for (id, key) in rows.filter(|it| before == 0 || *it.0 == absent) {
                let hash = hasher.hash(key)[0];
                *id = search(&self.slots, &self.keys, key, hash).unwrap_or_else(|slot| {
                    self.keys[self.groups * width..][..width].copy_from_slice(key);
                    self.groups += 1;
                    self.slots[slot] = hash & !GROUP_BITS | saturate(self.groups as u64);
                    saturate(self.groups as u64 - 1)
                });
            }
        });
    }

    /// Writes the group of each row of `keys`, or else `absent`, and counts the latter.
    pub fn look_up(&self, keys: &[u32], ids: &mut [u32], absent: u32) -> usize {
        let (width, hasher, mut misses) = (self.shape.width, self.shape.hasher(), 0);
        let (slots, own_keys) = (&self.slots[..], &self.keys[..]);
        let mask = slots.len() - 1;
        let mut miss = |_| {
            misses += 1;
            absent
        };
        with_width!(width, {
            if self.is_warm && self.groups * width <= CACHED_WORDS {
                for (id, key) in ids.iter_mut().zip(keys.chunks_exact(width)) {
                    prefetch_ahead(key);
                    *id =
                        search(slots, own_keys, key, hasher.hash(key)[0]).unwrap_or_else(&mut miss);
                }
                return misses;
            }
            let mut hashes = [0; BURST];
            for (keys, ids) in keys.chunks(BURST * width).zip(ids.chunks_mut(BURST)) {
                let (keys, hashes) = (keys.chunks_exact(width), &mut hashes[..ids.len()]);
                for (hash, key) in hashes.iter_mut().zip(keys.clone()) {
                    prefetch_ahead(key);
                    *hash = hasher.hash(key)[0];
                    prefetch(&slots[*hash as usize & mask]);
                }
                for &hash in &*hashes {
                    let entry = slots[candidate(slots, hash, hash as usize)] & GROUP_BITS;
                    prefetch(&own_keys[entry.saturating_sub(1) as usize * width]);
                }
                for ((id, key), &hash) in ids.iter_mut().zip(keys).zip(&*hashes) {
                    *id = search(slots, own_keys, key, hash).unwrap_or_else(&mut miss);
                }
            }
        });
        misses
    }

    /// Folds rows that come after all earlier ones, and before which it had so many `known` groups.
    /// `column` gives their words in a column of the request. It is false for an outlier.
    pub fn fold<'r>(
        &mut self,
        rows: Rows<'r>,
        known: usize,
        column: impl Fn(usize) -> &'r [u32],
    ) -> bool {
        // Rows that have no group go to the state after the last.
        let end = self.states.len().min((self.groups + 1) * self.stride);
        self.shape.places().all(|(accumulator, place)| {
            let fold = &accumulator.fold;
            // No later row comes before the one that brought its group.
            if fold.op == Op::First && fold.valid.is_none() && self.groups == known {
                return true;
            }
            let values = fold.values.map_or(&[][..], |it| column(it.column));
            let rows = Rows { values, valid: fold.valid.map(&column), ..rows };
            folds::fold_alone(accumulator, rows, &mut self.states[place.start..end], self.stride)
        })
    }
}

/// The group of a key, or else the empty slot for it.
#[inline(always)]
fn search(slots: &[u32], own_keys: &[u32], key: &[u32], hash: u32) -> Result<u32, usize> {
    let mut slot = hash as usize;
    loop {
        slot = candidate(slots, hash, slot);
        let group = (slots[slot] & GROUP_BITS).checked_sub(1).ok_or(slot)?;
        let own = &own_keys[group as usize * key.len()..][..key.len()];
        if own == key {
            return Ok(group);
        }
        slot += 1;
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
