//! Progress, cancellation, the async interface, and settings.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use tilewise::boost::Monotone;
use tilewise::{Booster, Dataset, Device, Error, Objective, Stage};

use crate::harness::{Setup, assert_says, tests};
use crate::tables::Mixed;

tests! {
    plain: [settings_out_of_range_are_named, building_a_data_set_can_be_cancelled];
    on Setup::ALL => [
        progress_gives_every_round_and_the_true_loss,
        a_cancelled_job_leaves_the_device_usable,
        futures_can_move_between_threads,
    ];
    on Setup::GPU => [trees_that_do_not_fit_the_budget_are_streamed];
}

fn progress_gives_every_round_and_the_true_loss(setup: Setup) {
    for objective in [Objective::Squared, Objective::Binary, Objective::Multiclass] {
        let (booster, table) =
            (Booster::new(objective).rounds(5).depth(3), Mixed::new(700, objective));
        let reports = Arc::new(Mutex::new(Vec::new()));
        let sink = Arc::clone(&reports);
        let watched = setup.device().with_progress(move |progress| {
            sink.lock().unwrap().push(*progress);
            ControlFlow::Continue(())
        });
        let model = booster.fit(&watched, &table.without_statistics()).unwrap();
        assert!(model == booster.fit(setup.device(), &table.without_statistics()).unwrap());
        let mut reports = reports.lock().unwrap();
        reports.dedup();
        assert!(reports.iter().map(|it| (it.stage, it.done, it.total)).eq((0..=5).map(|done| (
            Stage::Training,
            done,
            5
        ))));
        assert!(reports[1..].is_sorted_by(|a, b| a.loss > b.loss));

        let predictions = model.predict(setup.device(), table.x.view()).unwrap().mapv(f64::from);
        let losses =
            predictions.rows().into_iter().zip(&table.y).map(|(row, &label)| match objective {
                Objective::Squared => (row[0] - label).powi(2),
                Objective::Binary => -(1.0 - (label - row[0]).abs()).ln(),
                _ => -row
                    [model.classes().iter().position(|class| *class == label.to_string()).unwrap()]
                .ln(),
            });
        let mean = losses.zip(&table.weights).map(|(loss, weight)| loss * weight).sum::<f64>()
            / table.weights.sum();
        let expected = if objective == Objective::Squared { mean.sqrt() } else { mean };
        assert!((reports[5].loss.unwrap() / expected - 1.0).abs() < 1e-4, "{objective}");
    }
}

fn a_cancelled_job_leaves_the_device_usable(setup: Setup) {
    let (device, table) = (setup.builder().build().unwrap(), Mixed::new(500, Objective::Binary));
    let (booster, data) = (Booster::new(Objective::Binary).rounds(3).depth(3), table.dataset());
    let model = booster.fit(&device, &data).unwrap();
    let idle_bytes = device.bytes_in_use();
    let impatient = device.with_progress(|it| {
        if it.done < 2 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    assert!(matches!(
        booster.clone().rounds(u32::MAX).fit(&impatient, &data),
        Err(Error::Cancelled)
    ));
    assert!(matches!(model.predict(&impatient, table.x.view()), Err(Error::Cancelled)));
    assert!(booster.fit(&device, &data).unwrap() == model);
    assert_eq!(device.bytes_in_use(), idle_bytes);
}

fn futures_can_move_between_threads(setup: Setup) {
    let (booster, table) =
        (Booster::new(Objective::Binary).rounds(2).depth(2), Mixed::new(400, Objective::Binary));
    let data = table.dataset();
    let job = async {
        let device: Device = setup.builder().build_async().await?;
        booster.fit_async(&device, &data).await?.predict_async(&device, table.x.view()).await
    };
    let predictions =
        std::thread::scope(|scope| scope.spawn(|| pollster::block_on(job)).join().unwrap())
            .unwrap();
    assert_eq!(
        predictions,
        booster
            .fit(setup.device(), &data)
            .unwrap()
            .predict(setup.device(), table.x.view())
            .unwrap()
    );
}

fn trees_that_do_not_fit_the_budget_are_streamed(setup: Setup) {
    let table = Mixed::new(1500, Objective::Squared);
    let booster = Booster::new(Objective::Squared).rounds(60).depth(10).learning_rate(0.02);
    let model = booster.fit(Setup::Native.device(), &table.dataset()).unwrap();
    let within = |bytes| {
        model.predict(
            &setup.builder().memory(bytes).build().unwrap(),
            table.x.slice(tilewise::ndarray::s![..40, ..]),
        )
    };
    let Err(Error::Budget { needed, .. }) = within(1024) else { panic!("1 KiB is too little") };
    assert!(needed < 320_000);
    assert_eq!(within(needed).unwrap(), within(1 << 30).unwrap());
    assert_eq!(within(needed + 100_000).unwrap(), within(1 << 30).unwrap());
}

fn settings_out_of_range_are_named() {
    let booster = || Booster::new(Objective::Squared);
    let table = Mixed::new(10, Objective::Rank);
    for (booster, name) in [
        (booster().depth(0), "depth must be from 1 to 16, but is 0"),
        (booster().depth(17), "depth"),
        (booster().rounds(0), "rounds"),
        (booster().learning_rate(0.0), "learning rate"),
        (booster().learning_rate(f32::NAN), "learning rate"),
        (booster().l2(-1.0), "l2"),
        (booster().min_child_weight(f32::INFINITY), "child weight"),
        (booster().min_gain(-1.0), "gain"),
        (booster().leaves(1), "leaf limit"),
        (booster().leaves(9).depth(65), "depth must be from 1 to 64"),
        (booster().l1(-1.0), "l1"),
        (booster().max_step(f32::NAN), "maximum step"),
        (booster().subsample(0.0), "subsample"),
        (booster().sample_by_gradient(true), "subsample must be below 1"),
        (booster().columns_by_tree(1.5), "by tree"),
        (booster().columns_by_node(0.0), "by node"),
        (booster().bagging_temperature(-1.0), "temperature"),
        (booster().gradient_bits(8), "from 2 to 6, or 16"),
        (booster().balance_classes(true), "class weights"),
        (booster().monotone("x99", Monotone::Increasing), "no column \"x99\""),
        (booster().monotone("x35", Monotone::Increasing), "not numeric"),
        (booster().interaction(["x0", "y"]), "no column \"y\""),
        (Booster::new(Objective::Quantile(1.0)), "quantile must be between 0 and 1"),
        (Booster::new(Objective::Huber(0.0)), "Huber"),
        (Booster::new(Objective::Tweedie(2.0)), "Tweedie"),
        (Booster::new(Objective::Rank), "query"),
    ] {
        assert_says(booster.fit(Setup::Native.device(), &table.dataset()).unwrap_err(), &[name]);
    }
    for bins in [1, 16_385] {
        assert_says(
            Dataset::builder(table.x.view()).labels(table.y.view()).bins(bins).build().unwrap_err(),
            &["bins"],
        );
    }
    assert_says(Setup::Native.builder().threads(0).build().unwrap_err(), &["threads"]);
}

fn building_a_data_set_can_be_cancelled() {
    let table = Mixed::new(10, Objective::Squared);
    for stage in [Stage::Surveying, Stage::Binning] {
        let stop = move |it: &tilewise::Progress| {
            if it.stage == stage { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let builder = Dataset::builder(table.x.view()).labels(table.y.view()).with_progress(stop);
        assert!(matches!(builder.build(), Err(Error::Cancelled)));
    }
}
