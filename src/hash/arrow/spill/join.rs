//! A join in pieces. The left rows go past the right ones chunk by chunk. If the right ones do not
//! fit, both tables are dealt out first.

use std::ops::ControlFlow;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{ArrayRef, RecordBatch, UInt64Array};
use arrow_schema::DataType;

use super::flat::{Form, Layout, Piece, VALUE};
use super::input::{Dealer, Input};
use super::merge::Spilled;
use super::shelf::nameless;
use crate::data::BatchSource;
use crate::device::Boxed;
use crate::hash::arrow::join_task::JoinTask;
use crate::hash::arrow::key_types::{self, Looks};
use crate::hash::arrow::matched::Matched;
use crate::hash::arrow::output::arrow_error;
use crate::progress::Monitor;
use crate::{Device, Result, Rows, Stage};

/// The most rows that are written out at a time.
const BATCH_ROWS: u64 = 1 << 17;

struct Job<'a> {
    /// It reports no progress.
    device: Device,
    task: &'a JoinTask,
    /// Those of each key's two columns.
    types: Vec<[DataType; 2]>,
    /// For the rows of each table.
    side_bytes: u64,
    left_rows: u64,
    monitor: Monitor,
    spilled: Spilled,
}

/// `row_bytes` are what the job takes for a row of each table, beside its cells.
pub(in crate::hash::arrow) async fn join<'a>(
    device: &Device,
    tables: [Rows<'a>; 2],
    (task, row_bytes): (&JoinTask, [u64; 2]),
    piece_bytes: u64,
) -> Result<Spilled> {
    let tables = tables.map(Rows::reborrow);
    let mut layouts = [0, 1].map(|side| {
        let (all, keys) = (Vec::from_iter(0..tables[side].columns().len()), &task.keys[side]);
        Layout::new(tables[side], [if side == 1 && task.filters() { keys } else { &all }, keys])
    });
    let pairs = task.keys[0].iter().zip(&task.keys[1]);
    let types = pairs
        .map(|(&left, &right)| device.threads().run(|| settle_types(&mut layouts, [left, right])));
    let total = tables[0].len() + tables[1].len();
    let mut job = Job {
        device: device.with_progress(|_| ControlFlow::Continue(())),
        task,
        types: types.collect::<Result<_>>()?,
        side_bytes: piece_bytes / 2,
        left_rows: tables[0].len(),
        monitor: device.monitor(Stage::Hashing, total)?,
        spilled: Spilled::new(piece_bytes, true, device.threads())?,
    };
    job.part([0, 1].map(|side| Input::whole(&layouts[side], row_bytes[side])), true).await?;
    job.monitor.advance(total.saturating_sub(job.monitor.done()), None)?;
    Ok(job.spilled)
}

/// Decides from all rows what no piece may decide alone: whether a text file's key is read in another form.
fn settle_types(layouts: &mut [Layout<'_>; 2], keys: [usize; 2]) -> Result<[DataType; 2]> {
    let mut types = [layouts[0].type_of(keys[0], VALUE)?, layouts[1].type_of(keys[1], VALUE)?];
    let tables = [layouts[0].rows, layouts[1].rows];
    let Some(text) = key_types::side_of_text(tables, &types) else { return Ok(types) };
    let alone = Layout::new(tables[text], [&[], &[keys[text]]]);
    let looks =
        alone.read()?.try_fold(Looks::NOTHING, |looks, batch| looks.and(batch?.column(0)))?;
    if let Some((side, kind)) = key_types::rereading(tables, &types, (text, looks)) {
        layouts[side].add(keys[side], Form::Parsed(kind));
        layouts[side].reread.push((keys[side], Form::Parsed(kind)));
        types[side] = layouts[side].type_of(keys[side], Form::Parsed(kind))?;
    }
    Ok(types)
}

impl Job<'_> {
    fn part<'a, 'i: 'a>(
        &'a mut self,
        [left, right]: [Input<'i>; 2],
        may_deal: bool,
    ) -> Boxed<'a, Result<()>> {
        Box::pin(async move {
            let mut rights = right.chunks(self.side_bytes)?;
            let mut first = rights.next()?;
            if rights.is_over() || !may_deal {
                first.extend(rights.rest()?);
                drop(rights);
                self.monitor.advance(right.progress(right.rows), None)?;
                return self.pass_by(&left, Piece { layout: right.layout, batches: &first }).await;
            }
            let is_guessed = left.layout.rows.parses_text() || right.layout.rows.parses_text();
            let keys_of = |layout: &Layout<'_>, side: usize, batch: &RecordBatch| {
                let key = |(&column, types): (&usize, _)| {
                    key_types::for_hashing(
                        batch.column(layout.array(column, layout.value(column))),
                        types,
                        is_guessed,
                    )
                };
                self.task.keys[side].iter().zip(&self.types).map(key).collect::<Result<Vec<_>>>()
            };
            let dealer = Dealer::new(rights.parts_for(right.rows), self.device.threads());
            let right_parts = dealer.deal(
                &right,
                (first, rights),
                &|it| keys_of(right.layout, 1, it),
                &mut self.monitor,
            )?;
            let mut lefts = left.chunks(2 * self.side_bytes)?;
            let left_parts = dealer.deal(
                &left,
                (lefts.next()?, lefts),
                &|it| keys_of(left.layout, 0, it),
                &mut self.monitor,
            )?;
            let rows = right.rows;
            drop((left, right));
            for (left, right) in left_parts.into_iter().zip(right_parts) {
                // A part that has all the rows again is likely to have one key.
                let may_deal = right.rows < rows;
                self.part([left, right], may_deal).await?;
            }
            Ok(())
        })
    }

    /// Makes one run of the result.
    async fn pass_by(&mut self, left: &Input<'_>, right: Piece<'_, '_>) -> Result<()> {
        let (mut lefts, mut lone) = (left.chunks(self.side_bytes)?, None::<Vec<u64>>);
        self.spilled.start_run();
        loop {
            let (chunk, is_last) = (lefts.next()?, lefts.is_over());
            let piece = Piece { layout: left.layout, batches: &chunk };
            let mut matched =
                self.task.run(&self.device, [(&piece).into(), (&right).into()], u64::MAX).await?;
            // A right row is lone only if no chunk has matched it.
            let mut own = std::mem::take(&mut matched.matches.lone);
            own.retain(|row| lone.as_ref().is_none_or(|it| it.binary_search(row).is_ok()));
            match is_last {
                true => matched.matches.lone = own,
                false => lone = Some(own),
            }
            let sides = [&chunk[..], right.batches].iter().filter(|it| !it.is_empty()).count();
            self.shelve(&matched, left.layout.numbers(), sides as u64)?;
            self.monitor.advance(left.progress(piece.rows()), None)?;
            if is_last {
                return Ok(());
            }
        }
    }

    /// The left rows' numbers are in the column `numbers`, and the right ones', if there are any, in the last.
    fn shelve(&mut self, matched: &Matched, numbers: usize, sides_with_rows: u64) -> Result<()> {
        let columns = matched.schema.fields().len();
        let shown = Vec::from_iter(
            (0..columns - usize::from(!self.task.filters())).filter(|&it| it != numbers),
        );
        self.spilled
            .schemas
            .add(&Arc::new(matched.schema.project(&shown).map_err(arrow_error)?), sides_with_rows);
        for batch in matched.batches(BATCH_ROWS) {
            let batch = batch?;
            let [left, right] =
                [numbers, columns - 1].map(|it| batch.column(it).as_primitive::<UInt64Type>());
            let order = left
                .iter()
                .zip(right.values())
                .map(|(left, right)| left.unwrap_or(self.left_rows.wrapping_add(*right)));
            let order: ArrayRef = Arc::new(UInt64Array::from_iter_values(order));
            self.spilled.add(nameless(
                shown.iter().map(|&it| batch.column(it).clone()).chain([order]).collect(),
            )?)?;
            self.monitor.advance(0, None)?;
        }
        Ok(())
    }
}
