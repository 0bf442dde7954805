//! The forms in which a table comes from Python. None is copied.

use std::sync::mpsc::channel;

use numpy::{PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;
use tilewise::data::Csr;
use tilewise::{Rows, f16};

use crate::batches::Batches;
use crate::errors::exception;
use crate::file::File;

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
    names: Option<Vec<String>>,
}

impl Sparse<'_> {
    fn csr(&self) -> PyResult<Csr<'_>> {
        let (starts, indices) = (self.starts.as_slice()?, self.indices.as_slice()?);
        let csr = match &self.values {
            Floats::Single(it) => Csr::from_f32(self.columns, starts, indices, it.as_slice()?),
            Floats::Double(it) => Csr::new(self.columns, starts, indices, it.as_slice()?),
        };
        let csr = match &self.names {
            Some(names) => csr.and_then(|it| it.with_names(names)),
            None => csr,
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
            Batches(Batches),
        }

        impl Table<'_> {
            pub fn read<T>(&self, read: impl FnOnce(Rows<'_>) -> PyResult<T>) -> PyResult<T> {
                match self {
                    $(Self::$variant(matrix) => read(matrix.as_array().into()),)*
                    Self::File(file) => read((&file.get().0).into()),
                    Self::Sparse(matrix) => read((&matrix.csr()?).into()),
                    Self::Batches(batches) => read(batches.validated(1)?.into()),
                }
            }
        }
    };
}

impl Table<'_> {
    /// As [`Self::read`], for a job so short that the check of the table needs its `threads` too.
    pub fn read_on<T>(
        &self,
        threads: usize,
        read: impl FnOnce(Rows<'_>) -> PyResult<T>,
    ) -> PyResult<T> {
        if let Self::Batches(batches) = self {
            batches.validated(threads)?;
        }
        self.read(read)
    }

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
