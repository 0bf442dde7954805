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

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};

pub use format::FileFormat;
pub use options::{DateOrder, DecimalMark, ReadOptions};

use crate::progress::Monitor;
use crate::{BatchSource, Error, Parts, Result, Rows, Stage};
use csv::CsvFile;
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

    /// That of its first file.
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
        let is_text = |format| matches!(format, FileFormat::Csv | FileFormat::Libsvm);
        let texts = origins.iter().zip(&formats).filter(|it| is_text(*it.1));
        let mut watch = Watch::start(self, texts.map(|it| it.0.stored_bytes()).sum())?;
        let (mut parts, mut sparse) = (Vec::<Part>::new(), Vec::new());
        for (origin, &format) in origins.into_iter().zip(&formats) {
            if (format == FileFormat::Libsvm) != (formats[0] == FileFormat::Libsvm) {
                let problem = "cannot be a part of this table, since only some parts are LIBSVM";
                return Err(Error::Data(format!("{} {problem}", origin.name())));
            }
            match format {
                FileFormat::Csv => parts.push(Box::new(CsvFile::open(origin, self, &mut watch)?)),
                FileFormat::Libsvm => sparse.push(LibsvmFile::open(origin, self, &mut watch)?),
                _ => parts.push(binary(origin, format)?),
            }
            watch.end_file();
        }
        let features = sparse.iter().map(|it| it.features).max().unwrap_or(0);
        for mut part in sparse {
            part.features = features;
            parts.push(Box::new(part));
        }
        let source = if parts.len() == 1 { parts.remove(0) } else { Box::new(Parts::new(parts)?) };
        Ok(TableFile { source, format: formats[0] })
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
    monitor: Option<Monitor>,
    /// What has been reported of the current file.
    told: u64,
}

impl Watch {
    fn start(options: &ReadOptions, bytes: u64) -> Result<Self> {
        let start = || Monitor::start(options.progress.as_ref(), Stage::Scanning, bytes);
        Ok(Self { monitor: (bytes > 0).then(start).transpose()?, told: 0 })
    }

    fn advance(&mut self, gauge: &Gauge) -> Result<()> {
        let more = gauge.bytes().saturating_sub(self.told);
        self.told += more;
        self.monitor.as_mut().map_or(Ok(()), |monitor| monitor.advance(more, None))
    }

    fn end_file(&mut self) {
        self.told = 0;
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
