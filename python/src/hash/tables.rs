//! Sets and maps, whose types are chosen at run time. Signed keys come as unsigned ones.

use std::sync::{Arc, Mutex, PoisonError};

use numpy::{IntoPyArray, PyReadonlyArray1};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use tilewise::hash::{Combine, Number, TableOptions};
use tilewise::{HashMap, HashSet};

use crate::device::Device;
use crate::job::{Job, run};
use crate::process::Owned;

type Object<'py> = Bound<'py, PyAny>;

trait Scalar: Number + numpy::Element {}
impl<T: Number + numpy::Element> Scalar for T {}

/// A set or a map of any types.
trait Table: Send + Sync {
    /// The keys that it has, and those that it has room for.
    fn sizes(&self) -> (u64, u64);
    /// `method` is that of the Rust type, or a way to combine.
    fn call<'py>(
        &mut self,
        job: &Job,
        method: &str,
        keys: &Object<'py>,
        values: &Object<'py>,
    ) -> PyResult<Object<'py>>;
}

/// The body of [`Table::call`]: the methods that sets and maps share, and then the given ones.
macro_rules! methods {
    ($table:ident, $job:ident, $method:ident, $py:ident, $keys:ident, $($own:tt)*) => {{
        let array: PyReadonlyArray1<'_, K> = $keys.extract()?;
        let ($py, $keys) = ($keys.py(), array.as_slice()?);
        match $method {
            "contains" => $job.run($py, || $table.contains($keys))?.into_pyarray($py).into_bound_py_any($py),
            "erase" => $job.run($py, || $table.erase($keys))?.into_bound_py_any($py),
            "clear" => $job.run($py, || $table.clear())?.into_bound_py_any($py),
            $($own)*
        }
    }};
}

impl<K: Scalar> Table for HashSet<K> {
    fn sizes(&self) -> (u64, u64) {
        (self.len(), self.capacity())
    }

    fn call<'py>(
        &mut self,
        job: &Job,
        method: &str,
        keys: &Object<'py>,
        _: &Object<'py>,
    ) -> PyResult<Object<'py>> {
        methods! { self, job, method, py, keys,
            "retrieve_all" => Ok(job.run(py, || self.retrieve_all())?.into_pyarray(py).into_any()),
            _ => job.run(py, || self.insert(keys))?.into_bound_py_any(py),
        }
    }
}

impl<K: Scalar, V: Scalar> Table for HashMap<K, V> {
    fn sizes(&self) -> (u64, u64) {
        (self.len(), self.capacity())
    }

    fn call<'py>(
        &mut self,
        job: &Job,
        method: &str,
        keys: &Object<'py>,
        values: &Object<'py>,
    ) -> PyResult<Object<'py>> {
        let values: PyReadonlyArray1<'_, V> = values.extract()?;
        let values = values.as_slice()?;
        methods! { self, job, method, py, keys,
            "retrieve_all" => {
                let (keys, values) = job.run(py, || self.retrieve_all())?;
                (keys.into_pyarray(py), values.into_pyarray(py)).into_bound_py_any(py)
            }
            "find" => {
                let (values, found) = job.run(py, || self.find(keys))?;
                (values.into_pyarray(py), found.into_pyarray(py)).into_bound_py_any(py)
            }
            _ => {
                let new = job.run(py, || match method {
                    "first" => self.insert(keys, values),
                    "last" => self.insert_or_assign(keys, values),
                    "min" => self.insert_or_combine(keys, values, Combine::Min),
                    "max" => self.insert_or_combine(keys, values, Combine::Max),
                    _ => self.insert_or_combine(keys, values, Combine::Sum),
                });
                new?.into_bound_py_any(py)
            }
        }
    }
}

fn create<K: Scalar>(
    (py, device): (Python<'_>, &tilewise::Device),
    values: Option<&str>,
    options: TableOptions,
) -> PyResult<Box<dyn Table>> {
    macro_rules! new {
        ($table:ty) => {
            Box::new(run(py, || <$table>::with_options(device, options))?)
        };
    }
    Ok(match values {
        None => new!(HashSet<K>),
        Some("uint32") => new!(HashMap<K, u32>),
        Some("uint64") => new!(HashMap<K, u64>),
        Some("int32") => new!(HashMap<K, i32>),
        Some("int64") => new!(HashMap<K, i64>),
        Some("float32") => new!(HashMap<K, f32>),
        Some("float64") => new!(HashMap<K, f64>),
        Some(other) => return Err(unsupported(other)),
    })
}

fn unsupported(dtype: &str) -> PyErr {
    PyValueError::new_err(format!("a table holds integers or floats of 32 or 64 bits, not {dtype}"))
}

/// The call that a table is in. A table keeps one device, whose watcher looks here.
#[derive(Clone, Default)]
struct Current(Arc<Mutex<Job>>);

impl Current {
    fn get(&self) -> Job {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn renew(&self) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = Job::default();
    }
}

#[pyclass(module = "tilewise._core")]
pub struct HashTable(Owned<Box<dyn Table>>, Current);

#[pymethods]
impl HashTable {
    /// Without a type for `values`, it is a set.
    #[new]
    fn new(
        device: &Bound<'_, Device>,
        keys: &str,
        values: Option<&str>,
        capacity: u64,
        load_factor: f64,
    ) -> PyResult<Self> {
        let options = TableOptions::new().capacity(capacity).load_factor(load_factor);
        let create = match keys {
            "uint32" => create::<u32>,
            "uint64" => create::<u64>,
            "float32" => create::<f32>,
            "float64" => create::<f64>,
            other => return Err(unsupported(other)),
        };
        let current = Current::default();
        let watched = current.clone();
        let own = device
            .get()
            .opened(device.py())?
            .with_progress(move |it| watched.get().watcher(None)(it));
        Ok(Self(Owned::new(create((device.py(), &own), values, options)?), current))
    }

    fn sizes(&self) -> PyResult<(u64, u64)> {
        Ok(self.0.get()?.sizes())
    }

    fn call<'py>(
        &mut self,
        method: &str,
        keys: &Object<'py>,
        values: &Object<'py>,
    ) -> PyResult<Object<'py>> {
        let outcome = self.0.get_mut()?.call(&self.1.get(), method, keys, values);
        self.1.renew();
        outcome
    }
}
