//! The best splits of a level of a sparse table, in a time that follows its entries.
//!
//! No histogram is kept. A thread adds one column's entries to the cells of all nodes, and scores only
//! the cells that got any. The bin of the absent rows has the rest of a node's total. An empty bin only
//! ties with the one before it, so the gains are those of the dense search.

use std::cmp::Reverse;
use std::ops::{Add, Range};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::search::{self, Bins, Lefts, Rules, Scorer, Sums};
use super::shard::{LEFT_OUT, Shard};
use super::split::allows;
use crate::boost::encoding::matrix::BINS;
use crate::boost::encoding::sparse::SparseBins;
use crate::boost::grow::node::{Candidate, GrownTree};
use crate::boost::job::{Job, TreePlan};
use crate::boost::loss::quantize::ESCAPE;
use crate::device::tiles::saturate;
use crate::primitives::host;

/// More nodes at once would take a thread's cells out of its cache.
pub(super) const MOST_NODES: u64 = 1024;
/// What a thread needs for each node of a pass.
pub(super) const NODE_BYTES: u64 =
    (BINS * size_of::<Bins>() + size_of::<Used>() + size_of::<Candidate>()) as u64;
/// A task has about so many entries.
const TASK_ENTRIES: usize = 1 << 15;

/// One bit for each bin.
type Used = [u64; BINS / 64];

/// A row's node, counted from the first of the pass, and its packed pair.
#[derive(Clone, Copy, Default)]
struct Row {
    node: u32,
    packed: u32,
}

/// One pass over the training table.
pub(super) struct SparsePass<'a> {
    pub job: &'a Job<'a>,
    pub bins: &'a SparseBins,
    pub plan: &'a TreePlan,
    pub tree: &'a GrownTree,
    pub shards: &'a [Shard],
    pub nodes: Range<usize>,
}

/// What one thread works in. Between columns all cells are empty.
struct Scratch {
    /// Node after node, as many as the column has bins.
    cells: Vec<Bins>,
    used: Vec<Used>,
    /// The nodes that have a used cell.
    touched: Vec<usize>,
    lefts: Lefts,
    best: Vec<Candidate>,
}

impl SparsePass<'_> {
    /// For each node. Ties go to the lowest column.
    pub fn best_splits(&self) -> Vec<Candidate> {
        let (count, rules) = (self.nodes.len(), Rules::new(self.job, &self.tree.steps));
        let (rows, totals) = self.rows_and_totals();
        let nodes = self.tree.nodes[self.nodes.clone()].iter().zip(totals);
        let scorers: Vec<_> =
            nodes.map(|(node, total)| Scorer::new(rules, node, 0, total)).collect();
        let (tasks, taken) = (self.tasks(), AtomicUsize::new(0));
        let work = |_| {
            let mut scratch = Scratch {
                cells: vec![Bins::default(); count * BINS],
                used: vec![Used::default(); count],
                touched: Vec::new(),
                lefts: Lefts::new(),
                best: vec![Candidate::default(); count],
            };
            while let Some(columns) = tasks.get(taken.fetch_add(1, Relaxed)) {
                for index in columns.clone() {
                    self.add_column(index, &rows, &mut scratch);
                    self.search_column(index, &scorers, &mut scratch);
                }
            }
            scratch.best
        };
        let rank = |it: &Candidate| (it.gain_bits, Reverse(it.column));
        let better = |a: Vec<Candidate>, b: Vec<Candidate>| {
            a.into_iter().zip(b).map(|(a, b)| std::cmp::max_by_key(a, b, rank)).collect()
        };
        let workers = (0..rayon::current_num_threads().min(tasks.len())).into_par_iter();
        workers.with_max_len(1).map(work).reduce(|| vec![Candidate::default(); count], better)
    }

    /// The tree's columns, cut into ranges of about equal work.
    fn tasks(&self) -> Vec<Range<usize>> {
        let (mut tasks, mut start, mut entries) = (Vec::new(), 0, 0);
        for (end, column) in (1..).zip(&*self.plan.columns) {
            entries += 1 + self.bins.column(column.source as usize).0.len();
            if entries >= TASK_ENTRIES || end == self.plan.columns.len() {
                tasks.push(start..end);
                (start, entries) = (end, 0);
            }
        }
        tasks
    }

    /// All rows, and the sums of each node. A row that the pass does not serve is in a node past its last.
    fn rows_and_totals(&self) -> (Vec<Row>, Vec<Bins>) {
        let mut rows = vec![Row::default(); self.job.training().labels.len()];
        let (first, zeros) =
            (saturate(self.nodes.start as u64), || vec![Bins::default(); self.nodes.len()]);
        let parts = host::split(&mut rows, self.shards.iter().map(|it| it.nodes.len()));
        let list = |mut totals: Vec<Bins>, (rows, shard): (&mut [Row], &Shard)| {
            let own = shard.tile.range().zip(&shard.nodes).zip(&shard.packed);
            for (row, ((number, &node), &packed)) in rows.iter_mut().zip(own) {
                let node = if packed == LEFT_OUT { u32::MAX } else { node.wrapping_sub(first) };
                *row = Row { node, packed };
                if let Some(total) = totals.get_mut(node as usize) {
                    *total = *total + self.term(number, packed);
                }
            }
            totals
        };
        let add = |a: Vec<Bins>, b: Vec<Bins>| a.into_iter().zip(b).map(|(a, b)| a + b).collect();
        let totals = parts.into_par_iter().zip(self.shards).fold(zeros, list).reduce(zeros, add);
        (rows, totals)
    }

    /// What a row adds to a cell.
    #[inline(always)]
    fn term(&self, row: usize, packed: u32) -> Bins {
        let [gradient, hessian] = match packed {
            ESCAPE => self.wide_pair(row),
            _ => [packed.cast_signed() >> 16, packed.cast_signed() << 16 >> 16].map(i64::from),
        };
        Bins { sums: Sums { gradient, hessian }, rows: (self.job.min_rows > 0).into() }
    }

    #[cold]
    fn wide_pair(&self, row: usize) -> [i64; 2] {
        let shard = &self.shards[self.shards.partition_point(|it| it.tile.range().end <= row)];
        shard.quantize(
            saturate(row as u64 - shard.tile.start),
            &self.tree.steps,
            self.plan.random_key,
        )
    }

    fn add_column(&self, index: usize, rows: &[Row], scratch: &mut Scratch) {
        let (column, Scratch { cells, used, touched, .. }) = (&self.plan.columns[index], scratch);
        let ((listed, bins), stride) = (self.bins.column(column.source as usize), column.bins());
        let (cells, used) = (&mut cells[..], &mut used[..]);
        // A long column marks nothing: it is sooner done to look at all its cells.
        let is_long = listed.len() >= used.len() * stride;
        for (&row, &bin) in listed.iter().zip(bins) {
            let (Row { node, packed }, bin) = (rows[row as usize], usize::from(bin));
            let Some(used) = used.get_mut(node as usize) else { continue };
            let cell = &mut cells[node as usize * stride + bin];
            *cell = *cell + self.term(row as usize, packed);
            if !is_long {
                if *used == Used::default() {
                    touched.push(node as usize);
                }
                used[bin / 64] |= 1 << (bin % 64);
            }
        }
        if is_long {
            let word = |at: usize| {
                u64::MAX.unbounded_shr(saturate((64 * at + 64).saturating_sub(stride) as u64))
            };
            used.fill(std::array::from_fn(word));
            touched.extend(0..used.len());
        }
    }

    /// Also empties the cells.
    fn search_column(&self, index: usize, scorers: &[Scorer<'_>], scratch: &mut Scratch) {
        let (columns, Scratch { cells, used, touched, lefts, best }) =
            (&self.plan.columns, scratch);
        let column = &columns[index];
        let absent = usize::from(self.bins.absent_bin(column.source as usize));
        for node in touched.drain(..) {
            let cells = &mut cells[node * column.bins()..][..column.bins()];
            let mut used = std::mem::take(&mut used[node]);
            if allows(&self.job.columns, column, columns, &self.tree.nodes, self.nodes.start + node)
            {
                let scorer = scorers[node].towards(column.direction);
                let listed = bins_in(used).map(|bin| cells[bin]).fold(Bins::default(), Add::add);
                cells[absent] = cells[absent] + scorer.rest(listed);
                used[absent / 64] |= 1 << (absent % 64);
                let (values, missing) = cells.split_at(column.value_bins as usize);
                let values = bins_in(used).filter_map(|bin| values.get(bin).copied());
                let missing = missing.first().copied().unwrap_or_default();
                if search::most_gain(values, missing, &scorer, lefts) > best[node].gain_bits {
                    let found = search::best_in(column, cells, &scorer);
                    best[node] = Candidate { column: saturate(index as u64), ..found };
                }
            }
            bins_in(used).for_each(|bin| cells[bin] = Bins::default());
        }
    }
}

/// In ascending order.
#[inline(always)]
fn bins_in(mut used: Used) -> impl Iterator<Item = usize> {
    let mut word = 0;
    std::iter::from_fn(move || {
        while *used.get(word)? == 0 {
            word += 1;
        }
        let bin = 64 * word + used[word].trailing_zeros() as usize;
        used[word] &= used[word] - 1;
        Some(bin)
    })
}
