//! A trained model.

mod derived;
mod dictionary;
mod feature;
mod format;
mod importance;
mod row;
mod tree;
mod xgboost;

use std::fmt;
use std::sync::Arc;

pub(crate) use derived::{Derived, Signals, Source, score};
pub(crate) use dictionary::Dictionary;
pub use feature::Feature;
pub(crate) use feature::{Coding, Holds, MAX_CODES, find_features};
pub(crate) use format::Contents;
pub use importance::Importance;
pub use row::Value;
pub(crate) use tree::Tree;

use super::{Booster, Objective};
use crate::{Error, Result};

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

impl Model {
    /// What it predicts.
    pub fn objective(&self) -> Objective {
        self.0.settings.objective
    }

    /// The name of the target column, if it was trained on one.
    pub fn target(&self) -> Option<&str> {
        self.0.target.as_deref()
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
    pub fn conventions(&self) -> crate::data::Conventions {
        crate::data::Conventions::of_missing_cells(self.0.missing_cells.clone())
    }

    /// The number of boosting rounds in it.
    pub fn rounds(&self) -> u32 {
        self.0.settings.rounds
    }

    /// The columns of a prediction, and the trees in a round.
    pub fn outputs(&self) -> usize {
        self.0.base_margins.len()
    }

    /// The settings that it was trained with, but for a gradient function.
    pub fn booster(&self) -> Booster {
        Booster::with_settings(self.0.settings.clone())
    }

    /// The model as it was after its first `rounds` rounds.
    pub fn first_rounds(&self, rounds: u32) -> Result<Self> {
        let expected = format!("from 1 to the model's {}", self.rounds());
        Error::require((1..=self.rounds()).contains(&rounds), "rounds", expected, rounds)?;
        let mut model = self.clone();
        model.keep_rounds(rounds);
        Ok(model)
    }

    pub(crate) fn keep_rounds(&mut self, rounds: u32) {
        self.0.settings.rounds = rounds;
        self.0.trees.truncate(rounds as usize * self.outputs());
    }

    /// For data with these columns of base margins.
    pub(crate) fn check_continuable(&self, base_margin_columns: &[String]) -> Result<()> {
        if let Some(name) =
            self.0.imported.as_deref().filter(|it| xgboost::PREDICTION_ONLY.contains(it))
        {
            return Err(Error::Data(format!(
                "training cannot go on with XGBoost's objective {name}"
            )));
        }
        let [own, given] = [self.base_margin_columns(), base_margin_columns];
        Error::require(
            own == given,
            "the columns of base margins",
            format!("the model's, {own:?}"),
            format!("{given:?}"),
        )
    }

    /// Its trees over `features`, which may have more cuts than its own.
    pub(crate) fn trees_over(&self, features: &[Feature]) -> Result<Vec<Tree>> {
        let misfit = || {
            Error::Data(
                "the data set's features are not the model's; build it with `continuing`".into(),
            )
        };
        let alike = |(a, b): (&Feature, &Feature)| {
            a == b || (a.name() == b.name() && a.cuts().is_some() && b.cuts().is_some())
        };
        if features.len() != self.features().len()
            || !features.iter().zip(self.features()).all(alike)
        {
            return Err(misfit());
        }
        let mut trees = self.0.trees.clone();
        for tree in &mut trees {
            for node in tree.splits().collect::<Vec<_>>() {
                let cuts = [self.features(), features].map(|it| it.get(tree.feature[node])?.cuts());
                let [Some(old), Some(new)] = cuts else { continue };
                tree.test[node] = match old.get(tree.test[node]) {
                    Some(cut) => {
                        new.binary_search_by(|it| it.total_cmp(cut)).map_err(|_| misfit())?
                    }
                    None => new.len(),
                };
            }
        }
        Ok(trees)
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

    /// One for each column of a prediction.
    pub(crate) fn base_margins(&self) -> &[f32] {
        &self.0.base_margins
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
