//! Sizes past 2^32. They take a real GPU with 64 GB, and 64 GB of RAM, one at a time, so
//! `TILEWISE_LARGE` must ask.

use std::sync::Arc;

use rand::Rng;
use rayon::prelude::*;
use tilewise::arrow_array::{ArrayRef, Int8Array, RecordBatch};
use tilewise::device::DeviceArray;
use tilewise::hash::arrays::{self, Count, First, GroupBy, Last, Sum};
use tilewise::hash::{JoinKind, TableOptions};
use tilewise::internals::{self, trace_first_tree};
use tilewise::{Booster, Dataset, HashSet, Objective};

use crate::harness::{Setup, Suite};
use crate::tables::random;

pub fn register(suite: &mut Suite) {
    let ignored =
        std::env::var_os("TILEWISE_LARGE").is_none().then_some("TILEWISE_LARGE is not set");
    let tests: [(_, fn(Setup)); _] = [
        ("an_array_comes_back_whole", an_array_comes_back_whole),
        ("a_table_trains_alike_resident_and_streamed", a_table_trains_alike),
        ("a_set_holds_its_keys", a_set_holds_its_keys),
        ("rows_are_grouped_and_joined", rows_are_grouped_and_joined),
    ];
    for (name, test) in tests {
        suite.add_on(&[Setup::Tuned], &format!("large::{name}"), ignored, test);
    }
    suite.add("large::the_host_compacts_and_partitions", ignored, the_host_compacts_and_partitions);
}

fn an_array_comes_back_whole(setup: Setup) {
    // A period that is no power of two, so that an index that wraps at 2^32 reads something else.
    let values = Vec::from_iter(0..1_000_003_u32).repeat(4300);
    let array = DeviceArray::from_slice(setup.device(), &values).unwrap();
    assert!(array.len() > 1 << 32 && array.to_vec().unwrap() == values);
}

fn a_table_trains_alike(setup: Setup) {
    const COPIES: u8 = 72;
    let mut random = random(5);
    let columns = (0..65).map(|column| {
        // Column 0 is the target, and its mean is 0.
        let value = |row: usize| {
            if column == 0 { [-3, 3, 1, -1][row % 4] } else { random.random_range(0..100) }
        };
        (
            format!("c{column}"),
            Arc::new(Int8Array::from_iter_values((0..1_000_000).map(value))) as ArrayRef,
        )
    });
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let [once, copied] = [1, COPIES].map(|copies| {
        Dataset::builder(&vec![batch.clone(); copies.into()]).target("c0").build().unwrap()
    });
    assert!(copied.rows() * 64 > 1 << 32);

    let booster = Booster::new(Objective::Squared).rounds(2).depth(1);
    let root = |data| {
        trace_first_tree(setup.device(), &booster, data)
            .unwrap()
            .nodes
            .remove(0)
            .histogram
            .concat()
            .concat()
    };
    assert!(root(&once).iter().map(|sum| sum * i64::from(COPIES)).eq(root(&copied)));

    let (booster, streaming) = (booster.depth(6), setup.builder().memory(2 << 30).build().unwrap());
    assert!(
        booster.fit(setup.device(), &copied).unwrap() == booster.fit(&streaming, &copied).unwrap()
    );
}

/// More than 2^32, in runs of a length that is no power of two.
const RUN: u32 = 1_000_003;
const RUNS: u32 = 4300;

fn a_set_holds_its_keys(setup: Setup) {
    let (len, batch) = (u64::from(RUN) * u64::from(RUNS), 100 * RUN as usize);
    let options = TableOptions::new().capacity(len).load_factor(0.8).fixed(true);
    let mut set = HashSet::with_options(setup.device(), options).unwrap();
    for start in (0..len).step_by(batch) {
        let keys: Vec<_> = (0..batch).into_par_iter().map(|row| start + row as u64).collect();
        assert_eq!(set.insert(&keys).unwrap(), batch as u64);
    }
    assert_eq!(set.contains(&[0, 1 << 32, len - 1, len]).unwrap(), [true, true, true, false]);
    let all = set.retrieve_all().unwrap();
    let squares = all.par_iter().map(|&key| u128::from(key).pow(2)).sum::<u128>();
    let n = u128::from(len);
    assert_eq!((all.len() as u64, squares), (len, (n - 1) * n * (2 * n - 1) / 6));
}

fn rows_are_grouped_and_joined(setup: Setup) {
    // Key 0 is on more than 2^32 rows, and key 2 only on the last.
    let mut keys = vec![0_u32; RUN as usize * RUNS as usize];
    keys.par_chunks_mut(RUN as usize).for_each(|run| run[7] = 1);
    let mut values = vec![0_u32; keys.len()];
    values.par_chunks_mut(RUN as usize).zip(0..RUNS).for_each(|(run, number)| run.fill(number));
    *keys.last_mut().unwrap() = 2;
    let (len, runs, last) = (keys.len() as u64, u64::from(RUNS), RUNS - 1);

    let wanted = (Count, Sum(&values), First(&values), Last(&values));
    let (found, (counts, sums, firsts, lasts)) =
        GroupBy::new(&keys).run(setup.device(), wanted).unwrap();
    assert_eq!((found, counts), (vec![0, 1, 2], vec![len - runs - 1, runs, 1]));
    let column = runs * (runs - 1) / 2;
    assert_eq!(sums, [column * u64::from(RUN - 1) - u64::from(last), column, last.into()]);
    assert_eq!((firsts, lasts), (vec![0, 0, last], vec![last; 3]));
    drop(values);

    let pairs = arrays::join(setup.device(), &keys, &[2, 0], JoinKind::Inner).unwrap();
    assert_eq!(pairs.len(), len - runs);
    assert_eq!(
        pairs.slice(pairs.len() - 2..pairs.len()).unwrap(),
        (vec![len - 2, len - 1], vec![1, 0])
    );
}

fn the_host_compacts_and_partitions() {
    let (len, is_marked) = (RUN as usize * RUNS as usize, |item: usize| item % RUN as usize == 7);
    let marked = Vec::from_iter((0..RUNS).map(|run| u64::from(run) * u64::from(RUN) + 7));
    assert_eq!(internals::compact_on_host(len, is_marked).unwrap(), marked);
    let items = internals::partition_on_host(len, 2, |item| is_marked(item).into()).unwrap();
    let (others, last) = items.split_at(len - marked.len());
    assert!(last == marked && others.par_windows(2).all(|pair| pair[0] < pair[1]));
}
