//! A result that lies on a shelf in runs, each of which is in order, and comes back as one table.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{ArrayRef, RecordBatch};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use rayon::prelude::*;

use super::input::{bytes_of, slices};
use super::shelf::{self, Parcel, Shelf};
use crate::data::Batches;
use crate::device::tiles::host_index;
use crate::hash::arrow::annotations::Heading;
use crate::hash::arrow::output::{self, CopiedColumn, Picks, arrow_error};
use crate::host_memory::ensure_room;
use crate::threads::Threads;
use crate::{Error, Result, text};

/// A merge holds a batch of each run, so a piece's bytes are shared among about so many.
const RUNS: u64 = 512;
const BATCH_BYTES: [u64; 2] = [4 << 10, 4 << 20];

/// The schemas of a result's parts.
#[derive(Default)]
pub(super) struct Schemas {
    /// That of the most telling part, and how telling it is.
    best: Option<(SchemaRef, u64)>,
    /// For each column, whether any part's may be null, and any dictionary indices or decimals that are wider.
    columns: Vec<(bool, Option<DataType>)>,
}

impl Schemas {
    /// A part with a higher `rank` says more: one of a join with rows on both sides, or one with more gaps.
    pub fn add(&mut self, schema: &SchemaRef, rank: u64) {
        self.columns.resize(schema.fields().len(), (false, None));
        for ((is_nullable, widest), field) in self.columns.iter_mut().zip(schema.fields()) {
            *is_nullable |= field.is_nullable();
            if width(field.data_type()) > widest.as_ref().and_then(width) {
                *widest = Some(field.data_type().clone());
            }
        }
        if self.best.as_ref().is_none_or(|it| it.1 < rank) {
            self.best = Some((schema.clone(), rank));
        }
    }

    /// One that holds all parts.
    pub fn common(&self) -> SchemaRef {
        let Some((best, _)) = &self.best else { return Schema::empty().into() };
        let field = |(field, (is_nullable, widest)): (&Arc<Field>, &(bool, Option<DataType>))| {
            let is_alike = |it: &&DataType| {
                width(field.data_type()).is_some() || matches!(it, DataType::Decimal128(..))
            };
            let data_type = widest.as_ref().filter(is_alike).unwrap_or(field.data_type());
            Field::clone(field).with_nullable(*is_nullable).with_data_type(data_type.clone())
        };
        let fields = Vec::from_iter(best.fields().iter().zip(&self.columns).map(field));
        Arc::new(Schema::new_with_metadata(fields, best.metadata().clone()))
    }
}

/// Of the types that a part may have had to widen.
fn width(data_type: &DataType) -> Option<usize> {
    match data_type {
        DataType::Dictionary(indices, _) => indices.primitive_width(),
        DataType::Decimal128(..) => data_type.primitive_width(),
        _ => None,
    }
}

/// The first columns of `batch` in the types of `schema`.
pub(super) fn conformed(batch: &RecordBatch, schema: &Schema) -> Result<Vec<ArrayRef>> {
    let strictly = CastOptions { safe: false, ..CastOptions::default() };
    let cast = |(array, field): (&ArrayRef, &Arc<Field>)| {
        cast_with_options(array, field.data_type(), &strictly)
    };
    batch
        .columns()
        .iter()
        .zip(schema.fields())
        .map(cast)
        .collect::<Result<_, _>>()
        .map_err(arrow_error)
}

/// The rows of a result, each with a last column by which they are ordered.
pub(in crate::hash::arrow) struct Spilled {
    shelf: Shelf,
    runs: Vec<Vec<Parcel>>,
    pub(super) schemas: Schemas,
    len: u64,
    bytes: u64,
    batch_bytes: u64,
    is_ordered: bool,
    threads: Threads,
}

impl Spilled {
    pub(super) fn new(piece_bytes: u64, is_ordered: bool, threads: &Threads) -> Result<Self> {
        Ok(Self {
            shelf: Shelf::new()?,
            runs: Vec::new(),
            schemas: Schemas::default(),
            len: 0,
            bytes: 0,
            batch_bytes: (piece_bytes / RUNS).clamp(BATCH_BYTES[0], BATCH_BYTES[1]),
            is_ordered,
            threads: threads.clone(),
        })
    }

    pub(super) fn start_run(&mut self) {
        self.runs.extend((self.is_ordered || self.runs.is_empty()).then(Vec::new));
    }

    /// Adds to the last run.
    pub(super) fn add(&mut self, batch: RecordBatch) -> Result<()> {
        (self.len, self.bytes) =
            (self.len + batch.num_rows() as u64, self.bytes + bytes_of(&batch));
        let parcel = self.shelf.put(slices(batch, 0, self.batch_bytes).map(Ok))?;
        self.runs.last_mut().into_iter().for_each(|run| run.extend(parcel.clone()));
        Ok(())
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn schema(&self) -> SchemaRef {
        self.schemas.common()
    }

    /// Of at most so many `rows`.
    pub fn batches(&self, rows: u64) -> Batches<'_> {
        let runs = self.runs.iter().map(|it| (shelf::batches_of(it), None));
        let mut merge = Merge { schema: self.schema(), runs: runs.collect(), ready: None };
        let rows = host_index(rows.clamp(1, 1 << 20));
        Box::new(std::iter::from_fn(move || {
            let next = self.threads.run(|| merge.next(rows));
            // An error is the last item.
            merge.runs.retain(|_| next.is_ok());
            next.transpose()
        }))
    }

    /// One or more. Those of a column share one dictionary.
    pub fn to_batches(&self) -> Result<Vec<RecordBatch>> {
        ensure_room(self.bytes, &format!("the {} rows of a result", text::count(self.len)))?;
        let (schema, mut batches) =
            (self.schema(), self.batches(u64::MAX).collect::<Result<Vec<_>>>()?);
        batches.extend(batches.is_empty().then(|| RecordBatch::new_empty(schema.clone())));
        let is_dictionary =
            |column: &usize| matches!(schema.field(*column).data_type(), DataType::Dictionary(..));
        let mut columns = Vec::from_iter(batches.iter().map(|it| it.columns().to_vec()));
        let mut fields = Vec::from_iter(schema.fields().iter().map(|it| Field::clone(it)));
        for column in (0..fields.len()).filter(is_dictionary) {
            let all =
                copied(&fields[column], columns.iter().map(|it| it[column].clone()).collect())?;
            for (batch, own) in columns.iter_mut().enumerate() {
                own[column] =
                    all.take(&Picks((0..own[column].len()).map(|row| (batch, row)).collect()))?;
            }
            fields[column] = all.heading.field;
        }
        let schema = Arc::new(Schema::new_with_metadata(fields, schema.metadata().clone()));
        columns.into_iter().map(|it| output::batch(&schema, it)).collect()
    }

    pub fn slice(&self, range: Range<u64>) -> Result<RecordBatch> {
        let expected = format_args!("within the join's {} rows", text::count(self.len));
        let is_valid = range.start <= range.end && range.end <= self.len;
        Error::require(is_valid, "the range", expected, format_args!("{range:?}"))?;
        ensure_room(
            (self.bytes / self.len.max(1) + 16).saturating_mul(2 * (range.end - range.start)),
            "the rows of a join",
        )?;
        let (schema, mut batches) = (self.schema(), self.batches(u64::MAX));
        let (mut parts, mut picks, mut start) =
            (vec![RecordBatch::new_empty(schema.clone()).columns().to_vec()], Vec::new(), 0);
        while let Some(batch) = batches.next().filter(|_| start < range.end).transpose()? {
            let own =
                range.start.saturating_sub(start)..(range.end - start).min(batch.num_rows() as u64);
            start += batch.num_rows() as u64;
            if !own.is_empty() {
                picks.extend(own.map(|row| (parts.len(), host_index(row))));
                parts.push(batch.columns().into());
            }
        }
        picked(&schema, &parts, &Picks(picks))
    }
}

fn copied(field: &Field, arrays: Vec<ArrayRef>) -> Result<CopiedColumn> {
    let mut heading = Heading::plain("", DataType::Null);
    heading.field = field.clone();
    CopiedColumn::new(heading, arrays)
}

/// Each of the `parts` has the columns of `schema`.
fn picked(schema: &SchemaRef, parts: &[Vec<ArrayRef>], picks: &Picks) -> Result<RecordBatch> {
    let column = |(column, field): (usize, &Arc<Field>)| {
        copied(field, parts.iter().map(|it| it[column].clone()).collect())?.take(picks)
    };
    let columns: Vec<_> =
        schema.fields().par_iter().enumerate().map(column).collect::<Result<_>>()?;
    output::batch(schema, conformed(&shelf::nameless(columns)?, schema)?)
}

struct Merge<'a> {
    schema: SchemaRef,
    /// Each with the rest of the batch that it has come to.
    runs: Vec<(Batches<'a>, Option<RecordBatch>)>,
    ready: Option<RecordBatch>,
}

fn order_of(batch: &RecordBatch) -> &[u64] {
    batch.column(batch.num_columns() - 1).as_primitive::<UInt64Type>().values()
}

/// Takes the first rows of what is there.
fn take_front(
    rest: &mut Option<RecordBatch>,
    len: impl Fn(&RecordBatch) -> usize,
) -> Option<RecordBatch> {
    let batch = rest.take()?;
    let len = len(&batch).min(batch.num_rows());
    *rest = (len < batch.num_rows()).then(|| batch.slice(len, batch.num_rows() - len));
    (len > 0).then(|| batch.slice(0, len))
}

impl Merge<'_> {
    fn next(&mut self, rows: usize) -> Result<Option<RecordBatch>> {
        if self.ready.is_none() {
            self.ready = self.step()?;
        }
        Ok(take_front(&mut self.ready, |_| rows))
    }

    /// All rows up to the earliest end of a run's batch. No row that is still to be read comes before them.
    fn step(&mut self) -> Result<Option<RecordBatch>> {
        for (batches, head) in self.runs.iter_mut().filter(|it| it.1.is_none()) {
            *head = batches.next().transpose()?;
        }
        self.runs.retain(|it| it.1.is_some());
        if let [(_, head)] = &mut self.runs[..] {
            let columns = head.take().map(|it| conformed(&it, &self.schema)).transpose()?;
            return columns.map(|it| output::batch(&self.schema, it)).transpose();
        }
        let ends = self.runs.iter().filter_map(|it| order_of(it.1.as_ref()?).last().copied());
        let Some(bound) = ends.min() else { return Ok(None) };
        let due = |batch: &RecordBatch| order_of(batch).partition_point(|&it| it <= bound);
        let fronts =
            Vec::from_iter(self.runs.iter_mut().filter_map(|it| take_front(&mut it.1, due)));
        let mut rows = Vec::new();
        for (part, front) in fronts.iter().enumerate() {
            rows.extend(order_of(front).iter().enumerate().map(|(row, &order)| (order, part, row)));
        }
        rows.par_sort_unstable();
        let parts: Vec<_> =
            fronts.iter().map(|it| conformed(it, &self.schema)).collect::<Result<_>>()?;
        picked(&self.schema, &parts, &Picks(rows.into_iter().map(|it| (it.1, it.2)).collect()))
            .map(Some)
    }
}
