//! The shape of a table, and how a slot holds a key. `shaders/hash/slots.wgsl` does the same.
//!
//! The top bits of a key's hash choose one of at least 32 zones, and probing wraps inside the zone.
//! A slot therefore need not store the hash's top five bits, and that frees a bit of every word to
//! say that it is taken. No key is reserved, and an empty table is all zeros:
//!
//! ```text
//! first word:   TAKEN, ERASED, the top bits of up to three other words, 27 bits of the hash
//! other words:  TAKEN, their low 31 bits
//! ```

use crate::device::array::Encoding;
use crate::device::raw_column::width_of;
use crate::device::tiles::{host_index, saturate};
use crate::device::{Element, Limits};
use crate::primitives::key_hash;

pub(super) const TAKEN: u32 = 1 << 31;
pub(super) const ERASED: u32 = 1 << 30;
pub(super) const TOP_BITS_AT: u32 = 27;
pub(super) const HASH_BITS: u32 = (1 << TOP_BITS_AT) - 1;

const MIN_ZONE_BITS: u32 = 32 - TOP_BITS_AT;
const MAX_ZONE_BITS: u32 = 24;
/// No key lies farther from its home. At the highest load the longest run of taken slots among
/// 2^40 is expected to be two thirds of this.
const MAX_PROBES: u32 = 8192;

/// What a table holds.
#[derive(Clone, Copy)]
pub(crate) struct Entry {
    pub key_width: u32,
    /// Zero for a set.
    pub value_width: u32,
    pub float_keys: bool,
}

impl Entry {
    pub fn of<K: Element>(value_width: u32) -> Self {
        Self { key_width: width_of::<K>(), value_width, float_keys: K::ENCODING == Encoding::Float }
    }

    pub fn words(self) -> u32 {
        self.key_width + self.value_width
    }

    pub fn bytes(self) -> u64 {
        4 * u64::from(self.words())
    }
}

#[derive(Clone, Copy)]
pub(super) struct Geometry {
    pub entry: Entry,
    pub capacity: u64,
    pub seed: u32,
    pub hash_mask: u32,
    pub zone_bits: u32,
    /// A shard is one allocation, and holds a whole number of zones.
    pub shard_bits: u32,
    zone_slots: u64,
}

/// A key, ready to be looked for.
pub(super) struct Probe {
    /// As a slot holds it.
    pub words: [u32; 4],
    pub zone: usize,
    pub home: usize,
}

impl Geometry {
    pub fn new(entry: Entry, capacity: u64, load_factor: f64, seed: u32, limits: &Limits) -> Self {
        let with_shards = |shard_bits: u32| {
            let zone_bits = shard_bits.max(MIN_ZONE_BITS);
            let share = capacity.div_ceil(1 << zone_bits);
            // Eight standard deviations over its share: a zone does not fill before the table.
            let unlucky = share + 8 * share.isqrt() + 16;
            let loaded = num_traits::cast((share as f64 / load_factor).ceil()).unwrap_or(u64::MAX);
            let (zone_slots, hash_mask) = (unlucky.max(loaded), limits.hash_mask);
            Self { entry, capacity, seed, hash_mask, zone_bits, shard_bits, zone_slots }
        };
        let fits = |it: &Self| it.bytes() >> it.shard_bits <= limits.buffer_bytes.min(1 << 31);
        (0..MAX_ZONE_BITS).map(with_shards).find(fits).unwrap_or(with_shards(MAX_ZONE_BITS))
    }

    /// The same table with a shard for each zone.
    pub fn sharded_by_zone(self) -> Self {
        Self { shard_bits: self.zone_bits, ..self }
    }

    pub fn slots(&self) -> u64 {
        self.zone_slots.saturating_mul(1 << self.zone_bits)
    }

    pub fn bytes(&self) -> u64 {
        self.slots().saturating_mul(self.entry.bytes())
    }

    pub fn shards(&self) -> u32 {
        1 << self.shard_bits
    }

    pub fn zones_per_shard(&self) -> u32 {
        1 << (self.zone_bits - self.shard_bits)
    }

    /// Exact for every table that can be allocated, and so are the next two.
    pub fn zone_slots(&self) -> u32 {
        saturate(self.zone_slots)
    }

    pub fn shard_slots(&self) -> u32 {
        saturate(self.slots() >> self.shard_bits)
    }

    pub fn probes(&self) -> u32 {
        self.zone_slots().min(MAX_PROBES)
    }

    /// The slots, live or erased, past which a table is rebuilt without the erased ones.
    pub fn crowded(&self) -> u64 {
        self.capacity + (self.slots() - self.capacity) / 3
    }

    #[inline]
    pub fn probe(&self, key: &[u32]) -> Probe {
        let rest = key_hash::of_rest(self.seed, &key[1..]);
        let hash = key_hash::of(rest, &key[..1]);
        let mut words = [hash & HASH_BITS | TAKEN, 0, 0, 0];
        for (k, bit) in (1..key.len()).zip(TOP_BITS_AT..) {
            words[k] = key[k] | TAKEN;
            words[0] |= (key[k] >> 31) << bit;
        }
        let fraction = hash << self.zone_bits | rest >> (32 - self.zone_bits);
        let home = key_hash::scale(fraction & self.hash_mask, self.zone_slots());
        Probe { words, zone: host_index((hash >> (32 - self.zone_bits)).into()), home }
    }

    /// The key in a slot of `zone`.
    pub fn decode(&self, zone: u32, slot: &[u32], key: &mut [u32]) {
        for (k, bit) in (1..key.len()).zip(TOP_BITS_AT..) {
            key[k] = slot[k] & !TAKEN | (slot[0] >> bit) << 31;
        }
        let hash = zone << (32 - self.zone_bits) & !HASH_BITS | slot[0] & HASH_BITS;
        key[0] = key_hash::first_word(self.seed, hash, &key[1..]);
    }
}
