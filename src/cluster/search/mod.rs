//! The one search under everything here: for each query, the k best points outside its component.
//!
//! Points are ordered by (weight, distance, row), where the weight is the greatest of the distance
//! and the two core distances. With no core distances, and each point a component of its own, that
//! is the k nearest neighbours.

mod gpu;
mod native;
mod pages;
mod pass;

use std::ops::Range;

use rayon::prelude::*;

use super::space::{self, Order, Space};
use super::{Metric, number};
use crate::device::gpu::shader::shared_struct;
use crate::device::job::Job;
use crate::progress::Monitor;
use crate::{Device, Result};

#[cfg(all(feature = "internals", not(target_arch = "wasm32")))]
pub(crate) use gpu::shaders;

/// No point; and the component of a query that is in none.
pub(super) const NONE: u32 = u32::MAX;
/// The component of a node whose points are in several.
const MIXED: u32 = u32::MAX - 1;
/// Above every distance and core distance, and below the core distance of padding.
pub(super) const UNBOUNDED: f32 = 1e37;
/// Up to this many dimensions, a k-d tree beats comparing all pairs.
const FEW_DIMS: usize = 10;
const NAME: &str = "the neighbour search";

shared_struct! {
    /// What a search knows of a point, a query or a node, beside its coordinates.
    struct Mark {
        /// For a node its least row, and for a query the bits of the greatest weight it wants.
        row: u32,
        /// The bits of its core distance. For a node, the least.
        core: u32,
        component: u32,
        /// For the filter on a GPU.
        norm: f32,
    }
}

impl Mark {
    const PADDING: Self =
        Self { row: NONE, core: f32::MAX.to_bits(), component: MIXED, norm: UNBOUNDED };

    pub(super) fn query(bound: f32, core: f32, component: u32) -> Self {
        Self { row: bound.to_bits(), core: core.to_bits(), component, norm: 0.0 }
    }

    /// That of a query that is none of the points, and wants its nearest.
    pub(super) fn outsider() -> Self {
        Self::query(UNBOUNDED, 0.0, NONE)
    }

    fn merge(self, other: Self) -> Self {
        let component = match (self.row, other.row) {
            (NONE, _) => other.component,
            (_, NONE) => self.component,
            _ if self.component == other.component => self.component,
            _ => MIXED,
        };
        Self { row: self.row.min(other.row), core: self.core.min(other.core), component, norm: 0.0 }
    }
}

/// A point that was found, with its raw distance. Where there was none, the point is [`NONE`].
#[repr(C)]
#[derive(Clone, Copy, Debug, bytemuck::Pod, bytemuck::Zeroable)]
pub(super) struct Hit {
    pub distance: f32,
    pub point: u32,
}

/// The core distances and components of the points that are searched.
#[derive(Clone, Copy, Default)]
pub(super) struct Marks<'a> {
    /// Zero if there are none.
    pub cores: Option<&'a [f32]>,
    /// If there are none, a point's number is its component.
    pub components: Option<&'a [u32]>,
    /// Two searches in a row that give the same have the same marks.
    pub edition: Option<usize>,
}

impl Marks<'_> {
    #[inline]
    fn of(&self, space: &Space, point: usize) -> Mark {
        let Some(&row) = space.rows.get(point) else { return Mark::PADDING };
        let core = self.cores.map_or(0, |cores| cores[point].to_bits());
        Mark {
            row,
            core,
            component: self.components.map_or(number(point), |it| it[point]),
            norm: 0.0,
        }
    }

    fn of_nodes(&self, space: &Space) -> Vec<Mark> {
        let of_leaf = |leaf, _| {
            space.leaf(leaf).map(|point| self.of(space, point)).fold(Mark::PADDING, Mark::merge)
        };
        space::fold_up(space.leaves(), 1, Mark::PADDING, of_leaf, Mark::merge)
    }
}

/// Points of some space to search from.
#[derive(Clone, Copy)]
pub(super) struct Queries<'a> {
    pub space: &'a Space,
    /// All, if there is no list.
    pub points: Option<&'a [u32]>,
    pub mark: &'a (dyn Fn(usize) -> Mark + Sync),
}

impl Queries<'_> {
    fn len(&self) -> usize {
        self.points.map_or(self.space.len(), <[u32]>::len)
    }

    #[inline]
    pub fn point(&self, query: usize) -> usize {
        self.points.map_or(query, |points| points[query] as usize)
    }
}

/// Takes the hits of some queries, k each and the best first.
pub(super) type Receiver<'r> = &'r mut (dyn FnMut(Range<usize>, &[Hit]) + Send);

/// The order that suits a device's search.
pub(super) fn order_for(device: &Device, dims: usize) -> Order {
    if device.gpu().is_some() && dims > FEW_DIMS { Order::Shuffled } else { Order::Tree }
}

/// Whether a bound makes a search cheaper.
pub(super) fn prunes(dims: usize) -> bool {
    dims <= FEW_DIMS
}

enum Backend<'s> {
    Gpu(Box<gpu::GpuSearch<'s>>),
    Native(native::NativeSearch<'s>),
}

/// Searches one space any number of times.
pub(super) struct Searcher<'s> {
    job: Job<'s>,
    backend: Backend<'s>,
}

impl<'s> Searcher<'s> {
    /// Plans for lists of up to `k`.
    pub async fn new(
        device: &'s Device,
        space: &'s Space,
        metric: Metric,
        k: usize,
    ) -> Result<Self> {
        let manhattan = metric == Metric::Manhattan;
        if device.gpu().is_none() {
            let job = Job::start(device, NAME, native::least_bytes(k)).await?;
            return Ok(Self {
                job,
                backend: Backend::Native(
                    device.threads().run(|| native::NativeSearch::new(space, manhattan)),
                ),
            });
        }
        let mut job = Job::start(device, NAME, gpu::least_bytes(space.dims, k)).await?;
        let backend =
            Backend::Gpu(Box::new(gpu::GpuSearch::new(&mut job, space, manhattan, k).await?));
        Ok(Self { job, backend })
    }

    /// Advances `monitor` by `units` for each query.
    pub async fn search(
        &mut self,
        marks: Marks<'_>,
        queries: Queries<'_>,
        k: usize,
        (monitor, units): (&mut Monitor, u64),
        receive: Receiver<'_>,
    ) -> Result<()> {
        let threads = self.job.device.threads();
        let mut receive = |monitor: &mut Monitor, range: Range<usize>, hits: &[Hit]| {
            threads.run(|| receive(range.clone(), hits));
            monitor.advance(units * range.len() as u64, None)
        };
        match &mut self.backend {
            _ if queries.len() == 0 || k == 0 => Ok(()),
            Backend::Gpu(search) => {
                search.run(&mut self.job, marks, queries, k, monitor, &mut receive).await
            }
            Backend::Native(search) => {
                search.run(&self.job, marks, queries, k, monitor, &mut receive)
            }
        }
    }

    /// The same, with all hits returned together.
    pub async fn collect(
        &mut self,
        marks: Marks<'_>,
        queries: Queries<'_>,
        k: usize,
        progress: (&mut Monitor, u64),
    ) -> Result<Vec<Hit>> {
        let len = queries.len().saturating_mul(k);
        let mut all =
            self.job.device.threads().run(|| crate::host_memory::zeroed("neighbours", len))?;
        let mut receive = |range: Range<usize>, hits: &[Hit]| {
            let pieces = all[range.start * k..range.end * k]
                .par_chunks_mut(1 << 16)
                .zip(hits.par_chunks(1 << 16));
            pieces.for_each(|(to, from)| to.copy_from_slice(from));
        };
        self.search(marks, queries, k, progress, &mut receive).await?;
        Ok(all)
    }

    pub async fn finish(self) -> Result<()> {
        drop(self.backend);
        self.job.finish().await
    }
}

/// What a back end hands a tile's hits to.
type Deliver<'r> = &'r mut (dyn FnMut(&mut Monitor, Range<usize>, &[Hit]) -> Result<()> + Send);
