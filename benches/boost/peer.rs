//! Runs XGBoost on the very same arrays, through `benches/peers/run_xgboost.py`.

use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use serde_json::json;

use crate::runs::Run;
use crate::synthetic::{CLASSES, Table, Workload};

const SCRIPT: &str = include_str!("../peers/run_xgboost.py");

/// XGBoost's version and device, and its timed runs.
pub fn run(
    python: &str,
    workload: &Workload,
    [train, test]: &[Table; 2],
    cuda: bool,
    repeats: usize,
) -> anyhow::Result<(String, Vec<Run>)> {
    let folder = tempfile::tempdir()?;
    for (name, table) in [("train", train), ("test", test)] {
        for (part, values) in [("x", table.x.as_slice()), ("y", table.y.as_slice())] {
            let bytes: &[u8] = bytemuck::cast_slice(values.context("the arrays are contiguous")?);
            std::fs::write(folder.path().join(format!("{name}.{part}")), bytes)?;
        }
    }
    let job = json!({
        "folder": folder.path(),
        "columns": workload.columns,
        "objective": workload.objective.to_string(),
        "classes": CLASSES,
        "depth": workload.depth,
        "rounds": workload.rounds,
        "device": if cuda { "cuda" } else { "cpu" },
        "repeats": repeats,
    });
    let mut command = Command::new(python);
    let output = command.args(["-c", SCRIPT, &job.to_string()]).stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {python}"))?;
    ensure!(output.status.success(), "XGBoost failed; --alone runs without it");
    Ok(serde_json::from_slice(&output.stdout)?)
}
