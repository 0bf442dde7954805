//! The result of a group-by on a table, as record batches.

use std::ops::Range;

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use rayon::prelude::*;

use super::aggregation::Cells;
use super::gather::RowList;
use super::output::{self, CopiedColumn, Cuts, PICK_BYTES, Picks};
use crate::data::Whole;
use crate::device::tiles::host_index;
use crate::host_memory::ensure_room;
use crate::primitives::host;
use crate::threads::Threads;
use crate::{Result, text};

/// The most rows in a batch.
const BATCH_ROWS: usize = 1 << 20;

pub(super) struct Groups<'t> {
    pub schema: SchemaRef,
    pub table: &'t Whole,
    /// The columns that are copied from each group's first row.
    pub shown: Vec<CopiedColumn>,
    pub first_rows: &'t [u64],
    pub results: Vec<Cells<'t>>,
}

impl Groups<'_> {
    /// One or more batches. If the host cannot hold them all, it fails before it builds any.
    pub fn to_batches(&self, threads: &Threads) -> Result<Vec<RecordBatch>> {
        let len = self.first_rows.len();
        let copied = self.results.iter().filter_map(|it| match it {
            Cells::Rows(source, ..) => Some(source),
            Cells::Array(..) => None,
        });
        let columns = self.shown.iter().chain(copied);
        if let Some(rows) = threads.run(|| output::sure_batch_rows(columns, len as u64)) {
            let batches = host::ranges(len.max(1), host_index(rows));
            return threads
                .run(|| batches.map(|it| self.batch(it.start..it.end.min(len))).collect());
        }
        let what = format!("{} groups", text::count(len as u64));
        let lists = 1 + self.results.iter().filter(|it| matches!(it, Cells::Rows(..))).count();
        let scratch = PICK_BYTES * (lists * len.min(BATCH_ROWS * threads.count())) as u64;
        ensure_room(scratch, &what)?;
        let cuts: Vec<_> =
            threads.run(|| host::ranges(len, BATCH_ROWS).map(|it| self.cuts(it)).collect());
        ensure_room(cuts.iter().map(Cuts::held_bytes).sum::<u64>() + scratch, &what)?;
        let ranges = cuts.iter().flat_map(|it| &it.batches).map(|(range, _)| range);
        let mut ranges: Vec<_> =
            ranges.map(|it| host_index(it.start)..host_index(it.end)).collect();
        if ranges.is_empty() {
            ranges.push(0..0);
        }
        threads.run(|| ranges.into_par_iter().map(|groups| self.batch(groups)).collect())
    }

    fn cuts(&self, groups: Range<usize>) -> Cuts {
        let firsts = Picks::new(self.table, &self.first_rows[groups.clone()]);
        let copied = self.results.iter().filter_map(|cells| match cells {
            Cells::Rows(source, table, rows) => {
                Some((source, Picks::new(table, &rows[groups.clone()])))
            }
            Cells::Array(..) => None,
        });
        let copied: Vec<_> = copied.collect();
        let shown = self.shown.iter().map(|source| (source, &firsts));
        let columns: Vec<_> =
            shown.chain(copied.iter().map(|(source, picks)| (*source, picks))).collect();
        Cuts::new(groups.start as u64..groups.end as u64, &columns)
    }

    fn batch(&self, groups: Range<usize>) -> Result<RecordBatch> {
        let firsts = RowList { starts: &self.table.starts, rows: &self.first_rows[groups.clone()] };
        let shown = self.shown.par_iter().map(|source| source.take_rows(firsts));
        let results = self.results.par_iter().map(|cells| match cells {
            Cells::Array(_, array) => Ok(array.slice(groups.start, groups.len())),
            Cells::Rows(source, table, rows) => {
                source.take_rows(RowList { starts: &table.starts, rows: &rows[groups.clone()] })
            }
        });
        output::batch(&self.schema, shown.chain(results).collect::<Result<_>>()?)
    }
}
