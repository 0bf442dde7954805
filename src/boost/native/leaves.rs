//! The end of a tree on the host: its leaves' sums and values.

use rayon::prelude::*;

use super::shard::Shard;
use super::{NativeBackend, routes};
use crate::boost::job::TRAINING;
use crate::boost::quantile;
use crate::boost::quantize::{SUM_EXPONENT_CAP, exponent_of, scale};
use crate::{Error, Result};

/// A leaf's sum as a float, from its fixed-point form.
fn leaf_sum(sum: i128, unit: i32) -> Result<f32> {
    let sum = sum as f32;
    if sum != 0.0 && exponent_of(sum).cast_signed() + unit > SUM_EXPONENT_CAP.cast_signed() {
        return Err(Error::Overflow);
    }
    Ok(scale(sum, unit, SUM_EXPONENT_CAP))
}

impl NativeBackend<'_> {
    pub(super) fn add_up_leaves(&mut self) {
        let Self { job, tree, shards, gathered, .. } = self;
        let routes = routes(job, gathered, tree);
        let sum = |mut sums: Vec<[i128; 2]>, shard: &mut Shard| {
            shard.route(&routes);
            if job.quantile().is_some() {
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

    pub(super) fn set_leaf_values(&mut self) -> Result<()> {
        let (job, steps) = (self.job, self.tree.steps);
        job.team().sum_wide(self.leaf_sums.as_flattened_mut())?;
        let quantiles = job.quantile().map(|alpha| self.threads.run(|| self.quantiles(alpha)));
        let quantiles = quantiles.transpose()?;
        let most = Some(job.settings.leaf_step()).filter(|&it| it > 0.0).unwrap_or(f32::INFINITY);
        for (leaf, node) in self.tree.nodes.iter_mut().enumerate().filter(|it| it.1.is_leaf()) {
            let [gradient, hessian] = self.leaf_sums[leaf];
            node.cover = leaf_sum(hessian, steps.hessian_unit)?;
            let best = match &quantiles {
                Some(quantiles) => quantiles[leaf],
                None => {
                    let gradient = leaf_sum(gradient, steps.gradient_unit)?;
                    let shrunk = (gradient.abs() - job.limits.l1).max(0.0).copysign(gradient);
                    let weight = node.cover + job.limits.l2;
                    if weight > 0.0 { -shrunk / weight } else { 0.0 }
                }
            };
            node.value = job.settings.learning_rate * best.clamp(-most, most);
            if !node.value.is_finite() {
                return Err(Error::Overflow);
            }
        }
        Ok(())
    }

    /// Of each node's residuals.
    fn quantiles(&self, alpha: f32) -> Result<Vec<f32>> {
        let (job, steps) = (self.job, &self.tree.steps);
        let residuals = (0..self.tree.nodes.len()).into_par_iter().map(|leaf| {
            let shards = self.shards.iter().zip(&self.margins[TRAINING]);
            let labels = &job.training().labels;
            Vec::from_iter(
                shards.flat_map(|(it, margins)| it.residuals(leaf, labels, margins, steps)),
            )
        });
        match job.team().is_spread() {
            true => {
                quantile::select_across(job.team(), residuals.collect(), alpha, self.digit_bits)
            }
            false => Ok(residuals.map(|mut it| quantile::select(&mut it, alpha)).collect()),
        }
    }
}
