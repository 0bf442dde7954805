//! The searched points on a GPU, in tiles: as many as fit stay there, and the others take turns.

use rayon::prelude::*;

use super::{Marks, NAME, NONE, Tag, Wish};
use crate::cluster::real::Real;
use crate::cluster::space::{BLOCK, Extent, LEAF, Space};
use crate::device::Limits;
use crate::device::gpu::shader::shared_struct;
use crate::device::gpu::{Buffer, Paging, Stream};
use crate::device::tiles::{Tile, Tiling, host_index};
use crate::threads::Threads;
use crate::{Result, host_memory};

shared_struct! {
    /// What a kernel knows of a point, a query or a node, beside its coordinates.
    struct Mark {
        /// For a node its least row, and for a query the bits of the greatest weight it wants.
        row: u32,
        /// The bits of its core distance. For a node, the least.
        core: u32,
        component: u32,
        /// For `filter`.
        norm: f32,
    }
}

impl Mark {
    /// The query that pads a tile wants nothing: its core distance is above its bound.
    pub(super) const IDLE: Self =
        Self { row: 0, core: f32::MAX.to_bits(), component: NONE, norm: f32::UNBOUNDED };

    #[inline]
    pub(super) fn of(Tag { row, core, component }: Tag<f32>) -> Self {
        let norm = if row == NONE { f32::UNBOUNDED } else { 0.0 };
        Self { row, core: core.to_bits(), component, norm }
    }

    pub(super) fn of_query(Wish { bound, core, component }: Wish<f32>, norm: f32) -> Self {
        Self { row: bound.to_bits(), core: core.to_bits(), component, norm }
    }
}

/// A bound on the bytes of a point, with its share of the tree's nodes, which may be half empty.
pub(super) fn point_bytes(dims: usize) -> u64 {
    let node = dims * size_of::<Extent<f32>>() + size_of::<Mark>();
    (dims * size_of::<f32>() + size_of::<Mark>() + (4 * node).div_ceil(LEAF)) as u64
}

pub(super) struct Page {
    pub points: Buffer<f32>,
    /// Those of the tile's points, and then those of its nodes.
    pub marks: Buffer<Mark>,
    pub boxes: Buffer<Extent<f32>>,
    /// The tile that it holds, and after how many changes its marks.
    held: Option<(u64, u64)>,
}

impl Page {
    pub async fn new(stream: &mut Stream<'_>, dims: usize, [len, nodes]: [u64; 2]) -> Result<Self> {
        Ok(Self {
            points: stream.scratch(NAME, len * dims as u64).await?,
            marks: stream.scratch(NAME, len + nodes).await?,
            boxes: stream.scratch(NAME, nodes * dims as u64).await?,
            held: None,
        })
    }
}

/// What one search needs of the points, beside their coordinates.
pub(super) struct Contents<'a> {
    pub space: &'a Space<f32>,
    pub marks: Marks<'a, f32>,
    /// Each is empty where the kernel has no use for it.
    pub nodes: &'a [Mark],
    pub boxes: &'a [Extent<f32>],
    pub norms: &'a [f32],
    /// How often the marks have changed.
    pub changes: u64,
}

pub(super) struct Pages {
    /// Of the padded points.
    pub tiling: Tiling,
    pages: Vec<Page>,
}

/// The leaves of a tile's own tree.
pub(super) fn leaves_of(tile: Tile) -> usize {
    (tile.len as usize / LEAF).next_power_of_two()
}

impl Pages {
    pub async fn new(
        stream: &mut Stream<'_>,
        space: &Space<f32>,
        has_tree: bool,
        bytes: u64,
    ) -> Result<Self> {
        let paging = Self::plan(space, bytes, stream.gpu().limits());
        let mut pages = Vec::new();
        for tile in paging.tiling.tiles().take_while(|tile| tile.index <= paging.resident) {
            let (len, nodes) =
                (u64::from(tile.len), if has_tree { 2 * leaves_of(tile) as u64 } else { 0 });
            pages.push(Page::new(stream, space.dims, [len, nodes]).await?);
        }
        Ok(Self { tiling: paging.tiling, pages })
    }

    fn plan(space: &Space<f32>, bytes: u64, limits: &Limits) -> Paging {
        let (len, each) = (space.len().next_multiple_of(BLOCK) as u64, point_bytes(space.dims));
        // Where some must take turns, short tiles let more stay.
        let fitting = if len * each <= bytes { len.next_power_of_two() } else { bytes / each / 4 };
        let most = fitting.min(limits.buffer_bytes / each).min(limits.tile_rows).max(BLOCK as u64);
        Paging::within(Tiling::by_length(len, 1 << most.ilog2()), each, bytes)
    }

    pub async fn load(
        &mut self,
        stream: &mut Stream<'_>,
        tile: Tile,
        contents: &Contents<'_>,
        threads: &Threads,
    ) -> Result<&Page> {
        let (last, Contents { space, marks, norms, .. }) = (self.pages.len() - 1, contents);
        let page = &mut self.pages[tile.place().min(last)];
        let held = page.held.replace((tile.index, contents.changes));
        if held.is_none_or(|(index, _)| index != tile.index) {
            let range = tile.range();
            stream
                .upload(
                    &page.points,
                    0,
                    &space.coordinates[range.start * space.dims..range.end * space.dims],
                )
                .await?;
            stream
                .upload(&page.boxes, 0, &subtree(contents.boxes, space.dims, space, tile))
                .await?;
        }
        if held != page.held {
            let mark = |point: usize| {
                let mark = Mark::of(marks.of(space, point));
                Mark { norm: norms.get(point).copied().unwrap_or(mark.norm), ..mark }
            };
            let marks =
                threads.run(|| host_memory::collect(tile.range().into_par_iter().map(mark)));
            stream.upload(&page.marks, 0, &marks).await?;
            stream
                .upload(&page.marks, tile.len.into(), &subtree(contents.nodes, 1, space, tile))
                .await?;
        }
        Ok(page)
    }
}

/// Of `width` values for each node of the whole tree, those of a tile's own, numbered from its root.
fn subtree<T: Copy>(nodes: &[T], width: usize, space: &Space<f32>, tile: Tile) -> Vec<T> {
    let leaves = leaves_of(tile);
    let root = (space.leaves() + host_index(tile.start) / LEAF) / leaves;
    let level = |depth: u32| nodes.get((root * width) << depth..((root + 1) * width) << depth);
    // There is no node 0.
    let levels: Vec<_> = [0].into_iter().chain(0..=leaves.ilog2()).filter_map(level).collect();
    levels.concat()
}
