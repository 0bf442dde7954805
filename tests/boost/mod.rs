//! Training and prediction.

mod awkward_data;
mod brute_force;
mod categories;
mod choosing;
mod explaining;
mod extras;
mod growth;
mod jobs;
mod kinds;
mod model_file;
mod objectives;
mod real_data;
mod same_bits;
mod sampling;
mod sparse;
mod spilling;
mod streaming;
mod validation;
mod workers;
mod xgboost;

pub fn register(suite: &mut crate::harness::Suite) {
    awkward_data::register(suite);
    brute_force::register(suite);
    categories::register(suite);
    explaining::register(suite);
    extras::register(suite);
    growth::register(suite);
    jobs::register(suite);
    model_file::register(suite);
    objectives::register(suite);
    kinds::register(suite);
    choosing::register(suite);
    real_data::register(suite);
    same_bits::register(suite);
    sampling::register(suite);
    sparse::register(suite);
    spilling::register(suite);
    streaming::register(suite);
    validation::register(suite);
    workers::register(suite);
    xgboost::register(suite);
}
