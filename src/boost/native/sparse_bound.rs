//! A bound on what any split of a sparse column gains, which spares most rare columns their search.
//!
//! Let `a` and `b` be the sides' hessians with `l2` added, and `mean` the node's gradient over their
//! sum. A row's residual is its gradient less `mean` times its hessian. If `d` is the sum of one side's
//! residuals less `mean * l2`, the gain is at most `d^2 / a * (a + b) / b`. The side without the absent
//! rows has only listed ones. So by Cauchy and Schwarz, `d^2 / a` is at most `mean^2 * l2` plus the sum
//! of `residual^2 / hessian` over the listed rows whose residuals have one sign.

use crate::boost::grow::search::Sums;

/// These two cover the rounding of a gain in f32, relative to itself and to the node's own score.
const MARGIN: f64 = 1.01;
const CANCELLATION: f64 = 1e-9;

/// The bound in one node. It does not hold where values are clipped.
#[derive(Clone, Copy)]
pub(super) struct Bound {
    mean: f64,
    l2: f64,
    /// Both sides' together.
    weight: f64,
}

/// What a column's listed rows in one node come to.
#[derive(Clone, Copy, Default)]
pub(super) struct Listed {
    /// For either sign.
    worths: [f64; 2],
    hessian: u64,
    pub rows: u32,
}

impl Listed {
    #[inline(always)]
    pub fn add(&mut self, worth: f32, hessian: u32) {
        self.worths[usize::from(worth.is_sign_negative())] += f64::from(worth.abs());
        (self.hessian, self.rows) = (self.hessian + u64::from(hessian), self.rows + 1);
    }
}

impl Bound {
    pub fn new(total: Sums, l2: f32) -> Self {
        let weight = total.hessian as f64 + 2.0 * f64::from(l2);
        Self { mean: total.gradient as f64 / weight, l2: l2.into(), weight }
    }

    /// A row's `residual^2 / hessian`, with the residual's sign. It is infinite without a hessian.
    pub fn worth(&self, row: Sums) -> f32 {
        let residual = row.gradient as f64 - self.mean * row.hessian as f64;
        let worth = residual * residual.abs() / row.hessian as f64;
        if residual == 0.0 { 0.0 } else { crate::data::single(worth) }
    }

    /// Whether every split of such a column gains less than `gain`.
    #[inline(always)]
    pub fn is_below(&self, listed: &Listed, gain: f32) -> bool {
        let Self { mean, l2, weight } = *self;
        let worth = listed.worths[0].max(listed.worths[1]) + mean * mean * l2;
        let other_side = weight - l2 - listed.hessian as f64;
        let room = f64::from(gain) - CANCELLATION * mean * mean * weight;
        MARGIN * worth * weight < room * other_side && room > 0.0
    }
}
