//! Opens the files that commands read, and finds the columns that arguments name.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::bail;
use clap::{Args, ValueEnum};
use tilewise::arrow_schema::Schema;
use tilewise::boost::Feature;
use tilewise::data::{BatchSource, Conventions, Csr, DateOrder, DecimalMark, ReadOptions};
use tilewise::{Model, TableFile};
use unicode_normalization::UnicodeNormalization;

use crate::console::Console;
use crate::{WrongCall, given};

/// What stands for standard input.
const STDIN: &str = "-";

#[derive(Args, Clone)]
#[command(next_help_heading = "CSV input (found from the file unless given)")]
pub struct Reading {
    /// What parts the fields: a character, or tab
    #[arg(long, value_name = "CHARACTER", value_parser = separator)]
    separator: Option<char>,
    /// The decimal mark: point or comma
    #[arg(long, value_name = "MARK")]
    decimal: Option<DecimalMark>,
    /// How to read 03/04/2025: dmy or mdy
    #[arg(long, value_name = "ORDER")]
    date_order: Option<DateOrder>,
    /// The first line names the columns
    #[arg(long)]
    header: bool,
    /// The first line is a row, and the columns are x0, x1 and so on
    #[arg(long, conflicts_with = "header")]
    no_header: bool,
    /// The lines above the table
    #[arg(long, value_name = "N")]
    skip_lines: Option<usize>,
    /// Such as windows-1252, shift_jis or utf-16le [default: utf-8, or what a byte-order mark says]
    #[arg(long, value_name = "NAME")]
    encoding: Option<String>,
    /// The sheet of an Excel workbook [default: the first]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The cells that mean a missing value, beside empty ones
    #[arg(long, value_name = "A,B", value_delimiter = ',', allow_hyphen_values = true)]
    missing: Option<Vec<String>>,
    /// What to do with rows that have only empty cells
    #[arg(long, value_name = "WHAT")]
    blank_rows: Option<KeepOrSkip>,
    /// What to do with a last row called Total [default: skip it if it holds the sums]
    #[arg(long, value_name = "WHAT")]
    totals: Option<KeepOrSkip>,
    /// Quotes enclose a field, even one that looks like several rows
    #[arg(long)]
    quotes: bool,
    /// Quotes are part of the text, and enclose nothing
    #[arg(long, conflicts_with = "quotes")]
    no_quotes: bool,
    #[arg(skip)]
    keeps_spelling: bool,
    #[arg(skip)]
    earlier: Conventions,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum KeepOrSkip {
    Keep,
    Skip,
}

fn separator(text: &str) -> Result<char, &'static str> {
    match text {
        "tab" | "\\t" => Ok('\t'),
        "comma" => Ok(','),
        "semicolon" => Ok(';'),
        "bar" | "pipe" => Ok('|'),
        "space" => Ok(' '),
        _ => text.parse().map_err(|_| "it must be one character, or tab"),
    }
}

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

impl Reading {
    /// Reads files as a model's training file was read, unless a flag says otherwise.
    pub fn like(&self, model: Option<&Model>) -> Self {
        model.map_or_else(|| self.clone(), |model| self.following(model.conventions()))
    }

    /// Reads files as an earlier one was read, unless a flag says otherwise.
    pub fn following(&self, earlier: &Conventions) -> Self {
        Self { earlier: earlier.clone(), ..self.clone() }
    }

    /// The numbers among the cells of `--missing`. A model knows them in any format, where the
    /// reader of CSV goes by spelling.
    pub fn missing_numbers(&self) -> impl Iterator<Item = f64> {
        self.missing.iter().flatten().filter_map(|cell| cell.parse().ok())
    }

    /// The model with the numbers of `--missing`, if that is given, in place of those that its
    /// training file was read with.
    pub fn telling(&self, model: Model) -> Model {
        let earlier = model.conventions().missing.clone().filter(|_| self.missing.is_some());
        let earlier = earlier.iter().flatten().filter_map(|cell| cell.parse().ok());
        self.missing_numbers()
            .fold(earlier.fold(model, Model::without_missing), Model::with_missing)
    }

    /// For a job that copies cells to `output`. CSV gets them as
    /// they are spelled, and Parquet in their types.
    pub fn copying_to(&self, output: &Path) -> Self {
        Self { keeps_spelling: !has_extension(output, "parquet"), ..self.clone() }
    }

    /// A file, a folder of parts, or standard input.
    pub fn open(&self, path: &Path, console: &Console) -> anyhow::Result<Arc<TableFile>> {
        self.open_all(&[path.into()], Sparse::default(), console)
    }

    /// One table from files and folders.
    pub fn open_all(
        &self,
        paths: &[PathBuf],
        sparse: Sparse,
        console: &Console,
    ) -> anyhow::Result<Arc<TableFile>> {
        static HAS_READ_STDIN: AtomicBool = AtomicBool::new(false);
        let options = self
            .options()
            .sparse_features(sparse.features)
            .absent_is_missing(sparse.absent_is_missing)
            .with_progress(console.watcher(""));
        let table = Arc::new(if paths.iter().any(|path| path == STDIN) {
            if paths.len() > 1 || HAS_READ_STDIN.swap(true, Relaxed) {
                bail!(WrongCall("standard input can be only one whole table".into()));
            }
            if std::io::stdin().is_terminal() {
                console.note("reading the table from the keyboard");
            }
            options.read("standard input", std::io::stdin().lock())?
        } else {
            options.open_all(paths)?
        });
        console.listen_to(&table);
        Ok(table)
    }

    fn options(&self) -> ReadOptions {
        let has_header = (self.header || self.no_header).then_some(self.header);
        let keeps_blank_rows = self.blank_rows.map(|it| it == KeepOrSkip::Keep);
        let keeps_totals = self.totals.map(|it| it == KeepOrSkip::Keep);
        let has_quotes = (self.quotes || self.no_quotes).then_some(self.quotes);
        let mut options = given(ReadOptions::new(), self.separator, ReadOptions::separator);
        options = given(options, self.decimal, ReadOptions::decimal);
        options = given(options, self.date_order, ReadOptions::date_order);
        options = given(options, has_header, ReadOptions::header);
        options = given(options, self.skip_lines, ReadOptions::skip_lines);
        options = given(options, self.encoding.as_ref(), ReadOptions::encoding);
        options = given(options, self.sheet.as_ref(), ReadOptions::sheet);
        options = given(options, self.missing.as_ref(), ReadOptions::missing);
        options = given(options, keeps_blank_rows, ReadOptions::keep_blank_rows);
        options = given(options, keeps_totals, ReadOptions::keep_totals);
        options = given(options, has_quotes, ReadOptions::quotes);
        options.keep_spelling(self.keeps_spelling).like(&self.earlier)
    }
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// A table's columns by their names without letter case, Unicode form and outer spaces.
pub struct Names<'a> {
    schema: &'a Schema,
    /// Made when it is first needed, since a sparse table may have a million columns.
    by_folded: OnceCell<HashMap<String, Vec<&'a str>>>,
}

fn folded(name: &str) -> String {
    name.trim().to_lowercase().nfc().collect()
}

impl<'a> Names<'a> {
    pub fn of(schema: &'a Schema) -> Self {
        Self { schema, by_folded: OnceCell::new() }
    }

    fn index(&self) -> HashMap<String, Vec<&'a str>> {
        let mut names = HashMap::<_, Vec<_>>::new();
        for name in self.schema.fields().iter().map(|field| field.name().as_str()) {
            names.entry(folded(name)).or_default().push(name);
        }
        names
    }

    pub fn find(&self, argument: &str) -> Option<&'a str> {
        match &self.by_folded.get_or_init(|| self.index()).get(&folded(argument))?[..] {
            [only] => Some(only),
            alike => alike.iter().copied().find(|name| *name == argument),
        }
    }
}

/// The column that is called so, or else the only one that is in another letter case.
pub fn find_column(argument: &str, file: &dyn BatchSource) -> Option<String> {
    let schema = file.schema();
    let exact = schema.column_with_name(argument).map(|_| argument);
    exact.or_else(|| Names::of(&schema).find(argument)).map(String::from)
}

/// The same, or else the argument, for the job to refuse.
pub fn column_name(argument: &str, file: &dyn BatchSource) -> String {
    find_column(argument, file).unwrap_or_else(|| argument.into())
}

/// Splits each argument at its commas, unless it is a column's name as it stands.
pub fn column_names(arguments: &[String], file: &dyn BatchSource) -> Vec<String> {
    let schema = file.schema();
    let columns = Names::of(&schema);
    let names = |argument: &String| match columns.find(argument) {
        Some(name) => vec![name.into()],
        None => {
            let names = argument.split(',').map(str::trim).filter(|name| !name.is_empty());
            names.map(|name| columns.find(name).unwrap_or(name).to_owned()).collect()
        }
    };
    arguments.iter().flat_map(names).collect()
}
