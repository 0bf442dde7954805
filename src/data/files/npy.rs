//! NumPy's NPY files as a [`BatchSource`].

use std::error::Error as StdError;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::types::UInt8Type;
use arrow_array::{
    ArrayRef, ArrowPrimitiveType, BooleanArray, PrimitiveArray, RecordBatch, downcast_primitive,
    new_null_array,
};
use arrow_buffer::{BooleanBuffer, Buffer, MutableBuffer, NullBuffer, ScalarBuffer};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use ndarray_npy::npy::header::{Header, Layout};
use rayon::prelude::*;

use super::columnar::{Binary, with_gaps};
use super::stored::Stored;
use crate::Result;
use crate::data::{BatchSource, Batches, ColumnKind};
use crate::device::tiles::host_index;

const BATCH_CELLS: usize = 1 << 22;
/// NumPy's own header for a matrix has 128.
const MAX_HEADER_BYTES: usize = 1 << 10;

pub(super) struct NpyFile {
    file: Binary,
    schema: SchemaRef,
    rows: u64,
    element: Element,
    is_by_columns: bool,
    /// Where the values start.
    start: u64,
}

pub(super) struct Element {
    data_type: DataType,
    size: usize,
    is_swapped: bool,
}

impl Element {
    /// From a descriptor such as `<f4`.
    fn of(descriptor: &str) -> Option<Self> {
        let (order, code) = descriptor.split_at_checked(1)?;
        let data_type = match code {
            "f2" => DataType::Float16,
            "f4" => DataType::Float32,
            "f8" => DataType::Float64,
            "i1" => DataType::Int8,
            "i2" => DataType::Int16,
            "i4" => DataType::Int32,
            "i8" => DataType::Int64,
            "u1" => DataType::UInt8,
            "u2" => DataType::UInt16,
            "u4" => DataType::UInt32,
            "u8" => DataType::UInt64,
            "b1" => DataType::Boolean,
            _ => return None,
        };
        let other_order = if cfg!(target_endian = "little") { ">" } else { "<" };
        let size = data_type.primitive_width().unwrap_or(1);
        Some(Self { data_type, size, is_swapped: order == other_order })
    }

    /// Of every `step`th value in `bytes`.
    fn array(&self, bytes: &[u8], step: usize, rows: usize) -> ArrayRef {
        fn pick<const N: usize>(bytes: &[u8], step: usize, out: &mut [u8]) {
            let values = bytes.as_chunks::<N>().0.iter().step_by(step);
            out.as_chunks_mut::<N>().0.iter_mut().zip(values).for_each(|(out, it)| *out = *it);
        }
        let mut values = MutableBuffer::from_len_zeroed(rows * self.size);
        match self.size {
            1 => pick::<1>(bytes, step, &mut values),
            2 => pick::<2>(bytes, step, &mut values),
            4 => pick::<4>(bytes, step, &mut values),
            _ => pick::<8>(bytes, step, &mut values),
        }
        if self.is_swapped {
            values.chunks_exact_mut(self.size).for_each(<[u8]>::reverse);
        }
        let values = Buffer::from(values);
        macro_rules! typed {
            ($type:ty) => {
                with_nulls_for_nan::<$type>(values.into())
            };
        }
        downcast_primitive! {
            self.data_type => (typed),
            DataType::Boolean => {
                let bytes = PrimitiveArray::<UInt8Type>::new(values.into(), None);
                Arc::new(BooleanArray::from_unary(&bytes, |byte| byte != 0))
            }
            _ => new_null_array(&self.data_type, rows),
        }
    }
}

/// NaN is all that an array has for a missing value.
fn with_nulls_for_nan<T: ArrowPrimitiveType>(values: ScalarBuffer<T::Native>) -> ArrayRef {
    let is_number = |row: usize| values[row].partial_cmp(&values[row]).is_some();
    let nulls = NullBuffer::new(BooleanBuffer::collect_bool(values.len(), is_number));
    Arc::new(PrimitiveArray::<T>::new(values, Some(nulls).filter(|it| it.null_count() > 0)))
}

/// The file's header, the type of its values, and where those start.
pub(super) fn header(file: &Binary) -> Result<(Header, Element, u64)> {
    let head = file.origin.start(MAX_HEADER_BYTES as u64)?;
    let not_numbers = "it holds neither floats, integers nor booleans; convert it with astype";
    let (len, text) = match &head[..] {
        [0x93, _, _, _, _, _, 1, _, a, b, text @ ..] => ([*a, *b, 0, 0], text),
        [0x93, _, _, _, _, _, _, _, a, b, c, d, text @ ..] => ([*a, *b, *c, *d], text),
        _ => return Err(file.damaged("it does not start like an array of NumPy")),
    };
    // The parser allocates what the header asks for, and is slow on nested brackets.
    let text = text.get(..u32::from_le_bytes(len) as usize);
    let text = text.ok_or_else(|| file.damaged("its header is cut off or too long"))?;
    if text.iter().filter(|byte| b"([{".contains(byte)).count() > 2 {
        return Err(file.damaged(not_numbers));
    }
    let mut rest = &head[..];
    let header = file.guarded(|| Header::from_reader(&mut rest))?;
    let element = header.type_descriptor.as_string().and_then(|it| Element::of(it));
    let element = element.ok_or_else(|| file.damaged(not_numbers))?;
    Ok((header, element, (head.len() - rest.len()) as u64))
}

impl NpyFile {
    pub fn open(file: Binary) -> Result<Self> {
        let (header, element, start) = header(&file)?;
        let (rows, columns) = match header.shape[..] {
            [rows] => (rows as u64, 1),
            [rows, columns @ (1..)] => (rows as u64, columns),
            ref shape => {
                return Err(
                    file.damaged(format!("its shape is {shape:?}, but a table is a matrix"))
                );
            }
        };
        file.check_width(columns)?;
        if rows.saturating_mul((columns * element.size) as u64) > file.origin.stored_bytes() - start
        {
            return Err(file.damaged(format!("it is too short for its shape, {:?}", header.shape)));
        }
        let field = |column| Field::new(format!("x{column}"), element.data_type.clone(), true);
        let schema = Arc::new(Schema::new((0..columns).map(field).collect::<Vec<_>>()));
        let is_by_columns = matches!(header.layout, Layout::Fortran);
        Ok(Self { file, schema, rows, element, is_by_columns, start })
    }

    fn batch(
        &self,
        stored: &Stored,
        rows: Range<u64>,
        wanted: &[bool],
    ) -> Result<RecordBatch, Box<dyn StdError + Send + Sync>> {
        let (len, width, size) =
            (host_index(rows.end - rows.start), wanted.len(), self.element.size);
        let read = |first: u64, values: usize| {
            let mut bytes = vec![0; values * size];
            stored.fill(self.start + first * size as u64, &mut bytes).map(|()| bytes)
        };
        let all = (!self.is_by_columns).then(|| read(rows.start * width as u64, len * width));
        let all = all.transpose()?;
        let array = |column: usize| match &all {
            Some(all) => Ok(self.element.array(&all[column * size..], width, len)),
            None => read(column as u64 * self.rows + rows.start, len)
                .map(|bytes| self.element.array(&bytes, 1, len)),
        };
        // Neighbouring columns share cache lines.
        let columns = (0..width).into_par_iter().with_min_len(16);
        let arrays = columns.map(|it| wanted[it].then(|| array(it)).transpose());
        Ok(with_gaps(&self.schema, arrays.collect::<Result<Vec<_>, _>>()?.into_iter(), len)?)
    }
}

impl BatchSource for NpyFile {
    fn name(&self) -> String {
        self.file.name()
    }

    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn rows(&self) -> u64 {
        self.rows
    }

    fn batches(&self, wanted: &[Option<ColumnKind>]) -> Result<Batches<'_>> {
        let (stored, width) = (self.file.origin.stored()?, self.schema.fields().len());
        let wanted: Vec<_> = (0..width).map(|it| matches!(wanted.get(it), Some(Some(_)))).collect();
        let step = (BATCH_CELLS / width).max(64);
        Ok(self.file.batches((0..self.rows).step_by(step).map(move |start| {
            self.batch(&stored, start..self.rows.min(start + step as u64), &wanted)
        })))
    }
}
