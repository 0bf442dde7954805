//! Labels for new points, and soft membership.

use ndarray::Array2;
use rayon::prelude::*;

use super::Clustering;
use super::condense::ROOT;
use crate::cluster::search::{self, Hit, Mark, Marks, NONE, Queries, Searcher, UNBOUNDED};
use crate::cluster::space::Space;
use crate::cluster::{Points, number, single};
use crate::{Device, Error, Result, Stage};

/// The points that stand for a cluster in soft membership.
const EXEMPLARS: usize = 16;
const MAX_TOP: usize = 64;

/// Where [`Clustering::predict`] puts new points.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Assignment {
    /// For each, as in [`Clustering::labels`].
    pub labels: Vec<i64>,
    /// For each, as in [`Clustering::probabilities`].
    pub probabilities: Vec<f32>,
}

/// For each row, the few clusters that it is closest to, the closest first.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Membership {
    /// Their labels, or [`Clustering::NOISE`] where there are no more.
    pub clusters: Array2<i64>,
    /// Their shares, which sum to one less the row's outlier score.
    pub shares: Array2<f32>,
}

impl Clustering {
    /// The label and probability that each new point would get, if it changed nothing else.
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
        let (input, forest): (Points<'_>, _) = (points.into(), &*self.forest);
        input.check_dims(forest.space.dims)?;
        let new = device
            .threads()
            .run(|| forest.space_of(device, &input, &input.finite_rows(|_| true)))?;
        let (density, mut monitor) =
            (forest.density(), device.monitor(Stage::Searching, 2 * new.len() as u64)?);
        let k = density.neighbours();
        let mut searcher = Searcher::new(device, &forest.space, forest.reach.metric, k).await?;
        let (mut cores, _) = density.measure(&mut searcher, (&new, false), 0, &mut monitor).await?;
        forest.apply_alpha(&mut cores);
        let mark = |point: usize| Mark::query(UNBOUNDED, cores[point], NONE);
        let (marks, queries) = (
            Marks { cores: Some(&forest.cores), ..Marks::default() },
            Queries { space: &new, points: None, mark: &mark },
        );
        let hits = searcher.collect(marks, queries, 1, (&mut monitor, 1)).await?;
        searcher.finish().await?;

        let apart = |row: usize| {
            if input.row(row).any(f64::is_nan) {
                (Self::MISSING, f32::NAN)
            } else {
                (Self::INFINITE, 0.0)
            }
        };
        let (mut labels, mut probabilities): (Vec<_>, Vec<_>) =
            (0..input.rows()).map(apart).unzip();
        for ((&row, hit), core) in new.rows.iter().zip(hits).zip(cores) {
            // It goes with its nearest point for as long as both stay.
            let (cluster, stay) = self.condensed.exits[hit.point as usize];
            let weight = hit.distance.max(core).max(forest.cores[hit.point as usize]);
            let lambda = stay.min(1.0 / forest.weight(weight));
            let is_born = |owner: usize| {
                owner == ROOT || lambda > self.condensed.clusters[owner].birth || lambda == stay
            };
            (labels[row as usize], probabilities[row as usize]) =
                match self.owners[cluster as usize] {
                    Some(owner) if is_born(owner) => self.verdict(cluster as usize, lambda),
                    _ => (Self::NOISE, 0.0),
                };
        }
        Ok(Assignment { labels, probabilities })
    }

    /// For each fitted row, its `top` closest clusters, from 1 to 64.
    ///
    /// A cluster's share goes by the inverse distance to the nearest of 16 of its points, which are
    /// taken evenly from its denser half. A row's own cluster always comes first.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn membership(&self, device: &Device, top: usize) -> Result<Membership> {
        crate::device::block_on(self.membership_async(device, top))
    }

    /// The async twin of [`Self::membership`].
    pub async fn membership_async(&self, device: &Device, top: usize) -> Result<Membership> {
        Error::require((1..=MAX_TOP).contains(&top), "top", "from 1 to 64", top)?;
        let (forest, space) = (&*self.forest, &self.forest.space);
        let exemplars = device.threads().run(|| self.exemplars(device))?;
        let k = (top * EXEMPLARS).min(exemplars.len());
        let mut closest = vec![(Self::NOISE, 0.0); space.len() * top];
        if k > 0 {
            let mut receive = |range: std::ops::Range<usize>, hits: &[Hit]| {
                let lines = closest[range.start * top..range.end * top]
                    .par_chunks_mut(top)
                    .zip(hits.par_chunks(k));
                lines.zip(range).for_each(|((line, hits), point)| {
                    self.share_out(point, hits, &exemplars, line)
                });
            };
            let mut monitor = device.monitor(Stage::Searching, space.len() as u64)?;
            let mut searcher = Searcher::new(device, &exemplars, forest.reach.metric, k).await?;
            let queries = Queries { space, points: None, mark: &|_| Mark::outsider() };
            searcher.search(Marks::default(), queries, k, (&mut monitor, 1), &mut receive).await?;
            searcher.finish().await?;
        }
        let cell = |(row, place): (usize, usize)| {
            forest.point_of(row).map_or((Self::NOISE, 0.0), |point| closest[point * top + place])
        };
        let shape = (self.labels().len(), top);
        Ok(Membership {
            clusters: Array2::from_shape_fn(shape, |at| cell(at).0),
            shares: Array2::from_shape_fn(shape, |at| cell(at).1),
        })
    }

    fn exemplars(&self, device: &Device) -> Result<Space> {
        let (space, exits) = (&self.forest.space, &self.condensed.exits);
        let choose = |mut points: Vec<usize>| {
            points.sort_by(|&a, &b| exits[b].1.total_cmp(&exits[a].1));
            points.truncate(points.len().div_ceil(2));
            let step = points.len().div_ceil(EXEMPLARS);
            points.into_iter().step_by(step)
        };
        let points: Vec<_> = self.members().into_par_iter().flat_map_iter(choose).collect();
        let placed: Vec<_> = points.iter().flat_map(|&point| space.point(point)).collect();
        let rows: Vec<_> = points.iter().map(|&point| space.rows[point]).collect();
        let all = (0..number(rows.len())).into_par_iter();
        Ok(Space::new(&placed, space.dims, &rows, all, search::order_for(device, space.dims))?.0)
    }

    fn share_out(&self, point: usize, hits: &[Hit], exemplars: &Space, line: &mut [(i64, f32)]) {
        let (forest, row) = (&*self.forest, self.forest.space.rows[point] as usize);
        let distance = |hit: &Hit| forest.frame.distance(hit.distance.into());
        let own = (self.labels()[row], distance(&hits[0]).min(1.0 / self.condensed.exits[point].1));
        let others = hits
            .iter()
            .map(|hit| (self.labels()[exemplars.rows[hit.point as usize] as usize], distance(hit)));
        let mut closest: Vec<(i64, f64)> = Vec::with_capacity(line.len());
        for (label, distance) in [own].into_iter().chain(others).filter(|it| it.0 >= 0) {
            if closest.len() < line.len() && closest.iter().all(|known| known.0 != label) {
                closest.push((label, distance));
            }
        }
        let closeness =
            |distance: f64| if distance > closest[0].1 { closest[0].1 / distance } else { 1.0 };
        let scale = f64::from(1.0 - self.outlier_scores()[row])
            / closest.iter().map(|it| closeness(it.1)).sum::<f64>();
        line.iter_mut().zip(&closest).for_each(|(out, &(label, distance))| {
            *out = (label, single(scale * closeness(distance)))
        });
    }
}
