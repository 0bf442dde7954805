//! Tiles in host memory that the driver has pinned, which a card reads and writes without the host's help.

use bytemuck::Pod;

use super::{Buffer, Gpu};
use crate::Result;
use crate::device::tiles::Tile;

/// Tiles share a buffer up to this size, since drivers limit the number of buffers.
const SHARED_BYTES: u64 = 256 << 20;

pub(crate) struct Pinned<T> {
    buffers: Vec<Buffer<T>>,
    /// For each tile, its buffer and its first element there.
    places: Vec<(usize, u64)>,
    first_tile: usize,
}

impl<T: Pod> Pinned<T> {
    /// For consecutive `tiles`. The budget does not count them, so the caller must count them as the host's.
    pub async fn new(gpu: &Gpu, what: &str, tiles: &[Tile], per_item: u64) -> Result<Self> {
        let most = SHARED_BYTES.min(gpu.limits.buffer_bytes) / Buffer::<T>::bytes(1);
        let (mut lens, mut places) = (Vec::new(), Vec::new());
        for len in tiles.iter().map(|tile| u64::from(tile.len) * per_item) {
            let start = lens.pop_if(|filled| *filled + len <= most).unwrap_or(0);
            places.push((lens.len(), start));
            lens.push(start + len);
        }
        let mut buffers = Vec::new();
        for len in lens {
            buffers.push(gpu.allocate_pinned(what, len).await?);
        }
        Ok(Self { buffers, places, first_tile: tiles.first().map_or(0, |tile| tile.place()) })
    }

    /// The tile's buffer, and its first element there.
    pub fn of(&self, tile: Tile) -> (&Buffer<T>, u64) {
        let (buffer, start) = self.places[tile.place() - self.first_tile];
        (&self.buffers[buffer], start)
    }
}
