//! A second copy of the training rows' bins, which lies column after column.
//!
//! A kernel that wants one column of each row then reads a byte, and not the 32 around it. So does one that
//! gathers a tree's columns, which on the way can join several few-valued ones in a byte.

use super::GpuBackend;
use super::bins::TileBins;
use super::kernels::{THREADS, kernel};
use super::params::{Joint, RowTile};
use crate::Result;
use crate::boost::encoding::matrix::{PLANE_COLUMNS, Plane};
use crate::boost::job::{Job, TRAINING};
use crate::device::gpu::{Buffer, Gpu, Work};
use crate::device::tiles::{Tile, narrow};

kernel! {
    "boost/transpose", THREADS;
    struct TransposeParams {
        tile: RowTile,
        planes: u32,
        column_words: u32,
    }
}

kernel! {
    "boost/gather_columns", THREADS;
    struct GatherColumnsParams {
        tile: RowTile,
        joint: Joint,
        /// Those that it makes, from so many of the tree's columns.
        planes: u32,
        columns: u32,
        column_words: u32,
    }
}

/// One tile's copy, and whether that is filled.
pub(super) struct ColumnTile(Buffer<u32>, bool);

impl ColumnTile {
    pub async fn allocate(gpu: &Gpu, job: &Job<'_>, tile: Tile) -> Result<Self> {
        let columns = (job.training().bins().planes() * PLANE_COLUMNS) as u64;
        let words = columns * u64::from(column_words(tile));
        Ok(Self(gpu.allocate("bins by columns", words).await?, false))
    }
}

/// The length of each of a tile's columns.
pub(super) fn column_words(tile: Tile) -> u32 {
    tile.len.div_ceil(4)
}

/// For a kernel whose invocation takes four rows of one of so many `planes`.
fn work(tile: Tile, planes: u32) -> Work {
    let workgroups = u64::from(column_words(tile).div_ceil(THREADS)) * u64::from(planes);
    Work { workgroups, cost: u64::from(tile.len) * u64::from(planes) * PLANE_COLUMNS as u64 }
}

impl GpuBackend<'_> {
    /// The plan must have this copy.
    pub(super) async fn bins_by_columns(&mut self, tile: Tile) -> Result<Buffer<u32>> {
        let ColumnTile(buffer, is_filled) = &mut self.bins.by_columns[tile.place()];
        let buffer = buffer.clone();
        if !std::mem::replace(is_filled, true) {
            let TileBins { buffer: bins, planes } = self.table_bins(TRAINING, tile).await?;
            let params = TransposeParams {
                tile: RowTile::of(tile),
                planes,
                column_words: column_words(tile),
            };
            self.queue.run(&params, &[&bins, &buffer], work(tile, planes)).await?;
        }
        Ok(buffer)
    }

    /// Fills `buffer` with the growing tree's columns.
    pub(super) async fn gather_columns(
        &mut self,
        tile: Tile,
        buffer: Buffer<Plane>,
    ) -> Result<TileBins> {
        let (all, planes) = (self.bins_by_columns(tile).await?, self.summed_planes());
        let params = GatherColumnsParams {
            tile: RowTile::of(tile),
            joint: self.plan.extras.joint,
            planes,
            columns: narrow("columns", self.tree.plan.columns.len())?,
            column_words: column_words(tile),
        };
        self.queue
            .run(&params, &[&self.buffers.columns, &all, &buffer], work(tile, planes))
            .await?;
        Ok(TileBins { buffer, planes })
    }

    /// The planes that the histogram kernel reads.
    pub(super) fn summed_planes(&self) -> u32 {
        self.tree.planes.div_ceil(self.plan.extras.joint.members)
    }

    /// For a kernel that imports `shaders/boost/descent.wgsl`.
    pub(super) fn routing_words(&self, tile: Tile) -> u32 {
        if self.plan.extras.by_columns { column_words(tile) } else { 0 }
    }
}

#[cfg(feature = "internals")]
pub(super) fn shaders(limits: &crate::device::Limits) -> Vec<crate::device::gpu::shader::Shader> {
    use super::kernels::{KernelParams, Variant};
    vec![
        TransposeParams::shader(Variant::ONLY, limits),
        GatherColumnsParams::shader(Variant::ONLY, limits),
    ]
}
