//! A join of two tables in memory, whose rows are written out only when asked for.

use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use rayon::prelude::*;

use super::gather::RowList;
use super::output::{self, BATCH_BYTES, CopiedColumn, Cuts, PICK_BYTES, Picks};
use crate::data::Whole;
use crate::device::tiles::host_index;
use crate::hash::matches::Matches;
use crate::host_memory::ensure_room;
use crate::progress::Monitor;
use crate::{Result, Stage, text};

/// The most rows in a batch, which bounds the row numbers that are held while it is built.
const BATCH_ROWS: u64 = 1 << 20;
/// The batches that a thread builds between two reports.
const WAVE_BATCHES: usize = 16;

/// The table that a column's cells come from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Side {
    Left,
    Right,
    /// The left if it has a row, else the right.
    Either,
}

pub(super) struct Matched {
    pub matches: Matches,
    pub tables: [Whole; 2],
    pub columns: Vec<(Side, CopiedColumn)>,
    pub schema: SchemaRef,
}

impl Matched {
    /// The number of rows.
    pub fn len(&self) -> u64 {
        self.matches.len()
    }

    /// All rows, `rows` at a time, or fewer where a batch would pass 64 MiB or 1,048,576 rows.
    pub fn batches(&self, rows: u64) -> impl Iterator<Item = Result<RecordBatch>> {
        let most = rows.clamp(1, BATCH_ROWS);
        let (mut start, mut wanted) = (0, most);
        std::iter::from_fn(move || {
            let range = start..self.len().min(start + wanted);
            let batch = (!range.is_empty()).then(|| self.first_batch(range))?;
            // An error is the last item.
            let len = batch.as_ref().map_or(self.len() - start, |it| it.num_rows() as u64);
            (start, wanted) = (start + len, most.min(2 * len));
            Some(batch)
        })
    }

    /// All rows, in one or more batches. If the host cannot hold them all, it fails before it
    /// builds any.
    pub fn to_batches(&self) -> Result<Vec<RecordBatch>> {
        let mut monitor = self.matches.device.monitor(Stage::Hashing, self.len())?;
        let columns = self.columns.iter().map(|it| &it.1);
        let threads = self.matches.device.threads();
        let mut batches = match threads.run(|| output::sure_batch_rows(columns, self.len())) {
            Some(rows) => self.side_by_side(rows, &mut monitor)?,
            None => self.measured(&mut monitor)?,
        };
        if batches.is_empty() {
            batches.push(self.slice(0..0)?);
        }
        Ok(batches)
    }

    /// All batches, of so many `rows`, each built by one thread.
    fn side_by_side(&self, rows: u64, monitor: &mut Monitor) -> Result<Vec<RecordBatch>> {
        let (threads, mut batches) = (self.matches.device.threads(), Vec::new());
        let starts = Vec::from_iter((0..self.len()).step_by(host_index(rows)));
        let build = |&start: &u64| self.build(&self.rows(start..self.len().min(start + rows))?, 0);
        for wave in starts.chunks(WAVE_BATCHES * threads.count()) {
            let built: Vec<_> =
                threads.run(|| wave.par_iter().map(build).collect::<Result<_>>())?;
            monitor.advance(built.iter().map(|it| it.num_rows() as u64).sum(), None)?;
            batches.extend(built);
        }
        Ok(batches)
    }

    /// All batches, once their cells are known to fit the host.
    fn measured(&self, monitor: &mut Monitor) -> Result<Vec<RecordBatch>> {
        let what = format!("the {} rows of a join", text::count(self.len()));
        let widths = self.columns.iter().map(|(_, source)| source.held_bytes());
        let mut bytes = self.len().saturating_mul(widths.clone().flatten().sum());
        // Measuring takes a pass over the rows, which the cells of known size may rule out.
        ensure_room(bytes, &what)?;
        if widths.clone().any(|width| width.is_none()) {
            bytes = 0;
            for start in (0..self.len()).step_by(host_index(BATCH_ROWS)) {
                let range = start..self.len().min(start + BATCH_ROWS);
                bytes += self.cuts(range.clone(), &self.rows(range)?)?.held_bytes();
                monitor.advance(0, None)?;
            }
            ensure_room(bytes, &what)?;
        }
        let mut batches = Vec::new();
        for batch in self.batches(BATCH_ROWS) {
            monitor.advance(batches.push_mut(batch?).num_rows() as u64, None)?;
        }
        Ok(batches)
    }

    /// Some of the rows.
    pub fn slice(&self, range: Range<u64>) -> Result<RecordBatch> {
        let rows = self.rows(range.clone())?;
        self.build(&rows, self.cuts(range, &rows)?.held_bytes())
    }

    /// As many of the first rows of `range` as a batch holds.
    fn first_batch(&self, range: Range<u64>) -> Result<RecordBatch> {
        let mut rows = self.rows(range.clone())?;
        let (fitting, bytes) = self.cuts(range, &rows)?.batches.swap_remove(0);
        rows.iter_mut().for_each(|it| it.truncate(host_index(fitting.end - fitting.start)));
        self.build(&rows, bytes)
    }

    /// For each [`Side`]. Those of either count on from the left table into the right one.
    fn rows(&self, range: Range<u64>) -> Result<[Vec<u64>; 3]> {
        let ([left, right], left_rows) = (self.matches.pairs(range)?, self.tables[0].len());
        let mut either = Vec::new();
        if self.columns.iter().any(|(side, _)| *side == Side::Either) {
            ensure_room(size_of_val(&left[..]) as u64, "the rows of a join")?;
            let own = |(&left, &right)| if left < left_rows { left } else { left_rows + right };
            either.extend(left.iter().zip(&right).map(own));
        }
        Ok([left, right, either])
    }

    /// The same with the first rows of their arrays.
    fn lists<'r>(&'r self, rows: &'r [Vec<u64>; 3], both: &'r mut Vec<u64>) -> [RowList<'r>; 3] {
        let [left, right] = &self.tables;
        both.extend(
            left.starts.iter().copied().chain(right.starts[1..].iter().map(|it| left.len() + it)),
        );
        let starts = [&left.starts, &right.starts, &*both];
        [0, 1, 2].map(|side| RowList { starts: starts[side], rows: &rows[side] })
    }

    fn cuts(&self, range: Range<u64>, rows: &[Vec<u64>; 3]) -> Result<Cuts> {
        ensure_room(2 * PICK_BYTES * rows[0].len() as u64, "the rows of a join")?;
        Ok(self.matches.device.threads().run(|| {
            let picks = self.lists(rows, &mut Vec::new()).map(Picks::of);
            let columns =
                self.columns.iter().map(|(side, source)| (source, &picks[*side as usize]));
            Cuts::new(range, &Vec::from_iter(columns))
        }))
    }

    /// The batch of `rows`, whose cells hold `bytes`.
    fn build(&self, rows: &[Vec<u64>; 3], bytes: u64) -> Result<RecordBatch> {
        let (threads, mut both) = (self.matches.device.threads(), Vec::new());
        let (at_once, lists) =
            (threads.count().min(self.columns.len()), self.lists(rows, &mut both));
        if bytes > 0 {
            let scratch = PICK_BYTES * (at_once * rows[0].len()) as u64;
            ensure_room(bytes + bytes.min(BATCH_BYTES) + scratch, "the rows of a join")?;
        }
        let columns = self.columns.par_iter().map(|(side, it)| it.take_rows(lists[*side as usize]));
        output::batch(&self.schema, threads.run(|| columns.collect::<Result<_>>())?)
    }
}
