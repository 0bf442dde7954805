//! Parquet files as a [`BatchSource`].

mod footer;
mod row_bytes;
mod thrift;

use std::io::BufReader;
use std::ops::Range;
use std::sync::OnceLock;

use arrow_schema::SchemaRef;
use bytes::Bytes;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::arrow::{ARROW_SCHEMA_META_KEY, ProjectionMask};
use parquet::basic::ConvertedType;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};
use rayon::prelude::*;

use super::columnar::{Binary, Shown};
use super::stored::{Reader, Stored};
use crate::data::{BatchSource, Batches, CellUse, ColumnKind, Sections};
use crate::device::tiles::host_index;
use crate::host_memory::ensure_room;
use crate::{Error, Result};

/// A batch has at most so many rows, and about so many bytes at most.
const BATCH_ROWS: u64 = 1 << 17;
const BATCH_BYTES: u64 = 64 << 20;
/// Writers end a page, and a dictionary, at about 1 MiB each, or after one longer value.
const PAGES_BYTES: u64 = 2 << 20;
/// A thread decodes row groups ahead only if they take at most so many bytes.
const AHEAD_BYTES: u64 = 4 * BATCH_BYTES;

pub(super) struct ParquetFile {
    file: Binary,
    metadata: ArrowReaderMetadata,
    pub shown: Shown,
    rows: u64,
    /// For each leaf column that has been read, the bytes that it takes for a row.
    row_bytes: Vec<OnceLock<u64>>,
}

/// How some columns are read.
struct Reading {
    stored: Stored,
    columns: Vec<usize>,
    mask: ProjectionMask,
    batch_rows: u64,
    row_bytes: u64,
}

/// Consecutive row groups, and their rows.
struct Run {
    groups: Range<usize>,
    rows: Range<u64>,
}

impl Length for Stored {
    fn len(&self) -> u64 {
        self.len()
    }
}

impl ChunkReader for Stored {
    type T = BufReader<Reader>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::new(self.reader(start)))
    }

    fn get_bytes(&self, start: u64, len: usize) -> Result<Bytes, ParquetError> {
        if start.saturating_add(len as u64) > self.len() {
            return Err(ParquetError::General("it refers to bytes past its end".into()));
        }
        let mut bytes = vec![0; len];
        self.fill(start, &mut bytes)?;
        Ok(bytes.into())
    }
}

impl ParquetFile {
    /// Reads the file's footer.
    pub fn open(file: Binary) -> Result<Self> {
        let stored = file.origin.stored()?;
        let metadata = file.guarded(|| footer::read(&stored))?;
        let rows = metadata.metadata().file_metadata().num_rows().try_into().unwrap_or(0);
        let shown = Shown::of(&file, metadata.schema(), rows)?;
        let row_bytes = vec![OnceLock::new(); metadata.parquet_schema().num_columns()];
        Ok(Self { file, metadata, shown, rows, row_bytes })
    }

    /// Fails if the host has no room for a batch.
    fn reading(&self, wanted: &[Option<ColumnKind>]) -> Result<Reading> {
        let (columns, stored) = (self.shown.projection(wanted), self.file.origin.stored()?);
        self.refuse_intervals(&columns)?;
        let mask = ProjectionMask::roots(self.metadata.parquet_schema(), columns.clone());
        let (footer, mut row_bytes, mut page_bytes) = (self.metadata.metadata(), 1_u64, 0_u64);
        for (leaf, known) in self.row_bytes.iter().enumerate().filter(|it| mask.leaf_included(it.0))
        {
            let bytes = match known.get() {
                Some(&bytes) => bytes,
                None => self.file.guarded(|| row_bytes::of_leaf(&stored, footer, leaf))?,
            };
            row_bytes = row_bytes.saturating_add(*known.get_or_init(|| bytes));
            let chunks = footer.row_groups().iter().filter_map(|it| it.columns().get(leaf));
            let largest = chunks.map(|it| it.uncompressed_size().unsigned_abs()).max();
            let pages = largest.unwrap_or(0).min(PAGES_BYTES.max(bytes.saturating_mul(2)));
            page_bytes = pages.saturating_add(page_bytes);
        }
        let rows = (BATCH_BYTES / row_bytes).min(BATCH_ROWS).min(self.rows).max(1);
        // A buffer that grows by doubling takes up to twice its content.
        let needed = row_bytes.saturating_mul(rows).saturating_add(page_bytes).saturating_mul(2);
        ensure_room(needed, &format!("a batch of {}", self.name()))?;
        Ok(Reading { stored, columns, mask, batch_rows: rows, row_bytes })
    }

    /// All row groups, in runs that have at least so many rows, but for the last.
    fn runs(&self, rows: u64) -> Vec<Run> {
        let mut runs = vec![Run { groups: 0..0, rows: 0..0 }];
        for (at, group) in self.metadata.metadata().row_groups().iter().enumerate() {
            let Range { start, end } = runs[runs.len() - 1].rows;
            let groups = at..at;
            runs.extend((end - start >= rows).then_some(Run { groups, rows: end..end }));
            if let Some(run) = runs.last_mut() {
                run.groups.end += 1;
                run.rows.end = end.saturating_add(group.num_rows().unsigned_abs());
            }
        }
        runs
    }

    fn read(&self, reading: &Reading, run: &Run) -> Result<Batches<'_>> {
        let (stored, metadata) = (reading.stored.clone(), self.metadata.clone());
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(stored, metadata)
            .with_projection(reading.mask.clone())
            .with_row_groups(run.groups.clone().collect())
            .with_batch_size(host_index(reading.batch_rows));
        let reader = self.file.guarded(|| builder.build())?;
        Ok(self.file.batches(self.shown.widen(reading.columns.clone(), run.rows.start, reader)))
    }

    /// The reader keeps only the months or only the days of an interval, which is right only where
    /// Arrow wrote it.
    fn refuse_intervals(&self, read: &[usize]) -> Result<()> {
        let (file, schema) =
            (self.metadata.metadata().file_metadata(), self.metadata.parquet_schema());
        let by_arrow = file
            .key_value_metadata()
            .into_iter()
            .flatten()
            .any(|it| it.key == ARROW_SCHEMA_META_KEY);
        let is_lossy = |&leaf: &usize| {
            schema.column(leaf).converted_type() == ConvertedType::INTERVAL
                && read.binary_search(&schema.get_column_root_idx(leaf)).is_ok()
        };
        match (0..schema.num_columns()).find(is_lossy).filter(|_| !by_arrow) {
            None => Ok(()),
            Some(leaf) => Err(Error::Data(format!(
                "the column {:?} of {} holds intervals, which cannot be read without loss",
                schema.get_column_root(leaf).name(),
                self.name()
            ))),
        }
    }
}

impl BatchSource for ParquetFile {
    fn name(&self) -> String {
        self.file.name()
    }

    fn schema(&self) -> SchemaRef {
        self.shown.schema.clone()
    }

    fn rows(&self) -> u64 {
        self.rows
    }

    fn batches(&self, wanted: &[Option<ColumnKind>]) -> Result<Batches<'_>> {
        self.read(&self.reading(wanted)?, &self.runs(u64::MAX)[0])
    }

    fn sections(&self, uses: &[Option<CellUse>]) -> Sections<'_> {
        let wanted = Vec::from_iter(uses.iter().map(|it| it.map(|_| ColumnKind::Text)));
        let Ok(reading) = self.reading(&wanted) else { return Box::new(std::iter::once(None)) };
        Box::new(self.runs(reading.batch_rows).into_iter().map(move |run| {
            let bytes = (run.rows.end - run.rows.start).saturating_mul(reading.row_bytes);
            self.read(&reading, &run).ok().filter(|_| bytes <= AHEAD_BYTES)
        }))
    }

    /// The job keeps many batches, so threads decode whole row groups ahead of it.
    fn exact_batches(&self, wanted: &[bool]) -> Result<Batches<'_>> {
        let wanted = Vec::from_iter(wanted.iter().map(|it| it.then_some(ColumnKind::Text)));
        let reading = self.reading(&wanted)?;
        let (runs, row_bytes) = (self.runs(reading.batch_rows), reading.row_bytes);
        let bytes = move |run: &Run| (run.rows.end - run.rows.start).saturating_mul(row_bytes);
        if runs.len() == 1 || runs.iter().any(|it| bytes(it) > AHEAD_BYTES) {
            return self.batches(&wanted);
        }
        let (mut runs, what) =
            (runs.into_iter().peekable(), format!("further rows of {}", self.name()));
        let waves = std::iter::from_fn(move || {
            let (mut wave, mut total) = (Vec::from_iter(runs.next()), 0);
            while let Some(run) = runs.next_if(|run| {
                total += bytes(run);
                wave.len() < rayon::current_num_threads()
                    && total <= 8 * AHEAD_BYTES
                    && ensure_room(4 * total, "").is_ok()
            }) {
                wave.push(run);
            }
            let decode = |run| match self.read(&reading, run) {
                Ok(batches) => batches.collect(),
                Err(error) => vec![Err(error)],
            };
            match ensure_room(wave.iter().map(bytes).sum(), &what) {
                _ if wave.is_empty() => None,
                Ok(()) => Some(wave.par_iter().map(decode).collect()),
                Err(error) => Some(vec![vec![Err(error)]]),
            }
        });
        Ok(Box::new(waves.flatten().flatten()))
    }
}
