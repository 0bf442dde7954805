//! Writes a result table as CSV or Parquet.

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::bail;
use clap::Args;
use indicatif::HumanCount;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use tilewise::arrow_array::{ArrayRef, RecordBatch};
use tilewise::arrow_schema::SchemaRef;
use tilewise::data::CsvWriter;

use crate::console::Console;
use crate::meter::Step;
use crate::tables::has_extension;
use crate::{Common, WrongCall, check_output, interrupt};

/// Few enough for progress and Ctrl-C to be noticed.
const PIECE_ROWS: usize = 1 << 18;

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
        let (csv, mut formulas) = (CsvWriter::new().guard_formulas(self.guard_formulas), 0);
        if let Some(path) = &self.output {
            let _writing = interrupt::defer();
            tilewise::data::write_atomically(path, |out| match has_extension(path, "parquet") {
                true => write_parquet(schema, batches, out),
                false => csv.write(out, &schema, batches).map(|count| formulas = count),
            })?;
        } else {
            formulas = csv.write(io::stdout().lock(), &schema, batches)?;
        }
        if formulas > 0 && !self.guard_formulas {
            console.note(format_args!(
                "note: a spreadsheet would run {} cell(s) of the result as formulas; \
                 --guard-formulas prevents that",
                HumanCount(formulas)
            ));
        }
        Ok(())
    }
}

fn pieces(batch: &RecordBatch) -> impl Iterator<Item = tilewise::Result<RecordBatch>> {
    let (rows, step) = (batch.num_rows(), PIECE_ROWS);
    (0..rows).step_by(step).map(move |start| Ok(batch.slice(start, step.min(rows - start))))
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
