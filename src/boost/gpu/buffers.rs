//! What training keeps on the device. `plan.rs` counts the same buffers.

use super::kernels::TALLY_CELLS;
use super::params::{LeafSums, ListEntry, ListTotals, Selection, WorkItem};
use super::plan::{Part, Plan, Shape};
use crate::Result;
use crate::boost::dataset::{PLANE_COLUMNS, Plane};
use crate::boost::job::{ColumnShape, Job, TRAINING, Table};
use crate::boost::node::{Candidate, Level, Node};
use crate::boost::quantize::Steps;
use crate::device::gpu::{Access, Buffer, Gpu, Pager, Stream, Swap, TiledBuffer};
use crate::device::tiles::{Tile, narrow, saturate};

pub(super) struct Buffers<'a> {
    pub tables: Vec<Rows<'a>>,
    // Of the training rows.
    pub gradients: Swap<[f32; 2]>,
    pub row_nodes: Swap<u32>,
    pub gathered: Option<Pager<Plane>>,

    pub columns: Buffer<ColumnShape>,
    pub categorical_columns: Buffer<u32>,
    pub tally: Buffer<u64>,
    pub steps: Buffer<Steps>,
    /// The growing tree, and between trees those that are added to margins.
    pub nodes: Buffer<Node>,
    pub levels: Buffer<Level>,
    pub leaf_sums: Buffer<LeafSums>,
    pub selections: Buffer<Selection>,
    pub digit_counts: Buffer<u64>,
    pub histograms: TiledBuffer<u32>,
    pub candidates: Buffer<Candidate>,

    // Scratch for the tile at hand.
    pub counts: Buffer<u32>,
    pub cursors: Buffer<u32>,
    pub list: Buffer<ListEntry>,
    pub items: Buffer<WorkItem>,
    pub totals: Buffer<ListTotals>,
}

impl<'a> Buffers<'a> {
    pub async fn allocate(
        gpu: &Gpu,
        job: &'a Job<'a>,
        shape: &Shape<'_>,
        plan: &Plan,
    ) -> Result<Self> {
        let (slots, state) = (u64::from(plan.schedule.slots), plan.paging(TRAINING, Part::State));
        let [selections, digit_counts] = shape.selection_sizes(plan.digit_bits);
        let mut tables = Vec::new();
        for place in 0..job.tables.len() {
            tables.push(Rows::allocate(gpu, job, place, plan).await?);
        }
        let mut gathered = None;
        if job.columns.gathers() {
            let paging = plan.paging(TRAINING, Part::Gathered);
            gathered = Some(Pager::of_tiles(gpu, "a tree's bins", paging, shape.planes).await?);
        }
        let range_words = narrow("cells", slots * shape.plane_words)?;
        Ok(Self {
            tables,
            gradients: Swap::new(gpu, "gradients", state, 1).await?,
            row_nodes: Swap::new(gpu, "the rows' nodes", state, 1).await?,
            gathered,

            columns: gpu.allocate("columns", shape.planes * PLANE_COLUMNS as u64).await?,
            categorical_columns: gpu.allocate("categorical columns", shape.categoricals).await?,
            tally: gpu.allocate("the tally", TALLY_CELLS).await?,
            steps: gpu.allocate("steps", 1).await?,
            nodes: gpu.allocate("a tree", shape.node_capacity).await?,
            levels: gpu.allocate("levels", (plan.schedule.depth + 1).into()).await?,
            leaf_sums: gpu.allocate("leaf sums", shape.tree_nodes).await?,
            selections: gpu.allocate("quantiles", selections).await?,
            digit_counts: gpu.allocate("the counts for quantiles", digit_counts).await?,
            histograms: gpu.allocate_tiled("histograms", plan.ranges, range_words).await?,
            candidates: gpu.allocate("candidates", slots * shape.candidates()).await?,

            counts: gpu.allocate("counts", slots).await?,
            cursors: gpu.allocate("cursors", slots).await?,
            list: gpu.allocate("the row list", plan.list_rows()).await?,
            items: gpu.allocate("the work list", plan.work_items()).await?,
            totals: gpu.allocate("list totals", 1).await?,
        })
    }

    /// After a job has ended well, leaves its bins on the device for the next on the same data.
    pub fn leave_bins(&self, gpu: &Gpu, plan: &Plan) {
        for (place, rows) in self.tables.iter().enumerate() {
            let (tiles, resident) = plan.paging(place, Part::Bins);
            rows.bins.remember(gpu, &tiles[..resident], &rows.table.bins().identity());
        }
    }
}

/// One table. A method that gives a tile's buffer first brings the tile over if it must.
pub(super) struct Rows<'a> {
    table: &'a Table<'a>,
    bins: Pager<Plane>,
    labels: Pager<f32>,
    weights: Option<Pager<f32>>,
    /// As `shaders/boost/query.wgsl` describes them.
    queries: Option<Pager<u32>>,
    /// In each tile, all rows of output 0, then all of output 1, and so on.
    pub margins: Swap<f32>,
    /// Of a softmax, or else the rows' ranks in their queries.
    pub normalizers: Option<Swap<f32>>,
}

impl<'a> Rows<'a> {
    async fn allocate(gpu: &Gpu, job: &'a Job<'a>, place: usize, plan: &Plan) -> Result<Self> {
        let (table, state) = (&job.tables[place], plan.paging(place, Part::State));
        let (planes, identity) = (table.bins().planes() as u64, table.bins().identity());
        let paging = plan.paging(place, Part::Bins);
        let mut rows = Self {
            table,
            bins: Pager::recalled(gpu, "bins", paging, planes, &identity).await?,
            labels: Pager::of_tiles(gpu, "labels", state, 1).await?,
            weights: None,
            queries: None,
            margins: Swap::new(gpu, "margins", state, job.outputs.into()).await?,
            normalizers: None,
        };
        if table.weights.is_some() {
            rows.weights = Some(Pager::of_tiles(gpu, "weights", state, 1).await?);
        }
        if table.queries.is_some() {
            rows.queries = Some(Pager::of_tiles(gpu, "queries", state, 1).await?);
        }
        if table.queries.is_some() || job.outputs > 1 {
            rows.normalizers = Some(Swap::new(gpu, "normalizers", state, 1).await?);
        }
        Ok(rows)
    }

    pub async fn bins(&mut self, stream: &mut Stream<'_>, tile: Tile) -> Result<Buffer<Plane>> {
        let (buffer, stale) = self.bins.page(tile);
        if stale {
            let slabs: Vec<_> =
                self.table.bins().slabs().map(|slab| slab.rows(tile.range())).collect();
            stream.upload_parts(&buffer, 0, &slabs).await?;
        }
        Ok(buffer)
    }

    pub fn has_bins_of(&self, tile: Tile) -> bool {
        self.bins.holds(tile)
    }

    pub async fn labels(&mut self, stream: &mut Stream<'_>, tile: Tile) -> Result<Buffer<f32>> {
        page(&mut self.labels, stream, tile, &self.table.labels).await
    }

    /// `None` if the job does not rank this table.
    pub async fn queries(
        &mut self,
        stream: &mut Stream<'_>,
        tile: Tile,
    ) -> Result<Option<Buffer<u32>>> {
        let Some((buffer, stale)) = self.queries.as_mut().map(|it| it.page(tile)) else {
            return Ok(None);
        };
        if stale {
            let lengths =
                self.table.queries_in(tile.range()).map(|query| saturate(query.len() as u64));
            let words: Vec<_> =
                lengths.flat_map(|len| (0..len).map(move |place| len << 16 | place)).collect();
            stream.upload(&buffer, 0, &words).await?;
        }
        Ok(Some(buffer))
    }

    /// Labels, weights, margins and normalisers, to be read. The labels stand in for what the table
    /// does not have, since every binding must be filled.
    pub async fn loss_inputs(
        &mut self,
        stream: &mut Stream<'_>,
        tile: Tile,
    ) -> Result<[Buffer<f32>; 4]> {
        let labels = self.labels(stream, tile).await?;
        let weights = match (&mut self.weights, self.table.weights()) {
            (Some(pager), Some(weights)) => page(pager, stream, tile, weights).await?,
            _ => labels.clone(),
        };
        let normalizers = match &mut self.normalizers {
            Some(normalizers) => normalizers.open(stream, tile, Access::Read).await?,
            None => labels.clone(),
        };
        Ok([labels, weights, self.margins.open(stream, tile, Access::Read).await?, normalizers])
    }
}

async fn page(
    pager: &mut Pager<f32>,
    stream: &mut Stream<'_>,
    tile: Tile,
    all: &[f32],
) -> Result<Buffer<f32>> {
    let (buffer, stale) = pager.page(tile);
    if stale {
        stream.upload(&buffer, 0, &all[tile.range()]).await?;
    }
    Ok(buffer)
}
