//! A value comes back from a group-by or a join as it went in, in its type and with its annotations.

use std::sync::Arc;

use arrow_cast::cast;
use tilewise::arrow_array::cast::AsArray;
use tilewise::arrow_array::types::{Float64Type, Int8Type};
use tilewise::arrow_array::*;
use tilewise::arrow_schema::{DataType, Field, Schema};
use tilewise::hash::JoinKind;
use tilewise::{Aggregate, Error, GroupBy, Join};

use super::any_table::{Types, any_table, assert_same};
use super::frames::{cut, ints, lines, table, texts};
use crate::harness::{Setup, assert_says, tests};

tests! {
    on &[Setup::Native, Setup::Tuned] => [
        any_table_comes_back_from_distinct_and_a_self_join,
        nested_keys_are_compared_by_value,
        ordered_categories_have_their_own_extremes,
        unlike_extension_types_never_match,
        counts_are_signed,
        batches_of_long_cells_are_sized_in_bytes,
    ];
}

fn any_table_comes_back_from_distinct_and_a_self_join(setup: Setup) {
    let device = setup.device();
    for seed in 0..if setup == Setup::Native { 200 } else { 10 } {
        let whole = any_table(seed, Types::All);
        let parts = if seed % 2 == 0 { cut(&whole) } else { vec![whole.clone()] };
        assert_same(&GroupBy::all_columns().distinct(device, &parts).unwrap(), &whole);
        let twice = [&parts[..], &parts].concat();
        assert_same(&GroupBy::all_columns().distinct(device, &twice).unwrap(), &whole);

        let width = whole.num_columns();
        for kind in [JoinKind::Inner, JoinKind::Full] {
            let joined = Join::on(["id"]).kind(kind).run(device, &parts, &parts).unwrap();
            let joined = joined.to_batches().unwrap();
            for first in [1, width] {
                let side = |batch: &RecordBatch| {
                    let batch = batch
                        .project(&Vec::from_iter([0].into_iter().chain(first..first + width - 1)))
                        .unwrap();
                    let fields = batch.schema_ref().fields().iter();
                    let fields = fields
                        .map(|it| Field::clone(it).with_name(it.name().trim_end_matches("_right")));
                    RecordBatch::try_new(
                        Schema::new(Vec::from_iter(fields)).into(),
                        batch.columns().into(),
                    )
                    .unwrap()
                };
                assert_same(&Vec::from_iter(joined.iter().map(side)), &whole);
            }
        }
        let stranger = table([("id", ints(&[Some(0)]))]);
        let lone = Join::on(["id"]).kind(JoinKind::Left).run(device, &stranger, &parts).unwrap();
        let lone = lone.slice(0..1).unwrap();
        assert!(lone.columns()[1..].iter().all(|it| it.logical_null_count() == 1), "{lone:?}");
    }
}

fn nested_keys_are_compared_by_value(setup: Setup) {
    let lists = [
        Some(vec![Some(0.0), Some(f64::NAN)]),
        Some(vec![Some(-0.0), Some(-f64::NAN)]),
        Some(vec![Some(0.0)]),
        Some(vec![None]),
        Some(vec![]),
        None,
    ];
    let lists =
        table([("k", Arc::new(ListArray::from_iter_primitive::<Float64Type, _, _>(lists)) as _)]);
    let (codes, _) = GroupBy::new(["k"]).factorize(setup.device(), &cut(&lists)).unwrap();
    assert_eq!(codes.values(), &[0, 0, 1, 2, 3, 4]);
    assert_eq!(Join::on(["k"]).run(setup.device(), &lists, &lists).unwrap().len(), 7);
    let least = GroupBy::new(["k"]).aggregate(Aggregate::min("k")).run(setup.device(), &lists);
    assert_says(least.unwrap_err(), &["List", "has no min"]);

    let pairs = [("a", texts(&[Some("xy"), Some("x")])), ("b", texts(&[Some("z"), Some("yz")]))];
    let pairs = table([("k", Arc::new(StructArray::from(table(pairs))) as _)]);
    assert_eq!(GroupBy::new(["k"]).run(setup.device(), &pairs).unwrap()[0].num_rows(), 2);
}

fn sizes(categories: ArrayRef, indices: &[i8]) -> RecordBatch {
    let sizes = DictionaryArray::<Int8Type>::new(indices.to_vec().into(), categories);
    let field = Field::new("size", sizes.data_type().clone(), true).with_dict_is_ordered(true);
    let schema = Schema::new(vec![Field::new("k", DataType::Int64, true), field]);
    RecordBatch::try_new(schema.into(), vec![ints(&vec![Some(1); indices.len()]), Arc::new(sizes)])
        .unwrap()
}

fn ordered_categories_have_their_own_extremes(setup: Setup) {
    let extremes =
        GroupBy::new(["k"]).aggregate(Aggregate::min("size")).aggregate(Aggregate::max("size"));
    let run = |parts: &[RecordBatch]| extremes.run(setup.device(), parts);
    let words = |all: &str| texts(&Vec::from_iter(all.split(' ').map(Some)));
    let all = sizes(words("small medium large"), &[1, 2, 0]);
    assert_eq!(lines(&run(&cut(&all)).unwrap()), ["1|small|large"]);
    let falling = sizes(ints(&[Some(3), Some(2), Some(1)]), &[1, 2, 0]);
    assert_eq!(lines(&run(&[falling]).unwrap()), ["1|3|1"]);

    let upper = sizes(words("medium large"), &[1]);
    let found = run(&[upper.clone(), sizes(words("small medium"), &[0])]).unwrap();
    assert_eq!(lines(&found), ["1|small|large"]);
    assert_eq!(found[0].column(1).as_any_dictionary().values(), &words("small medium large"));
    assert_eq!(found[0].schema().field(1).dict_is_ordered(), Some(true));
    for other in ["large medium", "small large"] {
        assert_says(
            run(&[upper.clone(), sizes(words(other), &[0])]).unwrap_err(),
            &["\"size\"", "one order"],
        );
    }
}

fn unlike_extension_types_never_match(setup: Setup) {
    let periods = |frequency: &str| {
        let notes =
            [("ARROW:extension:name", "pandas.period"), ("ARROW:extension:metadata", frequency)];
        let field = Field::new("k", DataType::Int64, true).with_metadata(notes);
        RecordBatch::try_new(Schema::new(vec![field]).into(), vec![ints(&[Some(648)])]).unwrap()
    };
    let (device, months) = (setup.device(), periods(r#"{"freq": "M"}"#));
    assert_eq!(Join::on(["k"]).run(device, &months, &periods(r#"{"freq":"M"}"#)).unwrap().len(), 1);
    for other in [periods(r#"{"freq": "D"}"#), table([("k", ints(&[Some(648)]))])] {
        assert_says(
            Join::on(["k"]).run(device, &months, &other).unwrap_err(),
            &["differ in type", "pandas.period"],
        );
    }
    let run = |aggregate| GroupBy::new(["k"]).aggregate(aggregate).run(device, &months);
    assert_says(run(Aggregate::sum("k")).unwrap_err(), &["pandas.period", "has no sum"]);
    assert_eq!(
        run(Aggregate::max("k")).unwrap()[0].schema().field(1).extension_type_name(),
        Some("pandas.period")
    );
}

fn counts_are_signed(setup: Setup) {
    let truths = table([("v", cast(&ints(&[Some(1), Some(1)]), &DataType::Boolean).unwrap())]);
    let counts = ["count", "count:v", "count_distinct:v", "sum:v"].map(|it| it.parse().unwrap());
    let found = counts.into_iter().fold(GroupBy::new(["v"]), GroupBy::aggregate);
    let found = found.run(setup.device(), &truths).unwrap();
    assert_eq!(found[0].columns()[1..], [2, 2, 1, 2].map(|it| ints(&[Some(it)])));
}

fn batches_of_long_cells_are_sized_in_bytes(setup: Setup) {
    let long = "x".repeat(10 << 20);
    let right = table([("k", ints(&[Some(1)])), ("text", texts(&[Some(&long)]))]);
    let left = table([("k", ints(&vec![Some(1); 500_000]))]);
    let joined = Join::on(["k"]).run(setup.device(), &left, &right).unwrap();
    assert!(joined.batches(u64::MAX).take(2).all(|batch| batch.unwrap().num_rows() == 6));
    for refused in [joined.to_batches().map(drop), joined.slice(0..joined.len()).map(drop)] {
        assert!(matches!(refused, Err(Error::HostMemory { needed: 5_000_000_000_000.., .. })));
    }
}
