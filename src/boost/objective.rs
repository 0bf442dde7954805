//! The losses, with their derivatives and links.
//!
//! `shaders/boost/gradients.wgsl` and `loss.wgsl` have the same formulas.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::quantize::{EXPONENTS, exponent_of, mantissa_of};

/// What a model predicts, and the loss that training lowers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Objective {
    /// A number, by squared error.
    Squared,
    /// One of two classes, by logistic loss.
    Binary,
    /// One of several classes, by softmax cross-entropy.
    Multiclass,
}

/// Keeps a leaf's denominator positive where a class is certain.
pub(crate) const MIN_HESSIAN: f32 = 1e-16;
/// A loss is tallied as a mantissa in units of one over this.
pub(crate) const LOSS_UNIT: u32 = 1 << 16;

/// Losses summed by exponent. The sums are integers, so no order of rows changes them.
pub(crate) type LossTally = [u64; EXPONENTS];

impl Objective {
    /// What [`crate::Progress::loss`] measures: `rmse` or `logloss`.
    pub fn loss_name(self) -> &'static str {
        match self {
            Self::Squared => "rmse",
            Self::Binary | Self::Multiclass => "logloss",
        }
    }

    /// The gradient and hessian for one output. Only multiclass uses `output` and `normalizer`.
    pub(crate) fn derivatives(
        self,
        margin: f32,
        label: f32,
        output: f32,
        normalizer: f32,
    ) -> [f32; 2] {
        match self {
            Self::Squared => [margin - label, 1.0],
            Self::Binary => {
                let odds = (-margin.abs()).exp();
                let larger = 1.0 / (1.0 + odds);
                let smaller = odds * larger;
                let wrong = if (margin >= 0.0) == (label == 1.0) { smaller } else { larger };
                [wrong * (1.0 - 2.0 * label), (larger * smaller).max(MIN_HESSIAN)]
            }
            Self::Multiclass => {
                let p = (margin - normalizer).min(0.0).exp();
                [p - f32::from(label == output), (2.0 * p * (1.0 - p)).max(MIN_HESSIAN)]
            }
        }
    }

    /// Adds one row's loss. For multiclass, `margin` is that of the row's own class.
    pub(crate) fn tally_loss(
        self,
        tally: &mut LossTally,
        margin: f32,
        label: f32,
        weight: f32,
        normalizer: f32,
    ) {
        let loss = match self {
            Self::Squared => (margin - label).abs() * weight.sqrt(),
            Self::Binary => {
                let against = margin * (1.0 - 2.0 * label);
                weight * (against.max(0.0) + (-against.abs()).exp().ln_1p())
            }
            Self::Multiclass => weight * (normalizer - margin).max(0.0),
        };
        let mantissa = u64::from(mantissa_of(loss));
        let term = if self == Self::Squared { (mantissa * mantissa) >> 23 } else { mantissa };
        tally[exponent_of(loss) as usize] += (term * u64::from(LOSS_UNIT) + (1 << 22)) >> 23;
    }

    /// The loss in [`Objective::loss_name`].
    pub(crate) fn mean_loss(self, tally: &[u64], total_weight: f64) -> f64 {
        let power = if self == Self::Squared { 2 } else { 1 };
        let terms =
            (-127..).zip(tally).map(|(exponent, &sum)| sum as f64 * 2_f64.powi(exponent * power));
        let mean = terms.sum::<f64>() / f64::from(LOSS_UNIT) / total_weight;
        if self == Self::Squared { mean.sqrt() } else { mean }
    }

    /// Turns one row's margins into its prediction.
    pub(crate) fn link(self, margins: &mut [f32]) {
        match self {
            Self::Squared => {}
            Self::Binary => margins[0] = 1.0 / (1.0 + (-margins[0]).exp()),
            Self::Multiclass => {
                let normalizer = log_sum_exp(margins.iter().copied());
                margins.iter_mut().for_each(|margin| *margin = (*margin - normalizer).exp());
            }
        }
    }
}

/// The normaliser of a softmax.
pub(crate) fn log_sum_exp(margins: impl Iterator<Item = f32> + Clone) -> f32 {
    let highest = margins.clone().fold(f32::MIN, f32::max);
    highest + margins.map(|margin| (margin - highest).exp()).sum::<f32>().ln()
}

impl fmt::Display for Objective {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Squared => "squared",
            Self::Binary => "binary",
            Self::Multiclass => "multiclass",
        })
    }
}
