//! The losses, with their derivatives and links. `shaders/boost/gradients.wgsl` has the same formulas.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::EvalMetric;
use crate::vectors::exp;
use crate::{Error, Result};

/// What a model predicts, and the loss that training lowers.
///
/// As text it is its name in lower case, with any parameter after a colon: `quantile:0.9`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Objective {
    /// A number, by squared error.
    Squared,
    /// One of two classes, by logistic loss.
    Binary,
    /// One of several classes, by softmax cross-entropy.
    Multiclass,
    /// The median, by absolute error. A leaf is the exact median of its residuals.
    Mae,
    /// This quantile, between 0 and 1, by pinball loss. A leaf is that quantile of its residuals.
    Quantile(f32),
    /// A number, by pseudo-Huber loss, which turns from squared to absolute at about this error.
    Huber(f32),
    /// The same, turning at the spread of the training labels: their standard deviation, as far as
    /// the median distance from their median tells it. The model has that number. As text it is `huber`.
    ScaledHuber,
    /// A count or a rate, on a log scale.
    Poisson,
    /// A positive amount, on a log scale.
    Gamma,
    /// An amount that is often zero, on a log scale, with this variance power between 1 and 2.
    Tweedie(f32),
    /// A score that orders the rows of a query, by LambdaRank on NDCG.
    Rank,
}

/// How margins become predictions.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Link {
    Identity,
    Logistic,
    Exp,
    Softmax,
}

/// Keeps a leaf's denominator positive where a class is certain.
pub(crate) const MIN_HESSIAN: f32 = 1e-16;
/// Poisson's hessian is too small by far where a count is well above its prediction. This factor,
/// e^0.7, is the one that XGBoost and LightGBM use against overshooting.
pub(crate) const POISSON_CAUTION: f32 = 2.013_752_7;

impl Objective {
    /// Their places are their numbers in shaders.
    pub(crate) const NAMES: [&str; 10] = [
        "squared",
        "binary",
        "multiclass",
        "mae",
        "quantile",
        "huber",
        "poisson",
        "gamma",
        "tweedie",
        "rank",
    ];

    /// Its place in [`Self::NAMES`], and its parameter.
    pub(crate) fn parts(self) -> (u32, Option<f32>) {
        match self {
            Self::Squared => (0, None),
            Self::Binary => (1, None),
            Self::Multiclass => (2, None),
            Self::Mae => (3, None),
            Self::Quantile(alpha) => (4, Some(alpha)),
            Self::Huber(delta) => (5, Some(delta)),
            Self::ScaledHuber => (5, None),
            Self::Poisson => (6, None),
            Self::Gamma => (7, None),
            Self::Tweedie(power) => (8, Some(power)),
            Self::Rank => (9, None),
        }
    }

    /// The metric that goes with it, which [`crate::Progress::loss`] measures.
    pub fn metric(self) -> EvalMetric {
        match self {
            Self::Squared => EvalMetric::Rmse,
            Self::Binary | Self::Multiclass => EvalMetric::LogLoss,
            Self::Mae => EvalMetric::Mae,
            Self::Quantile(alpha) => EvalMetric::Pinball(alpha),
            Self::Huber(delta) => EvalMetric::Huber(delta),
            Self::ScaledHuber => EvalMetric::Huber(1.0),
            Self::Poisson => EvalMetric::Poisson,
            Self::Gamma => EvalMetric::Gamma,
            Self::Tweedie(power) => EvalMetric::Tweedie(power),
            Self::Rank => EvalMetric::Ndcg(10),
        }
    }

    /// Whether it predicts classes.
    pub fn has_classes(self) -> bool {
        matches!(self, Self::Binary | Self::Multiclass)
    }

    /// The quantile that its leaves take, if they take one.
    pub(crate) fn quantile(self) -> Option<f32> {
        match self {
            Self::Mae => Some(0.5),
            Self::Quantile(alpha) => Some(alpha),
            _ => None,
        }
    }

    pub(crate) fn link(self) -> Link {
        match self {
            Self::Binary => Link::Logistic,
            Self::Multiclass => Link::Softmax,
            Self::Poisson | Self::Gamma | Self::Tweedie(_) => Link::Exp,
            _ => Link::Identity,
        }
    }

    /// The gradient and hessian for one output of `outputs`. Ranking has none for a row alone.
    #[inline(always)]
    pub(crate) fn derivatives(
        self,
        margin: f32,
        label: f32,
        [output, outputs]: [f32; 2],
        normalizer: f32,
    ) -> [f32; 2] {
        let (above, below) = (f32::from(margin > label), f32::from(margin < label));
        match self {
            Self::Squared | Self::Rank => [margin - label, 1.0],
            Self::Binary => {
                let odds = exp(-margin.abs());
                let larger = 1.0 / (1.0 + odds);
                let smaller = odds * larger;
                let wrong = if (margin >= 0.0) == (label == 1.0) { smaller } else { larger };
                [wrong * (1.0 - 2.0 * label), (larger * smaller).max(MIN_HESSIAN)]
            }
            Self::Multiclass => {
                // Friedman's factor (2001), since all the outputs move at once.
                let (p, factor) = (exp((margin - normalizer).min(0.0)), outputs / (outputs - 1.0));
                [p - f32::from(label == output), (factor * p * (1.0 - p)).max(MIN_HESSIAN)]
            }
            Self::Mae => [above - below, 1.0],
            Self::Quantile(alpha) => [above * (1.0 - alpha) - below * alpha, 1.0],
            Self::Huber(delta) => {
                // The curvature of the parabola that bounds the loss. The true one vanishes far
                // from the label, where a Newton step would overshoot without end.
                let scaled = ((margin - label) / delta).clamp(-1e18, 1e18);
                let hessian = 1.0 / (1.0 + scaled * scaled).sqrt();
                [scaled * hessian * delta, hessian]
            }
            Self::ScaledHuber => unreachable!("a run settles the error before it has a job"),
            Self::Poisson => [exp(margin) - label, exp(margin) * POISSON_CAUTION],
            Self::Gamma => {
                // Below 1 the hessian would let a leaf of small labels step too far down.
                let ratio = label * exp(-margin);
                [1.0 - ratio, (1.0 + ratio) / 2.0]
            }
            Self::Tweedie(power) => {
                let [low, high] = [1.0 - power, 2.0 - power];
                let [pull, push] = [label * exp(low * margin), exp(high * margin)];
                [push - pull, high * push - low * pull]
            }
        }
    }
}

impl Link {
    /// Turns one row's margins into its prediction.
    pub fn apply(self, margins: &mut [f32]) {
        match self {
            Self::Identity => {}
            Self::Logistic => margins[0] = 1.0 / (1.0 + (-margins[0]).exp()),
            Self::Exp => margins[0] = margins[0].exp(),
            Self::Softmax => {
                let normalizer = log_sum_exp(margins.iter().copied());
                margins.iter_mut().for_each(|margin| *margin = (*margin - normalizer).exp());
            }
        }
    }
}

/// The normaliser of a softmax.
fn log_sum_exp(margins: impl Iterator<Item = f32> + Clone) -> f32 {
    let highest = margins.clone().fold(f32::MIN, f32::max);
    highest + margins.map(|margin| (margin - highest).exp()).sum::<f32>().ln()
}

impl fmt::Display for Objective {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (place, parameter) = self.parts();
        f.write_str(Self::NAMES[place as usize])?;
        parameter.map_or(Ok(()), |parameter| write!(f, ":{parameter}"))
    }
}

impl FromStr for Objective {
    type Err = Error;

    /// Without a parameter, the quantile is 0.5 and Tweedie's power 1.5.
    fn from_str(text: &str) -> Result<Self> {
        let text = &*text.to_lowercase();
        let (name, parameter) = text.split_once(':').map_or((text, None), |it| (it.0, Some(it.1)));
        let or = |default| parameter.map_or(Some(default), |text| text.parse().ok());
        let plain = [
            Self::Squared,
            Self::Binary,
            Self::Multiclass,
            Self::Mae,
            Self::Poisson,
            Self::Gamma,
            Self::Rank,
        ];
        let objective = match name {
            "quantile" => or(0.5).map(Self::Quantile),
            "huber" if parameter.is_none() => Some(Self::ScaledHuber),
            "huber" => or(1.0).map(Self::Huber),
            "tweedie" => or(1.5).map(Self::Tweedie),
            _ => plain.into_iter().find(|it| it.to_string() == text),
        };
        objective.ok_or_else(|| Error::Parameter {
            name: "the objective",
            expected: format!("one of {}", Self::NAMES.join(", ")),
            given: format!("{text:?}"),
        })
    }
}
