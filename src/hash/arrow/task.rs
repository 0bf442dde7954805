//! One group-by on a table that fits the host's memory.

use std::sync::Arc;

use arrow_array::{Int64Array, RecordBatch, new_null_array};
use arrow_schema::{Field, Schema};

use super::Aggregate;
use super::aggregation::Aggregation;
use super::annotations::{self, Annotations};
use super::cells::Column;
use super::groups::Groups;
use super::keys::{self, Packer};
use super::output::{self, CopiedColumn};
use super::sources::{Sources, picks_a_cell};
use super::sums::Sums;
use crate::data::Whole;
use crate::device::raw_column::{Place, RawColumn};
use crate::hash::aggregate::Function;
use crate::hash::group::{self, Op, Request};
use crate::{Device, Result, Rows};

/// What the engine takes for a row that is a group of its own, and for each aggregate of that.
const ROW_BYTES: u64 = 48;
const AGGREGATE_BYTES: u64 = 40;

/// It knows columns by their numbers.
#[derive(Clone)]
pub(super) struct Task {
    pub keys: Vec<usize>,
    /// The columns that are copied from each group's first row.
    pub shown: Vec<usize>,
    pub aggregates: Vec<Aggregate>,
    /// The column of each.
    pub measured: Vec<Option<usize>>,
    pub ordered: bool,
    pub wants_codes: bool,
    /// Whether the result is described as the table is.
    pub keeps_metadata: bool,
    /// Whether the aggregates that add up are left unfinished, to be added to those of other rows.
    pub keeps_sums: bool,
}

pub(super) struct Outcome {
    /// At least one.
    pub batches: Vec<RecordBatch>,
    /// Each row's group, if that is wanted.
    pub codes: Vec<u64>,
    /// For each aggregate, those that were kept.
    pub sums: Vec<Option<Sums>>,
}

impl Outcome {
    pub fn groups(&self) -> u64 {
        self.batches.iter().map(|it| it.num_rows() as u64).sum()
    }
}

impl Task {
    /// About the most memory that a row takes beside its cells.
    pub fn row_bytes(&self, rows: Rows<'_>) -> u64 {
        ROW_BYTES
            + 2 * keys::most_bytes(rows, &self.keys)
            + AGGREGATE_BYTES * self.aggregates.len() as u64
    }

    /// The columns that it reads as a result shows them, and those that it reads for their values.
    pub fn columns(&self) -> [Vec<usize>; 2] {
        let picked =
            self.aggregates.iter().zip(&self.measured).filter(|it| picks_a_cell(it.0.function));
        let copied = self.shown.iter().chain(picked.flat_map(|it| it.1));
        [copied.copied().collect(), self.measured.iter().flatten().copied().collect()]
    }

    /// Whether an aggregate needs all of a group's values at once.
    pub fn needs_whole_groups(&self) -> bool {
        self.aggregates.iter().any(Aggregate::needs_whole_groups)
    }

    /// It reads at most `most_bytes` of cells from a file.
    pub async fn run(&self, device: &Device, rows: Rows<'_>, most_bytes: u64) -> Result<Outcome> {
        let (threads, aggregates, [copied, valued]) =
            (device.threads(), &self.aggregates, self.columns());
        let [table, values] =
            Whole::read_copies_and_values(device, rows, [&copied, &valued], most_bytes)?;
        let sources = Sources::new(device, rows, [&table, &values], aggregates, &self.measured)?;
        let cells = sources.cells()?;
        let mut key_columns: Vec<_> =
            self.keys.iter().map(|&key| Column::new(&table, key)).collect::<Result<_>>()?;
        key_columns.extend(self.keys.is_empty().then(|| Column::of_nulls(&table)));
        let packer = Packer::new([&key_columns], threads)?;
        let makers = [packer.maker(0)];
        let needs_ids = self.wants_codes
            || aggregates.iter().any(|it| matches!(it.function, Function::Quantile(_)));
        let needs_all_keys = self.wants_codes || self.needs_whole_groups();

        let mut request = Request::new(RawColumn::empty(1), false, Place::Host);
        if needs_all_keys {
            [request.keys] = packer.whole(threads)?;
        }
        request.ordered = self.ordered || needs_ids;
        request.id_width = needs_ids.then_some(2);
        let first_rows = request.add_fold(Op::First, None, None, "");
        let annotations = Annotations::of(rows);
        let aggregation = Aggregation::plan(
            device,
            &mut request,
            &sources,
            &cells,
            &annotations,
            self.keeps_sums,
        )
        .await?;
        let mut grouped = None;
        if !needs_all_keys {
            grouped = group::run_in_place(device, &mut request, &packer.side(0)).await?;
            if grouped.is_none() {
                [request.keys] = packer.streamed(&makers, threads)?;
            }
        }
        let mut grouped = match grouped {
            Some(grouped) => grouped,
            None => group::run(device, request).await?,
        };
        packer.check()?;
        for result in &mut grouped.results {
            *result = result.clone().on_host(device).await?;
        }
        let first_rows = grouped.results[first_rows].clone();
        let mut codes = Vec::new();
        if self.wants_codes {
            codes = std::mem::replace(&mut grouped.ids, RawColumn::empty(2)).into_vec();
        }
        let (results, sums) = aggregation.finish(device, grouped, aggregates).await?;

        let source = |&it: &usize| {
            CopiedColumn::new(annotations.heading(&table, it), table.arrays(it).into())
        };
        let shown: Vec<_> = self.shown.iter().map(source).collect::<Result<_>>()?;
        let headings =
            shown.iter().map(|it| &it.heading).chain(results.iter().map(|it| it.heading()));
        let metadata = self.keeps_metadata.then(|| annotations.of_table());
        let schema =
            annotations::schema(headings.cloned().collect(), "_", metadata.unwrap_or_default());
        let first_rows: &[u64] = match first_rows.host() {
            [] => &[],
            words => bytemuck::cast_slice(words),
        };
        let batches = match self.keys.is_empty() && first_rows.is_empty() {
            true => vec![self.row_of_nothing(&schema)?],
            false => {
                Groups { schema, table: &table, shown, first_rows, results }.to_batches(threads)?
            }
        };
        Ok(Outcome { batches, codes, sums })
    }

    /// Without keys, even a table with no rows is a group.
    fn row_of_nothing(&self, schema: &Schema) -> Result<RecordBatch> {
        let cell = |(field, aggregate): (&Arc<Field>, &Aggregate)| match aggregate.function {
            Function::Count | Function::CountDistinct => Arc::new(Int64Array::from(vec![0])),
            _ => new_null_array(field.data_type(), 1),
        };
        let fields =
            Vec::from_iter(schema.fields().iter().map(|it| Field::clone(it).with_nullable(true)));
        output::batch(
            &Arc::new(Schema::new(fields)),
            schema.fields().iter().zip(&self.aggregates).map(cell).collect(),
        )
    }
}
