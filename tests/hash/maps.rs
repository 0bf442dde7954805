//! `HashMap` and `HashSet` against the standard map, over random sequences of operations.

use std::collections::HashMap as Standard;
use std::fmt::Debug;
use std::hash::Hash;
use std::ops::ControlFlow;

use proptest::collection::vec;
use proptest::prelude::*;
use tilewise::device::{DeviceArray, Element};
use tilewise::hash::{Combine, Number};
use tilewise::internals::Limits;
use tilewise::{Device, Error, HashMap, HashSet};

use super::{colliding, cramped, sharded, sorted};
use crate::harness::{Setup, assert_says, check, tests};

tests! {
    on Setup::ALL => [
        operations_agree_with_the_standard_map,
        a_key_on_many_rows_has_one_winner,
        a_float_sum_is_exact_within_a_call,
        a_sum_that_does_not_fit_changes_nothing,
    ];
    on &[Setup::Native, Setup::Tiny] => [operations_agree_when_keys_collide, operations_agree_in_tiny_shards];
    on &[Setup::Native, Setup::Tuned] => [combining_works_under_a_budget, futures_can_be_sent, a_cancelled_call_leaves_a_sound_map];
    on &[Setup::Tuned, Setup::Baseline] => [a_table_that_outgrows_the_budget_goes_on, large_writes_go_window_by_window];
}

#[derive(Clone, Copy, Debug)]
enum Verb {
    Insert,
    Mark,
    Assign,
    Combine(Combine),
    Erase,
    Clear,
}

type Step = (Verb, Vec<(u16, i16)>);

fn steps() -> impl Strategy<Value = Vec<Step>> {
    use proptest::sample::select;
    let verb = prop_oneof![
        8 => select(&[Verb::Insert, Verb::Mark, Verb::Assign, Verb::Erase][..]),
        3 => select(&[Combine::Sum, Combine::Min, Combine::Max][..]).prop_map(Verb::Combine),
        1 => Just(Verb::Clear),
    ];
    let batch =
        select(&[3, 100, 700][..]).prop_flat_map(|keys: u16| vec((0..keys, any::<i16>()), 0..500));
    vec((verb, batch), 1..9)
}

fn replay<K, V>(device: &Device, steps: &[Step], key: impl Fn(u16) -> K)
where
    K: Element + Ord + Hash + Debug,
    V: Number + From<i16> + Ord + Debug + std::ops::Add<Output = V>,
{
    let (mut map, mut set) = (HashMap::<K, V>::new(device).unwrap(), HashSet::new(device).unwrap());
    let (mut standard, all_keys) = (Standard::new(), Vec::from_iter((0..700).map(&key)));
    for (verb, batch) in steps {
        let (keys, values): (Vec<K>, Vec<V>) =
            batch.iter().map(|&(k, v)| (key(k), V::from(v))).unzip();
        let (before, mut new) = (standard.len(), Vec::new());
        for (&key, &value) in keys.iter().zip(&values) {
            let old = standard.get(&key).copied();
            new.push(old.is_none());
            match (verb, old) {
                (Verb::Erase, _) => standard.remove(&key),
                (Verb::Assign, _) | (_, None) => standard.insert(key, value),
                (Verb::Combine(Combine::Sum), Some(old)) => standard.insert(key, old + value),
                (Verb::Combine(Combine::Min), Some(old)) => standard.insert(key, old.min(value)),
                (Verb::Combine(_), Some(old)) => standard.insert(key, old.max(value)),
                _ => None,
            };
        }
        let changed = standard.len().abs_diff(before) as u64;
        match *verb {
            Verb::Insert => assert_eq!(map.insert(&keys, &values).unwrap(), changed),
            Verb::Mark => assert_eq!(map.insert_and_mark(&keys, &values).unwrap(), new),
            Verb::Assign => assert_eq!(map.insert_or_assign(&keys, &values).unwrap(), changed),
            Verb::Combine(how) => {
                assert_eq!(map.insert_or_combine(&keys, &values, how).unwrap(), changed)
            }
            Verb::Erase => assert_eq!(map.erase(&keys).unwrap(), changed),
            Verb::Clear => (map.clear().unwrap(), standard.clear()).0,
        }
        match verb {
            Verb::Mark => assert_eq!(set.insert_and_mark(&keys).unwrap(), new),
            Verb::Erase => assert_eq!(set.erase(&keys).unwrap(), changed),
            Verb::Clear => set.clear().unwrap(),
            _ => assert_eq!(set.insert(&keys).unwrap(), changed),
        }
        assert_eq!([map.len(), set.len()], [standard.len() as u64; 2]);
        let found = all_keys.iter().map(|key| {
            (standard.get(key).copied().unwrap_or_default(), standard.contains_key(key))
        });
        assert_eq!(map.find(&all_keys).unwrap(), found.unzip());
    }
    let (keys, values) = map.retrieve_all().unwrap();
    assert_eq!(sorted(set.retrieve_all().unwrap()), sorted(keys.clone()));
    assert_eq!(sorted(keys.into_iter().zip(values)), sorted(standard));
}

fn agree_on(device: &Device) {
    check(8, steps(), |steps| {
        replay::<u32, i64>(device, &steps, |key| u32::from(key).wrapping_neg());
        replay::<u64, i32>(device, &steps, |key| u64::from(key % 7) << 61 | u64::from(key / 7));
        replay::<u128, i64>(device, &steps, |key| u128::from(key) << (key % 4 * 32 + 22));
    });
}

fn operations_agree_with_the_standard_map(setup: Setup) {
    agree_on(setup.device());
}

fn operations_agree_when_keys_collide(setup: Setup) {
    agree_on(&colliding(setup));
}

fn operations_agree_in_tiny_shards(setup: Setup) {
    agree_on(&sharded(setup));
}

fn a_key_on_many_rows_has_one_winner(setup: Setup) {
    let (device, len) = (setup.device(), if setup == Setup::Tiny { 5000 } else { 300_000_u64 });
    let keys =
        DeviceArray::from_slice(device, &Vec::from_iter((0..len).map(|row| row % 2))).unwrap();
    let rows = DeviceArray::from_slice(device, &Vec::from_iter(0..len)).unwrap();
    let mut map = HashMap::with_capacity(device, len).unwrap();
    map.insert(&keys, &rows).unwrap();
    assert_eq!(map.find(&[0, 1]).unwrap().0, [0, 1]);
    map.insert_or_assign(&keys, &rows).unwrap();
    let (keys, values) = map.retrieve_on_device().unwrap();
    assert_eq!(
        sorted(keys.to_vec().unwrap().into_iter().zip(values.to_vec().unwrap())),
        [(0, len - 2), (1, len - 1)]
    );
    assert_eq!(map.retrieve_batches(1000).map(|batch| batch.unwrap().1.len()).sum::<usize>(), 2);
}

fn a_float_sum_is_exact_within_a_call(setup: Setup) {
    let mut map = HashMap::<f32, f32>::new(setup.device()).unwrap();
    map.insert(&[0.0, 1.0, 2.0], &[1e30, 16_777_216.0, f32::MAX]).unwrap();
    // The tiny device takes these in several tiles. A rounding between them would lose the ones.
    let mut rows = vec![(1.0, 0.001953125); 1024];
    rows.extend([(-0.0, 1.0), (0.0, -1e30), (2.0, f32::MAX), (3.0, 1e-45), (3.0, 1e-45)]);
    let (keys, values): (Vec<f32>, Vec<f32>) = rows.into_iter().unzip();
    assert_eq!(map.insert_or_combine(&keys, &values, Combine::Sum).unwrap(), 1);
    assert_eq!(
        map.find(&[0.0, 1.0, 2.0, 3.0]).unwrap().0,
        [1.0, 16_777_218.0, f32::INFINITY, 2.8e-45]
    );

    // An f64 between would make this a tie, and round it down.
    map.insert_or_combine(&[9.0; 3], &[16_777_216.0, 1.0, 1e-30], Combine::Sum).unwrap();
    assert_eq!(map.find(&[9.0]).unwrap().0, [16_777_218.0]);
}

fn a_sum_that_does_not_fit_changes_nothing(setup: Setup) {
    let mut map = HashMap::<u32, u32>::new(setup.device()).unwrap();
    map.insert(&[1], &[u32::MAX - 1]).unwrap();
    assert_says(
        map.insert_or_combine(&[2, 1], &[5, 2], Combine::Sum).unwrap_err(),
        &["sum", "32 bits"],
    );
    assert_says(map.insert(&[2, 1], &[5]).unwrap_err(), &["2 keys", "1 values"]);
    map.insert_or_combine(&[1], &[1], Combine::Sum).unwrap();
    assert_eq!(map.retrieve_all().unwrap(), (vec![1], vec![u32::MAX]));
}

fn combining_works_under_a_budget(setup: Setup) {
    let mut map = HashMap::with_capacity(&cramped(setup), 8000).unwrap();
    let keys: Vec<u32> = (0..32_000).map(|row| row % 8000).collect();
    for _ in 0..2 {
        map.insert_or_combine(&keys, &keys, Combine::Sum).unwrap();
    }
    assert!(map.find(&keys[..8000]).unwrap().0.into_iter().eq((0..8000).map(|key| 8 * key)));
}

fn futures_can_be_sent(setup: Setup) {
    use tilewise::hash::arrays::{self, Mean};
    let table = super::frames::table([("k", super::frames::ints(&[Some(1), Some(1)]))]);
    let job = async move {
        let device = setup.device();
        let mut map = HashMap::<u32, u32>::new_async(device).await?;
        map.insert_or_combine_async(&[1, 1], &[2, 3], Combine::Sum).await?;
        let (_, sums) = map.retrieve_batches(9).next_async().await.unwrap()?;
        let (_, means) = arrays::GroupBy::new(&sums).run_async(device, Mean(&sums)).await?;
        let groups = tilewise::GroupBy::new(["k"]).run_async(device, &table).await?;
        let joined = tilewise::Join::on(["k"]).run_async(device, &table, &groups).await?;
        Ok::<_, tilewise::Error>((means, joined.len()))
    };
    assert_eq!(
        std::thread::spawn(|| pollster::block_on(job)).join().unwrap().unwrap(),
        (vec![5.0], 2)
    );
}

fn a_table_that_outgrows_the_budget_goes_on(setup: Setup) {
    let device = setup.builder().memory(2 << 20).build().unwrap();
    let keys = Vec::from_iter((0..150_000_u32).map(|row| row % 100_000));
    let (rows, is_first) =
        (Vec::from_iter(0..150_000_u64), || (0..150_000).map(|row| row < 100_000));
    let mut map = HashMap::new(&device).unwrap();
    assert!(map.insert_and_mark(&keys, &rows).unwrap().into_iter().eq(is_first()));
    assert_eq!(map.insert_or_combine(&[7, 7, 1 << 30], &[1, 2, 3], Combine::Sum).unwrap(), 1);
    assert_eq!((map.erase(&[8]).unwrap(), map.len()), (1, 100_000));
    let (values, found) =
        map.find(&DeviceArray::from_slice(&device, &[7, 8, 99_999]).unwrap()).unwrap();
    assert_eq!(
        (values.to_vec().unwrap(), found.to_vec().unwrap()),
        (vec![10, 0, 99_999], vec![1, 0, 1])
    );

    // This one moves in the middle of a call whose keys and flags are on the device.
    let floats = Vec::from_iter(keys.iter().map(|&key| key as f32).chain([-0.0]));
    let mut set = HashSet::new(&device).unwrap();
    let marks = set.insert_and_mark(&DeviceArray::from_slice(&device, &floats).unwrap()).unwrap();
    assert!(marks.to_vec().unwrap().into_iter().eq(is_first().chain([false]).map(u32::from)));
    assert_eq!(set.retrieve_on_device().unwrap().len(), 100_000);

    let mut large = HashSet::with_capacity(&device, 1_000_000).unwrap();
    assert_eq!(large.insert(&keys).unwrap(), 100_000);
    assert!(device.peak_bytes() <= 2 << 20);
}

fn a_cancelled_call_leaves_a_sound_map(setup: Setup) {
    let device = setup.device().with_progress(|it| match it.total > 100_000 && it.done > 0 {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    });
    let (keys, mut map) = (Vec::from_iter(0..300_000_u32), HashMap::new(&device).unwrap());
    assert!(matches!(map.insert(&keys, &keys), Err(Error::Cancelled)));
    let (stored, values) = map.retrieve_all().unwrap();
    assert!(stored == values && stored.len() < keys.len() && !stored.is_empty());
    assert_eq!(sorted(stored), keys[..values.len()]);
    assert_eq!(map.insert(&[0, 1 << 30], &[0, 0]).unwrap(), 1);
}

fn large_writes_go_window_by_window(setup: Setup) {
    // The map has four shards, and the set two.
    let limits = Limits {
        cache_bytes: 1024,
        buffer_bytes: 2 << 20,
        workgroup_bytes: 48 << 10,
        invocations: 1024,
        ..Limits::HOST
    };
    let device = setup.builder().force_limits(limits).time_kernels(true).build().unwrap();
    let mut map = HashMap::<u64, u64>::with_capacity(&device, 200_000).unwrap();
    let (mut set, mut standard) =
        (HashSet::<u64>::with_capacity(&device, 200_000).unwrap(), Standard::new());
    let spread = |it: u64| (it % 130_003).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let all = Vec::from_iter((0..130_003).map(spread));
    // Keys repeat within a step, and meet live and erased ones. The last step has a frequent key.
    for (step, assigns) in (0..5).zip([false, true, false, true, true]) {
        let key = |row: u64| {
            if step == 4 && row.is_multiple_of(2) {
                7
            } else {
                spread(row % 25_000 * 3 + step * 20_001)
            }
        };
        let (keys, values): (Vec<_>, Vec<_>) =
            (0..60_000).map(|row| (key(row), row << 32 | step)).unzip();
        let before = standard.len();
        for (&key, &value) in keys.iter().zip(&values) {
            standard
                .entry(key)
                .and_modify(|it| *it = if assigns { value } else { *it })
                .or_insert(value);
        }
        device.take_kernel_times();
        let new =
            if assigns { map.insert_or_assign(&keys, &values) } else { map.insert(&keys, &values) };
        assert_eq!(
            [new.unwrap(), set.insert(&keys).unwrap()],
            [(standard.len() - before) as u64; 2]
        );
        let kernels = device.take_kernel_times();
        assert!(
            kernels.is_empty() || kernels.iter().any(|it| it.name.contains("fill")) == (step < 4)
        );

        let (found, there) = map.find(&all).unwrap();
        let expected = all.iter().map(|key| standard.get(key).copied());
        assert!(
            found.iter().zip(&there).map(|(&value, there)| there.then_some(value)).eq(expected)
        );
        assert!(set.contains(&all).unwrap() == there);
        assert!(sorted(set.retrieve_all().unwrap()) == sorted(standard.keys().copied()));
        let gone = Vec::from_iter(all.iter().copied().step_by(7));
        gone.iter().for_each(|key| _ = standard.remove(key));
        assert_eq!(map.erase(&gone).unwrap(), set.erase(&gone).unwrap());
        assert_eq!(map.len(), standard.len() as u64);
    }
}
