//! The metrics. All that the crate knows of one is in this file, and in its file under
//! `shaders/boost/metrics/`, which has the same term.

use std::fmt;
use std::str::FromStr;

use super::objective::{Link, Objective, Parameter, Task};
use super::quantize::{EXPONENTS, exponent_of, mantissa_of};
use crate::arithmetic::{Float, exp, float, log, log_of_one_plus};
use crate::device::gpu::shader::{ShaderFile, wgsl};
use crate::{Error, Result};

/// A measure of predictions against labels. All heed the weights. Over several targets each is the mean of theirs,
/// which for the two that are roots is taken under the root.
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
    /// The mean average precision of each query's first so many rows, or with 0 of all.
    Map(u32),
    /// The area under the curve of precision and recall, as the average precision.
    PrAuc,
    /// The F1 score of the second of two classes, or the mean of those of more.
    F1,
    /// The mean of each absolute error over its label's magnitude.
    Mape,
    /// The RMSE of the logarithms of one more than the labels and the predictions.
    Rmsle,
    /// The share of the labels' variance that the predictions explain.
    R2,
    /// The mean pinball loss of a model's several quantiles, before they are sorted.
    Pinballs,
    /// The negative log-likelihood of a survival objective. Cox's is a mean over the events.
    Survival,
}

/// A loss is tallied as a mantissa in units of one over this.
pub(crate) const LOSS_UNIT: u32 = 1 << 16;

/// Losses summed by exponent. The sums are integers, so no order of rows changes them.
pub(crate) type LossTally = [u64; EXPONENTS];

/// One metric, but for its formula.
pub(crate) struct MetricDefinition {
    pub name: &'static str,
    /// It defines `term` for `shaders/boost/loss.wgsl`. A metric that is no sum of terms has none.
    pub shader: Option<ShaderFile>,
    /// Whether it can judge what an objective predicts.
    suits: fn(Objective) -> bool,
    pub parameter: Option<Parameter>,
    is_maximized: bool,
}

impl EvalMetric {
    /// Every metric, with the default of any parameter.
    pub fn all() -> impl Iterator<Item = Self> {
        use EvalMetric::*;
        let (pinball, huber, tweedie, ndcg) = (Pinball(0.5), Huber(1.0), Tweedie(1.5), Ndcg(10));
        [Rmse, Mae, pinball, huber, LogLoss, Poisson, Gamma, tweedie, Accuracy, Auc, ndcg]
            .into_iter()
            .chain([Map(0), PrAuc, F1, Mape, Rmsle, R2, Pinballs, Survival])
    }

    /// `None` if it takes no parameter, or not this one.
    fn with_parameter(self, text: &str) -> Option<Self> {
        match self {
            Self::Pinball(_) => text.parse().ok().map(Self::Pinball),
            Self::Huber(_) => text.parse().ok().map(Self::Huber),
            Self::Tweedie(_) => text.parse().ok().map(Self::Tweedie),
            Self::Ndcg(_) => text.parse().ok().map(Self::Ndcg),
            Self::Rmse | Self::Mae | Self::LogLoss | Self::Poisson | Self::Gamma => None,
            Self::Map(_) => text.parse().ok().map(Self::Map),
            Self::Accuracy | Self::Auc | Self::PrAuc | Self::F1 | Self::Mape | Self::Rmsle => None,
            Self::R2 | Self::Pinballs | Self::Survival => None,
        }
    }

    pub(crate) fn definition(self) -> MetricDefinition {
        let loss = |name, shader, suits, parameter| MetricDefinition {
            name,
            shader: Some(shader),
            suits,
            parameter,
            is_maximized: false,
        };
        let score = |name, shader, suits, parameter| MetricDefinition {
            name,
            shader,
            suits,
            parameter,
            is_maximized: true,
        };
        let on_host = |name, suits| MetricDefinition {
            is_maximized: false,
            ..score(name, None, suits, None)
        };
        let one_output: fn(Objective) -> bool = |it| {
            ![Task::Classes, Task::Survival].contains(&it.definition().task)
                && it.link() != Link::Sorted
        };
        let two_classes: fn(Objective) -> bool = |it| it.link() == Link::Logistic;
        let positive: fn(Objective) -> bool =
            |it| it.link() == Link::Exp && it.definition().task == Task::Number;
        let classes: fn(Objective) -> bool =
            |it| [Link::Logistic, Link::Softmax].contains(&it.link());
        match self {
            Self::Rmse => loss("rmse", wgsl!("boost/metrics/error"), one_output, None),
            Self::Mae => loss("mae", wgsl!("boost/metrics/error"), one_output, None),
            Self::Pinball(alpha) => loss(
                "pinball",
                wgsl!("boost/metrics/pinball"),
                one_output,
                Parameter::of("ALPHA", alpha),
            ),
            Self::Huber(delta) => loss(
                "huber",
                wgsl!("boost/metrics/huber"),
                one_output,
                Parameter::of("DELTA", delta),
            ),
            Self::LogLoss => loss("logloss", wgsl!("boost/metrics/logloss"), classes, None),
            Self::Poisson => loss("poisson", wgsl!("boost/metrics/poisson"), positive, None),
            Self::Gamma => loss("gamma", wgsl!("boost/metrics/gamma"), positive, None),
            Self::Tweedie(power) => loss(
                "tweedie",
                wgsl!("boost/metrics/tweedie"),
                positive,
                Parameter::of("POWER", power),
            ),
            Self::Accuracy => {
                score("accuracy", Some(wgsl!("boost/metrics/accuracy")), classes, None)
            }
            Self::Auc => score("auc", None, two_classes, None),
            Self::Ndcg(rows) => score(
                "ndcg",
                Some(wgsl!("boost/metrics/ndcg")),
                one_output,
                Parameter::of("ROWS", rows as f32),
            ),
            Self::Map(rows) => {
                let value = (rows > 0).then_some(rows as f32);
                let parameter = Some(Parameter { placeholder: "ROWS", value });
                score("map", Some(wgsl!("boost/metrics/map")), one_output, parameter)
            }
            Self::PrAuc => score("pr-auc", None, two_classes, None),
            Self::F1 => score("f1", None, classes, None),
            Self::Mape => on_host("mape", one_output),
            Self::Rmsle => on_host("rmsle", one_output),
            Self::R2 => score("r2", None, one_output, None),
            Self::Pinballs => loss(
                "pinballs",
                wgsl!("boost/metrics/pinball"),
                |it| it == Objective::Quantiles,
                None,
            ),
            Self::Survival => on_host("survival", |it| it.definition().task == Task::Survival),
        }
    }

    /// Whether a higher value is a better one.
    pub fn is_maximized(self) -> bool {
        self.definition().is_maximized
    }

    /// Its name for a help text, with a word in place of any parameter: `ndcg:ROWS`.
    pub fn usage(self) -> String {
        let MetricDefinition { name, parameter, .. } = self.definition();
        parameter.map_or(name.into(), |it| format!("{name}:{}", it.placeholder))
    }

    /// Whether it is a sum over rows or queries, which a back end can tally.
    pub(crate) fn is_a_sum(self) -> bool {
        self.definition().shader.is_some()
    }

    /// Whether its terms are those of queries.
    pub(crate) fn needs_queries(self) -> bool {
        matches!(self, Self::Ndcg(_) | Self::Map(_))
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
            Self::Rmse | Self::Mae | Self::LogLoss | Self::Poisson | Self::Gamma => {}
            Self::Accuracy | Self::Auc | Self::Map(_) | Self::PrAuc | Self::F1 | Self::Mape => {}
            Self::Rmsle | Self::R2 | Self::Pinballs | Self::Survival => {}
        }
        let fits = (self.definition().suits)(objective);
        Error::require(
            fits,
            "a metric",
            format_args!("one that suits the objective {objective}"),
            self,
        )
    }

    /// One row's term, for one output. That of [`Self::Rmse`] is the root, which cannot overflow.
    #[inline]
    pub(crate) fn term(self, link: Link, margin: f32, label: f32) -> f32 {
        let (margin, label, one) = (float(margin), float(label), Float::ONE);
        let predicted = || {
            let mut prediction = [margin.get()];
            link.apply(&mut prediction);
            float(prediction[0])
        };
        let error = || predicted() - label;
        let log_ratio = |margin: Float| log(label.at_least(3e-38)) - margin;
        let term = match self {
            Self::Pinball(alpha) => (error() * (one - alpha)).at_least((-error() * alpha).get()),
            Self::Huber(delta) => {
                let scaled = (error().abs() / delta).at_most(1e18);
                error().abs() * (scaled / ((scaled * scaled + 1.0).root() + 1.0) * delta)
            }
            Self::LogLoss => {
                margin.at_least(0.0) - margin * label + log_of_one_plus(exp(-margin.abs()))
            }
            Self::Poisson => (label * log_ratio(margin) + error()) * 2.0,
            Self::Gamma => (label / predicted() - 1.0 - log_ratio(margin)) * 2.0,
            Self::Tweedie(power) => {
                let [low, high] = [one - power, float(2.0) - power];
                let best = exp(high * log_ratio(Float::ZERO)) / (low * high);
                let best = if label > Float::ZERO { best } else { Float::ZERO };
                (best - label * exp(low * margin) / low + exp(high * margin) / high) * 2.0
            }
            Self::Accuracy => float(f32::from((margin > Float::ZERO) == (label > float(0.5)))),
            Self::Rmse | Self::Mae => error().abs(),
            _ => unreachable!("{self} is not tallied row by row"),
        };
        term.get()
    }

    /// Rounding can leave a term below 0, which counts as 0.
    #[inline]
    pub(crate) fn tally(self, tally: &mut LossTally, term: f32, weight: f32) {
        let (is_root, weight) = (self == Self::Rmse, float(weight));
        let is_nothing = weight == Float::ZERO || (term < 0.0 && term.is_finite());
        let loss = if is_nothing {
            0.0
        } else {
            (if is_root { weight.root() } else { weight } * term).get()
        };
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

impl fmt::Display for EvalMetric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let MetricDefinition { name, parameter, .. } = self.definition();
        f.write_str(name)?;
        parameter.and_then(|it| it.value).map_or(Ok(()), |value| write!(f, ":{value}"))
    }
}

impl FromStr for EvalMetric {
    type Err = Error;

    /// Without a parameter, NDCG takes 10 rows, and the others have the default of their objective.
    fn from_str(text: &str) -> Result<Self> {
        let text = &*text.to_lowercase();
        let (name, parameter) = text.split_once(':').map_or((text, None), |it| (it.0, Some(it.1)));
        let named = Self::all().find(|it| it.definition().name == name);
        let metric = parameter.map_or(named, |value| named?.with_parameter(value));
        let names = Vec::from_iter(Self::all().map(|it| it.definition().name));
        metric.ok_or_else(|| Error::Parameter {
            name: "a metric",
            expected: format!("one of {}", names.join(", ")),
            given: format!("{text:?}"),
        })
    }
}
