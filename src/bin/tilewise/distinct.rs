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
use crate::tables::{Reading, column_names};

#[derive(Args)]
pub struct Distinct {
    /// A table
    data: PathBuf,
    /// The columns that make two rows alike; a kept row keeps the others too [default: all]
    #[arg(long, value_name = "A,B")]
    by: Vec<String>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    reading: Reading,
}

impl Distinct {
    pub fn run(&self, common: &Common, console: &Console) -> anyhow::Result<()> {
        self.output.check(common, &[&self.data])?;
        let device = common.open_device()?;
        let reading = self.reading.copying_to(self.output.path());
        let file: &dyn BatchSource = &**reading.open(&self.data, console)?;
        let group_by = match self.by.is_empty() {
            true => GroupBy::all_columns(),
            false => GroupBy::new(column_names(&self.by, file)),
        };
        console.announce(&device);
        let batches = group_by.distinct(&device.with_progress(console.watcher("")), file)?;
        let (rows, kept) = (file.rows(), batches.iter().map(|it| it.num_rows() as u64).sum());
        self.output.write_batches(console, batches)?;
        let summary = format!("kept {} of {} rows", HumanCount(kept), HumanCount(rows));
        Ok(console.finish(&device, summary, json!({"input_rows": rows, "rows": kept}))?)
    }
}
