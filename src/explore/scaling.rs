//! How far each coordinate of some points spreads, and the points with equal spreads.

use ndarray::Array2;

use crate::cluster::Points;
use crate::{Result, host_memory};

/// A column dominates if it has this share of the variance of all.
const DOMINANT_SHARE: f64 = 0.9;

/// The mean and the standard deviation of each coordinate, over the rows that have all of them.
pub(super) struct Spreads(Vec<[f64; 2]>);

impl Spreads {
    pub fn of(points: &Points<'_>) -> Self {
        let is_whole = |&row: &usize| (0..points.dims()).all(|it| points.get(row, it).is_finite());
        let rows = Vec::from_iter((0..points.rows()).filter(is_whole));
        let (first, count) = (rows.first(), rows.len().max(1) as f64);
        let of_dim = |dim| {
            // Measured from one of the values and in units of the farthest, a constant column has
            // exactly no spread, and no square overflows.
            let origin = first.map_or(0.0, |&row| points.get(row, dim));
            let values = || rows.iter().map(|&row| points.get(row, dim) - origin);
            let unit = values().fold(f64::MIN_POSITIVE, |most, it| most.max(it.abs()));
            let mean = values().map(|it| it / unit).sum::<f64>() / count;
            let variance = values().map(|it| (it / unit - mean).powi(2)).sum::<f64>() / count;
            [origin + mean * unit, variance.sqrt() * unit]
        };
        Self((0..points.dims()).map(of_dim).collect())
    }

    /// The coordinate that all but decides the distances, and its share of the variance.
    pub fn dominant(&self) -> Option<(usize, f64)> {
        let deviations = || self.0.iter().map(|it| it[1]);
        let (dim, most) = deviations().enumerate().max_by(|a, b| a.1.total_cmp(&b.1))?;
        let share = 1.0 / deviations().map(|it| (it / most).powi(2)).sum::<f64>();
        // Beside constant columns alone, standardising would change nothing.
        let has_rivals = deviations().filter(|&it| it > 0.0).count() > 1;
        (has_rivals && share >= DOMINANT_SHARE).then_some((dim, share))
    }

    /// With a mean of 0 and a deviation of 1 in each coordinate that is not constant.
    pub fn standardize(&self, points: &Points<'_>) -> Result<Points<'static>> {
        let shape = (points.rows(), points.dims());
        let cells = host_memory::zeroed("points", shape.0.saturating_mul(shape.1))?;
        let mut cells = Array2::from_shape_vec(shape, cells).expect("the sizes agree");
        for ((row, dim), cell) in cells.indexed_iter_mut() {
            let [mean, deviation] = self.0[dim];
            *cell = (points.get(row, dim) - mean) / if deviation > 0.0 { deviation } else { 1.0 };
        }
        Ok(cells.into())
    }
}
