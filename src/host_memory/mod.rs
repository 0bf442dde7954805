//! Large arrays on the host. Faulting fresh memory in, 4 KiB at a time, can cost more than filling it.

mod cell_bytes;
mod headroom;
mod pages;
mod spill;
mod store;

use std::mem::MaybeUninit;
use std::sync::atomic::AtomicU32;

use bytemuck::Pod;
use rayon::prelude::*;

pub(crate) use cell_bytes::{cell_bytes, fixed_bytes};
pub use headroom::ensure_room;
pub(crate) use headroom::room_left;
pub(crate) use pages::filled_buffer;
pub(crate) use spill::{Claim, SpillBudget, zeroed_or_mapped};
pub(crate) use store::Store;

use crate::threads::Threads;
use crate::{Error, Result};

const PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// `len` zeros, in huge pages where the system gives them, and faulted in on all threads.
pub(crate) fn zeroed<T: Pod>(what: &str, len: usize) -> Result<Vec<T>> {
    let needed = (len as u64).saturating_mul(size_of::<T>() as u64);
    ensure_room(needed, what)?;
    let mut values = bytemuck::try_zeroed_vec(len)
        .map_err(|()| Error::HostMemory { what: what.into(), needed })?;
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut values);
    fault_in(bytes, |byte| *byte = std::hint::black_box(0));
    Ok(values)
}

/// An empty vector with room for `len`, which is made ready in the same way.
pub(crate) fn room_for<T>(len: usize) -> Vec<T> {
    let mut values = Vec::with_capacity(len);
    let spare = values.spare_capacity_mut();
    // SAFETY: the bytes are those of the spare room, which is borrowed, and may hold anything.
    let bytes: &mut [MaybeUninit<u8>] =
        unsafe { std::slice::from_raw_parts_mut(spare.as_mut_ptr().cast(), size_of_val(spare)) };
    fault_in(bytes, |byte| _ = byte.write(std::hint::black_box(0)));
    values
}

pub(crate) fn collect<T: Send>(items: impl IndexedParallelIterator<Item = T>) -> Vec<T> {
    let mut values = room_for(items.len());
    items.with_min_len(1 << 10).collect_into_vec(&mut values);
    values
}

pub(crate) fn filled<T: Clone + Send>(value: T, len: usize) -> Vec<T> {
    collect(rayon::iter::repeat_n(value, len))
}

/// `B` is a byte, which `touch` writes.
fn fault_in<B: Send>(bytes: &mut [B], touch: impl Fn(&mut B) + Sync) {
    let skipped = bytes.as_ptr().align_offset(HUGE_PAGE).min(bytes.len());
    let (head, rest) = bytes.split_at_mut(skipped);
    let (pages, tail) = rest.as_chunks_mut::<HUGE_PAGE>();
    // A page that is read first is mapped twice, and the second time interrupts every core.
    for small in [head, tail] {
        small.iter_mut().step_by(PAGE).for_each(&touch);
    }
    if pages.is_empty() {
        return;
    }
    #[cfg(target_os = "linux")]
    // SAFETY: the range is page-aligned and ours alone, and this advice changes no content. A
    // refusal only leaves the pages small.
    unsafe {
        libc::madvise(pages.as_mut_ptr().cast(), size_of_val(pages), libc::MADV_HUGEPAGE);
    }
    // One thread for each huge page, or several would clear the same one.
    pages.par_iter_mut().for_each(|page| page.iter_mut().step_by(PAGE).for_each(&touch));
}

/// `copy_from_slice`, on all threads if that pays.
pub(crate) fn copy<T: Copy + Send + Sync>(to: &mut [T], from: &[T], threads: &Threads) {
    let piece = (512 << 10) / size_of::<T>();
    if from.len() <= piece {
        return to.copy_from_slice(from);
    }
    let pieces = to.par_chunks_mut(piece).zip(from.par_chunks(piece));
    threads.run(|| pieces.for_each(|(to, from)| to.copy_from_slice(from)));
}

/// Words that several threads may write at once.
pub(crate) fn shared(words: &mut [u32]) -> &[AtomicU32] {
    const { assert!(align_of::<AtomicU32>() == align_of::<u32>()) };
    // SAFETY: the two types have one size, alignment and set of values, and the exclusive borrow
    // keeps every other access out for as long as the result lives.
    unsafe { std::slice::from_raw_parts(words.as_mut_ptr().cast(), words.len()) }
}
