//! Whether a driver's refusals can stand in for a budget, and the budget where they cannot.
//!
//! wgpu can refuse a buffer that would take a heap past a threshold, before the driver starts to
//! page. On Vulkan it looks only at the heap that it prefers, though its allocator would go on to
//! another. That is wrong for uploads on a card that shows the host a small window of its memory,
//! and for storage on an integrated GPU, whose own heap is small. Metal has no threshold at all.

use super::{Adapter, AdapterKind};

/// The share of a heap, in percent, past which wgpu refuses.
pub(super) const THRESHOLD: u8 = 97;
/// No discrete card that runs Metal has less.
const LEAST_METAL_CARD: u64 = 1 << 30;

/// How an adapter is kept within its memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Guard {
    Threshold,
    /// A budget and no threshold: this much of a card, or else a share of the RAM.
    #[cfg_attr(
        not(any(test, target_os = "linux", windows)),
        expect(dead_code, reason = "only Vulkan's heaps call for it")
    )]
    Budget(Option<u64>),
}

/// One of Vulkan's heaps in a GPU's own memory.
#[cfg(any(test, target_os = "linux", windows))]
#[derive(Clone, Copy)]
struct Heap {
    bytes: u64,
    is_mappable: bool,
}

#[cfg(any(test, target_os = "linux", windows))]
fn vulkan_guard(kind: AdapterKind, heaps: &[Heap]) -> Guard {
    let largest = heaps.iter().map(|it| it.bytes).max().unwrap_or(0);
    match kind {
        AdapterKind::Integrated => Guard::Budget(None),
        AdapterKind::Discrete if heaps.iter().any(|it| it.is_mappable && it.bytes < largest) => {
            Guard::Budget(Some(largest / 8 * 7))
        }
        _ => Guard::Threshold,
    }
}

#[cfg(any(target_os = "linux", windows))]
pub(super) fn guard(adapter: &Adapter, raw: &wgpu::Adapter) -> Guard {
    const DEVICE_LOCAL: u32 = 1;
    const HOST_VISIBLE: u32 = 2;
    // SAFETY: the handles are only read, and `raw` keeps them alive meanwhile.
    let memory = unsafe {
        let Some(hal) = raw.as_hal::<wgpu::hal::api::Vulkan>() else { return Guard::Threshold };
        let instance = hal.shared_instance().raw_instance();
        instance.get_physical_device_memory_properties(hal.raw_physical_device())
    };
    let own = memory.memory_types_as_slice().iter().filter_map(|kind| {
        let flags = kind.property_flags.as_raw();
        let bytes = memory.memory_heaps_as_slice().get(kind.heap_index as usize)?.size;
        (flags & DEVICE_LOCAL != 0)
            .then_some(Heap { bytes, is_mappable: flags & HOST_VISIBLE != 0 })
    });
    vulkan_guard(adapter.kind(), &Vec::from_iter(own))
}

#[cfg(not(any(target_os = "linux", windows)))]
pub(super) fn guard(_: &Adapter, _: &wgpu::Adapter) -> Guard {
    Guard::Threshold
}

/// The default budget of a discrete card, where `known` is that of its [`Guard`].
pub(super) fn card_memory(
    adapter: &Adapter,
    known: Option<u64>,
    limits: &wgpu::Limits,
) -> Option<u64> {
    (adapter.kind() == AdapterKind::Discrete).then(|| match adapter.api() {
        // Metal's largest buffer is a share of the card's memory.
        "Metal" => limits.max_buffer_size.max(LEAST_METAL_CARD),
        _ => known.unwrap_or(u64::MAX),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_threshold_is_kept_only_where_it_watches_the_whole_memory() {
        let heap = |bytes, is_mappable| Heap { bytes, is_mappable };
        let (all, window) = (heap(8 << 30, false), heap(256 << 20, true));
        let guard = |heaps: &[Heap]| vulkan_guard(AdapterKind::Discrete, heaps);
        assert_eq!(guard(&[all, window]), Guard::Budget(Some(7 << 30)));
        assert_eq!(guard(&[all, heap(8 << 30, true)]), Guard::Threshold);
        assert_eq!(guard(&[all]), Guard::Threshold);
        assert_eq!(vulkan_guard(AdapterKind::Integrated, &[window]), Guard::Budget(None));
    }

    #[test]
    fn a_discrete_card_on_metal_has_a_budget() {
        let limits = wgpu::Limits { max_buffer_size: 3 << 30, ..Default::default() };
        let memory = |device_type, backend| {
            let adapter = Adapter::of(&wgpu::AdapterInfo::new(device_type, backend));
            card_memory(&adapter, None, &limits)
        };
        assert_eq!(memory(wgpu::DeviceType::DiscreteGpu, wgpu::Backend::Metal), Some(3 << 30));
        assert_eq!(memory(wgpu::DeviceType::DiscreteGpu, wgpu::Backend::Dx12), Some(u64::MAX));
        assert_eq!(memory(wgpu::DeviceType::IntegratedGpu, wgpu::Backend::Metal), None);
    }
}
