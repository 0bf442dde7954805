//! Queries on public tables, against DuckDB's recorded answers.
//!
//! `TILEWISE_DATA` names the folder; `docs/testing.md` describes what it holds.

use std::collections::HashMap;
use std::path::PathBuf;

use serde::Deserialize;
use tilewise::arrow_array::RecordBatch;
use tilewise::arrow_array::cast::AsArray;
use tilewise::arrow_array::types::Float64Type;
use tilewise::arrow_schema::DataType;
use tilewise::hash::JoinKind;
use tilewise::{Aggregate, Device, GroupBy, Join, TableFile};

use crate::harness::{Setup, Suite};

#[derive(Deserialize)]
struct Query {
    name: String,
    kind: String,
    keys: Vec<String>,
    #[serde(alias = "left")]
    table: String,
    right: Option<String>,
    #[serde(alias = "left_value")]
    value: String,
    right_value: Option<String>,
    rows: usize,
    checksums: HashMap<String, Checksum>,
}

#[derive(Deserialize)]
struct Checksum {
    non_null: usize,
    sum: f64,
    weighted_sum: f64,
}

fn folder() -> Option<PathBuf> {
    std::env::var_os("TILEWISE_DATA").map(Into::into)
}

pub fn register(suite: &mut Suite) {
    let (setups, ignored) = (
        &[Setup::Native, Setup::Tuned, Setup::Baseline],
        folder().is_none().then_some("TILEWISE_DATA is not set"),
    );
    suite.add_on(setups, "hash::real_data::unlimited", ignored, |setup| {
        gives_duckdbs_answers(setup.device())
    });
    // The 3,322 planes take several partitions here, and the largest group-by hundreds.
    suite.add_slow_on(&setups[..2], "hash::real_data::in_partitions", ignored, |setup| {
        let staging = if setup == Setup::Native { 0 } else { 280 << 10 };
        gives_duckdbs_answers(&setup.builder().memory(staging + (128 << 10)).build().unwrap());
    });
}

/// The result, and for each of the query's column names ours. The first is the weight.
fn run(device: &Device, query: &Query) -> (Vec<RecordBatch>, Vec<(String, String)>) {
    let open = |name: &str| {
        TableFile::open(folder().unwrap().join(format!("tables/{name}.parquet"))).unwrap()
    };
    let (table, value) = (open(&query.table), &query.value);
    let kind = match query.kind.as_str() {
        "inner" => JoinKind::Inner,
        "left" => JoinKind::Left,
        "full" => JoinKind::Full,
        "semi" => JoinKind::Semi,
        "anti" => JoinKind::Anti,
        kind => {
            assert_eq!(kind, "group_by");
            let aggregates = [
                Aggregate::count().named("n"),
                Aggregate::count_values(value).named("count"),
                Aggregate::sum(value).named("sum"),
                Aggregate::min(value).named("min"),
                Aggregate::max(value).named("max"),
                Aggregate::mean(value).named("avg"),
            ];
            let batches = aggregates
                .into_iter()
                .fold(GroupBy::new(&query.keys), GroupBy::aggregate)
                .run(device, &table);
            let names = ["n", "count", "sum", "min", "max", "avg"]
                .map(String::from)
                .into_iter()
                .chain(query.keys.clone());
            return (batches.unwrap(), names.map(|name| (name.clone(), name)).collect());
        }
    };
    let joined = Join::on(&query.keys)
        .kind(kind)
        .run(device, &table, &open(query.right.as_ref().unwrap()))
        .unwrap();
    let right = query.right_value.iter().map(|name| {
        let renamed = format!("{name}_right");
        (
            "right_value".into(),
            if joined.schema().index_of(&renamed).is_ok() { renamed } else { name.clone() },
        )
    });
    let names = [("left_value".into(), value.clone())].into_iter().chain(right).collect();
    (joined.batches(100_000).map(Result::unwrap).collect(), names)
}

/// A string counts as the sum of its bytes.
fn numbers(batches: &[RecordBatch], name: &str) -> Vec<Option<f64>> {
    let columns = batches.iter().map(|batch| batch.column_by_name(name).unwrap());
    let numbers = columns.flat_map(|column| match column.as_string_opt::<i32>() {
        Some(texts) => texts.iter().map(|text| Some(text?.bytes().map(f64::from).sum())).collect(),
        None => Vec::from_iter(
            arrow_cast::cast(column, &DataType::Float64).unwrap().as_primitive::<Float64Type>(),
        ),
    });
    numbers.collect()
}

fn gives_duckdbs_answers(device: &Device) {
    let queries: Vec<Query> =
        serde_json::from_slice(&std::fs::read(folder().unwrap().join("tables.json")).unwrap())
            .unwrap();
    assert!(!queries.is_empty());
    for query in queries {
        let (batches, names) = run(device, &query);
        let weights = numbers(&batches, &names[0].1);
        assert_eq!(
            (weights.len(), names.len()),
            (query.rows, query.checksums.len()),
            "{}",
            query.name
        );
        for (theirs, ours) in names {
            let (values, expected) = (numbers(&batches, &ours), &query.checksums[&theirs]);
            let weighted = values
                .iter()
                .zip(&weights)
                .filter_map(|(value, weight)| Some((*value)? * (*weight)?));
            // All but means are whole numbers, whose sums here are exact in an f64.
            let tolerance = if theirs == "avg" { 1e-10 } else { 0.0 };
            assert_eq!(
                values.iter().flatten().count(),
                expected.non_null,
                "{}, {theirs}",
                query.name
            );
            for (found, expected) in [
                (values.iter().flatten().sum::<f64>(), expected.sum),
                (weighted.sum(), expected.weighted_sum),
            ] {
                assert!(
                    (found - expected).abs() <= tolerance * expected.abs(),
                    "{}, {theirs}: {found}, not {expected}",
                    query.name
                );
            }
        }
    }
}
