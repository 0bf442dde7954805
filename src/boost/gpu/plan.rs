//! Shares a memory allowance out between row state, histograms and bins, before training starts.

use super::kernels::{
    ColumnShape, LeafSums, ListEntry, ListTotals, PLANE_WORDS, TALLY_CELLS, WorkItem,
};
use crate::Result;
use crate::boost::dataset::{PLANE_COLUMNS, Plane};
use crate::boost::driver::Job;
use crate::boost::node::{Candidate, Level, Node};
use crate::boost::quantize::Steps;
use crate::boost::schedule::Schedule;
use crate::device::Limits;
use crate::device::gpu::{Buffer, Paging};
use crate::device::tiles::Tiling;

/// Shorter tiles would be all overhead.
const MIN_TILE_ROWS: u64 = 256;
/// The fewest rows that a node is cut at, which bounds the work list.
pub(super) const MIN_ROWS_PER_ITEM: u32 = 4096;
/// Histograms get at most this many of the largest buffers, however large the budget. Deeper
/// levels are rarely full, and go in batches.
const HISTOGRAM_BUFFERS: u64 = 4;

/// The sizes that a plan depends on.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub rows: u64,
    pub planes: u64,
    pub categoricals: u64,
    pub outputs: u64,
    pub weighted: bool,
    pub depth: u32,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Plan {
    /// The tiles of rows, and which of them keep their bins on the device.
    pub paging: Paging,
    pub schedule: Schedule,
    /// The planes, cut so that each part's histograms fit one buffer.
    pub parts: Tiling,
}

impl Shape {
    pub fn of(job: &Job<'_>) -> Self {
        Self {
            rows: job.data.rows(),
            planes: job.data.bins().planes() as u64,
            categoricals: job.data.columns().iter().filter(|column| column.is_categorical()).count()
                as u64,
            outputs: job.labels.outputs.into(),
            weighted: job.data.weights().is_some(),
            depth: job.settings.depth,
        }
    }

    pub fn candidates(&self) -> u64 {
        self.planes + self.categoricals
    }

    /// The smallest allowance that [`Plan::new`] can work with.
    pub fn least_bytes(&self) -> u64 {
        self.fixed_bytes() + self.slot_bytes() + self.least_tile_bytes()
    }

    /// Row state and the tree, which stay on the device under any plan.
    fn fixed_bytes(&self) -> u64 {
        // A label, a gradient, a hessian and a node; margins; a weight; a normaliser.
        let row_words = 4 + self.outputs + u64::from(self.weighted) + u64::from(self.outputs > 1);
        let nodes = Schedule::unlimited(self.depth, self.rows).nodes().into();
        Buffer::<u32>::bytes(self.rows * row_words)
            + Buffer::<Node>::bytes(nodes)
            + Buffer::<LeafSums>::bytes(nodes)
            + Buffer::<Level>::bytes((self.depth + 1).into())
            + Buffer::<ColumnShape>::bytes(self.planes * PLANE_COLUMNS as u64)
            + Buffer::<u32>::bytes(self.categoricals.max(1))
            + Buffer::<u64>::bytes(TALLY_CELLS)
            + Buffer::<Steps>::bytes(1)
            + Buffer::<ListTotals>::bytes(1)
    }

    /// One node's histogram, candidates, count, cursor and last work item.
    fn slot_bytes(&self) -> u64 {
        Buffer::<u32>::bytes(self.planes * PLANE_WORDS + 2)
            + Buffer::<Candidate>::bytes(self.candidates())
            + Buffer::<WorkItem>::bytes(1)
    }

    fn bin_bytes(&self) -> u64 {
        Buffer::<Plane>::bytes(self.planes)
    }

    /// The row list and the work list of one tile.
    fn list_bytes(tile_rows: u64) -> u64 {
        Buffer::<ListEntry>::bytes(tile_rows)
            + Buffer::<WorkItem>::bytes(tile_rows / u64::from(MIN_ROWS_PER_ITEM))
    }

    fn least_tile_bytes(&self) -> u64 {
        let rows = self.rows.min(MIN_TILE_ROWS);
        rows * self.bin_bytes() + Self::list_bytes(rows)
    }
}

impl Plan {
    /// `allowance` must be at least [`Shape::least_bytes`]. A tile has at most `tile_cells` cells,
    /// which keeps a dispatch short.
    pub fn new(shape: &Shape, limits: &Limits, tile_cells: u64, allowance: u64) -> Result<Self> {
        let widest = shape.bin_bytes().max(Buffer::<f32>::bytes(shape.outputs));
        let longest = Tiling::new("one row", shape.rows, widest, limits)?
            .at_most(limits.tile_rows)
            .at_most((tile_cells / widest).max(MIN_TILE_ROWS))
            .balanced();
        let resident_bytes =
            shape.rows * shape.bin_bytes() + Shape::list_bytes(longest.per_tile().into());

        // Histograms take what resident bins leave, and up to half in any case: too few slots
        // cost more passes, each of which would stream the bins again.
        let spare = allowance - shape.fixed_bytes();
        let for_slots = (spare.saturating_sub(resident_bytes).max(spare / 2))
            .min(spare - shape.least_tile_bytes())
            .min(HISTOGRAM_BUFFERS * limits.buffer_bytes);
        let schedule = Schedule::unlimited(shape.depth, shape.rows)
            .within(for_slots / shape.slot_bytes())
            .within(limits.buffer_bytes / Buffer::<u32>::bytes(PLANE_WORDS))
            .within(limits.buffer_bytes / Buffer::<Candidate>::bytes(shape.candidates()));
        let slots = u64::from(schedule.slots);
        let parts = Tiling::new(
            "a histogram",
            shape.planes,
            Buffer::<u32>::bytes(slots * PLANE_WORDS),
            limits,
        )?;

        // A streamed job gives the window an eighth, and keeps as many tiles as fit the rest.
        let for_bins = spare - slots * shape.slot_bytes();
        let tiling = if resident_bytes <= for_bins {
            longest
        } else {
            let row_bytes = shape.bin_bytes() + Shape::list_bytes(1) + 1;
            longest.at_most((for_bins / 8 / row_bytes).max(MIN_TILE_ROWS))
        };
        let for_pages = for_bins - Shape::list_bytes(tiling.per_tile().into());
        Ok(Self { paging: Paging::within(tiling, shape.bin_bytes(), for_pages), schedule, parts })
    }

    /// The most work items that a pass can have.
    pub fn work_items(&self) -> u64 {
        u64::from(self.paging.tiling.per_tile() / MIN_ROWS_PER_ITEM)
            + u64::from(self.schedule.slots)
    }
}
