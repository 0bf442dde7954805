//! The parameters and the size of each dispatch. No choice made here changes a result.

use super::kernels::{HistogramShape, MAX_ROWS_PER_GROUP, THREADS, TrainParams};
use super::plan::{MIN_ROWS_PER_ITEM, Shape};
use crate::Result;
use crate::boost::dataset::PLANE_COLUMNS;
use crate::boost::driver::Job;
use crate::boost::objective::MIN_HESSIAN;
use crate::boost::quantize::ROWS_PER_FLUSH;
use crate::boost::schedule::Pass;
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
    pub(super) fn for_job(job: &Job<'_>, shape: &Shape) -> Result<Self> {
        let settings = &job.settings;
        Ok(Self {
            objective: settings.objective as u32,
            outputs: job.labels.outputs,
            weighted: shape.weighted.into(),
            planes: narrow("planes", shape.planes)?,
            candidates: narrow("candidates", shape.candidates())?,
            learning_rate: settings.learning_rate,
            l2: settings.l2,
            min_child_weight: settings.min_child_weight,
            min_gain: settings.min_gain,
            min_hessian: MIN_HESSIAN,
            ..Self::default()
        })
    }

    pub(super) fn in_pass(self, pass: Pass) -> Self {
        let Pass { level, first_node, nodes, subtract, keep } = pass;
        Self { level, first_node, nodes, subtract: subtract.into(), keep: keep.into(), ..self }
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
