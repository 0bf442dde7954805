//! Numbers for strings that are too long to be compared as they are.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::{Mutex, OnceLock};

use foldhash::fast::RandomState;

use crate::device::tiles::host_index;
use crate::host_memory::ensure_room;
use crate::{Error, Result};

const WHAT: &str = "long keys";

/// Numbers long strings as they come, on all threads.
pub(super) struct Numbering<'a> {
    hasher: RandomState,
    shards: Vec<Mutex<HashMap<&'a [u8], u64, RandomState>>>,
    /// The bytes that the host had no room for. The numbers then mean nothing.
    refusal: OnceLock<u64>,
}

impl<'a> Numbering<'a> {
    const SHARDS: u64 = 256;

    pub fn new() -> Self {
        Self {
            hasher: RandomState::default(),
            shards: (0..Self::SHARDS).map(|_| Mutex::default()).collect(),
            refusal: OnceLock::new(),
        }
    }

    pub fn number(&self, string: &'a [u8]) -> u64 {
        let shard = self.hasher.hash_one(string) % Self::SHARDS;
        let mut numbers =
            self.shards[host_index(shard)].lock().unwrap_or_else(|it| it.into_inner());
        if numbers.len() == numbers.capacity() {
            // A map that doubles takes up to three entries for each that it has.
            let growth = (3 * numbers.len() * size_of::<(&[u8], u64)>()) as u64;
            if self.refusal.get().is_some() {
                return 0;
            }
            if ensure_room(growth, WHAT).is_err() {
                _ = self.refusal.set(growth);
                return 0;
            }
        }
        let next = numbers.len() as u64 * Self::SHARDS + shard;
        *numbers.entry(string).or_insert(next)
    }

    pub fn check(&self) -> Result<()> {
        let refusal = |&needed| Err(Error::HostMemory { what: WHAT.into(), needed });
        self.refusal.get().map_or(Ok(()), refusal)
    }
}
