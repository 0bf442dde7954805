//! Writes tables as CSV.

use std::io::{self, Write};
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float16Type, Float32Type};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::{DataType, Schema};
use rayon::prelude::*;

/// The rows that one thread formats at a time.
const PIECE_ROWS: usize = 1 << 12;

/// Writes record batches as CSV, on all threads. A null is an empty cell.
///
/// ```
/// use tilewise::data::CsvWriter;
/// use tilewise::{Device, GroupBy, TableFile};
///
/// let penguins = TableFile::open("examples/data/penguins.csv")?;
/// let years = GroupBy::new(["year"]).run(&Device::auto()?, &penguins)?;
/// let mut text = Vec::new();
/// CsvWriter::new().write(&mut text, &years[0].schema(), years.iter().cloned().map(Ok))?;
/// assert_eq!(text, b"year\n2007\n2008\n2009\n");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default)]
#[must_use]
pub struct CsvWriter {
    guards_formulas: bool,
}

impl CsvWriter {
    /// Writes every cell as it is.
    pub fn new() -> Self {
        Self::default()
    }

    /// Puts an apostrophe before text that a spreadsheet would run as a formula.
    pub fn guard_formulas(self, guards_formulas: bool) -> Self {
        Self { guards_formulas }
    }

    /// Writes the header and the batches, up to their first error. Returns the number of cells that
    /// look like formulas.
    pub fn write(
        &self,
        mut out: impl Write,
        schema: &Schema,
        batches: impl IntoIterator<Item = io::Result<RecordBatch>>,
    ) -> io::Result<u64> {
        let mut header = csv::Writer::from_writer(Vec::new());
        let mut names: Vec<_> = schema.fields().iter().map(|field| field.name().clone()).collect();
        let mut formulas = names.iter_mut().map(|name| self.check(name)).sum();
        header.write_record(names)?;
        out.write_all(&header.into_inner().map_err(|error| error.into_error())?)?;
        for batch in batches {
            let batch = batch?;
            let rows = batch.num_rows();
            let starts = (0..rows).into_par_iter().step_by(PIECE_ROWS);
            let pieces = starts.map(|at| self.format(&batch.slice(at, PIECE_ROWS.min(rows - at))));
            for piece in pieces.collect::<Vec<_>>() {
                let (lines, more) = piece?;
                out.write_all(&lines)?;
                formulas += more;
            }
        }
        out.flush().map(|()| formulas)
    }

    /// 1 for a formula.
    fn check(&self, cell: &mut String) -> u64 {
        let starts_one = cell.starts_with(['=', '+', '-', '@', '\t', '\r']) && cell.len() > 1;
        let is_formula = starts_one && !cell.parse().is_ok_and(f64::is_finite);
        if is_formula && self.guards_formulas {
            cell.insert(0, '\'');
        }
        is_formula.into()
    }

    /// The lines of a batch, and its formulas.
    fn format(&self, batch: &RecordBatch) -> io::Result<(Vec<u8>, u64)> {
        let options = FormatOptions::new().with_display_error(false);
        // Arrow writes a whole half-precision float like an integer.
        let widened = |column: &ArrayRef| match column.as_primitive_opt::<Float16Type>() {
            Some(halves) => Arc::new(halves.unary::<_, Float32Type>(f32::from)),
            None => column.clone(),
        };
        let arrays: Vec<ArrayRef> = batch.columns().iter().map(widened).collect();
        let columns = arrays.iter().map(|column| ArrayFormatter::try_new(column, &options));
        let columns: Vec<_> = columns.collect::<Result<_, _>>().map_err(io::Error::other)?;
        let are_text: Vec<_> = batch.columns().iter().map(|it| is_text(it.data_type())).collect();
        let (mut writer, mut cell) = (csv::Writer::from_writer(Vec::new()), String::new());
        let mut formulas = 0;
        for row in 0..batch.num_rows() {
            for (column, &is_text) in columns.iter().zip(&are_text) {
                cell.clear();
                column.value(row).write(&mut cell).map_err(io::Error::other)?;
                formulas += if is_text { self.check(&mut cell) } else { 0 };
                writer.write_field(&cell)?;
            }
            writer.write_record(None::<&[u8]>)?;
        }
        Ok((writer.into_inner().map_err(|error| error.into_error())?, formulas))
    }
}

fn is_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_text(values),
        other => matches!(other, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View),
    }
}
