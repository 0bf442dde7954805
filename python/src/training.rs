//! Training, and cross-validation.

use std::ops::ControlFlow;
use std::path::PathBuf;

use numpy::{PyReadonlyArray2, ToPyArray};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tilewise::boost::{Curve, EvalMetric, Gradients, Monotone, Training};
use tilewise::{Booster, Objective};

use crate::dataset::Dataset;
use crate::device::Device;
use crate::errors::exception;
use crate::job::Job;
use crate::model::Model;

/// The setting `name` is the booster's method of that name.
fn apply(booster: Booster, name: &str, value: &Bound<'_, PyAny>, job: &Job) -> PyResult<Booster> {
    macro_rules! plain {
        ($($method:ident)*) => {
            match name {
                $(stringify!($method) => booster.$method(value.extract()?),)*
                _ => return Err(PyValueError::new_err(format!("a booster has no setting {name:?}"))),
            }
        };
    }
    Ok(match name {
        "monotone" => {
            let way = |rises| if rises { Monotone::Increasing } else { Monotone::Decreasing };
            let features = value.extract::<Vec<(String, bool)>>()?.into_iter();
            features.fold(booster, |it, (feature, rises)| it.monotone(feature, way(rises)))
        }
        "interaction" => {
            value.extract::<Vec<Vec<String>>>()?.into_iter().fold(booster, Booster::interaction)
        }
        "class_weight" => {
            let classes = value.extract::<Vec<(String, f32)>>()?.into_iter();
            classes.fold(booster, |it, (class, weight)| it.class_weight(class, weight))
        }
        "gradients" => {
            let (function, job) = (value.clone().unbind(), job.clone());
            booster.gradients(move |mut it| _ = job.attempt(|py| fill(function.bind(py), &mut it)))
        }
        _ => plain! {
            rounds depth leaves learning_rate l1 l2 min_child_weight min_rows min_gain max_step
            subsample sample_by_gradient bagging_temperature columns_by_tree columns_by_node
            gradient_bits balance_classes combinations words seed columns_by_level symmetric
            vector_leaves drop_rate drop_skip base_score
        },
    })
}

/// The package has seen to it that `function` gives arrays in the shape of the margins.
fn fill(function: &Bound<'_, PyAny>, asked: &mut Gradients<'_>) -> PyResult<()> {
    let py = function.py();
    let given = function.call1((asked.margins.to_pyarray(py), asked.labels.to_pyarray(py)))?;
    let [gradients, hessians]: [PyReadonlyArray2<'_, f32>; 2] = given.extract()?;
    asked.gradients.assign(&gradients.as_array());
    asked.hessians.assign(&hessians.as_array());
    Ok(())
}

fn booster(objective: &str, settings: &Bound<'_, PyDict>, job: &Job) -> PyResult<Booster> {
    let mut booster: Booster = objective.parse().map_err(exception)?;
    for (name, value) in settings {
        booster = apply(booster, &name.extract::<String>()?, &value, job)?;
    }
    Ok(booster)
}

/// Each objective's name, whether it takes a number, and what it predicts.
#[pyfunction]
pub fn objectives() -> Vec<(String, bool, &'static str)> {
    let describe = |it: Objective| {
        let kind = if it.has_classes() {
            "classes"
        } else if it.is_ranking() {
            "ranks"
        } else {
            "numbers"
        };
        let usage = it.usage();
        let (name, number) = usage.split_once(':').unzip();
        (name.unwrap_or(&usage).into(), number.is_some(), kind)
    };
    Objective::all().map(describe).collect()
}

/// Each metric, with the default of any number after a colon, and whether more is better.
#[pyfunction]
pub fn metrics() -> Vec<(String, bool)> {
    EvalMetric::all().map(|it| (it.to_string(), it.is_maximized())).collect()
}

#[derive(FromPyObject)]
enum Metric {
    Named(String),
    /// With whether it is maximised.
    Custom(String, bool, Py<PyAny>),
}

/// The attributes of `tilewise._training.Run`.
#[derive(FromPyObject)]
pub struct Run<'py> {
    objective: String,
    settings: Bound<'py, PyDict>,
    data: Py<Dataset>,
    validation: Vec<(String, Py<Dataset>)>,
    /// These are only reported.
    reported: Vec<String>,
    metrics: Vec<Metric>,
    deciding_metrics: usize,
    early_stopping: Option<u32>,
    on_round: Option<Py<PyAny>>,
    start: Option<Py<Model>>,
    checkpoint: Option<PathBuf>,
}

impl Run<'_> {
    fn training<'a>(&'a self, job: &'a Job) -> PyResult<Training<'a>> {
        let booster = booster(&self.objective, &self.settings, job)?;
        let mut training = booster.training(&self.data.get().0);
        for (name, data) in &self.validation {
            training = training.validate_on(name, &data.get().0);
        }
        for name in &self.reported {
            training = training.metric(name.parse().map_err(exception)?);
        }
        if !self.reported.is_empty() {
            // The last decides, which is the objective's own unless there are `metrics`.
            training = training.metric(booster.objective().metric());
        }
        training = training.deciding_metrics(self.deciding_metrics);
        for metric in &self.metrics {
            training = match metric {
                Metric::Named(name) => training.metric(name.parse().map_err(exception)?),
                Metric::Custom(name, is_maximized, function) => {
                    training.custom_metric(name, *is_maximized, |predicted, labels, weights| {
                        let score = job.attempt(|py| {
                            let weights = weights.map(|it| it.to_pyarray(py));
                            let arrays = (predicted.to_pyarray(py), labels.to_pyarray(py), weights);
                            function.call1(py, arrays)?.extract(py)
                        });
                        score.unwrap_or(f64::NAN)
                    })
                }
            };
        }
        if let Some(callback) = &self.on_round {
            training = training.on_round(|round| {
                let scores = round.scores.iter().map(|it| (it.set, it.metric, it.value));
                let report = (round.number, Vec::from_iter(scores), round.deciding_score);
                match job.attempt(|py| callback.call1(py, report)?.is_truthy(py)) {
                    Some(false) => ControlFlow::Continue(()),
                    _ => ControlFlow::Break(()),
                }
            });
        }
        if let Some(rounds) = self.early_stopping {
            training = training.early_stopping(rounds);
        }
        if let Some(model) = &self.start {
            training = training.continue_from(&model.get().0);
        }
        if let Some(path) = &self.checkpoint {
            training = training.checkpoint(path);
        }
        Ok(training)
    }
}

/// The set, the metric, the values, and the place of the best.
type Scores = (String, String, Vec<f64>, Option<usize>);

fn scores(curves: Vec<Curve>) -> Vec<Scores> {
    let scores = |curve: Curve| {
        let best = curve.best();
        (curve.set, curve.metric, curve.values, best)
    };
    curves.into_iter().map(scores).collect()
}

#[pyfunction]
pub fn check(objective: &str, settings: &Bound<'_, PyDict>) -> PyResult<()> {
    booster(objective, settings, &Job::default())?.check().map_err(exception)
}

/// The name and the value of each setting that a run chose.
type Chosen = Vec<(&'static str, f32)>;

/// The model, the curves, the place of the one that decides, and what was chosen.
#[pyfunction]
pub fn train(
    device: &Bound<'_, Device>,
    run: Run<'_>,
    listener: Option<Py<PyAny>>,
) -> PyResult<(Model, Vec<Scores>, Option<usize>, Chosen)> {
    let job = Job::default();
    let training = run.training(&job)?;
    let fitted = job.run_on(device, listener, |device| training.fit(device))?;
    let chosen = fitted.choice.map(|it| it.settings).unwrap_or_default();
    Ok((Model(fitted.model), scores(fitted.curves), fitted.deciding_curve, chosen))
}

#[derive(FromPyObject)]
pub enum Folds {
    Random(u32),
    OfRows(Vec<u32>),
}

/// The means over the folds, and their deviations.
#[pyfunction]
pub fn cross_validate(
    device: &Bound<'_, Device>,
    run: Run<'_>,
    folds: Folds,
    listener: Option<Py<PyAny>>,
) -> PyResult<(Vec<Scores>, Vec<Vec<f64>>)> {
    let job = Job::default();
    let training = run.training(&job)?;
    let result = job.run_on(device, listener, |device| match folds {
        Folds::Random(count) => training.cross_validate(device, count),
        Folds::OfRows(folds) => training.cross_validate_on(device, &folds),
    })?;
    Ok((scores(result.means), result.deviations))
}
