//! Opens the files that commands read, and finds the columns that arguments name.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use tilewise::{BatchSource, CsvFile, ParquetFile};

/// A Parquet file, by its name or its first bytes, or else a CSV file.
pub fn open(path: &Path) -> tilewise::Result<Box<dyn BatchSource>> {
    // A pipe's first bytes could not be read again.
    let mut start = [0; 5];
    let has_magic = path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        && start.starts_with(b"PAR1")
        // A header may start with these letters, but does not go on with a control character.
        && start[4] < b' '
        && !start[4].is_ascii_whitespace();
    Ok(match has_magic || has_extension(path, "parquet") {
        true => Box::new(ParquetFile::open(path)?),
        false => Box::new(CsvFile::open(path)?),
    })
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
