//! The training loop, and the seam to the two back ends.

use super::Dataset;
use super::booster::Settings;
use super::labels::Labels;
use super::model::Tree;
use super::node::GrownTree;
use super::schedule::{Pass, Schedule};
use crate::progress::Monitor;
use crate::{Device, Result, random};

/// What is trained.
pub(crate) struct Job<'a> {
    pub settings: Settings,
    pub data: &'a Dataset,
    pub labels: Labels,
}

/// Which tree is being grown.
#[derive(Clone, Copy, Default)]
pub(crate) struct TreeId {
    /// The class that it scores, or 0.
    pub output: u32,
    pub random_key: u32,
}

pub(crate) struct Round {
    pub trees: Vec<GrownTree>,
    pub loss: Option<f64>,
}

/// The steps of training. A GPU back end only records them; results come from `next_round`.
pub(crate) trait Backend {
    /// The rows whose bins are at hand at once.
    type Tile: Copy;

    fn tiles(&self) -> Vec<Self::Tile>;

    fn schedule(&self) -> Schedule;

    /// Computes the gradients, chooses their steps, and puts every row in the root.
    async fn start_tree(&mut self, tree: TreeId) -> Result<()>;

    /// The number of nodes in `level`, or a bound on it.
    async fn width(&mut self, level: u32) -> Result<u32>;

    /// Moves rows down the last level's splits, and groups those that the pass will add up.
    async fn partition(&mut self, tile: Self::Tile, pass: Pass) -> Result<()>;

    async fn histogram(&mut self, tile: Self::Tile, pass: Pass) -> Result<()>;

    /// Completes the histograms by subtraction, and splits each node that gains by it.
    async fn split(&mut self, pass: Pass) -> Result<()>;

    /// Moves rows down the last splits, and adds their gradients to their leaves.
    async fn sum_leaves(&mut self, tile: Self::Tile) -> Result<()>;

    /// Sets the leaf values, and adds them to the margins.
    async fn finish_tree(&mut self) -> Result<()>;

    async fn finish_round(&mut self, with_loss: bool) -> Result<()>;

    /// The oldest round not yet taken, if it is ready or `wait` is set.
    async fn next_round(&mut self, wait: bool) -> Result<Option<Round>>;

    async fn close(self) -> Result<()>;

    /// For each slot and byte column, the sums in each bin.
    #[cfg(feature = "internals")]
    async fn histograms(&mut self) -> Result<Vec<Vec<Vec<[i64; 2]>>>>;
}

impl<'a> Job<'a> {
    pub fn new(device: &Device, settings: Settings, data: &'a Dataset) -> Result<Self> {
        let labels = device.threads().run(|| Labels::new(settings.objective, data))?;
        Ok(Self { settings, data, labels })
    }

    pub fn tree_id(&self, round: u32, output: u32) -> TreeId {
        let random_key =
            random::key(self.settings.seed, u64::from(round) << 32 | u64::from(output));
        TreeId { output, random_key }
    }
}

pub(crate) async fn train(
    mut backend: impl Backend,
    job: &Job<'_>,
    monitor: &mut Monitor,
) -> Result<Vec<Tree>> {
    let mut trees = Vec::new();
    for round in 0..job.settings.rounds {
        for output in 0..job.labels.outputs {
            grow(&mut backend, job.tree_id(round, output), monitor).await?;
        }
        backend.finish_round(monitor.is_watched()).await?;
        let is_last = round + 1 == job.settings.rounds;
        while let Some(finished) = backend.next_round(is_last).await? {
            trees.extend(
                finished.trees.iter().map(|tree| Tree::from_grown(tree, job.data.columns())),
            );
            monitor.advance(1, finished.loss)?;
        }
    }
    backend.close().await?;
    Ok(trees)
}

async fn grow(backend: &mut impl Backend, tree: TreeId, monitor: &mut Monitor) -> Result<()> {
    let schedule = backend.schedule();
    backend.start_tree(tree).await?;
    for level in 0..schedule.depth {
        for pass in schedule.passes(level, backend.width(level).await?) {
            split_nodes(backend, pass, monitor).await?;
        }
    }
    for tile in backend.tiles() {
        backend.sum_leaves(tile).await?;
    }
    backend.finish_tree().await
}

pub(crate) async fn split_nodes(
    backend: &mut impl Backend,
    pass: Pass,
    monitor: &mut Monitor,
) -> Result<()> {
    for tile in backend.tiles() {
        backend.partition(tile, pass).await?;
        backend.histogram(tile, pass).await?;
        monitor.heartbeat()?;
    }
    backend.split(pass).await
}
