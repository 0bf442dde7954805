//! Exact nearest neighbours, the minimum spanning tree, HDBSCAN, and UMAP.

mod boruvka;
mod copies;
mod distance;
mod forest;
mod frame;
mod hdbscan;
mod index;
mod locality;
mod neighbors;
mod origin;
mod points;
mod projection;
mod reachability;
mod real;
mod saved;
pub(crate) mod search;
mod space;
mod stored;
mod table_points;
mod tree;
pub(crate) mod umap;
mod union_find;

pub use distance::Metric;
pub use hdbscan::{Assignment, Branch, Clustering, Hdbscan, Membership, Selection};
pub use index::{NeighborIndex, Neighborhoods};
pub use neighbors::{NearestNeighbors, Neighbors};
pub use points::Points;
pub use tree::{Edge, SpanningTree, Tree};
pub use umap::{Embedding, Hints, Start, Umap};

use crate::data::single;
use crate::device::tiles::saturate;

/// A row or a point as it is stored. [`Points`] admits no more than this can number.
fn number(index: usize) -> u32 {
    saturate(index as u64)
}
