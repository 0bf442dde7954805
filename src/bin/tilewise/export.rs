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
    /// A model that `train` wrote
    model: PathBuf,
    /// The library whose format to write
    #[arg(long)]
    format: Format,
    /// Where to write it; XGBoost needs the name to end in .json
    #[arg(long, value_name = "FILE")]
    output: PathBuf,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Xgboost,
}

impl Export {
    pub fn run(&self, console: &Console) -> anyhow::Result<()> {
        check_output(&self.output, &[&self.model])?;
        let model = Model::load(&self.model)?;
        let json = match self.format {
            Format::Xgboost => model.to_xgboost_json()?,
        };
        let _writing = interrupt::defer();
        tilewise::data::write_atomically(&self.output, |out| out.write_all(json.as_bytes()))?;
        if !model.base_margin_columns().is_empty() {
            let columns = model.base_margin_columns().join(", ");
            console.note(format_args!("note: give XGBoost {columns} as its base_margin"));
        }
        if let Some(cells) = model.features().iter().map(Feature::missing).find(|it| !it.is_empty())
        {
            console.note(format_args!(
                "note: give XGBoost {cells:?} as its `missing`, since its files cannot say so"
            ));
        }
        let summary = format!("wrote {}: {} rounds,", self.output.display(), model.rounds());
        Ok(console.finish_on_host(summary, json!({"rounds": model.rounds()}))?)
    }
}
