//! From the caller's coordinates to the f32 ones that are searched, and from distances there back.

use std::str::FromStr;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{Points, to_f32};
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

/// The largest coordinate is scaled to below 2^this. Squares of 4,096 differences then neither
/// overflow, even for later queries far outside, nor vanish.
const TOP_EXPONENT: i32 = 30;
/// No coordinate of a later query may be larger.
const FARTHEST: f32 = (1_u64 << 52) as f32;

/// A search compares *raw* distances: sums of squared or absolute differences in these coordinates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Frame {
    pub metric: Metric,
    /// Taken off each column. It is zero unless the column lies far from the origin, where an f64
    /// would lose its differences in becoming an f32; an f32 loses nothing by it.
    pub shifts: Vec<f64>,
    /// A power of two, so it changes no rounding.
    pub scale: f64,
}

impl Frame {
    /// For these rows of these sets of points, which are finite.
    pub fn around(metric: Metric, sets: &[(&Points<'_>, &[u32])]) -> Self {
        let dims = sets[0].0.dims();
        let empty = || vec![[f64::INFINITY, f64::NEG_INFINITY]; dims];
        let widen = |mut ranges: Vec<[f64; 2]>, other: &mut dyn Iterator<Item = [f64; 2]>| {
            ranges.iter_mut().zip(other).for_each(|(range, other)| {
                *range = [range[0].min(other[0]), range[1].max(other[1])]
            });
            ranges
        };
        if metric == Metric::Cosine {
            return Self { metric, shifts: vec![0.0; dims], scale: 2_f64.powi(TOP_EXPONENT) };
        }
        let ranges = sets.par_iter().flat_map(|(points, rows)| {
            rows.par_iter().with_min_len(1024).fold(empty, |ranges, &row| {
                widen(ranges, &mut points.row(row as usize).map(|it| [it; 2]))
            })
        });
        let ranges = ranges.reduce(empty, |a, b| widen(a, &mut b.into_iter()));
        let shift = |&[low, high]: &[f64; 2]| {
            if low <= high && low.abs() > 1024.0 * (high - low) { low } else { 0.0 }
        };
        let shifts: Vec<_> = ranges.iter().map(shift).collect();
        let ends = ranges
            .iter()
            .zip(&shifts)
            .flat_map(|(range, shift)| range.map(|end| (end - shift).abs()));
        let largest = ends.filter(|end| end.is_finite()).fold(0.0, f64::max);
        let exponent = if largest > 0.0 {
            i32::from(num_traits::Float::integer_decode(largest).1) + 53
        } else {
            TOP_EXPONENT
        };
        Self { metric, shifts, scale: 2_f64.powi((TOP_EXPONENT - exponent).min(1000)) }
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
            // Adding zero makes -0.0 the same point as 0.0.
            out.iter_mut().zip(values).for_each(|(out, value)| {
                *out = to_f32(value / largest / length * self.scale) + 0.0
            });
            match largest {
                0.0 => Some((row, "is a zero vector, which has no cosine distance")),
                _ => out
                    .iter()
                    .any(|it| it.abs() > FARTHEST)
                    .then_some((row, "is millions of times farther out than the fitted points")),
            }
        };
        match placed.par_chunks_exact_mut(self.dims()).zip(rows).filter_map(place).min() {
            Some((row, problem)) => Err(Error::Data(format!(
                "row {} (counted from 0) {problem}",
                text::count(row.into())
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
