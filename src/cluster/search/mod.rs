//! The one search under everything here: for each query, the k best points outside its component.
//!
//! Points are ordered by (weight, distance, row), where the weight is the greatest of the distance
//! and the two core distances. With no core distances, and each point a component of its own, that
//! is the k nearest neighbours.

mod coarse;
mod device;
mod gpu;
mod native;
mod pages;
mod pairs;
mod pass;
mod products;
mod refine;
pub(super) mod resident;

use std::ops::Range;

use rayon::prelude::*;

use super::real::Real;
use super::space::{self, Order, Space};
use super::{Metric, number};
use crate::device::Effort;
use crate::device::job::Job;
use crate::progress::Monitor;
use crate::{Device, Result};

#[cfg(all(feature = "internals", not(target_arch = "wasm32")))]
pub(crate) use gpu::shaders;

/// No point; and the component of a query that is in none.
pub(super) const NONE: u32 = u32::MAX;
/// The component of a node whose points are in several.
const MIXED: u32 = u32::MAX - 1;
/// Up to this many dimensions, a k-d tree beats comparing all pairs.
const FEW_DIMS: usize = 10;
const NAME: &str = "the neighbour search";

/// What a search knows of a point or a node, beside its coordinates.
#[derive(Clone, Copy)]
struct Tag<T> {
    /// For a node, the least row and the least core distance.
    row: u32,
    core: T,
    component: u32,
}

impl<T: Real> Tag<T> {
    fn padding() -> Self {
        Self { row: NONE, core: T::max_value(), component: MIXED }
    }

    fn merge(self, other: Self) -> Self {
        let component = match (self.row, other.row) {
            (NONE, _) => other.component,
            (_, NONE) => self.component,
            _ if self.component == other.component => self.component,
            _ => MIXED,
        };
        Self { row: self.row.min(other.row), core: self.core.min(other.core), component }
    }
}

/// What a query looks for.
#[derive(Clone, Copy)]
pub(super) struct Wish<T> {
    /// The greatest weight that it wants.
    pub bound: T,
    pub core: T,
    pub component: u32,
}

impl<T: Real> Wish<T> {
    /// For the nearest points outside a component.
    pub fn nearest_outside(component: u32) -> Self {
        Self { bound: T::UNBOUNDED, core: T::zero(), component }
    }

    /// That of a query that is none of the points, and wants its nearest.
    pub fn outsider() -> Self {
        Self::nearest_outside(NONE)
    }

    /// How good a point is at this distance.
    #[inline(always)]
    fn entry(&self, tag: Tag<T>, distance: T, point: u32) -> T::Entry {
        let length = T::length(distance.greater(self.core).greater(tag.core), distance);
        T::entry(if tag.component == self.component { T::NO_EDGE } else { length }, tag.row, point)
    }

    /// The entry that every point within the bound beats.
    fn nothing(&self) -> T::Entry {
        T::entry(T::length(self.bound, T::infinity()), NONE, NONE)
    }
}

/// A point that was found, with its raw distance. Where there was none, the point is [`NONE`].
#[repr(C, packed)]
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
pub(super) struct Hit<T> {
    pub distance: T,
    pub point: u32,
}

impl<T: Real> Hit<T> {
    #[inline(always)]
    fn of(entry: T::Entry) -> Self {
        let (length, point) = T::length_and_point(entry);
        Self { distance: T::weight_and_distance(length)[1], point }
    }
}

/// The core distances and components of the points that are searched.
#[derive(Clone, Copy)]
pub(super) struct Marks<'a, T> {
    /// Zero if there are none.
    pub cores: Option<&'a [T]>,
    /// If there are none, a point's number is its component.
    pub components: Option<&'a [u32]>,
    /// Two searches in a row that give the same have the same marks.
    pub edition: Option<usize>,
}

impl<T: Real> Marks<'_, T> {
    pub fn none() -> Self {
        Self { cores: None, components: None, edition: None }
    }

    #[inline]
    fn of(&self, space: &Space<T>, point: usize) -> Tag<T> {
        let Some(&row) = space.rows.get(point) else { return Tag::padding() };
        let core = self.cores.map_or(T::zero(), |cores| cores[point]);
        Tag { row, core, component: self.components.map_or(number(point), |it| it[point]) }
    }

    fn of_nodes(&self, space: &Space<T>) -> Vec<Tag<T>> {
        let of_leaf = |leaf, _| {
            space.leaf(leaf).map(|point| self.of(space, point)).fold(Tag::padding(), Tag::merge)
        };
        let mut nodes = crate::host_memory::filled(Tag::padding(), 2 * space.leaves());
        space::fold_up(&mut nodes, 1, of_leaf, Tag::merge);
        nodes
    }
}

/// Points of some space to search from.
#[derive(Clone, Copy)]
pub(super) struct Queries<'a, T> {
    pub space: &'a Space<T>,
    /// All, if there is no list.
    pub points: Option<&'a [u32]>,
    pub wish: &'a (dyn Fn(usize) -> Wish<T> + Sync),
}

impl<T: Real> Queries<'_, T> {
    fn len(&self) -> usize {
        self.points.map_or(self.space.len(), <[u32]>::len)
    }

    #[inline]
    pub fn point(&self, query: usize) -> usize {
        self.points.map_or(query, |points| points[query] as usize)
    }
}

/// Takes the hits of some queries, k each and the best first.
pub(super) type Receiver<'r, T> = &'r mut (dyn FnMut(Range<usize>, &[Hit<T>]) + Send);

/// The order that suits a device's search. The host may have to search f64 points on any device.
pub(super) fn order_for<T: Real>(device: &Device, dims: usize) -> Order {
    let is_filtered =
        device.gpu().is_some() && dims > FEW_DIMS && size_of::<T>() == size_of::<f32>();
    if is_filtered { Order::Shuffled } else { Order::Tree }
}

/// About what it takes to find `k` of so many `points` for each of the `queries`.
pub(super) fn effort([points, queries]: [usize; 2], dims: usize, k: usize) -> Effort {
    let (points, dims) = (points as f64, dims as f64);
    // A k-d tree's search meets ever more of the points as the dimensions grow.
    let met = points.min((k as f64 + 16.0) * 1.7_f64.powf(dims.min(64.0)));
    let query_seconds =
        1e-7 * (k as f64 + 20.0) + (met * 1.3e-8).min(points * (dims + 40.0) * 2.5e-11);
    let core_seconds = queries as f64 * query_seconds;
    Effort { core_seconds, gpu_seconds: 5e-3 + core_seconds / 200.0 }
}

/// Whether a bound makes a search cheaper.
pub(super) fn prunes(dims: usize) -> bool {
    dims <= FEW_DIMS
}

enum Backend<T> {
    /// Only where `T` is f32.
    Gpu(Box<device::DeviceSearch>),
    Refined(Box<refine::RefinedSearch<T>>),
    Native(native::NativeSearch<T>),
}

/// All that a [`Searcher`] has made of its space, and keeps on its device.
pub(super) struct Prepared<T>(Backend<T>);

/// Searches one space any number of times.
pub(super) struct Searcher<'s, T> {
    job: Job<'s>,
    space: &'s Space<T>,
    backend: Backend<T>,
}

impl<'s, T: Real> Searcher<'s, T> {
    /// Plans for lists of up to `k`.
    pub async fn new(
        device: &'s Device,
        space: &'s Space<T>,
        metric: Metric,
        k: usize,
    ) -> Result<Self> {
        let norm = metric.definition().norm;
        if device.gpu().is_none() {
            let job = Job::start(device, NAME, native::least_bytes::<T>(k)).await?;
            let search = device.threads().run(|| native::NativeSearch::new(space, norm))?;
            return Ok(Self { job, space, backend: Backend::Native(search) });
        }
        let single = space.as_single();
        let longest = if single.is_some() { k } else { refine::candidates_for(k) };
        let mut job = Job::start(device, NAME, gpu::least_bytes(space.dims, longest)).await?;
        let backend = match single {
            Some(space) => {
                Backend::Gpu(device::DeviceSearch::new(&mut job, space, norm, k).await?.into())
            }
            None => {
                Backend::Refined(refine::RefinedSearch::new(&mut job, space, norm, k).await?.into())
            }
        };
        Ok(Self { job, space, backend })
    }

    /// Goes on where a searcher of this device and space has finished.
    pub async fn resume(
        device: &'s Device,
        space: &'s Space<T>,
        prepared: Prepared<T>,
    ) -> Result<Self> {
        Ok(Self { job: Job::start(device, NAME, 0).await?, space, backend: prepared.0 })
    }

    /// Advances `monitor` by `units` for each query.
    pub async fn search(
        &mut self,
        marks: Marks<'_, T>,
        queries: Queries<'_, T>,
        k: usize,
        (monitor, units): (&mut Monitor, u64),
        receive: Receiver<'_, T>,
    ) -> Result<()> {
        let (threads, start) = (self.job.device.threads(), monitor.done());
        let mut receive = |monitor: &mut Monitor, range: Range<usize>, hits: &[Hit<T>]| {
            threads.run(|| receive(range.clone(), hits));
            monitor.reach(start + units * range.end as u64)
        };
        match &mut self.backend {
            _ if queries.len() == 0 || k == 0 => Ok(()),
            Backend::Gpu(search) => {
                // These casts only tell the compiler that `T` is f32.
                let wish = |point: usize| {
                    let Wish { bound, core, component } = (queries.wish)(point);
                    Wish { bound: bytemuck::cast(bound), core: bytemuck::cast(core), component }
                };
                let [space, from] =
                    [self.space, queries.space].map(|it| it.as_single().expect("they are of f32"));
                let queries = Queries { space: from, points: queries.points, wish: &wish };
                let Marks { cores, components, edition } = marks;
                let marks = Marks { cores: cores.map(bytemuck::cast_slice), components, edition };
                let mut receive =
                    |monitor: &mut Monitor, range: Range<usize>, hits: &[Hit<f32>]| {
                        receive(monitor, range, bytemuck::cast_slice(hits))
                    };
                search
                    .run(&mut self.job, (space, marks), queries, k, (monitor, units), &mut receive)
                    .await
            }
            Backend::Refined(search) => {
                search
                    .run(&mut self.job, (self.space, marks), queries, k, monitor, &mut receive)
                    .await
            }
            Backend::Native(search) => {
                search.run(&self.job, (self.space, marks), queries, k, monitor, &mut receive)
            }
        }
    }

    /// The same, with all hits returned together.
    pub async fn collect(
        &mut self,
        marks: Marks<'_, T>,
        queries: Queries<'_, T>,
        k: usize,
        progress: (&mut Monitor, u64),
    ) -> Result<Vec<Hit<T>>> {
        let len = queries.len().saturating_mul(k);
        let mut all =
            self.job.device.threads().run(|| crate::host_memory::zeroed("neighbours", len))?;
        let mut receive = |range: Range<usize>, hits: &[Hit<T>]| {
            let pieces = all[range.start * k..range.end * k]
                .par_chunks_mut(1 << 16)
                .zip(hits.par_chunks(1 << 16));
            pieces.for_each(|(to, from)| to.copy_from_slice(from));
        };
        self.search(marks, queries, k, progress, &mut receive).await?;
        Ok(all)
    }

    /// Finishes, and keeps what it has prepared.
    pub async fn suspend(self) -> Result<Prepared<T>> {
        self.job.finish().await.map(|()| Prepared(self.backend))
    }

    pub async fn finish(self) -> Result<()> {
        drop(self.backend);
        self.job.finish().await
    }
}

/// What a back end hands a tile's hits to.
type Deliver<'r, T> =
    &'r mut (dyn FnMut(&mut Monitor, Range<usize>, &[Hit<T>]) -> Result<()> + Send);
