//! The short form of a node that rows are moved by. `shaders/boost/routes.wgsl` describes it.

use crate::boost::encoding::matrix::BINS;
use crate::boost::grow::node::Node;
use crate::boost::job::columns::ColumnShape;
use crate::device::tiles::saturate;

pub(super) type Route = [u32; 4];

/// The test of a split that only its set of bins describes.
pub(super) const BY_SET: u32 = u32::MAX;

/// For a node of a tree with these `columns`.
pub(super) fn route_of(node: &Node, columns: &[ColumnShape]) -> Route {
    if node.left == 0 {
        return Route::default();
    }
    let first_bins = (0..BINS).take_while(|&bin| node.goes_left(bin)).count();
    let test = match node.left_bins.iter().map(|it| it.count_ones() as usize).sum::<usize>()
        - first_bins
    {
        0 => saturate((first_bins | BINS << 16) as u64),
        1 => {
            let other = (0..BINS).rfind(|&bin| node.goes_left(bin)).unwrap_or(BINS);
            saturate((first_bins | other << 16) as u64)
        }
        _ => BY_SET,
    };
    [node.left, node.column, columns[node.column as usize].source, test]
}
