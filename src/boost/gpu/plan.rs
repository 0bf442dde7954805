//! Shares a memory allowance out between row state, histograms and bins, before training starts.

use super::bins::DeviceBins;
use super::buffers::{Placement, Sizes, TableBuffers, TrainingBuffers, TreeBuffers};
use super::picks::Picks;
use crate::Result;
use crate::boost::encoding::matrix::{BINS, PLANE_COLUMNS};
use crate::boost::grow::memory_plan::MemoryPlan;
use crate::boost::grow::node::Candidate;
use crate::boost::grow::schedule::Schedule;
use crate::boost::job::table::Table;
use crate::boost::job::{Job, TRAINING};
use crate::boost::loss::quantile;
use crate::device::Limits;
use crate::device::gpu::Buffer;
use crate::device::tiles::{Tile, Tiling};

/// Shorter tiles would be all overhead.
const MIN_TILE_ROWS: u64 = 256;
/// Histograms get at most this many of the largest buffers, however large the budget. Deeper
/// levels are rarely full, and go in batches.
const HISTOGRAM_BUFFERS: u64 = 4;
/// The bits that a pass of the search for quantiles may settle. Fewer need less memory.
const DIGIT_BITS: [u32; 3] = [quantile::DIGIT_BITS, 4, 2];
/// A job that streams gives its windows this part of the room for rows.
const WINDOW_PART: u64 = 12;
/// Room for finished trees, so that many small ones are added in one pass.
const ADDED_NODES: u64 = 1024;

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
    job: &'a Job<'a>,
    /// The planes of a tree's columns, and the categorical columns of the table.
    pub planes: u64,
    pub categoricals: u64,
    /// One plane of one node's histogram. `shaders/boost/cells.wgsl` has the layout.
    pub plane_words: u64,
    /// The nodes of a growing tree, and the room for any.
    pub tree_nodes: u64,
    pub node_capacity: u64,
    pub levels: u64,
    /// Each with its table and its bytes for a row, in the order in which they are kept resident.
    parts: Vec<(usize, Part, u64)>,
}

pub(super) struct Plan {
    /// The tiles of each table.
    pub tiles: Vec<Vec<Tile>>,
    /// For each table and part, how many of the first tiles stay on the device.
    resident: Vec<[usize; 3]>,
    /// Unless all tiles stay, the length that they were cut to.
    pub window_rows: Option<u64>,
    pub schedule: Schedule,
    /// The planes, cut so that each range's histograms fit one buffer.
    pub ranges: Tiling,
    pub digit_bits: u32,
    /// What the plan comes to, without the staging.
    pub summary: MemoryPlan,
}

impl<'a> Shape<'a> {
    pub fn of(job: &'a Job<'a>) -> Self {
        let mut parts = Vec::new();
        for (index, table) in job.tables.iter().enumerate() {
            let training = if index == TRAINING { TrainingBuffers::bytes(&()) } else { 0 };
            parts.push((index, Part::State, TableBuffers::bytes(&(job, table)) + training));
            let bins = [Part::Gathered, Part::Bins]
                .map(|it| (index, it, DeviceBins::row_bytes(job, index, it)));
            parts.extend(bins.into_iter().filter(|it| it.2 > 0));
        }
        let schedule = Schedule::of(job);
        let tree_nodes = u64::from(schedule.nodes());
        let adds_trees = job.tables.len() > 1 || job.largest_start_tree > 0;
        Self {
            job,
            planes: job.columns.planes(),
            categoricals: job.columns.all().iter().map(|it| u64::from(it.categorical)).sum(),
            plane_words: (BINS * PLANE_COLUMNS) as u64 * if job.min_rows > 0 { 6 } else { 4 },
            tree_nodes,
            node_capacity: tree_nodes
                .max(job.largest_start_tree)
                .max(u64::from(adds_trees) * ADDED_NODES),
            levels: u64::from(schedule.depth) + 1,
            parts,
        }
    }

    pub fn candidates(&self) -> u64 {
        self.planes + self.categoricals
    }

    /// The nodes whose quantile is searched for. An empty buffer cannot be bound.
    pub fn selections(&self) -> u64 {
        self.job.quantile().map_or(1, |_| self.tree_nodes)
    }

    /// The cells of the counts in that search.
    pub fn digit_cells(&self, digit_bits: u32) -> u64 {
        self.job.quantile().map_or(1, |_| self.tree_nodes * ((1 << digit_bits) + 1))
    }

    /// The smallest allowance that [`Plan::new`] can work with.
    pub fn least_bytes(&self) -> u64 {
        self.fixed_bytes(DIGIT_BITS[2]) + self.slot_bytes() + self.streaming_bytes(MIN_TILE_ROWS)
    }

    fn tree_bytes(&self, slots: u64, list_rows: u64, digit_bits: u32) -> u64 {
        TreeBuffers::bytes(&Sizes { shape: self, slots, list_rows, digit_bits })
    }

    /// What does not grow with the rows or the slots.
    fn fixed_bytes(&self, digit_bits: u32) -> u64 {
        self.tree_bytes(0, 0, digit_bits)
    }

    /// What one more slot adds.
    fn slot_bytes(&self) -> u64 {
        self.tree_bytes(1, 0, 0) - self.fixed_bytes(0)
    }

    /// What the lists add for tiles of this length.
    fn list_bytes(&self, per_tile: u64) -> u64 {
        self.tree_bytes(0, self.job.training().longest_tile(per_tile), 0) - self.fixed_bytes(0)
    }

    /// The lists, and `rows` of every part.
    fn row_bytes(&self, per_tile: u64, rows: impl Fn(&Table<'_>) -> u64) -> u64 {
        let parts =
            self.parts.iter().map(|&(table, _, bytes)| rows(&self.job.tables[table]) * bytes);
        self.list_bytes(per_tile) + parts.sum::<u64>()
    }

    fn window_bytes(&self, per_tile: u64) -> u64 {
        self.row_bytes(per_tile, |table| table.longest_tile(per_tile))
    }

    fn streaming_bytes(&self, per_tile: u64) -> u64 {
        self.window_bytes(per_tile) + Picks::bytes(self.job, per_tile)
    }

    /// The longest tiles that the device takes. One has at most `tile_cells` cells, which keeps a
    /// dispatch short.
    fn longest_tile(&self, limits: &Limits, tile_cells: u64) -> Result<u64> {
        let bins = self.parts.iter().filter(|part| part.1 == Part::Bins).map(|part| part.2);
        let widest = bins.fold(Buffer::<f32>::bytes(self.job.outputs.into()), u64::max);
        // A row of a query is compared with all its others.
        let cells =
            self.job.tables.iter().map(|table| 4 * table.longest_query()).fold(widest, u64::max);
        let tiling = Tiling::new("one row", u64::MAX, widest, limits)?.at_most(limits.tile_rows);
        Ok(tiling.at_most((tile_cells / cells).max(MIN_TILE_ROWS)).per_tile().into())
    }
}

impl Plan {
    /// `allowance` must be at least [`Shape::least_bytes`].
    pub fn new(
        shape: &Shape<'_>,
        limits: &Limits,
        tile_cells: u64,
        allowance: u64,
    ) -> Result<Self> {
        let extra = allowance - shape.least_bytes();
        let is_small = |&bits: &u32| {
            Buffer::<u64>::bytes(shape.digit_cells(bits)) <= limits.buffer_bytes.min(extra / 8)
        };
        let digit_bits = DIGIT_BITS.into_iter().find(is_small).unwrap_or(DIGIT_BITS[2]);
        let longest = shape.longest_tile(limits, tile_cells)?;
        let (all_rows, least_rows) =
            (shape.row_bytes(longest, |table| table.rows()), shape.streaming_bytes(MIN_TILE_ROWS));

        // Histograms take what resident rows leave, and up to half in any case: too few slots
        // cost more passes, each of which would stream the bins again.
        let spare = allowance - shape.fixed_bytes(digit_bits);
        let for_slots = (spare.saturating_sub(all_rows).max(spare / 2))
            .min(spare - least_rows)
            .min(HISTOGRAM_BUFFERS * limits.buffer_bytes);
        let schedule = (Schedule::of(shape.job).within(for_slots / shape.slot_bytes()))
            .within(limits.buffer_bytes / Buffer::<u32>::bytes(shape.plane_words))
            .within(limits.buffer_bytes / Buffer::<Candidate>::bytes(shape.candidates()));
        let slots = u64::from(schedule.slots);
        let range_bytes = Buffer::<u32>::bytes(slots * shape.plane_words);
        let ranges = Tiling::new("a histogram", shape.planes, range_bytes, limits)?;

        let for_rows = spare - slots * shape.slot_bytes();
        let window_rows = (all_rows > for_rows).then(|| {
            let parts = shape.parts.iter().map(|part| part.2).sum::<u64>();
            // A tile of one row holds a whole query.
            let scratch = shape.list_bytes(1) + Picks::bytes(shape.job, 1);
            let row_bytes = parts + scratch.div_ceil(shape.job.training().longest_tile(1)) + 1;
            ((for_rows - least_rows) / WINDOW_PART / row_bytes).max(MIN_TILE_ROWS).min(longest)
        });
        let per_tile = window_rows.unwrap_or(longest);
        let windows =
            window_rows.map_or(shape.window_bytes(longest), |it| shape.streaming_bytes(it));
        let tiles: Vec<_> = shape.job.tables.iter().map(|table| table.tiles(per_tile)).collect();
        let summary = MemoryPlan {
            tiles: tiles[TRAINING].len() as u64,
            resident_bytes: 0,
            streamed_bytes: 0,
            histograms: slots,
            passes: schedule.most_passes(),
            peak_bytes: allowance - for_rows + windows,
        };
        let mut plan = Self {
            resident: vec![[0; 3]; tiles.len()],
            tiles,
            window_rows,
            schedule,
            ranges,
            digit_bits,
            summary,
        };
        plan.keep_what_fits(shape, per_tile, allowance);
        Ok(plan)
    }

    /// Adds resident tiles to a plan that has only windows.
    fn keep_what_fits(&mut self, shape: &Shape<'_>, per_tile: u64, allowance: u64) {
        for &(index, part, bytes) in &shape.parts {
            let (table, tiles, summary) =
                (&shape.job.tables[index], &self.tiles[index], &mut self.summary);
            let (room, window) =
                ((allowance - summary.peak_bytes) / bytes, table.longest_tile(per_tile));
            // If all tiles stay there is no window.
            let room = if table.rows() - window <= room { u64::MAX } else { room };
            let kept = tiles.partition_point(|tile| tile.start + u64::from(tile.len) <= room);
            let rows = tiles.get(kept).map_or(table.rows(), |tile| tile.start);
            summary.peak_bytes += (rows - if kept == tiles.len() { window } else { 0 }) * bytes;
            summary.resident_bytes += rows * bytes;
            summary.streamed_bytes += (table.rows() - rows) * bytes;
            self.resident[index][part as usize] = kept;
        }
    }

    /// A table's tiles, and how many of them keep `part` on the device.
    pub fn paging(&self, table: usize, part: Part) -> (&[Tile], usize) {
        (&self.tiles[table], self.resident[table][part as usize])
    }

    pub fn placement<'a>(&'a self, job: &Job<'a>, table: usize) -> Placement<'a> {
        let spill_budget = job.tables[table].spill_budget();
        Placement { rows: self.paging(table, Part::State), ranges: self.ranges, spill_budget }
    }

    pub fn sizes<'a>(&self, shape: &'a Shape<'a>) -> Sizes<'a> {
        let list_rows = self.tiles[TRAINING].iter().map(|tile| tile.len).max().unwrap_or(0).into();
        Sizes { shape, slots: self.schedule.slots.into(), list_rows, digit_bits: self.digit_bits }
    }
}
