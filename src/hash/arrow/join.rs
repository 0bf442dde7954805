//! A join of two tables.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{ArrayRef, LargeBinaryArray, LargeStringArray, RecordBatch, new_null_array};
use arrow_schema::{DataType, SchemaRef};
use rayon::prelude::*;

use super::cells::{Column, logical_type};
use super::output::{self, Picks, arrow_error};
use super::{find_keys, key_types, keys, unique};
use crate::data::Whole;
use crate::hash::JoinKind;
use crate::hash::matches::Matches;
use crate::{Device, Error, Result, Rows};

/// Joins two tables on equal keys. It is fastest with the smaller table on the right.
///
/// Keys are those of a [`GroupBy`](crate::GroupBy), except that null matches nothing. A key's two
/// columns must have one type, though text may be stored in any way, and either may be a dictionary.
/// Where one table is a text file, integers also match floats, other integers and text, and dates
/// match timestamps.
///
/// ```
/// use tilewise::hash::JoinKind;
/// use tilewise::{TableFile, Device, GroupBy, Join};
///
/// let (device, penguins) = (Device::auto()?, TableFile::open("examples/data/penguins.csv")?);
/// let counts = GroupBy::new(["island"]).value_counts(&device, &penguins)?;
/// let joined = Join::on(["island"]).kind(JoinKind::Left).run(&device, &penguins, &counts)?;
/// assert_eq!(joined.len(), 344);
/// for batch in joined.batches(100) {
///     assert!(batch?.column_by_name("count").is_some());
/// }
/// # Ok::<(), tilewise::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Join {
    keys: Vec<String>,
    right_keys: Option<Vec<String>>,
    kind: JoinKind,
}

impl Join {
    /// An inner join on the columns with these names.
    pub fn on(keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { keys: unique(keys), right_keys: None, kind: JoinKind::Inner }
    }

    /// The names that the keys have in the right table, if they differ.
    pub fn right_on(self, keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { right_keys: Some(keys.into_iter().map(Into::into).collect()), ..self }
    }

    /// Which rows the join gives.
    pub fn kind(self, kind: JoinKind) -> Self {
        Self { kind, ..self }
    }

    /// Finds and counts the matches.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn run<'l, 'r>(
        &self,
        device: &Device,
        left: impl Into<Rows<'l>>,
        right: impl Into<Rows<'r>>,
    ) -> Result<Joined> {
        crate::device::block_on(self.run_async(device, left, right))
    }

    /// The async twin of [`Self::run`].
    pub async fn run_async<'l, 'r>(
        &self,
        device: &Device,
        left: impl Into<Rows<'l>>,
        right: impl Into<Rows<'r>>,
    ) -> Result<Joined> {
        let (left, right) = (Rows::reborrow(left.into()), Rows::reborrow(right.into()));
        let right_names = self.right_keys.as_ref().unwrap_or(&self.keys);
        let (wanted, given) = (self.keys.len(), right_names.len());
        Error::require(wanted == given, "the number of right keys", wanted, given)?;
        let keys =
            [find_keys(&left.columns(), &self.keys)?, find_keys(&right.columns(), right_names)?];
        let others = |rows: Rows<'_>, keys: &[usize]| {
            (0..rows.columns().len()).filter(|column| !keys.contains(column)).collect::<Vec<_>>()
        };
        let filters = matches!(self.kind, JoinKind::Semi | JoinKind::Anti);
        let others =
            [others(left, &keys[0]), if filters { Vec::new() } else { others(right, &keys[1]) }];
        let read = |rows, side: usize| {
            Whole::read(device, rows, &[&keys[side][..], &others[side]].concat())
        };
        let mut tables = [read(left, 0)?, read(right, 1)?];
        for pair in keys[0].iter().zip(&keys[1]) {
            key_types::reconcile(device, [left, right], &mut tables, [*pair.0, *pair.1])?;
        }

        let columns = |side: usize| {
            keys[side]
                .iter()
                .map(|&key| Column::new(&tables[side], key))
                .collect::<Result<Vec<_>>>()
        };
        let (left, right) = (columns(0)?, columns(1)?);
        let matches =
            Matches::find(device, keys::pack([&left, &right], device.threads())?, false, self.kind)
                .await?;

        let both_sides = matches!(self.kind, JoinKind::Right | JoinKind::Full);
        let mut sources = Vec::new();
        for (name, (left, right)) in self.keys.iter().zip(left.iter().zip(&right)) {
            sources.push(match both_sides {
                true => (name.clone(), Source::Either, in_one_type([left, right])?),
                false => (name.clone(), Source::Left, left.table.arrays(left.number).into()),
            });
        }
        for ((table, others), source) in
            tables.iter().zip(others).zip([Source::Left, Source::Right])
        {
            sources.extend(
                others
                    .into_iter()
                    .map(|it| (table.columns.name(it).into(), source, table.arrays(it).into())),
            );
        }
        let fields =
            sources.iter().map(|(name, _, arrays)| (name.clone(), arrays[0].data_type().clone()));
        let schema = output::schema(fields, "_right");
        let columns = sources.into_iter().map(|(_, source, arrays)| (source, arrays)).collect();
        Ok(Joined { matches, tables, columns, schema })
    }
}

/// The arrays of a key in both tables, in a type that holds them all.
fn in_one_type(columns: [&Column<'_>; 2]) -> Result<Vec<ArrayRef>> {
    let types = columns.map(|column| column.table.data_type(column.number));
    let typed = columns.iter().position(|column| column.has_values()).unwrap_or(0);
    // Two dictionaries may have more values than their index type can number.
    let as_it_is = types[0] == types[1] && !matches!(types[0], DataType::Dictionary(..));
    let common = if as_it_is { types[0].clone() } else { logical_type(types[typed]) };
    let mut arrays = Vec::new();
    for column in columns {
        for (array, cells) in column.table.arrays(column.number).iter().zip(&column.arrays) {
            let bytes = || LargeBinaryArray::from_iter((0..cells.len).map(|row| cells.get(row)));
            arrays.push(match (&common, array.as_any_dictionary_opt()) {
                _ if *array.data_type() == common => array.clone(),
                _ if !column.has_values() => new_null_array(&common, array.len()),
                (DataType::LargeUtf8, _) => {
                    Arc::new(LargeStringArray::try_from_binary(bytes()).map_err(arrow_error)?)
                }
                (DataType::LargeBinary, _) | (_, None) => Arc::new(bytes()),
                (_, Some(it)) => {
                    arrow_select::take::take(it.values(), it.keys(), None).map_err(arrow_error)?
                }
            });
        }
    }
    Ok(arrays)
}

/// The table that a column's cells come from.
#[derive(Clone, Copy)]
enum Source {
    Left,
    Right,
    /// The left if it has a row, else the right.
    Either,
}

/// The result of a [`Join`], whose rows are written out only when asked for.
///
/// The columns are the keys, the left table's others, and then the right table's, where a name that
/// is taken gets `_right` added. Semi and anti joins have none from the right. The rows are in the
/// order of the left table, and for each in the order of the right one; right rows with no match
/// come last.
pub struct Joined {
    matches: Matches,
    tables: [Whole; 2],
    columns: Vec<(Source, Vec<ArrayRef>)>,
    schema: SchemaRef,
}

impl Joined {
    /// The number of rows.
    pub fn len(&self) -> u64 {
        self.matches.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The columns.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// All rows, `rows` at a time, or fewer where a column's text would not fit one array.
    pub fn batches(&self, mut rows: u64) -> impl Iterator<Item = Result<RecordBatch>> {
        let mut start = 0;
        std::iter::from_fn(move || {
            while start < self.len() {
                let len = rows.clamp(1, self.len() - start);
                let batch = self.slice(start..start + len);
                if batch.is_ok() || len == 1 {
                    start += len;
                    return Some(batch);
                }
                rows = len / 8;
            }
            None
        })
    }

    /// Some of the rows.
    pub fn slice(&self, range: Range<u64>) -> Result<RecordBatch> {
        let rows = self.matches.pairs(range)?;
        self.matches.device.threads().run(|| {
            let [left, right] = [0, 1].map(|side| Picks::new(&self.tables[side], &rows[side]));
            let left_arrays = self.tables[0].starts.len() - 1;
            let either = left.0.iter().zip(&right.0).map(|(&left, &(array, row))| {
                if left.0 < left_arrays { left } else { (left_arrays + array, row) }
            });
            let either = Picks(either.collect());
            let columns = self.columns.par_iter().map(|(source, arrays)| match source {
                Source::Left => left.take(arrays),
                Source::Right => right.take(arrays),
                Source::Either => either.take(arrays),
            });
            output::batch(&self.schema, columns.collect::<Result<_>>()?)
        })
    }
}

impl fmt::Debug for Joined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Joined({} rows, {} columns)", self.len(), self.columns.len())
    }
}
