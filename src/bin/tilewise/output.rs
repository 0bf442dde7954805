//! Writes a result table as CSV or Parquet.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use anyhow::bail;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use clap::Args;
use indicatif::HumanCount;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use rayon::prelude::*;
use tilewise::arrow_array::{ArrayRef, RecordBatch};
use tilewise::arrow_schema::{DataType, Schema, SchemaRef};

use crate::console::Console;
use crate::meter::Step;
use crate::tables::has_extension;
use crate::{Common, WrongCall, check_output, interrupt};

/// The rows that one thread formats at a time.
const PIECE_ROWS: usize = 1 << 12;

#[derive(Args)]
pub struct Output {
    /// Where to write the result: Parquet if it ends in .parquet, else CSV [default: standard output]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// In CSV, put an apostrophe before text that a spreadsheet would run as a formula
    #[arg(long)]
    guard_formulas: bool,
}

impl Output {
    pub fn to(path: &Path) -> Self {
        Self { output: Some(path.into()), guard_formulas: false }
    }

    pub fn path(&self) -> Option<&Path> {
        self.output.as_deref()
    }

    /// Writes columns of equal length.
    pub fn write_columns(
        &self,
        console: &Console,
        columns: impl IntoIterator<Item = (impl AsRef<str>, ArrayRef)>,
    ) -> anyhow::Result<()> {
        self.write_batches(console, vec![RecordBatch::try_from_iter(columns)?])
    }

    /// Refuses, before any work, an output that cannot be right.
    pub fn check(&self, common: &Common, inputs: &[&Path]) -> anyhow::Result<()> {
        let is_other_format = |path: &Path| {
            ["gz", "zst", "zip", "tsv", "json", "xlsx", "arrow", "feather", "pq", "npy"]
                .iter()
                .any(|it| has_extension(path, it))
        };
        match &self.output {
            None if common.json => {
                bail!(WrongCall("--json takes standard output, so it needs --output".into()))
            }
            Some(path) if is_other_format(path) => bail!(WrongCall(format!(
                "results are written as plain CSV or as Parquet, which {} is not",
                path.display()
            ))),
            Some(path) => check_output(path, inputs),
            None => Ok(()),
        }
    }

    /// Writes the result of a job on a table.
    pub fn write_batches(
        &self,
        console: &Console,
        batches: Vec<RecordBatch>,
    ) -> anyhow::Result<()> {
        let rows = batches.iter().map(|it| it.num_rows() as u64).sum();
        self.write(console, batches[0].schema(), rows, batches.iter().flat_map(pieces))
    }

    /// `batches` have `rows` in all.
    pub fn write(
        &self,
        console: &Console,
        schema: SchemaRef,
        rows: u64,
        batches: impl Iterator<Item = tilewise::Result<RecordBatch>>,
    ) -> anyhow::Result<()> {
        console.end_step();
        // A bar would come between the lines.
        let (is_on_screen, mut done) = (self.output.is_none() && io::stdout().is_terminal(), 0);
        let batches = batches.map(|batch| {
            if !is_on_screen {
                console.show(Step { verb: "writing", unit: "rows" }, [done, rows]);
            }
            done += batch.as_ref().map_or(0, RecordBatch::num_rows) as u64;
            let batch = if interrupt::has_come() { Err(tilewise::Error::Cancelled) } else { batch };
            batch.map_err(io::Error::other)
        });
        let formulas = Formulas { are_guarded: self.guard_formulas, count: AtomicU64::new(0) };
        if let Some(path) = &self.output {
            let _writing = interrupt::defer();
            tilewise::write_atomically(path, |out| match has_extension(path, "parquet") {
                true => write_parquet(schema, batches, out),
                false => write_csv(&schema, batches, &formulas, out),
            })?;
        } else {
            write_csv(&schema, batches, &formulas, &mut io::stdout().lock())?;
        }
        if let (count @ 1.., false) = (formulas.count.into_inner(), self.guard_formulas) {
            console.note(format_args!(
                "note: a spreadsheet would run {} cell(s) of the result as formulas; \
                 --guard-formulas prevents that",
                HumanCount(count)
            ));
        }
        Ok(())
    }
}

/// Short enough for progress and Ctrl-C to be noticed.
fn pieces(batch: &RecordBatch) -> impl Iterator<Item = tilewise::Result<RecordBatch>> {
    let (rows, step) = (batch.num_rows(), 64 * PIECE_ROWS);
    (0..rows).step_by(step).map(move |start| Ok(batch.slice(start, step.min(rows - start))))
}

/// The cells that a spreadsheet would run.
struct Formulas {
    are_guarded: bool,
    count: AtomicU64,
}

impl Formulas {
    fn check(&self, cell: &mut String) {
        let starts_one = cell.starts_with(['=', '+', '-', '@', '\t', '\r']) && cell.len() > 1;
        if starts_one && !cell.parse().is_ok_and(f64::is_finite) {
            self.count.fetch_add(1, Relaxed);
            cell.insert_str(0, if self.are_guarded { "'" } else { "" });
        }
    }
}

fn is_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_text(values),
        other => matches!(other, DataType::Utf8 | DataType::LargeUtf8 | DataType::Utf8View),
    }
}

fn write_parquet(
    schema: SchemaRef,
    batches: impl Iterator<Item = io::Result<RecordBatch>>,
    out: &mut (dyn Write + Send),
) -> io::Result<()> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_coerce_types(true)
        .build();
    let cause = |error| match error {
        ParquetError::External(cause) => io::Error::other(cause),
        other => io::Error::other(other),
    };
    let mut writer = ArrowWriter::try_new(out, schema, Some(properties)).map_err(cause)?;
    for batch in batches {
        writer.write(&batch?).map_err(cause)?;
    }
    writer.close().map(drop).map_err(cause)
}

fn write_csv(
    schema: &Schema,
    batches: impl Iterator<Item = io::Result<RecordBatch>>,
    formulas: &Formulas,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut header = csv::Writer::from_writer(Vec::new());
    let mut names: Vec<_> = schema.fields().iter().map(|field| field.name().clone()).collect();
    names.iter_mut().for_each(|name| formulas.check(name));
    header.write_record(names)?;
    out.write_all(&header.into_inner().map_err(|error| error.into_error())?)?;
    for batch in batches {
        let batch = batch?;
        let starts = (0..batch.num_rows()).into_par_iter().step_by(PIECE_ROWS);
        let pieces = starts.map(|start| {
            format(&batch.slice(start, PIECE_ROWS.min(batch.num_rows() - start)), formulas)
        });
        for piece in pieces.collect::<Vec<_>>() {
            out.write_all(&piece?)?;
        }
    }
    out.flush()
}

/// The lines of a batch. A null is an empty cell.
fn format(batch: &RecordBatch, formulas: &Formulas) -> io::Result<Vec<u8>> {
    let options = FormatOptions::new().with_display_error(false);
    let columns = batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options));
    let columns: Vec<_> = columns.collect::<Result<_, _>>().map_err(io::Error::other)?;
    let (mut writer, mut cell) = (csv::Writer::from_writer(Vec::new()), String::new());
    let are_text: Vec<_> = batch.columns().iter().map(|it| is_text(it.data_type())).collect();
    for row in 0..batch.num_rows() {
        for (column, &is_text) in columns.iter().zip(&are_text) {
            cell.clear();
            column.value(row).write(&mut cell).map_err(io::Error::other)?;
            if is_text {
                formulas.check(&mut cell);
            }
            writer.write_field(&cell)?;
        }
        writer.write_record(None::<&[u8]>)?;
    }
    writer.into_inner().map_err(|error| error.into_error())
}
