//! Under any limit on host memory, a job on tables gives the result that it gives without one.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow_cast::cast;
use arrow_select::take::take_record_batch;
use rand::Rng;
use tilewise::arrow_array::{ArrayRef, Int64Array, RecordBatch, UInt64Array};
use tilewise::arrow_schema::{DataType, Field, Schema, TimeUnit};
use tilewise::data::ReadOptions;
use tilewise::hash::JoinKind::{self, Anti, Full, Inner, Left, Right, Semi};
use tilewise::{Device, Error, GroupBy, Join, Rows};

use super::any_table::{Types, any_table};
use super::frames::{cut, floats, ints, lines, table, texts};
use super::sorted;
use crate::harness::{Setup, assert_says, tests};
use crate::tables::random;

tests! {
    plain: [
        distinct_rows_are_the_same,
        columns_of_any_type_come_back,
        text_files_keep_their_spelling,
        a_file_is_cut_at_any_row,
        progress_ends_at_its_total_and_can_stop_the_job,
    ];
    on &[Setup::Native, Setup::Tuned] => [groups_are_the_same, joins_are_the_same];
}

const KINDS: [JoinKind; 6] = [Inner, Left, Right, Full, Semi, Anti];
const FOLDED: &str = "count count:v sum:v mean:v variance:v std:v min:v max:v first:v last:v \
    min:word last:word max:size sum:price mean:price max:price sum:wait mean:wait std:many";
const WHOLE: &str = "count_distinct:word median:v quantile:0.9:wait sum:v";

/// Its keys have `few`, `many` and `all` values, and one value of `skewed` has half of the rows.
fn sales(rows: usize, seed: u64) -> RecordBatch {
    let random = &mut random(seed);
    let mut draw = |count: i64| {
        Vec::from_iter(
            (0..rows).map(|_| random.random_bool(0.95).then(|| random.random_range(0..count))),
        )
    };
    let words =
        Vec::from_iter(draw(1500).iter().map(|it| {
            it.map(|it| "wé".repeat(usize::try_from(it).unwrap() % 30) + &it.to_string())
        }));
    let sizes = Vec::from_iter(
        draw(3)
            .iter()
            .map(|it| it.map(|it| ["small", "medium", "large"][usize::try_from(it).unwrap()])),
    );
    let number = |it: i64| {
        [0.0, -0.0, 1e-30, -1e30]
            .get(usize::try_from(it).unwrap())
            .copied()
            .unwrap_or((it as f64).sin())
    };
    let dictionary = DataType::Dictionary(DataType::Int8.into(), DataType::Utf8.into());
    table([
        ("few", ints(&draw(5))),
        ("many", ints(&draw(700))),
        ("all", ints(&draw(1 << 40))),
        ("skewed", ints(&Vec::from_iter(draw(4000).iter().map(|it| it.map(|it| it.max(2000)))))),
        ("word", texts(&Vec::from_iter(words.iter().map(Option::as_deref)))),
        ("size", cast(&texts(&sizes), &dictionary).unwrap()),
        ("v", floats(&Vec::from_iter(draw(300).iter().map(|it| it.map(number))))),
        ("price", cast(&ints(&draw(1 << 62)), &DataType::Decimal128(38, 6)).unwrap()),
        ("wait", cast(&ints(&draw(9999)), &DataType::Duration(TimeUnit::Millisecond)).unwrap()),
    ])
}

#[track_caller]
fn assert_alike(found: &[RecordBatch], expected: &[RecordBatch], case: &str) {
    assert!(
        found.iter().all(|it| it.schema() == expected[0].schema()),
        "{case}: {:?} {:?}",
        found[0].schema(),
        expected[0].schema()
    );
    let [found, expected] = [found, expected].map(lines);
    let difference = found.iter().zip(&expected).find(|it| it.0 != it.1);
    assert_eq!((found.len(), difference), (expected.len(), None), "{case}");
}

fn grouping(keys: &str, aggregates: &str) -> GroupBy {
    let aggregates = aggregates.split_whitespace().map(|it| it.parse().unwrap());
    aggregates.fold(GroupBy::new(keys.split_whitespace()), GroupBy::aggregate)
}

fn groups_are_the_same(setup: Setup) {
    let (rows, limits) = match setup {
        Setup::Native => (4000, &[1, 2 << 20][..]),
        _ => (1000, &[1 << 20][..]),
    };
    let (table, device) = (cut(&sales(rows, 1)), setup.device());
    for keys in ["", "few", "many", "all", "skewed", "word size", "v", "size"] {
        for job in [FOLDED, WHOLE].map(|it| grouping(keys, it)) {
            let expected = job.run(Setup::Native.device(), &table).unwrap();
            for &limit in limits {
                let job = job.clone().host_memory(limit);
                assert_alike(&job.run(device, &table).unwrap(), &expected, keys);
                if keys == "all" {
                    let free = job.unordered(true).run(device, &table).unwrap();
                    assert!(sorted(lines(&free)) == sorted(lines(&expected)));
                }
            }
        }
    }
}

fn distinct_rows_are_the_same() {
    let (table, device) = (cut(&sales(6000, 2)), Setup::Native.device());
    for job in [GroupBy::all_columns(), GroupBy::new(["few"]), GroupBy::new(["word", "few"])] {
        let found = job.clone().host_memory(1).stream_distinct(device, &table).unwrap();
        let (expected, schema) = (job.distinct(device, &table).unwrap(), found.schema());
        assert_eq!((found.len(), schema), (lines(&expected).len() as u64, expected[0].schema()));
        assert_alike(&found.into_batches().unwrap(), &expected, "distinct");
    }
}

fn join_alike(device: &Device, join: &Join, [left, right]: [Rows<'_>; 2], limit: u64) {
    let [found, expected] =
        [(device, limit), (Setup::Native.device(), u64::MAX)].map(|(device, limit)| {
            join.clone().host_memory(limit).run(device, left, right).unwrap().to_batches().unwrap()
        });
    assert_alike(&found, &expected, &format!("{join:?}"));
}

fn joins_are_the_same(setup: Setup) {
    let [large, other, small, none] =
        [2500, 2000, 30, 0].map(|rows| cut(&sales(rows, rows as u64)));
    let cases = [
        (&large, &other, "word"),
        (&large, &other, "many size"),
        (&large, &small, "v"),
        (&small, &large, "skewed"),
        (&large, &none, "word"),
        (&none, &large, "word"),
    ];
    let (kinds, limit) =
        if setup == Setup::Native { (&KINDS[..], 1) } else { (&[Full][..], 1 << 20) };
    for (left, right, keys) in cases {
        for &kind in kinds {
            let join = Join::on(keys.split(' ')).kind(kind);
            join_alike(setup.device(), &join, [left.into(), right.into()], limit);
        }
    }
}

fn columns_of_any_type_come_back() {
    let device = Setup::Native.device();
    for seed in 0..30 {
        let small = any_table(seed, Types::All);
        let Some(last) = (small.num_rows() as u64).checked_sub(1) else { continue };
        let rows = UInt64Array::from_iter_values((0..1500).map(|row| row % (last + 1)));
        let (schema, mut columns, _) = take_record_batch(&small, &rows).unwrap().into_parts();
        columns[0] = Arc::new(Int64Array::from_iter_values((0..1500).map(|row| row * row % 1201)));
        let large = RecordBatch::try_new(schema, columns).unwrap();
        let [found, expected] = [1, u64::MAX]
            .map(|it| GroupBy::new(["id"]).host_memory(it).distinct(device, &large).unwrap());
        assert_alike(&found, &expected, &format!("seed {seed}"));
        join_alike(
            device,
            &Join::on(["id"]).kind(Full),
            [(&large.slice(0, 400)).into(), (&large).into()],
            1,
        );
    }
}

/// Each rare spelling is in one piece only, which must not be read differently for it.
fn text_files_keep_their_spelling() {
    let file = |rows: usize, rare: &str| {
        let line = |row: usize| {
            format!(
                "{},{}.50,2025-03-{:02},{:03}\n",
                row * row % 2003,
                row % 90,
                1 + row % 28,
                row % 500
            )
        };
        let text = format!("id,price,day,zip\n{}{rare}\n", String::from_iter((0..rows).map(line)));
        ReadOptions::new().read("sales", text.as_bytes()).unwrap()
    };
    let (plain, device) = (file(3000, ""), Setup::Native.device());
    let ids: ArrayRef = Arc::new(Int64Array::from_iter_values(0..2500));
    let numbers = RecordBatch::try_new(
        Schema::new(vec![Field::new("id", DataType::Int64, false)]).into(),
        vec![ids],
    )
    .unwrap();
    for rare in ["", "NA,NA,NA,NA", "007,1e3,,7", "4.0,inf,2025-03-04 10:00:00,1"] {
        let other = file(2500, rare);
        for keys in ["id", "day zip", "price"] {
            let job = grouping(keys, "sum:price max:price first:price sum:zip min:day mean:id");
            let [found, expected] =
                [1, u64::MAX].map(|it| job.clone().host_memory(it).run(device, &other).unwrap());
            assert_alike(&found, &expected, rare);
        }
        let join = Join::on(["id"]).kind(Full);
        join_alike(device, &join, [(&plain).into(), (&other).into()], 1);
        if rare.starts_with("007") {
            for limit in [1, u64::MAX] {
                let refused = join.clone().host_memory(limit).run(device, &other, &numbers);
                assert_says(refused.unwrap_err(), &["differ in type"]);
            }
        } else {
            join_alike(device, &join, [(&other).into(), (&numbers).into()], 1);
        }
    }
}

fn a_file_is_cut_at_any_row() {
    let (table, device) = (sales(2000, 3), Setup::Native.device());
    let [found, expected] = [1, u64::MAX]
        .map(|it| Join::on(["word"]).host_memory(it).run(device, &table, &table).unwrap());
    assert_eq!((found.len(), found.schema()), (expected.len(), expected.schema()));
    for range in [0..0, 0..1, 777..2999, found.len() - 1..found.len()] {
        let [found, expected] = [&found, &expected].map(|it| it.slice(range.clone()).unwrap());
        assert_alike(&[found], &[expected], "a slice");
    }
    assert!(found.batches(100).all(|it| it.unwrap().num_rows() <= 100));
}

fn progress_ends_at_its_total_and_can_stop_the_job() {
    let (table, device) = (sales(4000, 4), Setup::Native.device());
    let (job, (sender, reports)) =
        (grouping("all", "count").host_memory(1), std::sync::mpsc::channel());
    let watched = device.with_progress(move |it| {
        sender.send((it.done, it.total)).unwrap();
        ControlFlow::Continue(())
    });
    job.run(&watched, &table).unwrap();
    let (done, total) = reports.try_iter().last().unwrap();
    assert_eq!((done, total), (4000, 4000));
    let stopped = device.with_progress(|it| {
        if it.done > 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    assert!(matches!(job.run(&stopped, &table), Err(Error::Cancelled)));
}
