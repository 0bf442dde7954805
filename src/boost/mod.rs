//! Histogram gradient boosting.

mod booster;
mod convert;
pub(crate) mod dataset;
pub(crate) mod gpu;
pub(crate) mod grow;
pub(crate) mod job;
mod labels;
mod metric;
mod model;
pub(crate) mod native;
pub(crate) mod node;
mod objective;
pub(crate) mod predict;
mod quantile;
pub(crate) mod quantize;
mod rank;
pub(crate) mod schedule;
mod settings;
mod statistics;
mod suggestion;
mod training;
mod words;
mod workers;

pub use booster::{Booster, Gradients};
pub use dataset::{Dataset, DatasetBuilder};
pub use metric::EvalMetric;
pub use model::{Feature, Importance, Model, Value};
pub use objective::Objective;
pub use settings::Monotone;
pub use training::{CrossValidation, Curve, Ending, Fitted, MemoryPlan, Round, Score, Training};
pub use workers::Workers;

use crate::data::single;

/// The deepest tree that a model can hold.
pub(crate) const MAX_DEPTH: u32 = 64;
