//! Neighbours, spanning trees and HDBSCAN.

use std::sync::{Mutex, PoisonError};

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use tilewise::cluster::{Points, Tree};
use tilewise::{Hdbscan, NearestNeighbors, SpanningTree};

use crate::device::{Device, run_on};
use crate::errors::exception;
use crate::job::{Job, run};
use crate::process::Owned;
use crate::table::Table;

type Vector<'py, T> = Bound<'py, PyArray1<T>>;
type Matrix<'py, T> = Bound<'py, PyArray2<T>>;
/// The two rows of each, and its weight.
type Edges<'py> = (Vector<'py, u64>, Vector<'py, u64>, Vector<'py, f64>);
/// The parent of each, its child, its lambda and its size.
type Branches<'py> = (Vector<'py, u64>, Vector<'py, u64>, Vector<'py, f64>, Vector<'py, f64>);

#[derive(FromPyObject)]
pub enum Cloud<'py> {
    Single(PyReadonlyArray2<'py, f32>),
    Double(PyReadonlyArray2<'py, f64>),
    Columns(Table<'py>, Vec<String>),
}

impl Cloud<'_> {
    pub fn read<T>(
        &self,
        device: &Bound<'_, Device>,
        read: impl FnOnce(Points<'_>) -> PyResult<T>,
    ) -> PyResult<T> {
        match self {
            Self::Single(matrix) => read(matrix.as_array().into()),
            Self::Double(matrix) => read(matrix.as_array().into()),
            Self::Columns(table, names) => {
                read(table.read(|rows| run_on(device, |it| Points::from_table(it, rows, names)))?)
            }
        }
    }
}

fn column<'py, I, T: numpy::Element>(
    py: Python<'py>,
    all: &[I],
    of: fn(&I) -> T,
) -> Vector<'py, T> {
    PyArray1::from_iter(py, all.iter().map(of))
}

fn edges<'py>(py: Python<'py>, tree: &Tree) -> Edges<'py> {
    let all = tree.edges();
    (column(py, all, |it| it.from), column(py, all, |it| it.to), column(py, all, |it| it.weight))
}

#[pyfunction]
pub fn nearest_neighbors<'py>(
    device: &Bound<'py, Device>,
    points: Cloud<'py>,
    queries: Option<Cloud<'py>>,
    k: usize,
    metric: &str,
) -> PyResult<(Matrix<'py, u64>, Matrix<'py, f32>)> {
    let search = NearestNeighbors::new(k).metric(metric.parse().map_err(exception)?);
    let found = points.read(device, |points| match queries {
        Some(queries) => queries
            .read(device, |queries| run_on(device, |it| search.of_queries(it, points, queries))),
        None => run_on(device, |device| search.of_points(device, points)),
    })?;
    Ok((found.rows.into_pyarray(device.py()), found.distances.into_pyarray(device.py())))
}

/// Each call takes the device that it was made on.
#[pyclass(frozen, module = "tilewise._core")]
pub struct NeighborIndex(Owned<Mutex<tilewise::NeighborIndex>>);

impl NeighborIndex {
    fn ask<T: Send>(
        &self,
        device: &Bound<'_, Device>,
        queries: Cloud<'_>,
        ask: impl FnOnce(&mut tilewise::NeighborIndex, Points<'_>) -> tilewise::Result<T> + Send,
    ) -> PyResult<T> {
        let index = self.0.get()?;
        queries.read(device, |queries| {
            run_on(device, |device| {
                let mut index = index.lock().unwrap_or_else(PoisonError::into_inner);
                index.report_to(device)?;
                ask(&mut index, queries)
            })
        })
    }
}

#[pymethods]
impl NeighborIndex {
    #[new]
    fn new(device: &Bound<'_, Device>, points: Cloud<'_>, metric: &str) -> PyResult<Self> {
        let metric = metric.parse().map_err(exception)?;
        let index = points.read(device, |points| {
            run_on(device, |it| tilewise::NeighborIndex::new(it, points, metric))
        })?;
        Ok(Self(Owned::new(index.into())))
    }

    fn nearest<'py>(
        &self,
        device: &Bound<'py, Device>,
        queries: Cloud<'py>,
        k: usize,
    ) -> PyResult<(Matrix<'py, u64>, Matrix<'py, f32>)> {
        let found = self.ask(device, queries, |index, queries| index.nearest(queries, k))?;
        Ok((found.rows.into_pyarray(device.py()), found.distances.into_pyarray(device.py())))
    }

    fn within<'py>(
        &self,
        device: &Bound<'py, Device>,
        queries: Cloud<'py>,
        radius: f64,
    ) -> PyResult<(Vector<'py, u64>, Vector<'py, u64>, Vector<'py, f32>)> {
        let (py, found) =
            (device.py(), self.ask(device, queries, |index, it| index.within(it, radius))?);
        Ok((
            found.starts.into_pyarray(py),
            found.rows.into_pyarray(py),
            found.distances.into_pyarray(py),
        ))
    }
}

#[pyfunction]
pub fn spanning_tree<'py>(
    device: &Bound<'py, Device>,
    points: Cloud<'py>,
    min_samples: usize,
    metric: &str,
) -> PyResult<Edges<'py>> {
    let metric = metric.parse().map_err(exception)?;
    let settings = SpanningTree::new().min_samples(min_samples).metric(metric);
    let tree = points.read(device, |points| run_on(device, |it| settings.fit(it, points)))?;
    Ok(edges(device.py(), &tree))
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings {
    min_cluster_size: usize,
    min_samples: usize,
    metric: String,
    alpha: f64,
    cluster_selection_epsilon: f64,
    cluster_selection_method: String,
    allow_single_cluster: bool,
    max_cluster_size: Option<usize>,
}

impl Settings {
    fn parsed(&self) -> PyResult<Hdbscan> {
        let mut hdbscan = Hdbscan::new(self.min_cluster_size)
            .min_samples(self.min_samples)
            .metric(self.metric.parse().map_err(exception)?)
            .alpha(self.alpha)
            .selection_epsilon(self.cluster_selection_epsilon)
            .selection(self.cluster_selection_method.parse().map_err(exception)?)
            .allow_single_cluster(self.allow_single_cluster);
        if let Some(size) = self.max_cluster_size {
            hdbscan = hdbscan.max_cluster_size(size);
        }
        Ok(hdbscan)
    }
}

#[pyfunction]
pub fn hdbscan(
    device: &Bound<'_, Device>,
    points: Cloud<'_>,
    weights: Option<PyReadonlyArray1<'_, f64>>,
    settings: Settings,
    listener: Option<Py<PyAny>>,
) -> PyResult<Clustering> {
    let hdbscan = settings.parsed()?;
    let weights = weights.as_ref().map(|it| it.as_slice()).transpose()?;
    let fitted = points.read(device, |points| {
        Job::default().run_on(device, listener, |device| match weights {
            Some(weights) => hdbscan.fit_weighted(device, points, weights),
            None => hdbscan.fit(device, points),
        })
    });
    fitted.map(Clustering)
}

#[pyclass(frozen, module = "tilewise._core")]
pub struct Clustering(tilewise::cluster::Clustering);

#[pymethods]
impl Clustering {
    #[new]
    fn new(py: Python<'_>, bytes: &[u8]) -> PyResult<Self> {
        run(py, || tilewise::cluster::Clustering::from_bytes(bytes)).map(Self)
    }

    fn __getnewargs__(&self, py: Python<'_>) -> PyResult<(Vec<u8>,)> {
        run(py, || Ok((self.0.to_bytes(),)))
    }

    /// Labels, probabilities and outlier scores.
    fn rows<'py>(&self, py: Python<'py>) -> (Vector<'py, i64>, Vector<'py, f32>, Vector<'py, f32>) {
        let floats = |values| PyArray1::from_slice(py, values);
        let labels = PyArray1::from_slice(py, self.0.labels());
        (labels, floats(self.0.probabilities()), floats(self.0.outlier_scores()))
    }

    fn persistence(&self, py: Python<'_>) -> PyResult<Vec<f64>> {
        run(py, || Ok(self.0.persistence()))
    }

    fn medoids(&self, py: Python<'_>) -> PyResult<Vec<u64>> {
        run(py, || Ok(self.0.medoids()))
    }

    fn exemplars(&self, py: Python<'_>) -> PyResult<Vec<Vec<u64>>> {
        run(py, || Ok(self.0.exemplars()))
    }

    fn with_settings(&self, py: Python<'_>, settings: Settings) -> PyResult<Self> {
        let settings = settings.parsed()?;
        run(py, || self.0.with_settings(settings)).map(Self)
    }

    fn min_samples(&self) -> usize {
        self.0.min_samples()
    }

    fn relative_validity(&self, py: Python<'_>) -> PyResult<f64> {
        run(py, || Ok(self.0.relative_validity()))
    }

    fn dbscan<'py>(&self, py: Python<'py>, cut: f64, size: usize) -> PyResult<Vector<'py, i64>> {
        Ok(run(py, || Ok(self.0.dbscan(cut, size)))?.into_pyarray(py))
    }

    fn edges<'py>(&self, py: Python<'py>) -> PyResult<Edges<'py>> {
        Ok(edges(py, &run(py, || Ok(self.0.tree()))?))
    }

    fn linkage<'py>(&self, py: Python<'py>) -> PyResult<Matrix<'py, f64>> {
        Ok(run(py, || Ok(self.0.tree().linkage()))?.into_pyarray(py))
    }

    fn condensed_tree<'py>(&self, py: Python<'py>) -> PyResult<Branches<'py>> {
        let all = &run(py, || Ok(self.0.condensed_tree()))?;
        let (parents, children) = (column(py, all, |it| it.parent), column(py, all, |it| it.child));
        Ok((parents, children, column(py, all, |it| it.lambda), column(py, all, |it| it.size)))
    }

    fn predict<'py>(
        &self,
        device: &Bound<'py, Device>,
        points: Cloud<'py>,
    ) -> PyResult<(Vector<'py, i64>, Vector<'py, f32>)> {
        let py = device.py();
        let found =
            points.read(device, |points| run_on(device, |it| self.0.predict(it, points)))?;
        Ok((found.labels.into_pyarray(py), found.probabilities.into_pyarray(py)))
    }

    /// Of the fitted rows, if there are no `points`.
    fn membership_vectors<'py>(
        &self,
        device: &Bound<'py, Device>,
        points: Option<Cloud<'py>>,
    ) -> PyResult<Matrix<'py, f32>> {
        let shares = match points {
            Some(points) => points
                .read(device, |points| run_on(device, |it| self.0.predict_membership(it, points))),
            None => run_on(device, |device| self.0.membership_vectors(device)),
        };
        Ok(shares?.into_pyarray(device.py()))
    }

    fn membership<'py>(
        &self,
        device: &Bound<'py, Device>,
        top: usize,
    ) -> PyResult<(Matrix<'py, i64>, Matrix<'py, f32>)> {
        let found = run_on(device, |device| self.0.membership(device, top))?;
        Ok((found.clusters.into_pyarray(device.py()), found.shares.into_pyarray(device.py())))
    }
}
