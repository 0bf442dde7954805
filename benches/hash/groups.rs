//! The sum of an f32 for each i64 key, with the order of the groups waived.

use anyhow::ensure;
use rayon::prelude::*;
use tilewise::device::DeviceArray;
use tilewise::hash::arrays::{GroupBy, Sum};

use crate::Bench;
use crate::keys::{self, Skew, scramble};

/// The values that keys are drawn from, at 100 million rows.
pub fn cardinalities(rows: u64) -> [u64; 3] {
    [100, rows / 100, rows]
}

/// Compares the sum of all values, each weighted by its key, before and after grouping.
pub fn check(rows: (&[i64], &[f32]), groups: (&[i64], &[f64])) -> anyhow::Result<()> {
    fn total<T: Copy + Into<f64> + Sync>((keys, values): (&[i64], &[T])) -> f64 {
        let weight = |key: i64| (scramble(key.cast_unsigned()) >> 56) as f64;
        keys.par_iter().zip(values).map(|(&key, &value)| weight(key) * value.into()).sum()
    }
    let (expected, found) = (total(rows), total(groups));
    ensure!((expected - found).abs() < 1e-3, "the weighted sum is {found}, and not {expected}");
    let mut sorted = groups.0.to_vec();
    sorted.par_sort_unstable();
    ensure!(sorted.par_windows(2).all(|pair| pair[0] != pair[1]), "a key has two groups");
    Ok(())
}

/// Milliseconds, and the number of groups.
fn time(
    bench: &Bench,
    keys: &[i64],
    values: (&[f32], &DeviceArray<f32>),
) -> anyhow::Result<(f64, u64)> {
    let on_device = DeviceArray::from_slice(&bench.device, keys)?;
    let group_by = GroupBy::new(&on_device).unordered(true);
    let (seconds, (groups, sums)) = bench.time(|| group_by.run(&bench.device, Sum(values.1)))?;
    check((keys, values.0), (&groups.to_vec()?, &sums.to_vec()?))?;
    Ok((seconds * 1e3, groups.len()))
}

pub fn on_device(bench: &Bench) -> anyhow::Result<()> {
    let values = keys::normal(bench.rows);
    let values = (&values[..], &DeviceArray::from_slice(&bench.device, &values)?);
    println!("\ngroup-by with the data on the device");
    for drawn_from in cardinalities(bench.rows) {
        for skew in [Skew::Even, Skew::Zipf, Skew::Half, Skew::Strided] {
            let (ms, groups) = time(bench, &keys::draw(bench.rows, drawn_from, skew), values)?;
            println!(
                "{drawn_from:>10} values  {:8} {groups:>9} groups {ms:8.2} ms",
                format!("{skew:?}")
            );
        }
    }
    Ok(())
}

pub fn steps(bench: &Bench) -> anyhow::Result<()> {
    let values = keys::normal(bench.rows);
    let values = (&values[..], &DeviceArray::from_slice(&bench.device, &values)?);
    println!("\ngroup-by as the groups double");
    let mut before = None;
    let powers = (7..=bench.rows.ilog2()).flat_map(|power| [1 << power, (1 << power) + 1]);
    for drawn_from in powers {
        let (ms, _) = time(bench, &keys::draw(bench.rows, drawn_from, Skew::Even), values)?;
        println!(
            "{drawn_from:>10} values {ms:8.2} ms   step {:.2}",
            ms / before.replace(ms).unwrap_or(ms)
        );
    }
    Ok(())
}
