//! Joins, against two nested loops.

use std::collections::{HashMap, HashSet};

use rand::Rng;
use tilewise::device::DeviceArray;
use tilewise::hash::JoinKind::{self, Anti, Full, Inner, Left, Right, Semi};
use tilewise::hash::arrays::{self, NO_MATCH};
use tilewise::{Device, Join};

use super::frames::{cut, ints, lines, names, table, texts};
use super::{colliding, cramped};
use crate::harness::{Setup, assert_says, tests};
use crate::tables::random;

tests! {
    on Setup::ALL => [
        every_kind_agrees_with_loops,
        every_kind_agrees_in_partitions,
        null_keys_match_nothing,
        a_self_join_of_one_key_is_counted_past_32_bits,
        device_arrays_are_joined,
    ];
}

const KINDS: [JoinKind; 6] = [Inner, Left, Right, Full, Semi, Anti];

fn by_loops(left: &[u64], right: &[u64], kind: JoinKind) -> Vec<(u64, u64)> {
    let (mut rows, mut pairs) = (HashMap::<_, Vec<u64>>::new(), Vec::new());
    (0..).zip(right).for_each(|(row, key)| rows.entry(key).or_default().push(row));
    for (l, key) in (0..).zip(left) {
        match (kind, rows.get(key)) {
            (Left | Full | Anti, None) => pairs.push((l, NO_MATCH)),
            (Anti, _) | (_, None) => {}
            (Semi, Some(rows)) => pairs.push((l, rows[0])),
            (_, Some(rows)) => pairs.extend(rows.iter().map(|&r| (l, r))),
        }
    }
    let met = HashSet::<_>::from_iter(left);
    let lone =
        (0..).zip(right).filter(|(_, key)| matches!(kind, Right | Full) && !met.contains(key));
    pairs.into_iter().chain(lone.map(|(r, _)| (NO_MATCH, r))).collect()
}

fn agree(device: &Device, [left, right]: [usize; 2], keys: u64, kinds: &[JoinKind]) {
    let mut random = random(keys);
    let [left, right] = [left, right]
        .map(|len| Vec::from_iter((0..len).map(|_| random.random_range(0..keys) << 31)));
    let unique = arrays::distinct(Setup::Native.device(), &right).unwrap();
    for (right, &kind) in
        [&right, &unique].into_iter().flat_map(|right| kinds.iter().map(move |kind| (right, kind)))
    {
        let (pairs, expected) =
            (arrays::join(device, &left, right, kind).unwrap(), by_loops(&left, right, kind));
        assert_eq!(pairs.len(), expected.len() as u64);
        for rows in [777, u64::MAX] {
            let found = pairs
                .batches(rows)
                .map(Result::unwrap)
                .flat_map(|(left, right)| left.into_iter().zip(right));
            assert!(found.eq(expected.iter().copied()), "{kind:?}");
        }
    }
}

fn every_kind_agrees_with_loops(setup: Setup) {
    for (sizes, keys) in [([0, 5], 3), ([5, 0], 3), ([400, 700], 3), ([4097, 2500], 3000)] {
        agree(setup.device(), sizes, keys, &KINDS);
    }
    agree(&colliding(setup), [500, 500], 400, &[Full]);
}

fn every_kind_agrees_in_partitions(setup: Setup) {
    agree(
        &cramped(setup),
        [9000, 30_000],
        40_000,
        if setup == Setup::Tiny { &[Full] } else { &KINDS },
    );
}

fn null_keys_match_nothing(setup: Setup) {
    let left = table([
        ("v", texts(&[Some("a"), Some("b"), Some("c"), Some("d")])),
        ("k", ints(&[Some(1), None, Some(2), None])),
    ]);
    let right = table([
        ("k", ints(&[None, Some(3), Some(1)])),
        ("v", ints(&[Some(7), Some(8), Some(9)])),
        ("v_right", ints(&[Some(0); 3])),
    ]);
    let (matched, lone_left, lone_right) =
        (["1|a|9|0"], ["-|b|-|-", "2|c|-|-", "-|d|-|-"], ["-|-|7|0", "3|-|8|0"]);
    let expected = [
        matched.to_vec(),
        [&matched[..], &lone_left].concat(),
        [&matched[..], &lone_right].concat(),
        [&matched[..], &lone_left, &lone_right].concat(),
        vec!["1|a"],
        vec!["-|b", "2|c", "-|d"],
    ];
    for (kind, expected) in KINDS.into_iter().zip(expected) {
        let joined = Join::on(["k"]).kind(kind).run(setup.device(), &cut(&left), &right).unwrap();
        let batches: Vec<_> = joined.batches(2).map(Result::unwrap).collect();
        assert_eq!(lines(&batches), expected);
        assert_eq!(
            names(&batches[0]),
            if matches!(kind, Semi | Anti) { "k|v" } else { "k|v|v_right_right|v_right" }
        );
    }
    // A column with no value has no type to disagree about.
    let blank = table([("key", texts(&[None]))]);
    let joined =
        Join::on(["key"]).right_on(["k"]).kind(Full).run(setup.device(), &blank, &left).unwrap();
    assert_eq!(lines(&[joined.slice(0..3).unwrap()]), ["-|-", "1|a", "-|b"]);
}

fn a_self_join_of_one_key_is_counted_past_32_bits(setup: Setup) {
    let rows = Vec::from_iter((0..65_567).map(Some));
    let table = table([("k", ints(&vec![Some(7); 65_567])), ("row", ints(&rows))]);
    let joined = Join::on(["k"]).run(setup.device(), &table, &table).unwrap();
    assert_eq!(joined.len(), 4_299_031_489);
    assert_eq!(
        lines(&[joined.batches(65_566).nth(1).unwrap().unwrap().slice(0, 2)]),
        ["7|0|65566", "7|1|0"]
    );
    assert_eq!(lines(&[joined.slice(1 << 32..(1 << 32) + 1).unwrap()]), ["7|65505|961"]);
    assert_eq!(lines(&[joined.slice(joined.len() - 1..joined.len()).unwrap()]), ["7|65566|65566"]);
    assert_says(joined.slice(0..joined.len() + 1).unwrap_err(), &["range", "4,299,031,489"]);
}

fn device_arrays_are_joined(setup: Setup) {
    let on_device = |keys: &[f32]| DeviceArray::from_slice(setup.device(), keys).unwrap();
    let (left, right) = (on_device(&[-0.0, 5.0, f32::NAN]), on_device(&[-f32::NAN, 0.0]));
    let (left, right) =
        arrays::join(setup.device(), &left, &right, Left).unwrap().slice(0..3).unwrap();
    assert_eq!(
        (left.to_vec().unwrap(), right.to_vec().unwrap()),
        (vec![0, 1, 2], vec![1, NO_MATCH, 0])
    );
}
