//! A streamed table sends only the rows that a pass adds up, and each row once for its deep levels.
//! Under the adapter's own limits they come from pinned memory, and on the baseline through staging.

use rand::Rng;
use tilewise::boost::{MemoryPlan, Monotone};
use tilewise::device::AdapterKind;
use tilewise::ndarray::{Array1, Array2};
use tilewise::{Booster, Dataset, Objective};

use crate::harness::{Setup, tests};

tests! {
    on &[Setup::Tuned, Setup::Baseline] => [
        a_level_that_subtracts_sends_about_half_of_the_rows_or_fewer,
        the_batches_of_a_level_send_each_row_once,
        sampled_and_leaf_wise_trees_are_those_of_the_cpu,
        the_bytes_of_a_round_do_not_grow_with_the_depth,
        subtrees_are_those_of_the_cpu_with_every_feature,
    ];
    on &[Setup::Tuned] => [memory_is_pinned_only_within_the_limit_on_the_host];
}

/// They fill two slabs, and one plane of a third.
const COLUMNS: usize = 75;

fn table(rows: usize) -> (Array2<f32>, Array1<f32>) {
    let mut random = crate::tables::random(3);
    let x = Array2::from_shape_fn((rows, COLUMNS), |_| match random.random_range(-1.0..1.0_f32) {
        0.95.. => f32::NAN,
        value => value,
    });
    let term = |(column, value): (usize, &f32)| value.max(-1.0) * (column % 7) as f32;
    let y =
        x.map_axis(tilewise::ndarray::Axis(1), |row| row.iter().enumerate().map(term).sum::<f32>());
    (x, y)
}

fn dataset(rows: usize) -> Dataset {
    let (x, y) = table(rows);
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
    let booster = Booster::new(Objective::Squared).rounds(1).depth(7).leaves(128);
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

fn the_bytes_of_a_round_do_not_grow_with_the_depth(setup: Setup) {
    // A node of some 500 rows stops, which spares a software adapter most searches.
    let booster = Booster::new(Objective::Squared).rounds(1).min_child_weight(300.0);
    let data = dataset(100_000);
    // Both have the same room beside their trees' nodes.
    let budget = |depth: u32| 7_500_000 + (208 << depth);
    let [shallow, deep] =
        [9, 13].map(|it| stream(setup, &booster.clone().depth(it), &data, budget(it)));
    assert!(shallow.0.group_rows > 0 && deep.0.group_rows > 0, "{shallow:?} {deep:?}");
    assert!(deep.1 < shallow.1 * 12 / 10, "{shallow:?} {deep:?}");
    // The root, two or three smaller siblings, and every row once with its number.
    assert!(deep.1 < 100_000 * 80 * 4, "{deep:?}");
}

fn subtrees_are_those_of_the_cpu_with_every_feature(setup: Setup) {
    let (mut x, y) = table(40_000);
    x.column_mut(6).mapv_inplace(|it| (it * 20.0).round());
    // Some gradients are too large to be packed, and some so small that they round to 0 or 1 step.
    let wild =
        Array1::from_shape_fn(y.len(), |row| y[row] * [1.0, 1e6][usize::from(row % 999 == 0)]);
    let weights = Array1::from_shape_fn(y.len(), |row| [0.0, 1.0, 1e-5, 3.0][row % 4]);
    let grades = y.mapv(|it| (it / 10.0).clamp(0.0, 2.0).round());
    let of = |labels: &Array1<f32>| Dataset::builder(x.view()).labels(labels.view());
    let new = |objective| Booster::new(objective).rounds(2).depth(10).min_rows(600);
    let plain = of(&y).categorical(["x6"]).build().unwrap();
    let check = |booster: Booster, data: &Dataset, budget| {
        let (plan, _) = stream(setup, &booster, data, budget);
        assert!(plan.group_rows > 0, "{plan:?} {booster:?}");
    };
    let squared = || new(Objective::Squared);
    check(new(Objective::Mae).bagging_temperature(0.5), &plain, 3_600_000);
    check(squared().subsample(0.5).sample_by_gradient(true).gradient_bits(4), &plain, 3_600_000);
    check(squared().columns_by_tree(0.9).columns_by_node(0.5), &plain, 3_600_000);
    check(
        squared().monotone("x5", Monotone::Decreasing).interaction(["x4", "x5", "x6", "x13"]),
        &plain,
        3_600_000,
    );
    check(squared(), &of(&wild).weights(weights.view()).build().unwrap(), 3_600_000);
    check(new(Objective::Multiclass).rounds(1), &of(&grades).build().unwrap(), 4_200_000);
    // Not even the rows' state fits.
    check(squared().depth(12), &plain, 2_000_000);
}

fn memory_is_pinned_only_within_the_limit_on_the_host(setup: Setup) {
    let ((x, y), booster) = (table(30_000), Booster::new(Objective::Squared).rounds(2).depth(3));
    let is_pinned = |limit| {
        let data = Dataset::builder(x.view()).labels(y.view()).host_memory(limit).build().unwrap();
        stream(setup, &booster, &data, 2_400_000).0.is_pinned
    };
    let has_own_memory = setup.device().adapter().unwrap().kind() != AdapterKind::Integrated;
    assert_eq!([30_000_000, 4_000_000].map(is_pinned), [has_own_memory, false]);
}
