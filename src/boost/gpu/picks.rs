//! Without pinned memory, the host picks the rows of a streamed tile that a pass adds up, and sends those.
//!
//! The first tile always goes whole, since its counts choose the nodes that are built.

use rayon::prelude::*;

use super::GpuBackend;
use super::bins::TileBins;
use super::kernels::{THREADS, kernel};
use super::params::RowTile;
use super::router::BLOCK_ROWS;
use crate::Result;
use crate::boost::encoding::matrix::{Bins, PLANE_COLUMNS, Plane};
use crate::boost::grow::node::{Level, Node};
use crate::boost::grow::schedule::Pass;
use crate::device::gpu::{Buffer, Gpu, Stream, Ticket, Work};
use crate::device::tiles::{Tile, narrow};

/// A tile goes whole if more than so many eighths of the longest one's rows are wanted.
const MOST_EIGHTHS: u64 = 5;

kernel! {
    "boost/spread", THREADS;
    struct SpreadParams {
        tile: RowTile,
        planes: u32,
        picked: u32,
    }
}

pub(super) struct Picks<'a> {
    table: Bins<'a>,
    // These hold one tile's part of a pass.
    rows: Buffer<u32>,
    bins: Buffer<Plane>,
    picked: Vec<u32>,
    /// Whether the pass builds each node.
    is_built: Vec<bool>,
    coming: Option<(Ticket<Node>, Ticket<Level>)>,
}

/// Writes the bins of some of a tile's `rows` to `buffer`, where they lie like a shorter tile.
pub(super) async fn upload_rows(
    stream: &mut Stream<'_>,
    (table, tile): (Bins<'_>, Tile),
    rows: &[u32],
    buffer: &Buffer<Plane>,
) -> Result<()> {
    let copy = |first, piece: &mut [Plane]| table.copy_picked(tile.range(), rows, first, piece);
    stream.upload_made(buffer, (rows.len() * table.planes()) as u64, &copy).await
}

impl<'a> Picks<'a> {
    /// Those of its rows and bins, for tiles of so many `rows`.
    fn lens(table: Bins<'_>, rows: u64) -> [u64; 2] {
        let picked = (rows * MOST_EIGHTHS).div_ceil(8);
        [picked, picked * table.planes() as u64]
    }

    pub fn bytes(table: Bins<'_>, rows: u64) -> u64 {
        let [rows, bins] = Self::lens(table, rows);
        Buffer::<u32>::bytes(rows) + Buffer::<Plane>::bytes(bins)
    }

    pub async fn allocate(gpu: &Gpu, table: Bins<'a>, rows: u64) -> Result<Self> {
        const NAME: &str = "picked rows";
        let [rows, bins] = Self::lens(table, rows);
        let (rows, bins) = (gpu.allocate(NAME, rows).await?, gpu.allocate(NAME, bins).await?);
        Ok(Self { table, rows, bins, picked: Vec::new(), is_built: Vec::new(), coming: None })
    }

    /// Lists the rows that are in built nodes, given the node of each.
    fn pick(&mut self, nodes: &[u32]) {
        let starts =
            Vec::from_iter((0_u32..).step_by(BLOCK_ROWS).take(nodes.len() / BLOCK_ROWS + 1));
        let blocks = nodes.par_chunks(BLOCK_ROWS).zip(starts).map(|(numbers, start)| {
            // No branch depends on a row, since half would be mispredicted.
            let (mut rows, mut len) = (vec![0; numbers.len()], 0);
            for (row, &number) in (start..).zip(numbers) {
                rows[len] = row;
                len += usize::from(self.is_built[number as usize]);
            }
            rows.truncate(len);
            rows
        });
        let blocks: Vec<_> = blocks.collect();
        self.picked.clear();
        blocks.iter().for_each(|block| self.picked.extend_from_slice(block));
    }
}

impl GpuBackend<'_> {
    /// Once the first tile has chosen the nodes that `pass` builds, sends for them.
    pub(super) async fn prepare_picks(&mut self, pass: Pass) -> Result<()> {
        let Some(picks) = self.picks.as_mut().filter(|_| pass.level > 0) else { return Ok(()) };
        let (stream, b) = (&mut self.queue.stream, &self.buffers);
        let nodes = self.plan.schedule.extent(pass.level).through;
        let nodes = stream.download(&b.nodes, nodes.into()).await?;
        picks.coming = Some((nodes, stream.download(&b.levels, b.levels.len()).await?));
        stream.submit().await
    }

    /// Puts the rows that `pass` adds up in their places in `window`, and leaves the others as they
    /// are. Returns false if the tile is to go whole instead.
    pub(super) async fn spread_picks(
        &mut self,
        (tile, pass): (Tile, Pass),
        window: &TileBins,
    ) -> Result<bool> {
        let routed = self.router.as_ref().and_then(|it| it.routed(tile));
        let (Some(picks), Some(routed), 1.., 1..) =
            (&mut self.picks, routed, pass.level, tile.index)
        else {
            return Ok(false);
        };
        let stream = &mut self.queue.stream;
        if let Some((nodes, levels)) = picks.coming.take() {
            let (nodes, levels) = (stream.take(nodes).await?, stream.take(levels).await?);
            let level = levels[pass.level as usize];
            let (first, end) = (level.first + pass.first_node, level.first + level.count);
            let served = first..end.min(first + pass.nodes);
            let is_built =
                |(number, node): (u32, Node)| served.contains(&number) && node.derived == 0;
            picks.is_built = (0..).zip(nodes).map(is_built).collect();
        }
        stream.gpu().threads().run(|| picks.pick(&routed.nodes));
        let (picked, planes) = (narrow("rows", picks.picked.len())?, window.planes);
        if picked == 0 || u64::from(picked) > picks.rows.len() {
            return Ok(picked == 0);
        }
        stream.upload(&picks.rows, 0, &picks.picked).await?;
        upload_rows(stream, (picks.table, tile), &picks.picked, &picks.bins).await?;
        let params = SpreadParams { tile: RowTile::of(tile), planes, picked };
        let len = u64::from(picked) * u64::from(planes);
        let work =
            Work { workgroups: len.div_ceil(THREADS.into()), cost: len * PLANE_COLUMNS as u64 };
        self.queue.run(&params, &[&picks.rows, &picks.bins, &window.buffer], work).await?;
        Ok(true)
    }
}

#[cfg(feature = "internals")]
pub(super) fn shaders(limits: &crate::device::Limits) -> Vec<crate::device::gpu::shader::Shader> {
    use super::kernels::{KernelParams, Variant};
    vec![SpreadParams::shader(Variant::ONLY, limits)]
}
