//! Group-by and join from host to host, beside DuckDB on the very same arrays.

use std::process::{Command, Stdio};

use anyhow::{Context, ensure};
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::json;
use tilewise::hash::JoinKind;
use tilewise::hash::arrays::{self, GroupBy, Sum};

use crate::keys::{self, Skew};
use crate::{Bench, REPEATS, groups};

const SCRIPT: &str = include_str!("../peers/run_duckdb.py");

#[derive(Deserialize)]
struct Answer {
    version: String,
    seconds: f64,
    rows: u64,
}

/// Runs `query` of `benches/peers/run_duckdb.py` on two arrays, and prints it beside our own run.
fn compare(
    python: &str,
    name: &str,
    query: &str,
    arrays: [&[u8]; 2],
    ours: (f64, u64),
) -> anyhow::Result<()> {
    let folder = tempfile::tempdir()?;
    for (file, bytes) in ["first", "second"].into_iter().zip(arrays) {
        std::fs::write(folder.path().join(file), bytes)?;
    }
    let job = json!({"folder": folder.path(), "query": query, "repeats": REPEATS}).to_string();
    let output = Command::new(python).args(["-c", SCRIPT, &job]).stderr(Stdio::inherit()).output();
    let output = output.with_context(|| format!("cannot run {python}"))?;
    ensure!(output.status.success(), "DuckDB failed");
    let Answer { version, seconds, rows } = serde_json::from_slice(&output.stdout)?;
    ensure!(rows == ours.1, "{name}: DuckDB has {rows} rows, and we have {}", ours.1);
    println!(
        "{name:32} {rows:>9} rows {:7.0} ms   DuckDB {version} {:7.0} ms {:6.2}x",
        ours.0 * 1e3,
        seconds * 1e3,
        seconds / ours.0
    );
    Ok(())
}

pub fn run(bench: &Bench, python: &str) -> anyhow::Result<()> {
    let (device, values) = (&bench.device, keys::normal(bench.rows));
    println!("\nhost to host");
    for drawn_from in groups::cardinalities(bench.rows) {
        let keys = keys::draw(bench.rows, drawn_from, Skew::Even);
        let (seconds, (groups, sums)) =
            bench.time(|| GroupBy::new(&keys).unordered(true).run(device, Sum(&values)))?;
        groups::check((&keys, &values), (&groups, &sums))?;
        let (name, arrays) = (
            format!("group-by, {drawn_from} values"),
            [bytemuck::cast_slice(&keys), bytemuck::cast_slice(&values)],
        );
        compare(python, &name, "group", arrays, (seconds, groups.len() as u64))?;
    }

    let left = keys::draw(bench.rows, bench.rows, Skew::Even);
    // Sorted, so that their order says nothing about the left rows'.
    let mut right = arrays::distinct(device, &left)?;
    right.par_sort_unstable();
    let (seconds, (lefts, rights)) = bench.time(|| {
        let pairs = arrays::join(device, &left, &right, JoinKind::Inner)?;
        pairs.slice(0..pairs.len())
    })?;
    let key =
        |keys: &[i64], row: u64| usize::try_from(row).ok().and_then(|row| keys.get(row).copied());
    let is_right =
        |(at, (&l, &r)): (usize, (&u64, &u64))| l == at as u64 && key(&left, l) == key(&right, r);
    ensure!(lefts.par_iter().zip(&rights).enumerate().all(is_right), "a pair's keys differ");
    let name = format!("inner join with {} keys", right.len());
    compare(
        python,
        &name,
        "join",
        [&left, &right].map(|it| bytemuck::cast_slice(it)),
        (seconds, lefts.len() as u64),
    )
}
