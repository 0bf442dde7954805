//! The cells of an Arrow column as bytes, whatever its type and encoding.

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, BinaryArray, BinaryViewArray, LargeBinaryArray, downcast_dictionary_array,
};
use arrow_buffer::{BooleanBuffer, Buffer, NullBuffer};
use arrow_schema::DataType;
use rayon::prelude::*;

use super::nested;
use crate::Result;
use crate::data::Whole;
use crate::device::raw_column::{Block, RawColumn};
use crate::device::tiles::host_index;
use crate::host_memory::ensure_room;
use crate::primitives::host;
use crate::threads::Threads;

/// The type of a column's values: without a dictionary, and with one type for all kinds of text.
pub(super) fn logical_type(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Dictionary(_, values) => logical_type(values),
        DataType::Utf8 | DataType::Utf8View => DataType::LargeUtf8,
        DataType::Binary | DataType::BinaryView => DataType::LargeBinary,
        other => other.clone(),
    }
}

/// A type as messages call it.
pub(super) fn type_name(data_type: &DataType) -> String {
    match logical_type(data_type) {
        DataType::LargeUtf8 => "text".into(),
        other => other.to_string(),
    }
}

/// Where a row of a dictionary has its value, unless the row is null.
#[inline]
pub(super) fn dictionary_index(array: &dyn Array, row: usize) -> Option<usize> {
    downcast_dictionary_array!(array => array.key(row), _ => None)
}

enum Storage {
    Nothing,
    Fixed(Buffer, usize),
    Bits(BooleanBuffer),
    Short(BinaryArray),
    Long(LargeBinaryArray),
    Views(BinaryViewArray),
}

/// One array of a column.
pub(super) struct Cells {
    storage: Storage,
    /// For a dictionary, where each row's value is.
    indices: Option<Vec<usize>>,
    nulls: Option<NullBuffer>,
    pub len: usize,
}

impl Cells {
    pub fn new(array: &dyn Array) -> Result<Self> {
        let dictionary = array.as_any_dictionary_opt();
        let values = dictionary.map_or(array, |dictionary| dictionary.values());
        let fixed = |size: usize| {
            let data = values.to_data();
            Storage::Fixed(
                data.buffers()[0].slice_with_length(data.offset() * size, data.len() * size),
                size,
            )
        };
        let storage = match values.data_type() {
            DataType::Null => Storage::Nothing,
            DataType::Boolean => Storage::Bits(values.as_boolean().values().clone()),
            DataType::Utf8 => Storage::Short(values.as_string::<i32>().clone().into()),
            DataType::LargeUtf8 => Storage::Long(values.as_string::<i64>().clone().into()),
            DataType::Utf8View => Storage::Views(values.as_string_view().clone().to_binary_view()),
            DataType::Binary => Storage::Short(values.as_binary().clone()),
            DataType::LargeBinary => Storage::Long(values.as_binary().clone()),
            DataType::BinaryView => Storage::Views(values.as_binary_view().clone()),
            DataType::FixedSizeBinary(size) => fixed(size.unsigned_abs() as usize),
            other => match other.primitive_width() {
                Some(size) => fixed(size),
                None => Storage::Long(nested::as_bytes(values)?),
            },
        };
        if dictionary.is_some() {
            ensure_room((array.len() * size_of::<usize>()) as u64, "keys")?;
        }
        // The rows of a dictionary with no values are all null.
        let indices = dictionary.filter(|_| !values.is_empty()).map(|it| it.normalized_keys());
        Ok(Self { storage, indices, nulls: array.logical_nulls(), len: array.len() })
    }

    /// A number's bytes are little-endian, a boolean is one byte, and [`nested`] encodes the rest.
    #[inline]
    pub fn get(&self, row: usize) -> Option<&[u8]> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return None;
        }
        let at = self.indices.as_ref().map_or(row, |indices| indices[row]);
        match &self.storage {
            Storage::Nothing => None,
            Storage::Fixed(bytes, size) => Some(&bytes[at * size..][..*size]),
            Storage::Bits(bits) => Some(if bits.value(at) { &[1] } else { &[0] }),
            Storage::Short(values) => Some(values.value(at)),
            Storage::Long(values) => Some(values.value(at)),
            Storage::Views(values) => Some(values.value(at)),
        }
    }
}

/// The cells of a column, array by array.
pub(super) struct Column<'t> {
    pub table: &'t Whole,
    pub number: usize,
    pub arrays: Vec<Cells>,
}

impl<'t> Column<'t> {
    pub fn new(table: &'t Whole, number: usize) -> Result<Self> {
        let arrays = table.arrays(number).iter().map(|array| Cells::new(array));
        Ok(Self { table, number, arrays: arrays.collect::<Result<_>>()? })
    }

    pub fn logical_type(&self) -> DataType {
        logical_type(self.table.data_type(self.number))
    }

    pub fn has_nulls(&self) -> bool {
        self.table.null_count(self.number) > 0
    }

    pub fn has_values(&self) -> bool {
        self.table.null_count(self.number) < self.table.len()
    }

    /// The bytes of a value, if all have as many.
    pub fn size(&self) -> Option<usize> {
        match self.arrays[0].storage {
            Storage::Nothing => Some(0),
            Storage::Fixed(_, size) => Some(size),
            Storage::Bits(_) => Some(1),
            _ => None,
        }
    }

    /// The cells that are not null, in any order.
    pub fn values(&self) -> impl ParallelIterator<Item = &[u8]> {
        let arrays = self.arrays.par_iter();
        arrays.flat_map(|cells| {
            (0..cells.len).into_par_iter().with_min_len(1024).filter_map(|row| cells.get(row))
        })
    }

    /// The column's own memory, if that is whole words. What lies under a null is arbitrary.
    pub fn borrow(&self) -> Option<RawColumn<'_>> {
        let size = self.size().filter(|size| matches!(size, 4 | 8 | 16))?;
        let mut words = RawColumn::empty(u32::try_from(size / 4).ok()?);
        for cells in &self.arrays {
            let (Storage::Fixed(bytes, _), None) = (&cells.storage, &cells.indices) else {
                return None;
            };
            words.append(RawColumn::from_words(
                bytemuck::try_cast_slice(bytes).ok()?,
                words.width(),
            ));
        }
        Some(words).filter(|words| words.len() == self.table.len())
    }

    /// A column of words that `write` makes from the cells.
    pub fn map(
        &self,
        width: u32,
        threads: &Threads,
        write: impl Fn(Option<&[u8]>, &mut [u32]) + Sync,
    ) -> Result<RawColumn<'static>> {
        generate(self.table, width, threads, |array, row, out| {
            write(self.arrays[array].get(row), out)
        })
    }
}

/// A column of words with a row for each of the table's, which `write` gets as an array's row.
pub(super) fn generate(
    table: &Whole,
    width: u32,
    threads: &Threads,
    write: impl Fn(usize, usize, &mut [u32]) + Sync,
) -> Result<RawColumn<'static>> {
    let mut block = Block::zeroed(table.len(), width, threads)?;
    let lens =
        table.starts.windows(2).map(|ends| host_index((ends[1] - ends[0]) * u64::from(width)));
    let arrays = host::split(block.words_mut(), lens).into_par_iter().enumerate();
    threads.run(|| {
        arrays.for_each(|(array, words)| {
            let rows = words.par_chunks_exact_mut(width as usize).enumerate().with_min_len(1024);
            rows.for_each(|(row, out)| write(array, row, out));
        });
    });
    Ok(RawColumn::from_block(block, width))
}
