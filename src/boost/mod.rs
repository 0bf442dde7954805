//! Histogram gradient boosting.

mod booster;
pub(crate) mod dataset;
pub(crate) mod driver;
pub(crate) mod gpu;
pub(crate) mod labels;
mod model;
pub(crate) mod native;
pub(crate) mod node;
mod objective;
pub(crate) mod predict;
pub(crate) mod quantize;
pub(crate) mod schedule;

pub use booster::Booster;
pub use dataset::{Dataset, DatasetBuilder};
pub use model::{Feature, Model};
pub use objective::Objective;

/// The deepest tree that can be trained.
pub(crate) const MAX_DEPTH: u32 = 16;

/// The nearest `f32`: labels, margins and leaf values have that precision.
#[expect(clippy::cast_possible_truncation, reason = "a value is rounded here, not a size")]
pub(crate) fn single(value: f64) -> f32 {
    value as f32
}
