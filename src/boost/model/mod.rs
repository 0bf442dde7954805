//! A trained model.

mod feature;
mod format;
mod tree;

use std::fmt;

pub use feature::Feature;
pub(crate) use tree::Tree;

use super::Objective;
use super::driver::Job;
use format::Contents;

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
pub struct Model(Contents);

impl Model {
    pub(crate) fn new(job: Job<'_>, trees: Vec<Tree>) -> Self {
        Self(Contents {
            format: format::NAME.into(),
            version: format::VERSION,
            settings: job.settings,
            target: job.data.target_name().map(Into::into),
            classes: job.labels.classes,
            base_margins: job.labels.base_margins,
            features: job.data.features().into(),
            trees,
        })
    }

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

    /// The number of boosting rounds in it.
    pub fn rounds(&self) -> u32 {
        self.0.settings.rounds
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
