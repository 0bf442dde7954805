//! Each loss against its known minimum, and what changes a loss: weights, base margins, functions.

use rand::Rng;
use tilewise::ndarray::{Array1, Array2, Axis, array};
use tilewise::{Booster, Dataset, Objective};

use crate::harness::{Setup, assert_says, tests};
use crate::tables::{Mixed, assert_close, batch, column, exact, numbers, random, texts};

tests! {
    plain: [labels_outside_a_loss_and_faulty_queries_are_named, objectives_and_metrics_are_parsed, every_objective_is_listed];
    on Setup::ALL => [
        quantile_leaves_are_exact,
        first_leaves_are_the_steps_of_f64_formulas,
        each_smooth_loss_reaches_its_minimum,
        lambdas_equal_a_sum_over_all_pairs,
        a_gradient_function_replaces_the_objectives,
        base_margins_start_training_and_prediction,
        class_weights_equal_row_weights,
    ];
    on &[Setup::Native, Setup::Tuned] => [ranking_ignores_what_a_whole_query_shares, a_few_large_counts_do_not_make_poisson_overshoot];
}

/// Of the labels repeated by their weights.
fn quantile(rows: impl Iterator<Item = (f64, usize)>, alpha: f64) -> f64 {
    let mut all: Vec<_> = rows.flat_map(|(label, weight)| vec![label; weight]).collect();
    all.sort_by(f64::total_cmp);
    let wanted = alpha * all.len() as f64;
    let last = (0..all.len()).find(|&place| (place + 1) as f64 >= wanted).unwrap();
    if (last + 1) as f64 == wanted { (all[last] + all[last + 1]) / 2.0 } else { all[last] }
}

fn quantile_leaves_are_exact(setup: Setup) {
    let mut random = random(1);
    let x = Array2::from_shape_fn((1500, 2), |_| random.random::<f64>());
    // Labels of many sizes and both signs, with ties.
    let y = x.map_axis(Axis(1), |row| {
        let label = (row[0] - 0.5 + 0.3 * random.random::<f64>()) * (9.0 * row[1]).exp();
        f64::from(
            if row[1] < 0.3 { label.round() } else { label }.to_string().parse::<f32>().unwrap(),
        )
    });
    let zeros = Array2::<f32>::zeros((1500, 1));
    for (objective, alpha, heaviest) in [
        (Objective::Mae, 0.5, 1),
        (Objective::Mae, 0.5, 4),
        (Objective::Quantile(0.125), 0.125, 4),
        (Objective::Quantile(0.875), 0.875, 1),
    ] {
        let weights = Array1::from_shape_fn(1500, |row| heaviest - row % 5 % (heaviest + 1));
        let data = Dataset::builder(x.view()).labels(y.view()).weights(weights.view());
        let model = exact(objective, 5)
            .fit(setup.device(), &data.base_margins(zeros.view()).build().unwrap())
            .unwrap();
        let leaves = model.leaves(setup.device(), x.view()).unwrap();
        let predictions = model.predict(setup.device(), x.view()).unwrap();
        assert!(leaves.iter().max() > Some(&12));
        for (&leaf, &predicted) in leaves.iter().zip(&predictions).step_by(7) {
            let rows = (0..1500).filter(|&row| leaves[[row, 0]] == leaf);
            assert_close(predicted, quantile(rows.map(|row| (y[row], weights[row])), alpha), 1e-7);
        }
    }
}

/// The gradient and hessian of one output, as `docs/parameters.md` describes them.
fn derivatives(objective: Objective, margins: &[f64], output: usize, label: f64) -> [f64; 2] {
    let (margin, error) = (margins[output], margins[output] - label);
    match objective {
        Objective::Squared => [error, 1.0],
        Objective::Binary | Objective::Logistic => {
            let chance = 1.0 / (1.0 + (-margin).exp());
            [chance - label, chance * (1.0 - chance)]
        }
        Objective::Multiclass => {
            let (classes, chance) = (
                margins.len() as f64,
                margin.exp() / margins.iter().map(|it| it.exp()).sum::<f64>(),
            );
            [
                chance - f64::from(label == output as f64),
                classes / (classes - 1.0) * chance * (1.0 - chance),
            ]
        }
        Objective::Huber(delta) => {
            [error, 1.0].map(|it| it / (error / f64::from(delta)).hypot(1.0))
        }
        Objective::Poisson => [margin.exp() - label, (margin + 0.7).exp()],
        Objective::Gamma => [1.0 - label / margin.exp(), (1.0 + label / margin.exp()) / 2.0],
        Objective::Tweedie(power) => {
            let (power, mean) = (f64::from(power), margin.exp());
            let [up, down] = [label * mean.powf(1.0 - power), mean.powf(2.0 - power)];
            [down - up, (2.0 - power) * down + (power - 1.0) * up]
        }
        Objective::Aft(scale) | Objective::AftLogistic(scale) | Objective::AftExtreme(scale) => {
            let (scale, step) = (f64::from(scale), 1e-3);
            let density = |z: f64| match objective {
                Objective::Aft(_) => (-z * z / 2.0).exp(),
                Objective::AftLogistic(_) => 1.0 / (z / 2.0).cosh().powi(2),
                _ => (z - z.exp()).exp(),
            };
            // Up to a constant. A censored time has the density's integral beyond it.
            let [below, here, above] = [-step, 0.0, step].map(|shift| {
                let z = (label.abs().ln() - margin - shift) / scale;
                let points = if label > 0.0 { 0..1 } else { 0..5000 };
                let term = |at: i32| {
                    density(z + f64::from(at) / 200.0)
                        * f64::from(if at == 0 { 1 } else { 2 + at % 2 * 2 })
                };
                -points.map(term).sum::<f64>().ln()
            });
            [(above - below) / (2.0 * step), (above + below - 2.0 * here) / (step * step)]
        }
        other => panic!("{other} needs its formula here, or a test of its own"),
    }
}

fn first_leaves_are_the_steps_of_f64_formulas(setup: Setup) {
    // These have tests of their own, here and in `kinds.rs`.
    let is_smooth = |it: &Objective| {
        !matches!(
            it,
            Objective::Mae | Objective::Quantile(_) | Objective::Quantiles | Objective::Cox
        ) && !it.is_ranking()
    };
    for objective in
        Objective::all().filter(is_smooth).chain([Objective::Tweedie(1.2), Objective::Aft(0.7)])
    {
        let (table, mut random) = (Mixed::new(400, objective), random(4));
        let outputs = if objective == Objective::Multiclass { 3 } else { 1 };
        let starts = Array2::from_shape_fn((400, outputs), |_| random.random_range(-1.5..1.5));
        let data = Dataset::builder(table.x.view()).labels(table.y.view());
        let data = data.weights(table.weights.view()).base_margins(starts.view());
        let booster = exact(objective, 3).l2(0.5).max_step(0.0);
        let model = booster.fit(setup.device(), &data.build().unwrap()).unwrap();
        let leaves = model.leaves(setup.device(), table.x.view()).unwrap();
        let values = model.margins(setup.device(), table.x.view()).unwrap();
        assert!(leaves.iter().max() > Some(&6));
        for ((row, output), &leaf) in leaves.indexed_iter().step_by(7) {
            let mut sums = [0.0, 0.5];
            for other in (0..400).filter(|&it| leaves[[it, output]] == leaf) {
                let pair = derivatives(
                    model.objective(),
                    &starts.row(other).to_vec(),
                    output,
                    table.y[other],
                );
                (0..2).for_each(|it| sums[it] += table.weights[other] * pair[it]);
            }
            assert_close(values[[row, output]], -sums[0] / sums[1], 2e-5);
        }
    }
}

/// Serde's error names every variant, so none can be missing from the list that parses them.
fn every_objective_is_listed() {
    let error = serde_json::from_str::<Objective>("\"none\"").unwrap_err().to_string();
    let variants = error.split('`').skip(3).step_by(2).filter(|&it| it != "scaled-huber");
    let listed = Objective::all().map(|it| it.usage().split(':').next().unwrap().to_owned());
    assert_eq!(Vec::from_iter(listed), Vec::from_iter(variants));
}

fn each_smooth_loss_reaches_its_minimum(setup: Setup) {
    let groups = [[0.0, 0.0, 1.0, 2.0], [0.5, 3.0, 4.0, 90.0]];
    let x = column([0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0]);
    for objective in
        [Objective::Poisson, Objective::Gamma, Objective::Tweedie(1.4), Objective::Huber(2.0)]
    {
        let shift = f64::from(objective == Objective::Gamma) / 8.0;
        let y = Array1::from_iter(groups.concat()) + shift;
        let booster = exact(objective, 1).rounds(30).min_child_weight(0.0);
        let model = booster
            .fit(setup.device(), &Dataset::from_arrays(x.view(), y.view()).unwrap())
            .unwrap();
        let predictions = model.predict(setup.device(), column([0.0, 1.0]).view()).unwrap();
        for (labels, &predicted) in groups.iter().zip(&predictions) {
            // The errors' pulls cancel: for the first three, at the mean.
            let pull = |error: f64| {
                if let Objective::Huber(_) = objective { error / error.hypot(2.0) } else { error }
            };
            assert_close(
                labels.iter().map(|it| pull(f64::from(predicted) - it - shift)).sum::<f64>(),
                0.0,
                2e-3,
            );
        }
    }
}

fn lambdas_equal_a_sum_over_all_pairs(setup: Setup) {
    for objective in Objective::all().filter(|it| it.is_ranking()) {
        check_lambdas(setup, objective);
    }
}

fn check_lambdas(setup: Setup, objective: Objective) {
    let mut random = random(2);
    let sizes = [1, 5, 50, 2, 12];
    let labels = Array1::from_shape_fn(70, |row| {
        if row >= 58 { 0.0 } else { f64::from(random.random_range(0..4)) }
    });
    let margins = Array2::from_shape_fn((70, 1), |_| f64::from(random.random_range(-8..8)) / 4.0);
    let (x, weights) =
        (column((0..70).map(f64::from)), Array1::from_shape_fn(70, |row| (1 + row % 3) as f64));
    let data = Dataset::builder(x.view())
        .labels(labels.view())
        .query_sizes(sizes)
        .weights(weights.view())
        .base_margins(margins.view());
    let booster = exact(objective, 4).l2(0.5).min_child_weight(0.0);
    let model = booster.fit(setup.device(), &data.build().unwrap()).unwrap();

    let mut pairs = vec![(0.0, 0.0); 70];
    for rows in [0..1, 1..6, 6..56, 56..58, 58..70] {
        let rank = |by: &dyn Fn(usize) -> f64, row| {
            rows.clone().filter(|&it| (by(it), row) > (by(row), it)).count()
        };
        let (by_margin, by_label) =
            (|row| rank(&|it| margins[[it, 0]], row), |row| rank(&|it| labels[it], row));
        let (gain, discount) =
            (|row: usize| labels[row].exp2() - 1.0, |rank| 1.0 / (rank as f64 + 2.0).log2());
        let ideal: f64 = rows
            .clone()
            .filter(|&it| by_label(it) < 32)
            .map(|it| gain(it) * discount(by_label(it)))
            .sum();
        // With two rows swapped.
        let precision = |[a, b]: [usize; 2]| {
            let relevant = rows.clone().filter(|&it| labels[it] > 0.0);
            let mut ranks = Vec::from_iter(relevant.map(|it| {
                by_margin(if it == a {
                    b
                } else if it == b {
                    a
                } else {
                    it
                })
            }));
            ranks.sort_unstable();
            ranks
                .iter()
                .zip(1..)
                .map(|(&rank, found)| f64::from(found) / (rank + 1) as f64)
                .sum::<f64>()
                / ranks.len() as f64
        };
        let (is_level, mut total) =
            (rows.clone().all(|it| margins[[it, 0]] == margins[[rows.start, 0]]), 0.0);
        for (a, b) in rows.clone().flat_map(|a| rows.clone().map(move |b| (a, b))) {
            if labels[a] > labels[b] && by_margin(a).min(by_margin(b)) < 32 {
                let change = match objective {
                    Objective::RankPairs => 1.0,
                    Objective::RankMap => (precision([a, b]) - precision([a, a])).abs(),
                    _ => {
                        (gain(a) - gain(b))
                            * (discount(by_margin(a)) - discount(by_margin(b))).abs()
                            / ideal
                    }
                };
                let lead = margins[[a, 0]] - margins[[b, 0]];
                let change = if is_level { change } else { change / (lead.abs() + 0.01) };
                let wrong = 1.0 / (1.0 + lead.exp());
                let hessian = 2.0 * change * wrong * (1.0 - wrong);
                pairs[a] = (pairs[a].0 - change * wrong, pairs[a].1 + hessian);
                pairs[b] = (pairs[b].0 + change * wrong, pairs[b].1 + hessian);
                total += 2.0 * change * wrong;
            }
        }
        for row in rows.clone().filter(|_| total > 0.0) {
            let factor = weights[row] * (1.0 + total).log2() / total;
            pairs[row] = (pairs[row].0 * factor, pairs[row].1 * factor);
        }
    }
    let leaves = model.leaves(setup.device(), x.view()).unwrap();
    assert!(leaves.iter().max() > Some(&6));
    for (&leaf, &value) in leaves.iter().zip(&model.predict(setup.device(), x.view()).unwrap()) {
        let rows = pairs.iter().zip(&leaves).filter(|it| *it.1 == leaf);
        let (gradient, hessian) =
            rows.fold((0.0, 0.5), |sums, (pair, _)| (sums.0 + pair.0, sums.1 + pair.1));
        assert_close(value, -gradient / hessian, 1e-4);
    }
}

fn ranking_ignores_what_a_whole_query_shares(setup: Setup) {
    // Column 0 raises a whole query's labels, and column 1 orders its rows.
    let mut random = random(3);
    let x = Array2::from_shape_fn((2000, 2), |(row, column)| {
        if column == 0 { (row / 20 % 5) as f64 } else { random.random() }
    });
    let y = x.map_axis(Axis(1), |row| row[0] * 2.0 + (row[1] * 3.0).floor());
    let data = Dataset::builder(x.view()).labels(y.view()).query_sizes([20; 100]).build().unwrap();
    let fitted = Booster::new(Objective::Rank)
        .rounds(10)
        .depth(2)
        .training(&data)
        .fit(setup.device())
        .unwrap();
    let gains = fitted.model.importances(tilewise::boost::Importance::Gain);
    assert!(fitted.curves[0].values[9] > 0.995 && gains[0] < gains[1] / 20.0, "{gains:?}");
}

fn a_gradient_function_replaces_the_objectives(setup: Setup) {
    let table = Mixed::new(700, Objective::Squared);
    let (booster, data) = (Booster::new(Objective::Squared).rounds(3).depth(3), table.dataset());
    let squared = booster.clone().gradients(|mut it| {
        it.gradients.column_mut(0).assign(&(&it.margins.column(0) - &it.labels));
        it.hessians.fill(1.0);
    });
    assert!(
        squared.fit(setup.device(), &data).unwrap() == booster.fit(setup.device(), &data).unwrap()
    );
    let faulty = booster.gradients(|mut it| it.hessians[[5, 0]] = -1.0);
    assert_says(faulty.fit(setup.device(), &data).unwrap_err(), &["row 5", "hessian -1"]);

    // Each output is pulled to its own number.
    let table = Mixed::new(700, Objective::Multiclass);
    let pulled = exact(Objective::Multiclass, 1).gradients(|mut it| {
        it.gradients.assign(&(&it.margins - &array![3.0, 4.0, 5.0]));
        it.hessians.fill(1.0);
    });
    let margins = pulled
        .fit(setup.device(), &table.dataset())
        .unwrap()
        .margins(setup.device(), table.x.view());
    assert!((margins.unwrap() - array![3.0, 4.0, 5.0]).iter().all(|error| error.abs() < 1e-5));
}

fn base_margins_start_training_and_prediction(setup: Setup) {
    // Counts are rates of 2 and 5 times the exposure.
    let exposure = Array1::from_shape_fn(400, |row| 1.0 + (row % 7) as f64);
    let x = Array1::from_shape_fn(400, |row| (row % 2) as f64);
    let counts = (&x * 3.0 + 2.0) * &exposure;
    let table = batch([
        ("x", numbers(x)),
        ("offset", numbers(exposure.ln())),
        ("y", numbers(counts.clone())),
    ]);
    let data =
        Dataset::builder(&table).target("y").base_margin_columns(["offset"]).build().unwrap();
    let model = exact(Objective::Poisson, 1).rounds(20).fit(setup.device(), &data).unwrap();
    let predictions = model.predict(setup.device(), &table).unwrap();
    predictions.iter().zip(&counts).for_each(|(&found, &count)| assert_close(found, count, 1e-3));
    assert_close(model.predict_row(&[1.0, 3_f64.ln()]).unwrap()[0], 15.0, 1e-3);
    assert_close(
        model.shap_values(setup.device(), &table).unwrap().index_axis(Axis(0), 9).sum(),
        15_f64.ln(),
        1e-3,
    );

    let again = Dataset::builder(&table).target("y").continuing(&model).build().unwrap();
    let more = model.booster().training(&again).continue_from(&model).fit(setup.device()).unwrap();
    assert!(more.model.base_margin_columns() == ["offset"] && more.curves[0].values[0] < 1e-3);

    let without = table.project(&[0]).unwrap();
    assert_says(model.predict(setup.device(), &without).unwrap_err(), &["no column \"offset\""]);
    let rates =
        model.predict_from(setup.device(), &without, Array2::zeros((400, 1)).view()).unwrap();
    assert_close(rates[[399, 0]], 5.0, 1e-3);
    // They replace the constant of a model that was trained without any.
    let plain = Dataset::builder(&table).target("y").build().unwrap();
    let plain = Booster::new(Objective::Squared).rounds(1).learning_rate(1e-9).training(&plain);
    let plain = plain.fit(setup.device()).unwrap().model;
    let given = plain.predict_from(setup.device(), &table, Array2::ones((400, 1)).view()).unwrap();
    assert_close(given[[399, 0]], 1.0, 1e-3);
    assert_says(
        model.predict_from(setup.device(), &without, rates.t()).unwrap_err(),
        &["(400, 1)"],
    );
}

fn class_weights_equal_row_weights(setup: Setup) {
    let mut table = Mixed::new(700, Objective::Multiclass);
    // Weights are kept in units of the least, which must be a power of two for the same bits.
    table.weights.mapv_inplace(|weight| weight.max(0.25));
    let booster = Booster::new(Objective::Multiclass).rounds(2).depth(3);
    let predict = |booster: &Booster, table: &Mixed| {
        booster
            .fit(setup.device(), &table.dataset())
            .unwrap()
            .predict(setup.device(), table.x.view())
            .unwrap()
    };
    let by_class =
        predict(&booster.clone().class_weight("0", 4.0).class_weight("2.0", 0.5), &table);
    let balanced = predict(&booster.clone().balance_classes(true).min_gain(1e30), &table);
    assert!(balanced.iter().all(|share| (share - 1.0 / 3.0).abs() < 1e-4));
    table.weights.zip_mut_with(&table.y, |weight, &class| {
        *weight *= [4.0, 1.0, 0.5][usize::from(class > 0.0) + usize::from(class > 1.0)]
    });
    assert!(by_class == predict(&booster, &table));
    assert_says(
        booster.class_weight("7", 1.0).fit(setup.device(), &table.dataset()).unwrap_err(),
        &["no class \"7\""],
    );
}

fn labels_outside_a_loss_and_faulty_queries_are_named() {
    let fit = |objective, labels: [f64; 3], queries: [&str; 3], weights: [f64; 3]| {
        let table = batch([
            ("x", numbers([1.0; 3])),
            ("y", numbers(labels)),
            ("q", texts(queries)),
            ("w", numbers(weights)),
        ]);
        let data =
            Dataset::builder(&table).target("y").query_column("q").weight_column("w").build()?;
        Booster::new(objective).fit(Setup::Native.device(), &data)
    };
    let (one, even) = (["a"; 3], [1.0; 3]);
    for (outcome, parts) in [
        (fit(Objective::Poisson, [1.0, -1.0, 0.0], one, even), ["row 1", "at least 0 for poisson"]),
        (fit(Objective::Gamma, [1.0, 1.0, 0.0], one, even), ["row 2", "above 0 for gamma"]),
        (fit(Objective::Rank, [32.0, 1.0, 0.0], one, even), ["row 0", "from 0 to 31"]),
        (fit(Objective::Rank, even, ["a", "b", "a"], even), ["row 2", "sort the rows"]),
        (fit(Objective::Rank, even, one, [1.0, 0.0, 1.0]), ["weight 0", "only some rows"]),
    ] {
        assert_says(outcome.unwrap_err(), &parts);
    }
    let x = column(vec![1.0; 10_001]);
    let sized = |size| Dataset::builder(x.view()).labels(x.column(0)).query_sizes([size]).build();
    assert_says(sized(7).unwrap_err(), &["10,001 rows", "7 rows in queries"]);
    let too_long =
        Booster::new(Objective::Rank).fit(Setup::Native.device(), &sized(10_001).unwrap());
    assert_says(too_long.unwrap_err(), &["10,000 are the most"]);
}

fn objectives_and_metrics_are_parsed() {
    for text in ["mae", "quantile:0.9", "huber:2.5", "tweedie:1.2", "rank"] {
        let objective: Objective = text.parse().unwrap();
        assert_eq!(
            (objective.to_string(), objective.metric().to_string().parse().unwrap()),
            (text.into(), objective.metric())
        );
    }
    for text in ["l1", "mae:2", "quantile:x"] {
        assert_says(text.parse::<Objective>().unwrap_err(), &["one of squared, binary", text]);
    }
}

fn a_few_large_counts_do_not_make_poisson_overshoot(setup: Setup) {
    let x = column((0..5000).map(|row| f64::from(row < 5)));
    let data = Dataset::from_arrays(x.view(), (&x.column(0) * 500.0 + 0.2).view()).unwrap();
    let model = Booster::new(Objective::Poisson).depth(1).fit(setup.device(), &data).unwrap();
    assert_close(model.predict_row(&[1.0]).unwrap()[0], 500.0, 0.4);
}
