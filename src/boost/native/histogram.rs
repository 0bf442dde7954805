//! Histograms on the host. A task adds some shards' rows of one node into one slab's columns.

use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use super::search::{self, Rules, Sums};
use super::shard::{Entry, Shard};
use crate::boost::dataset::{BINS, Bins, PLANE_COLUMNS, Plane, SLAB_COLUMNS, Slab};
use crate::boost::job::{ColumnShape, Job};
use crate::boost::node::{Candidate, GrownTree};
use crate::boost::quantize::{ESCAPE, ROWS_PER_FLUSH};

/// Rows whose bins are gathered before any is added, so that their cache misses overlap.
const BLOCK_ROWS: usize = 1024;
/// A task with fewer rows would spend its time flushing.
const MIN_TASK_ROWS: usize = 4096;

pub(super) struct Histograms {
    /// 1, or 2 if rows are counted: the counts then follow a slab's sums, as hessians.
    kinds: usize,
    /// For each slab, where each of the tree's columns lies among its cells.
    spans: Vec<Vec<Range<usize>>>,
    slabs: usize,
    /// For each slot and slab, the cells. A slot takes memory once it is used.
    slots: Vec<Vec<Mutex<Vec<Sums>>>>,
}

fn lock(cells: &Mutex<Vec<Sums>>) -> MutexGuard<'_, Vec<Sums>> {
    cells.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Histograms {
    pub fn new(job: &Job<'_>) -> Self {
        let slabs = job.columns.all().len().div_ceil(SLAB_COLUMNS);
        Self {
            kinds: 1 + usize::from(job.min_rows > 0),
            spans: Vec::new(),
            slabs,
            slots: Vec::new(),
        }
    }

    pub fn slot_bytes(&self, job: &Job<'_>) -> u64 {
        job.columns.all().iter().map(|it| (it.bins() * self.kinds * size_of::<Sums>()) as u64).sum()
    }

    pub fn lay_out(&mut self, columns: &[ColumnShape]) {
        let spans = columns.chunks(SLAB_COLUMNS).map(|columns| {
            let span = |end: &mut usize, bins| Some(std::mem::replace(end, *end + bins)..*end);
            columns.iter().map(ColumnShape::bins).scan(0, span).collect()
        });
        self.spans = spans.collect();
    }

    /// Fills the slots of the `built` nodes from their rows.
    pub fn build(
        &mut self,
        bins: Bins<'_>,
        shards: &[Shard],
        tree: &GrownTree,
        key: u32,
        built: &[usize],
    ) {
        let slabs = self.spans.len();
        let rows = |node| shards.iter().map(|shard| shard.rows_of(node).len()).sum::<usize>();
        let all_rows: usize = built.iter().map(|&node| rows(node)).sum();
        let task_rows = (all_rows * slabs / (4 * rayon::current_num_threads())).max(MIN_TASK_ROWS);
        let mut tasks = Vec::new();
        for &node in built {
            let slot = tree.nodes[node].slot as usize;
            if self.slots.len() <= slot {
                self.slots
                    .resize_with(slot + 1, || (0..self.slabs).map(|_| Mutex::default()).collect());
            }
            // The first task to flush fills the cells with zeros.
            self.slots[slot].iter().for_each(|cells| lock(cells).clear());
            let pieces = rows(node).div_ceil(task_rows).clamp(1, shards.len());
            for group in shards.chunks(shards.len().div_ceil(pieces)) {
                tasks.extend((0..slabs).map(|slab| (node, slot, group, slab)));
            }
        }
        tasks.into_par_iter().for_each_init(Table::new, |table, (node, slot, group, slab)| {
            let (cells, spans) = (&self.slots[slot][slab], &self.spans[slab]);
            let (slab, len) = (&bins.slab(slab), cells_of(spans));
            for kind in 0..self.kinds {
                let flush = |table: &mut Table| {
                    let mut cells = lock(cells);
                    cells.resize(self.kinds * len, Sums::default());
                    table.flush(&mut cells[kind * len..], spans);
                };
                for shard in group {
                    for block in shard.rows_of(node).chunks(BLOCK_ROWS) {
                        if table.rows + block.len() > ROWS_PER_FLUSH as usize {
                            flush(table);
                        }
                        let ones = block.iter().map(|&entry| Entry { packed: 1, ..entry });
                        let ones: Vec<_> = ones.take(kind * BLOCK_ROWS).collect();
                        table.add(slab, shard, [block, &ones][kind], spans.len(), |row| {
                            shard.quantize(row, &tree.steps, key)
                        });
                    }
                }
                flush(table);
            }
        });
    }

    /// Subtracts if the node is derived, and searches all its columns. Ties go to the lowest.
    pub fn best_split(
        &self,
        job: &Job<'_>,
        columns: &[ColumnShape],
        tree: &GrownTree,
        number: usize,
    ) -> Candidate {
        let node = &tree.nodes[number];
        let rules = Rules {
            steps: &tree.steps,
            min_rows: job.min_rows.into(),
            clips_values: job.clips_values(),
        };
        let search = |(slab, spans): (usize, &Vec<Range<usize>>)| {
            let mut cells = lock(&self.slots[node.slot as usize][slab]);
            if node.derived != 0 {
                let sibling = lock(&self.slots[node.parent as usize + 1][slab]);
                cells
                    .iter_mut()
                    .zip(sibling.iter())
                    .for_each(|(cell, &built)| *cell = *cell - built);
            }
            let (sums, counts) = cells.split_at(cells_of(spans));
            let of_column = |((index, column), span): ((u32, _), &Range<usize>)| {
                let cells = [sums, counts].map(|cells| cells.get(span.clone()).unwrap_or_default());
                Candidate { column: index, ..search::best(column, cells, node, rules) }
            };
            let all = (0..).zip(columns).skip(slab * SLAB_COLUMNS).zip(spans);
            let allowed = all.filter(|((_, column), _)| {
                job.columns.allows(column, columns, &tree.nodes, number)
            });
            allowed.map(of_column).fold(Candidate::default(), better)
        };
        self.spans.par_iter().enumerate().map(search).reduce(Candidate::default, better)
    }

    #[cfg(feature = "internals")]
    pub fn to_vec(&self) -> Vec<Vec<Vec<[i64; 2]>>> {
        let columns =
            |(cells, spans): (&Mutex<Vec<Sums>>, &Vec<Range<usize>>)| -> Vec<Vec<[i64; 2]>> {
                let cells = lock(cells);
                let column = |span: &Range<usize>| cells.get(span.clone()).unwrap_or_default();
                spans
                    .iter()
                    .map(|span| {
                        column(span).iter().map(|sums| [sums.gradient, sums.hessian]).collect()
                    })
                    .collect()
            };
        self.slots
            .iter()
            .map(|slot| slot.iter().zip(&self.spans).flat_map(columns).collect())
            .collect()
    }
}

fn cells_of(spans: &[Range<usize>]) -> usize {
    spans.last().map_or(0, |span| span.end)
}

fn better(earlier: Candidate, later: Candidate) -> Candidate {
    if later.gain_bits > earlier.gain_bits { later } else { earlier }
}

/// A line is a little longer than it need be, so that the lines do not share cache sets.
type Line = [i64; BINS + 8];

/// One thread's counters. Each holds a gradient in its upper half and a hessian in its lower, so
/// that a cell takes one add.
struct Table {
    lines: Vec<Line>,
    rows: usize,
    gathered: Vec<Plane>,
    /// The column, bin and sums of rows that do not fit a counter.
    escaped: Vec<(usize, u8, Sums)>,
}

impl Table {
    fn new() -> Self {
        Self {
            lines: bytemuck::zeroed_vec(SLAB_COLUMNS),
            rows: 0,
            gathered: Vec::new(),
            escaped: Vec::new(),
        }
    }

    fn add(
        &mut self,
        slab: &Slab<'_>,
        shard: &Shard,
        block: &[Entry],
        columns: usize,
        quantize: impl Fn(u32) -> [i64; 2],
    ) {
        self.rows += block.len();
        let bins = slab.rows(shard.tile.range());
        let planes = self.lines[..columns].chunks_mut(PLANE_COLUMNS);
        for (plane, lines) in planes.enumerate() {
            self.gathered.clear();
            self.gathered
                .extend(block.iter().map(|entry| bins[entry.row as usize * slab.planes() + plane]));
            for (entry, row) in block.iter().zip(&self.gathered) {
                if entry.packed == ESCAPE {
                    let [gradient, hessian] = quantize(entry.row);
                    let cells = (plane * PLANE_COLUMNS..columns).zip(row);
                    self.escaped.extend(
                        cells.map(|(column, &bin)| (column, bin, Sums { gradient, hessian })),
                    );
                    continue;
                }
                let packed = entry.packed.cast_signed();
                let term = (i64::from(packed >> 16) << 32) + i64::from(packed << 16 >> 16);
                // The same loop twice: with a known length the compiler unrolls it.
                if let Some(lines) = lines.first_chunk_mut::<PLANE_COLUMNS>() {
                    lines
                        .iter_mut()
                        .zip(row)
                        .for_each(|(line, &bin)| line[usize::from(bin)] += term);
                } else {
                    lines
                        .iter_mut()
                        .zip(row)
                        .for_each(|(line, &bin)| line[usize::from(bin)] += term);
                }
            }
        }
    }

    fn flush(&mut self, cells: &mut [Sums], spans: &[Range<usize>]) {
        for (line, span) in self.lines.iter_mut().zip(spans) {
            for (counter, cell) in line.iter_mut().zip(&mut cells[span.clone()]) {
                let hessian = *counter << 32 >> 32;
                *cell = *cell + Sums { gradient: (*counter - hessian) >> 32, hessian };
                *counter = 0;
            }
        }
        for (column, bin, sums) in self.escaped.drain(..) {
            let cell = &mut cells[spans[column].start + usize::from(bin)];
            *cell = *cell + sums;
        }
        self.rows = 0;
    }
}
