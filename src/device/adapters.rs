//! The adapters of this machine, best first.

use std::fmt;

use super::diagnosis;
use super::gpu::{Gpu, Options};
use super::heaps::{self, Guard};
use crate::threads::Threads;
use crate::{Error, Result};

/// What an adapter runs on. The order is that of preference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum AdapterKind {
    /// A card with its own memory.
    Discrete,
    /// A GPU that shares the host's memory.
    Integrated,
    /// A virtual GPU, or one that a browser does not describe.
    Other,
    /// A driver that emulates a GPU on the CPU. The native back end is far faster.
    Software,
}

/// A GPU as one graphics API offers it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Adapter {
    name: String,
    api: &'static str,
    driver: String,
    kind: AdapterKind,
    pub(super) vendor: u32,
}

impl Adapter {
    pub(crate) fn of(info: &wgpu::AdapterInfo) -> Self {
        Self {
            name: if info.name.is_empty() { "GPU".into() } else { info.name.clone() },
            api: match info.backend {
                wgpu::Backend::Vulkan => "Vulkan",
                wgpu::Backend::Metal => "Metal",
                wgpu::Backend::Dx12 => "DX12",
                wgpu::Backend::BrowserWebGpu => "WebGPU",
                other => other.to_str(),
            },
            driver: format!("{} {}", info.driver, info.driver_info).trim().into(),
            kind: match info.device_type {
                wgpu::DeviceType::DiscreteGpu => AdapterKind::Discrete,
                wgpu::DeviceType::IntegratedGpu => AdapterKind::Integrated,
                wgpu::DeviceType::VirtualGpu | wgpu::DeviceType::Other => AdapterKind::Other,
                wgpu::DeviceType::Cpu => AdapterKind::Software,
            },
            vendor: info.vendor,
        }
    }

    /// The name that the driver gives it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// `Vulkan`, `Metal`, `DX12` or `WebGPU`.
    pub fn api(&self) -> &str {
        self.api
    }

    /// The driver's name and version, where the API tells them.
    pub fn driver(&self) -> &str {
        &self.driver
    }

    /// What it runs on.
    pub fn kind(&self) -> AdapterKind {
        self.kind
    }
}

impl fmt::Display for Adapter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name, self.api)
    }
}

/// A card that is present but cannot be used. It displays as the card and the reason.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    pub(super) card: String,
    pub(super) reason: String,
    pub(super) fix: String,
}

impl Problem {
    pub(super) fn failed(adapter: &Adapter, error: &Error) -> Self {
        Self {
            card: adapter.to_string(),
            reason: error.to_string(),
            fix: error.help().unwrap_or_else(|| "update the graphics driver".into()),
        }
    }

    /// For `what`, an adapter or some of its kernels, which failed the check.
    pub(super) fn wrong(what: impl ToString, reason: String) -> Self {
        let fix = "update the graphics driver; `tilewise check` tries again, and prints a report";
        Self { card: what.to_string(), reason, fix: fix.into() }
    }

    /// How to mend it.
    pub fn fix(&self) -> &str {
        &self.fix
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} cannot be used: {}", self.card, self.reason)
    }
}

/// The adapters that work on this machine, and the cards that do not.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Inventory {
    /// Adapters that opened and computed some known sums, best first.
    pub adapters: Vec<Adapter>,
    /// Cards without a driver, and adapters that failed.
    pub problems: Vec<Problem>,
}

impl Inventory {
    /// Opens and tries every adapter.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn take() -> Self {
        pollster::block_on(Self::take_async())
    }

    /// The async twin of [`Inventory::take`].
    pub async fn take_async() -> Self {
        let offers = enumerate().await;
        let described: Vec<_> = offers.iter().map(|it| it.adapter.clone()).collect();
        let mut problems = diagnosis::cards_without_adapter(&described);
        let mut adapters = Vec::new();
        for offer in offers {
            match offer.open(&Options::default(), &Threads::default()).await {
                Ok(_) => adapters.push(offer.adapter),
                Err(error) => problems.push(Problem::failed(&offer.adapter, &error)),
            }
        }
        Self { adapters, problems }
    }
}

/// An adapter that has not been opened.
pub(super) struct Offer {
    pub adapter: Adapter,
    raw: wgpu::Adapter,
    /// Its place in wgpu's list.
    place: usize,
}

impl Offer {
    pub async fn open(&self, options: &Options, threads: &Threads) -> Result<Gpu> {
        let Guard::Budget(card_memory) = heaps::guard(&self.adapter, &self.raw) else {
            return Gpu::open(&self.raw, options, threads).await;
        };
        // The threshold belongs to an instance, so the adapter is taken from another.
        let again = list(None).await.into_iter().nth(self.place);
        let raw = again.filter(|it| it.get_info() == self.raw.get_info());
        let raw =
            raw.ok_or_else(|| Error::DeviceLost("the list of adapters has changed".into()))?;
        Gpu::open(&raw, &Options { card_memory, ..options.clone() }, threads).await
    }
}

/// Every adapter that wgpu offers, best first. `WGPU_BACKEND` narrows the APIs.
pub(super) async fn enumerate() -> Vec<Offer> {
    let offer = |(place, raw): (_, wgpu::Adapter)| Offer {
        adapter: Adapter::of(&raw.get_info()),
        raw,
        place,
    };
    let mut offers =
        Vec::from_iter(list(Some(heaps::THRESHOLD)).await.into_iter().enumerate().map(offer));
    offers.sort_by_key(|it| it.adapter.kind);
    offers
}

async fn list(threshold: Option<u8>) -> Vec<wgpu::Adapter> {
    if wgpu::Instance::enabled_backend_features().is_empty() {
        return Vec::new();
    }
    let mut descriptor = wgpu::InstanceDescriptor::new_without_display_handle_from_env();
    // Without this, a debug build would compile unoptimised shaders.
    descriptor.flags = wgpu::InstanceFlags::empty().with_env();
    descriptor.memory_budget_thresholds.for_resource_creation = threshold;
    let instance = start(descriptor);
    if cfg!(target_arch = "wasm32") {
        let power_preference = wgpu::PowerPreference::HighPerformance;
        let options = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
        instance.request_adapter(&options).await.into_iter().collect()
    } else {
        instance.enumerate_adapters(wgpu::Backends::PRIMARY).await
    }
}

/// Mesa asks Wayland for the default card whenever a Vulkan instance could draw there, and without
/// a desktop session Wayland prints an error line. There the instance does without that ability.
#[cfg(target_os = "linux")]
fn start(descriptor: wgpu::InstanceDescriptor) -> wgpu::Instance {
    use wgpu::hal::vulkan::{self, CreateInstanceCallbackArgs};
    let session = std::env::var_os("XDG_RUNTIME_DIR");
    if session.is_some_and(|folder| std::path::Path::new(&folder).is_absolute()) {
        return wgpu::Instance::new(descriptor);
    }
    let without_wayland = |instance: CreateInstanceCallbackArgs<'_, '_, '_>| {
        instance.extensions.retain(|&name| name != c"VK_KHR_wayland_surface");
    };
    let mut builder = wgpu::wgc::instance::InstanceBuilder::new("wgpu", descriptor, None);
    builder.try_add_custom_hal(wgpu::hal::api::Vulkan, |descriptor| {
        // SAFETY: wgpu asks that no extension be removed, since it might rely on one. It drops this
        // one itself where the loader lacks it, and uses it only to make a surface, which nothing
        // does with this instance.
        unsafe { vulkan::Instance::init_with_callback(descriptor, Some(Box::new(without_wayland))) }
    });
    wgpu::Instance::from_core(builder.build())
}

#[cfg(not(target_os = "linux"))]
fn start(descriptor: wgpu::InstanceDescriptor) -> wgpu::Instance {
    wgpu::Instance::new(descriptor)
}
