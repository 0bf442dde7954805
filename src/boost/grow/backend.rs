//! The seam between the training loop and the two back ends.

use bytemuck::Pod;
use ndarray::Array2;

use crate::Result;
use crate::boost::EvalMetric;
use crate::boost::job::TreePlan;
use crate::boost::node::{Level, Node};
use crate::boost::quantize::Steps;
use crate::boost::schedule::{Pass, Schedule};
use crate::device::gpu::Ticket;
use crate::progress::Monitor;

/// A result that may still be on its way from a GPU.
pub(crate) enum Later<T> {
    Here(Vec<T>),
    Coming(Ticket<T>),
}

/// The steps of training. A GPU back end only records them, unless they say that they wait.
/// A `table` is a place in the job's tables.
///
/// Where rows are spread, a step adds the other workers' sums to those that it keeps to itself, in
/// an order and a layout that both back ends share. Sums that it returns are its own worker's.
pub(crate) trait Backend {
    /// The training rows whose bins are at hand at once.
    type Tile: Copy;

    fn tiles(&self) -> Vec<Self::Tile>;

    fn schedule(&self) -> Schedule;

    /// The most nodes for [`Backend::add_trees`]. Any one tree fits.
    fn node_capacity(&self) -> usize;

    /// Adds `count` trees, as `convert::to_nodes` lays them out, to a table's margins.
    async fn add_trees(&mut self, table: usize, nodes: &[Node], count: u32) -> Result<()>;

    /// Computes what gradients and metrics need of all the margins of a row or query.
    async fn normalize(&mut self, table: usize) -> Result<()>;

    /// A loss tally.
    async fn measure(&mut self, table: usize, metric: EvalMetric) -> Result<Later<u64>>;

    /// Waits.
    async fn margins(&mut self, table: usize) -> Result<Array2<f32>>;

    /// Takes the next tree's unweighted gradients and hessians from the caller, or else computes
    /// those that depend on whole queries.
    async fn prepare_derivatives(&mut self, given: Option<&[[f32; 2]]>) -> Result<()>;

    /// Those of the tree's gradients before sampling. Waits.
    async fn magnitudes(&mut self, tree: &TreePlan) -> Result<Vec<u64>>;

    /// Computes the gradients, chooses their steps, and puts every row in the root.
    async fn start_tree(&mut self, tree: &TreePlan) -> Result<()>;

    /// The number of nodes in `level`, or a bound on it.
    async fn width(&mut self, level: u32) -> Result<u32>;

    /// Moves rows down the last level's splits, and groups those that the pass will add up.
    async fn partition(&mut self, tile: Self::Tile, pass: Pass) -> Result<()>;

    async fn histogram(&mut self, tile: Self::Tile, pass: Pass) -> Result<()>;

    /// Completes the histograms by subtraction, and splits each node that gains by it.
    async fn split(&mut self, pass: Pass) -> Result<()>;

    /// The tree so far, which has at most `nodes`. Waits.
    async fn read_tree(&mut self, nodes: u32) -> Result<Vec<Node>>;

    /// Replaces the tree, and the extent of one level if that is given.
    async fn write_tree(&mut self, nodes: &[Node], level: Option<(u32, Level)>) -> Result<()>;

    /// Moves rows down the last splits, and adds their gradients to their leaves.
    async fn sum_leaves(&mut self, tile: Self::Tile) -> Result<()>;

    async fn value_leaves(&mut self, monitor: &mut Monitor) -> Result<()>;

    /// Adds the leaf values to the margins.
    async fn finish_tree(&mut self) -> Result<(Later<Steps>, Later<Node>)>;

    /// Starts the work recorded so far.
    async fn submit(&mut self) -> Result<()>;

    fn has_arrived<T>(&self, result: &Later<T>) -> bool;

    /// Waits.
    async fn take<T: Pod>(&mut self, result: Later<T>) -> Result<Vec<T>>;

    async fn close(self) -> Result<()>;

    /// For each slot and byte column, the sums in each bin.
    #[cfg(feature = "internals")]
    async fn histograms(&mut self) -> Result<Vec<Vec<Vec<[i64; 2]>>>>;
}
