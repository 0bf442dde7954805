//! Which scores decide early stopping, and when they have stalled for too long.

use std::hash::BuildHasher;
use std::ops::Range;

use super::outcome::Curve;
use crate::Result;
use crate::boost::dataset::{Dataset, Target};
use crate::boost::encoding::matrix::Plane;
use crate::boost::encoding::nominal::Nominal;
use crate::device::tiles::host_index;

/// Follows the curves that decide.
pub(super) struct Stopping {
    patience: Option<u32>,
    /// The index of each such curve, and that of its best value.
    watched: Vec<(usize, Option<usize>)>,
    /// The values of each that it has seen.
    seen: usize,
}

impl Stopping {
    pub fn new(patience: Option<u32>, curves: Range<usize>) -> Self {
        Self { patience, watched: curves.map(|curve| (curve, None)).collect(), seen: 0 }
    }

    /// Takes in the next value of each curve.
    pub fn advance(&mut self, curves: &[Curve]) {
        for (curve, best) in &mut self.watched {
            *best = curves[*curve].better_of(*best, self.seen);
        }
        self.seen += 1;
    }

    /// The rounds at which a curve runs out of patience, unless it improves first.
    fn deadline(&self, best: Option<usize>) -> usize {
        let patience = self.patience.map_or(usize::MAX, |rounds| rounds as usize);
        patience.saturating_add(best.map_or(0, |best| best + 1))
    }

    /// The fewest rounds that training can end with.
    pub fn earliest_end(&self) -> usize {
        self.watched.iter().map(|it| self.deadline(it.1)).min().unwrap_or(usize::MAX)
    }

    pub fn is_out_of_patience(&self) -> bool {
        self.seen >= self.earliest_end()
    }

    /// The curve that has run out of patience, or else the first; and its best value's index.
    fn leader(&self) -> Option<(usize, Option<usize>)> {
        let stalled = self.watched.iter().find(|it| self.seen >= self.deadline(it.1));
        stalled.or(self.watched.first()).copied()
    }

    pub fn deciding_curve(&self) -> Option<usize> {
        self.leader().map(|it| it.0)
    }

    /// The rounds to keep, if training stops early at all.
    pub fn best_rounds(&self) -> Option<usize> {
        self.patience.and(self.leader()?.1).map(|best| best + 1)
    }
}

/// The index of the last validation set that is not the training rows.
pub(super) fn deciding_set(
    data: &Dataset,
    validation: &[(String, &Dataset)],
) -> Result<Option<usize>> {
    for (index, (_, set)) in validation.iter().enumerate().rev() {
        if !has_rows_of(data, set)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

/// Whether `set` holds the rows of `data`, in any order and with any weights. It may have been built
/// apart, from a copy of the table.
fn has_rows_of(data: &Dataset, set: &Dataset) -> Result<bool> {
    if data.share.all_rows != set.share.all_rows {
        return Ok(false);
    }
    let ([features, labels, weightless], other) = (digest(data)?, digest(set)?);
    // The label of a row of weight 0 is arbitrary.
    Ok(features == other[0] && (labels == other[1] || weightless > 0 || other[2] > 0))
}

/// Over all workers: the sums of the rows' hashes without and with their labels, and the number of
/// rows of weight 0.
fn digest(data: &Dataset) -> Result<[u64; 3]> {
    let hasher = foldhash::quality::FixedState::default();
    let nominals =
        Vec::from_iter(data.nominals.iter().filter(|it| !matches!(***it, Nominal::Absent)));
    let of_row = |row: usize, slabs: &mut dyn Iterator<Item = &[Plane]>| {
        let bins = slabs.fold(0, |hash: u64, planes| hasher.hash_one((hash, planes)));
        let features = nominals.iter().fold(bins, |hash, it| {
            hasher.hash_one((hash, it.words(row), it.categories().get(row)))
        });
        let labelled = match &data.sides.target {
            _ if data.weight(row) == 0.0 => return [features, 0, 1],
            Target::Numbers(numbers) => hasher.hash_one((features, numbers[row].to_bits())),
            Target::Texts { codes, texts, .. } => {
                hasher.hash_one((features, texts.get(codes[row] as usize)))
            }
        };
        [features, labelled, 0]
    };
    let mut sums = data.bins.sum_over_rows(host_index(data.rows()), of_row);
    data.team().sum(&mut sums)?;
    Ok(sums)
}
