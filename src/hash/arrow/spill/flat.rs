//! All that a job reads of a table, as flat batches, and some of those as a table again.
//!
//! A text file gives a column in up to three forms. A flat batch has an array for each form that the
//! job asks for, and last the rows' numbers.

use std::sync::{Arc, OnceLock};

use arrow_array::{ArrayRef, NullArray, RecordBatch, UInt64Array};
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::shelf::nameless;
use crate::data::{BatchSource, Batches, CellUse, ColumnKind};
use crate::hash::arrow::cells::logical_type;
use crate::hash::arrow::output;
use crate::{Error, Result, Rows, text};

/// No file has a column of this name.
const NUMBERS: &str = "\0row";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    Exact(CellUse),
    Parsed(ColumnKind),
}

pub(super) const COPY: Form = Form::Exact(CellUse::Copy);
pub(super) const VALUE: Form = Form::Exact(CellUse::Value);

pub(super) struct Layout<'a> {
    pub rows: Rows<'a>,
    /// The table's columns, and then the rows' numbers.
    schema: SchemaRef,
    /// For each array but the last, its column and its form.
    arrays: Vec<(usize, Form)>,
    /// For each column, its arrays.
    by_column: Vec<Vec<usize>>,
    /// The keys that are parsed anew, and whose values are then that form.
    pub reread: Vec<(usize, Form)>,
    /// None of the first batch's rows. It gives a piece with no rows the types of the others.
    no_rows: OnceLock<RecordBatch>,
}

impl<'a> Layout<'a> {
    /// With the columns that are `copied`, and those that are `valued`. The table has a schema.
    pub fn new(rows: Rows<'a>, [copied, valued]: [&[usize]; 2]) -> Self {
        let own = rows.schema().unwrap_or_else(|| Schema::empty().into());
        let numbers = Arc::new(Field::new(NUMBERS, DataType::UInt64, true));
        let fields = Vec::from_iter(own.fields().iter().cloned().chain([numbers]));
        let by_column = vec![Vec::new(); own.fields().len()];
        let schema = Arc::new(Schema::new_with_metadata(fields, own.metadata().clone()));
        let mut layout = Self {
            rows,
            schema,
            arrays: Vec::new(),
            by_column,
            reread: Vec::new(),
            no_rows: OnceLock::new(),
        };
        copied.iter().for_each(|&column| layout.add(column, COPY));
        for &column in valued {
            layout.add(column, if layout.copies_values(column) { COPY } else { VALUE });
        }
        layout
    }

    fn copies_values(&self, column: usize) -> bool {
        column == self.numbers() || self.rows.as_source().is_none_or(|it| it.copies_values(column))
    }

    pub fn add(&mut self, column: usize, form: Form) {
        if !self.by_column[column].iter().any(|&it| self.arrays[it].1 == form) {
            self.by_column[column].push(self.arrays.len());
            self.arrays.push((column, form));
            self.no_rows.take();
        }
    }

    /// The form that stands for a column's values.
    pub fn value(&self, column: usize) -> Form {
        self.reread.iter().find(|it| it.0 == column).map_or(VALUE, |it| it.1)
    }

    /// The column of a [`Piece`] that has the rows' numbers.
    pub fn numbers(&self) -> usize {
        self.by_column.len()
    }

    /// The array that has a column in this form, or else its values.
    pub fn array(&self, column: usize, form: Form) -> usize {
        let Some(own) = self.by_column.get(column) else { return self.arrays.len() };
        let find = |form: &Form| own.iter().copied().find(|&it| self.arrays[it].1 == *form);
        [form, VALUE, COPY].iter().find_map(find).expect("the column is read")
    }

    /// The type of a column's values in this form, as the first batch shows it.
    pub fn type_of(&self, column: usize, form: Form) -> Result<DataType> {
        let first = self.read()?.next().transpose()?;
        let found = first.map(|it| it.column(self.array(column, form)).data_type().clone());
        Ok(logical_type(found.as_ref().unwrap_or(self.schema.field(column).data_type())))
    }

    /// The table's sections, if each column is read in one form.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn sections(&self) -> Option<crate::data::Sections<'a>> {
        let mut uses = vec![None; self.numbers()];
        for &(column, form) in &self.arrays {
            uses[column] = Some((form == COPY).then_some(CellUse::Copy)?);
        }
        Some(self.rows.as_source()?.sections(&uses))
    }

    /// A batch of a section as a flat one, whose rows have no numbers.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn flatten(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        self.rows.columns().check_batch(batch, &[])?;
        let numbers: ArrayRef = Arc::new(NullArray::new(batch.num_rows()));
        nameless(self.arrays.iter().map(|it| batch.column(it.0).clone()).chain([numbers]).collect())
    }

    /// The flat batches of the whole table.
    pub fn read(&self) -> Result<Batches<'_>> {
        // A reading gives each column in one form.
        let reading_of = |&(column, form): &(usize, Form)| match form {
            Form::Parsed(_) => 2,
            Form::Exact(_) => {
                usize::from(form == VALUE && self.arrays[self.array(column, COPY)].1 == COPY)
            }
        };
        let sources = Vec::from_iter(self.arrays.iter().map(reading_of));
        let mut readings = Vec::new();
        for reading in (0..3).filter(|it| *it == 0 || sources.contains(it)) {
            let (mut uses, mut kinds) = (vec![None; self.numbers()], vec![None; self.numbers()]);
            for (&(column, form), _) in
                self.arrays.iter().zip(&sources).filter(|it| *it.1 == reading)
            {
                match form {
                    Form::Exact(cell_use) => uses[column] = Some(cell_use),
                    Form::Parsed(kind) => kinds[column] = Some(kind),
                }
            }
            let batches: Batches<'_> = match self.rows.as_source() {
                Some(source) if reading == 2 => source.batches(&kinds)?,
                Some(source) => source.batches_for(&uses)?,
                None => Box::new(self.rows.as_batches().into_iter().flatten().cloned().map(Ok)),
            };
            readings.push((reading, batches));
        }
        let (columns, mut done) = (self.rows.columns(), 0);
        let mut next = move || {
            let mut batches = [None, None, None];
            for (reading, own) in &mut readings {
                batches[*reading] = own.next().transpose()?;
            }
            let len = batches[0].as_ref().map(RecordBatch::num_rows);
            let agree =
                readings.iter().all(|it| batches[it.0].as_ref().map(RecordBatch::num_rows) == len);
            if !agree {
                return Err(self.rows.changed());
            } else if len.is_none() && done != self.rows.len() {
                let (name, [stated, found]) =
                    (self.rows.name(), [self.rows.len(), done].map(text::count));
                return Err(Error::Data(format!(
                    "{name} states {stated} rows, but has {found}; it is damaged, or changed while it was being read"
                )));
            }
            let Some(len) = len else { return Ok(None) };
            batches.iter().flatten().try_for_each(|it| columns.check_batch(it, &[]))?;
            let array = |(&(column, _), &source): (&(usize, Form), &usize)| {
                Some(batches[source].as_ref()?.column(column).clone())
            };
            let numbers: ArrayRef =
                Arc::new(UInt64Array::from_iter_values(done..done + len as u64));
            done += len as u64;
            let flat = nameless(
                self.arrays.iter().zip(&sources).filter_map(array).chain([numbers]).collect(),
            )?;
            self.no_rows.get_or_init(|| flat.slice(0, 0));
            Ok(Some(flat))
        };
        Ok(Box::new(std::iter::from_fn(move || next().transpose())))
    }
}

/// Some flat batches as a table with the columns of the whole, and one more for the rows' numbers.
pub(super) struct Piece<'a, 'b> {
    pub layout: &'a Layout<'a>,
    pub batches: &'b [RecordBatch],
}

impl Piece<'_, '_> {
    fn read(&self, forms: Vec<Option<Form>>) -> Result<Batches<'_>> {
        let places = Vec::from_iter(
            forms
                .iter()
                .enumerate()
                .map(|(column, form)| Some(self.layout.array(column, (*form)?))),
        );
        let batch = move |flat: &RecordBatch| {
            let array = |place: &Option<usize>| match place {
                Some(place) => flat.column(*place).clone(),
                None => Arc::new(NullArray::new(flat.num_rows())),
            };
            let arrays = Vec::from_iter(places.iter().map(array));
            let field = |(own, array): (&Arc<Field>, &ArrayRef)| {
                Field::new(own.name(), array.data_type().clone(), true)
            };
            let fields = Vec::from_iter(self.layout.schema.fields().iter().zip(&arrays).map(field));
            output::batch(&Arc::new(Schema::new(fields)), arrays)
        };
        let no_rows = self.layout.no_rows.get().filter(|_| self.batches.is_empty());
        Ok(Box::new(self.batches.iter().chain(no_rows).map(batch)))
    }
}

impl BatchSource for Piece<'_, '_> {
    fn name(&self) -> String {
        self.layout.rows.name()
    }

    fn schema(&self) -> SchemaRef {
        self.layout.schema.clone()
    }

    fn rows(&self) -> u64 {
        self.batches.iter().map(|it| it.num_rows() as u64).sum()
    }

    fn batches(&self, wanted: &[Option<ColumnKind>]) -> Result<Batches<'_>> {
        self.read(wanted.iter().map(|kind| kind.map(Form::Parsed)).collect())
    }

    fn batches_for(&self, uses: &[Option<CellUse>]) -> Result<Batches<'_>> {
        let form = |(column, own): (usize, &Option<CellUse>)| {
            own.map(|it| if it == CellUse::Copy { COPY } else { self.layout.value(column) })
        };
        self.read(uses.iter().enumerate().map(form).collect())
    }

    fn copies_values(&self, column: usize) -> bool {
        self.layout.copies_values(column) && self.layout.value(column) == VALUE
    }

    fn parses_text(&self) -> bool {
        self.layout.rows.parses_text()
    }
}
