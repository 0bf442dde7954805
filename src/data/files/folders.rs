//! The files of a folder, and the columns that folders such as `city=Nice` stand for.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{ArrayRef, BooleanArray, Date32Array, Float64Array, Int64Array, StringArray};
use chrono::NaiveDate;
use percent_encoding::percent_decode;

use crate::{Error, Result};

/// What Hive, Spark and Arrow write for a missing key.
const MISSING_KEY: &str = "__HIVE_DEFAULT_PARTITION__";

/// The files that some paths stand for.
pub(super) struct Listing {
    pub files: Vec<PathBuf>,
    /// The keys of the folders that were named or searched.
    folder_keys: BTreeSet<String>,
}

/// A column that the paths hold, with one value for each file.
pub(super) struct KeyColumn {
    pub name: String,
    pub values: ArrayRef,
    /// The same values as the paths spell them.
    pub texts: ArrayRef,
}

/// The key and the value of a folder that is called `key=value`.
fn key_of(folder: &Path) -> Option<(String, String)> {
    let (key, value) = folder.file_name()?.to_str()?.split_once('=')?;
    let decoded = |text: &str| {
        percent_decode(text.as_bytes()).decode_utf8().map_or_else(|_| text.into(), String::from)
    };
    (!key.is_empty()).then(|| (decoded(key), decoded(value)))
}

/// The path itself; or if there is no such file and it is a pattern, all that match, in the order of their names.
fn matches(path: &Path) -> Result<Vec<PathBuf>> {
    let pattern = path.to_str().filter(|it| it.contains(['*', '?', '[']) && !path.exists());
    let options =
        glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let Some(found) = pattern.and_then(|it| glob::glob_with(it, options).ok()) else {
        return Ok(vec![path.into()]);
    };
    let found =
        found.map(|it| it.map_err(|error| Error::io(error.path().to_owned())(error.into())));
    match found.collect::<Result<Vec<_>>>()? {
        found if found.is_empty() => Err(Error::io(path)(std::io::Error::new(
            std::io::ErrorKind::NotFound,
            "no file matches",
        ))),
        found => Ok(found),
    }
}

impl Listing {
    pub fn of(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let mut listing = Self { files: Vec::new(), folder_keys: BTreeSet::new() };
        let paths: Vec<_> =
            paths.into_iter().map(|it| matches(it.as_ref())).collect::<Result<_>>()?;
        for path in paths.iter().flatten() {
            let before = listing.files.len();
            if !path.is_dir() {
                listing.files.push(path.into());
                continue;
            }
            listing.folder_keys.extend(path.ancestors().map_while(key_of).map(|it| it.0));
            listing.search(path)?;
            if listing.files.len() == before {
                return Err(Error::Data(format!("the folder {} holds no table", path.display())));
            }
        }
        Ok(listing)
    }

    fn search(&mut self, folder: &Path) -> Result<()> {
        let entries = folder.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>);
        let entries = entries.map_err(Error::io(folder))?;
        let mut names: Vec<_> = entries.iter().map(|entry| entry.file_name()).collect();
        names.sort();
        for name in names {
            let path = folder.join(&name);
            let (is_folder, shown) = (path.is_dir(), path.display());
            match (name.as_encoded_bytes().first(), key_of(&path).filter(|_| is_folder)) {
                (Some(b'.'), _) | (Some(b'_'), None) => {}
                (_, Some((key, _))) => {
                    // This also ends the search where a link leads back to a folder above.
                    if folder.ancestors().map_while(key_of).any(|above| above.0 == key) {
                        return Err(Error::Data(format!("{shown} has the key {key:?} twice")));
                    }
                    self.folder_keys.insert(key);
                    self.search(&path)?;
                }
                _ if is_folder => {
                    return Err(Error::Data(format!(
                        "{shown} is a folder in a folder, and its name is not of the form \
                         key=value; name the files or the inner folders"
                    )));
                }
                _ => self.files.push(path),
            }
        }
        Ok(())
    }

    /// The keys of the table's folders, outermost first. A key further up a path is a column only if
    /// it tells the files apart, since a folder such as `run=3` may just be where they are kept.
    pub fn key_columns(&self) -> Vec<KeyColumn> {
        let keys_of = |file: &PathBuf| Vec::from_iter(file.ancestors().skip(1).filter_map(key_of));
        let keys: Vec<_> = self.files.iter().map(keys_of).collect();
        let mut seen = BTreeSet::new();
        let names = keys.iter().flat_map(|it| it.iter().rev()).map(|it| &it.0);
        let column = |name: &String| {
            let values = keys.iter().map(|all| Some(&*all.iter().find(|it| it.0 == *name)?.1));
            let values: Vec<_> = values.collect();
            let differ = values.iter().any(|it| *it != values[0]);
            (differ || self.folder_keys.contains(name)).then(|| KeyColumn::new(name, &values))
        };
        names.filter(|name| seen.insert(*name)).filter_map(column).collect()
    }
}

impl KeyColumn {
    /// The column has a type if every value would be written in it as the path spells it.
    fn new(name: &str, values: &[Option<&str>]) -> Self {
        let is_given = |text: &&str| !text.is_empty() && *text != MISSING_KEY;
        let texts: Vec<_> = values.iter().map(|it| it.filter(is_given)).collect();
        let day = |it: Option<NaiveDate>| it.map(|date| date.to_epoch_days());
        let typed = (parse_all::<i64>(&texts).map(|it| Arc::new(Int64Array::from(it)) as ArrayRef))
            .or_else(|| Some(Arc::new(Float64Array::from(parse_all::<f64>(&texts)?))))
            .or_else(|| Some(Arc::new(BooleanArray::from(parse_all::<bool>(&texts)?))))
            .or_else(|| {
                Some(Arc::new(Date32Array::from_iter(parse_all(&texts)?.into_iter().map(day))))
            });
        let is_missing = |file: usize| typed.as_ref().is_some_and(|it| it.is_null(file));
        let texts = texts.iter().enumerate().map(|(file, it)| it.filter(|_| !is_missing(file)));
        let texts: ArrayRef = Arc::new(StringArray::from_iter(texts));
        Self { name: name.into(), values: typed.unwrap_or_else(|| texts.clone()), texts }
    }
}

/// DuckDB has written `NULL` for a missing key, which among values of a type can be nothing else.
fn parse_all<T>(texts: &[Option<&str>]) -> Option<Vec<Option<T>>>
where
    T: std::str::FromStr + std::fmt::Debug,
{
    let parse = |text: &Option<&str>| match *text {
        None | Some("NULL") => Some(None),
        Some(text) => text.parse().ok().filter(|it: &T| format!("{it:?}") == text).map(Some),
    };
    texts.iter().map(parse).collect()
}
