//! The buffers of Borůvka's rounds on a GPU, and the steps over them.

use super::kernels::{LINKS, RoundParams, Steps};
use crate::cluster::boruvka::{self, Link};
use crate::cluster::distance::Norm;
use crate::cluster::reachability::Density;
use crate::cluster::search::gpu::{self, Lanes, THREADS};
use crate::cluster::search::pages::{self, Mark, Page};
use crate::cluster::search::pass::Pass;
use crate::cluster::search::{Marks, NAME};
use crate::cluster::space::{BLOCK, Space};
use crate::cluster::{number, single};
use crate::device::Limits;
use crate::device::gpu::shader::Shader;
use crate::device::gpu::{Buffer, Kernel, RawBuffer, Stream, Work};
use crate::device::job::Job;
use crate::device::tiles::{Tiling, host_index};
use crate::primitives::merge_sort;
use crate::progress::Monitor;
use crate::{Result, host_memory};

/// Lists are as long as one buffer allows, within these bounds.
const LISTED: [u64; 2] = [4, 8];
/// With more neighbours, a software driver would end the loop of `harvest` early.
const MAX_K: usize = 1024;
/// Fewer lanes would leave a GPU idle, and the search that streams is then the better one.
const LEAST_LANES: usize = 1 << 14;

#[derive(Clone, Copy)]
pub(super) struct Plan {
    dims: usize,
    padded: usize,
    listed: usize,
    k: usize,
}

impl Plan {
    pub fn new(space: &Space<f32>, min_samples: usize, limits: &Limits) -> Option<Self> {
        let (dims, padded) = (space.dims, space.len().next_multiple_of(BLOCK));
        let widest = limits.buffer_bytes / padded as u64;
        let listed = host_index((widest / 4).clamp(LISTED[0], LISTED[1]));
        let k = listed.max(min_samples - 1);
        // The nodes' marks add at most an eighth to the points'.
        let fits = widest >= 4 * dims.max(5) as u64 && k <= MAX_K && k < space.len();
        fits.then_some(Self { dims, padded, listed, k })
    }

    /// Beside its part of the tree a point has a list, an edge, a floor, a best, a link, a parent and two more words.
    fn held_bytes(&self) -> u64 {
        self.padded as u64 * (pages::point_bytes(self.dims) + 4 * self.listed as u64 + 68)
    }

    pub fn least_bytes(&self) -> u64 {
        self.held_bytes() + self.padded.min(LEAST_LANES) as u64 * gpu::lane_bytes(self.dims, self.k)
    }
}

pub(super) struct Rounds<'s> {
    space: &'s Space<f32>,
    params: RoundParams,
    steps: Steps,
    descend: Kernel,
    lanes_bytes: u64,
    page: Page,
    /// As in `shaders/cluster/resident/edges.wgsl`.
    lists: Buffer<u32>,
    edges: Buffer<[u32; 4]>,
    floors: Buffer<[u32; 2]>,
    bests: Buffer<[u32; 4]>,
    /// A component's number is that of the point at its root.
    parents: Buffer<u32>,
    /// The points that search next.
    list: Buffer<u32>,
    counter: Buffer<u32>,
}

impl<'s> Rounds<'s> {
    pub async fn new(
        job: &mut Job<'_>,
        (space, norm): (&'s Space<f32>, Norm),
        plan: Plan,
    ) -> Result<Self> {
        let (lanes_bytes, limits) =
            (job.room().await?.saturating_sub(plan.held_bytes()), job.device.limits());
        let (stream, len, nodes) = (job.stream(), space.len() as u64, 2 * space.leaves() as u64);
        let this = Self {
            space,
            params: RoundParams {
                len: number(space.len()),
                end: number(plan.padded),
                leaves: number(space.leaves()),
                listed: number(plan.listed),
                k: number(plan.k),
                ..Default::default()
            },
            steps: Steps::new(space.dims, norm),
            descend: stream.gpu().kernel(&gpu::search_shader(space.dims, norm, limits)).await?,
            lanes_bytes: (lanes_bytes / 2).min(gpu::MAX_LANES_BYTES).min(limits.buffer_bytes),
            page: Page::new(stream, space.dims, [plan.padded as u64, nodes]).await?,
            lists: stream.scratch(NAME, len * plan.listed as u64).await?,
            edges: stream.scratch(NAME, len).await?,
            floors: stream.scratch(NAME, len).await?,
            bests: stream.scratch(NAME, len).await?,
            parents: stream.scratch(NAME, len).await?,
            list: stream.scratch(NAME, len).await?,
            counter: stream.scratch(NAME, 1).await?,
        };
        stream.upload(&this.page.points, 0, &space.coordinates).await?;
        let own = |first, out: &mut [u32]| {
            (out.iter_mut().zip(number(first)..)).for_each(|it| *it.0 = it.1)
        };
        stream.upload_made(&this.parents, len, &own).await?;
        Ok(this)
    }

    /// Runs a kernel with an invocation for each point.
    async fn each(
        &self,
        stream: &mut Stream<'_>,
        (shader, stage): (&Shader, u32),
        buffers: &[&RawBuffer],
    ) -> Result<()> {
        let params = RoundParams { stage, ..self.params };
        stream.run(shader, &params, buffers, Work::over(params.len, THREADS)).await
    }

    async fn mark(&self, stream: &mut Stream<'_>, cores: Option<&[f32]>) -> Result<()> {
        let marks = Marks { cores, ..Marks::none() };
        let make = |first: usize, out: &mut [Mark]| {
            for (out, point) in out.iter_mut().zip(first..) {
                *out = Mark::of(marks.of(self.space, point));
            }
        };
        stream.upload_made(&self.page.marks, self.params.end.into(), &make).await
    }

    /// Brings the nodes' marks up to date.
    async fn fold(&self, stream: &mut Stream<'_>, with_boxes: bool) -> Result<()> {
        let buffers = [&*self.page.points, &self.page.marks, &self.page.boxes];
        for first in (0..=self.params.leaves.ilog2()).rev().map(|level| 1 << level) {
            let params = RoundParams { first, stage: (!with_boxes).into(), ..self.params };
            stream.run(&self.steps.fold, &params, &buffers, Work::over(first, THREADS)).await?;
        }
        Ok(())
    }

    /// The tiles of `len` queries that want `k` points each.
    fn tiles(&self, len: u32, k: u32) -> impl Iterator<Item = RoundParams> + use<> {
        let (dims, params) = (self.space.dims, self.params);
        let fitting = host_index(self.lanes_bytes / gpu::lane_bytes(dims, k as usize));
        let most = (fitting.min(gpu::most_lanes(dims)) / BLOCK).max(1) * BLOCK;
        (0..len).step_by(most).map(move |first| {
            let count = number(most).min(len - first);
            RoundParams { k, first, count, lanes: count.next_multiple_of(number(BLOCK)), ..params }
        })
    }

    /// Searches from a tile of the points in `list`.
    async fn search(
        &self,
        stream: &mut Stream<'_>,
        (list, tile): (&Buffer<u32>, &RoundParams),
        monitor: &mut Monitor,
    ) -> Result<Lanes> {
        let (Self { page, bests, .. }, dims) = (self, self.space.dims);
        let queries = stream.scratch(NAME, u64::from(tile.lanes) * dims as u64).await?;
        let marks = stream.scratch(NAME, tile.lanes.into()).await?;
        let buffers = [&**list, &page.points, &page.marks, bests, &queries, &marks];
        stream.run(&self.steps.gather, tile, &buffers, Work::over(tile.lanes, THREADS)).await?;
        let lanes = Lanes::of(stream, (queries, marks), 1, tile.k as usize).await?;
        let tile = Tiling::by_length(tile.end.into(), tile.end.into()).tile(0);
        let pass = Pass { kernel: &self.descend, lanes: &lanes, page, tile, dims };
        pass.descend(stream, monitor).await.map(|()| lanes)
    }

    /// Finds each point's list and its raw core distance.
    pub async fn find_cores(
        &mut self,
        job: &mut Job<'_>,
        Density { weights, min_samples }: Density<'_>,
        monitor: &mut Monitor,
    ) -> Result<Vec<f32>> {
        use num_traits::AsPrimitive;
        let (threads, stream, len) = (job.device.threads(), job.stream(), self.params.len);
        self.params.min_samples = number(min_samples);
        let count = |first: usize, out: &mut [u32]| {
            for (out, weight) in out.iter_mut().zip(&weights[first..]) {
                *out = single(weight.min(min_samples as f64)).as_();
            }
        };
        let (copies, cores) = (&self.list, stream.scratch(NAME, len.into()).await?);
        stream.upload_made(copies, len.into(), &count).await?;
        self.mark(stream, None).await?;
        self.flatten(stream).await?;
        self.fold(stream, true).await?;
        for tile in self.tiles(len, self.params.k) {
            let hits =
                self.search(stream, (&self.parents, &tile), monitor).await?.sort(stream).await?;
            let buffers = [&*hits, copies, &cores, &self.lists, &self.floors, &self.edges];
            let work = Work::over(tile.count, THREADS);
            stream.run(&self.steps.harvest, &tile, &buffers, work).await?;
            monitor.advance(tile.count.into(), None)?;
        }
        let mut found = threads.run(|| host_memory::zeroed("core distances", len as usize))?;
        stream.read(&cores, 0, &mut found).await.map(|()| found)
    }

    /// Gives each point its root as its component, and each component no best.
    async fn flatten(&self, stream: &mut Stream<'_>) -> Result<()> {
        let buffers = [&*self.parents, &self.page.marks, &self.bests, &self.counter];
        // Each dispatch shortens every path, so this ends.
        loop {
            stream.clear(&self.counter, 1);
            self.each(stream, (&self.steps.jump, 0), &buffers).await?;
            if stream.fetch(&self.counter).await?[0] == 0 {
                return Ok(());
            }
        }
    }

    /// Leaves each component's least edge as its best.
    async fn find_bests(&self, stream: &mut Stream<'_>, monitor: &mut Monitor) -> Result<()> {
        let Self { steps, page: Page { points, marks, .. }, edges, floors, bests, list, .. } = self;
        self.fold(stream, false).await?;
        self.each(stream, (&steps.consult, 0), &[points, marks, &self.lists, edges, bests]).await?;
        for stage in 0..2 {
            stream.clear(&self.counter, 1);
            let buffers = [&**marks, edges, floors, bests, list, &self.counter];
            self.each(stream, (&steps.enlist, stage), &buffers).await?;
            for tile in self.tiles(stream.fetch(&self.counter).await?[0], 1) {
                let lanes = self.search(stream, (list, &tile), monitor).await?;
                let buffers = [&**list, &lanes.heaps, marks, edges, floors, bests];
                stream.run(&steps.learn, &tile, &buffers, Work::over(tile.count, THREADS)).await?;
            }
        }
        for word in 1..4 {
            self.each(stream, (&steps.elect, word), &[marks, edges, bests]).await?;
        }
        Ok(())
    }

    /// The tree's edges in their order.
    pub async fn span(
        self,
        job: &mut Job<'_>,
        cores: &[f32],
        monitor: &mut Monitor,
    ) -> Result<Vec<Link<f32>>> {
        let (threads, stream, all) = (job.device.threads(), job.stream(), self.params.len - 1);
        let (links, linked): (_, Buffer<u32>) =
            (stream.scratch(NAME, all.into()).await?, stream.zeros(NAME, 1).await?);
        self.mark(stream, Some(cores)).await?;
        let (marks, mut found) = (&self.page.marks, 0);
        while found < all {
            self.find_bests(stream, monitor).await?;
            let buffers = [&**marks, &self.edges, &self.bests, &self.parents, &links, &linked];
            self.each(stream, (&self.steps.hook, 0), &buffers).await?;
            let before = std::mem::replace(&mut found, stream.fetch(&linked).await?[0]);
            if found == before || found > all {
                return Err(boruvka::stalled());
            }
            self.flatten(stream).await?;
            monitor.advance((found - before).into(), None)?;
        }
        let mut links = [links, self.edges];
        let merge = stream.gpu().kernel(&super::kernels::merge(LINKS)).await?;
        merge_sort::sort(stream, (&merge, Some(marks)), &mut links, [all, all.next_power_of_two()])
            .await?;
        let mut sorted = threads.run(|| host_memory::zeroed("edges", all as usize))?;
        stream.read(&links[0], 0, bytemuck::cast_slice_mut(&mut sorted)).await.map(|()| sorted)
    }
}
