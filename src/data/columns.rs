//! The names and types of a table's columns, and the errors about them.

use std::collections::HashMap;
use std::sync::OnceLock;

use arrow_array::RecordBatch;
use arrow_schema::DataType;
use unicode_normalization::UnicodeNormalization;

use super::{ColumnKind, arrow};
use crate::{Error, Result};

pub(crate) struct Columns {
    table: String,
    columns: Vec<(String, DataType)>,
    indices: OnceLock<Index>,
    /// By their [`folded`] names.
    folded_places: OnceLock<Index>,
    parses_text: bool,
}

/// The column with each name, or `None` for a name that several columns have.
type Index = HashMap<String, Option<usize>>;

fn index(names: impl Iterator<Item = String>) -> Index {
    let mut indices = Index::new();
    for (place, name) in names.enumerate() {
        indices.entry(name).and_modify(|place| *place = None).or_insert(Some(place));
    }
    indices
}

/// Without its letter case, Unicode form and outer spaces.
fn folded(name: &str) -> String {
    name.trim().to_lowercase().nfc().collect()
}

impl Columns {
    pub(super) fn new(table: String, columns: Vec<(String, DataType)>, parses_text: bool) -> Self {
        Self {
            table,
            columns,
            indices: OnceLock::new(),
            folded_places: OnceLock::new(),
            parses_text,
        }
    }

    fn indices(&self) -> &Index {
        self.indices.get_or_init(|| index(self.columns.iter().map(|it| it.0.clone())))
    }

    pub fn len(&self) -> usize {
        self.columns.len()
    }

    pub fn name(&self, column: usize) -> &str {
        &self.columns[column].0
    }

    pub fn data_type(&self, column: usize) -> &DataType {
        &self.columns[column].1
    }

    pub fn find(&self, name: &str) -> Result<usize> {
        match self.indices().get(name) {
            Some(Some(column)) => Ok(*column),
            Some(None) => {
                Err(Error::Data(format!("{} has several columns called {name:?}", self.table)))
            }
            None => Err(Error::UnknownColumn {
                table: self.table.clone(),
                name: name.into(),
                available: self.columns.iter().map(|(name, _)| name.clone()).collect(),
            }),
        }
    }

    /// The column with this name, or else the only one whose name differs from it just in letter
    /// case, Unicode form or outer spaces.
    pub fn find_alike(&self, name: &str) -> Result<usize> {
        let alike = || {
            let names = || index(self.columns.iter().map(|it| folded(&it.0)));
            *self.folded_places.get_or_init(names).get(&folded(name))?
        };
        match self.indices().get(name).copied().unwrap_or_else(alike) {
            Some(column) => Ok(column),
            None => self.find(name),
        }
    }

    /// Whether the column holds strings that the table itself calls strings.
    pub fn is_typed_text(&self, column: usize) -> bool {
        !self.parses_text && arrow::value_type(self.data_type(column)).is_string()
    }

    /// How the column is read unless the job says otherwise.
    pub fn kind(&self, column: usize) -> Result<ColumnKind> {
        let data_type = &self.columns[column].1;
        arrow::kind_of(data_type)
            .ok_or_else(|| self.unreadable(column, data_type, "numbers or text"))
    }

    /// Returns `kind` if the column can be read so.
    pub fn readable_as(&self, column: usize, kind: ColumnKind) -> Result<ColumnKind> {
        if !self.parses_text {
            self.check_type(column, &self.columns[column].1, kind)?;
        }
        Ok(kind)
    }

    /// Makes sure that a batch has these columns, in types that can be read as `wanted`.
    pub fn check_batch(&self, batch: &RecordBatch, wanted: &[Option<ColumnKind>]) -> Result<()> {
        let fields = batch.schema_ref().fields();
        if !fields.iter().map(|field| field.name()).eq(self.columns.iter().map(|(name, _)| name)) {
            return Err(Error::Data(format!(
                "the batches of {} differ in their columns",
                self.table
            )));
        }
        for (column, (field, kind)) in fields.iter().zip(wanted).enumerate() {
            kind.map_or(Ok(()), |kind| self.check_type(column, field.data_type(), kind))?;
        }
        Ok(())
    }

    fn check_type(&self, column: usize, data_type: &DataType, kind: ColumnKind) -> Result<()> {
        match (arrow::kind_of(arrow::value_type(data_type)), kind) {
            (Some(ColumnKind::Number), _) | (Some(_), ColumnKind::Text | ColumnKind::Spelling) => {
                Ok(())
            }
            (_, ColumnKind::Number) => Err(self.unreadable(column, data_type, "numbers")),
            _ => Err(self.unreadable(column, data_type, "categories")),
        }
    }

    fn unreadable(&self, column: usize, data_type: &DataType, wanted: &str) -> Error {
        let (name, table) = (self.name(column), &self.table);
        Error::Data(format!(
            "the column {name:?} of {table} has the type {data_type}, which cannot be read as {wanted}"
        ))
    }
}
