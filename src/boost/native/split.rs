//! Chooses the splits of a level on the host. `search.rs` finds the best of one column.

use rayon::prelude::*;

use super::histogram::{Histograms, bins_are_searched};
use super::search::Rules;
use super::sparse_search::SparsePass;
use super::{NativeBackend, search};
use crate::Result;
use crate::boost::encoding::matrix::BinSet;
use crate::boost::encoding::stored::TableBins;
use crate::boost::grow::backend::SplitSteps;
use crate::boost::grow::node::{Candidate, GrownTree, Level, Node};
use crate::boost::grow::schedule::{Extent, Pass};
use crate::boost::job::Job;
use crate::boost::job::columns::{ColumnSampler, ColumnShape, intersect};
use crate::device::tiles::{narrow, saturate};
use crate::vectors::vectorised;

/// A search of fewer columns is not worth a task.
const MIN_TASK_COLUMNS: usize = 8;

impl SplitSteps for NativeBackend<'_> {
    async fn width(&mut self, _bound: Extent) -> Result<u32> {
        narrow("nodes", self.tree.nodes.len() - self.level.end)
    }

    async fn split(&mut self, pass: Pass) -> Result<()> {
        let range = self.nodes_of(pass);
        let Self { job, histograms, tree, plan, shards, bins, sparse_rows, .. } = self;
        let (nodes, columns) = (range.clone().into_par_iter(), &plan.columns);
        let splits: Vec<_> = self.threads.run(|| match bins.open() {
            TableBins::Sparse(bins) if bins_are_searched(job) => {
                SparsePass { job, bins, plan, tree, shards, nodes: range.clone() }
                    .best_splits(sparse_rows)
            }
            // Siblings go together, so that the built one's cells are fetched once.
            _ if pass.subtract => {
                let pairs = nodes.step_by(2);
                pairs
                    .flat_map_iter(|it| histograms.best_splits::<2>(job, columns, tree, it))
                    .collect()
            }
            _ => nodes.map(|it| histograms.best_splits::<1>(job, columns, tree, it)[0]).collect(),
        });
        for (index, split) in range.zip(splits).filter(|(_, split)| split.gain_bits != 0) {
            let (left, gain) =
                (narrow("nodes", tree.nodes.len())?, f32::from_bits(split.gain_bits));
            let node = Node {
                left,
                gain,
                column: split.column,
                left_bins: split.left_bins,
                ..tree.nodes[index]
            };
            let direction = plan.columns[split.column as usize].direction;
            tree.nodes[index] = node;
            tree.nodes.extend(node.children(narrow("nodes", index)?, direction, split.middle));
        }
        Ok(())
    }

    async fn read_tree(&mut self, _nodes: u32) -> Result<Vec<Node>> {
        Ok(self.tree.nodes.clone())
    }

    async fn write_tree(&mut self, nodes: &[Node], _level: Option<(u32, Level)>) -> Result<()> {
        nodes.clone_into(&mut self.tree.nodes);
        Ok(())
    }
}

impl Histograms {
    /// The best splits of `N` siblings, after subtracting for one that is derived. Ties go to the
    /// lowest column.
    fn best_splits<const N: usize>(
        &self,
        job: &Job<'_>,
        columns: &[ColumnShape],
        tree: &GrownTree,
        first: usize,
    ) -> [Candidate; N] {
        let rules = Rules::new(job, &tree.steps);
        let search = |number: usize, index: usize| {
            let (node, column) = (&tree.nodes[number], &columns[index]);
            let cells = &mut self.column(node.slot, index).cells;
            if node.derived != 0 {
                let sibling = self.column(node.parent + 1, index);
                vectorised!(for (cell, &built) in cells.iter_mut().zip(&sibling.cells) {
                    *cell = *cell - built;
                });
            }
            if !allows(&job.columns, column, columns, &tree.nodes, number) {
                return Candidate::default();
            }
            let best = search::best(column, cells.split_at(column.bins()).into(), node, rules);
            Candidate { column: saturate(index as u64), ..best }
        };
        let better = |earlier: [Candidate; N], later: [Candidate; N]| {
            let choose = |a: Candidate, b: Candidate| if b.gain_bits > a.gain_bits { b } else { a };
            std::array::from_fn(|side| choose(earlier[side], later[side]))
        };
        let indices = (0..columns.len()).into_par_iter().with_min_len(MIN_TASK_COLUMNS / N);
        indices
            .map(|index| std::array::from_fn(|side| search(first + side, index)))
            .reduce(|| [Candidate::default(); N], better)
    }
}

/// Whether `node` may split on `column`, as `shaders/boost/allowed.wgsl` decides it.
pub(super) fn allows(
    sampler: &ColumnSampler,
    column: &ColumnShape,
    columns: &[ColumnShape],
    nodes: &[Node],
    node: usize,
) -> bool {
    // A node's signals are a run of the tree's order, from a random start.
    let index = (u64::from(column.rank) + u64::from(nodes[node].path % sampler.by_tree))
        % u64::from(sampler.by_tree);
    let (mut at, mut sets, mut alone) = (node, column.sets, true);
    while sampler.has_sets && at != 0 {
        at = nodes[at].parent as usize;
        let above = &columns[nodes[at].column as usize];
        (sets, alone) = (intersect(sets, above.sets), alone && above.family == column.family);
    }
    saturate(index) < sampler.by_node && (alone || sets != BinSet::default())
}
