//! Checks the edges of sampled points against all points, by brute force.

use std::collections::{BinaryHeap, HashMap};

use anyhow::{Context, ensure};
use rayon::prelude::*;
use tilewise::cluster::Tree;
use tilewise::ndarray::Array2;

const SAMPLES: usize = 1000;
const TOLERANCE: f64 = 1e-5;
/// The rows that one pass over all points serves.
const BATCH: usize = 32;

fn distance(a: &[f32], b: &[f32]) -> f32 {
    let (a, b, mut sums) = (a.as_chunks::<16>(), b.as_chunks::<16>(), [0.0_f32; 16]);
    a.0.iter().zip(b.0).for_each(|(a, b)| (0..16).for_each(|k| sums[k] += (a[k] - b[k]).powi(2)));
    let rest = a.1.iter().zip(b.1).map(|(a, b)| (a - b).powi(2)).sum::<f32>();
    if a.0.is_empty() { rest } else { rest + sums.iter().sum::<f32>() }.sqrt()
}

/// Each edge of a sampled point must weigh its mutual reachability distance. Where that is the plain
/// distance, the lightest must lead to the nearest point. The edges must span the points.
pub fn sampled_edges(points: &Array2<f32>, tree: &Tree, min_samples: usize) -> anyhow::Result<()> {
    let (rows, dims, values) =
        (points.nrows(), points.ncols(), points.as_slice().context("it is contiguous")?);
    ensure!(
        tree.edges().len() == rows - 1 && tree.cut(f64::INFINITY).iter().all(|&it| it == 0),
        "it is no tree"
    );
    let point = |row: usize| &values[row * dims..][..dims];
    let (step, mut edges) = ((rows / SAMPLES).max(1), HashMap::<usize, Vec<_>>::new());
    for edge in tree.edges() {
        let [from, to] = [usize::try_from(edge.from)?, usize::try_from(edge.to)?];
        for (own, other) in
            [(from, to), (to, from)].into_iter().filter(|(own, _)| own.is_multiple_of(step))
        {
            edges.entry(own).or_default().push((other, edge.weight));
        }
    }
    let mut wanted: Vec<_> = edges.keys().copied().collect();
    wanted.extend(edges.values().flatten().map(|edge| edge.0).filter(|_| min_samples > 1));
    // The distance to the k-th nearest point, where the first is the row itself.
    let kth = |batch: &[usize]| {
        let mut heaps = vec![BinaryHeap::from(vec![u32::MAX; min_samples.max(2)]); batch.len()];
        for other in values.chunks_exact(dims) {
            for (heap, &row) in heaps.iter_mut().zip(batch) {
                let bits = distance(point(row), other).to_bits();
                heap.peek_mut()
                    .filter(|worst| bits < **worst)
                    .into_iter()
                    .for_each(|mut worst| *worst = bits);
            }
        }
        Vec::from_iter(
            batch
                .iter()
                .zip(heaps)
                .map(|(&row, heap)| (row, f64::from(f32::from_bits(heap.as_slice()[0])))),
        )
    };
    let reaches: HashMap<_, _> = wanted.par_chunks(BATCH).flat_map(kth).collect();
    let core = |row: usize| if min_samples > 1 { reaches[&row] } else { 0.0 };
    let is_near = |a: f64, b: f64| (a - b).abs() <= TOLERANCE * b;
    for (&row, edges) in &edges {
        for &(other, weight) in edges {
            let expected =
                f64::from(distance(point(row), point(other))).max(core(row)).max(core(other));
            ensure!(
                is_near(weight, expected),
                "the edge {row}-{other} weighs {weight}, not {expected}"
            );
        }
        ensure!(
            min_samples > 1 || is_near(edges[0].1, reaches[&row]),
            "row {row} is not joined to its nearest"
        );
    }
    println!("  the edges of {} points agree with brute force", edges.len());
    Ok(())
}
