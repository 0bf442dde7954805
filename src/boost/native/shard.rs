//! The gradients and nodes of a range of training rows, which one thread works on at a time.
//!
//! Rows stay in place, so every pass here reads in sequence, and most are loops that vectorise.

use super::margins::Margins;
use super::routes::Routes;
use crate::boost::job::sampling::{self, Magnitudes};
use crate::boost::job::{Job, TreePlan};
use crate::boost::node::GrownTree;
use crate::boost::quantile::Weighted;
use crate::boost::quantize::{
    ESCAPE, EXPONENTS, ExponentCounts, LeafTerms, Steps, exponent_of, pack, packed_limits,
};
use crate::boost::{Objective, rank};
use crate::device::tiles::Tile;
use crate::vectors::vectorised;

/// In place of the packed pair of a row that the tree does not use. No pair packs to it.
const LEFT_OUT: u32 = ESCAPE + 1;

/// A row of the shard, and its packed gradient and hessian.
#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    pub row: u32,
    pub packed: u32,
}

pub(super) struct Shard {
    pub tile: Tile,
    /// That of its first row in the whole table.
    first_number: u64,
    /// Zeros for a row that is left out.
    gradients: Vec<[f32; 2]>,
    packed: Vec<u32>,
    nodes: Vec<u32>,
    /// The tree's rows grouped by node, each group in ascending order; then those left out.
    list: Vec<Entry>,
    /// For each node, the end of its part of `list`.
    ends: Vec<u32>,
}

impl Shard {
    pub fn new(job: &Job<'_>, tile: Tile) -> Self {
        let len = tile.len as usize;
        Self {
            tile,
            first_number: job.training().first_number(tile),
            gradients: vec![[0.0; 2]; len],
            packed: vec![0; len],
            nodes: vec![0; len],
            list: vec![Entry::default(); len],
            ends: Vec::new(),
        }
    }

    /// As of the last [`Self::list_rows`].
    pub fn rows_of(&self, node: usize) -> &[Entry] {
        let start = node.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.list[start as usize..self.ends[node] as usize]
    }

    /// A row's gradient and hessian in steps.
    pub fn quantize(&self, row: u32, steps: &Steps, key: u32) -> [i64; 2] {
        steps.quantize(self.gradients[row as usize], key, self.first_number + u64::from(row))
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

    /// Finds the unweighted gradients and hessians, unless they have been prepared.
    fn differentiate(&mut self, job: &Job<'_>, margins: &Margins, output: u32) {
        let (labels, outputs) =
            (&job.training().labels[self.tile.range()], [output as f32, job.outputs as f32]);
        let rows = self.gradients.iter_mut().zip(margins.of(output)).zip(labels);
        // An objective that is known here gets a loop of its own.
        macro_rules! run {
            ($objective:expr) => {
                vectorised!(for (((pair, &margin), &label), &normalizer) in
                    rows.zip(margins.normalizers().unwrap_or(labels))
                {
                    *pair = $objective.derivatives(margin, label, outputs, normalizer);
                })
            };
        }
        match job.settings.objective {
            _ if job.gradients.is_some() => {}
            Objective::Rank => {}
            Objective::Squared => run!(Objective::Squared),
            Objective::Binary => run!(Objective::Binary),
            Objective::Multiclass => run!(Objective::Multiclass),
            Objective::Mae => run!(Objective::Mae),
            other => run!(other),
        }
    }

    pub fn magnitudes(&mut self, job: &Job<'_>, margins: &Margins, output: u32) -> Magnitudes {
        self.differentiate(job, margins, output);
        let mut magnitudes = [0; _];
        for (row, [gradient, _]) in self.tile.range().zip(&self.gradients) {
            let weight = job.training().weight(row);
            if weight > 0.0 {
                sampling::tally(&mut magnitudes, gradient * weight);
            }
        }
        magnitudes
    }

    /// Also puts all rows in the root, and marks those that are left out.
    pub fn compute_gradients(
        &mut self,
        job: &Job<'_>,
        margins: &Margins,
        tree: &TreePlan,
    ) -> [ExponentCounts; 2] {
        self.differentiate(job, margins, tree.output);
        self.nodes.fill(0);
        if job.training().weights.is_some() || !tree.rows.is_idle() {
            let rows = self.tile.range().zip(&mut self.gradients).zip(&mut self.packed);
            for (((row, pair), packed), number) in rows.zip(self.first_number..) {
                let weight = job.training().weight(row);
                let factor = match tree.rows.is_idle() {
                    true => 1.0,
                    false => tree.rows.factor(number, pair[0] * weight),
                };
                (*pair, *packed) = match weight > 0.0 && factor != 0.0 {
                    true => (pair.map(|it| it * weight * factor), 0),
                    false => ([0.0; 2], LEFT_OUT),
                };
            }
        }
        // Neighbouring rows have counters of their own, so that none waits for the one before.
        let mut counts = [[0_u32; 8]; EXPONENTS];
        let (eights, rest) = self.gradients.as_flattened().as_chunks::<8>();
        let mut count =
            |(copy, &value): (usize, &f32)| counts[exponent_of(value) as usize][copy % 8] += 1;
        eights.iter().copied().for_each(|values| values.iter().enumerate().for_each(&mut count));
        rest.iter().enumerate().for_each(count);
        [0, 1].map(|kind| counts.map(|it| it[kind..].iter().step_by(2).sum::<u32>().into()))
    }

    pub fn pack_gradients(&mut self, steps: &Steps, key: u32, bits: u32) {
        let (steps, limits, first) = (*steps, packed_limits(bits), self.first_number);
        let rows = self.packed.iter_mut().zip(&self.gradients).enumerate();
        vectorised!(for (row, (packed, &pair)) in rows {
            let fresh = pack(steps.quantize(pair, key, first + row as u64), limits);
            *packed = if *packed == LEFT_OUT { LEFT_OUT } else { fresh };
        });
    }

    /// Moves each row down its node's split.
    pub fn route(&mut self, routes: &Routes<'_>) {
        let rows = self.tile.range().zip(&mut self.nodes);
        vectorised!(for (row, node) in rows {
            *node = routes.next(*node, row);
        });
    }

    /// Groups the rows of a tree that has so many `nodes`.
    pub fn list_rows(&mut self, nodes: usize) {
        /// Rows that go through each step together, so that none waits for another's store.
        const WAYS: usize = 4;
        /// Keeps the cursors off the cache lines of other threads.
        const MARGIN: usize = 32;
        let mut room = vec![0_u32; nodes + 1 + 2 * MARGIN];
        let (cursors, list) = (&mut room[MARGIN..][..=nodes], &mut self.list[..]);
        let group = |node: u32, packed| if packed == LEFT_OUT { nodes } else { node as usize };
        let ((nodes_of, last_nodes), (packed_of, last_packed)) =
            (self.nodes.as_chunks::<WAYS>(), self.packed.as_chunks::<WAYS>());
        let groups_of = |nodes: &[u32; WAYS], packed: &[u32; WAYS]| -> [usize; WAYS] {
            std::array::from_fn(|way| group(nodes[way], packed[way]))
        };
        let last = || last_nodes.iter().zip(last_packed).map(|(&node, &it)| (group(node, it), it));

        for (nodes, packed) in nodes_of.iter().zip(packed_of) {
            groups_of(nodes, packed).into_iter().for_each(|group| cursors[group] += 1);
        }
        last().for_each(|(group, _)| cursors[group] += 1);
        let mut start = 0;
        for cursor in &mut *cursors {
            start += std::mem::replace(cursor, start);
        }
        let mut take = |group: usize| {
            cursors[group] += 1;
            cursors[group] as usize - 1
        };
        let mut row = 0;
        let mut put = |at: usize, packed| {
            list[at] = Entry { row, packed };
            row += 1;
        };
        for (nodes, &packed) in nodes_of.iter().zip(packed_of) {
            let places = groups_of(nodes, &packed).map(&mut take);
            (0..WAYS).for_each(|way| put(places[way], packed[way]));
        }
        last().for_each(|(group, packed)| put(take(group), packed));
        self.ends.clear();
        self.ends.extend_from_slice(cursors);
    }

    pub fn add_to_leaf_sums(&self, tree: &GrownTree, sums: &mut [[i128; 2]]) {
        const BLOCK: usize = 256;
        let (terms, mut block) = (LeafTerms::of(&tree.steps), [[[0; 2]; 2]; BLOCK]);
        let mut parts = vec![[[0_i64; 2]; 2]; sums.len()];
        let stretches =
            self.gradients.chunks(LeafTerms::ROWS).zip(self.nodes.chunks(LeafTerms::ROWS));
        for (gradients, nodes) in stretches {
            vectorised!(
                for (gradients, nodes) in gradients.chunks(BLOCK).zip(nodes.chunks(BLOCK)) {
                    for (terms_of_row, &pair) in block.iter_mut().zip(gradients) {
                        *terms_of_row = terms.split(pair);
                    }
                    for (terms, &node) in block.iter().zip(nodes) {
                        let ([a, b], [c, d]) = (parts[node as usize], *terms);
                        parts[node as usize] =
                            [[a[0] + c[0], a[1] + c[1]], [b[0] + d[0], b[1] + d[1]]];
                    }
                }
            );
            for (sum, parts) in sums.as_flattened_mut().iter_mut().zip(parts.as_flattened_mut()) {
                *sum += LeafTerms::join(std::mem::take(parts));
            }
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

    /// `values` are the nodes', and `margins` those of the tree's output.
    pub fn add_leaves(&self, values: &[f32], margins: &mut [f32]) {
        margins.iter_mut().zip(&self.nodes).for_each(|(it, &node)| *it += values[node as usize]);
    }
}
