//! What a GPU does with spare memory, and what the CPU does for many rows, changes no result.

use tilewise::boost::{EvalMetric, Value};
use tilewise::ndarray::{Array1, Array2, s};
use tilewise::{Booster, Dataset, Objective};

use crate::harness::{Setup, tests};

tests! {
    plain: [a_sweep_finds_the_leaves_of_one_row_at_a_time, a_lazy_device_stays_on_the_cpu_for_a_small_job];
    on Setup::GPU => [classes_share_their_dispatches, joint_columns_give_the_trees_of_plain_ones];
    on Setup::ALL => [the_auc_counts_every_pair];
}

/// Whole numbers below `values`, in no order.
fn table(shape: (usize, usize), values: u64) -> Array2<f32> {
    Array2::from_shape_fn(shape, |(row, column)| {
        let bits = (row as u64 * 4099 + column as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (((bits ^ bits >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 40) % values) as f32
    })
}

fn classes_share_their_dispatches(setup: Setup) {
    let x = table((700, 5), 40);
    let y = Array1::from_shape_fn(700, |row| ((x[[row, 0]] + x[[row, 1]]) / 4.2).floor());
    let data = Dataset::builder(x.view()).labels(y.view()).categorical(["x1"]).build().unwrap();
    let plain = Booster::new(Objective::Multiclass).rounds(2).depth(3);
    let mut dispatches = Vec::new();
    for booster in
        [plain.clone().subsample(0.7).min_rows(5), plain.clone(), plain.columns_by_node(0.9)]
    {
        let device = setup.builder().build().unwrap();
        let model = booster.fit(&device, &data).unwrap();
        assert_eq!(model.outputs(), 19);
        assert_eq!(model.to_json(), booster.fit(Setup::Native.device(), &data).unwrap().to_json());
        dispatches.push(device.dispatches());
    }
    // Trees that sample their columns grow one by one.
    assert!(3 * dispatches[1] < 2 * dispatches[2], "{dispatches:?}");
}

fn joint_columns_give_the_trees_of_plain_ones(setup: Setup) {
    let limits = tilewise::internals::Limits {
        cache_bytes: 1024,
        buffer_bytes: 1 << 30,
        ..crate::harness::TINY
    };
    let limits = tilewise::internals::Limits {
        invocations: 1024,
        workgroup_bytes: 1 << 16,
        tile_rows: 901,
        ..limits
    };
    let device = setup.builder().force_limits(limits).time_kernels(true).build().unwrap();
    let mut x = table((1203, 70), 5);
    let mut y = Array1::from_shape_fn(1203, |row| {
        x[[row, 3]] * x[[row, 40]] - x[[row, 69]] + x[[row, 20]].sqrt()
    });
    // Outlying gradients go past the workgroup's table.
    y.slice_mut(s![..;400]).fill(1e9);
    x.slice_mut(s![..;7, 40]).fill(f32::NAN);
    let data = Dataset::from_arrays(x.view(), y.view()).unwrap();
    let plain = Booster::new(Objective::Squared).rounds(16).depth(3);
    for booster in [
        plain.clone(),
        plain.clone().columns_by_tree(0.6).gradient_bits(4),
        plain.leaves(5).subsample(0.8).bagging_temperature(1.0).min_rows(9),
    ] {
        let model = booster.fit(&device, &data).unwrap();
        assert_eq!(model.to_json(), booster.fit(Setup::Native.device(), &data).unwrap().to_json());
        let kernels = device.take_kernel_times();
        assert!(kernels.is_empty() || kernels.iter().any(|it| it.name == "boost/gather_columns"));
    }
}

fn the_auc_counts_every_pair(setup: Setup) {
    let x = table((1500, 3), 9);
    for cut in [4.0, 12.0] {
        let y = Array1::from_shape_fn(1500, |row| {
            u8::from(x[[row, 0]] + x[[row, 1]] + (row % 5) as f32 - 2.0 > cut)
        });
        let data = Dataset::from_arrays(x.slice(s![..500, ..]), y.slice(s![..500])).unwrap();
        let (others, labels) = (x.slice(s![500.., ..]), y.slice(s![500..]));
        let valid = Dataset::builder(others).labels(labels).like(&data).build().unwrap();
        let training = Booster::new(Objective::Binary).rounds(3).depth(2);
        let training = training
            .training(&data)
            .validate_on("valid", &valid)
            .metric(EvalMetric::Auc)
            .metric(EvalMetric::PrAuc);
        let fitted = training.fit(setup.device()).unwrap();
        let margins = fitted.model.margins(Setup::Native.device(), others).unwrap();
        let of_class = |class| {
            Vec::from_iter(margins.iter().zip(labels).filter(|it| *it.1 == class).map(|it| *it.0))
        };
        let [first, second] = [0, 1].map(of_class);
        let wins = |&high: &f32| {
            first.iter().map(|&low| u32::from(high > low) + u32::from(high >= low)).sum::<u32>()
        };
        let expected = f64::from(second.iter().map(wins).sum::<u32>())
            / (2 * first.len() * second.len()) as f64;
        assert_eq!(fitted.curves[2].values[2], expected);
        let precision = |&margin: &f32| {
            let [wrong, right] =
                [&first, &second].map(|all| all.iter().filter(|&&it| it >= margin).count() as u128);
            (right << 62) / (right + wrong)
        };
        let sum = second.iter().map(precision).sum::<u128>();
        assert_eq!(fitted.curves[3].values[2], sum as f64 / ((second.len() as u128) << 62) as f64);
    }
}

/// The trees outgrow a top, and test many bins, missing values, and both short and long sets of categories.
fn a_sweep_finds_the_leaves_of_one_row_at_a_time() {
    let (device, mut x) = (Setup::Native.device(), table((3000, 4), 900));
    x.column_mut(2).mapv_inplace(|it| it % 20.0);
    x.column_mut(3).mapv_inplace(|it| it % 100.0);
    x.iter_mut().step_by(13).for_each(|it| *it = f32::NAN);
    let y = table((3000, 9), 1000).column(8).to_owned();
    let builder = Dataset::builder(x.view()).labels(y.view()).bins(700).subset_categories(200);
    let data = builder.categorical(["x2", "x3"]).build().unwrap();
    for depth in [3, 14] {
        let model =
            Booster::new(Objective::Squared).rounds(11).depth(depth).fit(device, &data).unwrap();
        let (all, leaves) =
            (model.predict(device, x.view()).unwrap(), model.leaves(device, x.view()).unwrap());
        for (index, row) in x.rows().into_iter().enumerate() {
            let values = Vec::from_iter(row.iter().map(|&it| Value::from(it)));
            assert_eq!(model.predict_row(&values).unwrap(), [all[[index, 0]]]);
        }
        assert_eq!(
            model.leaves(device, x.slice(s![..300, ..])).unwrap(),
            leaves.slice(s![..300, ..])
        );
    }
}

fn a_lazy_device_stays_on_the_cpu_for_a_small_job() {
    let (device, x) = (tilewise::Device::builder().build_lazily().unwrap(), table((50, 3), 9));
    let data = Dataset::from_arrays(x.view(), x.column(0)).unwrap();
    let model = Booster::new(Objective::Squared).rounds(1).fit(&device, &data).unwrap();
    model.predict(&device, x.view()).unwrap();
    tilewise::Hdbscan::new(5).fit(&device, x.view()).unwrap();
    assert!(device.is_deferred());
    assert_eq!(device.opened().to_string(), tilewise::Device::auto().unwrap().to_string());
    assert!(!device.is_deferred());
}
