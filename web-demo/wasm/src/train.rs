//! Boosting, and the scoring of another table.

use std::ops::ControlFlow;

use serde::Deserialize;
use serde_json::json;
use tilewise::Model;
use tilewise::boost::Round;
use tilewise::explore::{Baseline, Experiment, Scored};
use wasm_bindgen::prelude::*;

use crate::host::{self, Machine, Result};
use crate::table::Table;

/// It comes in one object with a job's other settings.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Guard {
    guard_formulas: Option<bool>,
}

#[wasm_bindgen(getter_with_clone)]
pub struct Trained {
    pub summary: String,
    pub model: String,
    pub predictions: Vec<u8>,
}

fn post_round(round: &Round<'_>) -> ControlFlow<()> {
    let round = json!({
        "number": round.number,
        "metric": round.scores[0].metric,
        "loss": round.scores[0].value,
        "heldOutLoss": round.scores.get(1).map(|it| it.value),
    });
    host::post(&json!({"kind": "round", "round": round}));
    ControlFlow::Continue(())
}

#[wasm_bindgen]
pub async fn train(machine: &Machine, table: &Table, settings: &str) -> Result<Trained> {
    let experiment: Experiment = serde_json::from_str(settings)?;
    let Guard { guard_formulas } = serde_json::from_str(settings)?;
    let trained = experiment.run_async(&machine.0, &*table.0, post_round).await?;
    let (predictions, formulas) = host::csv(&[trained.predictions], guard_formulas)?;
    let model = &trained.fitted.model;
    let gains = trained.gains.iter().map(|(name, gain)| json!({"name": name, "gain": gain}));
    let summary = json!({
        "objective": model.objective().to_string(),
        "classes": model.classes(),
        "trainingRows": trained.training_rows,
        "baseline": trained.baseline,
        "score": trained.score,
        "tiles": trained.tiles,
        "importances": Vec::from_iter(gains),
        "formulas": formulas,
        "notes": trained.notes,
    });
    Ok(Trained { summary: summary.to_string(), model: model.to_json(), predictions })
}

#[wasm_bindgen(getter_with_clone)]
pub struct Predicted {
    pub summary: String,
    pub predictions: Vec<u8>,
}

/// A model from an earlier job.
#[wasm_bindgen]
pub struct Scorer(Model, Baseline);

#[wasm_bindgen]
impl Scorer {
    pub fn load(model: &str, baseline: &str) -> Result<Scorer> {
        Ok(Self(Model::from_own_json(model)?, serde_json::from_str(baseline)?))
    }

    /// Reads a file as the model's training file was, where it leaves that open.
    pub fn read(&self, name: &str, bytes: &[u8], reading: &str) -> Result<Table> {
        Table::read_like(name, bytes, reading, self.0.conventions())
    }

    pub async fn score(
        &self,
        machine: &Machine,
        table: &Table,
        settings: &str,
    ) -> Result<Predicted> {
        let Guard { guard_formulas } = serde_json::from_str(settings)?;
        let scored = Scored::new_async(&machine.0, &self.0, &self.1, &*table.0).await?;
        let (predictions, formulas) = host::csv(&[scored.predictions], guard_formulas)?;
        let summary = json!({
            "rows": table.0.rows(),
            "score": scored.score,
            "formulas": formulas,
            "notes": scored.notes,
        });
        Ok(Predicted { summary: summary.to_string(), predictions })
    }
}
