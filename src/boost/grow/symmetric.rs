//! Symmetric trees: a level's nodes share one test, which the host chooses from all of their histograms.
//!
//! A node that the test does not split with a gain passes the level. It sends all rows left with a gain of 0, and
//! the finished tree has no such node.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::backend::Backend;
use super::node::Node;
use super::schedule::Extent;
use super::search::{self, Bins, Lefts, Rules, Scorer, Sums};
use crate::boost::encoding::matrix::{BINS, BinSet, bin_set};
use crate::boost::job::Job;
use crate::boost::job::columns::ColumnShape;
use crate::boost::loss::quantize::Steps;
use crate::device::tiles::{host_index, narrow, saturate};
use crate::primitives::host;
use crate::progress::Monitor;
use crate::{Result, host_memory};

/// One column's histograms in a level.
struct Column<'a> {
    shape: &'a ColumnShape,
    rules: Rules<'a>,
    /// Each node that has rows, with its index, its sums, and its counts if there are any.
    nodes: Vec<(usize, &'a Node, [&'a [Sums]; 2])>,
}

fn cell([sums, counts]: [&[Sums]; 2], bin: usize) -> Bins {
    Bins { sums: sums[bin], rows: counts.get(bin).map_or(0, |it| it.hessian) }
}

fn sum_of(cells: [&[Sums]; 2], bins: impl Iterator<Item = usize>) -> Bins {
    bins.fold(Bins::default(), |sum, bin| sum + cell(cells, bin))
}

impl Column<'_> {
    fn scorer<'n>(&'n self, node: &'n Node, cells: [&[Sums]; 2]) -> Scorer<'n> {
        Scorer::new(self.rules, node, self.shape.direction, sum_of(cells, 0..self.shape.bins()))
    }

    fn best_threshold(&self) -> (f32, BinSet) {
        let (mut lefts, mut gains) = (Lefts::new(), [[0.0; BINS]; 2]);
        for &(_, node, cells) in &self.nodes {
            search::add_gains(self.shape, cells, (node, self.rules), &mut lefts, &mut gains);
        }
        let value_bins = self.shape.value_bins as usize;
        let gain = |bin: usize| gains[0][bin].max(gains[1][bin]);
        let bin = (0..value_bins).min_by_key(|&bin| Reverse(gain(bin).to_bits())).unwrap_or(0);
        let weight = |bins: std::ops::Range<usize>| -> i64 {
            self.nodes.iter().map(|it| sum_of(it.2, bins.clone()).sums.hessian).sum()
        };
        // Where the missing values make no difference, they go with the heavier side.
        let missing_left = self.shape.has_missing != 0
            && (gains[1][bin] > gains[0][bin]
                || gains[1][bin] == gains[0][bin]
                    && weight(0..bin + 1) >= weight(bin + 1..value_bins));
        (gain(bin), bin_set((0..=bin).chain(missing_left.then_some(value_bins))))
    }

    /// Categories are ordered by how far their gradients lie from their nodes' means.
    fn best_subset(&self, l2: f32) -> (f32, BinSet) {
        let mut sums = vec![[0.0, f64::from(l2).max(1.0)]; self.shape.bins()];
        for &(_, _, cells) in &self.nodes {
            let total = sum_of(cells, 0..sums.len()).sums;
            let mean = total.gradient as f64 / total.hessian.max(1) as f64;
            for (sum, cell) in sums.iter_mut().zip(cells[0]) {
                *sum = [
                    sum[0] + cell.gradient as f64 - mean * cell.hessian as f64,
                    sum[1] + cell.hessian as f64,
                ];
            }
        }
        let (mut order, mut gains) = (Vec::from_iter(0..sums.len()), vec![0.0_f32; sums.len()]);
        order.sort_by(|&a, &b| (sums[a][0] / sums[a][1]).total_cmp(&(sums[b][0] / sums[b][1])));
        for &(_, node, cells) in &self.nodes {
            let (scorer, mut left) = (self.scorer(node, cells), Bins::default());
            for (gain, &bin) in gains.iter_mut().zip(&order) {
                left = left + cell(cells, bin);
                *gain += f32::from_bits(scorer.score(left).0);
            }
        }
        let last = (0..gains.len()).min_by_key(|&at| Reverse(gains[at].to_bits())).unwrap_or(0);
        (gains[last], bin_set(order[..=last].iter().copied()))
    }
}

/// Splits a level, and returns the tree with the children.
pub(super) async fn split_level(
    backend: &mut impl Backend,
    (job, columns): (&Job<'_>, &[ColumnShape]),
    extent: Extent,
    monitor: &mut Monitor,
) -> Result<Vec<Node>> {
    let (schedule, kinds) = (backend.schedule(), job.values_per_bin() - 1);
    let starts = host::scan(columns.iter().map(|it| (kinds * it.bins()) as u64));
    let bytes = u64::from(extent.width) * starts[columns.len()] * size_of::<Sums>() as u64;
    host_memory::ensure_room(bytes, "the histograms of a symmetric tree's level")?;
    let (mut steps, mut histograms) = (Steps::default(), Vec::new());
    for pass in schedule.passes(extent) {
        super::build_histograms(backend, pass, monitor).await?;
        let found = backend.sums_of(pass).await?;
        steps = found.0;
        histograms.extend(found.1);
    }
    let (mut nodes, first) = (backend.read_tree(extent.through).await?, extent.above as usize);
    nodes.truncate(extent.through as usize);
    nodes[first..].iter_mut().for_each(|node| node.left = 0);

    let level = Vec::from_iter(
        (first..).zip(&histograms).filter(|it| it.1.iter().any(|it| it.hessian != 0)),
    );
    let column = |index: usize| {
        let (shape, start) = (&columns[index], host_index(starts[index]));
        let cells = |at: usize| {
            histograms[at - first][start..][..kinds * shape.bins()].split_at(shape.bins())
        };
        let nodes = level.iter().map(|&(at, _)| (at, &nodes[at], cells(at).into())).collect();
        Column { shape, rules: Rules::new(job, &steps), nodes }
    };
    let best_of = |index: usize| {
        let shape = &columns[index];
        let is_open =
            shape.bins() > 0 && search::allows(&job.columns, shape, columns, &nodes, first);
        let (gain, left_bins) = match is_open.then(|| column(index))? {
            column if shape.categorical != 0 => column.best_subset(steps.l2),
            column => column.best_threshold(),
        };
        (gain > 0.0).then_some(((Reverse(gain.to_bits()), shape.source), index, left_bins))
    };
    let best =
        backend.threads().run(|| (0..columns.len()).into_par_iter().filter_map(best_of).min());
    let Some((_, index, left_bins)) = best else { return Ok(nodes) };

    let (column, is_last) = (column(index), extent.level + 1 == schedule.depth);
    let split = |&(at, node, cells): &(usize, &Node, [&[Sums]; 2])| {
        let node = Node { column: saturate(index as u64), left_bins, ..*node };
        let left = sum_of(cells, (0..column.shape.bins()).filter(|&bin| node.goes_left(bin)));
        match column.scorer(&node, cells).score(left) {
            (0, _) => (!is_last).then_some((
                at,
                Node { gain: 0.0, left_bins: [u32::MAX; _], ..node },
                0,
                0.0,
            )),
            (gain, middle) => Some((
                at,
                Node { gain: f32::from_bits(gain), ..node },
                column.shape.direction,
                middle,
            )),
        }
    };
    for (at, node, direction, middle) in Vec::from_iter(column.nodes.iter().filter_map(split)) {
        nodes[at] = Node { left: narrow("nodes", nodes.len())?, ..node };
        nodes.extend(node.children(narrow("nodes", at)?, direction, middle));
    }
    Ok(nodes)
}
