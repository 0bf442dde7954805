//! CSV files as a [`BatchSource`]. `docs/files.md` has the rules.
//!
//! `sniff` finds the layout from the first lines. `scan` then reads all of the file, and from its
//! profiles `column` decides the types. Each later reading turns the blocks that the scan found
//! into batches. Both kinds of reading run on all threads.

mod blocks;
mod builder;
mod column;
mod grid;
mod layout;
mod lookalikes;
mod notes;
mod number;
mod profile;
mod quotes;
mod records;
mod scan;
mod sniff;
mod time;
mod totals;

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::{Arc, Mutex};

use arrow_array::{ArrayRef, NullArray, RecordBatch};
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use rayon::prelude::*;

use super::decoding::Decoding;
use super::origin::FileBytes;
use super::{MAX_COLUMNS, MAX_RECORD_BYTES, ReadOptions, Watch, too_long};
use crate::data::{BatchSource, Batches, CellUse, ColumnKind, Conventions};
use crate::device::tiles::host_index;
use crate::host_memory::ensure_room;
use crate::{Error, Result, text};
use builder::Builder;
use column::{Column, Reading};
use grid::Grid;
use layout::Layout;
use profile::{Kind, Profile};
use records::{Fault, lines};
use scan::{Block, Scan};
use totals::LastRow;

const MAX_FIELD_BYTES: usize = 16 << 20;
/// What one thread parses at a time, and so a batch.
const BLOCK_BYTES: usize = 4 << 20;
/// The most that is parsed at once.
const WAVE_BYTES: usize = 256 << 20;
const SNIFFED_BYTES: usize = 1 << 18;

pub(super) struct CsvFile {
    origin: FileBytes,
    options: ReadOptions,
    decoding: Decoding,
    layout: Layout,
    blocks: Vec<Block>,
    columns: Vec<Column>,
    rows: u64,
    pub file_notes: Vec<String>,
    /// How columns were last read, and whether the job left the choice of text to the file.
    readings: Mutex<BTreeMap<usize, (Reading, bool)>>,
}

impl CsvFile {
    pub fn open(origin: FileBytes, options: &ReadOptions, watch: &mut Watch) -> Result<Self> {
        let mut survey = |options: &ReadOptions| {
            let decoding = Decoding::of(&origin, options.encoding.as_deref())?;
            let layout = find_layout(&origin, decoding, options)?;
            let scan = Scan::run(&origin, decoding, &layout, u64::MAX, options, watch)?;
            Ok((decoding, layout, scan))
        };
        let (decoding, layout, scan) = match (survey(options), options.insisting_on_earlier()) {
            (Err(Error::Data(_)), Some(insisting)) => survey(&insisting),
            (first, _) => first,
        }?;
        let totals = scan.totals.clone().filter(|_| options.keeps_totals != Some(true));
        let file = Self::new(origin, options.clone(), decoding, layout, scan);
        match totals {
            Some(totals) => file.settle_totals(&totals, watch),
            None => Ok(file),
        }
    }

    fn new(
        origin: FileBytes,
        options: ReadOptions,
        decoding: Decoding,
        layout: Layout,
        scan: Scan,
    ) -> Self {
        let file_notes = notes::about_file(origin.name(), &layout, &scan, &options);
        let Scan { blocks, profiles, rows, .. } = scan;
        let used = profiles.iter().rposition(|it| it.filled() > 0 || it.markers != 0).unwrap_or(0);
        let name = |field: usize, profile: &Profile| match &layout.names {
            Some(names) if names[field].is_empty() => {
                column::stand_in(field, profile).unwrap_or_default()
            }
            Some(names) => String::from_utf8_lossy(&names[field]).into_owned(),
            // Trailing separators make no columns.
            None if field > used => String::new(),
            None => format!("x{field}"),
        };
        let columns =
            profiles.into_iter().enumerate().map(|(field, it)| (field, name(field, &it), it));
        let named = columns.filter(|it| !it.1.is_empty()).collect();
        let columns = column::decide(named, layout.dialect.separator, &options);
        let readings = Mutex::default();
        Self { origin, options, decoding, layout, blocks, columns, rows, file_notes, readings }
    }

    /// Leaves the last row out if it holds totals. Its cells must then have no say in the types either.
    fn settle_totals(mut self, totals: &LastRow, watch: &mut Watch) -> Result<Self> {
        let is_stated = self.options.keeps_totals.is_some();
        let is_left_out = is_stated || totals.holds_sums(&self)?;
        if is_left_out {
            let Self { origin, options, decoding, layout, .. } = self;
            let scan = Scan::run(&origin, decoding, &layout, totals.offset, &options, watch)?;
            self = Self::new(origin, options, decoding, layout, scan);
        }
        if !is_stated && (is_left_out || !totals.has_a_plain_word_for_label()) {
            self.file_notes.push(notes::about_totals(&self.origin.place(totals.line), is_left_out));
        }
        Ok(self)
    }

    fn is_unnamed(&self, column: &Column) -> bool {
        self.layout.names.as_ref().is_some_and(|names| names[column.field].is_empty())
    }

    /// The first column's name, if that column is a data frame's unnamed index of integers.
    pub fn unnamed_index(&self) -> Vec<String> {
        let first = self.columns.first().filter(|it| it.field == 0 && self.is_unnamed(it));
        let index = first.filter(|it| column::may_number_rows(&it.profile));
        index.map(|it| it.name.clone()).into_iter().collect()
    }

    /// Decides the types of the parts of one table by all their cells, as if they were one file.
    pub fn agree(parts: &mut [Self]) {
        let [first, rest @ ..] = &*parts else { return };
        let names = |part: &Self| Vec::from_iter(part.columns.iter().map(|it| it.name.clone()));
        if rest.is_empty() || rest.iter().any(|part| names(part) != names(first)) {
            return;
        }
        let mut all: Vec<_> = first.columns.iter().map(|it| it.profile.clone()).collect();
        for part in rest {
            all.iter_mut().zip(&part.columns).for_each(|(all, it)| all.merge(&it.profile, 0));
        }
        for part in parts {
            let pairs = std::mem::take(&mut part.columns).into_iter().zip(&all);
            let columns = pairs.map(|(it, all)| (it.field, it.name, all.placed_like(&it.profile)));
            part.columns =
                column::decide(columns.collect(), part.layout.dialect.separator, &part.options);
        }
    }

    fn body(&self) -> Result<Box<dyn Read + Send>> {
        let bytes = self.decoding.text(&self.origin)?.0;
        scan::past_the_preamble(bytes, &self.layout).map_err(self.origin.io())
    }

    /// `reading` gives each column's, and whether the job left the choice of text to the file.
    fn read(
        &self,
        reading: impl Fn(usize, &Column) -> Option<(Reading, bool)>,
    ) -> Result<Batches<'_>> {
        let readings: Vec<_> =
            self.columns.iter().enumerate().map(|(at, it)| reading(at, it)).collect();
        if let Ok(mut all) = self.readings.lock() {
            for (index, reading) in readings.iter().enumerate() {
                // A copy of the cells involves no guess, so it must not displace a reading that does.
                match *reading {
                    Some(copy @ (Reading::Verbatim, _)) => _ = all.entry(index).or_insert(copy),
                    reading => all.extend(reading.map(|it| (index, it))),
                }
            }
        }
        let readings: Vec<_> = readings.into_iter().map(|it| Some(it?.0)).collect();
        let fields = self.columns.iter().zip(&readings).map(|(column, reading)| {
            let data_type = reading.map_or(DataType::Null, Reading::data_type);
            Field::new(&column.name, data_type, true)
        });
        let schema = Arc::new(Schema::new(fields.collect::<Vec<_>>()));
        let row_bytes = 8 * readings.iter().flatten().count();
        let batch = move |block: &Block, text: &[u8]| self.batch(block, text, &readings, &schema);
        Ok(Box::new(self.map_blocks(row_bytes, batch)?))
    }

    /// Reads the blocks that have rows, and maps them on all threads. Beside a block's text, `map` may
    /// keep `row_bytes` for each row.
    fn map_blocks<T: Send>(
        &self,
        row_bytes: usize,
        map: impl Fn(&Block, &[u8]) -> Result<T> + Send + Sync,
    ) -> Result<impl Iterator<Item = Result<T>> + Send> {
        let values = move |block: &Block| host_index(block.rows).saturating_mul(row_bytes);
        let largest = self.blocks.iter().map(|it| it.bytes.max(values(it) / 2)).max().unwrap_or(1);
        let waves = self.blocks.chunks(blocks::blocks_at_once(largest));
        let (mut bytes, mut buffer) = (self.body()?, Vec::new());
        Ok(waves.flat_map(move |wave| {
            let len: usize = wave.iter().map(|block| block.bytes).sum();
            let needed = 2 * len as u64 + wave.iter().map(|it| values(it) as u64).sum::<u64>();
            if let Err(error) = ensure_room(needed, &format!("rows of {}", self.name())) {
                return vec![Err(error)];
            }
            if buffer.len() < len {
                buffer = vec![0; len + len / 8];
            }
            if let Err(error) = bytes.read_exact(&mut buffer[..len]) {
                return vec![Err(self.origin.io()(error))];
            }
            let mut rest = &buffer[..];
            let texts = wave.iter().map(|it| (it, rest.split_off(..it.bytes).unwrap_or_default()));
            let texts: Vec<_> = texts.filter(|(block, _)| block.rows > 0).collect();
            texts.par_iter().map(|(block, text)| map(block, text)).collect()
        }))
    }

    fn batch(
        &self,
        block: &Block,
        text: &[u8],
        readings: &[Option<Reading>],
        schema: &SchemaRef,
    ) -> Result<RecordBatch> {
        let rows = host_index(block.rows);
        let located = |Fault { at, problem }| {
            self.origin.fault(block.first_line + lines(&text[..at]), problem)
        };
        let builder = |(column, reading): (_, &Option<_>)| {
            Some(Builder::new(column, (*reading)?, self.options.listed(), rows))
        };
        let mut builders: Vec<_> = self.columns.iter().zip(readings).filter_map(builder).collect();
        let (mut grid, mut found) = (Grid::new(text, &self.layout), 0);
        while let more @ 1.. = grid.advance().map_err(located)? {
            let faults = builders
                .iter_mut()
                .filter_map(|it| it.append(text, grid.column(it.column.field)).err());
            if let Some((row, problem)) = faults.min_by_key(|it| it.0) {
                return Err(located(Fault { at: grid.starts[row], problem }));
            }
            found += more;
        }
        let (mut builders, unread): (_, ArrayRef) =
            (builders.into_iter(), Arc::new(NullArray::new(rows)));
        let array = |reading: &Option<_>| {
            reading.and_then(|_| builders.next()).map_or(Ok(unread.clone()), Builder::finish)
        };
        let arrays = readings.iter().map(array).collect::<Result<_, _>>();
        let options = arrow_array::RecordBatchOptions::new().with_row_count(Some(rows));
        let batch =
            arrays.and_then(|it| RecordBatch::try_new_with_options(schema.clone(), it, &options));
        batch.ok().filter(|_| found == rows).ok_or_else(|| self.origin.changed())
    }

    fn line_of(&self, mut row: u64) -> Option<u64> {
        let (mut bytes, mut buffer) = (self.body().ok()?, Vec::new());
        let block = self.blocks.iter().find(|block| {
            buffer.resize(block.bytes, 0);
            let is_before = bytes.read_exact(&mut buffer).is_ok() && row >= block.rows;
            row -= if is_before { block.rows } else { 0 };
            !is_before
        })?;
        let (text, mut row) = (&buffer[..], host_index(row));
        let mut grid = Grid::new(text, &self.layout);
        while let Some(later) = row.checked_sub(grid.advance().ok().filter(|&rows| rows > 0)?) {
            row = later;
        }
        Some(block.first_line + lines(&text[..grid.starts[row]]))
    }
}

/// Looks at more of the file while the part that it has seen holds only a few records.
fn find_layout(origin: &FileBytes, decoding: Decoding, options: &ReadOptions) -> Result<Layout> {
    let (mut bytes, mut start) = (decoding.text(origin)?.0, Vec::new());
    let mut len = SNIFFED_BYTES;
    loop {
        let more = (len - start.len()) as u64;
        bytes.by_ref().take(more).read_to_end(&mut start).map_err(origin.io())?;
        if let Some(at) = memchr::memchr(0, &start[..start.len().min(4096)]) {
            let problem = "it has a zero byte, so it is no text, or is in an encoding that \
                --encoding must name";
            return Err(origin.fault(1 + lines(&start[..at]), problem));
        }
        let (is_whole, is_last) = (start.len() < len, len > MAX_RECORD_BYTES);
        let enough = options.skip_lines.unwrap_or(0).saturating_add(20) as u64;
        if is_whole || is_last || lines(&start) > enough {
            match sniff::sniff(&start, is_whole, options) {
                Ok(Some(layout)) => return Ok(layout),
                Ok(None) if is_whole => {
                    return Err(Error::Data(format!("{} is empty", origin.name())));
                }
                Ok(None) if is_last => return Err(origin.fault(1, too_long())),
                Err(Fault { at, problem }) if is_whole || is_last => {
                    return Err(origin.fault(1 + lines(&start[..at]), problem));
                }
                _ => {}
            }
        }
        len = (4 * len).min(MAX_RECORD_BYTES + 1);
    }
}

impl BatchSource for CsvFile {
    fn name(&self) -> String {
        self.origin.name().into()
    }

    fn schema(&self) -> SchemaRef {
        let field = |it: &Column| {
            let is_empty = it.profile.filled() == 0 && self.rows > 0;
            Field::new(
                &it.name,
                if is_empty { DataType::Null } else { it.reading().data_type() },
                true,
            )
        };
        Arc::new(Schema::new(self.columns.iter().map(field).collect::<Vec<_>>()))
    }

    fn rows(&self) -> u64 {
        self.rows
    }

    fn batches(&self, wanted: &[Option<ColumnKind>]) -> Result<Batches<'_>> {
        self.read(|index, column| {
            Some(match (*wanted.get(index)?)? {
                ColumnKind::Number => (column.as_quantities(), false),
                ColumnKind::Text => (Reading::Texts, column.reading() == Reading::Texts),
                ColumnKind::Spelling => (Reading::Spellings, false),
            })
        })
    }

    fn exact_batches(&self, wanted: &[bool]) -> Result<Batches<'_>> {
        self.batches_for(&Vec::from_iter(wanted.iter().map(|it| it.then_some(CellUse::Copy))))
    }

    fn batches_for(&self, uses: &[Option<CellUse>]) -> Result<Batches<'_>> {
        self.read(|index, column| {
            Some(match (*uses.get(index)?)? {
                CellUse::Copy => (column.for_copying(self.options.keeps_spelling), true),
                CellUse::Value => (column.by_value(), true),
            })
        })
    }

    fn copies_values(&self, column: usize) -> bool {
        let column = self.columns.get(column);
        column.is_none_or(|it| it.for_copying(self.options.keeps_spelling) == it.by_value())
    }

    fn parses_text(&self) -> bool {
        true
    }

    fn conventions(&self) -> Conventions {
        let ReadOptions { earlier, .. } = &self.options;
        let (mark, order) = column::settled_forms(&self.columns);
        Conventions {
            missing: self.options.missing.clone(),
            decimal: self.options.decimal.or(mark).or(earlier.decimal),
            date_order: self.options.date_order.or(order).or(earlier.date_order),
            encoding: self.options.encoding.clone().or_else(|| earlier.encoding.clone()),
            separator: self.options.separator.or(earlier.separator),
            quotes: self.options.has_quotes.or(earlier.quotes),
            header: self.options.header.or(earlier.header),
            keep_blank_rows: self.options.keeps_blank_rows,
        }
    }

    fn locate(&self, row: u64) -> String {
        match self.line_of(row) {
            Some(line) => self.origin.place(line),
            None => format!("{}, record {}", self.name(), text::count(row + 1)),
        }
    }

    fn notes(&self) -> Vec<String> {
        let (mut notes, name) = (self.file_notes.clone(), self.origin.name());
        // Finding a stray cell's line takes a reading of the file.
        let mut about_types = 0;
        let readings = self.readings.lock().map(|it| it.clone()).unwrap_or_default();
        let unnamed = readings.keys().map(|&it| &self.columns[it]).filter(|it| self.is_unnamed(it));
        let called = |it: &Column| format!("{name}: a column with no name is called {}", it.name);
        notes.extend(unnamed.take(3).map(called));
        let words = readings.keys().copied().filter(|&it| self.columns[it].kind == Kind::Word);
        notes.extend(lookalikes::notes(self, &Vec::from_iter(words)));
        for (index, (reading, was_left_to_us)) in readings {
            let column = &self.columns[index];
            let note = match reading {
                _ if about_types == 10 => None,
                Reading::Texts if was_left_to_us => notes::about_type(self, column),
                _ if reading.is_text() => None,
                _ => notes::about_form(name, column, &self.options),
            };
            about_types += usize::from(note.is_some());
            notes.extend(note);
            if reading == Reading::Texts {
                notes.extend(notes::about_markers(name, column, &self.options));
            }
        }
        notes
    }
}
