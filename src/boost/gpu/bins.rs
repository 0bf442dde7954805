//! The bins on a GPU. A kernel gets a tile's from here, whether they are resident, streamed from the
//! host, or gathered from a table's columns.

use super::GpuBackend;
use super::kernels::{THREADS, kernel};
use super::params::RowTile;
use super::plan::{Part, Plan};
use crate::Result;
use crate::boost::encoding::matrix::{PLANE_COLUMNS, Plane, SLAB_PLANES};
use crate::boost::encoding::sparse::SparseBins;
use crate::boost::encoding::stored::TableBins;
use crate::boost::grow::backend::BinTiles;
use crate::boost::grow::schedule::Pass;
use crate::boost::job::{Job, TRAINING};
use crate::device::gpu::{Buffer, Gpu, Pager, Work};
use crate::device::tiles::{Tile, narrow};

/// About so many planes of a sparse table are made dense for one upload.
const EXPANDED_PLANES: usize = 1 << 20;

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
    /// The columns of the growing tree, if it has only some.
    gathered: Option<Pager<Plane>>,
    /// On the host, the part of a sparse table's tile that is on its way.
    expanded: Vec<Plane>,
}

impl DeviceBins {
    /// The planes that each row of a table has in a part, or 0 if the table lacks that part.
    fn planes(job: &Job<'_>, table: usize, part: Part) -> u64 {
        match part {
            Part::Bins => job.tables[table].bins().planes() as u64,
            Part::Gathered if table == TRAINING && job.columns.gathers() => job.columns.planes(),
            Part::Gathered | Part::State => 0,
        }
    }

    pub fn row_bytes(job: &Job<'_>, table: usize, part: Part) -> u64 {
        Buffer::<Plane>::bytes(Self::planes(job, table, part))
    }

    pub async fn allocate(gpu: &Gpu, job: &Job<'_>, plan: &Plan) -> Result<Self> {
        let mut bins = Self { tables: Vec::new(), gathered: None, expanded: Vec::new() };
        for (index, table) in job.tables.iter().enumerate() {
            let (paging, planes) =
                (plan.paging(index, Part::Bins), Self::planes(job, index, Part::Bins));
            bins.tables.push(
                Pager::recalled(gpu, "bins", paging, planes, &table.bins().identity()).await?,
            );
        }
        if let planes @ 1.. = Self::planes(job, TRAINING, Part::Gathered) {
            let paging = plan.paging(TRAINING, Part::Gathered);
            bins.gathered = Some(Pager::of_tiles(gpu, "a tree's bins", paging, planes).await?);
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

    /// Streamed tiles go back and forth, so that a pass starts with the one that the last has left
    /// in the window. The first tile stays first, since it makes a pass's choices.
    fn tiles(&self) -> Vec<Tile> {
        let (tiles, resident) = self.plan.paging(TRAINING, Part::Bins);
        let mut tiles = tiles.to_vec();
        if tiles.last().is_some_and(|&last| self.bins.tables[TRAINING].holds(last)) {
            tiles[resident.max(1)..].reverse();
        }
        tiles
    }
}

impl GpuBackend<'_> {
    /// The bins of all of a table's columns.
    pub(super) async fn table_bins(&mut self, table: usize, tile: Tile) -> Result<TileBins> {
        let ((buffer, is_stale), bins) =
            (self.bins.tables[table].page(tile), self.job.tables[table].bins());
        match bins {
            _ if !is_stale => {}
            TableBins::Dense(bins) => {
                let slabs: Vec<_> = bins.slabs().map(|slab| slab.rows(tile.range())).collect();
                self.queue.stream.upload_parts(&buffer, 0, &slabs).await?;
            }
            TableBins::Sparse(bins) => self.upload_expanded(bins, tile, &buffer).await?,
        }
        Ok(TileBins { buffer, planes: narrow("planes", bins.planes())? })
    }

    /// The kernels read a byte for every cell.
    async fn upload_expanded(
        &mut self,
        bins: &SparseBins,
        tile: Tile,
        buffer: &Buffer<Plane>,
    ) -> Result<()> {
        let (stream, expanded) = (&mut self.queue.stream, &mut self.bins.expanded);
        let step = EXPANDED_PLANES.div_ceil(tile.len as usize).next_multiple_of(SLAB_PLANES);
        for first in (0..bins.planes()).step_by(step) {
            let planes = first..bins.planes().min(first + step);
            stream.gpu().threads().run(|| bins.expand(planes, tile.range(), expanded));
            stream.upload(buffer, first as u64 * u64::from(tile.len), expanded).await?;
        }
        Ok(())
    }

    /// The bins of the growing tree's columns.
    pub(super) async fn tree_bins(&mut self, tile: Tile) -> Result<TileBins> {
        let Some((buffer, is_stale)) = self.bins.gathered.as_mut().map(|it| it.page(tile)) else {
            return self.table_bins(TRAINING, tile).await;
        };
        if !is_stale {
            return Ok(TileBins { buffer, planes: self.tree.planes });
        }
        let all = self.table_bins(TRAINING, tile).await?;
        self.gather(tile, &all, buffer).await
    }

    /// The same, but only sure to be right in the rows that `pass` adds up.
    pub(super) async fn listed_bins(&mut self, tile: Tile, pass: Pass) -> Result<TileBins> {
        let DeviceBins { tables, gathered, .. } = &mut self.bins;
        let is_held = gathered.as_ref().unwrap_or(&tables[TRAINING]).holds(tile);
        if is_held || pass.level == 0 || !self.picks.as_ref().is_some_and(|it| it.are_few_in(tile))
        {
            return self.tree_bins(tile).await;
        }
        let planes = narrow("planes", self.job.training().bins().planes())?;
        let all = TileBins { buffer: tables[TRAINING].window(), planes };
        let gathered = gathered.as_mut().map(Pager::window);
        self.spread_picks(tile, &all).await?;
        match gathered {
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
