//! Whole jobs, from a host array to a model and its predictions, beside XGBoost.
//!
//! Each side warms up once and then runs several times; the table gives the run of median time.

mod peer;
mod synthetic;

use std::time::Instant;

use anyhow::{Context, ensure};
use clap::Parser;
use serde::Deserialize;
use tilewise::{Booster, Dataset, Device, DeviceBuilder, DeviceChoice};

use synthetic::{TEST_ROWS, Table, WORKLOADS, Workload};

/// A ratio of times counts only if the test losses are this close.
const LOSS_TOLERANCE: f64 = 1.01;

/// The rows that a profile predicts one by one, and explains.
const EXPLAINED_ROWS: usize = 100_000;

#[derive(Parser)]
struct Options {
    /// small, tall, wide, classes or deep [default: all]
    workloads: Vec<String>,
    /// XGBoost runs on CUDA, or on the CPU if Tilewise does
    #[arg(long, default_value = "auto")]
    device: DeviceChoice,
    #[arg(long)]
    memory: Option<bytesize::ByteSize>,
    /// Use WebGPU's default limits
    #[arg(long)]
    baseline: bool,
    /// Leave XGBoost out
    #[arg(long)]
    alone: bool,
    /// Also print the time in each kernel, from a run of its own
    #[arg(long)]
    profile: bool,
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    repeats: u8,
    /// In place of each workload's own rounds
    #[arg(long)]
    rounds: Option<u32>,
    /// Also run Tilewise with gradients of so many bits
    #[arg(long, value_delimiter = ',')]
    gradient_bits: Vec<u32>,
    /// A Python that has xgboost
    #[arg(long, default_value = "python3")]
    python: String,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// Times are in seconds.
#[derive(Clone, Copy, Deserialize)]
struct Run {
    ingest: f64,
    train: f64,
    predict: f64,
    loss: f64,
}

impl Run {
    fn total(&self) -> f64 {
        self.ingest + self.train
    }

    fn median(mut runs: Vec<Self>) -> Self {
        runs.sort_by(|a, b| a.total().total_cmp(&b.total()));
        let mut predictions: Vec<_> = runs.iter().map(|run| run.predict).collect();
        predictions.sort_by(f64::total_cmp);
        Self { predict: predictions[runs.len() / 2], ..runs[runs.len() / 2] }
    }

    fn print(&self, workload: &Workload, library: &str, ratios: [String; 2]) {
        let (name, round) = (workload.name, self.train / f64::from(workload.rounds) * 1e3);
        let Self { ingest, predict, loss, .. } = self;
        let (total, [to_model, to_predictions]) = (self.total(), ratios);
        println!(
            "| {name} | {library} | {ingest:.3} s | {round:.2} ms | {total:.3} s | {to_model} \
             | {predict:.3} s | {to_predictions} | {loss:.4} |"
        );
    }
}

fn timed<T>(work: impl FnOnce() -> tilewise::Result<T>) -> tilewise::Result<(T, f64)> {
    let start = Instant::now();
    Ok((work()?, start.elapsed().as_secs_f64()))
}

fn booster(workload: &Workload) -> Booster {
    Booster::new(workload.objective)
        .depth(workload.depth)
        .rounds(workload.rounds)
        .learning_rate(0.1)
        .l2(1.0)
        .gradient_bits(workload.gradient_bits)
}

fn run(
    device: &Device,
    workload: &Workload,
    [train, test]: [&Table; 2],
    repeats: u8,
) -> anyhow::Result<Run> {
    let ingest = || Dataset::from_arrays(train.x.view(), train.y.view());
    booster(workload).rounds(2).fit(device, &ingest()?)?.predict(device, test.x.view())?;
    let (mut runs, mut first_model) = (Vec::new(), None);
    for _ in 0..repeats {
        let (data, ingest) = timed(ingest)?;
        let (model, train_time) = timed(|| booster(workload).fit(device, &data))?;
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

fn profile(settings: DeviceBuilder, workload: &Workload, train: &Table) -> anyhow::Result<String> {
    let device = settings.time_kernels(true).build()?;
    let data = Dataset::from_arrays(train.x.view(), train.y.view())?;
    let model = booster(workload).fit(&device, &data)?;
    let kernels = device.take_kernel_times().into_iter().map(|kernel| {
        let micros = kernel.time.as_secs_f64() * 1e6 / f64::from(workload.rounds);
        format!("{} {micros:.0}", kernel.name.trim_start_matches("boost/"))
    });
    let (kernels, peak) =
        (kernels.collect::<Vec<_>>().join(", "), bytesize::ByteSize(device.peak_bytes()));
    let some = train.x.slice(tilewise::ndarray::s![..EXPLAINED_ROWS, ..]);
    let rows = || some.rows().into_iter().flat_map(|row| row.to_slice());
    let (_, one_by_one) = timed(|| rows().try_for_each(|row| model.predict_row(row).map(drop)))?;
    let (_, explaining) = timed(|| model.shap_values(&device, some))?;
    let [single, shap] =
        [one_by_one, explaining].map(|seconds| seconds * 1e6 / EXPLAINED_ROWS as f64);
    Ok(format!(
        "{}: peak {peak}; µs a round: {kernels}\n  µs a row: predict_row {single:.1}, shap_values {shap:.1}",
        workload.name
    ))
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
    let mut settings = Device::builder().choose(options.device.clone()).baseline(options.baseline);
    if let Some(memory) = options.memory {
        settings = settings.memory(memory.as_u64());
    }
    let (device, opening) = timed(|| settings.clone().build())?;
    let probe = WORKLOADS[0].table(1000, 0);
    let (_, first_job) = timed(|| {
        booster(&WORKLOADS[0])
            .rounds(1)
            .fit(&device, &Dataset::from_arrays(probe.x.view(), probe.y.view())?)
    })?;
    println!("{device}, {} host threads", rayon::current_num_threads());
    println!(
        "cold start: {opening:.2} s to open the device, {first_job:.2} s for a first tiny job\n"
    );
    println!(
        "| workload | library | ingest | a round | array to model | speed-up | predict | speed-up | test loss |"
    );
    println!("|---|---|---|---|---|---|---|---|---|");

    let (mut profiles, mut worse) = (Vec::new(), Vec::new());
    for workload in if named.is_empty() { WORKLOADS.into() } else { named } {
        let workload = Workload { rounds: options.rounds.unwrap_or(workload.rounds), ..workload };
        let tables = [&workload.table(workload.rows, 1), &workload.table(TEST_ROWS, 2)];
        let ours = run(&device, &workload, tables, options.repeats)?;
        if options.alone {
            ours.print(&workload, "Tilewise", Default::default());
        } else {
            let cuda = device.adapter().is_some();
            let (library, runs) =
                peer::run(&options.python, &workload, tables, cuda, options.repeats.into())?;
            let theirs = Run::median(runs);
            let ratios = [theirs.total() / ours.total(), theirs.predict / ours.predict];
            ours.print(&workload, "Tilewise", ratios.map(|ratio| format!("{ratio:.1}×")));
            theirs.print(&workload, &library, Default::default());
            worse.extend((ours.loss > theirs.loss * LOSS_TOLERANCE).then_some(workload.name));
        }
        if options.profile {
            profiles.push(profile(settings.clone(), &workload, tables[0])?);
        }
        for &gradient_bits in &options.gradient_bits {
            let workload = Workload { gradient_bits, ..workload };
            let few = run(&device, &workload, tables, options.repeats)?;
            few.print(&workload, &format!("Tilewise, {gradient_bits} bits"), Default::default());
            if options.profile {
                profiles.push(profile(settings.clone(), &workload, tables[0])?);
            }
        }
    }
    profiles.iter().for_each(|profile| println!("\n{profile}"));
    ensure!(worse.is_empty(), "the test loss is over 1% above XGBoost's on {worse:?}");
    Ok(())
}
