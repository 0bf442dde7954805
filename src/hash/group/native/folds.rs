//! Folds a tile's values into their groups on the host, with no atomics: each thread has its own
//! copy of a few groups, or its own share of many.

use std::ops::Range;

use rayon::prelude::*;

use crate::Result;
use crate::device::array::Encoding;
use crate::device::raw_column::{Block, RawColumn};
use crate::device::tiles::{halves, saturate};
use crate::hash::group::exact::{self, Parts, Span};
use crate::hash::group::{Accumulator, Numbers, Op};
use crate::primitives::convert::{canonical_bits, join_words};
use crate::primitives::host::{self, prefetch};
use crate::threads::Threads;
use crate::vectors::vectorised;

/// A sum of this many words is added as one `u128`.
pub(crate) const FAST_WORDS: u32 = 4;
/// Each thread copies the groups only if they have at most this many words.
const PRIVATE_WORDS: usize = 1 << 15;
/// The rows that a thread picks its own from at a time.
const BURST: usize = 1024;
/// How many rows ahead a state is asked for.
const AHEAD: usize = 24;

/// The [`exact::reach`] of the floats that a column has on the host.
pub(crate) fn reach(column: &RawColumn<'_>, threads: &Threads) -> [u32; 3] {
    fn greater(a: [u32; 3], b: [u32; 3]) -> [u32; 3] {
        [a[0].max(b[0]), a[1].max(b[1]), a[2].max(b[2])]
    }
    let single = column.width() == 1;
    let chunks = column.host_pieces().flat_map(|words| words.chunks(4 * host::CHUNK));
    let reach = |words| {
        vectorised!(if single { exact::reach::<1>(words) } else { exact::reach::<2>(words) })
    };
    let reaches = Vec::from_iter(chunks).into_par_iter().map(reach);
    threads.run(|| reaches.reduce(|| [0; 3], greater))
}

/// The same of a few floats from all over the column, which may be fewer than it has.
pub(crate) fn sampled_reach(column: &RawColumn<'_>) -> [u32; 3] {
    let runs = Vec::from_iter(column.host_pieces().flat_map(|it| it.chunks(host::CHUNK)));
    let sample =
        runs.iter().step_by(runs.len().div_ceil(16).max(1)).flat_map(|it| it.iter().take(512));
    let sample = Vec::from_iter(sample.copied());
    if column.width() == 1 { exact::reach::<1>(&sample) } else { exact::reach::<2>(&sample) }
}

/// Some rows, with their groups and what one accumulator reads of them.
#[derive(Clone, Copy)]
pub(super) struct Rows<'a> {
    pub first: u64,
    /// How far each row is from the first, unless they are consecutive.
    pub numbers: Option<&'a [u32]>,
    /// The number of rows in the whole table.
    pub all: u64,
    pub ids: &'a [u32],
    pub values: &'a [u32],
    pub valid: Option<&'a [u32]>,
}

impl<'a> Rows<'a> {
    /// Consecutive rows, with no values yet.
    pub fn new(first: u64, all: u64, ids: &'a [u32]) -> Self {
        Self { first, numbers: None, all, ids, values: &[], valid: None }
    }
}

/// Those rows, and the states of all groups.
struct Spread<'a> {
    accumulator: &'a Accumulator,
    rows: Rows<'a>,
    states: &'a mut [u32],
    /// If one thread does it all: the words from one group's state to the next.
    alone_step: Option<usize>,
}

impl Spread<'_> {
    /// Calls `add` with each row and its group's state. A `STRIDE` other than zero is a state's words.
    fn run<const STRIDE: usize>(self, add: impl Fn(&mut [u32], usize) + Sync) {
        let Some(step) = self.alone_step else { return self.run_together(add) };
        let Self { accumulator, rows: Rows { ids, valid, .. }, states, .. } = self;
        let stride = if STRIDE == 0 { accumulator.stride() as usize } else { STRIDE };
        if valid.is_none() && states.len() <= PRIVATE_WORDS {
            return vectorised!(for (row, &id) in ids.iter().enumerate() {
                add(&mut states[id as usize * step..][..stride], row);
            });
        }
        vectorised!(for (row, &id) in ids.iter().enumerate() {
            prefetch(&states[*ids.get(row + AHEAD).unwrap_or(&id) as usize * step]);
            if valid.is_none_or(|it| it[row] != 0) {
                add(&mut states[id as usize * step..][..stride], row);
            }
        });
    }

    fn run_together(self, add: impl Fn(&mut [u32], usize) + Sync) {
        let Self { accumulator, rows: Rows { ids, valid, .. }, states, .. } = self;
        let stride = accumulator.stride() as usize;
        let (threads, counts) =
            (rayon::current_num_threads(), |row: usize| valid.is_none_or(|it| it[row] != 0));
        if states.len() <= PRIVATE_WORDS {
            let share = ids.len().div_ceil(2 * threads).max(host::CHUNK).max(4 * states.len());
            let fold = |rows: Range<usize>| {
                let mut own = vec![0; states.len()];
                for row in rows.filter(|&row| counts(row)) {
                    add(&mut own[ids[row] as usize * stride..][..stride], row);
                }
                own
            };
            for own in host::ranges(ids.len(), share).map(fold).collect::<Vec<_>>() {
                states
                    .chunks_mut(stride)
                    .zip(own.chunks(stride))
                    .for_each(|(all, own)| accumulator.merge(all, own));
            }
            return;
        }
        // New groups come in runs, so the shares are interleaved in blocks.
        const BLOCK: usize = 256;
        let owners =
            threads.next_power_of_two().min(ids.len().div_ceil(host::CHUNK).next_power_of_two());
        let mut shares: Vec<Vec<&mut [u32]>> = (0..owners).map(|_| Vec::new()).collect();
        states
            .chunks_mut(BLOCK * stride)
            .enumerate()
            .for_each(|(at, block)| shares[at % owners].push(block));
        shares.into_par_iter().enumerate().for_each(|(owner, mut blocks)| {
            let index =
                |id: u32| ((id as usize / BLOCK) >> owners.ilog2(), id as usize % BLOCK * stride);
            let [owner_bits, own_bits] =
                [owners - 1, owner].map(|it| saturate((it * BLOCK) as u64));
            let mut own = [0_u32; BURST];
            for (first, burst) in (0..).step_by(BURST).zip(ids.chunks(BURST)) {
                let (mut len, mut masks) = (0, [0; BURST / 64]);
                vectorised!(for (mask, ids) in masks.iter_mut().zip(burst.chunks(64)) {
                    *mask = matching(ids, owner_bits, own_bits);
                });
                for (start, mut bits) in (0..).step_by(64).zip(masks) {
                    while bits != 0 {
                        own[len % BURST] = start + bits.trailing_zeros();
                        (len, bits) = (len + 1, bits & (bits - 1));
                    }
                }
                let rows =
                    own[..len].iter().map(|&at| first + at as usize).filter(|&row| counts(row));
                for (block, at) in rows.clone().map(|row| index(ids[row])) {
                    prefetch(&blocks[block][at]);
                }
                for row in rows {
                    let (block, at) = index(ids[row]);
                    add(&mut blocks[block][at..][..stride], row);
                }
            }
        });
    }
}

/// A bit for each of up to 64 `ids`, which says whether its bits in `mask` are `wanted`.
#[inline(always)]
fn matching(ids: &[u32], mask: u32, wanted: u32) -> u64 {
    let mut flags = [[0_u8; 8]; 8];
    for (flag, id) in flags.as_flattened_mut().iter_mut().zip(ids) {
        *flag = u8::from(id & mask == wanted);
    }
    // The product gathers the low bits of eight bytes in its top byte.
    let gathered = |bytes| u64::from_le_bytes(bytes).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    flags.iter().rev().fold(0, |bits, &bytes| bits << 8 | gathered(bytes))
}

/// It is false if a float lies outside the accumulator's span.
fn sum<const WIDTH: u32>(spread: Spread<'_>, power: u32) -> bool {
    let Accumulator { words, encoding, span: Span { low, special, .. }, .. } = *spread.accumulator;
    let values = spread.rows.values;
    let bits = move |row: usize| join_words(&values[row * WIDTH as usize..][..WIDTH as usize]);
    if words == FAST_WORDS && power == 1 && !special {
        if let (Encoding::Float, Some(step)) = (encoding, spread.alone_step) {
            return sum_floats_alone::<WIDTH>(spread, step);
        }
        // Each encoding gets a loop of its own.
        macro_rules! run {
            ($encoding:expr) => {
                spread.run::<{ FAST_WORDS as usize }>(
                    #[inline(always)]
                    move |sum, row| {
                        add_short(sum, Parts::of(bits(row), WIDTH, $encoding).term(low))
                    },
                )
            };
        }
        match encoding {
            Encoding::Unsigned => run!(Encoding::Unsigned),
            Encoding::Signed => run!(Encoding::Signed),
            Encoding::Float => run!(Encoding::Float),
        }
        return true;
    }
    let add = |state: &mut [u32], row: usize| {
        let Parts { negative, magnitude, position, special } =
            Parts::of(bits(row), WIDTH, encoding);
        let (sum, marks) = state.split_at_mut(words as usize);
        marks.iter_mut().for_each(|marks| *marks |= special);
        let shift = power * position.saturating_sub(low);
        exact::add_term(sum, u128::from(magnitude).pow(power), shift, negative && power == 1);
    };
    spread.run::<0>(add);
    true
}

/// Vector instructions turn some floats into integers, and a second loop adds those.
fn sum_floats_alone<const WIDTH: u32>(spread: Spread<'_>, step: usize) -> bool {
    const TERMS: usize = 128;
    let Spread { accumulator, rows: Rows { ids, values, valid, .. }, states, .. } = spread;
    let (span, misses, mut all_fit) = (accumulator.span, states.len() > PRIVATE_WORDS, true);
    let (mut floats, mut terms) = ([0; TERMS], [[0; TERMS]; 2]);
    vectorised!(for (first, ids) in (0..).step_by(TERMS).zip(ids.chunks(TERMS)) {
        if misses {
            ids.iter().for_each(|&id| prefetch(&states[id as usize * step]));
        }
        let own = &values[first * WIDTH as usize..][..ids.len() * WIDTH as usize];
        own.chunks(16).for_each(host::prefetch_ahead);
        let own = own.chunks_exact(WIDTH as usize);
        let floats = &mut floats[..ids.len()];
        floats.iter_mut().zip(own).for_each(|(out, words)| *out = join_words(words));
        if let Some(valid) = valid {
            let flagged = floats.iter_mut().zip(&valid[first..]);
            flagged.for_each(|(it, &flag)| *it = if flag == 0 { 0 } else { *it });
        }
        all_fit &= exact::terms::<WIDTH>(floats, span, terms.each_mut().map(|it| &mut it[..]));
        for ((&id, &low), &high) in ids.iter().zip(&terms[0]).zip(&terms[1]) {
            add_short(&mut states[id as usize * step..], u128::from(high) << 64 | u128::from(low));
        }
    });
    all_fit
}

/// Adds to a sum of [`FAST_WORDS`].
#[inline(always)]
fn add_short(sum: &mut [u32], term: u128) {
    let sum: &mut [u8] = bytemuck::cast_slice_mut(&mut sum[..FAST_WORDS as usize]);
    let total = bytemuck::pod_read_unaligned::<u128>(sum).wrapping_add(term);
    sum.copy_from_slice(&total.to_le_bytes());
}

fn keep_greater(record: &mut [u32], offered: &[u32]) {
    if offered.iter().rev().gt(record.iter().rev()) {
        record.copy_from_slice(offered);
    }
}

impl Accumulator {
    /// Adds one state of a group to another.
    pub(super) fn merge(&self, all: &mut [u32], own: &[u32]) {
        if self.power().is_none() {
            return keep_greater(all, own);
        }
        exact::add_wide(&mut all[..self.words as usize], own);
        all.iter_mut().zip(own).skip(self.words as usize).for_each(|(all, own)| *all |= own);
    }

    fn sign_bit(&self) -> u64 {
        1 << (32 * self.width - 1)
    }

    /// A value's bits in an order that puts the winner on top. All NaNs are one, and the greatest.
    fn ordered(&self, bits: u64) -> u64 {
        let ordered = match self.encoding {
            Encoding::Unsigned => bits,
            Encoding::Signed => bits ^ self.sign_bit(),
            Encoding::Float => match canonical_bits(bits, 4 * self.width as usize) {
                0 if bits != 0 => !bits,
                bits if bits >= self.sign_bit() => !bits,
                bits => bits | self.sign_bit(),
            },
        };
        if self.reversed() { !ordered } else { ordered }
    }

    fn unordered(&self, record: u64) -> u64 {
        match (if self.reversed() { !record } else { record }, self.encoding) {
            (bits, Encoding::Unsigned) => bits,
            (bits, Encoding::Float) if bits & self.sign_bit() == 0 => !bits,
            (bits, _) => bits ^ self.sign_bit(),
        }
    }
}

/// On all threads.
pub(super) fn fold_together(accumulator: &Accumulator, rows: Rows<'_>, states: &mut [u32]) {
    fold(Spread { accumulator, rows, states, alone_step: None });
}

/// On this thread, into states that are `step` words apart. It is false if a float lies outside the
/// accumulator's span, and the sum then means nothing.
pub(super) fn fold_alone(
    accumulator: &Accumulator,
    rows: Rows<'_>,
    states: &mut [u32],
    step: usize,
) -> bool {
    fold(Spread { accumulator, rows, states, alone_step: Some(step) })
}

fn fold(spread: Spread<'_>) -> bool {
    let Spread { accumulator, rows: Rows { first, numbers, all, values, .. }, .. } = spread;
    let width = accumulator.width as usize;
    match accumulator.power() {
        Some(0) => spread.run::<2>(|count, _| {
            let count: &mut [u8] = bytemuck::cast_slice_mut(&mut count[..2]);
            let more = bytemuck::pod_read_unaligned::<u64>(count) + 1;
            count.copy_from_slice(&more.to_le_bytes());
        }),
        Some(power) if width == 1 => return sum::<1>(spread, power),
        Some(power) => return sum::<2>(spread, power),
        None if accumulator.by_row() => {
            let origin = accumulator.origin(all);
            let offer = |record: &mut [u32], row: usize| {
                let number = first + numbers.map_or(row as u64, |it| it[row].into());
                let rank = if accumulator.reversed() { origin - number } else { origin + number };
                let (value, best) = record.split_at_mut(width);
                if rank > join_words(best) {
                    [best[0], best[1]] = halves(rank);
                    value
                        .iter_mut()
                        .zip(&values[row * width..])
                        .for_each(|(out, word)| *out = *word);
                }
            };
            spread.run::<0>(offer);
        }
        None => {
            let ordered = |row: usize| {
                halves(accumulator.ordered(join_words(&values[row * width..][..width])))
            };
            spread.run::<0>(|record, row| keep_greater(record, &ordered(row)[..width]));
        }
    }
    true
}

/// The results of all groups, of `rows` rows in all.
pub(crate) fn finish(
    accumulator: &Accumulator,
    states: RawColumn<'static>,
    rows: u64,
    threads: &Threads,
) -> Result<RawColumn<'static>> {
    if matches!(accumulator.fold.op, Op::Count | Op::Moment(_)) {
        return Ok(states);
    }
    let states = Numbers::of(&states);
    results(accumulator, (states.len(), rows), threads, |group| states.row(group))
}

/// The same, for so many `groups` whose states lie anywhere.
pub(super) fn results<'s>(
    accumulator: &Accumulator,
    (groups, rows): (usize, u64),
    threads: &Threads,
    state: impl Fn(usize) -> &'s [u32] + Sync,
) -> Result<RawColumn<'static>> {
    let width = accumulator.result_width();
    let mut block = Block::zeroed(groups as u64, width, threads)?;
    let outs =
        block.words_mut().par_chunks_mut(BURST * width as usize).zip(host::ranges(groups, BURST));
    let write =
        |(out, own): (_, Range<usize>)| accumulator.write_results(own.map(&state), rows, out);
    match threads.run(|| outs.all(write)) {
        true => Ok(RawColumn::from_block(block, width)),
        false => Err(accumulator.overflow()),
    }
}

impl Accumulator {
    /// The results of some groups, of `rows` rows in all. It is false if one overflows.
    pub(super) fn write_results<'s>(
        &self,
        states: impl Iterator<Item = &'s [u32]>,
        rows: u64,
        out: &mut [u32],
    ) -> bool {
        let (op, width) = (self.fold.op, self.result_width());
        states.zip(out.chunks_exact_mut(width as usize)).all(|(state, out)| {
            let bits = match op {
                Op::Moment(_) => {
                    out.copy_from_slice(state);
                    return true;
                }
                Op::Sum(_) if self.encoding != Encoding::Float => {
                    return exact::narrow(state, self.encoding == Encoding::Signed, out);
                }
                Op::Sum(_) => self.rounded(state, width),
                Op::Min | Op::Max => self.unordered(join_words(state)),
                Op::First if self.width == 0 => self.origin(rows) - join_words(state),
                Op::Last if self.width == 0 => join_words(state).wrapping_sub(self.origin(rows)),
                _ => join_words(state),
            };
            match (out, halves(bits)) {
                ([low, high], words) => [*low, *high] = words,
                (out, words) => out[0] = words[0],
            }
            true
        })
    }
}
