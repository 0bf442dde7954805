//! The forms in which a table comes from Python. None is copied.

use std::path::PathBuf;

use arrow_pyarrow::PyArrowType;
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use tilewise::arrow_array::RecordBatch;
use tilewise::data::{Csr, ReadOptions};
use tilewise::{Rows, TableFile, f16};

use crate::job::{Job, exception, run};
use crate::model::Model;

#[pyclass(frozen, module = "tilewise._core")]
pub struct File(TableFile);

#[pymethods]
impl File {
    /// With a `model`, it is read as that one's training file was.
    #[new]
    fn new(py: Python<'_>, paths: Vec<PathBuf>, model: Option<&Model>) -> PyResult<Self> {
        let job = Job::default();
        let mut options = ReadOptions::new().with_progress(job.watcher(None));
        if let Some(Model(model)) = model {
            options = options.absent_is_missing(model.absent_is_missing());
            options = options.sparse_features(model.features().len());
            options = options.like(&model.conventions());
        }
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

#[derive(FromPyObject)]
pub enum Floats<'py> {
    Single(PyReadonlyArray1<'py, f32>),
    Double(PyReadonlyArray1<'py, f64>),
}

#[derive(FromPyObject)]
pub struct Sparse<'py> {
    columns: usize,
    starts: PyReadonlyArray1<'py, u64>,
    indices: PyReadonlyArray1<'py, u32>,
    values: Floats<'py>,
    absent_is_missing: bool,
}

impl Sparse<'_> {
    fn csr(&self) -> PyResult<Csr<'_>> {
        let (starts, indices) = (self.starts.as_slice()?, self.indices.as_slice()?);
        let csr = match &self.values {
            Floats::Single(it) => Csr::from_f32(self.columns, starts, indices, it.as_slice()?),
            Floats::Double(it) => Csr::new(self.columns, starts, indices, it.as_slice()?),
        };
        Ok(csr.map_err(exception)?.absent_is_missing(self.absent_is_missing))
    }
}

macro_rules! table {
    ($($variant:ident: $type:ty),*) => {
        #[derive(FromPyObject)]
        pub enum Table<'py> {
            $($variant(PyReadonlyArray2<'py, $type>),)*
            File(Bound<'py, File>),
            Sparse(Sparse<'py>),
            Batches(PyArrowType<Vec<RecordBatch>>),
        }

        impl Table<'_> {
            pub fn read<T>(&self, read: impl FnOnce(Rows<'_>) -> PyResult<T>) -> PyResult<T> {
                match self {
                    $(Self::$variant(matrix) => read(matrix.as_array().into()),)*
                    Self::File(file) => read((&file.get().0).into()),
                    Self::Sparse(matrix) => read((&matrix.csr()?).into()),
                    Self::Batches(batches) => read((&batches.0).into()),
                }
            }
        }
    };
}

table! {
    F64: f64, F32: f32, F16: f16, I64: i64, I32: i32, I16: i16, I8: i8,
    U64: u64, U32: u32, U16: u16, U8: u8, Bool: bool
}
