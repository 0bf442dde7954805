//! What a model is judged by. `shaders/boost/loss.wgsl` has the same formulas.

use std::fmt;
use std::str::FromStr;

use rayon::prelude::*;

use super::Objective;
use super::dataset::weight_of;
use super::objective::Link;
use super::quantize::{EXPONENTS, exponent_of, mantissa_of};
use crate::{Error, Result};

/// A measure of predictions against labels. All are weighted means over the rows, or over the queries.
///
/// As text it is its name in lower case, with any parameter after a colon: `ndcg:5`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum EvalMetric {
    /// The root of the mean squared error.
    Rmse,
    /// The mean absolute error.
    Mae,
    /// The pinball loss of this quantile.
    Pinball(f32),
    /// The pseudo-Huber loss that turns at this error.
    Huber(f32),
    /// The cross-entropy, with the natural logarithm.
    LogLoss,
    /// The Poisson deviance.
    Poisson,
    /// The gamma deviance.
    Gamma,
    /// The Tweedie deviance of this power.
    Tweedie(f32),
    /// The share of rows whose most probable class is right.
    Accuracy,
    /// The area under the ROC curve, for two classes.
    Auc,
    /// The normalised discounted gain of each query's first so many rows.
    Ndcg(u32),
}

/// A loss is tallied as a mantissa in units of one over this.
pub(crate) const LOSS_UNIT: u32 = 1 << 16;

/// Losses summed by exponent. The sums are integers, so no order of rows changes them.
pub(crate) type LossTally = [u64; EXPONENTS];

impl EvalMetric {
    /// Their places are their numbers in shaders.
    pub(crate) const NAMES: [&str; 11] = [
        "rmse", "mae", "pinball", "huber", "logloss", "poisson", "gamma", "tweedie", "accuracy",
        "auc", "ndcg",
    ];

    /// Its place in [`Self::NAMES`], and its parameter.
    pub(crate) fn parts(self) -> (u32, Option<f32>) {
        match self {
            Self::Rmse => (0, None),
            Self::Mae => (1, None),
            Self::Pinball(alpha) => (2, Some(alpha)),
            Self::Huber(delta) => (3, Some(delta)),
            Self::LogLoss => (4, None),
            Self::Poisson => (5, None),
            Self::Gamma => (6, None),
            Self::Tweedie(power) => (7, Some(power)),
            Self::Accuracy => (8, None),
            Self::Auc => (9, None),
            Self::Ndcg(rows) => (10, Some(rows as f32)),
        }
    }

    /// Whether a higher value is a better one.
    pub fn is_maximized(self) -> bool {
        matches!(self, Self::Accuracy | Self::Auc | Self::Ndcg(_))
    }

    /// Checks its parameter, and that it can judge what `objective` predicts.
    pub(crate) fn validate(self, objective: Objective) -> Result<()> {
        match self {
            Self::Pinball(alpha) => {
                Error::require(
                    alpha > 0.0 && alpha < 1.0,
                    "the quantile",
                    "between 0 and 1",
                    alpha,
                )?;
            }
            Self::Huber(delta) => {
                let valid = delta.is_normal() && delta > 0.0;
                Error::require(valid, "Huber's error", "finite and above 0", delta)?;
            }
            Self::Tweedie(power) => {
                Error::require(
                    power > 1.0 && power < 2.0,
                    "Tweedie's power",
                    "between 1 and 2",
                    power,
                )?;
            }
            Self::Ndcg(rows) => Error::require(rows > 0, "NDCG's cut-off", "at least 1", rows)?,
            _ => {}
        }
        let fits = match self {
            Self::LogLoss | Self::Accuracy => objective.has_classes(),
            Self::Auc => objective == Objective::Binary,
            Self::Poisson | Self::Gamma | Self::Tweedie(_) => objective.link() == Link::Exp,
            _ => objective != Objective::Multiclass,
        };
        Error::require(
            fits,
            "a metric",
            format_args!("one that suits the objective {objective}"),
            self,
        )
    }

    /// One row's term, for one output. That of [`Self::Rmse`] is the root, which cannot overflow.
    pub(crate) fn term(self, link: Link, margin: f32, label: f32) -> f32 {
        let mut prediction = [margin];
        link.apply(&mut prediction);
        let [prediction] = prediction;
        let error = prediction - label;
        let log_ratio = || label.max(f32::MIN_POSITIVE).ln() - margin;
        let term = match self {
            Self::Pinball(alpha) => (error * (1.0 - alpha)).max(-error * alpha),
            Self::Huber(delta) => {
                let scaled = (error / delta).abs().min(1e18);
                error.abs() * delta * (scaled / (1.0 + (1.0 + scaled * scaled).sqrt()))
            }
            Self::LogLoss => {
                let against = margin * (1.0 - 2.0 * label);
                against.max(0.0) + (-against.abs()).exp().ln_1p()
            }
            Self::Poisson => 2.0 * (label * log_ratio() + error),
            Self::Gamma => 2.0 * (label / prediction - 1.0 - log_ratio()),
            Self::Tweedie(power) => {
                let [low, high] = [1.0 - power, 2.0 - power];
                let best = if label > 0.0 { label.powf(high) / (low * high) } else { 0.0 };
                2.0 * (best - label * (low * margin).exp() / low + (high * margin).exp() / high)
            }
            Self::Accuracy => f32::from((margin > 0.0) == (label == 1.0)),
            _ => error.abs(),
        };
        if term < 0.0 { 0.0 } else { term }
    }

    pub(crate) fn tally(self, tally: &mut LossTally, term: f32, weight: f32) {
        let is_root = self == Self::Rmse;
        let loss =
            if weight == 0.0 { 0.0 } else { term * if is_root { weight.sqrt() } else { weight } };
        let mantissa = u64::from(mantissa_of(loss));
        let term = if is_root { (mantissa * mantissa) >> 23 } else { mantissa };
        tally[exponent_of(loss) as usize] += (term * u64::from(LOSS_UNIT) + (1 << 22)) >> 23;
    }

    pub(crate) fn mean(self, tally: &[u64], total_weight: f64) -> f64 {
        if tally[EXPONENTS - 1] > 0 {
            return f64::INFINITY;
        }
        let power = if self == Self::Rmse { 2 } else { 1 };
        let terms =
            (-127..).zip(tally).map(|(exponent, &sum)| sum as f64 * 2_f64.powi(exponent * power));
        let mean = terms.sum::<f64>() / f64::from(LOSS_UNIT) / total_weight;
        if self == Self::Rmse { mean.sqrt() } else { mean }
    }
}

/// The chance that a row of class 1 has a higher margin than one of class 0. A tie counts half.
pub(crate) fn auc(margins: &[f32], labels: &[f32], weights: Option<&[f32]>) -> f64 {
    // Adding zero turns -0.0 into 0.0.
    let mut rows: Vec<_> = margins.iter().map(|margin| margin + 0.0).zip(0..).collect();
    rows.par_sort_unstable_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
    let (mut below, mut area) = ([0.0; 2], 0.0);
    for ties in rows.chunk_by(|a, b| a.0 == b.0) {
        let mut here = [0.0; 2];
        for &(_, row) in ties {
            here[usize::from(labels[row] == 1.0)] += f64::from(weight_of(weights, row));
        }
        area += here[1] * (below[0] + here[0] / 2.0);
        below = [below[0] + here[0], below[1] + here[1]];
    }
    area / (below[0] * below[1])
}

impl fmt::Display for EvalMetric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (place, parameter) = self.parts();
        f.write_str(Self::NAMES[place as usize])?;
        parameter.map_or(Ok(()), |parameter| write!(f, ":{parameter}"))
    }
}

impl FromStr for EvalMetric {
    type Err = Error;

    /// Without a parameter, NDCG takes 10 rows, and the others have the default of their objective.
    fn from_str(text: &str) -> Result<Self> {
        let text = &*text.to_lowercase();
        let (name, parameter) = text.split_once(':').map_or((text, None), |it| (it.0, Some(it.1)));
        let plain = [
            Self::Rmse,
            Self::Mae,
            Self::LogLoss,
            Self::Poisson,
            Self::Gamma,
            Self::Accuracy,
            Self::Auc,
        ];
        let of_objective = |text: &str| text.parse().ok().map(Objective::metric);
        let metric = match name {
            "pinball" => of_objective(&text.replace(name, "quantile")),
            "huber" | "tweedie" => of_objective(text),
            "ndcg" => parameter.unwrap_or("10").parse().ok().map(Self::Ndcg),
            _ => plain.into_iter().find(|it| it.to_string() == text),
        };
        metric.ok_or_else(|| Error::Parameter {
            name: "a metric",
            expected: format!("one of {}", Self::NAMES.join(", ")),
            given: format!("{text:?}"),
        })
    }
}
