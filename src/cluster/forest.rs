//! The spanning tree of the distinct points, with all that is needed to go back to the rows.

use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::boruvka::{self, Link};
use super::copies::first_copies;
use super::frame::Frame;
use super::reachability::{Density, reaches};
use super::real::{Precision, Real};
use super::search::{self, Marks, Queries, Searcher, Wish, resident};
use super::space::Space;
use super::stored::Stored;
use super::{Edge, Metric, Points};
use crate::device::Boxed;
use crate::device::tiles::host_index;
use crate::primitives::host;
use crate::{Device, Error, Result, Stage, host_memory, text};

/// In place of a row's point: it has a NaN, or else an infinity.
pub(super) const MISSING: u32 = u32::MAX;
pub(super) const INFINITE: u32 = u32::MAX - 1;

pub(super) const WEIGHTS_ARE_COUNTS: &str =
    "a weight is a number of copies, so divide relative weights by their mean";

/// What decides the tree.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub(super) struct Reach {
    pub metric: Metric,
    pub min_samples: usize,
    pub alpha: f64,
}

impl Reach {
    pub fn check(&self) -> Result<()> {
        Error::require(self.min_samples >= 1, "min_samples", "at least 1", self.min_samples)?;
        let scales = self.alpha == 1.0 || self.metric.definition().raw_factor.is_some();
        Error::require(scales, "alpha", "1 on a sphere", self.alpha)?;
        Error::require(
            (1e-3..=1e3).contains(&self.alpha),
            "alpha",
            "from 0.001 to 1,000",
            self.alpha,
        )
    }

    /// Multiplies raw core distances as [`Forest::cores`] are.
    pub fn apply_alpha<T: Real>(&self, frame: &Frame, cores: &mut [T]) {
        let factor = frame.raw_factor(self.alpha);
        if factor == 1.0 {
            return;
        }
        cores
            .iter_mut()
            .for_each(|core| *core = T::rounded(core.widened() * factor).min(T::UNBOUNDED));
    }
}

/// Identical rows are one point, whose row is the first of them and whose weight is their sum.
pub(super) struct Forest {
    pub reach: Reach,
    pub frame: Frame,
    pub space: Stored,
    /// For each row. One that weighs nothing has its nearest point.
    pub points: Vec<u32>,
    /// The rows that weigh nothing, ascending.
    pub weightless: Vec<u32>,
    /// For each point.
    pub weights: Vec<f64>,
    /// For each point, raw. In place of dividing every distance by alpha, these are multiplied by it,
    /// so that a weight is always one of three numbers and never a rounded product.
    pub cores: Vec<f64>,
    /// In their order.
    pub links: Vec<Link<f64>>,
}

fn check_weights(weights: &[f64], rows: usize) -> Result<()> {
    if weights.len() != rows {
        let [rows, given] = [rows, weights.len()].map(|len| text::count(len as u64));
        return Err(Error::Data(format!("there are {rows} points, but {given} weights")));
    }
    match weights.iter().position(|weight| !(0.0..1e100).contains(weight)) {
        Some(row) => Err(Error::Data(format!(
            "{} has the weight {}, but a weight must be finite and not negative",
            text::row(row as u64),
            weights[row]
        ))),
        None => Ok(()),
    }
}

/// The finite rows that have a weight, if they weigh enough.
fn rows_that_count(input: &Points<'_>, weights: Option<&[f64]>, reach: Reach) -> Result<Vec<u32>> {
    input.check_shape()?;
    weights.map_or(Ok(()), |weights| check_weights(weights, input.rows()))?;
    let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
    let rows = input.finite_rows(|row| weight(row) > 0.0);
    let total =
        weights.map_or(rows.len() as f64, |it| rows.iter().map(|&row| it[row as usize]).sum());
    if reaches(total, reach.min_samples) {
        return Ok(rows);
    }
    let shortage = match weights {
        Some(_) => format!("the finite rows weigh only {}; {WEIGHTS_ARE_COUNTS}", total.abs()),
        None => format!("the number of finite rows is only {}", rows.len()),
    };
    Err(Error::Data(format!("min_samples is {}, but {shortage}", reach.min_samples)))
}

/// The distinct points, with no tree yet. The fields are those of a [`Forest`].
struct Distinct<T> {
    space: Space<T>,
    points: Vec<u32>,
    weightless: Vec<u32>,
    weights: Vec<f64>,
}

impl<T: Real> Distinct<T> {
    async fn among(
        device: &Device,
        (input, rows): (&Points<'_>, Vec<u32>),
        weights: Option<&[f64]>,
        frame: &Frame,
    ) -> Result<Self> {
        let threads = device.threads();
        let firsts = threads.run(|| first_copies::<T>(frame, (input, &rows)));
        let distinct = |firsts: &Vec<u32>| -> Result<_> {
            let items = host::compact(firsts.len(), |item| firsts[item] as usize == item)?;
            Ok(host_memory::collect(items.par_iter().map(|&item| rows[host_index(item)])))
        };
        let distinct = threads.run(|| firsts.as_ref().map(distinct)).transpose()?;
        let space = frame.searched(device, input, distinct.as_ref().unwrap_or(&rows)).await?;
        let firsts = firsts.unwrap_or_default();
        Ok(threads.run(|| Self::of(space, (input, &rows), &firsts, weights)))
    }

    /// `firsts` may be empty if no row is a copy.
    fn of(
        space: Space<T>,
        (input, rows): (&Points<'_>, &[u32]),
        firsts: &[u32],
        weights: Option<&[f64]>,
    ) -> Self {
        let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
        let kind = |row: usize| if input.row(row).any(f64::is_nan) { MISSING } else { INFINITE };
        let mut points: Vec<_> = match rows.len() == input.rows() {
            true => host_memory::filled(0, rows.len()),
            false => (0..input.rows()).into_par_iter().map(kind).collect(),
        };
        let (shared, own_rows) =
            (host_memory::shared(&mut points), space.rows.par_iter().enumerate());
        own_rows
            .for_each(|(point, &row)| shared[row as usize].store(super::number(point), Relaxed));
        let mut sums = host_memory::collect(space.rows.par_iter().map(|&row| weight(row as usize)));
        for (&row, &first) in rows.iter().zip(firsts) {
            let first = rows[first as usize];
            if first != row {
                points[row as usize] = points[first as usize];
                sums[points[row as usize] as usize] += weight(row as usize);
            }
        }
        let weightless = if weights.is_some() {
            input.finite_rows(|row| weight(row) == 0.0)
        } else {
            Vec::new()
        };
        Self { space, points, weightless, weights: sums }
    }

    async fn span(
        self,
        device: &Device,
        input: &Points<'_>,
        frame: Frame,
        reach: Reach,
    ) -> Result<Forest>
    where
        Stored: From<Space<T>>,
    {
        let (Self { space, mut points, weightless, weights }, threads) = (self, device.threads());
        let density = Density { weights: &weights, min_samples: reach.min_samples };
        let on_device = match space.as_single() {
            Some(space) => {
                let (norm, adjust) = (reach.metric.definition().norm, |it: &mut [f32]| {
                    reach.apply_alpha(&frame, it)
                });
                resident::span(device, (space, norm), density, adjust).await?
            }
            None => None,
        };
        let (cores, links) = match on_device {
            Some(found) => threads.run(|| widened(found)),
            None => {
                let found = span_from_host(device, (&space, &frame), density, reach).await?;
                threads.run(|| widened(found))
            }
        };
        if !weightless.is_empty() {
            let others = frame.searched(device, input, &weightless).await?;
            let queries = Queries { space: &others, points: None, wish: &|_| Wish::outsider() };
            let mut searcher = Searcher::new(device, &space, reach.metric, 1).await?;
            let mut monitor = device.monitor(Stage::Searching, others.len() as u64)?;
            let nearest = searcher.collect(Marks::none(), queries, 1, (&mut monitor, 1)).await?;
            searcher.finish().await?;
            others
                .rows
                .iter()
                .zip(nearest)
                .for_each(|(&row, hit)| points[row as usize] = hit.point);
        }
        Ok(Forest { reach, frame, space: space.into(), points, weightless, weights, cores, links })
    }
}

fn widened<T: Real>((cores, links): (Vec<T>, Vec<Link<T>>)) -> (Vec<f64>, Vec<Link<f64>>) {
    let cores = host_memory::collect(cores.into_par_iter().map(T::widened));
    (cores, host_memory::collect(links.into_par_iter().map(Link::convert)))
}

/// The core distances and the edges, by rounds on the host and searches on the device.
async fn span_from_host<T: Real>(
    device: &Device,
    (space, frame): (&Space<T>, &Frame),
    density: Density<'_>,
    reach: Reach,
) -> Result<(Vec<T>, Vec<Link<T>>)> {
    // A longer list saves searches, which in few dimensions are cheap.
    let listed = if search::prunes(space.dims) { 8 } else { 16 }.min(space.len() - 1);
    let mut searcher =
        Searcher::new(device, space, reach.metric, density.neighbours().max(listed)).await?;
    let mut monitor = device.monitor(Stage::Searching, space.len() as u64)?;
    let (mut cores, lists) =
        density.measure(&mut searcher, (space, true), listed, &mut monitor).await?;
    reach.apply_alpha(frame, &mut cores);
    let (mut monitor, threads) =
        (device.monitor(Stage::Spanning, space.len() as u64 - 1)?, device.threads());
    let links =
        boruvka::span(&mut searcher, space, (&cores, &lists), threads, &mut monitor).await?;
    searcher.finish().await.map(|()| (cores, links))
}

impl Forest {
    pub fn grow<'a>(
        device: &'a Device,
        input: &'a Points<'_>,
        weights: Option<&'a [f64]>,
        reach: Reach,
    ) -> Boxed<'a, Result<Self>> {
        Box::pin(async move {
            reach.check()?;
            // The rounds add little to the search for the core distances.
            let sizes = [input.rows(), input.rows() + input.rows() / 8];
            let device = &device.for_job(super::search::effort(
                sizes,
                input.dims(),
                reach.min_samples.max(8),
            ));
            let threads = device.threads();
            let rows = threads.run(|| rows_that_count(input, weights, reach))?;
            let (frame, precision) =
                threads.run(|| Frame::around(reach.metric, &[(input, &rows)]))?;
            match precision {
                Precision::Single => {
                    let distinct = Distinct::<f32>::among(device, (input, rows), weights, &frame);
                    distinct.await?.span(device, input, frame, reach).await
                }
                Precision::Double => {
                    let distinct = Distinct::<f64>::among(device, (input, rows), weights, &frame);
                    distinct.await?.span(device, input, frame, reach).await
                }
            }
        })
    }

    /// The mutual reachability distance that a raw weight stands for.
    pub fn weight(&self, raw: f64) -> f64 {
        self.frame.distance(raw) / self.reach.alpha
    }

    /// A row's point, if it has one.
    pub fn point_of(&self, row: usize) -> Option<usize> {
        Some(self.points[row]).filter(|&point| point < INFINITE).map(|point| point as usize)
    }

    /// The tree over the rows that count. A copy hangs on its first row, at their core distance.
    pub fn edges(&self) -> Vec<Edge> {
        let rows = self.space.rows();
        let copy = |row: usize| {
            let point = self.point_of(row).filter(|&point| rows[point] as usize != row)?;
            let row = super::number(row);
            let edge = (self.cores[point].to_bits(), 0, [rows[point], row]);
            self.weightless.binary_search(&row).is_err().then_some(edge)
        };
        let link = |&Link { weight, distance, points }: &Link<f64>| {
            (weight.to_bits(), distance.to_bits(), points.map(|point| rows[point as usize]))
        };
        let edge = |(weight, _, [from, to]): (u64, u64, [u32; 2])| Edge {
            from: from.into(),
            to: to.into(),
            weight: self.weight(f64::from_bits(weight)),
        };
        // The links are in order already, so each piece of them only has some copies to take in.
        let mut copies: Vec<_> = (0..self.points.len())
            .into_par_iter()
            .filter(|_| rows.len() < self.points.len())
            .filter_map(copy)
            .collect();
        copies.par_sort_unstable();
        let before = |at: usize| match self.links.get(at).map(link) {
            _ if at == 0 => 0,
            Some(first) => copies.partition_point(|&it| it < first),
            None => copies.len(),
        };
        let pieces = Vec::from_iter((0..self.links.len().max(1)).step_by(host::CHUNK).map(|at| {
            let end = at + host::CHUNK;
            (&self.links[at..end.min(self.links.len())], &copies[before(at)..before(end)])
        }));
        let mut edges = host_memory::filled(edge((0, 0, [0; 2])), self.links.len() + copies.len());
        let outs = host::split(&mut edges, pieces.iter().map(|it| it.0.len() + it.1.len()));
        outs.into_par_iter().zip(pieces).for_each(|(out, (links, copies))| {
            let mut all = Vec::from_iter(links.iter().map(link).chain(copies.iter().copied()));
            all.sort();
            out.iter_mut().zip(all).for_each(|(out, it)| *out = edge(it));
        });
        edges
    }
}
