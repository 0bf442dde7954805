//! What a table that fits does with the memory that it leaves. Each extra saves time, and none changes a result.

use super::bins::DeviceBins;
use super::buffers::{ListEntry, Sizes, TrainingBuffers, TreeBuffers};
use super::by_columns::column_words;
use super::params::Joint;
use super::plan::Plan;
use super::shape::{Part, Shape};
use crate::boost::encoding::matrix::{PLANE_COLUMNS, Plane};
use crate::boost::grow::node::Candidate;
use crate::boost::grow::schedule::Schedule;
use crate::boost::job::{Squeeze, TRAINING};
use crate::boost::loss::auc::rarer_class;
use crate::device::gpu::{Buffer, Gpu};
use crate::device::tiles::saturate;

/// So many keys fit a kernel's parameters.
pub(super) const MOST_TREES: usize = 16;
/// The rows of a batch, over all its trees, that keep a large GPU busy.
const BATCH_ROWS: u64 = 1 << 23;
/// The bytes that bins by columns save when a row goes down one level.
const LEVEL_SAVING: u64 = 16;
/// Allocating and filling a byte takes about as long as reading so many.
const COPY_COST: u64 = 32;

#[derive(Clone, Copy)]
pub(super) struct Extras {
    /// The trees that grow in the same dispatches.
    pub trees: u32,
    /// Whether the training table's bins are there a second time, by columns.
    pub by_columns: bool,
    pub joint: Joint,
    /// The most margins that are sorted for an AUC, or 0 if that is left to the host.
    pub sorted_margins: u64,
    pub sorts_both_classes: bool,
}

impl Extras {
    pub const NONE: Self = Self {
        trees: 1,
        by_columns: false,
        joint: Joint::NONE,
        sorted_margins: 0,
        sorts_both_classes: false,
    };
}

impl Plan {
    /// Adds the extras that fit the `allowance`, the most useful first.
    pub fn with_extras(mut self, shape: &Shape<'_>, gpu: &Gpu, allowance: u64) -> Self {
        if self.summary.streamed_bytes > 0
            || shape.job.squeeze.is_some_and(|it| it != Squeeze::Extras)
        {
            return self;
        }
        self.add_sorted_margins(shape, gpu, allowance);
        if shape.tiers.is_none() {
            self.add_trees(shape, gpu, allowance);
            self.add_columns(shape, gpu, allowance);
        }
        self
    }

    fn take(&mut self, bytes: u64, allowance: u64) -> bool {
        let fits = self.summary.peak_bytes + bytes <= allowance;
        self.summary.peak_bytes += if fits { bytes } else { 0 };
        fits
    }

    fn add_sorted_margins(&mut self, shape: &Shape<'_>, gpu: &Gpu, allowance: u64) {
        let rows = shape.job.tables.iter().filter_map(|table| table.class_rows);
        let most_pairs = rows.clone().map(|it| it[0].saturating_mul(it[1])).max().unwrap_or(0);
        let both = shape.job.tables.iter().any(|table| table.ranks_both_classes);
        let keys = rows.map(|it| it[rarer_class(it) ^ usize::from(both)]).max().unwrap_or(0);
        let bytes = Buffer::<u32>::bytes(keys);
        let is_possible = keys > 0
            && bytes <= gpu.limits().buffer_bytes
            && keys < 1 << 30
            && most_pairs < 1 << 63;
        if is_possible
            && self.take((2 + u64::from(both)) * bytes + Buffer::<u32>::bytes(1), allowance)
        {
            (self.extras.sorted_margins, self.extras.sorts_both_classes) = (keys, both);
        }
    }

    fn add_trees(&mut self, shape: &Shape<'_>, gpu: &Gpu, allowance: u64) {
        let (job, limit, slots) = (shape.job, gpu.limits().buffer_bytes, self.schedule.slots);
        if !job.has_like_trees() || slots < Schedule::of(job).slots {
            return;
        }
        let histograms = u64::from(slots * self.ranges.per_tile()) * shape.plane_words;
        let largest = [
            Buffer::<u32>::bytes(histograms),
            Buffer::<Candidate>::bytes(u64::from(slots) * shape.candidates()),
            Buffer::<ListEntry>::bytes(self.window_rows),
        ];
        let most = (limit / largest.into_iter().fold(1, u64::max))
            .min(gpu.submission_cost() / (self.window_rows * shape.columns()).max(1))
            .min(BATCH_ROWS / self.window_rows.max(1))
            .min(MOST_TREES as u64);
        let sizes = self.sizes(shape);
        let bytes = |trees| {
            TreeBuffers::bytes(&Sizes { trees, ..sizes })
                + job.training().rows() * TrainingBuffers::bytes(&trees)
        };
        // The batches of a round are about even.
        let even = |most| u64::from(job.outputs).div_ceil(u64::from(job.outputs).div_ceil(most));
        let trees =
            (2..=most).rev().map(even).find(|&it| self.take(bytes(it) - bytes(1), allowance));
        self.extras.trees = trees.map_or(1, saturate);
    }

    fn add_columns(&mut self, shape: &Shape<'_>, gpu: &Gpu, allowance: u64) {
        let (job, limits) = (shape.job, gpu.limits());
        let (rows, columns) =
            (job.training().rows(), DeviceBins::row_bytes(job, TRAINING, Part::Bins));
        let joint = if self.ranges.count() == 1 { Joint::of(job) } else { Joint::NONE };
        let planes = shape.planes.div_ceil(joint.members.into());
        let saving = LEVEL_SAVING * u64::from(self.schedule.depth)
            + u64::from(job.columns.gathers()) * columns
            + (shape.planes - planes) * PLANE_COLUMNS as u64 * u64::from(self.schedule.depth);
        let trees = u64::from(job.settings.rounds) * u64::from(job.outputs);
        let pays = rows * columns > limits.cache_bytes / 4
            && trees.saturating_mul(saving) > COPY_COST * columns;
        let pays = pays || job.squeeze.is_some();
        let of_tiles = self.tiles[TRAINING]
            .iter()
            .map(|&it| Buffer::<u32>::bytes(column_words(it).into()) * columns);
        if !pays || of_tiles.clone().any(|bytes| bytes > limits.buffer_bytes) {
            return;
        }
        // Joint columns take the place of the gathered ones.
        let [added, freed] = match joint.members {
            1 => [0; 2],
            _ => [
                Buffer::<Plane>::bytes(planes),
                DeviceBins::row_bytes(job, TRAINING, Part::Gathered),
            ],
        };
        if self.take(of_tiles.sum::<u64>() + rows * added - rows * freed, allowance) {
            (self.extras.by_columns, self.extras.joint) = (true, joint);
        }
    }
}
