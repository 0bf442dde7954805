//! What a fork must not touch. A child has the memory of its parent, but none of its threads.

use std::mem::ManuallyDrop;
use std::process::id;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock, PoisonError};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::errors::DeviceError;

/// The process that has opened a GPU, or 0.
static GPU_OWNER: AtomicU32 = AtomicU32::new(0);

pub fn claim_gpu() {
    GPU_OWNER.store(id(), Relaxed);
}

/// A driver that was started before a fork cannot be started again after it.
pub fn has_inherited_gpu() -> bool {
    ![0, id()].contains(&GPU_OWNER.load(Relaxed))
}

pub fn inherited(what: &str) -> PyErr {
    DeviceError::new_err(format!(
        "{what} was opened before this process was forked, and cannot be used in it; use \
         device=\"cpu\", or start workers with the method \"spawn\" or \"forkserver\""
    ))
}

/// In a forked process, the threads that stand in for rayon's global ones.
///
/// Holding the GIL keeps a fork from happening while the lock is taken.
pub fn own_pool(_: Python<'_>) -> PyResult<Option<&'static ThreadPool>> {
    static FIRST: OnceLock<u32> = OnceLock::new();
    static POOL: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);
    if *FIRST.get_or_init(id) == id() {
        return Ok(None);
    }
    let mut latest = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    if latest.is_none_or(|(process, _)| process != id()) {
        let pool = ThreadPoolBuilder::new().build();
        let pool = pool.map_err(|it| PyRuntimeError::new_err(format!("no threads: {it}")))?;
        *latest = Some((id(), Box::leak(Box::new(pool))));
    }
    Ok(latest.map(|(_, pool)| pool))
}

/// A value that only the process which made it may use, or drop.
pub struct Owned<T> {
    value: ManuallyDrop<T>,
    process: u32,
}

impl<T> Owned<T> {
    pub fn new(value: T) -> Self {
        Self { value: ManuallyDrop::new(value), process: id() }
    }

    fn check(&self) -> PyResult<()> {
        if self.process == id() { Ok(()) } else { Err(inherited("this device")) }
    }

    pub fn get(&self) -> PyResult<&T> {
        self.check().map(|()| &*self.value)
    }

    pub fn get_mut(&mut self) -> PyResult<&mut T> {
        self.check().map(|()| &mut *self.value)
    }
}

impl<T> Drop for Owned<T> {
    fn drop(&mut self) {
        if self.process == id() {
            // SAFETY: nothing uses the value after this.
            unsafe { ManuallyDrop::drop(&mut self.value) }
        }
    }
}
