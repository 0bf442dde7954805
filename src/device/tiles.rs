//! Cuts u64 ranges into tiles that a shader can index with 32 bits.
//!
//! This is the only module that narrows a size.

use std::ops::Range;

use super::Limits;
use crate::{Error, Result};

/// A range of items whose every index and byte offset fits 32 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tile {
    /// The tile's place in its [`Tiling`].
    pub index: u64,
    /// The global number of its first item.
    pub start: u64,
    /// How many items it has.
    pub len: u32,
}

impl Tile {
    /// The tile's items, as indices into a host slice of all items.
    pub fn range(self) -> Range<usize> {
        host_index(self.start)..host_index(self.start + u64::from(self.len))
    }

    /// The tile's place, as an index into a host list of all tiles.
    pub fn place(self) -> usize {
        host_index(self.index)
    }
}

/// The items `0..n`, cut into tiles of one length and a shorter last one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tiling {
    items: u64,
    per_tile: u32,
}

impl Tiling {
    /// A shader may step this far past a tile's end before it tests the bound, without wrapping.
    const MAX_ITEMS: u32 = 1 << 30;

    /// The longest tiles that fit one buffer, at `item_bytes` an item.
    pub fn new(what: &str, items: u64, item_bytes: u64, limits: &Limits) -> Result<Self> {
        let limit = limits.buffer_bytes.min(u32::MAX.into());
        match limit / item_bytes.max(1) {
            0 => Err(Error::Limit {
                what: format!("the buffer size in bytes for {what}"),
                needed: item_bytes,
                limit,
            }),
            fitting => Ok(Self::by_length(items, fitting)),
        }
    }

    /// Tiles of `per_tile` items, or of the nearest length that is safe.
    pub fn by_length(items: u64, per_tile: u64) -> Self {
        Self { items, per_tile: Self::MAX_ITEMS }.at_most(per_tile).at_most(items)
    }

    /// The first tile of `items`, for a job that chooses each tile's length as it goes.
    pub fn rest(items: Range<u64>, per_tile: u64) -> Tile {
        let first = Self::by_length(items.end - items.start, per_tile).tile(0);
        Tile { start: items.start, ..first }
    }

    /// The same items in tiles of at most `per_tile`, and at least one.
    pub fn at_most(self, per_tile: u64) -> Self {
        Self { per_tile: self.per_tile.min(saturate(per_tile)).max(1), ..self }
    }

    /// The same number of tiles, with lengths as equal as can be.
    pub fn balanced(self) -> Self {
        self.at_most(self.items.div_ceil(self.count().max(1)))
    }

    /// The number of items in all tiles.
    pub fn items(self) -> u64 {
        self.items
    }

    /// The length of every tile but the last.
    pub fn per_tile(self) -> u32 {
        self.per_tile
    }

    /// The number of tiles.
    pub fn count(self) -> u64 {
        self.items.div_ceil(self.per_tile.into())
    }

    /// The tile at `index`. It is empty if `index` is past the last one.
    pub fn tile(self, index: u64) -> Tile {
        let start = index.saturating_mul(self.per_tile.into()).min(self.items);
        Tile { index, start, len: self.per_tile.min(saturate(self.items - start)) }
    }

    /// All tiles in order.
    pub fn tiles(self) -> impl Iterator<Item = Tile> + Clone + Send {
        (0..self.count()).map(move |index| self.tile(index))
    }
}

/// Lays `workgroups` out in two dimensions. The last line may have some to spare, which the shader
/// must turn away.
pub fn grid(workgroups: u64, limits: &Limits) -> Result<[u32; 2]> {
    let limit = u64::from(limits.grid_width) * u64::from(Limits::GRID_HEIGHT);
    if workgroups > limit {
        return Err(Error::Limit {
            what: "a dispatch, in workgroups,".into(),
            needed: workgroups,
            limit,
        });
    }
    let height = workgroups.div_ceil(limits.grid_width.into()).max(1);
    Ok([saturate(workgroups.div_ceil(height)), saturate(height)])
}

/// A count as a shader takes it, or an error that names it.
pub fn narrow(what: &str, count: impl TryInto<u64>) -> Result<u32> {
    let count = count.try_into().unwrap_or(u64::MAX);
    u32::try_from(count).map_err(|_| Error::Limit {
        what: format!("the count of {what}"),
        needed: count,
        limit: u32::MAX.into(),
    })
}

/// The smaller of `count` and `u32::MAX`, for a count that is only an upper limit.
pub fn saturate(count: u64) -> u32 {
    u32::try_from(count).unwrap_or(u32::MAX)
}

/// The low and high halves of a global number.
pub fn halves(value: u64) -> [u32; 2] {
    [saturate(value & u64::from(u32::MAX)), saturate(value >> 32)]
}

/// A position in host memory. Where `usize` is too narrow it saturates, so that it is out of
/// bounds for every slice instead of wrapping into one.
pub fn host_index(position: u64) -> usize {
    usize::try_from(position).unwrap_or(usize::MAX)
}
