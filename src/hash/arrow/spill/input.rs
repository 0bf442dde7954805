//! Reads rows in chunks that fit the host's memory, and deals them out to a file by their keys.

use std::hash::BuildHasher;
use std::iter::Peekable;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, UInt32Array};
use arrow_schema::DataType;
use arrow_select::concat::concat_batches;
use arrow_select::take::take_record_batch;
use foldhash::quality::RandomState;
use rayon::prelude::*;

use super::flat::Layout;
use super::shelf::{self, Parcel, Shelf};
use crate::data::Batches;
use crate::device::tiles::{host_index, saturate};
use crate::hash::arrow::cells::{Cells, logical_type};
use crate::hash::arrow::inner_dictionaries;
use crate::hash::arrow::nested::canonical_float;
use crate::hash::arrow::output::arrow_error;
use crate::host_memory::{cell_bytes, ensure_room};
use crate::progress::Monitor;
use crate::threads::Threads;
use crate::{Error, Result};

/// More parts than this come from dealing a part out again.
const MOST_PARTS: u64 = 512;
/// A chunk is made of at least so many slices, so that it can be nearly full.
const SLICES: u64 = 8;
/// The most rows that one thread deals out at a time.
const SLICE_ROWS: u64 = 1 << 17;
/// Cells are held, copied to a result, and written out.
const CELL_COPIES: u64 = 3;

/// A whole table, or a part of it on a shelf.
pub(super) struct Input<'a> {
    pub layout: &'a Layout<'a>,
    /// What the job takes for a row beside its cells.
    row_bytes: u64,
    parcels: Option<Vec<Parcel>>,
    pub rows: u64,
}

/// The arrays whose cells are equal in rows that have to meet.
pub(super) type KeysOf<'a> = dyn Fn(&RecordBatch) -> Result<Vec<ArrayRef>> + Sync + 'a;

/// The bytes of a batch's cells. A dictionary's values do not count, since batches share them.
pub(super) fn bytes_of(batch: &RecordBatch) -> u64 {
    let of = |array: &ArrayRef| {
        cell_bytes(
            array.as_any_dictionary_opt().map_or(array as &dyn Array, |it| it.keys()),
            0..array.len(),
        )
    };
    batch.columns().iter().map(of).sum()
}

/// Slices of about `most_bytes` or less, by the mean size of a row with `more` bytes.
pub(super) fn slices(
    batch: RecordBatch,
    more: u64,
    most_bytes: u64,
) -> impl Iterator<Item = RecordBatch> + use<> {
    let len = batch.num_rows();
    let step = host_index(
        (most_bytes / (bytes_of(&batch) / len.max(1) as u64 + more + 1)).clamp(1, SLICE_ROWS),
    );
    (0..len).step_by(step).map(move |at| batch.slice(at, step.min(len - at)))
}

pub(super) struct Chunks<'a> {
    slices: Peekable<Batches<'a>>,
    row_bytes: u64,
    most_bytes: u64,
    /// The rows so far, and what the job takes for them.
    seen: [u64; 2],
}

impl Chunks<'_> {
    /// Empty at the end.
    pub fn next(&mut self) -> Result<Vec<RecordBatch>> {
        let (mut chunk, before) = (Vec::new(), self.seen[1]);
        while self.seen[1] - before < self.most_bytes - self.most_bytes / SLICES {
            let Some(slice) = self.slices.next().transpose()? else { break };
            let (rows, bytes) = (slice.num_rows() as u64, bytes_of(&slice));
            ensure_room(bytes, "a piece of a table")?;
            self.seen =
                [self.seen[0] + rows, self.seen[1] + CELL_COPIES * bytes + rows * self.row_bytes];
            chunk.push(slice);
        }
        Ok(chunk)
    }

    pub fn is_over(&mut self) -> bool {
        self.slices.peek().is_none()
    }

    /// All rows that are left, whatever they take.
    pub fn rest(&mut self) -> Result<Vec<RecordBatch>> {
        self.most_bytes = u64::MAX;
        self.next()
    }

    /// So many parts of a table of so many `rows` are likely to fit a chunk each.
    pub fn parts_for(&self, rows: u64) -> usize {
        let bytes = rows.saturating_mul(self.seen[1].div_ceil(self.seen[0].max(1)));
        host_index((bytes / (self.most_bytes / 3 * 2) + 1).clamp(2, MOST_PARTS))
    }
}

impl<'a> Input<'a> {
    pub fn whole(layout: &'a Layout<'a>, row_bytes: u64) -> Self {
        Self { layout, row_bytes, parcels: None, rows: layout.rows.len() }
    }

    pub fn is_whole(&self) -> bool {
        self.parcels.is_none()
    }

    /// The progress of finishing so many of its rows. Dealing them out was half of theirs.
    pub fn progress(&self, rows: u64) -> u64 {
        if self.is_whole() { rows } else { rows / 2 }
    }

    pub fn chunks(&self, most_bytes: u64) -> Result<Chunks<'_>> {
        let batches = self
            .parcels
            .as_deref()
            .map_or_else(|| self.layout.read(), |it| Ok(shelf::batches_of(it)))?;
        let (row_bytes, slice_bytes) = (self.row_bytes, most_bytes / SLICES / CELL_COPIES);
        let cut = move |batch: Result<RecordBatch>| -> Batches<'_> {
            match batch {
                Ok(batch) => Box::new(slices(batch, row_bytes / CELL_COPIES, slice_bytes).map(Ok)),
                Err(error) => Box::new(std::iter::once(Err(error))),
            }
        };
        let slices: Batches<'_> = Box::new(batches.flat_map(cut));
        Ok(Chunks { slices: slices.peekable(), row_bytes, most_bytes, seen: [0; 2] })
    }
}

/// Puts rows with equal keys in one of some parts, in their order.
pub(super) struct Dealer<'a> {
    hasher: RandomState,
    parts: usize,
    threads: &'a Threads,
}

impl<'a> Dealer<'a> {
    pub fn new(parts: usize, threads: &'a Threads) -> Self {
        Self { hasher: RandomState::default(), parts, threads }
    }

    /// Deals out the `first` chunk of `input` and all further `chunks`.
    pub fn deal<'i>(
        &self,
        input: &Input<'i>,
        (first, mut chunks): (Vec<RecordBatch>, Chunks<'_>),
        keys_of: &KeysOf<'_>,
        monitor: &mut Monitor,
    ) -> Result<Vec<Input<'i>>> {
        let empty = |_| Input {
            layout: input.layout,
            row_bytes: input.row_bytes,
            parcels: Some(Vec::new()),
            rows: 0,
        };
        let (mut parts, shelf, mut chunk) =
            (Vec::from_iter((0..self.parts).map(empty)), Shelf::new()?, first);
        while !chunk.is_empty() {
            self.threads.run(|| {
                let lists =
                    chunk.par_iter().map(|it| self.rows_of_parts(&keys_of(it)?, it.num_rows()));
                let lists: Vec<_> = lists.collect::<Result<_>>()?;
                parts.par_iter_mut().enumerate().try_for_each(|(index, part)| {
                    let own = chunk.iter().zip(&lists).map(|(batch, lists)| (batch, &lists[index]));
                    let taken =
                        own.filter(|it| !it.1.is_empty()).map(|it| take_record_batch(it.0, it.1));
                    let taken = coalesced(taken.collect::<Result<_, _>>().map_err(arrow_error)?)?;
                    part.rows += taken.iter().map(|it| it.num_rows() as u64).sum::<u64>();
                    part.parcels
                        .get_or_insert_default()
                        .extend(shelf.put(taken.into_iter().map(Ok))?);
                    Ok::<_, Error>(())
                })
            })?;
            let rows = chunk.drain(..).map(|it| it.num_rows() as u64).sum::<u64>();
            monitor.advance(if input.is_whole() { rows / 2 } else { 0 }, None)?;
            chunk = chunks.next()?;
        }
        Ok(parts)
    }

    fn rows_of_parts(&self, keys: &[ArrayRef], rows: usize) -> Result<Vec<UInt32Array>> {
        let mut hashes = vec![0_u64; rows];
        for array in keys {
            let is_float = logical_type(array.data_type()).is_floating();
            Cells::new(array)?.zip(0..rows, hashes.iter_mut(), |cell, hash| {
                *hash = match cell {
                    Some(cell) if is_float => self.hasher.hash_one((*hash, canonical_float(cell))),
                    cell => self.hasher.hash_one((*hash, cell)),
                }
            });
        }
        let mut lists = vec![Vec::new(); self.parts];
        for (row, hash) in hashes.into_iter().enumerate() {
            lists[host_index(((hash >> 32) * self.parts as u64) >> 32)].push(saturate(row as u64));
        }
        Ok(lists.into_iter().map(UInt32Array::from).collect())
    }
}

/// As one batch, unless that would merge dictionaries, and so lose their order and unused categories.
fn coalesced(batches: Vec<RecordBatch>) -> Result<Vec<RecordBatch>> {
    let Some(schema) = batches.first().map(RecordBatch::schema) else { return Ok(batches) };
    if let Some(other) = batches.iter().find(|it| it.schema() != schema) {
        let types = schema
            .fields()
            .iter()
            .zip(other.schema_ref().fields())
            .map(|it| [it.0, it.1].map(|it| it.data_type()));
        let [first, other] =
            types.into_iter().find(|it| it[0] != it[1]).unwrap_or([&DataType::Null; 2]);
        return Err(Error::Data(format!(
            "a column has the type {first} in one batch and {other} in another"
        )));
    }
    if schema.fields().iter().any(|it| inner_dictionaries::are_in(it.data_type())) {
        return Ok(batches);
    }
    Ok(vec![concat_batches(&schema, &batches).map_err(arrow_error)?])
}
