//! From the bytes of a file to its records: compression, encoding and the separator.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use csv::{ErrorKind, StringRecord};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use tempfile::NamedTempFile;

use crate::{Error, Result, text};

/// In order of preference.
const SEPARATORS: [u8; 4] = *b",;\t|";
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// The records that the separator is chosen by.
const SNIFFED_RECORDS: usize = 20;

/// A line put after the file's own. If it turns up inside a field, a quote was never closed, which
/// the parser does not report.
const END_LINE: &str = "\n\u{3}end of file";

/// A file that can be read many times.
#[derive(Debug)]
pub(super) struct Input {
    path: PathBuf,
    /// A pipe can be read only once, so its bytes are kept here.
    copy: Option<NamedTempFile>,
    separator: u8,
}

impl Input {
    pub fn open(path: &Path) -> Result<Self> {
        let copy = keep_if_pipe(path).map_err(Error::io(path))?;
        let mut input = Self { path: path.into(), copy, separator: SEPARATORS[0] };
        let mut start = Vec::new();
        input
            .bytes()
            .and_then(|bytes| bytes.take(1 << 20).read_to_end(&mut start))
            .map_err(Error::io(path))?;
        // The best separator gives the header several fields, and the most records as many.
        let score = |&separator: &u8| {
            let records = reader(&start[..], separator).into_byte_records().take(SNIFFED_RECORDS);
            let fields: Vec<_> = records.map_while(|record| Some(record.ok()?.len())).collect();
            let alike = |count| fields.iter().filter(|&&other| other == count).count();
            std::cmp::Reverse(
                fields.first().filter(|&&count| count > 1).map(|&count| (alike(count), count)),
            )
        };
        input.separator = SEPARATORS.into_iter().min_by_key(score).unwrap_or(input.separator);
        Ok(input)
    }

    pub fn name(&self) -> String {
        self.path.display().to_string()
    }

    /// All records, the header first.
    pub fn records(&self) -> Result<Records<'_>> {
        let bytes = self.bytes().map_err(Error::io(&self.path))?.chain(END_LINE.as_bytes());
        let reader = reader(Box::new(bytes) as Box<dyn Read + Send>, self.separator);
        Ok(Records { input: self, reader, record: StringRecord::new(), fields: None })
    }

    /// For a file with one column, where skipping a blank line might lose a row.
    pub fn refuse_blank_lines(&self) -> Result<()> {
        let (mut seen_text, mut quoted, mut blank) = (false, false, None);
        let lines = BufReader::new(self.bytes().map_err(Error::io(&self.path))?).split(b'\n');
        for (number, line) in (1..).zip(lines) {
            let line = line.map_err(Error::io(&self.path))?;
            match blank {
                _ if line.trim_ascii().is_empty() => {
                    blank = blank.or((seen_text && !quoted).then_some(number))
                }
                Some(number) if !line.contains(&self.separator) => {
                    return Err(Error::Data(format!(
                        "{}, line {}: a blank line in a file with one column is ambiguous; \
                         remove it, or write \"\" for a missing value",
                        self.name(),
                        text::count(number)
                    )));
                }
                _ => seen_text = true,
            }
            quoted ^= line.iter().filter(|&&byte| byte == b'"').count() % 2 == 1;
        }
        Ok(())
    }

    /// The content as UTF-8, if it is that, or UTF-16 with a byte-order mark.
    fn bytes(&self) -> io::Result<Box<dyn Read + Send>> {
        let mut file = BufReader::new(File::open(
            self.copy.as_ref().map_or(&*self.path, NamedTempFile::path),
        )?);
        let plain: Box<dyn Read + Send> = match file.fill_buf()?.starts_with(&GZIP_MAGIC) {
            true => Box::new(MultiGzDecoder::new(file)),
            false => Box::new(file),
        };
        Ok(Box::new(
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(plain),
        ))
    }

    /// The file and the line of the record at `position`.
    ///
    /// The parser's own count is off after blank lines and CRLF, and knows nothing of lone CRs.
    fn locate(&self, position: Option<&csv::Position>) -> String {
        let line = |start: u64| -> io::Result<u64> {
            let (mut line, mut previous) = (1, 0);
            for (offset, byte) in (0..).zip(BufReader::new(self.bytes()?).bytes()) {
                match byte? {
                    b'\n' if previous == b'\r' => previous = b'\n',
                    end @ (b'\n' | b'\r') => (line, previous) = (line + 1, end),
                    _ if offset >= start => break,
                    other => previous = other,
                }
            }
            Ok(line)
        };
        match position.and_then(|position| line(position.byte()).ok()) {
            Some(line) => format!("{}, line {}", self.name(), text::count(line)),
            None => self.name(),
        }
    }
}

fn keep_if_pipe(path: &Path) -> io::Result<Option<NamedTempFile>> {
    let mut file = File::open(path)?;
    if file.metadata()?.is_file() {
        return Ok(None);
    }
    let mut copy = NamedTempFile::new()?;
    io::copy(&mut file, &mut copy)?;
    Ok(Some(copy))
}

fn reader<R: Read>(bytes: R, separator: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .buffer_capacity(1 << 16)
        .from_reader(bytes)
}

pub(super) struct Records<'a> {
    input: &'a Input,
    reader: csv::Reader<Box<dyn Read + Send>>,
    record: StringRecord,
    /// How many fields the first record has.
    fields: Option<usize>,
}

impl Records<'_> {
    /// The next record, which has as many fields as the first. Blank lines are skipped.
    pub fn next(&mut self) -> Result<Option<&StringRecord>> {
        let end_mark = END_LINE.trim_start();
        while self.reader.read_record(&mut self.record).map_err(|error| self.explain(error))? {
            let (len, last) =
                (self.record.len(), self.record.iter().next_back().unwrap_or_default());
            if len == 1 && (last == end_mark || (last.trim().is_empty() && self.fields != Some(1)))
            {
                continue;
            }
            let problem = match *self.fields.get_or_insert(len) {
                _ if last.ends_with(END_LINE) => "a quote opens here and is never closed".into(),
                fields if fields == len => return Ok(Some(&self.record)),
                fields => format!(
                    "this line has {len} field(s), but the first, which must be the header, has {fields}"
                ),
            };
            return Err(Error::Data(format!("{}: {problem}", self.locate())));
        }
        Ok(None)
    }

    fn explain(&self, error: csv::Error) -> Error {
        let place = self.input.locate(error.position());
        match error.into_kind() {
            ErrorKind::Io(error) => Error::io(&self.input.path)(error),
            // A flexible reader of plain records has no other way to fail.
            _ => Error::Data(format!(
                "{place}: this is not UTF-8 text; save the file as CSV in UTF-8"
            )),
        }
    }

    /// Where the last record was.
    pub fn locate(&self) -> String {
        self.input.locate(self.record.position())
    }
}
