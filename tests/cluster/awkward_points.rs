//! Small inputs that other clustering libraries get wrong.

use rand::Rng;
use tilewise::Hdbscan;
use tilewise::cluster::Metric;
use tilewise::ndarray::{Array2, Axis, array, concatenate};

use super::brute_force::{Layout, points};
use crate::harness::{Setup, assert_says, tests};
use crate::tables::random;

tests! {
    on Setup::ALL => [
        two_triangles_are_two_clusters,
        piles_of_copies_have_finite_scores,
        too_few_points_are_noise_or_an_error,
        integer_weights_are_repeated_rows,
        rows_that_are_not_finite_are_labelled_apart,
    ];
    on &[Setup::Native, Setup::Tuned] => [a_chain_of_a_million_overflows_no_stack, light_rows_count_for_what_they_weigh, one_stray_value_ruins_no_other_row, bad_settings_and_rows_are_named];
}

fn two_triangles_are_two_clusters(setup: Setup) {
    let points =
        array![[0.0, 0.0], [1.0, 0.0], [0.0, 1.0], [10.0, 10.0], [11.0, 10.0], [10.0, 11.0]];
    assert_eq!(
        Hdbscan::new(3).min_samples(3).fit(setup.device(), points).unwrap().labels(),
        [0, 0, 0, 1, 1, 1]
    );
}

fn piles_of_copies_have_finite_scores(setup: Setup) {
    let two = Hdbscan::new(5)
        .fit(setup.device(), Array2::from_shape_fn((1000, 2), |(row, _)| (1 + row / 500) as f32))
        .unwrap();
    assert_eq!(
        (two.labels(), two.probabilities()),
        (&[[0; 500], [1; 500]].concat()[..], &[1.0; 1000][..])
    );
    assert_eq!(
        (two.outlier_scores(), two.persistence(), two.medoids()),
        (&[0.0; 1000][..], vec![1.0; 2], vec![0, 500])
    );

    for (allowed, label, probability) in [(false, -1, 0.0), (true, 0, 1.0)] {
        let one = Hdbscan::new(5)
            .allow_single_cluster(allowed)
            .fit(setup.device(), Array2::from_elem((50, 3), 7.0))
            .unwrap();
        assert_eq!(
            (one.labels(), one.probabilities(), one.outlier_scores()),
            (&[label; 50][..], &[probability; 50][..], &[0.0; 50][..])
        );
        assert!(
            one.relative_validity().is_finite()
                && one
                    .membership(setup.device(), 2)
                    .unwrap()
                    .shares
                    .iter()
                    .all(|it| it.is_finite())
        );
    }
}

fn too_few_points_are_noise_or_an_error(setup: Setup) {
    let points = points(Layout::Scattered, [6, 2], 1);
    assert_eq!(
        Hdbscan::new(10).min_samples(3).fit(setup.device(), points.view()).unwrap().labels(),
        [-1; 6]
    );
    assert_says(
        Hdbscan::new(10).min_samples(10).fit(setup.device(), points.view()).unwrap_err(),
        &["min_samples is 10", "only 6"],
    );
    assert_says(
        Hdbscan::new(2).fit(setup.device(), Array2::<f32>::zeros((0, 2))).unwrap_err(),
        &["only 0"],
    );
}

fn integer_weights_are_repeated_rows(setup: Setup) {
    let (points, mut random) = (points(Layout::Blobs, [300, 3], 2), random(2));
    let counts: Vec<u8> =
        (0..300).map(|row| if row == 9 { 40 } else { random.random_range(0..4) }).collect();
    let rows: Vec<_> = (0..300).flat_map(|row| vec![row; counts[row].into()]).collect();
    let settings = Hdbscan::new(12).min_samples(6);
    let weighted = settings
        .fit_weighted(
            setup.device(),
            points.view(),
            &Vec::from_iter(counts.iter().map(|&it| f64::from(it))),
        )
        .unwrap();
    let repeated = settings.fit(setup.device(), points.select(Axis(0), &rows)).unwrap();
    assert!(weighted.clusters() >= 5);
    assert!(rows.iter().map(|&row| weighted.labels()[row]).eq(repeated.labels().iter().copied()));
    assert!(
        rows.iter()
            .map(|&row| weighted.probabilities()[row])
            .eq(repeated.probabilities().iter().copied())
    );
    // A row of no weight is in no edge, and goes with its blob.
    assert_eq!(
        weighted.tree().edges().len() + 1,
        counts.iter().filter(|&&count| count > 0).count()
    );
    assert!((0..300).filter(|&row| counts[row] == 0 && weighted.labels()[row] >= 0).count() > 40);
}

fn rows_that_are_not_finite_are_labelled_apart(setup: Setup) {
    let (clean, settings) = (points(Layout::Blobs, [200, 2], 3), Hdbscan::new(8));
    let odd = array![[f32::NAN, 1.0], [0.0, f32::NEG_INFINITY], [f32::INFINITY, f32::NAN]];
    let (without, with) = (
        settings.fit(setup.device(), clean.view()).unwrap(),
        settings.fit(setup.device(), concatenate![Axis(0), odd, clean]).unwrap(),
    );
    assert_eq!(with.labels(), [&[-3, -2, -3], without.labels()].concat());
    assert_eq!(
        (&with.probabilities()[3..], &with.dbscan(1.0, 2)[..3]),
        (without.probabilities(), &[-3, -2, -3][..])
    );
    assert_eq!(with.tree().linkage().row(201).to_vec()[2..], [f64::INFINITY, 203.0]);
    assert_eq!(with.predict(setup.device(), odd.view()).unwrap().labels, [-3, -2, -3]);
}

fn a_chain_of_a_million_overflows_no_stack(setup: Setup) {
    let points = Array2::from_shape_fn((1_000_000, 1), |(row, _)| (row as f64).powi(2));
    let clustering = Hdbscan::new(5)
        .min_samples(1)
        .allow_single_cluster(true)
        .fit(setup.device(), points)
        .unwrap();
    assert!((clustering.tree().total_weight() / 999_999_f64.powi(2) - 1.0).abs() < 1e-6);
    assert!(
        clustering.outlier_scores()[999_999] > 0.99
            && clustering.condensed_tree().len() >= 1_000_000
    );
}

fn light_rows_count_for_what_they_weigh(setup: Setup) {
    let points = points(Layout::Blobs, [400, 2], 4);
    let light = Hdbscan::new(2)
        .min_samples(4)
        .fit_weighted(setup.device(), points.view(), &[0.1; 400])
        .unwrap();
    // The budget that a refusal names allows for the longer lists.
    let within = |bytes| {
        Hdbscan::new(2).min_samples(4).fit_weighted(
            &setup.builder().memory(bytes).build()?,
            points.view(),
            &[0.1; 400],
        )
    };
    let Err(tilewise::Error::Budget { needed, .. }) = within(100) else {
        panic!("100 bytes are too few")
    };
    assert!(within(needed).unwrap().tree() == light.tree());
    let whole = Hdbscan::new(20).min_samples(40).fit(setup.device(), points.view()).unwrap();
    assert!(light.tree() == whole.tree() && light.labels() == whole.labels());
}

fn one_stray_value_ruins_no_other_row(setup: Setup) {
    let (device, settings) = (setup.device(), Hdbscan::new(15));
    let mut near = points(Layout::Blobs, [300, 2], 5).mapv(f64::from);
    near[[299, 0]] = -1e9;
    let expected = settings.fit(device, near.view()).unwrap();
    // Timestamps, of which one was left at zero.
    assert_eq!(settings.fit(device, &near + 1e9).unwrap().labels(), expected.labels());
    assert_eq!(expected.predict(device, array![[1e300, 0.0]]).unwrap().labels, [-1]);

    near[[299, 0]] = f32::MIN.into();
    assert_says(settings.fit(device, near.view()).unwrap_err(), &["row 299 ", "3.4e38", "NaN"]);
    let weights = Vec::from_iter((0..300).map(|row| f64::from(row < 299)));
    assert_eq!(
        settings.fit_weighted(device, near.view(), &weights).unwrap().labels()[..299],
        expected.labels()[..299]
    );
}

fn bad_settings_and_rows_are_named(setup: Setup) {
    let (device, points, two) =
        (setup.device(), array![[1.0, 1.0], [2.0, 1.0], [0.0, 0.0]], Hdbscan::new(2));
    let cases = [
        (Hdbscan::new(1), "min_cluster_size"),
        (two.min_samples(0), "min_samples"),
        (two.alpha(f64::NAN), "alpha"),
        (two.selection_epsilon(-1.0), "epsilon"),
        (two.max_cluster_size(0), "max_cluster_size"),
        (two.metric(Metric::Cosine), "row 2 (counted from 0) is a zero vector"),
    ];
    for (settings, says) in cases {
        assert_says(settings.fit(device, points.view()).unwrap_err(), &[says]);
    }
    assert_says(
        two.fit_weighted(device, points.view(), &[1.0, -1.0, 1.0]).unwrap_err(),
        &["row 1 ", "weight -1"],
    );
    assert_says(
        two.fit_weighted(device, points.view(), &[1.0]).unwrap_err(),
        &["3 points", "1 weights"],
    );
}
