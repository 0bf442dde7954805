//! What this crate's own tests and benchmarks need to see. None of it is stable.

pub use crate::device::gpu::shader::{Layout, Shader};
pub use crate::device::limits::Limits;
pub use crate::device::tiles::{Tile, Tiling, grid};

use crate::boost::driver::{self, Backend, Job};
use crate::boost::gpu::GpuBackend;
use crate::boost::native::NativeBackend;
use crate::boost::node::GrownTree;
use crate::{Booster, Dataset, Device, Result, Stage};

/// Every kernel, in the variant that a device with these limits runs.
pub fn shaders(limits: &Limits) -> Vec<Shader> {
    let mut shaders = crate::boost::gpu::kernels::shaders(limits);
    shaders.extend([crate::boost::predict::gpu::shader(), crate::device::gpu::self_test::shader()]);
    shaders
}

/// The histograms of the last level that was searched in a first tree.
#[derive(Debug)]
pub struct Trace {
    /// What one unit of a gradient sum and of a hessian sum stands for.
    pub steps: [f64; 2],
    /// The nodes whose histograms were still in their slots at the end.
    pub nodes: Vec<TracedNode>,
}

/// A node with its histogram.
#[derive(Debug, PartialEq)]
pub struct TracedNode {
    /// For each split on the way here, its byte column and which bins went this way.
    pub path: Vec<(usize, Vec<bool>)>,
    /// For each byte column and bin, the sums of gradients and hessians.
    pub histogram: Vec<Vec<[i64; 2]>>,
}

/// Grows the first tree of a training run, and reads its histograms.
pub fn trace_first_tree(device: &Device, booster: &Booster, data: &Dataset) -> Result<Trace> {
    async fn grow(backend: &mut impl Backend, job: &Job<'_>, device: &Device) -> Result<GrownTree> {
        driver::grow(backend, job.tree_id(0, 0), &mut device.monitor(Stage::Training, 1)?).await?;
        backend.finish_round(false).await?;
        Ok(backend.next_round(true).await?.expect("a round was finished").trees.remove(0))
    }
    let job = Job::new(device, booster.settings, data)?;
    let (tree, slots) = pollster::block_on(async {
        if let Some(gpu) = device.gpu() {
            let mut backend = GpuBackend::new(gpu, &job).await?;
            Ok::<_, crate::Error>((
                grow(&mut backend, &job, device).await?,
                backend.histograms().await?,
            ))
        } else {
            let mut backend = NativeBackend::new(device, &job)?;
            Ok((grow(&mut backend, &job, device).await?, backend.histograms()))
        }
    })?;

    let mut level = vec![(0, Vec::new())];
    for _ in 1..job.settings.depth {
        let splits = level
            .into_iter()
            .map(|(id, path)| (&tree.nodes[id], path))
            .filter(|(node, _)| node.left != 0);
        let children = splits.flat_map(|(node, path): (_, Vec<_>)| {
            [0, 1].map(|side| {
                let bins = (0..256).map(|bin| node.goes_left(bin) == (side == 0)).collect();
                (node.left as usize + side, [&path[..], &[(node.column as usize, bins)]].concat())
            })
        });
        level = children.collect();
    }
    // Where nodes went in batches, a later one has taken an earlier one's slot.
    let slot_of = |id: usize| tree.nodes[id].slot as usize;
    let kept =
        |id: usize| level.iter().all(|&(other, _)| other <= id || slot_of(other) != slot_of(id));
    let nodes = level.iter().filter(|(id, _)| kept(*id)).map(|(id, path)| {
        let columns = slots[slot_of(*id)].iter().zip(data.columns());
        TracedNode {
            path: path.clone(),
            histogram: columns.map(|(cells, column)| cells[..column.bins()].to_vec()).collect(),
        }
    });
    let steps = [tree.steps.gradient_step, tree.steps.hessian_step].map(|power| 2_f64.powi(power));
    Ok(Trace { steps, nodes: nodes.collect() })
}
