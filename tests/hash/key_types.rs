//! Every kind of key column, in one batch and in many.

use std::sync::Arc;

use arrow_cast::cast;
use tilewise::arrow_array::{
    ArrayRef, DictionaryArray, FixedSizeBinaryArray, Int8Array, NullArray,
};
use tilewise::arrow_schema::{DataType, TimeUnit};
use tilewise::hash::JoinKind;
use tilewise::{GroupBy, Join};

use super::frames::{cut, floats, ints, lines, table, texts};
use crate::harness::{Setup, assert_says, tests};

tests! {
    on Setup::ALL => [
        zeros_nans_and_nulls_make_three_groups,
        strings_keep_their_boundaries,
        integers_and_times_join_by_value,
        long_strings_are_compared_whole,
        very_wide_keys_are_compared_whole,
        dictionaries_are_compared_by_value,
    ];
    on &[Setup::Native, Setup::Tuned] => [every_type_is_a_key, distinct_and_factorize_follow_first_appearance, keys_that_cannot_work_are_named];
}

/// The lines of the value counts, which must not depend on how the table is cut.
fn counts(setup: Setup, keys: &[ArrayRef]) -> Vec<String> {
    let table = table(["a", "b"].into_iter().zip(keys.iter().cloned()));
    let whole = GroupBy::all_columns().value_counts(setup.device(), &table).unwrap();
    assert_eq!(whole[0].column(0).data_type(), keys[0].data_type());
    assert_eq!(
        lines(&whole),
        lines(&GroupBy::all_columns().value_counts(setup.device(), &cut(&table)).unwrap())
    );
    lines(&whole)
}

fn zeros_nans_and_nulls_make_three_groups(setup: Setup) {
    let keys = floats(&[Some(0.0), Some(-0.0), Some(f64::NAN), Some(-f64::NAN), None, None]);
    for data_type in [DataType::Float64, DataType::Float32, DataType::Float16] {
        let keys = cast(&keys, &data_type).unwrap();
        let found = counts(setup, std::slice::from_ref(&keys));
        assert_eq!(
            found.iter().map(|line| line.replace(".0", "")).collect::<Vec<_>>(),
            ["0|2", "NaN|2", "-|2"]
        );
        let table = table([("k", keys)]);
        assert_eq!(Join::on(["k"]).run(setup.device(), &table, &table).unwrap().len(), 8);
    }
}

fn strings_keep_their_boundaries(setup: Setup) {
    let a = texts(&[Some("ab"), Some("a"), Some(""), None, Some("\0"), Some("ab"), Some("")]);
    let b = texts(&[Some("c"), Some("bc"), None, Some(""), None, Some("c"), Some("")]);
    for data_type in [DataType::Utf8, DataType::LargeUtf8, DataType::Utf8View] {
        let keys = [&a, &b].map(|keys| cast(keys, &data_type).unwrap());
        assert_eq!(counts(setup, &keys), ["ab|c|2", "a|bc|1", "|-|1", "-||1", "\0|-|1", "||1"]);
    }
}

fn long_strings_are_compared_whole(setup: Setup) {
    let strings: Vec<_> = [7, 37, 38, 255, 100_000]
        .iter()
        .flat_map(|&len| ["a", "b"].map(|end| "x".repeat(len) + end))
        .collect();
    let keys: Vec<_> = strings.iter().chain(&strings).map(|it| Some(it.as_str())).collect();
    assert!(
        counts(setup, &[texts(&keys)]).into_iter().eq(strings.iter().map(|it| format!("{it}|2")))
    );
    let (all, last) = (table([("k", texts(&keys))]), table([("k", texts(&keys[19..]))]));
    assert_eq!(Join::on(["k"]).run(setup.device(), &all, &last).unwrap().len(), 2);
}

fn very_wide_keys_are_compared_whole(setup: Setup) {
    let key = |row: u16| [vec![0; 20_000], (row % 1000).to_le_bytes().into()].concat();
    let keys = FixedSizeBinaryArray::try_from_iter((0..1500).map(key)).unwrap();
    let table = table([("k", Arc::new(keys) as ArrayRef)]);
    let (codes, _) = GroupBy::new(["k"]).factorize(setup.device(), &table).unwrap();
    assert!(codes.values().iter().copied().eq((0..1500).map(|row| row % 1000)));
}

fn dictionaries_are_compared_by_value(setup: Setup) {
    let dictionary = |places: &[Option<i8>], values: &[Option<&str>]| {
        table([(
            "k",
            Arc::new(DictionaryArray::new(Int8Array::from(places.to_vec()), texts(values)))
                as ArrayRef,
        )])
    };
    let batches = vec![
        dictionary(&[Some(0), Some(1), Some(2), Some(3)], &[Some("a"), Some("b"), Some("a"), None]),
        dictionary(&[Some(1), None], &[Some("unused"), Some("b")]),
        dictionary(&[None], &[]),
    ];
    assert_eq!(
        lines(&GroupBy::new(["k"]).value_counts(setup.device(), &batches).unwrap()),
        ["a|2", "b|2", "-|3"]
    );
    // Together these have more values than their indices can number.
    let names: Vec<_> = (0..300).map(|it| it.to_string()).collect();
    let names: Vec<_> = names.iter().map(|it| Some(it.as_str())).collect();
    let many: Vec<_> = names
        .chunks(100)
        .map(|names| dictionary(&Vec::from_iter((0..100).map(Some)), names))
        .collect();
    assert_eq!(lines(&GroupBy::new(["k"]).run(setup.device(), &many).unwrap())[299], "299");
    let plain = table([("k", texts(&[Some("c"), Some("b")]))]);
    let joined =
        Join::on(["k"]).kind(JoinKind::Right).run(setup.device(), &batches, &plain).unwrap();
    assert_eq!(lines(&[joined.slice(0..joined.len()).unwrap()]), ["b", "b", "c"]);
}

fn every_type_is_a_key(setup: Setup) {
    use DataType::*;
    let dictionary = Dictionary(UInt16.into(), Int32.into());
    let zoned = Timestamp(TimeUnit::Microsecond, Some("Europe/Oslo".into()));
    let types = [
        Boolean,
        Int8,
        UInt16,
        Int32,
        UInt64,
        Date32,
        Date64,
        zoned,
        Duration(TimeUnit::Second),
        Decimal128(9, 2),
        Decimal256(40, 0),
        Binary,
        dictionary,
    ];
    for data_type in types {
        for (last, expected) in [(None, &["2", "2", "1"][..]), (Some(0), &["2", "3"])] {
            let keys =
                cast(&ints(&[Some(1), Some(0), Some(0), Some(1), last]), &data_type).unwrap();
            let found = counts(setup, &[keys]);
            assert!(
                found
                    .iter()
                    .map(|line| line.rsplit('|').next().unwrap())
                    .eq(expected.iter().copied()),
                "{data_type}: {found:?}"
            );
        }
    }
    assert_eq!(counts(setup, &[Arc::new(NullArray::new(3))]), ["-|3"]);
    assert!(counts(setup, &[ints(&[])]).is_empty());
}

fn distinct_and_factorize_follow_first_appearance(setup: Setup) {
    let table = cut(&table([
        ("v", ints(&[Some(1), Some(2), Some(1), Some(4)])),
        ("k", texts(&[Some("z"), None, Some("z"), None])),
    ]));
    assert_eq!(
        lines(&GroupBy::new(["k"]).distinct(setup.device(), &table).unwrap()),
        ["1|z", "2|-"]
    );
    assert_eq!(
        lines(&GroupBy::all_columns().distinct(setup.device(), &table).unwrap()),
        ["1|z", "2|-", "4|-"]
    );
    let (codes, keys) = GroupBy::new(["k"]).factorize(setup.device(), &table).unwrap();
    assert_eq!(
        (codes.values().to_vec(), lines(&keys)),
        (vec![0, 1, 0, 1], vec!["z".into(), "-".to_owned()])
    );
}

fn keys_that_cannot_work_are_named(setup: Setup) {
    let device = setup.device();
    let numbers = table([("id", ints(&[Some(1)])), ("tags", ints(&[None]))]);
    let words = table([("id", texts(&[Some("1")])), ("tags", ints(&[None]))]);
    assert_says(GroupBy::new(["ID"]).run(device, &numbers).unwrap_err(), &["no column \"ID\""]);
    assert_says(
        Join::on([""; 0]).run(device, &numbers, &numbers).unwrap_err(),
        &["key columns", "at least one"],
    );
    assert_says(
        GroupBy::new(["id"]).run(device, &vec![numbers.clone(), words.clone()]).unwrap_err(),
        &["\"id\"", "one batch"],
    );
    assert_says(
        Join::on(["id"]).run(device, &numbers, &words).unwrap_err(),
        &["differ in type", "\"id\"", "Int64", "text"],
    );
    assert_says(
        Join::on(["id"]).right_on(["key"]).run(device, &numbers, &words).unwrap_err(),
        &["no column \"key\""],
    );
    let floats = table([("id", floats(&[Some(1.0)]))]);
    assert_says(
        Join::on(["id"]).run(device, &numbers, &floats).unwrap_err(),
        &["\"id\"", "Int64", "Float64"],
    );
}

/// A value that the other type cannot hold matches nothing, and is kept.
fn integers_and_times_join_by_value(setup: Setup) {
    use DataType::*;
    let side = |values: &[&str], types: &[DataType]| {
        let values = texts(&Vec::from_iter(values.iter().copied().map(Some)));
        let keys = types.iter().fold(values, |values, it| cast(&values, it).unwrap());
        table([("id", keys.clone()), ("own", keys)])
    };
    let join = |left, right, kind| {
        lines(
            &Join::on(["id"])
                .kind(kind)
                .run(setup.device(), &left, &right)
                .unwrap()
                .to_batches()
                .unwrap(),
        )
    };
    let found = join(side(&["-1", "7"], &[Int8]), side(&["7", "255"], &[UInt8]), JoinKind::Full);
    assert_eq!(found, ["-1|-1|-", "7|7|7", "255|-|255"]);
    let most = u64::MAX.to_string();
    let found = join(side(&["-1", "7"], &[Int64]), side(&["7", &most], &[UInt64]), JoinKind::Full);
    assert_eq!(found, ["-1|-1|-", "7|7|7", &format!("{most}|-|{most}")]);
    let [seconds, nanos] =
        [TimeUnit::Second, TimeUnit::Nanosecond].map(|it| [Int64, Timestamp(it, None)]);
    let (left, right) =
        (side(&["1", "2", "20000000000"], &seconds), side(&["1000000000", "2000000001"], &nanos));
    assert_eq!(join(left, right, JoinKind::Semi), ["1970-01-01T00:00:01|1970-01-01T00:00:01"]);
}
