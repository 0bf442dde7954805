//! LambdaRank and NDCG for the rows of one query. `shaders/boost/rank.wgsl`, `lambdas.wgsl` and
//! `metrics/ndcg.wgsl` have the same formulas, and sum in the same order.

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

/// Each pair pulls its more relevant row up, by what swapping the two would change in NDCG.
pub(crate) fn lambdas(margins: &[f32], labels: &[f32], pairs: &mut [[f32; 2]]) {
    let (rows, ideal) = (order(margins), discounted_gain(&order(labels), labels, TOP_ROWS));
    let (len, whole) = (rows.len(), ideal.at_least(1e-30));
    // All of these are in the order of the ranks.
    let mut lists = [(); 7].map(|()| vec![Float::ZERO; len]);
    let [ranked, gains, discounts, gradients, hessians, pulls, curves] =
        lists.each_mut().map(|it| &mut it[..len]);
    vectorised!({
        for (rank, (&row, at)) in (0..).zip(rows.iter().zip(0..len)) {
            (ranked[at], gains[at]) = (float(margins[row]), gain(labels[row]));
            discounts[at] = discount(rank);
        }
        for first in 0..len.min(TOP_ROWS as usize) {
            let (own_margin, own_gain, own_discount) =
                (ranked[first], gains[first], discounts[first]);
            for second in first + 1..len {
                let (more, lead) = (own_gain - gains[second], own_margin - ranked[second]);
                let change = (more * (own_discount - discounts[second])).abs();
                let is_better = more > Float::ZERO;
                let odds = exp(if is_better { lead } else { -lead }.at_most(80.0));
                let wrong = Float::ONE / (odds + 1.0);
                let pull = wrong * change;
                pulls[second] = if is_better { pull } else { -pull };
                curves[second] = pull * (Float::ONE - wrong);
                gradients[second] = gradients[second] + pulls[second];
                hessians[second] = hessians[second] + curves[second];
            }
            let later = pulls[first + 1..].iter().zip(&curves[first + 1..]);
            (gradients[first], hessians[first]) = later
                .fold((gradients[first], hessians[first]), |sums, (&pull, &curve)| {
                    (sums.0 - pull, sums.1 + curve)
                });
        }
    });
    for ((&row, &gradient), &hessian) in rows.iter().zip(&*gradients).zip(&*hessians) {
        pairs[row] = [gradient / whole, (hessian + hessian) / whole].map(Float::get);
    }
}
