//! `tilewise group`

use std::path::PathBuf;

use clap::Args;
use indicatif::HumanCount;
use serde_json::json;
use tilewise::{Aggregate, BatchSource, GroupBy};

use crate::Common;
use crate::console::Console;
use crate::output::Output;
use crate::tables::{self, column_names};

#[derive(Args)]
pub struct Group {
    /// A CSV or Parquet file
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
}

impl Group {
    pub fn run(&self, common: &Common, console: &Console) -> anyhow::Result<()> {
        self.output.check(common, &[&self.data])?;
        let (device, file) = (common.open_device()?, tables::open(&self.data)?);
        let mut group_by = GroupBy::new(column_names(&self.by, &*file));
        for aggregate in self.agg.iter().flat_map(|argument| split(argument, &*file)) {
            group_by = group_by.aggregate(aggregate.parse::<Aggregate>()?);
        }
        if self.unordered {
            group_by = group_by.unordered();
        }
        console.announce(&device);
        let batches = group_by.run(&device.with_progress(console.watcher("")), &*file)?;
        console.clear_bar();
        let (rows, groups) = (file.rows(), batches.iter().map(|it| it.num_rows() as u64).sum());
        self.output.write(common, batches[0].schema(), batches.into_iter().map(Ok))?;
        let summary = format!("grouped {} rows into {}", HumanCount(rows), HumanCount(groups));
        Ok(console.finish(&device, summary, json!({"input_rows": rows, "rows": groups}))?)
    }
}

/// Splits an argument at its commas, unless it is one aggregate of a column whose name has some.
fn split<'a>(argument: &'a str, file: &dyn BatchSource) -> Vec<&'a str> {
    match argument.split_once(':') {
        Some((function, column))
            if !function.contains(',') && file.schema().field_with_name(column).is_ok() =>
        {
            vec![argument]
        }
        _ => argument.split(',').map(str::trim).collect(),
    }
}
