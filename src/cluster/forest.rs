//! The spanning tree of the distinct points, with all that is needed to go back to the rows.

use std::hash::BuildHasher;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::boruvka::{self, Link};
use super::frame::Frame;
use super::reachability::{Density, reaches};
use super::real::{Precision, Real};
use super::search::{self, Marks, Queries, Searcher, Wish};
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

/// For each of the `rows`, the first among them that has the same place.
fn first_copies<T: Real>(frame: &Frame, input: &Points<'_>, rows: &[u32]) -> Vec<u32> {
    const RUN: usize = 256;
    let (hasher, dims, offsets) =
        (foldhash::quality::RandomState::default(), frame.dims(), frame.offsets(input));
    let place = |rows: &[u32]| {
        let mut placed = vec![T::zero(); rows.len() * dims];
        frame.place_rows((input, &offsets), rows, &mut placed);
        placed
    };
    let mut sorted = host_memory::filled((0, 0), rows.len());
    sorted.par_chunks_mut(RUN).zip(rows.par_chunks(RUN)).enumerate().for_each(
        |(run, (outs, rows))| {
            let placed = place(rows);
            for ((out, point), item) in
                outs.iter_mut().zip(placed.chunks_exact(dims)).zip(run * RUN..)
            {
                *out =
                    (hasher.hash_one(bytemuck::cast_slice::<_, u32>(point)), super::number(item));
            }
        },
    );
    sorted.par_sort_unstable();
    let mut firsts = host_memory::collect((0..super::number(rows.len())).into_par_iter());
    let shared = host_memory::shared(&mut firsts);
    sorted.par_chunk_by(|a, b| a.0 == b.0).filter(|run| run.len() > 1).for_each(|run| {
        let mut known: Vec<(Vec<T>, u32)> = Vec::new();
        for &(_, item) in run {
            let own = place(&[rows[item as usize]]);
            match known.iter().find(|it| it.0 == own) {
                Some(&(_, first)) => shared[item as usize].store(first, Relaxed),
                None => known.push((own, item)),
            }
        }
    });
    firsts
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
    let total = rows.iter().map(|&row| weight(row as usize)).sum::<f64>();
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
    fn among(
        device: &Device,
        (input, rows): (&Points<'_>, Vec<u32>),
        weights: Option<&[f64]>,
        frame: &Frame,
    ) -> Result<Self> {
        let weight = |row: usize| weights.map_or(1.0, |weights| weights[row]);
        let firsts = first_copies::<T>(frame, input, &rows);
        let distinct = host::compact(firsts.len(), |item| firsts[item] as usize == item)?;
        let distinct =
            host_memory::collect(distinct.par_iter().map(|&item| rows[host_index(item)]));
        let space = frame.space_of(device, input, &distinct)?;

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
        for (&row, &first) in rows.iter().zip(&firsts).filter(|_| distinct.len() < rows.len()) {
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
        Ok(Self { space, points, weightless, weights: sums })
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
        // A longer list saves searches, which in few dimensions are cheap.
        let listed = if search::prunes(space.dims) { 8 } else { 16 }.min(space.len() - 1);
        let mut searcher =
            Searcher::new(device, &space, reach.metric, density.neighbours().max(listed)).await?;
        let mut monitor = device.monitor(Stage::Searching, space.len() as u64)?;
        let (mut cores, lists) =
            density.measure(&mut searcher, (&space, true), listed, &mut monitor).await?;
        reach.apply_alpha(&frame, &mut cores);
        let mut monitor = device.monitor(Stage::Spanning, space.len() as u64 - 1)?;
        let links =
            boruvka::span(&mut searcher, &space, (&cores, &lists), threads, &mut monitor).await?;
        drop(lists);

        let others = threads.run(|| frame.space_of(device, input, &weightless))?;
        let queries = Queries { space: &others, points: None, wish: &|_| Wish::outsider() };
        let nearest = searcher.collect(Marks::none(), queries, 1, (&mut monitor, 0)).await?;
        searcher.finish().await?;
        others.rows.iter().zip(nearest).for_each(|(&row, hit)| points[row as usize] = hit.point);
        let cores = threads.run(|| host_memory::collect(cores.into_par_iter().map(T::widened)));
        let links = threads.run(|| host_memory::collect(links.into_par_iter().map(Link::convert)));
        Ok(Forest { reach, frame, space: space.into(), points, weightless, weights, cores, links })
    }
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
            let threads = device.threads();
            let rows = threads.run(|| rows_that_count(input, weights, reach))?;
            let (frame, precision) =
                threads.run(|| Frame::around(reach.metric, &[(input, &rows)]))?;
            match precision {
                Precision::Single => {
                    let distinct =
                        || Distinct::<f32>::among(device, (input, rows), weights, &frame);
                    threads.run(distinct)?.span(device, input, frame, reach).await
                }
                Precision::Double => {
                    let distinct =
                        || Distinct::<f64>::among(device, (input, rows), weights, &frame);
                    threads.run(distinct)?.span(device, input, frame, reach).await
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
        let mut edges: Vec<_> = self
            .links
            .par_iter()
            .map(link)
            .chain((0..self.points.len()).into_par_iter().filter_map(copy))
            .collect();
        edges.par_sort_unstable();
        let edge = |(weight, _, [from, to]): (u64, u64, [u32; 2])| Edge {
            from: from.into(),
            to: to.into(),
            weight: self.weight(f64::from_bits(weight)),
        };
        edges.into_par_iter().map(edge).collect()
    }
}
