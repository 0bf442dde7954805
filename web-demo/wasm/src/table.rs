//! A file that the visitor gave.

use serde::Deserialize;
use serde_json::json;
use tilewise::TableFile;
use tilewise::arrow_schema::{DataType, FieldRef};
use tilewise::data::ReadOptions;
use wasm_bindgen::prelude::*;

use crate::host::{self, Result};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reading {
    separator: Option<char>,
    decimal: Option<String>,
    date_order: Option<String>,
    header: Option<bool>,
    skip_lines: Option<usize>,
    encoding: Option<String>,
    missing: Option<Vec<String>>,
    keep_blank_rows: Option<bool>,
}

fn given<T>(
    options: ReadOptions,
    value: Option<T>,
    set: fn(ReadOptions, T) -> ReadOptions,
) -> ReadOptions {
    value.into_iter().fold(options, set)
}

#[wasm_bindgen]
pub struct Table(pub(crate) TableFile);

#[wasm_bindgen]
impl Table {
    pub fn read(name: &str, bytes: &[u8], reading: &str) -> Result<Table> {
        let reading: Reading = serde_json::from_str(reading)?;
        let decimal = reading.decimal.map(|it| it.parse()).transpose()?;
        let date_order = reading.date_order.map(|it| it.parse()).transpose()?;
        let mut options = ReadOptions::new().keep_spelling(true).with_progress(host::watch);
        options = given(options, reading.separator, ReadOptions::separator);
        options = given(options, decimal, ReadOptions::decimal);
        options = given(options, date_order, ReadOptions::date_order);
        options = given(options, reading.header, ReadOptions::header);
        options = given(options, reading.skip_lines, ReadOptions::skip_lines);
        options = given(options, reading.encoding, ReadOptions::encoding);
        options = given(options, reading.missing, ReadOptions::missing);
        options = given(options, reading.keep_blank_rows, ReadOptions::keep_blank_rows);
        Ok(Self(options.read(name, bytes)?))
    }

    pub fn describe(&self) -> String {
        let column = |field: &FieldRef| {
            let kind = match field.data_type() {
                DataType::Boolean => "truth",
                it if it.is_numeric() => "number",
                it if it.is_temporal() => "time",
                _ => "text",
            };
            json!({"name": field.name(), "kind": kind})
        };
        let columns = Vec::from_iter(self.0.schema().fields().iter().map(column));
        json!({"rows": self.0.rows(), "columns": columns, "notes": self.notes()}).to_string()
    }

    /// There may be more after a job.
    pub fn notes(&self) -> Vec<String> {
        self.0.notes()
    }
}
