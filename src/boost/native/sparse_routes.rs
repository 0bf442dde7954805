//! Moves the rows of a sparse table down a tree, reading only the entries of the columns that it tests.

use std::ops::Range;

use crate::boost::encoding::sparse::SparseBins;
use crate::boost::grow::node::Node;

/// Moves each of `rows` from its node in `places` to a child, unless that is a leaf. `source` gives the
/// table's column for a node's. Returns whether any row has moved.
pub(super) fn descend(
    (bins, rows): (&SparseBins, Range<usize>),
    nodes: &[Node],
    source: impl Fn(u32) -> usize,
    places: &mut [u32],
) -> bool {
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
            child(node, bins.absent_bin(source(node.column)))
        });
    }
    tested.sort_unstable();
    tested.dedup();
    for &column in &tested {
        for (row, bin) in bins.among(source(column), rows.clone()) {
            let node = &nodes[before[row] as usize];
            if node.column == column && node.left != 0 {
                places[row] = child(node, bin);
            }
        }
    }
    !tested.is_empty()
}
