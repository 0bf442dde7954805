//! Soft membership: how a point's firmness is shared among the clusters that it is close to.

use ndarray::Array2;
use rayon::prelude::*;

use super::Clustering;
use super::predict::Arrival;
use crate::cluster::real::Real;
use crate::cluster::search::{self, Hit, Marks, Queries, Searcher, Wish};
use crate::cluster::space::Space;
use crate::cluster::stored::Stored;
use crate::cluster::{Points, single};
use crate::{Device, Error, Result, Stage, host_memory};

/// The points that stand for a cluster.
const EXEMPLARS: usize = 16;
const MAX_TOP: usize = 64;
/// The differences that are taken between two chances to cancel.
const DIFFERENCES_AT_ONCE: usize = 1 << 28;

/// For each row, the few clusters that it is closest to, the closest first.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Membership {
    /// Their labels, or [`Clustering::NOISE`] where there are no more.
    pub clusters: Array2<i64>,
    /// Their shares, which sum to one less the row's outlier score.
    pub shares: Array2<f32>,
}

/// Turns distances into shares that sum to `total`, and go by their inverses.
fn share_out(distances: &[f64], total: f32) -> impl Iterator<Item = f32> {
    let least = distances.iter().copied().fold(f64::INFINITY, f64::min);
    let closeness = move |&distance: &f64| if distance > least { least / distance } else { 1.0 };
    let scale = f64::from(total) / distances.iter().map(closeness).sum::<f64>();
    distances.iter().map(move |distance| single(scale * closeness(distance)))
}

impl Clustering {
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
        let sizes = [self.clusters() * EXEMPLARS, self.forest.space.len()];
        let device =
            &device.for_job(search::effort(sizes, self.forest.space.dims(), top * EXEMPLARS));
        let closest = match &self.forest.space {
            Stored::Single(space) => self.closest(device, space, top).await?,
            Stored::Double(space) => self.closest(device, space, top).await?,
        };
        let cell = |(row, index): (usize, usize)| {
            let point = self.forest.point_of(row);
            point.map_or((Self::NOISE, 0.0), |point| closest[point * top + index])
        };
        let shape = (self.labels().len(), top);
        Ok(Membership {
            clusters: Array2::from_shape_fn(shape, |at| cell(at).0),
            shares: Array2::from_shape_fn(shape, |at| cell(at).1),
        })
    }

    /// For each fitted row its share in every cluster, with a column for each label. The shares are
    /// those of [`Self::membership`], but spread over all clusters. The work is the host's.
    pub fn membership_vectors(&self, device: &Device) -> Result<Array2<f32>> {
        self.vectors(device, self.labels().len(), |row, coordinates| {
            let point = self.forest.point_of(row)?;
            coordinates.extend(self.forest.space.point(point));
            Some(self.arrival_of(point))
        })
    }

    /// The same for new points, which join as in [`Self::predict`].
    #[cfg(not(target_arch = "wasm32"))]
    pub fn predict_membership<'a>(
        &self,
        device: &Device,
        points: impl Into<Points<'a>>,
    ) -> Result<Array2<f32>> {
        crate::device::block_on(self.predict_membership_async(device, points))
    }

    /// The async twin of [`Self::predict_membership`].
    pub async fn predict_membership_async<'a>(
        &self,
        device: &Device,
        points: impl Into<Points<'a>>,
    ) -> Result<Array2<f32>> {
        let input: Points<'_> = points.into();
        let arrivals = self.arrivals(device, &input).await?;
        let (frame, offsets) = (&self.forest.frame, self.forest.frame.offsets(&input));
        self.vectors(device, input.rows(), |row, coordinates| {
            let arrival = arrivals[row]?;
            coordinates.resize(frame.dims(), 0.0);
            frame.place_rows((&input, &offsets), &[crate::cluster::number(row)], coordinates);
            Some(arrival)
        })
    }

    /// `describe` gives a row's arrival, if the row is finite, and fills in its coordinates.
    fn vectors(
        &self,
        device: &Device,
        rows: usize,
        describe: impl Fn(usize, &mut Vec<f64>) -> Option<Arrival> + Sync,
    ) -> Result<Array2<f32>> {
        let (forest, clusters, threads) = (&*self.forest, self.clusters(), device.threads());
        let dims = forest.space.dims();
        let coordinates_of = |points: &Vec<usize>| {
            Vec::from_iter(points.iter().flat_map(|&point| forest.space.point(point)))
        };
        let exemplars =
            Vec::from_iter(threads.run(|| self.representatives()).iter().map(coordinates_of));
        let norm = forest.reach.metric.definition().norm;
        let fill = |coordinates: &mut Vec<f64>, (line, row): (&mut [f32], usize)| {
            coordinates.clear();
            let Some(arrival) = describe(row, coordinates) else { return };
            let raw = |other: &[f64]| {
                other.iter().zip(&*coordinates).map(|(a, b)| norm.term(a - b)).sum()
            };
            let nearest = |all: &Vec<f64>| all.chunks(dims).map(raw).fold(f64::MAX, f64::min);
            let mut distances =
                Vec::from_iter(exemplars.iter().map(|all| forest.frame.distance(nearest(all))));
            // A row's own cluster is ahead of the others even where it is only as near.
            if let Ok(own) = usize::try_from(arrival.label) {
                let others = distances.iter().enumerate().filter(|it| it.0 != own);
                let others = others.fold(f64::INFINITY, |least, it| least.min(*it.1));
                distances[own] =
                    distances[own].min(1.0 / arrival.lambda).min(others * (1.0 - 1e-6));
            }
            let shares = share_out(&distances, 1.0 - arrival.outlier_score);
            line.iter_mut().zip(shares).for_each(|(out, share)| *out = share);
        };

        let len = rows.saturating_mul(clusters);
        let mut shares = threads.run(|| host_memory::zeroed("membership vectors", len))?;
        let mut monitor = device.monitor(Stage::Searching, rows as u64)?;
        let width = clusters.max(1);
        let step = DIFFERENCES_AT_ONCE.div_ceil(width.saturating_mul(EXEMPLARS * dims));
        for (lines, first) in shares.chunks_mut(step * width).zip((0..).step_by(step)) {
            let range = first..first + lines.len() / width;
            let lines = lines.par_chunks_mut(width).zip(range.clone());
            threads.run(|| lines.for_each_init(Vec::new, fill));
            monitor.advance(range.len() as u64, None)?;
        }
        Ok(Array2::from_shape_vec((rows, clusters), shares).expect("each row has a line"))
    }

    /// For each cluster, the points that stand for it.
    fn representatives(&self) -> Vec<Vec<usize>> {
        let exits = &self.condensed.exits;
        let choose = |mut points: Vec<usize>| {
            points.sort_by(|&a, &b| exits[b].1.total_cmp(&exits[a].1));
            points.truncate(points.len().div_ceil(2));
            let step = points.len().div_ceil(EXEMPLARS);
            points.into_iter().step_by(step).collect()
        };
        self.members().into_par_iter().map(choose).collect()
    }

    /// For each point, `top` labels with their shares.
    async fn closest<T: Real>(
        &self,
        device: &Device,
        space: &Space<T>,
        top: usize,
    ) -> Result<Vec<(i64, f32)>> {
        let (forest, order) = (&*self.forest, search::order_for::<T>(device, space.dims));
        let exemplars: Space<T> = device
            .threads()
            .run(|| forest.space.select(&self.representatives().concat(), order))?;
        let k = (top * EXEMPLARS).min(exemplars.len());
        let mut closest = vec![(Self::NOISE, 0.0); space.len() * top];
        if k > 0 {
            let mut receive = |range: std::ops::Range<usize>, hits: &[Hit<T>]| {
                let lines = closest[range.start * top..range.end * top]
                    .par_chunks_mut(top)
                    .zip(hits.par_chunks(k));
                lines.zip(range).for_each(|((line, hits), point)| {
                    self.list_closest(point, hits, &exemplars, line)
                });
            };
            let mut monitor = device.monitor(Stage::Searching, space.len() as u64)?;
            let mut searcher = Searcher::new(device, &exemplars, forest.reach.metric, k).await?;
            let queries = Queries { space, points: None, wish: &|_| Wish::outsider() };
            searcher.search(Marks::none(), queries, k, (&mut monitor, 1), &mut receive).await?;
            searcher.finish().await?;
        }
        Ok(closest)
    }

    fn list_closest<T: Real>(
        &self,
        point: usize,
        hits: &[Hit<T>],
        exemplars: &Space<T>,
        line: &mut [(i64, f32)],
    ) {
        let arrival = self.arrival_of(point);
        let distance = |hit: &Hit<T>| self.forest.frame.distance(hit.distance.widened());
        let own = (arrival.label, distance(&hits[0]).min(1.0 / arrival.lambda));
        let others = hits
            .iter()
            .map(|hit| (self.labels()[exemplars.rows[hit.point as usize] as usize], distance(hit)));
        let (mut labels, mut distances) = (Vec::new(), Vec::new());
        for (label, distance) in [own].into_iter().chain(others).filter(|it| it.0 >= 0) {
            if labels.len() < line.len() && !labels.contains(&label) {
                labels.push(label);
                distances.push(distance);
            }
        }
        let shares = labels.into_iter().zip(share_out(&distances, 1.0 - arrival.outlier_score));
        line.iter_mut().zip(shares).for_each(|(out, share)| *out = share);
    }
}
