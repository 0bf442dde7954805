//! Histograms on the host. A task adds some shards' rows of one node into one slab's columns.

use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use super::NativeBackend;
use super::counters::Counters;
use super::shard::{Entry, Shard};
use super::sparse_search::SparsePass;
use crate::Result;
use crate::boost::collective::team::Team;
use crate::boost::encoding::matrix::{Bins, SLAB_COLUMNS};
use crate::boost::encoding::stored::TableBins;
use crate::boost::grow::backend::HistogramStep;
use crate::boost::grow::node::GrownTree;
use crate::boost::grow::schedule::Pass;
use crate::boost::grow::search::Sums;
use crate::boost::grow::share_slots;
use crate::boost::job::Job;
use crate::boost::job::columns::ColumnShape;
use crate::boost::loss::quantize::ESCAPE;

/// A task with fewer rows would spend its time flushing.
const MIN_TASK_ROWS: usize = 8192;

impl HistogramStep for NativeBackend<'_> {
    async fn histogram(&mut self, (): (), pass: Pass) -> Result<()> {
        if bins_are_searched(self.job) {
            return Ok(());
        }
        let (built, nodes) = (self.assign_slots(pass), self.nodes_of(pass));
        let Self { job, histograms, shards, tree, plan, bins, sparse_rows, .. } = self;
        self.threads.run(|| match bins.open() {
            TableBins::Dense(bins) => {
                histograms.build(bins, shards, (tree, plan.random_key), &built);
            }
            TableBins::Sparse(bins) => {
                SparsePass { job, bins, plan, tree, shards, nodes }.build(
                    histograms,
                    &built,
                    sparse_rows,
                );
            }
        });
        if !job.team().is_spread() {
            return Ok(());
        }
        let slots: Vec<_> = built.iter().map(|&node| tree.nodes[node].slot).collect();
        self.threads.run(|| histograms.all_reduce(job, &slots))
    }

    #[cfg(feature = "internals")]
    async fn histograms(&mut self) -> Result<Vec<Vec<Vec<[i64; 2]>>>> {
        Ok(self.histograms.to_vec())
    }
}

impl NativeBackend<'_> {
    /// Gives each node of the pass a slot, and returns those that are built.
    fn assign_slots(&mut self, pass: Pass) -> Vec<usize> {
        let range = self.nodes_of(pass);
        let nodes = &mut self.tree.nodes;
        if !pass.subtract {
            (0..).zip(&mut nodes[range.clone()]).for_each(|(slot, node)| node.slot = slot);
        } else if !self.job.team().is_spread() {
            for left in range.clone().step_by(2) {
                share_slots(
                    nodes,
                    left,
                    [left, left + 1].map(|it| rows_in(&self.shards, it) as u64),
                );
            }
        }
        range.filter(|&node| nodes[node].derived == 0).collect()
    }
}

/// Whether the table needs no histograms, since its search adds up its entries as it goes.
pub(super) fn bins_are_searched(job: &Job<'_>) -> bool {
    matches!(job.training().bins(), TableBins::Sparse(_)) && !job.needs_histograms()
}

pub(super) fn rows_in(shards: &[Shard], node: usize) -> usize {
    shards.iter().map(|shard| shard.rows_of(node).len()).sum()
}

pub(super) struct Histograms {
    /// 1, or 2 if rows are counted: the counts then follow a column's sums, as hessians.
    kinds: usize,
    /// The bins of each of the tree's columns.
    bins: Vec<usize>,
    /// For each slot and column. A slot takes memory once it is used.
    slots: Vec<Vec<Mutex<Column>>>,
    builds: u64,
}

#[derive(Default)]
pub(super) struct Column {
    pub cells: Vec<Sums>,
    /// The build that last added to it. The first task of a later one starts it afresh.
    build: u64,
}

fn lock(column: &Mutex<Column>) -> MutexGuard<'_, Column> {
    column.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Histograms {
    pub fn new(job: &Job<'_>) -> Self {
        let kinds = 1 + usize::from(job.min_rows > 0);
        Self { kinds, bins: Vec::new(), slots: Vec::new(), builds: 0 }
    }

    pub fn slot_bytes(&self, job: &Job<'_>) -> u64 {
        let cells = |it: &ColumnShape| it.bins() * self.kinds * size_of::<Sums>();
        job.columns.all().iter().map(|it| (cells(it) + size_of::<Mutex<Column>>()) as u64).sum()
    }

    pub fn lay_out(&mut self, columns: &[ColumnShape]) {
        self.bins = columns.iter().map(ColumnShape::bins).collect();
    }

    /// Gives a slot the tree's columns, whose cells are then to be written.
    pub fn open_slot(&mut self, slot: u32) {
        self.slots.resize_with(self.slots.len().max(slot as usize + 1), Vec::new);
        self.slots[slot as usize].resize_with(self.bins.len(), Mutex::default);
    }

    /// Fills the slots of the `built` nodes from their rows.
    pub fn build(
        &mut self,
        bins: Bins<'_>,
        shards: &[Shard],
        (tree, key): (&GrownTree, u32),
        built: &[usize],
    ) {
        let built = Vec::from_iter(built.iter().map(|&node| (node, rows_in(shards, node))));
        self.builds += 1;
        let slabs = self.bins.len().div_ceil(SLAB_COLUMNS);
        let all_rows: usize = built.iter().map(|it| it.1).sum();
        let task_rows = (all_rows * slabs / (4 * rayon::current_num_threads())).max(MIN_TASK_ROWS);
        let mut tasks = Vec::new();
        for (node, rows) in built {
            self.open_slot(tree.nodes[node].slot);
            let pieces = rows.div_ceil(task_rows).clamp(1, shards.len());
            for group in shards.chunks(shards.len().div_ceil(pieces)) {
                tasks.extend((0..slabs).map(|slab| (rows / pieces, node, group, slab)));
            }
        }
        // Each thread takes the longest task that is left.
        tasks.sort_by_key(|task| std::cmp::Reverse(task.0));
        let workers = rayon::current_num_threads().min(tasks.len());
        let tasks = Mutex::new(tasks.into_iter());
        let next = || tasks.lock().unwrap_or_else(PoisonError::into_inner).next();
        (0..workers).into_par_iter().with_max_len(1).for_each(|_| {
            let mut counters = None;
            while let Some((_, node, group, slab)) = next() {
                let counters = counters.get_or_insert_with(Counters::new);
                self.add(counters, (bins, slab), group, (tree, key), node);
            }
        });
    }

    fn add<'b>(
        &self,
        counters: &mut Counters<'b>,
        (bins, slab): (Bins<'b>, usize),
        shards: &[Shard],
        (tree, key): (&GrownTree, u32),
        node: usize,
    ) {
        let (first, slab) = (slab * SLAB_COLUMNS, bins.slab(slab));
        let columns = &self.slots[tree.nodes[node].slot as usize][first..];
        counters.start(slab.all(), (self.bins.len() - first).min(SLAB_COLUMNS));
        for kind in 0..self.kinds {
            let with_cells = |column: usize, add: &mut dyn FnMut(&mut [Sums])| {
                let (Column { cells, build }, bins) =
                    (&mut *lock(&columns[column]), self.bins[first + column]);
                if std::mem::replace(build, self.builds) != self.builds {
                    cells.clear();
                    cells.reserve_exact(self.kinds * bins);
                    cells.resize(self.kinds * bins, Sums::default());
                }
                add(&mut cells[kind * bins..][..bins]);
            };
            for shard in shards {
                let (start, planes) = (shard.tile.range().start, slab.planes());
                let index = |entry: &Entry| (start + entry.row as usize) * planes;
                let mut rows = shard.rows_of(node);
                while !rows.is_empty() {
                    if counters.room() == 0 {
                        counters.flush(with_cells);
                    }
                    let block = rows.split_off(..counters.room().min(rows.len())).unwrap_or(&[]);
                    if kind == 1 {
                        counters.add(block.iter().map(|entry| (index(entry), 1)));
                        continue;
                    }
                    let narrow = |packed| if packed == ESCAPE { 0 } else { packed };
                    counters.add(block.iter().map(|entry| (index(entry), narrow(entry.packed))));
                    for entry in block.iter().filter(|entry| entry.packed == ESCAPE) {
                        let [gradient, hessian] = shard.quantize(entry.row, &tree.steps, key);
                        counters.add_wide(index(entry), Sums { gradient, hessian });
                    }
                }
            }
            counters.flush(with_cells);
        }
    }

    /// One column of one slot.
    pub fn column(&self, slot: u32, column: usize) -> MutexGuard<'_, Column> {
        lock(&self.slots[slot as usize][column])
    }

    /// Adds the other workers' histograms to those in `slots`.
    fn all_reduce(&self, job: &Job<'_>, slots: &[u32]) -> Result<()> {
        let per_bin = job.values_per_bin();
        let per_slot = self.bins.iter().sum::<usize>() * per_bin;
        for slots in slots.chunks(Team::batch(per_slot)) {
            let mut values = vec![0_i64; slots.len() * per_slot];
            let each = |values: &mut [i64], visit: fn(&mut i64, &mut i64)| {
                values.par_chunks_mut(per_slot).zip(slots).for_each(|(values, &slot)| {
                    let mut values = values.chunks_mut(per_bin);
                    for (column, &bins) in self.slots[slot as usize].iter().zip(&self.bins) {
                        let cells = &mut lock(column).cells;
                        for (bin, values) in (0..bins).zip(&mut values) {
                            visit(&mut cells[bin].gradient, &mut values[0]);
                            visit(&mut cells[bin].hessian, &mut values[1]);
                            if let Some(rows) = values.get_mut(2) {
                                visit(&mut cells[bins + bin].hessian, rows);
                            }
                        }
                    }
                });
            };
            each(&mut values, |cell, value| *value = *cell);
            job.team().sum(bytemuck::cast_slice_mut(&mut values))?;
            each(&mut values, |cell, value| *cell = *value);
        }
        Ok(())
    }

    #[cfg(feature = "internals")]
    pub fn to_vec(&self) -> Vec<Vec<Vec<[i64; 2]>>> {
        let sums = |(column, &bins): (&Mutex<Column>, &usize)| {
            lock(column).cells.iter().take(bins).map(|it| [it.gradient, it.hessian]).collect()
        };
        self.slots.iter().map(|slot| slot.iter().zip(&self.bins).map(sums).collect()).collect()
    }
}
