//! A table in files, and how an earlier table says that it is to be read.

use std::path::PathBuf;

use pyo3::prelude::*;
use tilewise::TableFile;
use tilewise::boost::Feature;
use tilewise::data::{Conventions, Csr, ReadOptions};

use crate::job::{Job, run};

/// How the table of a model or a data set was read.
#[pyclass(frozen, module = "tilewise._core")]
pub struct Reading(ReadOptions);

impl Reading {
    pub fn of(features: &[Feature], conventions: &Conventions) -> Self {
        let index = |it: &Feature| it.name().strip_prefix('x')?.parse::<usize>().ok();
        let last = features.iter().filter_map(index).filter(|&it| it < Csr::MAX_COLUMNS).max();
        Self(ReadOptions::new().sparse_features(last.map_or(0, |last| last + 1)).like(conventions))
    }
}

#[pyclass(frozen, module = "tilewise._core")]
pub struct File(pub TableFile);

#[pymethods]
impl File {
    #[new]
    fn new(
        py: Python<'_>,
        paths: Vec<PathBuf>,
        like: Option<&Reading>,
        absent_is_missing: bool,
    ) -> PyResult<Self> {
        let (job, options) =
            (Job::default(), like.map_or_else(ReadOptions::new, |it| it.0.clone()));
        let options = options.with_progress(job.watcher(None)).absent_is_missing(absent_is_missing);
        job.run(py, || options.open_all(paths)).map(Self)
    }

    fn columns(&self) -> Vec<String> {
        self.0.schema().fields().iter().map(|field| field.name().clone()).collect()
    }

    fn few_values(&self, py: Python<'_>, column: &str) -> PyResult<Option<Vec<String>>> {
        run(py, || self.0.few_values(column))
    }

    fn notes(&self) -> Vec<String> {
        self.0.notes()
    }
}
