//! Grouping by hash partitions, for groups that do not fit the device together.
//!
//! The host keeps each part's rows in their order, so a part gives what the whole would have.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use rayon::prelude::*;

use super::exact::Span;
use super::plan::Costs;
use super::{Accumulator, Attempt, Grouped, Numbers, Op, Request, attempt};
use crate::device::job::Job;
use crate::device::raw_column::{Block, Place, RawColumn};
use crate::device::tiles::{halves, host_index, saturate};
use crate::primitives::host::{self, Parts};
use crate::primitives::{convert, key_hash};
use crate::progress::Monitor;
use crate::threads::Threads;
use crate::{Result, host_memory};

/// More parts than this come from splitting again.
const MAX_PARTS: u64 = 1024;

/// Rows of the keys and of the probe.
type Rows = [Vec<u64>; 2];

/// The request with every column in one piece on the host, and its keys canonical.
pub(super) async fn on_host<'a>(
    job: &mut Job<'_>,
    mut request: Request<'a>,
) -> Result<Request<'a>> {
    let floats = std::mem::take(&mut request.float_keys);
    let keys = [&mut request.keys].into_iter().chain(&mut request.probe).map(|keys| (keys, floats));
    let columns: Vec<_> = keys.chain(request.columns.iter_mut().map(|it| (it, false))).collect();
    for (column, floats) in columns {
        *column = job.on_host(column.clone()).await?;
        if floats {
            *column = convert::canonical(column.clone(), job.device.threads())?;
        }
    }
    Ok(request)
}

/// Parts are put in order by their groups' first rows. Returns the number of that fold.
fn ask_first_rows(request: &mut Request<'_>, accumulators: &mut Vec<Accumulator>) -> Option<usize> {
    let number = request.ordered.then(|| request.add_fold(Op::First, None, None, ""))?;
    if number == accumulators.len() {
        accumulators.push(Accumulator::new(&request.folds[number], 0, Span::default(), 0, 0));
    }
    Some(number)
}

/// The costs of a request that is done in parts.
pub(super) fn costs(request: &Request<'_>, accumulators: &[Accumulator]) -> Costs {
    let (mut request, mut accumulators) = (request.clone(), accumulators.to_vec());
    ask_first_rows(&mut request, &mut accumulators);
    Costs::of(&request, &accumulators)
}

/// Splits `rows`, or all rows, into `count` parts.
fn split(
    request: &Request<'_>,
    rows: Option<&Rows>,
    count: u64,
    threads: &Threads,
) -> Result<Vec<Rows>> {
    let (seed, count) = (key_hash::fresh_seed(), saturate(count.clamp(2, MAX_PARTS)));
    let mut parts = vec![Rows::default(); count as usize];
    for (side, keys) in [&request.keys].into_iter().chain(&request.probe).enumerate() {
        let (keys, rows) = (Numbers::of(keys), rows.map(|rows| &rows[side]));
        let row = |at: usize| rows.map_or(at as u64, |rows| rows[at]);
        let part_of =
            |at| key_hash::scale(key_hash::of(seed, keys.row(host_index(row(at)))), count);
        threads.run(|| {
            let split = Parts::new(rows.map_or(keys.len(), Vec::len), parts.len(), part_of)?;
            host_memory::ensure_room(size_of_val(&split.items[..]) as u64, "row numbers")?;
            parts.par_iter_mut().enumerate().for_each(|(number, part)| {
                part[side] = split.part(number).iter().map(|&at| row(host_index(at))).collect();
            });
            Ok::<_, crate::Error>(())
        })?;
    }
    Ok(parts)
}

pub(super) async fn run(
    job: &mut Job<'_>,
    request: Request<'_>,
    accumulators: &[Accumulator],
    count: u64,
    allowance: u64,
    monitor: &mut Monitor,
) -> Result<Grouped> {
    let (threads, asked) = (job.device.threads(), accumulators.len());
    let (mut request, mut accumulators) = (on_host(job, request).await?, accumulators.to_vec());
    let first_rows = ask_first_rows(&mut request, &mut accumulators);
    let (mut waiting, mut done) = (split(&request, None, count, threads)?, Vec::new());
    while let Some(rows) = waiting.pop() {
        let take = |column: &RawColumn<'_>| host::take(column, &rows[0], threads);
        let part = Request {
            keys: take(&request.keys)?,
            columns: request.columns.iter().map(take).collect::<Result<_>>()?,
            probe: request
                .probe
                .as_ref()
                .map(|it| host::take(it, &rows[1], threads))
                .transpose()?,
            folds: request.folds.clone(),
            place: Place::Host,
            omits_own_ids: false,
            ..request
        };
        let mut grouped = match attempt(job, &part, &accumulators, allowance, monitor).await? {
            Attempt::Done(grouped) => grouped,
            Attempt::Split(count) => {
                waiting.extend(split(&request, Some(&rows), count, threads)?);
                continue;
            }
        };
        grouped.keys = job.on_host(grouped.keys).await?;
        for (result, accumulator) in grouped.results.iter_mut().zip(&accumulators) {
            *result = job.on_host(result.clone()).await?;
            if accumulator.by_row() && accumulator.width == 0 {
                // A group whose rows were all left out has no row.
                let in_part = Numbers::of(result);
                let row = |group| {
                    rows[0].get(host_index(in_part.get(group))).copied().unwrap_or(u64::MAX)
                };
                let write = |group, out: &mut [u32]| out.copy_from_slice(&halves(row(group)));
                *result = host::generate(in_part.len(), 2, threads, write)?;
            }
        }
        done.push((rows, grouped));
    }
    let mut grouped = threads.run(|| merge(&request, &done, first_rows, threads))?;
    grouped.results.truncate(asked);
    Ok(grouped)
}

/// Writes the rows of each piece where `place_of(piece, row)` says, as `value` changes them.
fn scatter(
    rows: u64,
    pieces: &[&RawColumn<'_>],
    threads: &Threads,
    place_of: impl Fn(usize, usize) -> u64 + Sync,
    word_of: impl Fn(usize, Numbers<'_>, usize, usize) -> u32 + Sync,
) -> Result<RawColumn<'static>> {
    let width = pieces[0].width();
    let mut block = Block::zeroed(rows, width, threads)?;
    let out = host_memory::shared(block.words_mut());
    pieces.par_iter().enumerate().for_each(|(number, piece)| {
        let piece = Numbers::of(piece);
        (0..piece.len()).into_par_iter().with_min_len(host::CHUNK).for_each(|row| {
            let out: &[AtomicU32] = &out[host_index(place_of(number, row) * u64::from(width))..];
            (0..width as usize).for_each(|k| out[k].store(word_of(number, piece, row, k), Relaxed));
        });
    });
    Ok(RawColumn::from_block(block, width))
}

/// Numbers the groups of all parts, by their first rows if there are those, and joins the results.
fn merge(
    request: &Request<'_>,
    parts: &[(Rows, Grouped)],
    first_rows: Option<usize>,
    threads: &Threads,
) -> Result<Grouped> {
    let starts = host::scan(parts.iter().map(|(_, part)| part.groups));
    let (groups, rows) = (starts[parts.len()], request.keys.len());
    let firsts: Option<Vec<_>> = first_rows
        .map(|fold| parts.iter().map(|(_, part)| Numbers::of(&part.results[fold])).collect());
    // A bit for each first row. A group's number is the count of the bits before its own.
    let mut bits = vec![0_u32; if firsts.is_some() { host_index(rows.div_ceil(32)) } else { 0 }];
    let shared = host_memory::shared(&mut bits);
    firsts.iter().flatten().for_each(|firsts| {
        (0..firsts.len()).into_par_iter().with_min_len(host::CHUNK).for_each(|group| {
            let row = firsts.get(group);
            shared[host_index(row / 32)].fetch_or(1 << (row % 32), Relaxed);
        });
    });
    let ranks = host::scan(bits.iter().map(|word| word.count_ones().into()));
    let number = |part: usize, group: usize| match &firsts {
        None => starts[part] + group as u64,
        Some(firsts) => {
            let row = firsts[part].get(group);
            let word = host_index(row / 32);
            ranks[word] + u64::from((bits[word] & ((1 << (row % 32)) - 1)).count_ones())
        }
    };

    let by_group = |column: &dyn Fn(&Grouped) -> &RawColumn<'static>| {
        let pieces: Vec<_> = parts.iter().map(|(_, part)| column(part)).collect();
        let rows = pieces.iter().map(|piece| piece.len()).sum();
        scatter(rows, &pieces, threads, number, |_, piece, row, k| piece.row(row)[k])
    };
    let by_row = |side: usize, column: &dyn Fn(&Grouped) -> &RawColumn<'static>| {
        let pieces: Vec<_> = parts.iter().map(|(_, part)| column(part)).collect();
        let rows = pieces.iter().map(|piece| piece.len()).sum();
        let renumber = |part, ids: Numbers<'_>, row, k: usize| {
            ids.group(row).map_or(u32::MAX, |group| halves(number(part, group))[k])
        };
        scatter(rows, &pieces, threads, |part, row| parts[part].0[side][row], renumber)
    };
    let folds = 0..request.folds.len();
    Ok(Grouped {
        groups,
        keys: by_group(&|part| &part.keys)?,
        ids: by_row(0, &|part| &part.ids)?,
        probe_ids: by_row(1, &|part| &part.probe_ids)?,
        results: folds.map(|fold| by_group(&|part| &part.results[fold])).collect::<Result<_>>()?,
        accumulators: parts[0].1.accumulators.clone(),
    })
}
