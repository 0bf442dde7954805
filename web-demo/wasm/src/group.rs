//! Group-by.

use arrow_cast::display::{ArrayFormatter, FormatOptions};
use serde::Deserialize;
use serde_json::json;
use tilewise::GroupBy;
use tilewise::arrow_array::ArrayRef;
use wasm_bindgen::prelude::*;

use crate::host::{self, Machine, Result};
use crate::table::Table;

/// The rows that come as cells too.
const SHOWN_ROWS: usize = 500;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    by: Vec<String>,
    aggregates: Vec<String>,
    guard_formulas: Option<bool>,
}

#[wasm_bindgen(getter_with_clone)]
pub struct Grouped {
    pub summary: String,
    pub csv: Vec<u8>,
}

fn first_cells(column: &ArrayRef) -> Result<Vec<String>> {
    let formatter = ArrayFormatter::try_new(column, &FormatOptions::new())?;
    Ok((0..column.len().min(SHOWN_ROWS)).map(|row| formatter.value(row).to_string()).collect())
}

#[wasm_bindgen]
pub async fn group(machine: &Machine, table: &Table, settings: &str) -> Result<Grouped> {
    let Settings { by, aggregates, guard_formulas } = serde_json::from_str(settings)?;
    let mut group_by = GroupBy::new(by);
    for aggregate in aggregates {
        group_by = group_by.aggregate(aggregate.parse()?);
    }
    let batches = group_by.run_async(&machine.0, &table.0).await?;
    let (csv, formulas) = host::csv(&batches, guard_formulas)?;

    let mut columns = Vec::new();
    for (field, array) in batches[0].schema().fields().iter().zip(batches[0].columns()) {
        let (name, is_numeric) = (field.name(), field.data_type().is_numeric());
        columns.push(json!({"name": name, "isNumeric": is_numeric, "cells": first_cells(array)?}));
    }
    let groups: usize = batches.iter().map(|it| it.num_rows()).sum();
    let notes = table.notes();
    let summary =
        json!({"groups": groups, "columns": columns, "formulas": formulas, "notes": notes});
    Ok(Grouped { summary: summary.to_string(), csv })
}
