//! Parquet files as a [`BatchSource`].

use std::fmt::Display;
use std::fs::File;
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, NullArray, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ProjectionMask};
use parquet::basic::{ConvertedType, Type as PhysicalType};
use parquet::schema::types::Type;

use super::{BatchSource, Batches, ColumnKind};
use crate::{Error, Result};

const BATCH_ROWS: usize = 1 << 17;

/// A Parquet file, of which jobs read just the columns that they need.
///
/// ```no_run
/// use tilewise::{Device, GroupBy, ParquetFile};
///
/// let file = ParquetFile::open("flights.parquet")?;
/// let routes = GroupBy::new(["origin", "dest"]).value_counts(&Device::auto()?, &file)?;
/// # Ok::<(), tilewise::Error>(())
/// ```
#[derive(Debug)]
pub struct ParquetFile {
    path: PathBuf,
    metadata: ArrowReaderMetadata,
}

fn damaged(path: &Path, cause: impl Display) -> Error {
    let cause = cause.to_string();
    let cause = cause.rsplit("error: ").next().unwrap_or(&cause);
    Error::Data(format!("{} cannot be read as Parquet: {cause}", path.display()))
}

impl ParquetFile {
    /// Reads the file's footer.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let file = File::open(path).map_err(Error::io(path))?;
        let load = || {
            let found = ArrowReaderMetadata::load(&file, Default::default())?;
            let roots = found.parquet_schema().root_schema().get_fields();
            let fields = found.schema().fields().iter().zip(roots).map(|(field, root)| {
                Field::clone(field).with_data_type(safe_type(field.data_type(), root))
            });
            let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
            match schema.fields() == found.schema().fields() {
                true => Ok(found),
                false => ArrowReaderMetadata::try_new(
                    found.metadata().clone(),
                    ArrowReaderOptions::new().with_schema(schema),
                ),
            }
        };
        Ok(Self { path: path.into(), metadata: guarded(path, load)? })
    }

    /// The reader keeps only the months or only the days of an interval, which is right only where
    /// Arrow wrote it.
    fn refuse_intervals(&self, read: &[usize]) -> Result<()> {
        let (file, schema) =
            (self.metadata.metadata().file_metadata(), self.metadata.parquet_schema());
        let by_arrow = file
            .key_value_metadata()
            .into_iter()
            .flatten()
            .any(|it| it.key == ARROW_SCHEMA_META_KEY);
        let is_lossy = |&leaf: &usize| {
            schema.column(leaf).converted_type() == ConvertedType::INTERVAL
                && read.contains(&schema.get_column_root_idx(leaf))
        };
        match (0..schema.num_columns()).find(is_lossy).filter(|_| !by_arrow) {
            None => Ok(()),
            Some(leaf) => Err(Error::Data(format!(
                "the column {:?} of {} holds intervals, which cannot be read without loss",
                schema.get_column_root(leaf).name(),
                self.name()
            ))),
        }
    }
}

/// The type to read a column in, where the reader's own choice can fail.
fn safe_type(data_type: &DataType, stored: &Type) -> DataType {
    match data_type {
        // Several row groups may have more values than narrow indices can number.
        DataType::Dictionary(_, values)
            if matches!(**values, DataType::Utf8 | DataType::LargeUtf8) =>
        {
            DataType::Dictionary(DataType::Int32.into(), values.clone())
        }
        DataType::Dictionary(_, values) => DataType::clone(values),
        // In nanoseconds, Spark's timestamps wrap outside the years 1678 to 2261.
        DataType::Timestamp(_, zone)
            if stored.is_primitive() && stored.get_physical_type() == PhysicalType::INT96 =>
        {
            DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
        }
        other => other.clone(),
    }
}

/// Runs a step of the reader, which panics on some damaged files.
fn guarded<T, E: Display>(path: &Path, step: impl FnOnce() -> Result<T, E>) -> Result<T> {
    match std::panic::catch_unwind(AssertUnwindSafe(step)) {
        Ok(result) => result.map_err(|error| damaged(path, error)),
        Err(_) => Err(damaged(path, "its content contradicts itself")),
    }
}

impl BatchSource for ParquetFile {
    fn name(&self) -> String {
        self.path.display().to_string()
    }

    fn schema(&self) -> SchemaRef {
        self.metadata.schema().clone()
    }

    fn rows(&self) -> u64 {
        self.metadata.metadata().file_metadata().num_rows().try_into().unwrap_or(0)
    }

    fn batches(&self, wanted: &[Option<ColumnKind>]) -> Result<Batches<'_>> {
        let (schema, file) =
            (self.schema(), File::open(&self.path).map_err(Error::io(&self.path))?);
        let is_read = |&column: &usize| matches!(wanted.get(column), Some(Some(_)));
        let read: Vec<_> = (0..schema.fields().len()).filter(is_read).collect();
        self.refuse_intervals(&read)?;
        let reader =
            ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone())
                .with_projection(ProjectionMask::roots(
                    self.metadata.parquet_schema(),
                    read.clone(),
                ))
                .with_batch_size(BATCH_ROWS);
        let widen = move |batch: RecordBatch| {
            let unread: ArrayRef = Arc::new(NullArray::new(batch.num_rows()));
            let columns = schema.fields().iter().enumerate().map(|(column, field)| {
                let array = read.binary_search(&column).map_or(&unread, |at| batch.column(at));
                (field.name(), array.clone(), true)
            });
            RecordBatch::try_from_iter_with_nullable(columns)
        };
        let mut reader = Some(guarded(&self.path, || reader.build())?);
        Ok(Box::new(std::iter::from_fn(move || {
            // After an error the reader is dropped.
            let mut taken = reader.take()?;
            let batch = guarded(&self.path, || {
                taken.next().map(|batch| batch.and_then(&widen)).transpose()
            });
            reader = batch.is_ok().then_some(taken);
            batch.transpose()
        })))
    }
}
