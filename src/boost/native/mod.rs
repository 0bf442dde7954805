//! Training on the host's cores. All rows are one tile, which the threads share in shards.

mod histogram;
mod search;
mod shard;

use std::ops::Range;

use rayon::prelude::*;

use super::driver::{Backend, Job, Round, TreeId};
use super::node::{GrownTree, Node};
use super::quantize::{EXPONENTS, SUM_EXPONENT_CAP, Steps, exponent_of, scale};
use super::schedule::{Pass, Schedule};
use crate::device::budget::Reservation;
use crate::device::threads::Threads;
use crate::device::tiles::{Tiling, narrow};
use crate::{Device, Error, Result};
use histogram::Histograms;
use shard::Shard;

/// Histograms get at most this much, however large the budget; deeper levels go in batches.
const HISTOGRAM_BYTES: u64 = 4 << 30;
/// A shard is long enough to be worth a task, and short enough for its list to stay in cache.
const SHARD_ROWS: Range<u64> = 4096..1 << 18;

pub(crate) struct NativeBackend<'a> {
    job: &'a Job<'a>,
    threads: &'a Threads,
    schedule: Schedule,
    shards: Vec<Shard>,
    histograms: Histograms<'a>,
    id: TreeId,
    tree: GrownTree,
    /// The nodes of the level being split, and of the one above it.
    level: Range<usize>,
    parents: Range<usize>,
    leaf_sums: Vec<[i128; 2]>,
    trees: Vec<GrownTree>,
    round: Option<Round>,
    _reservation: Reservation,
}

impl<'a> NativeBackend<'a> {
    pub fn new(device: &'a Device, job: &'a Job<'a>) -> Result<Self> {
        const NAME: &str = "training on this table";
        let (rows, threads, budget) = (job.data.rows(), device.threads(), device.budget());
        let shard_rows =
            rows.div_ceil(2 * threads.count() as u64).clamp(SHARD_ROWS.start, SHARD_ROWS.end);
        let shards_of =
            |len: u64| Tiling::by_length(rows, len.min(device.limits().tile_rows)).balanced();
        let histograms = Histograms::new(job.data);
        let schedule = Schedule::unlimited(job.settings.depth, rows);
        let bytes_of = |tiling| Shard::bytes(tiling, job.labels.outputs, schedule.nodes());
        // Each shard has a span for each node, so a tight budget takes as few shards as can be.
        let fits = bytes_of(shards_of(shard_rows)) + histograms.slot_bytes() <= budget.available();
        let tiling = shards_of(if fits { shard_rows } else { SHARD_ROWS.end });
        let state_bytes = bytes_of(tiling);
        let spare = budget.available().saturating_sub(state_bytes).min(HISTOGRAM_BYTES);
        let schedule = schedule.within(spare / histograms.slot_bytes());
        let _reservation = budget
            .reserve(NAME, state_bytes + u64::from(schedule.slots) * histograms.slot_bytes())?;

        let tiles: Vec<_> = tiling.tiles().collect();
        Ok(Self {
            job,
            threads,
            schedule,
            shards: threads.run(|| tiles.par_iter().map(|&tile| Shard::new(job, tile)).collect()),
            histograms,
            id: TreeId::default(),
            tree: GrownTree { nodes: Vec::new(), steps: Steps::default() },
            level: 0..0,
            parents: 0..0,
            leaf_sums: Vec::new(),
            trees: Vec::new(),
            round: None,
            _reservation,
        })
    }

    fn nodes_of(&self, pass: Pass) -> Range<usize> {
        let first = self.level.start + pass.first_node as usize;
        first..first + pass.nodes as usize
    }

    /// Gives each node of the pass a slot, and returns those that are built from their rows.
    fn assign_slots(&mut self, pass: Pass) -> Vec<usize> {
        let range = self.nodes_of(pass);
        let nodes = &mut self.tree.nodes;
        if !pass.subtract {
            (0..).zip(&mut nodes[range.clone()]).for_each(|(slot, node)| node.slot = slot);
            return range.collect();
        }
        let rows = |node| self.shards.iter().map(|shard| shard.rows_of(node).len()).sum::<usize>();
        let assign = |left: usize| {
            let (built, derived) =
                if rows(left + 1) < rows(left) { (left + 1, left) } else { (left, left + 1) };
            let parent = nodes[left].parent;
            nodes[built].slot = parent + 1;
            nodes[derived].slot = nodes[parent as usize].slot;
            nodes[derived].derived = 1;
            built
        };
        range.step_by(2).map(assign).collect()
    }

    /// The level below the one just split becomes the current one.
    fn descend(&mut self) {
        let children = self.level.end..self.tree.nodes.len();
        self.parents = std::mem::replace(&mut self.level, children);
    }
}

fn add_counts<const N: usize>(a: [u64; N], b: [u64; N]) -> [u64; N] {
    std::array::from_fn(|cell| a[cell] + b[cell])
}

/// A leaf's sum as a float, from its fixed-point form.
fn leaf_sum(sum: i128, unit: i32) -> Result<f32> {
    let sum = sum as f32;
    if sum != 0.0 && exponent_of(sum).cast_signed() + unit > SUM_EXPONENT_CAP.cast_signed() {
        return Err(Error::Overflow);
    }
    Ok(scale(sum, unit, SUM_EXPONENT_CAP))
}

impl Backend for NativeBackend<'_> {
    type Tile = ();

    fn tiles(&self) -> Vec<()> {
        vec![()]
    }

    fn schedule(&self) -> Schedule {
        self.schedule
    }

    async fn start_tree(&mut self, id: TreeId) -> Result<()> {
        let (job, shards) = (self.job, &mut self.shards);
        let counts = self.threads.run(|| {
            let counts = shards.par_iter_mut().map(|shard| shard.compute_gradients(job, id.output));
            counts.reduce(
                || [[0; EXPONENTS]; 2],
                |[a, b], [c, d]| [add_counts(a, c), add_counts(b, d)],
            )
        });
        if counts.iter().any(|counts| counts[EXPONENTS - 1] > 0) {
            return Err(Error::Overflow);
        }
        self.tree = GrownTree {
            nodes: vec![Node::default()],
            steps: Steps::choose(&counts, &job.settings),
        };
        (self.id, self.level) = (id, 0..0);
        Ok(())
    }

    async fn width(&mut self, _level: u32) -> Result<u32> {
        narrow("nodes", self.tree.nodes.len() - self.level.end)
    }

    async fn partition(&mut self, (): (), pass: Pass) -> Result<()> {
        if pass.first_node > 0 {
            return Ok(());
        }
        self.descend();
        let Self { job, id, tree, parents, shards, .. } = self;
        self.threads.run(|| {
            shards.par_iter_mut().for_each(|shard| match pass.level {
                0 => shard.fill_root(&tree.steps, id.random_key),
                _ => shard.partition(job.data.bins(), &tree.nodes, parents.clone()),
            });
        });
        Ok(())
    }

    async fn histogram(&mut self, (): (), pass: Pass) -> Result<()> {
        let built = self.assign_slots(pass);
        let Self { histograms, shards, tree, id, .. } = self;
        self.threads.run(|| histograms.build(shards, tree, id.random_key, &built));
        Ok(())
    }

    async fn split(&mut self, pass: Pass) -> Result<()> {
        let range = self.nodes_of(pass);
        let Self { histograms, tree, .. } = self;
        let search = |node: &Node| histograms.best_split(node, &tree.steps);
        let splits: Vec<_> =
            self.threads.run(|| tree.nodes[range.clone()].par_iter().map(search).collect());
        for (index, split) in range.zip(splits).filter(|(_, split)| split.gain_bits != 0) {
            let left = narrow("nodes", tree.nodes.len())?;
            let (gain, column, left_bins) =
                (f32::from_bits(split.gain_bits), split.column, split.left_bins);
            tree.nodes[index] = Node { left, gain, column, left_bins, ..tree.nodes[index] };
            tree.nodes.extend([Node { parent: narrow("nodes", index)?, ..Node::default() }; 2]);
        }
        Ok(())
    }

    async fn sum_leaves(&mut self, (): ()) -> Result<()> {
        let Self { job, tree, level, shards, .. } = self;
        let sum = |mut sums: Vec<[i128; 2]>, shard: &mut Shard| {
            shard.partition(job.data.bins(), &tree.nodes, level.clone());
            shard.add_to_leaf_sums(tree, &mut sums);
            sums
        };
        let zeros = || vec![[0; 2]; tree.nodes.len()];
        let merge = |a: Vec<[i128; 2]>, b: Vec<[i128; 2]>| {
            a.iter().zip(b).map(|(a, b)| [a[0] + b[0], a[1] + b[1]]).collect()
        };
        self.leaf_sums =
            self.threads.run(|| shards.par_iter_mut().fold(zeros, sum).reduce(zeros, merge));
        Ok(())
    }

    async fn finish_tree(&mut self) -> Result<()> {
        let Self { job, id, tree, shards, .. } = self;
        for (node, &[gradient, hessian]) in tree.nodes.iter_mut().zip(&self.leaf_sums) {
            node.cover = leaf_sum(hessian, tree.steps.hessian_unit)?;
            let weight = node.cover + job.settings.l2;
            if weight > 0.0 {
                node.value = -job.settings.learning_rate
                    * (leaf_sum(gradient, tree.steps.gradient_unit)? / weight);
            }
            if !node.value.is_finite() {
                return Err(Error::Overflow);
            }
        }
        self.threads.run(|| {
            shards.par_iter_mut().for_each(|shard| shard.add_leaves(&tree.nodes, id.output))
        });
        self.trees.push(tree.clone());
        Ok(())
    }

    async fn finish_round(&mut self, with_loss: bool) -> Result<()> {
        let (job, shards) = (self.job, &mut self.shards);
        let loss = self.threads.run(|| {
            shards.par_iter_mut().for_each(Shard::normalize);
            let tally = || {
                shards
                    .par_iter()
                    .map(|shard| shard.tally_loss(job))
                    .reduce(|| [0; EXPONENTS], add_counts)
            };
            with_loss.then(|| job.settings.objective.mean_loss(&tally(), job.labels.total_weight))
        });
        self.round = Some(Round { trees: std::mem::take(&mut self.trees), loss });
        Ok(())
    }

    async fn next_round(&mut self, _wait: bool) -> Result<Option<Round>> {
        Ok(self.round.take())
    }

    async fn close(self) -> Result<()> {
        Ok(())
    }

    #[cfg(feature = "internals")]
    async fn histograms(&mut self) -> Result<Vec<Vec<Vec<[i64; 2]>>>> {
        Ok(self.histograms.to_vec())
    }
}
