//! An f32 copy of f64 points, and how far its distances can be from theirs.

use rayon::prelude::*;

use super::{FEW_DIMS, Queries};
use crate::cluster::distance::Norm;
use crate::cluster::frame::scale_for;
use crate::cluster::real::Real;
use crate::cluster::space::{self, Space};
use crate::cluster::{number, single};
use crate::random::mix;
use crate::{Result, host_memory};

/// The points that the centre is taken from.
const SAMPLE: usize = 255;
/// Twice the relative error of rounding to f32.
const EPSILON: f64 = f32::EPSILON as f64;
/// Its square is more than the 4,096 terms of a sum can lose by being flushed to zero.
const FLUSHED: f64 = 1.0 / (1_u64 << 56) as f64;

/// From fine coordinates to coarse ones.
pub(super) struct Coarsening {
    centre: Vec<f64>,
    scale: f64,
    norm: Norm,
}

impl Coarsening {
    pub fn of<T: Real>(fine: &Space<T>, norm: Norm) -> Self {
        let median = |dim: usize| {
            let sample = (0..fine.len()).step_by(fine.len().div_ceil(SAMPLE).max(1));
            let mut sample = Vec::from_iter(sample.map(|it| fine.coordinate(it, dim).widened()));
            sample.sort_by(f64::total_cmp);
            sample.get(sample.len() / 2).copied().unwrap_or(0.0)
        };
        let centre: Vec<_> = (0..fine.dims).into_par_iter().map(median).collect();
        let extent = |point: usize| {
            let gaps = fine.point(point).zip(&centre).map(|(at, centre)| at.widened() - centre);
            gaps.map(f64::abs).fold(0.0, f64::max)
        };
        let points = (0..fine.len()).into_par_iter().with_min_len(1024);
        let scale = scale_for::<f32>(points.map(extent).reduce(|| 0.0, f64::max));
        Self { centre, scale, norm }
    }

    /// Cutting a far query off only brings it nearer to every point, which no ceiling forbids.
    fn coordinate<T: Real>(&self, fine: &Space<T>, point: usize, dim: usize) -> f32 {
        single((fine.coordinate(point, dim).widened() - self.centre[dim]) * self.scale)
            .clamp(-f32::FARTHEST, f32::FARTHEST)
    }

    /// A copy of `points`, whose rows are their numbers in `fine`.
    fn copy<T: Real>(&self, fine: &Space<T>, points: Vec<u32>) -> Result<Space<f32>> {
        let coordinate = |at: usize, dim| self.coordinate(fine, points[at] as usize, dim);
        let coordinates = space::leaves(points.len(), fine.dims, coordinate)?;
        Ok(Space { dims: fine.dims, coordinates, rows: points })
    }

    /// All points, in the order that suits a GPU.
    pub fn points<T: Real>(&self, fine: &Space<T>) -> Result<Space<f32>> {
        let mut points = host_memory::collect((0..number(fine.len())).into_par_iter());
        if fine.dims > FEW_DIMS {
            points.par_sort_unstable_by_key(|&point| mix(point));
            // In the order of the fine points' tree, near ones share a block.
            space::levels(fine.len()).for_each(|level| points[level].par_sort_unstable());
        }
        self.copy(fine, points)
    }

    /// The queries at `indices`.
    pub fn queries<T: Real>(
        &self,
        queries: Queries<'_, T>,
        indices: &[usize],
    ) -> Result<Space<f32>> {
        let points = indices.par_iter().map(|&index| number(queries.point(index)));
        self.copy(queries.space, host_memory::collect(points))
    }

    fn root(&self, raw: f64) -> f64 {
        self.norm.root(raw)
    }

    fn raw(&self, distance: f64) -> f64 {
        self.norm.term(distance)
    }

    /// A raw core distance in coarse units. A greater one never becomes less.
    pub fn core<T: Real>(&self, raw: T) -> f32 {
        single(self.raw(self.root(raw.widened()) * self.scale)).min(f32::UNBOUNDED)
    }

    /// What rounding the coordinates can add to a distance from this coarse query, beside a share
    /// of that distance.
    ///
    /// With u = 2^-24, rounding moves the query q by at most u|q|, and a point at the distance d by at
    /// most u(|q| + d). The slack is twice their 2u|q|.
    pub fn slack(&self, query: impl Iterator<Item = f32>) -> f64 {
        let norm = self.root(query.map(|at| self.raw(f64::from(at).abs())).sum());
        2.0 * EPSILON * norm + FLUSHED
    }

    /// No fine raw distance up to `raw` from a query with this slack is greater in coarse
    /// coordinates, in whatever order a GPU sums it. Nor is a core distance up to `raw`.
    ///
    /// A sum of d terms is off by at most (d + 3)u of itself, and the point's own rounding adds 2u.
    /// The margin is over twice that.
    pub fn ceiling<T: Real>(&self, raw: T, slack: f64) -> f32 {
        let margin = 1.0 + (self.centre.len() + 8) as f64 * EPSILON;
        single(self.raw(self.root(raw.widened()) * self.scale + slack) * margin).min(f32::UNBOUNDED)
    }
}
