//! The crate's errors as Python's exceptions.

use std::io;

use pyo3::exceptions::{PyMemoryError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use tilewise::Error;

pyo3::create_exception!(tilewise, DeviceError, PyRuntimeError, "A GPU is missing, or has failed.");

pub fn exception(error: Error) -> PyErr {
    let message = error.help().map_or_else(|| error.to_string(), |help| format!("{error}; {help}"));
    match error {
        Error::Budget { .. }
        | Error::Limit { .. }
        | Error::OutOfMemory { .. }
        | Error::HostMemory { .. }
        | Error::Full { .. } => PyMemoryError::new_err(message),
        Error::NoAdapter { .. } | Error::DeviceLost(_) | Error::Device(_) => {
            DeviceError::new_err(message)
        }
        Error::Io { cause, .. } => io::Error::new(cause.kind(), message).into(),
        _ => PyValueError::new_err(message),
    }
}
