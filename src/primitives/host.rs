//! Scan, compaction and radix partition on the host's cores. All keep the order of their items.

use std::ops::Range;

use rayon::prelude::*;

use crate::device::raw_column::{Block, RawColumn};
use crate::device::tiles::host_index;
use crate::progress::Monitor;
use crate::threads::Threads;
use crate::{Result, host_memory};

/// The items that one task takes.
pub(crate) const CHUNK: usize = 1 << 14;

/// `0..len` in ranges of `step`.
pub(crate) fn ranges(len: usize, step: usize) -> impl IndexedParallelIterator<Item = Range<usize>> {
    (0..len.div_ceil(step)).into_par_iter().map(move |at| at * step..len.min((at + 1) * step))
}

/// The sum before each count, and then the sum of all.
pub(crate) fn scan(counts: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let mut sum = 0;
    let sums = counts.into_iter().map(|count| {
        sum += count;
        sum
    });
    [0].into_iter().chain(sums).collect()
}

/// A row's piece, and its place in that. `starts` has the first row of each piece.
#[inline]
pub(crate) fn locate(starts: &[u64], row: u64) -> (usize, usize) {
    let piece = starts.partition_point(|&start| start <= row) - 1;
    (piece, host_index(row - starts[piece]))
}

/// Maps short tasks on all threads, and lets the caller cancel between some hundreds of them.
pub(crate) fn in_waves<T: Send, R: Send>(
    mut tasks: impl Iterator<Item = T>,
    threads: &Threads,
    monitor: &mut Monitor,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let mut results = Vec::new();
    loop {
        let wave = Vec::from_iter(tasks.by_ref().take(64 * threads.count()));
        if wave.is_empty() {
            return Ok(results);
        }
        let wave = wave.into_par_iter().with_max_len(1).map(&work);
        results.extend(threads.run(|| wave.collect::<Result<Vec<_>>>())?);
        monitor.heartbeat()?;
    }
}

/// Cuts `items` into consecutive slices of these lengths.
pub(crate) fn split<T>(
    mut items: &mut [T],
    lens: impl IntoIterator<Item = usize>,
) -> Vec<&mut [T]> {
    lens.into_iter().map(|len| items.split_off_mut(..len).expect("the lengths fit")).collect()
}

/// The numbers below `len` that `keep` holds for.
pub(crate) fn compact(len: usize, keep: impl Fn(usize) -> bool + Sync) -> Result<Vec<u64>> {
    let mut masks = host_memory::zeroed::<u64>("row numbers", len.div_ceil(64))?;
    let mark = |(masks, range): (&mut [u64], Range<usize>)| {
        for (mask, first) in masks.iter_mut().zip(range.step_by(64)) {
            let items = first..len.min(first + 64);
            *mask = items.fold(0, |mask, item| mask | u64::from(keep(item)) << (item % 64));
        }
        masks.iter().map(|mask| mask.count_ones() as usize).sum()
    };
    let counts: Vec<_> =
        masks.par_chunks_mut(CHUNK / 64).zip(ranges(len, CHUNK)).map(mark).collect();
    let mut items = host_memory::zeroed("row numbers", counts.iter().sum())?;
    split(&mut items, counts).into_par_iter().enumerate().for_each(|(chunk, out)| {
        let mut out = out.iter_mut();
        for (at, mut mask) in
            masks.iter().copied().enumerate().skip(chunk * CHUNK / 64).take(CHUNK / 64)
        {
            for item in out.by_ref().take(mask.count_ones() as usize) {
                *item = at as u64 * 64 + u64::from(mask.trailing_zeros());
                mask &= mask - 1;
            }
        }
    });
    Ok(items)
}

/// Fills `items` with the `item` of each number below their count, part after part. Returns the parts' lengths.
pub(crate) fn deal<T: Send>(
    items: &mut [T],
    parts: usize,
    part_of: impl Fn(usize) -> usize + Sync,
    item: impl Fn(usize) -> T + Sync,
) -> Vec<u64> {
    let len = items.len();
    let step = len.div_ceil(4 * rayon::current_num_threads()).max(CHUNK);
    let count = |range: Range<usize>| {
        let mut counts = vec![0; parts];
        range.for_each(|number| counts[part_of(number)] += 1);
        counts
    };
    let counts: Vec<Vec<usize>> = ranges(len, step).map(count).collect();
    let of_part = |part: usize| counts.iter().map(move |counts| counts[part]);
    let mut outs: Vec<Vec<_>> = counts.iter().map(|_| Vec::new()).collect();
    for (at, out) in split(items, (0..parts).flat_map(of_part)).into_iter().enumerate() {
        outs[at % counts.len()].push(out.iter_mut());
    }
    ranges(len, step).zip(outs).for_each(|(range, mut outs)| {
        for number in range {
            *outs[part_of(number)].next().expect("it was counted") = item(number);
        }
    });
    (0..parts).map(|part| of_part(part).sum::<usize>() as u64).collect()
}

/// Items, grouped by part.
pub(crate) struct Parts {
    pub items: Vec<u64>,
    bounds: Vec<u64>,
}

impl Parts {
    /// Groups the numbers below `len` by `part_of`, which is below `parts`.
    pub fn new(len: usize, parts: usize, part_of: impl Fn(usize) -> usize + Sync) -> Result<Self> {
        let mut items = host_memory::zeroed("row numbers", len)?;
        let bounds = scan(deal(&mut items, parts, part_of, |number| number as u64));
        Ok(Self { items, bounds })
    }

    /// Where a part is among the items.
    pub fn range(&self, part: usize) -> Range<usize> {
        host_index(self.bounds[part])..host_index(self.bounds[part + 1])
    }

    pub fn part(&self, part: usize) -> &[u64] {
        &self.items[self.range(part)]
    }

    pub fn lens(&self) -> impl Iterator<Item = usize> {
        (0..self.bounds.len() - 1).map(|part| self.range(part).len())
    }
}

/// A column of `rows` rows, each of which `fill` writes.
pub(crate) fn generate(
    rows: usize,
    width: u32,
    threads: &Threads,
    fill: impl Fn(usize, &mut [u32]) + Sync,
) -> Result<RawColumn<'static>> {
    if width == 0 {
        return Ok(RawColumn::empty(width));
    }
    let mut block = Block::zeroed(rows as u64, width, threads)?;
    let outs = block.words_mut().par_chunks_exact_mut(width as usize).enumerate();
    threads.run(|| outs.with_min_len(1024).for_each(|(row, out)| fill(row, out)));
    Ok(RawColumn::from_block(block, width))
}

/// These rows of a column on the host.
pub(crate) fn take(
    column: &RawColumn<'_>,
    rows: &[u64],
    threads: &Threads,
) -> Result<RawColumn<'static>> {
    let words = column.host();
    generate(rows.len(), column.width(), threads, |at, out| {
        let row = &words[host_index(rows[at]) * out.len()..];
        out.iter_mut().zip(row).for_each(|(out, word)| *out = *word);
    })
}

/// Asks for the cache line of `item`, which will be read soon.
#[inline]
pub(crate) fn prefetch<T>(item: &T) {
    prefetch_address(std::ptr::from_ref(item).cast());
}

/// Asks for all lines of `items`.
#[inline]
pub(crate) fn prefetch_all<T>(items: &[T]) {
    items.iter().step_by((64 / size_of::<T>()).max(1)).for_each(prefetch);
}

/// Asks for the line a page after the start of `items`, whatever lies there. A loop that reads a long
/// array and does much else leaves the processor's own prefetching behind.
#[inline]
pub(crate) fn prefetch_ahead<T>(items: &[T]) {
    prefetch_address(items.as_ptr().cast::<i8>().wrapping_add(4096));
}

#[inline]
fn prefetch_address(address: *const i8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: SSE is part of x86-64, and a prefetch of any address has no effect that a program can see.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address);
    }
    #[cfg(not(target_arch = "x86_64"))]
    let _ = address;
}
