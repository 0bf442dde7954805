//! Shares a budget between one tile of rows and the groups that stay on the device.

use super::request::{Accumulator, Request};
use crate::device::Limits;
use crate::primitives::partition;

/// Every budget must hold this many rows and as many groups.
const FEW_ROWS: u64 = 256;
/// An index is never smaller, so that few keys seldom collide.
pub(super) const MIN_SLOTS: u64 = 2048;
/// The index, and buffers whose size does not follow the rows.
const FIXED_BYTES: u64 = 4 * MIN_SLOTS + 2 * partition::FIXED_BYTES;
/// A slot's number, and a row's, leave the top two bits of a word free.
const MAX_ROWS: u64 = 1 << 27;

/// Bounds on the bytes that a grouping takes.
#[derive(Clone, Copy)]
pub(super) struct Costs {
    pub row: u64,
    pub group: u64,
    /// The most that a row, and that a group, has in one buffer.
    widest_row: u64,
    widest_group: u64,
}

#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub costs: Costs,
    pub tile_rows: u64,
    pub max_groups: u64,
}

impl Costs {
    pub fn of(request: &Request<'_>, accumulators: &[Accumulator]) -> Self {
        let key = 4 * u64::from(request.keys.width());
        let columns =
            request.columns.iter().map(|column| 4 * u64::from(column.width())).sum::<u64>();
        let states = accumulators.iter().map(|it| 4 * u64::from(it.stride()));
        let results = accumulators.iter().map(|it| 4 * u64::from(it.result_width()));
        Self {
            // A key is loaded, made canonical and partitioned, and a value loaded and partitioned.
            // A row has two slots, a number, a group and a wide copy of that, and a bit or two.
            row: 3 * key + 2 * columns + partition::ROW_BYTES + 8 + 4 + 4 + 8 + 1,
            // Growing takes a copy.
            group: 8 + 2 * (key + states.clone().sum::<u64>()) + results.clone().sum::<u64>(),
            // Rows and groups can each have half of the index.
            widest_row: key.max(16),
            widest_group: states.chain(results).fold(key.max(16), u64::max),
        }
    }

    pub fn least_bytes(self) -> u64 {
        FIXED_BYTES + FEW_ROWS * (self.row + self.group)
    }

    /// For `rows` rows, and `probes` that are looked up, within `bytes`.
    pub fn plan(self, rows: u64, probes: u64, bytes: u64, limits: &Limits) -> Plan {
        let bytes = bytes.max(self.least_bytes()) - FIXED_BYTES;
        let most = |widest: u64| (limits.buffer_bytes / widest).clamp(1, MAX_ROWS);
        let groups = rows.min(most(self.widest_group));
        let for_rows = bytes.saturating_sub(groups * self.group).max(bytes / 4).max(self.row);
        let tile_rows = rows.max(probes).min(for_rows / self.row).min(most(self.widest_row));
        let tile_rows = tile_rows.min(limits.tile_rows).max(1);
        let max_groups = groups.min((bytes - tile_rows * self.row) / self.group).max(1);
        Plan { costs: self, tile_rows, max_groups }
    }
}

impl Plan {
    /// The slots that an index of `slots` must be replaced by, if any, before it holds `keys`.
    pub fn grown_slots(&self, slots: u64, keys: u64, last: bool) -> Option<u64> {
        let wanted = if last { 2 * keys } else { 3 * keys };
        (4 * keys > 3 * slots)
            .then(|| wanted.min(2 * (self.max_groups + self.tile_rows)).max(MIN_SLOTS))
    }

    /// The room to make for `groups` groups, which is more if more may come.
    pub fn grown_capacity(&self, groups: u64, last: bool) -> u64 {
        if last { groups } else { (groups + groups / 2).min(self.max_groups) }
    }
}
