//! A dense table's bins on a GPU. A kernel gets a tile's from here, whether they are resident, streamed from the
//! host, or gathered from a table's columns.

use super::GpuBackend;
use super::by_columns::ColumnTile;
use super::kernels::{THREADS, kernel};
use super::params::RowTile;
use super::picks::upload_rows;
use super::pinned::{Listed, PinnedBins};
use super::plan::Plan;
use super::shape::Part;
use crate::Result;
use crate::boost::encoding::matrix::{PLANE_COLUMNS, Plane};
use crate::boost::encoding::stored::TableBins;
use crate::boost::grow::backend::BinTiles;
use crate::boost::grow::schedule::Pass;
use crate::boost::job::{Job, TRAINING};
use crate::device::gpu::{Access, Buffer, Gpu, Pager, RawBuffer, Work};
use crate::device::tiles::{Tile, narrow};

kernel! {
    "boost/gather", THREADS;
    struct GatherParams {
        tile: RowTile,
        planes: u32,
        table_planes: u32,
    }
}

/// One tile's bins, as `shaders/boost/bins.wgsl` reads them. They stay until the next are opened.
pub(super) struct TileBins {
    pub buffer: Buffer<Plane>,
    pub planes: u32,
}

pub(super) struct DeviceBins {
    /// All columns of each table.
    tables: Vec<Pager<Plane>>,
    /// The columns of the growing tree, if it has only some or they are joint.
    gathered: Option<Pager<Plane>>,
    /// Each training tile once more, if the plan has that.
    pub by_columns: Vec<ColumnTile>,
    /// The training table's streamed tiles, if the plan pins them.
    pub pinned: Option<PinnedBins>,
}

impl DeviceBins {
    /// The planes that each row of a table has in a part, or 0 if the table lacks that part.
    fn planes(job: &Job<'_>, table: usize, part: Part) -> u64 {
        match part {
            _ if matches!(job.tables[table].bins(), TableBins::Sparse(_)) => 0,
            Part::Bins => job.tables[table].bins().planes() as u64,
            Part::Gathered if table == TRAINING && job.columns.gathers() => job.columns.planes(),
            Part::Gathered | Part::State => 0,
        }
    }

    pub fn row_bytes(job: &Job<'_>, table: usize, part: Part) -> u64 {
        Buffer::<Plane>::bytes(Self::planes(job, table, part))
    }

    pub async fn allocate(gpu: &Gpu, job: &Job<'_>, plan: &Plan) -> Result<Self> {
        let mut bins =
            Self { tables: Vec::new(), gathered: None, by_columns: Vec::new(), pinned: None };
        for (index, table) in job.tables.iter().enumerate() {
            let (paging, planes) =
                (plan.paging(index, Part::Bins), Self::planes(job, index, Part::Bins));
            bins.tables.push(match planes {
                0 => Pager::empty(),
                _ => Pager::recalled(gpu, "bins", paging, planes, &table.bins().identity()).await?,
            });
        }
        let (tiles, joint) = (&plan.tiles[TRAINING][..], plan.extras.joint);
        let (paging, planes) = match joint.members {
            1 => {
                (plan.paging(TRAINING, Part::Gathered), Self::planes(job, TRAINING, Part::Gathered))
            }
            members => ((tiles, tiles.len()), job.columns.planes().div_ceil(members.into())),
        };
        if planes > 0 {
            bins.gathered = Some(Pager::of_tiles(gpu, "a tree's bins", paging, planes).await?);
        }
        for &tile in tiles.iter().filter(|_| plan.extras.by_columns) {
            bins.by_columns.push(ColumnTile::allocate(gpu, job, tile).await?);
        }
        let (tiles, resident) = plan.paging(TRAINING, Part::Bins);
        if plan.pinned.is_some() && resident < tiles.len() {
            bins.pinned = Some(PinnedBins::allocate(gpu, job, &tiles[resident..]).await?);
        }
        Ok(bins)
    }

    /// Forgets the gathered bins, since the next tree has other columns.
    pub fn change_columns(&mut self) {
        self.gathered.iter_mut().for_each(Pager::forget);
    }

    /// After a job has ended well, leaves its bins on the device for the next on the same data.
    pub fn leave(&self, gpu: &Gpu, job: &Job<'_>, plan: &Plan) {
        for (index, (pager, table)) in self.tables.iter().zip(&job.tables).enumerate() {
            let (tiles, resident) = plan.paging(index, Part::Bins);
            pager.remember(gpu, &tiles[..resident], &table.bins().identity());
        }
    }
}

impl BinTiles for GpuBackend<'_> {
    type Tile = Tile;

    fn tiles(&self) -> Vec<Tile> {
        let guests = self.guests.as_ref().map(|it| &it.tiles).filter(|it| !it.is_empty());
        guests.unwrap_or(&self.plan.tiles[TRAINING]).clone()
    }
}

impl GpuBackend<'_> {
    /// The bins of all of a table's columns.
    pub(super) async fn table_bins(&mut self, table: usize, tile: Tile) -> Result<TileBins> {
        let ((buffer, is_stale), bins) =
            (self.bins.tables[table].page(tile), self.job.tables[table].bins());
        let all = TileBins { buffer, planes: narrow("planes", bins.planes())? };
        let is_streamed =
            table == TRAINING && tile.place() >= self.plan.paging(table, Part::Bins).1;
        match (bins, self.bins.pinned.as_mut().filter(|_| is_streamed)) {
            _ if !is_stale => {}
            (_, Some(pinned)) if pinned.has(tile) => {
                pinned.fetch(&mut self.queue, (tile, None), &all).await?;
            }
            (TableBins::Dense(bins), pinned) => {
                let slabs: Vec<_> = bins.slabs().map(|slab| slab.rows(tile.range())).collect();
                self.queue.stream.upload_parts(&all.buffer, 0, &slabs).await?;
                if let Some(pinned) = pinned {
                    pinned.keep(&mut self.queue, tile, &all).await?;
                }
            }
            (TableBins::Sparse(_), _) => unreachable!("a sparse table has no planes"),
        }
        Ok(all)
    }

    /// The bins of the growing tree's columns.
    async fn tree_bins(&mut self, tile: Tile) -> Result<TileBins> {
        let planes = self.summed_planes();
        if let Some(page) = self.guest_page(tile) {
            return Ok(TileBins { buffer: page.bins, planes });
        }
        let Some((buffer, is_stale)) = self.bins.gathered.as_mut().map(|it| it.page(tile)) else {
            return self.table_bins(TRAINING, tile).await;
        };
        if !is_stale {
            return Ok(TileBins { buffer, planes });
        } else if self.plan.extras.by_columns {
            return self.gather_columns(tile, buffer).await;
        }
        let all = self.table_bins(TRAINING, tile).await?;
        self.gather(tile, &all, buffer).await
    }

    /// The same, for a kernel that moves the tile's rows to `level`.
    pub(super) async fn routing_bins(&mut self, tile: Tile, level: u32) -> Result<RawBuffer> {
        if self.plan.extras.by_columns {
            return Ok(RawBuffer::clone(&*self.bins_by_columns(tile).await?));
        } else if self.guest_page(tile).is_none() {
            self.prepare_routes(level).await?;
            if let Some(filler) = self.follow_routes(tile).await? {
                return Ok(RawBuffer::clone(&filler));
            }
        }
        Ok(RawBuffer::clone(&self.tree_bins(tile).await?.buffer))
    }

    /// The same, but only sure to be right in the rows that `pass` adds up.
    pub(super) async fn listed_bins(&mut self, tile: Tile, pass: Pass) -> Result<TileBins> {
        let is_routed = tile.place() >= self.plan.first_routed && self.guest_page(tile).is_none();
        if !is_routed || pass.level == 0 && !self.job.leaves_rows_out() {
            return self.tree_bins(tile).await;
        }
        let all = self.window()?;
        if let Some(pinned) = self.bins.pinned.as_ref().filter(|it| it.has(tile)) {
            let stream = &mut self.queue.stream;
            let row_nodes = self.training.row_nodes.open(stream, tile, Access::Read).await?;
            pinned
                .fetch_built((&mut self.queue, &self.buffers), (tile, pass), &row_nodes, &all)
                .await?;
        } else if !self.spread_picks((tile, pass), &all).await? {
            return self.tree_bins(tile).await;
        }
        self.gather_in_window(tile, all).await
    }

    /// The same for some of a streamed tile's `rows`, as a shorter tile. The device has them `listed`.
    pub(super) async fn bins_of_rows(
        &mut self,
        tile: Tile,
        rows: &[u32],
        listed: Listed<'_>,
    ) -> Result<TileBins> {
        let all = self.window()?;
        match (&self.bins.pinned, self.job.training().bins()) {
            (Some(pinned), _) => pinned.fetch(&mut self.queue, (tile, Some(listed)), &all).await?,
            (None, TableBins::Dense(bins)) => {
                upload_rows(&mut self.queue.stream, (bins, tile), rows, &all.buffer).await?;
            }
            (None, TableBins::Sparse(_)) => unreachable!("only dense rows become guests"),
        }
        self.gather_in_window(Tile { len: listed.2, ..tile }, all).await
    }

    /// Room for a tile's row list. A tile that is longer than the streamed ones borrows their window.
    pub(super) fn row_list(&mut self, tile: Tile) -> RawBuffer {
        match u64::from(tile.len) <= self.buffers.list.len() {
            true => RawBuffer::clone(&self.buffers.list),
            false => RawBuffer::clone(&self.bins.tables[TRAINING].window()),
        }
    }

    /// The window for all columns, which then holds no tile.
    fn window(&mut self) -> Result<TileBins> {
        let planes = narrow("planes", self.job.training().bins().planes())?;
        Ok(TileBins { buffer: self.bins.tables[TRAINING].window(), planes })
    }

    async fn gather_in_window(&mut self, tile: Tile, all: TileBins) -> Result<TileBins> {
        match self.bins.gathered.as_mut().map(Pager::window) {
            Some(buffer) => self.gather(tile, &all, buffer).await,
            None => Ok(all),
        }
    }

    /// Copies the growing tree's columns out of `all`.
    async fn gather(
        &mut self,
        tile: Tile,
        all: &TileBins,
        buffer: Buffer<Plane>,
    ) -> Result<TileBins> {
        let planes = self.tree.planes;
        let params = GatherParams { tile: RowTile::of(tile), planes, table_planes: all.planes };
        let workgroups = u64::from(tile.len.div_ceil(THREADS)) * u64::from(planes);
        let work =
            Work { workgroups, cost: workgroups * u64::from(THREADS) * PLANE_COLUMNS as u64 };
        self.queue.run(&params, &[&self.buffers.columns, &all.buffer, &buffer], work).await?;
        Ok(TileBins { buffer, planes })
    }
}

#[cfg(feature = "internals")]
pub(super) fn shaders(limits: &crate::device::Limits) -> Vec<crate::device::gpu::shader::Shader> {
    use super::kernels::{KernelParams, Variant};
    vec![GatherParams::shader(Variant::ONLY, limits)]
}
