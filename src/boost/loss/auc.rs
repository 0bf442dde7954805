//! The areas under the ROC curve and under that of precision and recall. Their sums are integers, so no order or division of the rows changes it.

use rayon::prelude::*;

use super::quantile::key_of;
use crate::Result;
use crate::boost::collective::share::weight_of;
use crate::boost::collective::team::Team;
use crate::host_memory::SpillBudget;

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
    #[expect(clippy::cast_possible_truncation, reason = "the product is below 2^61")]
    let item = |(row, margin): (usize, &f32)| {
        let class = labels[row] > 0.5;
        let weight = f64::from(weight_of(weights, row)) * factors[usize::from(class)];
        // Adding zero turns -0.0 into 0.0.
        [u64::from(key_of(margin + 0.0)) << 1 | u64::from(class), weight as u64]
    };
    let mut items = budget.scratch("the AUC's rows", margins.len())?;
    items
        .par_iter_mut()
        .zip(margins.par_iter().enumerate().map(item))
        .for_each(|(to, it)| *to = it);
    items.par_sort_unstable_by_key(|it| it[0]);
    let area =
        |sorted: &[Item]| if by_precision { precision(sorted, factors) } else { area(sorted) };
    if !team.is_spread() {
        return Ok(area(&items));
    }
    let merged = |ties: &[Item]| [ties[0][0], ties.iter().map(|it| it[1]).sum()];
    let own = Vec::from_iter(items.chunk_by(|a, b| a[0] == b[0]).map(merged));
    let mut all: Vec<Item> = team.gather(&own)?.concat();
    all.par_sort_unstable_by_key(|it| it[0]);
    Ok(area(&all))
}

fn area(sorted: &[Item]) -> f64 {
    let (mut below, mut doubled) = ([0_u128; 2], 0);
    for ties in sorted.chunk_by(|a, b| a[0] >> 1 == b[0] >> 1) {
        let mut here = [0; 2];
        for &[key, weight] in ties {
            here[usize::from(key & 1 == 1)] += u128::from(weight);
        }
        doubled += here[1] * (2 * below[0] + here[0]);
        below = [below[0] + here[0], below[1] + here[1]];
    }
    doubled as f64 / (2 * below[0] * below[1]) as f64
}

/// `factors` are what each class's weights were multiplied by.
fn precision(sorted: &[Item], factors: [f64; 2]) -> f64 {
    let (mut above, mut sum) = ([0_u64; 2], 0.0);
    for ties in sorted.chunk_by(|a, b| a[0] >> 1 == b[0] >> 1).rev() {
        let before = above[1];
        ties.iter().for_each(|&[key, weight]| above[usize::from(key & 1 == 1)] += weight);
        if above[1] > before {
            let [wrong, right] = [0, 1].map(|class| above[class] as f64 / factors[class]);
            sum += (above[1] - before) as f64 * right / (right + wrong);
        }
    }
    sum / above[1] as f64
}
