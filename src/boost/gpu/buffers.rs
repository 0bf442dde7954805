//! What training keeps on the device. `plan.rs` counts the same buffers.

use super::kernels::{
    ColumnShape, LeafSums, ListEntry, ListTotals, PLANE_WORDS, TALLY_CELLS, WorkItem,
};
use super::plan::{Plan, Shape};
use crate::Result;
use crate::boost::dataset::{PLANE_COLUMNS, Plane};
use crate::boost::node::{Candidate, Level, Node};
use crate::boost::quantize::Steps;
use crate::device::gpu::{Buffer, Gpu, Pager, TiledBuffer};
use crate::device::tiles::{Tile, narrow};

pub(super) struct Buffers {
    pub bins: Pager<Plane>,
    pub labels: TiledBuffer<f32>,
    pub weights: Option<TiledBuffer<f32>>,
    /// In each tile, all rows of output 0, then all of output 1, and so on.
    pub margins: TiledBuffer<f32>,
    pub normalizers: Option<TiledBuffer<f32>>,
    pub gradients: TiledBuffer<[f32; 2]>,
    pub row_nodes: TiledBuffer<u32>,

    pub columns: Buffer<ColumnShape>,
    pub categorical_columns: Buffer<u32>,
    pub tally: Buffer<u64>,
    pub steps: Buffer<Steps>,
    pub nodes: Buffer<Node>,
    pub levels: Buffer<Level>,
    pub leaf_sums: Buffer<LeafSums>,
    pub histograms: TiledBuffer<u32>,
    pub candidates: Buffer<Candidate>,

    // Scratch for the tile at hand.
    pub counts: Buffer<u32>,
    pub cursors: Buffer<u32>,
    pub list: Buffer<ListEntry>,
    pub items: Buffer<WorkItem>,
    pub totals: Buffer<ListTotals>,
}

impl Buffers {
    pub async fn allocate(gpu: &Gpu, shape: &Shape, plan: &Plan) -> Result<Self> {
        let tiling = plan.paging.tiling;
        let (slots, nodes) = (u64::from(plan.schedule.slots), u64::from(plan.schedule.nodes()));
        let optional = |what, wanted: bool| async move {
            if wanted { gpu.allocate_tiled(what, tiling, 1).await.map(Some) } else { Ok(None) }
        };
        Ok(Self {
            bins: Pager::new(gpu, "bins", plan.paging, shape.planes).await?,
            labels: gpu.allocate_tiled("labels", tiling, 1).await?,
            weights: optional("weights", shape.weighted).await?,
            margins: gpu
                .allocate_tiled("margins", tiling, narrow("classes", shape.outputs)?)
                .await?,
            normalizers: optional("normalizers", shape.outputs > 1).await?,
            gradients: gpu.allocate_tiled("gradients", tiling, 1).await?,
            row_nodes: gpu.allocate_tiled("the rows' nodes", tiling, 1).await?,

            columns: gpu.allocate("columns", shape.planes * PLANE_COLUMNS as u64).await?,
            categorical_columns: gpu.allocate("categorical columns", shape.categoricals).await?,
            tally: gpu.allocate("the tally", TALLY_CELLS).await?,
            steps: gpu.allocate("steps", 1).await?,
            nodes: gpu.allocate("a tree", nodes).await?,
            levels: gpu.allocate("levels", (shape.depth + 1).into()).await?,
            leaf_sums: gpu.allocate("leaf sums", nodes).await?,
            histograms: gpu
                .allocate_tiled("histograms", plan.parts, narrow("cells", slots * PLANE_WORDS)?)
                .await?,
            candidates: gpu.allocate("candidates", slots * shape.candidates()).await?,

            counts: gpu.allocate("counts", slots).await?,
            cursors: gpu.allocate("cursors", slots).await?,
            list: gpu.allocate("the row list", tiling.per_tile().into()).await?,
            items: gpu.allocate("the work list", plan.work_items()).await?,
            totals: gpu.allocate("list totals", 1).await?,
        })
    }

    /// A tile's labels, weights, margins and normalisers. The labels stand in for what the job
    /// does not have, since every binding must be filled.
    pub fn loss_inputs(&self, tile: Tile) -> [&Buffer<f32>; 4] {
        let [weights, normalizers] = [&self.weights, &self.normalizers]
            .map(|buffer| &buffer.as_ref().unwrap_or(&self.labels)[tile]);
        [&self.labels[tile], weights, &self.margins[tile], normalizers]
    }
}
