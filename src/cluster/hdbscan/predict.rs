//! Labels for new points.

use rayon::prelude::*;

use super::Clustering;
use super::condense::ROOT;
use crate::cluster::Points;
use crate::cluster::reachability::Density;
use crate::cluster::real::Real;
use crate::cluster::search::{Marks, Queries, Searcher, Wish};
use crate::cluster::space::{Order, Space};
use crate::cluster::stored::Stored;
use crate::{Device, Result, Stage, host_memory};

/// Where [`Clustering::predict`] puts new points.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Assignment {
    /// For each, as in [`Clustering::labels`].
    pub labels: Vec<i64>,
    /// For each, as in [`Clustering::probabilities`].
    pub probabilities: Vec<f32>,
}

/// How a point joins the hierarchy.
#[derive(Clone, Copy)]
pub(super) struct Arrival {
    pub label: i64,
    pub probability: f32,
    pub outlier_score: f32,
    /// The density at which it leaves.
    pub lambda: f64,
}

impl Clustering {
    /// The label and probability that each new point would get, if it changed nothing else. A
    /// copy of a fitted row gets those of that row.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn predict<'a>(
        &self,
        device: &Device,
        points: impl Into<Points<'a>>,
    ) -> Result<Assignment> {
        crate::device::block_on(self.predict_async(device, points))
    }

    /// The async twin of [`Self::predict`].
    pub async fn predict_async<'a>(
        &self,
        device: &Device,
        points: impl Into<Points<'a>>,
    ) -> Result<Assignment> {
        let input: Points<'_> = points.into();
        let verdict = |(row, arrival): (usize, Option<Arrival>)| match arrival {
            Some(arrival) => (arrival.label, arrival.probability),
            None if input.row(row).any(f64::is_nan) => (Self::MISSING, f32::NAN),
            None => (Self::INFINITE, 0.0),
        };
        let arrivals = self.arrivals(device, &input).await?;
        let (labels, probabilities) = arrivals.into_iter().enumerate().map(verdict).unzip();
        Ok(Assignment { labels, probabilities })
    }

    /// That of a fitted point.
    pub(super) fn arrival_of(&self, point: usize) -> Arrival {
        self.arrival_beside(point, f64::INFINITY)
    }

    /// A new point goes with a fitted one for as long as both stay: at most up to `lambda`.
    fn arrival_beside(&self, point: usize, lambda: f64) -> Arrival {
        let (cluster, stay) = self.condensed.exits[point];
        let (cluster, lambda) = (cluster as usize, stay.min(lambda));
        let is_born = |owner: usize| {
            owner == ROOT || lambda > self.condensed.clusters[owner].birth || lambda == stay
        };
        let (label, probability) = match self.owners[cluster] {
            Some(owner) if is_born(owner) => self.verdict(cluster, lambda),
            _ => (Self::NOISE, 0.0),
        };
        Arrival { label, probability, outlier_score: self.outlier_score(cluster, lambda), lambda }
    }

    /// For each row that is finite.
    pub(super) async fn arrivals(
        &self,
        device: &Device,
        input: &Points<'_>,
    ) -> Result<Vec<Option<Arrival>>> {
        let (forest, threads) = (&*self.forest, device.threads());
        input.check_dims(forest.frame.given_dims())?;
        let sizes = [forest.space.len(), 2 * input.rows()];
        let device = &device.for_job(crate::cluster::search::effort(
            sizes,
            input.dims(),
            forest.reach.min_samples,
        ));
        let rows = threads.run(|| input.finite_rows(|_| true));
        match &forest.space {
            Stored::Double(space) => self.arrivals_in(device, space, input, &rows).await,
            Stored::Single(space) if threads.run(|| forest.frame.allows_single((input, &rows))) => {
                self.arrivals_in(device, space, input, &rows).await
            }
            Stored::Single(space) => {
                let all = Vec::from_iter(0..space.len());
                let space = threads.run(|| forest.space.select::<f64>(&all, Order::Tree))?;
                self.arrivals_in(device, &space, input, &rows).await
            }
        }
    }

    /// `space` has the fitted points, in any order.
    async fn arrivals_in<T: Real>(
        &self,
        device: &Device,
        space: &Space<T>,
        input: &Points<'_>,
        rows: &[u32],
    ) -> Result<Vec<Option<Arrival>>> {
        let (forest, threads) = (&*self.forest, device.threads());
        let fitted = |&row: &u32| forest.points[row as usize] as usize;
        let (fitted_cores, weights) = threads.run(|| {
            let points = || space.rows.par_iter().map(fitted);
            (
                host_memory::collect(points().map(|point| T::rounded(forest.cores[point]))),
                host_memory::collect(points().map(|point| forest.weights[point])),
            )
        });
        let new = threads.run(|| forest.frame.space_of(device, input, rows))?;
        let density = Density { weights: &weights, min_samples: forest.reach.min_samples };
        let mut monitor = device.monitor(Stage::Searching, 2 * new.len() as u64)?;
        let mut searcher =
            Searcher::new(device, space, forest.reach.metric, density.neighbours()).await?;
        let (mut cores, nearest) =
            density.measure(&mut searcher, (&new, false), 1, &mut monitor).await?;
        forest.reach.apply_alpha(&forest.frame, &mut cores);
        let wish = |point: usize| Wish { core: cores[point], ..Wish::outsider() };
        let marks = Marks { cores: Some(&fitted_cores), ..Marks::none() };
        let queries = Queries { space: &new, points: None, wish: &wish };
        let hits = searcher.collect(marks, queries, 1, (&mut monitor, 1)).await?;
        searcher.finish().await?;

        let mut arrivals = vec![None; input.rows()];
        for (point, &row) in new.rows.iter().enumerate() {
            let (hit, nearest) = (hits[point], nearest[point]);
            // Identical rows share their results, whatever other point a copy could reach sooner.
            arrivals[row as usize] = Some(if nearest.distance.widened() == 0.0 {
                self.arrival_of(fitted(&space.rows[nearest.point as usize]))
            } else {
                let weight =
                    hit.distance.greater(cores[point]).greater(fitted_cores[hit.point as usize]);
                let lambda = 1.0 / forest.weight(weight.widened());
                self.arrival_beside(fitted(&space.rows[hit.point as usize]), lambda)
            });
        }
        Ok(arrivals)
    }
}
