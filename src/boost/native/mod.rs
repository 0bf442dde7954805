//! Training on the host's cores. All rows are one tile, which the threads share in shards.

mod counters;
mod histogram;
mod leaves;
mod margins;
mod routes;
mod search;
mod shard;

use std::ops::Range;

use bytemuck::Pod;
use ndarray::Array2;
use rayon::prelude::*;

use super::dataset::{BinMatrix, Bins, PLANE_COLUMNS};
use super::grow::{Backend, Later, copy_margins, share_slots};
use super::job::{Job, TRAINING, Table, TreePlan};
use super::node::{GrownTree, Level, Node};
use super::quantize::{EXPONENTS, Steps};
use super::schedule::{Pass, Schedule};
use super::{EvalMetric, MemoryPlan, quantile};
use crate::device::budget::Reservation;
use crate::device::threads::{Awake, Threads};
use crate::device::tiles::{Tile, host_index, narrow};
use crate::progress::Monitor;
use crate::{Device, Error, Result};
use histogram::Histograms;
use margins::Margins;
use routes::Routes;
use shard::Shard;

const NAME: &str = "training on this table";
/// Histograms get at most this much, however large the budget; deeper levels go in batches.
const HISTOGRAM_BYTES: u64 = 4 << 30;
/// A shard is long enough to be worth a task, and short enough for its list to stay in cache.
const SHARD_ROWS: Range<u64> = 2048..1 << 16;

pub(crate) struct NativeBackend<'a> {
    job: &'a Job<'a>,
    threads: &'a Threads,
    schedule: Schedule,
    /// For quantiles that are found together with other workers.
    digit_bits: u32,
    /// For each table and shard.
    margins: Vec<Vec<Margins>>,
    shards: Vec<Shard>,
    /// The columns of the tree being grown, if it has only some.
    gathered: Option<BinMatrix>,
    histograms: Histograms,
    plan: TreePlan,
    tree: GrownTree,
    /// The nodes of the level being split.
    level: Range<usize>,
    leaf_sums: Vec<[i128; 2]>,
    /// From the start of one tree to that of the next.
    _awake: Awake,
    _reservation: Reservation,
}

/// Only histograms come out of the budget. Bins and row state lie in host memory beside it, as they
/// do when a GPU streams them.
fn plan(device: &Device, job: &Job<'_>) -> Result<(Schedule, Reservation, u64)> {
    let slot_bytes = Histograms::new(job).slot_bytes(job);
    let schedule =
        job.schedule().within(device.budget().available().min(HISTOGRAM_BYTES) / slot_bytes);
    let bytes = u64::from(schedule.slots) * slot_bytes;
    Ok((schedule, device.budget().reserve(NAME, bytes)?, bytes))
}

pub(crate) fn dry_run(device: &Device, job: &Job<'_>) -> Result<MemoryPlan> {
    let (schedule, _, peak_bytes) = plan(device, job)?;
    let (histograms, passes) = (schedule.slots.into(), schedule.most_passes());
    Ok(MemoryPlan {
        tiles: 1,
        resident_bytes: 0,
        streamed_bytes: 0,
        histograms,
        passes,
        peak_bytes,
    })
}

impl<'a> NativeBackend<'a> {
    pub fn new(device: &'a Device, job: &'a Job<'a>) -> Result<Self> {
        let ((schedule, _reservation, _), threads) = (plan(device, job)?, device.threads());
        let (schedule, digit_bits) = job.common_sizes(schedule, quantile::DIGIT_BITS)?;
        let shards_of = |table: &Table<'_>| {
            let len = table.rows().div_ceil(2 * threads.count() as u64);
            table.tiles(len.clamp(SHARD_ROWS.start, SHARD_ROWS.end).min(device.limits().tile_rows))
        };
        let tiles: Vec<_> = job.tables.iter().map(shards_of).collect();
        let margins_of = |(table, tiles): (&Table<'_>, &Vec<Tile>)| {
            tiles.par_iter().map(|&tile| Margins::new(job, table, tile)).collect()
        };
        let (rows, columns) =
            (job.training().labels.len(), host_index(job.columns.planes()) * PLANE_COLUMNS);
        let gathered = job
            .columns
            .gathers()
            .then(|| BinMatrix::zeroed(rows, columns, &job.training().data.room));
        Ok(Self {
            job,
            threads,
            schedule,
            digit_bits,
            margins: threads.run(|| job.tables.iter().zip(&tiles).map(margins_of).collect()),
            shards: threads
                .run(|| tiles[TRAINING].par_iter().map(|&tile| Shard::new(job, tile)).collect()),
            gathered: gathered.transpose()?,
            histograms: Histograms::new(job),
            plan: TreePlan::default(),
            tree: GrownTree { nodes: Vec::new(), steps: Steps::default() },
            level: 0..0,
            leaf_sums: Vec::new(),
            _awake: Awake::default(),
            _reservation,
        })
    }

    fn nodes_of(&self, pass: Pass) -> Range<usize> {
        let first = self.level.start + pass.first_node as usize;
        first..first + pass.nodes as usize
    }

    /// Gives each node of the pass a slot, and returns those that are built, with their rows.
    fn assign_slots(&mut self, pass: Pass) -> Result<Vec<(usize, usize)>> {
        let range = self.nodes_of(pass);
        let nodes = &mut self.tree.nodes;
        let rows = |node| self.shards.iter().map(|shard| shard.rows_of(node).len()).sum::<usize>();
        if !pass.subtract {
            (0..).zip(&mut nodes[range.clone()]).for_each(|(slot, node)| node.slot = slot);
            return Ok(range.map(|node| (node, rows(node))).collect());
        }
        let mut sizes: Vec<_> = range.clone().map(|node| rows(node) as u64).collect();
        self.job.team().sum(&mut sizes)?;
        let pairs = range.step_by(2).zip(sizes.as_chunks().0);
        let built = pairs.map(|(left, &sizes)| share_slots(nodes, left, sizes));
        Ok(built.map(|node| (node, rows(node))).collect())
    }
}

fn tree_bins<'b>(job: &'b Job<'_>, gathered: &'b Option<BinMatrix>) -> Bins<'b> {
    gathered.as_ref().map_or_else(|| job.training().bins(), BinMatrix::view)
}

fn routes<'b>(job: &'b Job<'_>, gathered: &'b Option<BinMatrix>, tree: &GrownTree) -> Routes<'b> {
    Routes::new(&tree.nodes, tree_bins(job, gathered), job.training().labels.len())
}

fn add_counts<const N: usize>(a: [u64; N], b: [u64; N]) -> [u64; N] {
    std::array::from_fn(|cell| a[cell] + b[cell])
}

impl Backend for NativeBackend<'_> {
    type Tile = ();

    fn tiles(&self) -> Vec<()> {
        vec![()]
    }

    fn schedule(&self) -> Schedule {
        self.schedule
    }

    /// So many stay in cache.
    fn node_capacity(&self) -> usize {
        1 << 12
    }

    async fn add_trees(&mut self, table: usize, nodes: &[Node], _count: u32) -> Result<()> {
        let (bins, shards) = (self.job.tables[table].bins(), &mut self.margins[table]);
        self.threads.run(|| shards.par_iter_mut().for_each(|shard| shard.add_trees(bins, nodes)));
        Ok(())
    }

    async fn normalize(&mut self, table: usize) -> Result<()> {
        let shards = &mut self.margins[table];
        self.threads.run(|| shards.par_iter_mut().for_each(Margins::normalize));
        Ok(())
    }

    async fn measure(&mut self, table: usize, metric: EvalMetric) -> Result<Later<u64>> {
        let tallies = self.margins[table]
            .par_iter()
            .map(|it| it.tally(self.job, &self.job.tables[table], metric));
        Ok(Later::Here(self.threads.run(|| tallies.reduce(|| [0; EXPONENTS], add_counts)).into()))
    }

    async fn margins(&mut self, table: usize) -> Result<Array2<f32>> {
        let mut all =
            Array2::zeros((self.job.tables[table].labels.len(), self.job.outputs as usize));
        self.margins[table]
            .iter()
            .for_each(|shard| copy_margins(&shard.values, shard.tile, &mut all));
        Ok(all)
    }

    async fn prepare_derivatives(&mut self, given: Option<&[[f32; 2]]>) -> Result<()> {
        if given.is_some() || self.job.training().queries.is_some() {
            let (job, shards) = (self.job, self.shards.par_iter_mut().zip(&self.margins[TRAINING]));
            self.threads.run(|| {
                shards.for_each(|(shard, margins)| shard.prepare_derivatives(job, margins, given))
            });
        }
        Ok(())
    }

    async fn magnitudes(&mut self, tree: &TreePlan) -> Result<Vec<u64>> {
        let shards = self.shards.par_iter_mut().zip(&self.margins[TRAINING]);
        let tallies =
            shards.map(|(shard, margins)| shard.magnitudes(self.job, margins, tree.output));
        Ok(self.threads.run(|| tallies.reduce(|| [0; _], add_counts)).into())
    }

    async fn start_tree(&mut self, plan: &TreePlan) -> Result<()> {
        self._awake = Awake::default();
        self._awake = self.threads.keep_awake();
        let Self { job, shards, margins, gathered, .. } = self;
        let mut counts = self.threads.run(|| {
            if let Some(gathered) = gathered {
                gathered.fill(0..job.training().labels.len(), |rows, block| {
                    for (place, column) in plan.columns.iter().enumerate() {
                        block.fill(
                            place,
                            job.training().bins().column(column.source as usize, rows.clone()),
                        );
                    }
                });
            }
            let shards = shards.par_iter_mut().zip(&margins[TRAINING]);
            let counts = shards.map(|(shard, margins)| shard.compute_gradients(job, margins, plan));
            counts.reduce(
                || [[0; EXPONENTS]; 2],
                |[a, b], [c, d]| [add_counts(a, c), add_counts(b, d)],
            )
        });
        job.team().sum(counts.as_flattened_mut())?;
        if counts.iter().any(|counts| counts[EXPONENTS - 1] > 0) {
            return Err(Error::Overflow);
        }
        let steps = Steps::choose(&counts, job.limits, job.settings.gradient_bits);
        let root = Node {
            path: plan.random_key,
            lower: -steps.max_step,
            upper: steps.max_step,
            ..Node::default()
        };
        self.histograms.lay_out(&plan.columns);
        (self.tree, self.plan, self.level) =
            (GrownTree { nodes: vec![root], steps }, plan.clone(), 0..0);
        Ok(())
    }

    async fn width(&mut self, _level: u32) -> Result<u32> {
        narrow("nodes", self.tree.nodes.len() - self.level.end)
    }

    async fn partition(&mut self, (): (), pass: Pass) -> Result<()> {
        if pass.first_node > 0 {
            return Ok(());
        }
        self.level = self.level.end..self.tree.nodes.len();
        let Self { job, plan, tree, shards, gathered, .. } = self;
        let routes = routes(job, gathered, tree);
        let prepare = |shard: &mut Shard| {
            match pass.level {
                0 => shard.pack_gradients(&tree.steps, plan.random_key, job.settings.gradient_bits),
                _ => shard.route(&routes),
            }
            shard.list_rows(tree.nodes.len());
        };
        self.threads.run(|| shards.par_iter_mut().with_max_len(1).for_each(prepare));
        Ok(())
    }

    async fn histogram(&mut self, (): (), pass: Pass) -> Result<()> {
        let built = self.assign_slots(pass)?;
        let Self { job, histograms, shards, tree, plan, gathered, .. } = self;
        self.threads.run(|| {
            histograms.build(tree_bins(job, gathered), shards, (tree, plan.random_key), &built)
        });
        if !job.team().is_spread() {
            return Ok(());
        }
        let slots: Vec<_> = built.iter().map(|it| tree.nodes[it.0].slot).collect();
        self.threads.run(|| histograms.pool(job, &slots))
    }

    async fn split(&mut self, pass: Pass) -> Result<()> {
        let range = self.nodes_of(pass);
        let Self { job, histograms, tree, plan, .. } = self;
        let (nodes, columns) = (range.clone().into_par_iter(), &plan.columns);
        // Siblings go together, so that the built one's cells are fetched once.
        let splits: Vec<_> = self.threads.run(|| match pass.subtract {
            true => {
                let pairs = nodes.step_by(2);
                pairs
                    .flat_map_iter(|it| histograms.best_splits::<2>(job, columns, tree, it))
                    .collect()
            }
            false => {
                nodes.map(|it| histograms.best_splits::<1>(job, columns, tree, it)[0]).collect()
            }
        });
        for (index, split) in range.zip(splits).filter(|(_, split)| split.gain_bits != 0) {
            let (left, gain) =
                (narrow("nodes", tree.nodes.len())?, f32::from_bits(split.gain_bits));
            let node = Node {
                left,
                gain,
                column: split.column,
                left_bins: split.left_bins,
                ..tree.nodes[index]
            };
            let direction = plan.columns[split.column as usize].direction;
            tree.nodes[index] = node;
            tree.nodes.extend(node.children(narrow("nodes", index)?, direction, split.middle));
        }
        Ok(())
    }

    async fn read_tree(&mut self, _nodes: u32) -> Result<Vec<Node>> {
        Ok(self.tree.nodes.clone())
    }

    async fn write_tree(&mut self, nodes: &[Node], _level: Option<(u32, Level)>) -> Result<()> {
        nodes.clone_into(&mut self.tree.nodes);
        Ok(())
    }

    async fn sum_leaves(&mut self, (): ()) -> Result<()> {
        self.add_up_leaves();
        Ok(())
    }

    async fn value_leaves(&mut self, _monitor: &mut Monitor) -> Result<()> {
        self.set_leaf_values()
    }

    async fn finish_tree(&mut self) -> Result<(Later<Steps>, Later<Node>)> {
        let Self { plan, tree, shards, margins, .. } = self;
        let values: Vec<_> = tree.nodes.iter().map(|node| node.value).collect();
        let shards = shards.par_iter().zip(&mut margins[TRAINING]);
        self.threads.run(|| {
            shards.for_each(|(shard, margins)| {
                shard.add_leaves(&values, margins.of_mut(plan.output))
            });
        });
        Ok((Later::Here(vec![tree.steps]), Later::Here(std::mem::take(&mut tree.nodes))))
    }

    async fn submit(&mut self) -> Result<()> {
        Ok(())
    }

    fn has_arrived<T>(&self, _result: &Later<T>) -> bool {
        true
    }

    async fn take<T: Pod>(&mut self, result: Later<T>) -> Result<Vec<T>> {
        let Later::Here(values) = result else { unreachable!("only a GPU gives out tickets") };
        Ok(values)
    }

    async fn close(self) -> Result<()> {
        Ok(())
    }

    #[cfg(feature = "internals")]
    async fn histograms(&mut self) -> Result<Vec<Vec<Vec<[i64; 2]>>>> {
        Ok(self.histograms.to_vec())
    }
}
