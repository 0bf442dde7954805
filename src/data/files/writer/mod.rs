//! Writes tables as CSV.

mod calendar;
mod spelling;

use std::io::{self, Write};
use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Schema};
use rayon::prelude::*;

use crate::host_memory::cell_bytes;

/// One thread formats up to this many rows at a time, and fewer where they have more bytes.
const PIECE_ROWS: usize = 1 << 12;
const PIECE_BYTES: u64 = 1 << 20;
/// The pieces for each thread whose text is held at once.
const PIECES_AHEAD: usize = 4;

/// Writes record batches as CSV, on all threads. A null is an empty cell, and text that a
/// spreadsheet would run as a formula gets an apostrophe before it.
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
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct CsvWriter {
    guards_formulas: bool,
}

impl Default for CsvWriter {
    fn default() -> Self {
        Self { guards_formulas: true }
    }
}

impl CsvWriter {
    /// A writer that guards formulas.
    pub fn new() -> Self {
        Self::default()
    }

    /// Whether formulas get their apostrophe. Without it, every cell is written as it is.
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
            let pieces = starts.flat_map_iter(|at| pieces(&batch, at..rows.min(at + PIECE_ROWS)));
            for wave in
                pieces.collect::<Vec<_>>().chunks(PIECES_AHEAD * rayon::current_num_threads())
            {
                let format =
                    |rows: &Range<usize>| self.format(schema, &batch.slice(rows.start, rows.len()));
                for piece in wave.par_iter().map(format).collect::<Vec<_>>() {
                    let (lines, more) = piece?;
                    out.write_all(&lines)?;
                    formulas += more;
                }
            }
        }
        out.flush().map(|()| formulas)
    }

    /// 1 for a formula.
    fn check(&self, cell: &mut String) -> u64 {
        let is_formula = is_formula(cell);
        if is_formula && self.guards_formulas {
            cell.insert(0, '\'');
        }
        is_formula.into()
    }

    /// The lines of a batch, and its formulas.
    fn format(&self, schema: &Schema, batch: &RecordBatch) -> io::Result<(Vec<u8>, u64)> {
        let columns = batch.columns().iter().enumerate();
        let columns = columns
            .map(|(at, it)| spelling::formatter(it, schema.fields().get(at).map(|it| &**it)));
        let columns: Vec<_> = columns.collect::<Result<_, _>>().map_err(io::Error::other)?;
        let are_text: Vec<_> = batch.columns().iter().map(|it| is_text(it.data_type())).collect();
        let mut writer =
            csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Never).from_writer(Vec::new());
        let mut cell = String::new();
        let mut formulas = 0;
        for row in 0..batch.num_rows() {
            for (column, &is_text) in columns.iter().zip(&are_text) {
                cell.clear();
                column.value(row).write(&mut cell).map_err(io::Error::other)?;
                formulas += if is_text { self.check(&mut cell) } else { 0 };
                quote(&mut cell);
                writer.write_field(&cell)?;
            }
            writer.write_record(None::<&[u8]>)?;
        }
        Ok((writer.into_inner().map_err(|error| error.into_error())?, formulas))
    }
}

/// Halves `rows` until each part is one row or has few enough bytes.
fn pieces(batch: &RecordBatch, rows: Range<usize>) -> Vec<Range<usize>> {
    let bytes = batch.columns().iter().map(|column| cell_bytes(column, rows.clone()));
    if rows.len() == 1 || bytes.fold(0, u64::saturating_add) <= PIECE_BYTES {
        return vec![rows];
    }
    let middle = rows.start.midpoint(rows.end);
    [pieces(batch, rows.start..middle), pieces(batch, middle..rows.end)].concat()
}

fn is_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_text(values),
        DataType::RunEndEncoded(_, values) => is_text(values.data_type()),
        other => other.is_string(),
    }
}

/// Readers trim a bare cell, so one with a space at either end needs quotes too.
fn quote(cell: &mut String) {
    let has_marks = cell.bytes().any(|byte| matches!(byte, b',' | b'"' | b'\r' | b'\n'));
    if has_marks || cell.trim_ascii().len() < cell.len() {
        *cell = format!("\"{}\"", cell.replace('"', "\"\""));
    }
}

/// Some spreadsheets trim a cell before they look at its first character.
fn is_formula(cell: &str) -> bool {
    let trimmed = cell.trim();
    match trimmed.strip_prefix(['+', '-']) {
        Some(unsigned) => !unsigned.is_empty() && !is_number(unsigned),
        None => {
            (trimmed.starts_with(['=', '@']) && trimmed.len() > 1)
                || (cell.starts_with(['\t', '\r']) && cell.len() > 1)
        }
    }
}

/// Whether it is a number as any country writes it, such as `1.234,5 €`. It then names no function
/// and no cell, and has no operator.
fn is_number(unsigned: &str) -> bool {
    let is_mark = |it: char| ".,'’ \u{a0}\u{202f}".contains(it);
    let amount = unsigned.trim_matches(['%', '$', '€', '£', '¥', '₹']);
    let (digits, exponent) = amount.split_once(['e', 'E']).unwrap_or((amount, "0"));
    let is_spelled_out =
        ["inf", "infinity", "nan"].iter().any(|it| unsigned.eq_ignore_ascii_case(it));
    is_spelled_out
        || (digits.contains(|it: char| it.is_ascii_digit())
            && digits.chars().all(|it| it.is_ascii_digit() || is_mark(it))
            && exponent.parse::<i64>().is_ok())
}
