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
    let mut late = Ok(());
    for (workload, small_rows, budget, most_seconds) in [
        (&WORKLOADS[0], 5000, Some(bench.size(1 << 30, 600_000)), 40.0),
        (&WORKLOADS[1], 900, None, 300.0),
    ] {
        let points = workload.points(bench.size(workload.rows, small_rows));
        println!("  {}, {} x {}", workload.name, points.nrows(), points.ncols());
        let settings = Hdbscan::new(workload.min_cluster_size).min_samples(workload.min_samples);
        let fit = |device: &Device| Ok(settings.fit(device, points.view())?.tree());
        let (tree, seconds) = bench.within(None, fit)?;
        check::sampled_edges(&points, &tree, workload.min_samples)?;
        ensure!(
            budget.is_none() || bench.within(budget, fit)?.0 == tree,
            "the budget changed the tree"
        );
        late = late.and(bench.at_most("the time", seconds, most_seconds));
    }
    late
}
