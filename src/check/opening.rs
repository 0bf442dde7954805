//! Opening a device, which a hardware GPU has to earn by passing the check.

use super::run::{Extent, run_beside};
use super::verdict;
use crate::device::gpu::Gpu;
use crate::device::{Boxed, DeviceBuilder};
use crate::{Device, Result};

impl Device {
    /// The best hardware GPU that passes [`Device::check`], or the CPU if there is none.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn auto() -> Result<Self> {
        Self::builder().build()
    }

    /// The async twin of [`Device::auto`].
    pub async fn auto_async() -> Result<Self> {
        Self::builder().build_async().await
    }
}

impl DeviceBuilder {
    /// Opens the device. If a hardware GPU fails [`Device::check`], its baseline kernels are tried,
    /// and then the next adapter of the choice. [`Device::passed_over`] tells of that.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn build(self) -> Result<Device> {
        pollster::block_on(self.build_async())
    }

    /// The same, except that `auto` touches no driver until a GPU would save more time than it takes to open.
    /// Until then jobs run on the CPU, and so do all that are too small for a GPU. Training can move over between
    /// two rounds. No result depends on where a job has run.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn build_lazily(self) -> Result<Device> {
        self.open_lazily(trial)
    }

    /// The async twin of [`DeviceBuilder::build`].
    pub async fn build_async(self) -> Result<Device> {
        self.open(trial).await
    }
}

pub(crate) fn trial(gpu: &Gpu) -> Boxed<'_, Result<(), String>> {
    Box::pin(async move {
        if let Some(verdict) = verdict::recall(gpu) {
            return verdict;
        }
        gpu.options().before_check.inspect(|callback| callback(gpu.adapter()));
        let cases = run_beside(Some(gpu), gpu.threads(), Extent::ToFirstFailure).await;
        verdict::keep(gpu, &cases);
        verdict::of(&cases)
    })
}
