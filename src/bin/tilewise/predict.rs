//! `tilewise predict`

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use indicatif::HumanCount;
use serde_json::json;
use tilewise::arrow_array::{ArrayRef, Float32Array, Float64Array, RecordBatch, UInt32Array};
use tilewise::ndarray::{Array2, Array3, Array4, ArrayView1, s};
use tilewise::{Model, Rows};

use crate::Common;
use crate::console::Console;
use crate::kept::Kept;
use crate::output::Output;
use crate::tables::{Reading, Sparse};

#[derive(Args)]
pub struct Predict {
    /// A model that `train` wrote, or one of XGBoost or LightGBM
    model: PathBuf,
    /// Tables with the model's columns, in any order
    #[arg(required = true)]
    data: Vec<PathBuf>,
    #[command(flatten)]
    output: Output,
    /// Columns of the tables to copy in front of the results, such as an id
    #[arg(long, value_name = "COLUMNS")]
    keep: Vec<String>,
    /// Use the model's first N rounds [default: all, or up to the best if XGBoost stopped early]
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
    /// Write what each feature adds alone, and what each pair adds together
    #[arg(long, group = "kind")]
    interactions: bool,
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
        } else if let [best, all] = [model.rounds(), model.stored_rounds()]
            && best < all
        {
            console.note(format_args!(
                "note: using the {best} rounds that XGBoost found best; --rounds {all} uses all"
            ));
        }
        let sparse = Sparse::for_features(
            model.features(),
            self.absent_is_missing || model.absent_is_missing(),
        );
        let mut reading = self.reading.like(Some(&model));
        if !self.keep.is_empty() {
            reading = reading.copying_to(self.output.path());
        }
        let table = &*reading.open_all(&self.data, sparse, console)?;
        let kept = Kept::new(&**table, &self.keep)?;
        console.announce(&device);
        let watched = &device.with_progress(console.watcher(""));
        let model = self.reading.telling(model);
        let note = |note: &str| console.note(format_args!("note: {note}"));
        let rows = Rows::from(table).with_notes(&note);
        let columns = if self.margins && model.origin().is_some() {
            let margins = model.predict_f64(watched, rows)?;
            per_output(&model, "margin").zip(margins.columns().into_iter().map(doubles)).collect()
        } else if self.margins {
            let margins = model.margins(watched, rows)?;
            per_output(&model, "margin").zip(margins.columns().into_iter().map(floats)).collect()
        } else if self.leaves {
            leaves(&model.leaves(watched, rows)?)
        } else if self.interactions {
            interactions(&model, &model.shap_interactions(watched, rows)?)
        } else if self.shap && model.origin().is_some() {
            contributions(&model, &model.shap_values_f64(watched, rows)?, doubles)
        } else if self.shap {
            contributions(&model, &model.shap_values(watched, rows)?, floats)
        } else {
            let batch = model.prediction_table(watched, rows)?;
            let names = batch.schema_ref().fields().iter().map(|it| it.name().clone());
            names.zip(batch.columns().iter().cloned()).collect()
        };
        kept.write_before(RecordBatch::try_from_iter(columns)?, &self.output, console)?;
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

fn doubles(values: ArrayView1<'_, f64>) -> ArrayRef {
    Arc::new(Float64Array::from(values.to_vec()))
}

/// `name`, or for each of several outputs that name with its class, target or quantile.
fn per_output(model: &Model, name: &str) -> impl Iterator<Item = String> {
    let outputs =
        if model.classes().len() > 1 { model.classes().into() } else { model.output_names() };
    outputs.into_iter().take(model.outputs()).map(move |output| match model.outputs() {
        1 => name.into(),
        _ => format!("{name}_{output}"),
    })
}

/// A pair has one column, with both of its cells. A row's columns sum to its margin.
fn interactions(model: &Model, values: &Array4<f32>) -> Columns {
    let (features, mut columns) = (model.features(), Vec::new());
    for (output, (prefix, mean)) in
        per_output(model, "shap").zip(per_output(model, "mean_margin")).enumerate()
    {
        let cell = |a: usize, b: usize| values.slice(s![.., output, a, b]);
        for (a, first) in features.iter().map(|it| it.name()).enumerate() {
            columns.push((format!("{prefix}_{first}"), floats(cell(a, a))));
            for (b, second) in features.iter().map(|it| it.name()).enumerate().skip(a + 1) {
                columns.push((
                    format!("{prefix}_{first}*{second}"),
                    floats((&cell(a, b) * 2.0).view()),
                ));
            }
        }
        let means =
            cell(features.len(), features.len()).mapv(f64::from) + model.origin().unwrap_or(0.0);
        columns.push((mean, doubles(means.view())));
    }
    columns
}

fn leaves(leaves: &Array2<u32>) -> Columns {
    let column = |tree| Arc::new(UInt32Array::from(leaves.column(tree).to_vec())) as ArrayRef;
    (0..leaves.ncols()).map(|tree| (format!("leaf_{tree}"), column(tree))).collect()
}

fn contributions<T>(
    model: &Model,
    values: &Array3<T>,
    column: fn(ArrayView1<'_, T>) -> ArrayRef,
) -> Columns {
    let mut columns = Vec::new();
    for (output, (prefix, mean)) in
        per_output(model, "shap").zip(per_output(model, "mean_margin")).enumerate()
    {
        let names =
            model.features().iter().map(|it| format!("{prefix}_{}", it.name())).chain([mean]);
        columns.extend(
            names
                .enumerate()
                .map(|(index, name)| (name, column(values.slice(s![.., output, index])))),
        );
    }
    columns
}
