//! Large arrays on the host. Faulting fresh memory in, 4 KiB at a time, can cost more than filling it.

mod room;

use std::sync::atomic::AtomicU32;

use bytemuck::Pod;
use rayon::prelude::*;

pub(crate) use room::{Room, Store};

use crate::device::threads::Threads;
use crate::{Error, Result};

const PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// `len` zeros, in huge pages where the system gives them, and faulted in on all threads.
pub(crate) fn zeroed<T: Pod>(what: &str, len: usize) -> Result<Vec<T>> {
    let mut values = bytemuck::try_zeroed_vec(len).map_err(|()| {
        let bytes = bytesize::ByteSize((len as u64).saturating_mul(size_of::<T>() as u64));
        Error::Data(format!("the host has no room for {bytes} of {what}"))
    })?;
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut values);
    let skipped = bytes.as_ptr().align_offset(HUGE_PAGE).min(bytes.len());
    let pages = bytes[skipped..].as_chunks_mut::<HUGE_PAGE>().0;
    #[cfg(target_os = "linux")]
    // SAFETY: the range is page-aligned and ours alone, and this advice changes no content. A
    // refusal only leaves the pages small.
    unsafe {
        libc::madvise(pages.as_mut_ptr().cast(), size_of_val(pages), libc::MADV_HUGEPAGE);
    }
    // One thread for each huge page, or several would clear the same one.
    let touch = |byte: &mut u8| *byte = std::hint::black_box(0);
    pages.par_iter_mut().for_each(|page| page.iter_mut().step_by(PAGE).for_each(touch));
    Ok(values)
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
