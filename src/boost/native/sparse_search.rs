//! The best splits of a level of a sparse table, in a time that follows its entries.
//!
//! No histogram is kept. A thread adds one column's entries to the cells of all nodes, and scores only
//! the cells that got any. The bin of the absent rows has the rest of a node's total. An empty bin only
//! ties with the one before it, so the gains are those of the dense search.

use std::cmp::Reverse;
use std::ops::{Add, Range};
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use bytemuck::Zeroable;
use rayon::prelude::*;

use super::shard::{LEFT_OUT, Shard};
use super::sparse_bound::{Bound, Listed};
use crate::boost::encoding::matrix::BINS;
use crate::boost::encoding::sparse::SparseBins;
use crate::boost::grow::node::{Candidate, GrownTree};
use crate::boost::grow::search::allows;
use crate::boost::grow::search::{self, Bins, Lefts, Rules, Scorer, Sums};
use crate::boost::job::{Job, TreePlan};
use crate::boost::loss::quantize::ESCAPE;
use crate::device::tiles::saturate;
use crate::primitives::host;

/// More nodes at once would take a thread's cells out of its cache.
pub(super) const MOST_NODES: u64 = 1024;
/// What a thread needs for each node of a pass.
pub(super) const NODE_BYTES: u64 =
    (BINS * size_of::<Bins>() + size_of::<(Used, Listed, Candidate)>()) as u64;
/// A task has about so many entries.
const TASK_ENTRIES: usize = 1 << 15;
/// With more entries than this for each cell, a column is searched sooner than it is bounded.
const BOUNDED_ENTRIES: usize = 2;
/// A column of so many bins has one split, which takes no longer to score than to bound.
const UNBOUNDED_BINS: usize = 2;

/// One bit for each bin.
type Used = [u64; BINS / 64];

/// A row's node, counted from the first of the pass, its packed pair, and its [`Bound::worth`].
#[derive(Clone, Copy, Zeroable)]
pub(super) struct Row {
    pub node: u32,
    pub packed: u32,
    worth: f32,
}

/// What all threads know of a node.
struct Contest<'a> {
    scorer: Scorer<'a>,
    bound: Bound,
    /// The bits of the best gain so far. A race only changes how soon a worse column is dropped.
    best: AtomicU32,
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
    listed: Vec<Listed>,
    /// The nodes whose `listed` is not empty.
    bounded: Vec<usize>,
    lefts: Lefts,
    best: Vec<Candidate>,
}

impl SparsePass<'_> {
    /// For each node. Ties go to the lowest column.
    pub fn best_splits(&self, rows: &mut [Row]) -> Vec<Candidate> {
        let (count, rules) = (self.nodes.len(), Rules::new(self.job, &self.tree.steps));
        let totals = self.list_rows(rows);
        let contest = |(node, total): (_, Bins)| Contest {
            scorer: Scorer::new(rules, node, 0, total),
            bound: Bound::new(total.sums, self.tree.steps.l2),
            best: AtomicU32::new(0),
        };
        let contests =
            Vec::from_iter(self.tree.nodes[self.nodes.clone()].iter().zip(totals).map(contest));
        rows.par_iter_mut().with_min_len(1 << 12).for_each(|row| {
            row.worth = match contests.get(row.node as usize) {
                Some(contest) if row.packed != ESCAPE => contest.bound.worth(unpack(row.packed)),
                _ => f32::INFINITY,
            };
        });
        let rows = &*rows;
        let bounded_entries = if self.job.clips_values() { 0 } else { BOUNDED_ENTRIES * count };
        let (tasks, taken) = (self.tasks(), AtomicUsize::new(0));
        let work = |_| {
            let mut scratch = Scratch {
                cells: vec![Bins::default(); count * BINS],
                used: vec![Used::default(); count],
                touched: Vec::new(),
                listed: vec![Listed::default(); count],
                bounded: Vec::new(),
                lefts: Lefts::new(),
                best: vec![Candidate::default(); count],
            };
            while let Some(columns) = tasks.get(taken.fetch_add(1, Relaxed)) {
                for index in columns.clone() {
                    let column = &self.plan.columns[index];
                    let (listed, _) = self.bins.column(column.source as usize);
                    let bins = column.bins().saturating_sub(UNBOUNDED_BINS);
                    if listed.len() >= bounded_entries * bins {
                        self.add_column::<false>(index, rows, &mut scratch);
                    } else if bound_column(listed, rows, &contests, &mut scratch) {
                        self.add_column::<true>(index, rows, &mut scratch);
                    }
                    self.search_column(index, &contests, &mut scratch);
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

    /// Fills in all rows, and returns the sums of each node. A row that the pass does not serve
    /// is in a node past its last.
    pub fn list_rows(&self, rows: &mut [Row]) -> Vec<Bins> {
        let (first, zeros) =
            (saturate(self.nodes.start as u64), || vec![Bins::default(); self.nodes.len()]);
        let parts = host::split(rows, self.shards.iter().map(|it| it.nodes.len()));
        let list = |mut totals: Vec<Bins>, (rows, shard): (&mut [Row], &Shard)| {
            let own = shard.tile.range().zip(&*shard.nodes).zip(&*shard.packed);
            for (row, ((number, &node), &packed)) in rows.iter_mut().zip(own) {
                let node = if packed == LEFT_OUT { u32::MAX } else { node.wrapping_sub(first) };
                *row = Row { node, packed, worth: 0.0 };
                if let Some(total) = totals.get_mut(node as usize) {
                    self.add_row(total, number, packed);
                }
            }
            totals
        };
        let add = |a: Vec<Bins>, b: Vec<Bins>| a.into_iter().zip(b).map(|(a, b)| a + b).collect();
        parts.into_par_iter().zip(self.shards).fold(zeros, list).reduce(zeros, add)
    }

    /// The rare case is a call of its own, which keeps the other in registers.
    #[inline(always)]
    pub fn add_row(&self, cell: &mut Bins, row: usize, packed: u32) {
        if packed == ESCAPE {
            return self.add_wide_row(cell, row);
        }
        let Sums { gradient, hessian } = unpack(packed);
        cell.sums.gradient += gradient;
        cell.sums.hessian += hessian;
        if self.job.min_rows > 0 {
            cell.rows += 1;
        }
    }

    #[cold]
    #[inline(never)]
    fn add_wide_row(&self, cell: &mut Bins, row: usize) {
        let shard = &self.shards[self.shards.partition_point(|it| it.tile.range().end <= row)];
        let row = saturate(row as u64 - shard.tile.start);
        let [gradient, hessian] = shard.quantize(row, &self.tree.steps, self.plan.random_key);
        *cell =
            *cell + Bins { sums: Sums { gradient, hessian }, rows: (self.job.min_rows > 0).into() };
    }

    /// If it `IS_BOUNDED`, only to the nodes that [`bound_column`] has left listed.
    fn add_column<const IS_BOUNDED: bool>(
        &self,
        index: usize,
        rows: &[Row],
        scratch: &mut Scratch,
    ) {
        let (column, Scratch { cells, used, touched, listed: kept, bounded, .. }) =
            (&self.plan.columns[index], scratch);
        let ((listed, bins), stride) = (self.bins.column(column.source as usize), column.bins());
        let (cells, used, kept) = (&mut cells[..], &mut used[..], &mut kept[..]);
        // A long column marks nothing: it is sooner done to look at all its cells.
        let is_long = !IS_BOUNDED && listed.len() >= used.len() * stride;
        for (&row, &bin) in listed.iter().zip(bins) {
            let (Row { node, packed, .. }, bin) = (rows[row as usize], usize::from(bin));
            let node = node as usize;
            if node >= used.len() || IS_BOUNDED && kept[node].rows == 0 {
                continue;
            }
            self.add_row(&mut cells[node * stride + bin], row as usize, packed);
            if !is_long {
                if !IS_BOUNDED && used[node] == Used::default() {
                    touched.push(node);
                }
                used[node][bin / 64] |= 1 << (bin % 64);
            }
        }
        for node in bounded.drain(..) {
            kept[node] = Listed::default();
            touched.push(node);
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
    fn search_column(&self, index: usize, contests: &[Contest<'_>], scratch: &mut Scratch) {
        let (columns, Scratch { cells, used, touched, lefts, best, .. }) =
            (&self.plan.columns, scratch);
        let column = &columns[index];
        let absent = usize::from(self.bins.absent_bin(column.source as usize));
        for node in touched.drain(..) {
            let cells = &mut cells[node * column.bins()..][..column.bins()];
            let mut used = std::mem::take(&mut used[node]);
            if allows(&self.job.columns, column, columns, &self.tree.nodes, self.nodes.start + node)
            {
                let scorer = contests[node].scorer.towards(column.direction);
                let listed = bins_in(used).map(|bin| cells[bin]).fold(Bins::default(), Add::add);
                cells[absent] = cells[absent] + scorer.rest(listed);
                used[absent / 64] |= 1 << (absent % 64);
                let (values, missing) = cells.split_at(column.value_bins as usize);
                let values = bins_in(used).filter_map(|bin| values.get(bin).copied());
                let missing = missing.first().copied().unwrap_or_default();
                let gain = search::most_gain(values, missing, &scorer, lefts);
                if gain > best[node].gain_bits
                    && gain >= contests[node].best.fetch_max(gain, Relaxed)
                {
                    let found = search::best_in(column, cells, &scorer);
                    best[node] = Candidate { column: saturate(index as u64), ..found };
                }
            }
            bins_in(used).for_each(|bin| cells[bin] = Bins::default());
        }
    }
}

#[inline(always)]
fn unpack(packed: u32) -> Sums {
    let pair = packed.cast_signed();
    Sums { gradient: (pair >> 16).into(), hessian: (pair << 16 >> 16).into() }
}

/// Leaves listed only the nodes in which a column of these rows might win. Tells if there are any.
fn bound_column(
    column: &[u32],
    rows: &[Row],
    contests: &[Contest<'_>],
    scratch: &mut Scratch,
) -> bool {
    let (listed, bounded) = (&mut scratch.listed[..], &mut scratch.bounded);
    // No branch depends on whether a node is new, since many would be mispredicted.
    bounded.resize(column.len().min(listed.len()) + 1, 0);
    let mut len = 0;
    for &row in column {
        let Row { node, packed, worth } = rows[row as usize];
        let Some(listed) = listed.get_mut(node as usize) else { continue };
        bounded[len] = node as usize;
        len += usize::from(listed.rows == 0);
        listed.add(worth, packed & 0xffff);
    }
    bounded.truncate(len);
    bounded.retain(|&node| {
        let Contest { bound, best, .. } = &contests[node];
        let is_lost = bound.is_below(&listed[node], f32::from_bits(best.load(Relaxed)));
        if is_lost {
            listed[node] = Listed::default();
        }
        !is_lost
    });
    !bounded.is_empty()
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
