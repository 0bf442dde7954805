//! Finds few groups in a file that threads can read side by side. Each folds its batches as it decodes
//! them, so the table is never in memory.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use arrow_array::RecordBatch;
use arrow_schema::SchemaRef;
use rayon::prelude::*;

use super::flat::{Layout, Piece};
use super::partial::{combine, held_bytes};
use crate::data::Batches;
use crate::device::block_on;
use crate::device::tiles::host_index;
use crate::hash::arrow::task::{Outcome, Task};
use crate::{Device, Result, Rows, Stage};

/// A table of fewer rows is soon read whole.
const LEAST_ROWS: u64 = 1 << 18;
/// With more groups in a batch, combining them would cost more than folding them has saved.
const BATCH_GROUPS: u64 = 1 << 12;
/// What a reader takes for its largest batch, with the work on that.
const READER_BYTES: u64 = 256 << 20;
/// The sections of each thread between two reports.
const WAVE_SECTIONS: usize = 4;

struct Reading<'a> {
    layout: &'a Layout<'a>,
    task: Task,
    /// That of every flat batch.
    schema: OnceLock<SchemaRef>,
    rows: AtomicU64,
    /// What the groups so far take, and what they may.
    bytes: (AtomicU64, u64),
    has_failed: AtomicBool,
}

/// `None` if the job has to go another way. That also finds any fault again, and says where it is.
pub(in crate::hash::arrow) async fn group_few(
    device: &Device,
    rows: Rows<'_>,
    task: &Task,
    most_bytes: u64,
) -> Result<Option<Vec<RecordBatch>>> {
    let (host, rows, [copied, valued]) = (device.cpu_if_allowed(), rows.reborrow(), task.columns());
    let readers = host.threads().count().min(host_index(most_bytes / READER_BYTES));
    if host.gpu().is_some() || rows.len() < LEAST_ROWS || readers == 0 || task.needs_whole_groups()
    {
        return Ok(None);
    }
    let layout = Layout::new(rows, [&copied, &valued]);
    let Some(mut sections) = layout.sections().map(Iterator::peekable) else { return Ok(None) };
    if sections.peek().is_none_or(Option::is_none) {
        return Ok(None);
    }
    device.take_turn();
    let mut monitor = device.monitor(Stage::Hashing, rows.len())?;
    let quiet = host.with_progress(|_| ControlFlow::Continue(()));
    let Ok(readers) = (0..readers).map(|_| quiet.on_one_thread()).collect::<Result<Vec<_>>>()
    else {
        return Ok(None);
    };
    let reading = Reading {
        layout: &layout,
        task: Task { keeps_sums: true, ..task.clone() },
        schema: OnceLock::new(),
        rows: 0.into(),
        bytes: (0.into(), most_bytes),
        has_failed: false.into(),
    };
    let mut outcomes = Vec::new();
    while sections.peek().is_some() {
        let wave: Option<Vec<_>> = sections.by_ref().take(WAVE_SECTIONS * readers.len()).collect();
        let Some(wave) = wave.and_then(|it| host.threads().run(|| reading.wave(it, &readers)))
        else {
            return Ok(None);
        };
        outcomes.extend(wave);
        monitor.advance(reading.rows.load(Relaxed).min(rows.len()) - monitor.done(), None)?;
    }
    if reading.rows.into_inner() != rows.len() {
        return Ok(None);
    }
    Ok(combine(&quiet, task, outcomes).await.ok())
}

impl Reading<'_> {
    /// The groups of each batch, in order.
    fn wave(&self, sections: Vec<Batches<'_>>, readers: &[Device]) -> Option<Vec<Outcome>> {
        let mut outcomes = Vec::from_iter(sections.iter().map(|_| None));
        let queue = Mutex::new(sections.into_iter().zip(&mut outcomes));
        let next = || queue.lock().ok()?.next();
        readers.par_iter().with_max_len(1).for_each(|reader| {
            reader.threads().run(|| {
                for (mut batches, out) in std::iter::from_fn(next) {
                    let wanted = std::iter::from_fn(|| {
                        if self.has_failed.load(Relaxed) { None } else { batches.next() }
                    });
                    *out =
                        wanted.map(|it| self.fold(reader, &it.ok()?)).collect::<Option<Vec<_>>>();
                    self.has_failed.fetch_or(out.is_none(), Relaxed);
                }
            });
        });
        drop(queue);
        (!self.has_failed.load(Relaxed)).then(|| outcomes.into_iter().flatten().flatten().collect())
    }

    fn fold(&self, reader: &Device, batch: &RecordBatch) -> Option<Outcome> {
        let flat = self.layout.flatten(batch).ok()?;
        let piece = Piece { layout: self.layout, batches: std::slice::from_ref(&flat) };
        let outcome = block_on(self.task.run(reader, (&piece).into(), u64::MAX)).ok()?;
        let bytes = held_bytes(&self.task, &outcome, (&piece).into());
        self.rows.fetch_add(flat.num_rows() as u64, Relaxed);
        let is_fit = self.schema.get_or_init(|| flat.schema()) == flat.schema_ref()
            && outcome.groups() <= BATCH_GROUPS
            && self.bytes.0.fetch_add(bytes, Relaxed) + bytes <= self.bytes.1;
        is_fit.then_some(outcome)
    }
}
