//! The points that a fitted tree keeps, in either precision.

use rayon::iter::Either;

use super::real::Real;
use super::space::{Order, Space};
use crate::Result;

pub(super) enum Stored {
    Single(Space<f32>),
    Double(Space<f64>),
}

impl From<Space<f32>> for Stored {
    fn from(space: Space<f32>) -> Self {
        Self::Single(space)
    }
}

impl From<Space<f64>> for Stored {
    fn from(space: Space<f64>) -> Self {
        Self::Double(space)
    }
}

impl Stored {
    /// For each point, its row.
    #[inline]
    pub fn rows(&self) -> &[u32] {
        match self {
            Self::Single(space) => &space.rows,
            Self::Double(space) => &space.rows,
        }
    }

    pub fn len(&self) -> usize {
        self.rows().len()
    }

    pub fn dims(&self) -> usize {
        match self {
            Self::Single(space) => space.dims,
            Self::Double(space) => space.dims,
        }
    }

    pub fn point(&self, point: usize) -> impl Iterator<Item = f64> {
        match self {
            Self::Single(space) => Either::Left(space.point(point).map(f64::from)),
            Self::Double(space) => Either::Right(space.point(point)),
        }
    }

    /// A copy of some points, with their rows.
    pub fn select<T: Real>(&self, points: &[usize], order: Order) -> Result<Space<T>> {
        let placed = Vec::from_iter(points.iter().flat_map(|&it| self.point(it)).map(T::rounded));
        let rows = Vec::from_iter(points.iter().map(|&point| self.rows()[point]));
        Space::of_all(&placed, self.dims(), &rows, order)
    }
}
