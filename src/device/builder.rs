//! Choosing and opening a [`Device`].

use std::convert::Infallible;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use super::adapters::{self, Adapter, Problem};
use super::budget::{self, Budget};
use super::gpu::{Gpu, Options};
use super::{Boxed, Device, Limits, Shared, diagnosis};
use crate::threads::Threads;
use crate::{Error, Result};

/// Tries a GPU on known answers, and says how it fails.
pub(crate) type Trial = fn(&Gpu) -> Boxed<'_, Result<(), String>>;

/// Which device to open. Parses from `auto`, `cpu`, `gpu`, `gpu:N` or a name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DeviceChoice {
    /// The best hardware GPU that works, or else the CPU. Never a software adapter. A
    /// [long and very sparse table](crate::Dataset::device_for_training) trains on the CPU in any case.
    #[default]
    Auto,
    /// The native back end. It touches no graphics driver.
    Cpu,
    /// The best adapter that works, a software one if there is no other.
    Gpu,
    /// The best adapter whose [`crate::device::Adapter`] description contains this text, in any case.
    Named(String),
    /// The adapter at this index, from 0, among those of the best one's API. It tells like cards
    /// apart.
    Numbered(usize),
}

impl FromStr for DeviceChoice {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(match text.to_lowercase().as_str() {
            "auto" => Self::Auto,
            "cpu" => Self::Cpu,
            "gpu" => Self::Gpu,
            other => match other.strip_prefix("gpu:").and_then(|it| it.parse().ok()) {
                Some(index) => Self::Numbered(index),
                None => Self::Named(text.into()),
            },
        })
    }
}

/// The settings of a [`Device`]. See there for an example.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct DeviceBuilder {
    choice: DeviceChoice,
    threads: Option<usize>,
    skips_check: bool,
    options: Options,
}

impl DeviceBuilder {
    /// Which device to open. The default is [`DeviceChoice::Auto`].
    pub fn choose(mut self, choice: DeviceChoice) -> Self {
        self.choice = choice;
        self
    }

    /// The most bytes to hold on the device at once, staging included.
    ///
    /// By default a discrete card gives what its driver grants, and a device that shares the
    /// host's memory gives half of the RAM. On the CPU the budget covers histograms and scratch.
    ///
    /// Under a stated budget, blocking calls from several threads take turns.
    pub fn memory(mut self, bytes: u64) -> Self {
        self.options.memory = Some(bytes);
        self
    }

    /// Host threads, for the native back end and for filling transfers. The default is all cores.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// Opens the adapter with WebGPU's default limits, as a browser might, and so runs the
    /// portable baseline of every kernel. Results do not change.
    pub fn baseline(mut self, baseline: bool) -> Self {
        self.options.baseline = baseline;
        self
    }

    /// Whether to search neighbours on the adapter's matrix units, as is the default where it has
    /// any that pass the check. Results do not change.
    pub fn matrix_units(mut self, enabled: bool) -> Self {
        self.options.skips_matrices = !enabled;
        self
    }

    /// Roughly how long one submission may keep the GPU busy. The default is 50 ms; an app that
    /// draws on the same GPU may want less.
    pub fn submission_time(mut self, time: Duration) -> Self {
        self.options.submission_time = time;
        self
    }

    /// Times every dispatch, for [`Device::take_kernel_times`], where the adapter has timestamp
    /// queries. This adds some microseconds to each.
    pub fn time_kernels(mut self, enabled: bool) -> Self {
        self.options.time_kernels = enabled;
        self
    }

    /// Lowers the device's limits, so that small inputs take many tiles.
    #[cfg(feature = "internals")]
    #[doc(hidden)]
    pub fn force_limits(mut self, limits: Limits) -> Self {
        self.options.forced_limits = Some(limits);
        self
    }

    /// Gives the adapter a bug.
    #[cfg(feature = "internals")]
    #[doc(hidden)]
    pub fn flaw(mut self, flaw: super::gpu::Flaw) -> Self {
        self.options.flaw = Some(flaw);
        self
    }

    /// Whether a hardware GPU must pass [`Device::check`] before it is used, as it must by default.
    /// The outcome is kept in the user's cache folder until the driver or Tilewise changes.
    pub fn check_first(mut self, check_first: bool) -> Self {
        self.skips_check = !check_first;
        self
    }

    /// Is called when that check has to run, which takes a while.
    pub fn before_check(mut self, callback: fn(&Adapter)) -> Self {
        self.options.before_check = Some(callback);
        self
    }

    pub(crate) async fn open(self, trial: Trial) -> Result<Device> {
        self.open_on(Threads::new(self.threads)?, trial).await
    }

    #[cfg(not(target_arch = "wasm32"))]
    pub(crate) fn open_lazily(self, trial: Trial) -> Result<Device> {
        if self.choice != DeviceChoice::Auto {
            return pollster::block_on(self.open(trial));
        }
        let threads = Threads::new(self.threads)?;
        let host = self.assemble(None, threads.clone(), Vec::new());
        let own = host.clone();
        Ok(host.deferring(move || {
            let found = pollster::block_on(self.open_on(threads.clone(), trial)).ok()?;
            Some(if found.gpu().is_some() {
                found
            } else {
                own.after_passing_over(found.passed_over())
            })
        }))
    }

    async fn open_on(&self, threads: Threads, trial: Trial) -> Result<Device> {
        if self.choice == DeviceChoice::Cpu {
            return Ok(self.assemble(None, threads, Vec::new()));
        }
        let found = adapters::enumerate().await;
        let described: Vec<_> = found.iter().map(|it| it.adapter.clone()).collect();
        let mut problems = diagnosis::cards_without_adapter(&described);
        let same_api = (0..described.len()).filter(|&it| described[it].api() == described[0].api());
        let numbered: Vec<_> = same_api.collect();
        for (index, offer) in found.iter().enumerate() {
            let adapter = &offer.adapter;
            let wanted = match &self.choice {
                DeviceChoice::Auto => self.options.is_hardware(adapter),
                DeviceChoice::Named(name) => {
                    adapter.to_string().to_lowercase().contains(&name.to_lowercase())
                }
                DeviceChoice::Numbered(number) => numbered.get(*number) == Some(&index),
                DeviceChoice::Cpu | DeviceChoice::Gpu => true,
            };
            if !wanted {
                continue;
            }
            match offer.open(&self.options, &threads).await {
                Ok(gpu) => match self.admit(gpu, trial, &mut problems).await {
                    Ok(gpu) => return Ok(self.assemble(Some(gpu), threads, problems)),
                    Err(reason) => problems.push(Problem::wrong(adapter, reason)),
                },
                Err(error) => problems.push(Problem::failed(adapter, &error)),
            }
        }
        let reason = match (&self.choice, problems.last()) {
            (DeviceChoice::Auto, _) => return Ok(self.assemble(None, threads, problems)),
            (_, Some(problem)) => problem.to_string(),
            (DeviceChoice::Named(name), None) if !described.is_empty() => {
                let names: Vec<_> = described.iter().map(ToString::to_string).collect();
                format!("no adapter is called {name:?}; there is {}", crate::text::list(&names))
            }
            (DeviceChoice::Numbered(number), None) if !described.is_empty() => {
                format!("no adapter is called gpu:{number}; the last is gpu:{}", numbered.len() - 1)
            }
            _ => "no Vulkan, Metal, DX12 or WebGPU adapter was found".into(),
        };
        let fix = problems.last().map_or("choose another device, such as the CPU", Problem::fix);
        Err(Error::NoAdapter { reason, fix: Some(fix.into()) })
    }

    /// Wraps a wgpu device that the caller owns.
    #[cfg(feature = "wgpu-31")]
    pub(crate) async fn adopt(
        self,
        device: wgpu::Device,
        queue: wgpu::Queue,
        trial: Trial,
    ) -> Result<Device> {
        let (threads, mut problems) = (Threads::new(self.threads)?, Vec::new());
        let gpu = Gpu::adopt(device, queue, &self.options, &threads).await?;
        let gpu = self.admit(gpu, trial, &mut problems).await.map_err(Error::Device)?;
        Ok(self.choose(DeviceChoice::Gpu).assemble(Some(gpu), threads, problems))
    }

    /// `gpu` if it passes the trial, or else the first that does of itself without matrix units and its baseline.
    async fn admit(
        &self,
        gpu: Gpu,
        trial: Trial,
        problems: &mut Vec<Problem>,
    ) -> Result<Gpu, String> {
        if self.skips_check || !self.options.is_hardware(gpu.adapter()) {
            return Ok(gpu);
        }
        let Err(reason) = trial(&gpu).await else { return Ok(gpu) };
        if gpu.limits().matrix_side > 0
            && let Ok(plain) =
                gpu.twin(&Options { skips_matrices: true, ..gpu.options().clone() }).await
            && trial(&plain).await.is_ok()
        {
            problems.push(Problem::wrong(format!("the matrix units of {}", gpu.adapter()), reason));
            return Ok(plain);
        }
        let baseline = gpu.twin(&Options { baseline: true, ..gpu.options().clone() }).await;
        let Some(baseline) = baseline.ok().filter(|it| it.limits() != gpu.limits()) else {
            return Err(reason);
        };
        trial(&baseline).await?;
        problems.push(Problem::wrong(format!("the faster kernels of {}", gpu.adapter()), reason));
        Ok(baseline)
    }

    /// A device with these settings on a GPU that is open, or on the CPU.
    pub(crate) fn assemble(
        &self,
        gpu: Option<Gpu>,
        threads: Threads,
        passed_over: Vec<Problem>,
    ) -> Device {
        let (budget, limits) = match &gpu {
            Some(gpu) => (Arc::clone(gpu.budget()), *gpu.limits()),
            None => (
                Budget::new(self.options.memory, budget::shared_memory_default),
                self.options.restrict(Limits::HOST),
            ),
        };
        let is_optional = gpu.is_some() && self.choice == DeviceChoice::Auto;
        let alternative =
            is_optional.then(|| self.assemble(None, threads.clone(), Vec::new()).shared);
        let shared = Shared { gpu, budget, threads, limits, passed_over, alternative };
        Device { shared: Arc::new(shared), progress: None, deferred: None }
    }
}
