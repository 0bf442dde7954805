//! The host moves the rows whose bins it alone has. The device gets a bit for each row's turn.

use rayon::prelude::*;

use super::GpuBackend;
use super::kernels::{THREADS, kernel};
use super::params::RowTile;
use super::plan::Plan;
use crate::Result;
use crate::boost::grow::node::Node;
use crate::boost::grow::routes::Routes;
use crate::boost::job::{Job, TRAINING};
use crate::device::gpu::{Access, Buffer, Gpu, Ticket};
use crate::device::tiles::Tile;
use crate::host_memory::Store;

/// In place of a level, for rows that are in their leaves.
pub(super) const LEAVES: u32 = u32::MAX;
const WORD_ROWS: usize = u32::BITS as usize;
/// The rows that a thread takes at a time.
pub(super) const BLOCK_ROWS: usize = 8192;

kernel! {
    "boost/follow", THREADS;
    struct FollowParams {
        tile: RowTile,
    }
}

pub(super) struct Router<'a> {
    /// Those of one tile.
    turns: Buffer<u32>,
    /// The last tiles of the training rows.
    pub tiles: Vec<RoutedTile>,
    /// The level that the rows are on their way to, and the splits that lead there.
    level: u32,
    routes: Routes<'a>,
    coming: Option<Ticket<Node>>,
}

pub(super) struct RoutedTile {
    pub tile: Tile,
    /// That of each row.
    pub nodes: Store<u32>,
    turns: Store<u32>,
    /// The level that its rows have reached on the host, and on the device.
    reached: [u32; 2],
}

impl RoutedTile {
    fn route(&mut self, routes: &Routes<'_>, level: u32) {
        let (start, from) =
            (self.tile.range().start, std::mem::replace(&mut self.reached[0], level));
        if from == level {
            return;
        }
        let turns = self.turns.par_chunks_mut(BLOCK_ROWS / WORD_ROWS);
        let blocks = self.nodes.par_chunks_mut(BLOCK_ROWS).zip(turns).enumerate();
        blocks.for_each(|(block, (nodes, turns))| {
            if from == 0 {
                nodes.fill(0);
            }
            let first = start + block * BLOCK_ROWS;
            routes.follow(first..first + nodes.len(), nodes);
            for (turns, nodes) in turns.iter_mut().zip(nodes.chunks(WORD_ROWS)) {
                *turns = nodes.iter().enumerate().fold(0, |all, (bit, it)| all | (it & 1) << bit);
            }
        });
    }
}

impl<'a> Router<'a> {
    /// On the device, for tiles of so many rows.
    pub fn bytes(rows: u64) -> u64 {
        Buffer::<u32>::bytes(rows.div_ceil(WORD_ROWS as u64))
    }

    pub async fn allocate(gpu: &Gpu, job: &'a Job<'_>, plan: &Plan) -> Result<Option<Self>> {
        let routed = &plan.tiles[TRAINING][plan.first_routed..];
        let Some(longest) = routed.iter().map(|it| u64::from(it.len)).max() else {
            return Ok(None);
        };
        let parts = |rows_in_item: usize| {
            let lens = routed.iter().map(|it| (it.len as usize).div_ceil(rows_in_item));
            job.training().spill_budget().zeroed_parts("the rows' nodes", lens)
        };
        let tiles = || -> Result<_> {
            let new = |(&tile, nodes, turns)| RoutedTile { tile, nodes, turns, reached: [0; 2] };
            Ok((routed, parts(1)?, parts(WORD_ROWS)?).into_par_iter().map(new).collect())
        };
        Ok(Some(Self {
            turns: gpu.allocate("the rows' turns", longest.div_ceil(WORD_ROWS as u64)).await?,
            tiles: gpu.threads().run(tiles)?,
            level: 0,
            routes: Routes::Dense(Vec::new()),
            coming: None,
        }))
    }

    fn index_of(&self, tile: Tile) -> Option<usize> {
        tile.place().checked_sub(self.tiles[0].tile.place())
    }

    pub fn routed(&self, tile: Tile) -> Option<&RoutedTile> {
        Some(&self.tiles[self.index_of(tile)?])
    }

    /// Takes all rows to be in `level` on the device, which is the root's or [`LEAVES`].
    pub fn settle(&mut self, level: u32) {
        self.level = level;
        self.tiles.iter_mut().for_each(|it| it.reached = [level; 2]);
    }
}

impl GpuBackend<'_> {
    /// Sends for the splits that lead to `level`.
    pub(super) async fn prepare_routes(&mut self, level: u32) -> Result<()> {
        let Some(router) = self.router.as_mut().filter(|it| it.level != level) else {
            return Ok(());
        };
        let nodes = match level {
            LEAVES => self.tree.nodes,
            level => self.plan.schedule.extent(level).through,
        };
        let stream = &mut self.queue.stream;
        router.coming = Some(stream.download(&self.buffers.nodes, nodes.into()).await?);
        router.level = level;
        stream.submit().await
    }

    /// Moves a tile's rows down those splits, if it is the host that routes them. Then it returns a
    /// buffer to bind in place of their bins, which no kernel that routes them will read.
    pub(super) async fn follow_routes(&mut self, tile: Tile) -> Result<Option<Buffer<u32>>> {
        let Some(router) = &self.router else { return Ok(None) };
        let Some(index) = router.index_of(tile) else { return Ok(None) };
        let (turns, level) = (router.turns.clone(), router.level);
        if router.tiles[index].reached[1] != level {
            // The device works on the earlier tiles meanwhile.
            self.queue.stream.submit().await?;
            self.receive_routes().await?;
            let Some(Router { tiles, routes, .. }) = &mut self.router else { return Ok(None) };
            let (routed, stream) = (&mut tiles[index], &mut self.queue.stream);
            stream.gpu().threads().run(|| routed.route(routes, level));
            routed.reached[1] = level;
            stream.upload(&turns, 0, &routed.turns).await?;
            let row_nodes = self.training.row_nodes.open(stream, tile, Access::Change).await?;
            let params = FollowParams { tile: RowTile::of(tile) };
            let buffers = [&*turns, &self.buffers.nodes, &row_nodes];
            self.queue.run(&params, &buffers, params.tile.work(1)).await?;
        }
        Ok(Some(turns))
    }

    /// Moves all rows down those splits, on the host alone.
    pub(super) async fn route_all(&mut self) -> Result<()> {
        self.receive_routes().await?;
        let Some(Router { tiles, routes, level, .. }) = &mut self.router else { return Ok(()) };
        let route = || tiles.par_iter_mut().for_each(|it| it.route(routes, *level));
        self.queue.stream.gpu().threads().run(route);
        Ok(())
    }

    async fn receive_routes(&mut self) -> Result<()> {
        let Some(router) = &mut self.router else { return Ok(()) };
        let Some(nodes) = router.coming.take() else { return Ok(()) };
        let (nodes, table) = (self.queue.stream.take(nodes).await?, self.job.training());
        // A node that the root does not reach may name any column.
        let source =
            |column: u32| self.tree.plan.columns.get(column as usize).map_or(0, |it| it.source);
        router.routes = Routes::new(&nodes, (table.bins(), table.labels.len()), source);
        Ok(())
    }
}

#[cfg(feature = "internals")]
pub(super) fn shaders(limits: &crate::device::Limits) -> Vec<crate::device::gpu::shader::Shader> {
    use super::kernels::{KernelParams, Variant};
    vec![FollowParams::shader(Variant::ONLY, limits)]
}
