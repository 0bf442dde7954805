//! Reads a CSV file of 1 GB into memory, beside Polars. Their rows and a column's sum must agree.

use std::fmt::Write as _;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, ensure};
use clap::{Parser, ValueEnum};
use rand::prelude::*;
use rand_distr::StandardNormal;
use rayon::prelude::*;
use serde::Deserialize;
use tilewise::TableFile;
use tilewise::arrow_array::cast::AsArray;
use tilewise::arrow_array::types::Float64Type;

const SCRIPT: &str = include_str!("peers/run_polars.py");
const REPEATS: usize = 3;
const PIECE_ROWS: u64 = 10_000;

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Shape {
    /// Integers, decimals, words, dates and quoted text
    Mixed,
    /// Twenty columns of floats
    Floats,
}

#[derive(Parser)]
struct Options {
    #[arg(default_values = ["mixed", "floats"])]
    shapes: Vec<Shape>,
    #[arg(long, default_value = "1GB")]
    size: bytesize::ByteSize,
    /// A Python that has polars
    #[arg(long, default_value = "python3")]
    python: String,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Deserialize)]
struct Answer {
    version: String,
    seconds: f64,
    rows: u64,
    sum: f64,
}

impl Shape {
    fn header(self) -> String {
        match self {
            Self::Mixed => "price,id,units,weight,city,day,note\n".into(),
            Self::Floats => (1..20).fold("price".into(), |all, it| format!("{all},x{it}")) + "\n",
        }
    }

    fn piece(self, number: u64) -> Result<String, std::fmt::Error> {
        let (mut random, mut text) = (SmallRng::seed_from_u64(number), String::new());
        for id in number * PIECE_ROWS..(number + 1) * PIECE_ROWS {
            write!(text, "{:.2}", random.random_range(0.0..900.0))?;
            if let Self::Floats = self {
                (1..20).try_for_each(|_| {
                    write!(text, ",{}", random.sample::<f32, _>(StandardNormal))
                })?;
            } else {
                let [units, month, day] = [500, 12, 28].map(|most| random.random_range(1..=most));
                let city = ["Oslo", "Lima", "São Paulo", "Pune", ""][random.random_range(0..5)];
                write!(
                    text,
                    ",{id},{units},{},{city},2025-{month:02}-{day:02}",
                    random.random::<f64>()
                )?;
                write!(text, ",\"parcel {}, left at the door\"", random.random::<u16>())?;
            }
            text.push('\n');
        }
        Ok(text)
    }

    fn write(self, bytes: u64, out: &mut impl Write) -> anyhow::Result<()> {
        out.write_all(self.header().as_bytes())?;
        let pieces: Vec<_> = (0..bytes.div_ceil(self.piece(0)?.len() as u64)).collect();
        for numbers in pieces.chunks(64) {
            for text in numbers.par_iter().map(|&it| self.piece(it)).collect::<Vec<_>>() {
                out.write_all(text?.as_bytes())?;
            }
        }
        Ok(())
    }
}

/// The seconds until the types are known and until all is read, the rows, and the sum of the prices.
fn read(path: &Path) -> tilewise::Result<([f64; 2], u64, f64)> {
    let started = Instant::now();
    let file = TableFile::open(path)?;
    let scanned = started.elapsed().as_secs_f64();
    let wanted = vec![true; file.schema().fields().len()];
    let batches = file.exact_batches(&wanted)?.collect::<Result<Vec<_>, _>>()?;
    let times = [scanned, started.elapsed().as_secs_f64()];
    let prices = batches.iter().flat_map(|it| it.column(0).as_primitive::<Float64Type>().values());
    Ok((times, prices.clone().count() as u64, prices.sum()))
}

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    println!("{} threads", rayon::current_num_threads());
    for &shape in &options.shapes {
        let mut file = tempfile::NamedTempFile::new()?;
        shape.write(options.size.as_u64(), &mut file)?;
        file.as_file().sync_all()?;
        let mut runs = (0..=REPEATS).map(|_| read(file.path())).collect::<Result<Vec<_>, _>>()?;
        runs[1..].sort_by(|a, b| a.0[1].total_cmp(&b.0[1]));
        let ([scanned, ours], rows, sum) = runs[1 + REPEATS / 2];

        let mut python = Command::new(&options.python);
        python
            .args(["-c", SCRIPT])
            .arg(file.path())
            .arg(REPEATS.to_string())
            .stderr(Stdio::inherit());
        let output = python.output().with_context(|| format!("cannot run {}", options.python))?;
        ensure!(output.status.success(), "Polars failed");
        let theirs: Answer = serde_json::from_slice(&output.stdout)?;
        ensure!(theirs.rows == rows && (theirs.sum / sum - 1.0).abs() < 1e-9, "the tables differ");
        println!(
            "{shape:?}, {rows} rows: {ours:.3} s, {scanned:.3} s of it for the types; Polars {} {:.3} s; {:.2}x",
            theirs.version,
            theirs.seconds,
            theirs.seconds / ours
        );
    }
    Ok(())
}
