//! Tables in files. `docs/files.md` has the formats and their rules.

mod assembly;
#[cfg(feature = "files")]
mod columnar;
mod csv;
mod decoding;
mod folders;
mod format;
#[cfg(feature = "files")]
mod ipc;
#[cfg(feature = "files")]
mod json_lines;
mod libsvm;
#[cfg(feature = "files")]
mod npy;
mod options;
mod origin;
#[cfg(feature = "files")]
mod parquet;
mod reshaped;
mod stored;
#[cfg(feature = "files")]
mod workbook;
mod writer;

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

pub use format::FileFormat;
pub use options::ReadOptions;
pub use writer::CsvWriter;

use self::csv::CsvFile;
use crate::data::BatchSource;
use crate::progress::Monitor;
use crate::{Error, Result, Rows, Stage};
use assembly::Opened;
use folders::{KeyColumn, Listing};
use libsvm::LibsvmFile;
use origin::FileBytes;
use stored::Gauge;

const MAX_COLUMNS: usize = 1 << 18;
const MAX_RECORD_BYTES: usize = 64 << 20;

type Part = Box<dyn BatchSource + Send>;

/// A table in a CSV, Parquet, Arrow IPC, JSON Lines, xlsx, NPY or LIBSVM file, or in several.
///
/// Jobs take a reference to it, and read the columns that they need in batches. It dereferences
/// to a [`BatchSource`], whose [`notes`](BatchSource::notes) say what was guessed.
///
/// ```
/// use tilewise::{Dataset, TableFile};
///
/// let file = TableFile::open("examples/data/penguins.csv")?;
/// let data = Dataset::builder(&file).target("species").ignore(["year"]).build()?;
/// assert_eq!((data.rows(), data.features().len()), (344, 6));
/// # Ok::<(), tilewise::Error>(())
/// ```
pub struct TableFile {
    source: Part,
    format: FileFormat,
}

impl TableFile {
    /// Opens a file or a folder, and finds its form from its content. [`ReadOptions`] can state it.
    ///
    /// A text file is read once here, since a column's type holds for all of it.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        ReadOptions::new().open(path)
    }

    /// The files that `paths` stand for. A folder stands for the files in it and in its folders with
    /// names like `city=Nice`, in the order of their names. Files whose names start with a dot or an
    /// underscore, such as `_SUCCESS`, are left out. A path that does not exist may be a pattern, such
    /// as `sales/**/*.parquet`.
    pub fn list(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Vec<PathBuf>> {
        Ok(Listing::of(paths)?.files)
    }

    /// That of its files.
    pub fn format(&self) -> FileFormat {
        self.format
    }
}

impl ReadOptions {
    /// Opens a file, or the files in a folder as [`Parts`](crate::data::Parts) of one table.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<TableFile> {
        self.open_all([path])
    }

    /// Opens files and folders as [`Parts`](crate::data::Parts) of one table. The keys of folders
    /// with names like `city=Nice` are its last columns.
    pub fn open_all(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<TableFile> {
        self.check()?;
        let listing = Listing::of(paths)?;
        let origins = listing.files.iter().map(|it| FileBytes::at(it));
        self.table(origins.collect::<Result<_>>()?, &listing.key_columns())
    }

    /// Takes a table from what can be read only once, such as standard input. `name` is for messages.
    ///
    /// The bytes are kept in a temporary file, or in memory if they are few or this is a browser.
    pub fn read(&self, name: &str, bytes: impl Read) -> Result<TableFile> {
        self.check()?;
        self.table(vec![FileBytes::kept(name, bytes)?], &[])
    }

    fn table(&self, origins: Vec<FileBytes>, keys: &[KeyColumn]) -> Result<TableFile> {
        let formats = origins.iter().map(|it| format::of(it, self.encoding.as_deref()));
        let formats: Vec<_> = formats.collect::<Result<_>>()?;
        if let Some(odd) = formats.iter().position(|&it| it != formats[0]) {
            let [a, b] = [0, odd].map(|it| format!("{} is {}", origins[it].name(), formats[it]));
            return Err(Error::Data(format!(
                "a table's parts must have one format, but {a} and {b}"
            )));
        }
        let files = match formats.first() {
            Some(FileFormat::Csv) => text_files(self.scan(origins, CsvFile::open)?),
            #[cfg(feature = "files")]
            Some(FileFormat::Xlsx) => text_files(self.scan(origins, open_workbook)?),
            #[cfg(feature = "files")]
            Some(FileFormat::JsonLines) => self.scan(origins, |origin, options, watch| {
                binary(
                    json_lines::as_arrow(&origin, options.encoding.as_deref(), watch)?,
                    FileFormat::ArrowIpc,
                )
            })?,
            Some(FileFormat::Libsvm) => {
                let mut parts = self.scan(origins, LibsvmFile::open)?;
                let features = parts.iter().map(|it| it.features).max().unwrap_or(0);
                parts.iter_mut().for_each(|it| it.features = features);
                parts
                    .into_iter()
                    .map(|it| Opened { table: Box::new(it), index: Vec::new() })
                    .collect()
            }
            _ => origins.into_iter().map(|it| binary(it, formats[0])).collect::<Result<_>>()?,
        };
        let source = assembly::table(files, keys)?;
        Ok(TableFile { source, format: formats[0] })
    }

    /// Opens text files one after another, since each takes all threads.
    fn scan<T>(
        &self,
        origins: Vec<FileBytes>,
        open: fn(FileBytes, &Self, &mut Watch) -> Result<T>,
    ) -> Result<Vec<T>> {
        let bytes = origins.iter().map(FileBytes::stored_bytes).sum();
        let mut watch = Watch {
            monitor: Monitor::start(self.progress.as_ref(), Stage::Scanning, bytes)?,
            told: 0,
        };
        let open = |origin| {
            watch.told = 0;
            open(origin, self, &mut watch)
        };
        origins.into_iter().map(open).collect()
    }
}

fn text_files(mut parts: Vec<CsvFile>) -> Vec<Opened> {
    CsvFile::agree(&mut parts);
    parts.into_iter().map(|it| Opened { index: it.unnamed_index(), table: Box::new(it) }).collect()
}

#[cfg(feature = "files")]
fn open_workbook(origin: FileBytes, options: &ReadOptions, watch: &mut Watch) -> Result<CsvFile> {
    let (text, note) = workbook::as_csv(&origin.seekable()?, options.sheet.as_deref(), watch)?;
    let options = options
        .clone()
        .separator(',')
        .quotes(true)
        .encoding("utf-8")
        .decimal(crate::data::DecimalMark::Point);
    // The bar counts the workbook's own bytes.
    let mut file = CsvFile::open(
        text,
        &options,
        &mut Watch { monitor: Monitor::start(None, Stage::Scanning, 0)?, told: 0 },
    )?;
    file.file_notes.extend(note);
    Ok(file)
}

#[cfg(feature = "files")]
fn binary(origin: FileBytes, format: FileFormat) -> Result<Opened> {
    let file = columnar::Binary::new(origin, format)?;
    Ok(match format {
        FileFormat::Parquet => {
            let file = parquet::ParquetFile::open(file)?;
            Opened { index: file.shown.unnamed_index(), table: Box::new(file) }
        }
        FileFormat::Npy => Opened { table: Box::new(npy::NpyFile::open(file)?), index: Vec::new() },
        _ => {
            let file = ipc::IpcFile::open(file)?;
            Opened { index: file.shown.unnamed_index(), table: Box::new(file) }
        }
    })
}

#[cfg(not(feature = "files"))]
fn binary(origin: FileBytes, format: FileFormat) -> Result<Opened> {
    let name = origin.name();
    Err(Error::Data(format!("{name} is {format}, and this build reads only CSV and LIBSVM")))
}

fn too_long() -> String {
    format!("a record is longer than the limit of {} MiB", MAX_RECORD_BYTES >> 20)
}

/// Reports the first reading of text files, in their bytes as they are stored.
struct Watch {
    monitor: Monitor,
    /// What has been reported of the current file.
    told: u64,
}

impl Watch {
    fn advance(&mut self, gauge: &Gauge) -> Result<()> {
        let more = gauge.bytes().saturating_sub(self.told);
        self.told += more;
        self.monitor.advance(more, None)
    }
}

impl std::ops::Deref for TableFile {
    type Target = dyn BatchSource;

    fn deref(&self) -> &Self::Target {
        &*self.source
    }
}

impl<'a> From<&'a TableFile> for Rows<'a> {
    fn from(file: &'a TableFile) -> Self {
        (&**file as &dyn BatchSource).into()
    }
}

impl fmt::Debug for TableFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TableFile({}, {}, {} rows)", self.name(), self.format, self.rows())
    }
}
