//! `tilewise predict`

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::bail;
use clap::Args;
use indicatif::HumanCount;
use serde_json::json;
use tilewise::ndarray::Array2;
use tilewise::{CsvFile, Model, Objective};

use crate::console::Console;
use crate::{Common, WrongCall, check_output};

#[derive(Args)]
pub struct Predict {
    /// A model that `train` wrote
    model: PathBuf,
    /// A CSV file with the model's columns, in any order
    data: PathBuf,
    /// Where to write the CSV of predictions [default: standard output]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Predict {
    pub fn run(&self, common: &Common, console: &Console) -> anyhow::Result<()> {
        match &self.output {
            None if common.json => {
                bail!(WrongCall("--json takes standard output, so it needs --output".into()))
            }
            Some(output) if output.extension().is_some_and(|it| it == "parquet" || it == "gz") => {
                bail!(WrongCall(format!(
                    "predictions are written as plain CSV, which {} is not",
                    output.display()
                )))
            }
            Some(output) => check_output(output, &[&self.model, &self.data])?,
            None => {}
        }
        let device = common.open_device()?;
        let model = Model::load(&self.model)?;
        let file = CsvFile::open(&self.data)?;
        console.announce(&device);
        let predictions = model.predict(&device.with_progress(console.watcher("")), &file)?;
        console.clear_bar();
        match &self.output {
            Some(path) => {
                tilewise::write_atomically(path, |out| write_csv(&model, &predictions, out))?
            }
            None => write_csv(&model, &predictions, &mut io::stdout().lock())?,
        }
        let rows = predictions.nrows() as u64;
        Ok(console.finish(
            &device,
            format_args!("predicted {} rows", HumanCount(rows)),
            json!({"rows": rows}),
        )?)
    }
}

fn write_csv(model: &Model, predictions: &Array2<f32>, out: &mut dyn Write) -> io::Result<()> {
    // The csv crate's own conversion would hide that an error is a closed pipe.
    let cause = |error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    };
    let mut writer = csv::Writer::from_writer(out);
    let probabilities = model.classes().iter().map(|class| format!("p_{class}"));
    writer.write_record(["prediction".into()].into_iter().chain(probabilities)).map_err(cause)?;
    for row in predictions.rows() {
        match (model.objective(), model.class_of(row)) {
            (Objective::Binary, Some(class)) => writer.serialize((class, 1.0 - row[0], row[0])),
            (_, Some(class)) => writer.serialize((class, row.as_slice())),
            (_, None) => writer.serialize(row[0]),
        }
        .map_err(cause)?;
    }
    writer.flush()
}
