//! Shares a memory allowance out between row state, histograms and bins, before training starts.

use super::blocks::{self, BLOCK_WORDS, Block};
use super::buffers::{Placement, Sizes};
use super::extras::Extras;
use super::guests::Guests;
use super::kernels::MOST_SPARSE_NODES;
use super::pinned::PinnedBins;
use super::shape::{DIGIT_BITS, MIN_TILE_ROWS, Part, Shape};
use super::subtrees::LEAST_LEVELS;
use crate::Result;
use crate::boost::encoding::stored::TableBins;
use crate::boost::grow::memory_plan::MemoryPlan;
use crate::boost::grow::node::Candidate;
use crate::boost::grow::schedule::Schedule;
use crate::boost::job::{Job, Squeeze, TRAINING};
use crate::device::gpu::{Buffer, Gpu, Shelf};
use crate::device::tiles::{Tile, Tiling};
use crate::host_memory::Claim;

/// Histograms get at most this many of the largest buffers, however large the budget. Deeper
/// levels are rarely full, and go in batches.
const HISTOGRAM_BUFFERS: u64 = 4;
/// The dispatches of one more tile take as long as so many bytes on the bus.
const TILE_OVERHEAD_BYTES: u64 = 4 << 20;
/// What it takes to bring all rows over in groups, and the smaller siblings' rows, beside bringing
/// all rows in order. Routing them is included.
const GROUPS_COST: f64 = 1.6;
const SIBLINGS_COST: f64 = 0.5;
/// The bytes of streamed row state that cross the bus for one row, in a pass and for a group.
const STATE_BYTES: f64 = 18.0;

/// How a tree is grown if its table does not fit.
#[derive(Clone, Copy, PartialEq)]
enum Growth {
    /// As many rows as fit stay on the device, and each level streams the others.
    ByLevels,
    /// No row's bins stay. The room goes to guests instead.
    BySubtrees,
}

pub(super) struct Plan {
    /// The tiles of each table.
    pub tiles: Vec<Vec<Tile>>,
    /// For each table and part, how many of the first tiles stay on the device.
    resident: Vec<[usize; 3]>,
    /// The host routes the training tiles from this one.
    pub first_routed: usize,
    /// The rows of the longest training tile, before any were merged.
    pub window_rows: u64,
    pub guests: Option<Tiling>,
    /// The entries of a sparse table, and how many of the first blocks stay on the device.
    pub blocks: Vec<Block>,
    pub resident_blocks: usize,
    /// The host's memory for what is streamed, if that is pinned.
    pub pinned: Option<Claim>,
    pub schedule: Schedule,
    /// The planes, cut so that each range's histograms fit one buffer.
    pub ranges: Tiling,
    pub digit_bits: u32,
    pub extras: Extras,
    /// What the plan comes to, without the staging.
    pub summary: MemoryPlan,
}

impl Plan {
    /// `allowance` must be at least [`Shape::least_bytes`].
    pub fn new(shape: &Shape<'_>, gpu: &Gpu, allowance: u64, may_pin: bool) -> Result<Self> {
        let table = shape.job.training();
        let may_pin = may_pin && allowance >= shape.least_bytes() + PinnedBins::BYTES;
        if may_pin && gpu.can_pin() && matches!(table.bins(), TableBins::Dense(_)) {
            let plan = Self::cheapest(shape, gpu, allowance, true)?;
            let streamed = Some(plan.summary.streamed_bytes).filter(|&bytes| bytes > 0);
            if let Some(claim) = streamed.and_then(|it| table.spill_budget().claim_pinned(it)) {
                return Ok(Self { pinned: Some(claim), ..plan });
            }
        }
        Ok(Self::cheapest(shape, gpu, allowance, false)?.with_extras(shape, gpu, allowance))
    }

    fn cheapest(shape: &Shape<'_>, gpu: &Gpu, allowance: u64, pins: bool) -> Result<Self> {
        let (job, by_levels) =
            (shape.job, Self::with(Growth::ByLevels, shape, gpu, allowance, pins)?);
        // A leaf limit and other workers both need each level whole.
        let needs_levels = job.settings.leaves.is_some() || job.team().is_spread();
        let is_resident = by_levels.first_routed == by_levels.tiles[TRAINING].len();
        if needs_levels || is_resident || shape.tiers.is_some() {
            return Ok(by_levels);
        }
        let by_subtrees = Self::with(Growth::BySubtrees, shape, gpu, allowance, pins)?;
        let is_cheaper = by_subtrees.guests.is_some()
            && (by_subtrees.cost(shape) < by_levels.cost(shape)
                || job.squeeze == Some(Squeeze::Subtrees));
        Ok(if is_cheaper { by_subtrees } else { by_levels })
    }

    fn with(
        growth: Growth,
        shape: &Shape<'_>,
        gpu: &Gpu,
        allowance: u64,
        pins: bool,
    ) -> Result<Self> {
        let (limits, extra) = (gpu.limits(), allowance - shape.least_bytes());
        let is_small = |&bits: &u32| {
            Buffer::<u64>::bytes(shape.digit_cells(bits)) <= limits.buffer_bytes.min(extra / 8)
        };
        let digit_bits = DIGIT_BITS.into_iter().find(is_small).unwrap_or(DIGIT_BITS[2]);
        let (longest, all_rows) = (shape.longest, shape.all_row_bytes());
        let least_rows = shape.least_row_bytes(pins);
        let entries = shape.tiers.as_ref().map_or(0, |it| it.entries);
        let most_words = BLOCK_WORDS.end.min(limits.buffer_bytes / shape.block_bytes(1).max(1));
        let more_words = (extra / 8 / shape.block_bytes(1).max(1)).min(4 * entries);
        let block_words = (BLOCK_WORDS.start + more_words).min(most_words);

        // Histograms take what resident rows leave, and some part in any case: too few slots cost
        // more passes, each of which would stream the bins again.
        let spare = allowance - shape.fixed_bytes(digit_bits) - shape.block_bytes(block_words);
        let part = if growth == Growth::ByLevels { 2 } else { 8 };
        let for_slots =
            (spare.saturating_sub(all_rows + Buffer::<u32>::bytes(entries)).max(spare / part))
                .min(spare - least_rows)
                .min(HISTOGRAM_BUFFERS * limits.buffer_bytes);
        let schedule = (Schedule::of(shape.job).within(for_slots / shape.slot_bytes()))
            .within(limits.buffer_bytes / Buffer::<u32>::bytes(shape.plane_words))
            .within(limits.buffer_bytes / Buffer::<Candidate>::bytes(shape.candidates()))
            .within(shape.tiers.as_ref().map_or(u64::MAX, |_| MOST_SPARSE_NODES.into()));
        let slots = u64::from(schedule.slots);
        let range_bytes = Buffer::<u32>::bytes(slots * shape.plane_words);
        let ranges = Tiling::new("a histogram", shape.planes, range_bytes, limits)?;

        let for_rows = spare - slots * shape.slot_bytes();
        let (per_tile, windows) = if all_rows <= for_rows {
            (longest, shape.window_bytes(longest))
        } else {
            // A larger window saves dispatches, and streams more rows.
            let streamed = if growth == Growth::ByLevels { all_rows - for_rows } else { all_rows };
            let best = streamed.saturating_mul(TILE_OVERHEAD_BYTES).isqrt();
            let most = least_rows + best.min((for_rows - least_rows) / part.max(4));
            let rows = Self::longest_within(longest, |it| shape.streaming_bytes(it, pins) <= most);
            (rows, shape.streaming_bytes(rows, pins))
        };
        let tiles: Vec<_> = shape.job.tables.iter().map(|table| table.tiles(per_tile)).collect();
        let summary = MemoryPlan {
            tiles: 0,
            resident_bytes: 0,
            streamed_bytes: 0,
            is_pinned: pins,
            group_rows: 0,
            histograms: slots,
            passes: schedule.most_passes(),
            peak_bytes: allowance - for_rows + windows,
        };
        let mut plan = Self {
            resident: vec![[0; 3]; tiles.len()],
            first_routed: 0,
            window_rows: tiles[TRAINING].iter().map(|tile| tile.len).max().unwrap_or(0).into(),
            tiles,
            guests: None,
            blocks: Vec::new(),
            resident_blocks: 0,
            pinned: None,
            schedule,
            ranges,
            digit_bits,
            extras: Extras::NONE,
            summary,
        };
        plan.keep_what_fits(shape, growth, per_tile, allowance);
        plan.use_the_window(shape, growth, longest, allowance);
        if let Some(tiers) = &shape.tiers {
            plan.blocks = blocks::lay_out(tiers, &plan.tiles[TRAINING], block_words);
            plan.keep_blocks(allowance);
        }
        Ok(plan)
    }

    /// A sparse table's entries get the room that its rows leave.
    fn keep_blocks(&mut self, allowance: u64) {
        let summary = &mut self.summary;
        for bytes in self.blocks.iter().map(|it| Buffer::<u32>::bytes(it.words.len.into())) {
            if summary.streamed_bytes == 0 && summary.peak_bytes + bytes <= allowance {
                self.resident_blocks += 1;
                summary.peak_bytes += bytes;
                summary.resident_bytes += bytes;
            } else {
                summary.streamed_bytes += bytes;
            }
        }
    }

    /// The most rows up to `longest` for which a rising size `fits`, as it does for the shortest tiles.
    fn longest_within(longest: u64, fits: impl Fn(u64) -> bool) -> u64 {
        let (mut rows, mut step) = (MIN_TILE_ROWS.min(longest), longest.next_power_of_two());
        while step > 0 {
            rows += if rows + step <= longest && fits(rows + step) { step } else { 0 };
            step /= 2;
        }
        rows
    }

    /// Adds resident tiles to a plan that has only windows.
    fn keep_what_fits(&mut self, shape: &Shape<'_>, growth: Growth, per_tile: u64, allowance: u64) {
        for &(index, part, bytes) in &shape.parts {
            let (table, tiles, summary) =
                (&shape.job.tables[index], &self.tiles[index], &mut self.summary);
            let (room, window) =
                ((allowance - summary.peak_bytes) / bytes, table.longest_tile(per_tile));
            let room = match (growth, index, part) {
                (Growth::ByLevels, ..) => room,
                (Growth::BySubtrees, TRAINING, Part::State) => room / 3 * 2,
                (Growth::BySubtrees, ..) => 0,
            };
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

    /// Tiles that are not streamed keep their row lists in the window, so they can be longer.
    fn use_the_window(&mut self, shape: &Shape<'_>, growth: Growth, longest: u64, allowance: u64) {
        let (tiles, resident) = self.paging(TRAINING, Part::Bins);
        let window = tiles[resident..].iter().map(|tile| u64::from(tile.len)).max().unwrap_or(0);
        let most = longest.min(window * shape.merged_tiles());
        let parts = shape.parts.iter().filter(|it| it.0 == TRAINING);
        let whole = parts.map(|it| self.paging(TRAINING, it.1).1).min().unwrap_or(0);
        let (table, mut merged) = (shape.job.training(), Vec::<Tile>::new());
        for &tile in tiles {
            let joins = |last: &mut Tile| {
                let end = table.first_number(*last) + u64::from(last.len);
                tile.place() < whole
                    && end == table.first_number(tile)
                    && u64::from(last.len) + u64::from(tile.len) <= most
            };
            let next = match merged.pop_if(joins) {
                Some(last) => Tile { len: last.len + tile.len, ..last },
                None => Tile { index: merged.len() as u64, ..tile },
            };
            merged.push(next);
        }
        let fewer = tiles.len() - merged.len();
        self.resident[TRAINING] = self.resident[TRAINING].map(|it| it.saturating_sub(fewer));
        let [_, gathered, bins] = self.resident[TRAINING];
        let is_routed = shape.picked_bins().is_some() || shape.tiers.is_some();
        self.first_routed = if is_routed { gathered.max(bins) } else { merged.len() };
        (self.summary.tiles, self.tiles[TRAINING]) = (merged.len() as u64, merged);

        let rows = (allowance - self.summary.peak_bytes) / Guests::row_bytes(shape);
        if growth == Growth::BySubtrees && self.first_routed == 0 && rows >= MIN_TILE_ROWS {
            let rows = rows.min(table.rows());
            self.guests = Some(Tiling::by_length(rows, most).balanced());
            self.summary.group_rows = rows;
            self.summary.peak_bytes += rows * Guests::row_bytes(shape);
        }
    }

    /// The time that a tree spends on the bus, as bytes.
    fn cost(&self, shape: &Shape<'_>) -> f64 {
        let (table, schedule) = (shape.job.training(), self.schedule);
        let rows_from = |tile: usize| {
            self.tiles[TRAINING].get(tile).map_or(0.0, |it| (table.rows() - it.start) as f64)
        };
        let row_bytes = table.columns.len() as f64;
        let [state, _, bins] = self.resident[TRAINING].map(rows_from);
        let (routed, state) = (rows_from(self.first_routed) * row_bytes, state * STATE_BYTES);
        // Nodes are uneven, so they fit two levels later than they might, and fill two thirds of the room.
        let shares = self.guests.map(|room| table.rows().div_ceil(room.items()));
        let top = shares.map(|it| it.next_power_of_two().ilog2() + 2);
        let top = top.filter(|top| top + LEAST_LEVELS <= schedule.depth);
        let of_level = |level| {
            let extent = schedule.extent(level);
            let share = if schedule.subtracts(extent) { SIBLINGS_COST } else { 1.0 };
            routed * share + state * f64::from(extent.width.div_ceil(schedule.slots))
        };
        let groups = top.and(shares).map(|it| routed * GROUPS_COST + state * 1.5 * it as f64);
        bins * row_bytes
            + (1..top.unwrap_or(schedule.depth)).map(of_level).sum::<f64>()
            + groups.unwrap_or(0.0)
    }

    /// A table's tiles, and how many of them keep `part` on the device.
    pub fn paging(&self, table: usize, part: Part) -> (&[Tile], usize) {
        (&self.tiles[table], self.resident[table][part as usize])
    }

    pub fn placement<'a>(&'a self, job: &Job<'a>, table: usize) -> Placement<'a> {
        let shelf = match self.pinned {
            Some(_) => Shelf::Pinned,
            None => Shelf::Ordinary(job.tables[table].spill_budget()),
        };
        Placement { rows: self.paging(table, Part::State), ranges: self.ranges, shelf }
    }

    pub fn sizes<'a>(&self, shape: &'a Shape<'a>) -> Sizes<'a> {
        let (slots, list_rows) = (self.schedule.slots.into(), self.window_rows);
        Sizes {
            shape,
            slots,
            list_rows,
            digit_bits: self.digit_bits,
            trees: self.extras.trees.into(),
        }
    }
}
