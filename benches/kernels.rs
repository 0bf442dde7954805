//! The kernels one by one, timed by the GPU's own timestamps, and the transfers.
//!
//! `TILEWISE_DEVICE` names an adapter; the default is the best. On a software adapter the inputs
//! are far smaller, and the figures say nothing of a real GPU.

use std::time::Duration;

use criterion::{BenchmarkId, Criterion, SamplingMode, Throughput};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use tilewise::device::{AdapterKind, DeviceArray, DeviceChoice};
use tilewise::ndarray::Array2;
use tilewise::{Booster, Dataset, Device, Objective};

/// Uniform values, of which `share_equal` are all the same one.
fn matrix(rows: usize, columns: usize, share_equal: f64) -> Array2<f32> {
    let mut values = vec![0.0; rows * columns];
    values.par_chunks_mut(columns).enumerate().for_each(|(row, values)| {
        let mut random = SmallRng::seed_from_u64(row as u64);
        values.fill_with(|| if random.random_bool(share_equal) { 0.5 } else { random.random() });
    });
    Array2::from_shape_vec((rows, columns), values).expect("the sizes agree")
}

fn dataset(x: &Array2<f32>) -> Dataset {
    let y = x.map_axis(tilewise::ndarray::Axis(1), |row| row.iter().take(12).sum::<f32>());
    Dataset::from_arrays(x.view(), y.view()).expect("the data is valid")
}

/// Opened anew once each input is made: a card that idles meanwhile lowers its clock, and these
/// short jobs do not raise it again.
fn open_device() -> Device {
    let choice = std::env::var("TILEWISE_DEVICE").map_or(DeviceChoice::Gpu, DeviceChoice::Named);
    Device::builder().choose(choice).time_kernels(true).build().expect("there is an adapter")
}

/// The time in `kernel` while `job` runs.
fn time_in<T>(
    device: &Device,
    kernel: &str,
    job: impl FnOnce() -> tilewise::Result<T>,
) -> Duration {
    device.take_kernel_times();
    job().expect("the job runs");
    let time = device
        .take_kernel_times()
        .into_iter()
        .find(|it| it.name.strip_prefix("boost/") == Some(kernel));
    time.expect("the adapter has timestamp queries").time
}

/// One iteration is one tree.
fn time_trees(device: &Device, data: &Dataset, depth: u32, kernel: &str, trees: u64) -> Duration {
    let rounds = trees.try_into().expect("criterion asks for few iterations");
    let booster = Booster::new(Objective::Squared).depth(depth).learning_rate(1e-3).rounds(rounds);
    time_in(device, kernel, || booster.fit(device, data))
}

/// Elements are cells: rows times columns.
fn root_histogram(criterion: &mut Criterion, cells: usize) {
    let mut group = criterion.benchmark_group("root_histogram");
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(cells as u64));
    // In the last, 1% of the rows have gradients beyond 16 bits, and all of them share a bin.
    for (bins, columns, share_equal) in
        [("even", 32, 0.0), ("even", 1024, 0.0), ("skewed", 32, 0.9), ("outliers", 32, 0.999)]
    {
        let data = dataset(&matrix(cells / columns, columns, share_equal));
        let device = &open_device();
        group.bench_function(BenchmarkId::new(bins, format!("{columns}_columns")), |bencher| {
            bencher.iter_custom(|trees| time_trees(device, &data, 1, "histogram", trees));
        });
    }
}

/// Elements are rows.
fn tree_of_depth_8(criterion: &mut Criterion, cells: usize) {
    let x = matrix(cells / 32, 32, 0.0);
    let data = dataset(&x);
    let mut group = criterion.benchmark_group("depth_8");
    group.sampling_mode(SamplingMode::Flat).throughput(Throughput::Elements(data.rows()));
    for kernel in ["gradients", "partition", "scatter", "histogram", "search", "leaf_sums"] {
        let device = &open_device();
        group.bench_function(kernel, |bencher| {
            bencher.iter_custom(|trees| time_trees(device, &data, 8, kernel, trees))
        });
    }
    let device = &open_device();
    let model = Booster::new(Objective::Squared)
        .depth(8)
        .rounds(1000)
        .fit(device, &data)
        .expect("the job runs");
    group.bench_function("predict_1000_trees", |bencher| {
        let predict = |_| time_in(device, "predict", || model.predict(device, x.view()));
        bencher.iter_custom(|runs| (0..runs).map(predict).sum());
    });
}

/// With the allocation, by the host's clock.
fn upload(criterion: &mut Criterion, cells: usize) {
    let values = vec![1_u32; cells / 2];
    let device = &open_device();
    let mut group = criterion.benchmark_group("transfer");
    group
        .sampling_mode(SamplingMode::Flat)
        .throughput(Throughput::BytesDecimal(size_of_val(&values[..]) as u64));
    group.bench_function("upload", |bencher| {
        bencher.iter(|| DeviceArray::from_slice(device, &values).expect("it fits"))
    });
}

fn main() {
    let device = open_device();
    println!("{device}");
    let software = device.adapter().is_some_and(|adapter| adapter.kind() == AdapterKind::Software);
    let cells = if software { 1 << 20 } else { 1 << 29 };
    drop(device);
    let mut criterion = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1))
        .configure_from_args();
    for group in [root_histogram, tree_of_depth_8, upload] {
        group(&mut criterion, cells);
    }
    criterion.final_summary();
}
