//! Tells a file's format from its first bytes, or else from its name.

use std::fmt;
use std::io::Read;
use std::path::Path;

use super::decoding::Decoding;
use super::origin::FileBytes;
use crate::{Error, Result};

/// The format of a [`TableFile`](crate::TableFile), after any gzip or zstd is undone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileFormat {
    /// Text with any separator.
    Csv,
    /// Lines like `1 qid:7 3:0.5 12:-1 # comment`. The columns are `label`, then `qid` if any line
    /// has one, then `x0`, `x1` and so on by the indices as they are written.
    Libsvm,
    /// Needs the feature `files`, like all that follow.
    Parquet,
    /// Arrow's file format, also called Feather, or its stream format.
    ArrowIpc,
    /// NumPy's matrix or vector. The columns are `x0`, `x1` and so on.
    Npy,
    /// An object for each row, one after another.
    JsonLines,
    /// A sheet of an Excel workbook.
    Xlsx,
}

const UNPACK: &str = "unpack it, or pack it with gzip or zstd";
const SAVE: &str = "save the table as CSV";
/// The first bytes of what is often taken for a table, what that is, and what to do with it.
const FOREIGN: [(&[u8], &str, &str); 6] = [
    (b"\xd0\xcf\x11\xe0", "an old workbook of Excel", SAVE),
    (b"BZh91AY", "packed with bzip2", UNPACK),
    (b"\xfd7zXZ", "packed with xz", UNPACK),
    (b"SQLite format 3\0", "a database of SQLite", SAVE),
    (b"\x89HDF", "HDF5", SAVE),
    (b"%PDF-", "a PDF", SAVE),
];

impl FileFormat {
    /// Looks at no more than the start of a file. A pipe would be read to its end.
    pub fn of(path: impl AsRef<Path>) -> Result<Self> {
        of(&FileBytes::at(path.as_ref())?, None)
    }
}

pub(super) fn of(origin: &FileBytes, encoding: Option<&str>) -> Result<FileFormat> {
    let (start, name) = (origin.start(256)?, origin.name().to_lowercase());
    if let Some((_, what, fix)) = FOREIGN.iter().find(|it| start.starts_with(it.0)) {
        return Err(Error::Data(format!("{} is {what}; {fix}", origin.name())));
    }
    if start.starts_with(b"PK\x03\x04") {
        return Ok(FileFormat::Xlsx);
    }
    let name = [".gz", ".zst"].iter().find_map(|it| name.strip_suffix(it)).unwrap_or(&name);
    let mut text = Vec::new();
    let decoded = Decoding::of(origin, encoding)?.text(origin)?.0;
    decoded.take(256).read_to_end(&mut text).map_err(origin.io())?;
    let is_json = matches!(text.trim_ascii_start(), [b'{' | b'[', b'"' | b'{' | b'\n' | b'\r', ..]);
    Ok(match (&start[..], name.rsplit_once('.').map_or("", |it| it.1)) {
        // A header may start with these letters, but does not go on with a control character.
        ([b'P', b'A', b'R', b'1', next, ..], _) if *next < b' ' && !next.is_ascii_whitespace() => {
            FileFormat::Parquet
        }
        ([b'A', b'R', b'R', b'O', b'W', b'1', 0, 0, ..] | [0xff, 0xff, 0xff, 0xff, ..], _) => {
            FileFormat::ArrowIpc
        }
        ([0x93, b'N', b'U', b'M', b'P', b'Y', ..], _) | (_, "npy") => FileFormat::Npy,
        (_, "parquet") => FileFormat::Parquet,
        (_, "arrow" | "arrows" | "feather" | "ipc") => FileFormat::ArrowIpc,
        (_, "libsvm" | "svm" | "svmlight") => FileFormat::Libsvm,
        (_, "jsonl" | "ndjson") => FileFormat::JsonLines,
        _ if is_json && text.trim_ascii_start().starts_with(b"{") && has_a_whole_line(&text) => {
            FileFormat::JsonLines
        }
        _ if is_json => {
            let name = origin.name();
            return Err(Error::Data(format!(
                "{name} is JSON; {SAVE}, or with an object on each line"
            )));
        }
        _ if is_libsvm(&String::from_utf8_lossy(&text)) => FileFormat::Libsvm,
        _ => FileFormat::Csv,
    })
}

/// Whether an object that starts the text may be a row: it does not go on into a second line.
fn has_a_whole_line(start: &[u8]) -> bool {
    let start = start.trim_ascii_start();
    start
        .iter()
        .position(|&it| it == b'\n')
        .is_none_or(|end| start[..end].trim_ascii_end().ends_with(b"}"))
}

/// Tabs and times of day, as in `7<tab>10:30`, are likelier to be CSV.
fn is_libsvm(start: &str) -> bool {
    let line = start.lines().next().unwrap_or_default();
    let is_entry = |word: &str| {
        word.split_once(':').is_some_and(|(index, value)| {
            let is_time = line.contains('\t') && value.len() == 2 && !value.contains('.');
            (index == "qid" || index.parse::<u32>().is_ok())
                && !value.contains([':', ',', ';', '|'])
                && !is_time
        })
    };
    let words: Vec<_> = line.split_whitespace().collect();
    matches!(words[..], [label, entry, ..] if label.parse::<f64>().is_ok() && is_entry(entry))
}

impl fmt::Display for FileFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Csv => "CSV",
            Self::Libsvm => "LIBSVM",
            Self::Parquet => "Parquet",
            Self::ArrowIpc => "Arrow IPC",
            Self::Npy => "NPY",
            Self::JsonLines => "JSON Lines",
            Self::Xlsx => "a zip archive, such as a workbook of Excel",
        })
    }
}
