//! The settings of a training run.

use serde::{Deserialize, Serialize};

use super::driver::{self, Job};
use super::gpu::GpuBackend;
use super::native::NativeBackend;
use super::{Dataset, MAX_DEPTH, Model, Objective};
use crate::{Device, Error, Result, Stage};

/// Trains a [`Model`]: one tree a round (one for each class, if there are several), level by level.
///
/// The settings mean what they do in XGBoost.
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
#[derive(Clone, Debug)]
#[must_use]
pub struct Booster {
    pub(crate) settings: Settings,
}

/// What a model records of how it was trained.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub objective: Objective,
    pub rounds: u32,
    pub depth: u32,
    pub learning_rate: f32,
    pub l2: f32,
    pub min_child_weight: f32,
    pub min_gain: f32,
    pub seed: u64,
}

impl Booster {
    /// The default settings for `objective`.
    pub fn new(objective: Objective) -> Self {
        let settings = Settings {
            objective,
            rounds: 100,
            depth: 6,
            learning_rate: 0.1,
            l2: 1.0,
            min_child_weight: 1.0,
            min_gain: 0.0,
            seed: 0,
        };
        Self { settings }
    }

    /// The number of boosting rounds. The default is 100.
    pub fn rounds(mut self, rounds: u32) -> Self {
        self.settings.rounds = rounds;
        self
    }

    /// The most splits from the root to a leaf, from 1 to 16. The default is 6.
    pub fn depth(mut self, depth: u32) -> Self {
        self.settings.depth = depth;
        self
    }

    /// The factor on every leaf value. The default is 0.1.
    pub fn learning_rate(mut self, rate: f32) -> Self {
        self.settings.learning_rate = rate;
        self
    }

    /// The L2 penalty on leaf values. The default is 1.
    pub fn l2(mut self, l2: f32) -> Self {
        self.settings.l2 = l2;
        self
    }

    /// The least sum of hessians in a child. For squared loss that is its rows' total weight.
    /// The default is 1.
    pub fn min_child_weight(mut self, weight: f32) -> Self {
        self.settings.min_child_weight = weight;
        self
    }

    /// The gain that a split must exceed. The default is 0.
    pub fn min_gain(mut self, gain: f32) -> Self {
        self.settings.min_gain = gain;
        self
    }

    /// The seed for the stochastic rounding of gradients. The default is 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = seed;
        self
    }

    /// Checks the settings. Training does so too; this tells before any data is read.
    pub fn validate(&self) -> Result<()> {
        let Settings { rounds, depth, learning_rate: rate, .. } = self.settings;
        Error::require(rounds >= 1, "rounds", "at least 1", rounds)?;
        let depths = 1..=MAX_DEPTH;
        Error::require(
            depths.contains(&depth),
            "depth",
            format_args!("from 1 to {MAX_DEPTH}"),
            depth,
        )?;
        Error::require(
            rate > 0.0 && rate.is_finite(),
            "the learning rate",
            "finite and above 0",
            rate,
        )?;
        for (name, value) in [
            ("l2", self.settings.l2),
            ("the minimum child weight", self.settings.min_child_weight),
            ("the minimum gain", self.settings.min_gain),
        ] {
            Error::require(
                value >= 0.0 && value.is_finite(),
                name,
                "finite and not negative",
                value,
            )?;
        }
        Ok(())
    }

    /// Trains on `data`.
    ///
    /// On one adapter, or on the CPU, the same settings and data give the same model, bit for bit,
    /// under any memory budget and any number of threads.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn fit(&self, device: &Device, data: &Dataset) -> Result<Model> {
        device.block_on(self.fit_async(device, data))
    }

    /// The async twin of [`Booster::fit`]. On the CPU the work happens while the future is polled.
    pub async fn fit_async(&self, device: &Device, data: &Dataset) -> Result<Model> {
        self.validate()?;
        let job = Job::new(device, self.settings, data)?;
        let mut monitor = device.monitor(Stage::Training, self.settings.rounds.into())?;
        let trees = match device.gpu() {
            Some(gpu) => {
                driver::train(GpuBackend::new(gpu, &job).await?, &job, &mut monitor).await?
            }
            None => driver::train(NativeBackend::new(device, &job)?, &job, &mut monitor).await?,
        };
        Ok(Model::new(job, trees))
    }
}
