//! The gradients and nodes of a range of training rows, which one thread works on at a time.

use std::ops::Range;

use super::margins::Margins;
use crate::boost::dataset::Bins;
use crate::boost::job::sampling::{self, Magnitudes};
use crate::boost::job::{Job, TreePlan};
use crate::boost::node::{GrownTree, Node};
use crate::boost::quantile::Weighted;
use crate::boost::quantize::{EXPONENTS, ExponentCounts, Steps, exponent_of, pack, packed_limits};
use crate::boost::{Objective, rank};
use crate::device::tiles::Tile;

/// A row of the shard, and its packed gradient and hessian.
#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    pub row: u32,
    pub packed: u32,
}

pub(super) struct Shard {
    pub tile: Tile,
    gradients: Vec<[f32; 2]>,
    /// The tree's rows grouped by node, each group in ascending order; then those left out.
    list: Vec<Entry>,
    scratch: Vec<Entry>,
    /// For each node, its part of `list`.
    spans: Vec<Range<usize>>,
}

impl Shard {
    pub fn new(tile: Tile) -> Self {
        let list = vec![Entry::default(); tile.len as usize];
        Self {
            tile,
            gradients: vec![[0.0; 2]; list.len()],
            scratch: list.clone(),
            list,
            spans: Vec::new(),
        }
    }

    pub fn rows_of(&self, node: usize) -> &[Entry] {
        &self.list[self.spans[node].clone()]
    }

    /// A row's gradient and hessian in steps.
    pub fn quantize(&self, row: u32, steps: &Steps, key: u32) -> [i64; 2] {
        steps.quantize(self.gradients[row as usize], key, self.tile.start + u64::from(row))
    }

    /// Keeps the caller's derivatives, or those of ranking, where the gradients go.
    pub fn prepare_derivatives(
        &mut self,
        job: &Job<'_>,
        margins: &Margins,
        given: Option<&[[f32; 2]]>,
    ) {
        let (table, range) = (job.training(), self.tile.range());
        if let Some(pairs) = given {
            return self.gradients.copy_from_slice(&pairs[range]);
        }
        for query in table.queries_in(range.clone()) {
            let here = query.start - range.start..query.end - range.start;
            rank::lambdas(
                &margins.of(0)[here.clone()],
                &table.labels[query],
                &mut self.gradients[here],
            );
        }
    }

    /// A row's weighted gradient and hessian, unless its weight is 0.
    #[inline]
    fn derivatives(
        &self,
        job: &Job<'_>,
        margins: &Margins,
        output: u32,
        row: usize,
    ) -> Option<[f32; 2]> {
        let (table, objective) = (job.training(), job.settings.objective);
        let place = self.tile.range().start + row;
        let pair = if job.gradients.is_some() || objective == Objective::Rank {
            self.gradients[row]
        } else {
            let outputs = [output as f32, job.outputs as f32];
            objective.derivatives(
                margins.of(output)[row],
                table.labels[place],
                outputs,
                margins.normalizer(row),
            )
        };
        let weight = table.weight(place);
        (weight > 0.0).then(|| pair.map(|value| value * weight))
    }

    pub fn magnitudes(&self, job: &Job<'_>, margins: &Margins, output: u32) -> Magnitudes {
        let mut magnitudes = [0; _];
        let pairs =
            (0..self.list.len()).filter_map(|row| self.derivatives(job, margins, output, row));
        pairs.for_each(|[gradient, _]| sampling::tally(&mut magnitudes, gradient));
        magnitudes
    }

    /// Also puts the sampled rows in the root.
    pub fn compute_gradients(
        &mut self,
        job: &Job<'_>,
        margins: &Margins,
        tree: &TreePlan,
    ) -> [ExponentCounts; 2] {
        let (mut counts, mut kept, mut end) = ([[0; EXPONENTS]; 2], 0, self.list.len());
        for row in 0..self.tile.len {
            let mut pair = self.derivatives(job, margins, tree.output, row as usize);
            if !tree.rows.is_idle() {
                let factor =
                    pair.map(|it| tree.rows.factor(self.tile.start + u64::from(row), it[0]));
                pair = pair
                    .zip(factor.filter(|&it| it != 0.0))
                    .map(|(pair, by)| pair.map(|it| it * by));
            }
            let Some(pair) = pair else {
                end -= 1;
                self.list[end].row = row;
                continue;
            };
            (self.gradients[row as usize], self.list[kept].row) = (pair, row);
            kept += 1;
            counts[0][exponent_of(pair[0]) as usize] += 1;
            counts[1][exponent_of(pair[1]) as usize] += 1;
        }
        self.spans.clear();
        self.spans.push(0..kept);
        counts
    }

    pub fn pack_gradients(&mut self, steps: &Steps, key: u32, bits: u32) {
        for place in self.spans[0].clone() {
            self.list[place].packed =
                pack(self.quantize(self.list[place].row, steps, key), packed_limits(bits));
        }
    }

    /// Divides the rows of each of `parents` between its children.
    pub fn partition(&mut self, bins: Bins<'_>, nodes: &[Node], parents: Range<usize>) {
        self.spans.resize(nodes.len(), 0..0);
        for (parent, node) in
            parents.clone().zip(&nodes[parents]).filter(|(_, node)| node.left != 0)
        {
            let span = self.spans[parent].clone();
            let (column, stride) = bins.strided(node.column as usize, self.tile.range());
            let (list, scratch) = (&mut self.list[span.clone()], &mut self.scratch[..span.len()]);
            let (mut lefts, mut rights) = (0, 0);
            // The bins of a block are read first, so that their cache misses overlap.
            let mut block = [0; 256];
            for start in (0..list.len()).step_by(block.len()) {
                let block = &mut block[..(list.len() - start).min(256)];
                for (bin, entry) in block.iter_mut().zip(&list[start..]) {
                    *bin = column[entry.row as usize * stride];
                }
                // Each row is written to both sides and counted on one, which needs no branch.
                for (place, &bin) in (start..).zip(&*block) {
                    let (entry, left) = (list[place], usize::from(node.goes_left(bin.into())));
                    (list[lefts], scratch[rights]) = (entry, entry);
                    lefts += left;
                    rights += 1 - left;
                }
            }
            list[lefts..].copy_from_slice(&scratch[..rights]);
            self.spans[node.left as usize] = span.start..span.start + lefts;
            self.spans[node.left as usize + 1] = span.start + lefts..span.end;
        }
    }

    pub fn add_to_leaf_sums(&self, tree: &GrownTree, sums: &mut [[i128; 2]]) {
        for (leaf, _) in tree.nodes.iter().enumerate().filter(|(_, node)| node.is_leaf()) {
            let terms = self
                .rows_of(leaf)
                .iter()
                .map(|entry| tree.steps.in_units(self.gradients[entry.row as usize]));
            sums[leaf] = terms.fold(sums[leaf], |sum, term| [sum[0] + term[0], sum[1] + term[1]]);
        }
    }

    /// Those of a leaf's rows that have any weight.
    pub fn residuals(
        &self,
        leaf: usize,
        labels: &[f32],
        margins: &Margins,
        steps: &Steps,
    ) -> impl Iterator<Item = Weighted> {
        let (labels, margins) = (&labels[self.tile.range()], margins.of(0));
        let rows = self.rows_of(leaf).iter().map(|entry| entry.row as usize);
        rows.map(|row| (labels[row] - margins[row], steps.weight(self.gradients[row][1])))
            .filter(|it| it.1 > 0)
    }

    /// `margins` are those of the tree's output.
    pub fn add_leaves(&self, bins: Bins<'_>, nodes: &[Node], margins: &mut [f32]) {
        for (span, node) in self.spans.iter().zip(nodes).filter(|(_, node)| node.is_leaf()) {
            self.list[span.clone()]
                .iter()
                .for_each(|entry| margins[entry.row as usize] += node.value);
        }
        for entry in &self.list[self.spans[0].end..] {
            let row = entry.row as usize;
            margins[row] +=
                super::margins::leaf_value(bins, self.tile.range().start + row, nodes, 0);
        }
    }
}
