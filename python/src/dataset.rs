//! Binning a table, alone or as one of several workers.

use std::io;
use std::sync::Arc;

use numpy::{PyArray1, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tilewise::boost::{DatasetBuilder, Workers};

use crate::device::bytes;
use crate::file::Reading;
use crate::job::{Job, run};
use crate::model::Model;
use crate::table::Table;

/// An object with `count`, `place`, the `ranges` of its rows, and a method `sum` that returns the sums.
struct Peers {
    object: Py<PyAny>,
    count: usize,
    place: usize,
}

impl Workers for Peers {
    fn count(&self) -> usize {
        self.count
    }

    fn place(&self) -> usize {
        self.place
    }

    fn sum(&self, values: &mut [u64]) -> io::Result<()> {
        let summed = Python::attach(|py| -> PyResult<()> {
            let own = PyArray1::from_slice(py, values);
            let sums = self.object.bind(py).call_method1("sum", (own,))?;
            let sums: PyReadonlyArray1<'_, u64> = sums.extract()?;
            if sums.len()? != values.len() {
                return Err(PyValueError::new_err("the workers are out of step"));
            }
            values.copy_from_slice(sums.as_slice()?);
            Ok(())
        });
        summed.map_err(io::Error::other)
    }
}

#[derive(FromPyObject)]
enum Numbers<'py> {
    F64(PyReadonlyArray1<'py, f64>),
    F32(PyReadonlyArray1<'py, f32>),
    I64(PyReadonlyArray1<'py, i64>),
    U8(PyReadonlyArray1<'py, u8>),
}

/// The setting `name` is the builder's method of that name.
fn apply<'a>(
    builder: DatasetBuilder<'a>,
    name: &str,
    value: &Bound<'_, PyAny>,
) -> PyResult<DatasetBuilder<'a>> {
    let (text, texts) = (|| value.extract::<String>(), || value.extract::<Vec<String>>());
    macro_rules! numbers {
        ($method:ident) => {
            match value.extract()? {
                Numbers::F64(it) => builder.$method(it.as_array()),
                Numbers::F32(it) => builder.$method(it.as_array()),
                Numbers::I64(it) => builder.$method(it.as_array()),
                Numbers::U8(it) => builder.$method(it.as_array()),
            }
        };
    }
    Ok(match name {
        "target" => builder.target(text()?),
        "labels" => numbers!(labels),
        "label_matrix" => {
            builder.label_matrix(value.extract::<PyReadonlyArray2<'_, f64>>()?.as_array())
        }
        "classes" => builder.classes(texts()?),
        "classes_are_text" => builder.classes_are_text(value.extract()?),
        "category_codes" => (value.extract::<Vec<(String, Vec<String>)>>()?.into_iter())
            .fold(builder, |builder, (column, levels)| builder.category_codes(column, levels)),
        "missing" => builder.missing(value.extract()?),
        "weight_column" => builder.weight_column(text()?),
        "weights" => numbers!(weights),
        "query_column" => builder.query_column(text()?),
        "query_sizes" => builder.query_sizes(value.extract::<Vec<usize>>()?),
        "base_margins" => {
            builder.base_margins(value.extract::<PyReadonlyArray2<'_, f64>>()?.as_array())
        }
        "categorical" => builder.categorical(texts()?),
        "text" => builder.text(texts()?),
        "ignore" => builder.ignore(texts()?),
        "bins" => builder.bins(value.extract()?),
        "subset_categories" => builder.subset_categories(value.extract()?),
        "like" => builder.like(&value.cast::<Dataset>()?.get().0),
        "continuing" => builder.continuing(&value.cast::<Model>()?.get().0),
        "host_memory" => builder.host_memory(bytes(&text()?)?),
        "threads" => builder.threads(value.extract()?),
        "across" => {
            let (count, place) = (value.getattr("count")?, value.getattr("place")?);
            let (count, place) = (count.extract()?, place.extract()?);
            let ranges: Vec<(u64, u64)> = value.getattr("ranges")?.extract()?;
            let peers = Peers { object: value.clone().unbind(), count, place };
            builder.across(Arc::new(peers), ranges.into_iter().map(|(start, end)| start..end))
        }
        _ => return Err(PyValueError::new_err(format!("a data set has no setting {name:?}"))),
    })
}

#[pyclass(frozen, module = "tilewise._core")]
pub struct Dataset(pub tilewise::Dataset);

#[pymethods]
impl Dataset {
    #[new]
    fn new(
        table: Table<'_>,
        settings: &Bound<'_, PyDict>,
        listener: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let job = Job::default();
        table.read_and_warn(settings.py(), |rows| {
            let mut builder = tilewise::Dataset::builder(rows).with_progress(job.watcher(listener));
            for (name, value) in settings {
                builder = apply(builder, &name.extract::<String>()?, &value)?;
            }
            job.run(settings.py(), || builder.build()).map(Self)
        })
    }

    fn rows(&self) -> u64 {
        self.0.rows()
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

    fn features(&self) -> Vec<&str> {
        self.0.features().iter().map(|feature| feature.name()).collect()
    }

    fn select(&self, py: Python<'_>, rows: PyReadonlyArray1<'_, u64>) -> PyResult<Self> {
        let rows = rows.as_slice()?;
        run(py, || self.0.select(rows)).map(Self)
    }
}
