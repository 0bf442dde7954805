//! A table that outgrows a GPU's budget moves to the host for good, and the native back end serves it.

use super::geometry::Geometry;
use super::{Cursor, Table};
use crate::device::job::Job;
use crate::device::raw_column::{Place, RawColumn};
use crate::{Device, Error, Result};

impl Table {
    /// Whether a table on `device` that failed so might fit the host.
    pub(super) fn has_outgrown(device: &Device, error: &Error) -> bool {
        device.gpu().is_some() && matches!(error, Error::Budget { .. })
    }

    /// Grows on the host, unless that has no room either. If it fails, the table is as it was.
    pub(super) async fn move_to_host(&mut self, job: &mut Job<'_>, capacity: u64) -> Result<()> {
        let host = self.owner.host_beside();
        let Geometry { entry, .. } = *self.store.geometry();
        let mut new = Self::on(&host, entry, self.options.capacity(capacity)).await?;
        let mut host_job = new.start(&host, 0).await?;
        let mut cursor = Cursor::new(self.tile_rows(job.room().await?));
        while let Some((keys, values)) = self.next_entries(job, &mut cursor).await? {
            let entries = (job.on_host(keys).await?, job.on_host(values).await?);
            new.refill(&mut host_job, &entries).await?;
        }
        *self = Self { owner: self.owner.clone(), ..new };
        Ok(())
    }

    /// A result where the caller wants it, though the table has moved.
    pub(super) async fn hand_over(
        &self,
        result: RawColumn<'static>,
        place: Place,
    ) -> Result<RawColumn<'static>> {
        match result.len() {
            _ if self.device.is(&self.owner) => Ok(result),
            0 => Ok(RawColumn::empty(result.width())),
            _ => result.at(place, &self.owner).await,
        }
    }
}
