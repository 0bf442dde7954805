//! Aggregates of Arrow columns: nulls, types and names.

use std::sync::Arc;

use arrow_cast::cast;
use tilewise::arrow_array::{ArrayRef, Decimal128Array, RecordBatch};
use tilewise::arrow_schema::{DataType, TimeUnit};
use tilewise::{Aggregate, Device, GroupBy};

use super::cramped;
use super::frames::{cut, floats, ints, lines, names, table, texts};
use crate::harness::{Setup, assert_says, tests};

tests! {
    on Setup::ALL => [aggregates_pass_over_nulls, text_has_extremes_and_ends_but_no_sum, partitions_change_nothing, quantiles_lie_between_two_values, wide_decimals_and_times_add_up];
    on &[Setup::Native, Setup::Tuned] => [results_have_the_types_that_suit_their_columns, results_are_named, without_keys_the_table_is_one_group];
}

const ALL: &str =
    "count count:v sum:v mean:v variance:v min:v max:v first:v last:v count_distinct:v";

fn group(
    device: &Device,
    keys: &[i64],
    values: ArrayRef,
    aggregates: &str,
) -> tilewise::Result<Vec<RecordBatch>> {
    let table =
        table([("k", ints(&keys.iter().copied().map(Some).collect::<Vec<_>>())), ("v", values)]);
    let aggregates = aggregates.split(' ').map(|it| it.parse().unwrap());
    aggregates.fold(GroupBy::new(["k"]), GroupBy::aggregate).run(device, &cut(&table))
}

fn aggregates_pass_over_nulls(setup: Setup) {
    let keys = [1, 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5];
    let values = [
        None,
        Some(4.0),
        Some(1.0),
        Some(1.0),
        None,
        None,
        None,
        Some(2.0),
        None,
        Some(f64::INFINITY),
        Some(1.0),
        Some(f64::NAN),
        Some(1.0),
    ];
    let expected = [
        "1|5|3|6.0|2.0|3.0|1.0|4.0|4.0|1.0|2",
        "2|2|0|-|-|-|-|-|-|-|0",
        "3|2|1|2.0|2.0|-|2.0|2.0|2.0|2.0|1",
        "4|2|2|inf|inf|NaN|1.0|inf|inf|1.0|2",
        "5|2|2|NaN|NaN|NaN|1.0|NaN|NaN|1.0|2",
    ];
    assert_eq!(lines(&group(setup.device(), &keys, floats(&values), ALL).unwrap()), expected);
    let nulls = tilewise::arrow_array::new_null_array(&DataType::Null, 1);
    assert_eq!(lines(&group(setup.device(), &[1], nulls, ALL).unwrap()), ["1|1|0|-|-|-|-|-|-|-|0"]);
    assert_eq!(group(setup.device(), &[], floats(&[]), ALL).unwrap()[0].num_columns(), 11);
}

fn text_has_extremes_and_ends_but_no_sum(setup: Setup) {
    let (keys, values) = ([1, 1, 1, 1, 2], texts(&[Some("b"), Some("é"), Some(""), None, None]));
    let found =
        group(setup.device(), &keys, values.clone(), "min:v max:v first:v last:v count_distinct:v")
            .unwrap();
    assert_eq!(lines(&found), ["1||é|b||3", "2|-|-|-|-|0"]);
    for function in ["sum", "mean", "variance"] {
        let error =
            group(setup.device(), &keys, values.clone(), &format!("{function}:v")).unwrap_err();
        assert_says(error, &["\"v\"", "text", function]);
    }
    assert_says(group(setup.device(), &keys, values, "sum:w").unwrap_err(), &["no column \"w\""]);
}

fn partitions_change_nothing(setup: Setup) {
    let keys: Vec<i64> = (0..9000).map(|row| row * row % 7919).collect();
    let values =
        floats(&Vec::from_iter((0..9000).map(|row| (row % 3 > 0).then(|| f64::from(row).sin()))));
    let [whole, parts] = [Setup::Native.device(), &cramped(setup)]
        .map(|device| group(device, &keys, values.clone(), ALL).unwrap());
    assert!(lines(&whole) == lines(&parts));
}

fn results_have_the_types_that_suit_their_columns(setup: Setup) {
    use DataType::*;
    let values = ints(&[Some(100), Some(-2), Some(100)]);
    let cases = [
        (Int8, "sum:v min:v max:v", "198|-2|100", Int64),
        (UInt16, "sum:v min:v max:v", "200|100|100", UInt64),
        (Float16, "sum:v min:v mean:v", "198.0|-2|66.0", Float64),
        (Boolean, "sum:v min:v mean:v", "3|true|1.0", Int64),
        (
            Decimal128(9, 2),
            "sum:v min:v mean:v variance:v",
            "198.00|-2.00|66.0|3468.0",
            Decimal128(38, 2),
        ),
        (Date32, "min:v max:v", "1969-12-30|1970-04-11", Date32),
        (Dictionary(Int8.into(), Int64.into()), "sum:v max:v last:v", "198|100|100", Int64),
    ];
    for (data_type, aggregates, line, first_type) in cases {
        let found =
            group(setup.device(), &[0; 3], cast(&values, &data_type).unwrap(), aggregates).unwrap();
        assert_eq!((&lines(&found)[0][2..], found[0].column(1).data_type()), (line, &first_type));
    }
    let dates = cast(&values, &Date32).unwrap();
    assert_says(group(setup.device(), &[0; 3], dates, "sum:v").unwrap_err(), &["\"v\"", "Date32"]);
    assert_says(
        group(setup.device(), &[0; 2], ints(&[Some(i64::MAX); 2]), "sum:v").unwrap_err(),
        &["\"v\"", "does not fit"],
    );
}

fn results_are_named(setup: Setup) {
    let table = table([("count", ints(&[Some(1)])), ("a:b", ints(&[Some(2)]))]);
    let aggregates = [
        Aggregate::count(),
        "Count-Distinct:a:b".parse().unwrap(),
        Aggregate::sum("a:b").named("total"),
    ];
    let found = aggregates
        .into_iter()
        .fold(GroupBy::new(["count"]), GroupBy::aggregate)
        .run(setup.device(), &table);
    assert_eq!(names(&found.unwrap()[0]), "count|count_|count_distinct_a:b|total");
    for wrong in ["sum", "mode:v", "quantile:v", "count:", ""] {
        assert_says(wrong.parse::<Aggregate>().unwrap_err(), &["FUNCTION:COLUMN", "variance"]);
    }
}

fn quantiles_lie_between_two_values(setup: Setup) {
    let (keys, all) =
        ([1, 1, 1, 1, 1, 2, 3, 4, 4], "median:v quantile:0:v quantile:0.25:v quantile:1:v std:v");
    let values =
        [Some(9), None, Some(-1), Some(1), Some(-1), None, Some(5), Some(i64::MIN), Some(i64::MAX)];
    let found = group(setup.device(), &keys, ints(&values), all).unwrap();
    assert_eq!(names(&found[0]), "k|median_v|quantile_0_v|quantile_0.25_v|quantile_1_v|std_v");
    let spread = (68.0_f64 / 3.0).sqrt();
    assert_eq!(
        lines(&found)[..3],
        [&format!("1|0.0|-1.0|-1.0|9.0|{spread}"), "2|-|-|-|-|-", "3|5.0|5.0|5.0|5.0|-"]
    );
    // The variance of the second group is more than a float holds.
    let values = floats(&[f64::INFINITY, f64::INFINITY, 1.0, 1e300, -1e300, 0.0].map(Some));
    let found = group(setup.device(), &[1, 1, 1, 2, 2, 2], values, "median:v std:v").unwrap();
    assert_eq!(lines(&found), ["1|inf|NaN", "2|0.0|1e300"]);
    for text in ["quantile:1.5:v", "quantile:NaN:v"] {
        assert_says(group(setup.device(), &[], ints(&[]), text).unwrap_err(), &["from 0 to 1"]);
    }
}

fn wide_decimals_and_times_add_up(setup: Setup) {
    let decimals = |values: [i128; 3]| -> ArrayRef {
        Arc::new(Decimal128Array::from(values.to_vec()).with_precision_and_scale(38, 1).unwrap())
    };
    let (device, large) = (setup.device(), 10_i128.pow(37));
    let found = group(
        device,
        &[0; 3],
        decimals([6 * large + 1, -3 * large, 2]),
        "sum:v mean:v min:v max:v",
    );
    let zeros = "0".repeat(36);
    assert_eq!(lines(&found.unwrap()), [format!("0|3{zeros}.3|1e36|-3{zeros}.0|6{zeros}.1")]);
    assert_says(group(device, &[0; 3], decimals([9 * large; 3]), "sum:v").unwrap_err(), &["\"v\""]);

    let seconds = ints(&[Some(1), Some(3), Some(7)]);
    let [spans, times] =
        [DataType::Duration(TimeUnit::Second), DataType::Timestamp(TimeUnit::Second, None)]
            .map(|it| cast(&seconds, &it).unwrap());
    let found = group(device, &[0; 3], spans, "sum:v mean:v median:v").unwrap();
    assert_eq!(lines(&found), ["0|PT11S|PT4S|PT3S"]);
    let found = group(device, &[0; 3], times.clone(), "mean:v median:v").unwrap();
    assert_eq!(lines(&found), ["0|1970-01-01T00:00:04|1970-01-01T00:00:03"]);
    assert_says(group(device, &[0; 3], times, "sum:v").unwrap_err(), &["\"v\"", "Timestamp"]);
}

fn without_keys_the_table_is_one_group(setup: Setup) {
    let table = table([("v", ints(&[Some(4), None, Some(1)]))]);
    let aggregates =
        ["count", "sum:v", "median:v", "count_distinct:v"].map(|it| it.parse().unwrap());
    let job = aggregates.into_iter().fold(GroupBy::new([""; 0]), GroupBy::aggregate);
    assert_eq!(lines(&job.run(setup.device(), &table).unwrap()), ["3|5|2.5|2"]);
    assert_eq!(lines(&job.run(setup.device(), &table.slice(0, 0)).unwrap()), ["0|-|-|0"]);
}
