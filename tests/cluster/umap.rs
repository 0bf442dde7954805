//! Maps, judged by brute force.

use tilewise::cluster::{Embedding, Hints, Start};
use tilewise::ndarray::{Array2, ArrayView2, s};
use tilewise::{Device, Umap};

use crate::harness::{Setup, assert_says, tests};

tests! {
    plain: [neighbours_stay_together, labels_part_their_classes, awkward_points_get_places, a_saved_map_places_new_points_alike, a_released_map_opens];
    on Setup::GPU => [every_device_and_budget_gives_the_same_bits];
}

/// Rows on a wavy sheet in `dims` dimensions. Every third lies on a second sheet, far away.
fn sheets(rows: usize, dims: usize) -> Array2<f32> {
    Array2::from_shape_fn((rows, dims), |(row, dim)| {
        let [u, v] = [0.754_877_7, 0.569_840_3].map(|step: f32| (row as f32 * step).fract());
        (2.0 * u * (dim as f32).cos() + 2.0 * v * (dim as f32).sin() + dim as f32).sin()
            + 30.0 * f32::from(row % 3 == 0)
    })
}

fn nearest(points: ArrayView2<'_, f32>, row: usize, k: usize) -> Vec<usize> {
    let distance = |other: usize| (&points.row(row) - &points.row(other)).pow2().sum();
    let mut others = Vec::from_iter(
        (0..points.nrows()).filter(|&it| it != row).map(|it| (distance(it).to_bits(), it)),
    );
    others.sort_unstable();
    others[..k].iter().map(|it| it.1).collect()
}

/// Of the 10 nearest neighbours of some `rows`.
fn share_kept(
    points: ArrayView2<'_, f32>,
    places: ArrayView2<'_, f32>,
    rows: std::ops::Range<usize>,
) -> f64 {
    let kept = |row| {
        let own = nearest(points, row, 10);
        nearest(places, row, 10).iter().filter(|it| own.contains(it)).count()
    };
    rows.clone().map(kept).sum::<usize>() as f64 / (10 * rows.len()) as f64
}

fn cpu() -> &'static Device {
    Setup::Native.device()
}

fn neighbours_stay_together() {
    let points = sheets(600, 8);
    for start in [Start::Spectral, Start::Pca, Start::Random] {
        let places = Umap::new().start(start).epochs(200).places(cpu(), points.view()).unwrap();
        assert!(share_kept(points.view(), places.view(), 0..100) > 0.65, "{start:?}");
    }
    let unmoved = Umap::new().start(Start::Random).epochs(0).places(cpu(), points.view()).unwrap();
    assert!(share_kept(points.view(), unmoved.view(), 0..100) < 0.1);
}

fn labels_part_their_classes() {
    let (points, mut hints) = (sheets(400, 4), Hints::default());
    let labels = Vec::from_iter((0..400_i64).map(|row| row / 7 % 2));
    let alike = |hints| {
        let map = Umap::new()
            .epochs(100)
            .label_weight(0.8)
            .fit_with(cpu(), points.view(), hints)
            .unwrap();
        (0..400)
            .filter(|&row| {
                nearest(map.places(), row, 5).iter().all(|&it| labels[it] == labels[row])
            })
            .count()
    };
    let without = alike(hints);
    hints.labels = Some(&labels);
    assert!(without < 200 && alike(hints) > 360, "{without} and {}", alike(hints));
    hints.labels = Some(&labels[1..]);
    assert_says(
        Umap::new().fit_with(cpu(), points.view(), hints).unwrap_err(),
        &["400 points", "399 labels"],
    );
}

fn awkward_points_get_places() {
    let umap = Umap::new().epochs(20).dimensions(3);
    for points in [
        sheets(1, 4),
        sheets(2, 4),
        sheets(5, 1),
        Array2::ones((2500, 2)),
        sheets(50, 3) * 1e30,
        sheets(50, 3) * 1e-30,
    ] {
        let places = umap.places(cpu(), points.view()).unwrap();
        assert!(
            places.dim() == (points.nrows(), 3) && places.iter().all(|it| it.abs() < 1e3),
            "{points}"
        );
    }
    let mut points = sheets(20, 3);
    points[[4, 1]] = f32::NAN;
    assert_says(umap.places(cpu(), points.view()).unwrap_err(), &["missing or infinite"]);
    let drawn =
        tilewise::cluster::Points::from(points.view()).on_a_map(cpu(), Default::default()).unwrap();
    assert_eq!(Vec::from_iter((0..20).filter(|&row| drawn[row].is_none())), [4]);
    assert_says(
        umap.min_distance(2.0).places(cpu(), sheets(9, 2)).unwrap_err(),
        &["least distance", "from 0 to 1"],
    );
}

fn a_saved_map_places_new_points_alike() {
    let points = sheets(700, 6);
    let (old, new) = (points.slice(s![100.., ..]), points.slice(s![..100, ..]));
    let map = Umap::new().epochs(150).fit(cpu(), old).unwrap();
    let places = map.transform(cpu(), new).unwrap();
    let all = tilewise::ndarray::concatenate![tilewise::ndarray::Axis(0), places, map.places()];
    assert!(share_kept(points.view(), all.view(), 0..100) > 0.6);

    let mut bytes = map.to_bytes();
    let loaded = Embedding::from_bytes(&bytes).unwrap();
    assert_eq!(
        loaded.transform(cpu(), new.slice(s![..;-7, ..])).unwrap(),
        places.slice(s![..;-7, ..])
    );
    assert_says(loaded.transform(cpu(), sheets(3, 5)).unwrap_err(), &["5 dimensions", "6"]);
    bytes[900] ^= 1;
    assert_says(Embedding::from_bytes(&bytes).unwrap_err(), &["damaged"]);
}

fn a_released_map_opens() {
    let map = Embedding::load("tests/formats/map-1.bin").unwrap();
    assert_eq!((map.places().dim(), map.column_names().len()), ((30, 2), 3));
    assert_eq!(map.to_bytes(), std::fs::read("tests/formats/map-1.bin").unwrap());
}

fn every_device_and_budget_gives_the_same_bits(setup: Setup) {
    let (points, new) = (sheets(3000, 4), sheets(40, 4) + 0.01);
    let umap = Umap::new().epochs(6).dimensions(3).seed(7);
    let (expected, small) = (
        umap.fit(cpu(), points.view()).unwrap(),
        setup.builder().memory(700 << 10).build().unwrap(),
    );
    for device in [setup.device(), &small] {
        let map = umap.fit(device, points.view()).unwrap();
        assert_eq!(map.places(), expected.places());
        assert_eq!(
            map.transform(device, new.view()).unwrap(),
            expected.transform(cpu(), new.view()).unwrap()
        );
    }
    assert!(small.peak_bytes() <= 700 << 10);
    assert_ne!(umap.seed(8).places(cpu(), points.view()).unwrap(), expected.places());
}
