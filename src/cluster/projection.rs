//! Lays points out in the plane, for drawing.

use ndarray::{Array1, Array2, Axis};
use rayon::prelude::*;

use super::Points;

/// The most numbers that the principal components are found from.
const SAMPLE_VALUES: usize = 1 << 22;

impl Points<'_> {
    /// Where to draw each point: at its own coordinates if it has up to two, or else along the first
    /// two principal components. `None` for a point with a NaN or an infinity.
    pub fn in_the_plane(&self) -> Vec<Option<[f64; 2]>> {
        let is_finite = |&row: &usize| (0..self.dims()).all(|dim| self.get(row, dim).is_finite());
        let rows = (0..self.rows()).into_par_iter();
        let finite: Vec<_> = rows.clone().filter(is_finite).collect();
        let axes = match self.dims() > 2 && !finite.is_empty() {
            true => principal_components(self, &finite),
            false => {
                [0, 1].map(|axis| Array1::from_shape_fn(self.dims(), |it| f64::from(it == axis)))
            }
        };
        let along = |row, axis: &Array1<f64>| {
            axis.iter().enumerate().map(|(dim, share)| share * self.get(row, dim)).sum()
        };
        rows.map(|row| is_finite(&row).then(|| axes.each_ref().map(|it| along(row, it)))).collect()
    }
}

/// The two directions in which a sample of the rows varies most, by power iteration.
fn principal_components(points: &Points<'_>, rows: &[usize]) -> [Array1<f64>; 2] {
    let (dims, step) = (points.dims(), (rows.len() * points.dims()).div_ceil(SAMPLE_VALUES));
    let mut sample = Array2::from_shape_fn((rows.len().div_ceil(step), dims), |(at, dim)| {
        points.get(rows[at * step], dim)
    });
    sample -= &sample.mean_axis(Axis(0)).unwrap_or_default();
    sample /= sample.fold(f64::MIN_POSITIVE, |most, it| most.max(it.abs()));
    [1.0, 2.0].map(|start: f64| {
        let mut direction = Array1::from_shape_fn(dims, |dim| (start * (dim + 1) as f64).sin());
        for _ in 0..50 {
            let along = sample.dot(&direction);
            direction.fill(0.0);
            sample
                .rows()
                .into_iter()
                .zip(along)
                .for_each(|(row, along)| direction.scaled_add(along, &row));
            direction /= direction.dot(&direction).sqrt().max(f64::MIN_POSITIVE);
        }
        for mut row in sample.rows_mut() {
            let along = row.dot(&direction);
            row.scaled_add(-along, &direction);
        }
        direction
    })
}
