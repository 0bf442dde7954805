//! Tables in their various forms, read through one interface.

pub(crate) mod arrow;
mod chunk;
mod columns;
mod conventions;
mod entries;
#[cfg(feature = "csv")]
pub(crate) mod files;
pub(crate) mod markers;
mod matrix;
mod parts;
pub(crate) mod picking;
mod scalar;
mod sparse;
pub(crate) mod spelling;
mod whole;

use std::collections::BTreeSet;
use std::fmt;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, FieldRef, SchemaRef};

pub(crate) use chunk::Chunk;
pub(crate) use columns::Columns;
pub use conventions::{Conventions, DateOrder, DecimalMark};
pub(crate) use entries::{Entries, EntryBlocks};
#[cfg(feature = "csv")]
pub use files::{CsvWriter, FileFormat, ReadOptions, TableFile};
pub use parts::Parts;
pub use scalar::Scalar;
pub(crate) use scalar::{lowest_double, single};
pub use sparse::Csr;
pub(crate) use whole::Whole;

use crate::device::tiles::host_index;
#[cfg(not(target_arch = "wasm32"))]
pub use crate::file::{abandon_writes_and_exit, check_writable, write_atomically};
use crate::{Error, Result, text};
use chunk::Values;
use matrix::Matrix;

/// A table in memory is read this many values at a time, with a progress report after each.
const CHUNK_VALUES: usize = 1 << 26;

/// The most values that [`BatchSource::few_values`] lists.
const FEW_VALUES: usize = 100;

/// How a job reads a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ColumnKind {
    /// As quantities.
    Number,
    /// As names: categories or classes.
    Text,
    /// As names, of which the job knows some already. A source that takes words such as `NA` for
    /// missing values should keep them, since they may be among those.
    Spelling,
}

/// What a group-by or a join does with a column. The two differ where a source has spellings.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CellUse {
    /// It copies the cells to its result, and groups by what it copies.
    Copy,
    /// It aggregates the values, or matches them with those of another table.
    Value,
}

/// The batches of one reading of a [`BatchSource`].
pub type Batches<'a> = Box<dyn Iterator<Item = Result<RecordBatch>> + Send + 'a>;

#[doc(hidden)]
pub type Sections<'a> = Box<dyn Iterator<Item = Option<Batches<'a>>> + Send + 'a>;

/// A table that can be read in batches, more than once, such as a file.
pub trait BatchSource: Sync {
    /// What to call it in messages.
    fn name(&self) -> String;

    /// The columns, with the types that they have unless a job asks for others.
    fn schema(&self) -> SchemaRef;

    /// The number of rows in all batches.
    fn rows(&self) -> u64;

    /// Reads it from the start. Every batch has all the schema's columns.
    ///
    /// `wanted` says how the job reads each column. One that it does not read may be all nulls.
    fn batches(&self, wanted: &[Option<ColumnKind>]) -> Result<Batches<'_>>;

    /// Reads it from the start for a job that compares and copies cells, such as a join. Each
    /// `wanted` column comes in a type that loses nothing, which need not be the schema's.
    fn exact_batches(&self, wanted: &[bool]) -> Result<Batches<'_>> {
        let kind = |field: &FieldRef| arrow::kind_of(field.data_type()).unwrap_or(ColumnKind::Text);
        let schema = self.schema();
        let kinds =
            schema.fields().iter().zip(wanted).map(|(field, wanted)| wanted.then(|| kind(field)));
        self.batches(&kinds.collect::<Vec<_>>())
    }

    /// Reads it as [`Self::exact_batches`] does, but gives a column for [`CellUse::Value`] in a type
    /// in which two spellings of one value are equal.
    fn batches_for(&self, uses: &[Option<CellUse>]) -> Result<Batches<'_>> {
        self.exact_batches(&Vec::from_iter(uses.iter().map(Option::is_some)))
    }

    /// What [`Self::batches_for`] gives, as sections that threads can read side by side. A `None` among
    /// them says that it cannot be read so.
    #[doc(hidden)]
    fn sections(&self, _uses: &[Option<CellUse>]) -> Sections<'_> {
        Box::new(std::iter::once(None))
    }

    /// Whether [`Self::batches_for`] gives the column at this index alike for both uses.
    fn copies_values(&self, _column: usize) -> bool {
        true
    }

    /// The same table with a data frame's unnamed index among its columns, if it has one. Such an index
    /// is no feature and no coordinate, but group-by and join keep it.
    fn with_index(&self) -> Option<&dyn BatchSource> {
        None
    }

    /// Whether `batches` gives a column as numbers when asked to, though its type is text.
    fn parses_text(&self) -> bool {
        false
    }

    /// Whether it leaves entries out, as LIBSVM does.
    fn is_sparse(&self) -> bool {
        false
    }

    /// Whether it is sparse, and gives what it does not store as missing and not as 0.
    fn absent_is_missing(&self) -> bool {
        false
    }

    /// Reads just the stored entries, if it can. The reading starts with the first block that is asked for.
    #[doc(hidden)]
    fn entries(&self) -> Option<EntryBlocks<'_>> {
        None
    }

    /// How its text was read, for reading later files in the same way.
    fn conventions(&self) -> Conventions {
        Conventions::default()
    }

    /// The different values of a column as they are spelled, missing ones aside. `None` if there
    /// are more than 100, or there is no such column.
    fn few_values(&self, column: &str) -> Result<Option<Vec<String>>> {
        let schema = self.schema();
        let Ok(index) = schema.index_of(column) else { return Ok(None) };
        let wanted = (0..schema.fields().len()).map(|it| (it == index).then_some(ColumnKind::Text));
        let (mut values, mut scratch) = (BTreeSet::new(), String::new());
        for batch in self.batches(&wanted.collect::<Vec<_>>())? {
            let batch = batch?;
            for row in 0..batch.num_rows() {
                let text = arrow::text(batch.column(index), row, &mut scratch);
                values.extend(text.filter(|text| !values.contains(*text)).map(String::from));
                if values.len() > FEW_VALUES {
                    return Ok(None);
                }
            }
        }
        Ok(Some(values.into_iter().collect()))
    }

    /// Where a row is, for an error message. Rows count from 0.
    fn locate(&self, row: u64) -> String {
        format!("{}, {}", self.name(), text::row(row))
    }

    /// What it guessed where a person might have meant something else, for showing to that person.
    /// There may be more once a job has read it.
    fn notes(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Any table that a job can read. It is made by `into()`, from:
///
/// - an `ArrayView2` of `f16`, `f32`, `f64`, integers or `bool`, in any order, where NaN is missing
///   and the columns are called `x0`, `x1` and so on;
/// - a reference to a [`Csr`];
/// - a reference to a `RecordBatch`, or to a slice or `Vec` of them;
/// - a reference to a `TableFile` or a [`BatchSource`].
#[derive(Clone, Copy)]
pub struct Rows<'a>(Container<'a>, Option<&'a Listener<'a>>);

type Listener<'a> = dyn Fn(&str) + Sync + 'a;

#[derive(Clone, Copy)]
enum Container<'a> {
    Matrix(Matrix<'a>),
    Sparse(Csr<'a>),
    Batches(&'a [RecordBatch]),
    Stream(&'a dyn BatchSource),
}

impl<'a> From<&'a Csr<'a>> for Rows<'a> {
    fn from(matrix: &'a Csr<'a>) -> Self {
        Self(Container::Sparse(*matrix), None)
    }
}

impl<'a> From<&'a [RecordBatch]> for Rows<'a> {
    fn from(batches: &'a [RecordBatch]) -> Self {
        Self(Container::Batches(batches), None)
    }
}

impl<'a> From<&'a Vec<RecordBatch>> for Rows<'a> {
    fn from(batches: &'a Vec<RecordBatch>) -> Self {
        batches.as_slice().into()
    }
}

impl<'a> From<&'a RecordBatch> for Rows<'a> {
    fn from(batch: &'a RecordBatch) -> Self {
        std::slice::from_ref(batch).into()
    }
}

impl<'a> From<&'a (dyn BatchSource + 'a)> for Rows<'a> {
    fn from(source: &'a dyn BatchSource) -> Self {
        Self(Container::Stream(source), None)
    }
}

impl<'a, S: BatchSource> From<&'a S> for Rows<'a> {
    fn from(source: &'a S) -> Self {
        Self(Container::Stream(source), None)
    }
}

impl<'a> Rows<'a> {
    /// Tells `listener` of what a person should know about the rows, such as a column whose values
    /// are mostly categories that the model has never seen.
    #[must_use]
    pub fn with_notes(self, listener: &'a (dyn Fn(&str) + Sync)) -> Self {
        Self(self.0, Some(listener))
    }

    pub(crate) fn note(&self, text: &str) {
        self.1.into_iter().for_each(|listener| listener(text));
    }

    /// The same for a shorter lifetime, which ndarray's views do not take by themselves.
    #[must_use]
    pub fn reborrow<'b>(self) -> Rows<'b>
    where
        'a: 'b,
    {
        let source = match self.0 {
            Container::Matrix(matrix) => Container::Matrix(matrix.reborrow()),
            Container::Sparse(matrix) => Container::Sparse(matrix),
            Container::Batches(batches) => Container::Batches(batches),
            Container::Stream(source) => Container::Stream(source),
        };
        Rows(source, self.1.map(|listener| listener as _))
    }

    /// The same with every column that is stored, for a job that must drop none.
    pub(crate) fn with_index(self) -> Self {
        match self.0 {
            Container::Stream(source) => source.with_index().map_or(self, Self::from),
            _ => self,
        }
    }

    pub(crate) fn name(&self) -> String {
        match self.0 {
            Container::Stream(source) => source.name(),
            _ if self.is_matrix() => "the array".into(),
            _ => "the table".into(),
        }
    }

    pub(crate) fn len(&self) -> u64 {
        match self.0 {
            Container::Matrix(matrix) => matrix.dim().0 as u64,
            Container::Sparse(matrix) => matrix.dim().0 as u64,
            Container::Batches(batches) => {
                batches.iter().map(|batch| batch.num_rows() as u64).sum()
            }
            Container::Stream(source) => source.rows(),
        }
    }

    pub(crate) fn parses_text(&self) -> bool {
        matches!(self.0, Container::Stream(source) if source.parses_text())
    }

    pub(crate) fn is_sparse(&self) -> bool {
        match self.0 {
            Container::Sparse(matrix) => matrix.names.is_none(),
            Container::Stream(source) => source.is_sparse(),
            _ => false,
        }
    }

    /// The rows for a model that takes absent entries for missing values, if it `is_missing`.
    pub(crate) fn with_absent(self, is_missing: bool) -> Result<Self> {
        match self.0 {
            _ if !is_missing || !self.is_sparse() || self.absent_is_missing() => Ok(self),
            Container::Sparse(matrix) => {
                Ok(Self(Container::Sparse(matrix.absent_is_missing(true)), self.1))
            }
            _ => Err(Error::Data(format!(
                "in training an absent entry was a missing value, so {} must be opened with \
                 `absent_is_missing` too",
                self.name()
            ))),
        }
    }

    pub(crate) fn absent_is_missing(&self) -> bool {
        match self.0 {
            Container::Sparse(matrix) => matrix.absent.is_nan() && self.is_sparse(),
            Container::Stream(source) => source.absent_is_missing(),
            _ => false,
        }
    }

    /// The value of an entry that is not stored.
    pub(crate) fn absent(&self) -> f64 {
        match self.0 {
            Container::Sparse(matrix) => matrix.absent,
            _ if self.absent_is_missing() => f64::NAN,
            _ => 0.0,
        }
    }

    fn entries(&self) -> Option<EntryBlocks<'a>> {
        match self.0 {
            Container::Sparse(matrix) => Some(matrix.blocks()),
            Container::Stream(source) => source.entries(),
            _ => None,
        }
    }

    /// Whether every chunk has [`Chunk::entries`].
    pub(crate) fn has_entries(&self) -> bool {
        self.entries().is_some()
    }

    pub(crate) fn changed(&self) -> Error {
        Error::Data(format!("{} changed while it was being read", self.name()))
    }

    pub(crate) fn conventions(&self) -> Conventions {
        if let Container::Stream(source) = self.0 {
            source.conventions()
        } else {
            Conventions::default()
        }
    }

    /// A matrix has none.
    pub(crate) fn schema(&self) -> Option<SchemaRef> {
        match self.0 {
            Container::Matrix(_) | Container::Sparse(_) => None,
            Container::Batches(batches) => batches.first().map(RecordBatch::schema),
            Container::Stream(source) => Some(source.schema()),
        }
    }

    pub(crate) fn as_batches(&self) -> Option<&'a [RecordBatch]> {
        if let Container::Batches(batches) = self.0 { Some(batches) } else { None }
    }

    pub(crate) fn as_source(&self) -> Option<&'a dyn BatchSource> {
        if let Container::Stream(source) = self.0 { Some(source) } else { None }
    }

    pub(crate) fn is_matrix(&self) -> bool {
        matches!(self.0, Container::Matrix(_) | Container::Sparse(Csr { names: None, .. }))
    }

    pub(crate) fn locate(&self, row: u64) -> String {
        match self.0 {
            Container::Stream(source) => source.locate(row),
            _ => text::row(row),
        }
    }

    pub(crate) fn columns(&self) -> Columns {
        let numbered = |count: usize| {
            (0..count).map(|column| (format!("x{column}"), DataType::Float64)).collect()
        };
        let named = |schema: SchemaRef| {
            schema
                .fields()
                .iter()
                .map(|field| (field.name().clone(), field.data_type().clone()))
                .collect()
        };
        let columns = match self.0 {
            Container::Matrix(matrix) => numbered(matrix.dim().1),
            Container::Sparse(Csr { names: Some(names), .. }) => {
                names.iter().map(|name| (name.clone(), DataType::Float64)).collect()
            }
            Container::Sparse(matrix) => numbered(matrix.dim().1),
            Container::Batches(all) => all.first().map(|it| named(it.schema())).unwrap_or_default(),
            Container::Stream(source) => named(source.schema()),
        };
        Columns::new(self.name(), columns, self.parses_text())
    }

    /// Reads the table from the start. Together the chunks have exactly [`Rows::len`] rows.
    pub(crate) fn chunks<'s>(
        &'s self,
        wanted: &'s [Option<ColumnKind>],
    ) -> Result<impl Iterator<Item = Result<Chunk<'a>>> + Send + 's> {
        let (width, len) = (wanted.len().max(1), host_index(self.len()));
        let pieces = move |step| (0..len).step_by(step).map(move |at| at..len.min(at + step));
        let values: Box<dyn Iterator<Item = Result<Values<'a>>> + Send> =
            match (self.entries(), self.0) {
                (Some(blocks), _) => Box::new(blocks.map(|block| block.map(Values::Entries))),
                (_, Container::Sparse(_)) => unreachable!("it has entries"),
                (_, Container::Matrix(matrix)) => Box::new(
                    pieces((CHUNK_VALUES / width).max(1 << 14))
                        .map(move |rows| Ok(Values::Matrix(matrix.rows(rows)))),
                ),
                (_, Container::Batches(batches)) => {
                    Box::new(batches.iter().cloned().map(Values::Batch).map(Ok))
                }
                (_, Container::Stream(source)) => {
                    Box::new(source.batches(wanted)?.map(|batch| batch.map(Values::Batch)))
                }
            };
        let (mut columns, mut start) = (None, 0);
        let changed = move || self.changed();
        Ok(values.map(Some).chain([None]).filter_map(move |values| {
            let Some(values) = values else { return (start != len).then(|| Err(changed())) };
            Some(values.and_then(|values| {
                if let Values::Batch(batch) = &values {
                    columns.get_or_insert_with(|| self.columns()).check_batch(batch, wanted)?;
                }
                let chunk = Chunk::new(start, values);
                start = chunk.range().end;
                if start <= len { Ok(chunk) } else { Err(changed()) }
            }))
        }))
    }
}

impl fmt::Debug for Rows<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Rows({}, {} rows)", self.name(), self.len())
    }
}
