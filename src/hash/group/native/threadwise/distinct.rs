//! Groups fewer than 2^32 rows, most of which have a key of their own.
//!
//! No key is stored. Hashes and row numbers are sorted into parts that fit the cache, where each row
//! that repeats a key finds its leader, the first with that key. The groups are then the leaders in
//! their order, and are folded block by block.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use super::input::Input;
use super::table::{Shape, with_width};
use super::{Outcome, dealer};
use crate::device::raw_column::{Block, RawColumn};
use crate::device::tiles::{halves, host_index, saturate};
use crate::hash::group::native::folds::{self, Rows};
use crate::hash::group::{Grouped, NAME};
use crate::primitives::host::{self, Parts, in_waves, locate, prefetch_all};
use crate::primitives::key_hash;
use crate::progress::Monitor;
use crate::threads::Threads;
use crate::{Result, host_memory};

/// The rows of a part, until the parts are as many as the second.
const PART: [u64; 2] = [1 << 16, 4096];
/// The rows whose groups are folded together. It is a multiple of 32.
const BLOCK_ROWS: usize = 1 << 14;
/// The words of keys that are compared together.
const BURST_WORDS: usize = 1 << 12;
/// How many tasks ahead a part's entries are asked for.
const AHEAD: usize = 4;
/// A row's entry, or else a follower's pair, its copy and its place in a list.
const ROW_BYTES: u64 = 24;

/// A row, and its leader.
type Pair = [u32; 2];

pub(super) fn run(
    input: &Input<'_>,
    shape: &Shape<'_>,
    threads: &Threads,
    monitor: &mut Monitor,
) -> Result<Outcome> {
    let results = shape.accumulators.iter().map(|it| 4 * u64::from(it.result_width()));
    let _drawn = shape.budget.reserve(NAME, input.rows * (ROW_BYTES + results.sum::<u64>()))?;
    let pairs = followers(input, shape, threads, monitor)?;
    fold(input, shape, &pairs, threads, monitor)
}

fn followers(
    input: &Input<'_>,
    shape: &Shape<'_>,
    threads: &Threads,
    monitor: &mut Monitor,
) -> Result<Vec<Pair>> {
    let (tasks, parts) = (input.tasks(), input.rows.div_ceil(PART[0]).clamp(1, PART[1]));
    host_memory::ensure_room(4 * parts * tasks.len() as u64, NAME)?;
    // A hash in the upper half, and 1 more than its row in the lower.
    let mut entries = threads.run(|| host_memory::zeroed::<u64>(NAME, host_index(input.rows)))?;
    let lens = || tasks.iter().map(|it| host_index(it.end - it.start));
    let outs = tasks.iter().zip(host::split(&mut entries, lens()));
    let bounds = in_waves(outs, threads, monitor, |(task, out)| {
        let (width, hasher, mut packed) = (shape.width, shape.hasher(), Vec::new());
        let [mut hashes, mut own_parts] = [(); 2].map(|()| Vec::with_capacity(out.len()));
        for step in input.steps(task) {
            let keys = input.keys_of(&step, &mut packed);
            with_width!(
                width,
                for key in keys.chunks_exact(width) {
                    let [hash, part] = hasher.hash(key);
                    hashes.push(hash);
                    own_parts.push(saturate(key_hash::scale(part, saturate(parts)) as u64));
                }
            );
        }
        let items = hashes.iter().zip(task.start + 1..).map(|(&it, row)| u64::from(it) << 32 | row);
        Ok(dealer::sort(&own_parts, host_index(parts), items, out))
    })?;
    let found = in_waves(0..host_index(parts), threads, monitor, |part| {
        let pieces = tasks.iter().zip(&bounds).map(|(task, bounds)| {
            &entries[host_index(task.start)..][bounds[part] as usize..bounds[part + 1] as usize]
        });
        let mut pairs = with_equal_hashes(&Vec::from_iter(pieces))?;
        confirm(input, &mut pairs);
        Ok(pairs)
    })?;
    drop(entries);
    threads.run(|| {
        let mut pairs = host_memory::zeroed(NAME, found.iter().map(Vec::len).sum())?;
        let outs = host::split(&mut pairs, found.iter().map(Vec::len));
        outs.into_par_iter().zip(found).for_each(|(out, own)| out.copy_from_slice(&own));
        Ok(pairs)
    })
}

/// Pairs each entry with the first that has its hash. The rows ascend.
fn with_equal_hashes(pieces: &[&[u64]]) -> Result<Vec<Pair>> {
    let len = pieces.iter().map(|it| it.len()).sum::<usize>();
    host_memory::ensure_room(16 * len as u64, NAME)?;
    let count = saturate(2 * len as u64 + 1);
    let (mut slots, mut pairs) = (host_memory::zeroed::<u64>(NAME, count as usize)?, Vec::new());
    for (at, piece) in pieces.iter().enumerate() {
        prefetch_all(pieces.get(at + AHEAD).copied().unwrap_or_default());
        for &entry in *piece {
            let [row, hash] = halves(entry);
            let mut slot = key_hash::scale(hash, count);
            while slots[slot] != 0 && halves(slots[slot])[1] != hash {
                slot = if slot + 1 == slots.len() { 0 } else { slot + 1 };
            }
            match slots[slot] {
                0 => slots[slot] = entry,
                first => pairs.push([row - 1, halves(first)[0] - 1]),
            }
        }
    }
    Ok(pairs)
}

/// Compares the keys of each pair. A row whose key is not its leader's can share it only with other such rows.
fn confirm(input: &Input<'_>, pairs: &mut Vec<Pair>) {
    let width = input.keys.width() as usize;
    let (mut strays, mut keys) = (foldhash::HashMap::<Vec<u32>, u32>::default(), Vec::new());
    for pairs in pairs.chunks_mut(BURST_WORDS.div_ceil(width)) {
        let rows = pairs.as_flattened().iter().map(|&it| locate(input.keys.starts(), it.into()));
        input.keys.pick(&Vec::from_iter(rows), &mut keys);
        for ([row, leader], keys) in pairs.iter_mut().zip(keys.chunks_exact(2 * width)) {
            let (own, leaders) = keys.split_at(width);
            if own != leaders {
                *leader = *strays.entry(own.into()).or_insert(*row);
            }
        }
    }
    pairs.retain(|[row, leader]| row != leader);
}

fn fold(
    input: &Input<'_>,
    shape: &Shape<'_>,
    pairs: &[Pair],
    threads: &Threads,
    monitor: &mut Monitor,
) -> Result<Outcome> {
    let rows = host_index(input.rows);
    let (follows, lists) = threads.run(|| {
        let mut bits = host_memory::zeroed(NAME, rows.div_ceil(32))?;
        let shared = host_memory::shared(&mut bits);
        let mark =
            |&[row, _]: &Pair| _ = shared[row as usize / 32].fetch_or(1 << (row % 32), Relaxed);
        pairs.par_iter().with_min_len(host::CHUNK).for_each(mark);
        let block_of = |at: usize| pairs[at][1] as usize / BLOCK_ROWS;
        Parts::new(pairs.len(), rows.div_ceil(BLOCK_ROWS), block_of).map(|lists| (bits, lists))
    })?;
    let block_rows = |block: usize| block * BLOCK_ROWS..rows.min((block + 1) * BLOCK_ROWS);
    let leaders =
        Vec::from_iter(follows.chunks(BLOCK_ROWS / 32).enumerate().map(|(block, bits)| {
            block_rows(block).len() - bits.iter().map(|it| it.count_ones() as usize).sum::<usize>()
        }));
    let groups = (rows - pairs.len()) as u64;
    let widths = || shape.accumulators.iter().map(|it| it.result_width());
    let mut results: Vec<_> =
        widths().map(|it| Block::zeroed(groups, it, threads)).collect::<Result<_>>()?;
    let mut outs = Vec::from_iter(leaders.iter().map(|_| Vec::new()));
    for (result, width) in results.iter_mut().zip(widths()) {
        let pieces = host::split(result.words_mut(), leaders.iter().map(|it| it * width as usize));
        outs.iter_mut().zip(pieces).for_each(|(outs, piece)| outs.push(piece));
    }
    let has_outlier = AtomicBool::new(false);
    let overflows = in_waves(outs.into_iter().enumerate(), threads, monitor, |(block, outs)| {
        let own = block_rows(block);
        // The group of each of the block's rows, if it leads one.
        let (mut ranks, mut numbers) = (vec![0; own.len()], Vec::with_capacity(own.len()));
        for (rank, row) in ranks.iter_mut().zip(own.clone()) {
            if follows[row / 32] >> (row % 32) & 1 == 0 {
                *rank = saturate(numbers.len() as u64);
                numbers.push(saturate(row as u64));
            }
        }
        let (mut ids, step) = (Vec::from_iter(0..saturate(numbers.len() as u64)), shape.stride());
        let mut states = host_memory::zeroed(NAME, ids.len() * step)?;
        let (mut columns, mut more) =
            (vec![Vec::new(); input.columns.len()], lists.part(block).chunks(BLOCK_ROWS));
        loop {
            input.columns.iter().zip(&mut columns).for_each(|(it, out)| it.pick(&numbers, out));
            for (accumulator, place) in shape.places().filter(|_| !ids.is_empty()) {
                let rows = Rows {
                    numbers: Some(&numbers),
                    values: accumulator.fold.values.map_or(&[], |it| &columns[it.column]),
                    valid: accumulator.fold.valid.map(|it| &columns[it][..]),
                    ..Rows::new(0, input.rows, &ids)
                };
                if !folds::fold_alone(accumulator, rows, &mut states[place.start..], step) {
                    has_outlier.store(true, Relaxed);
                }
            }
            let Some(list) = more.next() else { break };
            let followers = list.iter().map(|&at| pairs[host_index(at)]);
            (numbers, ids) =
                followers.map(|[row, it]| (row, ranks[it as usize - own.start])).unzip();
        }
        let overflow = shape.places().zip(outs).find_map(|((accumulator, place), out)| {
            let states = states.chunks_exact(step).map(|it| &it[place.clone()]);
            (!accumulator.write_results(states, input.rows, out)).then(|| accumulator.overflow())
        });
        Ok(overflow)
    })?;
    if has_outlier.into_inner() {
        return Ok(Outcome::Outlier);
    }
    overflows.into_iter().flatten().next().map_or(Ok(()), Err)?;
    monitor.advance(input.rows, None)?;
    let results =
        results.into_iter().zip(widths()).map(|(it, width)| RawColumn::from_block(it, width));
    Ok(Outcome::Done(Grouped::of_results(groups, results.collect(), shape.accumulators.into())))
}
