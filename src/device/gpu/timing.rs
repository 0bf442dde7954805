//! The time in each kernel, from timestamp queries.

use std::sync::Mutex;
use std::time::Duration;

use super::ring::MAX_DISPATCHES;
use super::{Gpu, RawBuffer, lock};
use crate::Result;

/// The time that a GPU spent in one kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelTime {
    /// The kernel's file under `shaders/`, without the extension.
    pub name: &'static str,
    /// How often it was dispatched.
    pub dispatches: u64,
    /// The time of all those dispatches.
    pub time: Duration,
}

#[derive(Default)]
pub(crate) struct KernelTimes(Mutex<Vec<KernelTime>>);

impl KernelTimes {
    /// Adds one submission, which has a start and an end timestamp for each name.
    pub(super) fn add(&self, names: &[&'static str], timestamps: &[u8], nanoseconds_a_tick: f32) {
        let mut times = lock(&self.0);
        for (&name, pair) in names.iter().zip(timestamps.chunks_exact(size_of::<[u64; 2]>())) {
            let [start, end]: [u64; 2] = bytemuck::pod_read_unaligned(pair);
            let seconds = end.saturating_sub(start) as f64 * f64::from(nanoseconds_a_tick) * 1e-9;
            let time = Duration::try_from_secs_f64(seconds).unwrap_or_default();
            match times.iter_mut().find(|kernel| kernel.name == name) {
                Some(kernel) => {
                    kernel.dispatches += 1;
                    kernel.time += time;
                }
                None => times.push(KernelTime { name, dispatches: 1, time }),
            }
        }
    }

    pub fn take(&self) -> Vec<KernelTime> {
        let mut times = std::mem::take(&mut *lock(&self.0));
        times.sort_by_key(|kernel| std::cmp::Reverse(kernel.time));
        times
    }
}

/// Two timestamps for each dispatch of a submission.
pub(super) struct Timer {
    pub queries: wgpu::QuerySet,
    pub resolved: RawBuffer,
}

impl Timer {
    pub const BYTES: u64 = size_of::<[u64; 2]>() as u64 * MAX_DISPATCHES as u64;

    /// `None` unless the device times its kernels.
    pub async fn new(gpu: &Gpu) -> Result<Option<Self>> {
        if !gpu.time_kernels {
            return Ok(None);
        }
        let descriptor = wgpu::QuerySetDescriptor {
            label: None,
            ty: wgpu::QueryType::Timestamp,
            count: 2 * MAX_DISPATCHES,
        };
        let usage = wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC;
        Ok(Some(Self {
            queries: gpu.scoped(|| gpu.device.create_query_set(&descriptor)).await?,
            resolved: gpu.allocate_raw("timestamps", Self::BYTES, usage).await?,
        }))
    }
}
