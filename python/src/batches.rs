//! Record batches from Python, which are validated before they are read.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::thread;

use arrow_pyarrow::FromPyArrowUnchecked;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyList;
use tilewise::arrow_array::cast::AsArray;
use tilewise::arrow_array::{Array, GenericStringArray, OffsetSizeTrait, RecordBatch};

/// So many cells that are no plain numbers are worth a thread.
const THREAD_CELLS: usize = 1 << 18;

pub struct Batches {
    unchecked: Vec<RecordBatch>,
    /// What is wrong with the first faulty array.
    fault: OnceLock<Option<String>>,
}

impl FromPyObject<'_, '_> for Batches {
    type Error = PyErr;

    fn extract(list: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        // SAFETY: only `validated` hands the batches out.
        let import = |it| unsafe { RecordBatch::from_pyarrow_bound_unchecked(&it) };
        let unchecked = list.cast::<PyList>()?.iter().map(import).collect::<PyResult<_>>()?;
        Ok(Self { unchecked, fault: OnceLock::new() })
    }
}

impl Batches {
    /// The first call checks all offsets and texts, on at most so many `threads`.
    pub fn validated(&self, threads: usize) -> PyResult<&[RecordBatch]> {
        match self.fault.get_or_init(|| self.first_fault(threads)) {
            Some(fault) => Err(PyValueError::new_err(fault.clone())),
            None => Ok(&self.unchecked),
        }
    }

    fn first_fault(&self, threads: usize) -> Option<String> {
        let columns =
            self.unchecked.iter().map(|it| it.schema_ref().fields().iter().zip(it.columns()));
        let (arrays, taken) = (Vec::from_iter(columns.flatten()), AtomicUsize::new(0));
        let work = || {
            let mut own = std::iter::repeat_with(|| taken.fetch_add(1, Relaxed))
                .take_while(|&at| at < arrays.len());
            own.find_map(|at| Some((at, fault_of(arrays[at].1)?)))
        };
        let slow = arrays.iter().filter(|it| !it.1.data_type().is_primitive());
        let threads = threads.min(slow.map(|it| it.1.len()).sum::<usize>() / THREAD_CELLS);
        let (at, fault) = thread::scope(|scope| {
            // If a thread cannot start, the others do its share.
            let start = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
            let others = Vec::from_iter((1..threads.min(arrays.len())).filter_map(start));
            let join = |it: thread::ScopedJoinHandle<'_, _>| {
                it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            };
            work().into_iter().chain(others.into_iter().filter_map(join)).min()
        })?;
        Some(format!("the column {:?} is not valid Arrow: {fault}", arrays[at].0.name()))
    }
}

fn fault_of(array: &dyn Array) -> Option<String> {
    let data = array.to_data();
    let is_plain = data.validate().and_then(|()| data.validate_nulls()).is_ok()
        && (array.as_string_opt::<i32>().is_some_and(is_ascii)
            || array.as_string_opt::<i64>().is_some_and(is_ascii));
    if is_plain { None } else { Some(data.validate_full().err()?.to_string()) }
}

/// ASCII is valid wherever ascending offsets cut it. The first and the last must be within the bytes.
fn is_ascii<O: OffsetSizeTrait>(array: &GenericStringArray<O>) -> bool {
    let ends = array.value_offsets();
    // With no way out, this loop vectorises.
    let ascend = ends.iter().zip(&ends[1..]).fold(true, |all, (a, b)| all & (a <= b));
    ascend && array.value_data()[ends[0].as_usize()..ends[ends.len() - 1].as_usize()].is_ascii()
}
