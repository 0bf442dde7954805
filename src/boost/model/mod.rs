//! A trained model.

mod continuing;
pub(crate) mod derived;
pub(crate) mod dropout;
mod flat;
pub(crate) mod format;
pub(crate) mod importance;
mod lightgbm;
mod onnx;
pub(crate) mod row;
pub(crate) mod seal;
pub(crate) mod settings;
pub(crate) mod tree;
pub(crate) mod view;
pub(crate) mod xgboost;

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::boost::encoding::feature::Feature;
use crate::boost::loss::objective::Objective;
use crate::data::Conventions;
use crate::{Error, Result};
use derived::Signals;
use format::Contents;
use tree::{OutputTree, Tree, by_output, outputs_of_round};

/// Trees, with all that is needed to predict from raw values. It is tied to no device.
///
/// ```
/// use tilewise::ndarray::array;
/// use tilewise::{Booster, Dataset, Device, Model, Objective};
///
/// let (x, y) = (array![[1.0], [2.0], [8.0], [9.0]], array![10.0, 10.0, 30.0, 30.0]);
/// let device = Device::auto()?;
/// let model = Booster::new(Objective::Squared).fit(&device, &Dataset::from_arrays(x.view(), y.view())?)?;
///
/// let copy = Model::from_json(&model.to_json())?;
/// assert_eq!(copy.predict(&device, array![[0.0], [7.0]].view())?.round(), array![[10.0], [30.0]]);
/// # Ok::<(), tilewise::Error>(())
/// ```
#[derive(Clone, PartialEq)]
pub struct Model(pub(crate) Contents);

/// What the trees of a model count from, where its labels lay far from 0 for their spread.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Origin {
    pub value: f64,
    /// Whether a prediction can be rounded to f32 with no loss that matters.
    pub fits_f32: bool,
}

impl Model {
    /// What it predicts.
    pub fn objective(&self) -> Objective {
        self.0.settings.objective
    }

    /// The name of the target column, if it was trained on one.
    pub fn target(&self) -> Option<&str> {
        self.0.target.as_deref()
    }

    /// The names of all its target columns, which may be several or none.
    pub fn targets(&self) -> Vec<&str> {
        self.0.target.iter().chain(&self.0.more_targets).map(String::as_str).collect()
    }

    /// Those that it predicts, if it has several.
    pub fn quantiles(&self) -> &[f32] {
        &self.0.settings.quantiles
    }

    /// Its objective as text, with all of its quantiles: `quantile:0.1,0.9`.
    pub fn describe_objective(&self) -> String {
        self.0.settings.describe_objective()
    }

    /// What tells its outputs apart, if they are no classes: its quantiles, its targets, or their indices.
    pub fn output_names(&self) -> Vec<String> {
        match (self.quantiles(), self.targets()) {
            (quantiles @ [_, ..], _) => quantiles.iter().map(f32::to_string).collect(),
            (_, targets) if targets.len() == self.outputs() => {
                targets.into_iter().map(Into::into).collect()
            }
            _ => (0..self.outputs()).map(|output| output.to_string()).collect(),
        }
    }

    /// The classes as the training data spelled them, sorted. Empty for regression.
    pub fn classes(&self) -> &[String] {
        &self.0.classes
    }

    /// The features, in the order of the training table.
    pub fn features(&self) -> &[Feature] {
        &self.0.features
    }

    /// The columns that each row's margins start from, if it was trained with such.
    pub fn base_margin_columns(&self) -> &[String] {
        &self.0.base_margin_columns
    }

    /// Whether its sparse training data took an absent entry for missing, as XGBoost always does.
    /// Sparse rows to predict should be read in the same way.
    pub fn absent_is_missing(&self) -> bool {
        self.0.absent_is_missing
    }

    /// How its training file was read. Files to predict should be read with `ReadOptions::like`.
    pub fn conventions(&self) -> &Conventions {
        &self.0.conventions
    }

    /// The same model, which also takes `number` in any feature for a missing value. XGBoost's files
    /// seldom record its `missing`, so a model that was trained with one has to be told.
    #[must_use]
    pub fn with_missing(mut self, number: f64) -> Self {
        let told = |feature: &Feature| match feature.number(number).is_finite() {
            true => feature.clone().with_missing(&[feature.missing(), &[number]].concat()),
            false => feature.clone(),
        };
        self.0.features = self.features().iter().map(told).collect();
        self
    }

    /// The same model, which takes `number` as it is again.
    #[must_use]
    pub fn without_missing(mut self, number: f64) -> Self {
        let told = |feature: &Feature| {
            let others = feature.missing().iter().copied().filter(|&it| it != number);
            feature.clone().with_missing(&Vec::from_iter(others))
        };
        self.0.features = self.features().iter().map(told).collect();
        self
    }

    /// Whether its classes were strings, though they look like numbers or truths.
    pub fn classes_are_text(&self) -> bool {
        self.0.classes_are_text
    }

    /// The number that its trees count from, if its labels lay far from 0 for their spread, as
    /// timestamps do. [`Model::predict_f64`] then keeps digits that `f32` would lose.
    pub fn origin(&self) -> Option<f64> {
        self.0.origin.map(|origin| origin.value)
    }

    /// Refuses results in f32 that would have lost what the trees found. `instead` gives f64.
    pub(crate) fn require_single(&self, instead: &str) -> Result<()> {
        match self.0.origin {
            Some(Origin { fits_f32: false, .. }) => Err(Error::Data(format!(
                "this model's predictions lie too far from 0 for f32 to tell them apart; use `{instead}`"
            ))),
            _ => Ok(()),
        }
    }

    /// The number of boosting rounds in it.
    pub fn rounds(&self) -> u32 {
        self.0.settings.rounds
    }

    /// The most that [`Model::first_rounds`] gives. A model that XGBoost stopped early predicts with
    /// the rounds up to its best, and stores the later ones too.
    pub fn stored_rounds(&self) -> u32 {
        self.rounds()
            + crate::device::tiles::saturate(
                (self.0.later_trees.len() / self.trees_per_round()) as u64,
            )
    }

    /// The columns of a prediction.
    pub fn outputs(&self) -> usize {
        self.0.base_margins.len()
    }

    /// The model as it was after its first `rounds` rounds.
    pub fn first_rounds(&self, rounds: u32) -> Result<Self> {
        let expected = format!("from 1 to the model's {}", self.stored_rounds());
        Error::require((1..=self.stored_rounds()).contains(&rounds), "rounds", expected, rounds)?;
        let mut model = self.clone();
        model.keep_rounds(rounds);
        Ok(model)
    }

    pub(crate) fn keep_rounds(&mut self, rounds: u32) {
        self.0.flat = flat::FlatCache::default();
        self.undo_dropouts(rounds);
        self.0.settings.rounds = rounds;
        self.0.trees.append(&mut self.0.later_trees);
        self.0.trees.truncate(rounds as usize * self.trees_per_round());
    }

    /// One for each output, or one in all if its leaves are vectors.
    pub fn trees_per_round(&self) -> usize {
        outputs_of_round(self.outputs(), &self.0.settings).len()
    }

    pub(crate) fn output_trees(&self) -> impl Iterator<Item = OutputTree<'_>> {
        by_output(self.trees(), self.outputs())
    }

    pub(crate) fn shared_features(&self) -> Arc<[Feature]> {
        self.0.features.clone()
    }

    pub(crate) fn is_imported(&self) -> bool {
        self.0.imported.is_some()
    }

    pub(crate) fn signals(&self) -> Signals<'_> {
        Signals { features: &self.0.features, derived: &self.0.derived }
    }

    /// Round by round, and within a round by output.
    pub(crate) fn trees(&self) -> &[Tree] {
        &self.0.trees
    }
}

impl fmt::Debug for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Model({}, {} features, {} rounds)",
            self.objective(),
            self.features().len(),
            self.rounds()
        )
    }
}
