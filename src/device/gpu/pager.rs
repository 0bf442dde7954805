//! Keeps as many read-only tiles on the device as fit, and brings the others through one window.

use std::sync::Weak;

use bytemuck::Pod;

use super::pool::Content;
use super::{Buffer, Gpu};
use crate::Result;
use crate::device::tiles::{Tile, Tiling, host_index};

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
}

pub(crate) struct Pager<T> {
    /// The resident tiles, then the window if there is one, each with the tile that it holds.
    pages: Vec<(Buffer<T>, Option<u64>)>,
}

impl<T: Pod> Pager<T> {
    pub async fn new(gpu: &Gpu, what: &str, paging: Paging, per_item: u64) -> Result<Self> {
        let tiles: Vec<_> = paging.tiling.tiles().collect();
        Self::of_tiles(gpu, what, (&tiles, host_index(paging.resident)), per_item).await
    }

    /// For something that has no tiles.
    pub fn empty() -> Self {
        Self { pages: Vec::new() }
    }

    /// For tiles of any lengths, of which the first so many are resident.
    pub async fn of_tiles(
        gpu: &Gpu,
        what: &str,
        tiles: (&[Tile], usize),
        per_item: u64,
    ) -> Result<Self> {
        let buffers = allocate_pages(gpu, what, tiles, per_item).await?;
        Ok(Self { pages: buffers.into_iter().map(|buffer| (buffer, None)).collect() })
    }

    /// The same, with the resident tiles of `source` that an earlier job has left on the device.
    pub async fn recalled(
        gpu: &Gpu,
        what: &str,
        (tiles, resident): (&[Tile], usize),
        per_item: u64,
        source: &Weak<()>,
    ) -> Result<Self> {
        let len = |tile: Tile| u64::from(tile.len) * per_item;
        // All are claimed before an allocation can push any out.
        let recall = |&tile| gpu.recall(&Content { source: source.clone(), tile }, len(tile));
        let recalled: Vec<_> = tiles[..resident].iter().map(recall).collect();
        let mut pages = Vec::new();
        for (buffer, &tile) in recalled.into_iter().zip(tiles) {
            pages.push(match buffer {
                Some(buffer) => (buffer, Some(tile.index)),
                None => (gpu.allocate(what, len(tile)).await?, None),
            });
        }
        pages.extend(Self::of_tiles(gpu, what, (&tiles[resident..], 0), per_item).await?.pages);
        Ok(Self { pages })
    }

    /// Leaves the `resident` tiles for [`Self::recalled`]. Their uploads must have ended.
    pub fn remember(&self, gpu: &Gpu, resident: &[Tile], source: &Weak<()>) {
        for &tile in resident.iter().filter(|&&tile| source.strong_count() > 0 && self.holds(tile))
        {
            gpu.remember(&self.pages[tile.place()].0, Content { source: source.clone(), tile });
        }
    }

    pub fn holds(&self, tile: Tile) -> bool {
        self.pages[tile.place().min(self.pages.len() - 1)].1 == Some(tile.index)
    }

    /// Makes every tile stale.
    pub fn forget(&mut self) {
        self.pages.iter_mut().for_each(|page| page.1 = None);
    }

    /// The window, for the caller to fill in part. It then holds no tile.
    pub fn window(&mut self) -> Buffer<T> {
        let last = self.pages.len() - 1;
        self.pages[last].1 = None;
        self.pages[last].0.clone()
    }

    /// The buffer for `tile`, and whether the caller must now upload the tile to it.
    pub fn page(&mut self, tile: Tile) -> (Buffer<T>, bool) {
        let last = self.pages.len() - 1;
        let (buffer, held) = &mut self.pages[tile.place().min(last)];
        (buffer.clone(), held.replace(tile.index) != Some(tile.index))
    }
}

/// A buffer for each resident tile, and then one that holds any of the others.
pub(super) async fn allocate_pages<T: Pod>(
    gpu: &Gpu,
    what: &str,
    (tiles, resident): (&[Tile], usize),
    per_item: u64,
) -> Result<Vec<Buffer<T>>> {
    let (resident, others) = tiles.split_at(resident);
    let window = others.iter().map(|tile| tile.len).max();
    let mut pages = Vec::new();
    for len in Vec::from_iter(resident.iter().map(|tile| tile.len).chain(window)) {
        pages.push(gpu.allocate(what, u64::from(len) * per_item).await?);
    }
    Ok(pages)
}
