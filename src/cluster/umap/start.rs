//! Where a map's points are before the first epoch.

use ndarray::ArrayView2;
use rayon::prelude::*;

use super::graph::Memberships;
use super::{Start, Umap};
use crate::arithmetic::flushed;
use crate::cluster::{Metric, Points, projection};
use crate::data::single;
use crate::primitives::host::CHUNK;
use crate::{Result, host_memory, random};

/// Each axis is stretched to this length.
const SIDE: f32 = 10.0;
/// Of a spectral start, so much is the first one's. A part of the graph that is on its own would else shrink to a point.
const BLEND: f32 = 0.01;
/// Noise of this size parts identical rows.
const NOISE: f32 = 1e-4;
/// Smoothing takes polynomials of this degree in the graph's random walk. They damp the eigenvalues below `CUTOFF`.
const DEGREE: u32 = 24;
const CUTOFF: f32 = 0.96;
/// It takes as many as come to about so many values along edges, within bounds.
const SMOOTHING_WORK: usize = 1 << 30;
const POLYNOMIALS: [usize; 2] = [1, 4];

/// Row after row.
pub(super) fn places(
    settings: &Umap,
    points: &Points<'_>,
    graph: &Memberships,
    given: Option<ArrayView2<'_, f32>>,
) -> Result<Vec<f32>> {
    let (dims, key) = (settings.dimensions, random::key(settings.seed, u64::MAX));
    let noise = |at: usize| (random::for_row(key, at as u64) >> 8) as f32 / (1 << 24) as f32;
    let mut places = host_memory::zeroed("places", points.rows() * dims)?;
    match given {
        Some(given) => places.iter_mut().zip(given).for_each(|(to, &it)| *to = it),
        None => {
            // The axes beyond the points' own have only noise.
            places.par_iter_mut().enumerate().for_each(|(at, it)| *it = noise(at));
            if settings.start != Start::Random {
                let rows = points.all_rows("points")?;
                let axes = projection::Axes::of(
                    points,
                    &rows,
                    dims.min(points.dims()),
                    settings.metric == Metric::Cosine,
                );
                places.par_chunks_mut(dims).enumerate().for_each_init(
                    Vec::new,
                    |scratch, (row, place)| {
                        axes.along(points, row, scratch)
                            .zip(place)
                            .for_each(|(found, to)| *to = single(found));
                    },
                );
            }
        }
    }
    stretch(&mut places, dims);
    if given.is_none() && settings.start == Start::Spectral && points.rows() > dims + 1 {
        let mut smooth = smoothed(graph, places.clone(), dims)?;
        stretch(&mut smooth, dims);
        places.par_iter_mut().zip(smooth).for_each(|(it, smooth)| *it = smooth + BLEND * *it);
    }
    let len = places.len();
    places
        .par_iter_mut()
        .enumerate()
        .for_each(|(at, it)| *it = flushed(*it + NOISE * noise(at + len)));
    Ok(places)
}

fn stretch(places: &mut [f32], dims: usize) {
    for dim in 0..dims {
        let all = places[dim..].iter().step_by(dims).map(|&it| f64::from(it));
        let [low, high] =
            all.fold([f64::MAX, f64::MIN], |[low, high], it| [low.min(it), high.max(it)]);
        let factor = f64::from(SIDE) / (high - low).max(1e-300);
        places[dim..]
            .iter_mut()
            .step_by(dims)
            .for_each(|it| *it = single((f64::from(*it) - low) * factor));
    }
}

/// Toward the leading eigenvectors of the graph's random walk, by subspace iteration with Chebyshev's polynomials.
fn smoothed(graph: &Memberships, mut current: Vec<f32>, dims: usize) -> Result<Vec<f32>> {
    let degrees = host_memory::collect(
        (0..graph.rows())
            .into_par_iter()
            .map(|row| graph.of(row).iter().map(|it| it.weight).sum::<f32>()),
    );
    let mut previous = host_memory::zeroed("places", current.len())?;
    let work = (graph.edges.len() * dims).max(1);
    for _ in 0..(SMOOTHING_WORK / DEGREE as usize / work).clamp(POLYNOMIALS[0], POLYNOMIALS[1]) {
        orthonormalize(&mut current, dims, &degrees);
        for degree in 0..DEGREE {
            // The eigenvalues from -1 to the cutoff are moved to those from -1 to 1.
            let [twice, before] = if degree == 0 { [1.0, 0.0] } else { [2.0, 1.0] };
            let rows = previous.par_chunks_mut(dims).enumerate().with_min_len(256);
            rows.for_each(|(row, next): (usize, &mut [f32])| {
                for (dim, next) in next.iter_mut().enumerate() {
                    let own = current[row * dims + dim];
                    let sum = graph
                        .of(row)
                        .iter()
                        .map(|it| it.weight * current[it.to as usize * dims + dim])
                        .sum::<f32>();
                    let mean = if degrees[row] > 1e-30 { sum / degrees[row] } else { 0.0 };
                    *next = twice * (2.0 * mean + (1.0 - CUTOFF) * own) / (1.0 + CUTOFF)
                        - before * *next;
                }
            });
            std::mem::swap(&mut current, &mut previous);
        }
    }
    orthonormalize(&mut current, dims, &degrees);
    Ok(current)
}

/// Makes the columns orthogonal to a constant and to each other, and of length 1, where each row counts by its degree.
fn orthonormalize(columns: &mut [f32], dims: usize, degrees: &[f32]) {
    // `None` is the constant. Sums go chunk by chunk, in an order that no number of threads changes.
    let value = |row: &[f32], dim: Option<usize>| dim.map_or(1.0, |it| f64::from(row[it]));
    let product = |columns: &[f32], [a, b]: [Option<usize>; 2]| {
        let of_chunk = |(rows, degrees): (&[f32], &[f32])| {
            rows.chunks(dims)
                .zip(degrees)
                .map(|(row, &it)| value(row, a) * value(row, b) * f64::from(it))
                .sum::<f64>()
        };
        let sums: Vec<_> =
            columns.par_chunks(CHUNK * dims).zip(degrees.par_chunks(CHUNK)).map(of_chunk).collect();
        sums.iter().sum::<f64>()
    };
    let total = product(columns, [None; 2]).max(1e-300);
    for dim in 0..dims {
        for other in [None].into_iter().chain((0..dim).map(Some)) {
            let share =
                product(columns, [Some(dim), other]) / if other.is_some() { 1.0 } else { total };
            columns
                .par_chunks_mut(dims)
                .with_min_len(CHUNK)
                .for_each(|row| row[dim] -= single(share * value(row, other)));
        }
        let length = product(columns, [Some(dim); 2]).sqrt().max(1e-20);
        columns
            .par_chunks_mut(dims)
            .with_min_len(CHUNK)
            .for_each(|row| row[dim] = single(f64::from(row[dim]) / length));
    }
}
