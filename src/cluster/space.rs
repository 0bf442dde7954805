//! Points in the order and the layout that searches read them in, with a k-d tree over them.
//!
//! A *point* is an index in that order, and a *row* an index in the caller's. Leaves of [`LEAF`] points
//! are the bottom of a complete binary tree, where node n has the children 2n and 2n + 1. So any
//! aligned run of a power of two of leaves is a tree of its own, and can be a tile.

use rayon::prelude::*;

use super::number;
use super::real::Real;
use crate::host_memory::Store;
use crate::random::mix;
use crate::{Result, host_memory};

pub(super) const LEAF: usize = 32;
/// The points are padded with zeros to a multiple of this.
pub(super) const BLOCK: usize = 128;

/// A box along one dimension: its least and its greatest coordinate.
pub(super) type Extent<T> = [T; 2];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    /// Near points share a leaf.
    Tree,
    /// Each of the [`levels`] is a random sample, so that a search's best so far seldom changes.
    Shuffled,
}

pub(super) struct Space<T> {
    pub dims: usize,
    /// A leaf holds all its first coordinates, then all its second.
    pub coordinates: Store<T>,
    /// For each point, its row.
    pub rows: Vec<u32>,
}

impl<T: Real> Space<T> {
    /// Takes all points of `placed`, where point i is in row `rows[i]`.
    pub fn of_all(placed: &[T], dims: usize, rows: &[u32], order: Order) -> Result<Self> {
        let all = (0..number(rows.len())).into_par_iter();
        let mut items = host_memory::collect(all.map(|item| (T::zero(), item)));
        match order {
            Order::Tree => split(&mut items, placed, dims),
            Order::Shuffled => items.par_sort_unstable_by_key(|item| mix(item.1)),
        }
        Self::in_order(placed, dims, rows, |point| items[point].1)
    }

    /// The same, where each point's index in `placed` is known.
    pub fn in_order(
        placed: &[T],
        dims: usize,
        rows: &[u32],
        index_of: impl Fn(usize) -> u32 + Sync,
    ) -> Result<Self> {
        let row = |point: usize| rows[index_of(point) as usize];
        let rows = host_memory::collect((0..rows.len()).into_par_iter().map(row));
        let coordinate = |point: usize, dim: usize| placed[index_of(point) as usize * dims + dim];
        Ok(Self { dims, coordinates: leaves(rows.len(), dims, coordinate)?, rows })
    }

    pub fn len(&self) -> usize {
        self.rows.len()
    }

    #[inline]
    pub fn coordinate(&self, point: usize, dim: usize) -> T {
        self.coordinates[(point / LEAF * self.dims + dim) * LEAF + point % LEAF]
    }

    pub fn point(&self, point: usize) -> impl Iterator<Item = T> + Clone {
        (0..self.dims).map(move |dim| self.coordinate(point, dim))
    }

    /// The same, if it is of f32.
    pub fn as_single(&self) -> Option<&Space<f32>> {
        (self as &dyn std::any::Any).downcast_ref()
    }

    /// The leaves of the tree, with the empty ones. It is also the number of the first.
    pub fn leaves(&self) -> usize {
        self.len().max(BLOCK).div_ceil(LEAF).next_power_of_two()
    }

    /// The points of a leaf.
    pub fn leaf(&self, leaf: usize) -> std::ops::Range<usize> {
        (leaf * LEAF).min(self.len())..((leaf + 1) * LEAF).min(self.len())
    }

    /// For each node its extent in each dimension. That of an empty node is inside out.
    pub fn boxes(&self) -> Result<Store<Extent<T>>> {
        let empty = [T::OUTSIDE, -T::OUTSIDE];
        let (dims, widen) =
            (self.dims, |a: Extent<T>, b: Extent<T>| [a[0].min(b[0]), a[1].max(b[1])]);
        let of_leaf = |leaf, dim| {
            self.leaf(leaf).map(|point| [self.coordinate(point, dim); 2]).fold(empty, widen)
        };
        let mut boxes =
            host_memory::zeroed_or_mapped("the points' tree", 2 * self.leaves() * dims)?;
        fold_up(&mut boxes, dims, of_leaf, widen);
        Ok(boxes)
    }
}

/// The first block of `len` points, and then runs that are each as long as all before them.
pub(super) fn levels(len: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    let starts =
        std::iter::successors(Some(0), |&start: &usize| Some(start.saturating_mul(2).max(BLOCK)));
    starts.take_while(move |&start| start < len).map(move |it| it..len.min(it + it.max(BLOCK)))
}

/// Writes `width` values for each node of a tree: given for the leaves, and merged from the children above.
pub(super) fn fold_up<T: Copy + Send + Sync>(
    nodes: &mut [T],
    width: usize,
    of_leaf: impl Fn(usize, usize) -> T + Sync,
    merge: impl Fn(T, T) -> T + Sync,
) {
    let leaves = nodes.len() / width / 2;
    let bottom = nodes[leaves * width..].par_iter_mut().enumerate().with_min_len(512);
    bottom.for_each(|(at, out)| *out = of_leaf(at / width, at % width));
    for first in (0..leaves.ilog2()).rev().map(|level| width << level) {
        let (above, below) = nodes.split_at_mut(2 * first);
        let pairs = above[first..]
            .par_chunks_mut(width)
            .zip(below.par_chunks(2 * width))
            .with_min_len(1 << 14);
        pairs.for_each(|(node, children)| {
            (0..width).for_each(|at| node[at] = merge(children[at], children[width + at]))
        });
    }
}

/// `len` points in the layout of a [`Space`].
pub(super) fn leaves<T: Real>(
    len: usize,
    dims: usize,
    coordinate: impl Fn(usize, usize) -> T + Sync,
) -> Result<Store<T>> {
    let mut values = host_memory::zeroed_or_mapped("points", len.next_multiple_of(BLOCK) * dims)?;
    values.par_chunks_mut(LEAF * dims).enumerate().with_min_len(16).for_each(|(leaf, values)| {
        for (index, point) in (leaf * LEAF..len).take(LEAF).enumerate() {
            (0..dims).for_each(|dim| values[dim * LEAF + index] = coordinate(point, dim));
        }
    });
    Ok(values)
}

/// Orders items so that each node's are split along the dimension in which a sample is widest. The
/// depth of the calls is that of the tree.
fn split<T: Real>(items: &mut [(T, u32)], placed: &[T], dims: usize) {
    const SAMPLE: usize = 64;
    if items.len() <= LEAF {
        return;
    }
    let coordinate = |item: u32, dim: usize| placed[item as usize * dims + dim];
    let width = |dim: usize| {
        let sample =
            items.iter().step_by(items.len().div_ceil(SAMPLE)).map(|item| coordinate(item.1, dim));
        let (low, high) = sample
            .fold((T::max_value(), T::min_value()), |(low, high), it| (low.min(it), high.max(it)));
        (high - low).widened().to_bits()
    };
    let dim = (0..dims).max_by_key(|&dim| width(dim)).unwrap_or(0);
    items.par_iter_mut().with_min_len(1 << 14).for_each(|item| item.0 = coordinate(item.1, dim));
    let middle = items.len().next_power_of_two() / 2;
    items.select_nth_unstable_by(middle, |a, b| a.0.total_order(b.0));
    let (left, right) = items.split_at_mut(middle);
    rayon::join(|| split(left, placed, dims), || split(right, placed, dims));
}
