//! `tilewise neighbors`

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use indicatif::HumanCount;
use serde_json::json;
use tilewise::NearestNeighbors;
use tilewise::arrow_array::{ArrayRef, Float32Array, UInt64Array};

use crate::Common;
use crate::console::Console;
use crate::output::Output;
use crate::points::Coordinates;
use crate::tables::Reading;

#[derive(Args)]
pub struct Neighbors {
    /// A table with a point in each row
    data: PathBuf,
    /// The neighbours of each, up to 1,024
    #[arg(short, value_name = "N")]
    k: usize,
    /// Find the neighbours in DATA of this file's rows, in place of its own
    #[arg(long, value_name = "FILE")]
    queries: Option<PathBuf>,
    #[command(flatten)]
    coordinates: Coordinates,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    reading: Reading,
}

impl Neighbors {
    pub fn run(&self, common: &Common, console: &Console) -> anyhow::Result<()> {
        let inputs: Vec<_> =
            [&self.data].into_iter().chain(&self.queries).map(PathBuf::as_path).collect();
        self.output.check(common, &inputs)?;
        let device = common.open_device()?;
        console.announce(&device);
        let (watched, search) = (
            device.with_progress(console.watcher("")),
            NearestNeighbors::new(self.k).metric(self.coordinates.metric),
        );
        let file = self.reading.open(&self.data, console)?;
        let input = self.coordinates.read(&watched, &file, None)?;
        let found = match &self.queries {
            None => search.of_points(&watched, &input.points).map_err(Into::into),
            Some(path) => {
                let own_file = self.reading.open(path, console)?;
                let queries = self.coordinates.read_like(&watched, &own_file, &input)?;
                let found = search.of_queries(&watched, &input.points, &queries.points);
                queries.locating_gaps(&own_file, found)
            }
        };
        let found = input.locating_gaps(&file, found)?;
        let rows = found
            .rows
            .columns()
            .into_iter()
            .map(|it| Arc::new(UInt64Array::from(it.to_vec())) as ArrayRef);
        let distances = found
            .distances
            .columns()
            .into_iter()
            .map(|it| Arc::new(Float32Array::from(it.to_vec())) as ArrayRef);
        let names = |name: &'static str| (1..=self.k).map(move |rank| format!("{name}_{rank}"));
        self.output.write_columns(
            console,
            names("neighbor").zip(rows).chain(names("distance").zip(distances)),
        )?;
        let rows = found.rows.nrows() as u64;
        let summary = format!("found {} neighbours for each of {} rows", self.k, HumanCount(rows));
        Ok(console.finish(
            &device,
            summary,
            json!({"rows": rows, "dimensions": input.points.dims()}),
        )?)
    }
}
