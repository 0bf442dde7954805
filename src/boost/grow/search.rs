//! The best split of one column's histogram, on the host.
//!
//! `shaders/boost/gain.wgsl`, `search.wgsl` and `search_categories.wgsl` have the same formulas and
//! the same rules for ties, with the reasons.

use std::ops::{Add, Sub};

use crate::arithmetic::{Float, float};
use crate::boost::encoding::matrix::{BINS, BinSet, bin_set};
use crate::boost::grow::node::{Candidate, Node};
use crate::boost::job::Job;
use crate::boost::job::columns::{ColumnSampler, ColumnShape, intersect};
use crate::boost::loss::quantize::Steps;
use crate::random;
use crate::vectors::vectorised;

/// Sums in steps.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Sums {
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
pub(crate) struct Bins {
    pub sums: Sums,
    pub rows: i64,
}

impl Add for Bins {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { sums: self.sums + other.sums, rows: self.rows + other.rows }
    }
}

impl Sub for Bins {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { sums: self.sums - other.sums, rows: self.rows - other.rows }
    }
}

impl Bins {
    pub fn is_empty(self) -> bool {
        self == Self::default()
    }
}

/// What holds for all splits of one tree.
#[derive(Clone, Copy)]
pub(crate) struct Rules<'a> {
    steps: &'a Steps,
    min_rows: i64,
    clips_values: bool,
}

impl<'a> Rules<'a> {
    pub fn new(job: &Job<'_>, steps: &'a Steps) -> Self {
        Self { steps, min_rows: job.min_rows.into(), clips_values: job.clips_values() }
    }
}

/// Scores the splits of one node on one column.
#[derive(Clone, Copy)]
pub(crate) struct Scorer<'a> {
    rules: Rules<'a>,
    node: &'a Node,
    direction: i32,
    total: Bins,
    value: Float,
    penalty: Float,
}

impl<'a> Scorer<'a> {
    pub fn new(rules: Rules<'a>, node: &'a Node, direction: i32, total: Bins) -> Self {
        let Steps { l1, l2, .. } = *rules.steps;
        let gradient = float(total.sums.gradient as f32);
        let weight = float(total.sums.hessian as f32).at_least(1.0) + l2;
        let penalty = gradient / (weight + l2) * gradient * (float(l2) / weight);
        let mut scorer = Self { rules, node, direction, total, value: Float::ZERO, penalty };
        if rules.clips_values {
            let value = scorer.value_of(gradient, weight);
            (scorer.value, scorer.penalty) = (value, value * l2 * value + value.abs() * (l1 + l1));
        }
        scorer
    }

    /// The same node, on a column with this monotone `direction`.
    pub fn towards(self, direction: i32) -> Self {
        Self { direction, ..self }
    }

    /// What the node has beside `some`.
    pub fn rest(&self, some: Bins) -> Bins {
        self.total - some
    }

    #[inline(always)]
    fn value_of(&self, gradient: Float, weight: Float) -> Float {
        let shrunk = (gradient.abs() - self.rules.steps.l1).at_least(0.0);
        let pull = if gradient < Float::ZERO { shrunk } else { -shrunk };
        (pull / weight).at_least(self.node.lower).at_most(self.node.upper)
    }

    /// What a child gains by its own value over that of its parent.
    #[inline(always)]
    fn gain_of_child(&self, gradient: Float, weight: Float, value: Float) -> Float {
        let (parent, l1) = (self.value, self.rules.steps.l1);
        (parent - value) * (gradient + gradient + weight * (parent + value))
            + (parent.abs() - value.abs()) * (l1 + l1)
    }

    /// The gain's bits, and the middle of the children's values.
    pub fn score(&self, left: Bins) -> (u32, f32) {
        self.score_with(left, self.rules.clips_values)
    }

    /// It has no branch once `clips_values` is known, so a loop over it vectorises.
    #[inline(always)]
    fn score_with(&self, left: Bins, clips_values: bool) -> (u32, f32) {
        let (steps, right) = (self.rules.steps, self.total.sums - left.sums);
        let hessians = [left.sums.hessian as f32, right.hessian as f32];
        let gradients = [left.sums.gradient as f32, right.gradient as f32];
        let is_allowed = (hessians[0] >= steps.min_child_weight)
            & (hessians[1] >= steps.min_child_weight)
            & (left.rows.min(self.total.rows - left.rows) >= self.rules.min_rows);
        let [a, b] = [hessians[0] + steps.l2, hessians[1] + steps.l2];
        let (gain, middle) = if clips_values {
            let (left, right) = ((float(gradients[0]), float(a)), (float(gradients[1]), float(b)));
            let [low, high] = [self.value_of(left.0, left.1), self.value_of(right.0, right.1)];
            let both = self.gain_of_child(left.0, left.1, low)
                + self.gain_of_child(right.0, right.1, high);
            let order = i32::from(high > low) - i32::from(high < low);
            (
                if order.wrapping_mul(self.direction) < 0 { Float::ZERO } else { both },
                (low + high) * 0.5,
            )
        } else {
            // The gradients are whole, and `a` and `b` lie from 1 to 2^101. So only the last product
            // can need flushing.
            let difference = gradients[0] / a - gradients[1] / b;
            let (less, more) = if a < b { (a, b) } else { (b, a) };
            (float(less / (a + b) * more * difference * difference), Float::ZERO)
        };
        let gain = (gain - self.penalty).get();
        (if is_allowed & (gain > steps.min_gain) { gain.to_bits() } else { 0 }, middle.get())
    }

    fn left_is_heavier(&self, left: Bins) -> bool {
        left.sums.hessian >= self.total.sums.hessian - left.sums.hessian
    }
}

/// `counts` has each bin's rows as its hessian, or is empty. The caller fills in the column.
pub(crate) fn best(
    column: &ColumnShape,
    [cells, counts]: [&[Sums]; 2],
    node: &Node,
    rules: Rules<'_>,
) -> Candidate {
    let cell =
        |bin: usize| Bins { sums: cells[bin], rows: counts.get(bin).map_or(0, |it| it.hessian) };
    if column.categorical != 0 {
        let total = (0..cells.len()).map(cell).fold(Bins::default(), Add::add);
        return best_subset(cells.len(), cell, &Scorer::new(rules, node, column.direction, total));
    }
    let value_bins = column.value_bins as usize;
    let mut lefts = Lefts::new();
    lefts.accumulate(&cells[..value_bins], counts);
    let missing = if column.has_missing != 0 { cell(value_bins) } else { Bins::default() };
    let scorer = Scorer::new(rules, node, column.direction, lefts.at(value_bins - 1) + missing);
    // A later empty bin only ties with the one before it.
    let first = (0..value_bins).find(|&bin| !cell(bin).is_empty()).unwrap_or(0);
    best_threshold(column, (&lefts, first), missing, &scorer)
}

/// Adds to `sums` a `factor` times what each threshold of a numeric column gains: with the missing values on the right, and on the left.
pub(crate) fn add_gains(
    column: &ColumnShape,
    [cells, counts]: [&[Sums]; 2],
    (node, rules, factor): (&Node, Rules<'_>, f32),
    lefts: &mut Lefts,
    sums: &mut [[f32; BINS]; 2],
) {
    let value_bins = column.value_bins as usize;
    lefts.accumulate(&cells[..value_bins], counts);
    let rows = counts.get(value_bins).map_or(0, |it| it.hessian);
    let missing = Bins { sums: cells.get(value_bins).copied().unwrap_or_default(), rows };
    let scorer = Scorer::new(rules, node, column.direction, lefts.at(value_bins - 1) + missing);
    let mut gains = [0.0; BINS];
    vectorised!(for (side, more) in [Bins::default(), missing].into_iter().enumerate() {
        macro_rules! score_all {
            ($clips_values:expr) => {
                for (bin, gain) in gains[..value_bins].iter_mut().enumerate() {
                    *gain =
                        f32::from_bits(scorer.score_with(lefts.at(bin) + more, $clips_values).0);
                }
            };
        }
        if side == 0 || !more.is_empty() {
            if rules.clips_values { score_all!(true) } else { score_all!(false) }
        }
        sums[side]
            .iter_mut()
            .zip(&gains[..value_bins])
            .for_each(|(sum, gain)| *sum += gain * factor);
    });
}

/// The same as [`best`] for a numeric column whose counts lie with its sums.
pub(crate) fn best_in(column: &ColumnShape, cells: &[Bins], scorer: &Scorer<'_>) -> Candidate {
    let counted = |it: &Bins| (it.sums, Sums { gradient: 0, hessian: it.rows });
    let (sums, counts): (Vec<_>, Vec<_>) = cells.iter().map(counted).unzip();
    best(column, [&sums, &counts], scorer.node, scorer.rules)
}

/// The bits of the gain that [`best`] finds in a numeric column. `values` may skip empty bins.
#[inline(always)]
pub(crate) fn most_gain(
    values: impl Iterator<Item = Bins>,
    missing: Bins,
    scorer: &Scorer<'_>,
    lefts: &mut Lefts,
) -> u32 {
    let (mut left, mut len) = (Bins::default(), 0);
    for cell in values.filter(|it| !it.is_empty()) {
        left = left + cell;
        (lefts.gradients[len], lefts.hessians[len]) = (left.sums.gradient, left.sums.hessian);
        (lefts.rows[len], len) = (left.rows, len + 1);
    }
    // With the missing values, the last bin would leave nothing on the right.
    let sides = [(Bins::default(), len), (missing, len.saturating_sub(1))];
    let mut most = 0;
    vectorised!(for &(more, len) in &sides[..1 + usize::from(!missing.is_empty())] {
        macro_rules! score_all {
            ($clips_values:expr) => {
                for bin in 0..len.min(BINS) {
                    most = scorer.score_with(lefts.at(bin) + more, $clips_values).0.max(most);
                }
            };
        }
        if scorer.rules.clips_values { score_all!(true) } else { score_all!(false) }
    });
    most
}

/// For each bin, the sums up to and with it.
pub(crate) struct Lefts {
    gradients: [i64; BINS],
    hessians: [i64; BINS],
    rows: [i64; BINS],
}

impl Lefts {
    pub fn new() -> Self {
        Self { gradients: [0; BINS], hessians: [0; BINS], rows: [0; BINS] }
    }

    fn accumulate(&mut self, cells: &[Sums], counts: &[Sums]) {
        let (mut sums, mut rows) = (Sums::default(), 0);
        for ((gradient, hessian), &cell) in
            self.gradients.iter_mut().zip(&mut self.hessians).zip(cells)
        {
            sums = sums + cell;
            (*gradient, *hessian) = (sums.gradient, sums.hessian);
        }
        for (through, count) in self.rows.iter_mut().zip(counts) {
            rows += count.hessian;
            *through = rows;
        }
    }

    #[inline(always)]
    fn at(&self, bin: usize) -> Bins {
        let sums = Sums { gradient: self.gradients[bin], hessian: self.hessians[bin] };
        Bins { sums, rows: self.rows[bin] }
    }
}

/// Among the bins from `first`.
fn best_threshold(
    column: &ColumnShape,
    (lefts, first): (&Lefts, usize),
    missing: Bins,
    scorer: &Scorer<'_>,
) -> Candidate {
    let (value_bins, mut gains) = (column.value_bins as usize, [0; BINS]);
    let scored = value_bins.next_multiple_of(16).min(BINS);
    let sides = [Bins::default(), missing];
    let most = vectorised!({
        for &more in &sides[..1 + usize::from(!missing.is_empty())] {
            macro_rules! score_all {
                ($clips_values:expr) => {
                    for (bin, gain) in gains[..scored].iter_mut().enumerate() {
                        *gain = scorer.score_with(lefts.at(bin) + more, $clips_values).0.max(*gain);
                    }
                };
            }
            if scorer.rules.clips_values { score_all!(true) } else { score_all!(false) }
        }
        gains[first..value_bins].iter().fold(0, |most: u32, &gain| most.max(gain))
    });
    let Some(bin) = (first..value_bins).find(|&bin| gains[bin] == most).filter(|_| most > 0) else {
        return Candidate::default();
    };
    let left = lefts.at(bin);
    let with_missing = Some(scorer.score(left + missing)).filter(|it| it.0 == most);
    let (_, middle) = with_missing.unwrap_or_else(|| scorer.score(left));
    let last_left = if left + missing == scorer.total { value_bins - 1 } else { bin };
    let missing_left =
        if missing.is_empty() { scorer.left_is_heavier(left) } else { with_missing.is_some() };
    let mut left_bins =
        bin_set((column.has_missing != 0 && missing_left).then_some(value_bins).into_iter());
    left_bins[..last_left / 32].fill(u32::MAX);
    left_bins[last_left / 32] |= u32::MAX >> (31 - last_left % 32);
    Candidate { gain_bits: most, column: 0, middle, left_bins }
}

fn best_subset(bins: usize, cell: impl Fn(usize) -> Bins, scorer: &Scorer<'_>) -> Candidate {
    let l2 = scorer.rules.steps.l2;
    let mean = |bin| {
        let Sums { gradient, hessian } = cell(bin).sums;
        (float(gradient as f32) / (hessian as f32 + l2).max(1.0)).get()
    };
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

/// Whether `node` may split on `column`, as `shaders/boost/allowed.wgsl` decides it.
pub(crate) fn allows(
    sampler: &ColumnSampler,
    column: &ColumnShape,
    columns: &[ColumnShape],
    nodes: &[Node],
    node: usize,
) -> bool {
    let &ColumnSampler { by_tree, by_level, by_node, has_sets, .. } = sampler;
    let (mut at, mut level, mut sets, mut alone) = (node, 0, column.sets, true);
    while (has_sets || by_level < by_tree) && at != 0 {
        (at, level) = (nodes[at].parent as usize, level + 1);
        let above = &columns[nodes[at].column as usize];
        (sets, alone) = (intersect(sets, above.sets), alone && above.family == column.family);
    }
    // A level's signals are a run of the tree's order from a random start, and a node's such a run of those.
    let start =
        if by_level < by_tree { random::mix(nodes[0].path ^ (level + 3)) % by_tree } else { 0 };
    let index = (column.rank + start) % by_tree;
    index < by_level
        && (index + nodes[node].path % by_level) % by_level < by_node
        && (!has_sets || alone || sets != BinSet::default())
}
