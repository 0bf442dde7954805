//! Sets and maps of NumPy's numbers, and group-by and join on tables.

mod relations;
mod tables;

pub use relations::{ensure_room, factorize, group_by, join};
pub use tables::HashTable;
