//! Parquet files as a [`BatchSource`].

use std::io::BufReader;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, SchemaRef, TimeUnit};
use bytes::Bytes;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ProjectionMask};
use parquet::basic::{ConvertedType, Type as PhysicalType};
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use parquet::schema::types::Type;

use super::columnar::{Binary, Shown};
use super::stored::{Reader, Stored};
use crate::data::{BatchSource, Batches, ColumnKind};
use crate::{Error, Result};

const BATCH_ROWS: usize = 1 << 17;

pub(super) struct ParquetFile {
    file: Binary,
    metadata: ArrowReaderMetadata,
    shown: Shown,
    rows: u64,
}

impl Length for Stored {
    fn len(&self) -> u64 {
        self.len()
    }
}

impl ChunkReader for Stored {
    type T = BufReader<Reader>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::new(self.reader(start)))
    }

    fn get_bytes(&self, start: u64, len: usize) -> Result<Bytes, ParquetError> {
        if start.saturating_add(len as u64) > self.len() {
            return Err(ParquetError::General("it refers to bytes past its end".into()));
        }
        let mut bytes = vec![0; len];
        self.fill(start, &mut bytes)?;
        Ok(bytes.into())
    }
}

impl ParquetFile {
    /// Reads the file's footer.
    pub fn open(file: Binary) -> Result<Self> {
        let stored = file.origin.stored()?;
        let load = || {
            let found = ArrowReaderMetadata::load(&stored, Default::default())?;
            let roots = found.parquet_schema().root_schema().get_fields();
            let fields = found.schema().fields().iter().zip(roots).map(|(field, root)| {
                Field::clone(field).with_data_type(safe_type(field.data_type(), root))
            });
            let schema = Arc::new(
                Schema::new(fields.collect::<Vec<_>>())
                    .with_metadata(found.schema().metadata().clone()),
            );
            match schema.fields() == found.schema().fields() {
                true => Ok(found),
                false => ArrowReaderMetadata::try_new(
                    found.metadata().clone(),
                    ArrowReaderOptions::new().with_schema(schema),
                ),
            }
        };
        let metadata = file.guarded(load)?;
        let rows = metadata.metadata().file_metadata().num_rows().try_into().unwrap_or(0);
        let shown = Shown::of(&file, metadata.schema(), rows)?;
        Ok(Self { file, metadata, shown, rows })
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

impl BatchSource for ParquetFile {
    fn name(&self) -> String {
        self.file.name()
    }

    fn schema(&self) -> SchemaRef {
        self.shown.schema.clone()
    }

    fn rows(&self) -> u64 {
        self.rows
    }

    fn batches(&self, wanted: &[Option<ColumnKind>]) -> Result<Batches<'_>> {
        let (read, stored) = (self.shown.projection(wanted), self.file.origin.stored()?);
        self.refuse_intervals(&read)?;
        let builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(stored, self.metadata.clone())
                .with_projection(ProjectionMask::roots(
                    self.metadata.parquet_schema(),
                    read.clone(),
                ))
                .with_batch_size(BATCH_ROWS);
        let reader = self.file.guarded(|| builder.build())?;
        Ok(self.file.batches(self.shown.widen(read, reader)))
    }

    fn notes(&self) -> Vec<String> {
        self.shown.notes(&self.file)
    }
}
