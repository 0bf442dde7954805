//! Some of a table's rows, as a table.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions};
use arrow_schema::SchemaRef;

use crate::data::{BatchSource, Batches, ColumnKind, Conventions, picking};
use crate::device::tiles::host_index;
use crate::{Error, Result, Rows};

/// Its errors name the lines of the whole table.
pub(super) struct Subset<'a> {
    table: &'a dyn BatchSource,
    /// In ascending order.
    rows: &'a [usize],
}

impl<'a> Subset<'a> {
    pub fn new(table: &'a dyn BatchSource, rows: &'a [usize]) -> Self {
        Self { table, rows }
    }

    /// The table itself if no row is left out, since a sparse one is read faster so.
    pub fn as_rows(&self) -> Rows<'_> {
        if self.rows() == self.table.rows() { self.table.into() } else { self.into() }
    }

    /// The rows of a batch that starts at the row `first`.
    fn pick(&self, batch: &RecordBatch, first: usize) -> Result<RecordBatch> {
        let [start, end] =
            [first, first + batch.num_rows()].map(|row| self.rows.partition_point(|&it| it < row));
        let rows = || self.rows[start..end].iter().map(|row| Some(row - first));
        let columns = batch.columns().iter().map(|column| picking::take(column, rows()));
        let options = RecordBatchOptions::new().with_row_count(Some(end - start));
        let schema = Arc::clone(batch.schema_ref());
        (columns.collect::<Result<_, _>>())
            .and_then(|columns| RecordBatch::try_new_with_options(schema, columns, &options))
            .map_err(|error| Error::Data(format!("{}: {error}", self.name())))
    }
}

impl BatchSource for Subset<'_> {
    fn name(&self) -> String {
        self.table.name()
    }

    fn schema(&self) -> SchemaRef {
        self.table.schema()
    }

    fn rows(&self) -> u64 {
        self.rows.len() as u64
    }

    fn batches(&self, wanted: &[Option<ColumnKind>]) -> Result<Batches<'_>> {
        let mut end = 0;
        Ok(Box::new(self.table.batches(wanted)?.map(move |batch| {
            let (batch, first) = (batch?, end);
            end += batch.num_rows();
            self.pick(&batch, first)
        })))
    }

    fn parses_text(&self) -> bool {
        self.table.parses_text()
    }

    fn is_sparse(&self) -> bool {
        self.table.is_sparse()
    }

    fn absent_is_missing(&self) -> bool {
        self.table.absent_is_missing()
    }

    fn conventions(&self) -> Conventions {
        self.table.conventions()
    }

    fn locate(&self, row: u64) -> String {
        let own = self.rows.get(host_index(row));
        own.map_or_else(|| self.name(), |&row| self.table.locate(row as u64))
    }
}
