//! The bins of the growing tree's columns. Partition, histogram and leaves read them through this.

use super::NativeBackend;
use crate::Result;
use crate::boost::encoding::matrix::{BinMatrix, PLANE_COLUMNS};
use crate::boost::encoding::stored::TableBins;
use crate::boost::grow::backend::BinTiles;
use crate::boost::grow::node::Node;
use crate::boost::grow::routes::Routes;
use crate::boost::job::Job;
use crate::boost::job::columns::ColumnShape;
use crate::boost::job::table::Table;
use crate::device::tiles::host_index;

pub(super) struct TreeBins<'a> {
    table: &'a Table<'a>,
    /// A copy of the tree's columns, if it has only some of a dense table's.
    gathered: Option<BinMatrix>,
}

impl<'a> TreeBins<'a> {
    pub fn new(job: &'a Job<'a>) -> Result<Self> {
        let (table, columns) = (job.training(), host_index(job.columns.planes()) * PLANE_COLUMNS);
        let zeroed = || BinMatrix::zeroed(table.labels.len(), columns, &table.data.spill_budget);
        let gathers = job.columns.gathers() && matches!(table.bins(), TableBins::Dense(_));
        Ok(Self { table, gathered: gathers.then(zeroed).transpose()? })
    }

    /// Makes these the columns that [`Self::open`] gives.
    pub fn choose_columns(&mut self, columns: &[ColumnShape]) {
        let (TableBins::Dense(all), Some(gathered)) = (self.table.bins(), &mut self.gathered)
        else {
            return;
        };
        gathered.fill(0..self.table.labels.len(), |rows, block| {
            for (index, column) in columns.iter().enumerate() {
                block.fill(index, all.column(column.source as usize, rows.clone()));
            }
        });
    }

    /// Sparse bins are those of the whole table, where a tree's column is at its `source`.
    pub fn open(&self) -> TableBins<'_> {
        self.gathered.as_ref().map_or_else(|| self.table.bins(), |it| TableBins::Dense(it.view()))
    }

    /// The splits of a tree that has these `columns`.
    pub fn routes(&self, nodes: &[Node], columns: &[ColumnShape]) -> Routes<'_> {
        let source = |column: u32| match self.gathered {
            Some(_) => column,
            None => columns[column as usize].source,
        };
        Routes::new(nodes, (self.open(), self.table.labels.len()), source)
    }
}

/// All rows are one tile.
impl BinTiles for NativeBackend<'_> {
    type Tile = ();

    fn tiles(&self) -> Vec<()> {
        vec![()]
    }
}
