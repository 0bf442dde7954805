//! The forms in which a table comes from Python. None is copied.

use std::path::PathBuf;
use std::sync::mpsc::channel;

use arrow_pyarrow::PyArrowType;
use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use tilewise::arrow_array::RecordBatch;
use tilewise::boost::Feature;
use tilewise::data::{Csr, ReadOptions};
use tilewise::{Rows, TableFile, f16};

use crate::dataset::Dataset;
use crate::job::{Job, exception, run};
use crate::model::Model;

#[pyclass(frozen, module = "tilewise._core")]
pub struct File(TableFile);

#[derive(FromPyObject)]
enum Earlier<'py> {
    Model(Bound<'py, Model>),
    Dataset(Bound<'py, Dataset>),
}

#[pymethods]
impl File {
    /// It is read as the file of the model or data set `like` was.
    #[new]
    fn new(
        py: Python<'_>,
        paths: Vec<PathBuf>,
        like: Option<Earlier<'_>>,
        absent_is_missing: bool,
    ) -> PyResult<Self> {
        let job = Job::default();
        let mut options = ReadOptions::new()
            .with_progress(job.watcher(None))
            .absent_is_missing(absent_is_missing);
        if let Some(like) = like {
            let (features, conventions) = match &like {
                Earlier::Model(it) => (it.get().0.features(), it.get().0.conventions()),
                Earlier::Dataset(it) => (it.get().0.features(), it.get().0.conventions()),
            };
            let index = |it: &Feature| it.name().strip_prefix('x')?.parse::<usize>().ok();
            let last = features.iter().filter_map(index).filter(|&it| it < Csr::MAX_COLUMNS).max();
            options = options.sparse_features(last.map_or(0, |last| last + 1)).like(conventions);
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

impl Table<'_> {
    /// As [`Self::read`], and then warns of what the job had to say about the rows.
    pub fn read_and_warn<T>(
        &self,
        py: Python<'_>,
        read: impl FnOnce(Rows<'_>) -> PyResult<T>,
    ) -> PyResult<T> {
        let (sender, notes) = channel();
        let listener = move |note: &str| _ = sender.send(note.to_owned());
        let result = self.read(|rows| read(rows.reborrow().with_notes(&listener)))?;
        for note in notes.try_iter() {
            py.import("warnings")?.call_method1("warn", (note,))?;
        }
        Ok(result)
    }
}

table! {
    F64: f64, F32: f32, F16: f16, I64: i64, I32: i32, I16: i16, I8: i8,
    U64: u64, U32: u32, U16: u16, U8: u8, Bool: bool
}
