//! Boosting.

use std::ops::ControlFlow;

use serde::Deserialize;
use serde_json::json;
use tilewise::boost::Importance;
use tilewise::{Booster, Dataset, Objective};
use wasm_bindgen::prelude::*;

use crate::host::{self, Machine, Result};
use crate::table::Table;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    target: String,
    #[serde(default)]
    ignore: Vec<String>,
    objective: Option<String>,
    rounds: Option<u32>,
    depth: Option<u32>,
    learning_rate: Option<f32>,
    guard_formulas: Option<bool>,
}

#[wasm_bindgen(getter_with_clone)]
pub struct Trained {
    pub summary: String,
    pub model: String,
    pub predictions: Vec<u8>,
}

#[wasm_bindgen]
pub async fn train(machine: &Machine, table: &Table, settings: &str) -> Result<Trained> {
    let (device, table, settings) =
        (&machine.0, &table.0, serde_json::from_str::<Settings>(settings)?);
    let target = &*settings.target;
    let objective = match &settings.objective {
        Some(name) => name.parse()?,
        None => Objective::suggest(&**table, target, false)?.0,
    };
    let booster = settings.rounds.into_iter().fold(Booster::new(objective), Booster::rounds);
    let booster = settings.depth.into_iter().fold(booster, Booster::depth);
    let booster = settings.learning_rate.into_iter().fold(booster, Booster::learning_rate);
    booster.check()?;
    let data = Dataset::builder(table)
        .target(target)
        .categorical(objective.has_classes().then_some(target))
        .ignore(&settings.ignore)
        .with_progress(host::watch)
        .build()?;

    let training = booster.training(&data).on_round(|round| {
        let (metric, loss) = (round.scores[0].metric, round.scores[0].value);
        host::post(&json!({"kind": "round", "round": {"number": round.number, "metric": metric, "loss": loss}}));
        ControlFlow::Continue(())
    });
    let plan = training.plan_async(device).await?;
    let model = training.fit_async(device).await?.model;
    let predictions = model.prediction_table_async(device, table).await?;
    let (predictions, formulas) = host::csv(&[predictions], settings.guard_formulas)?;

    let gains = model.features().iter().zip(model.importances(Importance::Gain));
    let summary = json!({
        "objective": objective.to_string(),
        "tiles": plan.tiles,
        "importances": Vec::from_iter(gains.map(|(it, gain)| json!({"name": it.name(), "gain": gain}))),
        "formulas": formulas,
    });
    Ok(Trained { summary: summary.to_string(), model: model.to_json(), predictions })
}
