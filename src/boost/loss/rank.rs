//! LambdaRank, NDCG and MAP for the rows of one query. `shaders/boost/rank.wgsl`, `lambdas.wgsl` and
//! the files of those metrics have the same formulas, and sum in the same order.

use super::objective::Objective;
use crate::arithmetic::{Float, exp, float, flushed, log, power_of_two};
use crate::vectors::vectorised;

/// The most rows in a query. A kernel's invocation goes over all of them twice.
pub(crate) const MAX_QUERY_ROWS: usize = 10_000;
/// The highest relevance, whose gain is 2^31.
pub(crate) const MAX_RELEVANCE: f32 = 31.0;
/// A pair counts only if one of its rows is among this many first.
pub(crate) const TOP_ROWS: u32 = 32;

#[inline(always)]
fn gain(relevance: f32) -> Float {
    power_of_two(float(relevance)) - 1.0
}

#[inline(always)]
fn discount(rank: u32) -> Float {
    float(std::f32::consts::LN_2) / log(float(rank as f32 + 2.0))
}

/// The rows by falling value, and among equals in their order.
fn order(values: &[f32]) -> Vec<usize> {
    let mut rows: Vec<_> = (0..values.len()).collect();
    rows.sort_by(|&a, &b| flushed(values[b]).total_cmp(&flushed(values[a])));
    rows
}

fn discounted_gain(rows: &[usize], labels: &[f32], top: u32) -> Float {
    let terms = (0..top).zip(rows).map(|(rank, &row)| gain(labels[row]) * discount(rank));
    terms.fold(Float::ZERO, |sum, term| sum + term)
}

/// 1 for a query with no relevant row.
pub(crate) fn ndcg(margins: &[f32], labels: &[f32], top: u32) -> f32 {
    let [found, ideal] = [margins, labels].map(|by| discounted_gain(&order(by), labels, top));
    if ideal > Float::ZERO { (found / ideal.at_least(1e-30)).get() } else { 1.0 }
}

/// 1 for a query with no relevant row. A `top` of 0 takes all rows.
pub(crate) fn average_precision(margins: &[f32], labels: &[f32], top: u32) -> f32 {
    let top = if top == 0 { MAX_QUERY_ROWS } else { top as usize };
    let (mut found, mut sum) = (0_usize, Float::ZERO);
    for (rank, row) in order(margins).into_iter().enumerate() {
        if gain(labels[row]) > Float::ZERO {
            found += 1;
            sum = if rank < top { sum + float(found as f32) / (rank + 1) as f32 } else { sum };
        }
    }
    if found > 0 { (sum / found.min(top) as f32).get() } else { 1.0 }
}

/// A query weighs the mean of its rows' `weights`. This is what its first row's weight is multiplied by.
pub(crate) fn weighed(term: f32, weights: Option<&[f32]>) -> f32 {
    let Some(weights) = weights.filter(|it| flushed(it[0]) != 0.0) else { return term };
    let sum = weights.iter().fold(Float::ZERO, |sum, &it| sum + float(it) / weights[0]);
    (float(term) * (sum / weights.len() as f32)).get()
}

/// What the swap of a pair would change.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stake {
    Ndcg,
    Map,
    /// The same for every pair.
    One,
}

impl Stake {
    pub fn of(objective: Objective) -> Self {
        match objective {
            Objective::RankMap => Self::Map,
            Objective::RankPairs => Self::One,
            _ => Self::Ndcg,
        }
    }
}

/// Each pair pulls its more relevant row up, by its stake over the gap between the two margins, since a near pair is the
/// cheaper one to mend. A query's pulls, which sum to s, are then scaled to log2(1 + s), so that long ones do not rule.
pub(crate) fn lambdas(stake: Stake, margins: &[f32], labels: &[f32], pairs: &mut [[f32; 2]]) {
    let (rows, len) = (order(margins), margins.len());
    // All of these are in the order of the ranks.
    let mut lists = [(); 8].map(|()| vec![Float::ZERO; len]);
    let [ranked, gains, discounts, inverses, gradients, hessians, pulls, curves] =
        lists.each_mut().map(|it| &mut it[..len]);
    let (mut found, mut precisions, mut total) = (Float::ZERO, Float::ZERO, Float::ZERO);
    for (rank, (&row, at)) in (0..).zip(rows.iter().zip(0..len)) {
        (ranked[at], gains[at], discounts[at]) =
            (float(margins[row]), gain(labels[row]), discount(rank));
        if stake == Stake::Map {
            // A swap changes the sum of precisions by the difference of these, and of the inverse
            // ranks too if the later row is the relevant one.
            (gains[at], inverses[at]) =
                (float(f32::from(gains[at] > Float::ZERO)), Float::ONE / (rank + 1) as f32);
            (found, precisions) = (found + gains[at], precisions + gains[at] * inverses[at]);
            discounts[at] = found * inverses[at] - precisions;
        }
    }
    let whole = match stake {
        Stake::Ndcg => discounted_gain(&order(labels), labels, TOP_ROWS).at_least(1e-30),
        Stake::Map => found.at_least(1.0),
        Stake::One => Float::ONE,
    };
    let is_level = ranked[0] == ranked[len - 1];
    vectorised!(for first in 0..len.min(TOP_ROWS as usize) {
        let (own_margin, own_gain) = (ranked[first], gains[first]);
        let (own_discount, own_inverse) = (discounts[first], inverses[first]);
        for second in first + 1..len {
            let (more, lead) = (own_gain - gains[second], own_margin - ranked[second]);
            let is_better = more > Float::ZERO;
            let rise = if is_better { Float::ZERO } else { own_inverse - inverses[second] };
            let change = (more * (own_discount - discounts[second] + rise)).abs();
            let change =
                if stake == Stake::One { float(f32::from(more != Float::ZERO)) } else { change };
            let gap = if is_level { Float::ONE } else { lead.abs() + 0.01 };
            let odds = exp(if is_better { lead } else { -lead }.at_most(60.0));
            // One quotient serves for two.
            let inverse = Float::ONE / (gap * (odds + 1.0));
            let (wrong, pull) = (inverse * gap, inverse * change);
            pulls[second] = if is_better { pull } else { -pull };
            curves[second] = pull * (Float::ONE - wrong);
            gradients[second] = gradients[second] + pulls[second];
            hessians[second] = hessians[second] + curves[second];
        }
        let (later, mut sum) = (pulls[first + 1..].iter().zip(&curves[first + 1..]), Float::ZERO);
        for (&pull, &curve) in later {
            (gradients[first], hessians[first]) =
                (gradients[first] - pull, hessians[first] + curve);
            sum = sum + pull.abs();
        }
        total = total + sum / whole;
    });
    let total = (total + total).at_least(1e-3);
    let factor = log(total + 1.0) / (total * std::f32::consts::LN_2);
    for ((&row, &gradient), &hessian) in rows.iter().zip(&*gradients).zip(&*hessians) {
        pairs[row] = [gradient, hessian + hessian].map(|it| (it / whole * factor).get());
    }
}
