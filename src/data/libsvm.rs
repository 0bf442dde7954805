//! LIBSVM files as a [`BatchSource`].

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::{BatchSource, Batches, ColumnKind, Csr};
use crate::{Error, Result, text};

/// A batch has about this many cells.
const BATCH_CELLS: usize = 1 << 22;
/// The columns before the features.
const LABEL: usize = 0;
const QUERY: usize = 1;

/// A file of lines like `1 qid:7 3:0.5 12:-1 # comment`, plain or gzipped, read in batches.
///
/// Its columns are `label`, then `qid` if any line has one, then `x0`, `x1` and so on by the
/// indices as they are written. An entry that a line leaves out is 0.
#[derive(Debug)]
pub struct LibsvmFile {
    path: PathBuf,
    rows: u64,
    features: usize,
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
    path: &'a Path,
    reader: Box<dyn BufRead + Send>,
    number: u64,
    bytes: Vec<u8>,
    line: Line,
}

impl<'a> Lines<'a> {
    fn open(path: &'a Path) -> Result<Self> {
        let mut file = BufReader::new(File::open(path).map_err(Error::io(path))?);
        let reader: Box<dyn BufRead + Send> = match file.fill_buf().map_err(Error::io(path))? {
            [0x1f, 0x8b, ..] => {
                Box::new(BufReader::new(flate2::bufread::MultiGzDecoder::new(file)))
            }
            _ => Box::new(file),
        };
        Ok(Self { path, reader, number: 0, bytes: Vec::new(), line: Line::default() })
    }

    fn locate(&self) -> String {
        format!("{}, line {}", self.path.display(), text::count(self.number))
    }

    /// Passes over blank lines and comments.
    fn next(&mut self) -> Result<Option<&Line>> {
        loop {
            self.bytes.clear();
            if self.reader.read_until(b'\n', &mut self.bytes).map_err(Error::io(self.path))? == 0 {
                return Ok(None);
            }
            self.number += 1;
            let text = String::from_utf8_lossy(&self.bytes);
            let text = text.trim_start_matches('\u{feff}').split('#').next().unwrap_or_default();
            if !text.trim().is_empty() {
                return match self.line.parse(text) {
                    Ok(()) => Ok(Some(&self.line)),
                    Err(problem) => Err(Error::Data(format!("{}: {problem}", self.locate()))),
                };
            }
        }
    }
}

impl Line {
    fn parse(&mut self, text: &str) -> Result<(), String> {
        let shown = |word: &str| word.chars().take(40).collect::<String>();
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
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let mut file =
            Self { path: path.into(), rows: 0, features: 0, has_queries: false, absent: 0.0 };
        let mut lines = Lines::open(path)?;
        while let Some(line) = lines.next()? {
            file.rows += 1;
            file.has_queries |= line.query.is_some();
            let ends = line.entries.iter().map(|(index, _)| index + 1);
            file.features = ends.fold(file.features, usize::max);
        }
        Ok(file)
    }

    /// The number of its features.
    pub fn features(&self) -> usize {
        self.features
    }

    /// Gives it at least `count` features. A file for prediction may never mention the last ones.
    #[must_use]
    pub fn with_features(self, count: usize) -> Self {
        Self { features: self.features.max(count), ..self }
    }

    /// Takes an entry that a line leaves out for a missing value, as XGBoost does.
    #[must_use]
    pub fn absent_is_missing(self) -> Self {
        Self { absent: f64::NAN, ..self }
    }

    fn first_feature(&self) -> usize {
        QUERY + usize::from(self.has_queries)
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
                let changed =
                    || Error::Data(format!("{} changed while it was being read", self.name()));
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
        self.path.display().to_string()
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
        let (mut lines, schema) = (Lines::open(&self.path)?, self.schema());
        Ok(Box::new(std::iter::from_fn(move || self.read_batch(&mut lines, &schema).transpose())))
    }

    fn has_missing_for_absent(&self) -> bool {
        self.absent.is_nan()
    }

    fn locate(&self, row: u64) -> String {
        let find = || {
            let mut lines = Lines::open(&self.path)?;
            (0..=row).try_for_each(|_| lines.next().map(drop))?;
            Ok(lines.locate())
        };
        find().unwrap_or_else(|_: Error| format!("{}, row {}", self.name(), text::count(row + 1)))
    }
}
