//! The search by pairs, whose f16 products must discard nothing that counts.

use rand::Rng;
use rand_distr::StandardNormal;
use tilewise::cluster::Metric;
use tilewise::internals::Limits;
use tilewise::ndarray::{Array2, s};
use tilewise::{Device, Hdbscan, NearestNeighbors};

use crate::harness::{Setup, tests};
use crate::tables::random;

tests! {
    on &[Setup::Tuned, Setup::Baseline] => [
        no_data_defeats_the_margin,
        pages_and_widths_change_no_neighbour,
        trees_are_those_of_the_host,
        pruned_tiles_hold_no_neighbour,
    ];
}

/// It takes small jobs as it would large ones, in pages of at most so many points.
pub(super) fn device(setup: Setup, tile_rows: u64) -> Device {
    let own = tilewise::internals::limits(setup.device());
    let limits = Limits { cache_bytes: 1024, tile_rows, ..own };
    setup.builder().force_limits(limits).time_kernels(true).build().unwrap()
}

/// Whether the search by pairs and the other one have run since the last call, if the device tells.
fn ways(device: &Device) -> Option<[bool; 2]> {
    let kernels = device.take_kernel_times();
    let has_run = |name: &str| kernels.iter().any(|it| it.name.contains(name));
    (!kernels.is_empty()).then(|| ["sift", "filter"].map(has_run))
}

pub(super) fn normal(shape: (usize, usize), seed: u64) -> Array2<f32> {
    let mut random = random(seed);
    Array2::from_shape_simple_fn(shape, || random.sample(StandardNormal))
}

fn no_data_defeats_the_margin(setup: Setup) {
    let (device, base, host) =
        (device(setup, u64::MAX), normal((900, 24), 1), Setup::Native.device());
    type Change = fn(&Array2<f32>, usize, usize) -> f32;
    let cases: [(&str, Change); 8] = [
        ("near-duplicates", |it, row, dim| it[[row / 9, dim]] + 1e-4 * it[[row, dim]]),
        ("near-duplicates in crowds", |it, row, dim| it[[row / 300, dim]] + 1e-4 * it[[row, dim]]),
        ("one huge column", |it, row, dim| it[[row, dim]] * if dim == 5 { 1e6 } else { 1.0 }),
        ("far outliers", |it, row, dim| it[[row, dim]] * if row % 400 == 7 { 1e9 } else { 1.0 }),
        ("a grid", |_, row, dim| ((row >> (dim % 12)) & 1) as f32),
        ("a large offset", |it, row, dim| it[[row, dim]] + 3e4 * (row % 2) as f32),
        ("values that f16 flushes", |it, row, dim| {
            it[[row, dim]] * if row % 9 == 0 { 1e-8 } else { 1.0 }
        }),
        ("equal distances", |_, row, dim| f32::from(u8::from(row % 24 == dim))),
    ];
    let mut gave_up = Vec::new();
    for (name, change) in cases {
        let points = Array2::from_shape_fn(base.dim(), |(row, dim)| change(&base, row, dim));
        let (search, queries) =
            (NearestNeighbors::new(5), points.slice(s![..150, ..]).mapv(|it| it * 1.001));
        assert!(
            search.of_points(&device, points.view()).unwrap()
                == search.of_points(host, points.view()).unwrap(),
            "{name}"
        );
        gave_up.extend(ways(&device).map(|[by_pairs, streamed]| by_pairs && streamed));
        let [found, expected] =
            [&device, host].map(|it| search.of_queries(it, points.view(), queries.view()).unwrap());
        assert!(found == expected, "{name}");
        assert!(ways(&device).is_none_or(|it| it[0]), "{name}");
    }
    // The lists hold nine near-duplicates, but not three hundred.
    assert!(gave_up.is_empty() || gave_up[..2] == [false, true]);
}

fn pages_and_widths_change_no_neighbour(setup: Setup) {
    let cases =
        [(1025, 11, 1, 384), (1280, 30, 16, 640), (700, 130, 128, 400), (384, 372, 3, u64::MAX)];
    for (rows, dims, k, tile_rows) in cases {
        let (device, points, queries) =
            (device(setup, tile_rows), normal((rows, dims), 2), normal((300, dims), 3));
        let (search, components) =
            (NearestNeighbors::new(k), Vec::from_iter((0..rows as u64).map(|it| it % 3)));
        let all = |device: &Device| {
            let others = search.in_other_components(device, points.view(), &components).unwrap();
            let asked = search
                .metric(Metric::Cosine)
                .of_queries(device, points.view(), queries.view())
                .unwrap();
            [search.of_points(device, points.view()).unwrap(), others, asked]
        };
        assert!(all(&device) == all(Setup::Native.device()), "{rows} x {dims}");
        assert!(ways(&device).is_none_or(|it| it == [true, false]), "{rows} x {dims}");
    }
}

fn trees_are_those_of_the_host(setup: Setup) {
    let (centres, noise) = (normal((12, 20), 4), normal((1500, 20), 5));
    let points = Array2::from_shape_fn(noise.dim(), |(row, dim)| {
        3.0 * centres[[row % 12, dim]] + noise[[row, dim]]
    });
    let doubles = points.mapv(|it| f64::from(it) * 1.000_000_001);
    let device = device(setup, 512);
    for settings in [Hdbscan::new(2).min_samples(1), Hdbscan::new(20).min_samples(10).alpha(1.5)] {
        let trees = |it: &Device| {
            [settings.fit(it, points.view()), settings.fit(it, doubles.view())]
                .map(|it| it.unwrap().tree())
        };
        assert!(trees(&device) == trees(Setup::Native.device()));
    }
}

/// Along a chain of clusters, the neighbours outside a point's own are in the nearest tiles that could be pruned.
fn pruned_tiles_hold_no_neighbour(setup: Setup) {
    let (noise, device) = (normal((3000, 20), 6), device(setup, u64::MAX));
    let chain = Array2::from_shape_fn(noise.dim(), |(row, dim)| {
        noise[[row, dim]] + if dim == 3 { 40.0 * (row % 6) as f32 } else { 0.0 }
    });
    let line = Array2::from_shape_fn(noise.dim(), |(row, dim)| (row * (1 + dim % 3)) as f32);
    let clusters = Vec::from_iter((0..3000).map(|row| row % 6));
    for points in [chain, line] {
        let (search, queries) =
            (NearestNeighbors::new(4), points.slice(s![..700, ..]).mapv(|it| it + 3.0));
        let all = |device: &Device| {
            [
                search.of_points(device, points.view()).unwrap(),
                search.of_queries(device, points.view(), queries.view()).unwrap(),
                search.in_other_components(device, points.view(), &clusters).unwrap(),
            ]
        };
        assert!(all(&device) == all(Setup::Native.device()));
    }
}
