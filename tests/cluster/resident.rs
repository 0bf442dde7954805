//! Few dimensions, where a GPU sorts the points and runs Borůvka's rounds by itself.

use tilewise::cluster::Metric;
use tilewise::ndarray::Array2;
use tilewise::{Device, Hdbscan, NearestNeighbors, SpanningTree};

use super::brute_force::{EXACT, edges, kruskal, points};
use super::pairs::{device, normal};
use crate::harness::{Setup, tests};

tests! {
    on &[Setup::Tuned, Setup::Baseline] => [edges_are_those_of_kruskal, all_results_have_the_bits_of_the_host];
}

/// Whether the rounds have run on the device since the last call, if it tells.
fn has_hooked(device: &Device) -> Option<bool> {
    let kernels = device.take_kernel_times();
    (!kernels.is_empty()).then(|| kernels.iter().any(|it| it.name.contains("hook")))
}

fn edges_are_those_of_kruskal(setup: Setup) {
    let (device, mut hooked) = (device(setup, u64::MAX), Vec::new());
    let cases = [
        (130, 1, 1, Metric::Euclidean),
        (513, 3, 5, Metric::Manhattan),
        (400, 3, 30, Metric::Euclidean),
    ];
    for (&layout, seed) in EXACT.iter().zip(0..) {
        for (rows, dims, min_samples, metric) in cases {
            let (points, spanning) = (points(layout, [rows, dims], seed), SpanningTree::new());
            let tree = spanning.metric(metric).min_samples(min_samples).fit(&device, points.view());
            let expected = kruskal(&points, metric, min_samples, 1.0);
            assert!(edges(&tree.unwrap()) == expected, "{layout:?}, {rows} x {dims}");
            hooked.extend(has_hooked(&device));
        }
    }
    assert!(hooked.is_empty() || hooked.contains(&true));
}

fn all_results_have_the_bits_of_the_host(setup: Setup) {
    let (device, host, noise) =
        (device(setup, u64::MAX), Setup::Native.device(), normal((5000, 3), 1));
    let blobs = Array2::from_shape_fn(noise.dim(), |(row, dim)| {
        let own = if row % 7 == 0 { row / 2 } else { row };
        noise[[own, dim]] * if own == 11 { 1e4 } else { 1.0 } + 30.0 * noise[[own % 9, dim]]
    });
    // Each point's least edge leads to the one before, so one round makes one long path.
    let chain = Array2::from_shape_fn((3000, 1), |(row, _)| (row * row) as f32);
    for points in [blobs, chain] {
        let counts = Vec::from_iter((0..points.nrows()).map(|row| (row % 4) as f64));
        let shares = Vec::from_iter(counts.iter().map(|it| it + 0.5));
        for (settings, weights, is_resident) in [
            (Hdbscan::new(2).min_samples(1), None, true),
            (Hdbscan::new(20).min_samples(12).alpha(1.5), Some(&counts), true),
            (Hdbscan::new(20), Some(&shares), false),
        ] {
            let [found, expected] = [&device, host].map(|it| match weights {
                Some(weights) => settings.fit_weighted(it, points.view(), weights).unwrap(),
                None => settings.fit(it, points.view()).unwrap(),
            });
            assert!(found.tree() == expected.tree() && found.to_table() == expected.to_table());
            assert!(has_hooked(&device).is_none_or(|it| it == is_resident));
        }
        let [found, expected] = [&device, host]
            .map(|it| NearestNeighbors::new(7).of_points(it, points.view()).unwrap());
        assert!(found == expected && has_hooked(&device) != Some(true));
    }
}
