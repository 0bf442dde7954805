//! What a model records of how it was trained.

use serde::{Deserialize, Serialize};

use crate::boost::loss::objective::{Link, MAX_CLASSES, Objective};
use crate::boost::loss::quantize::FULL_BITS;
use crate::boost::loss::survival::Aft;
use crate::{Error, Result};

/// The deepest tree that a model can hold.
pub(crate) const MAX_DEPTH: u32 = 64;
/// Without a leaf limit, a level can have twice the nodes of the one above.
const MAX_FULL_DEPTH: u32 = 16;
const MAX_LEAVES: u32 = 1 << MAX_FULL_DEPTH;
/// A search adds up 256 counts that are cut off here.
const MAX_MIN_ROWS: u32 = 1 << 23;
/// With more bits, a shared counter would have to be emptied so often that nothing is gained.
const MAX_FEW_BITS: u32 = 6;

/// The way in which a prediction may move as a feature rises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Monotone {
    /// It never falls.
    Increasing,
    /// It never rises.
    Decreasing,
}

/// [`crate::Booster`] describes the fields.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub objective: Objective,
    pub rounds: u32,
    pub depth: Option<u32>,
    pub leaves: Option<u32>,
    pub learning_rate: f32,
    pub l1: f32,
    pub l2: Option<f32>,
    pub min_child_weight: Option<f32>,
    pub min_rows: u32,
    pub min_gain: f32,
    pub max_step: Option<f32>,
    pub monotone: Vec<(String, Monotone)>,
    pub interactions: Vec<Vec<String>>,
    pub subsample: f32,
    pub sample_by_gradient: bool,
    pub bagging_temperature: f32,
    pub columns_by_tree: f32,
    pub columns_by_node: f32,
    pub gradient_bits: u32,
    pub class_weights: Vec<(String, f32)>,
    pub balance_classes: bool,
    pub combinations: u32,
    pub words: u32,
    pub seed: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub quantiles: Vec<f32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vector_leaves: Option<bool>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub symmetric: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub columns_by_level: Option<f32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drop_rate: Option<f32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drop_skip: Option<f32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base_score: Option<f64>,
}

impl Settings {
    pub fn new(objective: Objective) -> Self {
        Self {
            objective,
            rounds: 100,
            depth: None,
            leaves: None,
            learning_rate: 0.1,
            l1: 0.0,
            l2: None,
            min_child_weight: None,
            min_rows: 1,
            min_gain: 0.0,
            max_step: None,
            monotone: Vec::new(),
            interactions: Vec::new(),
            subsample: 1.0,
            sample_by_gradient: false,
            bagging_temperature: 0.0,
            columns_by_tree: 1.0,
            columns_by_node: 1.0,
            gradient_bits: FULL_BITS,
            class_weights: Vec::new(),
            balance_classes: false,
            combinations: 4,
            words: 32,
            seed: 0,
            quantiles: Vec::new(),
            vector_leaves: None,
            symmetric: false,
            columns_by_level: None,
            drop_rate: None,
            drop_skip: None,
            base_score: None,
        }
    }

    /// The objective of one output.
    pub fn objective_of(&self, output: usize) -> Objective {
        self.quantiles.get(output).map_or(self.objective, |&alpha| Objective::Quantile(alpha))
    }

    /// The objective as text, with any quantiles.
    pub fn describe_objective(&self) -> String {
        match Vec::from_iter(self.quantiles.iter().map(f32::to_string)).join(",") {
            list if list.is_empty() => self.objective.to_string(),
            list => format!("quantile:{list}"),
        }
    }

    /// Whether a round may leave earlier ones out, as in DART.
    pub fn drops_rounds(&self) -> bool {
        self.drop_rate.is_some_and(|rate| rate > 0.0)
    }

    fn check_kind(&self) -> Result<()> {
        let Self { objective, quantiles, .. } = self;
        let is_valid = match objective {
            Objective::Quantiles => (2..=MAX_CLASSES).contains(&quantiles.len()),
            _ => quantiles.is_empty(),
        } && quantiles.is_sorted_by(|a, b| a < b)
            && quantiles.iter().all(|&it| it > 0.0 && it < 1.0);
        let expected = "two or more that ascend between 0 and 1, as in quantile:0.1,0.9";
        Error::require(is_valid, "the quantiles", expected, format_args!("{quantiles:?}"))?;
        let scale = Aft::of(*objective).map_or(1.0, |it| it.scale);
        Error::require(
            (1e-3..=1e3).contains(&scale),
            "the scale of AFT",
            "from 0.001 to 1,000",
            scale,
        )?;
        for (name, chance) in
            [("the drop rate", self.drop_rate), ("the chance to skip dropping", self.drop_skip)]
        {
            let chance = chance.unwrap_or(0.0);
            Error::require((0.0..=1.0).contains(&chance), name, "from 0 to 1", chance)?;
        }
        if let Some(score) = self.base_score {
            let (is_valid, expected) = match objective.link() {
                Link::Logistic => (score > 0.0 && score < 1.0, "between 0 and 1"),
                Link::Exp => (score > 0.0 && score < 1e38, "finite and above 0"),
                Link::Identity | Link::Softmax | Link::Sorted => (score.abs() < 1e38, "finite"),
            };
            Error::require(is_valid, "the base score", expected, score)?;
        }
        match self {
            Self { symmetric: true, leaves: Some(_), .. } => {
                Err(Error::Data("a symmetric tree has a depth, and no leaf limit".into()))
            }
            Self { vector_leaves: Some(true), monotone, .. } if !monotone.is_empty() => {
                Err(Error::Data("trees with vector leaves cannot be monotone".into()))
            }
            _ => Ok(()),
        }
    }

    pub fn max_depth(&self) -> u32 {
        match self.leaves {
            None => self.depth.unwrap_or(6),
            Some(leaves) => self.depth.unwrap_or(32).min(leaves - 1),
        }
    }

    /// The maximum step, or 0 for none.
    pub fn leaf_step(&self) -> f32 {
        self.max_step.unwrap_or(self.objective.definition().max_step)
    }

    pub fn check(&self) -> Result<()> {
        let within = |name, value: u32, low: u32, high: u32| {
            let expected = format_args!("from {low} to {high}");
            Error::require((low..=high).contains(&value), name, expected, value)
        };
        Error::require(self.rounds >= 1, "rounds", "at least 1", self.rounds)?;
        let deepest = if self.leaves.is_some() { MAX_DEPTH } else { MAX_FULL_DEPTH };
        within("depth", self.depth.unwrap_or(1), 1, deepest)?;
        within("the leaf limit", self.leaves.unwrap_or(2), 2, MAX_LEAVES)?;
        within("the minimum of rows", self.min_rows, 0, MAX_MIN_ROWS)?;
        let bits = self.gradient_bits;
        let expected = format!("from 2 to {MAX_FEW_BITS}, or {FULL_BITS}");
        let valid = (2..=MAX_FEW_BITS).contains(&bits) || bits == FULL_BITS;
        Error::require(valid, "the gradient bits", expected, bits)?;
        let rate = self.learning_rate;
        Error::require(
            rate > 0.0 && rate.is_finite(),
            "the learning rate",
            "finite and above 0",
            rate,
        )?;
        let class_weights =
            self.class_weights.iter().map(|(_, weight)| ("a class weight", *weight));
        let amounts = [
            ("l1", self.l1),
            ("l2", self.l2.unwrap_or(0.0)),
            ("the minimum child weight", self.min_child_weight.unwrap_or(0.0)),
            ("the minimum gain", self.min_gain),
            ("the maximum step", self.leaf_step()),
        ];
        for (name, value) in amounts.into_iter().chain(class_weights) {
            Error::require(
                value >= 0.0 && value.is_finite(),
                name,
                "finite and not negative",
                value,
            )?;
        }
        for (name, share) in [
            ("subsample", self.subsample),
            ("the share of columns by tree", self.columns_by_tree),
            ("the share of columns by level", self.columns_by_level.unwrap_or(1.0)),
            ("the share of columns by node", self.columns_by_node),
        ] {
            Error::require(share > 0.0 && share <= 1.0, name, "above 0 and at most 1", share)?;
        }
        let valid = !self.sample_by_gradient || self.subsample < 1.0;
        Error::require(valid, "subsample", "below 1 to sample by gradient", self.subsample)?;
        let heat = self.bagging_temperature;
        Error::require(
            (0.0..=10.0).contains(&heat),
            "the bagging temperature",
            "from 0 to 10",
            heat,
        )?;
        let weighs_classes = self.balance_classes || !self.class_weights.is_empty();
        let valid = self.objective.has_classes() || !weighs_classes;
        Error::require(
            valid,
            "the objective",
            "one with classes, for class weights",
            self.objective,
        )?;
        self.check_kind()?;
        self.objective.metric().validate(self.objective)
    }
}
