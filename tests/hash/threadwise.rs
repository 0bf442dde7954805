//! Groups that the host finds from a table's own arrays, beside those of the shared index.

use std::path::Path;
use std::sync::Arc;

use arrow_cast::cast;
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use rand::Rng;
use tilewise::arrow_array::{ArrayRef, Float64Array, Int64Array, RecordBatch, StringArray};
use tilewise::arrow_schema::DataType;
use tilewise::data::ReadOptions;
use tilewise::device::DeviceChoice;
use tilewise::hash::JoinKind;
use tilewise::internals::{Flaw, Limits};
use tilewise::{Aggregate, Device, GroupBy, Join, TableFile};

use super::frames::{lines, table};
use super::sorted;
use crate::harness::{Setup, assert_says, tests};
use crate::tables::random;

tests! {
    on &[Setup::Native] => [threads_give_the_groups_of_one_index, every_kind_of_key_has_the_same_groups, few_groups_take_little_memory,
        dealt_rows_give_the_same_groups, distinct_rows_give_the_same_groups, a_late_outlier_is_summed_exactly,
        a_file_is_folded_as_it_is_read, parts_of_unlike_types_are_refused, joins_number_small_dictionaries, long_results_keep_their_cells];
    on &[Setup::Tuned] => [auto_keeps_few_groups_off_the_bus, auto_sends_many_groups_to_the_gpu];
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

fn whole(batches: &[RecordBatch]) -> RecordBatch {
    arrow_select::concat::concat_batches(&batches[0].schema(), batches).unwrap()
}

/// Compares all aggregates on some devices with those of the shared index.
fn agree(devices: &[&Device], table: &RecordBatch) {
    let (batches, job) = (in_batches(table, 30_011), group_by(ALL));
    // A count of distinct values needs the shared index.
    let shared =
        job.clone().aggregate(Aggregate::count_distinct("k")).run(Setup::Native.device(), table);
    let columns = Vec::from_iter(0..=ALL.split(' ').count());
    let expected = whole(&shared.unwrap()).project(&columns).unwrap();
    for device in devices {
        assert!(whole(&job.run(device, &batches).unwrap()) == expected);
    }
    let found = job.unordered(true).run(devices[0], &batches).unwrap();
    let firsts = |it: &RecordBatch| it.project(&[0, 1, 3, 11]).unwrap();
    assert!(sorted(lines(&[firsts(&whole(&found))])) == sorted(lines(&[firsts(&expected)])));
}

fn with_keys(rows: &RecordBatch, keys: ArrayRef) -> RecordBatch {
    table([("k", keys), ("v", rows.column(1).clone()), ("n", rows.column(2).clone())])
}

fn threads_give_the_groups_of_one_index(setup: Setup) {
    let [one, three] = [1, 3].map(|it| setup.builder().threads(it).build().unwrap());
    for groups in [1, 300, 40_000, 1 << 40] {
        agree(&[&three, &one], &rows(200_000, groups));
    }
}

fn dealt_rows_give_the_same_groups(setup: Setup) {
    // A thread keeps only the groups of its first step.
    let device =
        setup.builder().threads(2).force_limits(Limits { cache_bytes: 1024, ..Limits::HOST });
    let (device, even, mut random) = (device.build().unwrap(), rows(450_000, 20_000), random(3));
    let skewed = (0..450_000)
        .map(|_| format!("key {}", random.random_range(0..1 << 15) >> random.random_range(0..15)));
    for table in [&even, &with_keys(&even, Arc::new(StringArray::from_iter_values(skewed)))] {
        agree(&[&device], table);
    }
}

fn distinct_rows_give_the_same_groups(setup: Setup) {
    // With so few bits, some hundred unlike keys have equal hashes.
    let limits = Limits { hash_mask: 0xffc0_ffff, cache_bytes: 1024, ..Limits::HOST };
    let device = setup.builder().threads(1).force_limits(limits).build().unwrap();
    let (numbers, mut random) = (rows(250_000, 1), random(5));
    let key = |row: u32| match random.random_range(0..900_000) {
        _ if row > 150_000 && row.is_multiple_of(4) => Some("frequent".to_string()),
        0..100 => None,
        key => Some(format!("{key:0width$}", width = [1, 14, 45][key % 3])),
    };
    agree(
        &[&device],
        &with_keys(&numbers, Arc::new(StringArray::from_iter((0..250_000).map(key)))),
    );
}

fn a_late_outlier_is_summed_exactly(setup: Setup) {
    const ROWS: i64 = 150_000;
    let device = setup.builder().threads(1).build().unwrap();
    for (groups, outlier) in [10, ROWS]
        .into_iter()
        .flat_map(|it| [1e30, -1e-30, 5e-324, f64::INFINITY, f64::NAN].map(|outlier| (it, outlier)))
    {
        // The last row's group has nothing else.
        let keys = Int64Array::from_iter_values((0..ROWS).map(|it| it % groups).chain([-1]));
        let values = Float64Array::from_iter_values((0..ROWS).map(|_| 1.5).chain([outlier]));
        let rows = table([("k", Arc::new(keys) as ArrayRef), ("v", Arc::new(values))]);
        let found = whole(&group_by("sum:v").run(&device, &rows).unwrap());
        let sums = found.column(1).as_any().downcast_ref::<Float64Array>().unwrap().values();
        let (last, others) = sums.split_last().unwrap();
        assert_eq!(last.to_bits(), outlier.to_bits());
        assert!(others.iter().all(|&it| it == 1.5 * (ROWS / groups) as f64));
    }
}

fn save(table: &RecordBatch, path: &Path) {
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(70_000)).build();
    let file = std::fs::File::create(path).unwrap();
    let mut writer = ArrowWriter::try_new(file, table.schema(), Some(properties)).unwrap();
    writer.write(table).unwrap();
    writer.close().unwrap();
}

fn a_file_is_folded_as_it_is_read(setup: Setup) {
    let (folder, job) = (tempfile::tempdir().unwrap(), group_by(ALL));
    for groups in [50, 50_000] {
        let (table, path) = (rows(300_000, groups), folder.path().join("rows.parquet"));
        save(&table, &path);
        let (sender, stages) = std::sync::mpsc::channel();
        let device = setup.device().with_progress(move |progress| {
            sender.send(progress.stage).unwrap();
            std::ops::ControlFlow::Continue(())
        });
        let found = whole(&job.run(&device, &TableFile::open(&path).unwrap()).unwrap());
        assert!(found.columns() == whole(&job.run(setup.device(), &table).unwrap()).columns());
        assert_eq!(stages.try_iter().any(|it| it == tilewise::Stage::Surveying), groups > 50);
    }
}

fn parts_of_unlike_types_are_refused(setup: Setup) {
    let (folder, first) = (tempfile::tempdir().unwrap(), rows(140_000, 5));
    let floats = cast(first.column(2), &DataType::Float64).unwrap();
    let second =
        table([("k", first.column(0).clone()), ("v", first.column(1).clone()), ("n", floats)]);
    let paths = ["a.parquet", "b.parquet"].map(|it| folder.path().join(it));
    paths.iter().zip([first, second]).for_each(|(path, table)| save(&table, path));
    let outcome =
        group_by("sum:n").run(setup.device(), &ReadOptions::new().open_all(paths).unwrap());
    assert_says(outcome.unwrap_err(), &["\"n\"", "Int64", "Float64"]);
}

fn joins_number_small_dictionaries(setup: Setup) {
    let side = |rows: usize, step: usize| {
        let texts = (0..rows)
            .map(|it| Some(it * step % 11).filter(|&it| it != 3).map(|it| format!("t{it}")));
        table([("k", Arc::new(StringArray::from_iter(texts)) as ArrayRef)])
    };
    // Each batch has a dictionary of its own.
    let coded = |it: &RecordBatch| {
        let coded = DataType::Dictionary(DataType::Int8.into(), DataType::Utf8.into());
        let batches = in_batches(it, 1001).into_iter();
        Vec::from_iter(batches.map(|it| table([("k", cast(it.column(0), &coded).unwrap())])))
    };
    let (left, right) = (side(3000, 7), side(8, 2));
    for kind in [JoinKind::Inner, JoinKind::Full, JoinKind::Anti] {
        let join = Join::on(["k"]).kind(kind);
        let found = join.run(setup.device(), &coded(&left), &coded(&right)).unwrap();
        let expected = join.run(setup.device(), &left, &right).unwrap();
        assert!(lines(&found.to_batches().unwrap()) == lines(&expected.to_batches().unwrap()));
    }
}

fn long_results_keep_their_cells(setup: Setup) {
    // A batch's text has more bytes than a huge page.
    let text = |row: i64| {
        (row % 13 != 0).then(|| format!("{row:0width$}", width = [2, 90][usize::from(row % 5 > 1)]))
    };
    let side = |rows: &[i64], name| {
        let texts = StringArray::from_iter(rows.iter().map(|&it| text(it)));
        table([
            ("k", Arc::new(Int64Array::from(rows.to_vec())) as ArrayRef),
            (name, Arc::new(texts)),
        ])
    };
    let left = Vec::from_iter(0..100_000);
    let right = Vec::from_iter(left.iter().rev().copied().filter(|it| it % 1000 != 7));
    let sides = [side(&left, "own"), side(&right, "other")].map(|it| in_batches(&it, 30_011));
    let joined =
        Join::on(["k"]).kind(JoinKind::Left).run(setup.device(), &sides[0], &sides[1]).unwrap();
    let found = whole(&joined.to_batches().unwrap());
    found.columns().iter().for_each(|it| it.to_data().validate_full().unwrap());
    let others = StringArray::from_iter(left.iter().map(|&it| text(it).filter(|_| it % 1000 != 7)));
    assert!(found.columns()[..2] == *side(&left, "own").columns());
    assert!(found.columns()[2..] == [Arc::new(others) as ArrayRef]);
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

fn auto_sends_many_groups_to_the_gpu(setup: Setup) {
    let cache = tempfile::tempdir().unwrap();
    let as_hardware = Flaw { rewrite: |wgsl, _| wgsl.into(), cache: cache.path().into() };
    let builder = setup.builder().flaw(as_hardware).choose(DeviceChoice::Auto).threads(1);
    let device =
        builder.force_limits(Limits { cache_bytes: 1 << 20, ..Limits::HOST }).build().unwrap();
    // Keys of three words do not fill the pieces of an upload evenly.
    let numbers = rows(200_000, 20_000);
    let keys = numbers.column(0).as_any().downcast_ref::<Int64Array>().unwrap().values();
    let table = with_keys(
        &numbers,
        Arc::new(StringArray::from_iter_values(keys.iter().map(|it| format!("key {it}")))),
    );
    let (job, batches, before) =
        (group_by("sum:n"), in_batches(&table, 30_011), device.uploaded_bytes());
    assert!(
        whole(&job.run(&device, &batches).unwrap())
            == whole(&job.run(Setup::Native.device(), &table).unwrap())
    );
    assert!(device.uploaded_bytes() - before >= 20 * 200_000);
}
