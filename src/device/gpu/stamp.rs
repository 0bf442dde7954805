//! The proof that each pass of a submission ran to its end.
//!
//! Metal gets a command buffer for each pass, and wgpu does not look at how it ended. So the system
//! can kill one pass and still run the rest of the submission. There each pass ends in a dispatch
//! that counts it, and the host compares the count. A browser may be on Metal too. Vulkan and DX12
//! lose the whole device, and count only in the baseline.

use super::ring::Status;
use super::shader::{Shader, wgsl};
use super::{Gpu, Kernel};
use crate::Result;

pub(crate) fn shader() -> Shader {
    Shader::new(wgsl!("device/stamp")).declare::<Status>()
}

/// The kernel that ends each pass, if this GPU needs one.
pub(super) async fn kernel(gpu: &Gpu) -> Result<Option<Kernel>> {
    match gpu.options.baseline || matches!(gpu.adapter.api(), "Metal" | "WebGPU") {
        true => gpu.kernel(&shader()).await.map(Some),
        false => Ok(None),
    }
}
