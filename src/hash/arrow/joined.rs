//! The result of a join of two tables.

use std::fmt;
use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;

use super::matched::Matched;
use super::spill::Spilled;
use crate::Result;
use crate::data::Batches;

/// The result of a [`Join`](crate::Join), whose rows are written out only when asked for.
///
/// The columns are the keys, the left table's others, and then the right table's, where a name that
/// is taken gets `_right` added. Semi and anti joins have none from the right. The rows are in the
/// order of the left table, and for each in the order of the right one; right rows with no match
/// come last.
///
/// The rows of a join that has [spilled](crate::Join::host_memory) lie in a temporary file.
pub struct Joined(pub(super) Home);

pub(super) enum Home {
    Memory(Box<Matched>),
    File(Spilled),
}

impl Joined {
    /// The number of rows.
    pub fn len(&self) -> u64 {
        match &self.0 {
            Home::Memory(rows) => rows.len(),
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
            Home::Memory(rows) => rows.schema.clone(),
            Home::File(rows) => rows.schema(),
        }
    }

    /// All rows, at most `rows` at a time, and at most 64 MiB or 1,048,576 rows. Unless the join has
    /// spilled, only those limits make a batch shorter.
    pub fn batches(&self, rows: u64) -> impl Iterator<Item = Result<RecordBatch>> {
        match &self.0 {
            Home::Memory(all) => Box::new(all.batches(rows)) as Batches<'_>,
            Home::File(all) => all.batches(rows),
        }
    }

    /// All rows, in one or more batches. If the host cannot hold them all, it fails before it
    /// builds any.
    pub fn to_batches(&self) -> Result<Vec<RecordBatch>> {
        match &self.0 {
            Home::Memory(rows) => rows.to_batches(),
            Home::File(rows) => rows.to_batches(),
        }
    }

    /// Some of the rows. If the join has spilled, it reads all rows before them.
    pub fn slice(&self, range: Range<u64>) -> Result<RecordBatch> {
        match &self.0 {
            Home::Memory(rows) => rows.slice(range),
            Home::File(rows) => rows.slice(range),
        }
    }
}

impl fmt::Debug for Joined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Joined({} rows, {} columns)", self.len(), self.schema().fields().len())
    }
}
