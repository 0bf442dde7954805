//! LIBSVM files as a [`BatchSource`].

use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::decoding::Decoding;
use super::origin::FileBytes;
use super::stored::Gauge;
use super::{MAX_RECORD_BYTES, ReadOptions, Watch, too_long};
use crate::data::{BatchSource, Batches, ColumnKind, Csr, Entries, EntryBlocks};
use crate::{Error, Result, text};

/// A batch has about this many cells.
const BATCH_CELLS: usize = 1 << 22;
/// The columns before the features.
const LABEL: usize = 0;
const QUERY: usize = 1;

pub(super) struct LibsvmFile {
    origin: FileBytes,
    decoding: Decoding,
    rows: u64,
    pub features: usize,
    has_queries: bool,
    absent: f64,
}

/// A line's label, query and entries.
#[derive(Default)]
struct Line {
    label: f64,
    query: Option<f64>,
    entries: Vec<(usize, f64)>,
}

struct Lines<'a> {
    origin: &'a FileBytes,
    decoding: Decoding,
    reader: BufReader<Box<dyn Read + Send>>,
    gauge: Gauge,
    number: u64,
    bytes: Vec<u8>,
    line: Line,
}

impl<'a> Lines<'a> {
    fn open(origin: &'a FileBytes, decoding: Decoding) -> Result<Self> {
        let (bytes, gauge) = decoding.text(origin)?;
        let reader = BufReader::with_capacity(1 << 16, bytes);
        Ok(Self {
            origin,
            decoding,
            reader,
            gauge,
            number: 0,
            bytes: Vec::new(),
            line: Line::default(),
        })
    }

    /// Passes over blank lines and comments.
    fn next(&mut self) -> Result<Option<&Line>> {
        loop {
            self.bytes.clear();
            self.number += 1;
            let mut bounded = self.reader.by_ref().take(MAX_RECORD_BYTES as u64 + 1);
            match bounded.read_until(b'\n', &mut self.bytes).map_err(self.origin.io())? {
                0 => return Ok(None),
                1..=MAX_RECORD_BYTES => {}
                _ => return Err(self.origin.fault(self.number, too_long())),
            }
            let text = self.decoding.check(&self.bytes);
            let text = text.map_err(|(_, problem)| self.origin.fault(self.number, problem))?;
            let text = text.split('#').next().unwrap_or_default();
            if !text.trim().is_empty() {
                return match self.line.parse(text) {
                    Ok(()) => Ok(Some(&self.line)),
                    Err(problem) => Err(self.origin.fault(self.number, problem)),
                };
            }
        }
    }
}

impl Line {
    fn parse(&mut self, text: &str) -> Result<(), String> {
        let shown = |word: &str| text::shortened(word.as_bytes());
        let mut words = text.split_whitespace();
        let label = words.next().unwrap_or_default();
        self.label =
            label.parse().map_err(|_| format!("the label {:?} is not a number", shown(label)))?;
        self.query = None;
        self.entries.clear();
        for word in words {
            let malformed = || format!("{:?} is not of the form index:value", shown(word));
            let (index, value) = word.split_once(':').ok_or_else(malformed)?;
            let value = value.parse().map_err(|_| malformed())?;
            match index.parse::<usize>() {
                _ if index == "qid" => self.query = Some(value),
                Ok(index) if index < Csr::MAX_COLUMNS => self.entries.push((index, value)),
                Ok(index) => {
                    let most = text::count(Csr::MAX_COLUMNS as u64);
                    return Err(format!("the index {index} is past the limit of {most} columns"));
                }
                Err(_) => return Err(malformed()),
            }
        }
        Ok(())
    }
}

impl LibsvmFile {
    /// Reads the whole file once, to count its rows and columns.
    pub fn open(origin: FileBytes, options: &ReadOptions, watch: &mut Watch) -> Result<Self> {
        let (mut rows, mut features, mut has_queries) = (0_u64, options.sparse_features, false);
        let decoding = Decoding::of(&origin, options.encoding.as_deref())?;
        let mut lines = Lines::open(&origin, decoding)?;
        while let Some(line) = lines.next()? {
            rows += 1;
            has_queries |= line.query.is_some();
            features = line.entries.iter().map(|(index, _)| index + 1).fold(features, usize::max);
            if rows.is_multiple_of(1 << 12) {
                watch.advance(&lines.gauge)?;
            }
        }
        watch.advance(&lines.gauge)?;
        let absent = if options.absent_is_missing { f64::NAN } else { 0.0 };
        Ok(Self { origin, decoding, rows, features, has_queries, absent })
    }

    fn first_feature(&self) -> usize {
        QUERY + usize::from(self.has_queries)
    }

    fn read_entries(&self, lines: &mut Lines<'_>) -> Result<Option<Entries>> {
        let (first, width) = (self.first_feature(), self.first_feature() + self.features);
        let (mut entries, mut rows) = (Vec::new(), 0);
        while entries.len() < Entries::capacity(width) {
            let Some(line) = lines.next()? else { break };
            if line.entries.iter().any(|it| it.0 >= self.features) {
                return Err(self.origin.changed());
            }
            entries.push((rows, LABEL, line.label));
            entries.extend(self.has_queries.then(|| (rows, QUERY, line.query.unwrap_or(f64::NAN))));
            entries.extend(line.entries.iter().map(|&(index, value)| (rows, first + index, value)));
            rows += 1;
        }
        let from = |row: usize| entries.partition_point(|it| (it.0 as usize) < row);
        let of_rows =
            |rows: Range<usize>| entries[from(rows.start)..from(rows.end)].iter().copied();
        let shape = (rows as usize, width, entries.len());
        (rows > 0).then(|| Entries::new(shape, self.absent, of_rows, |_, later| later)).transpose()
    }

    fn read_batch(&self, lines: &mut Lines<'_>, schema: &SchemaRef) -> Result<Option<RecordBatch>> {
        let width = schema.fields().len();
        let most = (BATCH_CELLS / width).max(16);
        let (mut columns, mut rows) = (vec![vec![self.absent; most]; width], 0);
        while rows < most {
            let Some(line) = lines.next()? else { break };
            columns[LABEL][rows] = line.label;
            if self.has_queries {
                columns[QUERY][rows] = line.query.unwrap_or(f64::NAN);
            }
            for &(index, value) in &line.entries {
                let changed = || self.origin.changed();
                columns.get_mut(self.first_feature() + index).ok_or_else(changed)?[rows] = value;
            }
            rows += 1;
        }
        let array = |values| Arc::new(Float64Array::from(values).slice(0, rows)) as ArrayRef;
        let batch = RecordBatch::try_new(schema.clone(), columns.into_iter().map(array).collect());
        let batch = batch.map_err(|error| Error::Data(format!("{}: {error}", self.name())))?;
        Ok((rows > 0).then_some(batch))
    }
}

impl BatchSource for LibsvmFile {
    fn name(&self) -> String {
        self.origin.name().into()
    }

    fn schema(&self) -> SchemaRef {
        let names = ["label", "qid"].into_iter().take(self.first_feature()).map(String::from);
        let names = names.chain((0..self.features).map(|index| format!("x{index}")));
        let fields: Vec<_> = names.map(|name| Field::new(name, DataType::Float64, true)).collect();
        Arc::new(Schema::new(fields))
    }

    fn rows(&self) -> u64 {
        self.rows
    }

    fn batches(&self, _wanted: &[Option<ColumnKind>]) -> Result<Batches<'_>> {
        let (mut lines, schema) = (Lines::open(&self.origin, self.decoding)?, self.schema());
        Ok(Box::new(std::iter::from_fn(move || self.read_batch(&mut lines, &schema).transpose())))
    }

    fn entries(&self) -> Option<EntryBlocks<'_>> {
        let mut opened = None;
        let mut read = move || {
            let lines = match &mut opened {
                Some(lines) => lines,
                None => opened.insert(Lines::open(&self.origin, self.decoding)?),
            };
            self.read_entries(lines)
        };
        Some(Box::new(std::iter::from_fn(move || read().transpose())))
    }

    fn is_sparse(&self) -> bool {
        true
    }

    fn absent_is_missing(&self) -> bool {
        self.absent.is_nan()
    }

    fn locate(&self, row: u64) -> String {
        let find = || {
            let mut lines = Lines::open(&self.origin, self.decoding)?;
            (0..=row).try_for_each(|_| lines.next().map(drop))?;
            Ok(self.origin.place(lines.number))
        };
        find().unwrap_or_else(|_: Error| format!("{}, row {}", self.name(), text::count(row + 1)))
    }
}
