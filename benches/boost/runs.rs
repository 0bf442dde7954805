//! Times Tilewise on a workload, and reports any library's times.

use std::time::Instant;

use anyhow::ensure;
use serde::{Deserialize, Serialize};
use tilewise::Device;

use crate::synthetic::{Table, Workload};

pub const HEADER: &str = "| workload | library | ingest | a round | array to model | predict | test loss | |\n\
                          |---|---|---|---|---|---|---|---|";

/// Times are in seconds.
#[derive(Clone, Copy, Deserialize, Serialize)]
pub struct Run {
    pub ingest: f64,
    pub train: f64,
    pub predict: f64,
    pub loss: f64,
}

/// A line of the results.
#[derive(Serialize)]
pub struct Line {
    pub workload: &'static str,
    pub library: String,
    pub rounds: u32,
    #[serde(flatten)]
    pub run: Run,
}

impl Run {
    pub fn total(&self) -> f64 {
        self.ingest + self.train
    }

    pub fn median(mut runs: Vec<Self>) -> Self {
        runs.sort_by(|a, b| a.total().total_cmp(&b.total()));
        let mut predictions: Vec<_> = runs.iter().map(|run| run.predict).collect();
        predictions.sort_by(f64::total_cmp);
        Self { predict: predictions[runs.len() / 2], ..runs[runs.len() / 2] }
    }
}

impl Line {
    /// With its times as multiples of those of `plain`.
    pub fn print(&self, plain: &Run) {
        let (Self { workload, library, rounds, run }, total) = (self, self.run.total());
        let (Run { ingest, predict, loss, .. }, round) =
            (run, run.train / f64::from(*rounds) * 1e3);
        let ratios = [total / plain.total(), run.train / plain.train, predict / plain.predict];
        println!(
            "| {workload} | {library} | {ingest:.3} s | {round:.2} ms | {total:.3} s | {predict:.4} s \
             | {loss:.4} | to model {:.2}×, a round {:.2}×, predict {:.2}× |",
            ratios[0], ratios[1], ratios[2]
        );
    }
}

pub fn timed<T>(work: impl FnOnce() -> tilewise::Result<T>) -> tilewise::Result<(T, f64)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed().as_secs_f64()))
}

/// The run of median time, after a short one to warm up.
pub fn run(
    device: &Device,
    workload: &Workload,
    [train, test]: &[Table; 2],
    repeats: u8,
) -> anyhow::Result<Run> {
    let booster = workload.booster();
    booster.clone().rounds(2).fit(device, &test.ingest()?)?.predict(device, test.x.view())?;
    let (mut runs, mut first_model) = (Vec::new(), None);
    for _ in 0..repeats {
        let (data, ingest) = timed(|| train.ingest())?;
        let (model, train_time) = timed(|| booster.fit(device, &data))?;
        let (_, predict) = timed(|| model.predict(device, train.x.view()))?;
        let loss = test.loss(workload.objective, model.predict(device, test.x.view())?.view());
        ensure!(
            *first_model.get_or_insert_with(|| model.clone()) == model,
            "two runs gave different models"
        );
        runs.push(Run { ingest, train: train_time, predict, loss });
    }
    Ok(Run::median(runs))
}
