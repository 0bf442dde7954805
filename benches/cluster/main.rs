//! HDBSCAN from a host array to labels, checked against brute force, and beside fast_hdbscan.

mod check;
mod workloads;

use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, ensure};
use clap::Parser;
use serde_json::json;
use tilewise::cluster::Clustering;
use tilewise::device::DeviceChoice;
use tilewise::ndarray::{Array2, s};
use tilewise::{Device, Hdbscan, SpanningTree};

use workloads::{WORKLOADS, Workload};

const PEER: &str = include_str!("../peers/run_fast_hdbscan.py");

#[derive(Parser)]
struct Options {
    /// normal, embeddings, topics, plane, blobs, dense, islands, space, small-plane or small-blobs [default: the first seven]
    workloads: Vec<String>,
    #[arg(long, default_value = "auto")]
    device: DeviceChoice,
    /// Use WebGPU's default limits
    #[arg(long)]
    baseline: bool,
    /// Also run under this budget, and compare the trees
    #[arg(long)]
    memory: Option<bytesize::ByteSize>,
    /// Also run without matrix units, and compare the trees
    #[arg(long)]
    without_matrices: bool,
    /// Also time the spanning tree alone
    #[arg(long)]
    tree: bool,
    /// Leave out the check by brute force
    #[arg(long)]
    unchecked: bool,
    /// In place of each workload's own rows
    #[arg(long)]
    rows: Option<usize>,
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..))]
    repeats: u8,
    /// Also print the time in each kernel and stage
    #[arg(long)]
    profile: bool,
    /// Also time fast_hdbscan
    #[arg(long)]
    peer: bool,
    /// A Python that has it
    #[arg(long, default_value = "python3")]
    python: String,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

impl Options {
    /// The median time and the last result, after a warm-up on a few of the points.
    fn run(
        &self,
        workload: &Workload,
        points: &Array2<f32>,
        (memory, matrix_units): (Option<u64>, bool),
    ) -> anyhow::Result<(f64, Clustering)> {
        let builder = Device::builder()
            .choose(self.device.clone())
            .baseline(self.baseline)
            .matrix_units(matrix_units)
            .time_kernels(self.profile);
        let device =
            memory.into_iter().fold(builder, |builder, bytes| builder.memory(bytes)).build()?;
        let settings = Hdbscan::new(workload.min_cluster_size).min_samples(workload.min_samples);
        settings.fit(&device, points.slice(s![..points.nrows().min(20_000), ..]))?;
        let (mut times, mut last) = (Vec::new(), None);
        for _ in 0..self.repeats {
            drop((last.take(), device.take_kernel_times()));
            let start = Instant::now();
            let watched = device.with_progress(move |it| {
                if it.done == it.total {
                    print!("{:?} ended at {:.2} s; ", it.stage, start.elapsed().as_secs_f64());
                }
                std::ops::ControlFlow::Continue(())
            });
            last =
                Some(settings.fit(if self.profile { &watched } else { &device }, points.view())?);
            times.push(start.elapsed().as_secs_f64());
        }
        device
            .take_kernel_times()
            .iter()
            .for_each(|it| print!("{} {:.3} s; ", it.name, it.time.as_secs_f64()));
        times.sort_by(f64::total_cmp);
        let (seconds, clustering) = (times[times.len() / 2], last.context("it ran")?);
        println!(
            "{}, {} x {}, on {device}: {seconds:.2} s, {} clusters, peak {}",
            workload.name,
            points.nrows(),
            points.ncols(),
            clustering.clusters(),
            bytesize::ByteSize(device.peak_bytes())
        );
        if self.tree {
            let (spanning, mut times) =
                (SpanningTree::new().min_samples(workload.min_samples), Vec::new());
            for _ in 0..self.repeats {
                let start = Instant::now();
                let tree = spanning.fit(&device, points.view())?;
                times.push(start.elapsed().as_secs_f64());
                ensure!(tree == clustering.tree(), "the tree alone is another");
            }
            times.sort_by(f64::total_cmp);
            println!("  the tree alone: {:.2} s", times[times.len() / 2]);
        }
        Ok((seconds, clustering))
    }

    fn time_peer(
        &self,
        workload: &Workload,
        points: &Array2<f32>,
        ours: f64,
    ) -> anyhow::Result<()> {
        let file = tempfile::NamedTempFile::new()?;
        ndarray_npy::write_npy(&file, points)?;
        let Workload { min_cluster_size, min_samples, .. } = workload;
        let job = json!({"file": file.path(), "size": min_cluster_size, "samples": min_samples, "repeats": self.repeats});
        let output = Command::new(&self.python)
            .args(["-c", PEER, &job.to_string()])
            .stderr(Stdio::inherit())
            .output()?;
        ensure!(output.status.success(), "fast_hdbscan failed");
        let (version, seconds, clusters): (String, f64, usize) =
            serde_json::from_slice(&output.stdout)?;
        println!(
            "  fast_hdbscan {version}: {seconds:.2} s, {clusters} clusters; {:.1}x",
            seconds / ours
        );
        Ok(())
    }
}

fn main() -> anyhow::Result<()> {
    let options = Options::parse();
    let find = |name: &String| {
        WORKLOADS
            .iter()
            .find(|it| it.name == name)
            .with_context(|| format!("no workload is called {name}"))
    };
    let named = options.workloads.iter().map(find).collect::<anyhow::Result<Vec<_>>>()?;
    for workload in if named.is_empty() { WORKLOADS[..7].iter().collect() } else { named } {
        let points = workload.points(options.rows.unwrap_or(workload.rows));
        let (seconds, clustering) = options.run(workload, &points, (None, true))?;
        let tree = clustering.tree();
        if !options.unchecked {
            check::sampled_edges(&points, &tree, workload.min_samples)?;
        }
        if let Some(memory) = options.memory {
            let other = options.run(workload, &points, (Some(memory.as_u64()), true))?.1;
            ensure!(
                other.tree() == tree && other.labels() == clustering.labels(),
                "the budget changed the result"
            );
            println!("  the same tree and labels under {memory}");
        }
        if options.without_matrices {
            let other = options.run(workload, &points, (None, false))?.1;
            ensure!(other.tree() == tree, "the matrix units changed the result");
            println!("  the same tree without matrix units");
        }
        if options.peer {
            options.time_peer(workload, &points, seconds)?;
        }
    }
    Ok(())
}
