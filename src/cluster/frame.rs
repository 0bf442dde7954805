//! From the caller's coordinates to the f32 ones that are searched, and from distances there back.

use std::cmp::Reverse;
use std::str::FromStr;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Points, single};
use crate::{Error, Result, host_memory, text};

/// How far apart two points are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Metric {
    /// The length of their difference.
    #[default]
    Euclidean,
    /// One less the cosine of their angle. A zero vector is an error.
    Cosine,
    /// The sum of the absolute differences.
    Manhattan,
}

impl FromStr for Metric {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name.to_lowercase().as_str() {
            "euclidean" | "l2" => Ok(Self::Euclidean),
            "cosine" => Ok(Self::Cosine),
            "manhattan" | "l1" | "cityblock" => Ok(Self::Manhattan),
            _ => Err(Error::Parameter {
                name: "the metric",
                expected: "euclidean, cosine or manhattan".into(),
                given: format!("{name:?}"),
            }),
        }
    }
}

/// The largest coordinate is scaled to below 2^this, which leaves room for later queries far outside.
const TOP_EXPONENT: i32 = 30;
/// A later query's coordinates are cut off here, where squares of 4,096 differences still fit.
const FARTHEST: f32 = (1_u64 << 52) as f32;
/// The most that the largest coordinate may exceed the typical spread by. Beyond it, the squares of
/// the differences between ordinary points would vanish.
const MAX_RANGE: f64 = (1_u128 << 70) as f64;
/// The rows that a column's middle and spread are taken from.
const SAMPLE: usize = 255;

/// A search compares *raw* distances: sums of squared or absolute differences in these coordinates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Frame {
    pub metric: Metric,
    /// Taken off each column. It is zero but for a column of f64 that lies far from the origin,
    /// which would lose its differences in becoming f32.
    pub shifts: Vec<f64>,
    /// A power of two, so it changes no rounding.
    pub scale: f64,
}

impl Frame {
    /// For these rows of these sets of points, which are finite. The first set gives the sample.
    pub fn around(metric: Metric, sets: &[(&Points<'_>, &[u32])]) -> Result<Self> {
        let (points, rows) = sets[0];
        if metric == Metric::Cosine || rows.is_empty() {
            return Ok(Self {
                metric,
                shifts: vec![0.0; points.dims()],
                scale: 2_f64.powi(TOP_EXPONENT),
            });
        }
        let column = |dim: usize| {
            let sample = rows.iter().step_by(rows.len().div_ceil(SAMPLE));
            let mut values: Vec<_> = sample.map(|&row| points.get(row as usize, dim)).collect();
            values.sort_by(f64::total_cmp);
            let tenth = values.len() / 10;
            let (middle, spread) =
                (values[values.len() / 2], values[values.len() - 1 - tenth] - values[tenth]);
            (
                if points.is_double() && middle.abs() > 1024.0 * spread { middle } else { 0.0 },
                spread,
            )
        };
        let (shifts, spreads): (Vec<_>, Vec<_>) =
            (0..points.dims()).into_par_iter().map(column).unzip();
        let extents = sets.par_iter().flat_map(|(points, rows)| {
            rows.par_iter().with_min_len(1024).map(|&row| {
                let values = points.row(row as usize).zip(&shifts);
                (
                    values
                        .map(|(value, shift)| (value - shift).abs())
                        .fold(0.0, f64::max)
                        .to_bits(),
                    Reverse(row),
                )
            })
        });
        let (largest, Reverse(row)) = extents.max().unwrap_or_default();
        let (largest, spread) = (f64::from_bits(largest), spreads.into_iter().fold(0.0, f64::max));
        if !largest.is_finite() || (spread > 0.0 && largest / spread > MAX_RANGE) {
            return Err(Error::Data(format!(
                "{} lies {largest:.1e} out, where most lie within {spread:.1e} of each \
                 other, and f32 cannot hold the squares of both; if that value marks a missing one, make it NaN",
                text::row(row.into())
            )));
        }
        let exponent = if largest > 0.0 {
            i32::from(num_traits::Float::integer_decode(largest).1) + 53
        } else {
            TOP_EXPONENT
        };
        Ok(Self { metric, shifts, scale: 2_f64.powi((TOP_EXPONENT - exponent).min(1000)) })
    }

    pub fn dims(&self) -> usize {
        self.shifts.len()
    }

    /// The coordinates of these rows, one after another.
    pub fn place(&self, points: &Points<'_>, rows: &[u32]) -> Result<Vec<f32>> {
        let mut placed = host_memory::zeroed::<f32>("points", rows.len() * self.dims())?;
        let place = |(out, &row): (&mut [f32], &u32)| {
            let values =
                points.row(row as usize).zip(&self.shifts).map(|(value, shift)| value - shift);
            // Dividing by the largest first keeps the squares in range.
            let (mut largest, mut length) = (1.0, 1.0);
            if self.metric == Metric::Cosine {
                largest = values.clone().map(f64::abs).fold(0.0, f64::max);
                length = values.clone().map(|value| (value / largest).powi(2)).sum::<f64>().sqrt();
            }
            for (out, value) in out.iter_mut().zip(values) {
                // Adding zero makes -0.0 the same point as 0.0.
                *out =
                    single(value / largest / length * self.scale).clamp(-FARTHEST, FARTHEST) + 0.0;
            }
            (largest == 0.0).then_some(row)
        };
        match placed.par_chunks_exact_mut(self.dims()).zip(rows).filter_map(place).min() {
            Some(row) => Err(Error::Data(format!(
                "{} is a zero vector, which has no cosine distance",
                text::row(row.into())
            ))),
            None => Ok(placed),
        }
    }

    /// The distance that a raw one stands for.
    pub fn distance(&self, raw: f64) -> f64 {
        match self.metric {
            Metric::Euclidean => raw.sqrt() / self.scale,
            Metric::Cosine => raw / self.scale / self.scale / 2.0,
            Metric::Manhattan => raw / self.scale,
        }
    }

    /// What a raw distance is multiplied by when the distance is by `factor`.
    pub fn raw_factor(&self, factor: f64) -> f64 {
        if self.metric == Metric::Euclidean { factor * factor } else { factor }
    }
}
