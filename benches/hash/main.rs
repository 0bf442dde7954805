//! Hash tables, group-by and join, beside DuckDB. Every result is checked in the run that times it.

mod groups;
mod keys;
mod peer;
mod tables;

use std::time::{Duration, Instant};

use clap::{Parser, ValueEnum};
use tilewise::Device;
use tilewise::device::DeviceChoice;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// Sets and maps, with the keys on the device
    Tables,
    /// Group-by with the data on the device, for even and for skewed keys
    Groups,
    /// The same for every power of two of groups
    Steps,
    /// Group-by and join from host to host, beside DuckDB
    Peer,
}

#[derive(Parser)]
struct Options {
    #[arg(default_values = ["tables", "groups", "steps", "peer"])]
    parts: Vec<Part>,
    #[arg(long, default_value = "auto")]
    device: DeviceChoice,
    #[arg(long)]
    memory: Option<bytesize::ByteSize>,
    /// Use WebGPU's default limits
    #[arg(long)]
    baseline: bool,
    /// The keys or rows in each case
    #[arg(long, default_value_t = 100_000_000, value_parser = clap::value_parser!(u32).range(1000..))]
    rows: u32,
    /// Also print the time in each kernel, which slows the whole a little
    #[arg(long)]
    profile: bool,
    /// A Python that has duckdb and numpy
    #[arg(long, default_value = "python3")]
    python: String,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// An idle GPU takes about this long to raise its clock.
const WARM_UP: Duration = Duration::from_millis(300);
const REPEATS: usize = 3;

struct Bench {
    device: Device,
    rows: u64,
}

impl Bench {
    /// The median of three runs in seconds, after a warm-up, and the last one's result. `reset`
    /// comes before each and is not timed.
    fn time_with<S, R>(
        &self,
        state: &mut S,
        reset: impl Fn(&mut S) -> tilewise::Result<()>,
        run: impl Fn(&mut S) -> tilewise::Result<R>,
    ) -> anyhow::Result<(f64, R)> {
        let mut once = || {
            reset(state)?;
            self.device.take_kernel_times();
            let start = Instant::now();
            run(state).map(|result| (start.elapsed().as_secs_f64(), result))
        };
        // The first run compiles the kernels.
        once()?;
        let start = Instant::now();
        while self.device.adapter().is_some() && start.elapsed() < WARM_UP {
            once()?;
        }
        let mut times = (1..REPEATS).map(|_| Ok(once()?.0)).collect::<anyhow::Result<Vec<_>>>()?;
        let (seconds, result) = once()?;
        times.push(seconds);
        times.sort_by(f64::total_cmp);
        let kernels = self.device.take_kernel_times();
        if !kernels.is_empty() {
            let kernels =
                kernels.iter().map(|it| format!("{} {:.2}", it.name, it.time.as_secs_f64() * 1e3));
            println!("    ms: {}", kernels.collect::<Vec<_>>().join(", "));
        }
        Ok((times[REPEATS / 2], result))
    }

    fn time<R>(&self, run: impl Fn() -> tilewise::Result<R>) -> anyhow::Result<(f64, R)> {
        self.time_with(&mut (), |()| Ok(()), |()| run())
    }
}

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let mut builder = Device::builder().choose(options.device).baseline(options.baseline);
    if let Some(memory) = options.memory {
        builder = builder.memory(memory.as_u64());
    }
    let bench =
        Bench { device: builder.time_kernels(options.profile).build()?, rows: options.rows.into() };
    println!("{}, {} rows", bench.device, bench.rows);
    for part in options.parts {
        match part {
            Part::Tables => tables::run(&bench)?,
            Part::Groups => groups::on_device(&bench)?,
            Part::Steps => groups::steps(&bench)?,
            Part::Peer => peer::run(&bench, &options.python)?,
        }
    }
    Ok(())
}
