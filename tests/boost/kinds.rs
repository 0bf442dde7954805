//! Several outputs, symmetric trees, dropped rounds, sampling by level, Cox's likelihood and a given base score.

use std::collections::BTreeSet;

use serde_json::Value;
use tilewise::boost::{EvalMetric, Monotone};
use tilewise::ndarray::{Array1, Array2, Axis, s, stack};
use tilewise::{Booster, Dataset, Model, Objective};

use crate::harness::{Setup, assert_says, tests};
use crate::tables::{Mixed, assert_close, exact, unsealed};

tests! {
    plain: [
        what_does_not_go_together_is_refused,
        a_target_in_another_unit_is_learned_as_well,
        a_level_has_its_share_of_the_columns,
        a_base_score_is_the_prediction_before_the_first_tree,
        dropped_rounds_shrink_and_can_be_taken_back,
    ];
    on Setup::ALL => [
        every_kind_has_the_bytes_of_the_host,
        vector_leaves_are_each_outputs_own_steps,
        quantile_vectors_are_exact_and_never_cross,
        a_symmetric_level_takes_the_test_that_gains_most,
        cox_leaves_are_the_steps_of_the_partial_likelihood,
    ];
}

fn targets(table: &Mixed) -> Array2<f64> {
    stack![Axis(1), table.y, &table.x.column(7) - &table.y, table.x.column(9).mapv(f64::abs)]
}

/// The tests at each depth of each tree.
fn tests_by_level(model: &Model) -> Vec<Vec<BTreeSet<[u64; 2]>>> {
    let of_tree = |tree: &Value| {
        let (mut levels, mut nodes) = (Vec::new(), vec![0]);
        let field = |name: &str, node: usize| tree[name][node].as_u64().unwrap();
        while !nodes.is_empty() {
            nodes.retain(|&node| field("left", node) != 0);
            levels
                .push(nodes.iter().map(|&it| [field("feature", it), field("test", it)]).collect());
            nodes = nodes
                .iter()
                .flat_map(|&it| {
                    [0, 1].map(|side| usize::try_from(field("left", it)).unwrap() + side)
                })
                .collect();
        }
        levels
    };
    unsealed(model)["trees"].as_array().unwrap().iter().map(of_tree).collect()
}

fn every_kind_has_the_bytes_of_the_host(setup: Setup) {
    let [numbers, classes, times] =
        [Objective::Squared, Objective::Multiclass, Objective::Cox].map(|it| Mixed::new(1200, it));
    let several = numbers.builder().label_matrix(targets(&numbers).view()).build().unwrap();
    let (plain, classes, times) = (numbers.dataset(), classes.dataset(), times.dataset());
    let squared = || Booster::new(Objective::Squared);
    let cases = [
        (squared().subsample(0.6).sample_by_gradient(true).leaves(9), &several),
        (squared().leaves(9).min_rows(20).max_step(1.0).columns_by_node(0.5), &several),
        (Booster::new(Objective::Mae).subsample(0.8).symmetric(true), &several),
        (squared().vector_leaves(false).columns_by_level(0.5).columns_by_node(0.5), &several),
        (Booster::quantiles([0.1, 0.5, 0.8]).columns_by_tree(0.5), &plain),
        (Booster::new(Objective::Multiclass).vector_leaves(true).drop_rate(0.6), &classes),
        (squared().symmetric(true).min_rows(20).monotone("x0", Monotone::Increasing), &plain),
        (Booster::new(Objective::Cox), &times),
        (Booster::new(Objective::AftExtreme(0.8)), &times),
    ];
    let streamed = setup
        .builder()
        .memory(if setup == Setup::Native { 400_000 } else { 1_100_000 })
        .build()
        .unwrap();
    for (booster, data) in cases {
        let (booster, part) =
            (booster.rounds(3).depth(4), data.select(&Vec::from_iter(0..200)).unwrap());
        let fit = |device| {
            let fitted = booster.training(data).validate_on("part", &part).fit(device).unwrap();
            (fitted.model.predict(device, numbers.x.view()).unwrap(), fitted.model, fitted.curves)
        };
        let expected = fit(Setup::Native.device());
        assert!(fit(&streamed) == expected, "{booster:?}");
        let (predictions, model, curves) = expected;
        assert!(curves[0].values[2] < curves[0].values[0], "{booster:?}");
        assert_eq!(Model::from_json(&model.to_json()).unwrap(), model);
        assert_eq!(
            model.predict_row(&numbers.x.row(3).to_vec()).unwrap(),
            predictions.row(3).to_vec()
        );
        let first = booster.clone().rounds(1).fit(Setup::Native.device(), data).unwrap();
        let rest =
            first.booster().rounds(2).training(data).continue_from(&first).fit(setup.device());
        assert!(rest.unwrap().model == model, "{booster:?}");
    }
}

fn vector_leaves_are_each_outputs_own_steps(setup: Setup) {
    let table = Mixed::new(600, Objective::Squared);
    let (x, labels) = (table.x.view(), targets(&table));
    let data = Dataset::builder(x)
        .label_matrix(labels.view())
        .weights(table.weights.view())
        .build()
        .unwrap();
    let fitted = exact(Objective::Squared, 3).training(&data).fit(setup.device()).unwrap();
    let (leaves, found) = (
        fitted.model.leaves(setup.device(), x).unwrap(),
        fitted.model.predict(setup.device(), x).unwrap(),
    );
    assert!(leaves.ncols() == 1 && leaves.iter().max() > Some(&8));
    for ((row, output), &value) in found.indexed_iter().step_by(11) {
        let weights =
            &table.weights * &leaves.column(0).mapv(|it| f64::from(it == leaves[[row, 0]]));
        assert_close(value, weights.dot(&labels.column(output)) / weights.sum(), 1e-5);
    }
    let squares = (found.mapv(f64::from) - &labels).powi(2).mean_axis(Axis(1)).unwrap();
    assert_close(
        fitted.curves[0].values[0],
        (squares.dot(&table.weights) / table.weights.sum()).sqrt(),
        1e-4,
    );
    let shares = fitted.model.shap_values(setup.device(), x).unwrap().sum_axis(Axis(2));
    shares.iter().zip(&found).for_each(|(&sum, &margin)| assert_close(sum, margin.into(), 1e-4));
}

fn quantile_vectors_are_exact_and_never_cross(setup: Setup) {
    let (table, alphas) = (Mixed::new(700, Objective::Squared), [0.25, 0.5, 0.53]);
    let (x, device) = (table.x.view(), setup.device());
    let data = Dataset::from_arrays(x, table.y.view()).unwrap();
    let model = Booster::quantiles(alphas)
        .rounds(1)
        .depth(2)
        .learning_rate(1.0)
        .fit(device, &data)
        .unwrap();
    let (leaves, found) = (model.leaves(device, x).unwrap(), model.predict(device, x).unwrap());
    for ((row, output), &value) in found.indexed_iter().step_by(50) {
        let own = Vec::from_iter(
            (0..700).filter(|&it| leaves[[it, 0]] == leaves[[row, 0]]).map(|it| table.y[it]),
        );
        let below =
            |shift: f64| own.iter().filter(|&&it| it < f64::from(value) + shift).count() as f32;
        assert!((below(-1e-5)..=below(1e-5)).contains(&(alphas[output] * own.len() as f32)));
    }
    let model = Booster::quantiles(alphas)
        .rounds(8)
        .depth(4)
        .learning_rate(0.5)
        .fit(device, &data)
        .unwrap();
    let are_sorted = |all: Array2<f32>| all.rows().into_iter().all(|it| it.iter().is_sorted());
    assert!(
        are_sorted(model.predict(device, x).unwrap())
            && !are_sorted(model.margins(device, x).unwrap())
    );
}

fn a_symmetric_level_takes_the_test_that_gains_most(setup: Setup) {
    let table = Mixed::new(900, Objective::Squared);
    let x = table.x.slice(s![.., 18..]).mapv(|it| (it * 3.0).round());
    let y = Array1::from_shape_fn(900, |at| {
        x[[at, 2]] * x[[at, 15]] + x[[at, 4]] * 3.0 + x[[at, 17]] + table.y[at]
    });
    let data = Dataset::from_arrays(x.view(), y.view()).unwrap();
    let model = exact(Objective::Squared, 3).symmetric(true).fit(setup.device(), &data).unwrap();
    assert!(tests_by_level(&model)[0].iter().map(BTreeSet::len).eq([1, 1, 1, 0]));

    let means = |cells: &Array1<usize>| {
        let mut sums = [[0.0; 2]; 8];
        cells.iter().zip(&y).for_each(|(&it, y)| sums[it] = [sums[it][0] + y, sums[it][1] + 1.0]);
        cells.mapv(|it| sums[it][0] / sums[it][1])
    };
    let mut cells = Array1::zeros(900);
    for _ in 0..3 {
        let tests = (0..18).flat_map(|column| (-3..12).map(move |cut| (column, f64::from(cut))));
        let splits = tests
            .map(|(column, cut)| &cells * 2 + x.column(column).mapv(|it| usize::from(it > cut)));
        cells = splits.max_by_key(|it| means(it).powi(2).sum().to_bits()).unwrap();
    }
    let found = model.predict(setup.device(), x.view()).unwrap();
    found.iter().zip(means(&cells)).for_each(|(&found, mean)| assert_close(found, mean, 1e-5));
}

fn cox_leaves_are_the_steps_of_the_partial_likelihood(setup: Setup) {
    let table = Mixed::new(300, Objective::Cox);
    let (times, seen) =
        (table.y.mapv(|it| (it.abs() * 16.0).ceil()), table.y.mapv(|it| f64::from(it > 0.0)));
    let (starts, weights) = (table.x.slice(s![.., 8..9]), &table.weights);
    let data = Dataset::builder(table.x.view()).weights(weights.view()).base_margins(starts);
    let data = data.label_matrix(stack![Axis(1), times, seen].view()).build().unwrap();
    let fitted = exact(Objective::Cox, 3).l2(0.5).training(&data).fit(setup.device()).unwrap();
    let loss = |margins: &Array1<f64>| -> f64 {
        let hazards = margins.exp() * weights;
        let at_risk = |row: usize| {
            (0..300).filter(|&it| times[it] >= times[row]).map(|it| hazards[it]).sum::<f64>()
        };
        (0..300).map(|row| weights[row] * seen[row] * (at_risk(row).ln() - margins[row])).sum()
    };
    let leaves = fitted.model.leaves(setup.device(), table.x.view()).unwrap();
    let values = fitted.model.margins(setup.device(), table.x.view()).unwrap();
    let (mut sums, here) = ([0.0, 0.5], loss(&starts.column(0).to_owned()));
    for row in (0..300).filter(|&it| leaves[[it, 0]] == leaves[[0, 0]]) {
        let [below, above] = [-1e-3, 1e-3].map(|shift| {
            let mut margins = starts.column(0).to_owned();
            margins[row] += shift;
            loss(&margins)
        });
        sums = [sums[0] + (above - below) / 2e-3, sums[1] + (above + below - 2.0 * here) / 1e-6];
    }
    assert_close(values[[0, 0]], -sums[0] / sums[1], 1e-4);
    let margins = &starts.column(0) + &values.column(0).mapv(f64::from);
    assert_close(fitted.curves[0].values[0], loss(&margins) / weights.dot(&seen), 1e-5);
}

fn a_target_in_another_unit_is_learned_as_well() {
    let (table, device) = (Mixed::new(1500, Objective::Squared), Setup::Native.device());
    let errors = |unit: f64| {
        let units = Array1::from(vec![1.0, unit, 1.0]);
        let labels = targets(&table) * &units;
        let data = Dataset::builder(table.x.view()).label_matrix(labels.view()).build().unwrap();
        let model =
            Booster::new(Objective::Squared).rounds(30).depth(3).fit(device, &data).unwrap();
        let found = model.predict_f64(device, table.x.view()).unwrap();
        ((found - labels) / units).powi(2).mean_axis(Axis(0)).unwrap()
    };
    errors(1.0)
        .iter()
        .zip(errors(1e6))
        .for_each(|(plain, other)| assert_close(other / plain, 1.0, 0.05));
}

fn a_level_has_its_share_of_the_columns() {
    let data = Mixed::new(3000, Objective::Squared).without_statistics();
    let booster = Booster::new(Objective::Squared).rounds(6).columns_by_level(0.1);
    let model = booster.fit(Setup::Native.device(), &data).unwrap();
    let features = |tests: &[BTreeSet<[u64; 2]>]| {
        BTreeSet::from_iter(tests.iter().flatten().map(|it| it[0])).len()
    };
    let trees = tests_by_level(&model);
    assert_eq!(trees.iter().flat_map(|it| it.chunks(1)).map(features).max(), Some(4));
    assert!(trees.iter().all(|it| features(it) > 4));
}

fn a_base_score_is_the_prediction_before_the_first_tree() {
    for objective in [Objective::Squared, Objective::Binary, Objective::Poisson] {
        let (table, device) = (Mixed::new(200, objective), Setup::Native.device());
        let booster = Booster::new(objective).rounds(1).learning_rate(1e-9).base_score(0.3);
        let found = booster.fit(device, &table.dataset()).unwrap().predict(device, table.x.view());
        assert_close(found.unwrap()[[5, 0]], 0.3, 1e-6);
    }
}

fn dropped_rounds_shrink_and_can_be_taken_back() {
    let (table, device) = (Mixed::new(500, Objective::Squared), Setup::Native.device());
    let data = Dataset::from_arrays(table.x.view(), table.y.view()).unwrap();
    let booster =
        Booster::new(Objective::Squared).depth(3).learning_rate(0.5).drop_rate(1.0).base_score(0.0);
    let predict = |model: &Model| model.predict_f64(device, table.x.view()).unwrap();
    let fit = |rounds| booster.clone().rounds(rounds).training(&data).fit(device).unwrap();
    // With all earlier rounds left out, each grows the first tree again. Of k + 1 such, k keep k / (k + rate)
    // of their values, and the new one gets 1 / (k + rate).
    let (first, third) = (predict(&fit(1).model), fit(3));
    let expected = &first * ((2.0 / 1.5) * (2.0 / 2.5) + 1.0 / 2.5);
    predict(&third.model)
        .iter()
        .zip(&expected)
        .for_each(|(&found, &it)| assert_close(found, it, 0.02));
    let back = predict(&third.model.first_rounds(1).unwrap());
    back.iter().zip(&first).for_each(|(&found, &it)| assert_close(found, it, 1e-6));
    let error = (&predict(&third.model).column(0) - &table.y).powi(2).mean().unwrap().sqrt();
    assert_close(third.curves[0].values[2], error, 1e-4);
    let skipped = booster.clone().drop_skip(1.0).rounds(3).fit(device, &data).unwrap();
    assert_eq!(
        predict(&skipped),
        predict(&booster.drop_rate(0.0).rounds(3).fit(device, &data).unwrap())
    );
}

fn what_does_not_go_together_is_refused() {
    let table = Mixed::new(60, Objective::Squared);
    let refusal = |booster: Booster, labels: &Array2<f64>| {
        let data = Dataset::builder(table.x.view()).label_matrix(labels.view()).build().unwrap();
        booster.rounds(1).fit(Setup::Native.device(), &data).unwrap_err().to_string()
    };
    let (mut labels, squared) = (targets(&table), || Booster::new(Objective::Squared));
    assert_says(refusal(Booster::quantiles([0.9, 0.1]), &labels), &["quantiles", "ascend"]);
    assert_says(refusal(Booster::quantiles([0.1, 0.9]), &labels), &["number of targets"]);
    assert_says(
        refusal(squared().symmetric(true).leaves(8), &labels),
        &["symmetric", "leaf limit"],
    );
    assert_says(
        refusal(squared().vector_leaves(true).monotone("x3", Monotone::Increasing), &labels),
        &["monotone"],
    );
    assert_says(refusal(squared().gradients(|_| ()), &labels), &["several targets"]);
    assert_says(refusal(Booster::new(Objective::Logistic), &labels), &["from 0 to 1"]);
    assert_says(
        refusal(Booster::new(Objective::Logistic).base_score(1.0), &labels),
        &["base score"],
    );
    let pairs = Array2::from_shape_fn(
        (60, 2),
        |(row, column)| if column == 0 { 5.0 } else { (row % 3) as f64 },
    );
    assert_says(refusal(Booster::new(Objective::Cox), &pairs), &["row 2", "1 for an event"]);
    assert_says(refusal(Booster::new(Objective::Aft(1.0)), &pairs), &["row 0", "upper bound"]);
    assert_says(
        refusal(Booster::new(Objective::Cox), &-pairs.slice(s![.., ..1]).to_owned()),
        &["every time is censored"],
    );
    labels.column_mut(2).mapv_inplace(|it| it + 1e9 + it * 200.0);
    assert_says(refusal(squared(), &labels), &["target 3", "too far from 0"]);
    labels[[7, 1]] = f64::NAN;
    assert_says(refusal(squared(), &labels), &["row 7", "target 2 is empty or NaN"]);
    let data = Dataset::from_arrays(table.x.view(), Array1::from_iter(0..60).view()).unwrap();
    let training =
        squared().rounds(1).training(&data).validate_on("all", &data).metric(EvalMetric::Mape);
    assert_says(training.fit(Setup::Native.device()).unwrap_err(), &["a label of 0", "MAPE"]);
}
