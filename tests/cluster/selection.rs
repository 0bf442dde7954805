//! How clusters are chosen, on points along a line whose hierarchy can be followed by hand.

use tilewise::Hdbscan;
use tilewise::cluster::{Clustering, Selection};
use tilewise::ndarray::Array2;

use crate::harness::{Setup, assert_says, tests};

tests! {
    plain: [settings_choose_the_clusters, scores_are_those_of_their_definitions, the_tree_is_cut_as_dbscan_would];
}

/// Two pairs of clusters, which part at 1.8 and at 6.4; the pairs part at 28.7. Then two strays.
const LINE: [f64; 18] = [
    0.0, 1.0, 2.1, 3.3, 5.1, 6.5, 8.0, 9.6, 11.3, 40.0, 42.0, 44.2, 46.6, 53.0, 55.6, 58.4, 120.0,
    200.5,
];

fn fit() -> Clustering {
    let points = Array2::from_shape_fn((18, 1), |(row, _)| LINE[row]);
    Hdbscan::new(3).min_samples(1).fit(Setup::Native.device(), points).unwrap()
}

fn spell(labels: &[i64]) -> String {
    labels.iter().map(|&label| if label < 0 { ".".into() } else { label.to_string() }).collect()
}

fn settings_choose_the_clusters() {
    let fitted = fit();
    let (base, leaf) = (fitted.settings(), fitted.settings().selection(Selection::Leaf));
    let cases = [
        (base, "0000000001111222.."),
        (leaf, "0000111112222333.."),
        (leaf.selection_epsilon(2.0), "0000000001111222.."),
        (base.selection_epsilon(10.0), "0000000001111111.."),
        (base.selection_epsilon(70.0), "0000000001111111.."),
        (base.selection_epsilon(70.0).allow_single_cluster(true), "00000000000000000."),
        (base.max_cluster_size(8), "0000111112222333.."),
        (base.max_cluster_size(4), "0000.....1111222.."),
        (base.min_cluster_size(5), "0000000001111111.."),
        (base.min_cluster_size(10), ".................."),
        (base.min_cluster_size(10).allow_single_cluster(true), "0000000000000000.."),
    ];
    for (settings, expected) in cases {
        assert_eq!(
            spell(fitted.with_settings(settings).unwrap().labels()),
            expected,
            "{settings:?}"
        );
    }
    assert_says(
        fitted.with_settings(base.min_samples(2)).unwrap_err(),
        &["min_samples", "1, Euclidean"],
    );
}

fn scores_are_those_of_their_definitions() {
    let fitted = fit();
    let near = |found: f64, expected: f64| {
        assert!((found - expected).abs() < 1e-4, "{found}, not {expected}")
    };
    // Row 12 leaves at 2.4 a cluster that lasts until 2.2. The densest points of all part at 1.1.
    near(fitted.probabilities()[12].into(), 2.2 / 2.4);
    near(fitted.outlier_scores()[12].into(), 1.0 - 2.2 / 2.4);
    near(fitted.outlier_scores()[17].into(), 1.0 - 1.1 / 80.5);
    near(fitted.persistence()[2], (1.0 / 2.8 - 1.0 / 6.4) * 1.1);
    assert_eq!(fitted.medoids(), [4, 10, 14]);
    let scores = [9.0 * (1.0 - 1.8 / 28.7), 4.0 * (1.0 - 2.4 / 6.4), 3.0 * (1.0 - 2.8 / 6.4)];
    near(fitted.relative_validity(), scores.iter().sum::<f64>() / 18.0);

    let branches = fitted.condensed_tree();
    let (clusters, rows) = branches.split_at(6);
    assert!(clusters.iter().map(|it| (it.parent, it.child, it.size)).eq([
        (18, 19, 9.0),
        (18, 20, 7.0),
        (20, 21, 4.0),
        (20, 22, 3.0),
        (19, 23, 4.0),
        (19, 24, 5.0)
    ]));
    assert!(
        rows.iter().map(|it| it.child).eq(0..18) && (rows[12].parent, rows[16].parent) == (21, 18)
    );
    near(rows[16].lambda, 1.0 / 61.6);
}

fn the_tree_is_cut_as_dbscan_would() {
    assert_eq!(spell(&fit().dbscan(2.5, 4)), "0000000001111.....");
    assert_eq!(spell(&fit().dbscan(1.45, 2)), "000011............");
}
