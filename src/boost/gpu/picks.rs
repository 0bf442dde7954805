//! Sends only those rows of a streamed tile that a pass adds up.
//!
//! The host has the bins, so it moves the streamed rows down the tree itself. The device gets a bit
//! for each row's turn, and the bins of the rows whose nodes are built. The first tile always goes
//! whole, since its counts choose those nodes.

use rayon::prelude::*;

use super::GpuBackend;
use super::bins::TileBins;
use super::kernels::{THREADS, kernel};
use super::params::RowTile;
use super::plan::{Part, Plan};
use crate::Result;
use crate::boost::encoding::matrix::{Bins, PLANE_COLUMNS, Plane};
use crate::boost::encoding::stored::TableBins;
use crate::boost::grow::node::{Level, Node};
use crate::boost::grow::schedule::Pass;
use crate::boost::job::{Job, TRAINING};
use crate::device::gpu::{Access, Buffer, Gpu, Ticket, Work};
use crate::device::tiles::{Tile, host_index, narrow};
use crate::host_memory::Store;

/// A row of one plane is sent as fast as it is picked.
const LEAST_PLANES: usize = 2;
/// A tile goes whole if more than so many eighths of the longest one's rows are wanted.
const MOST_EIGHTHS: u64 = 5;
const WORD_ROWS: usize = u32::BITS as usize;
/// The rows that a thread takes at a time.
const BLOCK_ROWS: usize = 8192;

kernel! {
    "boost/follow", THREADS;
    struct FollowParams {
        tile: RowTile,
    }
}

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
    turns: Buffer<u32>,
    rows: Buffer<u32>,
    bins: Buffer<Plane>,
    /// The last tiles of the training rows.
    tiles: Vec<RoutedTile>,
    /// The tree as it was before the level's first split, and the levels of that tree.
    nodes: Vec<Node>,
    levels: Vec<Level>,
    coming: Option<(Ticket<Node>, Ticket<Level>)>,
    /// Whether the tiles' nodes are left over from the last tree.
    is_at_root: bool,
    /// The pass that rows are still to be picked for.
    due: Option<Pass>,
}

struct RoutedTile {
    tile: Tile,
    /// That of each row.
    nodes: Store<u32>,
    turns: Store<u32>,
    /// The picked rows are its first `picked`, unless they are too many for it.
    rows: Store<u32>,
    picked: usize,
}

impl RoutedTile {
    fn picked_rows(&self) -> Option<&[u32]> {
        self.rows.get(..self.picked)
    }
}

impl<'a> Picks<'a> {
    fn table_of(job: &'a Job<'_>) -> Option<Bins<'a>> {
        match job.training().bins() {
            TableBins::Dense(bins) if bins.planes() >= LEAST_PLANES => Some(bins),
            _ => None,
        }
    }

    /// Those of its turns, rows and bins.
    fn lens(job: &Job<'_>, table: Bins<'_>, per_tile: u64) -> [u64; 3] {
        let rows = job.training().longest_tile(per_tile);
        let picked = (rows * MOST_EIGHTHS).div_ceil(8);
        [rows.div_ceil(WORD_ROWS as u64), picked, picked * table.planes() as u64]
    }

    /// On the device, for tiles of this length.
    pub fn bytes(job: &Job<'_>, per_tile: u64) -> u64 {
        Picks::table_of(job).map_or(0, |table| {
            let [turns, rows, bins] = Self::lens(job, table, per_tile);
            Buffer::<u32>::bytes(turns + rows) + Buffer::<Plane>::bytes(bins)
        })
    }

    pub async fn allocate(gpu: &Gpu, job: &'a Job<'_>, plan: &Plan) -> Result<Option<Self>> {
        const NAME: &str = "picked rows";
        let Some((table, per_tile)) = Self::table_of(job).zip(plan.window_rows) else {
            return Ok(None);
        };
        let resident = [Part::Gathered, Part::Bins].map(|part| plan.paging(TRAINING, part).1);
        let streamed = &plan.tiles[TRAINING][resident.into_iter().fold(1, usize::max)..];
        let [turns, rows, bins] = Self::lens(job, table, per_tile);
        let parts = |len: fn(usize, usize) -> usize| {
            let lens = streamed.iter().map(|it| len(it.len as usize, host_index(rows)));
            job.training().spill_budget().zeroed_parts("the rows' nodes", lens)
        };
        let routed = || -> Result<_> {
            let parts = (
                streamed,
                parts(|len, _| len)?,
                parts(|len, _| len.div_ceil(WORD_ROWS))?,
                parts(usize::min)?,
            );
            let new =
                |(&tile, nodes, turns, rows)| RoutedTile { tile, nodes, turns, rows, picked: 0 };
            Ok(parts.into_par_iter().map(new).collect())
        };
        Ok(Some(Self {
            table,
            turns: gpu.allocate(NAME, turns).await?,
            rows: gpu.allocate(NAME, rows).await?,
            bins: gpu.allocate(NAME, bins).await?,
            tiles: gpu.threads().run(routed)?,
            nodes: Vec::new(),
            levels: Vec::new(),
            coming: None,
            is_at_root: true,
            due: None,
        }))
    }

    fn routed(&self, tile: Tile) -> Option<&RoutedTile> {
        self.tiles.get(tile.place().checked_sub(self.tiles.first()?.tile.place())?)
    }

    /// Whether so few of the tile's rows are picked that they fit.
    pub fn are_few_in(&self, tile: Tile) -> bool {
        self.routed(tile).is_some_and(|it| it.picked_rows().is_some())
    }

    /// Moves every row down one split. `sources` has the table's column for each of the tree's.
    fn route(&mut self, sources: &[u32]) {
        let end = self.tiles.last().map_or(0, |it| it.tile.range().end);
        let strided = |&source: &u32| self.table.strided(source as usize, 0..end);
        let columns = Vec::from_iter(sources.iter().map(strided));
        let (tree, is_at_root) = (&self.nodes, std::mem::take(&mut self.is_at_root));
        self.tiles.par_iter_mut().for_each(|RoutedTile { tile, nodes, turns, .. }| {
            let (start, words) =
                (tile.range().start, nodes.par_chunks_mut(WORD_ROWS).zip(&mut **turns));
            let words = words.enumerate().with_min_len(BLOCK_ROWS / WORD_ROWS);
            words.for_each(|(word, (numbers, turns))| {
                if is_at_root {
                    numbers.fill(0);
                }
                let (first, mut bits) = (start + word * WORD_ROWS, 0);
                for (bit, number) in numbers.iter_mut().enumerate() {
                    let node = &tree[*number as usize];
                    if node.left != 0 {
                        let (bytes, stride) = columns[node.column as usize];
                        let turn = u32::from(!node.goes_left(bytes[(first + bit) * stride].into()));
                        (*number, bits) = (node.left + turn, bits | turn << bit);
                    }
                }
                *turns = bits;
            });
        });
    }

    /// Lists each tile's rows in the nodes that the pass builds.
    fn pick(&mut self, pass: Pass) {
        let level = self.levels[pass.level as usize];
        let (first, end) = (level.first + pass.first_node, level.first + level.count);
        let served = first..end.min(first + pass.nodes);
        let is_built = |(number, node): (u32, &Node)| served.contains(&number) && node.derived == 0;
        let is_built = Vec::from_iter((0..).zip(&self.nodes).map(is_built));
        self.tiles.par_iter_mut().for_each(|RoutedTile { nodes, rows, picked, .. }| {
            let starts =
                Vec::from_iter((0_u32..).step_by(BLOCK_ROWS).take(nodes.len() / BLOCK_ROWS + 1));
            let blocks = nodes.par_chunks(BLOCK_ROWS).zip(starts).map(|(numbers, start)| {
                // No branch depends on a row, since half would be mispredicted.
                let (mut rows, mut len) = (vec![0; numbers.len()], 0);
                for (row, &number) in (start..).zip(numbers) {
                    rows[len] = row;
                    len += usize::from(is_built[number as usize]);
                }
                rows[..len].to_vec()
            });
            *picked = 0;
            for block in blocks.collect::<Vec<_>>() {
                *picked += block.len();
                if let Some(room) = rows.get_mut(*picked - block.len()..*picked) {
                    room.copy_from_slice(&block);
                }
            }
        });
    }
}

/// Whether rows move at the start of a pass. `None` stands for the one that sums the leaves.
fn moves_rows(pass: Option<Pass>) -> bool {
    pass.is_none_or(|it| it.first_node == 0)
}

impl GpuBackend<'_> {
    /// Once the first tile has chosen the nodes of `pass`, sends for what the other tiles need.
    pub(super) async fn prepare_picks(&mut self, pass: Option<Pass>) -> Result<()> {
        let Some(picks) = self.picks.as_mut().filter(|it| !it.tiles.is_empty()) else {
            return Ok(());
        };
        if pass.is_some_and(|it| it.level == 0) {
            picks.is_at_root = true;
            return Ok(());
        }
        picks.due = pass;
        if moves_rows(pass) {
            let nodes =
                pass.map_or(self.tree.nodes, |it| self.plan.schedule.extent(it.level).through);
            let (stream, b) = (&mut self.queue.stream, &self.buffers);
            let nodes = stream.download(&b.nodes, nodes.into()).await?;
            picks.coming = Some((nodes, stream.download(&b.levels, b.levels.len()).await?));
            stream.submit().await?;
        }
        Ok(())
    }

    /// The bins for a kernel that routes the tile's rows. If the host routes them, they have moved
    /// by then, and the buffer only fills the binding.
    pub(super) async fn routing_bins(
        &mut self,
        tile: Tile,
        pass: Option<Pass>,
    ) -> Result<TileBins> {
        let is_root = pass.is_some_and(|it| it.level == 0);
        let Some(picks) = self.picks.as_mut().filter(|it| !is_root && it.routed(tile).is_some())
        else {
            return self.tree_bins(tile).await;
        };
        let (threads, queue) = (self.queue.stream.gpu().threads(), &mut self.queue);
        if let Some((nodes, levels)) = picks.coming.take() {
            // The device works on the resident tiles meanwhile.
            queue.stream.submit().await?;
            picks.nodes = queue.stream.take(nodes).await?;
            picks.levels = queue.stream.take(levels).await?;
            let sources = Vec::from_iter(self.tree.plan.columns.iter().map(|it| it.source));
            threads.run(|| picks.route(&sources));
        }
        if let Some(pass) = picks.due.take() {
            threads.run(|| picks.pick(pass));
        }
        if let Some(routed) = picks.routed(tile).filter(|_| moves_rows(pass)) {
            let stream = &mut queue.stream;
            stream.upload(&picks.turns, 0, &routed.turns).await?;
            let row_nodes = self.training.row_nodes.open(stream, tile, Access::Change).await?;
            let params = FollowParams { tile: RowTile::of(tile) };
            let buffers = [&*picks.turns, &self.buffers.nodes, &row_nodes];
            queue.run(&params, &buffers, params.tile.work(1)).await?;
        }
        Ok(TileBins { buffer: picks.bins.clone(), planes: self.tree.planes })
    }

    /// Puts the tile's picked rows in their places in `window`, and leaves the others as they are.
    pub(super) async fn spread_picks(&mut self, tile: Tile, window: &TileBins) -> Result<()> {
        let Some(picks) = &self.picks else { return Ok(()) };
        let Some(rows) =
            picks.routed(tile).and_then(RoutedTile::picked_rows).filter(|it| !it.is_empty())
        else {
            return Ok(());
        };
        let (picked, planes, table) = (narrow("rows", rows.len())?, window.planes, picks.table);
        let (len, stream) = (u64::from(picked) * u64::from(planes), &mut self.queue.stream);
        stream.upload(&picks.rows, 0, rows).await?;
        let copy = |first, piece: &mut [Plane]| table.copy_picked(tile.range(), rows, first, piece);
        stream.upload_made(&picks.bins, len, &copy).await?;
        let params = SpreadParams { tile: RowTile::of(tile), planes, picked };
        let work =
            Work { workgroups: len.div_ceil(THREADS.into()), cost: len * PLANE_COLUMNS as u64 };
        self.queue.run(&params, &[&picks.rows, &picks.bins, &window.buffer], work).await
    }
}

#[cfg(feature = "internals")]
pub(super) fn shaders(limits: &crate::device::Limits) -> Vec<crate::device::gpu::shader::Shader> {
    use super::kernels::{KernelParams, Variant};
    vec![FollowParams::shader(Variant::ONLY, limits), SpreadParams::shader(Variant::ONLY, limits)]
}
