//! Chooses the splits of a level on the host. `grow/search.rs` finds the best of one column.

use std::sync::MutexGuard;

use rayon::prelude::*;

use super::NativeBackend;
use super::histogram::{Column, Histograms, bins_are_searched};
use super::sparse_search::SparsePass;
use crate::Result;
use crate::boost::encoding::stored::TableBins;
use crate::boost::grow::backend::SplitSteps;
use crate::boost::grow::node::{Candidate, GrownTree, Level, Node};
use crate::boost::grow::schedule::{Extent, Pass};
use crate::boost::grow::search::{self, Rules, Sums, allows};
use crate::boost::job::Job;
use crate::boost::job::columns::ColumnShape;
use crate::boost::loss::quantize::Steps;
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

    async fn sums_of(&mut self, pass: Pass) -> Result<(Steps, Vec<Vec<Sums>>)> {
        let Self { histograms, tree, plan, .. } = &*self;
        let of_node = |node: &Node| {
            let mut sums = Vec::new();
            (0..plan.columns.len())
                .for_each(|index| sums.extend(&histograms.finished(node, index).cells));
            sums
        };
        let nodes = tree.nodes[self.nodes_of(pass)].par_iter();
        Ok((tree.steps, self.threads.run(|| nodes.map(of_node).collect())))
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
    /// A node's column, after subtracting if the node is derived. It is called once for each.
    fn finished(&self, node: &Node, index: usize) -> MutexGuard<'_, Column> {
        let mut column = self.column(node.slot, index);
        if node.derived != 0 {
            let sibling = self.column(node.parent + 1, index);
            vectorised!(for (cell, &built) in column.cells.iter_mut().zip(&sibling.cells) {
                *cell = *cell - built;
            });
        }
        column
    }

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
            let cells = &self.finished(node, index).cells;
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
