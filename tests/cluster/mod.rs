//! Nearest neighbours, the spanning tree and HDBSCAN.

mod awkward_points;
mod brute_force;
mod doubles;
mod fitted;
mod index;
mod neighbors;
mod pairs;
mod real_data;
mod resident;
mod selection;
mod trees;
mod umap;

use tilewise::Device;

use crate::harness::{Setup, Suite};

pub fn register(suite: &mut Suite) {
    neighbors::register(suite);
    pairs::register(suite);
    resident::register(suite);
    index::register(suite);
    trees::register(suite);
    umap::register(suite);
    doubles::register(suite);
    awkward_points::register(suite);
    selection::register(suite);
    fitted::register(suite);
    real_data::register(suite);
}

/// A device with `bytes` beside a GPU's smallest staging.
fn with_room(setup: Setup, bytes: u64) -> Device {
    setup
        .builder()
        .memory(bytes + if setup == Setup::Native { 0 } else { 280 << 10 })
        .build()
        .unwrap()
}
