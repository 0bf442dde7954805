//! Reads a table's entries out, whole or a few at a time.

use super::Table;
use super::store::Columns;
use crate::device::job::{Job, Sink};
use crate::device::raw_column::Place;
use crate::device::tiles::saturate;
use crate::{Error, Result};

/// How far a reading has come.
#[derive(Clone, Copy)]
pub(crate) struct Cursor {
    shard: u32,
    slot: u32,
    /// The most entries in a step.
    rows: u64,
}

impl Cursor {
    pub fn new(rows: u64) -> Self {
        Self { shard: 0, slot: 0, rows }
    }
}

impl Table {
    /// The entries of the next slots, which may be none of them; or `None` after the last slot.
    pub(super) async fn next_entries(
        &self,
        job: &mut Job<'_>,
        cursor: &mut Cursor,
    ) -> Result<Option<Columns>> {
        let rest = self.tallies.iter().skip(cursor.shard as usize);
        let Some((shard, tally)) = (cursor.shard..).zip(rest).find(|(_, it)| it.live > 0) else {
            return Ok(None);
        };
        let slots = self.store.geometry().shard_slots();
        let step = if tally.live <= cursor.rows { slots } else { saturate(cursor.rows) };
        let range = cursor.slot..cursor.slot.saturating_add(step).min(slots);
        let entries = self.store.retrieve(job, shard, range.clone(), tally.live).await?;
        (cursor.shard, cursor.slot) =
            if range.end == slots { (shard + 1, 0) } else { (shard, range.end) };
        Ok(Some(entries))
    }

    pub(super) async fn all_entries(&self, job: &mut Job<'_>, place: Place) -> Result<Columns> {
        let (entry, len) = (self.entry(), self.len());
        let mut keys = Sink::new(place, len, entry.key_width);
        let mut values = Sink::new(place, len, entry.value_width);
        // What stays on the device is written where it stays, a shard at a time.
        let mut cursor = Cursor::new(match place {
            Place::Host => self.tile_rows(job.room().await?),
            Place::Device => u64::MAX,
        });
        while let Some(entries) = self.next_entries(job, &mut cursor).await? {
            keys.push(job, entries.0).await?;
            values.push(job, entries.1).await?;
        }
        Ok((keys.finish(), values.finish()))
    }

    pub async fn retrieve_all(&self, place: Place) -> Result<Columns> {
        let kept = if place == Place::Device { self.len() * self.entry().bytes() } else { 0 };
        let mut job = self.start(&self.device, kept).await?;
        let (keys, values) = self.all_entries(&mut job, place).await?;
        job.finish().await?;
        Ok((self.hand_over(keys, place).await?, self.hand_over(values, place).await?))
    }

    /// The next entries on the host, and at least one. At the end or an error, it takes the cursor.
    pub async fn next_batch(&self, cursor: &mut Option<Cursor>) -> Option<Result<Columns>> {
        let batch = self.batch_at(cursor.as_mut()?).await.transpose();
        cursor.take_if(|_| !matches!(batch, Some(Ok(_))));
        batch
    }

    async fn batch_at(&self, cursor: &mut Cursor) -> Result<Option<Columns>> {
        Error::require(cursor.rows > 0, "the batch size", "at least 1", cursor.rows)?;
        let mut job = self.start(&self.device, 0).await?;
        let mut moved =
            Cursor { rows: cursor.rows.min(self.tile_rows(job.room().await?)), ..*cursor };
        let mut batch = None;
        while let Some((keys, values)) = self.next_entries(&mut job, &mut moved).await? {
            if keys.len() > 0 {
                batch = Some((job.on_host(keys).await?, job.on_host(values).await?));
                break;
            }
        }
        job.finish().await?;
        (cursor.shard, cursor.slot) = (moved.shard, moved.slot);
        Ok(batch)
    }
}
