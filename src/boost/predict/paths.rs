//! A tree as the paths to its leaves, for exact Shapley values.
//!
//! A path's players are the features that it tests. Each has a share z, the part of the cover that
//! follows the path at its splits, and for a row a flag o, whether the row does. A leaf of value v
//! gives player i
//!
//! ```text
//! v (o_i - z_i) × the integral over t from 0 to 1 of the product over j ≠ i of (z_j + (o_j - z_j) t)
//! ```
//!
//! which is Owen's form of the Shapley value (1972). For n players the integrand has degree n - 1,
//! so the Gauss-Legendre rule of n / 2 points, rounded up, is exact. What two players add together is the same with both of
//! their factors before the integral, and neither in it.
//!
//! | record | words |
//! |---|---|
//! | head | its steps, its players, the value's bits, the index of the next head |
//! | step | the split's index, 1 if the path goes right, its player |
//! | player | its column of the results, the share's bits |

use super::forest::{Page, Record, Run};
use crate::Result;
use crate::boost::model::Model;
use crate::boost::model::settings::MAX_DEPTH;
use crate::boost::model::tree::{OutputTree, Tree};
use crate::data::single;
use crate::device::tiles::narrow;

/// Bounds an invocation's loops, and the time of a dispatch.
const RUN_ITERATIONS: u64 = 8192;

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

/// A bound on the records of a tree's paths.
pub(super) fn records_of(tree: &Tree) -> usize {
    let mut depths = vec![0; tree.left.len()];
    for node in tree.splits() {
        let below = depths[node] + 1;
        depths[tree.left[node]..][..2].fill(below);
    }
    depths.iter().zip(&tree.left).filter(|it| *it.1 == 0).map(|(depth, _)| 1 + 2 * depth).sum()
}

/// Appends the paths of a tree that the page has at `root`. `column_of` gives a signal's player.
pub(super) fn pack(
    tree: &Tree,
    (root, with_pairs): (usize, bool),
    column_of: impl Fn(usize) -> usize,
    page: &mut Page,
) -> Result<()> {
    let mut parents = vec![0; tree.left.len()];
    tree.splits().for_each(|node| parents[tree.left[node]..][..2].fill(node));
    // A page's last run ends at another tree's splits, which its last head steps over.
    let mut last_head = page.runs.last().map(|run| run.last_record as usize);
    for leaf in (1..tree.left.len()).filter(|&node| tree.left[node] == 0) {
        let (mut steps, mut players, mut node) =
            (Vec::<Record>::new(), Vec::<(usize, f64)>::new(), leaf);
        while node != 0 {
            let (parent, column) = (parents[node], column_of(tree.feature[parents[node]]));
            let (side, player) =
                (node - tree.left[parent], players.iter().take_while(|it| it.0 != column).count());
            players.resize(players.len().max(player + 1), (column, 1.0));
            players[player].1 *= share(tree, parent, side);
            steps.push([
                narrow("records", root + parent)?,
                u32::from(side == 1),
                narrow("players", player)?,
                0,
            ]);
            node = parent;
        }
        let (head, iterations) = (
            narrow("records", page.records.len())?,
            (steps.len() as u64 + 2).pow(2 + u32::from(with_pairs)),
        );
        if let Some(last) = last_head.replace(head as usize) {
            page.records[last][3] = head;
        }
        match page.runs.last_mut().filter(|run| run.iterations + iterations <= RUN_ITERATIONS) {
            Some(run) => {
                *run = Run {
                    last_record: head,
                    count: run.count + 1,
                    iterations: run.iterations + iterations,
                    ..*run
                }
            }
            None => {
                page.runs.push(Run { first_record: head, last_record: head, count: 1, iterations })
            }
        }
        let value = tree.value[leaf].to_bits();
        page.records.push([
            narrow("steps", steps.len())?,
            narrow("players", players.len())?,
            value,
            0,
        ]);
        page.records.append(&mut steps);
        for (column, share) in players {
            page.records.push([narrow("columns", column)?, single(share).to_bits(), 0, 0]);
        }
    }
    Ok(())
}

/// The points and weights on [0, 1] of the rules with 1, 2, 3 and so on points, one after another.
pub(super) fn gauss_legendre() -> Vec<[f32; 2]> {
    // The Legendre polynomial of a degree, and its slope.
    let legendre = |degree: u32, x: f64| {
        let step = |(lower, upper): (f64, f64), k: u32| {
            (upper, (f64::from(2 * k + 1) * x * upper - f64::from(k) * lower) / f64::from(k + 1))
        };
        let (lower, value) = (1..degree).fold((1.0, x), step);
        (value, f64::from(degree) * (x * value - lower) / (x * x - 1.0))
    };
    let point = |count: u32, index: u32| {
        let guess =
            libm::cos(std::f64::consts::PI * (f64::from(index) + 0.75) / (f64::from(count) + 0.5));
        let root = (0..6).fold(guess, |x, _| x - legendre(count, x).0 / legendre(count, x).1);
        let weight = 1.0 / ((1.0 - root * root) * legendre(count, root).1.powi(2));
        [single((1.0 + root) / 2.0), single(weight)]
    };
    (1..=MAX_DEPTH / 2).flat_map(|count| (0..count).map(move |index| point(count, index))).collect()
}
