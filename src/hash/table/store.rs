//! The seam between a table's driver and its slots on either back end.

use std::ops::Range;

use super::geometry::Geometry;
use super::gpu::{self, GpuStore};
use super::native::{self, NativeStore};
use crate::Result;
use crate::device::job::Job;
use crate::device::raw_column::RawColumn;
use crate::device::tiles::Tile;

/// Which row of a key decides its value.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Winner {
    /// The first, and only if the key is new.
    First,
    Last,
}

/// Rows to store. On the native back end they are on the host, and float keys are canonical.
#[derive(Clone, Copy)]
pub(super) struct Write<'a> {
    pub keys: &'a RawColumn<'a>,
    pub values: Option<&'a RawColumn<'a>>,
    pub winner: Winner,
    /// Whether to tell, for each row, if it was the first of a new key.
    pub flags: bool,
}

/// What a table can take.
#[derive(Clone, Copy, Default)]
pub(super) struct Room {
    /// So many new keys.
    pub keys: u64,
    /// No slot is taken.
    pub is_blank: bool,
}

/// The keys that a tile made live in one shard.
#[derive(Clone, Copy, Default)]
pub(super) struct Gain {
    pub in_empty_slots: u64,
    pub revived: u64,
}

/// How the storing of a tile went. If it was undone, the keys that it gained are erased again.
pub(super) struct Stored {
    pub gains: Vec<Gain>,
    /// Further gains, which stand in any case. There may be none.
    pub kept: Vec<Gain>,
    /// Some key found no slot.
    pub stuck: bool,
    pub flags: Option<RawColumn<'static>>,
}

impl Stored {
    pub fn created(&self) -> u64 {
        self.gains.iter().map(|gain| gain.in_empty_slots + gain.revived).sum()
    }

    /// Whether it stands, in a table that had room for `room` more keys.
    pub fn fits(&self, room: u64) -> bool {
        !self.stuck && self.created() <= room
    }
}

/// A column for the keys or their flags, and one for the values, which is empty if there are none.
pub(crate) type Columns = (RawColumn<'static>, RawColumn<'static>);

pub(super) enum Staged<'a> {
    Gpu(Box<gpu::Staged>),
    Native(native::Staged<'a>),
}

pub(super) enum Store {
    Gpu(GpuStore),
    Native(NativeStore),
}

impl Store {
    /// Empty slots.
    pub async fn new(job: &Job<'_>, what: &str, geometry: Geometry) -> Result<Self> {
        Ok(match job.device.gpu() {
            Some(gpu) => Self::Gpu(GpuStore::new(gpu, what, geometry).await?),
            None => Self::Native(NativeStore::new(job, what, geometry.sharded_by_zone())?),
        })
    }

    pub fn geometry(&self) -> &Geometry {
        match self {
            Self::Gpu(store) => &store.geometry,
            Self::Native(store) => &store.geometry,
        }
    }

    /// Gets a tile ready. All that can be refused happens here, before any slot changes.
    pub async fn stage<'a>(
        &self,
        job: &mut Job<'_>,
        write: Write<'a>,
        (tile, room): (Tile, Room),
    ) -> Result<Staged<'a>> {
        Ok(match self {
            Self::Gpu(store) => {
                Staged::Gpu(store.stage(job.stream(), write, (tile, room)).await?.into())
            }
            Self::Native(store) => Staged::Native(store.stage(job, write, tile)?),
        })
    }

    /// Stores a tile, and undoes that unless it [`Stored::fits`].
    pub async fn write(
        &mut self,
        job: &mut Job<'_>,
        staged: Staged<'_>,
        room: u64,
    ) -> Result<Stored> {
        match (self, staged) {
            (Self::Gpu(store), Staged::Gpu(staged)) => {
                store.write(job.stream(), *staged, room).await
            }
            (Self::Native(store), Staged::Native(staged)) => {
                Ok(job.device.threads().run(|| store.write(staged, room)))
            }
            _ => unreachable!("a store stages its own tiles"),
        }
    }

    /// For each key of a tile, whether it is there, and its value if `with_values`.
    pub async fn find(
        &self,
        job: &mut Job<'_>,
        keys: &RawColumn<'_>,
        tile: Tile,
        with_values: bool,
    ) -> Result<Columns> {
        match self {
            Self::Gpu(store) => store.find(job.stream(), keys, tile, with_values).await,
            Self::Native(store) => store.find(job, keys, tile, with_values),
        }
    }

    /// Returns how many keys each shard lost.
    pub async fn erase(&mut self, job: &mut Job<'_>, staged: Staged<'_>) -> Result<Vec<u64>> {
        match (self, staged) {
            (Self::Gpu(store), Staged::Gpu(staged)) => store.erase(job.stream(), *staged).await,
            (Self::Native(store), Staged::Native(staged)) => {
                Ok(job.device.threads().run(|| store.erase(&staged)))
            }
            _ => unreachable!("a store stages its own tiles"),
        }
    }

    /// The entries in some slots of a shard, which has `live` in all.
    pub async fn retrieve(
        &self,
        job: &mut Job<'_>,
        shard: u32,
        slots: Range<u32>,
        live: u64,
    ) -> Result<Columns> {
        match self {
            Self::Gpu(store) => store.retrieve(job.stream(), shard, slots, live).await,
            Self::Native(store) => store.retrieve(job, shard, slots),
        }
    }

    pub fn clear(&mut self, job: &mut Job<'_>) {
        match self {
            Self::Gpu(store) => store.clear(job.stream()),
            Self::Native(store) => store.clear(job),
        }
    }
}
