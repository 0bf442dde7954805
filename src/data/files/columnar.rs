//! What the binary formats share: their errors, and reading some columns of all.

use std::fmt::Display;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array, NullArray, RecordBatch, RecordBatchOptions};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};
use serde::Deserialize;

use super::origin::FileBytes;
use super::{FileFormat, MAX_COLUMNS};
use crate::data::{Batches, ColumnKind};
use crate::{Error, Result, text};

pub(super) struct Binary {
    pub origin: FileBytes,
    format: FileFormat,
}

impl Binary {
    pub fn new(origin: FileBytes, format: FileFormat) -> Result<Self> {
        let file = Self { origin, format };
        if file.origin.is_packed() && !file.starts_rightly()? {
            return Err(file.damaged("it does not start like a file of that format"));
        }
        Ok(Self { origin: file.origin.seekable()?, format })
    }

    /// A few packed bytes can fill a disk, so their start is judged before they are all unpacked.
    fn starts_rightly(&self) -> Result<bool> {
        Ok(match self.format {
            // A page's header and a footer both start with a field of this type.
            FileFormat::Parquet => self.origin.start(5)? == b"PAR1\x15",
            FileFormat::Npy => super::npy::header(self).map(|_| true)?,
            _ => super::ipc::starts_with_a_schema(&self.origin)?,
        })
    }

    pub fn name(&self) -> String {
        self.origin.name().into()
    }

    pub fn damaged(&self, cause: impl Display) -> Error {
        let cause = cause.to_string();
        let cause = cause.rsplit("error: ").next().unwrap_or(&cause);
        let cause = cause.replace("failed to fill whole buffer", "it is cut off");
        Error::Data(format!("{} cannot be read as {}: {cause}", self.name(), self.format))
    }

    /// Runs a step of a reader, which panics on some damaged files.
    pub fn guarded<T, E: Display>(&self, step: impl FnOnce() -> Result<T, E>) -> Result<T> {
        match std::panic::catch_unwind(AssertUnwindSafe(step)) {
            Ok(result) => result.map_err(|error| self.damaged(error)),
            Err(_) => Err(self.damaged("its content contradicts itself")),
        }
    }

    /// The batches of a reader, up to its first error.
    pub fn batches<'a, E: Display>(
        &'a self,
        reader: impl Iterator<Item = Result<RecordBatch, E>> + Send + 'a,
    ) -> Batches<'a> {
        let mut reader = Some(reader);
        Box::new(std::iter::from_fn(move || {
            let mut taken = reader.take()?;
            let batch = self.guarded(|| taken.next().transpose());
            reader = batch.is_ok().then_some(taken);
            batch.transpose()
        }))
    }

    pub fn check_width(&self, columns: usize) -> Result<()> {
        match columns {
            0..=MAX_COLUMNS => Ok(()),
            _ => Err(Error::Data(format!(
                "{} is past the limit of {} columns",
                self.name(),
                text::count(MAX_COLUMNS as u64)
            ))),
        }
    }
}

/// The columns that a file has for jobs. A data frame's index is among them.
pub(super) struct Shown {
    pub schema: SchemaRef,
    stored: usize,
    /// The last column, if there is such an index.
    range: Option<RangeIndex>,
}

/// An index of evenly spaced integers, for which pandas stores a description and no column.
#[derive(Deserialize)]
struct RangeIndex {
    name: String,
    start: i64,
    stop: i64,
    step: i64,
}

impl RangeIndex {
    /// The description may be that of a larger frame, of which a program has kept some rows.
    fn of(stored: &Schema, rows: u64) -> Option<Self> {
        let mut frame: serde_json::Value =
            serde_json::from_str(stored.metadata().get("pandas")?).ok()?;
        let range: Self =
            serde_json::from_value(frame.pointer_mut("/index_columns/0")?.take()).ok()?;
        let (span, step) =
            (i128::from(range.stop) - i128::from(range.start), i128::from(range.step));
        let len = (span + step - step.signum()).checked_div(step)?;
        (len == rows.into() && stored.index_of(&range.name).is_err()).then_some(range)
    }

    fn values(&self, first: i64, rows: usize) -> ArrayRef {
        let value = |row: i64| self.start.wrapping_add(row.wrapping_mul(self.step));
        Arc::new(Int64Array::from_iter_values((first..).take(rows).map(value)))
    }
}

impl Shown {
    pub fn of(file: &Binary, stored: &Schema, rows: u64) -> Result<Self> {
        let fields = stored.fields();
        file.check_width(fields.len())?;
        let range = RangeIndex::of(stored, rows);
        let index = range.iter().map(|it| Arc::new(Field::new(&it.name, DataType::Int64, true)));
        let schema = Schema::new(Vec::from_iter(fields.iter().cloned().chain(index)));
        Ok(Self { schema: schema.into(), stored: fields.len(), range })
    }

    /// The columns in which pandas has stored an index of integers that has no name.
    pub fn unnamed_index(&self) -> Vec<String> {
        let fields = self.schema.fields().iter().filter(|it| it.data_type().is_integer());
        fields.map(|it| it.name()).filter(|it| it.starts_with("__index_level_")).cloned().collect()
    }

    /// The stored columns to read.
    pub fn projection(&self, wanted: &[Option<ColumnKind>]) -> Vec<usize> {
        (0..self.stored).zip(wanted).filter_map(|(column, kind)| kind.and(Some(column))).collect()
    }

    /// From batches with the columns of `projection` to ones with all that are shown, from the row `first`.
    pub fn widen(
        &self,
        projection: Vec<usize>,
        first: u64,
        batches: impl Iterator<Item = Result<RecordBatch, ArrowError>>,
    ) -> impl Iterator<Item = Result<RecordBatch, ArrowError>> {
        let mut first = first.cast_signed();
        batches.map(move |batch| {
            let batch = batch?;
            let read =
                |column| projection.binary_search(&column).ok().map(|at| batch.column(at).clone());
            let index = self.range.as_ref().map(|it| Some(it.values(first, batch.num_rows())));
            first += batch.num_rows() as i64;
            with_gaps(&self.schema, (0..self.stored).map(read).chain(index), batch.num_rows())
        })
    }
}

/// A batch in which the columns that were not read are all nulls.
pub(super) fn with_gaps(
    schema: &Schema,
    arrays: impl Iterator<Item = Option<ArrayRef>>,
    rows: usize,
) -> Result<RecordBatch, ArrowError> {
    let unread: ArrayRef = Arc::new(NullArray::new(rows));
    let arrays: Vec<_> = arrays.map(|array| array.unwrap_or_else(|| unread.clone())).collect();
    let fields = schema.fields().iter().zip(&arrays).map(|(field, array)| {
        let data_type: &DataType = array.data_type();
        match field.data_type() == data_type {
            true if field.is_nullable() => field.clone(),
            true => Arc::new(Field::clone(field).with_nullable(true)),
            false => Arc::new(Field::new(field.name(), data_type.clone(), true)),
        }
    });
    let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
    RecordBatch::try_new_with_options(
        schema,
        arrays,
        &RecordBatchOptions::new().with_row_count(Some(rows)),
    )
}
