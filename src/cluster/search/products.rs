//! On the host, products discard most leaves for most queries, at a third of the cost of their distances.
//!
//! With the centre c, a query q and a point p have |q - p|^2 / 2 = |q - c|^2 / 2 + |p - c|^2 / 2 + (q - c).c - (q - c).p.
//! With u the rounding of the type and d dimensions, the last product is off by at most (d + 2)u|q - c||p|, where
//! |p| <= |p - c| + |c|. The other sums, the centring and the exact distance add less than (5d + 16)u of the same
//! terms. So a margin of (8d + 32)u on each discards no pair that its exact distance would keep.

use rayon::prelude::*;

use crate::cluster::real::Real;
use crate::cluster::space::{LEAF, Space};
use crate::vectors::{self, vectorised};

/// The points that the centre is taken from.
const SAMPLE: usize = 255;

pub(super) struct Products<T> {
    centre: Vec<T>,
    margin: f64,
    /// Half of each point's squared distance from the centre, less the margin.
    costs: Vec<[T; LEAF]>,
}

/// A query less the centre.
pub(super) struct Centred<T> {
    coordinates: Vec<T>,
    /// What a product less a cost is at least, for a point at the distance zero.
    bar: f64,
}

impl<T> Centred<T> {
    pub fn empty() -> Self {
        Self { coordinates: Vec::new(), bar: 0.0 }
    }
}

impl<T: Real> Products<T> {
    pub fn of(space: &Space<T>) -> Self {
        let median = |dim: usize| {
            let points = (0..space.len()).step_by(space.len().div_ceil(SAMPLE).max(1));
            let mut sample = Vec::from_iter(points.map(|point| space.coordinate(point, dim)));
            sample.sort_by(|a, b| a.total_order(*b));
            sample.get(sample.len() / 2).copied().unwrap_or(T::zero())
        };
        let centre: Vec<_> = (0..space.dims).into_par_iter().map(median).collect();
        let margin = (4 * space.dims + 16) as f64 * T::epsilon().widened();
        let of_leaf = |leaf: &[T]| {
            let mut norms = [0.0; LEAF];
            for (line, centre) in leaf.as_chunks::<LEAF>().0.iter().zip(&centre) {
                (0..LEAF)
                    .for_each(|it| norms[it] += (line[it].widened() - centre.widened()).powi(2));
            }
            norms.map(|norm| T::rounded(norm / 2.0 * (1.0 - 2.0 * margin)))
        };
        Self {
            costs: space.coordinates.par_chunks(LEAF * space.dims).map(of_leaf).collect(),
            centre,
            margin,
        }
    }

    pub fn centred(&self, query: &[T]) -> Centred<T> {
        let coordinates =
            Vec::from_iter(query.iter().zip(&self.centre).map(|(&at, &centre)| at - centre));
        let dot =
            |a: &[T], b: &[T]| a.iter().zip(b).map(|(a, b)| a.widened() * b.widened()).sum::<f64>();
        let (own, centre) = (dot(&coordinates, &coordinates), dot(&self.centre, &self.centre));
        // The last term is more than products that are too small for the type can lose.
        let slack =
            self.margin * (own + own.sqrt() * centre.sqrt()) + T::min_positive_value().widened();
        Centred { bar: own / 2.0 + dot(&coordinates, &self.centre) - slack, coordinates }
    }

    /// Keeps those of the `chosen` queries that may have a point of `leaf` within their raw reach.
    pub fn sift<'q>(
        &self,
        space: &Space<T>,
        leaf: usize,
        chosen: &mut Vec<usize>,
        query: impl Fn(usize) -> (&'q Centred<T>, T),
    ) {
        // So many queries' sums fill half of the registers.
        match (vectors::register_bytes() / size_of::<[T; LEAF]>(), vectors::has_fused_products()) {
            (16.., true) => self.sift_by::<8, true>(space, leaf, chosen, query),
            (8.., true) => self.sift_by::<4, true>(space, leaf, chosen, query),
            (4.., true) => self.sift_by::<2, true>(space, leaf, chosen, query),
            (_, true) => self.sift_by::<1, true>(space, leaf, chosen, query),
            (_, false) => self.sift_by::<1, false>(space, leaf, chosen, query),
        }
    }

    fn sift_by<'q, const TOGETHER: usize, const FUSED: bool>(
        &self,
        space: &Space<T>,
        leaf: usize,
        chosen: &mut Vec<usize>,
        query: impl Fn(usize) -> (&'q Centred<T>, T),
    ) {
        let (Some(costs), mut kept) = (self.costs.get(leaf), 0) else { return chosen.clear() };
        let lines = &space.coordinates.as_chunks::<LEAF>().0[leaf * space.dims..][..space.dims];
        vectorised!(for first in (0..chosen.len()).step_by(TOGETHER) {
            let own: [_; TOGETHER] =
                std::array::from_fn(|it| chosen[(first + it).min(chosen.len() - 1)]);
            let rows = own.map(|it| &query(it).0.coordinates[..lines.len()]);
            let sums = products::<T, TOGETHER, FUSED>(lines, rows);
            for (at, sums) in own.into_iter().zip(&sums).take(chosen.len() - first) {
                let (Centred { bar, .. }, reach) = query(at);
                let bar = T::rounded(bar - reach.widened() * (0.5 + self.margin));
                if (0..LEAF).fold(false, |any, it| any | (sums[it] - costs[it] >= bar)) {
                    (chosen[kept], kept) = (at, kept + 1);
                }
            }
        });
        chosen.truncate(kept);
    }
}

#[inline(always)]
fn products<T: Real, const TOGETHER: usize, const FUSED: bool>(
    lines: &[[T; LEAF]],
    rows: [&[T]; TOGETHER],
) -> [[T; LEAF]; TOGETHER] {
    let mut sums = [[T::zero(); LEAF]; TOGETHER];
    for (dim, &line) in lines.iter().enumerate() {
        // These are written out, since a variable index would take the sums out of their registers.
        macro_rules! each {
            ($($at:literal)*) => {$(
                if $at < TOGETHER {
                    add_line::<T, FUSED>(&mut sums[$at % TOGETHER], &line, rows[$at % TOGETHER][dim]);
                }
            )*};
        }
        each!(0 1 2 3 4 5 6 7);
    }
    sums
}

#[inline(always)]
fn add_line<T: Real, const FUSED: bool>(sums: &mut [T; LEAF], line: &[T; LEAF], at: T) {
    for index in 0..LEAF {
        sums[index] = if FUSED {
            line[index].mul_add(at, sums[index])
        } else {
            sums[index] + line[index] * at
        };
    }
}
