//! Refuses what the process cannot hold, since a failed allocation aborts it, and since Linux grants
//! more than it has and kills the process later.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{Error, Result};

/// The system is asked once for every so many bytes, whether they come in one request or in many.
const BYTES_PER_CHECK: u64 = 32 << 20;
/// What must be left over, for the requests until the next check and for those that ask nobody.
const MARGIN: u64 = 2 * BYTES_PER_CHECK;

static UNCHECKED_BYTES: AtomicU64 = AtomicU64::new(0);

/// Fails with [`Error::HostMemory`] unless the process can take `bytes` more than it holds now.
///
/// `what` completes "the host has no room for 2 GiB of". Nothing is reserved, so call this just
/// before the allocation. A small request costs an atomic addition.
pub fn ensure_room(bytes: u64, what: &str) -> Result<()> {
    let counted = bytes.min(BYTES_PER_CHECK);
    if UNCHECKED_BYTES.fetch_add(counted, Relaxed) + counted < BYTES_PER_CHECK {
        return Ok(());
    }
    let wanted = bytes.saturating_add(MARGIN);
    if free_memory().is_some_and(|free| wanted > free.with_swap) || !can_allocate(wanted) {
        return Err(Error::HostMemory { what: what.into(), needed: bytes });
    }
    UNCHECKED_BYTES.store(0, Relaxed);
    Ok(())
}

/// The allocator knows the limits on the address space and on committed memory. No page is touched.
fn can_allocate(bytes: u64) -> bool {
    let mut probe = Vec::<u8>::new();
    let granted = usize::try_from(bytes).is_ok_and(|bytes| probe.try_reserve_exact(bytes).is_ok());
    // The compiler would otherwise drop an allocation that nothing uses.
    std::hint::black_box(&mut probe);
    granted
}

/// About the most that the process can take beyond what it holds, without swapping.
pub(crate) fn room_left() -> u64 {
    let mut bytes = free_memory().map_or(1 << 40, |free| free.idle);
    while bytes > 0 && !can_allocate(bytes) {
        bytes = bytes / 8 * 7;
    }
    bytes
}

/// Whether so many bytes can be had without swapping. The system is not asked about a few.
pub(super) fn is_idle(bytes: u64) -> bool {
    bytes < BYTES_PER_CHECK || free_memory().is_some_and(|free| bytes <= free.idle)
}

/// The bytes that the machine and the process's control group can still back with pages.
struct Free {
    idle: u64,
    with_swap: u64,
}

#[cfg(not(target_arch = "wasm32"))]
fn free_memory() -> Option<Free> {
    let mut system = sysinfo::System::new().ok()?;
    system.refresh_memory();
    if system.total_memory() == 0 {
        return None;
    }
    // Other systems enlarge their swap when they need to, so what is free now is no limit there.
    if !cfg!(target_os = "linux") {
        let with_swap = system.total_memory().saturating_mul(2);
        return Some(Free { idle: system.available_memory(), with_swap });
    }
    let pid = sysinfo::get_current_pid().ok()?;
    let nothing = sysinfo::ProcessRefreshKind::nothing().without_tasks();
    system.refresh_processes_specifics(sysinfo::ProcessesToUpdate::Some(&[pid]), false, nothing);
    let group = system.process(pid).and_then(sysinfo::Process::cgroup_limits);
    // The group's own figure for free memory counts cached files as used, though they give way.
    let in_group = group.map_or(u64::MAX, |it| it.total_memory.saturating_sub(it.rss));
    let idle = in_group.min(system.available_memory());
    Some(Free { idle, with_swap: idle.saturating_add(system.free_swap()) })
}

#[cfg(target_arch = "wasm32")]
fn free_memory() -> Option<Free> {
    None
}

#[cfg(test)]
mod tests {
    use super::ensure_room;

    #[test]
    fn what_no_machine_holds_is_refused_and_what_any_holds_is_not() {
        let error = ensure_room(1 << 50, "test rows").unwrap_err();
        assert_eq!(error.to_string(), "the host has no room for 1.0 PiB of test rows");
        assert!(ensure_room(u64::MAX, "test rows").is_err());
        assert!((0..100).all(|_| ensure_room(1 << 20, "test rows").is_ok()));
    }
}
