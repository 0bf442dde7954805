//! Combines the groups that chunks of a table have given.

use arrow_array::RecordBatch;

use super::merge::{Schemas, conformed};
use crate::device::tiles::host_index;
use crate::hash::aggregate::Function;
use crate::hash::arrow::sums::Sums;
use crate::hash::arrow::task::{Outcome, Task};
use crate::hash::arrow::{Aggregate, output};
use crate::{Device, Result, Rows};

/// What the `outcome` of a chunk of `rows` takes, now and while it is combined with others.
pub(super) fn held_bytes(task: &Task, outcome: &Outcome, rows: Rows<'_>) -> u64 {
    let sums = outcome.sums.iter().flatten().map(Sums::bytes);
    let cells = outcome.batches.iter().map(super::input::bytes_of).chain(sums);
    2 * cells.sum::<u64>() + outcome.groups() * task.row_bytes(rows)
}

/// The result of `whole` from those of consecutive chunks, whose sums were kept.
pub(super) async fn combine(
    device: &Device,
    whole: &Task,
    outcomes: Vec<Outcome>,
) -> Result<Vec<RecordBatch>> {
    let (batches, mut schemas) =
        (|| outcomes.iter().flat_map(|it| &it.batches), Schemas::default());
    batches().for_each(|it| schemas.add(it.schema_ref(), columns_with_gaps(it)));
    let (schema, shown) = (schemas.common(), whole.shown.len());
    let table = batches().map(|it| output::batch(&schema, conformed(it, &schema)?));
    let table: Vec<_> = table.collect::<Result<_>>()?;
    // What has its sums kept is all null so far.
    let again = |own: &Aggregate| {
        let function = match own.function {
            Function::Count => Function::Sum,
            Function::Min | Function::Max | Function::Last => own.function,
            _ => Function::First,
        };
        Aggregate { function, ..own.clone() }
    };
    let place = |key: &usize| whole.shown.iter().position(|it| it == key);
    let task = Task {
        keys: whole.keys.iter().filter_map(place).collect(),
        shown: (0..shown).collect(),
        aggregates: whole.aggregates.iter().map(again).collect(),
        measured: (shown..schema.fields().len()).map(Some).collect(),
        wants_codes: true,
        ..*whole
    };
    let Outcome { batches, codes, .. } = task.run(device, (&table).into(), u64::MAX).await?;
    let (codes, groups) = (
        Vec::from_iter(codes.into_iter().map(host_index)),
        batches.iter().map(|it| it.num_rows() as u64).sum(),
    );
    let mut finished = Vec::new();
    for aggregate in 0..task.aggregates.len() {
        let mut rest = &codes[..];
        let all = outcomes.iter().filter_map(|it| it.sums[aggregate].as_ref());
        let parts =
            Vec::from_iter(all.filter_map(|sums| Some((sums, rest.split_off(..sums.groups())?))));
        if !parts.is_empty() {
            finished.push((shown + aggregate, Sums::finish(device, &parts, groups).await?));
        }
    }
    let mut start = 0;
    let with_sums = |batch: RecordBatch| {
        let (schema, mut columns, rows) = batch.into_parts();
        finished.iter().for_each(|(column, all)| columns[*column] = all.slice(start, rows));
        start += rows;
        output::batch(&schema, columns)
    };
    batches.into_iter().map(with_sums).collect()
}

pub(super) fn columns_with_gaps(batch: &RecordBatch) -> u64 {
    batch.columns().iter().filter(|it| it.null_count() > 0).count() as u64
}
