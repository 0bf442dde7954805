//! The best split of one column's histogram.
//!
//! `shaders/boost/gain.wgsl`, `search.wgsl` and `search_categories.wgsl` have the same formulas and
//! the same rules for ties, with the reasons.

use std::ops::{Add, Sub};

use crate::boost::dataset::ByteColumn;
use crate::boost::node::{BinSet, Candidate};
use crate::boost::quantize::Steps;

/// Sums in steps.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Sums {
    pub gradient: i64,
    pub hessian: i64,
}

impl Add for Sums {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { gradient: self.gradient + other.gradient, hessian: self.hessian + other.hessian }
    }
}

impl Sub for Sums {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { gradient: self.gradient - other.gradient, hessian: self.hessian - other.hessian }
    }
}

impl Sums {
    fn is_empty(self) -> bool {
        self == Self::default()
    }
}

/// Scores the splits of one node.
struct Scorer<'a> {
    steps: &'a Steps,
    total: Sums,
    penalty: f32,
}

impl<'a> Scorer<'a> {
    fn new(cells: &[Sums], steps: &'a Steps) -> Self {
        let total = cells.iter().copied().fold(Sums::default(), Add::add);
        let (gradient, weight) =
            (total.gradient as f32, (total.hessian as f32).max(1.0) + steps.l2);
        Self {
            steps,
            total,
            penalty: gradient / (weight + steps.l2) * gradient * (steps.l2 / weight),
        }
    }

    fn gain_bits(&self, left: Sums) -> u32 {
        let right = self.total - left;
        let (left_hessian, right_hessian) = (left.hessian as f32, right.hessian as f32);
        if left_hessian < self.steps.min_child_weight || right_hessian < self.steps.min_child_weight
        {
            return 0;
        }
        let (a, b) = (left_hessian + self.steps.l2, right_hessian + self.steps.l2);
        let difference = left.gradient as f32 / a - right.gradient as f32 / b;
        let gain = a / (a + b) * b * difference * difference - self.penalty;
        if gain > self.steps.min_gain { gain.to_bits() } else { 0 }
    }

    fn left_is_heavier(&self, left: Sums) -> bool {
        left.hessian >= self.total.hessian - left.hessian
    }
}

/// The caller fills in the candidate's column.
pub(super) fn best(column: &ByteColumn, cells: &[Sums], steps: &Steps) -> Candidate {
    let scorer = Scorer::new(cells, steps);
    if column.is_categorical() {
        best_subset(cells, &scorer)
    } else {
        best_threshold(column, cells, &scorer)
    }
}

fn best_threshold(column: &ByteColumn, cells: &[Sums], scorer: &Scorer<'_>) -> Candidate {
    let missing = cells.get(column.value_bins).copied().unwrap_or_default();
    let (mut gain_bits, mut last_left, mut missing_left) = (0, 0, false);
    let mut left = Sums::default();
    for (bin, &cell) in
        cells[..column.value_bins].iter().enumerate().filter(|(_, cell)| !cell.is_empty())
    {
        left = left + cell;
        let without_missing = scorer.gain_bits(left);
        let with_missing = if missing.is_empty() { 0 } else { scorer.gain_bits(left + missing) };
        if without_missing.max(with_missing) > gain_bits {
            gain_bits = without_missing.max(with_missing);
            last_left = if left + missing == scorer.total { column.value_bins - 1 } else { bin };
            missing_left = if missing.is_empty() {
                scorer.left_is_heavier(left)
            } else {
                with_missing >= without_missing
            };
        }
    }
    let missing_bin = (column.has_missing && missing_left).then_some(column.value_bins);
    Candidate { gain_bits, column: 0, left_bins: bin_set((0..=last_left).chain(missing_bin)) }
}

fn best_subset(cells: &[Sums], scorer: &Scorer<'_>) -> Candidate {
    let mean = |cell: Sums| cell.gradient as f32 / (cell.hessian as f32 + scorer.steps.l2).max(1.0);
    let (absent, mut sorted): (Vec<_>, Vec<_>) =
        (0..cells.len()).partition(|&bin| cells[bin].is_empty());
    sorted.sort_by(|&a, &b| mean(cells[a]).total_cmp(&mean(cells[b])));

    let (mut gain_bits, mut count, mut best_left) = (0, 0, Sums::default());
    let mut left = Sums::default();
    for (rank, &bin) in sorted.iter().enumerate() {
        left = left + cells[bin];
        let gain = scorer.gain_bits(left);
        if gain > gain_bits {
            (gain_bits, count, best_left) = (gain, rank + 1, left);
        }
    }
    let absent_left = match sorted.iter().position(|&bin| bin == cells.len() - 1) {
        Some(missing_rank) => missing_rank < count,
        None => scorer.left_is_heavier(best_left),
    };
    let left_bins =
        sorted.into_iter().take(count).chain(absent.into_iter().filter(|_| absent_left));
    Candidate { gain_bits, column: 0, left_bins: bin_set(left_bins) }
}

fn bin_set(bins: impl Iterator<Item = usize>) -> BinSet {
    let mut set = BinSet::default();
    bins.for_each(|bin| set[bin / 32] |= 1 << (bin % 32));
    set
}
