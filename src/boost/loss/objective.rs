//! The objectives. All that the crate knows of one is in this file, and in its file under
//! `shaders/boost/objectives/`, which has the same derivatives.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::metric::EvalMetric;
use crate::arithmetic::{Float, exp, float};
use crate::data::single;
use crate::device::gpu::shader::{ShaderFile, wgsl};
use crate::{Error, Result};

/// What a model predicts, and the loss that training lowers.
///
/// As text it is its name in lower case, with any parameter after a colon: `quantile:0.9`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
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
    /// The same, where every pair of unequal relevance counts alike.
    RankPairs,
    /// The same, on the mean average precision. Any relevance above 0 is relevant.
    RankMap,
    /// A probability, by logistic loss, from labels between 0 and 1. With several targets it is multi-label.
    Logistic,
    /// Several quantiles that never cross. [`Booster::quantiles`](crate::Booster::quantiles) names them.
    Quantiles,
    /// A hazard ratio, by Cox's partial likelihood. The target is a time, which is negative if it is
    /// censored; or there are two, a time and whether its event was seen.
    Cox,
    /// A time until an event, whose logarithm has normal errors of this scale. The target is as for
    /// [`Self::Cox`] if there is one. Two are a lower and an upper bound, which may be missing or infinite.
    Aft(f32),
    /// The same with logistic errors.
    AftLogistic(f32),
    /// The same with errors of the least extreme value, which makes times of Weibull's distribution.
    AftExtreme(f32),
}

/// How margins become predictions.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Link {
    Identity,
    Logistic,
    Exp,
    Softmax,
    /// The margins in ascending order.
    Sorted,
}

/// What the labels are.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Task {
    Number,
    /// One output serves both.
    TwoClasses,
    /// Each has an output.
    Classes,
    /// Relevances within queries.
    Ranking,
    /// Times, some of which are censored. The host finds the derivatives.
    Survival,
}

/// The numbers that a label may be.
#[derive(Clone, Copy)]
pub(crate) enum LabelRange {
    Any,
    NotNegative,
    Positive,
    Probability,
}

/// The constant that the margins start from.
#[derive(Clone, Copy)]
pub(crate) enum Start {
    /// The margin whose prediction is the mean label, or each class's share.
    Mean,
    Quantile(f32),
    Zero,
}

/// The number that an objective or a metric takes after a colon.
#[derive(Clone, Copy)]
pub(crate) struct Parameter {
    /// What stands for it in a help text.
    pub placeholder: &'static str,
    /// `None` until a job has taken it from the labels.
    pub value: Option<f32>,
}

impl Parameter {
    pub(super) fn of(placeholder: &'static str, value: f32) -> Option<Self> {
        Some(Self { placeholder, value: Some(value) })
    }
}

/// An objective in XGBoost's model files.
#[derive(Clone, Copy)]
pub(crate) struct XgboostName {
    /// An export has the first, and an import may have any.
    pub names: &'static [&'static str],
    /// The object that has its parameters, and there the key of ours, or of the number of classes.
    pub group: &'static str,
    pub key: &'static str,
    /// The other parameters that an export must state.
    pub fixed: &'static [(&'static str, &'static str)],
}

/// One objective, but for its formulas.
pub(crate) struct Definition {
    pub name: &'static str,
    /// It defines `derivatives` for `shaders/boost/gradients.wgsl`.
    pub shader: ShaderFile,
    pub link: Link,
    pub metric: EvalMetric,
    /// `None` refuses an export.
    pub xgboost: Option<XgboostName>,
    pub parameter: Option<Parameter>,
    pub task: Task,
    pub labels: LabelRange,
    pub start: Start,
    /// The quantile of its residuals that a leaf takes, in place of a Newton step.
    pub leaf_quantile: Option<f32>,
    /// The default limit on a leaf's value, or 0 for none.
    pub max_step: f32,
    /// Whether every row's hessian is 1, so that a sum of hessians counts rows.
    pub has_unit_hessians: bool,
}

/// Each class costs a tree a round. More than this is taken for a mistaken target.
pub(crate) const MAX_CLASSES: usize = 1000;
/// Keeps a leaf's denominator positive where a class is certain.
pub(crate) const MIN_HESSIAN: f32 = 1e-16;
/// Poisson's hessian is too small by far where a count is well above its prediction. This factor,
/// e^0.7, is the one that XGBoost and LightGBM use against overshooting.
pub(crate) const POISSON_CAUTION: f32 = 2.013_752_7;
/// For derivatives that an earlier step has left in the gradients' buffer.
pub(crate) const GIVEN_DERIVATIVES: ShaderFile = wgsl!("boost/objectives/given");

impl Objective {
    /// Every objective, with the default of any parameter.
    pub fn all() -> impl Iterator<Item = Self> {
        use Objective::*;
        let (quantile, tweedie) = (Quantile(0.5), Tweedie(1.5));
        [Squared, Binary, Multiclass, Mae, quantile, ScaledHuber, Poisson, Gamma, tweedie, Rank]
            .into_iter()
            .chain([RankPairs, RankMap, Logistic, Quantiles, Cox])
            .chain([Aft(1.0), AftLogistic(1.0), AftExtreme(1.0)])
    }

    /// `None` if it takes no parameter.
    pub(crate) fn with_parameter(self, value: f32) -> Option<Self> {
        match self {
            Self::Quantile(_) => Some(Self::Quantile(value)),
            Self::Huber(_) | Self::ScaledHuber => Some(Self::Huber(value)),
            Self::Tweedie(_) => Some(Self::Tweedie(value)),
            Self::Squared | Self::Binary | Self::Multiclass | Self::Mae => None,
            Self::Aft(_) => Some(Self::Aft(value)),
            Self::AftLogistic(_) => Some(Self::AftLogistic(value)),
            Self::AftExtreme(_) => Some(Self::AftExtreme(value)),
            Self::Poisson | Self::Gamma | Self::Rank | Self::RankPairs | Self::RankMap => None,
            Self::Logistic | Self::Quantiles | Self::Cox => None,
        }
    }

    pub(crate) fn definition(self) -> Definition {
        let usual = |name, shader, link, metric, xgboost| Definition {
            name,
            shader,
            link,
            metric,
            xgboost,
            parameter: None,
            task: Task::Number,
            labels: LabelRange::Any,
            start: Start::Mean,
            leaf_quantile: None,
            max_step: 0.0,
            has_unit_hessians: false,
        };
        let xgboost = |names, group, key, fixed| Some(XgboostName { names, group, key, fixed });
        let unscaled = |names| xgboost(names, "reg_loss_param", "", &[("scale_pos_weight", "1")]);
        let by_quantile = |alpha, rest| Definition {
            start: Start::Quantile(alpha),
            leaf_quantile: Some(alpha),
            has_unit_hessians: true,
            ..rest
        };
        let huber = |delta: Option<f32>| {
            let theirs =
                xgboost(&["reg:pseudohubererror"], "pseudo_huber_param", "huber_slope", &[]);
            let metric = EvalMetric::Huber(delta.unwrap_or(1.0));
            Definition {
                parameter: Some(Parameter { placeholder: "DELTA", value: delta }),
                start: Start::Quantile(0.5),
                ..usual("huber", wgsl!("boost/objectives/huber"), Link::Identity, metric, theirs)
            }
        };
        let ranking = |name, names, metric| {
            let fixed = &[("lambdarank_pair_method", "topk"), ("lambdarank_unbiased", "0")];
            let theirs = xgboost(names, "lambdarank_param", "", fixed);
            let rest = usual(name, GIVEN_DERIVATIVES, Link::Identity, metric, theirs);
            Definition { task: Task::Ranking, start: Start::Zero, ..rest }
        };
        let survival = |name, theirs| Definition {
            task: Task::Survival,
            // Far from its time a row has a gradient but hardly a hessian.
            max_step: 3.0,
            ..usual(name, GIVEN_DERIVATIVES, Link::Exp, EvalMetric::Survival, theirs)
        };
        let aft = |name, scale, fixed| Definition {
            parameter: Parameter::of("SCALE", scale),
            ..survival(
                name,
                xgboost(&["survival:aft"], "aft_loss_param", "aft_loss_distribution_scale", fixed),
            )
        };
        match self {
            Self::Squared => {
                let (shader, theirs) = (
                    wgsl!("boost/objectives/squared"),
                    unscaled(&["reg:squarederror", "reg:linear"]),
                );
                Definition {
                    has_unit_hessians: true,
                    ..usual("squared", shader, Link::Identity, EvalMetric::Rmse, theirs)
                }
            }
            Self::Binary => {
                let (shader, theirs) = (
                    wgsl!("boost/objectives/binary"),
                    unscaled(&["binary:logistic", "reg:logistic"]),
                );
                Definition {
                    task: Task::TwoClasses,
                    ..usual("binary", shader, Link::Logistic, EvalMetric::LogLoss, theirs)
                }
            }
            Self::Multiclass => {
                let (shader, names) =
                    (wgsl!("boost/objectives/multiclass"), &["multi:softprob", "multi:softmax"]);
                let theirs = xgboost(names, "softmax_multiclass_param", "num_class", &[]);
                Definition {
                    task: Task::Classes,
                    ..usual("multiclass", shader, Link::Softmax, EvalMetric::LogLoss, theirs)
                }
            }
            Self::Mae => {
                let (shader, theirs) =
                    (wgsl!("boost/objectives/mae"), xgboost(&["reg:absoluteerror"], "", "", &[]));
                by_quantile(0.5, usual("mae", shader, Link::Identity, EvalMetric::Mae, theirs))
            }
            Self::Quantile(alpha) => {
                let (shader, metric) =
                    (wgsl!("boost/objectives/quantile"), EvalMetric::Pinball(alpha));
                let theirs =
                    xgboost(&["reg:quantileerror"], "quantile_loss_param", "quantile_alpha", &[]);
                Definition {
                    parameter: Parameter::of("ALPHA", alpha),
                    ..by_quantile(alpha, usual("quantile", shader, Link::Identity, metric, theirs))
                }
            }
            Self::Huber(delta) => huber(Some(delta)),
            Self::ScaledHuber => huber(None),
            Self::Poisson => {
                let (shader, fixed) =
                    (wgsl!("boost/objectives/poisson"), &[("max_delta_step", "0.7")]);
                let theirs = xgboost(&["count:poisson"], "poisson_regression_param", "", fixed);
                Definition {
                    labels: LabelRange::NotNegative,
                    // Without a limit, a leaf of a few large counts overshoots by far.
                    max_step: 0.7,
                    ..usual("poisson", shader, Link::Exp, EvalMetric::Poisson, theirs)
                }
            }
            Self::Gamma => {
                let (shader, theirs) = (wgsl!("boost/objectives/gamma"), unscaled(&["reg:gamma"]));
                Definition {
                    labels: LabelRange::Positive,
                    ..usual("gamma", shader, Link::Exp, EvalMetric::Gamma, theirs)
                }
            }
            Self::Tweedie(power) => {
                let (shader, key) = (wgsl!("boost/objectives/tweedie"), "tweedie_variance_power");
                let theirs = xgboost(&["reg:tweedie"], "tweedie_regression_param", key, &[]);
                Definition {
                    parameter: Parameter::of("POWER", power),
                    labels: LabelRange::NotNegative,
                    ..usual("tweedie", shader, Link::Exp, EvalMetric::Tweedie(power), theirs)
                }
            }
            Self::Rank => ranking("rank", &["rank:ndcg"], EvalMetric::Ndcg(10)),
            Self::RankPairs => ranking("rank-pairs", &["rank:pairwise"], EvalMetric::Ndcg(10)),
            Self::RankMap => ranking("rank-map", &["rank:map"], EvalMetric::Map(0)),
            Self::Logistic => Definition {
                name: "logistic",
                xgboost: unscaled(&["reg:logistic"]),
                task: Task::Number,
                labels: LabelRange::Probability,
                ..Self::Binary.definition()
            },
            // A job has a quantile for each output in place of this one.
            Self::Quantiles => Definition {
                name: "quantiles",
                link: Link::Sorted,
                metric: EvalMetric::Pinballs,
                xgboost: None,
                parameter: None,
                ..Self::Quantile(0.5).definition()
            },
            Self::Cox => Definition {
                start: Start::Zero,
                ..survival("cox", xgboost(&["survival:cox"], "", "", &[]))
            },
            Self::Aft(scale) => aft("aft", scale, &[("aft_loss_distribution", "normal")]),
            Self::AftLogistic(scale) => {
                aft("aft-logistic", scale, &[("aft_loss_distribution", "logistic")])
            }
            Self::AftExtreme(scale) => {
                aft("aft-extreme", scale, &[("aft_loss_distribution", "extreme")])
            }
        }
    }

    /// The hessian of an ordinary row of weight 1, which is the default of L2. The labels have this
    /// `spread`, and a tenth of the positive ones are below `small`.
    pub(crate) fn ordinary_hessian(self, spread: f64, small: f64) -> f64 {
        let small = if small > 0.0 { small } else { 1.0 };
        match self {
            Self::Poisson => small,
            Self::Tweedie(power) => libm::pow(small, 2.0 - f64::from(power)),
            Self::Huber(delta) => (f64::from(delta) / f64::from(single(spread))).min(1.0),
            Self::Squared | Self::Binary | Self::Multiclass | Self::Mae | Self::Quantile(_) => 1.0,
            Self::ScaledHuber | Self::Gamma | Self::Rank | Self::RankPairs | Self::RankMap => 1.0,
            Self::Logistic | Self::Quantiles | Self::Cox => 1.0,
            Self::Aft(_) | Self::AftLogistic(_) | Self::AftExtreme(_) => 1.0,
        }
    }

    /// The metric that goes with it, which [`crate::Progress::loss`] measures.
    pub fn metric(self) -> EvalMetric {
        self.definition().metric
    }

    /// Whether it predicts classes.
    pub fn has_classes(self) -> bool {
        matches!(self.definition().task, Task::TwoClasses | Task::Classes)
    }

    /// Whether it orders the rows of queries.
    pub fn is_ranking(self) -> bool {
        self.definition().task == Task::Ranking
    }

    /// Its name for a help text, with a word in place of any parameter: `quantile:ALPHA`.
    pub fn usage(self) -> String {
        let Definition { name, parameter, .. } = self.definition();
        parameter.map_or(name.into(), |it| format!("{name}:{}", it.placeholder))
    }

    pub(crate) fn link(self) -> Link {
        self.definition().link
    }

    /// The gradient and hessian for one output of `outputs`. `rank.rs` and `survival.rs` have those of their objectives.
    #[inline(always)]
    pub(crate) fn derivatives(
        self,
        margin: f32,
        label: f32,
        [output, outputs]: [f32; 2],
        normalizer: f32,
    ) -> [f32; 2] {
        const ELSEWHERE: &str = "an earlier step gives these derivatives";
        let (margin, label, one) = (float(margin), float(label), Float::ONE);
        let by_side = |above, below| {
            if margin > label {
                above
            } else if margin < label {
                below
            } else {
                Float::ZERO
            }
        };
        let [gradient, hessian] = match self {
            Self::Squared => [margin - label, one],
            Self::Binary | Self::Logistic => {
                let odds = exp(-margin.abs());
                let larger = one / (odds + 1.0);
                let smaller = odds * larger;
                let [p, q] =
                    if margin >= Float::ZERO { [larger, smaller] } else { [smaller, larger] };
                [(one - label) * p - label * q, (larger * smaller).at_least(MIN_HESSIAN)]
            }
            Self::Multiclass => {
                // Friedman's factor (2001), since all the outputs move at once.
                let factor = float(outputs) / (outputs - 1.0);
                let p = exp((margin - normalizer).at_most(0.0));
                [
                    p - f32::from(label.get() == output),
                    (factor * p * (one - p)).at_least(MIN_HESSIAN),
                ]
            }
            Self::Mae => [by_side(one, -one), one],
            Self::Quantile(alpha) => [by_side(one - alpha, -float(alpha)), one],
            Self::Huber(delta) => {
                // The curvature of the parabola that bounds the loss. The true one vanishes far
                // from the label, where a Newton step would overshoot without end.
                let scaled = ((margin - label) / delta).at_least(-1e18).at_most(1e18);
                let hessian = one / (scaled * scaled + 1.0).root();
                [scaled * hessian * delta, hessian]
            }
            Self::ScaledHuber | Self::Quantiles => unreachable!("a job settles the parameter"),
            Self::Rank | Self::RankPairs | Self::RankMap | Self::Cox => unreachable!("{ELSEWHERE}"),
            Self::Aft(_) | Self::AftLogistic(_) | Self::AftExtreme(_) => {
                unreachable!("{ELSEWHERE}")
            }
            Self::Poisson => [exp(margin) - label, exp(margin) * POISSON_CAUTION],
            Self::Gamma => {
                // Below 1 the hessian would let a leaf of small labels step too far down.
                let ratio = label * exp(-margin);
                [one - ratio, (ratio + 1.0) * 0.5]
            }
            Self::Tweedie(power) => {
                let [low, high] = [one - power, float(2.0) - power];
                let [pull, push] = [label * exp(low * margin), exp(high * margin)];
                [push - pull, high * push - low * pull]
            }
        };
        [gradient.get(), hessian.get()]
    }
}

impl Link {
    /// Turns one row's margins into its prediction.
    #[inline]
    pub fn apply(self, margins: &mut [f32]) {
        match self {
            Self::Identity => {}
            Self::Logistic => margins.iter_mut().for_each(|it| {
                let (margin, odds) = (float(*it), exp(-float(*it).abs()));
                *it = (if margin >= Float::ZERO { Float::ONE } else { odds } / (odds + 1.0)).get();
            }),
            Self::Exp => margins.iter_mut().for_each(|it| *it = exp(float(*it)).get()),
            Self::Sorted => margins.sort_unstable_by(f32::total_cmp),
            Self::Softmax => {
                let highest = margins.iter().copied().fold(f32::MIN, f32::max);
                margins.iter_mut().for_each(|it| *it = exp(float(*it) - highest).get());
                let sum = margins.iter().fold(Float::ZERO, |sum, &it| sum + it);
                margins.iter_mut().for_each(|it| *it = (float(*it) / sum).get());
            }
        }
    }
}

impl fmt::Display for Objective {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Definition { name, parameter, .. } = self.definition();
        f.write_str(name)?;
        parameter.and_then(|it| it.value).map_or(Ok(()), |value| write!(f, ":{value}"))
    }
}

impl FromStr for Objective {
    type Err = Error;

    /// Without a parameter, the quantile is 0.5 and Tweedie's power 1.5.
    fn from_str(text: &str) -> Result<Self> {
        let text = &*text.to_lowercase();
        let (name, parameter) = text.split_once(':').map_or((text, None), |it| (it.0, Some(it.1)));
        let named = Self::all().find(|it| it.definition().name == name);
        let objective = parameter.map_or(named, |value| named?.with_parameter(value.parse().ok()?));
        let names = Vec::from_iter(Self::all().map(|it| it.definition().name));
        objective.ok_or_else(|| Error::Parameter {
            name: "the objective",
            expected: format!("one of {}", names.join(", ")),
            given: format!("{text:?}"),
        })
    }
}
