//! The cells of a table that a scatter keeps, to show a row and to write its coordinates.

use arrow_array::{ArrayRef, RecordBatch};

use crate::data::{BatchSource, CellUse, arrow};
use crate::{Result, Rows};

/// The most coordinates, and the most other columns, that are shown for a row.
const SHOWN: usize = 8;

pub(super) struct Cells {
    /// The indices of the coordinates among the columns of `batches`.
    coordinates: Vec<usize>,
    shown: Vec<usize>,
    batches: Vec<RecordBatch>,
}

impl Cells {
    pub fn read(table: &dyn BatchSource, names: &[String]) -> Result<Self> {
        let columns = Rows::from(table).columns();
        let coordinates =
            names.iter().map(|name| columns.find(name)).collect::<Result<Vec<_>>>()?;
        let is_legible = |&column: &usize| columns.kind(column).is_ok();
        let others = (0..columns.len()).filter(|it| !coordinates.contains(it)).filter(is_legible);
        let shown = coordinates.iter().copied().filter(is_legible).take(SHOWN);
        let shown = Vec::from_iter(shown.chain(others.take(SHOWN)));
        let mut uses = vec![None; columns.len()];
        shown.iter().for_each(|&column| uses[column] = Some(CellUse::Copy));
        coordinates.iter().for_each(|&column| uses[column] = Some(CellUse::Value));
        let batches = table.batches_for(&uses)?.collect::<Result<Vec<_>>>()?;
        if batches.iter().map(|it| it.num_rows() as u64).sum::<u64>() != table.rows() {
            return Err(Rows::from(table).changed());
        }
        Ok(Self { coordinates, shown, batches })
    }

    /// The name and the text of each shown cell. There are none past the last row.
    pub fn of_row(&self, mut row: usize) -> Vec<[String; 2]> {
        for batch in &self.batches {
            if let Some(later) = row.checked_sub(batch.num_rows()) {
                row = later;
                continue;
            }
            let cell = |&column: &usize| {
                let mut scratch = String::new();
                let cell = arrow::text(batch.column(column), row, &mut scratch).unwrap_or_default();
                [
                    batch.schema_ref().field(column).name().clone(),
                    crate::text::shortened(cell.as_bytes()),
                ]
            };
            return self.shown.iter().map(cell).collect();
        }
        Vec::new()
    }

    /// For each batch: its number of rows, and its coordinates with their names.
    pub fn coordinates(&self) -> impl Iterator<Item = (usize, Vec<(String, ArrayRef)>)> {
        self.batches.iter().map(|batch| {
            let named = |&column: &usize| {
                (batch.schema_ref().field(column).name().clone(), batch.column(column).clone())
            };
            (batch.num_rows(), self.coordinates.iter().map(named).collect())
        })
    }
}
