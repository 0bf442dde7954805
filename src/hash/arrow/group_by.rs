//! Group-by, distinct, value counts and factorize on a table.

use arrow_array::{RecordBatch, UInt64Array};

use super::aggregation::{Aggregation, Sources, picks_a_cell};
use super::annotations::{self, Annotations};
use super::cells::Column;
use super::groups::Groups;
use super::keys::Packer;
use super::output::CopiedColumn;
use super::{Aggregate, find_keys, unique};
use crate::data::Whole;
use crate::device::raw_column::{Place, RawColumn};
use crate::hash::aggregate::Function;
use crate::hash::group::{self, Op, Request};
use crate::host_memory::ensure_room;
use crate::{Device, Result, Rows};

/// Groups the rows of a table by some of its columns.
///
/// A key column can have any type, lists and structs too, and keeps its type and annotations.
/// Null is a key like any other, -0.0 equals 0.0, and all NaNs are one key.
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
        let rows = rows.with_index();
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
        let picked = aggregates.iter().zip(&measured).filter(|it| picks_a_cell(it.0.function));
        let copied: Vec<_> = shown.iter().chain(picked.flat_map(|it| it.1)).copied().collect();
        let valued: Vec<_> = measured.iter().flatten().copied().collect();
        let [table, values] = Whole::read_copies_and_values(device, rows, &copied, &valued)?;
        let sources = Sources::new(device, rows, [&table, &values], aggregates, &measured)?;
        let cells = sources.cells()?;
        let key_columns: Vec<_> =
            keys.iter().map(|&key| Column::new(&table, key)).collect::<Result<_>>()?;
        let packer = Packer::new([&key_columns], threads)?;
        let needs_all_keys = shape == Shape::Codes
            || aggregates.iter().any(|it| it.function == Function::CountDistinct);

        let mut request = Request::new(RawColumn::empty(1), false, Place::Host);
        if needs_all_keys {
            [request.keys] = packer.whole(threads)?;
        }
        request.ordered = self.ordered || shape == Shape::Codes;
        request.id_width = (shape == Shape::Codes).then_some(2);
        let first_rows = request.add_fold(Op::First, None, None, "");
        let annotations = Annotations::of(rows);
        let aggregation =
            Aggregation::plan(device, &mut request, &sources, &cells, &annotations).await?;
        let mut grouped = None;
        if !needs_all_keys {
            grouped = group::run_threadwise(device, &mut request, &packer).await?;
            if grouped.is_none() {
                [request.keys] = packer.whole(threads)?;
            }
        }
        packer.finish()?;
        let mut grouped = match grouped {
            Some(grouped) => grouped,
            None => group::run(device, request).await?,
        };
        for result in &mut grouped.results {
            *result = result.clone().on_host(device).await?;
        }
        // An aggregate may share this result, so it is copied.
        ensure_room(grouped.results[first_rows].bytes(), "groups")?;
        let first_rows: Vec<u64> = grouped.results[first_rows].clone().into_vec();
        let codes =
            std::mem::replace(&mut grouped.ids, RawColumn::empty(2)).into_vec::<u64>().into();
        let results = aggregation.finish(device, grouped, aggregates).await?;

        let source = |&it: &usize| {
            CopiedColumn::new(annotations.heading(&table, it), table.arrays(it).into())
        };
        let shown: Vec<_> = shown.iter().map(source).collect::<Result<_>>()?;
        let headings =
            shown.iter().map(|it| &it.heading).chain(results.iter().map(|it| it.heading()));
        let metadata = (shape == Shape::FirstRows).then(|| annotations.of_table());
        let schema =
            annotations::schema(headings.cloned().collect(), "_", metadata.unwrap_or_default());
        let groups = Groups { schema, table: &table, shown, first_rows, results };
        Ok((codes, groups.to_batches(threads)?))
    }
}
