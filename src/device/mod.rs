//! Where jobs run: a GPU through wgpu, or the host's cores, inside a memory budget.

mod adapters;
pub(crate) mod array;
mod blocking;
pub(crate) mod budget;
mod builder;
mod deferred;
mod diagnosis;
pub(crate) mod gpu;
mod heaps;
pub(crate) mod job;
pub(crate) mod limits;
pub(crate) mod raw_column;
pub(crate) mod tiles;

use std::fmt;
use std::ops::ControlFlow;
use std::pin::Pin;
use std::sync::Arc;

pub use adapters::{Adapter, AdapterKind, Inventory, Problem};
pub use array::{DeviceArray, Element};
#[cfg(not(target_arch = "wasm32"))]
pub(crate) use blocking::block_on;
pub use builder::{DeviceBuilder, DeviceChoice};
pub(crate) use deferred::Effort;
pub use gpu::timing::KernelTime;
pub(crate) use limits::Limits;

use crate::Result;
pub use crate::host_memory::ensure_room;
use crate::progress::{Callback, Monitor, Progress, Stage};
use crate::threads::Threads;
use budget::Budget;
use deferred::Deferred;
use gpu::Gpu;

/// A future whose code stays in this crate, where an `async fn` is compiled again by each caller.
#[cfg(not(target_arch = "wasm32"))]
pub(crate) type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;
#[cfg(target_arch = "wasm32")]
pub(crate) type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + 'a>>;

/// A GPU or the CPU, with a memory budget.
///
/// A clone is cheap, and shares the budget and the compiled kernels.
///
/// ```
/// use tilewise::device::DeviceChoice;
/// use tilewise::Device;
///
/// let device = Device::builder().choose(DeviceChoice::Cpu).memory(512 << 20).threads(2).build()?;
/// assert_eq!(device.to_string(), "CPU (2 threads)");
/// # Ok::<(), tilewise::Error>(())
/// ```
#[derive(Clone)]
pub struct Device {
    shared: Arc<Shared>,
    progress: Option<Callback>,
    /// The GPU to come, if it was built lazily. It is then the CPU itself.
    deferred: Option<Arc<Deferred>>,
}

struct Shared {
    gpu: Option<Gpu>,
    budget: Arc<Budget>,
    threads: Threads,
    limits: Limits,
    passed_over: Vec<Problem>,
    /// The CPU, beside a GPU that the caller did not insist on.
    alternative: Option<Arc<Shared>>,
}

impl Device {
    /// Chooses the adapter, the budget and the threads.
    pub fn builder() -> DeviceBuilder {
        DeviceBuilder::default()
    }

    /// The same device, with a callback that hears from every job run through the returned handle.
    /// The calls of a set or a map are not reported.
    ///
    /// If the callback breaks, the job ends with [`crate::Error::Cancelled`].
    pub fn with_progress(
        &self,
        callback: impl Fn(&Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        Self { progress: Some(Arc::new(callback)), ..self.clone() }
    }

    /// The adapter in use, or `None` on the CPU.
    pub fn adapter(&self) -> Option<&Adapter> {
        self.shown().gpu().map(Gpu::adapter)
    }

    /// The cards, or their faster kernels, that were unusable when this device was chosen.
    pub fn passed_over(&self) -> &[Problem] {
        &self.shown().shared.passed_over
    }

    /// The budget in bytes, or `None` where only the card's own memory limits it.
    pub fn memory_budget(&self) -> Option<u64> {
        Some(self.shown().budget().limit()).filter(|&limit| limit < u64::MAX)
    }

    /// The bytes now drawn from the budget. Staging buffers stay allocated between jobs. Scratch
    /// that is kept for a moment in case another job can use it does not count.
    pub fn bytes_in_use(&self) -> u64 {
        self.shown().budget().used()
    }

    /// The most bytes that were ever drawn from the budget at once.
    pub fn peak_bytes(&self) -> u64 {
        self.shown().budget().peak()
    }

    /// The bytes that have gone to a GPU since it was opened, with those that it has fetched by itself.
    pub fn uploaded_bytes(&self) -> u64 {
        self.shown().gpu().map_or(0, Gpu::uploaded_bytes)
    }

    /// The kernels that have been started on a GPU since it was opened. Smaller tiles make more.
    pub fn dispatches(&self) -> u64 {
        self.shown().gpu().map_or(0, Gpu::dispatches)
    }

    /// The time in each kernel since the last call, longest first.
    ///
    /// Empty unless the device is a GPU that was built with [`DeviceBuilder::time_kernels`].
    pub fn take_kernel_times(&self) -> Vec<KernelTime> {
        self.shown().gpu().map(|gpu| gpu.kernel_times().take()).unwrap_or_default()
    }

    /// The CPU if `auto` chose this device, and else the device itself.
    pub(crate) fn cpu_if_allowed(&self) -> Self {
        let shared = self.shared.alternative.as_ref().unwrap_or(&self.shared);
        Self { shared: Arc::clone(shared), progress: self.progress.clone(), deferred: None }
    }

    /// The CPU with this device's threads and a default budget of its own, for what has outgrown a GPU.
    pub(crate) fn host_beside(&self) -> Self {
        let host = Self::builder().assemble(None, self.threads().clone(), Vec::new());
        Self { progress: self.progress.clone(), ..host }
    }

    /// The same CPU with the same budget, once no GPU has proved usable.
    #[cfg(not(target_arch = "wasm32"))]
    fn after_passing_over(&self, problems: &[Problem]) -> Self {
        let (budget, threads) = (Arc::clone(self.budget()), self.threads().clone());
        let (limits, passed_over) = (*self.limits(), problems.into());
        let shared = Shared { gpu: None, budget, threads, limits, passed_over, alternative: None };
        Self { shared: Arc::new(shared), progress: None, deferred: None }
    }

    /// The native back end with the same budget, on a thread of its own.
    #[cfg(not(target_arch = "wasm32"))]
    pub(crate) fn on_one_thread(&self) -> Result<Self> {
        let (budget, limits, threads) =
            (Arc::clone(self.budget()), *self.limits(), Threads::new(Some(1))?);
        let shared = Shared {
            gpu: None,
            budget,
            threads,
            limits,
            passed_over: Vec::new(),
            alternative: None,
        };
        Ok(Self { shared: Arc::new(shared), progress: self.progress.clone(), deferred: None })
    }

    /// In a blocking call, waits until no other has the budget, and keeps it to the end.
    pub(crate) fn take_turn(&self) {
        blocking::take_turn(self.budget());
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.shared, &other.shared)
    }

    pub(crate) fn gpu(&self) -> Option<&Gpu> {
        self.shared.gpu.as_ref()
    }

    pub(crate) fn budget(&self) -> &Arc<Budget> {
        &self.shared.budget
    }

    /// The error for a running job that needs `bytes` on top of what is in use. Under a larger
    /// budget a GPU's staging is larger too, and the figure allows for that.
    pub(crate) fn refusal(&self, what: &str, bytes: u64) -> crate::Error {
        let total = self.budget().used().saturating_add(bytes);
        let staging = self.gpu().map_or(0, |_| gpu::most_staging_beside(total));
        self.budget().refusal(what, bytes.saturating_add(staging))
    }

    pub(crate) fn threads(&self) -> &Threads {
        &self.shared.threads
    }

    pub(crate) fn limits(&self) -> &Limits {
        &self.shared.limits
    }

    #[cfg(feature = "csv")]
    pub(crate) fn progress_callback(&self) -> Option<Callback> {
        self.progress.clone()
    }

    pub(crate) fn monitor(&self, stage: Stage, total: u64) -> Result<Monitor> {
        Monitor::start(self.progress.as_ref(), stage, total)
    }

    /// Runs a job to its end. The native back end runs it on one of its own threads, which saves a
    /// hand-over at every step.
    #[cfg(not(target_arch = "wasm32"))]
    pub(crate) fn block_on<T: Send>(&self, job: impl Future<Output = T> + Send) -> T {
        match self.gpu() {
            Some(_) => block_on(job),
            None if self.may_move() => block_on(job),
            None => block_on(async {
                self.take_turn();
                self.threads().run(|| pollster::block_on(job))
            }),
        }
    }
}

#[cfg(not(target_arch = "wasm32"))]
impl Device {
    /// Runs the native part of a job that may go on elsewhere, and keeps the budget no longer than that.
    pub(crate) fn run_part<T: Send>(&self, part: impl Future<Output = T> + Send) -> T {
        blocking::with_turn(self.budget(), || self.threads().run(|| pollster::block_on(part)))
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.adapter(), self.threads().count()) {
            (Some(adapter), _) => adapter.fmt(f),
            (None, 1) => f.write_str("CPU (1 thread)"),
            (None, threads) => write!(f, "CPU ({threads} threads)"),
        }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
