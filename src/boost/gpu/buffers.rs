//! What training keeps on the device beside the bins. A plan counts the lists that are allocated.

use bytemuck::Pod;

use super::kernels::TALLY_CELLS;
use super::plan::Plan;
use super::routes::Route;
use super::shape::Shape;
use crate::Result;
use crate::boost::encoding::stored::TableBins;
use crate::boost::grow::node::{Candidate, Level, Node};
use crate::boost::job::Job;
use crate::boost::job::columns::ColumnShape;
use crate::boost::job::table::Table;
use crate::boost::loss::quantize::Steps;
use crate::device::gpu::shader::shared_struct;
use crate::device::gpu::{Access, Buffer, Gpu, Pager, Shelf, Stream, Swap, TiledBuffer};
use crate::device::tiles::{Tile, Tiling, narrow, saturate};

/// The fewest rows that a node is cut at, which bounds the work list.
pub(super) const MIN_ROWS_PER_ITEM: u32 = 4096;

shared_struct! {
    /// A range of the row list, all of one node.
    struct WorkItem {
        slot: u32,
        start: u32,
        rows: u32,
    }
}

shared_struct! {
    /// How much of the row list and of the work list is in use.
    struct ListTotals {
        rows: u32,
        items: u32,
    }
}

shared_struct! {
    /// How far the search for a leaf's quantile has come.
    struct Selection {
        digits: u32,
        /// The weight still to pass among the rows that have those digits.
        wanted_low: u32,
        wanted_high: u32,
    }
}

shared_struct! {
    /// A split on a rare column, which was its node's best when it was found.
    struct Contender {
        /// The node's, in the pass.
        index: u32,
        gain_bits: u32,
        rank: u32,
        middle: f32,
    }
}

/// As `shaders/boost/records.wgsl` describes them.
pub(super) type NodeSums = [u32; 6];
/// A node's 96-bit sums of gradients and hessians.
pub(super) type LeafSums = [u32; 6];
/// A row in a tile, and its packed gradient and hessian.
pub(super) type ListEntry = [u32; 2];

/// Declares a struct of buffers, each with its name in messages and its length. It gets `bytes` for
/// planning and `allocate`, which both take what the lengths depend on.
macro_rules! buffers {
    (
        $(#[$meta:meta])*
        struct $name:ident for $sizes:tt: $type:ty {
            $($(#[$doc:meta])* $field:ident: $storage:ty = ($what:literal, $len:expr),)*
        }
    ) => {
        $(#[$meta])*
        pub(super) struct $name { $($(#[$doc])* pub $field: $storage,)* }

        impl $name {
            pub fn bytes($sizes: &$type) -> u64 {
                0 $(+ Buffer::<<$storage as Storage>::Item>::bytes($len))*
            }

            pub async fn allocate(gpu: &Gpu, $sizes: &$type, placement: Placement<'_>) -> Result<Self> {
                Ok(Self { $($field: <$storage>::allocate(gpu, $what, $len, placement).await?,)* })
            }
        }
    };
}

/// What a plan chooses of the lengths of the [`TreeBuffers`].
#[derive(Clone, Copy)]
pub(super) struct Sizes<'a> {
    pub shape: &'a Shape<'a>,
    pub slots: u64,
    /// The rows of the longest training tile that has no other room for its list.
    pub list_rows: u64,
    pub digit_bits: u32,
    /// Those that grow at once.
    pub trees: u64,
}

buffers! {
    /// The buffers that do not have an entry for every row.
    struct TreeBuffers for at: Sizes<'_> {
        columns: Buffer<ColumnShape> = ("columns", at.shape.columns()),
        categorical_columns: Buffer<u32> = ("categorical columns", at.shape.categoricals.max(1)),
        tally: Buffer<u64> = ("the tally", at.trees * TALLY_CELLS),
        steps: Buffer<Steps> = ("steps", at.trees),
        /// The growing tree, and between trees those that are added to margins.
        nodes: Buffer<Node> = ("a tree", at.shape.node_capacity.max(at.trees * at.shape.tree_nodes)),
        routes: Buffer<Route> = ("routes", at.trees * at.shape.tree_nodes),
        levels: Buffer<Level> = ("levels", at.trees * at.shape.levels),
        leaf_sums: Buffer<LeafSums> = ("leaf sums", at.trees * at.shape.tree_nodes),
        selections: Buffer<Selection> = ("quantiles", at.shape.selections()),
        digit_counts: Buffer<u64> = ("the counts for quantiles", at.shape.digit_cells(at.digit_bits)),
        histograms: TiledBuffer<u32> = ("histograms", at.trees * at.slots * at.shape.planes * at.shape.plane_words),
        candidates: Buffer<Candidate> = ("candidates", at.trees * at.slots * at.shape.candidates()),
        node_sums: Option<Buffer<NodeSums>> = ("the nodes' sums", at.slots * u64::from(at.shape.tiers.is_some())),
        // The rest is scratch for the tile at hand.
        counts: Buffer<u32> = ("counts", at.trees * at.slots),
        cursors: Buffer<u32> = ("cursors", at.trees * at.slots),
        /// For a sparse table it has the rows' records, which are twice as long.
        list: Buffer<ListEntry> = ("the row list", (at.trees * at.list_rows) << u32::from(at.shape.tiers.is_some())),
        items: Buffer<WorkItem> = ("the work list", at.trees * (at.slots + at.list_rows * at.shape.merged_tiles() / u64::from(MIN_ROWS_PER_ITEM))),
        totals: Buffer<ListTotals> = ("list totals", at.trees),
    }
}

buffers! {
    /// The state of any table's rows. A length is that of one row, and 0 leaves a buffer out.
    struct TableBuffers for (job, table): (&Job<'_>, &Table<'_>) {
        /// Laid out as the margins are.
        labels: Pager<f32> = ("labels", table.label_columns() as u64),
        weights: Option<Pager<f32>> = ("weights", u64::from(table.weights().is_some())),
        /// As `shaders/boost/query.wgsl` describes them.
        queries: Option<Pager<u32>> = ("queries", table.queries.is_some().into()),
        /// The leaves that the host has found for a sparse table's rows.
        leaves: Option<Pager<u32>> = ("leaves", matches!(table.bins(), TableBins::Sparse(_)).into()),
        /// In each tile, all rows of output 0, then all of output 1, and so on.
        margins: Swap<f32> = ("margins", job.outputs.into()),
        /// The normalisers of a softmax, or else the five lists of a ranking.
        normalizers: Option<Swap<f32>> = ("normalizers", if table.queries.is_some() { 5 } else { (job.joint_outputs() > 1).into() }),
    }
}

buffers! {
    /// The state that only the training rows have, for so many trees at once. A length is that of one row.
    struct TrainingBuffers for trees: u64 {
        gradients: Swap<[f32; 2]> = ("gradients", *trees),
        row_nodes: Swap<u32> = ("the rows' nodes", *trees),
    }
}

/// How a plan cuts buffers up.
#[derive(Clone, Copy)]
pub(super) struct Placement<'a> {
    /// A table's tiles, and how many of them keep their row state on the device.
    pub rows: (&'a [Tile], usize),
    /// The ranges of planes, each of which has a buffer of histograms.
    pub ranges: Tiling,
    /// For the row state that is not on the device.
    pub shelf: Shelf<'a>,
}

/// A way to hold items on the device.
trait Storage: Sized {
    type Item;

    async fn allocate(gpu: &Gpu, what: &str, len: u64, placement: Placement<'_>) -> Result<Self>;
}

impl<T: Pod> Storage for Buffer<T> {
    type Item = T;

    async fn allocate(gpu: &Gpu, what: &str, len: u64, _: Placement<'_>) -> Result<Self> {
        gpu.allocate(what, len).await
    }
}

impl<T: Pod> Storage for TiledBuffer<T> {
    type Item = T;

    async fn allocate(gpu: &Gpu, what: &str, len: u64, placement: Placement<'_>) -> Result<Self> {
        gpu.allocate_tiled(
            what,
            placement.ranges,
            narrow("cells", len / placement.ranges.items().max(1))?,
        )
        .await
    }
}

impl<T: Pod> Storage for Pager<T> {
    type Item = T;

    async fn allocate(gpu: &Gpu, what: &str, len: u64, placement: Placement<'_>) -> Result<Self> {
        Self::of_tiles(gpu, what, placement.rows, len).await
    }
}

impl<T: Pod + Send + Sync> Storage for Swap<T> {
    type Item = T;

    async fn allocate(gpu: &Gpu, what: &str, len: u64, placement: Placement<'_>) -> Result<Self> {
        Self::new(gpu, what, placement.rows, len, placement.shelf).await
    }
}

impl<S: Storage> Storage for Option<S> {
    type Item = S::Item;

    async fn allocate(gpu: &Gpu, what: &str, len: u64, placement: Placement<'_>) -> Result<Self> {
        if len == 0 { Ok(None) } else { S::allocate(gpu, what, len, placement).await.map(Some) }
    }
}

/// One table. A method that gives a tile's buffer first brings the tile over if it must.
pub(super) struct TableRows<'a> {
    table: &'a Table<'a>,
    pub buffers: TableBuffers,
    /// How many rows or outputs an invocation may go over for one row.
    pub effort: u64,
}

impl<'a> TableRows<'a> {
    pub async fn allocate(gpu: &Gpu, job: &'a Job<'a>, index: usize, plan: &Plan) -> Result<Self> {
        let table = &job.tables[index];
        let buffers =
            TableBuffers::allocate(gpu, &(job, table), plan.placement(job, index)).await?;
        Ok(Self { table, buffers, effort: table.longest_query().max(job.joint_outputs().into()) })
    }

    pub async fn margins(
        &mut self,
        stream: &mut Stream<'_>,
        tile: Tile,
        access: Access,
    ) -> Result<Buffer<f32>> {
        self.buffers.margins.open(stream, tile, access).await
    }

    pub async fn labels(&mut self, stream: &mut Stream<'_>, tile: Tile) -> Result<Buffer<f32>> {
        let columns = (0..self.table.label_columns()).map(|column| self.table.labels_at(column));
        page(&mut self.buffers.labels, stream, tile, Vec::from_iter(columns)).await
    }

    /// `None` if the job does not rank this table.
    pub async fn queries(
        &mut self,
        stream: &mut Stream<'_>,
        tile: Tile,
    ) -> Result<Option<Buffer<u32>>> {
        let Some((buffer, stale)) = self.buffers.queries.as_mut().map(|it| it.page(tile)) else {
            return Ok(None);
        };
        if stale {
            let lengths =
                self.table.queries_in(tile.range()).map(|query| saturate(query.len() as u64));
            let words: Vec<_> =
                lengths.flat_map(|len| (0..len).map(move |index| len << 16 | index)).collect();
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
        let weights = match (&mut self.buffers.weights, self.table.weights()) {
            (Some(pager), Some(weights)) => page(pager, stream, tile, vec![weights]).await?,
            _ => labels.clone(),
        };
        let normalizers = match &mut self.buffers.normalizers {
            Some(normalizers) => normalizers.open(stream, tile, Access::Read).await?,
            None => labels.clone(),
        };
        Ok([
            labels,
            weights,
            self.buffers.margins.open(stream, tile, Access::Read).await?,
            normalizers,
        ])
    }
}

async fn page(
    pager: &mut Pager<f32>,
    stream: &mut Stream<'_>,
    tile: Tile,
    mut columns: Vec<&[f32]>,
) -> Result<Buffer<f32>> {
    let (buffer, stale) = pager.page(tile);
    if stale {
        columns.iter_mut().for_each(|it| *it = &it[tile.range()]);
        stream.upload_parts(&buffer, 0, &columns).await?;
    }
    Ok(buffer)
}
