//! Copies numbers and strings out of a column's arrays, a run of consecutive rows at a time.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{BinaryType, ByteArrayType, LargeBinaryType, LargeUtf8Type, Utf8Type};
use arrow_array::{Array, ArrayRef, GenericByteArray, make_array, new_empty_array};
use arrow_buffer::{ArrowNativeType, BooleanBufferBuilder, Buffer, NullBuffer};
use arrow_schema::DataType;

use super::cells::fixed;
use crate::device::tiles::host_index;
use crate::host_memory::filled_buffer;
use crate::primitives::host::locate;
use crate::{Error, Result};

const WHAT: &str = "the cells of a result";

/// Rows of a table whose arrays start at `starts`. One past its end is null.
#[derive(Clone, Copy)]
pub(super) struct RowList<'a> {
    pub starts: &'a [u64],
    pub rows: &'a [u64],
}

impl RowList<'_> {
    /// Calls `each` with the places in the list that a run has, and with its array and first row.
    #[inline(always)]
    fn runs(self, mut each: impl FnMut(Range<usize>, Option<(usize, usize)>)) {
        let Self { starts, rows } = self;
        let (mut at, mut array, mut within) = (0, 0, 0..0);
        while let Some(&row) = rows.get(at) {
            let first = at;
            at += 1;
            if !within.contains(&row) {
                if row >= starts[starts.len() - 1] {
                    each(first..at, None);
                    continue;
                }
                array = locate(starts, row).0;
                within = starts[array]..starts[array + 1];
            }
            if rows.get(at) == Some(&(row + 1)) {
                at += rows[at..]
                    .iter()
                    .zip(row + 1..within.end)
                    .take_while(|it| *it.0 == it.1)
                    .count();
            }
            each(first..at, Some((array, host_index(row - within.start))));
        }
    }
}

/// The listed cells of `arrays`. `None` unless all have the `data_type`, and that is of numbers or strings.
pub(super) fn gather(
    arrays: &[ArrayRef],
    data_type: &DataType,
    list: RowList<'_>,
) -> Result<Option<ArrayRef>> {
    let buffers = match (data_type, data_type.primitive_width()) {
        _ if arrays.iter().any(|it| it.data_type() != data_type) => return Ok(None),
        (DataType::Utf8, _) => strings::<Utf8Type>(arrays, list),
        (DataType::LargeUtf8, _) => strings::<LargeUtf8Type>(arrays, list),
        (DataType::Binary, _) => strings::<BinaryType>(arrays, list),
        (DataType::LargeBinary, _) => strings::<LargeBinaryType>(arrays, list),
        (_, Some(1)) => numbers::<1>(arrays, list),
        (_, Some(2)) => numbers::<2>(arrays, list),
        (_, Some(4)) => numbers::<4>(arrays, list),
        (_, Some(8)) => numbers::<8>(arrays, list),
        (_, Some(16)) => numbers::<16>(arrays, list),
        _ => return Ok(None),
    };
    let (buffers, has_gaps) = buffers?;
    let has_nulls = has_gaps || arrays.iter().any(|it| it.null_count() > 0);
    let data = new_empty_array(data_type).to_data().into_builder().len(list.rows.len());
    let data = data.buffers(buffers).nulls(has_nulls.then(|| nulls(arrays, list)));
    // SAFETY: the buffers are aligned, and hold a whole cell of a valid array of this type for each row, or an
    // empty one. Strings have ascending offsets from 0 that fit their type.
    Ok(Some(make_array(unsafe { data.build_unchecked() })))
}

/// Also says whether a row is past the table's end.
fn numbers<const SIZE: usize>(
    arrays: &[ArrayRef],
    list: RowList<'_>,
) -> Result<(Vec<Buffer>, bool)> {
    let buffers = Vec::from_iter(arrays.iter().map(|it| fixed(it, SIZE)));
    let sources = Vec::from_iter(buffers.iter().map(|it| it.as_chunks::<SIZE>().0));
    let mut has_gaps = false;
    let values = filled_buffer(WHAT, SIZE * list.rows.len(), |out| {
        let out = out.as_chunks_mut::<SIZE>().0;
        list.runs(
            #[inline(always)]
            |places, first| match (first, places.len()) {
                (Some((array, row)), 1) => out[places.start] = sources[array][row],
                (Some((array, row)), len) => {
                    out[places].copy_from_slice(&sources[array][row..][..len])
                }
                (None, _) => has_gaps = true,
            },
        );
    })?;
    Ok((vec![values], has_gaps))
}

fn strings<T: ByteArrayType>(arrays: &[ArrayRef], list: RowList<'_>) -> Result<(Vec<Buffer>, bool)>
where
    T::Offset: bytemuck::Pod,
{
    let sources: Vec<&GenericByteArray<T>> = arrays.iter().map(AsArray::as_bytes).collect();
    let (mut bytes, mut has_gaps) = (0_usize, false);
    let offsets = filled_buffer(WHAT, size_of::<T::Offset>() * (list.rows.len() + 1), |out| {
        let out: &mut [T::Offset] = &mut bytemuck::cast_slice_mut(out)[1..];
        list.runs(
            #[inline(always)]
            |places, first| {
                let Some((array, row)) = first else {
                    has_gaps = true;
                    return out[places.start] = T::Offset::usize_as(bytes);
                };
                let ends = &sources[array].value_offsets()[row..=row + places.len()];
                let shift = bytes.wrapping_sub(ends[0].as_usize());
                for (out, end) in out[places].iter_mut().zip(&ends[1..]) {
                    *out = T::Offset::usize_as(end.as_usize().wrapping_add(shift));
                }
                bytes = bytes.saturating_add((ends[ends.len() - 1] - ends[0]).as_usize());
            },
        );
    })?;
    if T::Offset::from_usize(bytes).is_none() {
        return Err(Error::Data("cannot build the result: a batch has too much text".into()));
    }
    let values = filled_buffer(WHAT, bytes, |mut out| {
        list.runs(
            #[inline(always)]
            |places, first| {
                let Some((array, row)) = first else { return };
                let [start, end] = [row, row + places.len()]
                    .map(|it| sources[array].value_offsets()[it].as_usize());
                let rest = &sources[array].value_data()[start..];
                // One move with no call serves a short string. Later ones write over the excess.
                match (rest.first_chunk::<16>(), out.first_chunk_mut()) {
                    (Some(head), Some(out)) if end - start <= 16 => *out = *head,
                    _ => out[..end - start].copy_from_slice(&rest[..end - start]),
                }
                _ = out.split_off_mut(..end - start);
            },
        );
    })?;
    Ok((vec![offsets, values], has_gaps))
}

fn nulls(arrays: &[ArrayRef], list: RowList<'_>) -> NullBuffer {
    let (mut bits, sources) = (
        BooleanBufferBuilder::new(list.rows.len()),
        Vec::from_iter(arrays.iter().map(|it| it.nulls())),
    );
    list.runs(|places, first| match first.map(|(array, row)| (sources[array], row)) {
        Some((Some(own), row)) if places.len() == 1 => bits.append(own.is_valid(row)),
        Some((Some(own), row)) => {
            let start = own.offset() + row;
            bits.append_packed_range(start..start + places.len(), own.validity());
        }
        own => bits.append_n(places.len(), own.is_some()),
    });
    NullBuffer::new(bits.finish())
}
