//! Small inputs of the kinds that trainers get wrong.

use rand::Rng;
use tilewise::ndarray::{Array1, Array2, array};
use tilewise::{Booster, Dataset, Error, Model, Objective, Rows};

use crate::harness::{Setup, assert_says, tests};
use crate::tables::{Mixed, batch, column, numbers, random, rmse, texts};

tests! {
    on Setup::ALL => [
        infinities_and_close_f64_values_are_separated,
        without_a_usable_feature_the_mean_is_predicted,
        rows_of_weight_zero_leave_no_trace,
        missing_values_go_where_training_sent_them,
        all_256_values_are_separated_and_a_late_missing_one_too,
        rows_that_a_sample_would_miss_still_get_bins,
        a_thousand_values_are_separated_by_1024_bins,
        absolute_error_trains_deep_trees_on_few_rows,
        columns_and_categories_are_matched_by_name,
        classes_come_back_as_given,
        huge_labels_do_not_drown_the_others,
        predictions_scale_with_the_labels,
        one_positive_in_ten_thousand_is_found,
        an_overflow_is_an_error,
    ];
}

fn exact(depth: u32) -> Booster {
    crate::tables::exact(Objective::Squared, depth)
}

fn fit(setup: Setup, booster: &Booster, x: &Array2<f64>, y: &Array1<f64>) -> Model {
    booster.fit(setup.device(), &Dataset::from_arrays(x.view(), y.view()).unwrap()).unwrap()
}

#[track_caller]
fn assert_predicts<'a>(
    setup: Setup,
    model: &Model,
    rows: impl Into<Rows<'a>>,
    expected: &Array1<f64>,
) {
    let predictions =
        Model::from_json(&model.to_json()).unwrap().predict(setup.device(), rows).unwrap();
    assert!(
        predictions.len() == expected.len() && rmse(&predictions, expected) < 1e-3,
        "{predictions} is not {expected}"
    );
}

fn infinities_and_close_f64_values_are_separated(setup: Setup) {
    let x = column([f64::NEG_INFINITY, -3.0, 1_700_000_000.0, 1_700_000_001.0, f64::INFINITY]);
    let y = array![5.0, 1.0, 9.0, 2.0, 7.0];
    assert_predicts(setup, &fit(setup, &exact(4), &x, &y), x.view(), &y);
}

fn without_a_usable_feature_the_mean_is_predicted(setup: Setup) {
    let booster = Booster::new(Objective::Squared).rounds(3);
    let x = array![[1.0, f64::NAN], [1.0, f64::NAN], [1.0, f64::NAN]];
    let unseen = array![[4.0, 4.0]];
    assert_predicts(
        setup,
        &fit(setup, &booster, &x, &array![1.0, 2.0, 6.0]),
        unseen.view(),
        &array![3.0],
    );
    assert_predicts(
        setup,
        &fit(setup, &booster, &array![[1.0, 2.0]], &array![8.0]),
        unseen.view(),
        &array![8.0],
    );
}

fn rows_of_weight_zero_leave_no_trace(setup: Setup) {
    for objective in [Objective::Squared, Objective::Multiclass] {
        let mut table = Mixed::new(900, objective);
        table.weights.iter_mut().step_by(3).for_each(|weight| *weight = 0.0);
        let booster = Booster::new(objective).rounds(2).depth(4);
        let before = booster.fit(setup.device(), &table.dataset()).unwrap().to_json();
        for row in (0..900).step_by(3) {
            table.x.row_mut(row).fill([f64::NAN, 1e300, -77.0, f64::INFINITY][row % 4]);
            table.y[row] = -1e200 * row as f64;
        }
        assert!(before == booster.fit(setup.device(), &table.dataset()).unwrap().to_json());
    }
}

fn missing_values_go_where_training_sent_them(setup: Setup) {
    let nan = f64::NAN;
    let model =
        fit(setup, &exact(1), &column([nan, 1.0, nan, 1.0, nan]), &array![3.0, 7.0, 3.0, 7.0, 3.0]);
    assert_predicts(
        setup,
        &model,
        column([nan, -5.0, 1.0, 5.0]).view(),
        &array![3.0, 7.0, 7.0, 7.0],
    );
    // With the low values, with the high ones, and, if there were none, with the majority.
    for (x, y, expected) in [
        ([1.0, 2.0, 2.0, nan], [0.0, 9.0, 9.0, 0.0], 0.0),
        ([1.0, 1.0, 2.0, nan], [0.0, 0.0, 9.0, 9.0], 9.0),
        ([1.0, 2.0, 2.0, 2.0], [0.0, 9.0, 9.0, 9.0], 9.0),
        ([1.0, 1.0, 1.0, 2.0], [0.0, 0.0, 0.0, 9.0], 0.0),
    ] {
        let model = fit(setup, &exact(1), &column(x), &Array1::from_iter(y));
        assert_predicts(setup, &model, column([1.0, 2.0, nan]).view(), &array![0.0, 9.0, expected]);
    }
}

fn all_256_values_are_separated_and_a_late_missing_one_too(setup: Setup) {
    let y = Array1::from_iter((0..256).map(f64::from));
    let x = column(y.clone());
    assert_predicts(setup, &fit(setup, &exact(8), &x, &y), x.view(), &y);

    // Too many rows for the sample to take all, so of these neighbours it misses most.
    for missing_row in 50_000..50_002 {
        let x = column(
            (0..300_000)
                .map(|row| if row == missing_row { f64::NAN } else { f64::from(row % 1000) }),
        );
        let y = x.column(0).mapv(|value| f64::from(value.is_nan()));
        let model = fit(setup, &exact(1), &x, &y);
        assert_eq!(model.features()[0].cuts().unwrap().len(), 254);
        assert_predicts(
            setup,
            &model,
            column([f64::NAN, 999.0, 0.0]).view(),
            &array![1.0, 0.0, 0.0],
        );
    }
}

fn rows_that_a_sample_would_miss_still_get_bins(setup: Setup) {
    // Each of four flags is set in one row of 300,000.
    let flag = |(row, column)| if row == 1000 + column { [1.0, -1.0][column % 2] } else { 0.0 };
    let x = Array2::from_shape_fn((300_000, 4), flag);
    let data = Dataset::from_arrays(x.view(), x.dot(&array![1.0, 2.0, 3.0, 4.0]).view()).unwrap();
    let flagged = x.slice(tilewise::ndarray::s![999..1004, ..]);
    let model = exact(4).fit(setup.device(), &data).unwrap();
    assert_predicts(setup, &model, flagged, &array![0.0, 1.0, -2.0, 3.0, -4.0]);

    let x = column((0..300_000).map(f64::from));
    let weights = Array1::from_shape_fn(300_000, |row| u8::from(row < 30));
    let data = Dataset::builder(x.view()).labels(x.column(0)).weights(weights.view());
    assert_eq!(data.build().unwrap().features()[0].cuts().unwrap().len(), 29);
}

fn a_thousand_values_are_separated_by_1024_bins(setup: Setup) {
    let mut random = random(2);
    let x = column((0..1001).map(|row| if row == 1000 { f64::NAN } else { row.into() }));
    let y = Array1::from_shape_fn(1001, |_| random.random::<f64>());
    let data = Dataset::builder(x.view()).labels(y.view()).bins(1024).build().unwrap();
    assert_eq!(data.features()[0].cuts().unwrap().len(), 999);
    // Under tiny limits a deep tree takes too many passes.
    let device = if setup == Setup::Tiny { Setup::Baseline } else { setup }.device();
    let model = exact(64).leaves(1001).fit(device, &data).unwrap();
    assert_predicts(setup, &model, x.view(), &y);
}

fn absolute_error_trains_deep_trees_on_few_rows(setup: Setup) {
    let table = Mixed::new(50, Objective::Mae);
    let booster = Booster::new(Objective::Mae).depth(12).rounds(4).learning_rate(0.5);
    let predictions =
        fit(setup, &booster, &table.x, &table.y).predict(setup.device(), table.x.view());
    assert!(rmse(&predictions.unwrap(), &table.y) < table.y.std(0.0) / 2.0);
}

fn columns_and_categories_are_matched_by_name(setup: Setup) {
    let (city, size) = ("city, \"[town]\"", "размер 大小");
    let cities = tilewise::arrow_array::StringArray::from(vec![
        Some("Oslo"),
        Some("Lima"),
        Some("Pune"),
        None,
        None,
    ]);
    let table = batch([
        (city, std::sync::Arc::new(cities)),
        (size, numbers([1.0, 1.0, 1.0, 1.0, 2.0])),
        ("y", numbers([10.0, 20.0, 30.0, 40.0, 50.0])),
    ]);
    let model = exact(4)
        .fit(setup.device(), &Dataset::builder(&table).target("y").build().unwrap())
        .unwrap();
    let other = batch([
        ("extra", texts(["a"; 3])),
        (size, numbers([1.0; 3])),
        (city, texts(["Pune", "Atlantis", "Oslo"])),
    ]);
    assert_predicts(setup, &model, &other, &array![30.0, 40.0, 10.0]);
    assert_says(
        model.predict(setup.device(), &other.project(&[0, 2]).unwrap()).unwrap_err(),
        &["no column", size],
    );
    assert_says(
        model.predict(setup.device(), column([1.0]).view()).unwrap_err(),
        &["1 columns", "2 features"],
    );
    assert_eq!(model.predict(setup.device(), &other.slice(0, 0)).unwrap().dim(), (0, 1));
}

fn classes_come_back_as_given(setup: Setup) {
    for (objective, labels, classes) in [
        (Objective::Multiclass, numbers([10.0, 4.0, 3.0].repeat(10)), vec!["3", "4", "10"]),
        (Objective::Multiclass, texts(["10", "04", "3.0"].repeat(10)), vec!["3.0", "04", "10"]),
        (Objective::Binary, texts(["yes", "no", "no"].repeat(10)), vec!["no", "yes"]),
    ] {
        let table = batch([("x", numbers([2.0, 1.0, 0.0].repeat(10))), ("y", labels)]);
        let data = Dataset::builder(&table).target("y").build().unwrap();
        let model = Booster::new(objective)
            .rounds(4)
            .depth(2)
            .learning_rate(0.5)
            .fit(setup.device(), &data)
            .unwrap();
        let predictions = model.predict(setup.device(), &table).unwrap();
        assert_eq!(model.classes(), classes);
        assert_eq!(
            [0, 2].map(|row| model.class_of(predictions.row(row))),
            [classes.last().copied(), Some(classes[0])]
        );
    }
}

fn huge_labels_do_not_drown_the_others(setup: Setup) {
    let mut random = random(3);
    let x = Array2::from_shape_fn((10_000, 2), |(row, column)| {
        if column == 0 { f64::from(row == 77) } else { random.random() }
    });
    let ordinary = x.column(1).mapv(|value| 1.0 + value);
    let mut y = ordinary.clone();
    y[77] = 1e9;
    // Without L2 the rate alone says how fast the outlier's 1e5 leaves the others: by half a round.
    let model = fit(setup, &exact(3).rounds(35).learning_rate(0.5), &x, &y);
    let plain = Array2::from_shape_fn(x.dim(), |(row, column)| x[[row, column]] * column as f64);
    let error = rmse(&model.predict(setup.device(), plain.view()).unwrap(), &ordinary);
    assert!(error < 0.02, "{error}, where the mean would give 0.29");
}

fn predictions_scale_with_the_labels(setup: Setup) {
    let mut table = Mixed::new(600, Objective::Squared);
    table.weights = Array1::from_shape_fn(600, |row| [1e-3, 1.0, 1e3, 1e6][row % 4]);
    let booster = Booster::new(Objective::Squared).rounds(4).depth(4).l2(0.0).min_child_weight(0.0);
    let y = table.y.clone();
    // Near 1e-12 and 1e12. Powers of two scale every float exactly, so nothing at all may change.
    let [plain, scaled @ ..] = [0, -40, 40].map(|power| {
        table.y = &y * 2_f64.powi(power);
        let model = booster.fit(setup.device(), &table.dataset()).unwrap();
        model.predict(setup.device(), table.x.view()).unwrap() / 2_f32.powi(power)
    });
    assert!(plain.std(0.0) > 0.1 && scaled.iter().all(|scaled| *scaled == plain));
}

fn one_positive_in_ten_thousand_is_found(setup: Setup) {
    let mut random = random(4);
    let x = Array2::from_shape_fn((30_000, 2), |_| f64::from(random.random_range(0..100)));
    let y =
        x.map_axis(tilewise::ndarray::Axis(1), |row| f64::from(row[0] == 99.0 && row[1] == 0.0));
    let model = fit(
        setup,
        &Booster::new(Objective::Binary).rounds(5).depth(2).min_child_weight(0.0),
        &x,
        &y,
    );
    let scores = model.predict(setup.device(), x.view()).unwrap();
    let of_class = |class: f64| {
        scores.iter().zip(&y).filter(move |(_, label)| **label == class).map(|(score, _)| *score)
    };
    assert!(of_class(1.0).reduce(f32::min).unwrap() > of_class(0.0).reduce(f32::max).unwrap());
}

fn an_overflow_is_an_error(setup: Setup) {
    let (x, y) = (column([0.0, 1.0]), array![-3e38, 3e38]);
    let data = Dataset::builder(x.view())
        .labels(y.view())
        .weights(array![9.0, 9.0].view())
        .build()
        .unwrap();
    assert!(matches!(exact(1).fit(setup.device(), &data), Err(Error::Overflow)));
    // A rate of 5 overshoots further every round.
    let data = Dataset::from_arrays(x.view(), array![0.0, 1.0].view()).unwrap();
    assert!(matches!(
        exact(1).learning_rate(5.0).rounds(100).fit(setup.device(), &data),
        Err(Error::Overflow)
    ));
}
