//! Sets and maps of distinct keys at a load factor of 0.5, with the keys on the device.

use anyhow::ensure;
use tilewise::device::{DeviceArray, Element};
use tilewise::{HashMap, HashSet};

use crate::Bench;
use crate::keys::{checksum, generate, scramble, scramble_32};

pub fn run(bench: &Bench) -> anyhow::Result<()> {
    println!("\nG keys/s");
    set(bench, "u32 set", &generate(bench.rows, scramble_32))?;
    set(bench, "u64 set", &generate(bench.rows, scramble))?;
    set(bench, "u64 set, consecutive keys", &generate(bench.rows, |row| row))?;
    set(bench, "u64 set, multiples of 2^32", &generate(bench.rows, |row| row << 32))?;
    map(bench)
}

fn rate(bench: &Bench, seconds: f64) -> String {
    format!("{:.2}", bench.rows as f64 / seconds / 1e9)
}

fn set<K: Element + Into<u64>>(bench: &Bench, name: &str, keys: &[K]) -> anyhow::Result<()> {
    let on_device = DeviceArray::from_slice(&bench.device, keys)?;
    let mut set = HashSet::<K>::with_capacity(&bench.device, bench.rows)?;
    let (insert, new) = bench.time_with(&mut set, HashSet::clear, |set| set.insert(&on_device))?;
    ensure!(new == bench.rows, "{name}: {new} keys were new");
    let (contains, found) = bench.time(|| set.contains(&on_device))?;
    ensure!(found.to_vec()?.iter().all(|&found| found == 1), "{name}: a key was not found");
    let (retrieve, all) = bench.time(|| set.retrieve_on_device())?;
    ensure!(
        all.len() == new && checksum(&all.to_vec()?) == checksum(keys),
        "{name}: other keys came back"
    );
    let [insert, contains, retrieve] =
        [insert, contains, retrieve].map(|seconds| rate(bench, seconds));
    println!("{name:28} insert {insert:>6}   contains {contains:>6}   retrieve_all {retrieve:>6}");
    Ok(())
}

fn map(bench: &Bench) -> anyhow::Result<()> {
    let (device, rows) = (&bench.device, generate(bench.rows, |row| row));
    let keys = DeviceArray::from_slice(device, &generate(bench.rows, scramble))?;
    let values = DeviceArray::from_slice(device, &rows)?;
    let mut map = HashMap::<u64, u64>::with_capacity(device, bench.rows)?;
    let (insert, _) =
        bench.time_with(&mut map, HashMap::clear, |map| map.insert(&keys, &values))?;
    let (find, (found, _)) = bench.time(|| map.find(&keys))?;
    ensure!(map.len() == bench.rows && found.to_vec()? == rows, "the map gave other values");
    println!("{:28} insert {:>6}   find {:>10}", "u64 map", rate(bench, insert), rate(bench, find));

    let half = bench.rows / 2;
    let twice = DeviceArray::from_slice(device, &generate(bench.rows, |row| scramble(row % half)))?;
    let (insert, _) =
        bench.time_with(&mut map, HashMap::clear, |map| map.insert(&twice, &values))?;
    ensure!(
        map.find(&twice)?.0.to_vec()? == generate(bench.rows, |row| row % half),
        "a later row won"
    );
    println!("{:28} insert {:>6}", "u64 map, each key twice", rate(bench, insert));
    Ok(())
}
