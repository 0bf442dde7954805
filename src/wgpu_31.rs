//! Sharing a GPU with an application that is on wgpu 31.
//!
//! wgpu's types appear nowhere else in the API, so that its releases cannot break ours.

pub use wgpu;

use crate::{Device, DeviceBuilder, Result};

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
    settings.adopt(device.clone(), queue.clone()).await
}
