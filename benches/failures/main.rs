//! Five jobs that CUDA libraries failed on, each run and checked. `docs/failures.md` tells of them.

mod runs;

use anyhow::{Context, ensure};
use clap::Parser;
use tilewise::Device;
use tilewise::device::DeviceChoice;

use runs::{Bench, RUNS};

#[derive(Parser)]
struct Options {
    /// deep-mae, wide-table, low-bit, components or big-table [default: all]
    runs: Vec<String>,
    /// Scale the data, the budgets and the device's limits down, so that any machine can run them
    #[arg(long)]
    small: bool,
    #[arg(long, default_value = "auto")]
    device: DeviceChoice,
    /// Only hold all of the card but so much, until standard input ends
    #[arg(long, hide = true)]
    leave_free: Option<u64>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let settings = Device::builder().choose(options.device);
    if let Some(bytes) = options.leave_free {
        return runs::card::hold_all_but(&settings.build()?, bytes);
    }
    let find = |name: &String| {
        RUNS.into_iter().find(|it| it.0 == name).with_context(|| format!("no run is called {name}"))
    };
    let named = options.runs.iter().map(find).collect::<anyhow::Result<Vec<_>>>()?;
    println!("{}, {} host threads", settings.clone().build()?, rayon::current_num_threads());
    let (bench, mut failed) = (Bench { settings, is_small: options.small }, Vec::new());
    for (name, run) in if named.is_empty() { RUNS.into() } else { named } {
        println!("\n{name}");
        if let Err(error) = run(&bench) {
            println!("  FAILED: {error:#}");
            failed.push(name);
        }
    }
    ensure!(failed.is_empty(), "these failed: {}", failed.join(", "));
    Ok(())
}
