//! What a job takes on a GPU, for any choice of tiles and slots.

use super::bins::DeviceBins;
use super::blocks::BLOCK_WORDS;
use super::buffers::{ListEntry, Sizes, TableBuffers, TrainingBuffers, TreeBuffers};
use super::picks::Picks;
use super::pinned::PinnedBins;
use super::router::Router;
use super::sparse::DeviceEntries;
use super::tiers::Tiers;
use crate::Result;
use crate::boost::encoding::matrix::{BINS, Bins, PLANE_COLUMNS};
use crate::boost::encoding::sparse;
use crate::boost::encoding::stored::TableBins;
use crate::boost::grow::schedule::Schedule;
use crate::boost::job::table::Table;
use crate::boost::job::{Job, TRAINING};
use crate::boost::loss::quantile;
use crate::device::Limits;
use crate::device::gpu::{Buffer, Gpu};
use crate::device::tiles::Tiling;

/// Shorter tiles would be all overhead.
pub(super) const MIN_TILE_ROWS: u64 = 256;
/// The bits that a pass of the search for quantiles may settle. Fewer need less memory.
pub(super) const DIGIT_BITS: [u32; 3] = [quantile::DIGIT_BITS, 4, 2];
/// Room for finished trees, so that many small ones are added in one pass.
const ADDED_NODES: u64 = 1024;
/// A row of one plane is sent as fast as it is picked.
const LEAST_PICKED_PLANES: usize = 2;
const MOST_MERGED_TILES: u64 = 16;

/// A kind of data that every row of a table has.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    /// Labels, margins and the like.
    State,
    /// The columns of the tree being grown, if it has only some.
    Gathered,
    Bins,
}

/// The sizes that a plan depends on.
pub(super) struct Shape<'a> {
    pub job: &'a Job<'a>,
    /// The planes of a tree's columns, and the categorical columns of the table.
    pub planes: u64,
    pub categoricals: u64,
    /// One plane of one node's histogram. `shaders/boost/cells.wgsl` has the layout.
    pub plane_words: u64,
    /// The nodes of a growing tree, and the room for any.
    pub tree_nodes: u64,
    pub node_capacity: u64,
    pub levels: u64,
    /// If the training table is sparse. Only its common columns are in the planes.
    pub tiers: Option<Tiers<'a>>,
    /// The most rows in a tile.
    pub longest: u64,
    /// Each with its table and its bytes for a row, in the order in which they are kept resident.
    pub parts: Vec<(usize, Part, u64)>,
}

/// The shapes that a job can take, the fastest first.
pub(super) struct Shapes<'a>(Vec<Shape<'a>>);

impl<'a> Shapes<'a> {
    pub fn of(job: &'a Job<'a>, gpu: &Gpu) -> Result<Self> {
        let plain = Shape::of(job, gpu, false)?;
        // Rare columns need all rows at once, and other workers need histograms.
        let is_whole = job.training().rows() <= plain.longest && !job.needs_histograms();
        if plain.tiers.is_none() || !is_whole {
            return Ok(Self(vec![plain]));
        }
        Ok(Self(vec![Shape::of(job, gpu, true)?, plain]))
    }

    pub fn least_bytes(&self) -> u64 {
        self.0.iter().map(Shape::least_bytes).fold(u64::MAX, u64::min)
    }

    /// About what it takes for nothing to be streamed.
    pub fn resident_bytes(&self) -> u64 {
        let shape = &self.0[0];
        let slots = u64::from(Schedule::of(shape.job).slots).saturating_mul(shape.slot_bytes());
        shape.all_row_bytes().saturating_add(slots)
    }

    /// For at least [`Self::least_bytes`].
    pub fn within(&self, allowance: u64) -> &Shape<'a> {
        self.0.iter().find(|it| it.least_bytes() <= allowance).expect("the least one fits")
    }
}

impl<'a> Shape<'a> {
    fn of(job: &'a Job<'a>, gpu: &Gpu, allows_rare: bool) -> Result<Self> {
        let tiers = match job.training().bins() {
            TableBins::Sparse(bins) => Some(Tiers::new(bins, job.columns.all(), allows_rare)),
            TableBins::Dense(_) => None,
        };
        let mut parts = Vec::new();
        for (index, table) in job.tables.iter().enumerate() {
            let training = if index == TRAINING { TrainingBuffers::bytes(&1) } else { 0 };
            parts.push((index, Part::State, TableBuffers::bytes(&(job, table)) + training));
            let bins = [Part::Gathered, Part::Bins]
                .map(|it| (index, it, DeviceBins::row_bytes(job, index, it)));
            parts.extend(bins.into_iter().filter(|it| it.2 > 0));
        }
        let schedule = Schedule::of(job);
        let tree_nodes = u64::from(schedule.nodes());
        let adds_trees =
            job.tables.len() > 1 || job.largest_start_tree > 0 || job.settings.drops_rounds();
        let planes = |tiers: &Tiers<'_>| (tiers.first_rare() / PLANE_COLUMNS) as u64;
        let shape = Self {
            job,
            planes: tiers.as_ref().map_or_else(|| job.columns.planes(), planes),
            tiers,
            longest: 0,
            categoricals: job.columns.all().iter().map(|it| u64::from(it.categorical)).sum(),
            plane_words: (BINS * PLANE_COLUMNS) as u64 * if job.min_rows > 0 { 6 } else { 4 },
            tree_nodes,
            node_capacity: tree_nodes
                .max(job.largest_start_tree)
                .max(u64::from(adds_trees) * ADDED_NODES),
            levels: u64::from(schedule.depth) + 1,
            parts,
        };
        Ok(Self { longest: shape.longest_tile(gpu.limits(), gpu.submission_cost())?, ..shape })
    }

    /// Those of a tree, with their padding.
    pub fn columns(&self) -> u64 {
        self.tiers.as_ref().map_or(self.planes * PLANE_COLUMNS as u64, |it| it.columns.len() as u64)
    }

    fn has_rare(&self) -> bool {
        self.tiers.as_ref().is_some_and(Tiers::has_rare)
    }

    pub fn candidates(&self) -> u64 {
        self.planes + self.categoricals + u64::from(self.has_rare())
    }

    /// The nodes whose quantile is searched for. An empty buffer cannot be bound.
    pub fn selections(&self) -> u64 {
        if self.job.takes_quantiles() { self.tree_nodes } else { 1 }
    }

    /// The cells of the counts in that search.
    pub fn digit_cells(&self, digit_bits: u32) -> u64 {
        if self.job.takes_quantiles() { self.tree_nodes * ((1 << digit_bits) + 1) } else { 1 }
    }

    /// The smallest allowance that a plan can work with.
    pub fn least_bytes(&self) -> u64 {
        let fixed = self.fixed_bytes(DIGIT_BITS[2]) + self.block_bytes(BLOCK_WORDS.start);
        fixed + self.slot_bytes() + self.least_row_bytes(false)
    }

    pub fn least_row_bytes(&self, pins: bool) -> u64 {
        if self.has_rare() {
            self.all_row_bytes()
        } else {
            self.streaming_bytes(MIN_TILE_ROWS, pins)
        }
    }

    /// With every row resident.
    pub fn all_row_bytes(&self) -> u64 {
        self.row_bytes(self.longest, |table| table.rows())
    }

    /// What a sparse table needs for blocks of so many `words`, if none is resident.
    pub fn block_bytes(&self, words: u64) -> u64 {
        self.tiers.as_ref().map_or(0, |tiers| DeviceEntries::bytes(tiers, words))
    }

    fn tree_bytes(&self, slots: u64, list_rows: u64, digit_bits: u32) -> u64 {
        TreeBuffers::bytes(&Sizes { shape: self, slots, list_rows, digit_bits, trees: 1 })
    }

    /// What does not grow with the rows or the slots.
    pub fn fixed_bytes(&self, digit_bits: u32) -> u64 {
        self.tree_bytes(0, 0, digit_bits)
    }

    /// What one more slot adds.
    pub fn slot_bytes(&self) -> u64 {
        self.tree_bytes(1, 0, 0) - self.fixed_bytes(0)
    }

    /// What the lists add for tiles of this length.
    fn list_bytes(&self, per_tile: u64) -> u64 {
        let rows = self.job.training().longest_tile(per_tile);
        let turns = if self.tiers.is_some() { Router::bytes(rows) } else { 0 };
        self.tree_bytes(0, rows, 0) - self.fixed_bytes(0) + turns
    }

    /// The lists, and `rows` of every part.
    fn row_bytes(&self, per_tile: u64, rows: impl Fn(&Table<'_>) -> u64) -> u64 {
        let parts =
            self.parts.iter().map(|&(table, _, bytes)| rows(&self.job.tables[table]) * bytes);
        self.list_bytes(per_tile) + parts.sum::<u64>()
    }

    pub fn window_bytes(&self, per_tile: u64) -> u64 {
        self.row_bytes(per_tile, |table| table.longest_tile(per_tile))
    }

    /// The windows, and all else that it takes to stream tiles of this length.
    pub fn streaming_bytes(&self, per_tile: u64, pins: bool) -> u64 {
        let rows = self.job.training().longest_tile(per_tile);
        let picks = |bins| Router::bytes(rows) + if pins { 0 } else { Picks::bytes(bins, rows) };
        self.window_bytes(per_tile)
            + u64::from(pins) * PinnedBins::BYTES
            + self.picked_bins().map_or(0, picks)
    }

    /// The training rows' bins, if it pays to stream just some of those rows.
    pub fn picked_bins(&self) -> Option<Bins<'a>> {
        match self.job.training().bins() {
            TableBins::Dense(bins) if bins.planes() >= LEAST_PICKED_PLANES => Some(bins),
            _ => None,
        }
    }

    /// So many streamed tiles' row lists fit the window of one's bins.
    pub fn merged_tiles(&self) -> u64 {
        let bins = DeviceBins::row_bytes(self.job, TRAINING, Part::Bins);
        (bins / Buffer::<ListEntry>::bytes(1)).clamp(1, MOST_MERGED_TILES)
    }

    /// The longest tiles that the device takes. One has at most `tile_cells` cells, which keeps a
    /// dispatch short.
    fn longest_tile(&self, limits: &Limits, tile_cells: u64) -> Result<u64> {
        let bins = self.parts.iter().filter(|part| part.1 == Part::Bins).map(|part| part.2);
        let floats = if self.job.tables.iter().any(|it| it.queries.is_some()) {
            5
        } else {
            self.job.outputs
        };
        let widest = bins.fold(Buffer::<f32>::bytes(floats.into()), u64::max);
        let (widest, most_rows) = match self.tiers {
            Some(_) => {
                (widest.max(Buffer::<ListEntry>::bytes(2)), limits.tile_rows.min(sparse::TILE_ROWS))
            }
            None => (widest, limits.tile_rows),
        };
        // A row of a query is compared with all its others.
        let cells =
            self.job.tables.iter().map(|table| 4 * table.longest_query()).fold(widest, u64::max);
        let tiling = Tiling::new("one row", u64::MAX, widest, limits)?.at_most(most_rows);
        Ok(tiling.at_most((tile_cells / cells).max(MIN_TILE_ROWS)).per_tile().into())
    }
}
