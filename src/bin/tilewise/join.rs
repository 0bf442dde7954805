//! `tilewise join`

use std::collections::HashSet;
use std::path::PathBuf;

use clap::{Args, ValueEnum};
use indicatif::HumanCount;
use serde_json::json;
use tilewise::data::BatchSource;
use tilewise::hash::JoinKind;

use crate::Common;
use crate::console::Console;
use crate::output::Output;
use crate::spilling::Spilling;
use crate::tables::{Reading, column_names};

/// The result is written this many rows at a time.
const BATCH_ROWS: u64 = 1 << 17;

#[derive(Args)]
pub struct Join {
    /// A table
    left: PathBuf,
    /// Another, best the smaller of the two
    right: PathBuf,
    /// The key columns
    #[arg(long, value_name = "A,B", required = true)]
    on: Vec<String>,
    /// The names of the key columns in RIGHT, if they differ
    #[arg(long, value_name = "A,B")]
    right_on: Vec<String>,
    /// Which rows to give
    #[arg(long, default_value = "inner")]
    how: How,
    #[command(flatten)]
    spilling: Spilling,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Clone, Copy, ValueEnum)]
enum How {
    /// Each pair of rows with equal keys
    Inner,
    /// Those, and the rows of LEFT with no match
    Left,
    /// Those, and the rows of RIGHT with no match
    Right,
    /// Those, and the rows of both with no match
    Full,
    /// The rows of LEFT that have a match
    Semi,
    /// The rows of LEFT that have none
    Anti,
}

impl Join {
    pub fn run(&self, common: &Common, console: &Console) -> anyhow::Result<()> {
        self.output.check(common, &[&self.left, &self.right])?;
        let device = common.open_device()?;
        let reading = self.reading.copying_to(self.output.path());
        let left: &dyn BatchSource = &**reading.open(&self.left, console)?;
        let right: &dyn BatchSource = &**reading.open(&self.right, console)?;
        let mut keys = column_names(&self.on, left);
        let mut seen = HashSet::new();
        keys.retain(|key| seen.insert(key.clone()));
        let right_keys =
            column_names(if self.right_on.is_empty() { &keys } else { &self.right_on }, right);
        let join = tilewise::Join::on(keys).kind(match self.how {
            How::Inner => JoinKind::Inner,
            How::Left => JoinKind::Left,
            How::Right => JoinKind::Right,
            How::Full => JoinKind::Full,
            How::Semi => JoinKind::Semi,
            How::Anti => JoinKind::Anti,
        });
        console.announce(&device);
        let joined = self
            .spilling
            .apply(join, tilewise::Join::host_memory)
            .right_on(right_keys)
            .run(&device.with_progress(console.watcher("")), left, right)?;
        console.end_step();
        // A join can be far larger than anyone meant, so its size comes before the wait.
        console.note(format_args!("writing {} rows", HumanCount(joined.len())));
        self.output.write(console, joined.schema(), joined.len(), joined.batches(BATCH_ROWS))?;
        let (left, right) = (left.rows(), right.rows());
        let summary = format!("joined {} and {} rows", HumanCount(left), HumanCount(right));
        let fields = json!({"left_rows": left, "right_rows": right, "rows": joined.len()});
        Ok(console.finish(&device, summary, fields)?)
    }
}
