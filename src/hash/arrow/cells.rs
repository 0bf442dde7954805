//! The cells of an Arrow column as bytes, whatever its type and encoding.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, BinaryArray, BinaryViewArray, LargeBinaryArray, downcast_dictionary_array,
};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer};
use arrow_schema::DataType;
use rayon::prelude::*;

use super::nested;
use crate::Result;
use crate::data::Whole;
use crate::device::raw_column::{Block, RawColumn};
use crate::device::tiles::host_index;
use crate::primitives::host;
use crate::threads::Threads;
use crate::vectors::vectorised;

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

/// The bytes of an array whose values have this `size`.
pub(super) fn fixed(array: &dyn Array, size: usize) -> Buffer {
    let data = array.to_data();
    data.buffers()[0].slice_with_length(data.offset() * size, data.len() * size)
}

/// Where each row of a dictionary has its value, in numbers of so many bytes.
struct Indices(Buffer, usize);

impl Indices {
    /// For a row that is not null, whose number is then not negative.
    #[inline(always)]
    fn get(&self, row: usize) -> usize {
        match self.1 {
            1 => self.0[row].into(),
            2 => u16::from_le_bytes(self.0.as_chunks().0[row]).into(),
            4 => u32::from_le_bytes(self.0.as_chunks().0[row]) as usize,
            _ => host_index(u64::from_le_bytes(self.0.as_chunks().0[row])),
        }
    }
}

/// One array of a column.
pub(super) struct Cells {
    storage: Storage,
    indices: Option<Indices>,
    nulls: Option<NullBuffer>,
    pub len: usize,
}

impl Cells {
    pub fn new(array: &dyn Array) -> Result<Self> {
        let dictionary = array.as_any_dictionary_opt();
        let values = dictionary.map_or(array, |dictionary| dictionary.values());
        let indices = dictionary.map(|it| {
            let size = it.keys().data_type().primitive_width().unwrap_or(1);
            Indices(fixed(it.keys(), size), size)
        });
        let fixed = |size: usize| Storage::Fixed(fixed(values, size), size);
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
        Ok(Self { storage, indices, nulls: array.logical_nulls(), len: array.len() })
    }

    /// A number's bytes are little-endian, a boolean is one byte, and [`nested`] encodes the rest.
    #[inline]
    pub fn get(&self, row: usize) -> Option<&[u8]> {
        self.stored(self.place(row)?)
    }

    /// The value at a [`Self::place`].
    #[inline(always)]
    pub fn stored(&self, at: usize) -> Option<&[u8]> {
        match &self.storage {
            Storage::Nothing => None,
            Storage::Fixed(bytes, size) => Some(&bytes[at * size..][..*size]),
            Storage::Bits(bits) => Some(if bits.value(at) { &[1] } else { &[0] }),
            Storage::Short(values) => Some(values.value(at)),
            Storage::Long(values) => Some(values.value(at)),
            Storage::Views(values) => Some(values.value(at)),
        }
    }

    /// Where a row has its value, unless it is null.
    #[inline(always)]
    pub fn place(&self, row: usize) -> Option<usize> {
        if self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return None;
        }
        Some(self.indices.as_ref().map_or(row, |indices| indices.get(row)))
    }

    /// Calls `each` with the cells of some rows, and with an item for each. The usual kinds of array
    /// have loops of their own.
    #[inline(always)]
    pub fn zip<'a, T>(
        &'a self,
        rows: Range<usize>,
        items: impl Iterator<Item = T>,
        mut each: impl FnMut(Option<&'a [u8]>, T),
    ) {
        macro_rules! run {
            ($cells:expr) => {
                for (cell, item) in $cells.zip(items) {
                    each(cell, item);
                }
            };
        }
        let ends = rows.start..=rows.end;
        match (&self.storage, self.indices.is_none() && self.nulls.is_none()) {
            (&Storage::Fixed(ref bytes, size @ 1..), true) => {
                run!(bytes[rows.start * size..rows.end * size].chunks_exact(size).map(Some))
            }
            (Storage::Short(it), true) => run!(between(&it.value_offsets()[ends], it.value_data())),
            (Storage::Long(it), true) => run!(between(&it.value_offsets()[ends], it.value_data())),
            _ => run!(rows.map(|row| self.get(row))),
        }
    }

    /// The same for strings, where `each` also gets 16 bytes that start with the cell's own.
    #[inline(always)]
    pub fn zip_heads<'a, T>(
        &'a self,
        rows: Range<usize>,
        items: impl Iterator<Item = T>,
        mut each: impl FnMut(Option<&'a [u8]>, u128, T),
    ) {
        macro_rules! run {
            ($array:expr) => {{
                let (ends, bytes) =
                    (&$array.value_offsets()[rows.start..=rows.end], $array.value_data());
                for ((start, end), item) in ends.iter().zip(&ends[1..]).zip(items) {
                    let rest = &bytes[start.as_usize()..];
                    host::prefetch_ahead(rest);
                    host::prefetch_ahead(std::slice::from_ref(start));
                    each(Some(&rest[..(end - start).as_usize()]), head(rest), item);
                }
            }};
        }
        match (&self.storage, self.indices.is_none() && self.nulls.is_none()) {
            (Storage::Short(it), true) => run!(it),
            (Storage::Long(it), true) => run!(it),
            _ => {
                for (row, item) in rows.zip(items) {
                    let place = self.place(row);
                    let cell = place.and_then(|at| self.stored(at));
                    let head = match (&self.storage, place.zip(cell)) {
                        (Storage::Short(it), Some((at, _))) => {
                            head(&it.value_data()[it.value_offsets()[at].as_usize()..])
                        }
                        (Storage::Long(it), Some((at, _))) => {
                            head(&it.value_data()[it.value_offsets()[at].as_usize()..])
                        }
                        (Storage::Views(it), Some((at, cell))) if cell.len() <= 12 => {
                            it.views()[at] >> 32
                        }
                        _ => head(cell.unwrap_or_default()),
                    };
                    each(cell, head, item);
                }
            }
        }
    }

    /// Its dictionary, if that is one of strings.
    pub fn dictionary(&self) -> Option<Dictionary> {
        self.indices.as_ref()?;
        let (starts, entries) = match &self.storage {
            Storage::Short(it) => {
                ([it.offsets().as_ptr().addr(), it.values().as_ptr().addr()], it.len())
            }
            Storage::Long(it) => {
                ([it.offsets().as_ptr().addr(), it.values().as_ptr().addr()], it.len())
            }
            Storage::Views(it) => {
                let buffer = it.data_buffers().first().map_or(0, |it| it.as_ptr().addr());
                ([it.views().as_ptr().addr(), buffer], it.len())
            }
            _ => return None,
        };
        Some(Dictionary { starts, entries })
    }

    /// The greatest `measure` of the length of a string. It may count some that no row shows.
    pub fn greatest(&self, measure: impl Fn(u64) -> u64 + Sync) -> u64 {
        fn apart<T: ArrowNativeType>(ends: &[T]) -> impl Iterator<Item = u64> {
            ends.iter().zip(&ends[1..]).map(|(a, b)| b.as_usize().wrapping_sub(a.as_usize()) as u64)
        }
        let stored = match &self.storage {
            Storage::Short(it) => it.len(),
            Storage::Long(it) => it.len(),
            Storage::Views(it) => it.len(),
            _ => 0,
        };
        // Many short arrays may share one long dictionary.
        let by_rows = stored > self.len;
        let of_range = |range: Range<usize>| {
            macro_rules! greatest {
                ($lens:expr) => {
                    vectorised!($lens.map(&measure).fold(0, u64::max))
                };
            }
            match &self.storage {
                _ if by_rows => greatest!(range.filter_map(|it| Some(self.get(it)?.len() as u64))),
                Storage::Short(it) => {
                    greatest!(apart(&it.value_offsets()[range.start..=range.end]))
                }
                Storage::Long(it) => greatest!(apart(&it.value_offsets()[range.start..=range.end])),
                Storage::Views(it) => {
                    greatest!(
                        it.views()[range]
                            .iter()
                            .map(|&it| u64::from(bytemuck::cast::<_, [u32; 4]>(it)[0]))
                    )
                }
                _ => 0,
            }
        };
        host::ranges(stored.min(self.len), 4 * host::CHUNK).map(of_range).max().unwrap_or(0)
    }

    /// The words of some rows, if the array has them as they are.
    pub fn words(&self, rows: Range<usize>) -> Option<&[u32]> {
        let (&Storage::Fixed(ref bytes, size), None) = (&self.storage, &self.indices) else {
            return None;
        };
        bytemuck::try_cast_slice(&bytes[rows.start * size..rows.end * size]).ok()
    }
}

/// Two are equal if they lie in the same memory.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Dictionary {
    starts: [usize; 2],
    pub entries: usize,
}

/// The first 16 bytes, or all and then zeros.
#[inline(always)]
fn head(bytes: &[u8]) -> u128 {
    #[inline(never)]
    fn padded(bytes: &[u8]) -> [u8; 16] {
        let mut all = [0; 16];
        all[..bytes.len()].copy_from_slice(bytes);
        all
    }
    match bytes.first_chunk() {
        Some(&first) => u128::from_le_bytes(first),
        None => u128::from_le_bytes(padded(bytes)),
    }
}

#[inline(always)]
fn between<'a, T: ArrowNativeType>(
    ends: &'a [T],
    bytes: &'a [u8],
) -> impl Iterator<Item = Option<&'a [u8]>> {
    ends.iter().zip(&ends[1..]).map(|(a, b)| Some(&bytes[a.as_usize()..b.as_usize()]))
}

/// The cells of a column, array by array.
pub(super) struct Column<'t> {
    pub table: &'t Whole,
    pub number: usize,
    pub arrays: Vec<Cells>,
    nulls: u64,
}

impl<'t> Column<'t> {
    pub fn new(table: &'t Whole, number: usize) -> Result<Self> {
        let arrays = table.arrays(number).iter().map(|array| Cells::new(array));
        Ok(Self {
            table,
            number,
            arrays: arrays.collect::<Result<_>>()?,
            nulls: table.null_count(number),
        })
    }

    /// A key that is null in every row, and so makes them one group. It has no number and no type.
    pub fn of_nulls(table: &'t Whole) -> Self {
        let cells = |ends: &[u64]| Cells {
            storage: Storage::Nothing,
            indices: None,
            nulls: None,
            len: host_index(ends[1] - ends[0]),
        };
        Self {
            table,
            number: usize::MAX,
            arrays: table.starts.windows(2).map(cells).collect(),
            nulls: table.len(),
        }
    }

    pub fn logical_type(&self) -> DataType {
        logical_type(self.table.data_type(self.number))
    }

    pub fn has_nulls(&self) -> bool {
        self.nulls > 0
    }

    pub fn has_values(&self) -> bool {
        self.nulls < self.table.len()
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
            words.append(RawColumn::from_words(cells.words(0..cells.len)?, words.width()));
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
    generate_runs(table, width, threads, &|array, rows, out| {
        rows.zip(out.chunks_exact_mut(width as usize)).for_each(|(row, out)| write(array, row, out))
    })
}

/// The same, where `write` gets some consecutive rows of an array, and zeros for all of them.
pub(super) fn generate_runs(
    table: &Whole,
    width: u32,
    threads: &Threads,
    write: &(impl Fn(usize, Range<usize>, &mut [u32]) + Sync),
) -> Result<RawColumn<'static>> {
    const RUN: usize = 1024;
    let mut block = Block::zeroed(table.len(), width, threads)?;
    let lens =
        table.starts.windows(2).map(|ends| host_index((ends[1] - ends[0]) * u64::from(width)));
    let arrays = host::split(block.words_mut(), lens).into_par_iter().enumerate();
    threads.run(|| {
        arrays.for_each(|(array, words)| {
            words.par_chunks_mut(RUN * width as usize).enumerate().for_each(|(run, out)| {
                write(array, run * RUN..run * RUN + out.len() / width as usize, out)
            });
        });
    });
    Ok(RawColumn::from_block(block, width))
}
