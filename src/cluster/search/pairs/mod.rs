//! The search of many dimensions on a GPU that holds all points.
//!
//! ```text
//! halve → enclose → for each pair of pages: (cull → sift → deal) for its tiles → settle
//! ```
//!
//! A tile is passed over if the balls around its two blocks are too far apart. Products of f16 copies discard pairs by a proven margin, on matrix units where there are any. The rest are
//! measured exactly. If the points are the queries, one product serves a pair's two directions. A query with too
//! many candidates, as among ties or where f16 is too coarse, is left to the search that needs no lists.

pub(super) mod kernels;
mod meeting;
mod side;

use std::ops::Range;

use rayon::prelude::*;

use super::gpu::THREADS;
use super::pages::Mark;
use super::{Hit, Marks, NAME, Queries};
use crate::cluster::number;
use crate::cluster::space::{self, BLOCK, Space};
use crate::device::gpu::{Buffer, Stream};
use crate::device::job::Job;
use crate::device::tiles::{host_index, saturate};
use crate::progress::Monitor;
use crate::threads::Threads;
use crate::{Result, host_memory};
use kernels::Kernels;
use meeting::{Meeting, Party, Tally};
use side::{Lists, Side};

/// With longer lists, a software driver would end the loops of `settle` early.
const MAX_K: usize = 128;
/// A search of fewer products than so many for each byte of the cache is over too soon to repay the rounds.
const PRODUCTS_PER_CACHE_BYTE: u64 = 512;
/// The most tiles of a dispatch, and the bytes that one has for its bits in one direction.
const MOST_TILES: u64 = 1 << 15;
const TILE_BYTES: u64 = 8 * THREADS as u64;
/// Other queries come so many at a time, if there is room.
const QUERIES: u64 = 1 << 18;

/// What all sides share.
struct Engine {
    kernels: Kernels,
    width: usize,
    centre: Buffer<f32>,
    scale: f32,
    /// The bits of the pairs that queries want, and of those that points want.
    wanted: [Buffer<[u32; 2]>; 2],
    /// A bit for each tile that `cull` has left.
    live: Buffer<u32>,
}

impl Engine {
    fn most_tiles(&self) -> u32 {
        saturate(self.wanted[0].len() / u64::from(THREADS))
    }
}

struct Page {
    points: Range<usize>,
    side: Side,
    marks: Buffer<Mark>,
}

pub(super) struct PairSearch {
    engine: Engine,
    /// The levels of the space, or parts of them.
    pages: Vec<Page>,
    k: usize,
    /// What it takes beside the points while it runs.
    pub list_bytes: u64,
    most_rows: usize,
}

/// The hits of some queries, and those among them that have to be searched again.
pub(super) struct Found {
    pub hits: Vec<Hit<f32>>,
    pub spoiled: Vec<usize>,
}

impl PairSearch {
    /// For lists of up to `k`. `None` if the search is small, or if it would take more than `room`.
    pub async fn new(
        job: &mut Job<'_>,
        space: &Space<f32>,
        k: usize,
        room: u64,
    ) -> Result<Option<Self>> {
        let (limits, threads) = (job.device.limits(), job.device.threads());
        let (width, blocks) = (kernels::width(space.dims, limits), space.len().div_ceil(BLOCK));
        let widest = 4 * width.max(Lists::room(k)) as u64;
        let most_blocks = host_index((limits.buffer_bytes / widest).min(limits.tile_rows)) / BLOCK;
        let len = (blocks * BLOCK) as u64;
        let tiles = (blocks as u64).pow(2).min(MOST_TILES).min(limits.buffer_bytes / TILE_BYTES);
        let held = len * (Side::row_bytes(width) + size_of::<Mark>() as u64)
            + tiles * (2 * TILE_BYTES + 4);
        let query_bytes = Side::row_bytes(width) + Lists::row_bytes(k);
        let list_bytes = (len * Lists::row_bytes(k)).max((QUERIES * query_bytes).min(room / 4));
        let products = (space.len() as u64).pow(2).saturating_mul(space.dims as u64);
        if k > MAX_K
            || products < PRODUCTS_PER_CACHE_BYTE * limits.cache_bytes
            || most_blocks == 0
            || held + list_bytes > room
            || list_bytes < BLOCK as u64 * query_bytes
        {
            return Ok(None);
        }

        let (stream, (mut centre, scale)) =
            (job.stream(), threads.run(|| side::centre_and_scale(space)));
        centre.resize(width, 0.0);
        let bits = tiles * u64::from(THREADS);
        let engine = Engine {
            kernels: Kernels::new(stream.gpu(), space.dims).await?,
            width,
            centre: stream.scratch(NAME, width as u64).await?,
            scale,
            wanted: [stream.scratch(NAME, bits).await?, stream.scratch(NAME, bits).await?],
            live: stream.scratch(NAME, tiles.div_ceil(32)).await?,
        };
        stream.upload(&engine.centre, 0, &centre).await?;
        let (most, mut pages) = (most_blocks * BLOCK, Vec::new());
        let parts =
            |it: Range<usize>| it.clone().step_by(most).map(move |at| at..it.end.min(at + most));
        for points in Vec::from_iter(space::levels(space.len()).flat_map(parts)) {
            let start = points.start;
            let side =
                Side::load(&engine, stream, (space, points.len()), |row| start + row).await?;
            pages.push(Page { points, marks: stream.scratch(NAME, side.len.into()).await?, side });
        }
        let most_rows =
            host_index(list_bytes / query_bytes).min(most_blocks * BLOCK) / BLOCK * BLOCK;
        Ok(Some(Self { engine, pages, k, list_bytes, most_rows }))
    }

    /// How many of these queries it takes at a time for lists of `k`, which may be none.
    pub fn queries_at_once(
        &self,
        space: &Space<f32>,
        queries: Queries<'_, f32>,
        k: usize,
    ) -> usize {
        let most = if is_mutual(space, queries) { queries.len() } else { self.most_rows };
        if k <= self.k { most } else { 0 }
    }

    /// Tells the GPU of the points' core distances and components.
    pub async fn mark(
        &self,
        stream: &mut Stream<'_>,
        space: &Space<f32>,
        marks: Marks<'_, f32>,
    ) -> Result<()> {
        self.engine.wanted.iter().for_each(|it| stream.clear(it, it.len()));
        for Page { points, marks: buffer, .. } in &self.pages {
            let make = |first: usize, out: &mut [Mark]| {
                for (out, point) in out.iter_mut().zip(points.start + first..) {
                    *out = Mark::of(marks.of(space, point));
                }
            };
            stream.upload_made(buffer, buffer.len(), &make).await?;
        }
        Ok(())
    }

    /// Searches from a `range` of the queries, and takes `monitor` through some `units` meanwhile.
    pub async fn run(
        &self,
        job: &mut Job<'_>,
        (space, queries): (&Space<f32>, Queries<'_, f32>),
        (range, k): (Range<usize>, usize),
        (monitor, units): (&mut Monitor, Range<u64>),
    ) -> Result<Found> {
        let (threads, blocks) = (job.device.threads(), space.len().div_ceil(BLOCK) as u64);
        if is_mutual(space, queries) {
            let tally = Tally { monitor, units, tiles: 0..blocks * (blocks + 1) / 2 };
            return self.among_themselves(job.stream(), queries, k, tally, threads).await;
        }
        let (stream, tiles) = (job.stream(), 0..blocks * range.len().div_ceil(BLOCK) as u64);
        let (point_of, mut tally) =
            (|row| queries.point(range.start + row), Tally { monitor, units, tiles });
        let side = Side::load(&self.engine, stream, (queries.space, range.len()), point_of).await?;
        let marks = query_marks(queries, side.len, threads, |row| {
            (row < range.len()).then(|| point_of(row))
        });
        let lists = Lists::new(stream, &side, &marks, k).await?;
        for (at, page) in self.pages.iter().enumerate() {
            let own = Party { side: &side, points: None, lists: Some(&lists) };
            let meeting =
                Meeting { engine: &self.engine, queries: own, points: page.party(None), k };
            if at == 0 {
                meeting.open(stream).await?;
            }
            meeting.across(stream, &mut tally).await?;
        }
        let mut hits = threads.run(|| host_memory::zeroed("neighbours", marks.len() * k))?;
        let spoiled = lists.read(stream, &mut hits).await?;
        Ok(Found { hits, spoiled })
    }

    /// Every point takes part, and one that is no query wants nothing.
    async fn among_themselves(
        &self,
        stream: &mut Stream<'_>,
        queries: Queries<'_, f32>,
        k: usize,
        mut tally: Tally<'_>,
        threads: &Threads,
    ) -> Result<Found> {
        let (len, mut all_lists) = (queries.space.len(), Vec::new());
        let index_of = |point: usize| match queries.points {
            None => (point < len).then_some(point),
            Some(points) => points.binary_search(&number(point)).ok(),
        };
        for Page { points, side, .. } in &self.pages {
            let point_of = |row| Some(points.start + row).filter(|&it| index_of(it).is_some());
            let marks = query_marks(queries, side.len, threads, point_of);
            all_lists.push(Lists::new(stream, side, &marks, k).await?);
        }
        let parties =
            Vec::from_iter(self.pages.iter().zip(&all_lists).map(|it| it.0.party(Some(it.1))));
        let meeting = |a: usize, b: usize| Meeting {
            engine: &self.engine,
            queries: parties[a],
            points: parties[b],
            k,
        };
        for page in 0..parties.len() {
            meeting(page, page).open(stream).await?;
            for earlier in 0..page {
                meeting(page, earlier).across(stream, &mut tally).await?;
            }
            meeting(page, page).within(stream, &mut tally).await?;
        }
        let mut hits =
            threads.run(|| host_memory::zeroed("neighbours", len.next_multiple_of(BLOCK) * k))?;
        let mut spoiled = Vec::new();
        for (Page { points, side, .. }, lists) in self.pages.iter().zip(all_lists) {
            let rows =
                lists.read(stream, &mut hits[points.start * k..][..side.len as usize * k]).await?;
            spoiled.extend(rows.into_iter().filter_map(|row| index_of(points.start + row)));
        }
        for (index, &point) in queries.points.unwrap_or_default().iter().enumerate() {
            hits.copy_within(point as usize * k..(point as usize + 1) * k, index * k);
        }
        Ok(Found { hits, spoiled })
    }
}

impl Page {
    fn party<'a>(&'a self, lists: Option<&'a Lists>) -> Party<'a> {
        Party { side: &self.side, points: Some((number(self.points.start), &self.marks)), lists }
    }
}

/// Whether most points are queries, in their order.
fn is_mutual(space: &Space<f32>, queries: Queries<'_, f32>) -> bool {
    std::ptr::eq(space, queries.space)
        && 5 * queries.len() > 3 * space.len()
        && queries.points.is_none_or(|it| it.is_sorted_by(|a, b| a < b))
}

fn query_marks(
    queries: Queries<'_, f32>,
    len: u32,
    threads: &Threads,
    point_of: impl Fn(usize) -> Option<usize> + Sync,
) -> Vec<Mark> {
    let mark = |row| point_of(row).map_or(Mark::IDLE, |it| Mark::of_query((queries.wish)(it), 0.0));
    threads.run(|| host_memory::collect((0..len as usize).into_par_iter().map(mark)))
}
