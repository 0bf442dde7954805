//! The rows of each group, in their order.

use rayon::prelude::*;

use super::group::Numbers;
use crate::device::tiles::host_index;
use crate::primitives::host::{self, Parts};
use crate::{Result, host_memory};

pub(super) struct Lists {
    rows: Vec<u64>,
    /// For each key, where its rows end.
    ends: Vec<u64>,
}

impl Lists {
    /// A counting sort, first into ranges of keys and then inside each.
    pub fn new(ids: Numbers<'_>, groups: usize) -> Result<Self> {
        let per_part = groups.div_ceil(1024).next_power_of_two();
        let id = |row: u64| host_index(ids.get(host_index(row)));
        let parts = Parts::new(ids.len(), groups.div_ceil(per_part), |row| {
            id(row as u64) >> per_part.ilog2()
        })?;
        let mut rows = host_memory::zeroed("row numbers", ids.len())?;
        let mut ends = host_memory::zeroed::<u64>("row numbers", groups)?;
        let largest = parts.lens().max().unwrap_or(0).saturating_mul(rayon::current_num_threads());
        host_memory::ensure_room(8 * largest.min(ids.len()) as u64, "row numbers")?;
        let pieces = ends.par_chunks_mut(per_part).zip(host::split(&mut rows, parts.lens()));
        pieces.enumerate().for_each(|(part, (ends, rows))| {
            let keys: Vec<_> =
                parts.part(part).iter().map(|&row| id(row) & (per_part - 1)).collect();
            keys.iter().for_each(|&key| ends[key] += 1);
            let (first, mut next) = (parts.range(part).start, parts.range(part).start as u64);
            for end in ends.iter_mut() {
                next += std::mem::replace(end, next);
            }
            for (&key, &row) in keys.iter().zip(parts.part(part)) {
                rows[host_index(ends[key]) - first] = row;
                ends[key] += 1;
            }
        });
        Ok(Self { rows, ends })
    }

    pub fn of(&self, group: usize) -> &[u64] {
        let start = group.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.rows[host_index(start)..host_index(self.ends[group])]
    }
}
