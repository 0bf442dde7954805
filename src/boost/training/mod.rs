//! A training run with validation, callbacks, early stopping and checkpoints.

pub(crate) mod booster;
#[cfg(not(target_arch = "wasm32"))]
mod checkpoint;
mod choice;
pub(crate) mod cross_validation;
mod driver;
#[cfg(not(target_arch = "wasm32"))]
mod handover;
pub(crate) mod outcome;
mod scoreboard;
mod stopping;
mod trials;

use std::fmt;
use std::ops::ControlFlow;
use std::sync::Arc;

use ndarray::{ArrayView1, ArrayView2};

use crate::boost::dataset::Dataset;
use crate::boost::grow::memory_plan::MemoryPlan;
use crate::boost::job::{Inputs, Job, Squeeze, units};
use crate::boost::loss::metric::EvalMetric;
use crate::boost::loss::objective::Objective;
use crate::boost::model::Model;
use crate::boost::{gpu, native};
use crate::device::Boxed;
use crate::{Device, Error, Result, Stage};
use booster::Booster;
use outcome::{Fitted, Round};
use scoreboard::{Measure, Scoreboard};

type RoundCallback<'a> = Box<dyn FnMut(&Round<'_>) -> ControlFlow<()> + Send + 'a>;

/// One run of a [`Booster`], with what watches and stops it.
///
/// ```
/// use tilewise::ndarray::{Array1, Array2};
/// use tilewise::boost::{Ending, EvalMetric};
/// use tilewise::{Booster, Dataset, Device, Objective};
///
/// let x = Array2::from_shape_fn((600, 2), |(row, column)| (row * (column + 7) % 101) as f32);
/// let y = Array1::from_shape_fn(600, |row| u8::from((x[[row, 0]] > 50.0) != (row % 7 == 0)));
/// let all = Dataset::from_arrays(x.view(), y.view())?;
/// let [data, valid] = [0..400, 400..600].map(|rows| all.select(&Vec::from_iter(rows)));
///
/// let fitted = Booster::new(Objective::Binary)
///     .rounds(1000)
///     .training(&data?)
///     .validate_on("valid", &valid?)
///     .metric(EvalMetric::Auc)
///     .early_stopping(10)
///     .fit(&Device::auto()?)?;
/// assert_eq!(fitted.ending, Ending::EarlyStopping);
/// assert_eq!(fitted.curves[2].values.len(), fitted.model.rounds() as usize + 10);
/// # Ok::<(), tilewise::Error>(())
/// ```
#[must_use]
pub struct Training<'a> {
    recipe: Recipe<'a>,
    data: &'a Dataset,
    validation: Vec<(String, &'a Dataset)>,
    /// The objective as the booster had it.
    stated: Objective,
}

/// The part of a [`Training`] that its folds share.
struct Recipe<'a> {
    booster: Booster,
    /// What each validation set is scored by.
    measures: Vec<Measure<'a>>,
    with_curves: bool,
    /// Whether it only serves the choice of settings, which needs no training loss.
    is_trial: bool,
    patience: Option<u32>,
    /// How many of the last measures can each stop training.
    deciding_metrics: usize,
    on_round: Option<RoundCallback<'a>>,
    start: Option<&'a Model>,
    checkpoint: Option<std::path::PathBuf>,
    squeeze: Option<Squeeze>,
}

impl<'a> Training<'a> {
    pub(super) fn new(mut booster: Booster, data: &'a Dataset) -> Self {
        let stated = booster.settings.objective;
        booster.settings.objective = units::settled(stated, data);
        Self { recipe: Recipe::new(booster), data, validation: Vec::new(), stated }
    }

    /// The objective, with any parameter that it took from the data or from the model it continues.
    pub fn objective(&self) -> Objective {
        self.recipe.booster.settings.objective
    }

    /// Spares the training loss, unless a progress callback wants it.
    pub(super) fn without_curves(mut self) -> Self {
        // Another worker's callback may want it.
        self.recipe.with_curves = self.data.team().is_spread();
        self
    }

    pub(crate) fn squeezed(mut self, squeeze: Option<Squeeze>) -> Self {
        self.recipe.squeeze = squeeze;
        self
    }

    /// Adds a set to score after every round. Build it with [`crate::boost::DatasetBuilder::like`].
    pub fn validate_on(mut self, name: impl Into<String>, data: &'a Dataset) -> Self {
        self.validation.push((name.into(), data));
        self
    }

    /// Adds a metric for the validation sets, after the objective's own.
    pub fn metric(mut self, metric: EvalMetric) -> Self {
        self.recipe.measures.retain(|it| it.built_in() != Some(metric));
        self.recipe.measures.push(Measure::BuiltIn(metric));
        self
    }

    /// Adds a metric of the caller's. `function` gets a set's predictions, its labels (for classes,
    /// their indices) and its weights.
    pub fn custom_metric(
        mut self,
        name: impl Into<String>,
        is_maximized: bool,
        function: impl Fn(ArrayView2<'_, f32>, ArrayView1<'_, f32>, Option<ArrayView1<'_, f32>>) -> f64
        + Send
        + Sync
        + 'a,
    ) -> Self {
        let (name, function) = (name.into(), Arc::new(function));
        self.recipe.measures.push(Measure::Custom { name, is_maximized, function });
        self
    }

    /// Stops once the last metric on the last validation set has not improved for so many rounds.
    /// However training ends, the model then has the rounds up to the best.
    ///
    /// A set that holds the training rows is passed over. If all do, every round is trained.
    pub fn early_stopping(mut self, rounds: u32) -> Self {
        self.recipe.patience = Some(rounds);
        self
    }

    /// Lets each of the last `count` metrics stop training, as in LightGBM. The best round is that of
    /// the metric that stalls first, or else that of the first among them.
    pub fn deciding_metrics(mut self, count: usize) -> Self {
        self.recipe.deciding_metrics = count;
        self
    }

    /// Hears each round's scores, which in cross-validation are the means over the folds. If it
    /// breaks, training ends with that round.
    pub fn on_round(
        mut self,
        callback: impl FnMut(&Round<'_>) -> ControlFlow<()> + Send + 'a,
    ) -> Self {
        self.recipe.on_round = Some(Box::new(callback));
        self
    }

    /// Adds the booster's rounds to those of `model`. With the model's own data and
    /// [settings](Model::booster), that gives what one longer run would have. Build any other data
    /// set with [`crate::boost::DatasetBuilder::continuing`].
    pub fn continue_from(mut self, model: &'a Model) -> Self {
        if let (Objective::ScaledHuber, own @ Objective::Huber(_)) =
            (self.stated, model.objective())
        {
            let settled =
                std::mem::replace(&mut self.recipe.booster.settings.objective, own).metric();
            let measures = self.recipe.measures.iter_mut();
            measures
                .filter(|it| it.built_in() == Some(settled))
                .for_each(|it| *it = Measure::BuiltIn(own.metric()));
        }
        self.recipe.start = Some(model);
        self
    }

    /// Saves the state to this file about every five seconds, or less often if that would take over
    /// 5% of the time, and at the end. If the file exists, training goes on from it, and gives the
    /// same model. One from other data or settings is refused; only the rounds may differ.
    ///
    /// Among workers each names a file, and they go on from the one that is furthest along. Their
    /// number, and who has which rows, may have changed.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn checkpoint(mut self, path: impl Into<std::path::PathBuf>) -> Self {
        self.recipe.checkpoint = Some(path.into());
        self
    }

    /// Trains. If the device's progress callback cancels after a round or more, those are the result.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn fit(self, device: &Device) -> Result<Fitted> {
        self.data.device_for_training(device).block_on(self.fit_async(device))
    }

    /// The async twin of [`Training::fit`]. On the CPU the work happens while the future is polled.
    pub async fn fit_async(mut self, device: &Device) -> Result<Fitted> {
        self.recipe.fit(&self.data.device_for_training(device), self.data, &self.validation).await
    }

    /// How the run would use the device's memory. Nothing is trained, so what it would choose has its fixed default.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn plan(&self, device: &Device) -> Result<MemoryPlan> {
        device.block_on(self.plan_async(device))
    }

    /// The async twin of [`Training::plan`].
    pub fn plan_async<'d>(
        &self,
        device: &'d Device,
    ) -> impl Future<Output = Result<MemoryPlan>> + use<'a, 'd> {
        let Self { recipe, data, validation, .. } = self;
        let job = (recipe.check_workers(data, validation))
            .and_then(|()| recipe.job(device, data, validation, recipe.start, None));
        async move {
            let (job, _) = job?;
            dry_run(&job.training().data.device_for_training(device).opened(), &job).await
        }
    }
}

fn dry_run<'a>(device: &'a Device, job: &'a Job<'_>) -> Boxed<'a, Result<MemoryPlan>> {
    Box::pin(async move {
        match device.gpu() {
            Some(gpu) => gpu::dry_run(gpu, job).await,
            None => native::dry_run(device, job),
        }
    })
}

impl Recipe<'_> {
    fn new(booster: Booster) -> Self {
        Self {
            measures: vec![Measure::BuiltIn(booster.settings.objective.metric())],
            booster,
            with_curves: true,
            is_trial: false,
            patience: None,
            deciding_metrics: 1,
            on_round: None,
            start: None,
            checkpoint: None,
            squeeze: None,
        }
    }

    fn check_workers(&self, data: &Dataset, validation: &[(String, &Dataset)]) -> Result<()> {
        let (team, Booster { settings, gradients, .. }) = (data.team(), &self.booster);
        if let Some((name, _)) =
            validation.iter().find(|it| it.1.team().is_spread() != team.is_spread())
        {
            return Err(Error::Data(format!(
                "the validation set {name:?} must be spread over workers if the training set is, \
                 and only then"
            )));
        }
        if self.measures.iter().any(|it| it.built_in().is_none()) {
            team.refuse("a custom metric")?;
        }
        let metrics = Vec::from_iter(self.measures.iter().map(|it| it.curve("").metric));
        let flags = [gradients.is_some(), self.checkpoint.is_some(), self.is_open()];
        let start = self.start.map(|model| &model.0);
        team.agree(
            "their settings",
            &(
                settings,
                metrics,
                flags,
                self.patience,
                self.deciding_metrics,
                validation.len(),
                start,
            ),
        )
    }

    fn job<'d>(
        &self,
        device: &Device,
        data: &'d Dataset,
        validation: &[(String, &'d Dataset)],
        start: Option<&Model>,
        classes: Option<&[String]>,
    ) -> Result<(Job<'d>, Model)> {
        let booster = &self.booster;
        booster.check()?;
        let metrics: Vec<_> = self.measures.iter().filter_map(Measure::built_in).collect();
        metrics.iter().try_for_each(|metric| metric.validate(booster.settings.objective))?;
        Error::require(
            self.deciding_metrics > 0,
            "the number of deciding metrics",
            "at least 1",
            0,
        )?;
        if let Some(rounds) = self.patience {
            Error::require(rounds > 0, "early stopping", "at least 1 round", rounds)?;
            Error::require(
                !validation.is_empty(),
                "the number of validation sets",
                "at least 1 to stop early",
                0,
            )?;
        }
        let validation = validation.iter().map(|it| it.1).collect();
        let Booster { settings, gradients, .. } = booster;
        let inputs =
            Inputs { settings, gradients, data, validation, metrics: &metrics, start, classes };
        let (job, model) = device.threads().run(|| Job::new(&inputs))?;
        Ok((Job { squeeze: self.squeeze, ..job }, model))
    }

    async fn fit(
        &mut self,
        device: &Device,
        data: &Dataset,
        validation: &[(String, &Dataset)],
    ) -> Result<Fitted> {
        self.check_workers(data, validation)?;
        #[cfg(not(target_arch = "wasm32"))]
        let earlier = checkpoint::adopt_choice(self, data)?;
        #[cfg(target_arch = "wasm32")]
        let earlier = None;
        let choice = earlier.or(self.choose(device, data, validation).await?);
        let first_round = self.start.map_or(0, Model::rounds);
        let last_round = first_round.saturating_add(self.booster.settings.rounds);
        #[cfg(not(target_arch = "wasm32"))]
        let (mut checkpoint, saved) = checkpoint::Checkpoint::open(self, device, data, validation)?;
        #[cfg(target_arch = "wasm32")]
        let saved: Option<(Model, Vec<Vec<f64>>)> = None;
        let start = saved.as_ref().map(|it| &it.0).or(self.start);
        let (job, model) = self.job(device, data, validation, start, None)?;
        #[cfg(not(target_arch = "wasm32"))]
        if let Some(checkpoint) = &mut checkpoint {
            checkpoint.chosen_rounds = choice.as_ref().map(|_| last_round);
            checkpoint.confirm(self, &job, saved.as_ref().map(|it| &it.0))?;
        }
        let set = device.threads().run(|| stopping::deciding_set(data, validation))?;
        let stopping = self.stopping(set);

        let may_move = choice.is_some() || device.cpu_if_allowed().gpu().is_none();
        let device = &match may_move && job.searches_jointly() {
            true => choice::host_if_small(device, data),
            false => device.clone(),
        };
        let mut monitor = device.monitor(Stage::Training, (last_round - first_round).into())?;
        let mut board = Scoreboard::new(
            self,
            validation,
            model,
            [first_round, last_round],
            stopping,
            &mut monitor,
        );
        #[cfg(not(target_arch = "wasm32"))]
        board.save_to(checkpoint);
        if let Some((_, curves)) = saved {
            board.restore(curves)?;
        }
        let outcome = driver::train(&job, device, &mut board).await;
        board.finish(outcome).map(|fitted| Fitted { choice, ..fitted })
    }
}

impl fmt::Debug for Training<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Training")
            .field("booster", &self.recipe.booster)
            .field("data", self.data)
            .field("validation", &self.validation)
            .finish_non_exhaustive()
    }
}
