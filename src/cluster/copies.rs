//! Finds the rows that repeat an earlier one.

use std::hash::BuildHasher;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::frame::{Frame, Set};
use super::number;
use super::real::{Real, pair};
use crate::device::tiles::{halves, host_index};
use crate::host_memory;
use crate::primitives::host::prefetch;

const EMPTY: u64 = u64::MAX;
/// The rows that are placed, and whose slots are asked for, before any is inserted.
const RUN: usize = 64;

/// For each of the `rows`, the index of the first among them that has the same place. `None` if all differ.
pub(super) fn first_copies<T: Real>(frame: &Frame, (input, rows): Set<'_, '_>) -> Option<Vec<u32>> {
    let (hasher, dims, offsets) =
        (foldhash::quality::RandomState::default(), frame.dims(), frame.offsets(input));
    let place = |rows: &[u32], out: &mut [T]| frame.place_rows((input, &offsets), rows, out);
    // A slot has half of a place's hash, over the least index that has come with that place.
    let slots = (0..rows.len() + rows.len() / 2 + 1).into_par_iter();
    let slots = host_memory::collect(slots.map(|_| AtomicU64::new(EMPTY)));
    let has_copies = AtomicBool::new(false);
    let insert = |index: usize, (mut at, tag): (usize, u32), own: &[T], other: &mut [T]| loop {
        let entry = pair(tag, number(index));
        let Err(held) = slots[at].compare_exchange(EMPTY, entry, Relaxed, Relaxed) else {
            break at;
        };
        if let [first, held_tag] = halves(held)
            && held_tag == tag
        {
            place(&[rows[first as usize]], other);
            if own == other {
                slots[at].fetch_min(entry, Relaxed);
                if !has_copies.load(Relaxed) {
                    has_copies.store(true, Relaxed);
                }
                break at;
            }
        }
        at = if at + 1 == slots.len() { 0 } else { at + 1 };
    };
    let home = |point: &[T]| {
        let [low, high] = halves(hasher.hash_one(bytemuck::cast_slice::<_, u32>(point)));
        let at = host_index((u64::from(low) * slots.len() as u64) >> 32);
        prefetch(&slots[at]);
        (at, high)
    };

    let mut firsts = host_memory::filled(0, rows.len());
    let scratch = || (vec![T::zero(); RUN * dims], vec![T::zero(); dims], Vec::new());
    let runs = firsts.par_chunks_mut(RUN).zip(rows.par_chunks(RUN)).enumerate().with_min_len(16);
    runs.for_each_init(scratch, |(placed, other, homes), (run, (outs, rows))| {
        place(rows, placed);
        homes.extend(placed.chunks_exact(dims).take(rows.len()).map(home));
        for (at, (home, own)) in homes.drain(..).zip(placed.chunks_exact(dims)).enumerate() {
            outs[at] = number(insert(run * RUN + at, home, own, other));
        }
    });
    has_copies.load(Relaxed).then(|| {
        let each = firsts.par_iter_mut().with_min_len(1 << 12);
        each.for_each(|it| *it = halves(slots[*it as usize].load(Relaxed))[0]);
        firsts
    })
}
