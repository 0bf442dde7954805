//! Moves rows down a tree's splits on the host, for either back end.

use std::ops::Range;

use super::node::Node;
use crate::boost::encoding::matrix::BinSet;
use crate::boost::encoding::sparse::SparseBins;
use crate::boost::encoding::stored::TableBins;
use crate::device::tiles::saturate;
use crate::vectors::vectorised;

/// A growing tree's splits.
pub(crate) enum Routes<'a> {
    Dense(Vec<Route<'a>>),
    /// The nodes test the table's own columns.
    Sparse(Vec<Node>, &'a SparseBins),
}

/// A node in the form that moves dense rows fastest: with no branch, even for a leaf.
pub(crate) struct Route<'a> {
    /// A row's bin is at its number times `stride`.
    bins: &'a [u8],
    stride: u32,
    left: u32,
    right_bins: BinSet,
}

impl<'a> Routes<'a> {
    /// For the `bins` of so many rows. `source` gives the column that they have for a node's.
    pub fn new(
        nodes: &[Node],
        (bins, rows): (TableBins<'a>, usize),
        source: impl Fn(u32) -> u32,
    ) -> Self {
        let bins = match bins {
            TableBins::Dense(dense) => dense,
            TableBins::Sparse(bins) => {
                let mut nodes = nodes.to_vec();
                nodes
                    .iter_mut()
                    .filter(|it| it.left != 0)
                    .for_each(|it| it.column = source(it.column));
                return Self::Sparse(nodes, bins);
            }
        };
        let route = |(number, node): (u32, &Node)| {
            if node.left == 0 {
                let left = node.forward.checked_sub(1).unwrap_or(number);
                return Route { bins: &[0], stride: 0, left, right_bins: BinSet::default() };
            }
            let (bins, stride) = bins.strided(source(node.column) as usize, 0..rows);
            let right_bins = node.left_bins.map(|it| !it);
            Route { bins, stride: saturate(stride as u64), left: node.left, right_bins }
        };
        Self::Dense((0..).zip(nodes).map(route).collect())
    }

    /// Moves each of `rows` from its node in `places` to a child, to the leaf that a pruned node
    /// forwards to, or nowhere.
    pub fn follow(&self, rows: Range<usize>, places: &mut [u32]) {
        match self {
            Self::Dense(routes) => vectorised!(for (row, node) in rows.zip(places) {
                *node = routes[*node as usize].next(row);
            }),
            Self::Sparse(nodes, bins) => {
                descend((bins, rows), nodes, places);
                for node in places {
                    *node = nodes[*node as usize].forward.checked_sub(1).unwrap_or(*node);
                }
            }
        }
    }
}

impl Route<'_> {
    #[inline(always)]
    fn next(&self, row: usize) -> u32 {
        let bin = self.bins[row * self.stride as usize];
        self.left + (self.right_bins[usize::from(bin / 32)] >> (bin % 32) & 1)
    }
}

/// Writes the leaf that each row of a sparse table reaches from `root`, in a finished tree.
pub(crate) fn find_leaves(
    (bins, rows): (&SparseBins, Range<usize>),
    nodes: &[Node],
    root: usize,
    leaves: &mut [u32],
) {
    leaves.fill(saturate(root as u64));
    while descend((bins, rows.clone()), nodes, leaves) {}
}

/// Moves the rows of a sparse table down one split, reading only the entries of the columns that
/// are tested. Returns whether any row has moved.
fn descend((bins, rows): (&SparseBins, Range<usize>), nodes: &[Node], places: &mut [u32]) -> bool {
    let child = |node: &Node, bin: u8| node.left + u32::from(!node.goes_left(bin.into()));
    // Every row first goes the way of an absent entry.
    let (before, mut tested) = (places.to_vec(), Vec::new());
    let mut absent_ways = vec![None; nodes.len()];
    for place in &mut *places {
        let (number, node) = (*place, &nodes[*place as usize]);
        *place = *absent_ways[number as usize].get_or_insert_with(|| {
            if node.left == 0 {
                return number;
            }
            tested.push(node.column);
            child(node, bins.absent_bin(node.column as usize))
        });
    }
    tested.sort_unstable();
    tested.dedup();
    for &column in &tested {
        for (row, bin) in bins.among(column as usize, rows.clone()) {
            let node = &nodes[before[row] as usize];
            if node.column == column && node.left != 0 {
                places[row] = child(node, bin);
            }
        }
    }
    !tested.is_empty()
}
