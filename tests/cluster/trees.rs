//! The spanning tree, against Kruskal's algorithm on all pairs.

use proptest::sample::select;
use tilewise::cluster::Metric;
use tilewise::ndarray::{Array2, array};
use tilewise::{Hdbscan, SpanningTree};

use super::brute_force::{EXACT, Layout, edges, kruskal, points};
use super::with_room;
use crate::harness::{Setup, check, tests};

tests! {
    on Setup::ALL => [
        edges_are_those_of_kruskal,
        weights_are_those_of_kruskal_on_any_coordinates,
        the_tree_is_not_a_patched_neighbour_graph,
        no_budget_changes_edges_or_labels,
    ];
    on &[Setup::Native, Setup::Tuned] => [alpha_divides_distances_but_not_cores, min_samples_can_be_hundreds, linkage_has_the_format_of_scipy];
}

fn edges_are_those_of_kruskal(setup: Setup) {
    let metrics = select(&[Metric::Euclidean, Metric::Manhattan][..]);
    for &layout in EXACT {
        check(
            10,
            (
                1..600_usize,
                select(&[1, 2, 3, 16, 33][..]),
                metrics.clone(),
                select(&[1, 2, 5, 30][..]),
                0..99_u64,
            ),
            |(rows, dims, metric, min_samples, seed)| {
                let (points, min_samples) =
                    (points(layout, [rows, dims], seed), rows.min(min_samples));
                let tree = SpanningTree::new()
                    .metric(metric)
                    .min_samples(min_samples)
                    .fit(setup.device(), points.view())
                    .unwrap();
                assert!(edges(&tree) == kruskal(&points, metric, min_samples, 1.0), "{layout:?}");
            },
        );
    }
}

fn weights_are_those_of_kruskal_on_any_coordinates(setup: Setup) {
    let metrics = select(&[Metric::Euclidean, Metric::Manhattan, Metric::Cosine][..]);
    check(
        10,
        (100..500_usize, select(&[3, 16][..]), metrics, 1..9_usize),
        |(rows, dims, metric, min_samples)| {
            let points = points(Layout::Blobs, [rows, dims], rows as u64);
            let tree = SpanningTree::new()
                .metric(metric)
                .min_samples(min_samples)
                .fit(setup.device(), points.view())
                .unwrap();
            let expected: f64 =
                kruskal(&points, metric, min_samples, 1.0).iter().map(|edge| edge.2).sum();
            assert!(
                (tree.total_weight() / expected - 1.0).abs() < 1e-5,
                "{} and {expected}",
                tree.total_weight()
            );
        },
    );
}

fn the_tree_is_not_a_patched_neighbour_graph(setup: Setup) {
    let points = array![
        [0.0, 0.0],
        [1.0, 0.0],
        [2.0, 0.0],
        [12.0, 0.0],
        [13.0, 0.0],
        [14.0, 0.0],
        [7.0, 20.0]
    ];
    let tree = SpanningTree::new().min_samples(3).fit(setup.device(), points).unwrap();
    assert_eq!(format!("{:.4}", tree.total_weight()), "38.6155");
}

fn no_budget_changes_edges_or_labels(setup: Setup) {
    // The smallest budget holds a fraction of the points.
    for dims in [3, 33] {
        let (points, settings) =
            (points(Layout::Blobs, [1500, dims], 8), Hdbscan::new(10).min_samples(4));
        let expected = settings
            .fit(if setup == Setup::Native { setup } else { Setup::Tuned }.device(), points.view())
            .unwrap();
        for bytes in [if dims == 3 { 40 << 10 } else { 100 << 10 }, 300 << 10] {
            let found = settings.fit(&with_room(setup, bytes), points.view()).unwrap();
            assert!(
                found.tree() == expected.tree()
                    && found.labels() == expected.labels()
                    && found.probabilities() == expected.probabilities()
            );
        }
    }
}

fn alpha_divides_distances_but_not_cores(setup: Setup) {
    let points = points(Layout::Islands, [300, 3], 9);
    for alpha in [0.5, 2.0] {
        let clustering = Hdbscan::new(5).alpha(alpha).fit(setup.device(), points.view()).unwrap();
        assert!(edges(&clustering.tree()) == kruskal(&points, Metric::Euclidean, 5, alpha));
    }
}

fn min_samples_can_be_hundreds(setup: Setup) {
    for dims in [2, 16] {
        let points = points(Layout::Islands, [900, dims], 10);
        let tree = SpanningTree::new().min_samples(300).fit(setup.device(), points.view()).unwrap();
        assert!(edges(&tree) == kruskal(&points, Metric::Euclidean, 300, 1.0));
    }
}

fn linkage_has_the_format_of_scipy(setup: Setup) {
    let tree = SpanningTree::new()
        .fit(setup.device(), array![[0.0], [10.0], [1.0], [12.0], [0.0]])
        .unwrap();
    let expected = array![
        [0.0, 4.0, 0.0, 2.0],
        [2.0, 5.0, 1.0, 3.0],
        [1.0, 3.0, 2.0, 2.0],
        [6.0, 7.0, 9.0, 5.0]
    ];
    assert_eq!((tree.linkage(), tree.cut(2.0)), (expected, vec![0, 1, 0, 2, 0]));
    assert_eq!(
        SpanningTree::new().fit(setup.device(), array![[1.0]]).unwrap().linkage(),
        Array2::<f64>::zeros((0, 4))
    );
}
