//! Sizes past 2^32. They take a real GPU with 24 GB, and 48 GB of RAM, so `TILEWISE_LARGE` must ask.

use std::sync::Arc;

use rand::Rng;
use tilewise::arrow_array::{ArrayRef, Int8Array, RecordBatch};
use tilewise::internals::trace_first_tree;
use tilewise::{Booster, Dataset, DeviceArray, Objective};

use crate::harness::{Setup, Suite};
use crate::tables::random;

pub fn register(suite: &mut Suite) {
    let ignored =
        std::env::var_os("TILEWISE_LARGE").is_none().then_some("TILEWISE_LARGE is not set");
    suite.add_on(
        &[Setup::Tuned],
        "large::an_array_comes_back_whole",
        ignored,
        an_array_comes_back_whole,
    );
    suite.add_on(
        &[Setup::Tuned],
        "large::a_table_trains_alike_resident_and_streamed",
        ignored,
        a_table_trains_alike,
    );
}

fn an_array_comes_back_whole(setup: Setup) {
    // A period that is no power of two, so that an index that wraps at 2^32 reads something else.
    let values = Vec::from_iter(0..1_000_003_u32).repeat(4300);
    let array = DeviceArray::from_slice(setup.device(), &values).unwrap();
    assert!(array.len() > 1 << 32 && array.to_vec().unwrap() == values);
}

fn a_table_trains_alike(setup: Setup) {
    const COPIES: u8 = 72;
    let mut random = random(5);
    let columns = (0..65).map(|column| {
        // Column 0 is the target, and its mean is 0.
        let value = |row: usize| {
            if column == 0 { [-3, 3, 1, -1][row % 4] } else { random.random_range(0..100) }
        };
        (
            format!("c{column}"),
            Arc::new(Int8Array::from_iter_values((0..1_000_000).map(value))) as ArrayRef,
        )
    });
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let [once, copied] = [1, COPIES].map(|copies| {
        Dataset::builder(&vec![batch.clone(); copies.into()]).target("c0").build().unwrap()
    });
    assert!(copied.rows() * 64 > 1 << 32);

    let booster = Booster::new(Objective::Squared).rounds(2).depth(1);
    let root = |data| {
        trace_first_tree(setup.device(), &booster, data)
            .unwrap()
            .nodes
            .remove(0)
            .histogram
            .concat()
            .concat()
    };
    assert!(root(&once).iter().map(|sum| sum * i64::from(COPIES)).eq(root(&copied)));

    let (booster, streaming) = (booster.depth(6), setup.builder().memory(2 << 30).build().unwrap());
    assert!(
        booster.fit(setup.device(), &copied).unwrap() == booster.fit(&streaming, &copied).unwrap()
    );
}
