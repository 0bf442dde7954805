//! The `tilewise` command.

mod check;
mod cluster;
mod console;
mod destinations;
mod devices;
mod distinct;
mod embed;
mod examples;
mod export;
mod group;
mod importances;
mod interrupt;
mod join;
mod kept;
mod meter;
mod neighbors;
mod output;
mod plot;
mod points;
mod predict;
mod report;
mod spilling;
mod tables;
mod terminal;
mod train;

use std::io::Write;
use std::process::ExitCode;
use std::sync::Mutex;

use clap::{Args, CommandFactory, Parser, Subcommand};
use tilewise::device::{DeviceBuilder, DeviceChoice};
use tilewise::{Device, Error};

use console::Console;
use destinations::{check_distinct, check_output};

/// Gradient boosting, group-by, join and clustering on any GPU, inside a memory budget.
#[derive(Parser)]
#[command(version, after_help = examples::ALL)]
struct Call {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    common: Common,
}

#[derive(Subcommand)]
enum Command {
    /// List the GPUs, and say why one that is present cannot be used
    #[command(after_help = examples::DEVICES)]
    Devices,
    /// Try a device on known answers, and print a report
    #[command(after_help = examples::CHECK)]
    Check,
    /// Train a model on a table
    #[command(after_help = examples::TRAIN)]
    Train(Box<train::Train>),
    /// Predict each row of a table, or explain its prediction
    #[command(after_help = examples::PREDICT)]
    Predict(predict::Predict),
    /// Write a model in another library's format
    #[command(after_help = examples::EXPORT)]
    Export(export::Export),
    /// List how much a model uses each feature
    #[command(after_help = examples::IMPORTANCES)]
    Importances(importances::Importances),
    /// Aggregate the rows of a table by some columns
    #[command(after_help = examples::GROUP)]
    Group(group::Group),
    /// Join two tables on equal keys
    #[command(after_help = examples::JOIN)]
    Join(join::Join),
    /// Keep the first of the rows that are alike in a table
    #[command(after_help = examples::DISTINCT)]
    Distinct(distinct::Distinct),
    /// Find the exact nearest neighbours of each row of a table
    #[command(after_help = examples::NEIGHBORS)]
    Neighbors(neighbors::Neighbors),
    /// Cluster the rows of a table with HDBSCAN
    #[command(after_help = examples::CLUSTER)]
    Cluster(Box<cluster::Cluster>),
    /// Map the rows of a table to few dimensions with UMAP
    #[command(after_help = examples::EMBED)]
    Embed(Box<embed::Embed>),
    /// Print a script that makes a shell complete these commands
    #[command(after_help = examples::COMPLETIONS)]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
struct Common {
    /// auto (a hardware GPU if the job repays it, else the CPU), cpu, gpu (also a software one), gpu:N, or part of a name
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
    /// Under `auto` a GPU is opened only by a job that repays it.
    fn open_device(&self) -> tilewise::Result<Device> {
        self.open(Device::builder())
    }

    fn open(&self, builder: DeviceBuilder) -> tilewise::Result<Device> {
        let mut builder = builder.choose(self.device.clone());
        if !self.quiet {
            builder = builder.before_check(|adapter| {
                _ = writeln!(std::io::stderr(), "note: checking {adapter} before its first use");
            });
        }
        if let Some(memory) = self.memory {
            builder = builder.memory(memory.as_u64());
        }
        if let Some(threads) = self.threads {
            builder = builder.threads(threads);
        }
        let device = builder.build_lazily()?;
        // Files are read and written on these.
        _ = rayon::ThreadPoolBuilder::new().num_threads(self.threads.unwrap_or(0)).build_global();
        Ok(device)
    }
}

/// Applies a setter of a builder if its flag was given.
fn given<B, T>(builder: B, flag: Option<T>, set: impl FnOnce(B, T) -> B) -> B {
    match flag {
        Some(value) => set(builder, value),
        None => builder,
    }
}

fn print_completions(shell: clap_complete::Shell) -> anyhow::Result<()> {
    // The generator panics if it cannot write.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Call::command(), "tilewise", &mut script);
    Ok(std::io::stdout().write_all(&script)?)
}

/// A call that cannot be right, whatever the files hold.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct WrongCall(String);

/// The readers of Parquet and Arrow panic on some damaged files, and the library makes an error of that. So a
/// panic is told only if it comes all the way up.
fn main() -> ExitCode {
    static PANIC: Mutex<String> = Mutex::new(String::new());
    std::panic::set_hook(Box::new(|panic| {
        _ = PANIC.lock().map(|mut last| *last = panic.to_string())
    }));
    std::panic::catch_unwind(run).unwrap_or_else(|_| {
        eprintln!(
            "error: a bug in tilewise: {}",
            PANIC.lock().map(|last| terminal::escaped(&last)).unwrap_or_default()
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
        Command::Check => check::run(&common, &console),
        Command::Train(train) => train.run(&common, &console),
        Command::Predict(predict) => predict.run(&common, &console),
        Command::Export(export) => export.run(&console),
        Command::Importances(importances) => importances.run(&common, &console),
        Command::Group(group) => group.run(&common, &console),
        Command::Join(join) => join.run(&common, &console),
        Command::Distinct(distinct) => distinct.run(&common, &console),
        Command::Neighbors(neighbors) => neighbors.run(&common, &console),
        Command::Cluster(cluster) => cluster.run(&common, &console),
        Command::Embed(embed) => embed.run(&common, &console),
        Command::Completions { shell } => print_completions(shell),
    };
    let Err(error) = result else { return ExitCode::SUCCESS };
    // The reader of our output has all it wants.
    let cause = match error.downcast_ref() {
        Some(Error::Io { path, cause, .. }) if path == "/dev/stdout" => Some(cause),
        _ => error.downcast_ref::<std::io::Error>(),
    };
    if cause.is_some_and(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe) {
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
