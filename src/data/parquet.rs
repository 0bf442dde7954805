//! Parquet files as a [`BatchSource`].

use std::fmt::Display;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, NullArray, RecordBatch};
use arrow_schema::SchemaRef;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};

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
        let metadata = ArrowReaderMetadata::load(&file, Default::default());
        Ok(Self { path: path.into(), metadata: metadata.map_err(|error| damaged(path, error))? })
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
        let reader =
            ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone())
                .with_projection(ProjectionMask::roots(
                    self.metadata.parquet_schema(),
                    read.clone(),
                ))
                .with_batch_size(BATCH_ROWS)
                .build();
        let widen = move |batch: RecordBatch| {
            let unread: ArrayRef = Arc::new(NullArray::new(batch.num_rows()));
            let columns = schema.fields().iter().enumerate().map(|(column, field)| {
                let array = read.binary_search(&column).map_or(&unread, |at| batch.column(at));
                (field.name(), array.clone(), true)
            });
            RecordBatch::try_from_iter_with_nullable(columns)
        };
        let batches = reader.map_err(|error| damaged(&self.path, error))?;
        Ok(Box::new(
            batches.map(move |batch| {
                batch.and_then(&widen).map_err(|error| damaged(&self.path, error))
            }),
        ))
    }
}
