//! Picks the cells of result rows out of tables, in batches of a bounded number of bytes.

use std::ops::Range;

use arrow_array::{Array, ArrayRef, RecordBatch, new_null_array};
use arrow_schema::{ArrowError, DataType, SchemaRef};
use rayon::prelude::*;

use super::annotations::Heading;
use super::categories::Categories;
use super::cells::{Cells, logical_type};
use super::gather::{RowList, gather};
use super::inner_dictionaries;
use crate::data::{Whole, picking};
use crate::device::tiles::host_index;
use crate::host_memory::{cell_bytes, ensure_room, fixed_bytes};
use crate::{Error, Result};

/// The most that the cells of a batch take once they are written out, unless it is one row.
pub(super) const BATCH_BYTES: u64 = 64 << 20;
/// A bound on the row numbers that a thread holds for each row of a batch while it builds that.
pub(super) const PICK_BYTES: u64 = 32;
/// The least and the most rows of a batch that one thread builds. The columns of a long one fill huge pages.
const THREAD_ROWS: [u64; 2] = [1 << 16, 1 << 19];
/// A column is not searched for its longest cell if it has so many rows for each of the result's.
const UNSEARCHED_ROWS: u64 = 64;

pub(super) fn arrow_error(error: ArrowError) -> Error {
    Error::Data(format!("cannot build the result: {error}"))
}

/// Rows, each as an array and a row in it.
pub(super) struct Picks(pub Vec<(usize, usize)>);

impl Picks {
    /// Rows of `table`. One past its end is the first row of the array after its last.
    pub fn new(table: &Whole, rows: &[u64]) -> Self {
        Self::of(RowList { starts: &table.starts, rows })
    }

    pub fn of(RowList { starts, rows }: RowList<'_>) -> Self {
        let len = starts[starts.len() - 1];
        let pick = |array: &mut usize, &row: &u64| {
            if row >= len {
                return (starts.len() - 1, 0);
            }
            // Most rows are in the array of the one before.
            if !(starts[*array]..starts[*array + 1]).contains(&row) {
                *array = starts.partition_point(|&start| start <= row) - 1;
            }
            (*array, host_index(row - starts[*array]))
        };
        Self(rows.par_iter().with_min_len(host_index(THREAD_ROWS[0])).map_with(0, pick).collect())
    }
}

/// A column that a result copies cells from.
pub(super) struct CopiedColumn {
    pub heading: Heading,
    arrays: Vec<ArrayRef>,
    /// If the arrays are several dictionaries. Arrow would merge them anew for each batch, and
    /// lose their order and the unused categories.
    categories: Option<Categories>,
}

impl CopiedColumn {
    pub fn new(mut heading: Heading, mut arrays: Vec<ArrayRef>) -> Result<Self> {
        let (field, mut categories) = (&mut heading.field, None);
        if let DataType::Dictionary(index, _) = field.data_type()
            && (arrays.len() > 1 || arrays[0].data_type() != field.data_type())
        {
            let is_ordered = field.dict_is_ordered() == Some(true);
            let all = categories.insert(Categories::of(&arrays, is_ordered)?);
            *field = (field.clone().with_data_type(all.data_type(index)))
                .with_dict_is_ordered(all.has_one_order);
        } else if arrays.len() > 1 && inner_dictionaries::are_in(field.data_type()) {
            arrays = arrays.iter().map(inner_dictionaries::widened).collect::<Result<_>>()?;
        }
        Ok(Self { heading, arrays, categories })
    }

    /// The listed cells.
    pub fn take_rows(&self, list: RowList<'_>) -> Result<ArrayRef> {
        let flat = gather(&self.arrays, self.heading.field.data_type(), list)?;
        flat.map_or_else(|| self.take(&Picks::of(list)), Ok)
    }

    /// The picked cells. A pick from the array after the last is null.
    pub fn take(&self, Picks(picks): &Picks) -> Result<ArrayRef> {
        let data_type = self.heading.field.data_type();
        if let (Some(categories), DataType::Dictionary(index, _)) = (&self.categories, data_type) {
            return categories.take(&self.arrays, picks, index);
        }
        // These types have no nulls of their own for `take` to set.
        let has_own_nulls = !matches!(data_type, DataType::Union(..) | DataType::RunEndEncoded(..));
        if let ([array], true) = (&self.arrays[..], has_own_nulls) {
            let rows = picks.iter().map(|&(array, row)| (array == 0).then_some(row));
            return picking::take(array, rows).map_err(arrow_error);
        }
        let held = self.arrays.first().map_or(data_type, |it| it.data_type());
        let null = new_null_array(held, 1);
        let arrays: Vec<&dyn Array> =
            self.arrays.iter().chain([&null]).map(AsRef::as_ref).collect();
        let cells = picking::interleave(&arrays, picks).map_err(arrow_error)?;
        inner_dictionaries::narrowed(&cells, data_type)
    }

    /// The bytes that any copied cell holds, if that is known: a copy of a dictionary or of views
    /// shares the values.
    pub fn held_bytes(&self) -> Option<u64> {
        match self.heading.field.data_type() {
            DataType::Dictionary(index, _) => fixed_bytes(index),
            DataType::Utf8View | DataType::BinaryView => Some(size_of::<u128>() as u64),
            other => fixed_bytes(other),
        }
    }

    /// A bound on what any cell takes, written out, if that is quickly found for a result of so many `rows`.
    fn most_bytes(&self, rows: u64) -> Option<u64> {
        let values = logical_type(self.heading.field.data_type());
        let len = self.arrays.iter().map(|it| it.len() as u64).sum::<u64>();
        let is_string = matches!(values, DataType::LargeUtf8 | DataType::LargeBinary);
        if !is_string || len / UNSEARCHED_ROWS > rows {
            return fixed_bytes(self.heading.field.data_type());
        }
        let longest = |array: &ArrayRef| Some(Cells::new(array).ok()?.greatest(|len| len));
        let longest =
            self.arrays.par_iter().map(longest).try_reduce(|| 0, |a, b| Some(a.max(b)))?;
        // With an offset and a view, or with an offset and a bit.
        let is_plain =
            matches!(self.heading.field.data_type(), DataType::Utf8 | DataType::LargeUtf8);
        Some(longest + if is_plain { 9 } else { 24 })
    }

    fn written_bytes(&self, (array, row): (usize, usize)) -> u64 {
        self.arrays.get(array).map_or(8, |array| cell_bytes(array, row..row + 1))
    }
}

/// The rows of a batch for one thread, if a result of so many `rows` fits the host even where every
/// cell is as long as the longest. Then no cell has to be measured.
pub(super) fn sure_batch_rows<'a>(
    columns: impl Iterator<Item = &'a CopiedColumn>,
    rows: u64,
) -> Option<u64> {
    let widths: Vec<_> = columns.map(|it| it.most_bytes(rows)).collect::<Option<_>>()?;
    let row_bytes = widths.iter().fold(1, |sum: u64, &it| sum.saturating_add(it));
    let share =
        (rows / (4 * rayon::current_num_threads() as u64)).clamp(THREAD_ROWS[0], THREAD_ROWS[1]);
    let batch_rows = 1 << (BATCH_BYTES / row_bytes).clamp(1, share).ilog2();
    let at_once = rows.min(batch_rows * rayon::current_num_threads() as u64);
    let scratch = at_once.saturating_mul(row_bytes + PICK_BYTES * (2 + widths.len() as u64));
    ensure_room(rows.saturating_mul(row_bytes).saturating_add(scratch), "")
        .ok()
        .map(|()| batch_rows)
}

/// How some rows of a result are cut into batches.
pub(super) struct Cuts {
    /// The rows of each batch, and the bytes that it holds.
    pub batches: Vec<(Range<u64>, u64)>,
}

impl Cuts {
    /// `columns` have a pick for each of `rows`.
    pub fn new(rows: Range<u64>, columns: &[(&CopiedColumn, &Picks)]) -> Self {
        let width = |source: &CopiedColumn| fixed_bytes(source.heading.field.data_type());
        let fixed = columns.iter().filter_map(|it| width(it.0)).sum::<u64>();
        let varying: Vec<_> = columns.iter().filter(|it| width(it.0).is_none()).collect();
        if varying.is_empty() {
            let step = (BATCH_BYTES / fixed.max(1)).max(1);
            let starts = rows.clone().step_by(host_index(step));
            let ranges = starts.map(|start| start..rows.end.min(start + step));
            return Self {
                batches: ranges.map(|it| (it.clone(), (it.end - it.start) * fixed)).collect(),
            };
        }
        // The bytes of a row as it is written out, and as it is held.
        let row_bytes = |row: usize| {
            varying.iter().fold([fixed; 2], |[written, held], (source, picks)| {
                let bytes = source.written_bytes(picks.0[row]);
                [written + bytes, held + source.held_bytes().unwrap_or(bytes)]
            })
        };
        let all = (0..host_index(rows.end - rows.start)).into_par_iter().with_min_len(1 << 10);
        let (mut batches, mut in_batch) = (Vec::<(Range<u64>, u64)>::new(), 0);
        for (row, [written, held]) in rows.zip(all.map(row_bytes).collect::<Vec<_>>()) {
            in_batch += written;
            match batches.last_mut().filter(|_| in_batch <= BATCH_BYTES) {
                Some((range, bytes)) => (range.end, *bytes) = (row + 1, *bytes + held),
                None => {
                    batches.push((row..row + 1, held));
                    in_batch = written;
                }
            }
        }
        Self { batches }
    }

    pub fn held_bytes(&self) -> u64 {
        self.batches.iter().map(|batch| batch.1).sum()
    }
}

pub(super) fn batch(schema: &SchemaRef, columns: Vec<ArrayRef>) -> Result<RecordBatch> {
    RecordBatch::try_new(schema.clone(), columns).map_err(arrow_error)
}
