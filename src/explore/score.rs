//! Judges a model by rows that it has not seen, beside a guess that needs no model.

use std::sync::{Mutex, PoisonError};

use arrow_array::RecordBatch;
use serde::{Deserialize, Serialize};

use super::labels::Labels;
use super::wording::{in_app_terms, rounded};
use crate::data::{BatchSource, arrow};
use crate::{Device, Error, Model, Result, Rows, text};

/// The best single guess for the rows that a model was trained on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Baseline {
    /// Their commonest class.
    Class(String),
    /// The mean of their targets.
    Mean(f64),
}

/// The accuracy for classes, or the root of the mean squared error for numbers.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Score {
    /// The rows that were judged.
    pub rows: u64,
    /// That of the model.
    pub model: f64,
    /// That of the baseline.
    pub baseline: f64,
    /// A caption and a rounded figure for the model, and the same for the baseline.
    pub figures: [[String; 2]; 2],
}

/// A model's predictions for another table.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scored {
    /// As [`Model::prediction_table`] gives them.
    pub predictions: RecordBatch,
    /// `None` if no row has a target.
    pub score: Option<Score>,
    /// What a person should know about the table and the score.
    pub notes: Vec<String>,
}

/// What a job has to tell, from any thread. Each note is kept once.
#[derive(Default)]
pub(super) struct Notes(Mutex<Vec<String>>);

impl Notes {
    pub fn add(&self, note: &str) {
        let mut all = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let note = Some(in_app_terms(note)).filter(|note| !all.contains(note));
        all.extend(note);
    }

    /// With those of the `table` after them.
    pub fn finish(self, table: &dyn BatchSource) -> Vec<String> {
        table.notes().iter().for_each(|note| self.add(note));
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

/// For each class of `labels`, the model's. `1.0` may be the class `1`, and `True` the class `true`.
fn known_classes<'m>(labels: &Labels, model: &'m Model) -> Vec<Option<&'m str>> {
    let known = || model.classes().iter().map(String::as_str);
    let find = |label: &String| {
        let is_alike = |class: &&str| match [label, *class].map(str::parse::<f64>) {
            [Ok(label), Ok(class)] => label == class,
            _ => label.eq_ignore_ascii_case(class),
        };
        known().find(|class| class == label).or_else(|| known().find(is_alike))
    };
    labels.classes.iter().map(find).collect()
}

impl Baseline {
    /// That of the `rows` that `model` was trained on.
    pub(super) fn of(model: &Model, labels: &Labels, rows: &[usize]) -> Self {
        if model.classes().is_empty() {
            let sum = rows.iter().map(|&row| labels.values[row]).sum::<f64>();
            return Self::Mean(sum / rows.len() as f64);
        }
        let (known, mut counts) = (known_classes(labels, model), vec![0_u64; labels.classes.len()]);
        rows.iter().for_each(|&row| counts[labels.class(row)] += 1);
        let count = |class: &&String| -> u64 {
            known.iter().zip(&counts).filter(|it| *it.0 == Some(class)).map(|it| it.1).sum()
        };
        // The first of equals wins.
        Self::Class(model.classes().iter().rev().max_by_key(count).cloned().unwrap_or_default())
    }

    /// Judges some `rows` of the `predictions`. `kind` is what its caption calls them.
    pub(super) fn judge(
        &self,
        (model, predictions): (&Model, &RecordBatch),
        labels: &Labels,
        (rows, kind): (&[usize], &str),
        notes: &Notes,
    ) -> Option<Score> {
        if rows.is_empty() {
            return None;
        }
        let mean = |term: &mut dyn FnMut(usize) -> f64| {
            rows.iter().map(|&row| term(row)).sum::<f64>() / rows.len() as f64
        };
        let place = format!("on {} {kind}", text::count(rows.len() as u64));
        let (values, figures, is_better) = match self {
            Self::Class(guess) => {
                let (known, mut scratch) = (known_classes(labels, model), String::new());
                let truth = |row| known[labels.class(row)];
                let own = mean(&mut |row| {
                    f64::from(arrow::text(predictions.column(0), row, &mut scratch) == truth(row))
                });
                let guessed = mean(&mut |row| f64::from(truth(row) == Some(guess)));
                note_unknown_classes(labels, rows, &known, notes);
                let figures = [
                    [format!("Accuracy {place}"), percent(own)],
                    [format!("Baseline: always {guess:?}"), percent(guessed)],
                ];
                ([own, guessed], figures, own > guessed)
            }
            Self::Mean(guess) => {
                // Of several quantiles the middle one is judged.
                let column = predictions.column(model.quantiles().len() / 2);
                let mut predicted = vec![0.0; predictions.num_rows()];
                arrow::numbers(column, 0..predicted.len(), &mut predicted);
                let own = mean(&mut |row| (predicted[row] - labels.values[row]).powi(2)).sqrt();
                let guessed = mean(&mut |row| (guess - labels.values[row]).powi(2)).sqrt();
                let figures = [
                    [format!("Error (RMSE) {place}"), rounded(own)],
                    [format!("Baseline: always the mean, {}", rounded(*guess)), rounded(guessed)],
                ];
                ([own, guessed], figures, own < guessed)
            }
        };
        if !is_better {
            notes.add("on these rows the model is no better than the baseline");
        }
        Some(Score { rows: rows.len() as u64, model: values[0], baseline: values[1], figures })
    }
}

/// Only a perfect score is spelled as 100%.
fn percent(share: f64) -> String {
    format!("{:.1}%", if share < 1.0 { (100.0 * share).min(99.9) } else { 100.0 })
}

fn note_unknown_classes(labels: &Labels, rows: &[usize], known: &[Option<&str>], notes: &Notes) {
    let mut unknown = rows.iter().map(|&row| labels.class(row)).filter(|&it| known[it].is_none());
    if let Some(first) = unknown.next() {
        let (count, class) = (text::count(1 + unknown.count() as u64), &labels.classes[first]);
        notes.add(&format!(
            "{count} row(s) have a class that training never saw, such as {class:?}, and count as wrong"
        ));
    }
}

impl Scored {
    /// Predicts each row of `table`, and judges those that have the model's target.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn new(
        device: &Device,
        model: &Model,
        baseline: &Baseline,
        table: &dyn BatchSource,
    ) -> Result<Self> {
        crate::device::block_on(Self::new_async(device, model, baseline, table))
    }

    /// The async twin of [`Self::new`].
    pub async fn new_async(
        device: &Device,
        model: &Model,
        baseline: &Baseline,
        table: &dyn BatchSource,
    ) -> Result<Self> {
        let has_classes = !model.classes().is_empty();
        let suits = matches!(baseline, Baseline::Class(_)) == has_classes;
        Error::require(suits, "the baseline", "that of the model", format_args!("{baseline:?}"))?;
        let (notes, target) = (Notes::default(), model.target().unwrap_or_default());
        let listener = |note: &str| notes.add(note);
        let rows = Rows::from(table).with_notes(&listener);
        let predictions = model.prediction_table_async(device, rows).await?;
        let score = match rows.columns().find_alike(target) {
            Err(Error::UnknownColumn { .. }) => {
                notes.add(&format!(
                    "{} has no column {target:?}, so its predictions cannot be judged",
                    table.name()
                ));
                None
            }
            column => {
                let labels = Labels::read(table, column?, has_classes)?;
                let judged = Vec::from_iter(labels.rows());
                if let missing @ 1.. = table.rows() - judged.len() as u64 {
                    let missing = text::count(missing);
                    notes.add(&format!("{missing} row(s) have no {target:?}, and are not judged"));
                }
                baseline.judge((model, &predictions), &labels, (&judged, "rows"), &notes)
            }
        };
        Ok(Self { predictions, score, notes: notes.finish(table) })
    }
}
