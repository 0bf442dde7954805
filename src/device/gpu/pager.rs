//! Keeps as many read-only tiles on the device as fit, and brings the others through one window.

use bytemuck::Pod;

use super::{Buffer, Gpu};
use crate::Result;
use crate::device::tiles::{Tile, Tiling};

/// Which tiles stay on the device.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Paging {
    pub tiling: Tiling,
    /// The first this many do.
    pub resident: u64,
}

impl Paging {
    /// Uses up to `bytes`, which must hold one tile at `item_bytes` an item.
    pub fn within(tiling: Tiling, item_bytes: u64, bytes: u64) -> Self {
        let resident = if tiling.items().saturating_mul(item_bytes) <= bytes {
            tiling.count()
        } else {
            (bytes / (u64::from(tiling.per_tile()) * item_bytes)).saturating_sub(1)
        };
        Self { tiling, resident }
    }

    pub fn streams(&self) -> bool {
        self.resident < self.tiling.count()
    }
}

pub(crate) struct Pager<T> {
    /// The resident tiles, then the window if there is one, each with the tile that it holds.
    pages: Vec<(Buffer<T>, Option<u64>)>,
}

impl<T: Pod> Pager<T> {
    pub async fn new(gpu: &Gpu, what: &str, paging: Paging, per_item: u64) -> Result<Self> {
        let mut pages = Vec::new();
        // The first streamed tile is as long as any that follows.
        for tile in paging.tiling.tiles().take_while(|tile| tile.index <= paging.resident) {
            pages.push((gpu.allocate(what, u64::from(tile.len) * per_item).await?, None));
        }
        Ok(Self { pages })
    }

    /// The buffer for `tile`, and whether the caller must now upload the tile to it.
    pub fn page(&mut self, tile: Tile) -> (Buffer<T>, bool) {
        let last = self.pages.len() - 1;
        let (buffer, held) = &mut self.pages[tile.place().min(last)];
        (buffer.clone(), held.replace(tile.index) != Some(tile.index))
    }
}
