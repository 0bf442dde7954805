//! A group-by in pieces. Few groups are folded chunk by chunk, and need no file. Many are dealt out.

use std::ops::ControlFlow;

use arrow_array::RecordBatch;
use arrow_schema::DataType;

use super::flat::{COPY, Form, Layout, Piece, VALUE};
use super::input::{Chunks, Dealer, Input};
use super::merge::Spilled;
use super::partial::{columns_with_gaps, combine, held_bytes};
use crate::data::{BatchSource, ColumnKind};
use crate::device::Boxed;
use crate::hash::arrow::sources::needs_numbers;
use crate::hash::arrow::task::Task;
use crate::hash::arrow::{GroupedTable, output};
use crate::progress::Monitor;
use crate::{Device, Result, Rows, Stage};

/// A chunk with fewer rows than this for each group is not worth folding by itself.
const ROWS_PER_GROUP: u64 = 2;

struct Job<'a> {
    /// It reports no progress.
    device: Device,
    /// It shows the rows' numbers too, after the columns that were asked for.
    task: &'a Task,
    piece_bytes: u64,
    monitor: Monitor,
    /// Made when the first rows are dealt out.
    spilled: Option<Spilled>,
}

pub(in crate::hash::arrow) async fn group(
    device: &Device,
    rows: Rows<'_>,
    task: &Task,
    piece_bytes: u64,
) -> Result<GroupedTable> {
    let (rows, [copied, valued]) = (rows.reborrow(), task.columns());
    let mut layout = Layout::new(rows, [&copied, &valued]);
    let columns = rows.columns();
    for (aggregate, &column) in
        task.aggregates.iter().zip(&task.measured).filter(|_| rows.parses_text())
    {
        if let Some(column) =
            column.filter(|&it| needs_numbers(aggregate.function, columns.data_type(it)))
            && layout.type_of(column, VALUE)? == DataType::LargeUtf8
        {
            layout.add(column, Form::Parsed(ColumnKind::Number));
        }
    }
    let numbered = Task { shown: [&task.shown[..], &[layout.numbers()]].concat(), ..task.clone() };
    let mut job = Job {
        device: device.with_progress(|_| ControlFlow::Continue(())),
        task: &numbered,
        piece_bytes,
        monitor: device.monitor(Stage::Hashing, rows.len())?,
        spilled: None,
    };
    let batches =
        job.part(Input::whole(&layout, task.row_bytes(rows)), !task.keys.is_empty()).await?;
    job.monitor.advance(rows.len().saturating_sub(job.monitor.done()), None)?;
    Ok(match job.spilled {
        Some(spilled) => GroupedTable::in_a_file(spilled),
        None => {
            let batches = batches.iter().map(|it| Ok(numbers_apart(it, task.shown.len())?.0));
            GroupedTable::in_memory(batches.collect::<Result<_>>()?)
        }
    })
}

/// A result without the column `numbers`, and with it last.
fn numbers_apart(batch: &RecordBatch, numbers: usize) -> Result<(RecordBatch, RecordBatch)> {
    let others = Vec::from_iter((0..batch.num_columns()).filter(|&it| it != numbers));
    let project = |columns: &[usize]| batch.project(columns).map_err(output::arrow_error);
    Ok((project(&others)?, project(&[&others[..], &[numbers]].concat())?))
}

impl Job<'_> {
    /// Returns the result, unless it has dealt the rows out and put their results on the shelf.
    fn part<'a, 'i: 'a>(
        &'a mut self,
        input: Input<'i>,
        may_deal: bool,
    ) -> Boxed<'a, Result<Vec<RecordBatch>>> {
        Box::pin(async move {
            let mut chunks = input.chunks(self.piece_bytes)?;
            let mut first = chunks.next()?;
            if !chunks.is_over() && !self.task.needs_whole_groups() {
                if let Some(batches) =
                    self.fold_chunks(&input, first, &mut chunks, may_deal).await?
                {
                    return Ok(batches);
                }
                drop(chunks);
                chunks = input.chunks(self.piece_bytes)?;
                first = chunks.next()?;
            }
            if chunks.is_over() || !may_deal {
                first.extend(chunks.rest()?);
                let piece = Piece { layout: input.layout, batches: &first };
                let outcome = self.task.run(&self.device, (&piece).into(), u64::MAX).await?;
                return self
                    .monitor
                    .advance(input.progress(input.rows), None)
                    .map(|()| outcome.batches);
            }

            let keys =
                Vec::from_iter(self.task.keys.iter().map(|&it| input.layout.array(it, COPY)));
            let keys_of =
                |batch: &RecordBatch| Ok(keys.iter().map(|&it| batch.column(it).clone()).collect());
            let dealer = Dealer::new(chunks.parts_for(input.rows), self.device.threads());
            let parts = dealer.deal(&input, (first, chunks), &keys_of, &mut self.monitor)?;
            let rows = input.rows;
            drop(input);
            for part in parts.into_iter().filter(|it| it.rows > 0) {
                // A part that has all the rows again is likely to be one group.
                let may_deal = part.rows < rows;
                let batches = self.part(part, may_deal).await?;
                self.shelve(batches)?;
            }
            Ok(Vec::new())
        })
    }

    fn shelve(&mut self, batches: Vec<RecordBatch>) -> Result<()> {
        let spilled = match &mut self.spilled {
            Some(spilled) => spilled,
            none => none.insert(Spilled::new(
                self.piece_bytes,
                self.task.ordered,
                self.device.threads(),
            )?),
        };
        spilled.start_run();
        for batch in batches {
            let (shown, numbered) = numbers_apart(&batch, self.task.shown.len() - 1)?;
            spilled.schemas.add(shown.schema_ref(), columns_with_gaps(&shown));
            spilled.add(numbered)?;
        }
        Ok(())
    }

    /// Groups each chunk, and then the chunks' groups. If it `may_give_up`, it returns `None` once
    /// those prove too many.
    async fn fold_chunks(
        &mut self,
        input: &Input<'_>,
        mut chunk: Vec<RecordBatch>,
        chunks: &mut Chunks<'_>,
        may_give_up: bool,
    ) -> Result<Option<Vec<RecordBatch>>> {
        let (task, done) = (Task { keeps_sums: true, ..self.task.clone() }, self.monitor.done());
        let (mut outcomes, mut bytes) = (Vec::new(), 0);
        while !chunk.is_empty() {
            let piece = Piece { layout: input.layout, batches: &chunk };
            let outcome = task.run(&self.device, (&piece).into(), u64::MAX).await?;
            let (rows, groups) = (piece.rows(), outcome.groups());
            bytes += held_bytes(&task, &outcome, (&piece).into());
            if may_give_up
                && (bytes > self.piece_bytes
                    || outcomes.is_empty() && rows < ROWS_PER_GROUP * groups)
            {
                self.monitor.rewind(done);
                return Ok(None);
            }
            outcomes.push(outcome);
            self.monitor.advance(input.progress(rows), None)?;
            drop(chunk);
            chunk = chunks.next()?;
        }
        combine(&self.device, self.task, outcomes).await.map(Some)
    }
}
