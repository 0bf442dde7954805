//! Sorting on a GPU: points into the order of their k-d tree.

use super::kernels::{self, AXES, KEYED_POINTS, KEYS, SortParams};
use super::{is_worthwhile, unless_refused};
use crate::cluster::number;
use crate::cluster::search::gpu::THREADS;
use crate::cluster::search::{FEW_DIMS, NAME};
use crate::cluster::space::{LEAF, Space};
use crate::device::gpu::{Buffer, Stream, Work};
use crate::device::job::Job;
use crate::primitives::merge_sort::sort;
use crate::{Device, Result, host_memory};

/// Whether [`ordered`] would try these points.
pub(in crate::cluster) fn orders(device: &Device, len: usize, dims: usize) -> bool {
    let fits = 4 * (len * dims.max(2)) as u64 <= device.limits().buffer_bytes;
    dims <= FEW_DIMS && len > LEAF && fits && is_worthwhile(device, len)
}

/// The space of all points of `placed`, where point i is in row `rows[i]`. `None` if the device has no room.
pub(in crate::cluster) async fn ordered(
    device: &Device,
    placed: &[f32],
    rows: &[u32],
) -> Result<Option<Space<f32>>> {
    let (dims, bytes) = (placed.len() / rows.len(), size_of_val(placed) + 17 * rows.len());
    let Some(mut job) = unless_refused(Job::start(device, NAME, bytes as u64).await)? else {
        return Ok(None);
    };
    let Some(items) = unless_refused(split(job.stream(), placed, dims).await)? else {
        return Ok(None);
    };
    let mut order = device.threads().run(|| host_memory::zeroed("points", rows.len()))?;
    job.stream().read(&items, 0, &mut order).await?;
    drop(items);
    job.finish().await?;
    device.threads().run(|| Space::in_order(placed, dims, rows, |point| order[point][1])).map(Some)
}

/// Level by level, sorts each node's points along its widest dimension, which makes its halves its children.
async fn split(stream: &mut Stream<'_>, values: &[f32], dims: usize) -> Result<Buffer<[u32; 2]>> {
    let len = number(values.len() / dims);
    let placed = stream.scratch(NAME, values.len() as u64).await?;
    let axes: Buffer<u32> = stream.scratch(NAME, len.div_ceil(number(LEAF)).into()).await?;
    let mut items =
        [stream.scratch(NAME, len.into()).await?, stream.scratch(NAME, len.into()).await?];
    stream.upload(&placed, 0, values).await?;
    let [choose, key] = [AXES, KEYS].map(|it| kernels::shader(it, dims));
    let merge = stream.gpu().kernel(&kernels::merge(KEYED_POINTS)).await?;
    for run in (LEAF.ilog2() + 1..=len.next_power_of_two().ilog2()).rev().map(|it| 1 << it) {
        let (params, buffers) = (SortParams { len, run }, [&*placed, &items[0], &axes]);
        stream.run(&choose, &params, &buffers, Work::over(len.div_ceil(run), THREADS)).await?;
        stream.run(&key, &params, &buffers, Work::over(len, THREADS)).await?;
        sort(stream, (&merge, None), &mut items, [len, run]).await?;
    }
    let [sorted, _] = items;
    Ok(sorted)
}
