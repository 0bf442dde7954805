//! The wgpu side of a device. Nothing above this module touches an encoder or a bind group.

mod buffer;
#[cfg(any(target_arch = "wasm32", test))]
pub(crate) mod comments;
mod encode;
#[cfg(not(target_arch = "wasm32"))]
mod exit;
mod kernel;
#[cfg(feature = "wgpu-31")]
mod lending;
mod pager;
mod pinned;
mod poller;
mod pool;
mod ring;
pub(crate) mod self_test;
pub(crate) mod shader;
pub(crate) mod stamp;
mod stream;
mod swap;
pub(crate) mod timing;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

pub(crate) use buffer::{Buffer, RawBuffer, TiledBuffer};
pub(crate) use kernel::Kernel;
pub(crate) use pager::{Pager, Paging};
pub(crate) use pinned::Pinned;
pub(super) use ring::most_staging_beside;
pub(crate) use stream::{Stream, Ticket, Work};
pub(crate) use swap::{Access, Shelf, Swap};

use super::budget::{self, Budget};
use super::{Adapter, AdapterKind, Limits, heaps};
use crate::threads::Threads;
use crate::{Error, Result};
use poller::Poller;
use pool::Pool;
use ring::{Ring, RingSize};
use timing::KernelTimes;

/// What [`super::DeviceBuilder`] asks of a GPU.
#[derive(Clone, Debug)]
pub(crate) struct Options {
    pub memory: Option<u64>,
    pub baseline: bool,
    pub time_kernels: bool,
    pub submission_time: Duration,
    pub forced_limits: Option<Limits>,
    /// The budget of a card whose driver is not asked what is free.
    pub card_memory: Option<u64>,
    pub before_check: Option<fn(&Adapter)>,
    pub skips_matrices: bool,
    /// The [`Limits::matrix_side`] that the device was opened for.
    pub matrix_side: u32,
    #[cfg(feature = "internals")]
    pub flaw: Option<Flaw>,
}

/// Makes any adapter pass for hardware whose compiler has a bug.
#[cfg(feature = "internals")]
#[derive(Clone, Debug)]
pub struct Flaw {
    /// What becomes of a shader under some limits.
    pub rewrite: fn(&str, &Limits) -> String,
    /// Stands in for the user's cache folder.
    pub cache: std::path::PathBuf,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            memory: None,
            baseline: false,
            skips_matrices: false,
            matrix_side: 0,
            time_kernels: false,
            submission_time: Duration::from_millis(50),
            forced_limits: None,
            card_memory: None,
            before_check: None,
            #[cfg(feature = "internals")]
            flaw: None,
        }
    }
}

impl Options {
    pub fn restrict(&self, limits: Limits) -> Limits {
        self.forced_limits.map_or(limits, |forced| limits.min(forced))
    }

    pub fn is_hardware(&self, adapter: &Adapter) -> bool {
        #[cfg(feature = "internals")]
        if self.flaw.is_some() {
            return true;
        }
        adapter.kind() != AdapterKind::Software
    }
}

pub(crate) struct Gpu {
    idle_ring: Mutex<Option<Ring>>,
    kernels: Mutex<HashMap<String, Kernel>>,
    pool: Arc<Pool>,
    poller: Poller,
    device: wgpu::Device,
    queue: wgpu::Queue,
    adapter: Adapter,
    options: Options,
    limits: Limits,
    budget: Arc<Budget>,
    threads: Threads,
    /// The [`Work::cost`] that one submission may have.
    submission_cost: u64,
    time_kernels: bool,
    kernel_times: KernelTimes,
    uploaded: AtomicU64,
    dispatches: AtomicU64,
}

impl Gpu {
    pub async fn open(
        adapter: &wgpu::Adapter,
        options: &Options,
        threads: &Threads,
    ) -> Result<Self> {
        let mut wanted = wgpu::Features::empty();
        wanted.set(wgpu::Features::TIMESTAMP_QUERY, options.time_kernels);
        wanted.set(wgpu::Features::MAPPABLE_PRIMARY_BUFFERS, !options.baseline);
        let has_matrices = !options.baseline && !options.skips_matrices;
        let matrix_side = if has_matrices { Limits::matrix_side_of(adapter) } else { 0 };
        wanted.set(Limits::MATRIX_FEATURES, matrix_side > 0);
        let descriptor = wgpu::DeviceDescriptor {
            experimental_features: match matrix_side {
                0 => wgpu::ExperimentalFeatures::disabled(),
                // SAFETY: the one kernel with matrices loads and stores them within its workgroup's
                // arrays, at aligned places that do not depend on any data.
                _ => unsafe { wgpu::ExperimentalFeatures::enabled() },
            },
            label: Some("tilewise"),
            required_features: adapter.features() & wanted,
            required_limits: if options.baseline { Default::default() } else { adapter.limits() },
            // Small blocks keep the driver's figure for the process close to the budget's.
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let opened = adapter.request_device(&descriptor).await;
        let (device, queue) = opened.map_err(|error| Error::Device(error.to_string()))?;
        Self::adopt(device, queue, &Options { matrix_side, ..options.clone() }, threads).await
    }

    pub async fn adopt(
        device: wgpu::Device,
        queue: wgpu::Queue,
        options: &Options,
        threads: &Threads,
    ) -> Result<Self> {
        let adapter = Adapter::of(&device.adapter_info());
        let matrix_side = if options.skips_matrices { 0 } else { options.matrix_side };
        let mut limits = Limits { matrix_side, ..Limits::of(&device.limits()) };
        if limits.min(Limits::BASELINE) != Limits::BASELINE {
            return Err(Error::Device(format!(
                "its limits are below WebGPU's defaults: {limits:?}"
            )));
        }
        if options.baseline {
            limits = Limits::BASELINE;
        }
        // Histogram cells a microsecond, of a modest device of each kind.
        let speed: u128 = if adapter.kind() == AdapterKind::Discrete { 100_000 } else { 10_000 };
        let card_memory = heaps::card_memory(&adapter, options.card_memory, &device.limits());
        let cost = options.submission_time.as_micros().saturating_mul(speed).max(1);
        let pool = Arc::<Pool>::default();
        let mut gpu = Self {
            idle_ring: Mutex::default(),
            kernels: Mutex::default(),
            poller: Poller::start(&device, Arc::downgrade(&pool))?,
            pool,
            time_kernels: options.time_kernels
                && device.features().contains(wgpu::Features::TIMESTAMP_QUERY),
            device,
            queue,
            adapter,
            options: options.clone(),
            limits: options.restrict(limits),
            budget: Budget::new(None, || self_test::BUDGET),
            threads: threads.clone(),
            submission_cost: u64::try_from(cost).unwrap_or(u64::MAX),
            kernel_times: KernelTimes::default(),
            uploaded: AtomicU64::default(),
            dispatches: AtomicU64::default(),
        };
        // The test has a budget of its own, so that too small a budget is reported by the job,
        // which knows how much it needs.
        self_test::run(&gpu).await?;
        lock(&gpu.idle_ring).take();
        gpu.kernel_times.take();
        gpu.dispatches.store(0, Relaxed);
        gpu.budget = Budget::new(options.memory, || {
            card_memory.unwrap_or_else(budget::shared_memory_default)
        });
        Ok(gpu)
    }

    /// The same wgpu device under other options, with a budget and kernels of its own.
    pub async fn twin(&self, options: &Options) -> Result<Self> {
        Self::adopt(self.device.clone(), self.queue.clone(), options, &self.threads).await
    }

    pub fn options(&self) -> &Options {
        &self.options
    }

    pub fn threads(&self) -> &Threads {
        &self.threads
    }

    pub fn adapter(&self) -> &Adapter {
        &self.adapter
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    pub fn budget(&self) -> &Arc<Budget> {
        &self.budget
    }

    pub fn submission_cost(&self) -> u64 {
        self.submission_cost
    }

    /// Whether it can use [`Pinned`] memory. A GPU that shares the host's memory would gain nothing.
    pub fn can_pin(&self) -> bool {
        self.device.features().contains(wgpu::Features::MAPPABLE_PRIMARY_BUFFERS)
            && !self.options.baseline
            && self.adapter.kind() != AdapterKind::Integrated
    }

    /// Counts bytes that have crossed the bus toward the device.
    pub fn count_upload(&self, bytes: u64) {
        self.uploaded.fetch_add(bytes, Relaxed);
    }

    pub fn uploaded_bytes(&self) -> u64 {
        self.uploaded.load(Relaxed)
    }

    pub fn dispatches(&self) -> u64 {
        self.dispatches.load(Relaxed)
    }

    pub fn kernel_times(&self) -> &KernelTimes {
        &self.kernel_times
    }

    #[cfg(feature = "internals")]
    pub fn free_idle_memory(&self) {
        lock(&self.idle_ring).take();
        self.pool.free_all();
    }

    /// The WGSL of every kernel that has been compiled.
    #[cfg(feature = "internals")]
    pub fn compiled(&self) -> Vec<String> {
        lock(&self.kernels).keys().cloned().collect()
    }

    /// Starts a job that needs at least `least_bytes` beside its staging, or refuses it with the
    /// budget that would do.
    pub async fn stream(&self, what: &str, least_bytes: u64) -> Result<Stream<'_>> {
        self.stream_beside(what, least_bytes..least_bytes).await
    }

    /// The same for a job that can use a range of `bytes`. If the budget falls short of them, staging
    /// stays small.
    pub async fn stream_beside(&self, what: &str, bytes: Range<u64>) -> Result<Stream<'_>> {
        super::blocking::take_turn(&self.budget);
        let idle = lock(&self.idle_ring).take();
        let idle_bytes = idle.as_ref().map_or(0, |ring| ring.size.bytes());
        let beside_ring = self.budget.used().saturating_sub(idle_bytes).saturating_add(bytes.start);
        let available = self.budget.limit();
        let room = available.saturating_sub(beside_ring);
        let unwanted = room.saturating_sub(bytes.end.saturating_sub(bytes.start));
        let size = RingSize::within(self, room.min(unwanted.max(RingSize::MODEST_BYTES)));
        let needed = beside_ring.saturating_add(size.bytes());
        if needed > available {
            return Err(Error::Budget { what: what.into(), needed, available });
        }
        let ring = match idle.filter(|ring| ring.size == size) {
            Some(ring) => ring,
            None => Ring::smaller_if_refused(self, size).await?,
        };
        Ok(Stream::new(self, ring))
    }

    /// The bytes that a job that needs `least_bytes` would first plan with.
    pub fn allowance(&self, least_bytes: u64) -> u64 {
        self.budget.available().max(least_bytes)
    }

    /// Calls `allocate` with the bytes that it may plan with, at least `least_bytes`. wgpu does not
    /// tell the free memory, so when the driver refuses a plan it is made again, smaller.
    pub async fn fit<T, F: Future<Output = Result<T>>>(
        &self,
        least_bytes: u64,
        allocate: impl Fn(u64) -> F,
    ) -> Result<T> {
        let mut allowance = self.allowance(least_bytes);
        loop {
            match allocate(allowance).await {
                Err(Error::OutOfMemory { in_use }) if allowance > least_bytes => {
                    allowance =
                        self.allowance_after_refusal(allowance, in_use).await.max(least_bytes);
                }
                result => return result,
            }
        }
    }

    /// What to plan with once the driver has refused a plan for `allowance`, with `in_use` granted.
    pub async fn allowance_after_refusal(&self, allowance: u64, in_use: u64) -> u64 {
        // The buffer that was refused may have been far larger than all that was granted.
        let most = allowance.min(in_use.saturating_add(self.limits.buffer_bytes));
        // The rest is left for the driver's own needs, and for other programs to grow into.
        self.grantable(most).await / 8 * 7
    }

    /// How many more bytes the driver grants now, up to `most`. It finds out by asking for them.
    pub async fn grantable(&self, most: u64) -> u64 {
        let (mut held, mut granted) = (Vec::new(), 0);
        _ = poller::poll(&self.device, wgpu::PollType::Poll);
        let mut piece = (most / 16).clamp(4, self.limits.buffer_bytes.min(256 << 20));
        while piece >= (granted / 64).max(4) && granted + piece <= most {
            match self.allocate::<u32>("a trial", piece / 4).await {
                Ok(buffer) => {
                    held.push(buffer);
                    granted += piece;
                }
                Err(_) => piece /= 2,
            }
        }
        drop(held);
        _ = poller::poll(&self.device, wgpu::PollType::Poll);
        if granted + piece > most { most } else { granted }
    }

    /// Runs `calls` and returns the wgpu error that they caused, which would otherwise panic.
    async fn scoped<R>(&self, calls: impl FnOnce() -> R) -> Result<R> {
        use wgpu::ErrorFilter::{Internal, OutOfMemory, Validation};
        // Scopes belong to a thread, so all are popped before the first await.
        let (result, errors) = {
            let scopes =
                [Validation, Internal, OutOfMemory].map(|f| self.device.push_error_scope(f));
            let result = calls();
            let [validation, internal, memory] = scopes;
            (result, [memory.pop(), internal.pop(), validation.pop()])
        };
        for error in errors {
            match error.await {
                None => {}
                Some(wgpu::Error::OutOfMemory { .. }) => {
                    return Err(Error::OutOfMemory { in_use: self.budget.used() });
                }
                Some(error) => return Err(Error::Device(error.to_string())),
            }
        }
        Ok(result)
    }
}

/// The caches behind these locks stay valid if a holder panics.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
