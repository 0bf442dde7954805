//! An index that is asked many times, and distances on a sphere.

use rand::Rng;
use tilewise::cluster::{Clustering, Metric};
use tilewise::ndarray::{Array2, ArrayView1, array, s};
use tilewise::{Hdbscan, NearestNeighbors, NeighborIndex};

use super::brute_force::{Layout, distance, points};
use crate::harness::{Setup, assert_says, tests};
use crate::tables::{assert_close, random};

tests! {
    on &[Setup::Native, Setup::Tuned, Setup::Tiny] => [an_index_answers_as_a_search_does, a_radius_takes_in_every_point_up_to_it];
    on &[Setup::Native, Setup::Tuned] => [places_are_as_far_apart_as_the_haversine_says, a_cluster_crosses_the_date_line];
    on &[Setup::Tuned] => [the_points_cross_the_bus_once];
    on &[Setup::Native] => [bad_places_and_queries_are_named, exemplars_stay_longest_in_each_leaf];
}

fn an_index_answers_as_a_search_does(setup: Setup) {
    for (dims, metric) in [(3, Metric::Euclidean), (20, Metric::Euclidean), (12, Metric::Manhattan)]
    {
        let all = points(Layout::Scattered, [500, dims], 1);
        let mut index = NeighborIndex::new(setup.device(), all.view(), metric).unwrap();
        // The last two need f64, for their digits and for their range.
        for (k, factor) in
            [(3, 1.0), (70, 0.5), (1, 2.0), (4, 1.000_000_1), (2, (1_u64 << 30) as f64)]
        {
            let queries =
                points(Layout::Scattered, [40, dims], k as u64).mapv(|it| f64::from(it) * factor);
            let search = NearestNeighbors::new(k).metric(metric);
            let found = index.nearest(queries.view(), k).unwrap();
            if factor < 10.0 {
                assert!(
                    found == search.of_queries(setup.device(), all.view(), queries.view()).unwrap(),
                    "{k}"
                );
            }
            let nearest = all.row(usize::try_from(found.rows[[0, 0]]).unwrap()).mapv(f64::from);
            assert_close(
                f64::from(found.distances[[0, 0]])
                    / distance(queries.row(0), nearest.view(), metric),
                1.0,
                1e-6,
            );
        }
    }
}

fn a_radius_takes_in_every_point_up_to_it(setup: Setup) {
    for dims in [2, 16] {
        let all = points(Layout::Islands, [700, dims], 2);
        let mut index = NeighborIndex::new(setup.device(), all.view(), Metric::Euclidean).unwrap();
        let queries = all.slice(s![..30, ..]);
        for radius in [0.0, 5.0, 14.0, 300.0, f64::INFINITY] {
            let found = index.within(queries, radius).unwrap();
            for (at, query) in queries.rows().into_iter().enumerate() {
                let others = all
                    .rows()
                    .into_iter()
                    .map(|it| distance(query, it, Metric::Euclidean))
                    .zip(0_u64..);
                let mut expected = Vec::from_iter(others.filter(|it| it.0 <= radius));
                expected.sort_by(|a, b| a.partial_cmp(b).unwrap());
                let (rows, distances) = found.of(at);
                assert!(
                    rows.iter().eq(expected.iter().map(|it| &it.1)),
                    "{dims} dimensions, within {radius}"
                );
                distances
                    .iter()
                    .zip(&expected)
                    .for_each(|(&found, it)| assert_close(found, it.0, 1e-4));
            }
        }
    }
}

fn the_points_cross_the_bus_once(setup: Setup) {
    for dims in [4, 40] {
        let (device, all) =
            (setup.builder().build().unwrap(), points(Layout::Blobs, [5000, dims], 3));
        let mut index = NeighborIndex::new(&device, all.view(), Metric::Euclidean).unwrap();
        index.nearest(all.slice(s![..10, ..]), 5).unwrap();
        let before = device.uploaded_bytes();
        assert_eq!(index.nearest(all.slice(s![10..20, ..]), 9).unwrap().rows[[0, 0]], 10);
        assert!(device.uploaded_bytes() - before < all.len() as u64);
    }
}

fn haversine(a: ArrayView1<f64>, b: ArrayView1<f64>) -> f64 {
    let half = |at: usize| ((a[at] - b[at]) / 2.0).sin().powi(2);
    2.0 * (half(0) + a[0].cos() * b[0].cos() * half(1)).sqrt().asin()
}

fn places_are_as_far_apart_as_the_haversine_says(setup: Setup) {
    let mut random = random(4);
    // Half of them are metres apart.
    let degrees = Array2::from_shape_fn((400, 2), |(row, dim)| match row % 2 {
        0 => 48.8 + random.random_range(0.0..1e-3),
        _ => random.random_range(-90.0..90.0) * [1.0, 4.0][dim],
    });
    let radians = degrees.mapv(f64::to_radians);
    for (places, metric, unit) in
        [(&radians, Metric::Haversine, 1.0), (&degrees, Metric::Earth, 6_371_008.8)]
    {
        let found = NearestNeighbors::new(3)
            .metric(metric)
            .of_points(setup.device(), places.view())
            .unwrap();
        for (row, place) in radians.rows().into_iter().enumerate() {
            let mut all = Vec::from_iter(
                radians.rows().into_iter().map(|it| haversine(place, it)).zip(0_u64..),
            );
            all.sort_by(|a, b| a.partial_cmp(b).unwrap());
            assert!(found.rows.row(row).iter().eq(all[1..4].iter().map(|it| &it.1)));
            assert_close(f64::from(found.distances[[row, 2]]) / unit / all[3].0, 1.0, 1e-6);
        }
    }
}

fn a_cluster_crosses_the_date_line(setup: Setup) {
    let longitudes = [179.8, 179.9, 180.0, -179.9, -179.8, 10.0, 10.1, 10.2, 10.3, 10.4];
    let places = Array2::from_shape_fn((10, 2), |(row, dim)| [-17.0, longitudes[row]][dim]);
    let fitted = Hdbscan::new(4)
        .min_samples(2)
        .metric(Metric::Earth)
        .fit(setup.device(), places.view())
        .unwrap();
    assert_eq!(
        (fitted.labels(), &fitted.medoids()[..]),
        (&[0, 0, 0, 0, 0, 1, 1, 1, 1, 1][..], &[2, 7][..])
    );
    let (loaded, new) = (
        Clustering::from_bytes(&fitted.to_bytes()).unwrap(),
        array![[-17.0, -180.0], [-17.0, 370.15]],
    );
    assert_eq!(loaded.predict(setup.device(), new.view()).unwrap().labels, [0, 1]);
    let shares = loaded.predict_membership(setup.device(), new.view()).unwrap();
    assert!(shares[[0, 0]] > shares[[0, 1]] && shares[[1, 1]] > shares[[1, 0]]);
}

fn bad_places_and_queries_are_named(setup: Setup) {
    let (device, places) = (setup.device(), array![[0.5, 0.0], [48.8, 2.3], [0.1, 0.2]]);
    let search = NearestNeighbors::new(1).metric(Metric::Haversine);
    assert_says(
        search.of_points(device, places.view()).unwrap_err(),
        &["beyond a pole", "radians"],
    );
    assert_says(
        search.of_points(device, places.t()).unwrap_err(),
        &["a latitude and a longitude", "3"],
    );
    let scaled = Hdbscan::new(2).metric(Metric::Earth).alpha(2.0);
    assert_says(scaled.fit(device, places.view()).unwrap_err(), &["alpha", "sphere"]);
    let mut index = NeighborIndex::new(device, places.view(), Metric::Euclidean).unwrap();
    assert_says(index.nearest(places.view(), 4).unwrap_err(), &["only 3 points"]);
    assert_says(index.nearest(places.t(), 1).unwrap_err(), &["3 dimensions"]);
    assert_says(index.within(places.view(), f64::NAN).unwrap_err(), &["radius"]);
    assert_says(index.within(array![[1e200, 0.0]].view(), 1.0).unwrap_err(), &["far out"]);
    assert_eq!(index.within(places.slice(s![..0, ..]), 1.0).unwrap().starts, [0]);
}

fn exemplars_stay_longest_in_each_leaf(setup: Setup) {
    let all = points(Layout::Blobs, [400, 2], 5);
    let fitted = Hdbscan::new(8).fit(setup.device(), all.view()).unwrap();
    let (tree, mut expected) = (fitted.condensed_tree(), vec![Vec::new(); fitted.clusters()]);
    for line in tree.iter().filter(|it| it.child < 400) {
        let mut siblings = tree.iter().filter(|it| it.parent == line.parent);
        if siblings.all(|it| it.child < 400 && it.lambda <= line.lambda) {
            let label = fitted.labels()[usize::try_from(line.child).unwrap()];
            expected[usize::try_from(label).unwrap()].push(line.child);
        }
    }
    assert!(expected.len() > 1 && fitted.exemplars() == expected);
}
