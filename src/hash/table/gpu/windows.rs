//! Stores a tile that reaches most of a table's memory, one window of slots at a time.
//!
//! A key's home follows the top bits of its hash, so after a second partitioning each window's rows lie
//! together. One workgroup then owns the window, and all memory is read and written in runs.

use super::{Batch, GpuStore, Staged, TableParams, gains, shader};
use crate::Result;
use crate::device::Limits;
use crate::device::gpu::shader::{Shader, wgsl};
use crate::device::gpu::{Buffer, Stream, Work};
use crate::hash::table::geometry::Entry;
use crate::hash::table::store::{Gain, Room, Winner};
use crate::primitives::THREADS;
use crate::primitives::partition::{PARTITION_BITS, Partitioning, ROW_BYTES};

/// The most rows of a window. It is all ones.
const MAX_ROWS: u32 = (1 << 14) - 1;
/// With more slots than this for each row, visiting only the rows' own is sooner.
const SLOTS_PER_ROW: u64 = 8;
/// A bound on what the second partitioning takes, whatever its rows.
const FIXED_BYTES: u64 = 1 << 20;

fn window_slots(limits: &Limits) -> u32 {
    (limits.workgroup_bytes / 5 - 16).min(8192)
}

pub(super) fn fill_shader(entry: Entry, limits: &Limits) -> Shader {
    shader(wgsl!("hash/fill"), entry).constants([
        ("FILL_THREADS", 1 << limits.invocations.min(1024).ilog2()),
        ("WINDOW", window_slots(limits)),
        ("QUEUE", window_slots(limits) / 4),
        ("ROW", MAX_ROWS),
    ])
}

pub(super) fn pick_shader(width: u32) -> Shader {
    shader(wgsl!("hash/pick"), Entry { key_width: width, value_width: 0, float_keys: false })
}

/// A tile's columns in the order of the windows.
pub(super) struct Windows {
    /// There are 2 to this power.
    bits: u32,
    is_blank: bool,
    partitioning: Partitioning,
    keys: Buffer<u32>,
    /// With the rows' numbers in the tile.
    values: Option<[Buffer<u32>; 2]>,
}

impl Windows {
    /// `None` unless this way is sooner, the budget allows it, and the tile cannot overfill the table.
    pub async fn of(
        store: &GpuStore,
        stream: &mut Stream<'_>,
        staged: &Staged,
        room: Room,
    ) -> Result<Option<Self>> {
        let (geometry, Batch { keys, rows, partitioning, .. }) = (&store.geometry, &staged.batch);
        let (entry, rows, most) =
            (geometry.entry, u64::from(*rows), window_slots(stream.gpu().limits()));
        let fits = |bits: &u32| geometry.zone_slots() >> (bits - geometry.zone_bits) < most;
        let bits = (geometry.zone_bits.max(PARTITION_BITS) + 1..=2 * PARTITION_BITS).find(fits);
        let bytes = rows * (entry.bytes() + 4 + ROW_BYTES) + FIXED_BYTES;
        let pays = !staged.wants_flags
            && (geometry.slots() / SLOTS_PER_ROW..=room.keys).contains(&rows)
            && bytes <= stream.gpu().budget().available();
        let (Some(coarse), Some(bits), true) = (partitioning, bits, pays) else { return Ok(None) };
        let bounds = coarse.bounds(stream).await?;
        let partitioning =
            coarse.refined(stream, (keys, entry.key_width), &bounds, bits - PARTITION_BITS).await?;
        let bounds = stream.download(partitioning.starts(), partitioning.starts().len()).await?;
        stream.submit().await?;
        let keys = partitioning.forward(stream, keys, entry.key_width).await?;
        let mut values = None;
        if let Some(own) = &staged.values {
            coarse.row_numbers(stream, &staged.spare).await?;
            let numbers = partitioning.forward(stream, &staged.spare, 1).await?;
            values = Some([partitioning.forward(stream, own, entry.value_width).await?, numbers]);
        }
        stream.submit().await?;
        // A frequent key would keep one workgroup busy while all others idle.
        let is_even =
            stream.take(bounds).await?.array_windows().all(|[start, end]| end - start <= MAX_ROWS);
        Ok(is_even.then_some(Self { bits, is_blank: room.is_blank, partitioning, keys, values }))
    }

    /// Stores the rows, and leaves in `staged` those that have to go past their window, with their numbers.
    pub async fn fill(
        self,
        store: &GpuStore,
        stream: &mut Stream<'_>,
        staged: &mut Staged,
    ) -> Result<Vec<Gain>> {
        let (geometry, Self { keys, values, .. }) = (&store.geometry, &self);
        let (entry, window_bits) = (geometry.entry, self.bits - geometry.zone_bits);
        let fill = stream.gpu().kernel(&fill_shader(entry, stream.gpu().limits())).await?;
        let [own_values, numbers] = values.as_ref().map_or([keys; 2], |it| it.each_ref());
        let (starts, status) = (self.partitioning.starts(), stream.status());
        for (shard, slots) in (0..).zip(&store.shards) {
            let params = TableParams {
                window_bits,
                blank: self.is_blank.into(),
                assign: (staged.winner == Winner::Last).into(),
                with_values: values.is_some().into(),
                ..store.params(shard, &(0..0))
            };
            let buffers = [
                &**keys,
                own_values,
                numbers,
                starts,
                slots,
                &staged.places,
                &staged.tallies,
                &status,
            ];
            stream
                .dispatch(&fill, &params, &buffers, Work::over(params.zones << window_bits, 1))
                .await?;
        }
        let tallies = stream.fetch(&staged.tallies).await?;
        stream.clear(&staged.tallies, staged.tallies.len());

        let (batch, rows) = (&mut staged.batch, tallies[0]);
        (batch.rows, batch.partitioning) = (rows, None);
        batch.ranges.fill(0..rows);
        if rows == 0 {
            return Ok(gains(&tallies));
        }
        let mut columns = vec![(keys, &batch.keys, entry.key_width)];
        if let Some(left_over) = &staged.values {
            columns
                .extend([(own_values, left_over, entry.value_width), (numbers, &staged.spare, 1)]);
        }
        let (params, work) =
            (TableParams { end: rows, ..TableParams::default() }, Work::over(rows, THREADS));
        for (all, left_over, width) in columns {
            stream
                .run(&pick_shader(width), &params, &[&staged.places, all, left_over], work)
                .await?;
        }
        Ok(gains(&tallies))
    }
}
