//! Points that are prepared once, and then answer many batches of queries.

use std::fmt;
use std::ops::Range;

use rayon::prelude::*;

use super::frame::Frame;
use super::neighbors::{fits_single, unfit_distance};
use super::real::{Precision, Real};
use super::search::{Hit, Marks, NONE, Prepared, Queries, Searcher, Wish};
use super::space::{BLOCK, Order, Space};
use super::{Metric, NearestNeighbors, Neighbors, Points, number, single};
use crate::device::Boxed;
use crate::device::tiles::host_index;
use crate::primitives::host;
use crate::{Device, Error, Result, Stage, host_memory};

/// The lists that an index is first prepared for, and what they grow by for a query that fills its own.
const FIRST_K: usize = 32;
const GROWTH: usize = 8;
/// The host takes longer lists.
const MOST_ON_GPU: usize = 2048;

/// Exact neighbours among points that stay on the device between calls, as far as its budget holds them.
///
/// ```
/// use tilewise::cluster::Metric;
/// use tilewise::ndarray::array;
/// use tilewise::{Device, NeighborIndex};
///
/// let points = array![[0.0_f32, 0.0], [3.0, 4.0], [0.0, 1.0]];
/// let mut index = NeighborIndex::new(&Device::auto()?, points.view(), Metric::Euclidean)?;
/// assert_eq!(index.nearest(array![[3.0_f32, 3.0]].view(), 1)?.rows, array![[1]]);
/// assert_eq!(index.within(array![[0.0_f32, 2.0]].view(), 2.0)?.of(0).0, [2, 0]);
/// # Ok::<(), tilewise::Error>(())
/// ```
pub struct NeighborIndex {
    device: Device,
    frame: Frame,
    /// It has the first if f32 holds the points. It gets the second too once f32 fails to hold a query.
    single: Option<Searched<f32>>,
    double: Option<Searched<f64>>,
}

/// For each query, all points within some radius, nearest first.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Neighborhoods {
    /// Where each query's neighbours start in the other two, and then how many there are in all.
    pub starts: Vec<u64>,
    /// Their rows among the points.
    pub rows: Vec<u64>,
    /// Their distances, rounded to `f32`.
    pub distances: Vec<f32>,
}

impl Neighborhoods {
    /// The rows and distances of one query. It panics if there is no such one.
    pub fn of(&self, query: usize) -> (&[u64], &[f32]) {
        let own = host_index(self.starts[query])..host_index(self.starts[query + 1]);
        (&self.rows[own.clone()], &self.distances[own])
    }
}

struct Searched<T> {
    space: Space<T>,
    /// With the longest lists that it is for. A call that fails leaves none.
    prepared: Option<(Prepared<T>, usize)>,
}

/// A batch of queries, which all have finite coordinates.
#[derive(Clone, Copy)]
struct Asked<'a> {
    device: &'a Device,
    frame: &'a Frame,
    queries: &'a Points<'a>,
    rows: &'a [u32],
}

/// Evaluates `$work` with the queries, and with the points in the precision that those need.
macro_rules! ask {
    ($index:ident, $queries:ident, |$points:ident, $asked:ident| $work:expr) => {
        Box::pin(async move {
            let queries = Points::from(&$queries);
            let (rows, is_single) = $index.admit(&queries)?;
            let $asked = Asked {
                device: &$index.device,
                frame: &$index.frame,
                queries: &queries,
                rows: &rows,
            };
            match ($index.single.as_mut().filter(|_| is_single), $index.double.as_mut()) {
                (Some($points), _) => $work.await,
                (None, Some($points)) => $work.await,
                (None, None) => unreachable!("queries are admitted in a precision that it has"),
            }
        }) as Boxed<'_, _>
    };
}

impl NeighborIndex {
    /// Of points that are all finite. It keeps a copy of them.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn new<'a>(device: &Device, points: impl Into<Points<'a>>, metric: Metric) -> Result<Self> {
        crate::device::block_on(Self::new_async(device, points, metric))
    }

    /// The async twin of [`Self::new`].
    pub async fn new_async<'a>(
        device: &Device,
        points: impl Into<Points<'a>>,
        metric: Metric,
    ) -> Result<Self> {
        let (points, threads) = (points.into(), device.threads());
        // It is taken to get as many queries as it has points.
        let device =
            &device.for_job(super::search::effort([points.rows(); 2], points.dims(), FIRST_K));
        Error::require(points.rows() > 0, "the number of points", "at least 1", 0)?;
        let rows = threads.run(|| points.all_rows("points"))?;
        let (frame, precision) = threads.run(|| Frame::around(metric, &[(&points, &rows)]))?;
        let mut index = Self { device: device.clone(), frame, single: None, double: None };
        let asked =
            Asked { device, frame: &index.frame, queries: &Points::from(&points), rows: &rows };
        match precision {
            Precision::Single => index.single = Some(Searched::new(asked).await?),
            Precision::Double => index.double = Some(Searched::new(asked).await?),
        }
        Ok(index)
    }

    /// The number of points.
    pub fn rows(&self) -> usize {
        let single = self.single.as_ref().map(|it| it.space.len());
        single.or(self.double.as_ref().map(|it| it.space.len())).unwrap_or(0)
    }

    /// Reports later calls to `device`'s callback, if that is the same device with another one.
    pub fn report_to(&mut self, device: &Device) -> Result<()> {
        let handle = device.handle_to(&self.device);
        Error::require(handle.is_some(), "the device", "that of the index", device)?;
        self.device = handle.unwrap_or_else(|| self.device.clone());
        Ok(())
    }

    /// For each query, its `k` nearest points, from 1 to 1,024.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn nearest<'a>(&mut self, queries: impl Into<Points<'a>>, k: usize) -> Result<Neighbors> {
        crate::device::block_on(self.nearest_async(queries, k))
    }

    /// The async twin of [`Self::nearest`].
    pub async fn nearest_async<'a>(
        &mut self,
        queries: impl Into<Points<'a>>,
        k: usize,
    ) -> Result<Neighbors> {
        NearestNeighbors::new(k).require_enough(self.rows(), "points")?;
        let queries = queries.into();
        (ask!(self, queries, |points, asked| points.nearest(asked, k))).await
    }

    /// For each query, all points that are at most `radius` away.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn within<'a>(
        &mut self,
        queries: impl Into<Points<'a>>,
        radius: f64,
    ) -> Result<Neighborhoods> {
        crate::device::block_on(self.within_async(queries, radius))
    }

    /// The async twin of [`Self::within`].
    pub async fn within_async<'a>(
        &mut self,
        queries: impl Into<Points<'a>>,
        radius: f64,
    ) -> Result<Neighborhoods> {
        Error::require(radius >= 0.0, "the radius", "at least 0", radius)?;
        let queries = queries.into();
        (ask!(self, queries, |points, asked| points.within(asked, radius))).await
    }

    /// The queries' rows, and whether they are searched in f32. If not, it has the points in f64 afterwards.
    fn admit(&mut self, queries: &Points<'_>) -> Result<(Vec<u32>, bool)> {
        let Self { device, frame, single, double } = self;
        queries.check_dims(frame.given_dims())?;
        device.threads().run(|| {
            let rows = queries.all_rows("queries")?;
            let set = (queries, &rows[..]);
            if single.is_some() && frame.allows_single(set) && frame.reaches::<f32>(set) {
                return Ok((rows, true));
            } else if !frame.reaches::<f64>(set) {
                return Err(Error::Data(
                    "a query lies more than 10^53 times as far out as any point".into(),
                ));
            }
            if let (Some(Searched { space, .. }), None) = (&*single, &*double) {
                let value =
                    |at: usize| f64::from(space.coordinate(at / space.dims, at % space.dims));
                host_memory::ensure_room(8 * space.coordinates.len() as u64, "points")?;
                let placed =
                    host_memory::collect((0..space.len() * space.dims).into_par_iter().map(value));
                let space = Space::of_all(&placed, space.dims, &space.rows, Order::Tree)?;
                *double = Some(Searched { space, prepared: None });
            }
            Ok((rows, false))
        })
    }
}

impl fmt::Debug for NeighborIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "NeighborIndex({} points, {:?})", self.rows(), self.frame.metric)
    }
}

/// Points that never change need their marks only once.
fn lasting_marks<T: Real>() -> Marks<'static, T> {
    Marks { edition: Some(0), ..Marks::none() }
}

impl Asked<'_> {
    fn space<T: Real>(self) -> Result<Space<T>> {
        self.device.threads().run(|| self.frame.space_of(self.device, self.queries, self.rows))
    }
}

impl<T: Real> Searched<T> {
    async fn new(points: Asked<'_>) -> Result<Self> {
        let space = points.space()?;
        let k = FIRST_K.min(space.len());
        let searcher = Searcher::new(points.device, &space, points.frame.metric, k).await?;
        Ok(Self { prepared: Some((searcher.suspend().await?, k)), space })
    }

    /// Hands `receive` the hits of the `queries`, and advances by `units` for each.
    async fn search(
        &mut self,
        asked: Asked<'_>,
        (queries, k): (Queries<'_, T>, usize),
        progress: (&mut crate::progress::Monitor, u64),
        receive: super::search::Receiver<'_, T>,
    ) -> Result<()> {
        let Asked { device, frame, .. } = asked;
        // A block of queries has its lists in one buffer.
        let most = MOST_ON_GPU.min(host_index(device.limits().buffer_bytes) / (32 * BLOCK));
        if device.gpu().is_some() && k > most {
            let host = device.host_beside();
            let mut searcher = Searcher::new(&host, &self.space, frame.metric, k).await?;
            searcher.search(lasting_marks(), queries, k, progress, receive).await?;
            return searcher.finish().await;
        }
        let (mut searcher, longest) = match self.prepared.take().filter(|it| it.1 >= k) {
            Some((prepared, longest)) => {
                (Searcher::resume(device, &self.space, prepared).await?, longest)
            }
            None => (Searcher::new(device, &self.space, frame.metric, k).await?, k),
        };
        searcher.search(lasting_marks(), queries, k, progress, receive).await?;
        self.prepared = Some((searcher.suspend().await?, longest));
        Ok(())
    }

    async fn nearest(&mut self, asked: Asked<'_>, k: usize) -> Result<Neighbors> {
        let (from, threads) = (asked.space::<T>()?, asked.device.threads());
        let mut hits = threads.run(|| host_memory::zeroed("neighbours", from.len() * k))?;
        let mut receive = |range: Range<usize>, found: &[Hit<T>]| {
            host_memory::copy(&mut hits[range.start * k..range.end * k], found, threads);
        };
        let mut monitor = asked.device.monitor(Stage::Searching, from.len() as u64)?;
        let queries = Queries { space: &from, points: None, wish: &|_| Wish::outsider() };
        self.search(asked, (queries, k), (&mut monitor, 1), &mut receive).await?;
        threads.run(|| Neighbors::of(asked.frame, [&self.space, &from], &hits, k))
    }

    /// Asks for the nearest within a bound, and again for more of them if a query fills its list.
    async fn within(&mut self, asked: Asked<'_>, radius: f64) -> Result<Neighborhoods> {
        let (from, frame, len) = (asked.space::<T>()?, asked.frame, self.space.len());
        let wish = |_| Wish { bound: frame.ceiling(radius), ..Wish::outsider() };
        let is_within =
            |hit: &Hit<T>| hit.point != NONE && frame.distance(hit.distance.widened()) <= radius;
        let mut monitor = asked.device.monitor(Stage::Searching, from.len() as u64)?;
        let (mut lists, mut open) =
            (vec![Vec::new(); from.len()], Vec::from_iter(0..number(from.len())));
        let (mut k, mut units, mut room) = (FIRST_K.min(len), 1, Ok(()));
        while !open.is_empty() {
            let mut full = Vec::new();
            let mut receive = |range: Range<usize>, found: &[Hit<T>]| {
                for (&point, hits) in open[range].iter().zip(found.chunks(k)) {
                    let hits = &hits[..hits.partition_point(is_within)];
                    if hits.len() == k && k < len {
                        full.push(point);
                    } else if room.is_ok() {
                        room = host_memory::ensure_room(size_of_val(hits) as u64, "neighbours");
                        lists[from.rows[point as usize] as usize] = hits.to_vec();
                    }
                }
            };
            let queries = Queries { space: &from, points: Some(&open), wish: &wish };
            self.search(asked, (queries, k), (&mut monitor, units), &mut receive).await?;
            std::mem::replace(&mut room, Ok(()))?;
            (open, k, units) = (full, len.min(GROWTH * k), 0);
        }
        asked.device.threads().run(|| Neighborhoods::of_lists(frame, &self.space, &lists))
    }
}

impl Neighborhoods {
    fn of_lists<T: Real>(frame: &Frame, space: &Space<T>, lists: &[Vec<Hit<T>>]) -> Result<Self> {
        let starts = host::scan(lists.iter().map(|it| it.len() as u64));
        let (len, lens) = (host_index(starts[lists.len()]), || lists.iter().map(Vec::len));
        let mut rows = host_memory::zeroed("neighbours", len)?;
        let mut distances = host_memory::zeroed("neighbours", len)?;
        let outs =
            host::split(&mut rows, lens()).into_par_iter().zip(host::split(&mut distances, lens()));
        outs.zip(lists).enumerate().try_for_each(|(query, ((rows, distances), hits))| {
            for ((row, rounded), hit) in rows.iter_mut().zip(distances).zip(hits) {
                let distance = frame.distance(hit.distance.widened());
                if !fits_single(distance) {
                    return Err(unfit_distance(number(query), distance));
                }
                (*row, *rounded) = (space.rows[hit.point as usize].into(), single(distance));
            }
            Ok(())
        })?;
        Ok(Self { starts, rows, distances })
    }
}
