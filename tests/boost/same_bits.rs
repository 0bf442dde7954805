//! No device, tiling, budget, thread count or repetition changes a model or a prediction.

use tilewise::boost::Monotone;
use tilewise::internals::Limits;
use tilewise::{Booster, Device, Error, Objective};

use crate::harness::{Setup, tests};
use crate::tables::Mixed;

tests! {
    on Setup::ALL => [
        repeated_runs_and_other_limits_give_the_same_bytes,
        deep_trees_are_the_same_under_any_limits,
        every_budget_gives_the_same_bytes_and_is_kept,
        every_feature_gives_the_same_bytes_under_any_limits_and_budget,
        threads_that_share_a_device_get_what_they_would_alone,
    ];
    on &[Setup::Native, Setup::Tuned] => [the_least_budget_holds_for_more_threads_and_larger_budgets];
    on Setup::GPU => [a_second_fit_finds_the_bins_on_the_device];
    on &[Setup::Native] => [any_number_of_threads_gives_the_same_bytes];
}

fn outcome(device: &Device, booster: &Booster, table: &Mixed) -> (String, Vec<u32>) {
    let model = booster.fit(device, &table.dataset()).unwrap();
    let predictions = model.predict(device, table.x.view()).unwrap();
    (model.to_json(), predictions.iter().map(|value| value.to_bits()).collect())
}

/// The CPU, with other limits than any setup's.
fn other_limits() -> Device {
    Setup::Native
        .builder()
        .force_limits(Limits { tile_rows: 1001, ..Limits::HOST })
        .build()
        .unwrap()
}

fn repeated_runs_and_other_limits_give_the_same_bytes(setup: Setup) {
    let other = other_limits();
    for objective in [Objective::Squared, Objective::Binary, Objective::Multiclass] {
        let (booster, table) =
            (Booster::new(objective).rounds(3).seed(9), Mixed::new(2500, objective));
        let first = outcome(setup.device(), &booster, &table);
        assert!(first == outcome(setup.device(), &booster, &table), "{objective}, run again");
        assert!(first == outcome(&other, &booster, &table), "{objective}, under other limits");
        assert!(
            first.0
                != outcome(setup.device(), &booster.seed(10), &table)
                    .0
                    .replace("\"seed\":10", "\"seed\":9")
        );
    }
}

/// Elsewhere than under tiny limits, levels get wider than a workgroup counts in its own memory.
fn deep_trees_are_the_same_under_any_limits(setup: Setup) {
    let rows = if setup == Setup::Tiny { 700 } else { 6000 };
    let x = crate::tables::column((0..rows).map(f64::from));
    let x = tilewise::ndarray::concatenate![
        tilewise::ndarray::Axis(1),
        (&x / 100.0).floor(),
        &x % 100.0
    ];
    let y = x.column(0).to_owned() * 100.0 + x.column(1);
    let data = tilewise::Dataset::from_arrays(x.view(), y.view()).unwrap();
    let booster = Booster::new(Objective::Squared).rounds(1).depth(16).l2(0.0).learning_rate(1.0);
    let model = booster.fit(setup.device(), &data).unwrap();
    assert!(model == booster.fit(&other_limits(), &data).unwrap());
    assert!(
        crate::tables::rmse(&model.predict(setup.device(), x.view()).unwrap(), &y) < 1e-3,
        "a leaf for each row"
    );
}

fn a_second_fit_finds_the_bins_on_the_device(setup: Setup) {
    let (device, table) = (setup.builder().build().unwrap(), Mixed::new(1000, Objective::Squared));
    let booster = Booster::new(Objective::Squared).rounds(1).depth(2);
    let fit = |data: &tilewise::Dataset| {
        let before = device.uploaded_bytes();
        (booster.fit(&device, data).unwrap(), device.uploaded_bytes() - before)
    };
    let data = table.without_statistics();
    let reversed = data.select(&Vec::from_iter((0..1000).rev())).unwrap();
    let [first, other, second] = [&data, &reversed, &data].map(fit);
    assert!(first.0 == second.0);
    assert_eq!((first.1 - second.1, other.1), (1000 * 48, first.1));
}

fn every_budget_gives_the_same_bytes_and_is_kept(setup: Setup) {
    let (booster, table) =
        (Booster::new(Objective::Binary).rounds(2).depth(4), Mixed::new(6000, Objective::Binary));
    let within = |bytes| setup.builder().memory(bytes).build().unwrap();
    let Err(Error::Budget { needed, available: 1024, .. }) =
        booster.fit(&within(1024), &table.dataset())
    else {
        panic!("1 KiB is too little");
    };
    assert!(matches!(
        booster.fit(&within(needed - 1), &table.dataset()),
        Err(Error::Budget { .. })
    ));
    let unlimited = outcome(setup.device(), &booster, &table);
    // From one histogram and no resident bins, up to everything.
    for budget in [needed, needed + 100_000, needed + 450_000, needed + 1_300_000, needed * 5] {
        let device = within(budget);
        assert!(outcome(&device, &booster, &table) == unlimited, "{budget} bytes");
        assert!(
            device.peak_bytes() <= budget && (budget > needed || device.peak_bytes() == needed)
        );
    }
}

fn the_least_budget_holds_for_more_threads_and_larger_budgets(setup: Setup) {
    let x = crate::tables::column((0..396_000).map(|row| f64::from(row % 2)));
    let data = tilewise::Dataset::from_arrays(x.view(), x.column(0)).unwrap();
    let booster = Booster::new(Objective::Squared).rounds(1).depth(2);
    let fit = |bytes, threads| {
        booster.fit(&setup.builder().memory(bytes).threads(threads).build().unwrap(), &data)
    };
    let Err(Error::Budget { needed, .. }) = fit(16, 1) else { panic!("16 bytes are too few") };
    // It does not grow with the rows.
    assert!(needed < 500_000);
    assert!(fit(needed, 32).unwrap() == fit(needed.max(8 << 20), 1).unwrap());
}

/// Between them they use every kernel and every part of the row state.
fn boosters_of_every_kind() -> [Booster; 6] {
    let new = |objective| Booster::new(objective).rounds(2).depth(3);
    [
        new(Objective::Mae)
            .bagging_temperature(0.5)
            .min_rows(9)
            .monotone("x20", Monotone::Increasing),
        new(Objective::Quantile(0.8)).leaves(7).depth(5).subsample(0.5),
        new(Objective::Multiclass).columns_by_tree(0.4).columns_by_node(0.5).balance_classes(true),
        new(Objective::Rank).gradient_bits(4).min_child_weight(0.0).interaction(["x0", "x1"]),
        new(Objective::Tweedie(1.3)).subsample(0.4).sample_by_gradient(true).l1(0.5).max_step(0.4),
        new(Objective::Binary).gradients(|mut it| {
            it.gradients.column_mut(0).assign(&(it.margins.column(0).tanh() - it.labels));
            it.hessians.fill(0.5);
        }),
    ]
}

fn every_feature_gives_the_same_bytes_under_any_limits_and_budget(setup: Setup) {
    let objectives = ["mae", "quantile", "multiclass", "rank", "tweedie", "binary"];
    for (booster, objective) in boosters_of_every_kind().into_iter().zip(objectives) {
        let table = Mixed::new(1500, objective.parse().unwrap());
        let all = table.builder().query_sizes(table.queries()).bins(300).build().unwrap();
        let [data, valid] =
            [0..1100, 1100..1500].map(|rows| all.select(&Vec::from_iter(rows)).unwrap());
        let training = || booster.training(&data).validate_on("valid", &valid);
        let outcome = |device: &Device| {
            let first = training().fit(device)?;
            let more = training().continue_from(&first.model).fit(device)?;
            assert!(more.curves[0].values[1] != first.curves[0].values[1], "{objective} learns");
            tilewise::Result::Ok((more.model, first.curves, more.curves))
        };
        let expected = outcome(&other_limits()).unwrap();
        assert!(outcome(setup.device()).unwrap() == expected, "{objective}");
        if matches!(setup, Setup::Baseline | Setup::Tiny) {
            continue;
        }
        let within = |bytes| setup.builder().memory(bytes).build().unwrap();
        let Err(Error::Budget { needed, .. }) = outcome(&within(1024)) else {
            panic!("1 KiB is too little")
        };
        for budget in [needed, needed + 150_000] {
            let device = within(budget);
            let plan = training().plan(&device).unwrap();
            assert!(outcome(&device).unwrap() == expected, "{objective} in {budget} bytes");
            assert!(device.peak_bytes() <= plan.peak_bytes && plan.peak_bytes <= budget);
            assert!(device.peak_bytes() > plan.peak_bytes / 10 * 9);
            assert!(setup == Setup::Native || budget > needed || plan.streamed_bytes > 0);
        }
    }
}

fn threads_that_share_a_device_get_what_they_would_alone(setup: Setup) {
    let table = Mixed::new(600, Objective::Binary);
    let run = |seed| {
        outcome(
            setup.device(),
            &Booster::new(Objective::Binary).rounds(4).depth(3).seed(seed),
            &table,
        )
    };
    let together = std::thread::scope(|scope| {
        [1, 2, 3].map(|seed| scope.spawn(move || run(seed))).map(|it| it.join().unwrap())
    });
    assert!(together == [1, 2, 3].map(run));
}

fn any_number_of_threads_gives_the_same_bytes(setup: Setup) {
    let (booster, table) =
        (Booster::new(Objective::Multiclass).rounds(3), Mixed::new(40_000, Objective::Multiclass));
    let [one, others @ ..] = [1, 2, 7].map(|threads| {
        // The pool is the one that builds the data set.
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        pool.install(|| {
            outcome(&setup.builder().threads(threads).build().unwrap(), &booster, &table)
        })
    });
    assert!(others.iter().all(|other| *other == one));
}
