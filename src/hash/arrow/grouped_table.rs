//! The result of a group-by, in memory or in a temporary file.

use std::fmt;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::spill::Spilled;
use crate::Result;
use crate::data::Batches;

/// The result of [`GroupBy::stream`](crate::GroupBy::stream), which may lie in a temporary file.
pub struct GroupedTable(Home);

enum Home {
    /// At least one.
    Memory(Vec<RecordBatch>),
    File(Spilled),
}

impl GroupedTable {
    pub(super) fn in_memory(batches: Vec<RecordBatch>) -> Self {
        Self(Home::Memory(batches))
    }

    pub(super) fn in_a_file(rows: Spilled) -> Self {
        Self(Home::File(rows))
    }

    /// The number of rows.
    pub fn len(&self) -> u64 {
        match &self.0 {
            Home::Memory(batches) => batches.iter().map(|it| it.num_rows() as u64).sum(),
            Home::File(rows) => rows.len(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The columns.
    pub fn schema(&self) -> SchemaRef {
        match &self.0 {
            Home::Memory(batches) => batches[0].schema(),
            Home::File(rows) => rows.schema(),
        }
    }

    /// All rows, in batches of a bounded size.
    pub fn batches(&self) -> Batches<'_> {
        match &self.0 {
            Home::Memory(batches) => Box::new(batches.iter().cloned().map(Ok)),
            Home::File(rows) => rows.batches(u64::MAX),
        }
    }

    /// All rows in memory, in one or more batches.
    pub fn into_batches(self) -> Result<Vec<RecordBatch>> {
        match self.0 {
            Home::Memory(batches) => Ok(batches),
            Home::File(_) if cfg!(target_arch = "wasm32") => unreachable!("a browser has no files"),
            Home::File(rows) => rows.to_batches(),
        }
    }
}

impl fmt::Debug for GroupedTable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "GroupedTable({} rows, {} columns)", self.len(), self.schema().fields().len())
    }
}
