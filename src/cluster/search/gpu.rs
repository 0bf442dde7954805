//! The search on a GPU that works in any memory. A tile of queries keeps its heaps there while the tiles of points pass.
//!
//! ```text
//! start → for each tile of points: descend (few dimensions) or filter (many) → sort
//! ```

use std::ops::Range;

use rayon::prelude::*;

use super::pages::{self, Contents, Mark, Pages};
use super::pass::Pass;
use super::{Deliver, FEW_DIMS, Hit, Marks, NAME, NONE, Queries, Tag};
use crate::cluster::distance::Norm;
use crate::cluster::space::{self, BLOCK, Extent, LEAF, Space};
use crate::cluster::{number, single};
use crate::device::Limits;
use crate::device::gpu::shader::{Shader, ShaderFile, shared_struct, wgsl};
use crate::device::gpu::{Buffer, Stream, Work};
use crate::device::job::Job;
use crate::device::tiles::{host_index, narrow};
use crate::host_memory::Store;
use crate::progress::Monitor;
use crate::{Error, Result, host_memory};

const START: ShaderFile = wgsl!("cluster/start");
const SORT: ShaderFile = wgsl!("cluster/sort");
const DESCEND: ShaderFile = wgsl!("cluster/descend");
const FILTER: ShaderFile = wgsl!("cluster/filter");

pub(super) const THREADS: u32 = 256;
pub(super) const SEEK_STEPS: u32 = 64;
/// Enough lanes to fill a large GPU many times over, for `filter` and for `descend`.
const FILTER_LANES: usize = 2112 * BLOCK;
const DESCEND_LANES: usize = 1 << 20;
/// The most that the lanes take, which a card that told nothing of its memory is sure to have.
pub(super) const MAX_LANES_BYTES: u64 = 1 << 30;

shared_struct! {
    struct SearchParams {
        k: u32,
        /// A multiple of the queries, which are a multiple of a block.
        lanes: u32,
        queries: u32,
        /// The number of the tile's first point.
        first_point: u32,
        /// For `filter`, blocks of points; for `sort`, entries. For `descend`, the dispatches before
        /// this one, and the tile's points.
        first: u32,
        end: u32,
        leaves: u32,
        visits: u32,
        zero: u32,
    }
}

fn shader(source: ShaderFile, dims: usize, norm: Norm, limits: &Limits) -> Shader {
    let wastes_little = dims > 64 || dims.next_multiple_of(8).is_multiple_of(16);
    let constants = [
        ("THREADS", THREADS),
        ("DIMS", number(dims)),
        ("LEAF", number(LEAF)),
        ("BLOCK", number(BLOCK)),
        ("CHUNK", if limits.workgroup_bytes >= 32 << 10 && wastes_little { 16 } else { 8 }),
        ("SEEK_STEPS", SEEK_STEPS),
        ("NONE", NONE),
    ];
    let shader = Shader::new(source).importable(&[
        wgsl!("cluster/heap"),
        wgsl!("cluster/layout"),
        wgsl!("cluster/measure"),
    ]);
    shader.with(norm.shader()).constants(constants).declare::<SearchParams>().declare::<Mark>()
}

/// `descend` or `filter`.
pub(super) fn search_shader(dims: usize, norm: Norm, limits: &Limits) -> Shader {
    shader(if dims <= FEW_DIMS { DESCEND } else { FILTER }, dims, norm, limits)
}

#[cfg(all(feature = "internals", not(target_arch = "wasm32")))]
pub(crate) fn shaders(limits: &Limits) -> Vec<Shader> {
    let variants = [(DESCEND, 2), (DESCEND, 9), (FILTER, 16), (FILTER, 372)];
    let of_norm = |norm| variants.map(|(source, dims)| shader(source, dims, norm, limits));
    let of_lists = [START, SORT].map(|source| shader(source, 1, Norm::Squares, &Limits::BASELINE));
    Norm::ALL
        .into_iter()
        .flat_map(of_norm)
        .chain(of_lists)
        .chain(super::resident::kernels::shaders())
        .chain([16, 372].into_iter().flat_map(|dims| super::pairs::kernels::shaders(dims, limits)))
        .collect()
}

/// A query with its mark and its walk, and k entries and hits.
pub(super) fn lane_bytes(dims: usize, k: usize) -> u64 {
    (4 * dims + size_of::<Mark>() + 8 + k * (size_of::<[u32; 4]>() + size_of::<Hit<f32>>())) as u64
}

pub(super) fn most_lanes(dims: usize) -> usize {
    if dims <= FEW_DIMS { DESCEND_LANES } else { FILTER_LANES }
}

pub(super) fn least_bytes(dims: usize, k: usize) -> u64 {
    BLOCK as u64 * (pages::point_bytes(dims) + lane_bytes(dims, k)) + 4 * dims as u64 + 64
}

pub(super) struct GpuSearch {
    norm: Norm,
    pages: Pages,
    lanes_bytes: u64,
    /// How often the marks have changed, their edition, and for `descend` those of the nodes.
    changes: u64,
    edition: Option<usize>,
    nodes: Vec<Mark>,
    /// For `descend`.
    boxes: Store<Extent<f32>>,
    /// For `filter`. The norms are taken when it first runs.
    centre: Vec<f32>,
    centre_buffer: Buffer<f32>,
    norms: Vec<f32>,
}

/// A tile of queries on the GPU.
pub(super) struct Lanes {
    pub params: SearchParams,
    pub queries: Buffer<f32>,
    pub marks: Buffer<Mark>,
    pub heaps: Buffer<[u32; 4]>,
}

/// Half of a point's squared distance from the centre, less a margin for rounding.
///
/// With u = 2^-24, d dimensions and S the sum of a pair's two squared norms, the squared distance from
/// the products is off by at most 4uS from centring and 2(d + 2)uS from summing. The exact one is off
/// by at most (d + 3)u of itself, which is at most 2S. The margin is half as much again as the total,
/// so no pair is discarded that its exact distance would keep.
fn reduced_norm(coordinates: impl Iterator<Item = f32>, centre: &[f32]) -> f32 {
    let norm =
        coordinates.zip(centre).map(|(at, centre)| f64::from(at - centre).powi(2)).sum::<f64>();
    single(norm / 2.0 * (1.0 - (6 * centre.len() + 32) as f64 / f64::from(1 << 24)))
}

impl GpuSearch {
    /// It takes at most `room`.
    pub async fn new(
        job: &mut Job<'_>,
        space: &Space<f32>,
        norm: Norm,
        k: usize,
        mut room: u64,
    ) -> Result<Self> {
        let (threads, dims, has_tree) = (job.device.threads(), space.dims, space.dims <= FEW_DIMS);
        let (mut boxes, mut centre) = (Vec::new().into(), vec![0.0; dims]);
        if has_tree {
            boxes = threads.run(|| space.boxes())?;
        } else if norm.has_products() {
            // A median of the first points, which are a sample, ignores the few that lie far out.
            for (dim, centre) in centre.iter_mut().enumerate() {
                let mut sample: Vec<_> =
                    (0..space.len().min(255)).map(|point| space.coordinate(point, dim)).collect();
                sample.sort_by(f32::total_cmp);
                *centre = sample.get(sample.len() / 2).copied().unwrap_or(0.0);
            }
        }
        let centre_buffer = job.stream().scratch(NAME, dims as u64).await?;
        job.stream().upload(&centre_buffer, 0, &centre).await?;

        let least = least_bytes(dims, k);
        room = room.min(job.room().await?);
        let (pages, lanes_bytes) = loop {
            let for_points = room.saturating_sub(BLOCK as u64 * pages::point_bytes(dims) + 64);
            let lanes_bytes = (room / 4)
                .min(MAX_LANES_BYTES)
                .min(for_points)
                .max(BLOCK as u64 * lane_bytes(dims, k));
            let stream = job.stream();
            // The lanes are tried too, so that a driver's refusal comes while the plan can change.
            let tried = lanes_bytes
                .min(space.len() as u64 * lane_bytes(dims, k))
                .min(stream.gpu().limits().buffer_bytes);
            let outcome =
                match Pages::new(stream, space, has_tree, room.saturating_sub(lanes_bytes + 64))
                    .await
                {
                    Ok(pages) => stream.scratch::<u32>(NAME, tried / 4).await.map(|_| pages),
                    Err(error) => Err(error),
                };
            match outcome {
                Err(Error::OutOfMemory { in_use }) if room > least => {
                    stream.wait().await?;
                    room = stream.gpu().allowance_after_refusal(room, in_use).await.max(least);
                }
                pages => break (pages?, lanes_bytes),
            }
        };
        Ok(Self {
            norm,
            pages,
            lanes_bytes,
            changes: 0,
            edition: None,
            nodes: Vec::new(),
            boxes,
            centre,
            centre_buffer,
            norms: Vec::new(),
        })
    }

    /// The greatest k that its share of the budget has room for.
    pub fn longest_list(&self, dims: usize, limits: &Limits) -> usize {
        let bytes = self.lanes_bytes.min(limits.buffer_bytes);
        let for_list = (bytes / BLOCK as u64).saturating_sub(lane_bytes(dims, 0));
        host_index(for_list / (lane_bytes(dims, 1) - lane_bytes(dims, 0)))
    }

    pub async fn run(
        &mut self,
        job: &mut Job<'_>,
        (space, marks): (&Space<f32>, Marks<'_, f32>),
        queries: Queries<'_, f32>,
        k: usize,
        monitor: &mut Monitor,
        deliver: Deliver<'_, f32>,
    ) -> Result<()> {
        let (threads, limits) = (job.device.threads(), job.device.limits());
        let (stream, has_tree) = (job.stream(), space.dims <= FEW_DIMS);
        let kernel = stream.gpu().kernel(&search_shader(space.dims, self.norm, limits)).await?;
        if !has_tree && self.norm.has_products() && self.norms.is_empty() {
            let points = (0..space.len()).into_par_iter().with_min_len(LEAF);
            let norms = points.map(|point| reduced_norm(space.point(point), &self.centre));
            self.norms = threads.run(|| norms.collect());
        }
        let fitting = (self.lanes_bytes.min(limits.buffer_bytes) / lane_bytes(space.dims, k))
            .min(limits.tile_rows);
        let most = (host_index(fitting).min(most_lanes(space.dims)) / BLOCK).max(1) * BLOCK;
        if marks.edition.is_none() || marks.edition != self.edition {
            let nodes =
                || host_memory::collect(marks.of_nodes(space).into_par_iter().map(Mark::of));
            self.nodes = if has_tree { threads.run(nodes) } else { Vec::new() };
            (self.changes, self.edition) = (self.changes + 1, marks.edition);
        }
        let (mut hits, tiles) = (Vec::new(), self.pages.tiling.count());

        for first in (0..queries.len()).step_by(most) {
            let range = first..queries.len().min(first + most);
            let padded = range.len().next_multiple_of(BLOCK);
            // Too few queries to fill the GPU share the points out among several lanes each.
            let turns = if has_tree {
                1
            } else {
                (most / 4 / padded).min(space.len() / (8 * BLOCK)).max(1)
            };
            let lanes =
                self.load_queries(stream, queries, range.clone(), turns, k, threads).await?;
            let contents = Contents {
                space,
                marks,
                nodes: &self.nodes,
                boxes: &self.boxes,
                norms: &self.norms,
                changes: self.changes,
            };
            // The tile where these queries probably lie comes first, and bounds the others.
            let home = (queries.point(first + range.len() / 2) as u64 * space.len() as u64
                / queries.space.len() as u64)
                / u64::from(self.pages.tiling.per_tile());
            for tile in (0..tiles).map(|step| (home + step) % tiles) {
                let tile = self.pages.tiling.tile(tile);
                let page = self.pages.load(stream, tile, &contents, threads).await?;
                let pass = Pass { kernel: &kernel, lanes: &lanes, page, tile, dims: space.dims };
                match has_tree {
                    true => pass.descend(stream, monitor).await?,
                    false => pass.filter(stream, &self.centre_buffer, monitor).await?,
                }
            }

            if hits.len() < padded * turns * k {
                hits = threads.run(|| host_memory::zeroed("neighbours", padded * turns * k))?;
            }
            lanes.read(stream, &mut hits[..padded * turns * k]).await?;
            if turns > 1 {
                threads.run(|| {
                    merge_turns(&mut hits, (range.clone(), turns, k), queries, |point| {
                        marks.of(space, point)
                    })
                });
            }
            deliver(monitor, range.clone(), &hits[..range.len() * k])?;
        }
        Ok(())
    }

    async fn load_queries(
        &self,
        stream: &mut Stream<'_>,
        queries: Queries<'_, f32>,
        range: Range<usize>,
        turns: usize,
        k: usize,
        threads: &crate::threads::Threads,
    ) -> Result<Lanes> {
        let (dims, padded) = (queries.space.dims, range.len().next_multiple_of(BLOCK));
        let gathered;
        let coordinates = match queries.points {
            None => &queries.space.coordinates[range.start * dims..][..padded * dims],
            Some(points) => {
                let coordinate = |at: usize, dim| {
                    queries.space.coordinate(points[range.start + at] as usize, dim)
                };
                gathered = threads.run(|| space::leaves(range.len(), dims, coordinate))?;
                &gathered[..]
            }
        };
        let mark = |query: usize| {
            let Some(point) = range.contains(&query).then(|| queries.point(query)) else {
                return Mark::IDLE;
            };
            let filters = dims > FEW_DIMS && self.norm.has_products();
            let norm =
                if filters { reduced_norm(queries.space.point(point), &self.centre) } else { 0.0 };
            Mark::of_query((queries.wish)(point), norm)
        };
        let marks = (range.start..range.start + padded).into_par_iter().with_min_len(BLOCK);
        let marks = threads.run(|| host_memory::collect(marks.map(mark)));

        let buffer = stream.scratch(NAME, coordinates.len() as u64).await?;
        stream.upload(&buffer, 0, coordinates).await?;
        Lanes::start(stream, buffer, &marks, turns, k).await
    }
}

impl Lanes {
    /// With so many `turns` for each of the `queries`, and nothing found yet.
    pub async fn start(
        stream: &mut Stream<'_>,
        queries: Buffer<f32>,
        marks: &[Mark],
        turns: usize,
        k: usize,
    ) -> Result<Self> {
        let buffer = stream.scratch(NAME, marks.len() as u64).await?;
        stream.upload(&buffer, 0, marks).await?;
        Self::of(stream, (queries, buffer), turns, k).await
    }

    /// The same, for marks that are on the GPU.
    pub async fn of(
        stream: &mut Stream<'_>,
        (queries, marks): (Buffer<f32>, Buffer<Mark>),
        turns: usize,
        k: usize,
    ) -> Result<Self> {
        let len = host_index(marks.len());
        let (len, entries) = (number(len), narrow("neighbours in a tile", len * turns * k)?);
        let lanes = Self {
            params: SearchParams {
                k: number(k),
                lanes: len * number(turns),
                queries: len,
                ..Default::default()
            },
            queries,
            marks,
            heaps: stream.scratch(NAME, entries.into()).await?,
        };
        let start = shader(START, 1, Norm::Squares, &Limits::BASELINE);
        stream
            .run(&start, &lanes.params, &[&lanes.marks, &lanes.heaps], Work::over(entries, THREADS))
            .await?;
        Ok(lanes)
    }

    pub async fn read(self, stream: &mut Stream<'_>, hits: &mut [Hit<f32>]) -> Result<()> {
        let sorted = self.sort(stream).await?;
        stream.read(&sorted, 0, hits).await
    }

    /// Each lane's hits, the best first.
    pub async fn sort(self, stream: &mut Stream<'_>) -> Result<Buffer<Hit<f32>>> {
        const AT_A_TIME: u32 = 1024;
        let (sorted, sort) = (
            stream.scratch(NAME, self.heaps.len()).await?,
            shader(SORT, 1, Norm::Squares, &Limits::BASELINE),
        );
        for first in (0..self.params.k).step_by(AT_A_TIME as usize) {
            let params =
                SearchParams { first, end: self.params.k.min(first + AT_A_TIME), ..self.params };
            let work = Work::over(params.lanes, THREADS);
            let work = Work { cost: work.cost * u64::from(params.end - first), ..work };
            stream.run(&sort, &params, &[&self.heaps, &sorted], work).await?;
        }
        Ok(sorted)
    }
}

/// Leaves the best k of each query's lanes in its first.
fn merge_turns(
    hits: &mut [Hit<f32>],
    (range, turns, k): (Range<usize>, usize, usize),
    queries: Queries<'_, f32>,
    tag_of: impl Fn(usize) -> Tag<f32> + Sync,
) {
    let turn = range.len().next_multiple_of(BLOCK) * k;
    let (firsts, others) = hits[..turn * turns].split_at_mut(turn);
    firsts.par_chunks_mut(k).zip(range).enumerate().for_each(|(at, (best, query))| {
        let wish = (queries.wish)(queries.point(query));
        let mut all: Vec<_> = others
            .chunks(turn)
            .flat_map(|hits| &hits[at * k..][..k])
            .chain(&*best)
            .copied()
            .collect();
        all.sort_by_cached_key(|hit| {
            wish.entry(tag_of(hit.point as usize), hit.distance, hit.point)
        });
        best.copy_from_slice(&all[..k]);
    });
}
