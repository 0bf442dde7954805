//! CSV files as a [`BatchSource`].

mod builder;
mod cell;
mod profile;
mod records;

use std::path::Path;
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema, SchemaRef};

use super::{BatchSource, Batches, ColumnKind};
use crate::{Error, Result, text};
use builder::{Builder, Reading};
use profile::Profile;
use records::{Input, Records};

/// A batch has about this many cells.
const BATCH_CELLS: usize = 1 << 21;

/// A CSV file with a header line, which jobs read in batches.
///
/// The separator may be a comma, semicolon, tab or bar, and the file may be gzipped. A column is
/// numeric if at least four in five of its filled cells are numbers; the other cells are then an
/// error, unless the column is named as categorical. Columns with no name are left out.
///
/// Group-by and join read a column as `Int64` or `Float64` only if all its filled cells are plain
/// numbers of that type. Any other column is text, so that `007` and a 30-digit id stay as they are.
///
/// ```
/// use tilewise::{CsvFile, Dataset};
///
/// let file = CsvFile::open("examples/data/penguins.csv")?;
/// let data = Dataset::builder(&file).target("species").ignore(["year"]).build()?;
/// assert_eq!((data.rows(), data.features().len()), (344, 6));
/// # Ok::<(), tilewise::Error>(())
/// ```
#[derive(Debug)]
pub struct CsvFile {
    input: Input,
    columns: Vec<Profile>,
    rows: u64,
}

impl CsvFile {
    /// Reads the whole file once, to find each column's type.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let input = Input::open(path.as_ref())?;
        let mut records = input.records()?;
        let Some(header) = records.next()? else {
            return Err(Error::Data(format!("{} is empty", input.name())));
        };
        if header.len() == 1 {
            input.refuse_blank_lines()?;
        }
        let named = header.iter().map(str::trim).enumerate().filter(|(_, name)| !name.is_empty());
        let mut columns: Vec<_> = named.map(|(field, name)| Profile::new(field, name)).collect();
        let mut rows = 0;
        while let Some(record) = records.next()? {
            columns.iter_mut().for_each(|column| column.add(record[column.field].trim()));
            rows += 1;
        }
        drop(records);
        Ok(Self { input, columns, rows })
    }

    /// The records after the header.
    fn body(&self) -> Result<Records<'_>> {
        let mut records = self.input.records()?;
        let fields = records.next()?.map_or(0, csv::StringRecord::len);
        if self.columns.last().is_some_and(|column| column.field >= fields) {
            return Err(Error::Data(format!("{} changed while it was being read", self.name())));
        }
        Ok(records)
    }

    fn read(&self, mut wanted: Vec<Option<Reading>>) -> Result<Batches<'_>> {
        let mut records = self.body()?;
        wanted.resize(self.columns.len(), None);
        Ok(Box::new(std::iter::from_fn(move || self.read_batch(&mut records, &wanted).transpose())))
    }

    fn read_batch(
        &self,
        records: &mut Records<'_>,
        wanted: &[Option<Reading>],
    ) -> Result<Option<RecordBatch>> {
        let mut builders: Vec<_> = wanted.iter().map(|&kind| Builder::new(kind)).collect();
        let mut rows = 0;
        while rows * builders.len().max(1) < BATCH_CELLS {
            let Some(record) = records.next()? else { break };
            for (builder, column) in builders.iter_mut().zip(&self.columns) {
                if let Err(problem) = builder.append(record[column.field].trim(), &column.name) {
                    return Err(Error::Data(format!("{}: {problem}", records.locate())));
                }
            }
            rows += 1;
        }
        if rows == 0 {
            return Ok(None);
        }
        let arrays = self
            .columns
            .iter()
            .zip(builders)
            .map(|(column, builder)| (&column.name, builder.finish(rows), true));
        let batch = RecordBatch::try_from_iter_with_nullable(arrays);
        batch.map(Some).map_err(|error| Error::Data(format!("{}: {error}", self.name())))
    }
}

impl BatchSource for CsvFile {
    fn name(&self) -> String {
        self.input.name()
    }

    fn schema(&self) -> SchemaRef {
        let field = |column: &Profile| {
            Field::new(
                &column.name,
                if column.is_numeric() { DataType::Float64 } else { DataType::LargeUtf8 },
                true,
            )
        };
        Arc::new(Schema::new(self.columns.iter().map(field).collect::<Vec<_>>()))
    }

    fn rows(&self) -> u64 {
        self.rows
    }

    fn batches(&self, wanted: &[Option<ColumnKind>]) -> Result<Batches<'_>> {
        let reading =
            |kind| if kind == ColumnKind::Text { Reading::Texts } else { Reading::Numbers };
        self.read(wanted.iter().map(|kind| kind.map(reading)).collect())
    }

    fn exact_batches(&self, wanted: &[bool]) -> Result<Batches<'_>> {
        let columns = self.columns.iter().zip(wanted);
        self.read(columns.map(|(column, wanted)| wanted.then(|| column.exact_reading())).collect())
    }

    fn few_values(&self, column: &str) -> Result<Option<Vec<String>>> {
        let values = self
            .columns
            .iter()
            .find(|profile| profile.name == column)
            .and_then(Profile::few_values);
        Ok(values.map(|values| values.into_iter().map(Into::into).collect()))
    }

    fn parses_text(&self) -> bool {
        true
    }

    fn locate(&self, row: u64) -> String {
        let find = || {
            let mut records = self.body()?;
            (0..=row).try_for_each(|_| records.next().map(drop))?;
            Ok(records.locate())
        };
        find()
            .unwrap_or_else(|_: Error| format!("{}, record {}", self.name(), text::count(row + 1)))
    }
}
