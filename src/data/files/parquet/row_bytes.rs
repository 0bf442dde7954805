//! Estimates the memory that a row of a Parquet file takes once it is decoded.
//!
//! The stored size says little: a dictionary or a shared prefix stores a long value once for any
//! number of rows.

use std::sync::Arc;

use parquet::basic::{Encoding, Type as PhysicalType};
use parquet::column::page::{Page, PageReader};
use parquet::column::reader::ColumnReaderImpl;
use parquet::data_type::ByteArrayType;
use parquet::errors::Result;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::serialized_reader::SerializedPageReader;
use rayon::prelude::*;

use crate::data::files::stored::Stored;
use crate::device::tiles::host_index;

/// A chunk whose values are no longer than this in all cannot swell a batch, wherever they lie.
const SMALL_CHUNK_BYTES: u64 = 16 << 20;
/// The rows that stand for a chunk of prefixed values whose size the footer does not give.
const SAMPLE_ROWS: usize = 16;

/// The bytes that one leaf column takes for a row, in the row group where that is most.
pub(super) fn of_leaf(stored: &Stored, footer: &ParquetMetaData, leaf: usize) -> Result<u64> {
    let groups = footer.row_groups().par_iter().filter(|group| group.num_rows() > 0);
    let sizes = groups.map(|group| {
        let (chunk, rows) = (group.column(leaf), group.num_rows().unsigned_abs());
        let values = chunk.num_values().unsigned_abs().div_ceil(rows);
        Ok(values.saturating_mul(value_bytes(stored, chunk, rows)?))
    });
    sizes.try_reduce(|| 0, |a, b| Ok(a.max(b)))
}

fn value_bytes(stored: &Stored, chunk: &ColumnChunkMetaData, rows: u64) -> Result<u64> {
    match chunk.column_type() {
        PhysicalType::BYTE_ARRAY => {}
        PhysicalType::FIXED_LEN_BYTE_ARRAY => {
            return Ok(chunk.column_descr().type_length().unsigned_abs().max(16).into());
        }
        _ => return Ok(8),
    }
    let known = chunk.unencoded_byte_array_data_bytes().map(i64::unsigned_abs);
    let all = known.unwrap_or(chunk.uncompressed_size().unsigned_abs());
    let mean = all / chunk.num_values().unsigned_abs().max(1);
    let has = |encoding| chunk.encodings().any(|it| it == encoding);
    let pages =
        || SerializedPageReader::new(Arc::new(stored.clone()), chunk, host_index(rows), None);
    // A mean this large means batches of a row or two already.
    let longest =
        if mean > SMALL_CHUNK_BYTES || known.is_some_and(|bytes| bytes <= SMALL_CHUNK_BYTES) {
            0
        } else if has(Encoding::RLE_DICTIONARY) || has(Encoding::PLAIN_DICTIONARY) {
            longest_in_dictionary(pages()?)?
        } else if has(Encoding::DELTA_BYTE_ARRAY) {
            longest_in_sample(pages()?, chunk)?
        } else {
            0
        };
    // A view of a value takes 16 bytes, and an offset less.
    Ok(mean.max(longest as u64) + 16)
}

fn longest_in_dictionary(mut pages: SerializedPageReader<Stored>) -> Result<usize> {
    let Some(Page::DictionaryPage { buf, .. }) = pages.get_next_page()? else { return Ok(0) };
    let (mut rest, mut longest) = (&buf[..], 0);
    while let Some((len, after)) = rest.split_first_chunk() {
        let len = (u32::from_le_bytes(*len) as usize).min(after.len());
        (rest, longest) = (&after[len..], longest.max(len));
    }
    Ok(longest)
}

fn longest_in_sample(
    pages: SerializedPageReader<Stored>,
    chunk: &ColumnChunkMetaData,
) -> Result<usize> {
    let mut reader =
        ColumnReaderImpl::<ByteArrayType>::new(chunk.column_descr_ptr(), Box::new(pages));
    let (mut definitions, mut repetitions, mut values) = (Vec::new(), Vec::new(), Vec::new());
    reader.read_records(
        SAMPLE_ROWS,
        Some(&mut definitions),
        Some(&mut repetitions),
        &mut values,
    )?;
    Ok(values.iter().map(|value| value.len()).max().unwrap_or(0))
}
