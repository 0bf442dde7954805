//! The loop over a table's tiles, and the seam to the two back ends.

use bytemuck::Pod;
use ndarray::{Array2, ArrayView1, ArrayView2, s};
use rayon::prelude::*;

use super::codes::{Coder, Codes};
use super::forest::Forest;
use super::gpu::GpuWalker;
use super::native::NativeWalker;
use crate::device::Effort;
use crate::device::tiles::{Tiling, host_index};
use crate::progress::Monitor;
use crate::{Device, Result, Rows, Stage};

pub(super) const NAME: &str = "predicting with this model";
/// A tile's codes and results. The host encodes the next tile while the device walks this one.
pub(super) const TILE_BYTES: u64 = 24 << 20;

/// What any prediction takes on a GPU, and how many cores one is worth.
const GPU_SECONDS: f64 = 2e-3;
const GPU_CORES: f64 = 200.0;

pub(super) trait Walker {
    fn tile_rows(&self) -> u64;

    /// Starts on one tile. Its results start from 0, or from `start`.
    async fn walk(&mut self, codes: Codes<'_>, start: Option<Vec<f32>>) -> Result<()>;

    /// Those of the oldest tile not yet taken, if they are ready or `wait` is set.
    async fn next_results(&mut self, wait: bool) -> Result<Option<Array2<f32>>>;

    async fn close(self) -> Result<()>;
}

/// `finish` turns a row of the forest's results into a row of `width` values.
pub(super) async fn run<T: Pod + Send + Sync>(
    device: &Device,
    forest: &Forest<'_>,
    rows: &Rows<'_>,
    start: Option<ArrayView2<'_, f32>>,
    (width, finish): (usize, impl Fn(ArrayView1<'_, f32>, &mut [T]) + Sync),
) -> Result<Array2<T>> {
    let rows = &rows.with_absent(forest.model.absent_is_missing())?;
    let seconds = forest.row_seconds() * rows.len() as f64;
    let device = &device
        .for_job(Effort { core_seconds: seconds, gpu_seconds: GPU_SECONDS + seconds / GPU_CORES });
    let mut job = Prediction {
        device,
        coder: device.threads().run(|| Coder::new(forest, rows))?,
        start: start.as_ref().map(|start| start.view()),
        finish,
        monitor: device.monitor(Stage::Predicting, rows.len())?,
        results: device.threads().run(|| super::zeros(host_index(rows.len()), width))?,
    };
    match device.gpu() {
        Some(gpu) => job.run(GpuWalker::new(gpu, forest, rows.len()).await?, rows).await?,
        None => job.run(NativeWalker::new(device, forest, rows.len())?, rows).await?,
    }
    job.coder.judge(rows)?;
    Ok(job.results)
}

struct Prediction<'a, T, F> {
    device: &'a Device,
    coder: Coder<'a>,
    start: Option<ArrayView2<'a, f32>>,
    finish: F,
    monitor: Monitor,
    results: Array2<T>,
}

impl<T: Pod + Send + Sync, F: Fn(ArrayView1<'_, f32>, &mut [T]) + Sync> Prediction<'_, T, F> {
    async fn run(&mut self, mut walker: impl Walker, rows: &Rows<'_>) -> Result<()> {
        let wanted = self.coder.wanted(rows.columns().len());
        for chunk in rows.chunks(&wanted)? {
            let chunk = chunk?;
            for tile in
                Tiling::by_length(chunk.range().len() as u64, walker.tile_rows()).balanced().tiles()
            {
                let first = chunk.range().start + tile.range().start;
                let start = self.start.map(|all| {
                    all.slice(s![first..first + tile.len as usize, ..]).iter().copied().collect()
                });
                walker.walk(self.coder.codes(&chunk, tile), start).await?;
                self.collect(&mut walker, false).await?;
            }
        }
        self.collect(&mut walker, true).await?;
        walker.close().await
    }

    async fn collect(&mut self, walker: &mut impl Walker, wait: bool) -> Result<()> {
        while let Some(found) = walker.next_results(wait).await? {
            let (width, finish) = (self.results.ncols(), &self.finish);
            let results = self.results.as_slice_mut().expect("a new array is contiguous");
            let rows = results[host_index(self.monitor.done()) * width..].par_chunks_mut(width);
            let rows = rows.zip(0..found.nrows()).with_min_len(1024);
            self.device
                .threads()
                .run(|| rows.for_each(|(row, index)| finish(found.row(index), row)));
            self.monitor.advance(found.nrows() as u64, None)?;
        }
        Ok(())
    }
}
