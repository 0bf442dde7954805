//! What this crate's own tests and benchmarks need to see. None of it is stable.

use std::sync::atomic::Ordering::Relaxed;

pub use crate::device::gpu::Flaw;
pub use crate::device::gpu::shader::{Layout, Shader};
pub use crate::device::limits::Limits;
pub use crate::device::tiles::{Tile, Tiling, grid};

use crate::boost::gpu::GpuBackend;
use crate::boost::grow;
use crate::boost::grow::backend::Backend;
use crate::boost::grow::node::GrownTree;
use crate::boost::grow::schedule::Extent;
use crate::boost::job::{Inputs, Job, TRAINING};
use crate::boost::native::NativeBackend;
use crate::device::gpu::{Buffer, Stream};
use crate::device::tiles::narrow;
use crate::primitives::partition::Partitioning;
use crate::primitives::{host, scan};
use crate::{Booster, Dataset, Device, Result, Stage};

/// Every kernel, in the variant that a device with these limits runs.
pub fn shaders(limits: &Limits) -> Vec<Shader> {
    let mut shaders = crate::boost::gpu::shaders(limits);
    shaders.extend(crate::boost::predict::gpu::shaders());
    shaders.push(crate::device::gpu::self_test::shader());
    shaders.extend([crate::device::gpu::stamp::shader(), crate::check::shader()]);
    shaders.extend(crate::primitives::shaders(limits));
    shaders.extend(crate::hash::shaders(limits));
    shaders.extend(crate::cluster::search::shaders(limits));
    shaders.push(crate::cluster::umap::gpu::shader(2));
    shaders
}

/// The limits that a device chooses its kernels by.
pub fn limits(device: &Device) -> Limits {
    *device.limits()
}

/// The cases of a GPU's check, and the WGSL of every kernel that they ran.
pub fn check_with_kernels(device: &Device) -> Result<(Vec<crate::check::Case>, Vec<String>)> {
    pollster::block_on(async {
        let bench = crate::check::bench(device.gpu(), device.threads()).await?;
        let cases = crate::check::run(bench.clone(), crate::check::Extent::All).await;
        Ok((cases, bench.gpu().map(|gpu| gpu.compiled()).unwrap_or_default()))
    })
}

/// Makes a reader cut CSV into blocks of about this size, so that a short file has many.
#[cfg(feature = "csv")]
pub fn with_block_bytes(
    mut options: crate::data::ReadOptions,
    bytes: usize,
) -> crate::data::ReadOptions {
    options.block_bytes = Some(bytes.max(1));
    options
}

/// The histograms of the last level that was searched in a first tree.
#[derive(Debug)]
pub struct Trace {
    /// What one unit of a gradient sum and of a hessian sum stands for.
    pub steps: [f64; 2],
    /// Every node of the level.
    pub nodes: Vec<TracedNode>,
}

/// For each split on the way to a node, its byte column and which bins went that way.
pub type Path = Vec<(usize, Vec<bool>)>;

/// A node with its histogram.
#[derive(Debug, PartialEq)]
pub struct TracedNode {
    /// Which rows are in it.
    pub path: Path,
    /// For each byte column and bin, the sums of gradients and hessians.
    pub histogram: Vec<Vec<[i64; 2]>>,
}

/// Grows the first tree of a training run, and reads its histograms.
pub fn trace_first_tree(device: &Device, booster: &Booster, data: &Dataset) -> Result<Trace> {
    let Booster { settings, gradients, .. } = booster;
    let inputs = Inputs {
        settings,
        gradients,
        data,
        validation: Vec::new(),
        metrics: &[],
        start: None,
        classes: None,
    };
    let (job, _) = Job::new(&inputs)?;
    pollster::block_on(async {
        match device.gpu() {
            Some(gpu) => trace(GpuBackend::new(gpu, &job).await?, &job, device).await,
            None => trace(NativeBackend::new(device, &job)?, &job, device).await,
        }
    })
}

async fn trace(mut backend: impl Backend, job: &Job<'_>, device: &Device) -> Result<Trace> {
    let (schedule, mut monitor) = (backend.schedule(), device.monitor(Stage::Training, 1)?);
    let mut after_each_pass = Vec::new();
    backend.normalize(TRAINING).await?;
    backend.start_tree(&job.trees_of_round(0, 1).next().expect("a round has a tree")).await?;
    for level in 0..schedule.depth {
        let bound = schedule.extent(level);
        for pass in schedule.passes(Extent { width: backend.width(bound).await?, ..bound }) {
            grow::split_nodes(&mut backend, pass, &mut monitor).await?;
            if level + 1 == schedule.depth {
                after_each_pass.push(backend.histograms().await?);
            }
        }
    }
    let (steps, nodes) = backend.finish_tree().await?;
    let tree =
        GrownTree { steps: backend.take(steps).await?[0], nodes: backend.take(nodes).await? };

    let level = paths_at(&tree, schedule.depth - 1);
    let nodes = level.into_iter().enumerate().map(|(index, (id, path))| {
        let slot = &after_each_pass[index / schedule.slots as usize][tree.nodes[id].slot as usize];
        let columns = slot.iter().zip(&job.training().columns);
        TracedNode {
            path,
            histogram: columns.map(|(cells, column)| cells[..column.bins()].to_vec()).collect(),
        }
    });
    let steps = [tree.steps.gradient_step, tree.steps.hessian_step].map(|power| 2_f64.powi(power));
    Ok(Trace { steps, nodes: nodes.collect() })
}

/// The numbers of a level's nodes, ascending, each with the way to it.
fn paths_at(tree: &GrownTree, level: u32) -> Vec<(usize, Path)> {
    let Some(above) = level.checked_sub(1) else { return vec![(0, Vec::new())] };
    let mut paths = Vec::new();
    for (parent, path) in paths_at(tree, above) {
        let node = &tree.nodes[parent];
        for side in (0..2).filter(|_| node.left != 0) {
            let bins = (0..256).map(|bin| node.goes_left(bin) == (side == 0)).collect();
            paths.push((
                node.left as usize + side,
                [&path[..], &[(node.column as usize, bins)]].concat(),
            ));
        }
    }
    paths.sort();
    paths
}

/// On a GPU, the sum before each value and then the sum of all.
pub fn scan(device: &Device, values: &[u32]) -> Result<Vec<u32>> {
    pollster::block_on(async {
        let (mut stream, buffer) = upload(device, values).await?;
        let total = scan::scan(&mut stream, &buffer, narrow("values", values.len())?).await?;
        Ok([stream.fetch(&buffer).await?, stream.fetch(&total).await?].concat())
    })
}

/// Keys that a GPU has partitioned.
#[derive(Debug)]
pub struct Partitioned {
    /// In their new order.
    pub keys: Vec<u64>,
    /// The row that each was in.
    pub rows: Vec<u32>,
    /// Where each partition starts, and where the last ends.
    pub bounds: Vec<u32>,
    /// The keys, moved back.
    pub back: Vec<u64>,
}

/// Partitions keys on a GPU.
pub fn partition(device: &Device, keys: &[u64]) -> Result<Partitioned> {
    pollster::block_on(async {
        let ((mut stream, buffer), len) =
            (upload(device, bytemuck::cast_slice(keys)).await?, narrow("keys", keys.len())?);
        let partitioning = Partitioning::new(&mut stream, &buffer, 2, len, 1).await?;
        let moved = partitioning.forward(&mut stream, &buffer, 2).await?;
        let (rows, back) =
            (stream.zeros("rows", len.into()).await?, stream.zeros("keys", buffer.len()).await?);
        partitioning.row_numbers(&mut stream, &rows).await?;
        partitioning.back(&mut stream, &moved, 2, &back).await?;
        Ok(Partitioned {
            keys: bytemuck::pod_collect_to_vec(&stream.fetch(&moved).await?),
            rows: stream.fetch(&rows).await?,
            bounds: partitioning.bounds(&mut stream).await?,
            back: bytemuck::pod_collect_to_vec(&stream.fetch(&back).await?),
        })
    })
}

/// The numbers below `len` that `keep` holds for.
pub fn compact_on_host(len: usize, keep: impl Fn(usize) -> bool + Sync) -> Result<Vec<u64>> {
    host::compact(len, keep)
}

/// The numbers below `len`, in order of their part.
pub fn partition_on_host(
    len: usize,
    parts: usize,
    part_of: impl Fn(usize) -> usize + Sync,
) -> Result<Vec<u64>> {
    Ok(host::Parts::new(len, parts, part_of)?.items)
}

async fn upload<'d>(device: &'d Device, words: &[u32]) -> Result<(Stream<'d>, Buffer<u32>)> {
    let mut stream = device.gpu().expect("the device is a GPU").stream("a test", 0).await?;
    let buffer = stream.scratch("a test", words.len() as u64).await?;
    stream.upload(&buffer, 0, words).await?;
    Ok((stream, buffer))
}

/// Makes the `nth` allocation from now fail, counted from 1. Returns how far off the last such was.
pub fn fail_allocation(device: &Device, nth: u64) -> u64 {
    device.budget().faults.countdown.swap(nth, Relaxed)
}

/// Makes every allocation fail that would take more than `bytes` in all, as on a busy card.
pub fn leave_free(device: &Device, bytes: u64) {
    device.budget().faults.free_bytes.store(bytes, Relaxed);
}

/// Frees the staging and scratch that the device keeps between jobs.
pub fn free_idle_memory(device: &Device) {
    device.gpu().into_iter().for_each(|gpu| gpu.free_idle_memory());
}
