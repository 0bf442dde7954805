//! The whole histograms of a sparse table, which workers need in order to add theirs together.

use rayon::prelude::*;

use super::histogram::Histograms;
use super::sparse_search::{Row, SparsePass};
use crate::boost::grow::search::{Bins, Sums};

impl SparsePass<'_> {
    /// Fills the slots of the `built` nodes.
    pub fn build(&self, histograms: &mut Histograms, built: &[usize], rows: &mut [Row]) {
        let totals = self.list_rows(rows);
        let mut index_of_node = vec![usize::MAX; self.nodes.len()];
        for (index, &node) in built.iter().enumerate() {
            index_of_node[node - self.nodes.start] = index;
            histograms.open_slot(self.tree.nodes[node].slot);
        }
        let columns = self.plan.columns.par_iter().enumerate();
        columns.for_each_init(Vec::new, |cells: &mut Vec<Bins>, (index, column)| {
            let (source, stride) = (column.source as usize, column.bins());
            cells.clear();
            cells.resize(built.len() * stride, Bins::default());
            let (listed, bins) = self.bins.column(source);
            for (&number, &bin) in listed.iter().zip(bins) {
                let row = rows[number as usize];
                if let Some(&at) =
                    index_of_node.get(row.node as usize).filter(|&&it| it < built.len())
                {
                    self.add_row(
                        &mut cells[at * stride + usize::from(bin)],
                        number as usize,
                        row.packed,
                    );
                }
            }
            for (cells, &node) in cells.chunks_mut(stride).zip(built) {
                let listed = cells.iter().fold(Bins::default(), |sum, &cell| sum + cell);
                let absent = &mut cells[usize::from(self.bins.absent_bin(source))];
                *absent = *absent + (totals[node - self.nodes.start] - listed);
                let counted = if self.job.min_rows > 0 { &cells[..] } else { &[] };
                let counts = counted.iter().map(|it| Sums { gradient: 0, hessian: it.rows });
                let slot = &mut histograms.column(self.tree.nodes[node].slot, index).cells;
                slot.clear();
                slot.reserve_exact(stride + counted.len());
                slot.extend(cells.iter().map(|it| it.sums).chain(counts));
            }
        });
    }
}
