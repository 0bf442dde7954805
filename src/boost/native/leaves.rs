//! The end of a tree on the host: its leaves' sums and values.

use rayon::prelude::*;

use super::NativeBackend;
use super::histogram::rows_in;
use super::margins::Margins;
use super::shard::Shard;
use crate::arithmetic::{Float, float, flushed};
use crate::boost::grow::backend::{Later, LeafSteps};
use crate::boost::grow::node::{GrownTree, Node};
use crate::boost::job::{TRAINING, TreePlan};
use crate::boost::loss::quantile::{self, Weighted};
use crate::boost::loss::quantize::{LeafTerms, SUM_EXPONENT_CAP, Steps, exponent_of, scale};
use crate::primitives::host;
use crate::progress::Monitor;
use crate::vectors::vectorised;
use crate::{Error, Result};

/// A leaf's sum as a float, from its fixed-point form.
fn leaf_sum(sum: i128, unit: i32) -> Result<f32> {
    let sum = sum as f32;
    if sum != 0.0 && exponent_of(sum).cast_signed() + unit > SUM_EXPONENT_CAP.cast_signed() {
        return Err(Error::Overflow);
    }
    Ok(scale(sum, unit, SUM_EXPONENT_CAP))
}

impl LeafSteps for NativeBackend<'_> {
    async fn sum_leaves(&mut self, (): ()) -> Result<()> {
        self.add_to_leaves(true);
        Ok(())
    }

    async fn sum_output(&mut self, output: &TreePlan) -> Result<()> {
        (self.tree.steps, self.plan) = (self.find_gradients(output)?, output.clone());
        self.add_to_leaves(false);
        Ok(())
    }

    async fn value_leaves(&mut self, _monitor: &mut Monitor) -> Result<()> {
        let (job, steps) = (self.job, self.tree.steps);
        job.team().sum_wide(self.leaf_sums.as_flattened_mut())?;
        let quantiles =
            job.quantile_of(&self.plan).map(|alpha| self.threads.run(|| self.quantiles(alpha)));
        let quantiles = quantiles.transpose()?;
        let most =
            Some(flushed(job.settings.leaf_step())).filter(|&it| it > 0.0).unwrap_or(f32::INFINITY);
        for (leaf, node) in self.tree.nodes.iter_mut().enumerate().filter(|it| it.1.is_leaf()) {
            let [gradient, hessian] = self.leaf_sums[leaf];
            node.cover = leaf_sum(hessian, steps.hessian_unit)?;
            let best = match &quantiles {
                Some(quantiles) => float(quantiles[leaf]),
                None => {
                    let gradient = leaf_sum(gradient, steps.gradient_unit)?;
                    let shrunk = (float(gradient).abs() - job.limits.l1).at_least(0.0);
                    let weight = float(node.cover) + job.limits.l2;
                    let pull = if gradient < 0.0 { shrunk } else { -shrunk };
                    if weight > Float::ZERO { pull / weight } else { Float::ZERO }
                }
            };
            node.value = (best.at_least(-most).at_most(most) * job.settings.learning_rate).get();
            if !node.value.is_finite() {
                return Err(Error::Overflow);
            }
        }
        Ok(())
    }

    async fn finish_tree(&mut self) -> Result<(Later<Steps>, Later<Node>)> {
        let Self { plan, tree, shards, margins, .. } = self;
        let values: Vec<_> = tree.nodes.iter().map(|node| node.value).collect();
        let shards = shards.par_iter().zip(&mut margins[TRAINING]);
        if let Some(output) = plan.only_output() {
            let add = |(shard, margins): (&Shard, &mut Margins)| {
                shard.add_leaves(&values, margins.of_mut(output))
            };
            self.threads.run(|| shards.for_each(add));
        }
        Ok((Later::Here(vec![tree.steps]), Later::Here(tree.nodes.clone())))
    }
}

impl NativeBackend<'_> {
    /// The rows first go down the last splits if it `moves` them.
    fn add_to_leaves(&mut self, moves: bool) {
        let Self { job, tree, shards, bins, plan, .. } = self;
        let routes = moves.then(|| bins.routes(&tree.nodes, &plan.columns));
        let sum = |mut sums: Vec<[i128; 2]>, shard: &mut Shard| {
            routes.iter().for_each(|it| it.follow(shard.tile.range(), &mut shard.nodes));
            if job.quantile_of(plan).is_some() {
                shard.list_rows(tree.nodes.len());
            }
            shard.add_to_leaf_sums(tree, &mut sums);
            sums
        };
        let zeros = || vec![[0; 2]; tree.nodes.len()];
        let merge = |a: Vec<[i128; 2]>, b: Vec<[i128; 2]>| {
            a.iter().zip(b).map(|(a, b)| [a[0] + b[0], a[1] + b[1]]).collect()
        };
        self.leaf_sums =
            self.threads.run(|| shards.par_iter_mut().fold(zeros, sum).reduce(zeros, merge));
    }

    /// The quantile `alpha` of each node's residuals.
    fn quantiles(&self, alpha: f32) -> Result<Vec<f32>> {
        let (job, steps) = (self.job, &self.tree.steps);
        let (table, leaves) = (job.training(), 0..self.tree.nodes.len());
        let output = self.plan.outputs.start;
        let labels = table.labels_at(table.label_column(output) as usize);
        let scratch = |rows| table.spill_budget().scratch("residuals", rows);
        let rows = |leaf| rows_in(&self.shards, leaf);
        let residuals = |leaf, room: &mut [Weighted]| {
            let shards = self.shards.iter().zip(&self.margins[TRAINING]);
            let items = shards
                .flat_map(|(it, margins)| it.residuals(leaf, labels, margins.of(output), steps));
            items.fold(0, |len, item| {
                room[len] = item;
                len + 1
            })
        };
        if job.team().is_spread() {
            let mut all = scratch(leaves.clone().map(rows).sum())?;
            let rooms = host::split(&mut all, leaves.map(rows)).into_par_iter().enumerate();
            let groups = rooms.map(|(leaf, room)| {
                let len = residuals(leaf, room);
                &mut room[..len]
            });
            return quantile::select_across(job.team(), groups.collect(), alpha, self.digit_bits);
        }
        let select = |leaf| {
            let mut room = scratch(rows(leaf))?;
            let len = residuals(leaf, &mut room);
            Ok(quantile::select(&mut room[..len], alpha))
        };
        leaves.into_par_iter().map(select).collect()
    }
}

impl Shard {
    fn add_to_leaf_sums(&self, tree: &GrownTree, sums: &mut [[i128; 2]]) {
        const BLOCK: usize = 256;
        let (terms, mut block) = (LeafTerms::of(&tree.steps), [[[0; 2]; 2]; BLOCK]);
        let mut parts = vec![[[0_i64; 2]; 2]; sums.len()];
        let stretches =
            self.gradients.chunks(LeafTerms::ROWS).zip(self.nodes.chunks(LeafTerms::ROWS));
        for (gradients, nodes) in stretches {
            vectorised!(
                for (gradients, nodes) in gradients.chunks(BLOCK).zip(nodes.chunks(BLOCK)) {
                    for (terms_of_row, &pair) in block.iter_mut().zip(gradients) {
                        *terms_of_row = terms.split(pair);
                    }
                    for (terms, &node) in block.iter().zip(nodes) {
                        let ([a, b], [c, d]) = (parts[node as usize], *terms);
                        parts[node as usize] =
                            [[a[0] + c[0], a[1] + c[1]], [b[0] + d[0], b[1] + d[1]]];
                    }
                }
            );
            for (sum, parts) in sums.as_flattened_mut().iter_mut().zip(parts.as_flattened_mut()) {
                *sum += LeafTerms::join(std::mem::take(parts));
            }
        }
    }

    /// The residuals of a leaf's rows that have any weight.
    fn residuals(
        &self,
        leaf: usize,
        labels: &[f32],
        margins: &[f32],
        steps: &Steps,
    ) -> impl Iterator<Item = Weighted> {
        let labels = &labels[self.tile.range()];
        let rows = self.rows_of(leaf).iter().map(|entry| entry.row as usize);
        rows.map(|row| {
            ((float(labels[row]) - margins[row]).get(), steps.weight(self.gradients[row][1]))
        })
        .filter(|it| it.1 > 0)
    }

    /// `values` are the nodes', and `margins` those of the tree's output.
    fn add_leaves(&self, values: &[f32], margins: &mut [f32]) {
        margins
            .iter_mut()
            .zip(&*self.nodes)
            .for_each(|(it, &node)| *it = (float(*it) + values[node as usize]).get());
    }
}
