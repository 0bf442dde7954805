//! Sets with more than 2^31 and more than 2^32 slots, filled from the host and read back.

use std::time::Instant;

use anyhow::ensure;
use tilewise::HashSet;

use crate::Bench;
use crate::keys::{checksum, generate, scramble};

pub fn run(bench: &Bench) -> anyhow::Result<()> {
    println!("\nbig tables of u64 at a load factor of 0.5, from the host and back");
    for batches in [12, 30] {
        let (keys, mut expected, mut seconds) = (batches * bench.rows, 0_u64, 0.0);
        let mut set = HashSet::<u64>::with_capacity(&bench.device, keys)?;
        for batch in 0..batches {
            let batch = generate(bench.rows, |row| scramble(batch * bench.rows + row));
            expected = expected.wrapping_add(checksum(&batch));
            let start = Instant::now();
            set.insert(&batch)?;
            seconds += start.elapsed().as_secs_f64();
        }
        let start = Instant::now();
        let all = set.retrieve_all()?;
        let retrieval = start.elapsed().as_secs_f64();
        ensure!(set.len() == keys && all.len() as u64 == keys, "{} keys came back", all.len());
        ensure!(checksum(&all) == expected, "other keys came back");
        let bytes = bytesize::ByteSize(bench.device.bytes_in_use());
        println!(
            "{keys} keys in {bytes}: insert {seconds:.2} s, retrieve_all {retrieval:.2} s; \
             length and checksum are exact"
        );
    }
    Ok(())
}
