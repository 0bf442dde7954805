//! Runs a call without the GIL, and lets Ctrl-C and callbacks end it.

use std::ops::ControlFlow;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{io, panic, thread};

use pyo3::prelude::*;
use tilewise::Progress;

use crate::errors::exception;
use crate::process;

const SIGNAL_CHECKS: Duration = Duration::from_millis(50);
/// As much as a main thread has, since shaders are compiled by recursion.
const STACK_BYTES: usize = 8 << 20;

/// One call from Python, with the first exception that was raised during it.
#[derive(Clone, Default)]
pub struct Job(Arc<OnceLock<PyErr>>);

impl Job {
    /// Calls into Python, unless the job is ending. An exception ends it.
    pub fn attempt<T>(&self, call: impl FnOnce(Python<'_>) -> PyResult<T>) -> Option<T> {
        if self.0.get().is_some() {
            return None;
        }
        Python::attach(call).map_err(|error| self.0.set(error)).ok()
    }

    /// A progress callback that cancels an ending job, and tells `listener` of any other.
    pub fn watcher(
        &self,
        listener: Option<Py<PyAny>>,
    ) -> impl Fn(&Progress) -> ControlFlow<()> + Send + Sync + 'static {
        let job = self.clone();
        move |progress| {
            if let Some(listener) = &listener {
                let report = (format!("{:?}", progress.stage), progress.done, progress.total);
                job.attempt(|py| listener.call1(py, report).map(drop));
            }
            job.0.get().map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
        }
    }

    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce() -> tilewise::Result<T> + Send,
    ) -> PyResult<T> {
        let pool = process::own_pool(py)?;
        let work = || match pool {
            Some(pool) => pool.install(work),
            None => work(),
        };
        // Only the main thread hears signals. Callbacks never run on it, so a call from one stays
        // on the thread of its job, as the device's budget requires.
        let threading = py.import("threading")?;
        let main = threading.call_method0("main_thread")?.getattr("ident")?;
        let outcome = match main.eq(threading.call_method0("get_ident")?)? {
            true => py.detach(|| self.beside_signals(work))?,
            false => py.detach(work),
        };
        match self.0.get() {
            Some(raised) => Err(raised.clone_ref(py)),
            None => outcome.map_err(exception),
        }
    }

    fn beside_signals<T: Send>(&self, work: impl FnOnce() -> T + Send) -> io::Result<T> {
        let (running, ended) = channel::<()>();
        thread::scope(|scope| {
            let worker =
                thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, || {
                    let _running = running;
                    work()
                })?;
            while ended.recv_timeout(SIGNAL_CHECKS) == Err(RecvTimeoutError::Timeout) {
                self.attempt(|py| py.check_signals());
            }
            Ok(worker.join().unwrap_or_else(|panic| panic::resume_unwind(panic)))
        })
    }
}

/// For work that has no device and no callback.
pub fn run<T: Send>(
    py: Python<'_>,
    work: impl FnOnce() -> tilewise::Result<T> + Send,
) -> PyResult<T> {
    Job::default().run(py, work)
}
