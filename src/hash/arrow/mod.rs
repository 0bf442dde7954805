//! Group-by and join on tables of Arrow arrays.

mod aggregate;
mod aggregation;
mod annotations;
mod categories;
mod cells;
mod gather;
mod group_by;
mod grouped_table;
mod groups;
mod inner_dictionaries;
mod join;
mod join_task;
mod joined;
mod key_field;
mod key_types;
mod keys;
mod matched;
mod measure;
mod nested;
mod numbering;
mod output;
mod quantiles;
mod sources;
mod spill;
mod sums;
mod task;

pub use aggregate::Aggregate;
pub use group_by::GroupBy;
pub use grouped_table::GroupedTable;
pub use join::Join;
pub use joined::Joined;

use crate::data::Columns;
use crate::device::Effort;
use crate::{Error, Result};

/// The numbers of the key columns, of which there must be one.
fn find_keys(columns: &Columns, names: &[String]) -> Result<Vec<usize>> {
    Error::require(!names.is_empty(), "the key columns", "at least one", "none")?;
    names.iter().map(|name| columns.find(name)).collect()
}

/// What a GPU can save of a job on so many `rows`. That is much if they go through the shared index, and else only if groups are many.
fn effort(rows: u64, takes_the_index: bool) -> Effort {
    let row_seconds = if takes_the_index { 3e-7 } else { 2e-8 };
    Effort { core_seconds: rows as f64 * row_seconds, gpu_seconds: 5e-3 }
}

/// The names, each once.
fn unique(names: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    names.into_iter().map(Into::into).filter(|name: &String| seen.insert(name.clone())).collect()
}
