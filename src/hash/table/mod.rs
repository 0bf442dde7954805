//! The untyped table under `HashSet` and `HashMap`: it cuts batches into tiles, counts in u64, and
//! grows.

mod geometry;
pub(crate) mod gpu;
mod native;
mod options;
mod outgrown;
mod retrieve;
mod store;

use std::sync::OnceLock;

pub(super) use geometry::Entry;
pub use options::TableOptions;
pub(super) use retrieve::Cursor;
pub(super) use store::Winner;

use crate::device::job::{Job, Sink};
use crate::device::raw_column::{Place, RawColumn};
use crate::device::tiles::{Tile, Tiling};
use crate::primitives::{convert, key_hash, partition};
use crate::{Device, Error, Result, Stage, text};
use geometry::Geometry;
use store::{Columns, Room, Store, Write};

/// A growing table is never smaller, and every budget must hold a tile this long.
const FEW_KEYS: u64 = 256;
/// Longer tiles would gain nothing, and take scratch that the driver may not have.
const MAX_TILE_ROWS: u64 = 1 << 27;
const NAME: &str = "a batch of keys";

#[derive(Clone, Copy, Default)]
struct Tally {
    live: u64,
    /// Slots with a live or an erased key.
    taken: u64,
}

pub(super) struct Table {
    /// The caller's device, and the one that has the slots.
    owner: Device,
    device: Device,
    options: TableOptions,
    store: Store,
    /// For each shard.
    tallies: Vec<Tally>,
    /// A change was begun and not seen through, so the slots and the tallies may disagree.
    torn: bool,
}

/// A bound on the scratch for a tile: a row is loaded, made canonical and partitioned, and has a
/// place, a number and a flag on its way back.
fn scratch_bytes(entry: Entry, rows: u64) -> u64 {
    rows * (3 * entry.bytes() + 16 + partition::ROW_BYTES) + 2 * partition::FIXED_BYTES
}

fn describe(capacity: u64) -> String {
    format!("a table of {} keys", text::count(capacity))
}

impl Table {
    pub async fn new(device: &Device, entry: Entry, options: TableOptions) -> Result<Self> {
        options.check()?;
        match Self::on(device, entry, options).await {
            Err(refusal) if !options.fixed && Self::has_outgrown(device, &refusal) => {
                let table = Self::on(&device.host_beside(), entry, options).await;
                Ok(Self { owner: device.clone(), ..table.map_err(|_| refusal)? })
            }
            table => table,
        }
    }

    async fn on(device: &Device, entry: Entry, options: TableOptions) -> Result<Self> {
        let capacity = options.capacity.max(if options.fixed { 0 } else { FEW_KEYS });
        let seed = key_hash::fresh_seed();
        let geometry = Geometry::new(entry, capacity, options.load_factor, seed, device.limits());
        let least_bytes = geometry.bytes().saturating_add(scratch_bytes(entry, FEW_KEYS));
        let job = Job::start(device, &describe(capacity), least_bytes).await?;
        let table = Self::allocate(&job, geometry, options).await?;
        job.finish().await?;
        Ok(table)
    }

    async fn allocate(job: &Job<'_>, geometry: Geometry, options: TableOptions) -> Result<Self> {
        let store = Store::new(job, &describe(geometry.capacity), geometry).await?;
        let tallies = vec![Tally::default(); store.geometry().shards() as usize];
        let (owner, device) = (job.device.clone(), job.device.clone());
        Ok(Self { owner, device, options, store, tallies, torn: false })
    }

    pub fn owner(&self) -> &Device {
        &self.owner
    }

    pub fn len(&self) -> u64 {
        self.tallies.iter().map(|tally| tally.live).sum()
    }

    fn taken(&self) -> u64 {
        self.tallies.iter().map(|tally| tally.taken).sum()
    }

    pub fn capacity(&self) -> u64 {
        self.store.geometry().capacity
    }

    pub fn entry(&self) -> Entry {
        self.store.geometry().entry
    }

    /// Starts a job whose results keep `result_bytes` of the budget.
    async fn start<'d>(&self, device: &'d Device, result_bytes: u64) -> Result<Job<'d>> {
        if self.torn {
            let message = "a change to this table was interrupted; only `clear` can be called now";
            return Err(Error::Data(message.into()));
        }
        self.owner.take_turn();
        Job::start(device, NAME, result_bytes + scratch_bytes(self.entry(), FEW_KEYS)).await
    }

    /// Keys as the back end takes them.
    async fn prepare<'a>(&self, keys: RawColumn<'a>) -> Result<RawColumn<'a>> {
        if self.device.gpu().is_some() {
            return Ok(keys);
        }
        let keys = keys.on_host(&self.owner).await?;
        match self.entry().float_keys {
            true => convert::canonical(keys, self.device.threads()),
            false => Ok(keys),
        }
    }

    async fn prepare_entries<'a>(
        &self,
        keys: RawColumn<'a>,
        values: Option<RawColumn<'a>>,
    ) -> Result<(RawColumn<'a>, Option<RawColumn<'a>>)> {
        let values = match values {
            Some(values) if self.device.gpu().is_none() => Some(values.on_host(&self.owner).await?),
            values => values,
        };
        Ok((self.prepare(keys).await?, values))
    }

    /// The rows in a tile whose scratch fits `bytes`.
    fn tile_rows(&self, bytes: u64) -> u64 {
        let (entry, limits) = (self.entry(), self.device.limits());
        let fixed = scratch_bytes(entry, 0);
        let fitting = bytes.saturating_sub(fixed) / (scratch_bytes(entry, 1) - fixed);
        let widest = 4 * u64::from(entry.key_width.max(entry.value_width));
        let most = if self.device.gpu().is_some() { MAX_TILE_ROWS } else { MAX_TILE_ROWS / 8 };
        fitting.min(limits.buffer_bytes / widest).min(limits.tile_rows).min(most).max(1)
    }

    /// Stores the rows. Returns how many keys were new, and which rows if `flags` names a place.
    pub async fn write(
        &mut self,
        keys: RawColumn<'_>,
        values: Option<RawColumn<'_>>,
        winner: Winner,
        flags: Option<Place>,
    ) -> Result<(u64, RawColumn<'static>)> {
        let (device, host, before) = (self.device.clone(), OnceLock::new(), self.len());
        let (mut keys, mut values) = self.prepare_entries(keys, values).await?;
        let mut monitor = self.owner.monitor(Stage::Hashing, keys.len())?;
        let kept = if flags == Some(Place::Device) { 4 * keys.len() } else { 0 };
        let mut job = self.start(&device, kept).await?;
        let mut sink = Sink::new(flags.unwrap_or(Place::Host), keys.len(), 1);

        // Nobody knows how many keys are new before they are tried. A tile that might not fit is
        // kept short until others have, so that little work is undone.
        let (mut start, mut daring) = (0, self.capacity().max(1 << 16));
        while start < keys.len() {
            if self.taken() > self.store.geometry().crowded() {
                self.rebuild(&mut job, self.capacity()).await?;
            }
            let still_kept = kept.saturating_sub(4 * start);
            let most = self.tile_rows(job.room().await?.saturating_sub(still_kept));
            let tile = Tiling::rest(start..keys.len(), most.min(daring));
            let (len, erased) = (self.len(), self.taken() - self.len());
            let write =
                Write { keys: &keys, values: values.as_ref(), winner, flags: flags.is_some() };
            let stored = self.write_tile(&mut job, write, tile).await?;
            if stored.fits(self.capacity() - len) {
                if let Some((flags, place)) = stored.flags.zip(flags) {
                    sink.push(&mut job, self.hand_over(flags, place).await?).await?;
                }
                monitor.advance(tile.len.into(), None)?;
                (start, daring) = (start + u64::from(tile.len), daring.saturating_mul(2));
            } else if len + stored.created() <= self.capacity() && erased > 0 {
                self.rebuild(&mut job, self.capacity()).await?;
            } else {
                let capacity = (len + stored.created()).max(2 * self.capacity());
                match self.grow(&mut job, capacity).await {
                    Err(Error::Budget { .. }) => {
                        return Err(self.refusal_to_hold(len + keys.len() - start, still_kept));
                    }
                    grown => grown?,
                }
                if !self.device.is(job.device) {
                    job.finish().await?;
                    (keys, values) = self.prepare_entries(keys, values).await?;
                    job = self.start(host.get_or_init(|| self.device.clone()), 0).await?;
                }
                daring = capacity.max(1 << 16);
            }
        }
        job.finish().await?;
        Ok((self.len() - before, sink.finish()))
    }

    /// The error for a call that may take the table to `keys` keys, and keeps `result_bytes`. The
    /// table may double several times on the way, and the figure is enough for the last of them.
    fn refusal_to_hold(&self, keys: u64, result_bytes: u64) -> Error {
        let own @ Geometry { entry, seed, .. } = self.store.geometry();
        let bytes = |capacity| {
            Geometry::new(*entry, capacity, self.options.load_factor, *seed, self.device.limits())
                .bytes()
        };
        let both = bytes(keys).saturating_add(bytes(keys.saturating_mul(2)));
        let beside = result_bytes + 2 * scratch_bytes(*entry, FEW_KEYS);
        let what = format!("growing a table to up to {} keys", text::count(keys));
        self.device.refusal(&what, both.saturating_sub(own.bytes()).saturating_add(beside))
    }

    async fn write_tile(
        &mut self,
        job: &mut Job<'_>,
        write: Write<'_>,
        tile: Tile,
    ) -> Result<store::Stored> {
        let room = self.capacity() - self.len();
        let free = Room { keys: room, is_blank: self.taken() == 0 };
        let staged = self.store.stage(job, write, (tile, free)).await?;
        let was_torn = std::mem::replace(&mut self.torn, true);
        let stored = self.store.write(job, staged, room).await?;
        for (tally, gain) in self.tallies.iter_mut().zip(&stored.gains) {
            tally.taken += gain.in_empty_slots;
            tally.live += if stored.fits(room) { gain.in_empty_slots + gain.revived } else { 0 };
        }
        for (tally, gain) in self.tallies.iter_mut().zip(&stored.kept) {
            tally.taken += gain.in_empty_slots;
            tally.live += gain.in_empty_slots + gain.revived;
        }
        self.torn = was_torn;
        Ok(stored)
    }

    /// Makes room for `additional` more keys.
    pub async fn reserve(&mut self, additional: u64) -> Result<()> {
        let (device, capacity) = (self.device.clone(), self.len().saturating_add(additional));
        let mut job = self.start(&device, 0).await?;
        if capacity > self.capacity() {
            self.grow(&mut job, capacity).await?;
        }
        job.finish().await
    }

    async fn grow(&mut self, job: &mut Job<'_>, capacity: u64) -> Result<()> {
        if self.options.fixed {
            return Err(Error::Full { capacity: self.capacity() });
        }
        match self.rebuild(job, capacity).await {
            Err(error) if Self::has_outgrown(&self.device, &error) => {
                self.move_to_host(job, capacity).await
            }
            grown => grown,
        }
    }

    /// Moves the live entries to new slots. If that fails, the table is as it was.
    async fn rebuild(&mut self, job: &mut Job<'_>, capacity: u64) -> Result<()> {
        let Geometry { entry, seed, .. } = *self.store.geometry();
        let load_factor = self.options.load_factor;
        let geometry = Geometry::new(entry, capacity, load_factor, seed, self.device.limits());
        let needed = geometry.bytes().saturating_add(2 * scratch_bytes(entry, FEW_KEYS));
        let allocated = match needed <= job.room().await? {
            true => Self::allocate(job, geometry, self.options).await,
            false => Err(self.device.refusal(&describe(capacity), needed)),
        };
        let mut new = match allocated {
            Err(Error::Budget { .. } | Error::Limit { .. }) if capacity == self.capacity() => {
                return self.rebuild_in_place(job).await;
            }
            new => new?,
        };
        let mut cursor = Cursor::new(self.tile_rows(job.room().await? / 2).min(1 << 26));
        while let Some(entries) = self.next_entries(job, &mut cursor).await? {
            new.refill(job, &entries).await?;
        }
        *self = Self { owner: self.owner.clone(), ..new };
        Ok(())
    }

    /// Drops the erased keys of a table that has no room for a copy, by way of the host.
    async fn rebuild_in_place(&mut self, job: &mut Job<'_>) -> Result<()> {
        let entries = self.all_entries(job, Place::Host).await?;
        self.empty(job).await?;
        self.torn = true;
        let refilled = self.refill(job, &entries).await;
        self.torn = refilled.is_err();
        refilled
    }

    /// Stores entries that a table no larger has held.
    async fn refill(&mut self, job: &mut Job<'_>, (keys, values): &Columns) -> Result<()> {
        let write = Write {
            keys,
            values: (values.len() > 0).then_some(values),
            winner: Winner::First,
            flags: false,
        };
        for tile in Tiling::by_length(keys.len(), self.tile_rows(job.room().await?)).tiles() {
            if self.write_tile(job, write, tile).await?.stuck {
                return Err(Error::Full { capacity: self.capacity() });
            }
        }
        Ok(())
    }

    /// For each key, whether it is there, and its value if `with_values`.
    pub async fn find(
        &self,
        keys: RawColumn<'_>,
        with_values: bool,
        place: Place,
    ) -> Result<Columns> {
        let keys = self.prepare(keys).await?;
        let (rows, width) = (keys.len(), self.entry().value_width * u32::from(with_values));
        let kept = if place == Place::Device { 4 * rows * u64::from(1 + width) } else { 0 };
        let mut job = self.start(&self.device, kept).await?;
        let mut monitor = self.owner.monitor(Stage::Hashing, rows)?;
        let mut flags = Sink::new(place, rows, 1);
        let mut values = Sink::new(place, rows, width);
        let most = self.tile_rows(job.room().await?.saturating_sub(kept));
        for tile in Tiling::by_length(rows, most).tiles() {
            let found = self.store.find(&mut job, &keys, tile, with_values).await?;
            flags.push(&mut job, found.0).await?;
            values.push(&mut job, found.1).await?;
            monitor.advance(tile.len.into(), None)?;
        }
        job.finish().await?;
        Ok((
            self.hand_over(flags.finish(), place).await?,
            self.hand_over(values.finish(), place).await?,
        ))
    }

    /// Returns how many keys were there.
    pub async fn erase(&mut self, keys: RawColumn<'_>) -> Result<u64> {
        let (device, before, keys) = (self.device.clone(), self.len(), self.prepare(keys).await?);
        let mut job = self.start(&device, 0).await?;
        let mut monitor = self.owner.monitor(Stage::Hashing, keys.len())?;
        let write = Write { keys: &keys, values: None, winner: Winner::First, flags: false };
        for tile in Tiling::by_length(keys.len(), self.tile_rows(job.room().await?)).tiles() {
            let staged = self.store.stage(&mut job, write, (tile, Room::default())).await?;
            self.torn = true;
            let erased = self.store.erase(&mut job, staged).await?;
            self.tallies.iter_mut().zip(erased).for_each(|(tally, erased)| tally.live -= erased);
            self.torn = false;
            monitor.advance(tile.len.into(), None)?;
        }
        job.finish().await?;
        Ok(before - self.len())
    }

    pub async fn clear(&mut self) -> Result<()> {
        let device = self.device.clone();
        let mut job = Job::start(&device, NAME, 0).await?;
        self.empty(&mut job).await?;
        job.finish().await
    }

    async fn empty(&mut self, job: &mut Job<'_>) -> Result<()> {
        self.torn = true;
        self.store.clear(job);
        job.room().await?;
        self.tallies.fill(Tally::default());
        self.torn = false;
        Ok(())
    }
}
