//! Tests that the host chooses for several histograms at once: those of a level's nodes in a symmetric tree, and
//! those of a node's outputs in a tree of a few targets.
//!
//! In a symmetric tree, a node that the test does not split with a gain passes the level. It sends all rows left with
//! a gain of 0, and the finished tree has no such node.

use std::cmp::Reverse;

use rayon::prelude::*;

use super::backend::Backend;
use super::node::Node;
use super::schedule::{Extent, Pass};
use super::search::{self, Bins, Lefts, Rules, Scorer, Sums};
use crate::boost::encoding::matrix::{BINS, BinSet, bin_set};
use crate::boost::job::columns::ColumnShape;
use crate::boost::job::{Job, TreePlan};
use crate::boost::loss::quantize::Steps;
use crate::data::single;
use crate::device::tiles::{host_index, narrow, saturate};
use crate::primitives::host;
use crate::progress::Monitor;
use crate::{Result, host_memory};

/// A level's histograms of one output, or of the tree's only gradients.
#[derive(Default)]
struct View {
    steps: Steps,
    /// For each node, as [`sums_of`](super::backend::SplitSteps::sums_of) gives them.
    histograms: Vec<Vec<Sums>>,
}

/// One node's histogram of one column in one view.
struct Part<'a> {
    view: usize,
    rules: Rules<'a>,
    /// What brings its gains to the steps of the first view.
    factor: f32,
    node: Node,
    /// Its sums, and its counts if there are any.
    cells: [&'a [Sums]; 2],
}

/// The histograms of one column that share a test.
struct Column<'a> {
    shape: &'a ColumnShape,
    parts: Vec<Part<'a>>,
}

fn cell([sums, counts]: [&[Sums]; 2], bin: usize) -> Bins {
    Bins { sums: sums[bin], rows: counts.get(bin).map_or(0, |it| it.hessian) }
}

fn sum_of(cells: [&[Sums]; 2], bins: impl Iterator<Item = usize>) -> Bins {
    bins.fold(Bins::default(), |sum, bin| sum + cell(cells, bin))
}

impl Column<'_> {
    fn scorer<'n>(&self, part: &'n Part<'_>) -> Scorer<'n> {
        let total = sum_of(part.cells, 0..self.shape.bins());
        Scorer::new(part.rules, &part.node, self.shape.direction, total)
    }

    fn best_threshold(&self) -> (f32, BinSet) {
        let (mut lefts, mut gains) = (Lefts::new(), [[0.0; BINS]; 2]);
        for Part { rules, factor, node, cells, .. } in &self.parts {
            search::add_gains(self.shape, *cells, (node, *rules, *factor), &mut lefts, &mut gains);
        }
        let value_bins = self.shape.value_bins as usize;
        let gain = |bin: usize| gains[0][bin].max(gains[1][bin]);
        let bin = (0..value_bins).min_by_key(|&bin| Reverse(gain(bin).to_bits())).unwrap_or(0);
        let weight = |bins: std::ops::Range<usize>| -> i64 {
            self.parts.iter().map(|it| sum_of(it.cells, bins.clone()).sums.hessian).sum()
        };
        // Where the missing values make no difference, they go with the heavier side.
        let missing_left = self.shape.has_missing != 0
            && (gains[1][bin] > gains[0][bin]
                || gains[1][bin] == gains[0][bin]
                    && weight(0..bin + 1) >= weight(bin + 1..value_bins));
        (gain(bin), bin_set((0..=bin).chain(missing_left.then_some(value_bins))))
    }

    /// Categories are ordered by how far their gradients in one `view` lie from their nodes' means.
    fn best_subset(&self, view: usize, l2: f32) -> (f32, BinSet) {
        let mut sums = vec![[0.0, f64::from(l2).max(1.0)]; self.shape.bins()];
        for Part { cells, .. } in self.parts.iter().filter(|it| it.view == view) {
            let total = sum_of(*cells, 0..sums.len()).sums;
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
        for part in &self.parts {
            let (scorer, mut left) = (self.scorer(part), Bins::default());
            for (gain, &bin) in gains.iter_mut().zip(&order) {
                left = left + cell(part.cells, bin);
                *gain += f32::from_bits(scorer.score(left).0) * part.factor;
            }
        }
        let last = (0..gains.len()).min_by_key(|&at| Reverse(gains[at].to_bits())).unwrap_or(0);
        (gains[last], bin_set(order[..=last].iter().copied()))
    }

    /// What one node's test gains over all views, and the middle of its children's values.
    fn score(&self, node: &Node) -> (f32, f32) {
        self.parts.iter().fold((0.0, 0.0), |sums, part| {
            let left = (0..self.shape.bins()).filter(|&bin| node.goes_left(bin));
            let (gain, middle) = self.scorer(part).score(sum_of(part.cells, left));
            (sums.0 + f32::from_bits(gain) * part.factor, middle)
        })
    }
}

async fn views(
    backend: &mut impl Backend,
    (job, plan): (&Job<'_>, &TreePlan),
    extent: Extent,
    monitor: &mut Monitor,
) -> Result<Vec<View>> {
    let mut views = Vec::new();
    for output in plan.outputs.clone().take(if job.searches_each_output { usize::MAX } else { 1 }) {
        if job.searches_each_output {
            backend.change_gradients(&plan.of_output(output)).await?;
        }
        let mut view = View::default();
        for pass in backend.schedule().passes(extent) {
            let pass = Pass { moves_rows: pass.moves_rows && views.is_empty(), ..pass };
            super::build_histograms(backend, pass, monitor).await?;
            let found = backend.sums_of(pass).await?;
            view.steps = found.0;
            view.histograms.extend(found.1);
        }
        views.push(view);
    }
    Ok(views)
}

/// Splits a level, and returns the tree with the children.
pub(super) async fn split_level(
    backend: &mut impl Backend,
    (job, plan): (&Job<'_>, &TreePlan),
    extent: Extent,
    monitor: &mut Monitor,
) -> Result<Vec<Node>> {
    let (columns, kinds) = (&plan.columns[..], job.values_per_bin() - 1);
    let starts = host::scan(columns.iter().map(|it| (kinds * it.bins()) as u64));
    let bytes = u64::from(extent.width) * starts[columns.len()] * size_of::<Sums>() as u64;
    host_memory::ensure_room(bytes, "the histograms of a level")?;
    let views = views(backend, (job, plan), extent, monitor).await?;
    let (mut nodes, first) = (backend.read_tree(extent.through).await?, extent.above as usize);
    nodes.truncate(extent.through as usize);
    nodes[first..].iter_mut().for_each(|node| node.left = 0);

    let factors = Vec::from_iter(views.iter().zip(&job.gradient_scales).map(|(it, scale)| {
        single(it.steps.true_gain(1.0) / views[0].steps.true_gain(1.0) * scale * scale)
    }));
    let column = |group: &[usize], index: usize| {
        let (shape, start) = (&columns[index], host_index(starts[index]));
        let part = |at: usize, view: usize| {
            let View { steps, histograms } = &views[view];
            let cells =
                histograms[at - first][start..][..kinds * shape.bins()].split_at(shape.bins());
            let node = match views.len() {
                1 => nodes[at],
                _ => Node { lower: -steps.max_step, upper: steps.max_step, ..nodes[at] },
            };
            Part {
                view,
                rules: Rules::new(job, steps),
                factor: factors[view],
                node,
                cells: cells.into(),
            }
        };
        let parts = group.iter().flat_map(|&at| (0..views.len()).map(move |view| part(at, view)));
        Column { shape, parts: parts.collect() }
    };
    let best_of = |group: &[usize], index: usize| {
        let shape = &columns[index];
        let leader = if job.settings.symmetric { first } else { group[0] };
        let is_open =
            shape.bins() > 0 && search::allows(&job.columns, shape, columns, &nodes, leader);
        let (gain, left_bins) = match is_open.then(|| column(group, index))? {
            column if shape.categorical != 0 => {
                let subsets =
                    (0..).zip(&views).map(|(view, it)| column.best_subset(view, it.steps.l2));
                subsets.min_by_key(|it| Reverse(it.0.to_bits()))?
            }
            column => column.best_threshold(),
        };
        (gain > 0.0).then_some(((Reverse(gain.to_bits()), shape.source), index, left_bins))
    };
    let may_pass = job.settings.symmetric && extent.level + 1 < backend.schedule().depth;
    let splits_of = |group: &[usize]| {
        let (_, index, left_bins) =
            (0..columns.len()).into_par_iter().filter_map(|index| best_of(group, index)).min()?;
        let split = |&at: &usize| {
            let node = Node { column: saturate(index as u64), left_bins, ..nodes[at] };
            match column(&[at], index).score(&node) {
                (0.0, _) => may_pass.then_some((
                    at,
                    Node { gain: 0.0, left_bins: [u32::MAX; _], ..node },
                    0,
                    0.0,
                )),
                (gain, middle) => {
                    Some((at, Node { gain, ..node }, columns[index].direction, middle))
                }
            }
        };
        Some(Vec::from_iter(group.iter().filter_map(split)))
    };
    let has_rows = |at: &usize| {
        views.iter().any(|it| it.histograms[at - first].iter().any(|it| it.hessian != 0))
    };
    let level = Vec::from_iter((first..nodes.len()).filter(has_rows));
    let groups = level.par_chunks(if job.settings.symmetric { level.len().max(1) } else { 1 });
    let splits: Vec<_> =
        backend.threads().run(|| groups.filter_map(splits_of).flatten_iter().collect());
    for (at, node, direction, middle) in splits {
        nodes[at] = Node { left: narrow("nodes", nodes.len())?, ..node };
        nodes.extend(node.children(narrow("nodes", at)?, direction, middle));
    }
    Ok(nodes)
}
