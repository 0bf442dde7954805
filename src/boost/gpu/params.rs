//! The groups of parameters that several kernels have, and the work of a dispatch.
//!
//! A kernel's own struct starts with its groups. Each has 16 bytes, as WGSL asks of a struct within
//! uniform parameters. A flag is 0 or 1. No choice made here changes a result.

use super::GpuBackend;
use super::kernels::{MAX_ROWS_PER_GROUP, THREADS};
use crate::boost::grow::schedule::Pass;
use crate::boost::job::Job;
use crate::boost::loss::quantize::packed_limits;
use crate::device::gpu::Work;
use crate::device::gpu::shader::shared_struct;
use crate::device::tiles::{Tile, halves, saturate};

/// The workgroups to aim for: enough to fill a large GPU a few times over, and no more, since each
/// has to clear and flush its counters.
const ROW_GROUPS: u32 = 4096;
/// One pass over a row's state takes about as long as this many histogram cells.
const ROW_COST: u64 = 16;

shared_struct! {
    /// A tile of rows, and how its workgroups share them.
    struct RowTile {
        rows: u32,
        rows_per_group: u32,
        /// The number of its first row in the whole table.
        first_row_low: u32,
        first_row_high: u32,
    }
}

impl RowTile {
    /// For a kernel that reads the rows in order.
    pub(super) fn of(tile: Tile) -> Self {
        Self::of_batch(tile, 1)
    }

    /// The same, where it does that for each of so many `trees`.
    pub(super) fn of_batch(tile: Tile, trees: u32) -> Self {
        let [first_row_low, first_row_high] = halves(tile.start);
        let rows_per_group = (tile.len / (ROW_GROUPS / trees))
            .next_multiple_of(THREADS)
            .clamp(2 * THREADS, MAX_ROWS_PER_GROUP);
        Self { rows: tile.len, rows_per_group, first_row_low, first_row_high }
    }

    /// For a kernel that loops, so that an invocation takes one row.
    pub(super) fn row_by_row(tile: Tile) -> Self {
        Self { rows_per_group: THREADS, ..Self::of(tile) }
    }

    /// For a kernel whose rows cost `effort` times the usual.
    pub(super) fn work(self, effort: u64) -> Work {
        let workgroups = self.rows.div_ceil(self.rows_per_group).into();
        Work { workgroups, cost: u64::from(self.rows) * ROW_COST * effort }
    }
}

shared_struct! {
    /// The nodes of a [`Pass`].
    struct PassNodes {
        level: u32,
        first: u32,
        count: u32,
        subtract: u32,
    }
}

impl PassNodes {
    pub(super) fn of(pass: Pass) -> Self {
        Self {
            level: pass.level,
            first: pass.first_node,
            count: pass.nodes,
            subtract: pass.subtract.into(),
        }
    }
}

shared_struct! {
    /// How a tree's gradients are rounded and packed.
    struct Rounding {
        bits: u32,
        gradient_limit: u32,
        hessian_limit: u32,
        padding: u32,
    }
}

shared_struct! {
    /// How many of a tree's columns share one byte, as `shaders/boost/gather_columns.wgsl` describes.
    struct Joint {
        members: u32,
        /// The most bins of a member, and that to the power of the members.
        radix: u32,
        bins: u32,
        padding: u32,
    }
}

impl Joint {
    pub(super) const NONE: Self = Self { members: 1, radix: 256, bins: 256, padding: 0 };

    /// With as many members as fit.
    pub(super) fn of(job: &Job<'_>) -> Self {
        let most = job.columns.all().iter().map(|it| it.value_bins + it.has_missing).max();
        let radix = most.unwrap_or(0).max(2);
        let members = Self::NONE.bins.ilog(radix).min(saturate(job.columns.planes()));
        if members > 1 {
            Self { members, radix, bins: radix.pow(members), padding: 0 }
        } else {
            Self::NONE
        }
    }
}

shared_struct! {
    /// The planes whose histograms are in one buffer.
    struct HistogramRange {
        first_plane: u32,
        planes: u32,
        plane_words: u32,
        /// The fewest rows in a leaf if the cells count rows, or else 0.
        min_rows: u32,
    }
}

shared_struct! {
    /// Which splits a search may take, as in [`Job`] and its `ColumnSampler`.
    struct SplitRules {
        /// 1 if values are clipped, and 2 more if there are sets of interacting features.
        flags: u32,
        tree_signals: u32,
        level_signals: u32,
        node_signals: u32,
    }
}

impl SplitRules {
    pub(super) fn of(job: &Job<'_>) -> Self {
        Self {
            flags: u32::from(job.clips_values()) + 2 * u32::from(job.columns.has_sets),
            tree_signals: job.columns.by_tree,
            level_signals: job.columns.by_level,
            node_signals: job.columns.by_node,
        }
    }
}

impl GpuBackend<'_> {
    pub(super) fn rounding(&self) -> Rounding {
        let bits = self.job.settings.gradient_bits;
        let [gradient_limit, hessian_limit] = packed_limits(bits);
        Rounding { bits, gradient_limit, hessian_limit, padding: 0 }
    }

    pub(super) fn histogram_range(&self, planes: Tile) -> HistogramRange {
        HistogramRange {
            first_plane: saturate(planes.start),
            planes: planes.len,
            plane_words: self.plane_words,
            min_rows: self.job.min_rows,
        }
    }
}

/// For a kernel whose time hardly counts.
pub(super) fn light_work(workgroups: u32) -> Work {
    Work { workgroups: workgroups.into(), cost: 0 }
}
