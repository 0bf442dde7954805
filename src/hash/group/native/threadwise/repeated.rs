//! Groups rows whose keys repeat.
//!
//! Each thread keeps the first groups that it meets, which are all of them if they are few, and the
//! frequent ones otherwise. It deals the other rows out by their hash. After each wave of tasks, every
//! part of those rows is folded into a table of its own. The threads' groups join the parts last.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use super::dealer::{self, Dealer, Hand};
use super::input::Input;
use super::table::{Shape, Table};
use super::{Outcome, results};
use crate::Result;
use crate::device::tiles::{host_index, saturate};
use crate::hash::group::native::folds::Rows;
use crate::primitives::host::{Parts, prefetch, prefetch_all};
use crate::primitives::key_hash;
use crate::progress::Monitor;
use crate::threads::Threads;

/// The most tasks of each thread in the first wave, which foretells the groups, and in the others.
const WAVE_TASKS: [usize; 2] = [2, 256];
/// A wave has about so many rows for each group, which repay bringing that into the cache.
const ROWS_PER_GROUP: usize = 6;
/// The parts, unless there are more than a quarter as many threads.
const PARTS: usize = 128;
/// A thread whose own groups have less than a quarter of a task's rows passes them over for so many tasks.
const BLIND_TASKS: u32 = 31;
/// The groups that are merged together.
const BURST: usize = 256;

struct Scan<'a> {
    input: &'a Input<'a>,
    shape: &'a Shape<'a>,
    parts: usize,
    has_outlier: AtomicBool,
    has_too_many: AtomicBool,
    is_for_gpu: AtomicBool,
}

struct Worker<'a> {
    own: Table<'a>,
    dealer: Dealer,
    blind_tasks: u32,
    packed: Vec<u32>,
    ids: Vec<u32>,
    /// The keys that its own groups lack, and their rows in the task.
    missed: [Vec<u32>; 2],
}

/// The accumulator `order` gives the order of the groups.
pub(super) fn run<'a>(
    input: &'a Input<'a>,
    shape: &'a Shape<'a>,
    order: Option<usize>,
    threads: &Threads,
    monitor: &mut Monitor,
) -> Result<Outcome> {
    let (all_tasks, parts) = (input.tasks(), PARTS.max(4 * threads.count()));
    let scan = Scan {
        input,
        shape,
        parts,
        has_outlier: false.into(),
        has_too_many: false.into(),
        is_for_gpu: false.into(),
    };
    let count = input.rows.div_ceil(2 * input.task_rows() as u64).clamp(1, threads.count() as u64);
    let mut workers = Vec::from_iter((0..count).map(|_| Worker::new(shape)));
    let mut tables = Vec::from_iter((0..parts).map(|_| Table::new(shape)));
    let groups = |tables: &[Table<'_>]| tables.iter().map(|it| it.groups as u64).sum::<u64>();
    let mut tasks = &all_tasks[..];
    while let Some(first) = tasks.first().map(|it| it.start) {
        let wave = &tasks[..tasks.len().min(WAVE_TASKS[usize::from(first > 0)] * workers.len())];
        let known = groups(&tables);
        let (taken, dealt) = threads.run(|| scan.wave(wave, &mut workers, &mut tables))?;
        let (end, new) = (tasks[taken - 1].end, groups(&tables) - known);
        tasks = &tasks[taken..];
        if scan.has_outlier.load(Relaxed) {
            return Ok(Outcome::Outlier);
        } else if scan.is_for_gpu.load(Relaxed) {
            return Ok(Outcome::ForGpu);
        }
        // The share of the rows that met known groups is about the share of all groups that are known.
        let by_repeats = (known + new / 2).saturating_mul(dealt) / (dealt - new + 1);
        let by_rate = (input.rows - end).saturating_mul(new) / (end - first);
        if scan.has_too_many.load(Relaxed) || by_repeats.min(by_rate) > input.rows / 2 {
            return Ok(Outcome::TooMany);
        }
        monitor.advance(end - first, None)?;
    }
    let mut own = Vec::from_iter(workers.into_iter().map(|it| it.own));
    if own.len() == 1 && groups(&tables) == 0 {
        tables = vec![own.remove(0)];
    } else {
        threads.run(|| scan.merge(&own, &mut tables))?;
    }
    if scan.has_too_many.load(Relaxed) {
        return Ok(Outcome::TooMany);
    }
    let order = order.filter(|_| tables.len() > 1);
    threads
        .run(|| results::of_tables(shape, &tables, order, input.rows, threads))
        .map(Outcome::Done)
}

impl Scan<'_> {
    /// Does tasks until a thread has dealt all that it can. Returns how many, and the rows that were dealt.
    fn wave(
        &self,
        tasks: &[Range<u64>],
        workers: &mut [Worker<'_>],
        tables: &mut [Table<'_>],
    ) -> Result<(usize, u64)> {
        let (taken, is_over) = (AtomicUsize::new(0), AtomicBool::new(false));
        let groups = tables.iter().map(|it| it.groups).sum::<usize>();
        let share = groups.saturating_mul(ROWS_PER_GROUP) / workers.len();
        // Each thread meets its rows in ascending order.
        let work = |worker: &mut Worker<'_>| {
            worker.dealer.clear(share);
            while !is_over.load(Relaxed)
                && let Some(task) = tasks.get(taken.fetch_add(1, Relaxed))
            {
                if !worker.add(self, task)? || self.has_outlier.load(Relaxed) {
                    is_over.store(true, Relaxed);
                }
            }
            Ok::<_, crate::Error>(())
        };
        workers.par_iter_mut().with_max_len(1).try_for_each(work)?;
        let mut hands = Vec::from_iter(workers.iter().flat_map(|it| it.dealer.hands()));
        hands.sort_unstable_by_key(|it| it.first);
        if !hands.is_empty() && !self.is_for_gpu.load(Relaxed) {
            let parts = tables.par_iter_mut().enumerate().with_max_len(1);
            parts.try_for_each(|(part, table)| self.fold_part(part, table, &hands))?;
        }
        Ok((taken.into_inner().min(tasks.len()), hands.iter().map(|it| it.rows() as u64).sum()))
    }

    fn fold_part(&self, part: usize, table: &mut Table<'_>, hands: &[Hand<'_>]) -> Result<()> {
        let (layout, mut ids) = (dealer::layout(self.input), Vec::new());
        table.warm_up(hands.iter().map(|it| it.column(part, &layout[0]).len()).sum());
        for (at, hand) in hands.iter().enumerate() {
            if let Some(next) = hands.get(at + 1) {
                layout[1..].iter().for_each(|words| prefetch_all(next.column(part, words)));
            }
            let column = |at: usize| hand.column(part, &layout[at]);
            let (numbers, known) = (column(0), table.groups);
            if numbers.is_empty() || !self.reserve(table, numbers.len())? {
                continue;
            }
            ids.resize(numbers.len(), 0);
            table.number(column(1), &mut ids);
            let rows =
                Rows { numbers: Some(numbers), ..Rows::new(hand.first, self.input.rows, &ids) };
            self.note(table.fold(rows, known, |at| column(2 + at)));
        }
        Ok(())
    }

    /// Adds the threads' `own` groups to the parts.
    fn merge(&self, own: &[Table<'_>], tables: &mut [Table<'_>]) -> Result<()> {
        let (hasher, count) = (self.shape.hasher(), saturate(self.parts as u64));
        let split = |table: &Table<'_>| {
            let part_of = |group| key_hash::scale(hasher.hash(table.key(group))[1], count);
            Parts::new(table.groups, self.parts, part_of)
        };
        let lists: Vec<_> = own.par_iter().map(split).collect::<Result<_>>()?;
        tables.par_iter_mut().enumerate().try_for_each(|(part, merged)| {
            let (mut keys, mut ids) = (Vec::new(), Vec::new());
            for (table, lists) in own.iter().zip(&lists) {
                for groups in lists.part(part).chunks(BURST) {
                    if !self.reserve(merged, groups.len())? {
                        break;
                    }
                    let groups = groups.iter().map(|&it| host_index(it));
                    groups.clone().for_each(|it| prefetch(&table.state(it)[0]));
                    keys.clear();
                    groups.clone().for_each(|it| keys.extend_from_slice(table.key(it)));
                    ids.resize(groups.len(), 0);
                    merged.number(&keys, &mut ids);
                    for (own, &id) in groups.map(|it| table.state(it)).zip(&ids) {
                        let all = &mut merged.states[id as usize * own.len()..];
                        for (accumulator, place) in self.shape.places() {
                            accumulator.merge(&mut all[place.clone()], &own[place]);
                        }
                    }
                }
            }
            Ok(())
        })
    }

    fn reserve(&self, table: &mut Table<'_>, more: usize) -> Result<bool> {
        let has_room = table.reserve(more)?;
        if !has_room {
            self.has_too_many.store(true, Relaxed);
        }
        Ok(has_room)
    }

    fn note(&self, all_fitted: bool) {
        if !all_fitted {
            self.has_outlier.store(true, Relaxed);
        }
    }
}

impl<'a> Worker<'a> {
    fn new(shape: &'a Shape<'a>) -> Self {
        let (dealer, packed, ids, missed) = Default::default();
        Self { own: Table::new(shape), dealer, blind_tasks: 0, packed, ids, missed }
    }

    /// Returns whether it has room for another task.
    fn add(&mut self, scan: &Scan<'_>, task: &Range<u64>) -> Result<bool> {
        let &Scan { input, shape, parts, .. } = scan;
        if self.blind_tasks > 0 {
            self.blind_tasks -= 1;
            let keys = input.keys_of(task, &mut self.packed);
            return self.dealer.deal((input, shape, parts), task, keys, None);
        }
        let mut looked_up = 0;
        self.missed.iter_mut().for_each(Vec::clear);
        let [missed_keys, missed_rows] = &mut self.missed;
        for step in input.steps(task) {
            let (keys, known) = (input.keys_of(&step, &mut self.packed), self.own.groups);
            self.ids.resize(host_index(step.end - step.start), 0);
            let is_full = known as u64 * shape.group_bytes() >= shape.own_bytes;
            looked_up += if is_full { step.end - step.start } else { 0 };
            if !is_full {
                // One more state takes the rows that miss.
                self.own.reserve(self.ids.len() + 1)?;
                self.own.number(keys, &mut self.ids);
            } else if self.own.look_up(keys, &mut self.ids, saturate(known as u64)) > 0 {
                let rows = self.ids.iter().zip(saturate(step.start - task.start)..);
                let rows = rows.zip(keys.chunks_exact(shape.width));
                for ((_, row), key) in rows.filter(|it| *it.0.0 as usize == known) {
                    missed_rows.push(row);
                    missed_keys.extend(key);
                }
            }
            let rows = Rows::new(step.start, input.rows, &self.ids);
            scan.note(self.own.fold(rows, known, |at| input.columns[at].rows(&step)));
        }
        if missed_rows.is_empty() {
            return Ok(true);
        }
        let (rows, missed) = (looked_up, missed_rows.len() as u64);
        if 2 * rows < task.end - task.start {
            // So few foretell nothing.
            return self.dealer.deal((input, shape, parts), task, missed_keys, Some(missed_rows));
        }
        let expected = self.own.groups as u64 * rows / (rows - missed + 1);
        // Early on, little is lost by starting again.
        if shape.has_gpu
            && 3 * missed > rows
            && expected < input.rows / 2
            && task.start < input.rows / 4
        {
            scan.is_for_gpu.store(true, Relaxed);
            return Ok(false);
        }
        if 4 * missed > 3 * rows {
            self.blind_tasks = BLIND_TASKS;
        }
        self.dealer.deal((input, shape, parts), task, missed_keys, Some(missed_rows))
    }
}
