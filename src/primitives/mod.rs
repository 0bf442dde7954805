//! The bulk steps that hash tables and sorts are made of.
//!
//! On a GPU each works on one tile, and its caller carries offsets from tile to tile in u64. On the
//! host each takes any length.

pub(crate) mod convert;
pub(crate) mod host;
pub(crate) mod key_hash;
pub(crate) mod merge_sort;
pub(crate) mod partition;
pub(crate) mod scan;

use crate::device::gpu::shader::{ShaderFile, wgsl};

/// Invocations in a workgroup, where no more would help.
pub(crate) const THREADS: u32 = 256;

/// Unordered compaction, for a kernel to import.
pub(crate) const COMPACTION: ShaderFile = wgsl!("primitives/compaction");

/// Every kernel, in the variant for these limits.
#[cfg(all(feature = "internals", not(target_arch = "wasm32")))]
pub(crate) fn shaders(limits: &crate::device::Limits) -> Vec<crate::device::gpu::shader::Shader> {
    let partitions = [1, 3].map(|width| partition::shaders(limits, width));
    [scan::shader(), convert::shader()]
        .into_iter()
        .chain(partitions.into_iter().flatten())
        .collect()
}
