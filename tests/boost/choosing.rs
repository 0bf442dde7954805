//! What a run chooses when it is given no rounds.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rand::Rng;
use tilewise::boost::{Choice, Ending};
use tilewise::ndarray::{Array1, Array2, s};
use tilewise::{Booster, Dataset, Device, Error, Objective, Stage};

use crate::harness::{Setup, tests};
use crate::tables::{random, rmse};

tests! {
    plain: [
        noise_gets_little_boosting_and_a_clean_signal_much,
        what_is_given_stays_and_given_rounds_need_no_trial,
        a_checkpoint_keeps_the_choice,
        trials_can_be_cancelled,
        a_large_tables_trials_take_a_third_of_its_rounds,
    ];
    on &[Setup::Native, Setup::Tuned] => [the_choice_is_the_same_anywhere_and_can_be_given];
}

fn table(rows: usize, noise: f64) -> (Array2<f64>, Array1<f64>) {
    let mut random = random(3);
    let x =
        Array2::from_shape_simple_fn((rows, 3), || f64::from(random.random_range(0..12)) / 12.0);
    let y = Array1::from_shape_fn(rows, |row| {
        x[[row, 0]] * x[[row, 1]] + noise * random.random::<f64>()
    });
    (x, y)
}

fn dataset(rows: usize, noise: f64) -> Dataset {
    let (x, y) = table(rows, noise);
    Dataset::from_arrays(x.view(), y.view()).unwrap()
}

fn value(choice: &Choice, name: &str) -> Option<f32> {
    choice.settings.iter().find(|it| it.0 == name).map(|it| it.1)
}

/// It counts the reports of trials.
fn counting() -> (Device, Arc<AtomicU64>) {
    let count = Arc::new(AtomicU64::new(0));
    let (own, last) = (count.clone(), AtomicU64::new(u64::MAX));
    let device = Setup::Native.device().with_progress(move |it| {
        // A slow round repeats its report.
        let is_new = it.stage == Stage::Choosing && last.swap(it.done, Relaxed) != it.done;
        own.fetch_add(is_new.into(), Relaxed);
        ControlFlow::Continue(())
    });
    (device, count)
}

fn noise_gets_little_boosting_and_a_clean_signal_much() {
    let (device, booster) = (Setup::Native.device(), Booster::new(Objective::Squared));
    let [noisy, clean] = [4.0, 0.0].map(|noise| {
        let (x, y) = table(3000, noise);
        let data = Dataset::from_arrays(x.slice(s![..400, ..]), y.slice(s![..400])).unwrap();
        let [chosen, fixed] =
            [booster.clone(), booster.clone().rounds(100)].map(|it| it.fit(device, &data).unwrap());
        let error = |model: &tilewise::Model| {
            rmse(
                &model.predict(device, x.slice(s![400.., ..])).unwrap(),
                &y.slice(s![400..]).to_owned(),
            )
        };
        (chosen.rounds(), error(&chosen) / error(&fixed))
    });
    assert!(noisy.1 < 0.95 && 3 * noisy.0 < clean.0, "{noisy:?}, {clean:?}");
}

fn what_is_given_stays_and_given_rounds_need_no_trial() {
    let ((device, trials), data) = (counting(), dataset(300, 1.0));
    let booster = Booster::new(Objective::Squared).depth(2).learning_rate(0.2).subsample(1.0);
    let fixed = booster.clone().rounds(7).training(&data).fit(&device).unwrap();
    assert!(fixed.choice.is_none() && trials.load(Relaxed) == 0);
    let fitted = booster.training(&data).fit(&device).unwrap();
    let names = Vec::from_iter(fitted.choice.unwrap().settings.iter().map(|it| it.0));
    assert!(names == ["rounds", "symmetric", "columns_by_node"] && trials.load(Relaxed) > 0);
    let settings = &crate::tables::unsealed(&fitted.model)["settings"];
    assert!(
        settings["depth"] == 2 && settings["learning_rate"] == 0.2 && settings["subsample"] == 1.0
    );
    let few = Booster::new(Objective::Squared).training(&dataset(50, 1.0)).fit(&device).unwrap();
    assert!(few.choice.is_none() && few.model.rounds() == 100);
}

fn the_choice_is_the_same_anywhere_and_can_be_given(setup: Setup) {
    let (data, booster) = (dataset(200, 6.0), Booster::new(Objective::Squared).depth(2));
    let alone = Setup::Native.builder().threads(1).build().unwrap();
    let [found, expected] =
        [setup.device(), &alone].map(|it| booster.training(&data).fit(it).unwrap());
    assert!(found.model == expected.model && found.choice == expected.choice);
    let choice = found.choice.unwrap();
    let get = |name| value(&choice, name).unwrap();
    let given = booster
        .rounds(found.model.rounds())
        .learning_rate(get("learning_rate"))
        .subsample(get("subsample"));
    let given = given.symmetric(get("symmetric") > 0.0).columns_by_node(get("columns_by_node"));
    assert!(
        given.fit(setup.device(), &data).unwrap() == found.model
            && get("rounds") == found.model.rounds() as f32
    );
}

fn a_checkpoint_keeps_the_choice() {
    let (folder, data, (device, trials)) =
        (tempfile::tempdir().unwrap(), dataset(300, 1.0), counting());
    let booster = Booster::new(Objective::Squared);
    let run = || booster.training(&data).checkpoint(folder.path().join("run"));
    let stopped = run().on_round(|it| {
        if it.number < 5 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    });
    assert_eq!(stopped.fit(Setup::Native.device()).unwrap().ending, Ending::Callback);
    let resumed = run().fit(&device).unwrap();
    let whole = booster.training(&data).fit(Setup::Native.device()).unwrap();
    assert!(resumed.model == whole.model && whole.model.rounds() > 5 && trials.load(Relaxed) == 0);
    assert_eq!(resumed.choice.unwrap().settings, whole.choice.unwrap().settings);
}

fn trials_can_be_cancelled() {
    for threads in [1, 2] {
        let device = Setup::Native.builder().threads(threads).build().unwrap();
        let device = device.with_progress(|it| {
            if it.done > 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        let outcome = Booster::new(Objective::Squared).training(&dataset(300, 1.0)).fit(&device);
        assert!(matches!(outcome, Err(Error::Cancelled)));
    }
}

fn a_large_tables_trials_take_a_third_of_its_rounds() {
    let (device, reports) = counting();
    let fitted =
        Booster::new(Objective::Squared).training(&dataset(51_000, 9.0)).fit(&device).unwrap();
    // Each round of a trial is reported.
    assert!((40..u64::from(fitted.model.rounds()) * 2 / 5).contains(&reports.load(Relaxed)));
    assert_eq!(value(&fitted.choice.unwrap(), "symmetric"), Some(0.0));
}
