//! What a table says about its columns beside their types, and what a result keeps of that.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use arrow_schema::{DataType, Field, Metadata, Schema, SchemaRef};
use serde_json::{Value, json};

use super::cells::type_name;
use crate::data::Whole;
use crate::{Error, Result, Rows};

/// The entry of a schema's metadata in which pandas describes each column.
const PANDAS: &str = "pandas";

/// Those of one input.
pub(super) struct Annotations {
    /// A matrix has none.
    schema: Option<SchemaRef>,
    pandas_columns: HashMap<String, Value>,
}

/// A column of a result.
#[derive(Clone)]
pub(super) struct Heading {
    pub field: Field,
    /// How pandas describes the column that it is a copy of.
    in_pandas: Option<Value>,
}

impl Annotations {
    pub fn of(rows: Rows<'_>) -> Self {
        let schema = rows.schema();
        let frame = schema.as_ref().and_then(|it| it.metadata().get(PANDAS));
        let frame: Value = frame.and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
        let columns = frame["columns"].as_array().into_iter().flatten();
        let named = columns.filter_map(|it| Some((it["field_name"].as_str()?.into(), it.clone())));
        Self { schema, pandas_columns: named.collect() }
    }

    /// A column that was read in another type than the schema's, as text may be, has no annotations.
    pub fn heading(&self, table: &Whole, column: usize) -> Heading {
        let (name, found) = (table.columns.name(column), table.data_type(column));
        let stated = self.schema.as_ref().map(|schema| schema.field(column));
        let stated = stated.filter(|field| match (field.data_type(), found) {
            (DataType::Dictionary(_, stated), DataType::Dictionary(_, found)) => stated == found,
            (stated, found) => stated == found,
        });
        let Some(field) = stated else { return Heading::plain(name, found.clone()) };
        let has_nulls = table.arrays(column).iter().any(|array| array.null_count() > 0);
        Heading {
            field: field.clone().with_nullable(field.is_nullable() || has_nulls),
            in_pandas: self.pandas_columns.get(name).cloned(),
        }
    }

    /// What is said of the whole table, which holds only for a result with the same columns.
    pub fn of_table(&self) -> Metadata {
        self.schema.as_ref().map(|it| it.metadata().clone()).unwrap_or_default()
    }
}

impl Heading {
    pub fn plain(name: &str, data_type: DataType) -> Self {
        Self { field: Field::new(name, data_type, true), in_pandas: None }
    }

    /// For a copy that may have nulls where the column has none.
    pub fn with_gaps(mut self) -> Self {
        self.field.set_nullable(true);
        // In NumPy's own types, pandas would turn the integers beside a null into floats.
        if let Some(kind) = self.in_pandas.as_mut().and_then(|it| it.get_mut("numpy_type")) {
            match self.field.data_type() {
                DataType::Boolean if *kind == "bool" => *kind = json!("boolean"),
                it if it.is_integer() && *kind == it.to_string().to_lowercase() => {
                    *kind = json!(it.to_string());
                }
                _ => {}
            }
        }
        self
    }
}

/// The schema of a result. A name that is taken gets `suffix` until it is not.
pub(super) fn schema(headings: Vec<Heading>, suffix: &str, mut metadata: Metadata) -> SchemaRef {
    let mut taken: HashSet<_> = headings.iter().map(|it| it.field.name().clone()).collect();
    let (mut seen, mut fields, mut pandas_columns) = (HashSet::new(), Vec::new(), Vec::new());
    for Heading { field, in_pandas } in headings {
        let mut name = field.name().clone();
        if !seen.insert(name.clone()) {
            while !taken.insert(name.clone()) {
                name.push_str(suffix);
            }
        }
        if let Some(mut column) = in_pandas {
            (column["name"], column["field_name"]) = (json!(name), json!(name));
            pandas_columns.push(column);
        }
        fields.push(field.with_name(name));
    }
    metadata.remove(PANDAS);
    if !pandas_columns.is_empty() {
        let frame = json!({"index_columns": [], "column_indexes": [], "columns": pandas_columns});
        metadata.insert(PANDAS, frame.to_string());
    }
    Arc::new(Schema::new_with_metadata(fields, metadata))
}

/// The extension type, with its parameters, that makes a column's values mean something other than
/// what is stored, as a pandas period is stored as an integer.
pub(super) fn meaning(field: &Field) -> Option<String> {
    let name =
        field.extension_type_name().filter(|it| !["arrow.uuid", "arrow.json"].contains(it))?;
    let parameters = field.extension_type_metadata().unwrap_or_default();
    // Writers differ in how they space their JSON.
    let respelled = serde_json::from_str::<Value>(parameters).map(|it| it.to_string());
    Some(format!("{name} {}", respelled.as_deref().unwrap_or(parameters)).trim_end().into())
}

/// Refuses the two columns of a key if equal stored values would mean different things in them.
pub(super) fn require_one_meaning(keys: [(&Annotations, &Whole, usize); 2]) -> Result<()> {
    let meanings = keys.map(|(notes, table, key)| meaning(&notes.heading(table, key).field));
    let is_blank = |&(_, table, key): &(_, &Whole, usize)| table.null_count(key) == table.len();
    if meanings[0] == meanings[1] || keys.iter().any(is_blank) {
        return Ok(());
    }
    let [left, right] = [0, 1].map(|side| {
        let (_, table, key) = keys[side];
        let kind = meanings[side].clone().unwrap_or_else(|| type_name(table.data_type(key)));
        format!("{} is {kind}", table.describe(key))
    });
    Err(Error::Data(format!("the keys differ in type: {left}, but {right}")))
}
