//! The public settings of a training run.

use std::fmt;
use std::sync::Arc;

use super::Training;
use super::outcome::Ending;
use crate::boost::dataset::Dataset;
use crate::boost::job::gradient_function::{GradientFunction, Gradients};
use crate::boost::loss::objective::Objective;
use crate::boost::model::Model;
use crate::boost::model::settings::{Monotone, Settings};
use crate::{Device, Error, Result};

/// Trains a [`Model`]: one tree a round, or one for each class if there are more than two.
///
/// [`Booster::training`] adds validation, early stopping, checkpoints and cross-validation.
///
/// ```
/// use tilewise::ndarray::{Array1, Array2};
/// use tilewise::{Booster, Dataset, Device, Objective};
///
/// let x = Array2::from_shape_fn((100, 1), |(row, _)| row as f32);
/// let y = Array1::from_shape_fn(100, |row| u8::from(row >= 50));
///
/// let device = Device::auto()?;
/// let data = Dataset::from_arrays(x.view(), y.view())?;
/// let model = Booster::new(Objective::Binary).depth(3).rounds(50).fit(&device, &data)?;
/// let probabilities = model.predict(&device, x.view())?;
/// assert!(probabilities[[10, 0]] < 0.1 && probabilities[[90, 0]] > 0.9);
/// # Ok::<(), tilewise::Error>(())
/// ```
#[derive(Clone)]
#[must_use]
pub struct Booster {
    pub(crate) settings: Settings,
    pub(crate) gradients: Option<GradientFunction>,
    /// The names of the settings that were given; or `None` if all were.
    pub(super) given: Option<Vec<&'static str>>,
}

/// Declares methods that each set one field.
macro_rules! setters {
    ($($(#[$doc:meta])* $field:ident: $type:ty,)*) => {$(
        $(#[$doc])*
        pub fn $field(mut self, $field: $type) -> Self {
            self.settings.$field = $field.into();
            self.given.iter_mut().for_each(|given| given.push(stringify!($field)));
            self
        }
    )*};
}

impl Booster {
    /// The default settings for `objective`.
    pub fn new(objective: Objective) -> Self {
        Self { given: Some(Vec::new()), ..Self::with_settings(Settings::new(objective)) }
    }

    /// For these quantiles at once, in ascending order. Their predictions never cross.
    pub fn quantiles(quantiles: impl IntoIterator<Item = f32>) -> Self {
        let mut booster = Self::new(Objective::Quantiles);
        booster.settings.quantiles.extend(quantiles);
        booster
    }

    /// What it trains for.
    pub fn objective(&self) -> Objective {
        self.settings.objective
    }

    /// The same as text, with all of its quantiles.
    pub fn describe_objective(&self) -> String {
        self.settings.describe_objective()
    }

    pub(crate) fn with_settings(settings: Settings) -> Self {
        Self { settings, gradients: None, given: None }
    }

    /// Whether the setting of this name is left to the run.
    pub(super) fn is_open(&self, name: &str) -> bool {
        self.given.as_ref().is_some_and(|given| !given.contains(&name))
    }

    setters! {
        /// The number of boosting rounds. Without it a run [chooses](crate::boost::Choice) the rounds, and with them
        /// the rate and the regularisation, as far as those are not given. With it, all else has its fixed default.
        rounds: u32,
        /// The most splits from the root to a leaf: from 1 to 16, and 6 by default; or under a leaf
        /// limit up to 64, and 32 by default.
        depth: u32,
        /// Grows leaf-wise: always the split that gains most, up to this many leaves.
        leaves: u32,
        /// The factor on every leaf value. The default is 0.1.
        learning_rate: f32,
        /// The L1 penalty on leaf values. The default is 0.
        l1: f32,
        /// The L2 penalty on leaf values. The default is 1 for rows of mean weight 1. It grows with
        /// the weights, and with the labels where the hessians have their unit.
        l2: f32,
        /// The least sum of hessians in a child. For squared loss that is its rows' total weight.
        /// The default is that of [`Booster::l2`], shared out between the trees of a round.
        min_child_weight: f32,
        /// The fewest rows in a leaf, of those sampled. The default is 1.
        min_rows: u32,
        /// The gain that a split must exceed. The default is 0.
        min_gain: f32,
        /// The largest magnitude of a leaf value before the learning rate, or 0 for none. The
        /// default is none, but 0.7 for Poisson loss.
        max_step: f32,
        /// The chance of each row to be used for a tree. The default is 1.
        subsample: f32,
        /// Makes a row's chance follow its gradient, and weights the rows to make up for that
        /// (minimal variance sampling). [`Booster::subsample`] is then the mean chance.
        sample_by_gradient: bool,
        /// Multiplies each row's weight, for each tree, by (-ln u)^temperature for a uniform u: the
        /// Bayesian bootstrap. The default is 0, for none.
        bagging_temperature: f32,
        /// The share of the columns that a tree uses. The default is 1.
        columns_by_tree: f32,
        /// The share of its tree's columns that a level may split on. The default is 1.
        columns_by_level: f32,
        /// The share of its level's columns that a node may split on. The default is 1.
        columns_by_node: f32,
        /// The precision of the gradients that choose splits: 16, the default, or from 2 to 6,
        /// which is faster on a GPU. Leaf values always come from the full gradients.
        gradient_bits: u32,
        /// Weights the classes so that each has the same total.
        balance_classes: bool,
        /// The most pairs of categorical features to get a target statistic of their own. A pair
        /// gets one only if it explains what the two cannot apart. The default is 4.
        combinations: u32,
        /// The most words of each text that trees can test one by one. The default is 32.
        words: u32,
        /// Gives all nodes of a level the same test.
        symmetric: bool,
        /// Grows one tree a round for all outputs, with a vector in each leaf. That is the default for
        /// several targets or quantiles, and not for classes.
        vector_leaves: bool,
        /// The chance of each earlier round to be left out while a round is grown (DART). The default is 0.
        drop_rate: f32,
        /// The chance of a round to leave none out after all. The default is 0.
        drop_skip: f32,
        /// The prediction before the first tree, in place of the best constant. Base margins overrule it.
        base_score: f64,
        /// The seed of all sampling and rounding. The default is 0.
        seed: u64,
    }

    /// Makes the prediction monotone in a numeric feature.
    pub fn monotone(mut self, feature: impl Into<String>, direction: Monotone) -> Self {
        let feature = feature.into();
        self.settings.monotone.retain(|(other, _)| *other != feature);
        self.settings.monotone.push((feature, direction));
        self
    }

    /// Adds a set of features that may interact. Once there is one, the splits from a root to a
    /// leaf all come from one set, or from one feature.
    pub fn interaction(mut self, features: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let set = features.into_iter().map(Into::into).collect();
        if !self.settings.interactions.contains(&set) {
            self.settings.interactions.push(set);
        }
        self
    }

    /// Multiplies the weights of the training rows of one class.
    pub fn class_weight(mut self, class: impl Into<String>, weight: f32) -> Self {
        let class = class.into();
        self.settings.class_weights.retain(|(other, _)| *other != class);
        self.settings.class_weights.push((class, weight));
        self
    }

    /// Replaces the objective's derivatives by a function, which is called before each round. The
    /// objective still gives the labels, the first margins, the link and the reported loss.
    pub fn gradients(mut self, function: impl Fn(Gradients<'_>) + Send + Sync + 'static) -> Self {
        self.gradients = Some(Arc::new(function));
        self
    }

    /// Checks the settings. Training does so too; this tells before any data is read.
    pub fn check(&self) -> Result<()> {
        self.settings.check()
    }

    /// A run on `data` that can be given validation sets, callbacks and a model to start from.
    pub fn training<'a>(&self, data: &'a Dataset) -> Training<'a> {
        Training::new(self.clone(), data)
    }

    /// Trains on `data`.
    ///
    /// The same settings and data give the same model, bit for bit, on any device,
    /// under any memory budget and any number of threads.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn fit(&self, device: &Device, data: &Dataset) -> Result<Model> {
        device.block_on(self.fit_async(device, data))
    }

    /// The async twin of [`Booster::fit`]. On the CPU the work happens while the future is polled.
    pub async fn fit_async(&self, device: &Device, data: &Dataset) -> Result<Model> {
        let fitted = self.training(data).without_curves().fit_async(device).await?;
        if fitted.ending == Ending::Cancelled { Err(Error::Cancelled) } else { Ok(fitted.model) }
    }
}

impl std::str::FromStr for Booster {
    type Err = Error;

    /// The default settings for an objective as text, which may list quantiles: `quantile:0.1,0.5,0.9`.
    fn from_str(text: &str) -> Result<Self> {
        let list = text.to_lowercase();
        let list = list.strip_prefix("quantile:").filter(|it| it.contains(','));
        match list.and_then(|it| {
            it.split(',').map(|it| it.trim().parse().ok()).collect::<Option<Vec<_>>>()
        }) {
            Some(quantiles) => Ok(Self::quantiles(quantiles)),
            None => text.parse().map(Self::new),
        }
    }
}

impl Model {
    /// The settings that it was trained with, but for a gradient function.
    pub fn booster(&self) -> Booster {
        Booster::with_settings(self.0.settings.clone())
    }
}

impl fmt::Debug for Booster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Booster").field(&self.settings).finish()
    }
}
