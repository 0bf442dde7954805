//! The parameters and the size of each dispatch. No choice made here changes a result.

use super::kernels::{HistogramShape, MAX_ROWS_PER_GROUP, THREADS};
use super::params::TrainParams;
use super::plan::{MIN_ROWS_PER_ITEM, Plan, Shape};
use crate::Result;
use crate::boost::dataset::PLANE_COLUMNS;
use crate::boost::job::{Job, Table, TreePlan};
use crate::boost::objective::{MIN_HESSIAN, POISSON_CAUTION};
use crate::boost::quantize::{NO_BOUND, ROWS_PER_FLUSH, packed_limits};
use crate::boost::schedule::Pass;
use crate::boost::{Objective, quantile};
use crate::device::gpu::Work;
use crate::device::tiles::{Tile, narrow, saturate, words};

/// The workgroups to aim for, over rows and over work items: enough to fill a large GPU a few times
/// over, and no more, since each has to clear and flush its counters.
const ROW_GROUPS: u32 = 4096;
const HISTOGRAM_GROUPS: u64 = 1024;

/// One pass over a row's state takes about as long as this many histogram cells.
const ROW_COST: u64 = 16;
/// Searching one plane of one node does.
const SEARCH_COST: u64 = 1 << 16;

impl TrainParams {
    pub(super) fn for_job(
        job: &Job<'_>,
        shape: &Shape,
        plan: &Plan,
        histogram: HistogramShape,
    ) -> Result<Self> {
        let (settings, limits) = (&job.settings, job.limits);
        let (objective, parameter) = settings.objective.parts();
        let [gradient_limit, hessian_limit] = packed_limits(settings.gradient_bits);
        let params = Self {
            objective,
            link: settings.objective.link() as u32,
            parameter: parameter.unwrap_or(POISSON_CAUTION),
            given: (job.gradients.is_some() || settings.objective == Objective::Rank).into(),
            outputs: job.outputs,
            min_hessian: MIN_HESSIAN,
            l1: limits.l1,
            l2: limits.l2,
            min_child_weight: limits.min_child_weight,
            min_gain: limits.min_gain,
            max_step: limits.max_step,
            no_bound: NO_BOUND,
            min_rows: job.min_rows,
            clips_values: job.clips_values().into(),
            has_sets: job.columns.has_sets.into(),
            tree_signals: job.columns.by_tree,
            node_signals: job.columns.by_node,
            learning_rate: settings.learning_rate,
            leaf_step: settings.leaf_step(),
            prunes: settings.leaves.is_some().into(),
            quantile: job.quantile().map_or(0, quantile::fraction),
            digit_bits: plan.digit_bits,
            gradient_bits: settings.gradient_bits,
            gradient_limit,
            hessian_limit,
            // In a turn, half of the invocations add to each copy of a 16-bit counter.
            turns_per_drain: u32::from(u16::MAX) / hessian_limit / (histogram.threads / 2),
            plane_words: narrow("cells", shape.plane_words)?,
            has_all_rows: (!job.leaves_rows_out()).into(),
            ..Self::default()
        };
        Ok(Self { planes: narrow("planes", shape.planes)?, ..params.on_table(job.training())? })
    }

    /// For all columns of `table`.
    pub(super) fn on_table(self, table: &Table<'_>) -> Result<Self> {
        let planes = narrow("planes", table.bins().planes())?;
        Ok(Self { weighted: table.weights.is_some().into(), table_planes: planes, planes, ..self })
    }

    pub(super) fn for_tree(self, tree: &TreePlan) -> Self {
        Self {
            output: tree.output,
            random_key: tree.random_key,
            sample_key: tree.rows.key,
            chance: tree.rows.chance,
            chance_per_gradient: tree.rows.chance_per_gradient,
            temperature: tree.rows.temperature,
            ..self
        }
    }

    pub(super) fn in_pass(self, pass: Pass) -> Self {
        let Pass { level, first_node, nodes, subtract, keep } = pass;
        let has_all_rows = self.has_all_rows & u32::from(level == 0);
        Self {
            level,
            first_node,
            nodes,
            subtract: subtract.into(),
            keep: keep.into(),
            has_all_rows,
            ..self
        }
    }

    /// Whether the search needs its variant with all limits.
    pub(super) fn is_limited(&self) -> bool {
        self.min_rows + self.clips_values + self.has_sets > 0
            || self.node_signals < self.tree_signals
    }

    /// Adds the tile to the job and the pass.
    pub(super) fn on_tile(self, tile: Tile) -> Self {
        let [first_row_low, first_row_high] = words(tile.start);
        let rows_per_group = (tile.len / ROW_GROUPS)
            .next_multiple_of(THREADS)
            .clamp(2 * THREADS, MAX_ROWS_PER_GROUP);
        // The first tile builds the smaller sibling, so at most half of its rows.
        let built_rows = tile.len >> (self.subtract & u32::from(tile.index == 0));
        let per_item = u64::from(built_rows) * u64::from(self.planes) / HISTOGRAM_GROUPS;
        let rows_per_item = saturate(per_item).clamp(MIN_ROWS_PER_ITEM, ROWS_PER_FLUSH);
        Self {
            rows: tile.len,
            first_row_low,
            first_row_high,
            first_tile: (tile.index == 0).into(),
            rows_per_group,
            rows_per_item,
            max_items: built_rows / rows_per_item + self.built_nodes(),
            ..self
        }
    }

    /// Adds a range of planes. `categorical_columns` is sorted.
    pub(super) fn on_part(self, part: Tile, categorical_columns: &[u32]) -> Self {
        let before = |plane: u64| {
            let first_column = plane * PLANE_COLUMNS as u64;
            saturate(
                categorical_columns.partition_point(|&column| u64::from(column) < first_column)
                    as u64,
            )
        };
        Self {
            first_plane: saturate(part.start),
            part_planes: part.len,
            first_categorical: before(part.start),
            part_categoricals: before(part.start + u64::from(part.len)) - before(part.start),
            ..self
        }
    }

    pub(super) fn built_nodes(&self) -> u32 {
        self.nodes.div_ceil(1 + self.subtract)
    }

    /// For a kernel that reads the tile's rows in order.
    pub(super) fn row_work(&self) -> Work {
        let workgroups = self.rows.div_ceil(self.rows_per_group).into();
        Work { workgroups, cost: u64::from(self.rows) * ROW_COST }
    }

    /// For a kernel that loops, so that an invocation takes one row, at `effort` times the usual cost.
    pub(super) fn row_by_row(self, tile: Tile, effort: u64) -> (Self, Work) {
        let params = Self { rows_per_group: THREADS, ..self.on_tile(tile) };
        let work = params.row_work();
        (params, Work { cost: work.cost * effort, ..work })
    }

    pub(super) fn histogram_work(&self, shape: HistogramShape) -> Work {
        let columns = u64::from(self.part_planes) * PLANE_COLUMNS as u64;
        Work {
            workgroups: u64::from(self.max_items) * columns / u64::from(shape.columns),
            cost: u64::from(self.rows) * columns,
        }
    }

    /// For a search with `per_node` workgroups for each node.
    pub(super) fn search_work(&self, per_node: u32) -> Work {
        let workgroups = u64::from(self.nodes) * u64::from(per_node);
        Work { workgroups, cost: workgroups * SEARCH_COST }
    }
}

/// For a kernel whose time hardly counts.
pub(super) fn light_work(workgroups: u32) -> Work {
    Work { workgroups: workgroups.into(), cost: 0 }
}
