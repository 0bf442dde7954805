//! Opens the files that commands read, and finds the columns that arguments name.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use rayon::prelude::*;
use tilewise::{BatchSource, Csr, CsvFile, Feature, LibsvmFile, ParquetFile, Parts};

/// How a LIBSVM file is read.
#[derive(Clone, Copy, Default)]
pub struct Sparse {
    /// It has at least so many.
    pub features: usize,
    pub absent_is_missing: bool,
}

impl Sparse {
    pub fn for_features(features: &[Feature], absent_is_missing: bool) -> Self {
        let index = |feature: &Feature| feature.name().strip_prefix('x')?.parse::<usize>().ok();
        let last = features.iter().filter_map(index).filter(|&it| it < Csr::MAX_COLUMNS).max();
        Self { features: last.map_or(0, |last| last + 1), absent_is_missing }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Csv,
    Parquet,
    Libsvm,
}

/// By the file's name or its first bytes.
fn format_of(path: &Path) -> Format {
    // A pipe's first bytes could not be read again.
    let mut start = Vec::new();
    if path.is_file() {
        _ = File::open(path).and_then(|file| file.take(256).read_to_end(&mut start));
    }
    // A header may start with these letters, but does not go on with a control character.
    let is_parquet = matches!(start[..], [b'P', b'A', b'R', b'1', next, ..] if next < b' ' && !next.is_ascii_whitespace());
    let start = String::from_utf8_lossy(&start);
    let words: Vec<_> = start.lines().next().unwrap_or_default().split_whitespace().collect();
    let is_entry = |word: &str| {
        word.split_once(':').is_some_and(|it| it.0 == "qid" || it.0.parse::<u32>().is_ok())
    };
    let is_libsvm =
        matches!(words[..], [label, entry, ..] if label.parse::<f64>().is_ok() && is_entry(entry));
    let unzipped = if has_extension(path, "gz") { path.with_extension("") } else { path.into() };
    if is_parquet || has_extension(path, "parquet") {
        Format::Parquet
    } else if is_libsvm
        || ["libsvm", "svm", "svmlight"].iter().any(|it| has_extension(&unzipped, it))
    {
        Format::Libsvm
    } else {
        Format::Csv
    }
}

/// The files themselves, and those in folders by name. Markers such as `_SUCCESS` are left out.
pub fn files(paths: &[impl AsRef<Path>]) -> anyhow::Result<Vec<PathBuf>> {
    let mut all = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        if !path.is_dir() {
            all.push(path.into());
            continue;
        }
        let entries = path.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let mut entries = entries.with_context(|| path.display().to_string())?;
        entries.retain(|entry| !entry.file_name().to_string_lossy().starts_with(['.', '_']));
        ensure!(!entries.is_empty(), "the folder {} holds no table", path.display());
        let mut inner: Vec<_> = entries.iter().map(|entry| entry.path()).collect();
        inner.sort();
        if let Some(folder) = inner.iter().find(|it| it.is_dir()) {
            anyhow::bail!(
                "{} is a folder in a folder; name the files or the inner folders",
                folder.display()
            );
        }
        all.extend(inner);
    }
    Ok(all)
}

pub fn is_libsvm(paths: &[PathBuf]) -> bool {
    files(paths).is_ok_and(|files| files.iter().all(|file| format_of(file) == Format::Libsvm))
}

/// A file, or a folder of parts.
pub fn open(path: &Path) -> anyhow::Result<Box<dyn BatchSource>> {
    open_all(&[path], Sparse::default())
}

/// One table from files and folders.
pub fn open_all(
    paths: &[impl AsRef<Path>],
    sparse: Sparse,
) -> anyhow::Result<Box<dyn BatchSource>> {
    type Part = Box<dyn BatchSource + Send>;
    let files = files(paths)?;
    let mut parts: Vec<Part> = if files.iter().all(|file| format_of(file) == Format::Libsvm) {
        let parts = files.par_iter().map(LibsvmFile::open).collect::<Result<Vec<_>, _>>()?;
        let features = parts.iter().map(LibsvmFile::features).fold(sparse.features, usize::max);
        let parts = parts.into_iter().map(|part| part.with_features(features));
        parts
            .map(|it| {
                Box::new(if sparse.absent_is_missing { it.absent_is_missing() } else { it }) as Part
            })
            .collect()
    } else {
        let open = |file: &PathBuf| match format_of(file) {
            Format::Parquet => ParquetFile::open(file).map(|it| Box::new(it) as Part),
            _ => CsvFile::open(file).map(|it| Box::new(it) as Part),
        };
        files.par_iter().map(open).collect::<Vec<_>>().into_iter().collect::<Result<_, _>>()?
    };
    Ok(if parts.len() == 1 { parts.remove(0) } else { Box::new(Parts::new(parts)?) })
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// Splits each argument at its commas, unless it is a column's name as it stands.
pub fn column_names<'a>(arguments: &'a [String], file: &dyn BatchSource) -> Vec<&'a str> {
    let schema = file.schema();
    let names = |argument: &'a String| match schema.field_with_name(argument) {
        Ok(_) => vec![argument.as_str()],
        Err(_) => argument.split(',').map(str::trim).filter(|name| !name.is_empty()).collect(),
    };
    arguments.iter().flat_map(names).collect()
}
