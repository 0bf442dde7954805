//! Trains on most of a table's rows, and judges the model by the others.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, RecordBatch};
use serde::Deserialize;

use super::labels::Labels;
use super::score::{Baseline, Notes, Score};
use super::subset::Subset;
use crate::boost::{DatasetBuilder, Ending, Fitted, Importance, Round};
use crate::data::BatchSource;
use crate::{Booster, Dataset, Device, Error, Model, Objective, Result, Rows, text};

/// What a model predicts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TargetKind {
    /// A quantity.
    Number,
    /// One of the values that the target has.
    Class,
}

/// The settings of a run. What is `None` is chosen as a [`Booster`] would.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Experiment {
    /// The column to predict.
    pub target: String,
    /// Without it, [`Objective::suggest`] decides.
    pub predict: Option<TargetKind>,
    /// An objective as text, which overrules `predict`.
    pub objective: Option<String>,
    /// The columns that are no features.
    pub ignore: Vec<String>,
    /// The share of the rows that judge the model, and are kept out of its training.
    pub hold_out: f64,
    /// Whether a row without a target is left out. Otherwise it is an error.
    pub skip_missing_targets: bool,
    /// See [`Booster::rounds`].
    pub rounds: Option<u32>,
    /// See [`Booster::depth`].
    pub depth: Option<u32>,
    /// See [`Booster::learning_rate`].
    pub learning_rate: Option<f32>,
}

/// The result of an [`Experiment`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trained {
    /// The model, and its curves: that of the training rows, and then that of any held-out rows.
    pub fitted: Fitted,
    /// What the model has to beat.
    pub baseline: Baseline,
    /// That of the held-out rows, if there are any.
    pub score: Option<Score>,
    /// Each feature's name and gain, the greatest first.
    pub gains: Vec<(String, f64)>,
    /// For every row of the table: the columns of [`Model::prediction_table`], and then `held_out`.
    pub predictions: RecordBatch,
    /// The rows that it was trained on.
    pub training_rows: u64,
    /// The tiles that the device cut them into.
    pub tiles: u64,
    /// What a person should know about the table and the model.
    pub notes: Vec<String>,
}

impl Experiment {
    /// One that holds no rows out, and states nothing else.
    pub fn new(target: impl Into<String>) -> Self {
        Self { target: target.into(), ..Self::default() }
    }

    /// Trains and judges. `on_round` is that of [`Training::on_round`](crate::boost::Training::on_round).
    /// If the device's progress callback cancels after a round or more, those are the model.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn run(
        &self,
        device: &Device,
        table: &dyn BatchSource,
        on_round: impl FnMut(&Round<'_>) -> ControlFlow<()> + Send,
    ) -> Result<Trained> {
        device.block_on(self.run_async(device, table, on_round))
    }

    /// The async twin of [`Self::run`].
    pub async fn run_async(
        &self,
        device: &Device,
        table: &dyn BatchSource,
        on_round: impl FnMut(&Round<'_>) -> ControlFlow<()> + Send,
    ) -> Result<Trained> {
        let share = self.hold_out;
        Error::require(
            (0.0..1.0).contains(&share),
            "the held-out share",
            "from 0 to below 1",
            share,
        )?;
        let notes = Notes::default();
        let listener = |note: &str| notes.add(note);
        let objective = self.objective(table)?;
        let booster = self.booster(objective)?;
        let labels = self.labels(table, objective.has_classes(), &notes)?;
        let [training_rows, held_rows] = labels.split(share);

        let [training, held] = [&training_rows, &held_rows].map(|rows| Subset::new(table, rows));
        let data = self.builder(training.as_rows().with_notes(&listener), objective, device);
        let data = data.ignore(&self.ignore).build()?;
        let held = (!held_rows.is_empty())
            .then(|| self.builder(held.as_rows(), objective, device).like(&data).build())
            .transpose()?;
        let run = booster.training(&data).on_round(on_round);
        let run = held.iter().fold(run, |run, held| run.validate_on("held out", held));
        let tiles = run.plan_async(device).await?.tiles;
        let fitted = run.fit_async(device).await?;

        let device = &match fitted.ending {
            Ending::Cancelled => device.with_progress(|_| ControlFlow::Continue(())),
            _ => device.clone(),
        };
        let model = &fitted.model;
        let predictions = model.prediction_table_async(device, Rows::from(table)).await?;
        let baseline = Baseline::of(model, &labels, &training_rows);
        let judged = (&held_rows[..], "held-out rows");
        let score = baseline.judge((model, &predictions), &labels, judged, &notes);
        note_the_fit(&fitted, &notes);
        Ok(Trained {
            gains: gains(model),
            predictions: with_held_out(&predictions, &held_rows)?,
            training_rows: data.rows(),
            notes: notes.finish(table),
            fitted,
            baseline,
            score,
            tiles,
        })
    }

    fn objective(&self, table: &dyn BatchSource) -> Result<Objective> {
        match (&self.objective, self.predict) {
            (Some(name), _) => name.parse(),
            (None, Some(TargetKind::Number)) => Ok(Objective::Squared),
            (None, kind) => Ok(Objective::suggest(table, &self.target, kind.is_some())?.0),
        }
    }

    fn booster(&self, objective: Objective) -> Result<Booster> {
        let booster = self.rounds.into_iter().fold(Booster::new(objective), Booster::rounds);
        let booster = self.depth.into_iter().fold(booster, Booster::depth);
        let booster = self.learning_rate.into_iter().fold(booster, Booster::learning_rate);
        booster.check().map(|()| booster)
    }

    fn labels(&self, table: &dyn BatchSource, has_classes: bool, notes: &Notes) -> Result<Labels> {
        let (target, columns) = (&self.target, Rows::from(table).columns());
        let column = columns.find(target)?;
        let is_feature =
            |it: usize| it != column && !self.ignore.iter().any(|name| name == columns.name(it));
        if !(0..columns.len()).any(is_feature) {
            return Err(Error::Data("tick at least one feature beside the target".into()));
        }
        if !has_classes {
            Labels::require_numbers(table, column)?;
        }
        let labels = Labels::read(table, column, has_classes)?;
        if labels.rows().next().is_none() {
            return Err(Error::Data(format!("no row has a value for the target {target:?}")));
        }
        labels.require_few_classes(target)?;
        if let Some(first) = labels.values.iter().position(|it| it.is_nan()) {
            let count = text::count(table.rows() - labels.rows().count() as u64);
            if !self.skip_missing_targets {
                return Err(Error::Data(format!(
                    "{}: the target {target:?} is missing in {count} row(s), the first here; tick \
                     \"Leave out rows with no target\"",
                    table.locate(first as u64)
                )));
            }
            notes.add(&format!("{count} row(s) with no {target:?} are left out"));
        }
        Ok(labels)
    }

    fn builder<'a>(
        &self,
        rows: Rows<'a>,
        objective: Objective,
        device: &Device,
    ) -> DatasetBuilder<'a> {
        let builder = Dataset::builder(rows)
            .target(&self.target)
            .categorical(objective.has_classes().then_some(&self.target));
        match device.progress_callback() {
            Some(callback) => builder.with_progress(move |progress| callback(progress)),
            None => builder,
        }
    }
}

/// The held-out loss may end this many times its least before that is worth a note.
const OVERFIT: f64 = 1.02;

fn note_the_fit(fitted: &Fitted, notes: &Notes) {
    let Some(curve) = fitted.curves.get(1) else {
        return notes.add("no rows are held out, so nothing shows how the model does on new rows");
    };
    if let (Some(best), Some(&last)) = (curve.best(), curve.values.last())
        && !curve.is_maximized
        && last > OVERFIT * curve.values[best]
    {
        notes.add(&format!(
            "the held-out loss was least after round {}, and later rounds overfit; try fewer \
             rounds, or less depth",
            text::count(best as u64 + 1)
        ));
    }
}

fn gains(model: &Model) -> Vec<(String, f64)> {
    let names = model.features().iter().map(|it| it.name().to_owned());
    let mut gains = Vec::from_iter(names.zip(model.importances(Importance::Gain)));
    gains.sort_by(|a, b| b.1.total_cmp(&a.1));
    gains
}

fn with_held_out(predictions: &RecordBatch, held_rows: &[usize]) -> Result<RecordBatch> {
    let mut is_held_out = vec![false; predictions.num_rows()];
    held_rows.iter().for_each(|&row| is_held_out[row] = true);
    let names = predictions.schema_ref().fields().iter().map(|it| it.name().as_str());
    let last = ("held_out", Arc::new(BooleanArray::from(is_held_out)) as ArrayRef);
    RecordBatch::try_from_iter(names.zip(predictions.columns().iter().cloned()).chain([last]))
        .map_err(|error| Error::Data(error.to_string()))
}
