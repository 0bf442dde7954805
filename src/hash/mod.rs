//! Hash tables, and the jobs that are built on hashing: group-by, distinct, factorize and join.

mod aggregate;
pub mod arrays;
mod arrow;
mod combine;
mod group;
mod input;
mod lists;
mod map;
mod matches;
mod set;
mod table;

pub use arrow::{Aggregate, GroupBy, GroupedTable, Join, Joined};
pub use combine::Combine;
pub use input::{Input, Number};
pub use map::{HashMap, MapBatches};
pub use matches::JoinKind;
pub use set::{HashSet, SetBatches};
pub use table::TableOptions;

/// Every kernel, in the variant for these limits and for a few kinds of key and value.
#[cfg(all(feature = "internals", not(target_arch = "wasm32")))]
pub(crate) fn shaders(limits: &crate::device::Limits) -> Vec<crate::device::gpu::shader::Shader> {
    table::gpu::shaders(limits).chain(group::gpu::shaders(limits)).collect()
}
