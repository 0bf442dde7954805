//! Training and prediction.

mod awkward_data;
mod brute_force;
mod jobs;
mod model_file;
mod real_data;
mod same_bits;

pub fn register(suite: &mut crate::harness::Suite) {
    awkward_data::register(suite);
    brute_force::register(suite);
    jobs::register(suite);
    model_file::register(suite);
    real_data::register(suite);
    same_bits::register(suite);
}
