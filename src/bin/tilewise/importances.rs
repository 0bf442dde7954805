//! `tilewise importances`

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use serde_json::json;
use tilewise::Model;
use tilewise::arrow_array::{ArrayRef, Float64Array, StringArray};
use tilewise::boost::Importance;

use crate::Common;
use crate::console::Console;
use crate::output::Output;

#[derive(Args)]
pub struct Importances {
    /// A model that `train` wrote, or a JSON model of XGBoost
    model: PathBuf,
    #[command(flatten)]
    output: Output,
}

impl Importances {
    pub fn run(&self, common: &Common, console: &Console) -> anyhow::Result<()> {
        self.output.check(common, &[&self.model])?;
        let model = Model::load(&self.model)?;
        let [gains, splits, covers] = [Importance::Gain, Importance::Splits, Importance::Cover]
            .map(|it| model.importances(it));
        let mut order: Vec<_> = (0..gains.len()).collect();
        order.sort_by(|&a, &b| gains[b].total_cmp(&gains[a]));
        let names =
            StringArray::from_iter_values(order.iter().map(|&it| model.features()[it].name()));
        let column = |values: &[f64]| {
            Arc::new(Float64Array::from_iter_values(order.iter().map(|&it| values[it]))) as ArrayRef
        };
        let sums =
            [("gain", column(&gains)), ("splits", column(&splits)), ("cover", column(&covers))];
        self.output.write_columns(
            console,
            [("feature", Arc::new(names) as ArrayRef)].into_iter().chain(sums),
        )?;
        Ok(console.finish_on_host(
            format_args!("listed {} features", order.len()),
            json!({"rows": order.len()}),
        )?)
    }
}
