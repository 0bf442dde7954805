//! A table's slots on a GPU: a buffer for each shard.

mod windows;

use std::ops::Range;

use super::geometry::{ERASED, Entry, Geometry, HASH_BITS, TAKEN, TOP_BITS_AT};
use super::store::{Columns, Gain, Room, Stored, Winner, Write};
use crate::device::gpu::shader::{Shader, ShaderFile, shared_struct, wgsl};
use crate::device::gpu::{Buffer, Gpu, Stream, Work};
use crate::device::raw_column::RawColumn;
use crate::device::tiles::Tile;
use crate::primitives::partition::{PARTITION_BITS, Partitioning};
use crate::primitives::{COMPACTION, THREADS, convert};
use crate::{Error, Result};
use windows::Windows;

const PLACE: ShaderFile = wgsl!("hash/place");
const SETTLE: ShaderFile = wgsl!("hash/settle");
const FIND: ShaderFile = wgsl!("hash/find");
const ERASE: ShaderFile = wgsl!("hash/erase");
const RETRIEVE: ShaderFile = wgsl!("hash/retrieve");

/// The steps of `settle.wgsl`.
const VOTE: u32 = 0;
const MARK: u32 = 1;
const WIN: u32 = 2;
const UNDO: u32 = 3;

const RETRIEVE_BLOCK: u32 = 2048;
/// Up to this many shards, each may read all keys and pass over those of the others.
const FEW_SHARDS: u32 = 4;
const NAME: &str = "a batch of keys";

shared_struct! {
    struct TableParams {
        /// The rows to work on, or for `retrieve` the slots.
        first: u32,
        end: u32,
        seed: u32,
        hash_mask: u32,
        zone_bits: u32,
        zone_slots: u32,
        probes: u32,
        /// The zones of the shard that is bound.
        first_zone: u32,
        zones: u32,
        /// Where that shard's two tallies are.
        tally: u32,
        step: u32,
        assign: u32,
        partitioned: u32,
        with_values: u32,
        /// A zone has 2 to this power windows.
        window_bits: u32,
        /// No slot is taken.
        blank: u32,
    }
}

fn shader(source: ShaderFile, entry: Entry) -> Shader {
    let constants = [
        ("THREADS", THREADS),
        ("WIDTH", entry.key_width),
        ("VALUE_WIDTH", entry.value_width),
        ("TAKEN", TAKEN),
        ("ERASED", ERASED),
        ("HASH_BITS", HASH_BITS),
        ("TOP_BITS_AT", TOP_BITS_AT),
        ("RETRIEVE_BLOCK", RETRIEVE_BLOCK),
        ("VOTE", VOTE),
        ("MARK", MARK),
        ("UNDO", UNDO),
    ];
    let imports = [wgsl!("hash/slots"), wgsl!("hash/search"), COMPACTION];
    Shader::new(source).importable(&imports).constants(constants).declare::<TableParams>()
}

#[cfg(all(feature = "internals", not(target_arch = "wasm32")))]
pub(crate) fn shaders(limits: &crate::device::Limits) -> impl Iterator<Item = Shader> {
    [(1, 0), (2, 2), (4, 1)].into_iter().flat_map(|(key_width, value_width)| {
        let entry = Entry { key_width, value_width, float_keys: false };
        let others = [windows::fill_shader(entry, limits), windows::pick_shader(key_width)];
        [PLACE, SETTLE, FIND, ERASE, RETRIEVE]
            .map(|source| shader(source, entry))
            .into_iter()
            .chain(others)
    })
}

pub(super) struct GpuStore {
    pub geometry: Geometry,
    shards: Vec<Buffer<u32>>,
}

/// A tile of keys on the GPU.
struct Batch {
    keys: Buffer<u32>,
    rows: u32,
    partitioning: Option<Partitioning>,
    /// For each shard, the rows that its keys are among.
    ranges: Vec<Range<u32>>,
}

/// A tile to store or erase, with all the scratch for that.
pub(super) struct Staged {
    batch: Batch,
    values: Option<Buffer<u32>>,
    winner: Winner,
    wants_flags: bool,
    places: Buffer<u32>,
    flags: Buffer<u32>,
    /// For a partitioned tile's row numbers, and then for its flags in their order.
    spare: Buffer<u32>,
    tallies: Buffer<u32>,
    /// The same rows, if they are to be stored window by window.
    windows: Option<Windows>,
}

/// Each shard's, from the tallies.
fn gains(tallies: &[u32]) -> Vec<Gain> {
    let gain = |&[empty, revived]: &[u32; 2]| Gain {
        in_empty_slots: empty.into(),
        revived: revived.into(),
    };
    tallies[1..].as_chunks().0.iter().map(gain).collect()
}

impl Batch {
    /// A column of results in the order of the keys as they were given.
    async fn result(
        &self,
        stream: &mut Stream<'_>,
        mut column: Buffer<u32>,
        width: u32,
    ) -> Result<RawColumn<'static>> {
        if let Some(partitioning) = &self.partitioning {
            let moved = stream.scratch(NAME, column.len()).await?;
            partitioning.back(stream, &column, width, &moved).await?;
            column = moved;
        }
        Ok(RawColumn::from_buffer(column, self.rows.into(), width))
    }
}

impl GpuStore {
    pub async fn new(gpu: &Gpu, what: &str, geometry: Geometry) -> Result<Self> {
        let words = u64::from(geometry.shard_slots()) * u64::from(geometry.entry.words());
        let mut shards = Vec::new();
        for _ in 0..geometry.shards() {
            shards.push(gpu.allocate(what, words).await.map_err(|error| match error {
                Error::OutOfMemory { .. } | Error::Limit { .. } => Error::Limit {
                    what: format!("the memory in bytes for {what}"),
                    needed: geometry.bytes(),
                    limit: Buffer::<u32>::bytes(words) * shards.len() as u64,
                },
                other => other,
            })?);
        }
        Ok(Self { geometry, shards })
    }

    /// Loads a tile. Partitioning pays for itself in atomics that hit the cache, but not in reads.
    async fn load(
        &self,
        stream: &mut Stream<'_>,
        keys: &RawColumn<'_>,
        tile: Tile,
        writes: bool,
    ) -> Result<Batch> {
        let (geometry, rows, width) = (&self.geometry, tile.len, keys.width());
        let mut keys = keys.load(stream, tile).await?;
        if geometry.entry.float_keys {
            keys = convert::canonical_tile(stream, &keys, width, rows).await?;
        }
        let (cache, shards) = (stream.gpu().limits().cache_bytes, geometry.shards());
        let misses = geometry.bytes() > cache && u64::from(rows) > cache / 32;
        let mut batch = Batch { keys, rows, partitioning: None, ranges: Vec::new() };
        batch.ranges.resize(shards as usize, 0..rows);
        if shards > FEW_SHARDS || (writes && misses) {
            let partitioning =
                Partitioning::new(stream, &batch.keys, width, rows, geometry.seed).await?;
            batch.keys = partitioning.forward(stream, &batch.keys, width).await?;
            if shards > 1 {
                let bounds = partitioning.bounds(stream).await?;
                for (shard, range) in batch.ranges.iter_mut().enumerate() {
                    let first = (shard << PARTITION_BITS) / shards as usize;
                    let end = ((shard + 1) << PARTITION_BITS).div_ceil(shards as usize);
                    *range = bounds[first]..bounds[end];
                }
            }
            batch.partitioning = Some(partitioning);
        }
        Ok(batch)
    }

    fn params(&self, shard: u32, range: &Range<u32>) -> TableParams {
        let geometry = &self.geometry;
        TableParams {
            first: range.start,
            end: range.end,
            seed: geometry.seed,
            hash_mask: geometry.hash_mask,
            zone_bits: geometry.zone_bits,
            zone_slots: geometry.zone_slots(),
            probes: geometry.probes(),
            first_zone: shard * geometry.zones_per_shard(),
            zones: geometry.zones_per_shard(),
            tally: 1 + 2 * shard,
            ..TableParams::default()
        }
    }

    /// The dispatch for each shard that a batch has keys for.
    fn visits(&self, batch: &Batch) -> Vec<(&Buffer<u32>, TableParams, Work)> {
        let visits =
            (0..).zip(&self.shards).zip(&batch.ranges).filter(|(_, rows)| !rows.is_empty());
        let visit = |((shard, slots), rows): (_, &Range<u32>)| {
            (slots, self.params(shard, rows), Work::over(rows.end - rows.start, THREADS))
        };
        visits.map(visit).collect()
    }

    pub async fn stage(
        &self,
        stream: &mut Stream<'_>,
        write: Write<'_>,
        (tile, room): (Tile, Room),
    ) -> Result<Staged> {
        let (batch, rows) = (self.load(stream, write.keys, tile, true).await?, u64::from(tile.len));
        let mut values = None;
        if let Some(column) = write.values {
            let loaded = column.load(stream, tile).await?;
            values = Some(match &batch.partitioning {
                Some(partitioning) => partitioning.forward(stream, &loaded, column.width()).await?,
                None => loaded,
            });
        }
        let elects = write.flags || values.is_some();
        let row_numbers = if elects && batch.partitioning.is_some() { rows } else { 0 };
        let mut staged = Staged {
            batch,
            values,
            winner: write.winner,
            wants_flags: write.flags,
            places: stream.scratch(NAME, rows).await?,
            flags: stream.scratch(NAME, if elects { rows } else { 0 }).await?,
            spare: stream.scratch(NAME, row_numbers).await?,
            tallies: stream.zeros(NAME, 1 + 2 * self.shards.len() as u64).await?,
            windows: None,
        };
        staged.windows = Windows::of(self, stream, &staged, room).await?;
        Ok(staged)
    }

    pub async fn write(
        &self,
        stream: &mut Stream<'_>,
        mut staged: Staged,
        room: u64,
    ) -> Result<Stored> {
        let kept = match staged.windows.take() {
            Some(windows) => windows.fill(self, stream, &mut staged).await?,
            None => Vec::new(),
        };
        let Staged {
            batch, values, winner, wants_flags, places, mut flags, spare, tallies, ..
        } = staged;
        let (entry, keys, visits) = (self.geometry.entry, &batch.keys, self.visits(&batch));
        let (has_values, values) = (values.is_some(), values.unwrap_or_else(|| keys.clone()));
        let (rows, status) = (u64::from(batch.rows), stream.status());
        let place = stream.gpu().kernel(&shader(PLACE, entry)).await?;
        for (slots, params, work) in &visits {
            let buffers = [&**keys, &values, slots, &places, &tallies, &status];
            stream.dispatch(&place, params, &buffers, *work).await?;
        }
        let tallies = stream.fetch(&tallies).await?;
        let (stuck, is_numbered) = (tallies[0] != 0, !kept.is_empty());
        let mut stored = Stored { gains: gains(&tallies), kept, stuck, flags: None };

        // Whoever created a key wrote its value, which is right unless another row had that key.
        let contested = has_values && stored.created() < rows;
        let steps: &[u32] = match winner {
            _ if !stored.fits(room) => &[UNDO],
            Winner::First if wants_flags || (contested && stored.created() > 0) => {
                &[VOTE, MARK, WIN]
            }
            Winner::Last if contested => &[VOTE, WIN],
            _ => return Ok(stored),
        };
        let partitioning = batch.partitioning.as_ref().filter(|_| stored.fits(room));
        if let Some(partitioning) = partitioning {
            partitioning.row_numbers(stream, &spare).await?;
        }
        let settle = stream.gpu().kernel(&shader(SETTLE, entry)).await?;
        let (assign, partitioned) =
            ((winner == Winner::Last).into(), (partitioning.is_some() || is_numbered).into());
        for &step in steps {
            for (slots, params, work) in &visits {
                let params = TableParams { step, assign, partitioned, ..*params };
                let buffers = [&**keys, &values, &places, &spare, slots, &flags];
                stream.dispatch(&settle, &params, &buffers, *work).await?;
            }
        }
        if let Some(partitioning) = partitioning.filter(|_| wants_flags) {
            partitioning.back(stream, &flags, 1, &spare).await?;
            flags = spare;
        }
        // The table is whole again only once these steps have run.
        stream.wait().await?;
        stored.flags = wants_flags.then(|| RawColumn::from_buffer(flags, rows, 1));
        Ok(stored)
    }

    pub async fn find(
        &self,
        stream: &mut Stream<'_>,
        keys: &RawColumn<'_>,
        tile: Tile,
        with_values: bool,
    ) -> Result<Columns> {
        let (entry, batch) = (self.geometry.entry, self.load(stream, keys, tile, false).await?);
        let (rows, width) = (u64::from(tile.len), entry.value_width * u32::from(with_values));
        let flags = stream.scratch(NAME, rows).await?;
        let values = stream.scratch(NAME, rows * u64::from(width)).await?;
        let find = stream.gpu().kernel(&shader(FIND, entry)).await?;
        for (slots, params, work) in self.visits(&batch) {
            let params = TableParams { with_values: with_values.into(), ..params };
            stream.dispatch(&find, &params, &[&batch.keys, slots, &flags, &values], work).await?;
        }
        let values = if with_values {
            batch.result(stream, values, width).await?
        } else {
            RawColumn::empty(1)
        };
        Ok((batch.result(stream, flags, 1).await?, values))
    }

    pub async fn erase(&self, stream: &mut Stream<'_>, staged: Staged) -> Result<Vec<u64>> {
        let Staged { batch, tallies, .. } = staged;
        let erase = stream.gpu().kernel(&shader(ERASE, self.geometry.entry)).await?;
        for (slots, params, work) in self.visits(&batch) {
            stream.dispatch(&erase, &params, &[&batch.keys, slots, &tallies], work).await?;
        }
        Ok(stream.fetch(&tallies).await?.into_iter().skip(1).step_by(2).map(u64::from).collect())
    }

    pub async fn retrieve(
        &self,
        stream: &mut Stream<'_>,
        shard: u32,
        slots: Range<u32>,
        live: u64,
    ) -> Result<Columns> {
        let (entry, len) = (self.geometry.entry, slots.end - slots.start);
        let rows = live.min(len.into());
        let keys = stream.scratch(NAME, rows * u64::from(entry.key_width)).await?;
        let values = stream.scratch(NAME, rows * u64::from(entry.value_width)).await?;
        let kept: Buffer<u32> = stream.zeros(NAME, 1).await?;
        let (params, work) = (self.params(shard, &slots), Work::over(len, RETRIEVE_BLOCK));
        let buffers = [&*self.shards[shard as usize], &keys, &values, &kept];
        stream.run(&shader(RETRIEVE, entry), &params, &buffers, work).await?;
        let rows = stream.fetch(&kept).await?[0].into();
        let values = RawColumn::from_buffer(values, rows, entry.value_width);
        Ok((RawColumn::from_buffer(keys, rows, entry.key_width), values))
    }

    pub fn clear(&self, stream: &mut Stream<'_>) {
        self.shards.iter().for_each(|shard| stream.clear(shard, shard.len()));
    }
}
