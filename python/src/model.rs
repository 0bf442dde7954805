//! A trained model.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyReadonlyArray2};
use pyo3::prelude::*;
use tilewise::boost::Importance;
use tilewise::data::write_atomically;

use crate::device::{Device, run_on};
use crate::errors::exception;
use crate::file::Reading;
use crate::job::run;
use crate::table::Table;

#[pyclass(frozen, module = "tilewise._core")]
pub struct Model(pub tilewise::Model);

#[pymethods]
impl Model {
    #[new]
    fn new(py: Python<'_>, json: &str) -> PyResult<Self> {
        run(py, || tilewise::Model::from_json(json)).map(Self)
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        run(py, || tilewise::Model::load(path)).map(Self)
    }

    fn to_json(&self) -> String {
        self.0.to_json()
    }

    fn save(&self, py: Python<'_>, path: PathBuf, format: &str) -> PyResult<()> {
        run(py, || {
            let bytes = match format {
                "xgboost" => self.0.to_xgboost_json()?.into_bytes(),
                "onnx" => self.0.to_onnx()?,
                _ => self.0.to_json().into_bytes(),
            };
            write_atomically(path, |file| file.write_all(&bytes))
        })
    }

    fn objective(&self) -> String {
        self.0.describe_objective()
    }

    fn outputs(&self) -> usize {
        self.0.outputs()
    }

    fn trees_per_round(&self) -> usize {
        self.0.trees_per_round()
    }

    fn rounds(&self) -> u32 {
        self.0.rounds()
    }

    fn classes(&self) -> &[String] {
        self.0.classes()
    }

    fn classes_are_text(&self) -> bool {
        self.0.classes_are_text()
    }

    fn origin(&self) -> Option<f64> {
        self.0.origin()
    }

    /// Whether it knows categories only by XGBoost's codes.
    fn takes_codes(&self) -> bool {
        self.0.features().iter().any(|feature| feature.is_open())
    }

    fn stored_rounds(&self) -> u32 {
        self.0.stored_rounds()
    }

    fn with_missing(&self, number: f64) -> Self {
        Self(self.0.clone().with_missing(number))
    }

    fn features(&self) -> Vec<&str> {
        self.0.features().iter().map(|feature| feature.name()).collect()
    }

    fn reading(&self) -> Reading {
        Reading::of(self.0.features(), self.0.conventions())
    }

    /// Whether no feature is a category or a text.
    fn is_numeric(&self) -> bool {
        self.0.features().iter().all(|it| it.cuts().is_some())
    }

    fn absent_is_missing(&self) -> bool {
        self.0.absent_is_missing()
    }

    /// By gain, by splits and by cover.
    fn importances(&self) -> [Vec<f64>; 3] {
        [Importance::Gain, Importance::Splits, Importance::Cover].map(|it| self.0.importances(it))
    }

    fn first_rounds(&self, rounds: u32) -> PyResult<Self> {
        self.0.first_rounds(rounds).map(Self).map_err(exception)
    }

    /// `what` is the name of the model's method.
    fn apply<'py>(
        &self,
        device: &Bound<'py, Device>,
        table: Table<'py>,
        what: &str,
        base_margins: Option<PyReadonlyArray2<'py, f32>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let (py, model, base) =
            (device.py(), &self.0, base_margins.as_ref().map(|it| it.as_array()));
        macro_rules! call {
            ($method:ident $(, $more:expr)?) => {
                table
                    .read_and_warn(py, |rows| run_on(device, |device| model.$method(device, rows $(, $more)?)))?
                    .into_pyarray(py)
                    .into_any()
            };
        }
        Ok(match (what, base) {
            ("predict" | "margins", None) if model.origin().is_some() => call!(predict_f64),
            ("shap_values", _) if model.origin().is_some() => call!(shap_values_f64),
            ("margins", _) => call!(margins),
            ("shap_interactions", _) => call!(shap_interactions),
            ("leaves", _) => call!(leaves),
            ("shap_values", _) => call!(shap_values),
            (_, Some(base)) => call!(predict_from, base),
            (_, None) => call!(predict),
        })
    }
}
