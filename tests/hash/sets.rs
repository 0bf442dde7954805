//! `HashSet`, on the keys and sizes that other tables get wrong.

use std::fmt::Debug;

use tilewise::device::{DeviceArray, Element};
use tilewise::hash::TableOptions;
use tilewise::{Device, Error, HashSet};

use super::{colliding, cramped, sorted};
use crate::harness::{Setup, assert_says, tests};

tests! {
    plain: [growth_that_is_refused_keeps_what_was_there];
    on Setup::ALL => [
        no_key_is_reserved,
        float_keys_have_one_zero_and_one_nan,
        a_set_grows_from_nothing,
        a_full_set_refuses_more_and_still_answers,
        erasing_inside_a_chain_leaves_no_duplicate,
        endless_churn_does_not_fill_a_set,
        batches_cover_the_set_once,
        device_arrays_go_in_and_come_out,
        patterned_keys_fill_a_set_to_its_highest_load,
        what_cannot_fit_is_refused_with_its_bytes,
    ];
    on &[Setup::Native, Setup::Tuned] => [bad_settings_are_named];
}

fn stores<K: Element + Ord + Debug>(device: &Device, keys: &[K]) {
    let (first, second) = keys.split_at(keys.len() / 2);
    let mut set = HashSet::new(device).unwrap();
    assert!(!set.contains(keys).unwrap().contains(&true));
    set.insert(first).unwrap();
    assert!(set.contains(keys).unwrap().into_iter().eq(keys.iter().map(|key| first.contains(key))));
    assert_eq!(set.insert(keys).unwrap(), second.len() as u64);
    assert_eq!(sorted(set.retrieve_all().unwrap()), sorted(keys.to_vec()));
    assert_eq!(set.erase(first).unwrap(), first.len() as u64);
    assert_eq!(sorted(set.retrieve_all().unwrap()), sorted(second.to_vec()));
}

fn no_key_is_reserved(setup: Setup) {
    let words = [0, 1, 1 << 30, 1 << 31, u32::MAX >> 1, u32::MAX];
    let doubles: Vec<u64> = words
        .iter()
        .flat_map(|&high| words.map(|low| u64::from(high) << 32 | u64::from(low)))
        .collect();
    let quads: Vec<u128> = doubles
        .iter()
        .flat_map(|&high| doubles.iter().map(move |&low| u128::from(high) << 64 | u128::from(low)))
        .collect();
    stores(setup.device(), &words);
    stores(setup.device(), &[i32::MIN, -1, 0, i32::MAX]);
    stores(setup.device(), &doubles);
    stores(setup.device(), &quads);
    stores(setup.device(), &[[0, 0, 0, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [3, -4, 5, 0]]);
    // UUIDs need not be aligned.
    let bytes: Vec<u8> = (0..=u8::MAX).collect();
    stores(setup.device(), bytes[1..].as_chunks::<16>().0);
}

fn float_keys_have_one_zero_and_one_nan(setup: Setup) {
    macro_rules! check {
        ($float:ty) => {
            let tiny = <$float>::from_bits(1);
            let odd_nan = <$float>::from_bits(<$float>::INFINITY.to_bits() + 1);
            let keys = [-0.0, 0.0, -<$float>::NAN, odd_nan, tiny, -tiny, <$float>::INFINITY];
            let mut set = HashSet::new(setup.device()).unwrap();
            assert_eq!(
                set.insert_and_mark(&keys).unwrap(),
                [true, false, true, false, true, true, true]
            );
            let expected =
                [0.0, <$float>::NAN, tiny, -tiny, <$float>::INFINITY].map(<$float>::to_bits);
            assert_eq!(
                sorted(set.retrieve_all().unwrap().into_iter().map(<$float>::to_bits)),
                sorted(expected)
            );
            assert_eq!(set.erase(&[-0.0, -odd_nan]).unwrap(), 2);
        };
    }
    check!(f32);
    check!(f64);
}

fn a_set_grows_from_nothing(setup: Setup) {
    let mut set = HashSet::new(setup.device()).unwrap();
    assert_eq!((set.insert(&[]).unwrap(), set.retrieve_all().unwrap()), (0, vec![]));
    let keys: Vec<u64> = (0..60_000).map(|row| row % 20_000).collect();
    assert!(
        set.insert_and_mark(&keys).unwrap().into_iter().eq((0..60_000).map(|row| row < 20_000))
    );
    assert!(sorted(set.retrieve_all().unwrap()) == keys[..20_000]);
    // It grew for the keys, and not for the rows.
    assert!((20_000..40_000).contains(&set.capacity()), "{}", set.capacity());
    set.reserve(50_000).unwrap();
    assert!(set.capacity() >= 70_000 && set.len() == 20_000);
    set.clear().unwrap();
    assert!(set.is_empty() && !set.contains(&keys[..500]).unwrap().contains(&true));
}

fn a_full_set_refuses_more_and_still_answers(setup: Setup) {
    let options = TableOptions::new().capacity(300).load_factor(0.9).fixed(true);
    let mut set = HashSet::with_options(setup.device(), options).unwrap();
    let keys: Vec<u32> = (0..20_000).collect();
    set.insert(&keys[..300]).unwrap();
    // The second is enough to take every slot before it is undone.
    for more in [&keys[..301], &keys] {
        let error = set.insert(more).unwrap_err();
        assert!(matches!(error, Error::Full { capacity: 300, .. }));
        assert_says(error, &["full", "300"]);
        assert!(set.contains(&keys[..900]).unwrap().into_iter().eq((0..900).map(|key| key < 300)));
    }
    assert_eq!(set.insert(&keys[..300]).unwrap(), 0);
    assert_eq!(sorted(set.retrieve_all().unwrap()), keys[..300]);
}

fn erasing_inside_a_chain_leaves_no_duplicate(setup: Setup) {
    let mut set = HashSet::with_capacity(&colliding(setup), 2000).unwrap();
    let keys: Vec<u64> = (0..900).collect();
    let [early, middle, late] = [0, 300, 600].map(|start| &keys[start..start + 300]);
    for keys in [early, middle, late] {
        set.insert(keys).unwrap();
    }
    assert_eq!(set.erase(middle).unwrap(), 300);
    assert_eq!((set.insert(late).unwrap(), set.len()), (0, 600));
    assert_eq!(sorted(set.retrieve_all().unwrap()), [early, late].concat());
    assert_eq!(set.insert(&keys).unwrap(), 300);
}

fn endless_churn_does_not_fill_a_set(setup: Setup) {
    // The second table takes over half of the budget, so it cannot be rebuilt beside itself.
    for (device, capacity, rounds) in [(setup.device(), 500, 40), (&cramped(setup), 12_000, 6)] {
        let mut set =
            HashSet::with_options(device, TableOptions::new().capacity(capacity).fixed(true))
                .unwrap();
        let (half, keys) = (capacity / 2, |round: u64| {
            Vec::from_iter(round * capacity / 2..(round + 1) * capacity / 2)
        });
        set.insert(&keys(0)).unwrap();
        for round in 1..=rounds {
            assert_eq!(
                (set.insert(&keys(round)).unwrap(), set.erase(&keys(round - 1)).unwrap()),
                (half, half)
            );
        }
        assert!(sorted(set.retrieve_all().unwrap()) == keys(rounds));
    }
}

fn batches_cover_the_set_once(setup: Setup) {
    let mut set = HashSet::with_capacity(setup.device(), 5000).unwrap();
    assert_eq!(set.retrieve_batches(10).count(), 0);
    let keys: Vec<u32> = (0..5000).collect();
    set.insert(&keys).unwrap();
    for rows in [100, 2049, u64::MAX] {
        let batches: Vec<_> = set.retrieve_batches(rows).map(Result::unwrap).collect();
        assert!(batches.iter().all(|batch| (1..=rows).contains(&(batch.len() as u64))));
        assert!(sorted(batches.concat()) == keys);
    }
}

fn device_arrays_go_in_and_come_out(setup: Setup) {
    let device = setup.device();
    // On the tiny device the array, the table and the result each take several buffers.
    let keys: Vec<u128> = (0..40_000).map(|key| key << 70).collect();
    let mut set = HashSet::with_capacity(device, 40_000).unwrap();
    set.insert(&keys[..10_000]).unwrap();
    let new = set.insert_and_mark(&DeviceArray::from_slice(device, &keys).unwrap()).unwrap();
    assert!(new.to_vec().unwrap().into_iter().eq((0..40_000).map(|row| u32::from(row >= 10_000))));
    let all = set.retrieve_on_device().unwrap();
    assert!(sorted(all.to_vec().unwrap()) == keys);
    assert!(set.contains(&all).unwrap().to_vec().unwrap() == [1; 40_000]);
}

/// A table cannot be this full unless its hash spreads the keys as if they were random.
fn patterned_keys_fill_a_set_to_its_highest_load(setup: Setup) {
    let len = if setup == Setup::Tiny { 10_000 } else { 400_000 };
    for shift in [0, 32, 44] {
        let options = TableOptions::new().capacity(len).load_factor(0.9).fixed(true);
        let mut set = HashSet::with_options(setup.device(), options).unwrap();
        assert_eq!(set.insert(&Vec::from_iter((0..len).map(|key| key << shift))).unwrap(), len);
    }
}

fn what_cannot_fit_is_refused_with_its_bytes(setup: Setup) {
    let device = cramped(setup);
    let fixed = TableOptions::new().capacity(100_000).fixed(true);
    let Err(Error::Budget { needed, .. }) = HashSet::<u64>::with_options(&device, fixed) else {
        panic!("the table does not fit");
    };
    assert!((1_600_000..2_000_000).contains(&needed), "{needed}");
    let mut set =
        HashSet::with_options(&setup.builder().memory(needed).build().unwrap(), fixed).unwrap();
    assert_eq!(set.insert(&Vec::from_iter(0..1000_u64)).unwrap(), 1000);
    for capacity in [6_000_000_000_000, u64::MAX] {
        let error = HashSet::<u64>::with_capacity(&device, capacity).unwrap_err();
        assert!(matches!(error, Error::Budget { needed: 96_000_000_000_000.., .. }), "{error}");
    }
}

/// It also keeps a first part of the batch. The CPU has no other memory to move to.
fn growth_that_is_refused_keeps_what_was_there() {
    let mut set = HashSet::new(&cramped(Setup::Native)).unwrap();
    set.insert(&[u64::MAX]).unwrap();
    assert_says(
        set.insert(&Vec::from_iter(0..100_000)).unwrap_err(),
        &["budget", "growing a table"],
    );
    assert!(
        sorted(set.retrieve_all().unwrap()).into_iter().eq((0..set.len() - 1).chain([u64::MAX]))
    );
}

fn bad_settings_are_named(setup: Setup) {
    for load_factor in [0.0, 1.0, f64::NAN] {
        let set = HashSet::<u32>::with_options(
            setup.device(),
            TableOptions::new().load_factor(load_factor),
        );
        assert_says(set.unwrap_err(), &["load_factor", "0.9"]);
    }
    let mut set = HashSet::<u32>::new(setup.device()).unwrap();
    let foreign = DeviceArray::from_slice(&cramped(setup), &[1]).unwrap();
    assert_says(set.insert(&foreign).unwrap_err(), &["another Device"]);
    let batches: Vec<_> = set.retrieve_batches(0).collect();
    assert!(matches!(batches[..], [Err(Error::Parameter { .. })]));
}
