//! Opening a device.

use std::ffi::CString;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytesize::ByteSize;
use pyo3::exceptions::{PyUserWarning, PyValueError};
use pyo3::prelude::*;
use tilewise::device::{DeviceChoice, Inventory};

use crate::job::{Job, run};
use crate::process::{self, Owned};

/// Reads a size such as `2GB`.
pub fn bytes(size: &str) -> PyResult<u64> {
    let wrong = |_| PyValueError::new_err(format!("{size:?} is no size such as 512MiB or 2GB"));
    size.parse::<ByteSize>().map(|size| size.as_u64()).map_err(wrong)
}

/// With its threads, and whether what it has found is [known](Self::note_opening).
#[pyclass(frozen, module = "tilewise._core")]
pub struct Device(pub Owned<tilewise::Device>, Option<usize>, AtomicBool);

impl Device {
    pub fn threads(&self) -> usize {
        self.1.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, Into::into))
    }

    /// Once the device has looked for a GPU, claims that for this process and warns of each card that it passed over.
    pub fn note_opening(&self, py: Python<'_>) -> PyResult<()> {
        let device = self.0.get()?;
        if device.is_deferred() || self.2.swap(true, Relaxed) {
            return Ok(());
        } else if device.adapter().is_some() {
            process::claim_gpu();
        }
        device.passed_over().iter().try_for_each(|problem| {
            let text = format!("running on {device}, since {problem}; {}", problem.fix());
            PyErr::warn(py, &py.get_type::<PyUserWarning>(), &CString::new(text)?, 1)
        })
    }

    /// For what has to be on a GPU from the start.
    pub fn opened(&self, py: Python<'_>) -> PyResult<tilewise::Device> {
        let device = self.0.get()?;
        let opened = run(py, || Ok(device.opened()))?;
        self.note_opening(py).map(|()| opened)
    }
}

#[pymethods]
impl Device {
    #[new]
    #[pyo3(signature = (choice, memory, threads, check_first = true))]
    fn new(
        py: Python<'_>,
        choice: &str,
        memory: Option<&str>,
        threads: Option<usize>,
        check_first: bool,
    ) -> PyResult<Self> {
        let Ok(choice) = choice.parse();
        let choice = match choice {
            _ if !process::has_inherited_gpu() => choice,
            DeviceChoice::Auto | DeviceChoice::Cpu => DeviceChoice::Cpu,
            _ => return Err(process::inherited("the GPU")),
        };
        let mut builder = tilewise::Device::builder().choose(choice).check_first(check_first);
        if let Some(memory) = memory {
            builder = builder.memory(bytes(memory)?);
        }
        if let Some(threads) = threads {
            builder = builder.threads(threads);
        }
        let device = run(py, || builder.build_lazily())?;
        let device = Self(Owned::new(device), threads, AtomicBool::new(false));
        device.note_opening(py).map(|()| device)
    }

    fn __str__(&self) -> PyResult<String> {
        Ok(self.0.get()?.to_string())
    }

    /// The report of the check, as text and as JSON.
    fn check(&self, py: Python<'_>) -> PyResult<(String, String)> {
        let device = self.opened(py)?;
        run(py, || Ok(device.check())).map(|report| (report.to_string(), report.to_json()))
    }

    /// The bytes in use, at the peak, and uploaded.
    fn counters(&self) -> PyResult<(u64, u64, u64)> {
        let device = self.0.get()?;
        Ok((device.bytes_in_use(), device.peak_bytes(), device.uploaded_bytes()))
    }
}

#[pyfunction]
pub fn adapters(py: Python<'_>) -> PyResult<Vec<String>> {
    if process::has_inherited_gpu() {
        return Err(process::inherited("the GPU"));
    }
    let adapters = run(py, || Ok(Inventory::take().adapters))?;
    if !adapters.is_empty() {
        process::claim_gpu();
    }
    Ok(adapters.iter().map(ToString::to_string).collect())
}

impl Job {
    pub fn run_on<T: Send>(
        &self,
        device: &Bound<'_, Device>,
        listener: Option<Py<PyAny>>,
        work: impl FnOnce(&tilewise::Device) -> tilewise::Result<T> + Send,
    ) -> PyResult<T> {
        let watched = device.get().0.get()?.with_progress(self.watcher(listener));
        let outcome = self.run(device.py(), || work(&watched));
        device.get().note_opening(device.py()).and(outcome)
    }
}

/// For work that has no callback.
pub fn run_on<T: Send>(
    device: &Bound<'_, Device>,
    work: impl FnOnce(&tilewise::Device) -> tilewise::Result<T> + Send,
) -> PyResult<T> {
    Job::default().run_on(device, None, work)
}
