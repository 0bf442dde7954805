//! A tree as the paths to its leaves, for exact Shapley values.
//!
//! A path's players are the features that it tests. Each has a share z, the part of the cover that
//! follows the path at its splits, and for a row a flag o, whether the row does. Its factor is z + (o - z) t,
//! and its slope is o - z over that. A leaf of value v gives a player
//!
//! ```text
//! the integral over t from 0 to 1 of v × the player's slope × the product of all factors
//! ```
//!
//! which is Owen's form of the Shapley value (1972). For n players the integrand has degree n - 1,
//! so a Gauss-Legendre rule of n / 2 points or more is exact. What two players add together is the same with both slopes.
//!
//! Paths share their beginnings, so a walk takes each edge once. On the way down an edge changes its player's factor and
//! slope. On the way back its player gets that change of the slope, times the sum of v × the product over the leaves below.
//!
//! A piece has some of a tree's leaves, from left to right. It is walked once for each [`Points`] of its rule.
//!
//! | record | words |
//! |---|---|
//! | leaf | the edges down to it, which follow; the edges back up; the value's bits |
//! | edge | the split's index; twice the depth below its player's last edge, or 0, plus 1 if it goes right; the bits of the player's share so far, and of the edge's own |
//! | split | its player's column of the results, in place of the left child |
//! | entry of the directory | a piece's first record, its leaves, the index of the points, its depth |

use super::forest::Record;
use crate::boost::model::Model;
use crate::boost::model::settings::MAX_DEPTH;
use crate::boost::model::tree::{OutputTree, Tree};
use crate::data::single;
use crate::device::tiles::saturate;

/// Bounds an invocation's loops.
const PIECE_LEAVES: usize = 128;
pub(super) const POINTS: usize = 4;

/// Some points of a rule on [0, 1], and their weights.
pub(super) type Points = [[f32; POINTS]; 2];

/// The part of its parent's cover that a child has.
fn share(tree: &Tree, parent: usize, side: usize) -> f64 {
    let covers = [0, 1].map(|side| f64::from(tree.cover[tree.left[parent] + side]).max(0.0));
    if covers == [0.0; 2] { 0.5 } else { covers[side] / (covers[0] + covers[1]) }
}

/// For each output, the margin of a row of which nothing is known.
pub(super) fn mean_margins(model: &Model) -> Vec<f32> {
    let mut sums: Vec<f64> = model.base_margins().iter().map(|&margin| margin.into()).collect();
    for OutputTree { output, tree, .. } in model.output_trees() {
        let mut means: Vec<f64> = tree.value.iter().map(|&value| value.into()).collect();
        for node in tree.splits().rev() {
            means[node] =
                (0..2).map(|side| share(&tree, node, side) * means[tree.left[node] + side]).sum();
        }
        sums[output] += means[0];
    }
    sums.into_iter().map(single).collect()
}

/// A tree's values are taken from that of its heaviest leaf. This changes no Shapley value, and saves digits.
fn centre(tree: &Tree) -> f64 {
    let heaviest = leaves(tree).max_by(|&a, &b| tree.cover[a].total_cmp(&tree.cover[b]));
    heaviest.map_or(0.0, |leaf| tree.value[leaf].into())
}

fn leaves(tree: &Tree) -> impl Iterator<Item = usize> {
    (0..tree.left.len()).filter(|&node| tree.left[node] == 0)
}

/// For each output, the power of two that its leaves are given in. No Shapley value is over twice that.
pub(super) fn units(model: &Model) -> Vec<f64> {
    let mut sums = vec![0.0; model.outputs()];
    for OutputTree { output, tree, .. } in model.output_trees() {
        let centre = centre(&tree);
        let distances = leaves(&tree).map(|leaf| (f64::from(tree.value[leaf]) - centre).abs());
        sums[output] += distances.fold(0.0, f64::max);
    }
    sums.into_iter().map(|sum| libm::ldexp(1.0, libm::frexp(sum).1)).collect()
}

/// The walks of a piece whose paths have up to so many `players`.
fn walks(players: usize) -> usize {
    players.div_ceil(2 * POINTS)
}

/// Bounds on the records of a tree's pieces, and on their entries.
pub(super) fn records_of(tree: &Tree) -> [usize; 2] {
    let mut depths = vec![0; tree.left.len()];
    for node in tree.splits() {
        let below = depths[node] + 1;
        depths[tree.left[node]..][..2].fill(below);
    }
    let (leaves, depth) = (leaves(tree).count(), depths.into_iter().max().unwrap_or(0));
    let pieces = leaves.div_ceil(PIECE_LEAVES);
    [tree.left.len() + leaves + pieces * depth, pieces * walks(depth)]
}

/// An edge of the path at hand.
struct Edge {
    record: Record,
    column: u32,
    /// Its player's, with this edge.
    share: f64,
    /// Those of the path down to here.
    players: usize,
}

/// Writes a tree's pieces, and returns their entries. `nodes` are its records, which the page has at `root`, and the `room`
/// is at `first`. `column_of` gives a signal's player.
pub(super) fn pack(
    (tree, unit): (&Tree, f64),
    (nodes, root): (&mut [Record], usize),
    (room, first): (&mut [Record], usize),
    column_of: impl Fn(usize) -> usize,
) -> Vec<Record> {
    let word = |number: usize| saturate(number as u64);
    tree.splits().for_each(|node| nodes[node][0] = word(column_of(tree.feature[node])));
    let (centre, mut entries, mut path) = (centre(tree), Vec::new(), Vec::<Edge>::new());
    let edges_of = |node: usize, depth: usize| [1, 0].map(|side| (node, side, depth));
    let mut open = Vec::from_iter(edges_of(0, 0).into_iter().filter(|_| tree.left[0] != 0));
    // Of the piece at hand, and of the path's edges that are written for it.
    let ([mut start, mut leaves, mut players, mut deepest], mut written) = ([0; 4], 0);
    let mut end = 0;
    while let Some((parent, side, depth)) = open.pop() {
        path.truncate(depth);
        let (column, own) = (nodes[parent][0], share(tree, parent, side));
        let last = path.iter().rposition(|it| it.column == column);
        let so_far = last.map_or(1.0, |last| path[last].share);
        let place = 2 * last.map_or(0, |last| last + 1) + side;
        path.push(Edge {
            record: [
                word(root + parent),
                word(place),
                single(so_far).to_bits(),
                single(own).to_bits(),
            ],
            column,
            share: so_far * own,
            players: path.last().map_or(0, |it| it.players) + usize::from(last.is_none()),
        });
        let node = tree.left[parent] + side;
        if tree.left[node] != 0 {
            open.extend(edges_of(node, depth + 1));
            continue;
        }
        (leaves, players, deepest) =
            (leaves + 1, players.max(path[depth].players), deepest.max(path.len()));
        let next = open.last().filter(|_| leaves < PIECE_LEAVES).map(|it| it.2);
        let (down, up) = (&path[written..], path.len() - next.unwrap_or(0));
        let value = single((f64::from(tree.value[node]) - centre) / unit);
        room[end] = [word(down.len()), word(up), value.to_bits(), 0];
        room[end + 1..].iter_mut().zip(down).for_each(|(to, edge)| *to = edge.record);
        (end, written) = (end + 1 + down.len(), next.unwrap_or(0));
        if next.is_none() {
            let count = walks(players);
            let rule = (count * (count - 1) / 2..).take(count);
            entries.extend(rule.map(|points| [first + start, leaves, points, deepest].map(word)));
            [start, leaves, players, deepest] = [end, 0, 0, 0];
        }
    }
    entries
}

/// The rules with once, twice, three times and so on [`POINTS`] points, one after another.
pub(super) fn gauss_legendre() -> Vec<Points> {
    // The Legendre polynomial of a degree, and its slope.
    let legendre = |degree: usize, x: f64| {
        let step = |(lower, upper): (f64, f64), k: f64| {
            (upper, ((2.0 * k + 1.0) * x * upper - k * lower) / (k + 1.0))
        };
        let (lower, value) = (1..degree).map(|k| k as f64).fold((1.0, x), step);
        (value, degree as f64 * (x * value - lower) / (x * x - 1.0))
    };
    let point = |count: usize, index: usize| {
        let guess = libm::cos(std::f64::consts::PI * (index as f64 + 0.75) / (count as f64 + 0.5));
        let root = (0..6).fold(guess, |x, _| x - legendre(count, x).0 / legendre(count, x).1);
        let weight = 1.0 / ((1.0 - root * root) * legendre(count, root).1.powi(2));
        [single((1.0 + root) / 2.0), single(weight)]
    };
    let points = |count: usize, walk: usize| {
        let found: [_; POINTS] =
            std::array::from_fn(|it| point(count * POINTS, walk * POINTS + it));
        [0, 1].map(|part| found.map(|it| it[part]))
    };
    let counts = 1..=walks(MAX_DEPTH as usize);
    counts.flat_map(|count| (0..count).map(move |walk| points(count, walk))).collect()
}
