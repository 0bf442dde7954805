//! A few rows that every worker has. They tell which of two siblings is the smaller, so that the
//! workers agree on it without a message. A wrong guess costs time, and changes no sum.

use rayon::prelude::*;

use super::table::Table;
use crate::Result;

/// The rows have about so many bins, within the bounds on their number.
const BINS: u64 = 1 << 22;
const ROWS: [u64; 2] = [64, 1 << 14];

pub(crate) struct Scouts {
    columns: usize,
    /// Row after row.
    bins: Vec<u8>,
}

impl Scouts {
    /// `None` for a table that is not spread.
    pub fn of(table: &Table<'_>) -> Result<Option<Self>> {
        let (share, columns, bins) = (&table.data.share, table.columns.len().max(1), table.bins());
        if !share.team.is_spread() {
            return Ok(None);
        }
        let rows = (BINS / columns as u64).clamp(ROWS[0], ROWS[1]);
        let rows = share.sample(table.weights(), rows)?.rows;
        let of_row = |row| (0..table.columns.len()).map(move |column| bins.bin(column, row));
        let own: Vec<_> = rows.into_par_iter().flat_map_iter(of_row).collect();
        Ok(Some(Self { columns, bins: share.team.gather(&own)?.concat() }))
    }

    /// Each row's bins, in the order of the table's columns.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        self.bins.chunks(self.columns)
    }
}
