//! The `tilewise` command.

mod cluster;
mod console;
mod devices;
mod distinct;
mod export;
mod group;
mod importances;
mod interrupt;
mod join;
mod neighbors;
mod output;
mod plot;
mod points;
mod predict;
mod tables;
mod train;

use std::path::Path;
use std::process::ExitCode;
use std::sync::Mutex;

use anyhow::bail;
use clap::{Args, Parser, Subcommand};
use tilewise::{Device, DeviceChoice, Error};

use console::Console;

/// Gradient boosting, group-by, join and clustering on any GPU, inside a memory budget.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Call {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

const EXAMPLES: &str = "\
Examples:
  tilewise devices
  tilewise train sales.csv --target price --model model.json --rounds 500 --depth 8
  tilewise predict model.json new.csv --output predictions.csv
  tilewise export model.json --format xgboost --output xgboost.json
  tilewise group sales.csv --by shop,month --agg count,sum:price
  tilewise join sales.parquet shops.csv --on shop --how left --output joined.parquet
  tilewise cluster points.npy --min-cluster-size 50 --plot clusters.png";

#[derive(Subcommand)]
enum Command {
    /// List the GPUs, and say why one that is present cannot be used
    Devices,
    /// Train a model on a CSV, Parquet or LIBSVM file, or on a folder of them
    Train(Box<train::Train>),
    /// Predict each row of a CSV, Parquet or LIBSVM file, or explain its prediction
    Predict(predict::Predict),
    /// Write a model in another library's format
    Export(export::Export),
    /// List how much a model uses each feature
    Importances(importances::Importances),
    /// Aggregate the rows of a CSV or Parquet file by some columns
    Group(group::Group),
    /// Join two CSV or Parquet files on equal keys
    Join(join::Join),
    /// Keep the first of the rows that are alike in a CSV or Parquet file
    Distinct(distinct::Distinct),
    /// Find the exact nearest neighbours of each row of a CSV, Parquet or NPY file
    Neighbors(neighbors::Neighbors),
    /// Cluster the rows of a CSV, Parquet or NPY file with HDBSCAN
    Cluster(cluster::Cluster),
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
struct Common {
    /// auto (a hardware GPU, else the CPU), cpu, gpu (also a software one), or part of a name
    #[arg(long, global = true, default_value = "auto")]
    device: DeviceChoice,
    /// The device's memory budget, such as 512MiB or 2GB
    #[arg(long, global = true, value_name = "SIZE")]
    memory: Option<bytesize::ByteSize>,
    /// Host threads [default: all cores]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<usize>,
    /// Print one JSON object on standard output in place of the summary
    #[arg(long, global = true)]
    json: bool,
    /// Print no progress, notes or summary
    #[arg(long, global = true)]
    quiet: bool,
}

impl Common {
    fn open_device(&self) -> tilewise::Result<Device> {
        let mut builder = Device::builder().choose(self.device.clone());
        if let Some(memory) = self.memory {
            builder = builder.memory(memory.as_u64());
        }
        if let Some(threads) = self.threads {
            builder = builder.threads(threads);
        }
        builder.build()
    }
}

/// A call that cannot be right, whatever the files hold.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct WrongCall(String);

/// Refuses, before any work, an output that cannot be written or would replace an input.
fn check_output(output: &Path, inputs: &[&Path]) -> anyhow::Result<()> {
    let resolved = output.canonicalize().ok().filter(|path| path.is_file());
    if resolved.is_some() && inputs.iter().any(|input| input.canonicalize().ok() == resolved) {
        bail!(WrongCall(format!("{} is an input, and would be overwritten", output.display())));
    }
    if output.is_dir() {
        bail!("{} is a folder", output.display());
    }
    match output.parent() {
        Some(folder) if !folder.as_os_str().is_empty() && !folder.is_dir() => {
            bail!("cannot write {}: there is no folder {}", output.display(), folder.display())
        }
        _ => Ok(()),
    }
}

/// On a machine with no desktop, a Mesa layer that only reorders adapters prints a line starting
/// with "error:" whenever Vulkan starts. This turns that layer off there.
fn silence_mesa() {
    let is_unset = |name| std::env::var_os(name).is_none();
    if cfg!(target_os = "linux")
        && ["XDG_RUNTIME_DIR", "MESA_VK_DEVICE_SELECT"].map(is_unset) == [true; 2]
    {
        // SAFETY: `main` does this first, so there is no other thread.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
}

/// The Parquet reader panics on some damaged files, and the library makes an error of that. So a
/// panic is told only if it comes all the way up.
fn main() -> ExitCode {
    static PANIC: Mutex<String> = Mutex::new(String::new());
    silence_mesa();
    std::panic::set_hook(Box::new(|panic| {
        _ = PANIC.lock().map(|mut last| *last = panic.to_string())
    }));
    std::panic::catch_unwind(run).unwrap_or_else(|_| {
        eprintln!(
            "error: a bug in tilewise: {}",
            PANIC.lock().map(|last| last.clone()).unwrap_or_default()
        );
        ExitCode::from(101)
    })
}

fn run() -> ExitCode {
    let Call { command, common } = Call::parse();
    interrupt::listen();
    let console = Console::new(common.quiet, common.json);
    let result = match command {
        Command::Devices => devices::run(&common, &console),
        Command::Train(train) => train.run(&common, &console),
        Command::Predict(predict) => predict.run(&common, &console),
        Command::Export(export) => export.run(&console),
        Command::Importances(importances) => importances.run(&common, &console),
        Command::Group(group) => group.run(&common, &console),
        Command::Join(join) => join.run(&common, &console),
        Command::Distinct(distinct) => distinct.run(&common, &console),
        Command::Neighbors(neighbors) => neighbors.run(&common, &console),
        Command::Cluster(cluster) => cluster.run(&common, &console),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    // The reader of our output has all it wants.
    if error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
    {
        return ExitCode::SUCCESS;
    }
    if interrupt::has_come() {
        console.error(&format!("{error:#}"), None);
        return ExitCode::from(interrupt::STATUS);
    }
    let ours = error.downcast_ref::<Error>();
    let help = match ours {
        Some(Error::NotNumeric { name, .. }) => {
            Some(format!("leave it out with --ignore {name:?}"))
        }
        ours => ours.and_then(Error::help),
    };
    console.error(&format!("{error:#}"), help);
    let wrong_call = error.is::<WrongCall>() || matches!(ours, Some(Error::Parameter { .. }));
    ExitCode::from(if wrong_call { 2 } else { 1 })
}
