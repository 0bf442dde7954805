//! Makes one table of opened files.

use std::sync::Arc;

use arrow_array::{ArrayRef, Int64Array};

use super::Part;
use super::folders::KeyColumn;
use super::reshaped::{Column, Reshaped};
use crate::Result;
use crate::data::Parts;

/// A file, and the names of its columns that hold a data frame's unnamed index of integers.
pub(super) struct Opened {
    pub table: Part,
    pub index: Vec<String>,
}

/// Each of `keys` has a value for each of `files`.
pub(super) fn table(files: Vec<Opened>, keys: &[KeyColumn]) -> Result<Part> {
    let index = files.iter().map(|it| &it.index).max_by_key(|it| it.len());
    let index = index.cloned().unwrap_or_default();
    let is_index_ragged = files.iter().any(|it| it.index != index);
    let complete = |(number, file): (usize, Opened)| match keys.is_empty() && !is_index_ragged {
        true => file.table,
        false => {
            let index = if is_index_ragged { &index[..] } else { &[] };
            Box::new(completed(file.table, number, index, keys))
        }
    };
    let mut parts: Vec<Part> = files.into_iter().enumerate().map(complete).collect();
    let whole = if parts.len() == 1 { parts.remove(0) } else { Box::new(Parts::new(parts)?) };
    Ok(if index.is_empty() { whole } else { Box::new(Reshaped::without_index(whole, &index)) })
}

/// Puts the columns `index` after a file's others, and then the keys that the file does not store.
///
/// pandas stores no index for a part whose rows are evenly numbered, so that part's labels are missing.
fn completed(file: Part, number: usize, index: &[String], keys: &[KeyColumn]) -> Reshaped {
    let stored = file.schema();
    let others = (0..stored.fields().len()).filter(|&it| !index.contains(stored.field(it).name()));
    let label = |name: &String| {
        let missing: ArrayRef = Arc::new(Int64Array::new_null(1));
        let constant =
            Column::Constant { name: name.clone(), value: missing.clone(), text: missing };
        stored.index_of(name).map_or(constant, Column::Inner)
    };
    let key = |key: &KeyColumn| Column::Constant {
        name: key.name.clone(),
        value: key.values.slice(number, 1),
        text: key.texts.slice(number, 1),
    };
    let keys = keys.iter().filter(|key| stored.fields().find(&key.name).is_none()).map(key);
    let columns = others.map(Column::Inner).chain(index.iter().map(label)).chain(keys);
    Reshaped::new(file, columns.collect())
}
