//! Coordinates that f32 cannot hold, against a brute force in f64.

use std::sync::Arc;

use proptest::sample::select;
use rand::Rng;
use tilewise::arrow_array::{ArrayRef, Decimal128Array, Int64Array, RecordBatch};
use tilewise::cluster::{Clustering, Metric, Neighbors, Points};
use tilewise::ndarray::{Array2, Axis, array, concatenate, s};
use tilewise::{Error, Hdbscan, NearestNeighbors, SpanningTree};

use super::brute_force::{Layout, distance, edges, kruskal, points};
use super::with_room;
use crate::harness::{Setup, assert_says, check, tests};
use crate::tables::random;

tests! {
    plain: [integers_and_decimals_keep_their_differences, format_version_two_opens, what_has_no_answer_is_named];
    on Setup::ALL => [neighbours_are_those_of_an_f64_brute_force, trees_are_those_of_an_f64_kruskal];
    on &[Setup::Native, Setup::Tuned] => [
        no_device_or_budget_changes_a_clustering,
        ties_that_only_f64_breaks_are_broken,
        new_points_keep_their_differences,
        f32_of_any_range_keeps_distinct_rows_apart,
        scaling_and_shifting_coordinates_scales_the_result,
    ];
}

const METRICS: [Metric; 3] = [Metric::Euclidean, Metric::Manhattan, Metric::Cosine];

/// Degrees across a continent. Each of six towns has its own spacing, from a kilometre down to a
/// tenth of a millimetre, and f32 resolves about a metre.
fn places([rows, dims]: [usize; 2], seed: u64) -> Array2<f64> {
    let mut random = random(seed);
    let towns = Array2::from_shape_simple_fn((6, dims), || random.random_range(-120.0..50.0));
    Array2::from_shape_fn((rows, dims), |(row, dim)| {
        let width = [1e-1, 1e-3, 2e-4, 2e-5, 1e-6, 1e-8][row % 6];
        towns[[row % 6, dim]] + width * random.random::<f64>()
    })
}

#[track_caller]
fn assert_nearest(
    found: &Neighbors,
    [points, queries]: [&Array2<f64>; 2],
    metric: Metric,
    allowed: impl Fn(usize, usize) -> bool,
) {
    for (query, at) in queries.rows().into_iter().enumerate() {
        let others = (0..points.nrows()).filter(|&row| allowed(query, row));
        let mut all =
            Vec::from_iter(others.map(|row| (distance(at, points.row(row), metric), row as u64)));
        all.sort_by(|a, b| a.partial_cmp(b).unwrap());
        for (place, &(distance, row)) in all.iter().take(found.rows.ncols()).enumerate() {
            assert_eq!(found.rows[[query, place]], row, "{metric:?}, query {query}");
            // Scaling to length 1 rounds, here too, and that shows at the smallest angles.
            let rounding = if metric == Metric::Cosine { 1e-15 * distance.sqrt() } else { 0.0 };
            let error = (f64::from(found.distances[[query, place]]) - distance).abs();
            assert!(error <= 1e-7 * distance + rounding, "{metric:?}, query {query}");
        }
    }
}

fn neighbours_are_those_of_an_f64_brute_force(setup: Setup) {
    for (dims, metric) in [3, 16].into_iter().flat_map(|dims| METRICS.map(|it| (dims, it))) {
        let (all, search) = (places([420, dims], 1), NearestNeighbors::new(5).metric(metric));
        let [points, queries] = [0..360, 360..420].map(|rows| all.slice(s![rows, ..]).to_owned());
        let found = search.of_points(setup.device(), points.view()).unwrap();
        assert_nearest(&found, [&points; 2], metric, |query, row| query != row);
        let found = search.of_queries(setup.device(), points.view(), queries.view()).unwrap();
        assert_nearest(&found, [&points, &queries], metric, |_, _| true);
        let components = Vec::from_iter((0..360).map(|row| row % 12));
        let found = search.in_other_components(setup.device(), points.view(), &components).unwrap();
        assert_nearest(&found, [&points; 2], metric, |query, row| query % 12 != row % 12);
    }
}

fn trees_are_those_of_an_f64_kruskal(setup: Setup) {
    let cases =
        (20..300_usize, select(&[3, 16][..]), select(&METRICS[..]), select(&[1, 4, 20][..]));
    check(8, cases, |(rows, dims, metric, min_samples)| {
        let points = places([rows, dims], rows as u64);
        let settings = SpanningTree::new().metric(metric).min_samples(min_samples);
        let found = edges(&settings.fit(setup.device(), points.view()).unwrap());
        let expected = kruskal(&points, metric, min_samples, 1.0);
        assert_eq!(found.len(), expected.len());
        for (found, expected) in found.into_iter().zip(expected) {
            assert_eq!((found.0, found.1), (expected.0, expected.1));
            let tolerance = if metric == Metric::Cosine { 1e-5 } else { 1e-14 };
            assert!((found.2 / expected.2 - 1.0).abs() < tolerance);
        }
    });
}

fn no_device_or_budget_changes_a_clustering(setup: Setup) {
    for dims in [2, 16] {
        let (points, settings) = (places([900, dims], 2), Hdbscan::new(40).min_samples(4));
        let expected = settings.fit(Setup::Native.device(), points.view()).unwrap();
        assert!(expected.labels().iter().copied().eq((0..900).map(|row| row % 6)));
        let within = |bytes| settings.fit(&setup.builder().memory(bytes).build()?, points.view());
        let Err(Error::Budget { needed, .. }) = within(100) else {
            panic!("100 bytes are too few")
        };
        for found in [within(needed), settings.fit(&with_room(setup, 1 << 20), points.view())] {
            assert!(found.unwrap().to_bytes() == expected.to_bytes());
        }
    }
}

/// In f32 each point of these grids has many equally near neighbours.
fn ties_that_only_f64_breaks_are_broken(setup: Setup) {
    for dims in [3, 12] {
        let mut random = random(3);
        let points = Array2::from_shape_simple_fn((300, dims), || {
            f64::from(random.random_range(1..4)) + 1e-10 * random.random::<f64>()
        });
        let found = NearestNeighbors::new(2).of_points(setup.device(), points.view()).unwrap();
        assert_nearest(&found, [&points; 2], Metric::Euclidean, |query, row| query != row);
        let tree = SpanningTree::new().min_samples(3).fit(setup.device(), points.view()).unwrap();
        let pairs = |edges: Vec<(u64, u64, f64)>| {
            std::collections::BTreeSet::from_iter(edges.into_iter().map(|it| (it.0, it.1)))
        };
        assert_eq!(pairs(edges(&tree)), pairs(kruskal(&points, Metric::Euclidean, 3, 1.0)));
    }
}

fn new_points_keep_their_differences(setup: Setup) {
    let (device, all) = (setup.device(), places([360, 2], 4));
    let fitted = Hdbscan::new(20).min_samples(3).fit(device, all.slice(s![..300, ..])).unwrap();
    let loaded = Clustering::from_bytes(&fitted.to_bytes()).unwrap();
    assert!(loaded.tree() == fitted.tree());
    let labels = loaded.predict(device, all.view()).unwrap().labels;
    assert!(labels.into_iter().eq((0..360).map(|row| row % 6)));
    assert!(loaded.membership(device, 2).unwrap().clusters.column(0).to_vec() == fitted.labels());

    // Both queries round to the f32 that lies midway between the two clusters.
    let singles = array![[1e7_f32], [1e7 + 1.0], [1e7 + 9.0], [1e7 + 10.0]];
    let fitted = Hdbscan::new(2).fit(device, singles).unwrap();
    assert_eq!(fitted.predict(device, array![[1e7 + 4.9], [1e7 + 5.1]]).unwrap().labels, [0, 1]);
}

fn f32_of_any_range_keeps_distinct_rows_apart(setup: Setup) {
    let search = NearestNeighbors::new(1);
    let tiny = array![[0.0_f32], [4e-30], [3e-30], [1e5], [3e5]];
    let found = search.of_points(setup.device(), tiny.view()).unwrap();
    assert_nearest(&found, [&tiny.mapv(f64::from); 2], Metric::Euclidean, |a, b| a != b);
    // A column in a huge unit is no marker, since no row is far from the others.
    let near = points(Layout::Scattered, [50, 2], 5);
    let far = concatenate![Axis(1), near, Array2::from_elem((50, 1), 1e35)];
    assert_eq!(
        search.of_points(setup.device(), far).unwrap(),
        search.of_points(setup.device(), near).unwrap()
    );
}

fn scaling_and_shifting_coordinates_scales_the_result(setup: Setup) {
    let cases =
        (select(&[2, 12][..]), select(&METRICS[..]), -20.0..20.0_f64, -1e5..1e5_f64, 0..99_u64);
    check(6, cases, |(dims, metric, exponent, shift, seed)| {
        let (device, factor) = (setup.device(), 10_f64.powf(exponent));
        let mut random = random(seed);
        let plain = points(Layout::Blobs, [210, dims], seed)
            .mapv(|it| f64::from(it) + 1e-3 * random.random::<f64>());
        let (moved, unit) = match metric {
            Metric::Cosine => (&plain * factor, 1.0),
            _ => ((&plain + shift) * factor, factor),
        };
        let search = NearestNeighbors::new(3).metric(metric);
        let [a, b] = [&plain, &moved].map(|it| search.of_points(device, it.view()).unwrap());
        let is_scaled = |a: f64, b: f64| (b / (a * unit) - 1.0).abs() < 1e-6;
        assert!(
            a.rows == b.rows
                && a.distances.iter().zip(b.distances).all(|(&a, b)| is_scaled(a.into(), b.into()))
        );

        let settings = Hdbscan::new(10).min_samples(4).metric(metric);
        let [a, b] = [&plain, &moved].map(|it| settings.fit(device, it.view()).unwrap());
        assert!(a.clusters() > 1 && a.labels() == b.labels());
        assert!(a.probabilities().iter().zip(b.probabilities()).all(|(a, b)| (a - b).abs() < 1e-5));
        let mut pairs = edges(&a.tree()).into_iter().zip(edges(&b.tree()));
        assert!(pairs.all(|(a, b)| (a.0, a.1) == (b.0, b.1) && is_scaled(a.2, b.2)));
    });
}

fn integers_and_decimals_keep_their_differences() {
    let device = Setup::Native.device();
    let points_of = |column: ArrayRef| {
        Points::from_table(device, &RecordBatch::try_from_iter([("x", column)]).unwrap(), ["x"])
            .unwrap()
    };
    let nanoseconds = |after: &[i64]| {
        points_of(Arc::new(Int64Array::from_iter_values(
            after.iter().map(|it| 1_700_000_000_000_000_001 + it),
        )))
    };
    let (search, times) = (NearestNeighbors::new(1), nanoseconds(&[0, 7, 9, 1000]));
    let found = search.of_points(device, &times).unwrap();
    assert_eq!(
        (found.rows, found.distances),
        (array![[1], [2], [1], [2]], array![[7.0], [2.0], [2.0], [991.0]])
    );
    let found = search.of_queries(device, &times, nanoseconds(&[997])).unwrap();
    assert_eq!((found.rows[[0, 0]], found.distances[[0, 0]], times.get(0, 0)), (3, 3.0, 1.7e18));

    let degrees = Decimal128Array::from(vec![481_234_567, 481_234_570, 481_234_571, -12]);
    let found = search
        .of_points(device, points_of(Arc::new(degrees.with_precision_and_scale(10, 7).unwrap())))
        .unwrap();
    assert_eq!(found.rows, array![[1], [2], [1], [0]]);
    assert!((found.distances[[0, 0]] / 3e-7 - 1.0).abs() < 1e-6);
}

fn format_version_two_opens() {
    let loaded = Clustering::from_bytes(include_bytes!("../formats/clustering-2.bin")).unwrap();
    assert_eq!(loaded.labels(), [0, 0, 0, 1, 1, 1, -3, 0, 1]);
    let between = array![[48.000_000_1, 2.0], [48.000_000_9, 2.000_001]];
    assert_eq!(loaded.predict(Setup::Native.device(), between).unwrap().labels, [0, 1]);
}

fn what_has_no_answer_is_named() {
    let device = Setup::Native.device();
    for unit in [1e-60, 1e60] {
        let points = array![[0.0], [unit], [3.0 * unit]];
        assert_says(
            NearestNeighbors::new(1).of_points(device, points.view()).unwrap_err(),
            &["row 0 ", "another unit"],
        );
        assert!(
            (SpanningTree::new().fit(device, points).unwrap().total_weight() / unit - 3.0).abs()
                < 1e-12
        );
    }
    for settings in [Hdbscan::new(5), Hdbscan::new(5).min_samples(1)] {
        let shares = settings.fit_weighted(device, places([50, 2], 6), &[0.02; 50]);
        assert_says(shares.unwrap_err(), &["number of copies", "by their mean"]);
    }
}
