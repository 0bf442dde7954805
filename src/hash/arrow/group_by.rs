//! Group-by, distinct, value counts and factorize on a table.

use arrow_array::{ArrayRef, RecordBatch, UInt64Array};
use rayon::prelude::*;

use super::aggregation::{Aggregation, Cells, Sources};
use super::cells::Column;
use super::output::{self, Picks};
use super::{Aggregate, find_keys, keys, unique};
use crate::data::Whole;
use crate::device::words::Place;
use crate::hash::group::{self, Op, Request};
use crate::primitives::host;
use crate::{Device, Result, Rows};

/// The most rows in a batch of results.
const BATCH_ROWS: usize = 1 << 20;

/// Groups the rows of a table by some of its columns.
///
/// A key column can hold integers, floats, decimals, booleans, dates and times, text or bytes, plain
/// or in a dictionary. Null is a key like any other, -0.0 equals 0.0, and all NaNs are one key.
/// A result has a row for each group, in order of first appearance, in one or more batches.
///
/// ```
/// use tilewise::{Aggregate, TableFile, Device, GroupBy};
///
/// let penguins = TableFile::open("examples/data/penguins.csv")?;
/// let groups = GroupBy::new(["species", "island"])
///     .aggregate(Aggregate::count())
///     .aggregate(Aggregate::mean("body_mass_g"))
///     .run(&Device::auto()?, &penguins)?;
/// assert_eq!((groups[0].num_rows(), groups[0].num_columns()), (5, 4));
/// # Ok::<(), tilewise::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct GroupBy {
    /// `None` for all columns.
    keys: Option<Vec<String>>,
    aggregates: Vec<Aggregate>,
    ordered: bool,
}

/// What a result has.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Aggregates,
    FirstRows,
    Codes,
}

impl GroupBy {
    /// Groups by the columns with these names.
    pub fn new(keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { keys: Some(unique(keys)), ..Self::all_columns() }
    }

    /// Groups by whole rows.
    pub fn all_columns() -> Self {
        Self { keys: None, aggregates: Vec::new(), ordered: true }
    }

    /// Adds a column to the result of [`Self::run`].
    pub fn aggregate(mut self, aggregate: Aggregate) -> Self {
        self.aggregates.push(aggregate);
        self
    }

    /// Whether the groups may come in any order, which is faster when they are millions.
    pub fn unordered(self, is_unordered: bool) -> Self {
        Self { ordered: !is_unordered, ..self }
    }

    /// The keys, and then the aggregates. A name that is taken gets `_` added.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn run<'a>(&self, device: &Device, table: impl Into<Rows<'a>>) -> Result<Vec<RecordBatch>> {
        crate::device::block_on(self.run_async(device, table))
    }

    /// The async twin of [`Self::run`].
    pub async fn run_async<'a>(
        &self,
        device: &Device,
        table: impl Into<Rows<'a>>,
    ) -> Result<Vec<RecordBatch>> {
        Ok(self.group(device, table.into(), &self.aggregates, Shape::Aggregates).await?.1)
    }

    /// The keys, and the `count` of each.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn value_counts<'a>(
        &self,
        device: &Device,
        table: impl Into<Rows<'a>>,
    ) -> Result<Vec<RecordBatch>> {
        crate::device::block_on(self.value_counts_async(device, table))
    }

    /// The async twin of [`Self::value_counts`].
    pub async fn value_counts_async<'a>(
        &self,
        device: &Device,
        table: impl Into<Rows<'a>>,
    ) -> Result<Vec<RecordBatch>> {
        Ok(self.group(device, table.into(), &[Aggregate::count()], Shape::Aggregates).await?.1)
    }

    /// The first row of each group, with all its columns.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn distinct<'a>(
        &self,
        device: &Device,
        table: impl Into<Rows<'a>>,
    ) -> Result<Vec<RecordBatch>> {
        crate::device::block_on(self.distinct_async(device, table))
    }

    /// The async twin of [`Self::distinct`].
    pub async fn distinct_async<'a>(
        &self,
        device: &Device,
        table: impl Into<Rows<'a>>,
    ) -> Result<Vec<RecordBatch>> {
        Ok(self.group(device, table.into(), &[], Shape::FirstRows).await?.1)
    }

    /// For each row the place of its key among the distinct keys, and those keys, always in order
    /// of first appearance.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn factorize<'a>(
        &self,
        device: &Device,
        table: impl Into<Rows<'a>>,
    ) -> Result<(UInt64Array, Vec<RecordBatch>)> {
        crate::device::block_on(self.factorize_async(device, table))
    }

    /// The async twin of [`Self::factorize`].
    pub async fn factorize_async<'a>(
        &self,
        device: &Device,
        table: impl Into<Rows<'a>>,
    ) -> Result<(UInt64Array, Vec<RecordBatch>)> {
        self.group(device, table.into(), &[], Shape::Codes).await
    }

    async fn group(
        &self,
        device: &Device,
        rows: Rows<'_>,
        aggregates: &[Aggregate],
        shape: Shape,
    ) -> Result<(UInt64Array, Vec<RecordBatch>)> {
        let (columns, threads) = (rows.columns(), device.threads());
        let all: Vec<_> = (0..columns.len()).collect();
        let keys = match &self.keys {
            None if !all.is_empty() => all.clone(),
            names => find_keys(&columns, names.as_deref().unwrap_or_default())?,
        };
        let shown = if shape == Shape::FirstRows { &all } else { &keys };
        let measured = aggregates
            .iter()
            .map(|it| it.column.as_ref().map(|name| columns.find(name)).transpose());
        let measured: Vec<_> = measured.collect::<Result<_>>()?;
        let wanted: Vec<_> = shown.iter().chain(measured.iter().flatten()).copied().collect();
        let table = Whole::read(device, rows, &wanted)?;
        let sources = Sources::new(device, rows, &table, aggregates, &measured)?;
        let cells = sources.cells()?;
        let key_columns: Vec<_> =
            keys.iter().map(|&key| Column::new(&table, key)).collect::<Result<_>>()?;
        let [packed] = keys::pack([&key_columns], threads)?;

        let mut request = Request::new(packed, false, Place::Host);
        request.ordered = self.ordered || shape == Shape::Codes;
        request.id_width = (shape == Shape::Codes).then_some(2);
        let first_rows = request.add_fold(Op::First, None, None, "");
        let aggregation = Aggregation::plan(device, &mut request, &sources, &cells).await?;
        let mut grouped = group::run(device, request).await?;
        for result in &mut grouped.results {
            *result = result.clone().on_host(device).await?;
        }
        let first_rows: Vec<u64> = grouped.results[first_rows].clone().into_vec();
        let codes = grouped.ids.clone().into_vec::<u64>().into();
        let results = aggregation.finish(device, grouped).await?;

        let shown_fields =
            shown.iter().map(|&it| (columns.name(it).into(), table.data_type(it).clone()));
        let result_fields =
            aggregates.iter().zip(&results).map(|(it, cells)| (it.name.clone(), cells.data_type()));
        let schema = output::schema(shown_fields.chain(result_fields), "_");
        let batch = |groups: std::ops::Range<usize>| {
            let groups = groups.start..groups.end.min(first_rows.len());
            let picks = Picks::new(&table, &first_rows[groups.clone()]);
            let shown = shown.par_iter().map(|&column| picks.take(table.arrays(column)));
            let results = results.par_iter().map(|cells: &Cells<'_>| cells.slice(groups.clone()));
            output::batch(&schema, shown.chain(results).collect::<Result<Vec<ArrayRef>>>()?)
        };
        let batches = threads.run(|| {
            host::ranges(first_rows.len().max(1), BATCH_ROWS).map(batch).collect::<Result<_>>()
        });
        Ok((codes, batches?))
    }
}
