//! Whole jobs, from a host array to a model and its predictions, beside XGBoost.
//!
//! Each side warms up once and then runs several times; the table gives the run of median time.

mod peer;
mod profile;
mod runs;
mod synthetic;

use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::Parser;
use serde_json::json;
use tilewise::Device;
use tilewise::device::DeviceChoice;

use runs::{Line, Run, timed};
use synthetic::{Flaw, WORKLOADS, Workload};

/// A ratio of times counts only if the test losses are this close.
const LOSS_TOLERANCE: f64 = 1.01;

#[derive(Parser)]
struct Options {
    /// small, tall, wide, classes or deep [default: all]
    workloads: Vec<String>,
    /// XGBoost runs on CUDA, or on the CPU if Tilewise does
    #[arg(long, default_value = "auto")]
    device: DeviceChoice,
    #[arg(long)]
    memory: Option<bytesize::ByteSize>,
    /// Also run Tilewise within WebGPU's default limits
    #[arg(long)]
    baseline: bool,
    /// Also run it on awkward data: 90% in one bin, half missing, and 10,000 categories
    #[arg(long)]
    awkward: bool,
    /// Also run it with gradients of so many bits
    #[arg(long, value_delimiter = ',')]
    gradient_bits: Vec<u32>,
    /// Leave XGBoost out
    #[arg(long)]
    alone: bool,
    /// Also print the time in each kernel
    #[arg(long)]
    profile: bool,
    /// Also print the time to predict and to explain one row
    #[arg(long)]
    per_row: bool,
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    repeats: u8,
    /// In place of each workload's own rounds
    #[arg(long)]
    rounds: Option<u32>,
    /// In place of each workload's own rows
    #[arg(long)]
    rows: Option<usize>,
    /// Write the table as JSON too
    #[arg(long)]
    results: Option<PathBuf>,
    /// A Python that has xgboost
    #[arg(long, default_value = "python3")]
    python: String,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    fn settings(&self) -> tilewise::device::DeviceBuilder {
        let settings = Device::builder().choose(self.device.clone());
        self.memory.into_iter().fold(settings, |it, memory| it.memory(memory.as_u64()))
    }

    /// Adds a workload's lines, and returns whether the loss is as good as XGBoost's.
    fn measure(
        &self,
        device: &Device,
        workload: &Workload,
        lines: &mut Vec<Line>,
    ) -> anyhow::Result<bool> {
        let (tables, repeats) = (workload.tables(None), self.repeats);
        let plain = runs::run(device, workload, &tables, repeats)?;
        let mut add = |library: String, run: Run| {
            let line = Line { workload: workload.name, library, rounds: workload.rounds, run };
            line.print(&plain);
            lines.push(line);
        };
        add("Tilewise".into(), plain);
        let mut is_as_good = true;
        if !self.alone {
            let cuda = device.adapter().is_some();
            let (library, runs) = peer::run(&self.python, workload, &tables, cuda, repeats.into())?;
            let theirs = Run::median(runs);
            is_as_good = plain.loss <= theirs.loss * LOSS_TOLERANCE;
            add(library, theirs);
        }
        if self.baseline {
            let portable = self.settings().baseline(true).build()?;
            let run = runs::run(&portable, workload, &tables, repeats)?;
            ensure!(run.loss == plain.loss, "the baseline gave another model");
            add("Tilewise, baseline".into(), run);
        }
        for &gradient_bits in &self.gradient_bits {
            let few =
                runs::run(device, &Workload { gradient_bits, ..*workload }, &tables, repeats)?;
            add(format!("Tilewise, {gradient_bits} bits"), few);
        }
        if self.profile {
            profile::kernels(self.settings(), workload, &tables[0])?;
        }
        if self.per_row {
            profile::rows(device, workload, &tables[0])?;
        }
        drop(tables);
        for flaw in Flaw::ALL.into_iter().filter(|_| self.awkward) {
            let run = runs::run(device, workload, &workload.tables(Some(flaw)), repeats)?;
            add(format!("Tilewise, {}", flaw.name()), run);
        }
        Ok(is_as_good)
    }
}

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let find = |name: &String| {
        WORKLOADS
            .into_iter()
            .find(|it| it.name == name)
            .with_context(|| format!("no workload {name:?}"))
    };
    let named = options.workloads.iter().map(find).collect::<anyhow::Result<Vec<_>>>()?;
    let (device, opening) = timed(|| options.settings().build())?;
    let probe = WORKLOADS[0].table(1000, 0, None);
    let (_, first_job) = timed(|| WORKLOADS[0].booster().rounds(1).fit(&device, &probe.ingest()?))?;
    let threads = rayon::current_num_threads();
    println!("{device}, {threads} host threads");
    println!(
        "cold start: {opening:.2} s to open the device, {first_job:.2} s for a first tiny job"
    );
    println!("\n{}", runs::HEADER);

    let (mut lines, mut worse) = (Vec::new(), Vec::new());
    for workload in if named.is_empty() { WORKLOADS.into() } else { named } {
        let rounds = options.rounds.unwrap_or(workload.rounds);
        let workload = Workload { rounds, rows: options.rows.unwrap_or(workload.rows), ..workload };
        if !options.measure(&device, &workload, &mut lines)? {
            worse.push(workload.name);
        }
        if let Some(path) = &options.results {
            let results = json!({"device": device.to_string(), "threads": threads, "lines": lines});
            std::fs::write(path, format!("{results:#}\n"))?;
        }
    }
    ensure!(worse.is_empty(), "the test loss is over 1% above XGBoost's on {worse:?}");
    Ok(())
}
