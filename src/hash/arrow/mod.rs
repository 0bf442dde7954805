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
use crate::{Error, Result};

/// The numbers of the key columns, of which there must be one.
fn find_keys(columns: &Columns, names: &[String]) -> Result<Vec<usize>> {
    Error::require(!names.is_empty(), "the key columns", "at least one", "none")?;
    names.iter().map(|name| columns.find(name)).collect()
}

/// Whether the shared index takes the host's cores longer for so many rows than it takes to open a GPU.
fn outlasts_opening(rows: u64) -> bool {
    const THREAD_ROWS: u64 = 1 << 21;
    rows / rayon::current_num_threads() as u64 > THREAD_ROWS
}

/// The names, each once.
fn unique(names: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    names.into_iter().map(Into::into).filter(|name: &String| seen.insert(name.clone())).collect()
}
