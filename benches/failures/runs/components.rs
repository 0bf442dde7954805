//! Spanning trees whose first round leaves hundreds of thousands of components.

#[path = "../../cluster/check.rs"]
mod check;
#[path = "../../cluster/workloads.rs"]
mod workloads;

use anyhow::ensure;
use tilewise::{Device, Hdbscan};

use super::Bench;
use workloads::WORKLOADS;

pub fn run(bench: &Bench) -> anyhow::Result<()> {
    for (workload, small_rows, budget) in
        [(&WORKLOADS[0], 5000, Some(bench.size(1 << 30, 600_000))), (&WORKLOADS[1], 900, None)]
    {
        let points = workload.points(bench.size(workload.rows, small_rows));
        println!("  {}, {} x {}", workload.name, points.nrows(), points.ncols());
        let settings = Hdbscan::new(workload.min_cluster_size).min_samples(workload.min_samples);
        let fit = |device: &Device| Ok(settings.fit(device, points.view())?.tree());
        let tree = bench.within(None, fit)?;
        check::sampled_edges(&points, &tree, workload.min_samples)?;
        ensure!(
            budget.is_none() || bench.within(budget, fit)? == tree,
            "the budget changed the tree"
        );
    }
    Ok(())
}
