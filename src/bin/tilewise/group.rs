//! `tilewise group`

use std::path::PathBuf;

use clap::Args;
use indicatif::HumanCount;
use serde_json::json;
use tilewise::data::BatchSource;
use tilewise::{Aggregate, GroupBy};

use crate::Common;
use crate::console::Console;
use crate::output::Output;
use crate::tables::{Reading, column_name, column_names, find_column};

#[derive(Args)]
pub struct Group {
    /// A table
    data: PathBuf,
    /// The key columns
    #[arg(long, value_name = "A,B", required = true)]
    by: Vec<String>,
    /// count, or FUNCTION:COLUMN with count, sum, mean, min, max, variance, first, last or
    /// count_distinct
    #[arg(long, value_name = "count,sum:X", default_value = "count")]
    agg: Vec<String>,
    /// Let the groups come in any order, which is faster when they are millions
    #[arg(long)]
    unordered: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    reading: Reading,
}

impl Group {
    pub fn run(&self, common: &Common, console: &Console) -> anyhow::Result<()> {
        self.output.check(common, &[&self.data])?;
        let device = common.open_device()?;
        let reading = self.reading.copying_to(self.output.path());
        let file: &dyn BatchSource = &**reading.open(&self.data, console)?;
        let mut group_by = GroupBy::new(column_names(&self.by, file)).unordered(self.unordered);
        for aggregate in self.agg.iter().flat_map(|argument| split(argument, file)) {
            group_by = group_by.aggregate(aggregate.parse::<Aggregate>()?);
        }
        console.announce(&device);
        let batches = group_by.run(&device.with_progress(console.watcher("")), file)?;
        let (rows, groups) = (file.rows(), batches.iter().map(|it| it.num_rows() as u64).sum());
        self.output.write_batches(console, batches)?;
        let summary = format!("grouped {} rows into {}", HumanCount(rows), HumanCount(groups));
        Ok(console.finish(&device, summary, json!({"input_rows": rows, "rows": groups}))?)
    }
}

/// Splits an argument at its commas, unless it is one aggregate of a column whose name has some.
/// Each column gets the name that it has in the file.
fn split(argument: &str, file: &dyn BatchSource) -> Vec<String> {
    let is_one = |(function, column): (&str, &str)| {
        !function.contains(',') && find_column(column, file).is_some()
    };
    let named = |aggregate: &str| match aggregate.split_once(':') {
        Some((function, column)) => format!("{function}:{}", column_name(column, file)),
        None => aggregate.into(),
    };
    match argument.split_once(':').is_some_and(is_one) {
        true => vec![named(argument)],
        false => argument.split(',').map(str::trim).map(named).collect(),
    }
}
