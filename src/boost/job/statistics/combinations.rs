//! Finds the pairs of categorical features that are worth a statistic of their own.

use rayon::prelude::*;

use super::tally::Outcome;
use super::{Context, Evidence};
use crate::Result;
use crate::boost::collective::share::weight_of;
use crate::boost::dataset::Dataset;
use crate::boost::encoding::nominal::Nominal;
use crate::device::tiles::{halves, saturate};

/// Pairs are sought among the first so many categorical features, for so many outcomes.
const FEATURES: usize = 24;
const OUTCOMES: usize = 4;
/// A tree finds a table of fewer cells by itself.
const MIN_CELLS: usize = 256;
/// The share of the variance left by the single features that a pair must explain, out of sample.
const MIN_EXPLAINED: f64 = 0.02;
/// And by how many standard errors it must beat chance.
const MIN_SIGNIFICANCE: f64 = 5.0;
/// The rows that an effect of 0 counts for.
const PRIOR_ROWS: f64 = 10.0;
/// The most pairs of categories that a model lists for a combination.
const MAX_PAIRS: usize = 1 << 20;
/// Stands for a row of weight 0. No category has so high an index.
const NO_PAIR: [u32; 2] = [u32::MAX; 2];

/// A feature, with its categories in the sampled rows.
#[derive(Default)]
struct Sampled {
    feature: usize,
    categories: usize,
    /// They count only the categories that were sampled, of which there are so many.
    indices: Vec<u32>,
    sampled: usize,
    /// The category and the number of each row that is not alone in its category, ascending.
    repeats: Vec<[u32; 2]>,
}

impl Sampled {
    fn take(&mut self, categories: Vec<u64>) {
        let mut rows = Vec::from_iter((0..).zip(categories).map(|(row, it)| [saturate(it), row]));
        rows.sort_unstable_by_key(|&[category, row]| u64::from(category) << 32 | u64::from(row));
        self.indices = vec![0; rows.len()];
        for (index, run) in (0..).zip(rows.chunk_by(|a, b| a[0] == b[0])) {
            run.iter().for_each(|&[_, row]| self.indices[row as usize] = index);
            self.repeats.extend(run.iter().filter(|_| run.len() > 1));
            self.sampled += 1;
        }
    }
}

/// Up to `most` pairs, the best first.
pub(super) fn choose(
    data: &Dataset,
    context: &Context<'_>,
    most: u32,
    may_interact: impl Fn([usize; 2]) -> bool,
) -> Result<Vec<[usize; 2]>> {
    let categorical = data.features.iter().enumerate();
    let categorical = categorical.filter_map(|(at, it)| Some((at, it.categories()?.len() + 1)));
    let mut features: Vec<_> = categorical
        .take(if most > 0 { FEATURES } else { 0 })
        .map(|(feature, categories)| Sampled { feature, categories, ..Sampled::default() })
        .collect();
    let pairs = (0..features.len()).flat_map(|a| (a + 1..features.len()).map(move |b| [a, b]));
    let is_worth_a_look = |pair: &[usize; 2]| {
        let [a, b] = pair.map(|it| &features[it]);
        a.categories.saturating_mul(b.categories) > MIN_CELLS
            && may_interact([a.feature, b.feature])
    };
    let pairs: Vec<_> = pairs.filter(is_worth_a_look).collect();
    if pairs.is_empty() {
        return Ok(Vec::new());
    }
    let Context { team, sample, .. } = context;
    let categories_of = |it: &Sampled| {
        let category = data.category_of(it.feature);
        sample.in_order(team, |row| category(row).into())
    };
    let categories = features.iter().map(categories_of).collect::<Result<Vec<_>>>()?;
    features.par_iter_mut().zip(categories).for_each(|(it, categories)| it.take(categories));
    let residuals_of = |outcome: &Outcome<'_>| {
        let shares = sample.in_order(team, |row| outcome.share(row).to_bits())?;
        Ok(residuals(shares.into_iter().map(f64::from_bits).collect(), &features))
    };
    let outcomes = context.outcomes.iter().take(OUTCOMES);
    let residuals = outcomes.map(residuals_of).collect::<Result<Vec<_>>>()?;
    let totals =
        Vec::from_iter(residuals.iter().map(|all| all.iter().map(|it| it * it).sum::<f64>()));
    let judge = |pair: [usize; 2]| {
        let pair = pair.map(|it| &features[it]);
        let best = residuals
            .iter()
            .zip(&totals)
            .map(|(it, total)| explained(pair, it) / total)
            .fold(0.0, f64::max);
        (pair.map(|it| it.feature), best)
    };
    let mut good: Vec<_> =
        pairs.into_par_iter().map(judge).filter(|it| it.1 > MIN_EXPLAINED).collect();
    good.sort_by(|a, b| b.1.total_cmp(&a.1));
    Ok(good.into_iter().take(most as usize).map(|it| it.0).collect())
}

/// What is left of the outcomes once each feature's own effect is taken out.
fn residuals(mut values: Vec<f64>, features: &[Sampled]) -> Vec<f64> {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    values.iter_mut().for_each(|value| *value -= mean);
    for feature in features.iter().cycle().take(3 * features.len()) {
        let mut sums = vec![(PRIOR_ROWS, 0.0); feature.sampled];
        for (&index, value) in feature.indices.iter().zip(&values) {
            let (rows, sum) = sums[index as usize];
            sums[index as usize] = (rows + 1.0, sum + value);
        }
        for (&index, value) in feature.indices.iter().zip(&mut values) {
            *value -= sums[index as usize].1 / sums[index as usize].0;
        }
    }
    values
}

/// The part of the residuals' squares that the earlier rows of the same pair predict, or 0 if
/// that could be chance.
fn explained([a, b]: [&Sampled; 2], residuals: &[f64]) -> f64 {
    // It takes one category of the finer feature at a time, so its sums stay in the cache.
    let (fine, coarse) = if a.sampled > b.sampled { (a, b) } else { (b, a) };
    let mut earlier = vec![(u32::MAX, 0.0, 0.0); coarse.sampled];
    let (mut agreement, mut spread, mut guesses) = (0.0, 0.0, 0.0);
    for &[category, row] in &fine.repeats {
        let (cell, residual) =
            (&mut earlier[coarse.indices[row as usize] as usize], residuals[row as usize]);
        let (rows, sum) = if cell.0 == category { (cell.1, cell.2) } else { (PRIOR_ROWS, 0.0) };
        let guess = sum / rows;
        agreement += guess * residual;
        spread += (guess * residual).powi(2);
        guesses += guess * guess;
        *cell = (category, rows + 1.0, sum + residual);
    }
    if agreement > MIN_SIGNIFICANCE * spread.sqrt() { 2.0 * agreement - guesses } else { 0.0 }
}

/// The pairs of categories that recur, ascending, and each row's index among them. Other rows have
/// the index after the last.
pub(super) fn number(
    evidence: &Evidence<'_>,
    features: [usize; 2],
) -> Result<(Vec<[u32; 2]>, Nominal)> {
    let Evidence { data, weights, .. } = *evidence;
    let nominals = [data.nominal(features[0])?, data.nominal(features[1])?];
    let pair = |row: usize| nominals.each_ref().map(|it| it.categories()[row]);
    let counted = |row| if weight_of(weights, row) > 0.0 { pair(row) } else { NO_PAIR };
    let mut all = data.spill_budget.filled("pairs of categories", data.len(), counted)?;
    all.par_sort_unstable();
    let own = || {
        all.chunk_by(|a, b| a == b)
            .map(|run| (run[0], run.len() as u64))
            .filter(|it| it.0 != NO_PAIR)
    };
    let pairs = if data.team().is_spread() {
        // A pair, and the low and high words of its count.
        let own = Vec::from_iter(own().map(|(pair, count)| [pair, halves(count)]));
        let mut counts = data.team().gather(&own)?.concat();
        counts.par_sort_unstable();
        let count = |&[_, [low, high]]: &[[u32; 2]; 2]| u64::from(high) << 32 | u64::from(low);
        let runs = counts.chunk_by(|a, b| a[0] == b[0]);
        recurring(runs.map(|run| (run[0][0], run.iter().map(count).sum())))
    } else {
        recurring(own())
    };
    drop(all);
    let index = |row| saturate(pairs.binary_search(&pair(row)).unwrap_or(pairs.len()) as u64);
    let indices = data.spill_budget.filled("pairs of categories", data.len(), index)?;
    Ok((pairs, Nominal::Categories(indices)))
}

/// The pairs whose counts reach the least power of two, from 2, that leaves few enough.
fn recurring(counts: impl Iterator<Item = ([u32; 2], u64)> + Clone) -> Vec<[u32; 2]> {
    let from = |least| counts.clone().filter(move |it| it.1 >= least).map(|it| it.0);
    let least = (1..).map(|bits| 1 << bits).find(|&least| from(least).count() <= MAX_PAIRS);
    from(least.unwrap_or(u64::MAX)).collect()
}
