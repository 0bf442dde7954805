//! `tilewise distinct`

use std::path::PathBuf;

use clap::Args;
use indicatif::HumanCount;
use serde_json::json;
use tilewise::GroupBy;
use tilewise::data::BatchSource;

use crate::Common;
use crate::console::Console;
use crate::output::Output;
use crate::spilling::Spilling;
use crate::tables::{Reading, Sparse, column_names};

#[derive(Args)]
pub struct Distinct {
    /// A table, in one or more files, folders or patterns
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// The columns that make two rows alike; a kept row keeps the others too [default: all]
    #[arg(long, value_name = "A,B")]
    by: Vec<String>,
    #[command(flatten)]
    spilling: Spilling,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    reading: Reading,
}

impl Distinct {
    pub fn run(&self, common: &Common, console: &Console) -> anyhow::Result<()> {
        self.output.check(common, &Vec::from_iter(self.data.iter().map(PathBuf::as_path)))?;
        let device = common.open_device()?;
        let reading = self.reading.copying_to(self.output.path());
        let file: &dyn BatchSource = &**reading.open_all(&self.data, Sparse::default(), console)?;
        let group_by = match self.by.is_empty() {
            true => GroupBy::all_columns(),
            false => GroupBy::new(column_names(&self.by, file)),
        };
        let group_by = self.spilling.apply(group_by, GroupBy::host_memory);
        console.announce(&device);
        let result = group_by.stream_distinct(&device.with_progress(console.watcher("")), file)?;
        let (rows, kept) = (file.rows(), result.len());
        self.output.write_groups(console, &result)?;
        let summary = format!("kept {} of {} rows", HumanCount(kept), HumanCount(rows));
        Ok(console.finish(&device, summary, json!({"input_rows": rows, "rows": kept}))?)
    }
}
