//! The one allocator, and the typed buffers that it gives out.

use std::marker::PhantomData;
use std::ops::{Deref, Index};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use bytemuck::Pod;
use wgpu::BufferUsages;

use super::Gpu;
use crate::device::budget::Reservation;
use crate::device::tiles::{Tile, Tiling};
use crate::{Error, Result};

/// A buffer of any type. A clone keeps it alive, and in the budget.
#[derive(Clone)]
pub(crate) struct RawBuffer(Arc<Allocation>);

struct Allocation {
    buffer: wgpu::Buffer,
    id: u64,
    _reservation: Reservation,
}

impl RawBuffer {
    pub(super) fn wgpu(&self) -> &wgpu::Buffer {
        &self.0.buffer
    }

    /// Never the same for two buffers, even after one is dropped.
    pub(super) fn id(&self) -> u64 {
        self.0.id
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // A cached bind group, or a browser's collector, must not keep the memory.
        self.buffer.destroy();
    }
}

/// A storage buffer of `T`s, which starts out zeroed.
#[derive(Clone)]
pub(crate) struct Buffer<T> {
    raw: RawBuffer,
    len: u64,
    element: PhantomData<T>,
}

impl<T> Buffer<T> {
    /// The bytes of `len` elements.
    pub const fn bytes(len: u64) -> u64 {
        const { assert!(size_of::<T>().is_multiple_of(4), "wgpu copies whole words") };
        len.saturating_mul(size_of::<T>() as u64)
    }

    pub fn len(&self) -> u64 {
        self.len
    }
}

impl<T> Deref for Buffer<T> {
    type Target = RawBuffer;

    fn deref(&self) -> &RawBuffer {
        &self.raw
    }
}

/// One buffer for each tile of a [`Tiling`].
pub(crate) struct TiledBuffer<T> {
    tiling: Tiling,
    parts: Vec<Buffer<T>>,
}

impl<T> TiledBuffer<T> {
    pub fn tiling(&self) -> Tiling {
        self.tiling
    }
}

impl<T> Index<Tile> for TiledBuffer<T> {
    type Output = Buffer<T>;

    fn index(&self, tile: Tile) -> &Buffer<T> {
        &self.parts[tile.place()]
    }
}

impl Gpu {
    /// A storage buffer of `len` elements, and at least one, since an empty one cannot be bound.
    pub async fn allocate<T: Pod>(&self, what: &str, len: u64) -> Result<Buffer<T>> {
        let (bytes, limit) = (Buffer::<T>::bytes(len.max(1)), self.limits.buffer_bytes);
        if bytes > limit {
            let what = format!("the buffer size in bytes for {what}");
            return Err(Error::Limit { what, needed: bytes, limit });
        }
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST;
        let raw = self.allocate_raw(what, bytes, usage).await?;
        Ok(Buffer { raw, len, element: PhantomData })
    }

    /// `per_item` elements for every item of `tiling`.
    pub async fn allocate_tiled<T: Pod>(
        &self,
        what: &str,
        tiling: Tiling,
        per_item: u32,
    ) -> Result<TiledBuffer<T>> {
        let mut parts = Vec::new();
        for tile in tiling.tiles() {
            parts.push(self.allocate(what, u64::from(tile.len) * u64::from(per_item)).await?);
        }
        Ok(TiledBuffer { tiling, parts })
    }

    /// The only place that creates a buffer. One for uploads starts out mapped.
    pub(super) async fn allocate_raw(
        &self,
        what: &str,
        bytes: u64,
        usage: BufferUsages,
    ) -> Result<RawBuffer> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let _reservation = self.budget.reserve(what, bytes)?;
        let descriptor = wgpu::BufferDescriptor {
            label: Some(what),
            size: bytes,
            usage,
            mapped_at_creation: usage.contains(BufferUsages::MAP_WRITE),
        };
        let buffer = self.scoped(|| self.device.create_buffer(&descriptor)).await?;
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Ok(RawBuffer(Arc::new(Allocation { buffer, id, _reservation })))
    }
}
