//! The one allocator, and the typed buffers that it gives out.

use std::marker::PhantomData;
use std::ops::{Deref, Index};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use bytemuck::Pod;
use wgpu::BufferUsages;

use super::Gpu;
use super::pool::{Content, Pool};
use crate::device::budget::Reservation;
use crate::device::tiles::{Tile, Tiling};
use crate::{Error, Result};

/// A buffer of any type. A clone keeps it alive, and in the budget.
#[derive(Clone)]
pub(crate) struct RawBuffer {
    allocation: Arc<Allocation>,
    /// Where a kernel's binding starts, in bytes.
    pub(super) offset: u64,
}

struct Allocation {
    /// `None` only while it is dropped.
    memory: Option<Memory>,
    /// Where scratch goes back to.
    pool: Weak<Pool>,
    /// Where any other buffer does, once it holds something that a later job may ask for.
    keeper: OnceLock<(Weak<Pool>, Content)>,
}

/// A wgpu buffer and its share of the budget.
pub(super) struct Memory {
    pub buffer: wgpu::Buffer,
    pub reservation: Reservation,
    id: u64,
}

impl RawBuffer {
    fn new(memory: Memory, pool: Weak<Pool>) -> Self {
        let allocation = Allocation { memory: Some(memory), pool, keeper: OnceLock::new() };
        Self { allocation: Arc::new(allocation), offset: 0 }
    }

    fn memory(&self) -> &Memory {
        self.allocation.memory.as_ref().expect("the buffer is alive")
    }

    pub(super) fn wgpu(&self) -> &wgpu::Buffer {
        &self.memory().buffer
    }

    /// Never the same for two wgpu buffers, even after one is dropped.
    pub fn id(&self) -> u64 {
        self.memory().id
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let (pool, content) = self.keeper.take().unzip();
        let pool = pool.as_ref().unwrap_or(&self.pool).upgrade();
        if let (Some(pool), Some(memory)) = (pool, self.memory.take()) {
            pool.keep(memory, content);
        }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // A cached bind group, or a browser's collector, must not keep the memory.
        self.buffer.destroy();
    }
}

/// A storage buffer of `T`s.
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

    /// The elements from `start`, only to be bound; or `None` if no binding can start there.
    pub fn tail(&self, start: u64) -> Option<Self> {
        const ALIGNMENT: u64 = 256;
        let raw = RawBuffer { offset: self.offset + Self::bytes(start), ..self.raw.clone() };
        raw.offset.is_multiple_of(ALIGNMENT).then_some(Self {
            raw,
            len: self.len - start,
            element: PhantomData,
        })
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
    parts: Vec<Buffer<T>>,
}

impl<T> Index<Tile> for TiledBuffer<T> {
    type Output = Buffer<T>;

    fn index(&self, tile: Tile) -> &Buffer<T> {
        &self.parts[tile.place()]
    }
}

const STORAGE: BufferUsages =
    BufferUsages::STORAGE.union(BufferUsages::COPY_SRC).union(BufferUsages::COPY_DST);

impl Gpu {
    /// A storage buffer of `len` zeros.
    pub async fn allocate<T: Pod>(&self, what: &str, len: u64) -> Result<Buffer<T>> {
        let raw = self.allocate_raw(what, self.storage_bytes::<T>(what, len)?, STORAGE).await?;
        Ok(Buffer { raw, len, element: PhantomData })
    }

    /// The same in the host's memory, where a buffer lies if the host may read it.
    pub(super) async fn allocate_pinned<T: Pod>(&self, what: &str, len: u64) -> Result<Buffer<T>> {
        let (bytes, usage) =
            (self.storage_bytes::<T>(what, len)?, STORAGE | BufferUsages::MAP_READ);
        let raw = self.allocate_raw(what, bytes, usage).await?;
        Ok(Buffer { raw, len, element: PhantomData })
    }

    /// A storage buffer of `len` elements with any content, from the pool and back to it.
    pub(super) async fn scratch<T: Pod>(&self, what: &str, len: u64) -> Result<Buffer<T>> {
        let bytes = self.storage_bytes::<T>(what, len)?;
        // A budget is planned to the byte, so under one no buffer may be larger than asked for.
        let most = if self.budget.limit() == u64::MAX { bytes + bytes / 4 } else { bytes };
        let memory = match self.pool.take(bytes..=most) {
            Some(memory) => memory,
            None => self.create(what, bytes, STORAGE).await?,
        };
        let raw = RawBuffer::new(memory, Arc::downgrade(&self.pool));
        Ok(Buffer { raw, len, element: PhantomData })
    }

    /// Once `buffer` is dropped, it waits for a while for [`Self::recall`].
    pub(super) fn remember(&self, buffer: &RawBuffer, content: Content) {
        _ = buffer.allocation.keeper.set((Arc::downgrade(&self.pool), content));
    }

    /// The buffer of `len` elements that was left with this content, if it is still there.
    pub(super) fn recall<T>(&self, content: &Content, len: u64) -> Option<Buffer<T>> {
        let raw = RawBuffer::new(self.pool.take_with(content)?, Weak::new());
        self.remember(&raw, content.clone());
        Some(Buffer { raw, len, element: PhantomData })
    }

    /// Room for `len` elements, and for at least one, since an empty buffer cannot be bound.
    fn storage_bytes<T>(&self, what: &str, len: u64) -> Result<u64> {
        let (bytes, limit) = (Buffer::<T>::bytes(len.max(1)), self.limits.buffer_bytes);
        if bytes > limit {
            let what = format!("the buffer size in bytes for {what}");
            return Err(Error::Limit { what, needed: bytes, limit });
        }
        Ok(bytes)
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
        Ok(TiledBuffer { parts })
    }

    /// A buffer for uploads starts out mapped.
    pub(super) async fn allocate_raw(
        &self,
        what: &str,
        bytes: u64,
        usage: BufferUsages,
    ) -> Result<RawBuffer> {
        Ok(RawBuffer::new(self.create(what, bytes, usage).await?, Weak::new()))
    }

    /// The only place that creates a buffer. Idle scratch gives way to it.
    async fn create(&self, what: &str, bytes: u64, usage: BufferUsages) -> Result<Memory> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let is_pinned = usage.contains(STORAGE | BufferUsages::MAP_READ);
        let reservation = loop {
            match self.budget.reserve(what, if is_pinned { 0 } else { bytes }) {
                Err(_) if self.pool.free_oldest() => {}
                reservation => break reservation?,
            }
        };
        let descriptor = wgpu::BufferDescriptor {
            label: Some(what),
            size: bytes,
            usage,
            mapped_at_creation: usage.contains(BufferUsages::MAP_WRITE),
        };
        let buffer = loop {
            match self.scoped(|| self.device.create_buffer(&descriptor)).await {
                Err(Error::OutOfMemory { .. }) if self.pool.free_all() => {}
                buffer => break buffer?,
            }
        };
        Ok(Memory { buffer, reservation, id: NEXT_ID.fetch_add(1, Ordering::Relaxed) })
    }
}
