//! A Parquet column chunk of categories, with their dictionary as it is.
//!
//! Readers take the categories and their order from the dictionary page. The usual writer lists
//! the values there as they first appear, which would make "large" less than "small".

use std::io::Write;

use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::errors::{ParquetError, Result};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, SerializedRowGroupWriter, TrackedWrite};
use parquet::schema::types::ColumnDescPtr;
use tilewise::arrow_array::cast::AsArray;
use tilewise::arrow_array::{Array, ArrayRef};
use tilewise::arrow_schema::{DataType, Field};

/// Every row group repeats the dictionary, so a larger one is kept only for the sake of its order.
const MOST_UNORDERED_BYTES: usize = 1 << 20;

pub struct CategoryPages {
    column: ColumnDescPtr,
    categories: ArrayRef,
    /// The dictionary page, and from `data_start` on the data pages.
    pages: TrackedWrite<Vec<u8>>,
    data_start: usize,
    rows: usize,
}

impl CategoryPages {
    /// `None` unless `first` is a dictionary of text that is worth keeping.
    pub fn new(field: &Field, first: &ArrayRef, column: ColumnDescPtr) -> Result<Option<Self>> {
        let Some(categories) = first.as_any_dictionary_opt().map(|it| it.values().clone()) else {
            return Ok(None);
        };
        let is_worth_it = field.dict_is_ordered() == Some(true)
            || categories.get_buffer_memory_size() <= MOST_UNORDERED_BYTES;
        if !is_worth_it
            || !categories.data_type().is_string()
            || categories.is_empty()
            || categories.null_count() > 0
        {
            return Ok(None);
        }
        let mut listed = Vec::new();
        for name in
            arrow_cast::cast(&categories, &DataType::LargeUtf8)?.as_string::<i64>().iter().flatten()
        {
            listed.extend(u32::try_from(name.len())?.to_le_bytes());
            listed.extend(name.as_bytes());
        }
        let (num_values, pages) = (categories.len().try_into()?, TrackedWrite::new(Vec::new()));
        let mut chunk = Self { column, categories, pages, data_start: 0, rows: 0 };
        chunk.write(Page::DictionaryPage {
            buf: listed.into(),
            num_values,
            encoding: Encoding::PLAIN,
            is_sorted: false,
        })?;
        chunk.data_start = chunk.bytes();
        Ok(Some(chunk))
    }

    /// Adds a page. All batches of a result share their dictionary.
    pub fn add(&mut self, array: &ArrayRef) -> Result<()> {
        let dictionary = array.as_any_dictionary();
        let (own, first) = (dictionary.values().to_data(), self.categories.to_data());
        if !own.ptr_eq(&first) && own != first {
            return Err(ParquetError::General("the categories change between batches".into()));
        }
        let mut page = Vec::new();
        if self.column.max_def_level() > 0 {
            let levels = bit_packed((0..array.len()).map(|row| array.is_valid(row).into()), 1);
            page.extend(u32::try_from(levels.len())?.to_le_bytes());
            page.extend(levels);
        }
        let bits = self.categories.len().next_power_of_two().ilog2().max(1);
        let indices = dictionary.normalized_keys().into_iter().enumerate();
        page.push(bits.try_into()?);
        page.extend(bit_packed(indices.filter(|it| array.is_valid(it.0)).map(|it| it.1), bits));
        self.rows += array.len();
        self.write(Page::DataPage {
            buf: page.into(),
            num_values: array.len().try_into()?,
            encoding: Encoding::RLE_DICTIONARY,
            def_level_encoding: Encoding::RLE,
            rep_level_encoding: Encoding::RLE,
            statistics: None,
        })
    }

    pub fn bytes(&self) -> usize {
        self.pages.bytes_written()
    }

    fn write(&mut self, page: Page) -> Result<()> {
        let len = page.buffer().len();
        SerializedPageWriter::new(&mut self.pages)
            .write_page(CompressedPage::new(page, len))
            .map(drop)
    }

    pub fn append_to(
        self,
        group: &mut SerializedRowGroupWriter<'_, impl Write + Send>,
    ) -> Result<()> {
        let len = self.bytes();
        let metadata = ColumnChunkMetaData::builder(self.column)
            .set_encodings(vec![Encoding::PLAIN, Encoding::RLE, Encoding::RLE_DICTIONARY])
            .set_num_values(self.rows.try_into()?)
            .set_total_compressed_size(len.try_into()?)
            .set_total_uncompressed_size(len.try_into()?)
            .set_dictionary_page_offset(Some(0))
            .set_data_page_offset(self.data_start.try_into()?)
            .build()?;
        let chunk = ColumnCloseResult {
            bytes_written: len as u64,
            rows_written: self.rows as u64,
            metadata,
            bloom_filter: None,
            column_index: None,
            offset_index: None,
        };
        group.append_column(&bytes::Bytes::from(self.pages.into_inner()?), chunk)
    }
}

/// Numbers of `bits` bits in Parquet's hybrid encoding, as runs of packed groups of eight.
fn bit_packed(numbers: impl Iterator<Item = usize>, bits: u32) -> Vec<u8> {
    /// The header of a run of so many groups takes one byte.
    const GROUPS: u8 = 63;
    let (numbers, mut out) = (Vec::from_iter(numbers), Vec::new());
    for run in numbers.chunks(8 * usize::from(GROUPS)) {
        let groups = u8::try_from(run.len().div_ceil(8)).unwrap_or(GROUPS);
        out.push(groups << 1 | 1);
        let (mut waiting, mut waiting_bits) = (0_u64, 0);
        for at in 0..8 * usize::from(groups) {
            waiting |= run.get(at).map_or(0, |&number| number as u64) << waiting_bits;
            waiting_bits += bits;
            while waiting_bits >= 8 {
                out.push(waiting.to_le_bytes()[0]);
                (waiting, waiting_bits) = (waiting >> 8, waiting_bits - 8);
            }
        }
    }
    out
}
