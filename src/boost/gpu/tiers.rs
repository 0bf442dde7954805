//! Sorts a sparse table's columns by how a GPU searches them.
//!
//! A common column has histograms, like a dense one. A rare one has so few entries that one workgroup
//! searches them directly, and takes no memory for each node.

use std::sync::Arc;

use super::kernels::THREADS;
use crate::boost::encoding::matrix::PLANE_COLUMNS;
use crate::boost::encoding::sparse::SparseBins;
use crate::boost::job::columns::ColumnShape;

/// The most entries of a rare column. The workgroup that searches it has an invocation for each.
pub(super) const RARE_ENTRIES: usize = THREADS as usize;

pub(super) struct Tiers<'a> {
    pub bins: &'a SparseBins,
    /// The common columns, padding up to a whole plane, and the rare ones; each tier in the table's order.
    pub columns: Arc<[ColumnShape]>,
    pub common: usize,
    /// In all columns.
    pub entries: u64,
}

impl<'a> Tiers<'a> {
    /// Without `allows_rare`, all of the `columns` are common.
    pub fn new(bins: &'a SparseBins, columns: &[ColumnShape], allows_rare: bool) -> Self {
        let len = |it: &ColumnShape| bins.span(it.source as usize).len();
        let is_rare = |it: &&ColumnShape| allows_rare && (1..=RARE_ENTRIES).contains(&len(it));
        let mut sorted = Vec::from_iter(columns.iter().filter(|it| !is_rare(it)).copied());
        let common = sorted.len();
        sorted.resize(common.max(1).next_multiple_of(PLANE_COLUMNS), ColumnShape::default());
        sorted.extend(columns.iter().filter(is_rare));
        let entries = columns.iter().map(|it| len(it) as u64).sum();
        Self { bins, columns: sorted.into(), common, entries }
    }

    pub fn first_rare(&self) -> usize {
        self.common.max(1).next_multiple_of(PLANE_COLUMNS)
    }

    pub fn has_rare(&self) -> bool {
        self.columns.len() > self.first_rare()
    }
}

/// A tree's `columns` in the order of `all`. One that the tree lacks keeps its place, and has no bins.
pub(super) fn arranged(all: &[ColumnShape], columns: &[ColumnShape]) -> Arc<[ColumnShape]> {
    let own =
        |column: &ColumnShape| match columns.binary_search_by_key(&column.source, |it| it.source) {
            Ok(index) if column.bins() > 0 => columns[index],
            _ => ColumnShape::default(),
        };
    all.iter().map(own).collect()
}
