//! The areas under the ROC curve and under that of precision and recall. Their sums are integers, so no order or division of the rows changes it.

use rayon::prelude::*;

use super::quantile::key_of;
use crate::Result;
use crate::boost::collective::share::weight_of;
use crate::boost::collective::team::Team;
use crate::device::tiles::host_index;
use crate::host_memory::SpillBudget;
use crate::primitives::host;

/// The rows are dealt into so many ranges of margins, which are sorted and summed side by side.
const PARTS: usize = 128;
const SAMPLES_PER_PART: usize = 8;

/// A precision has twice so many bits after the point.
pub(crate) const HALF_BITS: u32 = 31;
const ONE: u128 = 1 << (2 * HALF_BITS);

/// Bits that order like a margin, followed by one for the class; and a weight.
type Item = [u64; 2];

/// The chance that a row of class 1 has a higher margin than one of class 0, where a tie counts half; or
/// else, `by_precision`, the mean over the rows of class 1 of the precision down to their margin.
///
/// `totals` are the weights of the two classes over all workers.
pub(crate) fn auc(
    (team, budget): (&Team, &SpillBudget),
    margins: &[f32],
    (labels, weights): (&[f32], Option<&[f32]>),
    totals: [f64; 2],
    by_precision: bool,
) -> Result<f64> {
    // The power of two just below a class's total becomes 2^60.
    let factors = totals.map(|it| 2_f64.powi(60) / f64::from_bits(it.to_bits() >> 52 << 52));
    // Adding zero turns -0.0 into 0.0.
    let key = |row: usize| key_of(margins[row] + 0.0);
    #[expect(clippy::cast_possible_truncation, reason = "the product is below 2^61")]
    let item = |row: usize| {
        let class = labels[row] > 0.5;
        let weight = f64::from(weight_of(weights, row)) * factors[usize::from(class)];
        [u64::from(key(row)) << 1 | u64::from(class), weight as u64]
    };
    let step = margins.len().div_ceil(PARTS * SAMPLES_PER_PART).max(1);
    let mut sample = Vec::from_iter((0..margins.len()).step_by(step).map(key));
    sample.sort_unstable();
    let ends = Vec::from_iter(sample.into_iter().step_by(SAMPLES_PER_PART));
    let mut items = budget.scratch("the AUC's rows", margins.len())?;
    let part_of = |row| ends.partition_point(|&end| end < key(row));
    let lens = host::deal(&mut items, ends.len() + 1, part_of, item);
    let mut parts = host::split(&mut items, lens.into_iter().map(host_index));
    parts.par_iter_mut().for_each(|part| part.sort_unstable_by_key(|it| it[0]));
    let finish = |parts: &[&mut [Item]]| match by_precision {
        true => precision(parts, factors),
        false => area(parts),
    };
    if !team.is_spread() {
        return Ok(finish(&parts));
    }
    let merged = |ties: &[Item]| [ties[0][0], ties.iter().map(|it| it[1]).sum()];
    let own = Vec::from_iter(items.chunk_by(|a, b| a[0] == b[0]).map(merged));
    let mut all: Vec<Item> = team.gather(&own)?.concat();
    all.par_sort_unstable_by_key(|it| it[0]);
    Ok(finish(&[&mut all]))
}

/// The class with fewer of these `rows`, or else the first.
pub(crate) fn rarer_class(rows: [u64; 2]) -> usize {
    usize::from(rows[1] < rows[0])
}

/// What [`auc`] gives for rows without weights, from a back end's count of their pairs.
pub(crate) fn of_pairs(count: u64, rows: [u64; 2]) -> f64 {
    let all = 2 * rows[0] * rows[1];
    (if rarer_class(rows) == 0 { count } else { all - count }) as f64 / all as f64
}

/// The same by precision, from a back end's sums over so many `rows` of class 1.
pub(crate) fn of_precisions([low, high]: [u64; 2], rows: u64) -> f64 {
    (u128::from(low) + (u128::from(high) << HALF_BITS)) as f64 / (u128::from(rows) * ONE) as f64
}

/// The weight of each class.
fn weights_of(items: &[Item]) -> [u64; 2] {
    let mut sums = [0; 2];
    items.iter().for_each(|&[key, weight]| sums[usize::from(key & 1 == 1)] += weight);
    sums
}

/// Sums a `term` for each margin. It gets the weights of the classes below that margin, at it, and in all, which are also returned.
fn sum_over_margins(
    parts: &[&mut [Item]],
    term: impl Fn([[u64; 2]; 3]) -> u128 + Sync,
) -> (u128, [u64; 2]) {
    let add = |a: [u64; 2], b: [u64; 2]| [a[0] + b[0], a[1] + b[1]];
    let (mut starts, mut all) = (Vec::new(), [0; 2]);
    for weights in parts.par_iter().map(|part| weights_of(part)).collect::<Vec<_>>() {
        starts.push(all);
        all = add(all, weights);
    }
    let sum = |(part, mut below): (&&mut [Item], [u64; 2])| {
        let terms = part.chunk_by(|a, b| a[0] >> 1 == b[0] >> 1).map(weights_of).map(|here| {
            let next = add(below, here);
            term([std::mem::replace(&mut below, next), here, all])
        });
        terms.sum::<u128>()
    };
    (parts.par_iter().zip(starts).map(sum).sum(), all)
}

fn area(parts: &[&mut [Item]]) -> f64 {
    let term =
        |[below, here, _]: [[u64; 2]; 3]| u128::from(here[1]) * u128::from(2 * below[0] + here[0]);
    let (doubled, all) = sum_over_margins(parts, term);
    doubled as f64 / (2 * u128::from(all[0]) * u128::from(all[1])) as f64
}

/// `factors` are what each class's weights were multiplied by.
fn precision(parts: &[&mut [Item]], factors: [f64; 2]) -> f64 {
    #[expect(clippy::cast_possible_truncation, reason = "a precision is at most 1")]
    let term = |[below, here, all]: [[u64; 2]; 3]| {
        let [wrong, right] = [0, 1].map(|class| match all[class] - below[class] {
            0 => 0.0,
            weight => weight as f64 / factors[class],
        });
        // Counts of rows are divided exactly, as a GPU does it.
        let are_counts = [wrong, right].iter().all(|&it| f64::from(it as u32) == it);
        let share = match are_counts {
            true => right as u128 * ONE / ((right + wrong) as u128).max(1),
            false => (right / (right + wrong) * ONE as f64) as u128,
        };
        u128::from(here[1]) * share
    };
    let (sum, all) = sum_over_margins(parts, term);
    sum as f64 / (u128::from(all[1]) * ONE) as f64
}
