//! A table that is in host memory as Arrow arrays, for jobs that pick rows from all over it.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, DictionaryArray, Int32Array, RecordBatch, new_empty_array};
use arrow_schema::DataType;

use super::matrix::Matrix;
use super::{Batches, CellUse, ColumnKind, Columns, Container, Rows};
use crate::host_memory::ensure_room;
use crate::{Device, Error, Result, Stage};

pub(crate) struct Whole {
    pub name: String,
    pub columns: Columns,
    /// For each column that was read, at least one array. All columns are cut at the same rows.
    arrays: Vec<Vec<ArrayRef>>,
    /// The first row of each of those arrays, and then the number of rows.
    pub starts: Vec<u64>,
}

impl Whole {
    /// Reads the columns `wanted`. Arrow arrays that are in memory already are not copied.
    pub fn read(device: &Device, rows: Rows<'_>, wanted: &[usize]) -> Result<Self> {
        let mask = mask(rows, wanted);
        let batches = rows.exact_batches(&mask)?;
        Self::collect(device, rows, &mask, batches, u64::MAX)
    }

    /// Reads the columns `copied` as a result is to show them, and the columns `valued` so that two
    /// spellings of one value are equal. The two tables are cut at the same rows, and share the arrays
    /// for which that makes no difference. A reading of more than `most_bytes` is refused.
    pub fn read_copies_and_values(
        device: &Device,
        rows: Rows<'_>,
        [copied, valued]: [&[usize]; 2],
        most_bytes: u64,
    ) -> Result<[Self; 2]> {
        let Container::Stream(source) = rows.0 else {
            let copies = Self::read(device, rows, &[copied, valued].concat())?;
            return Ok([copies.share(rows), copies]);
        };
        let read = |uses: Vec<Option<CellUse>>| {
            let wanted: Vec<_> = uses.iter().map(Option::is_some).collect();
            Self::collect(device, rows, &wanted, source.batches_for(&uses)?, most_bytes)
        };
        let (is_copied, is_valued) = (mask(rows, copied), mask(rows, valued));
        let columns = || 0..is_copied.len();
        let first_use = |column: usize| match is_copied[column] {
            true => Some(CellUse::Copy),
            false => is_valued[column].then_some(CellUse::Value),
        };
        let copies = read(columns().map(first_use).collect())?;
        let mut values = copies.share(rows);
        let differs = |it: usize| is_copied[it] && is_valued[it] && !source.copies_values(it);
        if columns().any(differs) {
            let mut again =
                read(columns().map(|it| differs(it).then_some(CellUse::Value)).collect())?;
            if again.starts != copies.starts {
                return Err(Error::Data(format!(
                    "{} changed while it was being read",
                    rows.name()
                )));
            }
            for column in columns().filter(|&it| differs(it)) {
                values.replace(column, std::mem::take(&mut again.arrays[column]));
            }
        }
        Ok([copies, values])
    }

    /// A second table with the same arrays.
    fn share(&self, rows: Rows<'_>) -> Self {
        let (arrays, starts) = (self.arrays.clone(), self.starts.clone());
        Self { name: self.name.clone(), columns: rows.columns(), arrays, starts }
    }

    /// As [`Self::read`], but a source that parses text gives `kind`.
    pub fn read_as(
        device: &Device,
        rows: Rows<'_>,
        wanted: &[usize],
        kind: ColumnKind,
    ) -> Result<Self> {
        Self::collect(device, rows, &mask(rows, wanted), rows.batches_as(wanted, kind)?, u64::MAX)
    }

    fn collect(
        device: &Device,
        rows: Rows<'_>,
        wanted: &[bool],
        batches: Batches<'_>,
        most_bytes: u64,
    ) -> Result<Self> {
        let (name, columns) = (rows.name(), rows.columns());
        let mut monitor = device.monitor(Stage::Surveying, rows.len())?;
        let (mut arrays, mut starts) = (vec![Vec::<ArrayRef>::new(); columns.len()], vec![0]);
        let is_read = matches!(rows.0, Container::Stream(_));
        let what = format!("the rows of {name}");
        let within_the_most = |needed: u64| match needed <= most_bytes {
            true => Ok(()),
            false => Err(Error::HostMemory { what: what.clone(), needed }),
        };
        if is_read {
            let types = (0..columns.len()).filter(|&it| wanted[it]).map(|it| columns.data_type(it));
            let bytes = rows.len().saturating_mul(types.map(least_bits).sum()) / 8;
            ensure_room(bytes, &what)?;
            within_the_most(bytes)?;
        }
        let mut held = 0;
        for batch in batches {
            let batch = batch?;
            if is_read {
                // Only reading shows how long texts are, so the next batch is taken to be like this.
                let bytes = own_bytes(&batch);
                held += bytes;
                ensure_room(bytes, &format!("further rows of {name}"))?;
                within_the_most(held)?;
            }
            columns.check_batch(&batch, &[])?;
            for column in (0..columns.len()).filter(|&column| wanted[column]) {
                let found = batch.column(column).data_type();
                if let Some(first) = arrays[column].first().filter(|it| it.data_type() != found) {
                    let (column, first) = (columns.name(column), first.data_type());
                    return Err(Error::Data(format!(
                        "the column {column:?} of {name} has the type {first} in one batch and {found} in another"
                    )));
                }
                arrays[column].push(batch.column(column).clone());
            }
            starts.push(starts[starts.len() - 1] + batch.num_rows() as u64);
            monitor.advance(batch.num_rows() as u64, None)?;
        }
        if starts[starts.len() - 1] != rows.len() {
            return Err(Error::Data(format!("{name} changed while it was being read")));
        }
        arrays.iter_mut().filter(|arrays| arrays.len() > 1).flatten().for_each(widen_indices);
        if starts.len() == 1 {
            starts.push(0);
            arrays =
                (0..columns.len()).map(|at| vec![new_empty_array(columns.data_type(at))]).collect();
        }
        Ok(Self { name, columns, arrays, starts })
    }

    pub fn len(&self) -> u64 {
        self.starts[self.starts.len() - 1]
    }

    pub fn arrays(&self, column: usize) -> &[ArrayRef] {
        &self.arrays[column]
    }

    /// `arrays` must be cut at the same rows as those that it has.
    pub fn replace(&mut self, column: usize, arrays: Vec<ArrayRef>) {
        self.arrays[column] = arrays;
    }

    pub fn data_type(&self, column: usize) -> &DataType {
        self.arrays[column][0].data_type()
    }

    pub fn null_count(&self, column: usize) -> u64 {
        self.arrays[column].iter().map(|array| array.logical_null_count() as u64).sum()
    }

    /// A column as messages call it.
    pub fn describe(&self, column: usize) -> String {
        format!("the column {:?} of {}", self.columns.name(column), self.name)
    }
}

impl<'a> Rows<'a> {
    fn exact_batches(self, mask: &[bool]) -> Result<Batches<'a>> {
        let what = format!("the rows of {}", self.name());
        let matrix = |column: &dyn Fn(usize) -> ArrayRef| -> Result<Batches<'a>> {
            let copy = |at: usize| {
                ensure_room(self.len().saturating_mul(8), &what)?;
                Ok((format!("x{at}"), column(at)))
            };
            let columns: Vec<_> = (0..mask.len()).map(copy).collect::<Result<_>>()?;
            let batch = RecordBatch::try_from_iter(columns);
            Ok(Box::new([batch.map_err(|error| Error::Data(error.to_string()))].into_iter()))
        };
        Ok(match self.0 {
            Container::Matrix(x) => matrix(&|at| x.array(at))?,
            Container::Sparse(x) => {
                // The dense matrix and its columns are held at once.
                ensure_room(self.len().saturating_mul(16 * mask.len() as u64), &what)?;
                let dense = x.dense(0..x.dim().0);
                matrix(&|at| Matrix::F64(dense.view()).array(at))?
            }
            Container::Batches(batches) => Box::new(batches.iter().cloned().map(Ok)),
            Container::Stream(source) => source.exact_batches(mask)?,
        })
    }

    /// The batches of the columns `wanted`. A source that parses text gives `kind`, and its error tells which cell is not.
    pub(crate) fn batches_as(self, wanted: &[usize], kind: ColumnKind) -> Result<Batches<'a>> {
        let mask = mask(self, wanted);
        match self.0 {
            Container::Stream(source) if self.parses_text() => {
                source.batches(&Vec::from_iter(mask.iter().map(|wanted| wanted.then_some(kind))))
            }
            _ => self.exact_batches(&mask),
        }
    }
}

/// The least memory that a cell of this type takes.
fn least_bits(data_type: &DataType) -> u64 {
    match data_type {
        DataType::Null | DataType::RunEndEncoded(..) => 0,
        DataType::Boolean | DataType::Struct(_) => 1,
        DataType::Dictionary(indices, _) => least_bits(indices),
        DataType::FixedSizeBinary(bytes) => 8 * u64::from(bytes.unsigned_abs()),
        DataType::FixedSizeList(item, len) => {
            least_bits(item.data_type()).saturating_mul(len.unsigned_abs().into()).min(1 << 40)
        }
        // Any other type has at least an offset for each cell.
        other => 8 * other.primitive_width().unwrap_or(4) as u64,
    }
}

/// The columns of an Arrow file share one buffer, which must not be counted for each of them.
fn own_bytes(batch: &RecordBatch) -> u64 {
    let bytes = |array: &ArrayRef| array.to_data().get_slice_memory_size().unwrap_or(0) as u64;
    batch.columns().iter().map(bytes).sum()
}

fn mask(rows: Rows<'_>, wanted: &[usize]) -> Vec<bool> {
    let mut mask = vec![false; rows.columns().len()];
    wanted.iter().for_each(|&column| mask[column] = true);
    mask
}

/// Rows that are picked from several dictionaries may have more values than narrow indices number.
fn widen_indices(array: &mut ArrayRef) {
    let narrow = array
        .as_any_dictionary_opt()
        .filter(|it| it.keys().data_type().primitive_width() < Some(4));
    let Some(dictionary) = narrow else { return };
    let places = if dictionary.values().is_empty() {
        vec![0; array.len()]
    } else {
        dictionary.normalized_keys()
    };
    let indices = places.into_iter().map(|index| i32::try_from(index).unwrap_or(0)).collect();
    let indices = Int32Array::new(indices, dictionary.keys().nulls().cloned());
    *array = Arc::new(DictionaryArray::new(indices, dictionary.values().clone()));
}
