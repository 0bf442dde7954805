//! Sharing a GPU with an application that is on wgpu 31.
//!
//! wgpu's types appear nowhere else in the API, so that its releases cannot break ours.

pub use wgpu;

use crate::device::raw_column::width_of;
use crate::device::{DeviceArray, DeviceBuilder, Element};
use crate::{Device, Error, Result};

/// A [`Device`] on the application's own wgpu device, with the budget and threads of `settings`.
///
/// The device needs WebGPU's default limits and no feature; higher limits unlock the faster
/// kernels. Tilewise leaves its error handler and its device-lost callback alone.
#[cfg(not(target_arch = "wasm32"))]
pub fn share(
    settings: DeviceBuilder,
    device: &wgpu::Device,
    queue: &wgpu::Queue,
) -> Result<Device> {
    pollster::block_on(share_async(settings, device, queue))
}

/// The async twin of [`share`].
pub async fn share_async(
    settings: DeviceBuilder,
    device: &wgpu::Device,
    queue: &wgpu::Queue,
) -> Result<Device> {
    settings.adopt(device.clone(), queue.clone(), crate::check::trial).await
}

/// An array with the content of an application's buffer, once the work submitted so far is done.
///
/// The copy stays on the GPU, and counts in the budget. The buffer needs the usage `COPY_SRC`, and
/// must be of the wgpu device that was [shared](share_async).
#[cfg(not(target_arch = "wasm32"))]
pub fn array_from<T: Element>(
    device: &Device,
    slice: wgpu::BufferSlice<'_>,
) -> Result<DeviceArray<T>> {
    crate::device::block_on(array_from_async(device, slice))
}

/// The async twin of [`array_from`].
pub async fn array_from_async<T: Element>(
    device: &Device,
    slice: wgpu::BufferSlice<'_>,
) -> Result<DeviceArray<T>> {
    let no_gpu = || Error::Data(format!("a wgpu buffer cannot be read on the {device}"));
    let (gpu, usage) = (device.gpu().ok_or_else(no_gpu)?, slice.buffer().usage());
    let is_readable = usage.contains(wgpu::BufferUsages::COPY_SRC);
    Error::require(is_readable, "the buffer's usage", "one with COPY_SRC", format!("{usage:?}"))?;
    let (start, bytes, element) = (slice.offset(), slice.size(), size_of::<T>() as u64);
    Error::require(
        start.is_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT) && bytes.is_multiple_of(element),
        "the buffer's slice",
        format!("whole elements of {element} bytes, from a multiple of 4"),
        format!("{bytes} bytes from {start}"),
    )?;
    DeviceArray::adopt(device, gpu.copy_in(slice, width_of::<T>()).await?)
}

/// The buffers that hold an array, in order, for the application's own passes to read.
///
/// They have the usages `STORAGE` and `COPY_SRC`. Even a short result may be in several; an empty
/// one, or one on the CPU, is in none. Keep the array until those passes are submitted.
pub fn buffers_of<T: Element>(array: &DeviceArray<T>) -> Vec<wgpu::BufferSlice<'_>> {
    array.slices()
}
