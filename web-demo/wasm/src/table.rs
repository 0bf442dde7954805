//! A file that the visitor gave.

use serde_json::json;
use tilewise::TableFile;
use tilewise::arrow_schema::{DataType, FieldRef};
use tilewise::data::Conventions;
use tilewise::explore::{Reading, in_app_terms};
use wasm_bindgen::prelude::*;

use crate::host::{self, Result};

#[wasm_bindgen]
pub struct Table(pub(crate) TableFile);

impl Table {
    pub fn read_like(
        name: &str,
        bytes: &[u8],
        reading: &str,
        earlier: &Conventions,
    ) -> Result<Self> {
        let options = serde_json::from_str::<Reading>(reading)?.options().like(earlier);
        Ok(Self(options.keep_spelling(true).with_progress(host::watch).read(name, bytes)?))
    }
}

#[wasm_bindgen]
impl Table {
    pub fn read(name: &str, bytes: &[u8], reading: &str) -> Result<Table> {
        Self::read_like(name, bytes, reading, &Conventions::default())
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
        self.0.notes().iter().map(|note| in_app_terms(note)).collect()
    }
}
