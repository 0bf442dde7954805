//! Groups that each thread finds alone, beside those of the shared index.

use std::sync::Arc;

use arrow_cast::cast;
use rand::Rng;
use tilewise::arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use tilewise::arrow_schema::DataType;
use tilewise::device::DeviceChoice;
use tilewise::internals::Flaw;
use tilewise::{Aggregate, GroupBy};

use super::frames::{lines, table};
use super::sorted;
use crate::harness::{Setup, tests};
use crate::tables::random;

tests! {
    on &[Setup::Native] => [threads_give_the_groups_of_one_index, every_kind_of_key_has_the_same_groups, few_groups_take_little_memory];
    on &[Setup::Tuned] => [auto_keeps_few_groups_off_the_bus];
}

const ALL: &str = "count count:v sum:v mean:v variance:v min:v max:v first:v last:v sum:n first:n";

/// Keys below `groups`, floats with nulls, and integers.
fn rows(len: usize, groups: i64) -> RecordBatch {
    let mut random = random(7);
    let keys = Int64Array::from_iter_values((0..len).map(|_| random.random_range(0..groups)));
    let value = |_| random.random_bool(0.8).then(|| random.random_range(-1e6..1e6));
    let values = Float64Array::from_iter((0..len).map(value));
    let numbers = Int64Array::from_iter_values((-1000..).take(len));
    table([("k", Arc::new(keys) as ArrayRef), ("v", Arc::new(values)), ("n", Arc::new(numbers))])
}

fn in_batches(table: &RecordBatch, rows: usize) -> Vec<RecordBatch> {
    let starts = (0..table.num_rows()).step_by(rows);
    starts.map(|start| table.slice(start, rows.min(table.num_rows() - start))).collect()
}

fn group_by(aggregates: &str) -> GroupBy {
    let aggregates = aggregates.split(' ').map(|it| it.parse().unwrap());
    aggregates.fold(GroupBy::new(["k"]), GroupBy::aggregate)
}

fn threads_give_the_groups_of_one_index(setup: Setup) {
    let [one, three] = [1, 3].map(|it| setup.builder().threads(it).build().unwrap());
    // With the last, a thread gives up.
    for groups in [1, 300, 40_000, 1 << 40] {
        let table = rows(200_000, groups);
        let (batches, job) = (in_batches(&table, 30_011), group_by(ALL));
        // A count of distinct values needs the shared index.
        let shared = job.clone().aggregate(Aggregate::count_distinct("k")).run(&three, &table);
        let columns = Vec::from_iter(0..=ALL.split(' ').count());
        let expected = Vec::from_iter(shared.unwrap().iter().flat_map(|it| it.project(&columns)));
        assert!(!expected.is_empty());
        for device in [&one, &three] {
            assert!(job.run(device, &batches).unwrap() == expected, "{groups} groups");
        }
        let found = job.unordered(true).run(&three, &batches).unwrap();
        assert!(sorted(lines(&found)) == sorted(lines(&expected)), "{groups} groups");
    }
}

fn every_kind_of_key_has_the_same_groups(setup: Setup) {
    use DataType::*;
    let numbers = rows(5000, 100);
    let (keys, job) = (numbers.column(0), group_by("count sum:v"));
    let expected = job.run(setup.device(), &numbers).unwrap()[0].project(&[1, 2]).unwrap();
    // Texts of every length up to 49 bytes, and two of each, which differ in just one byte.
    let spell = |key: i64| {
        let (len, mark) = (key / 2, if key % 2 == 0 { 'a' } else { 'b' });
        (key > 0)
            .then(|| String::from_iter((0..len).map(|at| if at == len / 2 { mark } else { 'x' })))
    };
    let keys_of = keys.as_any().downcast_ref::<Int64Array>().unwrap();
    let texts: ArrayRef =
        Arc::new(StringArray::from_iter(keys_of.values().iter().map(|&it| spell(it))));
    let filled: ArrayRef = Arc::new(StringArray::from_iter_values(
        keys_of.values().iter().map(|&it| spell(it).unwrap_or("c".into())),
    ));
    let coded = [Int8, UInt16, Int32, UInt64].map(|it| Dictionary(it.into(), Utf8.into()));
    let as_texts = [Utf8, LargeUtf8, Utf8View, Binary].into_iter().chain(coded);
    let as_texts = as_texts.flat_map(|it| [&texts, &filled].map(|texts| cast(texts, &it)));
    let as_numbers =
        [Int8, Int16, Int32, Float32, Float64, Decimal128(9, 0)].map(|it| cast(keys, &it));
    for keys in as_texts.chain(as_numbers).map(Result::unwrap) {
        let rows = table([("k", keys.clone()), ("v", numbers.column(1).clone())]);
        let found = job.run(setup.device(), &in_batches(&rows, 2100)).unwrap();
        assert!(found[0].project(&[1, 2]).unwrap() == expected, "{}", keys.data_type());
    }
}

fn few_groups_take_little_memory(setup: Setup) {
    let peak = |len| {
        let device = setup.builder().threads(1).build().unwrap();
        group_by("sum:n").run(&device, &rows(len, 100)).unwrap();
        device.peak_bytes()
    };
    assert_eq!(peak(200_000), peak(20_000));
}

fn auto_keeps_few_groups_off_the_bus(setup: Setup) {
    let (table, job) = (rows(20_000, 100), group_by(ALL));
    let expected = job.run(setup.device(), &table).unwrap();
    let cache = tempfile::tempdir().unwrap();
    let as_hardware = Flaw { rewrite: |wgsl, _| wgsl.into(), cache: cache.path().into() };
    let builder = setup.builder().flaw(as_hardware);
    for choice in [DeviceChoice::Auto, DeviceChoice::Gpu] {
        let device = builder.clone().choose(choice.clone()).build().unwrap();
        let before = device.uploaded_bytes();
        assert!(job.run(&device, &table).unwrap() == expected);
        assert_eq!(device.uploaded_bytes() > before, choice == DeviceChoice::Gpu);
    }
}
