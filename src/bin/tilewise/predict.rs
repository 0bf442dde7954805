//! `tilewise predict`

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use indicatif::HumanCount;
use serde_json::json;
use tilewise::Model;
use tilewise::arrow_array::{ArrayRef, Float32Array, UInt32Array};
use tilewise::ndarray::{Array2, Array3, ArrayView1, s};

use crate::Common;
use crate::console::Console;
use crate::output::Output;
use crate::tables::{Reading, Sparse};

#[derive(Args)]
pub struct Predict {
    /// A model that `train` wrote, or a JSON model of XGBoost
    model: PathBuf,
    /// Tables with the model's columns, in any order
    #[arg(required = true)]
    data: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
    /// Use only the model's first rounds
    #[arg(long, value_name = "N")]
    rounds: Option<u32>,
    /// Write the sums of the trees, before the objective's link
    #[arg(long, group = "kind")]
    margins: bool,
    /// Write the node that each row ends in, for each tree
    #[arg(long, group = "kind")]
    leaves: bool,
    /// Write what each feature adds to each row's margin
    #[arg(long, group = "kind")]
    shap: bool,
    /// Take what a LIBSVM line leaves out for missing, as XGBoost does, and not for 0 [default: as in training]
    #[arg(long)]
    absent_is_missing: bool,
    #[command(flatten)]
    reading: Reading,
}

type Columns = Vec<(String, ArrayRef)>;

impl Predict {
    pub fn run(&self, common: &Common, console: &Console) -> anyhow::Result<()> {
        self.output.check(
            common,
            &Vec::from_iter(self.data.iter().chain([&self.model]).map(PathBuf::as_path)),
        )?;
        let device = common.open_device()?;
        let mut model = Model::load(&self.model)?;
        if let Some(rounds) = self.rounds {
            model = model.first_rounds(rounds)?;
        }
        let sparse = Sparse::for_features(
            model.features(),
            self.absent_is_missing || model.absent_is_missing(),
        );
        let table = &*self.reading.like(Some(&model)).open_all(&self.data, sparse, console)?;
        console.announce(&device);
        let watched = &device.with_progress(console.watcher(""));
        let columns = if self.margins {
            let margins = model.margins(watched, table)?;
            per_output(&model, "margin").zip(margins.columns().into_iter().map(floats)).collect()
        } else if self.leaves {
            leaves(&model.leaves(watched, table)?)
        } else if self.shap {
            contributions(&model, &model.shap_values(watched, table)?)
        } else {
            let batch = model.prediction_table(model.predict(watched, table)?.view())?;
            let names = batch.schema_ref().fields().iter().map(|it| it.name().clone());
            names.zip(batch.columns().iter().cloned()).collect()
        };
        self.output.write_columns(console, columns)?;
        let rows = table.rows();
        Ok(console.finish(
            &device,
            format_args!("predicted {} rows", HumanCount(rows)),
            json!({"rows": rows}),
        )?)
    }
}

fn floats(values: ArrayView1<'_, f32>) -> ArrayRef {
    Arc::new(Float32Array::from(values.to_vec()))
}

/// `name`, or `name_CLASS` for each of several outputs.
fn per_output(model: &Model, name: &str) -> impl Iterator<Item = String> {
    (0..model.outputs()).map(move |output| match model.outputs() {
        1 => name.into(),
        _ => format!("{name}_{}", model.classes()[output]),
    })
}

fn leaves(leaves: &Array2<u32>) -> Columns {
    let column = |tree| Arc::new(UInt32Array::from(leaves.column(tree).to_vec())) as ArrayRef;
    (0..leaves.ncols()).map(|tree| (format!("leaf_{tree}"), column(tree))).collect()
}

fn contributions(model: &Model, values: &Array3<f32>) -> Columns {
    let mut columns = Vec::new();
    for (output, (prefix, mean)) in
        per_output(model, "shap").zip(per_output(model, "mean_margin")).enumerate()
    {
        let names =
            model.features().iter().map(|it| format!("{prefix}_{}", it.name())).chain([mean]);
        columns.extend(
            names
                .enumerate()
                .map(|(place, name)| (name, floats(values.slice(s![.., output, place])))),
        );
    }
    columns
}
