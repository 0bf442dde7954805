//! Columns that are copied from a table to a result that has a row for each of its rows.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::anyhow;
use tilewise::Error;
use tilewise::arrow_array::RecordBatch;
use tilewise::arrow_schema::Schema;
use tilewise::data::BatchSource;

use crate::console::Console;
use crate::output::Output;
use crate::tables::column_names;

const SHOWN_COLUMNS: usize = 12;

pub struct Kept<'t> {
    table: &'t dyn BatchSource,
    columns: Vec<usize>,
}

impl<'t> Kept<'t> {
    /// Each of the `arguments` names one or more columns.
    pub fn new(table: &'t dyn BatchSource, arguments: &[String]) -> anyhow::Result<Self> {
        let table = table.with_index().unwrap_or(table);
        let (schema, mut seen) = (table.schema(), HashSet::new());
        let find = |name: String| {
            let all = || {
                Vec::from_iter(
                    schema.fields().iter().take(SHOWN_COLUMNS).map(|it| format!("{:?}", it.name())),
                )
            };
            schema.index_of(&name).map_err(|_| {
                anyhow!(
                    "{} has no column {name:?} to keep; its columns begin with {}",
                    table.name(),
                    all().join(", ")
                )
            })
        };
        let names = column_names(arguments, table).into_iter().filter(|it| seen.insert(it.clone()));
        Ok(Self { table, columns: names.map(find).collect::<Result<_, _>>()? })
    }

    /// A result's column gets `_` added if a kept one has its name.
    pub fn write_before(
        &self,
        results: RecordBatch,
        output: &Output,
        console: &Console,
    ) -> anyhow::Result<()> {
        if self.columns.is_empty() {
            return output.write_batch(console, &results);
        }
        let wanted = Vec::from_iter(
            (0..self.table.schema().fields().len()).map(|it| self.columns.contains(&it)),
        );
        let mut batches = self.table.exact_batches(&wanted)?.peekable();
        let own = match batches.peek() {
            Some(Ok(first)) => first.schema(),
            _ => self.table.schema(),
        };
        let mut fields = own.project(&self.columns)?.fields().to_vec();
        for field in results.schema_ref().fields() {
            let mut name = field.name().clone();
            while fields[..self.columns.len()].iter().any(|it| *it.name() == name) {
                name.push('_');
            }
            fields.push(Arc::new((**field).clone().with_name(name)));
        }
        let (schema, mut done) = (Arc::new(Schema::new(fields)), 0);
        let join = |batch: tilewise::Result<RecordBatch>| {
            let batch = batch?;
            if done + batch.num_rows() > results.num_rows() {
                return Err(Error::Data(format!(
                    "{} has changed while it was read",
                    self.table.name()
                )));
            }
            let own = results.slice(done, batch.num_rows());
            done += batch.num_rows();
            let columns = self.columns.iter().map(|&it| batch.column(it)).chain(own.columns());
            RecordBatch::try_new(schema.clone(), columns.cloned().collect())
                .map_err(|it| Error::Data(it.to_string()))
        };
        output.write(console, schema.clone(), results.num_rows() as u64, batches.map(join))
    }
}
