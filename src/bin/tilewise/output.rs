//! Writes a result table as CSV or Parquet.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::bail;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use clap::Args;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use rayon::prelude::*;
use tilewise::arrow_array::{ArrayRef, RecordBatch};
use tilewise::arrow_schema::{Schema, SchemaRef};

use crate::tables::has_extension;
use crate::{Common, WrongCall, check_output, interrupt};

/// The rows that one thread formats at a time.
const PIECE_ROWS: usize = 1 << 12;

#[derive(Args)]
pub struct Output {
    /// Where to write the result: Parquet if it ends in .parquet, else CSV [default: standard output]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Output {
    pub fn to(path: &Path) -> Self {
        Self { output: Some(path.into()) }
    }

    pub fn path(&self) -> Option<&Path> {
        self.output.as_deref()
    }

    /// Writes columns of equal length.
    pub fn write_columns(
        &self,
        common: &Common,
        columns: impl IntoIterator<Item = (impl AsRef<str>, ArrayRef)>,
    ) -> anyhow::Result<()> {
        let all = RecordBatch::try_from_iter(columns)?;
        let (rows, step) = (all.num_rows(), 64 * PIECE_ROWS);
        let batches =
            (0..rows).step_by(step).map(|start| Ok(all.slice(start, step.min(rows - start))));
        self.write(common, all.schema(), batches)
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

    pub fn write(
        &self,
        common: &Common,
        schema: SchemaRef,
        batches: impl Iterator<Item = tilewise::Result<RecordBatch>>,
    ) -> anyhow::Result<()> {
        let unless_stopped =
            |batch| if interrupt::has_come() { Err(tilewise::Error::Cancelled) } else { batch };
        let batches = batches.map(|batch| unless_stopped(batch).map_err(io::Error::other));
        let threads =
            rayon::ThreadPoolBuilder::new().num_threads(common.threads.unwrap_or(0)).build()?;
        let Some(path) = &self.output else {
            return Ok(write_csv(&schema, batches, &threads, &mut io::stdout().lock())?);
        };
        let _writing = interrupt::defer();
        Ok(tilewise::write_atomically(path, |out| match has_extension(path, "parquet") {
            true => write_parquet(schema, batches, out),
            false => write_csv(&schema, batches, &threads, out),
        })?)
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
    threads: &rayon::ThreadPool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut header = csv::Writer::from_writer(Vec::new());
    header.write_record(schema.fields().iter().map(|field| field.name()))?;
    out.write_all(&header.into_inner().map_err(|error| error.into_error())?)?;
    for batch in batches {
        let batch = batch?;
        let starts = (0..batch.num_rows()).into_par_iter().step_by(PIECE_ROWS);
        let pieces = starts
            .map(|start| format(&batch.slice(start, PIECE_ROWS.min(batch.num_rows() - start))));
        for piece in threads.install(|| pieces.collect::<Vec<_>>()) {
            out.write_all(&piece?)?;
        }
    }
    out.flush()
}

/// The lines of a batch. A null is an empty cell.
fn format(batch: &RecordBatch) -> io::Result<Vec<u8>> {
    let options = FormatOptions::new().with_display_error(false);
    let columns = batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options));
    let columns: Vec<_> = columns.collect::<Result<_, _>>().map_err(io::Error::other)?;
    let (mut writer, mut cell) = (csv::Writer::from_writer(Vec::new()), String::new());
    for row in 0..batch.num_rows() {
        for column in &columns {
            cell.clear();
            column.value(row).write(&mut cell).map_err(io::Error::other)?;
            writer.write_field(&cell)?;
        }
        writer.write_record(None::<&[u8]>)?;
    }
    writer.into_inner().map_err(|error| error.into_error())
}
