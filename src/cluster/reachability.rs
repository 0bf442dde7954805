//! Core distances, and the lists of nearest neighbours that come from the same search.

use std::ops::Range;

use rayon::prelude::*;

use super::real::Real;
use super::search::{Hit, Marks, Queries, Searcher, Wish};
use super::space::Space;
use crate::progress::Monitor;
use crate::{Result, host_memory};

/// Whether a sum of weights comes to `count`. One of weights such as 0.1 may be a rounding short.
pub(super) fn reaches(weight: f64, count: usize) -> bool {
    weight >= count as f64 * (1.0 - 1e-12)
}

/// The rule for a core distance: the least within which the weights reach `min_samples`.
#[derive(Clone, Copy)]
pub(super) struct Density<'a> {
    /// Of the points that are searched.
    pub weights: &'a [f64],
    pub min_samples: usize,
}

impl Density<'_> {
    /// The neighbours that are enough for any query: as many as the lightest points would take.
    pub fn neighbours(&self) -> usize {
        let mut light: Vec<_> =
            self.weights.iter().copied().filter(|&weight| weight < 1.0).collect();
        light.sort_unstable_by(f64::total_cmp);
        let mut sum = 0.0;
        let lightest = light.into_iter().chain(std::iter::repeat(1.0)).take(self.weights.len());
        let short = lightest.take_while(|weight| {
            sum += weight;
            !reaches(sum, self.min_samples)
        });
        (short.count() + 1).min(self.weights.len())
    }

    pub fn has_whole_weights(&self) -> bool {
        self.weights.par_iter().with_min_len(1 << 14).all(|&it| it == 1.0 || it.fract() == 0.0)
    }

    /// The raw core distance of a query of this weight, if its hits reach that far.
    fn core<T: Real>(&self, mut weight: f64, hits: &[Hit<T>], are_all: bool) -> Option<T> {
        let mut distance = T::zero();
        for hit in hits {
            if reaches(weight, self.min_samples) {
                break;
            }
            (weight, distance) = (weight + self.weights[hit.point as usize], hit.distance);
        }
        (reaches(weight, self.min_samples) || are_all).then_some(distance)
    }

    /// The core distance of each point of `from`, and its `listed` nearest neighbours. If `are_own`
    /// they are the searched points, and else each weighs 1.
    pub async fn measure<T: Real>(
        &self,
        searcher: &mut Searcher<'_, T>,
        (from, are_own): (&Space<T>, bool),
        listed: usize,
        monitor: &mut Monitor,
    ) -> Result<(Vec<T>, Vec<Hit<T>>)> {
        let others = self.weights.len() - usize::from(are_own);
        let wish = |point: usize| match are_own {
            true => Wish::nearest_outside(super::number(point)),
            false => Wish::outsider(),
        };
        let weight = |point: usize| if are_own { self.weights[point] } else { 1.0 };
        let (mut cores, mut lists) =
            (vec![T::zero(); from.len()], host_memory::zeroed("neighbours", from.len() * listed)?);
        let mut k = (self.min_samples - 1).max(listed).max(1).min(others);
        let mut receive = |range: Range<usize>, hits: &[Hit<T>]| {
            let each =
                cores[range.clone()].par_iter_mut().zip(range.clone()).zip(hits.par_chunks(k));
            each.for_each(|((core, point), hits)| {
                *core = self.core(weight(point), hits, k == others).unwrap_or(T::nan())
            });
            let lists =
                lists[range.start * listed..range.end * listed].par_chunks_mut(listed.max(1));
            lists
                .zip(hits.par_chunks(k))
                .for_each(|(list, hits)| list.copy_from_slice(&hits[..listed]));
        };
        let queries = Queries { space: from, points: None, wish: &wish };
        searcher.search(Marks::none(), queries, k, (monitor, 1), &mut receive).await?;

        // Light neighbours can leave a point short.
        loop {
            let short: Vec<_> = (0..)
                .zip(&cores)
                .filter(|(_, core)| core.is_nan())
                .map(|(point, _)| point)
                .collect();
            if short.is_empty() {
                return Ok((cores, lists));
            }
            k = (4 * k).min(self.neighbours()).max(k + 1).min(others);
            let mut receive = |range: Range<usize>, hits: &[Hit<T>]| {
                for (&point, hits) in short[range].iter().zip(hits.chunks(k)) {
                    cores[point as usize] =
                        self.core(weight(point as usize), hits, k == others).unwrap_or(T::nan());
                }
            };
            searcher
                .search(
                    Marks::none(),
                    Queries { points: Some(&short), ..queries },
                    k,
                    (monitor, 0),
                    &mut receive,
                )
                .await?;
        }
    }
}
