//! The bins of the growing tree's columns. Partition, histogram and leaves read them through this.

use super::NativeBackend;
use crate::Result;
use crate::boost::encoding::matrix::{BinMatrix, Bins, PLANE_COLUMNS};
use crate::boost::grow::backend::BinTiles;
use crate::boost::job::Job;
use crate::boost::job::columns::ColumnShape;
use crate::boost::job::table::Table;
use crate::device::tiles::host_index;

pub(super) struct TreeBins<'a> {
    table: &'a Table<'a>,
    /// A copy of the tree's columns, if it has only some of the table's.
    gathered: Option<BinMatrix>,
}

impl<'a> TreeBins<'a> {
    pub fn new(job: &'a Job<'a>) -> Result<Self> {
        let (table, columns) = (job.training(), host_index(job.columns.planes()) * PLANE_COLUMNS);
        let zeroed = || BinMatrix::zeroed(table.labels.len(), columns, &table.data.spill_budget);
        Ok(Self { table, gathered: job.columns.gathers().then(zeroed).transpose()? })
    }

    /// Makes these the columns that [`Self::open`] gives.
    pub fn choose_columns(&mut self, columns: &[ColumnShape]) {
        let Self { table, gathered: Some(gathered) } = self else { return };
        gathered.fill(0..table.labels.len(), |rows, block| {
            for (index, column) in columns.iter().enumerate() {
                block.fill(index, table.bins().column(column.source as usize, rows.clone()));
            }
        });
    }

    pub fn open(&self) -> Bins<'_> {
        self.gathered.as_ref().map_or_else(|| self.table.bins(), BinMatrix::view)
    }

    pub fn rows(&self) -> usize {
        self.table.labels.len()
    }
}

/// All rows are one tile.
impl BinTiles for NativeBackend<'_> {
    type Tile = ();

    fn tiles(&self) -> Vec<()> {
        vec![()]
    }
}
