//! Group-by and join.

use arrow_pyarrow::PyArrowType;
use numpy::PyArray1;
use pyo3::prelude::*;
use tilewise::arrow_array::RecordBatch;
use tilewise::{Aggregate, GroupBy, Join};

use crate::device::{Device, bytes, run_on};
use crate::errors::exception;
use crate::table::Table;

type Batches = PyArrowType<Vec<RecordBatch>>;

/// `aggregates` are pairs of `FUNCTION:COLUMN` and a name. Without any, it gives whole first rows.
#[pyfunction]
pub fn group_by(
    device: &Bound<'_, Device>,
    table: Table<'_>,
    keys: Vec<String>,
    aggregates: Option<Vec<(String, Option<String>)>>,
    is_unordered: bool,
    host_memory: Option<&str>,
) -> PyResult<Batches> {
    let limit = host_memory.map(bytes).transpose()?;
    let mut group_by =
        limit.into_iter().fold(GroupBy::new(keys).unordered(is_unordered), GroupBy::host_memory);
    let batches = table.read_on(device.get().threads(), |rows| {
        run_on(device, |device| {
            let Some(aggregates) = aggregates else { return group_by.distinct(device, rows) };
            for (text, name) in aggregates {
                let aggregate = name.into_iter().fold(text.parse()?, Aggregate::named);
                group_by = group_by.aggregate(aggregate);
            }
            group_by.run(device, rows)
        })
    });
    batches.map(PyArrowType)
}

#[pyfunction]
pub fn factorize<'py>(
    device: &Bound<'py, Device>,
    table: Table<'py>,
) -> PyResult<(Bound<'py, PyArray1<u64>>, Batches)> {
    let (codes, keys) = table.read_on(device.get().threads(), |rows| {
        run_on(device, |device| GroupBy::all_columns().factorize(device, rows))
    })?;
    let codes = codes.into_parts().1.into_inner().into_vec();
    let codes = codes.unwrap_or_else(|shared| shared.typed_data().to_vec());
    Ok((PyArray1::from_vec(device.py(), codes), PyArrowType(keys)))
}

/// There is at least one batch.
#[pyfunction]
pub fn join(
    device: &Bound<'_, Device>,
    tables: [Table<'_>; 2],
    keys: [Vec<String>; 2],
    kind: &str,
    host_memory: Option<&str>,
) -> PyResult<Batches> {
    let [left_keys, right_keys] = keys;
    let limit = host_memory.map(bytes).transpose()?;
    let join = limit.into_iter().fold(Join::on(left_keys).right_on(right_keys), Join::host_memory);
    let batches = tables[0].read_on(device.get().threads(), |left| {
        tables[1].read_on(device.get().threads(), |right| {
            run_on(device, |it| join.kind(kind.parse()?).run(it, left, right)?.to_batches())
        })
    });
    batches.map(PyArrowType)
}

#[pyfunction]
pub fn ensure_room(size: u64, what: &str) -> PyResult<()> {
    tilewise::device::ensure_room(size, what).map_err(exception)
}
