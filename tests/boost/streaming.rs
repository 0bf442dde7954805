//! Below the root, a streamed table sends only the rows that a pass adds up.

use rand::Rng;
use tilewise::boost::MemoryPlan;
use tilewise::ndarray::Array2;
use tilewise::{Booster, Dataset, Objective};

use crate::harness::{Setup, tests};

tests! {
    on &[Setup::Tuned, Setup::Baseline] => [
        a_level_that_subtracts_sends_about_half_of_the_rows_or_fewer,
        the_batches_of_a_level_send_each_row_once,
    ];
    on &[Setup::Tuned] => [sampled_and_leaf_wise_trees_are_those_of_the_cpu];
}

/// They fill two slabs, and one plane of a third.
const COLUMNS: usize = 75;

fn dataset(rows: usize) -> Dataset {
    let mut random = crate::tables::random(3);
    let x = Array2::from_shape_fn((rows, COLUMNS), |_| match random.random_range(-1.0..1.0_f32) {
        0.95.. => f32::NAN,
        value => value,
    });
    let term = |(column, value): (usize, &f32)| value.max(-1.0) * (column % 7) as f32;
    let y =
        x.map_axis(tilewise::ndarray::Axis(1), |row| row.iter().enumerate().map(term).sum::<f32>());
    Dataset::from_arrays(x.view(), y.view()).unwrap()
}

/// The plan, and the bytes that go up beyond the resident ones, for the CPU's model.
fn stream(setup: Setup, booster: &Booster, data: &Dataset, budget: u64) -> (MemoryPlan, u64) {
    let device = setup.builder().memory(budget).build().unwrap();
    let (plan, before) = (booster.training(data).plan(&device).unwrap(), device.uploaded_bytes());
    let model = booster.fit(&device, data).unwrap();
    assert!(model == booster.fit(Setup::Native.device(), data).unwrap(), "{booster:?}");
    assert!(plan.streamed_bytes > 0 && device.peak_bytes() <= plan.peak_bytes, "{plan:?}");
    (plan, (device.uploaded_bytes() - before).saturating_sub(plan.resident_bytes))
}

fn a_level_that_subtracts_sends_about_half_of_the_rows_or_fewer(setup: Setup) {
    let booster = Booster::new(Objective::Squared).rounds(2).depth(4);
    let (plan, bytes) = stream(setup, &booster, &dataset(60_000), 6_000_000);
    assert_eq!(plan.passes, 5);
    // The root, three halves with their rows' numbers, and nothing for the leaves.
    assert!(bytes < 2 * plan.streamed_bytes * 28 / 10, "{bytes} bytes for {plan:?}");
}

fn the_batches_of_a_level_send_each_row_once(setup: Setup) {
    let booster = Booster::new(Objective::Squared).rounds(1).depth(7);
    let (plan, bytes) = stream(setup, &booster, &dataset(30_000), 2_600_000);
    assert!(plan.passes > 12, "{plan:?}");
    assert!(bytes < 7 * plan.streamed_bytes, "{bytes} bytes for {plan:?}");
}

fn sampled_and_leaf_wise_trees_are_those_of_the_cpu(setup: Setup) {
    let (new, data) = (|| Booster::new(Objective::Mae).rounds(2).depth(4), dataset(30_000));
    for booster in [
        new().depth(1),
        new().min_gain(1e9),
        new().depth(7).leaves(6),
        new().subsample(0.5).sample_by_gradient(true).min_rows(900),
        new().columns_by_tree(0.9),
        new().columns_by_tree(0.3),
    ] {
        stream(setup, &booster, &data, 2_400_000);
    }
}
