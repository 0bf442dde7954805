//! Leaf limits, penalties and constraints, judged by the predictions.

use std::collections::HashMap;

use rand::Rng;
use serde_json::Value;
use tilewise::boost::Monotone;
use tilewise::ndarray::{Array2, Axis, array};
use tilewise::{Booster, Dataset, Model, Objective};

use crate::harness::{Setup, tests};
use crate::tables::{Mixed, assert_close, column, exact, random};

tests! {
    on Setup::ALL => [
        a_leaf_limit_gives_the_best_first_tree,
        no_leaf_has_fewer_rows_than_the_minimum,
        l1_and_the_maximum_step_bound_the_leaves_and_choose_the_splits,
        monotone_features_never_turn_a_prediction_back,
        features_of_different_sets_only_add_up,
    ];
}

fn first_tree(model: &Model) -> Value {
    serde_json::from_str::<Value>(&model.to_json()).unwrap()["trees"][0].take()
}

fn a_leaf_limit_gives_the_best_first_tree(setup: Setup) {
    let table = Mixed::new(900, Objective::Squared);
    let (booster, data) = (exact(Objective::Squared, 7).l2(1.0), table.without_statistics());
    let full = first_tree(&booster.fit(setup.device(), &data).unwrap());
    let number = |field: &str, node: usize| full[field][node].as_f64().unwrap();
    let left = |node: usize| usize::try_from(full["left"][node].as_u64().unwrap()).unwrap();
    for limit in [2, 5, 12, 30] {
        // The full tree's splits, taken one at a time.
        let mut leaves = vec![0];
        while leaves.len() < limit {
            leaves.sort_by(|&a, &b| number("gain", a).total_cmp(&number("gain", b)));
            let best = leaves.pop().unwrap();
            leaves.extend([left(best), left(best) + 1]);
        }
        let fitted = booster
            .clone()
            .leaves(limit.try_into().unwrap())
            .training(&data)
            .fit(setup.device())
            .unwrap();
        let tree = first_tree(&fitted.model);
        let nodes = tree["left"].as_array().unwrap().iter().zip(tree["cover"].as_array().unwrap());
        let mut found: Vec<_> =
            nodes.filter(|it| it.0 == 0).map(|it| it.1.as_f64().unwrap()).collect();
        let mut expected: Vec<_> = leaves.iter().map(|&leaf| number("cover", leaf)).collect();
        found.sort_by(f64::total_cmp);
        expected.sort_by(f64::total_cmp);
        assert_eq!(found.len(), limit);
        found
            .into_iter()
            .zip(expected)
            .for_each(|(found, expected)| assert_close(found, expected, 1e-5));

        // Rows below a pruned split must have got their leaf's value in training too.
        let errors =
            fitted.model.predict(setup.device(), table.x.view()).unwrap().column(0).mapv(f64::from)
                - &table.y;
        assert_close(
            fitted.curves[0].values[0],
            (errors.pow2().dot(&table.weights) / table.weights.sum()).sqrt(),
            1e-4,
        );
    }
}

fn no_leaf_has_fewer_rows_than_the_minimum(setup: Setup) {
    // Rows are counted, but where every hessian is 1.
    for (objective, weighted, bits) in [
        (Objective::Binary, true, 16),
        (Objective::Binary, false, 2),
        (Objective::Squared, false, 16),
    ] {
        let mut table = Mixed::new(900, objective);
        // A statistic would send a row another way in prediction than in training.
        table.x.column_mut(1).fill(0.0);
        let data = if weighted { table.dataset() } else { table.builder().build().unwrap() };
        let booster = Booster::new(objective)
            .rounds(3)
            .min_child_weight(0.0)
            .gradient_bits(bits)
            .min_rows(23);
        let leaves = booster
            .fit(setup.device(), &data)
            .unwrap()
            .leaves(setup.device(), table.x.view())
            .unwrap();
        let mut rows = HashMap::new();
        leaves
            .indexed_iter()
            .for_each(|((_, tree), leaf)| *rows.entry((tree, leaf)).or_insert(0) += 1);
        assert_eq!(rows.into_values().min(), Some(23));
    }
}

fn l1_and_the_maximum_step_bound_the_leaves_and_choose_the_splits(setup: Setup) {
    // Column 0 sets one row far apart, and column 1 half of the rows a little.
    let x = Array2::from_shape_fn((100, 2), |(row, column)| {
        f64::from(if column == 0 { row == 0 } else { row < 50 })
    });
    let y = x.map_axis(Axis(1), |row| 30.0 * row[0] + 2.0 * row[1] - 1.3);
    let data = Dataset::from_arrays(x.view(), y.view()).unwrap();
    let stump = exact(Objective::Squared, 1);
    for (booster, expected) in [
        (stump.clone(), [30.7, -30.7 / 99.0]),
        (stump.clone().l1(25.0), [(65.0 - 25.0) / 50.0, -0.8]),
        (stump.clone().max_step(1.0), [1.0, -1.0]),
        (stump.clone().l1(70.0), [0.0, 0.0]),
    ] {
        let model = booster.fit(setup.device(), &data).unwrap();
        let predictions =
            model.predict(setup.device(), array![[1.0, 1.0], [0.0, 0.0]].view()).unwrap();
        predictions
            .iter()
            .zip(expected)
            .for_each(|(&found, expected)| assert_close(found, expected, 1e-4));
    }
    let x = column([0.0, 0.0, 1.0]);
    let data = Dataset::from_arrays(x.view(), array![0.0, 0.0, 9.0].view()).unwrap();
    let model = exact(Objective::Mae, 1).max_step(2.0).fit(setup.device(), &data).unwrap();
    assert_eq!(model.predict(setup.device(), x.view()).unwrap(), array![[0.0], [0.0], [2.0]]);
}

fn monotone_features_never_turn_a_prediction_back(setup: Setup) {
    let mut random = random(5);
    let x = Array2::from_shape_fn((800, 3), |_| {
        if random.random_bool(0.05) { f64::NAN } else { random.random() }
    });
    let y = x.map_axis(Axis(1), |row| {
        let [a, b, c] = [0, 1, 2].map(|column| row[column].max(0.0));
        a + (20.0 * a).sin() / 3.0 - b * c + (15.0 * b).cos() / 3.0 + random.random::<f64>()
    });
    let data = Dataset::builder(x.view()).labels(y.view()).bins(400).build().unwrap();
    let is_monotone = |booster: &Booster| {
        let model = booster.fit(setup.device(), &data).unwrap();
        [(0, 1.0), (1, -1.0)].map(|(moved, sign)| {
            let cell = |(row, column)| {
                if column == moved { (row % 50) as f64 / 49.0 } else { x[[row / 50, column]] }
            };
            let predictions = model
                .predict(setup.device(), Array2::from_shape_fn((3000, 3), cell).view())
                .unwrap()
                * sign;
            let sweeps = || predictions.as_slice().unwrap().chunks(50);
            assert!(sweeps().any(|sweep| sweep[49] > sweep[0] + 0.1));
            sweeps().all(<[f32]>::is_sorted)
        })
    };
    for booster in [
        Booster::new(Objective::Squared).depth(5),
        Booster::new(Objective::Mae).depth(5).subsample(0.7),
        Booster::new(Objective::Squared).leaves(12).gradient_bits(3),
    ] {
        let booster = booster.rounds(4).learning_rate(0.5);
        assert_eq!(is_monotone(&booster), [false; 2]);
        assert_eq!(
            is_monotone(
                &booster.monotone("x0", Monotone::Increasing).monotone("x1", Monotone::Decreasing)
            ),
            [true; 2]
        );
    }
}

fn features_of_different_sets_only_add_up(setup: Setup) {
    let mut random = random(6);
    let x = Array2::from_shape_fn((800, 4), |_| f64::from(random.random_range(0..4)));
    let y = x.map_axis(Axis(1), |row| row.sum().powi(2));
    let data = Dataset::builder(x.view()).labels(y.view()).categorical(["x1"]).build().unwrap();
    let booster = Booster::new(Objective::Squared).rounds(12).depth(4).learning_rate(0.7);
    let model = booster
        .interaction(["x0", "x1"])
        .interaction(["x1", "x2"])
        .fit(setup.device(), &data)
        .unwrap();
    for (a, b) in [(0, 1), (1, 2), (0, 2), (0, 3), (1, 3), (2, 3)] {
        // What raising both adds beyond raising each.
        let raised = |(row, column)| {
            f64::from((column == a && row % 2 == 1) || (column == b && row >= 2)) * 3.0
        };
        let corners =
            model.predict(setup.device(), Array2::from_shape_fn((4, 4), raised).view()).unwrap();
        let joint = corners.column(0).dot(&array![1.0, -1.0, -1.0, 1.0]).abs();
        assert!(
            if b - a == 1 && b < 3 { joint > 5.0 } else { joint < 1e-3 },
            "{a} and {b}: {joint}"
        );
        assert!(corners[[3, 0]] > corners[[1, 0]] + 5.0);
    }
}
