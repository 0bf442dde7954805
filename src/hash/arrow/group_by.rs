//! Group-by, distinct, value counts and factorize on a table.

use arrow_array::{RecordBatch, UInt64Array};

use super::grouped_table::GroupedTable;
use super::spill::{self, Limit};
use super::task::Task;
use super::{Aggregate, find_keys, unique};
use crate::device::Boxed;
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
    host_memory: Option<u64>,
}

/// What a result has.
#[derive(Clone, Copy, PartialEq)]
enum Shape {
    Aggregates,
    FirstRows,
    Codes,
}

impl GroupBy {
    /// Groups by the columns with these names. With none, [`Self::run`] gives one row for the whole table.
    pub fn new(keys: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { keys: Some(unique(keys)), ..Self::all_columns() }
    }

    /// Groups by whole rows.
    pub fn all_columns() -> Self {
        Self { keys: None, aggregates: Vec::new(), ordered: true, host_memory: None }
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

    /// The host memory to work in, beside a table that is in memory already. A larger job goes piece
    /// by piece, through nameless files in the system's temporary folder, and gives the same result.
    /// The default is half of what the process can still take. [`Self::factorize`] does not spill.
    pub fn host_memory(self, bytes: u64) -> Self {
        Self { host_memory: Some(bytes), ..self }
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
        self.stream_async(device, table).await?.into_batches()
    }

    /// The result of [`Self::run`], which need not fit the host's memory.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn stream<'a>(&self, device: &Device, table: impl Into<Rows<'a>>) -> Result<GroupedTable> {
        crate::device::block_on(self.stream_async(device, table))
    }

    /// The async twin of [`Self::stream`].
    pub async fn stream_async<'a>(
        &self,
        device: &Device,
        table: impl Into<Rows<'a>>,
    ) -> Result<GroupedTable> {
        self.group(device, table.into().reborrow(), &self.aggregates, Shape::Aggregates).await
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
        self.group(device, table.into().reborrow(), &[Aggregate::count()], Shape::Aggregates)
            .await?
            .into_batches()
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
        self.stream_distinct_async(device, table).await?.into_batches()
    }

    /// The result of [`Self::distinct`], which need not fit the host's memory.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn stream_distinct<'a>(
        &self,
        device: &Device,
        table: impl Into<Rows<'a>>,
    ) -> Result<GroupedTable> {
        crate::device::block_on(self.stream_distinct_async(device, table))
    }

    /// The async twin of [`Self::stream_distinct`].
    pub async fn stream_distinct_async<'a>(
        &self,
        device: &Device,
        table: impl Into<Rows<'a>>,
    ) -> Result<GroupedTable> {
        self.group(device, table.into().reborrow(), &[], Shape::FirstRows).await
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
        let rows = table.into().reborrow().with_index();
        let device = &device.for_job(super::effort(rows.len(), false));
        let outcome = self.task(rows, &[], Shape::Codes)?.run(device, rows, u64::MAX).await?;
        Ok((outcome.codes.into(), outcome.batches))
    }

    fn task(&self, rows: Rows<'_>, aggregates: &[Aggregate], shape: Shape) -> Result<Task> {
        aggregates.iter().try_for_each(Aggregate::check)?;
        let columns = rows.columns();
        let all: Vec<_> = (0..columns.len()).collect();
        let keys = match &self.keys {
            None if !all.is_empty() => all.clone(),
            Some(names) if names.is_empty() && !aggregates.is_empty() => Vec::new(),
            names => find_keys(&columns, names.as_deref().unwrap_or_default())?,
        };
        let measured = aggregates
            .iter()
            .map(|it| it.column.as_ref().map(|name| columns.find(name)).transpose());
        Ok(Task {
            shown: if shape == Shape::FirstRows { all } else { keys.clone() },
            keys,
            aggregates: aggregates.into(),
            measured: measured.collect::<Result<_>>()?,
            ordered: self.ordered,
            wants_codes: shape == Shape::Codes,
            keeps_metadata: shape == Shape::FirstRows,
            keeps_sums: false,
        })
    }

    fn group<'a>(
        &'a self,
        device: &'a Device,
        rows: Rows<'a>,
        aggregates: &'a [Aggregate],
        shape: Shape,
    ) -> Boxed<'a, Result<GroupedTable>> {
        Box::pin(async move {
            let rows = rows.with_index();
            let task = self.task(rows, aggregates, shape)?;
            let device = &device.for_job(super::effort(rows.len(), task.needs_whole_groups()));
            let limit = Limit::new(self.host_memory, &[(rows, task.row_bytes(rows))]);
            #[cfg(not(target_arch = "wasm32"))]
            if rows.as_source().is_some()
                && let Some(batches) = spill::group_few(device, rows, &task, limit.bytes()).await?
            {
                return Ok(GroupedTable::in_memory(batches));
            }
            if let Some(most_bytes) = limit.for_cells() {
                match task.run(device, rows, most_bytes).await {
                    Err(error) if limit.is_cause_of(&error) => {}
                    outcome => return Ok(GroupedTable::in_memory(outcome?.batches)),
                }
            }
            // A browser's job has no limit and has ended above, so a page need not download the rest.
            if cfg!(target_arch = "wasm32") {
                unreachable!("a browser has no files to spill to");
            }
            // Awaiting it in place would keep its code, for the states that the future could resume in.
            let spilling: Boxed<'_, _> = Box::pin(spill::group(device, rows, &task, limit.bytes()));
            spilling.await
        })
    }
}
