//! Group-by on arrays, against a loop over the rows.

use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;

use rand::Rng;
use tilewise::device::DeviceArray;
use tilewise::hash::arrays::{
    self, Count, CountDistinct, First, GroupBy, Last, Max, Mean, Min, Sum, Variance,
};
use tilewise::{Device, Error, Stage};

use super::{colliding, cramped, sorted};
use crate::harness::{Setup, assert_says, tests};
use crate::tables::random;

tests! {
    on &[Setup::Tuned, Setup::Baseline] => [groups_that_outgrow_a_buffer_stay_on_the_device];
    on Setup::ALL => [
        groups_agree_at_every_boundary,
        groups_agree_in_partitions,
        groups_agree_when_keys_collide,
        device_arrays_give_device_arrays,
        float_keys_have_one_zero_and_one_nan,
        the_budget_that_a_refusal_names_is_enough,
    ];
    on &[Setup::Native, Setup::Tuned, Setup::Baseline] => [groups_agree_over_growing_tiles];
    on &[Setup::Native, Setup::Tuned] => [a_job_reports_progress_and_can_be_cancelled];
}

fn draw(rows: usize, keys: i64) -> (Vec<i64>, Vec<i32>) {
    let mut random = random(rows as u64);
    let key = |random: &mut rand::rngs::StdRng| {
        if random.random_bool(0.2) { 0 } else { random.random_range(0..keys) }
    };
    (0..rows).map(|_| (key(&mut random) * -0x1_0000_0001, random.random_range(-9..9) << 27)).unzip()
}

fn agree(device: &Device, (keys, values): &(Vec<i64>, Vec<i32>)) {
    let (mut numbers, mut groups) = (HashMap::new(), Vec::<(i64, Vec<i32>)>::new());
    let mut codes = Vec::new();
    for (&key, &value) in keys.iter().zip(values) {
        let number =
            *numbers.entry(key).or_insert_with(|| (groups.len(), groups.push((key, Vec::new()))).0);
        groups[number].1.push(value);
        codes.push(number as u64);
    }
    let distinct: Vec<_> = groups.iter().map(|group| group.0).collect();
    assert!(arrays::factorize(device, keys).unwrap() == (codes, distinct.clone()));

    for group_by in [GroupBy::new(keys), GroupBy::new(keys).unordered(true)] {
        let wanted = (
            (Count, Sum(values), CountDistinct(values)),
            (Min(values), Max(values), First(values), Last(values)),
            (Mean(values), Variance(values)),
        );
        let (found, ((counts, sums, kinds), (mins, maxes, firsts, lasts), (means, variances))) =
            group_by.run(device, wanted).unwrap();
        assert!(sorted(found.clone()) == sorted(distinct.clone()));
        for (at, key) in found.iter().enumerate() {
            let group = &groups[numbers[key]].1;
            let (n, sum) = (group.len() as f64, group.iter().map(|&it| i64::from(it)).sum::<i64>());
            let set = BTreeSet::from_iter(group.iter().copied());
            assert_eq!(
                (counts[at], sums[at], kinds[at]),
                (group.len() as u64, sum, set.len() as u64)
            );
            assert_eq!(
                [set.first(), set.last(), group.first(), group.last()],
                [&mins, &maxes, &firsts, &lasts].map(|it| it.get(at))
            );
            assert_eq!(means[at], sum as f64 / n);
            let variance = group.iter().map(|&it| (f64::from(it) - means[at]).powi(2)).sum::<f64>()
                / (n - 1.0);
            assert!(
                (variances[at] - variance).abs() <= 1e-9 * variance
                    || (variances[at].is_nan() && n == 1.0)
            );
        }
    }
    let counts = groups.iter().map(|group| group.1.len() as u64).collect();
    assert!(arrays::value_counts(device, keys).unwrap() == (distinct, counts));
}

fn groups_agree_at_every_boundary(setup: Setup) {
    for (rows, keys) in
        [(0, 1), (1, 1), (31, 99), (33, 99), (256, 128), (257, 129), (1025, 1), (4097, 1 << 20)]
    {
        agree(setup.device(), &draw(rows, keys));
    }
}

fn groups_agree_over_growing_tiles(setup: Setup) {
    // With this cache the later tiles are partitioned, if the order is free.
    let limits = tilewise::internals::Limits {
        cache_bytes: 1 << 16,
        invocations: 1024,
        workgroup_bytes: 48 << 10,
        ..tilewise::internals::Limits::HOST
    };
    let device = setup.builder().force_limits(limits).build().unwrap();
    for keys in [50, 100_000] {
        agree(&device, &draw(if setup == Setup::Native { 1_200_000 } else { 400_000 }, keys));
    }
}

fn groups_agree_in_partitions(setup: Setup) {
    // The keys alone are more than the device holds, and a fifth of the rows have one key.
    agree(&cramped(setup), &draw(if setup == Setup::Tiny { 12_000 } else { 60_000 }, 1 << 30));
}

fn groups_agree_when_keys_collide(setup: Setup) {
    agree(&colliding(setup), &draw(1500, 400));
}

fn device_arrays_give_device_arrays(setup: Setup) {
    // The tiny device holds these in two buffers, and has room for half of the groups.
    let (device, (keys, values)) = (setup.device(), draw(70_000, 1 << 30));
    let floats: Vec<f64> = values.iter().map(|&value| f64::from(value) / 7.0).collect();
    let (on_device, floats_on_device) = (
        DeviceArray::from_slice(device, &keys).unwrap(),
        DeviceArray::from_slice(device, &floats).unwrap(),
    );
    let (found, (sums, means)) =
        GroupBy::new(&on_device).run(device, (Sum(&floats_on_device), Mean(&values))).unwrap();
    let expected =
        GroupBy::new(&keys).run(Setup::Native.device(), (Sum(&floats), Mean(&values))).unwrap();
    assert!(
        (found.to_vec().unwrap(), (sums.to_vec().unwrap(), means.to_vec().unwrap())) == expected
    );
    let codes = arrays::factorize(device, &on_device).unwrap().0.to_vec().unwrap();
    assert!(codes.iter().map(|&code| expected.0[usize::try_from(code).unwrap()]).eq(keys));
    assert_says(
        GroupBy::new(&on_device).run(device, Sum(&[1_u32])).unwrap_err(),
        &["70,000 keys", "1 values"],
    );
}

fn float_keys_have_one_zero_and_one_nan(setup: Setup) {
    let keys =
        DeviceArray::from_slice(setup.device(), &[-0.0, -f64::NAN, 0.0, f64::NAN, 1.0]).unwrap();
    let (found, counts) = arrays::value_counts(setup.device(), &keys).unwrap();
    assert!(
        found
            .to_vec()
            .unwrap()
            .into_iter()
            .map(f64::to_bits)
            .eq([0.0, f64::NAN, 1.0].map(f64::to_bits))
    );
    assert_eq!(counts.to_vec().unwrap(), [2, 2, 1]);
    let (_, kinds) = GroupBy::new(&[1_u32; 4])
        .run(setup.device(), CountDistinct(&[0.0, -0.0, f32::NAN, -f32::NAN]))
        .unwrap();
    assert_eq!(kinds, [2]);
}

fn the_budget_that_a_refusal_names_is_enough(setup: Setup) {
    let (keys, values) = draw(3000, 2000);
    let run = |bytes| {
        GroupBy::new(&keys)
            .run(&setup.builder().memory(bytes).build().unwrap(), (Sum(&values), Last(&values)))
    };
    let Err(Error::Budget { needed, .. }) = run(1000) else { panic!("1,000 bytes are too few") };
    assert!(matches!(run(needed - 1), Err(Error::Budget { .. })));
    assert_eq!(run(needed).unwrap(), run(1 << 30).unwrap());
}

fn a_job_reports_progress_and_can_be_cancelled(setup: Setup) {
    let (device, keys) = (cramped(setup), draw(30_000, 1 << 30).0);
    for (stop_at, cancelled) in [(20_000, true), (30_000, true), (30_001, false)] {
        let watched = device.with_progress(move |progress| {
            assert_eq!((progress.stage, progress.total), (Stage::Hashing, 30_000));
            if progress.done >= stop_at {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        });
        assert_eq!(matches!(arrays::distinct(&watched, &keys), Err(Error::Cancelled)), cancelled);
    }
}

fn groups_that_outgrow_a_buffer_stay_on_the_device(setup: Setup) {
    let limits = tilewise::internals::Limits {
        buffer_bytes: 256 << 10,
        ..tilewise::internals::Limits::HOST
    };
    let (device, (keys, values)) =
        (setup.builder().force_limits(limits).build().unwrap(), draw(90_000, 1 << 30));
    let own_keys = DeviceArray::from_slice(&device, &keys).unwrap();
    let own_values = DeviceArray::from_slice(&device, &values).unwrap();
    let before = device.uploaded_bytes();
    let (found, sums) =
        GroupBy::new(&own_keys).unordered(true).run(&device, Sum(&own_values)).unwrap();
    assert!(device.uploaded_bytes() - before < 4 * keys.len() as u64);
    let mut expected = std::collections::BTreeMap::new();
    keys.iter()
        .zip(values)
        .for_each(|(&key, value)| *expected.entry(key).or_insert(0) += i64::from(value));
    assert!(
        sorted(found.to_vec().unwrap().into_iter().zip(sums.to_vec().unwrap()))
            == Vec::from_iter(expected)
    );
}
