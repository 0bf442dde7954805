//! The best split of one column's histogram.
//!
//! `shaders/boost/gain.wgsl`, `search.wgsl` and `search_categories.wgsl` have the same formulas and
//! the same rules for ties, with the reasons.

use std::ops::{Add, Sub};

use crate::boost::job::ColumnShape;
use crate::boost::node::{Candidate, Node, bin_set};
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

/// Some bins' sums, and their rows if those are counted.
#[derive(Clone, Copy, Default, PartialEq)]
struct Bins {
    sums: Sums,
    rows: i64,
}

impl Add for Bins {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { sums: self.sums + other.sums, rows: self.rows + other.rows }
    }
}

impl Bins {
    fn is_empty(self) -> bool {
        self == Self::default()
    }
}

/// What holds for all splits of one tree.
#[derive(Clone, Copy)]
pub(super) struct Rules<'a> {
    pub steps: &'a Steps,
    pub min_rows: i64,
    pub clips_values: bool,
}

/// Scores the splits of one node on one column.
struct Scorer<'a> {
    rules: Rules<'a>,
    node: &'a Node,
    direction: f32,
    total: Bins,
    value: f32,
    penalty: f32,
}

impl<'a> Scorer<'a> {
    fn new(rules: Rules<'a>, node: &'a Node, direction: i32, total: Bins) -> Self {
        let Steps { l1, l2, .. } = *rules.steps;
        let (gradient, weight) =
            (total.sums.gradient as f32, (total.sums.hessian as f32).max(1.0) + l2);
        let penalty = gradient / (weight + l2) * gradient * (l2 / weight);
        let mut scorer =
            Self { rules, node, direction: direction as f32, total, value: 0.0, penalty };
        if rules.clips_values {
            let value = scorer.value_of(gradient, weight);
            (scorer.value, scorer.penalty) = (value, l2 * value * value + 2.0 * l1 * value.abs());
        }
        scorer
    }

    fn value_of(&self, gradient: f32, weight: f32) -> f32 {
        let shrunk = (gradient.abs() - self.rules.steps.l1).max(0.0).copysign(gradient);
        (-shrunk / weight).max(self.node.lower).min(self.node.upper)
    }

    /// The gain's bits, and the middle of the children's values.
    #[inline]
    fn score(&self, left: Bins) -> (u32, f32) {
        let (steps, sides) = (self.rules.steps, [left.sums, self.total.sums - left.sums]);
        let hessians = sides.map(|side| side.hessian as f32);
        if hessians[0].min(hessians[1]) < steps.min_child_weight
            || left.rows.min(self.total.rows - left.rows) < self.rules.min_rows
        {
            return (0, 0.0);
        }
        let ([a, b], gradients) =
            (hessians.map(|it| it + steps.l2), sides.map(|it| it.gradient as f32));
        let (gain, middle) = if self.rules.clips_values {
            let [low, high] = [self.value_of(gradients[0], a), self.value_of(gradients[1], b)];
            let gain = |gradient: f32, weight: f32, value: f32| {
                (self.value - value) * (2.0 * gradient + weight * (self.value + value))
                    + 2.0 * steps.l1 * (self.value.abs() - value.abs())
            };
            let in_order = (high - low) * self.direction >= 0.0;
            let gain = if in_order {
                gain(gradients[0], a, low) + gain(gradients[1], b, high)
            } else {
                0.0
            };
            (gain, 0.5 * (low + high))
        } else {
            let difference = gradients[0] / a - gradients[1] / b;
            (a / (a + b) * b * difference * difference, 0.0)
        };
        let gain = gain - self.penalty;
        (if gain > steps.min_gain { gain.to_bits() } else { 0 }, middle)
    }

    fn left_is_heavier(&self, left: Bins) -> bool {
        left.sums.hessian >= self.total.sums.hessian - left.sums.hessian
    }
}

/// `counts` has each bin's rows as its hessian, or is empty. The caller fills in the column.
pub(super) fn best(
    column: &ColumnShape,
    [cells, counts]: [&[Sums]; 2],
    node: &Node,
    rules: Rules<'_>,
) -> Candidate {
    let cell =
        |bin: usize| Bins { sums: cells[bin], rows: counts.get(bin).map_or(0, |it| it.hessian) };
    let total = (0..cells.len()).map(cell).fold(Bins::default(), Add::add);
    let scorer = Scorer::new(rules, node, column.direction, total);
    match column.categorical {
        0 => best_threshold(column, cell, &scorer),
        _ => best_subset(cells.len(), cell, &scorer),
    }
}

fn best_threshold(
    column: &ColumnShape,
    cell: impl Fn(usize) -> Bins,
    scorer: &Scorer<'_>,
) -> Candidate {
    let value_bins = column.value_bins as usize;
    let missing = if column.has_missing != 0 { cell(value_bins) } else { Bins::default() };
    let (mut best, mut last_left, mut missing_left) = ((0, 0.0), 0, false);
    let mut left = Bins::default();
    for (bin, cell) in (0..value_bins).map(cell).enumerate().filter(|(_, cell)| !cell.is_empty()) {
        left = left + cell;
        let without_missing = scorer.score(left);
        let with_missing = if missing.is_empty() { (0, 0.0) } else { scorer.score(left + missing) };
        if without_missing.0.max(with_missing.0) > best.0 {
            let takes_missing = with_missing.0 >= without_missing.0;
            best = if takes_missing { with_missing } else { without_missing };
            last_left = if left + missing == scorer.total { value_bins - 1 } else { bin };
            missing_left =
                if missing.is_empty() { scorer.left_is_heavier(left) } else { takes_missing };
        }
    }
    let missing_bin = (column.has_missing != 0 && missing_left).then_some(value_bins);
    let left_bins = bin_set((0..=last_left).chain(missing_bin));
    Candidate { gain_bits: best.0, column: 0, middle: best.1, left_bins }
}

fn best_subset(bins: usize, cell: impl Fn(usize) -> Bins, scorer: &Scorer<'_>) -> Candidate {
    let l2 = scorer.rules.steps.l2;
    let mean = |bin| cell(bin).sums.gradient as f32 / (cell(bin).sums.hessian as f32 + l2).max(1.0);
    let (absent, mut sorted): (Vec<_>, Vec<_>) = (0..bins).partition(|&bin| cell(bin).is_empty());
    sorted.sort_by(|&a, &b| mean(a).total_cmp(&mean(b)));

    let (mut gain_bits, mut count, mut best_left) = (0, 0, Bins::default());
    let mut left = Bins::default();
    for (rank, &bin) in sorted.iter().enumerate() {
        left = left + cell(bin);
        let gain = scorer.score(left).0;
        if gain > gain_bits {
            (gain_bits, count, best_left) = (gain, rank + 1, left);
        }
    }
    let absent_left = match sorted.iter().position(|&bin| bin == bins - 1) {
        Some(missing_rank) => missing_rank < count,
        None => scorer.left_is_heavier(best_left),
    };
    let left_bins =
        sorted.into_iter().take(count).chain(absent.into_iter().filter(|_| absent_left));
    Candidate { gain_bits, left_bins: bin_set(left_bins), ..Candidate::default() }
}
