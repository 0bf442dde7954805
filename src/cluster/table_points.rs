//! Reads the columns of a table as points, a few batches at a time.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;
use ndarray::ArrayViewMut2;
use rayon::prelude::*;

use super::points::{Cells, Matrix};
use super::real::Real;
use super::{Points, origin};
use crate::data::{Batches, ColumnKind, arrow};
use crate::device::tiles::host_index;
use crate::host_memory::Store;
use crate::{Device, Error, Result, Rows, Stage, host_memory, text};

impl Points<'_> {
    /// The columns `names` of a table, in that order. A column holds numbers, or in each row a list
    /// of equally many. A null becomes NaN. Points that would crowd the host's memory lie in a temporary file.
    pub fn from_table<'t>(
        device: &Device,
        table: impl Into<Rows<'t>>,
        names: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Points<'static>> {
        let rows: Rows<'_> = table.into();
        let columns = rows.columns();
        let wanted: Vec<_> =
            names.into_iter().map(|name| columns.find(name.as_ref())).collect::<Result<_>>()?;
        for &column in &wanted {
            let data_type = element_type(columns.data_type(column));
            if arrow::kind_of(data_type) != Some(ColumnKind::Number) || data_type.is_temporal() {
                let (name, table) = (columns.name(column).into(), rows.name());
                return Err(Error::NotNumeric { table, name });
            }
        }
        let (reader, batches) = Reader::open(rows, &wanted)?;
        let (widths, shape) = (&reader.widths, reader.shape());
        if reader.is_single {
            let cells = Cells::Kept(Arc::new(reader.read(device, batches)?), shape);
            return Ok(Points { matrix: Matrix::Single(cells), origins: Vec::new() });
        }
        let (mut cells, mut origins, mut dim) =
            (reader.read(device, batches)?, vec![0.0; shape.1], 0);
        let mut matrix = ArrayViewMut2::from_shape(shape, &mut cells).expect("it fits");
        for (&column, &width) in wanted.iter().zip(widths) {
            if width == 1 {
                origins[dim] = origin::subtract(device, rows, column, matrix.column_mut(dim))?;
            }
            dim += width;
        }
        Ok(Points { matrix: Matrix::Double(Cells::Kept(Arc::new(cells), shape)), origins })
    }
}

fn element_type(data_type: &DataType) -> &DataType {
    match data_type {
        DataType::FixedSizeList(field, _) | DataType::List(field) | DataType::LargeList(field) => {
            field.data_type()
        }
        other => other,
    }
}

/// The array that holds a cell's numbers, and where they are in it.
fn cell(array: &dyn Array, row: usize) -> (&dyn Array, std::ops::Range<usize>) {
    let span =
        |start: i64, end: i64| host_index(start.unsigned_abs())..host_index(end.unsigned_abs());
    if let Some(lists) = array.as_fixed_size_list_opt() {
        let size = lists.value_length().unsigned_abs() as usize;
        (lists.values(), row * size..(row + 1) * size)
    } else if let Some(lists) = array.as_list_opt::<i32>() {
        (lists.values(), span(lists.offsets()[row].into(), lists.offsets()[row + 1].into()))
    } else if let Some(lists) = array.as_list_opt::<i64>() {
        (lists.values(), span(lists.offsets()[row], lists.offsets()[row + 1]))
    } else {
        (array, row..row + 1)
    }
}

/// The first row of `array` whose cell has another length than `width`, and that length.
fn other_width(array: &dyn Array, width: Option<usize>) -> Option<(usize, usize)> {
    if element_type(array.data_type()) == array.data_type() {
        return (width != Some(1)).then_some((0, 1));
    }
    let rows = (0..array.len()).filter(|&row| array.is_valid(row));
    rows.map(|row| (row, cell(array, row).1.len())).find(|it| Some(it.1) != width)
}

struct Reader<'r> {
    rows: Rows<'r>,
    wanted: Vec<usize>,
    /// The numbers in each cell of those columns.
    widths: Vec<usize>,
    is_single: bool,
}

impl<'r> Reader<'r> {
    /// It looks ahead until each column has shown its width.
    fn open(rows: Rows<'r>, wanted: &[usize]) -> Result<(Self, Batches<'r>)> {
        let (mut batches, columns) = (rows.batches_as(wanted, ColumnKind::Number)?, rows.columns());
        let (mut seen, mut widths) = (Vec::new(), vec![None; wanted.len()]);
        while widths.contains(&None)
            && let Some(batch) = batches.next().transpose()?
        {
            columns.check_batch(&batch, &[])?;
            for (width, &column) in widths.iter_mut().zip(wanted) {
                *width = width.or_else(|| other_width(batch.column(column), None).map(|it| it.1));
            }
            seen.push(batch);
        }
        let is_single = seen.first().is_some_and(|it| are_single(it, wanted));
        let widths = widths.into_iter().map(|it| it.unwrap_or(1)).collect();
        let batches = Box::new(seen.into_iter().map(Ok).chain(batches));
        Ok((Self { rows, wanted: wanted.into(), widths, is_single }, batches))
    }

    fn shape(&self) -> (usize, usize) {
        (host_index(self.rows.len()), self.widths.iter().sum())
    }

    fn read<T: Real>(&self, device: &Device, batches: Batches<'_>) -> Result<Store<T>> {
        let ((len, dims), threads, name) = (self.shape(), device.threads(), self.rows.name());
        let (mut monitor, columns) =
            (device.monitor(Stage::Surveying, self.rows.len())?, self.rows.columns());
        let mut cells =
            threads.run(|| host_memory::zeroed_or_mapped("points", len.saturating_mul(dims)))?;
        let (changed, mut first) =
            (|| Error::Data(format!("{name} changed while it was being read")), 0);
        for batch in batches {
            let batch = batch?;
            columns.check_batch(&batch, &[])?;
            for (&column, &width) in self.wanted.iter().zip(&self.widths) {
                if let Some((row, len)) = other_width(batch.column(column), Some(width)) {
                    let (column, row) = (columns.name(column), text::row((first + row) as u64));
                    return Err(Error::Data(format!(
                        "the column {column:?} of {name} has {len} numbers in {row}, but {width} before"
                    )));
                }
            }
            if self.is_single && !are_single(&batch, &self.wanted) {
                return Err(Error::Data(format!(
                    "{name} has f32 in one batch and another type in a later one"
                )));
            }
            let end = first + batch.num_rows();
            let out = cells.get_mut(first * dims..end * dims).ok_or_else(changed)?;
            threads.run(|| self.convert(&batch, out));
            monitor.advance(batch.num_rows() as u64, None)?;
            first = end;
        }
        if first == len { Ok(cells) } else { Err(changed()) }
    }

    fn convert<T: Real>(&self, batch: &RecordBatch, out: &mut [T]) {
        let dims = self.shape().1;
        let rows = out.par_chunks_exact_mut(dims.max(1)).enumerate().with_min_len(16);
        rows.for_each_init(
            || vec![0.0; dims],
            |numbers, (row, out)| {
                let mut rest = &mut numbers[..];
                for (&column, &width) in self.wanted.iter().zip(&self.widths) {
                    let (array, numbers) =
                        (batch.column(column), rest.split_off_mut(..width).unwrap_or_default());
                    match array.is_valid(row).then(|| cell(array, row)) {
                        Some((values, range)) => arrow::numbers(values, range, numbers),
                        None => numbers.fill(f64::NAN),
                    }
                }
                out.iter_mut().zip(numbers).for_each(|(out, number)| *out = T::rounded(*number));
            },
        );
    }
}

fn are_single(batch: &RecordBatch, columns: &[usize]) -> bool {
    let mut types = columns.iter().map(|&it| element_type(batch.column(it).data_type()));
    types.all(|it| matches!(it, DataType::Float16 | DataType::Float32))
}
