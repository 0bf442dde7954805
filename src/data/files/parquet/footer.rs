//! Reads a Parquet file's footer, and mends what writers are known to get wrong in it.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow_schema::{DataType, Field, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use parquet::basic::Type as PhysicalType;
use parquet::errors::{ParquetError, Result};
use parquet::file::FOOTER_SIZE;
use parquet::file::metadata::{
    ColumnChunkMetaData, FileMetaData, FooterTail, ParquetMetaData, ParquetMetaDataReader,
    RowGroupMetaData,
};
use parquet::file::reader::ChunkReader;
use parquet::schema::types::Type;

use super::thrift;
use crate::data::files::stored::Stored;

/// The most that the header of a dictionary's page takes.
const MAX_HEADER_BYTES: u64 = 100;

pub(super) fn read(stored: &Stored) -> Result<ArrowReaderMetadata> {
    let tail = stored.get_bytes(stored.len().saturating_sub(FOOTER_SIZE as u64), FOOTER_SIZE)?;
    let len = FooterTail::try_from(&tail[..])?.metadata_length();
    let start = stored.len().saturating_sub(len as u64 + FOOTER_SIZE as u64);
    let footer = ParquetMetaDataReader::new().parse_and_finish(stored).or_else(|error| {
        let mut bytes = stored.get_bytes(start, len)?.to_vec();
        thrift::hide_foreign_fields(&mut bytes).ok_or(error)?;
        ParquetMetaDataReader::decode_metadata(&bytes)
    })?;
    let footer = Arc::new(mended(footer, start)?);
    let found = ArrowReaderMetadata::try_new(footer.clone(), ArrowReaderOptions::new())?;
    let roots = found.parquet_schema().root_schema().get_fields();
    let fields = found.schema().fields().iter().zip(roots).map(|(field, root)| {
        Field::clone(field).with_data_type(safe_type(field.data_type(), root))
    });
    let schema =
        Schema::new(Vec::from_iter(fields)).with_metadata(found.schema().metadata().clone());
    match schema.fields() == found.schema().fields() {
        true => Ok(found),
        false => ArrowReaderMetadata::try_new(
            footer,
            ArrowReaderOptions::new().with_schema(Arc::new(schema)),
        ),
    }
}

/// The row groups say how many rows there are, whatever total the footer gives.
fn mended(footer: ParquetMetaData, footer_start: u64) -> Result<ParquetMetaData> {
    let file = footer.file_metadata().clone();
    let ends = has_short_chunks(&footer).then(|| {
        let chunks = footer.row_groups().iter().flat_map(RowGroupMetaData::columns);
        chunks.map(|it| it.byte_range().0).chain([footer_start]).collect()
    });
    let groups = footer.into_builder().take_row_groups().into_iter();
    let groups = groups.map(|group| mended_group(group, ends.as_ref()));
    let groups: Vec<_> = groups.collect::<Result<_>>()?;
    let add = |rows: i64, group: &RowGroupMetaData| {
        rows.checked_add(group.num_rows()).filter(|_| group.num_rows() >= 0)
    };
    let rows = groups.iter().try_fold(0, add);
    let file = FileMetaData::new(
        file.version(),
        rows.ok_or_else(|| ParquetError::General("its counts of rows are impossible".into()))?,
        file.created_by().map(String::from),
        file.key_value_metadata().cloned(),
        file.schema_descr_ptr(),
        file.column_orders().cloned(),
    );
    Ok(ParquetMetaData::new(file, groups))
}

/// Before version 1.2.9, parquet-mr left the header of a dictionary out of its chunk's length.
fn has_short_chunks(footer: &ParquetMetaData) -> bool {
    let writer = footer.file_metadata().created_by().and_then(|it| it.strip_prefix("parquet-mr"));
    writer.is_some_and(|rest| {
        let parts = rest.trim_start_matches(" version ").split(['.', ' ', '-']);
        let version: Vec<u32> = parts.map_while(|part| part.parse().ok()).collect();
        rest.is_empty() || (version.len() >= 3 && version[..] < [1, 2, 9][..])
    })
}

/// With `ends`, a chunk that stops a page header short of the next of them is made to reach it.
fn mended_group(group: RowGroupMetaData, ends: Option<&BTreeSet<u64>>) -> Result<RowGroupMetaData> {
    let mend = |mut chunk: ColumnChunkMetaData| {
        // Some writers give the offset 0 for a dictionary that a column does not have.
        if chunk.dictionary_page_offset() == Some(0) {
            chunk = chunk.into_builder().set_dictionary_page_offset(None).build()?;
        }
        let Some(ends) = ends else { return Ok(chunk) };
        let (start, len) = chunk.byte_range();
        match ends.range(start + len..=start + len + MAX_HEADER_BYTES).next() {
            Some(end) => {
                chunk.into_builder().set_total_compressed_size((end - start).cast_signed()).build()
            }
            None => Ok(chunk),
        }
    };
    let mut group = group.into_builder();
    let chunks = group.take_columns().into_iter().map(mend).collect::<Result<_>>()?;
    group.set_column_metadata(chunks).build()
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
