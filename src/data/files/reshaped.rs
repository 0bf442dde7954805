//! A table with some of its columns hidden, or with constant columns added.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use arrow_array::{ArrayRef, NullArray, RecordBatch, RecordBatchOptions};
use arrow_schema::{ArrowError, DataType, Field, FieldRef, Schema, SchemaRef};

use super::Part;
use crate::data::{BatchSource, Batches, CellUse, ColumnKind, Conventions, Sections, picking};
use crate::{Error, Result};

pub(super) struct Reshaped {
    inner: Part,
    columns: Vec<Column>,
    schema: SchemaRef,
    /// If a data frame's index is hidden: the note for a job that has read the table without it.
    index_note: Option<String>,
    was_read: AtomicBool,
}

pub(super) enum Column {
    /// The column at this index of the inner table.
    Inner(usize),
    /// The one value of each array, in its type and as text, stands in every row.
    Constant { name: String, value: ArrayRef, text: ArrayRef },
}

impl Reshaped {
    pub fn new(inner: Part, columns: Vec<Column>) -> Self {
        let stored = inner.schema();
        let field = |column: &Column| match column {
            Column::Inner(index) => stored.fields()[*index].clone(),
            Column::Constant { name, value, .. } => field(name, value.data_type()),
        };
        let schema = Arc::new(Schema::new(Vec::from_iter(columns.iter().map(field))));
        Self { inner, columns, schema, index_note: None, was_read: AtomicBool::new(false) }
    }

    /// Hides the columns that label a data frame's rows from all jobs but those that ask for them.
    pub fn without_index(inner: Part, index: &[String]) -> Self {
        let stored = inner.schema();
        let shown =
            (0..stored.fields().len()).filter(|&it| !index.contains(stored.field(it).name()));
        let note = format!(
            "{}: a column of integers with no name is taken for a data frame's index, and the index \
             is left out",
            inner.name()
        );
        Self { index_note: Some(note), ..Self::new(inner, shown.map(Column::Inner).collect()) }
    }

    /// What a job asks of each of these columns, as a request to the inner table.
    fn inward<T: Copy + Default>(&self, wanted: &[T]) -> Vec<T> {
        let mut inner = vec![T::default(); self.inner.schema().fields().len()];
        for (column, &wanted) in self.columns.iter().zip(wanted) {
            if let Column::Inner(index) = column {
                inner[*index] = wanted;
            }
        }
        inner
    }

    /// `as_text` says for each column whether it is wanted as text, or in its type, or not at all.
    fn outward<'a>(&'a self, batches: Batches<'a>, as_text: Vec<Option<bool>>) -> Batches<'a> {
        self.was_read.store(true, Relaxed);
        Box::new(batches.map(move |batch| {
            let failed = |error| Error::Data(format!("{}: {error}", self.name()));
            self.reshape(&batch?, &as_text).map_err(failed)
        }))
    }

    fn reshape(
        &self,
        batch: &RecordBatch,
        as_text: &[Option<bool>],
    ) -> Result<RecordBatch, ArrowError> {
        let rows = batch.num_rows();
        let (mut fields, mut arrays) = (Vec::new(), Vec::new());
        for (index, column) in self.columns.iter().enumerate() {
            let (field, array) = match column {
                Column::Inner(inner) => {
                    (batch.schema_ref().fields()[*inner].clone(), batch.column(*inner).clone())
                }
                Column::Constant { name, value, text } => {
                    let array = match as_text.get(index).copied().flatten() {
                        None => Arc::new(NullArray::new(rows)),
                        Some(as_text) => {
                            let one = if as_text { text } else { value };
                            picking::take(one, std::iter::repeat_n(Some(0), rows))?
                        }
                    };
                    (field(name, array.data_type()), array)
                }
            };
            fields.push(field);
            arrays.push(array);
        }
        let options = RecordBatchOptions::new().with_row_count(Some(rows));
        RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), arrays, &options)
    }
}

fn field(name: &str, data_type: &DataType) -> FieldRef {
    Arc::new(Field::new(name, data_type.clone(), true))
}

impl BatchSource for Reshaped {
    fn name(&self) -> String {
        self.inner.name()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn rows(&self) -> u64 {
        self.inner.rows()
    }

    fn batches(&self, wanted: &[Option<ColumnKind>]) -> Result<Batches<'_>> {
        let as_text = wanted.iter().map(|it| it.map(|kind| kind != ColumnKind::Number));
        Ok(self.outward(self.inner.batches(&self.inward(wanted))?, as_text.collect()))
    }

    fn exact_batches(&self, wanted: &[bool]) -> Result<Batches<'_>> {
        self.batches_for(&Vec::from_iter(wanted.iter().map(|it| it.then_some(CellUse::Copy))))
    }

    fn batches_for(&self, uses: &[Option<CellUse>]) -> Result<Batches<'_>> {
        let as_text = uses.iter().map(|it| it.map(|_| false));
        Ok(self.outward(self.inner.batches_for(&self.inward(uses))?, as_text.collect()))
    }

    fn sections(&self, uses: &[Option<CellUse>]) -> Sections<'_> {
        let as_text = Vec::from_iter(uses.iter().map(|it| it.map(|_| false)));
        let sections = self.inner.sections(&self.inward(uses));
        Box::new(sections.map(move |it| Some(self.outward(it?, as_text.clone()))))
    }

    fn copies_values(&self, column: usize) -> bool {
        match self.columns.get(column) {
            Some(Column::Inner(inner)) => self.inner.copies_values(*inner),
            _ => true,
        }
    }

    fn with_index(&self) -> Option<&dyn BatchSource> {
        self.index_note.as_ref().map(|_| &*self.inner as &dyn BatchSource)
    }

    fn parses_text(&self) -> bool {
        self.inner.parses_text()
    }

    fn is_sparse(&self) -> bool {
        self.inner.is_sparse()
    }

    fn absent_is_missing(&self) -> bool {
        self.inner.absent_is_missing()
    }

    fn conventions(&self) -> Conventions {
        self.inner.conventions()
    }

    fn locate(&self, row: u64) -> String {
        self.inner.locate(row)
    }

    fn notes(&self) -> Vec<String> {
        let own = self.index_note.clone().filter(|_| self.was_read.load(Relaxed));
        self.inner.notes().into_iter().chain(own).collect()
    }
}
