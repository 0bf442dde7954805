//! Histogram gradient boosting.

// A folder imports only from those below it in the list of `docs/architecture.md`, and names the file
// that defines an item. `tests/layers.rs` checks both.
mod collective;
mod dataset;
mod encoding;
pub(crate) mod gpu;
pub(crate) mod grow;
pub(crate) mod job;
mod loss;
mod model;
pub(crate) mod native;
pub(crate) mod predict;
mod training;

pub use collective::Workers;
pub use dataset::Dataset;
pub use dataset::builder::DatasetBuilder;
pub use encoding::feature::Feature;
pub use grow::memory_plan::MemoryPlan;
pub use job::gradient_function::Gradients;
pub use loss::metric::EvalMetric;
pub use loss::objective::Objective;
pub use model::Model;
pub use model::importance::Importance;
pub use model::row::Value;
pub use model::settings::Monotone;
pub use model::view::{NodeView, Signal, Split, Test, TreeView};
pub use training::Training;
pub use training::booster::Booster;
pub use training::cross_validation::CrossValidation;
pub use training::outcome::{Choice, Curve, Ending, Fitted, Round, Score};
