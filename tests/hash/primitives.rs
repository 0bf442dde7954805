//! Scan and radix partition on a GPU, at the edges of their blocks.

use rand::Rng;
use tilewise::internals;

use super::sorted;
use crate::harness::{Setup, tests};
use crate::tables::random;

tests! {
    on &[Setup::Tuned, Setup::Baseline] => [scan_sums_what_comes_before, partition_groups_rows_and_can_be_undone];
}

fn scan_sums_what_comes_before(setup: Setup) {
    let mut random = random(1);
    for len in [1, 2, 2047, 2048, 2049, 2048 * 2048, 2048 * 2048 + 1] {
        let values: Vec<u32> = (0..len).map(|_| random.random_range(0..1000)).collect();
        let mut expected = vec![0];
        values.iter().for_each(|value| expected.push(expected[expected.len() - 1] + value));
        assert!(internals::scan(setup.device(), &values).unwrap() == expected, "{len} values");
    }
}

fn partition_groups_rows_and_can_be_undone(setup: Setup) {
    let mut random = random(2);
    for (len, values) in [(1, 9), (2047, 1), (2049, 500), (4096, 500), (4097, 9), (30_000, 1 << 40)]
    {
        let keys: Vec<u64> = (0..len).map(|_| random.random_range(0..values)).collect();
        let parts = internals::partition(setup.device(), &keys).unwrap();
        assert_eq!(parts.back, keys);
        assert!(sorted(parts.rows.clone()).into_iter().eq(0..len));
        assert!(parts.rows.iter().map(|&row| keys[row as usize]).eq(parts.keys.iter().copied()));
        let mut homes = std::collections::HashMap::new();
        for (part, ends) in parts.bounds.windows(2).enumerate() {
            let keys = &parts.keys[ends[0] as usize..ends[1] as usize];
            assert!(keys.iter().all(|key| *homes.entry(key).or_insert(part) == part));
            assert!(
                values < 1000 || (50..200).contains(&keys.len()),
                "{} keys in a part",
                keys.len()
            );
        }
    }
}
