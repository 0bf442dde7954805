//! Metrics, callbacks, early stopping, continuing, checkpoints and cross-validation.

use std::ops::ControlFlow;

use tilewise::boost::{Ending, EvalMetric};
use tilewise::ndarray::{Array1, ArrayView1, Axis, s};
use tilewise::{Booster, Dataset, Error, Model, Objective};

use crate::harness::{Setup, assert_says, tests};
use crate::tables::{Mixed, assert_close, column};

tests! {
    plain: [unfit_validation_is_refused, a_foreign_or_damaged_checkpoint_is_refused];
    on Setup::ALL => [every_metric_equals_that_of_the_predictions];
    on &[Setup::Native, Setup::Tuned] => [
        early_stopping_keeps_the_best_round_and_a_callback_can_stop,
        the_training_rows_never_decide_early_stopping,
        the_mean_of_the_folds_decides_early_stopping,
        fifty_rounds_and_fifty_more_equal_a_hundred,
        training_continues_on_other_data,
        a_checkpoint_goes_on_to_the_same_model,
        folds_are_stratified_and_equal_runs_by_hand,
    ];
}

/// The first 900 rows and the last 500.
fn split(all: &Dataset) -> [Dataset; 2] {
    [0..900, 900..1400].map(|rows| all.select(&Vec::from_iter(rows)).unwrap())
}

/// The textbook form of a metric that is a mean over rows.
fn row_term(metric: EvalMetric, row: ArrayView1<'_, f64>, y: f64) -> f64 {
    let (p, class) = (row[0], usize::from(y > 0.0) + usize::from(y > 1.0));
    let shares = if row.len() == 1 { vec![1.0 - p, p] } else { row.to_vec() };
    match metric {
        EvalMetric::Rmse => (p - y).powi(2),
        EvalMetric::Mae => (p - y).abs(),
        EvalMetric::Pinball(alpha) => (y - p) * (f64::from(alpha) - f64::from(y < p)),
        EvalMetric::Huber(_) => 0.25 * ((p - y) / 0.5).hypot(1.0) - 0.25,
        EvalMetric::LogLoss => -shares[class].ln(),
        EvalMetric::Accuracy => f64::from(shares.iter().all(|&share| share <= shares[class])),
        EvalMetric::Poisson => 2.0 * (if y > 0.0 { y * (y / p).ln() } else { 0.0 } - y + p),
        EvalMetric::Gamma => 2.0 * ((p / y).ln() + y / p - 1.0),
        _ => 4.0 * (y.sqrt() - p.sqrt()).powi(2) / p.sqrt(),
    }
}

fn ndcg(scores: ArrayView1<'_, f64>, labels: ArrayView1<'_, f64>) -> f64 {
    let [found, ideal] = [scores.view(), labels.view()].map(|by| {
        let mut rows = Vec::from_iter(0..by.len());
        rows.sort_by(|&a, &b| by[b].total_cmp(&by[a]));
        rows.iter()
            .zip([2.0_f64, 3.0, 4.0])
            .map(|(&row, place)| (labels[row].exp2() - 1.0) / place.log2())
            .sum::<f64>()
    });
    if ideal == 0.0 { 1.0 } else { found / ideal }
}

fn every_metric_equals_that_of_the_predictions(setup: Setup) {
    use EvalMetric::*;
    for (objective, metrics) in [
        (Objective::Huber(0.5), &[Huber(0.5), Rmse, Mae, Pinball(0.3)][..]),
        (Objective::Binary, &[LogLoss, Accuracy, Auc, Rmse]),
        (Objective::Multiclass, &[LogLoss, Accuracy]),
        (Objective::Poisson, &[Poisson, Tweedie(1.5), Mae]),
        (Objective::Gamma, &[Gamma]),
        (Objective::Rank, &[Ndcg(3)]),
    ] {
        let mut table = Mixed::new(1400, objective);
        // Missing values in a column that had none in training, and an unknown category.
        table.x.slice_mut(s![900..;9, 20]).fill(f64::NAN);
        table.x.slice_mut(s![900..;7, 1]).fill(-5.0);
        if objective == Objective::Rank {
            table.weights = Array1::from_shape_fn(1400, |row| 1.0 + (row / 20 % 3) as f64);
        }
        let builder = |rows: std::ops::Range<usize>| {
            let builder = Dataset::builder(table.x.slice(s![rows.clone(), ..]))
                .labels(table.y.slice(s![rows.clone()]));
            builder
                .weights(table.weights.slice(s![rows.clone()]))
                .query_sizes(vec![20; rows.len() / 20])
        };
        let data = builder(0..900).categorical(["x1", "x35"]).build().unwrap();
        let valid = builder(900..1400).like(&data).build().unwrap();
        let booster =
            Booster::new(objective).rounds(2).depth(5).learning_rate(0.5).min_child_weight(0.1);
        let training =
            metrics.iter().fold(booster.training(&data), |training, &it| training.metric(it));
        let training = training.custom_metric("sum", true, |found, labels, weights| {
            (&found.column(0) * &labels).dot(&weights.unwrap()).into()
        });
        let fitted = training.validate_on("valid", &valid).fit(setup.device()).unwrap();

        let found = fitted
            .model
            .predict(setup.device(), table.x.slice(s![900.., ..]))
            .unwrap()
            .mapv(f64::from);
        let (y, weights) = (table.y.slice(s![900..]), table.weights.slice(s![900..]));
        let score =
            |name: &str| fitted.curves.iter().rfind(|it| it.metric == name).unwrap().values[1];
        assert_close(score("sum"), (&found.column(0) * &y).dot(&weights), 1e-4);
        for &metric in metrics {
            let terms: Vec<(f64, f64)> = match metric {
                Auc => {
                    let pairs = (0..500)
                        .flat_map(|a| (0..500).map(move |b| (a, b)))
                        .filter(|&(a, b)| y[a] > y[b]);
                    let order =
                        |a, b| f64::from(found[[a, 0]].total_cmp(&found[[b, 0]]) as i8 + 1) / 2.0;
                    pairs.map(|(a, b)| (order(a, b), weights[a] * weights[b])).collect()
                }
                Ndcg(_) => (0..500)
                    .step_by(20)
                    .map(|at| {
                        (
                            ndcg(found.slice(s![at..at + 20, 0]), y.slice(s![at..at + 20])),
                            weights[at],
                        )
                    })
                    .collect(),
                _ => (0..500)
                    .map(|row| (row_term(metric, found.row(row), y[row]), weights[row]))
                    .collect(),
            };
            let mean = terms.iter().map(|it| it.0 * it.1).sum::<f64>()
                / terms.iter().map(|it| it.1).sum::<f64>();
            assert_close(
                score(&metric.to_string()),
                if metric == Rmse { mean.sqrt() } else { mean },
                2e-5,
            );
        }
    }
}

fn early_stopping_keeps_the_best_round_and_a_callback_can_stop(setup: Setup) {
    let [data, valid] = split(&Mixed::new(1400, Objective::Binary).dataset());
    let booster = Booster::new(Objective::Binary).rounds(500).depth(4).learning_rate(0.9);
    let training = || booster.training(&data).validate_on("valid", &valid);
    let stopped = training().early_stopping(4).fit(setup.device()).unwrap();
    let (curve, rounds) = (&stopped.curves[1].values, stopped.model.rounds());
    assert_eq!((stopped.ending, curve.len()), (Ending::EarlyStopping, rounds as usize + 4));
    assert!(curve.iter().all(|&loss| loss >= curve[rounds as usize - 1]));
    assert!(stopped.model == booster.clone().rounds(rounds).fit(setup.device(), &data).unwrap());

    let mut heard = Vec::new();
    let asked = training().on_round(|round| {
        heard.push((round.number, round.scores[1].set.to_owned(), round.scores[1].value));
        if round.number == 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    let asked = asked.fit(setup.device()).unwrap();
    assert_eq!((asked.ending, asked.model.rounds()), (Ending::Callback, 3));
    assert_eq!(
        heard,
        Vec::from_iter((1..=3).zip(curve).map(|(round, &loss)| (round, "valid".into(), loss)))
    );
}

fn the_training_rows_never_decide_early_stopping(setup: Setup) {
    let all = Mixed::new(800, Objective::Binary).dataset();
    let [data, valid] = [0..400, 400..800].map(|rows| all.select(&Vec::from_iter(rows)).unwrap());
    let reversed = all.select(&Vec::from_iter((0..400).rev())).unwrap();
    let booster = Booster::new(Objective::Binary).rounds(15).depth(3).learning_rate(0.9);
    let fit = |sets: &[&Dataset]| {
        let training = booster.training(&data).metric(EvalMetric::Accuracy).early_stopping(2);
        sets.iter()
            .fold(training, |it, set| it.validate_on("set", set))
            .fit(setup.device())
            .unwrap()
    };
    let (expected, found) = (fit(&[&valid]), fit(&[&valid, &data, &reversed]));
    assert_eq!((found.ending, found.deciding_curve), (Ending::EarlyStopping, Some(2)));
    assert!(found.model == expected.model);
    let alone = fit(&[&reversed]);
    assert_eq!(
        (alone.ending, alone.model.rounds(), alone.deciding_curve),
        (Ending::Complete, 15, None)
    );
}

fn the_mean_of_the_folds_decides_early_stopping(setup: Setup) {
    let data = Mixed::new(600, Objective::Binary).dataset();
    let booster =
        Booster::new(Objective::Binary).rounds(24).depth(2).learning_rate(0.7).subsample(0.8);
    let whole = booster.training(&data).cross_validate(setup.device(), 3).unwrap();
    let mean = &whole.means[1].values;
    let best_of = |rounds: usize| (0..rounds).min_by(|&a, &b| mean[a].total_cmp(&mean[b])).unwrap();
    let end = (1..24).find(|&rounds| best_of(rounds) + 3 < rounds).unwrap();
    let kept = best_of(end) + 1;
    assert!(kept > 1);

    // The least budget has room for one fold at a time.
    let within = |bytes| setup.builder().memory(bytes).build().unwrap();
    let Err(Error::Budget { needed, .. }) = booster.training(&data).cross_validate(&within(100), 3)
    else {
        panic!("100 bytes are too few")
    };
    let stopped = booster
        .training(&data)
        .early_stopping(3)
        .cross_validate(&within(needed + needed / 8), 3)
        .unwrap();
    assert_eq!((&stopped.means[1].values[..], stopped.deviations[1].len()), (&mean[..kept], kept));
    for (fold, whole) in stopped.folds.iter().zip(&whole.folds) {
        assert!(fold.model == whole.model.first_rounds(kept.try_into().unwrap()).unwrap());
        assert_eq!(
            (fold.ending, &fold.curves[1].values[..]),
            (Ending::EarlyStopping, &whole.curves[1].values[..kept])
        );
    }

    let mut heard = Vec::new();
    let training = booster.training(&data).on_round(|round| {
        heard.push(round.scores[1].value);
        if round.number == 2 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    assert_eq!(training.cross_validate(setup.device(), 3).unwrap().means[1].values, mean[..2]);
    assert_eq!(heard, mean[..2]);
}

fn fifty_rounds_and_fifty_more_equal_a_hundred(setup: Setup) {
    for booster in [
        Booster::new(Objective::Binary).depth(3).subsample(0.7).columns_by_tree(0.4).seed(5),
        Booster::new(Objective::Mae).leaves(4).bagging_temperature(1.0),
    ] {
        let table = Mixed::new(500, Objective::Binary);
        let first = booster.clone().rounds(50).fit(setup.device(), &table.dataset()).unwrap();
        let first = Model::from_json(&first.to_json()).unwrap();
        let whole = booster.rounds(100).fit(setup.device(), &table.dataset()).unwrap();
        let rebuilt =
            table.builder().weights(table.weights.view()).continuing(&first).build().unwrap();
        let more =
            first.booster().training(&rebuilt).continue_from(&first).fit(setup.device()).unwrap();
        assert!(
            more.model.to_json() == whole.to_json() && whole.first_rounds(50).unwrap() == first
        );
    }
}

fn training_continues_on_other_data(setup: Setup) {
    let table = Mixed::new(1400, Objective::Squared);
    let part = |start: usize| {
        let builder = Dataset::builder(table.x.slice(s![start..start + 700, ..]))
            .labels(table.y.slice(s![start..start + 700]));
        builder.categorical(["x1", "x35"])
    };
    let booster = Booster::new(Objective::Squared).rounds(4).depth(4).learning_rate(0.5);
    let ours = booster.fit(setup.device(), &part(0).build().unwrap()).unwrap();
    let plain = Dataset::from_arrays(table.x.view(), table.y.view()).unwrap();
    let imported =
        Model::from_json(&booster.fit(setup.device(), &plain).unwrap().to_xgboost_json().unwrap())
            .unwrap();
    for first in [ours, imported] {
        let foreign =
            booster.training(&part(700).build().unwrap()).continue_from(&first).fit(setup.device());
        assert_says(foreign.unwrap_err(), &["continuing"]);
        let data = part(700).continuing(&first).build().unwrap();
        let more = booster.training(&data).continue_from(&first).fit(setup.device()).unwrap();
        let predict =
            |model: &Model| model.predict(setup.device(), table.x.slice(s![700.., ..])).unwrap();
        let error =
            |model| crate::tables::rmse(&predict(model), &table.y.slice(s![700..]).to_owned());
        assert!(
            error(&more.model) < error(&first) * 0.9
                && predict(&more.model.first_rounds(4).unwrap()) == predict(&first)
        );
        // With statistics, training sees less of a row than a prediction does.
        let has_statistics = first.features()[1].categories().is_some();
        assert!(
            has_statistics || (more.curves[0].values[3] / error(&more.model) - 1.0).abs() < 1e-4
        );
        assert_says(
            booster
                .training(&data)
                .continue_from(&first)
                .cross_validate(setup.device(), 2)
                .unwrap_err(),
            &["seen the folds"],
        );
    }
}

fn a_checkpoint_goes_on_to_the_same_model(setup: Setup) {
    let folder = tempfile::tempdir().unwrap();
    let [data, valid] = split(&Mixed::new(1400, Objective::Multiclass).dataset());
    let booster =
        Booster::new(Objective::Multiclass).rounds(40).depth(3).learning_rate(0.8).subsample(0.8);
    let training =
        |booster: &Booster| booster.training(&data).validate_on("valid", &valid).early_stopping(3);
    let whole = training(&booster).fit(setup.device()).unwrap();
    let saving = |booster| training(booster).checkpoint(folder.path().join("state"));
    for last in [2, 4] {
        let impatient = setup.device().with_progress(move |it| {
            if it.done < last { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        assert_eq!(saving(&booster).fit(&impatient).unwrap().ending, Ending::Cancelled);
    }
    for rounds_left in [whole.curves[0].values.len() - 4, 0] {
        let mut rounds = 0;
        let resumed = saving(&booster).on_round(|_| {
            rounds += 1;
            ControlFlow::Continue(())
        });
        let resumed = resumed.fit(setup.device()).unwrap();
        assert!(
            resumed.model == whole.model && resumed.curves == whole.curves && rounds == rounds_left
        );
    }
    let shorter = booster.clone().rounds(2);
    assert!(
        saving(&shorter).fit(setup.device()).unwrap().model == whole.model.first_rounds(2).unwrap()
    );
}

fn a_foreign_or_damaged_checkpoint_is_refused() {
    let (folder, mut table) = (tempfile::tempdir().unwrap(), Mixed::new(300, Objective::Squared));
    let (path, booster) = (folder.path().join("state"), Booster::new(Objective::Squared).rounds(2));
    let fit = |booster: &Booster, table: &Mixed| {
        booster.training(&table.dataset()).checkpoint(&path).fit(Setup::Native.device())
    };
    fit(&booster, &table).unwrap();
    let saved = std::fs::read_to_string(&path).unwrap();
    assert_says(fit(&booster.clone().seed(1), &table).unwrap_err(), &["state", "other settings"]);
    for (text, cause) in [
        (&saved[..saved.len() / 2], "damaged"),
        (&saved.replacen("\"version\":2", "\"version\":3", 1), "version 3"),
    ] {
        std::fs::write(&path, text).unwrap();
        assert_says(fit(&booster, &table).unwrap_err(), &[cause]);
    }
    std::fs::write(&path, &saved).unwrap();
    table.y[7] += 1.0;
    assert_says(fit(&booster, &table).unwrap_err(), &["other data"]);
    assert_eq!(std::fs::read_to_string(&path).unwrap(), saved);
}

fn folds_are_stratified_and_equal_runs_by_hand(setup: Setup) {
    let table = Mixed::new(900, Objective::Multiclass);
    let (booster, data) = (Booster::new(Objective::Multiclass).rounds(2).depth(3), table.dataset());
    let result = booster.training(&data).cross_validate(setup.device(), 3).unwrap();
    let rows = |keep: &dyn Fn(u32) -> bool| {
        Vec::from_iter((0..900).filter(|&row| keep(result.fold_of_row[row])))
    };
    for class in [0.0, 1.0, 2.0] {
        let counts = [0, 1, 2].map(|fold| {
            rows(&|it| it == fold).into_iter().filter(|&row| table.y[row] == class).count()
        });
        assert!(counts.iter().all(|count| count.abs_diff(counts[0]) <= 1));
    }
    let losses = Array1::from_iter(result.folds.iter().map(|fold| fold.curves[1].values[1]));
    assert_close(result.means[1].values[1], losses.mean().unwrap(), 1e-12);
    assert_close(result.deviations[1][1], losses.std(0.0), 1e-12);

    // Other labels in a fold leave no trace in the model that it validates.
    let mut changed = Mixed::new(900, Objective::Multiclass);
    rows(&|fold| fold == 1).into_iter().for_each(|row| changed.y[row] = 0.0);
    let again = booster
        .training(&changed.dataset())
        .cross_validate_on(setup.device(), &result.fold_of_row)
        .unwrap();
    assert!(
        again.folds[1].model == result.folds[1].model
            && again.folds[0].model != result.folds[0].model
    );
    let held_out = rows(&|fold| fold == 1);
    let found = result.folds[1]
        .model
        .predict(setup.device(), table.x.select(Axis(0), &held_out).view())
        .unwrap()
        .mapv(f64::from);
    let terms = held_out
        .iter()
        .zip(found.rows())
        .map(|(&row, it)| row_term(EvalMetric::LogLoss, it, table.y[row]) * table.weights[row]);
    assert_close(
        losses[1],
        terms.sum::<f64>() / table.weights.select(Axis(0), &held_out).sum(),
        1e-4,
    );
}

fn unfit_validation_is_refused() {
    let x = column([1.0, 2.0, 3.0, 4.0]);
    let builder = |labels: [f64; 4]| Dataset::builder(x.view()).labels(ArrayView1::from(&labels));
    let data = builder([0.0, 1.0, 0.0, 1.0]).build().unwrap();
    let [third_class, one_class] =
        [[0.0, 1.0, 2.0, 1.0], [1.0; 4]].map(|it| builder(it).like(&data).build().unwrap());
    let coarse = builder([0.0; 4]).bins(2).build().unwrap();
    let training = || Booster::new(Objective::Binary).training(&data);
    for (training, cause) in [
        (training().validate_on("v", &coarse), "build it with `like`"),
        (training().validate_on("v", &third_class), "\"2\", which is none of the classes"),
        (training().validate_on("v", &one_class).metric(EvalMetric::Auc), "no AUC"),
        (
            training().validate_on("v", &data).metric(EvalMetric::Poisson),
            "suits the objective binary",
        ),
        (training().validate_on("v", &data).metric(EvalMetric::Ndcg(3)), "query"),
        (training().early_stopping(3), "to stop early"),
    ] {
        assert_says(training.fit(Setup::Native.device()).unwrap_err(), &[cause]);
    }
    assert_says(
        training().cross_validate(Setup::Native.device(), 5).unwrap_err(),
        &["from 2 to the 4 rows"],
    );
    assert_says(data.select(&[4]).unwrap_err(), &["no row 4"]);
}
