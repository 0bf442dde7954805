//! The seam between the training loop and the two back ends.
//!
//! Each trait here is implemented in a file of the same name in `gpu/` and in `native/`. A GPU only
//! records a step, unless the step says that it waits. A `table` is an index into the job's tables.
//!
//! Where rows are spread, a step adds the other workers' sums to those that it keeps to itself, in
//! an order and a layout that both back ends share. Sums that it returns are its own worker's.

use std::sync::Arc;

use bytemuck::Pod;
use ndarray::ArrayViewMut2;

use super::node::{Level, Node};
use super::schedule::{Extent, Pass, Schedule};
use super::search::Sums;
use crate::Result;
use crate::boost::job::TreePlan;
use crate::boost::job::columns::ColumnShape;
use crate::boost::loss::metric::EvalMetric;
use crate::boost::loss::quantize::Steps;
use crate::device::gpu::Ticket;
use crate::progress::Monitor;
use crate::threads::Threads;

/// A result that may still be on its way from a GPU.
pub(crate) enum Later<T> {
    Here(Vec<T>),
    Coming(Ticket<T>),
}

/// All steps of training, and the way in which their results come back.
pub(crate) trait Backend:
    MarginSteps + GradientSteps + PartitionStep + HistogramStep + SplitSteps + LeafSteps
{
    fn schedule(&self) -> Schedule;

    fn threads(&self) -> &Threads;

    /// How many of a round's trees it grows in the same steps. Their steps and nodes come back interleaved.
    fn trees_at_once(&self) -> usize {
        1
    }

    /// A tree's columns in the order in which its nodes are to number them.
    fn arrange(&self, columns: Arc<[ColumnShape]>) -> Arc<[ColumnShape]> {
        columns
    }

    /// Finishes the subtrees below `level` group by group, if that reads fewer bins than going on
    /// level by level. Returns whether it did.
    async fn grow_subtrees(&mut self, _level: u32, _monitor: &mut Monitor) -> Result<bool> {
        Ok(false)
    }

    /// Starts the work recorded so far, unless it is so little that it can wait for more.
    async fn submit(&mut self) -> Result<()>;

    fn has_arrived<T>(&self, result: &Later<T>) -> bool;

    /// Waits for the result.
    async fn take<T: Pod>(&mut self, result: Later<T>) -> Result<Vec<T>>;

    async fn close(self) -> Result<()>;
}

/// `bins.rs`: how the training rows' bins come to the steps that read them.
pub(crate) trait BinTiles {
    /// The training rows whose bins are at hand at once.
    type Tile: Copy;

    /// The tiles of the next pass.
    fn tiles(&self) -> Vec<Self::Tile>;
}

/// `margins.rs`: the steps over any table's margins.
pub(crate) trait MarginSteps {
    /// The most nodes for [`Self::add_trees`]. Any one tree fits.
    fn node_capacity(&self) -> usize;

    /// Sets a table's margins to what they are before the first tree.
    async fn start_margins(&mut self, table: usize) -> Result<()>;

    /// Adds `count` trees, as `convert::to_nodes` lays them out, to a table's margins.
    async fn add_trees(&mut self, table: usize, nodes: &[Node], count: u32) -> Result<()>;

    /// Computes what gradients and metrics need of all the margins of a row or query.
    async fn normalize(&mut self, table: usize) -> Result<()>;

    /// Sums a metric's terms into a loss tally.
    async fn measure(&mut self, table: usize, metric: EvalMetric) -> Result<Later<u64>>;

    /// Twice the pairs of rows of unlike classes in which the rarer class has the lower margin, and once those that tie.
    /// Or else the precisions at the rows of class 1, summed in a low and a high half. `None` if that is left to the host.
    async fn count_pairs(
        &mut self,
        _table: usize,
        _by_precision: bool,
    ) -> Result<Option<Later<u64>>> {
        Ok(None)
    }

    /// Reads a table's margins, a column for each output. Waits for the device.
    async fn read_margins(&mut self, table: usize, all: ArrayViewMut2<'_, f32>) -> Result<()>;
}

/// `gradients.rs`: the steps that start a tree.
pub(crate) trait GradientSteps {
    /// Takes the next tree's unweighted gradients and hessians from the caller, or else computes
    /// those that depend on whole queries.
    async fn prepare_derivatives(&mut self, given: Option<&[[f32; 2]]>) -> Result<()>;

    /// Makes the next tree's derivatives the sums of each output's, times its two `factors`.
    async fn sketch(&mut self, factors: &[[f32; 2]]) -> Result<()>;

    /// Counts the gradients by exponent, before sampling. Waits for the device.
    async fn magnitudes(&mut self, tree: &TreePlan) -> Result<Vec<u64>>;

    /// Computes the gradients, chooses their steps, and puts every row in the root.
    async fn start_tree(&mut self, tree: &TreePlan) -> Result<()>;

    /// The same for other outputs of the tree that is growing, whose rows stay in their nodes.
    async fn change_gradients(&mut self, tree: &TreePlan) -> Result<()>;
}

/// `partition.rs`
pub(crate) trait PartitionStep: BinTiles {
    /// Moves rows down the last level's splits, and groups those that the pass will add up.
    async fn partition(&mut self, tile: Self::Tile, pass: Pass) -> Result<()>;
}

/// `histogram.rs`
pub(crate) trait HistogramStep: BinTiles {
    /// Adds the grouped rows to their nodes' histograms.
    async fn histogram(&mut self, tile: Self::Tile, pass: Pass) -> Result<()>;

    /// For each slot and byte column, the sums in each bin.
    #[cfg(feature = "internals")]
    async fn histograms(&mut self) -> Result<Vec<Vec<Vec<[i64; 2]>>>>;
}

/// `split.rs`: the steps that change the tree's nodes.
pub(crate) trait SplitSteps {
    /// The number of nodes in a level that has this `bound`, or a bound on it.
    async fn width(&mut self, bound: Extent) -> Result<u32>;

    /// Completes the histograms by subtraction, and splits each node that gains by it.
    async fn split(&mut self, pass: Pass) -> Result<()>;

    /// In place of that: completes the histograms, and gives them with the tree's steps. A node has, for each column,
    /// the sums in its bins, and then as hessians their rows if those are counted. The level's splits are left undefined.
    async fn sums_of(&mut self, pass: Pass) -> Result<(Steps, Vec<Vec<Sums>>)>;

    /// Reads the tree so far, which has at most `nodes`. Waits for the device.
    async fn read_tree(&mut self, nodes: u32) -> Result<Vec<Node>>;

    /// Replaces the tree, and the extent of one level if that is given.
    async fn write_tree(&mut self, nodes: &[Node], level: Option<(u32, Level)>) -> Result<()>;
}

/// `leaves.rs`: the steps that end a tree.
pub(crate) trait LeafSteps: BinTiles {
    /// Moves rows down the last splits, and adds their gradients to their leaves.
    async fn sum_leaves(&mut self, tile: Self::Tile) -> Result<()>;

    /// For a finished tree of several outputs: adds the gradients of one of them to the leaves that their rows are in.
    async fn sum_output(&mut self, output: &TreePlan) -> Result<()>;

    /// Gives each leaf its value, from its sums or as a quantile of its residuals.
    async fn value_leaves(&mut self, monitor: &mut Monitor) -> Result<()>;

    /// Adds the leaf values to the margins, unless they are those of a sketch, and gives the tree.
    async fn finish_tree(&mut self) -> Result<(Later<Steps>, Later<Node>)>;
}
