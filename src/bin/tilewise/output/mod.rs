//! Writes a result table as CSV or Parquet.

mod category_pages;
mod parquet_file;

use std::io::{self, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::bail;
use clap::{ArgAction, Args};
use indicatif::HumanCount;
use tilewise::arrow_array::{ArrayRef, RecordBatch};
use tilewise::arrow_schema::SchemaRef;
use tilewise::data::CsvWriter;
use tilewise::hash::GroupedTable;

use crate::console::Console;
use crate::destinations::{STDOUT, check_distinct, check_output};
use crate::meter::Activity;
use crate::tables::has_extension;
use crate::{Common, WrongCall, interrupt, terminal};

/// Few enough for progress and Ctrl-C to be noticed.
const PIECE_ROWS: usize = 1 << 18;

#[derive(Args)]
pub struct Output {
    /// Where to write the result: Parquet if it ends in .parquet, else CSV [default: standard output]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// In CSV, put an apostrophe before text that a spreadsheet would run as a formula
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value_t = true, default_missing_value = "true")]
    guard_formulas: bool,
}

impl Output {
    pub fn to(path: &Path) -> Self {
        Self { output: Some(path.into()), guard_formulas: true }
    }

    /// Where the result goes, for comparing with other outputs.
    pub fn path(&self) -> &Path {
        self.output.as_deref().unwrap_or(STDOUT.as_ref())
    }

    /// Writes columns of equal length.
    pub fn write_columns(
        &self,
        console: &Console,
        columns: impl IntoIterator<Item = (impl AsRef<str>, ArrayRef)>,
    ) -> anyhow::Result<()> {
        self.write_batch(console, &RecordBatch::try_from_iter(columns)?)
    }

    pub fn write_batch(&self, console: &Console, batch: &RecordBatch) -> anyhow::Result<()> {
        self.write(console, batch.schema(), batch.num_rows() as u64, pieces(batch))
    }

    /// Refuses, before any work, an output that cannot be right.
    pub fn check(&self, common: &Common, inputs: &[&Path]) -> anyhow::Result<()> {
        let is_other_format = |path: &Path| {
            [
                "gz", "zst", "zip", "tsv", "json", "jsonl", "ndjson", "xlsx", "arrow", "feather",
                "pq", "npy",
            ]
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
            _ => {
                check_output(self.path(), inputs)?;
                check_distinct(
                    [self.path()].into_iter().chain(common.json.then_some(STDOUT.as_ref())),
                )
            }
        }
    }

    pub fn write_groups(&self, console: &Console, groups: &GroupedTable) -> anyhow::Result<()> {
        let cut = |batch: tilewise::Result<RecordBatch>| {
            batch.map_or_else(|it| vec![Err(it)], |it| pieces(&it).collect())
        };
        self.write(console, groups.schema(), groups.len(), groups.batches().flat_map(cut))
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
        let is_on_screen =
            self.output.as_deref().map_or_else(|| io::stdout().is_terminal(), terminal::is_at);
        let mut done = 0;
        let batches = batches.map(|batch| {
            // A bar would come between the lines.
            if !is_on_screen {
                console.show(Activity { verb: "writing", unit: "rows" }, [done, rows]);
            }
            done += batch.as_ref().map_or(0, RecordBatch::num_rows) as u64;
            let batch = if interrupt::has_come() { Err(tilewise::Error::Cancelled) } else { batch };
            batch.map_err(io::Error::other)
        });
        let (csv, mut formulas) = (CsvWriter::new().guard_formulas(self.guard_formulas), 0);
        let write = |out: &mut (dyn Write + Send)| {
            formulas = match is_on_screen {
                _ if has_extension(self.path(), "parquet") => {
                    return parquet_file::write(&schema, batches, out);
                }
                true => csv.write(terminal::Escaping(out), &schema, batches)?,
                false => csv.write(out, &schema, batches)?,
            };
            Ok(())
        };
        if let Some(path) = &self.output {
            let _writing = interrupt::defer();
            tilewise::data::write_atomically(path, write)?;
        } else {
            write(&mut io::stdout())?;
        }
        if formulas > 0 && self.guard_formulas {
            console.note(format_args!(
                "note: {} cell(s) that a spreadsheet would run as formulas got an apostrophe; \
                 --guard-formulas=false leaves them as they are",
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
