//! Sets with more than 2^31 and more than 2^32 slots, filled from the host and read back.

use anyhow::ensure;
use rayon::prelude::*;
use tilewise::HashSet;

use super::{Bench, scramble};

fn checksum(keys: &[u64]) -> u64 {
    keys.par_iter().map(|&key| scramble(key)).reduce(|| 0, u64::wrapping_add)
}

pub fn run(bench: &Bench) -> anyhow::Result<()> {
    let batch_keys: u32 = bench.size(100_000_000, 10_000);
    for batches in [12, 30] {
        let (len, mut expected) = (batches * u64::from(batch_keys), 0_u64);
        let fill_and_read = |device: &_| {
            let mut set = HashSet::<u64>::with_capacity(device, len)?;
            for batch in 0..batches {
                let keys = (0..batch_keys)
                    .into_par_iter()
                    .map(|row| scramble(batch << 32 | u64::from(row)));
                let keys: Vec<_> = keys.collect();
                expected = expected.wrapping_add(checksum(&keys));
                set.insert(&keys)?;
            }
            Ok((set.len(), set.retrieve_all()?))
        };
        let (counted, all) = bench.within(None, fill_and_read)?;
        ensure!(counted == len && all.len() as u64 == len, "{} of {len} keys came back", all.len());
        ensure!(checksum(&all) == expected, "other keys came back");
        println!("  {len} keys at a load of 0.5: length and checksum are exact");
    }
    Ok(())
}
