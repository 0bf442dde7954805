//! Where a workload's time goes.

use serde::Deserialize;
use tilewise::device::DeviceBuilder;
use tilewise::ndarray::s;
use tilewise::{Device, Model};

use crate::runs::timed;
use crate::synthetic::{Table, Workload};

/// The rows that are predicted one by one, and explained.
const EXPLAINED_ROWS: usize = 100_000;
/// The rows that tell how a tree shares them out.
const SAMPLE_ROWS: usize = 20_000;

#[derive(Deserialize)]
struct Trees {
    trees: Vec<Tree>,
}

#[derive(Deserialize)]
struct Tree {
    left: Vec<usize>,
}

/// How often a row is added to a histogram in a round: at the root, and in each smaller child
/// above the last level.
fn additions(device: &Device, model: &Model, depth: u32, table: &Table) -> anyhow::Result<f64> {
    let Trees { trees } = serde_json::from_str(&model.to_json())?;
    let sampled = SAMPLE_ROWS.min(table.x.nrows());
    let (leaves, mut added) = (model.leaves(device, table.x.slice(s![..sampled, ..]))?, 0);
    for (Tree { left }, leaves) in trees.iter().zip(leaves.columns()) {
        let (mut rows, mut levels) = (vec![0; left.len()], vec![0; left.len()]);
        leaves.for_each(|&leaf| rows[leaf as usize] += 1);
        let splits = left.iter().copied().enumerate().filter(|it| it.1 != 0);
        for (node, left) in splits.clone() {
            [levels[left], levels[left + 1]] = [levels[node] + 1; 2];
        }
        for (node, left) in splits.rev() {
            rows[node] = rows[left] + rows[left + 1];
            added += if levels[left] < depth { usize::min(rows[left], rows[left + 1]) } else { 0 };
        }
        added += sampled;
    }
    Ok(added as f64 / sampled as f64 / f64::from(model.rounds()))
}

/// The time in each kernel, from a run of its own.
pub fn kernels(settings: DeviceBuilder, workload: &Workload, train: &Table) -> anyhow::Result<()> {
    let device = settings.time_kernels(true).build()?;
    let model = workload.booster().fit(&device, &train.ingest()?)?;
    let rounds = f64::from(workload.rounds);
    let kernels = device.take_kernel_times().into_iter().map(|kernel| {
        let micros = kernel.time.as_secs_f64() * 1e6 / rounds;
        format!("{} {micros:.0}", kernel.name.trim_start_matches("boost/"))
    });
    let (kernels, peak) =
        (kernels.collect::<Vec<_>>().join(", "), bytesize::ByteSize(device.peak_bytes()));
    model.predict(&device, train.x.view())?;
    let walking: f64 = device.take_kernel_times().iter().map(|it| it.time.as_secs_f64()).sum();
    let cells = additions(&device, &model, workload.depth, train)? * train.x.len() as f64 / 1e6;
    println!("  peak {peak}; {cells:.0}M histogram cells a round; µs a round: {kernels}");
    println!("  {:.1} ms in the kernel of prediction", walking * 1e3);
    Ok(())
}

/// The time of a prediction for one row, and of its Shapley values.
pub fn rows(device: &Device, workload: &Workload, train: &Table) -> anyhow::Result<()> {
    let model = workload.booster().fit(device, &train.ingest()?)?;
    let some = train.x.slice(s![..EXPLAINED_ROWS.min(train.x.nrows()), ..]);
    let rows = || some.rows().into_iter().flat_map(|row| row.to_slice());
    let (_, one_by_one) = timed(|| rows().try_for_each(|row| model.predict_row(row).map(drop)))?;
    let (_, explaining) = timed(|| model.shap_values(device, some))?;
    let [single, shap] =
        [one_by_one, explaining].map(|seconds| seconds * 1e6 / some.nrows() as f64);
    println!("  µs a row: predict_row {single:.1}, shap_values {shap:.1}");
    Ok(())
}
