//! Groups rows whose keys repeat often. Each thread packs, numbers and folds a few rows at a time
//! into groups of its own, so the table is read once and never copied. The groups are merged last.

mod table;

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::folds::{self, Rows};
use crate::device::raw_column::RawColumn;
use crate::device::tiles::{host_index, saturate};
use crate::hash::group::{Accumulator, Grouped, NAME, Op, Request};
use crate::primitives::convert::join_words;
use crate::primitives::host::{self, Parts, prefetch};
use crate::primitives::key_hash;
use crate::progress::Monitor;
use crate::random::mix;
use crate::threads::Threads;
use crate::{Result, host_memory};
pub(crate) use table::Shape;
use table::{MAX_GROUPS, Table};

/// The rows that go through all steps together, unless their keys would have more words than the second.
const STEP: [usize; 2] = [2048, 1 << 15];
/// The rows that are worth a thread, and that a thread takes at a time.
const TASK_ROWS: u64 = 1 << 16;
/// The tasks of each thread between two reports.
const WAVE_TASKS: usize = 64;
/// With fewer rows than this for each group of a thread, one shared index is sooner.
const ROWS_PER_GROUP: u64 = 4;
/// The threads' groups are merged in parts of about so many.
const PART_GROUPS: usize = 1 << 15;

/// Keys that are packed only when their rows are needed.
pub(crate) trait Keys: Sync {
    /// The words of a key.
    fn width(&self) -> u32;

    /// The first row of each piece, and then the number of rows.
    fn starts(&self) -> &[u64];

    /// The keys of some rows, which are counted from the start of their piece.
    fn rows<'a>(&'a self, piece: usize, rows: Range<usize>, room: &'a mut Vec<u32>) -> &'a [u32];
}

/// A column's pieces on the host.
struct Pieces<'a> {
    width: usize,
    starts: Vec<u64>,
    words: Vec<&'a [u32]>,
}

impl<'a> Pieces<'a> {
    fn of(column: &'a RawColumn<'_>) -> Self {
        let (width, words) = (column.width() as usize, Vec::from_iter(column.host_pieces()));
        Self { width, starts: host::scan(words.iter().map(|it| (it.len() / width) as u64)), words }
    }

    /// The words from a row to the end of its piece.
    fn from(&self, row: u64) -> &'a [u32] {
        let (piece, row) = locate(&self.starts, row);
        &self.words[piece][row * self.width..]
    }
}

/// A row's piece, and its place in that.
fn locate(starts: &[u64], row: u64) -> (usize, usize) {
    let piece = starts.partition_point(|&start| start <= row) - 1;
    (piece, host_index(row - starts[piece]))
}

/// One reading of all rows.
struct Scan<'a> {
    shape: &'a Shape<'a>,
    keys: &'a dyn Keys,
    columns: Vec<Pieces<'a>>,
    rows: u64,
    /// The rows of a thread.
    share: u64,
    has_too_many: AtomicBool,
}

/// `None` if the groups are too many for this way. The accumulator `first_rows` gives their order.
pub(crate) fn run(
    (request, keys): (&Request<'_>, &dyn Keys),
    (shape, first_rows): (&Shape<'_>, usize),
    threads: &Threads,
    monitor: &mut Monitor,
) -> Result<Option<Grouped>> {
    let rows = keys.starts().last().copied().unwrap_or(0);
    let workers = rows.div_ceil(TASK_ROWS).clamp(1, threads.count() as u64);
    let columns = request.columns.iter().map(Pieces::of).collect();
    let (share, has_too_many) = (rows.div_ceil(workers), false.into());
    let scan = Scan { shape, keys, columns, rows, share, has_too_many };
    let mut tables = Vec::from_iter((0..workers).map(|_| Table::new(shape)));
    for wave in scan.tasks().chunks(WAVE_TASKS * tables.len()) {
        let taken = AtomicUsize::new(0);
        // Each thread meets its rows in ascending order.
        let work = |table: &mut Table<'_>| {
            let mut tasks = std::iter::from_fn(|| wave.get(taken.fetch_add(1, Relaxed)));
            tasks.try_for_each(|rows| scan.add(table, rows.clone()))
        };
        threads.run(|| tables.par_iter_mut().with_max_len(1).try_for_each(work))?;
        if scan.has_too_many.load(Relaxed) {
            return Ok(None);
        }
        monitor.advance(wave.iter().map(|it| it.end - it.start).sum(), None)?;
    }
    if tables.len() > 1 {
        let Some(merged) = threads.run(|| merge(shape, tables))? else { return Ok(None) };
        tables = merged;
    }
    let order = shape.places().nth(first_rows).filter(|_| request.ordered && tables.len() > 1);
    let order = order.map(|it| it.1.start);
    threads.run(|| finish(shape, &tables, order, rows, threads)).map(Some)
}

impl Scan<'_> {
    /// All rows, in ranges that lie in one piece of the keys and of every column.
    fn tasks(&self) -> Vec<Range<u64>> {
        let starts = self.columns.iter().flat_map(|it| &it.starts).chain(self.keys.starts());
        let mut cuts: Vec<_> = starts.copied().collect();
        cuts.extend((0..self.rows).step_by(host_index(TASK_ROWS)));
        cuts.sort_unstable();
        cuts.dedup();
        cuts.windows(2).map(|it| it[0]..it[1]).collect()
    }

    fn add(&self, table: &mut Table<'_>, rows: Range<u64>) -> Result<()> {
        let step = (STEP[1] / self.shape.width).clamp(1, STEP[0]);
        let (mut packed, mut ids, mut are_new) = (Vec::new(), Vec::new(), Vec::new());
        for first in rows.clone().step_by(step) {
            let (before, len) = (table.groups, step.min(host_index(rows.end - first)));
            if before + len > MAX_GROUPS || self.has_too_many.load(Relaxed) {
                self.has_too_many.store(true, Relaxed);
                break;
            }
            let (piece, start) = locate(self.keys.starts(), first);
            table.reserve(before + len)?;
            ids.resize(len, 0);
            table.number(self.keys.rows(piece, start..start + len, &mut packed), &mut ids);
            let new = table.groups - before;
            if self.foresees_too_many(before, len, new) {
                self.has_too_many.store(true, Relaxed);
            }
            for (accumulator, place) in self.shape.places() {
                let (fold, column) = (&accumulator.fold, |at: usize| self.columns[at].from(first));
                let values = fold.values.map_or(&[][..], |it| column(it.column));
                let mut valid = fold.valid.map(column);
                // No later row comes before the one that brought its group.
                if fold.op == Op::First && valid.is_none() {
                    if new == 0 {
                        continue;
                    }
                    are_new.clear();
                    are_new.extend(ids.iter().map(|&id| u32::from(id as usize >= before)));
                    valid = Some(&are_new);
                }
                let states = &mut table.states[place.start..table.groups * table.stride];
                let rows = Rows { first, all: self.rows, ids: &ids, values, valid };
                folds::fold_alone(accumulator, rows, states, table.stride);
            }
        }
        Ok(())
    }

    /// The share of the rows that met `known` groups is about the share of all groups that are known.
    fn foresees_too_many(&self, known: usize, rows: usize, new: usize) -> bool {
        let expected = known as u64 * rows as u64 / (rows - new + 1) as u64;
        let most = (self.share / ROWS_PER_GROUP).clamp(TASK_ROWS, MAX_GROUPS as u64);
        expected.min(self.share) > most
    }
}

/// Tables that have no key in common. `None` if one of them would be too large.
fn merge<'a>(shape: &'a Shape<'a>, tables: Vec<Table<'a>>) -> Result<Option<Vec<Table<'a>>>> {
    let groups = tables.iter().map(|it| it.groups).sum::<usize>();
    let count = saturate(groups.div_ceil(PART_GROUPS).max(1) as u64);
    let _drawn = shape.budget.reserve(NAME, 8 * groups as u64)?;
    let split = |table: &Table<'_>| {
        let hashes = table.hashes();
        Parts::new(table.groups, count as usize, |it| key_hash::scale(mix(hashes[it]), count))
    };
    let parts: Vec<_> = tables.par_iter().map(split).collect::<Result<_>>()?;
    let merge_part = |part: usize| {
        let (mut merged, mut keys, mut ids) = (Table::new(shape), Vec::new(), Vec::new());
        for (table, parts) in tables.iter().zip(&parts) {
            for groups in parts.part(part).chunks(STEP[0] / 8) {
                if merged.groups + groups.len() > MAX_GROUPS {
                    return Ok(None);
                }
                merged.reserve(merged.groups + groups.len())?;
                let groups = groups.iter().map(|&it| host_index(it));
                groups.clone().for_each(|it| prefetch(&table.state(it)[0]));
                keys.clear();
                groups.clone().for_each(|it| keys.extend_from_slice(table.key(it)));
                ids.resize(groups.len(), 0);
                merged.number(&keys, &mut ids);
                for (own, &id) in groups.map(|it| table.state(it)).zip(&ids) {
                    let all = &mut merged.states[id as usize * own.len()..];
                    for (accumulator, place) in shape.places() {
                        accumulator.merge(&mut all[place.clone()], &own[place]);
                    }
                }
            }
        }
        Ok(Some(merged))
    };
    (0..count as usize).into_par_iter().map(merge_part).collect()
}

/// The results of all tables' groups: by the rank of the first row that a state has at `order`, or as they lie.
fn finish(
    shape: &Shape<'_>,
    tables: &[Table<'_>],
    order: Option<usize>,
    rows: u64,
    threads: &Threads,
) -> Result<Grouped> {
    let (accumulators, groups) = (shape.accumulators, tables.iter().map(|it| it.groups).sum());
    let words = accumulators.iter().map(|it| u64::from(it.stride() + it.result_width()));
    let _drawn = shape.budget.reserve(NAME, groups as u64 * 4 * (4 + words.sum::<u64>()))?;
    // A rank, and a table with one of its groups.
    let mut places = host_memory::zeroed::<[u32; 4]>(NAME, groups)?;
    let own_places = host::split(&mut places, tables.iter().map(|it| it.groups));
    own_places.into_par_iter().enumerate().for_each(|(at, places)| {
        for (place, group) in places.iter_mut().zip(0..) {
            let rank = order.map_or(&[0; 2][..], |it| &tables[at].state(group as usize)[it..]);
            *place = [rank[0], rank[1], saturate(at as u64), group];
        }
    });
    if order.is_some() {
        places.par_sort_unstable_by_key(|it| Reverse(join_words(it)));
    }
    let result = |(accumulator, place): (&Accumulator, Range<usize>)| {
        let states = host::generate(groups, accumulator.stride(), threads, |group, out| {
            let [.., table, group] = places[group].map(|it| it as usize);
            out.copy_from_slice(&tables[table].state(group)[place.clone()]);
        })?;
        folds::finish(accumulator, states, rows, threads)
    };
    Ok(Grouped {
        groups: groups as u64,
        keys: RawColumn::empty(1),
        ids: RawColumn::empty(2),
        probe_ids: RawColumn::empty(2),
        results: shape.places().map(result).collect::<Result<_>>()?,
        accumulators: accumulators.into(),
    })
}
