//! Grouping by hash partitions that stay on the GPU, for groups that outgrow one buffer but not its memory.
//!
//! Races decide the order of a partition's rows, so this serves only requests that ask nothing of it.

use std::ops::Range;

use crate::Result;
use crate::device::gpu::{Buffer, Stream};
use crate::device::job::Job;
use crate::device::raw_column::RawColumn;
use crate::device::tiles::{Tiling, host_index};
use crate::hash::group::plan::Costs;
use crate::hash::group::{Accumulator, Attempt, Grouped, NAME, Request, attempt};
use crate::primitives::partition::{PARTITION_BITS, Partitioning};
use crate::primitives::{convert, key_hash};
use crate::progress::Monitor;

/// A tile's keys and then its other columns, in partitioned order.
struct Sorted {
    columns: Vec<Buffer<u32>>,
    bounds: Vec<u32>,
}

/// `None` if the host has to make the parts.
pub(in crate::hash::group) async fn run(
    job: &mut Job<'_>,
    request: &Request<'_>,
    accumulators: &[Accumulator],
    allowance: u64,
    monitor: &mut Monitor,
) -> Result<Option<Grouped>> {
    let (rows, limits, done) = (request.keys.len(), job.device.limits(), monitor.done());
    let columns = Vec::from_iter([&request.keys].into_iter().chain(&request.columns));
    let widths = Vec::from_iter(columns.iter().map(|it| u64::from(it.width())));
    let results = accumulators.iter().map(|it| u64::from(it.result_width())).sum::<u64>();
    // The sorted rows, a part that may have most of them, and results with room to grow.
    let held = 8 * rows * (widths.iter().sum::<u64>() + widths[0] + results);
    let costs = Costs::of(request, accumulators);
    let allowance = allowance.saturating_sub(held);
    let plan = costs.plan(rows, 0, allowance, limits);
    let parts = (rows + rows / 4).div_ceil(plan.max_groups).next_power_of_two();
    if job.device.gpu().is_none()
        || request.ordered
        || accumulators.iter().any(Accumulator::by_row)
        || request.keys.width() > super::MAX_PARTITIONED_WIDTH
        || allowance < costs.least_bytes()
        || parts > 1 << PARTITION_BITS
    {
        return Ok(None);
    }

    let (seed, width, mut tiles) = (key_hash::fresh_seed(), request.keys.width(), Vec::new());
    for tile in Tiling::by_length(rows, plan.tile_rows).tiles() {
        let stream = job.stream();
        let mut keys = request.keys.load(stream, tile).await?;
        if request.float_keys {
            keys = convert::canonical_tile(stream, &keys, width, tile.len).await?;
        }
        let order = Partitioning::new(stream, &keys, width, tile.len, seed).await?;
        let mut sorted = vec![order.forward(stream, &keys, width).await?];
        for column in &request.columns {
            let loaded = column.load(stream, tile).await?;
            sorted.push(order.forward(stream, &loaded, column.width()).await?);
        }
        tiles.push(Sorted { columns: sorted, bounds: order.bounds(stream).await? });
        monitor.heartbeat()?;
    }

    let results = accumulators.iter().map(|it| RawColumn::empty(it.result_width())).collect();
    let mut all = Grouped::of_results(0, results, accumulators.into());
    all.keys = RawColumn::empty(width);
    let step = host_index((1 << PARTITION_BITS) / parts);
    for first in (0..1 << PARTITION_BITS).step_by(step) {
        let mut own = Vec::new();
        for (at, column) in columns.iter().enumerate() {
            let runs =
                tiles.iter().map(|it| (&it.columns[at], it.bounds[first]..it.bounds[first + step]));
            own.push(joined(job.stream(), runs.collect(), column.width(), plan.tile_rows).await?);
        }
        let keys = own.remove(0);
        let part = Request { keys, float_keys: false, columns: own, ..request.clone() };
        let Attempt::Done(grouped) = attempt(job, &part, accumulators, allowance, monitor).await?
        else {
            monitor.rewind(done);
            return Ok(None);
        };
        all.groups += grouped.groups;
        all.keys.append(grouped.keys);
        all.results.iter_mut().zip(grouped.results).for_each(|(all, own)| all.append(own));
    }
    Ok(Some(all))
}

/// Some `runs` of rows as one column, in buffers of at most `most_rows`, which no run exceeds.
async fn joined(
    stream: &mut Stream<'_>,
    mut runs: Vec<(&Buffer<u32>, Range<u32>)>,
    width: u32,
    most_rows: u64,
) -> Result<RawColumn<'static>> {
    let (mut column, words) = (RawColumn::empty(width), |rows: u64| rows * u64::from(width));
    runs.retain(|it| !it.1.is_empty());
    let mut runs = runs.into_iter().peekable();
    while runs.peek().is_some() {
        let (mut rows, mut own) = (0, Vec::new());
        while let Some((from, run)) = runs.next_if(|it| rows + it.1.len() as u64 <= most_rows) {
            own.push((from, words(run.start.into())..words(run.end.into()), words(rows)));
            rows += run.len() as u64;
        }
        let buffer = stream.scratch(NAME, words(rows)).await?;
        own.into_iter().for_each(|(from, run, at)| stream.copy(from, run, &buffer, at));
        column.append(RawColumn::from_buffer(buffer, rows, width));
    }
    Ok(column)
}
