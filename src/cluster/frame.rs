//! From the caller's coordinates to the ones that are searched, and from distances there back.

use std::f64::consts::FRAC_PI_2;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::distance::Placing;
use super::real::{Precision, Real};
use super::search::{self, resident};
use super::space::{BLOCK, LEAF, Order, Space};
use super::{Metric, Points, locality, single};
use crate::host_memory::Store;
use crate::random::mix;
use crate::vectors::vectorised;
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

    /// Magnitudes order as their bits do, and a loop over those vectorises.
    #[inline(always)]
    fn of(values: &[f64], offsets: &[f64]) -> Self {
        let (mut largest, mut below_smallest, mut are_single) =
            (0, f64::INFINITY.to_bits() - 1, true);
        for value in values.iter().zip(offsets).map(|(value, offset)| value + offset) {
            largest = largest.max(value.abs().to_bits());
            below_smallest = below_smallest.min(value.abs().to_bits().wrapping_sub(1));
            are_single &= f64::from(single(value)) == value;
        }
        Self {
            largest: f64::from_bits(largest),
            smallest: f64::from_bits(below_smallest + 1),
            are_single,
        }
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
        let (points, placing) = (sets[0].0, metric.definition().placing);
        if let Placing::Sphere(_) = placing {
            let expected = "2, a latitude and a longitude";
            Error::require(
                points.dims() == 2,
                "the number of coordinates on a sphere",
                expected,
                points.dims(),
            )?;
            return Ok((Self { metric, shifts: vec![0.0; 3], scale: 1.0 }, Precision::Double));
        }
        let has_unit_rows = placing == Placing::UnitLength;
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
        self.placing() == Placing::UnitLength || self.survey(queries).allows_single(self.scale)
    }

    /// Whether none of these queries lies so far out that it is cut off in `T`.
    pub fn reaches<T: Real>(&self, queries: Set<'_, '_>) -> bool {
        self.placing() != Placing::AsGiven
            || self.survey(queries).largest * self.scale <= T::FARTHEST.widened()
    }

    fn placing(&self) -> Placing {
        self.metric.definition().placing
    }

    /// The coordinates that a caller gives for a point.
    pub fn given_dims(&self) -> usize {
        if let Placing::Sphere(_) = self.placing() { 2 } else { self.dims() }
    }

    /// What is added to each column of these points, in place of taking off the shift.
    pub fn offsets(&self, points: &Points<'_>) -> Vec<f64> {
        self.shifts.iter().enumerate().map(|(dim, shift)| points.origin(dim) - shift).collect()
    }

    fn survey(&self, (points, rows): Set<'_, '_>) -> Survey {
        let offsets = self.offsets(points);
        let of_rows = |rows: &[u32]| {
            let (mut values, mut all) = (vec![0.0; points.dims()], Survey::EMPTY);
            vectorised!(for &row in rows {
                points.copy_row(row as usize, &mut values);
                all = all.merge(Survey::of(&values, &offsets));
            });
            all
        };
        rows.par_chunks(1024).map(of_rows).reduce(|| Survey::EMPTY, Survey::merge)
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

    /// Writes a row's coordinates, by way of `values`, which are as many. It returns false if the row has no place.
    #[inline(always)]
    fn place_row<T: Real>(
        &self,
        (points, offsets): (&Points<'_>, &[f64]),
        row: usize,
        values: &mut [f64],
        out: &mut [T],
    ) -> bool {
        points.copy_row(row, values);
        values.iter_mut().zip(offsets).for_each(|(value, offset)| *value += offset);
        let mut largest = 1.0;
        if let (Placing::Sphere(right_angle), [x, y, z]) = (self.placing(), &mut *values) {
            // A pole may have been rounded up to f32.
            largest = f64::from(x.abs() <= right_angle * (1.0 + f64::from(f32::EPSILON)));
            // One meridian has one longitude.
            let longitude = libm::remainder(*y, 4.0 * right_angle);
            let longitude = if longitude == -2.0 * right_angle { -longitude } else { longitude };
            let [up, around] =
                [*x, longitude].map(|it| libm::sincos(it * (FRAC_PI_2 / right_angle)));
            [*x, *y, *z] = [up.1 * around.1, up.1 * around.0, up.0];
        } else if self.placing() == Placing::UnitLength {
            // Dividing by the largest first keeps the squares in range.
            largest =
                f64::from_bits(values.iter().fold(0, |most, it| most.max(it.abs().to_bits())));
            values.iter_mut().for_each(|value| *value /= largest);
            let length = values.iter().map(|value| value.powi(2)).sum::<f64>().sqrt();
            values.iter_mut().for_each(|value| *value /= length);
        }
        for (out, value) in out.iter_mut().zip(values) {
            // Adding zero makes -0.0 the same point as 0.0.
            *out = T::rounded(*value * self.scale).clamp(-T::FARTHEST, T::FARTHEST) + T::zero();
        }
        largest != 0.0
    }

    /// Fills `out` with the coordinates of `rows`, one after another. It returns the least that has no place.
    pub fn place_rows<T: Real>(
        &self,
        source: (&Points<'_>, &[f64]),
        rows: &[u32],
        out: &mut [T],
    ) -> Option<u32> {
        let (mut values, mut least) = (vec![0.0; self.dims()], None);
        vectorised!(for (out, &row) in out.chunks_exact_mut(self.dims()).zip(rows) {
            if !self.place_row(source, row as usize, &mut values, out) {
                least = Some(row.min(least.unwrap_or(row)));
            }
        });
        least
    }

    /// The coordinates of these rows, one after another.
    pub fn place<T: Real>(&self, points: &Points<'_>, rows: &[u32]) -> Result<Store<T>> {
        const RUN: usize = 1024;
        let mut placed = host_memory::zeroed_or_mapped("points", rows.len() * self.dims())?;
        let (offsets, runs) = (self.offsets(points), placed.par_chunks_mut(RUN * self.dims()));
        let place = |(out, rows)| self.place_rows((points, &offsets), rows, out);
        self.require_places(runs.zip(rows.par_chunks(RUN)).filter_map(place).min()).map(|()| placed)
    }

    /// These rows, ready to be searched, or to search from.
    pub fn space_of<T: Real>(
        &self,
        device: &Device,
        points: &Points<'_>,
        rows: &[u32],
    ) -> Result<Space<T>> {
        match search::order_for::<T>(device, self.dims()) {
            Order::Tree => {
                Space::of_all(&self.place(points, rows)?, self.dims(), rows, Order::Tree)
            }
            Order::Shuffled => self.shuffled(points, rows.into()),
        }
    }

    /// The same, where a GPU builds the tree if it can.
    pub async fn searched<T: Real>(
        &self,
        device: &Device,
        points: &Points<'_>,
        rows: &[u32],
    ) -> Result<Space<T>> {
        let (threads, dims) = (device.threads(), self.dims());
        if size_of::<T>() == size_of::<f32>() && resident::orders(device, rows.len(), dims) {
            let placed = threads.run(|| self.place::<f32>(points, rows))?;
            if let Some(space) = resident::ordered(device, &placed, rows).await? {
                let space: Box<dyn std::any::Any> = Box::new(space);
                return Ok(*space.downcast().expect("it is of f32"));
            }
        }
        threads.run(|| self.space_of(device, points, rows))
    }

    /// These rows in an order that needs no copy of their coordinates on the way.
    fn shuffled<T: Real>(&self, points: &Points<'_>, mut rows: Vec<u32>) -> Result<Space<T>> {
        rows.par_sort_unstable_by_key(|&row| mix(row));
        let (dims, offsets) = (self.dims(), self.offsets(points));
        locality::bring_together(&mut rows, dims, &|rows, out| {
            self.place_rows((points, &offsets), rows, out);
        });
        let mut coordinates =
            host_memory::zeroed_or_mapped("points", rows.len().next_multiple_of(BLOCK) * dims)?;
        let place = |placed: &mut Vec<T>, (leaf, rows): (&mut [T], &[u32])| {
            let stray = self.place_rows((points, &offsets), rows, placed);
            for (dim, line) in leaf.as_chunks_mut::<LEAF>().0.iter_mut().enumerate() {
                let column = placed.chunks_exact(dims).take(rows.len());
                line.iter_mut().zip(column).for_each(|(out, row)| *out = row[dim]);
            }
            stray
        };
        let leaves = coordinates.par_chunks_mut(LEAF * dims).zip(rows.par_chunks(LEAF));
        self.require_places(
            leaves.map_init(|| vec![T::zero(); LEAF * dims], place).flatten_iter().min(),
        )?;
        Ok(Space { dims, coordinates, rows })
    }

    /// The distance that a raw one stands for.
    pub fn distance(&self, raw: f64) -> f64 {
        (self.metric.definition().distance)(raw, self.scale)
    }

    /// A raw distance that no point within `distance` exceeds.
    pub fn ceiling<T: Real>(&self, distance: f64) -> T {
        let raw = (self.metric.definition().raw)(distance, self.scale) * (1.0 + 1e-6);
        T::rounded(raw.min(T::UNBOUNDED.widened())).successor().min(T::UNBOUNDED)
    }

    /// What a raw distance is multiplied by when the distance is by `factor`, which on a sphere is 1.
    pub fn raw_factor(&self, factor: f64) -> f64 {
        self.metric.definition().raw_factor.map_or(1.0, |it| it(factor))
    }

    /// Fails if there is a `stray` row, which has no place.
    fn require_places(&self, stray: Option<u32>) -> Result<()> {
        let Some(row) = stray.map(|it| text::row(it.into())) else { return Ok(()) };
        Err(Error::Data(match self.placing() {
            Placing::Sphere(right_angle) => format!(
                "{row} has a latitude beyond a pole; a point is a latitude and then a longitude, in {}",
                if right_angle == FRAC_PI_2 { "radians" } else { "degrees" }
            ),
            _ => format!("{row} is a zero vector, which has no cosine distance"),
        }))
    }
}
