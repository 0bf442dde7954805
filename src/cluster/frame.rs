//! From the caller's coordinates to the ones that are searched, and from distances there back.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::real::{Precision, Real};
use super::space::Space;
use super::{Metric, Points, search, single};
use crate::{Device, Error, Result, host_memory, text};

/// The most that a value's distance from the middle may exceed the typical spread by. No measurement
/// has that range, so a value beyond it is a marker.
const MAX_RANGE: f64 = (1_u128 << 70) as f64;
/// Scaled f32 coordinates that are zero or at least this large have differences whose squares f32 holds.
const LEAST_SINGLE: f64 = 1.0 / (1_u64 << 40) as f64;
/// The rows that a column's middle and spread are taken from.
const SAMPLE: usize = 255;

/// The power of two that brings `largest` to just below the top of `T`.
pub(super) fn scale_for<T: Real>(largest: f64) -> f64 {
    let exponent = i32::from(num_traits::Float::integer_decode(largest).1) + 53;
    2_f64.powi(if largest > 0.0 { (T::TOP_EXPONENT - exponent).min(1000) } else { 0 })
}

/// Some finite rows of some points.
pub(super) type Set<'a, 'p> = (&'a Points<'p>, &'a [u32]);

/// The magnitudes of some coordinates.
#[derive(Clone, Copy)]
struct Survey {
    largest: f64,
    /// Of those that are not zero.
    smallest: f64,
    /// Whether f32 holds them all exactly.
    are_single: bool,
}

impl Survey {
    const EMPTY: Self = Self { largest: 0.0, smallest: f64::INFINITY, are_single: true };

    #[inline]
    fn of(value: f64) -> Self {
        let smallest = if value == 0.0 { f64::INFINITY } else { value.abs() };
        Self { largest: value.abs(), smallest, are_single: f64::from(single(value)) == value }
    }

    #[inline]
    fn merge(self, other: Self) -> Self {
        Self {
            largest: if other.largest > self.largest { other.largest } else { self.largest },
            smallest: if other.smallest < self.smallest { other.smallest } else { self.smallest },
            are_single: self.are_single & other.are_single,
        }
    }

    fn allows_single(&self, scale: f64) -> bool {
        self.are_single && self.smallest * scale >= LEAST_SINGLE
    }
}

/// A search compares *raw* distances: sums of squared or absolute differences in these coordinates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Frame {
    pub metric: Metric,
    /// Taken off each column. It is zero but for a column that lies too far out to keep its differences.
    pub shifts: Vec<f64>,
    /// A power of two, so it changes no rounding.
    pub scale: f64,
}

impl Frame {
    /// The frame of these sets, and their precision: single only where f32 holds every coordinate,
    /// and the square of every difference. The first set gives the sample.
    pub fn around(metric: Metric, sets: &[Set<'_, '_>]) -> Result<(Self, Precision)> {
        let (points, has_unit_rows) = (sets[0].0, metric.definition().has_unit_rows);
        let shift = |dim: usize| if has_unit_rows { 0.0 } else { points.origin(dim) };
        let frame = Self { metric, shifts: (0..points.dims()).map(shift).collect(), scale: 1.0 };
        if has_unit_rows {
            let is_single = |&set: &Set<'_, '_>| !set.0.is_double() || frame.survey(set).are_single;
            let (top, precision) = match sets.iter().all(is_single) {
                true => (f32::TOP_EXPONENT, Precision::Single),
                false => (f64::TOP_EXPONENT, Precision::Double),
            };
            return Ok((Self { scale: 2_f64.powi(top), ..frame }, precision));
        }
        let survey = sets.iter().map(|&set| frame.survey(set)).fold(Survey::EMPTY, Survey::merge);
        frame.refuse_markers(sets, survey.largest)?;
        Ok(match scale_for::<f32>(survey.largest) {
            scale if survey.allows_single(scale) => (Self { scale, ..frame }, Precision::Single),
            _ => (Self { scale: scale_for::<f64>(survey.largest), ..frame }, Precision::Double),
        })
    }

    /// Whether later queries lose nothing in f32 that f32 points have kept.
    pub fn allows_single(&self, queries: Set<'_, '_>) -> bool {
        self.metric.definition().has_unit_rows || self.survey(queries).allows_single(self.scale)
    }

    /// What is added to each column of these points, in place of taking off the shift.
    pub fn offsets(&self, points: &Points<'_>) -> Vec<f64> {
        self.shifts.iter().enumerate().map(|(dim, shift)| points.origin(dim) - shift).collect()
    }

    fn survey(&self, (points, rows): Set<'_, '_>) -> Survey {
        let offsets = self.offsets(points);
        let of_row = |&row: &u32| {
            let values = points.row(row as usize).zip(&offsets);
            values
                .map(|(value, offset)| Survey::of(value + offset))
                .fold(Survey::EMPTY, Survey::merge)
        };
        rows.par_iter().with_min_len(1024).map(of_row).reduce(|| Survey::EMPTY, Survey::merge)
    }

    fn refuse_markers(&self, sets: &[Set<'_, '_>], largest: f64) -> Result<()> {
        let (points, rows) = sets[0];
        if rows.is_empty() {
            return Ok(());
        }
        let column = |dim: usize| {
            let sample = rows.iter().step_by(rows.len().div_ceil(SAMPLE));
            let mut values: Vec<_> =
                sample.map(|&row| points.relative(row as usize, dim)).collect();
            values.sort_by(f64::total_cmp);
            let tenth = values.len() / 10;
            (values[values.len() / 2], values[values.len() - 1 - tenth] - values[tenth])
        };
        let (middles, spreads): (Vec<_>, Vec<_>) =
            (0..points.dims()).into_par_iter().map(column).unzip();
        let spread = spreads.into_iter().fold(0.0, f64::max);
        if spread == 0.0 || largest / spread <= MAX_RANGE / 2.0 {
            return Ok(());
        }
        for &(points, rows) in sets {
            let offsets = self.offsets(points);
            let stray = |&row: &u32| {
                let values = points.row(row as usize).zip(&offsets).map(|(at, offset)| at + offset);
                let mut values = values.zip(&middles);
                let (value, _) =
                    values.find(|(at, middle)| (at - *middle).abs() / spread > MAX_RANGE)?;
                Some((row, value))
            };
            if let Some((row, value)) = rows.par_iter().find_map_first(stray) {
                return Err(Error::Data(format!(
                    "{} has the value {value:.1e}, where most rows lie within {spread:.1e} of each \
                     other; if that value marks a missing one, make it NaN",
                    text::row(row.into())
                )));
            }
        }
        Ok(())
    }

    pub fn dims(&self) -> usize {
        self.shifts.len()
    }

    /// Writes a row's coordinates. It returns false for a zero vector, if that has no place.
    #[inline]
    pub fn place_row<T: Real>(
        &self,
        (points, offsets): (&Points<'_>, &[f64]),
        row: usize,
        out: &mut [T],
    ) -> bool {
        let values = points.row(row).zip(offsets).map(|(value, offset)| value + offset);
        // Dividing by the largest first keeps the squares in range.
        let (mut largest, mut length) = (1.0, 1.0);
        if self.metric.definition().has_unit_rows {
            largest = values.clone().map(f64::abs).fold(0.0, f64::max);
            length = values.clone().map(|value| (value / largest).powi(2)).sum::<f64>().sqrt();
        }
        for (out, value) in out.iter_mut().zip(values) {
            let placed = T::rounded(value / largest / length * self.scale);
            // Adding zero makes -0.0 the same point as 0.0.
            *out = placed.clamp(-T::FARTHEST, T::FARTHEST) + T::zero();
        }
        largest != 0.0
    }

    /// The coordinates of these rows, one after another.
    pub fn place<T: Real>(&self, points: &Points<'_>, rows: &[u32]) -> Result<Vec<T>> {
        let mut placed = host_memory::zeroed("points", rows.len() * self.dims())?;
        let offsets = self.offsets(points);
        let place = |(out, &row): (&mut [T], &u32)| {
            (!self.place_row((points, &offsets), row as usize, out)).then_some(row)
        };
        match placed.par_chunks_exact_mut(self.dims()).zip(rows).filter_map(place).min() {
            Some(row) => Err(Error::Data(format!(
                "{} is a zero vector, which has no cosine distance",
                text::row(row.into())
            ))),
            None => Ok(placed),
        }
    }

    /// These rows, ready to be searched, or to search from.
    pub fn space_of<T: Real>(
        &self,
        device: &Device,
        points: &Points<'_>,
        rows: &[u32],
    ) -> Result<Space<T>> {
        let order = search::order_for::<T>(device, self.dims());
        Space::of_all(&self.place(points, rows)?, self.dims(), rows, order)
    }

    /// The distance that a raw one stands for.
    pub fn distance(&self, raw: f64) -> f64 {
        (self.metric.definition().distance)(raw, self.scale)
    }

    /// What a raw distance is multiplied by when the distance is by `factor`.
    pub fn raw_factor(&self, factor: f64) -> f64 {
        (self.metric.definition().raw_factor)(factor)
    }
}
