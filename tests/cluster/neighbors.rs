//! Nearest neighbours, against sorting all distances.

use std::ops::ControlFlow;

use tilewise::cluster::{Metric, Neighbors};
use tilewise::ndarray::{Array2, array, s};
use tilewise::{Error, NearestNeighbors};

use super::brute_force::{EXACT, Layout, distance, points};
use super::with_room;
use crate::harness::{Setup, assert_says, tests};

tests! {
    on Setup::ALL => [
        neighbours_are_exact_at_every_boundary,
        queries_and_components_are_exact,
        the_filter_keeps_near_pairs_far_from_the_centre,
        cosine_neighbours_ignore_length,
        far_points_keep_their_small_differences,
        the_budget_that_a_refusal_names_is_enough,
    ];
    on &[Setup::Native, Setup::Tuned] => [the_longest_lists_and_the_most_dimensions_work, bad_searches_are_named];
}

/// `allowed` says whether a query may have a row as its neighbour.
#[track_caller]
fn assert_exact(
    found: &Neighbors,
    [points, queries]: [&Array2<f32>; 2],
    metric: Metric,
    allowed: impl Fn(usize, usize) -> bool,
) {
    for (query, coordinates) in queries.rows().into_iter().enumerate() {
        let others = (0..points.nrows()).filter(|&row| allowed(query, row));
        let mut all: Vec<_> = others
            .map(|row| (distance(coordinates, points.row(row), metric), row as u64))
            .collect();
        all.sort_by(|a, b| a.partial_cmp(b).unwrap());
        all.resize(found.rows.ncols(), (f64::INFINITY, Neighbors::NONE));
        let expected: Vec<(f32, u64)> = all
            .into_iter()
            .map(|(distance, row)| (num_traits::AsPrimitive::as_(distance), row))
            .collect();
        assert_eq!(
            Vec::from_iter(
                found.distances.row(query).iter().copied().zip(found.rows.row(query).to_vec())
            ),
            expected,
            "query {query}"
        );
    }
}

fn neighbours_are_exact_at_every_boundary(setup: Setup) {
    let cases = [
        (2, 1, 1),
        (33, 2, 32),
        (127, 10, 3),
        (128, 11, 5),
        (129, 16, 128),
        (257, 3, 17),
        (600, 33, 2),
        (1025, 2, 8),
    ];
    for (((rows, dims, k), &layout), metric) in cases
        .into_iter()
        .zip(EXACT.iter().cycle())
        .zip([Metric::Euclidean, Metric::Euclidean, Metric::Manhattan].repeat(3))
    {
        let points = points(layout, [rows, dims], 1);
        let found = NearestNeighbors::new(k)
            .metric(metric)
            .of_points(setup.device(), points.view())
            .unwrap();
        assert_exact(&found, [&points; 2], metric, |query, row| query != row);
    }
}

fn queries_and_components_are_exact(setup: Setup) {
    for (dims, metric) in [(3, Metric::Manhattan), (16, Metric::Euclidean), (16, Metric::Manhattan)]
    {
        // So few queries among so many points take several lanes each.
        let (all, search) =
            (points(Layout::Duplicated, [3100, dims], 2), NearestNeighbors::new(4).metric(metric));
        let queries = all.slice(s![..70, ..]).mapv(|it| it + 1.0);
        assert_exact(
            &search.of_queries(setup.device(), all.view(), queries.view()).unwrap(),
            [&all, &queries],
            metric,
            |_, _| true,
        );

        let islands = points(Layout::Islands, [400, dims], 3);
        for component in
            [|row: usize| (row as u64 % 7) << 40, |row| u64::from(row < 2), |_| u64::MAX]
        {
            let found = search
                .in_other_components(
                    setup.device(),
                    islands.view(),
                    &Vec::from_iter((0..400).map(component)),
                )
                .unwrap();
            assert_exact(&found, [&islands; 2], metric, |query, row| {
                component(query) != component(row)
            });
        }
    }
}

/// The products of these coordinates are rounded by far more than the distances that count.
fn the_filter_keeps_near_pairs_far_from_the_centre(setup: Setup) {
    let mut points = points(Layout::Scattered, [600, 16], 4);
    points.slice_mut(s![..;2, ..]).mapv_inplace(|it| it + 3e6);
    let found = NearestNeighbors::new(3).of_points(setup.device(), points.view()).unwrap();
    assert_exact(&found, [&points; 2], Metric::Euclidean, |query, row| query != row);
}

fn cosine_neighbours_ignore_length(setup: Setup) {
    let points = points(Layout::Blobs, [200, 16], 5);
    let scaled = Array2::from_shape_fn(points.dim(), |at| {
        f64::from(points[at]) * if at.0 % 2 == 0 { 1e-200 } else { 1e200 }
    });
    let found = NearestNeighbors::new(1)
        .metric(Metric::Cosine)
        .of_points(setup.device(), scaled.view())
        .unwrap();
    for (row, &found) in found.distances.iter().enumerate() {
        let others = (0..200).filter(|&other| other != row);
        let least = others
            .map(|other| distance(points.row(row), points.row(other), Metric::Cosine))
            .fold(2.0, f64::min);
        assert!((f64::from(found) / least - 1.0).abs() < 1e-4, "{found} and {least}");
    }
}

fn far_points_keep_their_small_differences(setup: Setup) {
    let (near, search) =
        (array![[100.0_f32, 100.0], [3.0, 4.0], [0.0, 0.0]], NearestNeighbors::new(3));
    let singles = search.of_queries(setup.device(), &near + 1e6, array![[1e6_f32, 1e6]]).unwrap();
    assert_eq!(
        (&singles.rows, &singles.distances),
        (&array![[2, 1, 0]], &array![[0.0, 5.0, 20_000_f32.sqrt()]])
    );
    // An f32 could not tell these apart, nor hold the squares of the next.
    assert_eq!(
        search
            .of_queries(setup.device(), near.mapv(f64::from) + 1e12, array![[1e12, 1e12]])
            .unwrap(),
        singles
    );
    for scale in [2_f32.powi(-100), 2_f32.powi(100)] {
        let found =
            search.of_queries(setup.device(), &near * scale, array![[0.0_f32, 0.0]]).unwrap();
        assert_eq!(found.distances, &singles.distances * scale);
    }
}

fn the_budget_that_a_refusal_names_is_enough(setup: Setup) {
    for dims in [3, 16] {
        let points = points(Layout::Blobs, [700, dims], 6);
        let run = |bytes| {
            NearestNeighbors::new(9)
                .of_points(&setup.builder().memory(bytes).build().unwrap(), points.view())
        };
        let Err(Error::Budget { needed, .. }) = run(100) else { panic!("100 bytes are too few") };
        assert!(run(needed).unwrap() == run(1 << 30).unwrap());
    }
}

fn the_longest_lists_and_the_most_dimensions_work(setup: Setup) {
    for (shape, k) in [([1100, 2], 1024), ([1100, 16], 1024), ([140, 4096], 2)] {
        let points = points(Layout::Scattered, shape, 7);
        let queries = points.slice(s![..5, ..]).to_owned();
        let found = NearestNeighbors::new(k)
            .of_queries(&with_room(setup, 6 << 20), points.view(), queries.view())
            .unwrap();
        assert_exact(&found, [&points, &queries], Metric::Euclidean, |_, _| true);
    }
}

fn bad_searches_are_named(setup: Setup) {
    let (device, points, one) =
        (setup.device(), array![[1.0_f32, 2.0], [0.0, -0.0], [5.0, 1.0]], NearestNeighbors::new(1));
    assert_says(
        NearestNeighbors::new(0).of_points(device, points.view()).unwrap_err(),
        &["k must be", "1,024"],
    );
    assert_says(
        NearestNeighbors::new(3).of_points(device, points.view()).unwrap_err(),
        &["3 neighbours", "2 other points"],
    );
    assert_says(
        one.metric(Metric::Cosine).of_points(device, points.view()).unwrap_err(),
        &["row 1 ", "zero vector"],
    );
    assert_says(
        one.of_queries(device, points.view(), array![[1.0_f32]]).unwrap_err(),
        &["1 dimensions", "have 2"],
    );
    assert_says(
        one.of_queries(device, points.view(), array![[1.0, 1.0], [f64::NAN, 0.0]]).unwrap_err(),
        &["row 1 ", "queries"],
    );
    assert_says(
        one.in_other_components(device, points.view(), &[1]).unwrap_err(),
        &["3 points", "1 component"],
    );
    for dims in [0, 4097] {
        assert_says(
            one.of_points(device, Array2::<f32>::zeros((2, dims))).unwrap_err(),
            &["dimensions", "4,096"],
        );
    }
    assert_eq!(
        one.of_queries(device, points.view(), Array2::<f32>::zeros((0, 2))).unwrap().rows.dim(),
        (0, 1)
    );
    assert_eq!(
        one.in_other_components(device, Array2::<f32>::zeros((0, 2)), &[]).unwrap().rows.dim(),
        (0, 1)
    );
    let cancelling = device.with_progress(|it| {
        if it.done > 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    assert!(matches!(one.of_points(&cancelling, points.view()), Err(Error::Cancelled)));
}
