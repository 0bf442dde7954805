//! Points to test on, and the answers by the plainest method, in f64.

use rand::Rng;
use rand_distr::StandardNormal;
use tilewise::cluster::{Metric, Tree};
use tilewise::ndarray::{Array2, ArrayView1};

use crate::tables::random;

/// The first five have whole coordinates, whose distances f32 holds exactly.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    Scattered,
    Grid,
    Duplicated,
    FarOut,
    Islands,
    Blobs,
}

pub const EXACT: &[Layout] =
    &[Layout::Scattered, Layout::Grid, Layout::Duplicated, Layout::FarOut, Layout::Islands];

pub fn points(layout: Layout, [rows, dims]: [usize; 2], seed: u64) -> Array2<f32> {
    let mut random = random(seed);
    let span = if dims > 100 { 20_i16 } else { 200 };
    let centres =
        Array2::from_shape_simple_fn((7, dims), || f32::from(random.random_range(0..span)));
    let mut points = Array2::from_shape_fn((rows, dims), |(row, dim)| match layout {
        Layout::Scattered | Layout::Duplicated => random.random_range(0..span).into(),
        Layout::Grid => {
            (row * 7 % rows.max(1) / 6_usize.pow(u32::try_from(dim.min(9)).unwrap()) % 6) as f32
        }
        Layout::FarOut => {
            f32::from(random.random_range(0..span / 4)) + if dim % 2 == 0 { 8e6 } else { -1000.0 }
        }
        Layout::Islands => centres[[row % 7, dim]] + f32::from(random.random_range(0..9_i8)),
        Layout::Blobs => centres[[row % 7, dim]] / 3.0 + random.sample::<f32, _>(StandardNormal),
    });
    for row in (0..rows).filter(|_| layout == Layout::Duplicated) {
        let copied = points.row(random.random_range(0..rows.div_ceil(3))).to_owned();
        points.row_mut(row).assign(&copied);
    }
    points
}

pub fn distance<T: Copy + Into<f64>>(a: ArrayView1<T>, b: ArrayView1<T>, metric: Metric) -> f64 {
    let pairs = || a.iter().zip(b).map(|(&a, &b)| (a.into(), b.into()));
    let sum = |term: fn(f64, f64) -> f64| pairs().map(|(a, b)| term(a, b)).sum::<f64>();
    match metric {
        Metric::Manhattan => sum(|a, b| (a - b).abs()),
        // One less the cosine would cancel to nothing at small angles.
        Metric::Cosine => {
            let [a_length, b_length] = [sum(|a, _| a * a), sum(|_, b| b * b)].map(f64::sqrt);
            pairs().map(|(a, b): (f64, f64)| (a / a_length - b / b_length).powi(2)).sum::<f64>()
                / 2.0
        }
        _ => sum(|a, b| (a - b).powi(2)).sqrt(),
    }
}

pub type Edge = (u64, u64, f64);

/// Kruskal's algorithm on all pairs, ordered by (weight, distance, smaller row, larger row).
pub fn kruskal<T: Copy + Into<f64>>(
    points: &Array2<T>,
    metric: Metric,
    min_samples: usize,
    alpha: f64,
) -> Vec<Edge> {
    let rows = points.nrows();
    let distances = Array2::from_shape_fn((rows, rows), |(a, b)| {
        distance(points.row(a), points.row(b), metric)
    });
    let core = |row: ArrayView1<f64>| {
        *row.to_vec().select_nth_unstable_by(min_samples - 1, f64::total_cmp).1
    };
    let cores: Vec<_> = distances.rows().into_iter().map(core).collect();
    let pairs = (0..rows).flat_map(|b| (0..b).map(move |a| (a, b)));
    let mut edges: Vec<_> = pairs
        .map(|(a, b)| {
            ((distances[[a, b]] / alpha).max(cores[a]).max(cores[b]), distances[[a, b]], a, b)
        })
        .collect();
    edges.sort_unstable_by(|a, b| a.partial_cmp(b).unwrap());
    let mut components = Vec::from_iter(0..rows);
    edges.retain(|&(_, _, a, b)| {
        let (from, to) = (components[a], components[b]);
        if from != to {
            components.iter_mut().filter(|it| **it == from).for_each(|it| *it = to);
        }
        from != to
    });
    edges.into_iter().map(|(weight, _, a, b)| (a as u64, b as u64, weight)).collect()
}

pub fn edges(tree: &Tree) -> Vec<Edge> {
    tree.edges().iter().map(|edge| (edge.from, edge.to, edge.weight)).collect()
}
