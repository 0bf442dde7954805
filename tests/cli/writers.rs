//! The files of pandas, Polars, DuckDB, Arrow and NumPy give the clean file's results.
//!
//! `TILEWISE_PYTHON` names a Python that has those. No file has an extension to go by.

use std::collections::HashMap;
use std::fs;
use std::process::Command;
use std::sync::OnceLock;

use super::forms::gzipped;
use super::sales::Fate::{Keeps, Refused, Same, SameAndSays};
use super::sales::{DAY, Form, Table};
use crate::harness::Suite;

const FILES: &str = "pandas_snappy pandas_gzip pandas_brotli pandas_zstd pandas_lz4 pandas_plain \
    pandas_categories pandas_named_index pandas_unnamed_index pandas_nullable_types pandas_csv \
    pandas_named_range pandas_feather polars_parquet polars_categories polars_ipc polars_stream polars_csv \
    pandas_workbook polars_json_lines duckdb_json_lines \
    duckdb_parquet duckdb_version_2 duckdb_decimals duckdb_csv spark_style arrow_in_batches \
    npy_f16_by_rows npy_f16_by_columns npy_f32_by_rows npy_f32_by_columns npy_f64_by_rows \
    npy_f64_by_columns npy_big_endian_by_rows npy_big_endian_by_columns";

pub fn register(suite: &mut Suite) {
    let ignored =
        std::env::var_os("TILEWISE_PYTHON").is_none().then_some("TILEWISE_PYTHON is not set");
    for name in FILES.split_whitespace() {
        suite.add(&format!("cli::writers::{name}"), ignored, || form(name, written(name)).check());
    }
    for name in ["pandas_workbook", "polars_json_lines"] {
        suite.add(&format!("cli::writers::{name}_with_any_byte_damaged"), ignored, || {
            no_damaged_byte_ends_the_process(written(name));
        });
    }
    for name in ["polars_parquet", "polars_ipc", "polars_stream", "npy_f32_by_rows"] {
        suite.add(&format!("cli::writers::{name}_gzipped_on_standard_input"), ignored, || {
            // The other table of this join is CSV, and no float of 32 bits is compared with one of 64.
            let join =
                if name.starts_with("npy") { Refused(&["Float32", "Float64"]) } else { Same };
            form(name, gzipped(written(name))).called("-").but("join", join).check();
        });
        suite.add(&format!("cli::writers::{name}_cut_off"), ignored, || {
            let bytes = written(name);
            form(name, bytes[..bytes.len() * 2 / 3].into())
                .all(Refused(&["cannot be read as"]))
                .check();
        });
        suite.add(&format!("cli::writers::{name}_with_any_byte_damaged"), ignored, || {
            no_damaged_byte_ends_the_process(written(name));
        });
    }
}

fn written(name: &str) -> Vec<u8> {
    static ALL: OnceLock<HashMap<&str, Vec<u8>>> = OnceLock::new();
    let write_all = || {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("sales.csv"), Table::sales().text(",")).unwrap();
        fs::write(folder.path().join("numbers.csv"), Table::numbers().text(",")).unwrap();
        let mut python = Command::new(std::env::var_os("TILEWISE_PYTHON").unwrap());
        let status = python.current_dir(&folder).args(["-c", include_str!("writers.py")]).status();
        assert!(status.unwrap().success());
        FILES.split_whitespace().map(|it| (it, fs::read(folder.path().join(it)).unwrap())).collect()
    };
    ALL.get_or_init(write_all)[name].clone()
}

fn form(name: &str, bytes: Vec<u8>) -> Form {
    let form = Form::of(bytes).called("sales");
    match name {
        "pandas_unnamed_index" => form
            .all(SameAndSays(&["index is left out"]))
            .but("group", Same)
            .but("join", Keeps("day,__index_level_0__,", &[])),
        "pandas_csv" => form.but("join", Keeps("id,unnamed_0,shop", &[])),
        "polars_csv" => form.but("join", Keeps(",\"0,25\",", &[])),
        "duckdb_csv" => form.but("join", Keeps(",NULL,", &[])),
        "spark_style" => form.like(Table::sales().with(DAY, |it| format!("{it}T00:00:00"))),
        _ if name.starts_with("npy") => form.like(Table::numbers()),
        _ => form,
    }
}

/// A reader may give other values, but must not panic or ask for all memory.
fn no_damaged_byte_ends_the_process(bytes: Vec<u8>) {
    let device = crate::harness::Setup::Native.device();
    let fails = |place: &usize| {
        let mut bytes = bytes.clone();
        bytes[*place] ^= 0x7f;
        let file = tilewise::data::ReadOptions::new().read("damaged", &bytes[..]);
        file.and_then(|file| tilewise::GroupBy::all_columns().distinct(device, &file)).is_err()
    };
    assert!((0..bytes.len()).step_by(3).filter(fails).count() > 10);
}
