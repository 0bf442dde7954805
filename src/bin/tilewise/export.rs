//! `tilewise export`

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde_json::json;
use tilewise::Model;
use tilewise::boost::Feature;

use crate::console::Console;
use crate::{check_output, interrupt};

#[derive(Args)]
pub struct Export {
    /// A model that `train` wrote, or one of XGBoost or LightGBM
    model: PathBuf,
    /// The format to write
    #[arg(long)]
    format: Format,
    /// Where to write it; XGBoost needs the name to end in .json
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Xgboost,
    Onnx,
}

impl Export {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        check_output(&self.output, &[&self.model])?;
        let model = Model::load(&self.model)?;
        let bytes = match self.format {
            Format::Xgboost => model.to_xgboost_json()?.into_bytes(),
            Format::Onnx => model.to_onnx()?,
        };
        let _writing = interrupt::defer();
        tilewise::data::write_atomically(&self.output, |out| out.write_all(&bytes))?;
        let is_xgboost = self.format == Format::Xgboost;
        if is_xgboost && !model.base_margin_columns().is_empty() {
            let columns = model.base_margin_columns().join(", ");
            console.note(format_args!("note: give XGBoost {columns} as its base_margin"));
        }
        if let Some(cells) =
            model.features().iter().map(Feature::missing).find(|it| is_xgboost && !it.is_empty())
        {
            console.note(format_args!(
                "note: give XGBoost {cells:?} as its `missing`, since its files cannot say so"
            ));
        }
        let summary = format!("wrote {}: {} rounds,", self.output.display(), model.rounds());
        Ok(console.finish_on_host(summary, json!({"rounds": model.rounds()}))?)
    }
}
