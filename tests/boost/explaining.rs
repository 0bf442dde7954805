//! Shapley values, leaves, importances and single rows, against the model file.

use serde_json::Value;
use tilewise::boost::Importance;
use tilewise::ndarray::{Array2, Axis, s};
use tilewise::{Booster, Dataset, Model, Objective};

use crate::harness::{Setup, assert_says, tests};
use crate::tables::{Mixed, assert_close, batch, column, exact, numbers, random, texts};

tests! {
    plain: [importances_add_up_the_splits];
    on Setup::ALL => [
        shapley_values_equal_a_sum_over_all_coalitions,
        shapley_values_of_very_deep_trees_add_up,
        a_single_row_gives_the_bits_of_a_table,
        trees_that_test_thousands_of_columns_give_those_bits_too,
    ];
}

fn json(model: &Model) -> Value {
    serde_json::from_str(&model.to_json()).unwrap()
}

fn index(value: &Value) -> usize {
    value.as_u64().unwrap().try_into().unwrap()
}

/// The feature that a node's signal comes from.
fn feature_of(model: &Value, signal: usize) -> usize {
    let Some(derived) = signal.checked_sub(model["features"].as_array().unwrap().len()) else {
        return signal;
    };
    index(&model["derived"][derived]["source"]["statistic"]["feature"])
}

/// The mean leaf value, if just the features in `known` follow `row`.
fn expectation(model: &Value, tree: &Value, node: usize, row: &[f64], known: u32) -> f64 {
    let (left, signal, test) =
        (index(&tree["left"][node]), index(&tree["feature"][node]), index(&tree["test"][node]));
    let number = |field: &str, node: usize| tree[field][node].as_f64().unwrap();
    if left == 0 {
        return number("value", node);
    }
    let (feature, below) =
        (feature_of(model, signal), |side| expectation(model, tree, left + side, row, known));
    if known >> feature & 1 == 0 {
        return (0..2)
            .map(|side| number("cover", left + side) / number("cover", node) * below(side))
            .sum();
    }
    let place = |kind: &str| {
        model["features"][feature][kind]
            .as_array()?
            .iter()
            .position(|it| it.as_str() == Some(&row[feature].to_string()))
    };
    let reaches =
        |value: f64, owner: &Value| owner["cuts"][test].as_f64().is_some_and(|cut| value >= cut);
    below(usize::from(if signal != feature {
        let derived = &model["derived"][signal - row.len()];
        let value =
            derived["source"]["statistic"]["values"][place("many_categories").unwrap()].to_string();
        reaches(value.parse::<f32>().unwrap().into(), derived)
    } else if let Some(place) = place("categories") {
        tree["category_sets"][test].as_array().unwrap().contains(&place.into())
    } else if row[feature].is_nan() {
        tree["missing_right"][node] == 1
    } else {
        reaches(row[feature], &model["features"][feature])
    }))
}

fn shapley_values_equal_a_sum_over_all_coalitions(setup: Setup) {
    // The deepest trees have several hundred leaves, and are walked in pieces.
    for (objective, depth) in
        [(Objective::Squared, 7), (Objective::Squared, 14), (Objective::Multiclass, 4)]
    {
        let table = Mixed::new(1200, objective);
        let x = table.x.select(Axis(1), &[0, 1, 20, 33, 35]);
        let data = Dataset::builder(x.view())
            .labels(table.y.view())
            .categorical(["x1", "x4"])
            .build()
            .unwrap();
        let model = Booster::new(objective)
            .rounds(2)
            .depth(depth)
            .learning_rate(0.5)
            .fit(Setup::Native.device(), &data)
            .unwrap();
        let (values, file) = (model.shap_values(setup.device(), x.view()).unwrap(), json(&model));
        assert!(depth < 14 || file["trees"][0]["left"].as_array().unwrap().len() > 600);
        assert!(
            values
                .sum_axis(Axis(2))
                .iter()
                .zip(&model.margins(setup.device(), x.view()).unwrap())
                .all(|(a, b)| (a - b).abs() < 1e-5)
        );
        for (row, output) in (0..1200).step_by(150).zip((0..model.outputs()).cycle()) {
            let trees =
                || file["trees"].as_array().unwrap().iter().skip(output).step_by(model.outputs());
            let worth = |known| {
                trees()
                    .map(|tree| expectation(&file, tree, 0, &x.row(row).to_vec(), known))
                    .sum::<f64>()
            };
            let worths: Vec<_> = (0..32).map(worth).collect();
            for feature in 0..5 {
                // Of the 120 orders of five features, so many put just a coalition before this one.
                let orders =
                    |coalition: usize| [24.0, 6.0, 4.0, 6.0, 24.0][coalition.count_ones() as usize];
                let coalitions = (0..32).filter(|it| it >> feature & 1 == 0);
                let sum: f64 = coalitions
                    .map(|it| orders(it) * (worths[it | 1 << feature] - worths[it]))
                    .sum();
                assert_close(values[[row, output, feature]], sum / 120.0, 1e-5);
            }
            assert_close(
                values[[row, output, 5]],
                file["base_margins"][output].as_f64().unwrap() + worths[0],
                1e-5,
            );
        }
    }
}

fn shapley_values_of_very_deep_trees_add_up(setup: Setup) {
    // Each of 50 columns sets one row apart, so the tree is a chain.
    let x = Array2::from_shape_fn((60, 50), |(row, column)| f64::from(row == column));
    let y = x.dot(&column((0..50).map(|it| 1.0 + f64::from(it) / 50.0)).column(0));
    let data = Dataset::from_arrays(x.view(), y.view()).unwrap();
    let model =
        exact(Objective::Squared, 64).leaves(51).fit(Setup::Native.device(), &data).unwrap();
    assert_eq!(model.leaves(setup.device(), x.view()).unwrap().iter().max(), Some(&100));
    let values = model.shap_values(setup.device(), x.view()).unwrap();
    values
        .sum_axis(Axis(2))
        .iter()
        .zip(&y)
        .for_each(|(&sum, &label)| assert_close(sum, label, 1e-4));
    let tight = setup.builder().memory(400_000).build().unwrap();
    assert!(model.shap_values(&tight, x.view()).unwrap() == values);
}

fn a_single_row_gives_the_bits_of_a_table(setup: Setup) {
    let table = Mixed::new(700, Objective::Multiclass);
    let model = Booster::new(Objective::Multiclass)
        .rounds(5)
        .fit(Setup::Native.device(), &table.dataset())
        .unwrap();
    let (predictions, leaves) = (
        model.predict(setup.device(), table.x.view()).unwrap(),
        model.leaves(setup.device(), table.x.view()).unwrap(),
    );
    let (first, file) = (
        model.first_rounds(2).unwrap().margins(setup.device(), table.x.view()).unwrap(),
        json(&model),
    );
    for (place, row) in table.x.rows().into_iter().enumerate() {
        assert_eq!(model.predict_row(&row.to_vec()).unwrap(), predictions.row(place).to_vec());
        let values = [1, 4].map(|tree| {
            file["trees"][tree]["value"][leaves[[place, tree]] as usize].as_f64().unwrap()
        });
        assert_close(
            first[[place, 1]],
            file["base_margins"][1].as_f64().unwrap() + values[0] + values[1],
            1e-6,
        );
    }
    assert_says(model.predict_row(&[1.0]).unwrap_err(), &["1 values", "takes 36"]);
    assert_says(model.predict_row(&["a"; 36]).unwrap_err(), &["\"x0\" takes a number"]);
    assert_says(model.first_rounds(6).unwrap_err(), &["from 1 to the model's 5"]);

    let mut random = random(1);
    let notes: Vec<_> = (0..700)
        .map(|row| format!("w{} w{}", row % 11, rand::Rng::random_range(&mut random, 0..40)))
        .collect();
    let table =
        batch([("note", texts(&notes)), ("y", numbers((0..700).map(|row| f64::from(row % 11))))]);
    let data = Dataset::builder(&table).target("y").text(["note"]).build().unwrap();
    let model =
        Booster::new(Objective::Squared).rounds(5).fit(Setup::Native.device(), &data).unwrap();
    let predictions = model.predict(setup.device(), &table).unwrap();
    assert!(
        notes
            .iter()
            .zip(&predictions)
            .all(|(note, &expected)| model.predict_row(&[&**note]).unwrap() == [expected])
    );
    let values = model.shap_values(setup.device(), &table).unwrap();
    assert!(
        (&values.slice(s![.., .., 0]) + &values.slice(s![.., .., 1]) - predictions)
            .iter()
            .all(|it| it.abs() < 1e-4)
    );
}

fn trees_that_test_thousands_of_columns_give_those_bits_too(setup: Setup) {
    let mut random = random(2);
    let x = Array2::from_shape_simple_fn((64, 9000), || rand::Rng::random::<f64>(&mut random));
    let data = Dataset::from_arrays(x.view(), x.column(0)).unwrap();
    let booster = Booster::new(Objective::Squared).rounds(700).depth(6).learning_rate(0.001);
    let model = booster.columns_by_tree(0.005).fit(Setup::Native.device(), &data).unwrap();
    let used = model.importances(Importance::Splits).iter().filter(|&&it| it > 0.0).count();
    assert!(used > 4500, "{used}");
    let predictions = model.predict(setup.device(), x.view()).unwrap();
    for (row, &expected) in x.rows().into_iter().zip(&predictions) {
        assert_eq!(model.predict_row(&row.to_vec()).unwrap(), [expected]);
    }
}

fn importances_add_up_the_splits() {
    let table = Mixed::new(700, Objective::Squared);
    let model = Booster::new(Objective::Squared)
        .rounds(5)
        .depth(3)
        .fit(Setup::Native.device(), &table.dataset())
        .unwrap();
    let file = json(&model);
    for (kind, field) in
        [(Importance::Gain, "gain"), (Importance::Cover, "cover"), (Importance::Splits, "none")]
    {
        let mut expected = [0.0; 36];
        for tree in file["trees"].as_array().unwrap() {
            for (node, _) in
                tree["left"].as_array().unwrap().iter().enumerate().filter(|it| it.1 != 0)
            {
                expected[feature_of(&file, index(&tree["feature"][node]))] +=
                    tree[field][node].as_f64().unwrap_or(1.0);
            }
        }
        assert!(expected[1] > 0.0);
        model
            .importances(kind)
            .into_iter()
            .zip(expected)
            .for_each(|(found, expected)| assert_close(found, expected, 1e-6));
    }
}
