//! Tables in files. `docs/files.md` has the formats and their rules.

#[cfg(feature = "files")]
mod columnar;
mod csv;
mod format;
#[cfg(feature = "files")]
mod ipc;
mod libsvm;
#[cfg(feature = "files")]
mod npy;
mod options;
mod origin;
#[cfg(feature = "files")]
mod parquet;
mod stored;
mod writer;

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

pub use format::FileFormat;
pub use options::ReadOptions;
pub use writer::CsvWriter;

use self::csv::CsvFile;
use crate::data::{BatchSource, Parts};
use crate::progress::Monitor;
use crate::{Error, Result, Rows, Stage};
use libsvm::LibsvmFile;
use origin::Origin;
use stored::Gauge;

const MAX_COLUMNS: usize = 1 << 18;
const MAX_RECORD_BYTES: usize = 64 << 20;

type Part = Box<dyn BatchSource + Send>;

/// A table in a CSV, Parquet, Arrow IPC, NPY or LIBSVM file, or in several.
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

    /// The files that `paths` stand for. A folder stands for the files in it, in the order of their
    /// names, without those that start with a dot or an underscore, such as `_SUCCESS`.
    pub fn list(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Vec<PathBuf>> {
        let mut all = Vec::new();
        for path in paths {
            match path.as_ref() {
                folder if folder.is_dir() => all.extend(files_in(folder)?),
                file => all.push(file.into()),
            }
        }
        Ok(all)
    }

    /// That of its files.
    pub fn format(&self) -> FileFormat {
        self.format
    }
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let entries = folder.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.map_err(Error::io(folder))?;
    entries.retain(|entry| !entry.file_name().to_string_lossy().starts_with(['.', '_']));
    let mut files: Vec<_> = entries.iter().map(|entry| entry.path()).collect();
    files.sort();
    match files.iter().find(|it| it.is_dir()) {
        Some(inner) => Err(Error::Data(format!(
            "{} is a folder in a folder; name the files or the inner folders",
            inner.display()
        ))),
        None if files.is_empty() => {
            Err(Error::Data(format!("the folder {} holds no table", folder.display())))
        }
        None => Ok(files),
    }
}

impl ReadOptions {
    /// Opens a file, or the files in a folder as [`Parts`] of one table.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<TableFile> {
        self.open_all([path])
    }

    /// Opens files and folders as [`Parts`] of one table.
    pub fn open_all(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<TableFile> {
        self.check()?;
        self.table(TableFile::list(paths)?.iter().map(|it| Origin::at(it)).collect::<Result<_>>()?)
    }

    /// Takes a table from what can be read only once, such as standard input. `name` is for messages.
    ///
    /// The bytes are kept in a temporary file, or in memory if they are few or this is a browser.
    pub fn read(&self, name: &str, bytes: impl Read) -> Result<TableFile> {
        self.check()?;
        self.table(vec![Origin::kept(name, bytes)?])
    }

    fn table(&self, origins: Vec<Origin>) -> Result<TableFile> {
        let formats: Vec<_> = origins.iter().map(format::of).collect::<Result<_>>()?;
        if let Some(odd) = formats.iter().position(|&it| it != formats[0]) {
            let [a, b] = [0, odd].map(|it| format!("{} is {}", origins[it].name(), formats[it]));
            return Err(Error::Data(format!(
                "a table's parts must have one format, but {a} and {b}"
            )));
        }
        fn boxed(parts: Vec<impl BatchSource + Send + 'static>) -> Vec<Part> {
            parts.into_iter().map(|part| Box::new(part) as Part).collect()
        }
        let mut parts = match formats.first() {
            Some(FileFormat::Csv) => {
                let mut parts = self.scan(origins, CsvFile::open)?;
                CsvFile::agree(&mut parts);
                boxed(parts)
            }
            Some(FileFormat::Libsvm) => {
                let mut parts = self.scan(origins, LibsvmFile::open)?;
                let features = parts.iter().map(|it| it.features).max().unwrap_or(0);
                parts.iter_mut().for_each(|it| it.features = features);
                boxed(parts)
            }
            _ => origins.into_iter().map(|it| binary(it, formats[0])).collect::<Result<_>>()?,
        };
        let source = if parts.len() == 1 { parts.remove(0) } else { Box::new(Parts::new(parts)?) };
        Ok(TableFile { source, format: formats[0] })
    }

    /// Opens text files one after another, since each takes all threads.
    fn scan<T>(
        &self,
        origins: Vec<Origin>,
        open: fn(Origin, &Self, &mut Watch) -> Result<T>,
    ) -> Result<Vec<T>> {
        let bytes = origins.iter().map(Origin::stored_bytes).sum();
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

#[cfg(feature = "files")]
fn binary(origin: Origin, format: FileFormat) -> Result<Part> {
    let file = columnar::Binary::new(origin, format)?;
    Ok(match format {
        FileFormat::Parquet => Box::new(parquet::ParquetFile::open(file)?),
        FileFormat::Npy => Box::new(npy::NpyFile::open(file)?),
        _ => Box::new(ipc::IpcFile::open(file)?),
    })
}

#[cfg(not(feature = "files"))]
fn binary(origin: Origin, format: FileFormat) -> Result<Part> {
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
