//! UMAP.

use std::path::PathBuf;

use numpy::{IntoPyArray, PyArray2, PyReadonlyArray1, PyReadonlyArray2, ToPyArray};
use pyo3::prelude::*;
use tilewise::Umap;
use tilewise::cluster::{Hints, Start};

use crate::cluster::Cloud;
use crate::device::{Device, run_on};
use crate::errors::exception;
use crate::job::run;

/// The arguments of the methods of `Umap`.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings {
    neighbors: usize,
    dimensions: usize,
    metric: String,
    min_distance: f64,
    spread: f64,
    curve: Option<[f64; 2]>,
    epochs: Option<u32>,
    learning_rate: f64,
    repulsion: f64,
    negative_samples: u32,
    local_connectivity: f64,
    union_share: f64,
    label_weight: f64,
    start: String,
    seed: u64,
}

impl Settings {
    fn umap(self) -> tilewise::Result<Umap> {
        let start = match &*self.start {
            "pca" => Start::Pca,
            "random" => Start::Random,
            _ => Start::Spectral,
        };
        let umap = Umap::new()
            .neighbors(self.neighbors)
            .dimensions(self.dimensions)
            .metric(self.metric.parse()?)
            .min_distance(self.min_distance)
            .spread(self.spread)
            .learning_rate(self.learning_rate)
            .repulsion(self.repulsion)
            .negative_samples(self.negative_samples)
            .local_connectivity(self.local_connectivity)
            .union_share(self.union_share)
            .label_weight(self.label_weight)
            .start(start)
            .seed(self.seed);
        Ok(self
            .epochs
            .into_iter()
            .fold(self.curve.into_iter().fold(umap, Umap::curve), Umap::epochs))
    }
}

#[pyclass(frozen, module = "tilewise._core")]
pub struct Embedding(tilewise::cluster::Embedding);

#[pymethods]
impl Embedding {
    #[new]
    fn new(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        run(py, || tilewise::cluster::Embedding::from_bytes(bytes)).map(Self)
    }

    fn __getnewargs__(&self, py: Python<'_>) -> PyResult<(Vec<u8>,)> {
        run(py, || Ok((self.0.to_bytes(),)))
    }

    #[staticmethod]
    fn fit(
        device: &Bound<'_, Device>,
        named: (Cloud<'_>, Vec<String>),
        settings: Settings,
        given: (Option<PyReadonlyArray1<'_, i64>>, Option<PyReadonlyArray2<'_, f32>>),
    ) -> PyResult<Self> {
        let ((points, names), (labels, places)) = (named, given);
        let (umap, mut hints) = (settings.umap().map_err(exception)?, Hints::default());
        hints.labels = labels.as_ref().map(|it| it.as_slice()).transpose()?;
        hints.places = places.as_ref().map(|it| it.as_array());
        let map =
            points.read(device, |points| run_on(device, |it| umap.fit_with(it, points, hints)))?;
        Ok(Self(map.with_column_names(names)))
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        run(py, || tilewise::cluster::Embedding::load(path)).map(Self)
    }

    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        run(py, || self.0.save(path))
    }

    fn places<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray2<f32>> {
        self.0.places().to_pyarray(py)
    }

    /// The first line of its file.
    fn header(&self) -> String {
        self.0.describe()
    }

    fn transform<'py>(
        &self,
        device: &Bound<'py, Device>,
        points: Cloud<'py>,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let places =
            points.read(device, |points| run_on(device, |it| self.0.transform(it, points)))?;
        Ok(places.into_pyarray(device.py()))
    }
}
