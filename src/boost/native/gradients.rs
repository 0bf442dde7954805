//! The start of a tree on the host: its gradients, their steps, and its root.

use rayon::prelude::*;

use super::margins::Margins;
use super::shard::{LEFT_OUT, Shard};
use super::{NativeBackend, add_counts};
use crate::arithmetic::{float, flushed};
use crate::boost::grow::backend::GradientSteps;
use crate::boost::grow::node::{GrownTree, Node};
use crate::boost::job::sampling::Magnitudes;
use crate::boost::job::{Job, TRAINING, TreePlan, sampling};
use crate::boost::loss::objective::Objective;
use crate::boost::loss::quantize::{EXPONENTS, ExponentCounts, Steps, exponent_of};
use crate::boost::loss::rank;
use crate::threads::Awake;
use crate::vectors::vectorised;
use crate::{Error, Result};

impl GradientSteps for NativeBackend<'_> {
    async fn prepare_derivatives(&mut self, given: Option<&[[f32; 2]]>) -> Result<()> {
        if given.is_some() || self.job.training().queries.is_some() {
            let (job, shards) = (self.job, self.shards.par_iter_mut().zip(&self.margins[TRAINING]));
            self.threads.run(|| {
                shards.for_each(|(shard, margins)| shard.prepare_derivatives(job, margins, given))
            });
        }
        Ok(())
    }

    async fn sketch(&mut self, factors: &[[f32; 2]]) -> Result<()> {
        let (job, shards) = (self.job, self.shards.par_iter_mut().zip(&self.margins[TRAINING]));
        let sketch = |(shard, margins): (&mut Shard, &Margins)| {
            let mut sums = vec![[0.0; 2]; shard.gradients.len()];
            for (output, factors) in (0..).zip(factors) {
                shard.differentiate(job, margins, output);
                vectorised!(for (sum, pair) in sums.iter_mut().zip(&*shard.gradients) {
                    *sum = [0, 1].map(|kind| (float(pair[kind]) * factors[kind] + sum[kind]).get());
                });
            }
            shard.gradients.copy_from_slice(&sums);
        };
        self.threads.run(|| shards.for_each(sketch));
        Ok(())
    }

    async fn magnitudes(&mut self, tree: &TreePlan) -> Result<Vec<u64>> {
        let shards = self.shards.par_iter_mut().zip(&self.margins[TRAINING]);
        let tallies = shards.map(|(shard, margins)| shard.magnitudes(self.job, margins, tree));
        Ok(self.threads.run(|| tallies.reduce(|| [0; _], add_counts)).into())
    }

    async fn start_tree(&mut self, plan: &TreePlan) -> Result<()> {
        self._awake = Awake::default();
        self._awake = self.threads.keep_awake();
        let Self { shards, bins, .. } = self;
        self.threads.run(|| {
            bins.choose_columns(&plan.columns);
            shards.par_iter_mut().for_each(|shard| shard.nodes.fill(0));
        });
        let steps = self.find_gradients(plan)?;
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

    async fn change_gradients(&mut self, plan: &TreePlan) -> Result<()> {
        (self.tree.steps, self.plan) = (self.find_gradients(plan)?, plan.clone());
        let (steps, bits, shards) =
            (&self.tree.steps, self.job.settings.gradient_bits, self.shards.par_iter_mut());
        self.threads
            .run(|| shards.for_each(|shard| shard.pack_gradients(steps, plan.random_key, bits)));
        Ok(())
    }
}

impl NativeBackend<'_> {
    /// Computes a tree's gradients, and chooses their steps.
    pub(super) fn find_gradients(&mut self, plan: &TreePlan) -> Result<Steps> {
        let (job, shards) = (self.job, self.shards.par_iter_mut().zip(&self.margins[TRAINING]));
        let counts = shards.map(|(shard, margins)| shard.compute_gradients(job, margins, plan));
        let add =
            |[a, b]: [ExponentCounts; 2], [c, d]: [_; 2]| [add_counts(a, c), add_counts(b, d)];
        let mut counts = self.threads.run(|| counts.reduce(|| [[0; EXPONENTS]; 2], add));
        job.team().sum(counts.as_flattened_mut())?;
        if counts.iter().any(|counts| counts[EXPONENTS - 1] > 0) {
            return Err(Error::Overflow);
        }
        Ok(Steps::choose(&counts, job.limits, job.settings.gradient_bits))
    }
}

impl Shard {
    /// Keeps the caller's derivatives, or those of ranking, where the gradients go.
    fn prepare_derivatives(
        &mut self,
        job: &Job<'_>,
        margins: &Margins,
        given: Option<&[[f32; 2]]>,
    ) {
        let (table, range) = (job.training(), self.tile.range());
        if let Some(pairs) = given {
            let own = self.gradients.iter_mut().zip(&pairs[range]);
            return own.for_each(|(own, given)| *own = given.map(flushed));
        }
        for query in table.queries_in(range.clone()) {
            let here = query.start - range.start..query.end - range.start;
            rank::lambdas(
                rank::Stake::of(job.settings.objective),
                &margins.of(0)[here.clone()],
                &table.labels[query],
                &mut self.gradients[here],
            );
        }
    }

    /// Finds the unweighted gradients and hessians of one output.
    fn differentiate(&mut self, job: &Job<'_>, margins: &Margins, output: u32) {
        let labels = job.training().labels_at(job.training().label_column(output) as usize);
        let (labels, outputs) = (&labels[self.tile.range()], [output as f32, job.outputs as f32]);
        let rows = self.gradients.iter_mut().zip(margins.of(output)).zip(labels);
        // The commonest objectives get a loop of their own, without a branch.
        macro_rules! run {
            ($objective:expr) => {
                vectorised!(for (((pair, &margin), &label), &normalizer) in
                    rows.zip(margins.normalizers().unwrap_or(labels))
                {
                    *pair = $objective.derivatives(margin, label, outputs, normalizer);
                })
            };
        }
        match job.objective_of(output) {
            Objective::Squared => run!(Objective::Squared),
            Objective::Binary | Objective::Logistic => run!(Objective::Binary),
            Objective::Multiclass => run!(Objective::Multiclass),
            Objective::Mae => run!(Objective::Mae),
            other => run!(other),
        }
    }

    fn magnitudes(&mut self, job: &Job<'_>, margins: &Margins, tree: &TreePlan) -> Magnitudes {
        if !job.has_given_derivatives(tree) {
            self.differentiate(job, margins, tree.outputs.start);
        }
        let mut magnitudes = [0; _];
        for (row, [gradient, _]) in self.tile.range().zip(&*self.gradients) {
            let weight = job.training().weight(row);
            if flushed(weight) > 0.0 {
                sampling::tally(&mut magnitudes, (float(*gradient) * weight).get());
            }
        }
        magnitudes
    }

    /// Also marks the rows that are left out.
    fn compute_gradients(
        &mut self,
        job: &Job<'_>,
        margins: &Margins,
        tree: &TreePlan,
    ) -> [ExponentCounts; 2] {
        if !job.has_given_derivatives(tree) {
            self.differentiate(job, margins, tree.outputs.start);
        }
        if job.leaves_rows_out() || !tree.rows.is_idle() {
            let rows = self.tile.range().zip(&mut *self.gradients).zip(&mut *self.packed);
            for (((row, pair), packed), number) in rows.zip(self.first_number..) {
                let weight = flushed(job.training().weight(row));
                let factor = match tree.rows.is_idle() {
                    true => 1.0,
                    false => tree.rows.factor(number, (float(pair[0]) * weight).get()),
                };
                (*pair, *packed) = match weight > 0.0 && factor != 0.0 {
                    true => (pair.map(|it| (float(it) * weight * factor).get()), 0),
                    false => ([0.0; 2], LEFT_OUT),
                };
            }
        }
        // Neighbouring rows have counters of their own, so that none waits for the one before.
        let mut counts = [[0_u32; 8]; EXPONENTS];
        let (eights, rest) = self.gradients.as_flattened().as_chunks::<8>();
        let mut count =
            |(copy, &value): (usize, &f32)| counts[exponent_of(value) as usize][copy % 8] += 1;
        eights.iter().copied().for_each(|values| values.iter().enumerate().for_each(&mut count));
        rest.iter().enumerate().for_each(count);
        [0, 1].map(|kind| counts.map(|it| it[kind..].iter().step_by(2).sum::<u32>().into()))
    }
}
