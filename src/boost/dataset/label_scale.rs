//! Where the labels lie and how far they spread, for the defaults that have their unit.

use rayon::prelude::*;

use super::Target;
use crate::Result;
use crate::boost::collective::share::{Sample, sorted, weight_of};
use crate::boost::collective::team::Team;

/// Quantiles come from so many of the sampled labels.
const LABELS: usize = 4096;
/// The standard deviation of a normal distribution, in median distances from its centre.
const DEVIATION_PER_MEDIAN: f64 = 1.4826;

/// Quantiles, so that outliers move none of them. All are 0 for labels that are words.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LabelScale {
    /// The median.
    pub centre: f64,
    /// The usual distance from it, among the labels that differ from it; 0 if there are none.
    pub spread: f64,
    /// A tenth of the positive labels are smaller. For counts of rare events it is 1.
    pub small: f64,
}

impl LabelScale {
    pub(super) fn of(
        target: &Target,
        weights: Option<&[f32]>,
        sample: &Sample,
        team: &Team,
    ) -> Result<Self> {
        let (rows, parsed) = match target {
            Target::Numbers(numbers) => (numbers.len(), Vec::new()),
            Target::Texts { codes, texts, .. } => {
                (codes.len(), texts.iter().map(|it| it.parse().unwrap_or(0.0)).collect())
            }
        };
        let label = |row: usize| match target {
            Target::Numbers(numbers) => numbers[row],
            Target::Texts { codes, .. } => parsed[codes[row] as usize],
        };
        let sampled = sample.in_order(team, |row| label(row).to_bits())?;
        let labels = || sampled.iter().copied().map(f64::from_bits);
        let centre = quantile(labels(), 2).unwrap_or(0.0);
        let distances = labels().map(|it| (it - centre).abs()).filter(|&it| it > 0.0);
        let spread = quantile(distances, 2).unwrap_or(0.0) * DEVIATION_PER_MEDIAN;
        let small = match quantile(labels().filter(|&it| it > 0.0), 10) {
            Some(small) => small,
            None => {
                let weighted = (0..rows).into_par_iter().filter(|&it| weight_of(weights, it) > 0.0);
                let mut greatest = [weighted.map(label).reduce(|| 0.0, f64::max)];
                team.reduce(&mut greatest, f64::max).map(|()| greatest[0])?
            }
        };
        Ok(Self { centre, spread, small })
    }
}

/// The value that one `part` of them lies below, judged by an even selection.
fn quantile(values: impl Iterator<Item = f64> + Clone, part: usize) -> Option<f64> {
    let step = values.clone().count().div_ceil(LABELS).max(1);
    let chosen = sorted(&Vec::from_iter(values.step_by(step)));
    chosen.get(chosen.len().saturating_sub(1) / part).copied()
}
