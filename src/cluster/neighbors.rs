//! Exact nearest neighbours.

use std::collections::HashMap;

use ndarray::Array2;
use rayon::prelude::*;

use super::frame::{Frame, Set};
use super::real::{Precision, Real};
use super::search::{Hit, Marks, NONE, Queries, Searcher, Wish};
use super::space::Space;
use super::{Metric, Points, number, single};
use crate::{Device, Error, Result, Stage, host_memory, text};

const MAX_K: usize = 1024;

/// Finds the exact k nearest neighbours of each point or query.
///
/// Distances are computed from differences: in `f32` if that holds every coordinate, and else in
/// `f64`. Among equally near points the first row wins.
///
/// ```
/// use tilewise::ndarray::array;
/// use tilewise::{Device, NearestNeighbors};
///
/// let points = array![[0.0_f32, 0.0], [3.0, 4.0], [0.0, 1.0]];
/// let found = NearestNeighbors::new(2).of_points(&Device::auto()?, points.view())?;
/// assert_eq!((found.rows.row(0).to_vec(), found.distances.row(0).to_vec()), (vec![2, 1], vec![1.0, 5.0]));
/// # Ok::<(), tilewise::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct NearestNeighbors {
    k: usize,
    metric: Metric,
}

/// A line for each query, with its k neighbours, nearest first.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Neighbors {
    /// Their rows among the points, or [`Neighbors::NONE`].
    pub rows: Array2<u64>,
    /// Their distances, rounded to `f32`, or infinity.
    pub distances: Array2<f32>,
}

impl Neighbors {
    /// The row where there are fewer than k points outside a query's component.
    pub const NONE: u64 = u64::MAX;
}

impl NearestNeighbors {
    /// For `k` from 1 to 1,024, by Euclidean distance.
    pub fn new(k: usize) -> Self {
        Self { k, metric: Metric::Euclidean }
    }

    /// By another distance.
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// For each point, the nearest of the other rows.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn of_points<'a>(
        &self,
        device: &Device,
        points: impl Into<Points<'a>>,
    ) -> Result<Neighbors> {
        crate::device::block_on(self.of_points_async(device, points))
    }

    /// The async twin of [`Self::of_points`].
    pub async fn of_points_async<'a>(
        &self,
        device: &Device,
        points: impl Into<Points<'a>>,
    ) -> Result<Neighbors> {
        let points = points.into();
        self.require_enough(points.rows().saturating_sub(1), "other points")?;
        self.find(device, &points, None, None).await
    }

    /// For each query, the nearest points.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn of_queries<'a, 'q>(
        &self,
        device: &Device,
        points: impl Into<Points<'a>>,
        queries: impl Into<Points<'q>>,
    ) -> Result<Neighbors> {
        crate::device::block_on(self.of_queries_async(device, points, queries))
    }

    /// The async twin of [`Self::of_queries`].
    pub async fn of_queries_async<'a, 'q>(
        &self,
        device: &Device,
        points: impl Into<Points<'a>>,
        queries: impl Into<Points<'q>>,
    ) -> Result<Neighbors> {
        let (points, queries) = (points.into(), queries.into());
        self.require_enough(points.rows(), "points")?;
        self.find(device, &points, Some(&queries), None).await
    }

    /// For each point, the nearest of those whose number in `components` is not its own.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn in_other_components<'a>(
        &self,
        device: &Device,
        points: impl Into<Points<'a>>,
        components: &[u64],
    ) -> Result<Neighbors> {
        crate::device::block_on(self.in_other_components_async(device, points, components))
    }

    /// The async twin of [`Self::in_other_components`].
    pub async fn in_other_components_async<'a>(
        &self,
        device: &Device,
        points: impl Into<Points<'a>>,
        components: &[u64],
    ) -> Result<Neighbors> {
        let points = points.into();
        if components.len() != points.rows() {
            let [rows, given] =
                [points.rows(), components.len()].map(|len| text::count(len as u64));
            return Err(Error::Data(format!(
                "there are {rows} points, but {given} component numbers"
            )));
        }
        self.require_enough(usize::MAX, "points")?;
        self.find(device, &points, None, Some(components)).await
    }

    pub(super) fn require_enough(&self, points: usize, what: &str) -> Result<()> {
        Error::require((1..=MAX_K).contains(&self.k), "k", "from 1 to 1,024", self.k)?;
        match self.k <= points {
            true => Ok(()),
            false => Err(Error::Data(format!(
                "{} neighbours were asked for, but there are only {points} {what}",
                self.k
            ))),
        }
    }

    async fn find(
        &self,
        device: &Device,
        points: &Points<'_>,
        queries: Option<&Points<'_>>,
        components: Option<&[u64]>,
    ) -> Result<Neighbors> {
        let (points, queries) = (&Points::from(points), queries.map(Points::from));
        let sizes = [points.rows(), queries.as_ref().unwrap_or(points).rows()];
        let device = &device.for_job(super::search::effort(sizes, points.dims(), self.k));
        let threads = device.threads();
        let rows = threads.run(|| points.all_rows("points"))?;
        let query_rows =
            threads.run(|| queries.as_ref().map(|it| it.all_rows("queries")).transpose())?;
        let mut sets = vec![(points, &rows[..])];
        if let Some((queries, rows)) = queries.as_ref().zip(query_rows.as_deref()) {
            queries.check_dims(points.dims())?;
            sets.push((queries, rows));
        }
        match threads.run(|| Frame::around(self.metric, &sets))? {
            (frame, Precision::Single) => {
                self.find_in::<f32>(device, &frame, &sets, components).await
            }
            (frame, Precision::Double) => {
                self.find_in::<f64>(device, &frame, &sets, components).await
            }
        }
    }

    /// `sets` has the points, and then any queries.
    async fn find_in<T: Real>(
        &self,
        device: &Device,
        frame: &Frame,
        sets: &[Set<'_, '_>],
        components: Option<&[u64]>,
    ) -> Result<Neighbors> {
        let (k, threads) = (self.k, device.threads());
        let space = frame.searched::<T>(device, sets[0].0, sets[0].1).await?;
        let outside = match sets.get(1) {
            Some(&(queries, rows)) => Some(frame.searched(device, queries, rows).await?),
            None => None,
        };
        let mut numbers = HashMap::<_, _, foldhash::fast::RandomState>::default();
        let components: Option<Vec<u32>> = components.map(|components| {
            let renumber = |(point, &row): (usize, &u32)| {
                *numbers.entry(components[row as usize]).or_insert(number(point))
            };
            space.rows.iter().enumerate().map(renumber).collect()
        });
        let wish = |point: usize| match &components {
            _ if outside.is_some() => Wish::outsider(),
            Some(components) => Wish::nearest_outside(components[point]),
            None => Wish::nearest_outside(number(point)),
        };
        let (marks, from) = (
            Marks { components: components.as_deref(), ..Marks::none() },
            outside.as_ref().unwrap_or(&space),
        );

        let mut monitor = device.monitor(Stage::Searching, from.len() as u64)?;
        let mut searcher = Searcher::new(device, &space, self.metric, k).await?;
        let hits = searcher
            .collect(
                marks,
                Queries { space: from, points: None, wish: &wish },
                k,
                (&mut monitor, 1),
            )
            .await?;
        searcher.finish().await?;

        threads.run(|| Neighbors::of(frame, [&space, from], &hits, k))
    }
}

impl Neighbors {
    pub(super) fn of<T: Real>(
        frame: &Frame,
        [space, from]: [&Space<T>; 2],
        hits: &[Hit<T>],
        k: usize,
    ) -> Result<Self> {
        let mut point_of = vec![0; from.len()];
        from.rows.iter().enumerate().for_each(|(point, &row)| point_of[row as usize] = point);
        let (mut rows, mut distances) = (
            host_memory::zeroed("neighbours", hits.len())?,
            host_memory::zeroed("neighbours", hits.len())?,
        );
        // This returns a distance that f32 cannot hold, if there is one.
        let fill = |((rows, distances), point): ((&mut [u64], &mut [f32]), usize)| {
            for ((row, rounded), &hit) in rows.iter_mut().zip(distances).zip(&hits[point * k..]) {
                (*row, *rounded) = (Self::NONE, f32::INFINITY);
                if hit.point != NONE {
                    let distance = frame.distance(hit.distance.widened());
                    (*row, *rounded) = (space.rows[hit.point as usize].into(), single(distance));
                    if !fits_single(distance) {
                        return Some((from.rows[point], distance));
                    }
                }
            }
            None
        };
        let lines = rows.par_chunks_mut(k).zip(distances.par_chunks_mut(k)).zip(point_of);
        if let Some((row, distance)) = lines.find_map_first(fill) {
            return Err(unfit_distance(row, distance));
        }
        let shape = (from.len(), k);
        Ok(Self {
            rows: Array2::from_shape_vec(shape, rows).expect("each query has k"),
            distances: Array2::from_shape_vec(shape, distances).expect("each query has k"),
        })
    }
}

pub(super) fn fits_single(distance: f64) -> bool {
    single(distance).is_finite() && (single(distance) > 0.0 || distance == 0.0)
}

pub(super) fn unfit_distance(row: u32, distance: f64) -> Error {
    Error::Data(format!(
        "{} has a neighbour at the distance {distance:.1e}, but distances are given as \
                 f32, which holds 1e-45 to 3e38; use another unit, or round the coordinates",
        text::row(row.into())
    ))
}
