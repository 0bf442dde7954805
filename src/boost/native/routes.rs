//! A growing tree's splits in the form that moves rows fastest: with no branch, leaves included.

use crate::boost::dataset::Bins;
use crate::boost::node::{BinSet, Node};

pub(super) struct Routes<'a>(Vec<Route<'a>>);

struct Route<'a> {
    /// A row's bin is at its number times `stride`.
    bins: &'a [u8],
    stride: u32,
    left: u32,
    right_bins: BinSet,
}

impl<'a> Routes<'a> {
    /// For a table of so many `rows`.
    pub fn new(nodes: &[Node], bins: Bins<'a>, rows: usize) -> Self {
        let route = |(number, node): (u32, &Node)| {
            if node.left == 0 {
                let left = node.forward.checked_sub(1).unwrap_or(number);
                return Route { bins: &[0], stride: 0, left, right_bins: BinSet::default() };
            }
            let (bins, stride) = bins.strided(node.column as usize, 0..rows);
            let stride = crate::device::tiles::saturate(stride as u64);
            Route { bins, stride, left: node.left, right_bins: node.left_bins.map(|it| !it) }
        };
        Self((0..).zip(nodes).map(route).collect())
    }

    /// Where a row of `node` goes: to a child, to the leaf that a pruned node forwards to, or nowhere.
    #[inline(always)]
    pub fn next(&self, node: u32, row: usize) -> u32 {
        let route = &self.0[node as usize];
        let bin = route.bins[row * route.stride as usize];
        route.left + (route.right_bins[usize::from(bin / 32)] >> (bin % 32) & 1)
    }
}
