//! The state of a range of rows, which one thread works on at a time.

use std::ops::Range;

use crate::boost::dataset::BinMatrix;
use crate::boost::driver::Job;
use crate::boost::labels::class_index;
use crate::boost::node::{GrownTree, Node};
use crate::boost::objective::{LossTally, log_sum_exp};
use crate::boost::quantize::{EXPONENTS, ExponentCounts, Steps, exponent_of, pack};
use crate::device::tiles::{Tile, Tiling};

/// A row of the shard, and its packed gradient and hessian.
#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    pub row: u32,
    pub packed: u32,
}

pub(super) struct Shard {
    pub tile: Tile,
    /// All rows of output 0, then all of output 1, and so on.
    margins: Vec<f32>,
    /// Empty unless there are several outputs.
    normalizers: Vec<f32>,
    gradients: Vec<[f32; 2]>,
    /// The rows grouped by node, each group in ascending order.
    list: Vec<Entry>,
    scratch: Vec<Entry>,
    /// For each node, its part of `list`.
    spans: Vec<Range<usize>>,
}

impl Shard {
    /// What all shards of `tiling` take.
    pub fn bytes(tiling: Tiling, outputs: u32, nodes: u32) -> u64 {
        let floats = u64::from(outputs) + u64::from(outputs > 1) + 2;
        let per_row = floats * size_of::<f32>() as u64 + 2 * size_of::<Entry>() as u64;
        tiling.items() * per_row
            + tiling.count() * u64::from(nodes) * size_of::<Range<usize>>() as u64
    }

    pub fn new(job: &Job<'_>, tile: Tile) -> Self {
        let (rows, base_margins) = (tile.len as usize, &job.labels.base_margins);
        let mut shard = Self {
            tile,
            margins: base_margins
                .iter()
                .flat_map(|&margin| std::iter::repeat_n(margin, rows))
                .collect(),
            normalizers: vec![0.0; if base_margins.len() > 1 { rows } else { 0 }],
            gradients: vec![[0.0; 2]; rows],
            list: vec![Entry::default(); rows],
            scratch: vec![Entry::default(); rows],
            spans: Vec::new(),
        };
        shard.normalize();
        shard
    }

    pub fn rows_of(&self, node: usize) -> &[Entry] {
        &self.list[self.spans[node].clone()]
    }

    /// A row's gradient and hessian in steps.
    pub fn quantize(&self, row: u32, steps: &Steps, key: u32) -> [i64; 2] {
        steps.quantize(self.gradients[row as usize], key, self.tile.start + u64::from(row))
    }

    pub fn normalize(&mut self) {
        let rows = self.normalizers.len();
        for (row, normalizer) in self.normalizers.iter_mut().enumerate() {
            *normalizer = log_sum_exp(self.margins[row..].iter().step_by(rows).copied());
        }
    }

    pub fn compute_gradients(&mut self, job: &Job<'_>, output: u32) -> [ExponentCounts; 2] {
        let mut counts = [[0; EXPONENTS]; 2];
        let (range, objective) = (self.tile.range(), job.settings.objective);
        let margins = &self.margins[output as usize * range.len()..];
        let inputs = margins.iter().zip(&job.labels.values[range.clone()]);
        for (row, (pair, (&margin, &label))) in self.gradients.iter_mut().zip(inputs).enumerate() {
            let normalizer = self.normalizers.get(row).copied().unwrap_or_default();
            let weight = job.data.weight(range.start + row);
            let unweighted = objective.derivatives(margin, label, output as f32, normalizer);
            *pair = if weight > 0.0 { unweighted.map(|value| value * weight) } else { [0.0; 2] };
            counts[0][exponent_of(pair[0]) as usize] += 1;
            counts[1][exponent_of(pair[1]) as usize] += 1;
        }
        counts
    }

    pub fn fill_root(&mut self, steps: &Steps, key: u32) {
        for row in 0..self.tile.len {
            self.list[row as usize] = Entry { row, packed: pack(self.quantize(row, steps, key)) };
        }
        self.spans.clear();
        self.spans.push(0..self.list.len());
    }

    /// Divides the rows of each of `parents` between its children.
    pub fn partition(&mut self, bins: &BinMatrix, nodes: &[Node], parents: Range<usize>) {
        self.spans.resize(nodes.len(), 0..0);
        for (parent, node) in
            parents.clone().zip(&nodes[parents]).filter(|(_, node)| node.left != 0)
        {
            let span = self.spans[parent].clone();
            let (column, stride) = bins.column(node.column as usize, self.tile.range());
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
        for (leaf, _) in tree.nodes.iter().enumerate().filter(|(_, node)| node.left == 0) {
            let terms = self
                .rows_of(leaf)
                .iter()
                .map(|entry| tree.steps.in_units(self.gradients[entry.row as usize]));
            sums[leaf] = terms.fold(sums[leaf], |sum, term| [sum[0] + term[0], sum[1] + term[1]]);
        }
    }

    pub fn add_leaves(&mut self, nodes: &[Node], output: u32) {
        let margins = &mut self.margins[output as usize * self.list.len()..];
        for (span, node) in self.spans.iter().zip(nodes).filter(|(_, node)| node.left == 0) {
            self.list[span.clone()]
                .iter()
                .for_each(|entry| margins[entry.row as usize] += node.value);
        }
    }

    pub fn tally_loss(&self, job: &Job<'_>) -> LossTally {
        let mut tally = [0; EXPONENTS];
        let range = self.tile.range();
        for (row, &label) in job.labels.values[range.clone()].iter().enumerate() {
            let (margin, normalizer) = match self.normalizers.get(row) {
                Some(&normalizer) => {
                    (self.margins[class_index(label) * range.len() + row], normalizer)
                }
                None => (self.margins[row], 0.0),
            };
            let weight = job.data.weight(range.start + row);
            job.settings.objective.tally_loss(&mut tally, margin, label, weight, normalizer);
        }
        tally
    }
}
