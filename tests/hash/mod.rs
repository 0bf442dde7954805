//! Hash tables, group-by and join.

pub mod any_table;
mod arrays;
mod frames;
mod joins;
mod key_types;
mod maps;
mod primitives;
mod real_data;
mod round_trips;
mod sets;
mod spilling;
mod sums;
mod table_aggregates;
mod threadwise;

use tilewise::Device;
use tilewise::internals::Limits;

use crate::harness::{Setup, Suite, TINY};

pub fn register(suite: &mut Suite) {
    primitives::register(suite);
    sets::register(suite);
    maps::register(suite);
    arrays::register(suite);
    sums::register(suite);
    key_types::register(suite);
    table_aggregates::register(suite);
    threadwise::register(suite);
    joins::register(suite);
    spilling::register(suite);
    round_trips::register(suite);
    real_data::register(suite);
}

/// A device with room for a few thousand groups, beside a GPU's smallest staging.
fn cramped(setup: Setup) -> Device {
    let staging = if setup == Setup::Native { 0 } else { 280 << 10 };
    setup.builder().memory(staging + (320 << 10)).build().unwrap()
}

/// A device on which all keys of a zone, or of an index, have one of two homes.
fn colliding(setup: Setup) -> Device {
    let limits = if setup == Setup::Tiny { TINY } else { Limits::HOST };
    setup.builder().force_limits(Limits { hash_mask: 1 << 31, ..limits }).build().unwrap()
}

/// A device whose tables have many shards.
fn sharded(setup: Setup) -> Device {
    setup
        .builder()
        .force_limits(Limits { buffer_bytes: 8192, tile_rows: 100, ..TINY })
        .build()
        .unwrap()
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items = Vec::from_iter(items);
    items.sort();
    items
}
