//! Buffers that come from an application, or go to it.

use super::{Buffer, Gpu};
use crate::Result;
use crate::device::raw_column::RawColumn;
use crate::device::tiles::Tiling;

impl Gpu {
    /// Copies rows of `width` words from the application's buffer into ours, which can all be bound.
    pub async fn copy_in(
        &self,
        from: wgpu::BufferSlice<'_>,
        width: u32,
    ) -> Result<RawColumn<'static>> {
        const NAME: &str = "a device array";
        let (mut words, row_bytes) = (RawColumn::empty(width), Buffer::<u32>::bytes(width.into()));
        let rows = from.size() / row_bytes;
        for tile in Tiling::new(NAME, rows, row_bytes, &self.limits)?.tiles() {
            let rows = u64::from(tile.len);
            let to = self.allocate::<u32>(NAME, rows * u64::from(width)).await?;
            let start = from.offset() + tile.start * row_bytes;
            let copy = || {
                let mut encoder = self.device.create_command_encoder(&Default::default());
                encoder.copy_buffer_to_buffer(from.buffer(), start, to.wgpu(), 0, rows * row_bytes);
                self.queue.submit([encoder.finish()]);
            };
            self.scoped(copy).await?;
            words.append(RawColumn::from_buffer(to, rows, width));
        }
        Ok(words)
    }
}

impl<T> Buffer<T> {
    /// Its first `len` elements.
    pub fn lend(&self, len: u64) -> wgpu::BufferSlice<'_> {
        self.wgpu().slice(self.offset..self.offset + Self::bytes(len))
    }
}
