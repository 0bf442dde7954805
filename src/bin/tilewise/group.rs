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
use crate::spilling::Spilling;
use crate::tables::{Reading, Sparse, column_name, column_names, find_column};

#[derive(Args)]
pub struct Group {
    /// A table, in one or more files, folders or patterns
    #[arg(required = true)]
    data: Vec<PathBuf>,
    /// The key columns [default: none, so that the table is one group]
    #[arg(long, value_name = "A,B")]
    by: Vec<String>,
    /// count, quantile:SHARE:COLUMN, or FUNCTION:COLUMN with count, sum, mean, median, min, max,
    /// variance, std, first, last or count_distinct
    #[arg(long, value_name = "count,sum:X", default_value = "count")]
    agg: Vec<String>,
    /// Let the groups come in any order, which is faster when they are millions
    #[arg(long)]
    unordered: bool,
    #[command(flatten)]
    spilling: Spilling,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    reading: Reading,
}

impl Group {
    pub fn run(&self, common: &Common, console: &Console) -> anyhow::Result<()> {
        self.output.check(common, &Vec::from_iter(self.data.iter().map(PathBuf::as_path)))?;
        let device = common.open_device()?;
        let reading = self.reading.copying_to(self.output.path());
        let file: &dyn BatchSource = &**reading.open_all(&self.data, Sparse::default(), console)?;
        let mut group_by = GroupBy::new(column_names(&self.by, file)).unordered(self.unordered);
        for aggregate in self.agg.iter().flat_map(|argument| split(argument, file)) {
            group_by = group_by.aggregate(aggregate.parse::<Aggregate>()?);
        }
        let group_by = self.spilling.apply(group_by, GroupBy::host_memory);
        console.announce(&device);
        let result = group_by.stream(&device.with_progress(console.watcher("")), file)?;
        let (rows, groups) = (file.rows(), result.len());
        self.output.write_groups(console, &result)?;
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
    let named = |aggregate: &str| match function_and_column(aggregate) {
        Some((function, column)) => format!("{function}:{}", column_name(column, file)),
        None => aggregate.into(),
    };
    match function_and_column(argument).is_some_and(is_one) {
        true => vec![named(argument)],
        false => argument.split(',').map(str::trim).map(named).collect(),
    }
}

/// A quantile's share is part of its function.
fn function_and_column(aggregate: &str) -> Option<(&str, &str)> {
    let (name, rest) = aggregate.split_once(':')?;
    let share = rest.find(':').filter(|_| name.trim().eq_ignore_ascii_case("quantile"));
    let end = share.map_or(name.len(), |len| name.len() + 1 + len);
    Some((&aggregate[..end], &aggregate[end + 1..]))
}
