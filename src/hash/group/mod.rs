//! The engine under group-by, distinct, factorize and join: it numbers keys and folds values.
//!
//! The groups stay on the device while the rows stream past in tiles, so a key may have any number
//! of rows. If the groups do not fit, the rows are partitioned by hash and each part is done alone.

mod exact;
pub(crate) mod gpu;
mod in_place;
mod native;
mod parts;
mod plan;
mod request;
mod totals;

pub(super) use in_place::{fits_one_table, look_up_in_place, run_in_place};
pub(super) use native::threadwise::Keys;
pub(super) use request::{Accumulator, Grouped, Op, Request, Values};
pub(super) use totals::{Subtotals, total};

use crate::device::Boxed;
use crate::device::job::{Job, Sink};
use crate::device::raw_column::{Place, RawColumn};
use crate::device::tiles::{Tile, Tiling, halves};
use crate::primitives::{convert, host};
use crate::progress::Monitor;
use crate::{Device, Error, Result, Stage};
use exact::Span;
use plan::{Costs, Plan};

const NAME: &str = "grouping";
/// No key lies farther from its home in an index, which is at most three quarters full.
const MAX_PROBES: u32 = 4096;

/// One back end's groups, as far as the rows have come.
trait Groups: Sized {
    /// The length of the next tile, which the plan may cut short.
    fn wanted_rows(&self) -> u64;

    fn count(&self) -> u64;

    /// Adds a tile, and returns its rows' groups if they are wanted. `None` says that the groups
    /// would exceed the plan, and `count` then tells how many they would have been.
    async fn add(&mut self, job: &mut Job<'_>, tile: Tile) -> Result<Option<RawColumn<'static>>>;

    /// The groups of a tile of `keys`.
    async fn look_up(
        &mut self,
        job: &mut Job<'_>,
        keys: &RawColumn<'_>,
        tile: Tile,
    ) -> Result<RawColumn<'static>>;

    /// The keys, and each fold's results.
    async fn finish(
        self,
        job: &mut Job<'_>,
    ) -> Result<(RawColumn<'static>, Vec<RawColumn<'static>>)>;
}

/// A request with its accumulators sized and its memory planned.
#[derive(Clone, Copy)]
struct Task<'t> {
    request: &'t Request<'t>,
    accumulators: &'t [Accumulator],
    plan: Plan,
}

enum Attempt {
    Done(Grouped),
    /// The groups do not fit. This many parts are likely to.
    Split(u64),
}

/// Runs a request. Its results are left where they arise, on the host or on the GPU.
pub(super) fn run<'a, 'r: 'a>(
    device: &'a Device,
    mut request: Request<'r>,
) -> Boxed<'a, Result<Grouped>> {
    Box::pin(async move {
        let (rows, probes) = (request.keys.len(), request.probe.as_ref().map_or(0, RawColumn::len));
        let mut monitor = device.monitor(Stage::Hashing, rows + probes)?;
        send_floats_ahead(device, &mut request).await?;
        let accumulators = size_accumulators(device, &request, rows).await?;
        let ids_bytes = 4 * u64::from(request.id_width.unwrap_or(0)) * (rows + probes);
        let kept = if request.place == Place::Device { ids_bytes } else { 0 };
        let least_bytes = parts::costs(&request, &accumulators).least_bytes();
        let mut job =
            match (Job::start(device, NAME, kept + least_bytes).await, request.lacked_budget) {
                (Err(error @ Error::Budget { needed, .. }), lacked) if needed >= lacked => {
                    return Err(error);
                }
                (job, 0) => job?,
                (_, needed) => {
                    return Err(Error::Budget {
                        what: NAME.into(),
                        needed,
                        available: device.budget().limit(),
                    });
                }
            };
        if device.gpu().is_none() {
            request = parts::on_host(&mut job, request).await?;
        }
        let mut allowance = job.room().await?.saturating_sub(kept);
        let grouped = loop {
            let outcome = match attempt(&mut job, &request, &accumulators, allowance, &mut monitor)
                .await
            {
                Ok(Attempt::Done(grouped)) => Ok(grouped),
                Ok(Attempt::Split(count)) => {
                    in_parts(&mut job, (&request, &accumulators), count, allowance, &mut monitor)
                        .await
                }
                Err(error) => Err(error),
            };
            match outcome {
                // wgpu does not tell the free memory, so a plan that the driver refuses is made smaller.
                Err(Error::OutOfMemory { in_use }) if allowance > least_bytes => {
                    job.room().await?;
                    let Some(gpu) = device.gpu() else { return Err(Error::OutOfMemory { in_use }) };
                    allowance =
                        gpu.allowance_after_refusal(allowance, in_use).await.max(least_bytes);
                    monitor.rewind(0);
                }
                outcome => break outcome?,
            }
        };
        job.finish().await?;
        Ok(grouped)
    })
}

/// Runs a request whose groups are likely to fit in so many parts.
async fn in_parts(
    job: &mut Job<'_>,
    (request, accumulators): (&Request<'_>, &[Accumulator]),
    count: u64,
    allowance: u64,
    monitor: &mut Monitor,
) -> Result<Grouped> {
    match gpu::parts::run(job, request, accumulators, allowance, monitor).await? {
        Some(grouped) => Ok(grouped),
        None => parts::run(job, request.clone(), accumulators, count, allowance, monitor).await,
    }
}

/// Floats that are summed are read twice. A GPU with room to spare gets them now, since it reads
/// them far faster than the host does.
async fn send_floats_ahead(device: &Device, request: &mut Request<'_>) -> Result<()> {
    const BYTES: std::ops::Range<u64> = 1 << 20..1 << 30;
    let mut room = (device.budget().available() / 16).min(BYTES.end);
    for fold in request.folds.iter().filter(|_| device.gpu().is_some()) {
        let Some(column) = fold.summed_floats().map(|column| &mut request.columns[column]) else {
            continue;
        };
        if column.is_on_gpu() || !(BYTES.start..room).contains(&column.bytes()) {
            continue;
        }
        room -= column.bytes();
        let mut job = Job::start(device, NAME, column.bytes()).await?;
        match column.load_whole(job.stream()).await {
            Err(Error::OutOfMemory { .. }) => break,
            loaded => *column = loaded?,
        }
        job.finish().await?;
    }
    Ok(())
}

/// Reads the floats that are summed, to learn how wide their sums must be.
async fn size_accumulators(
    device: &Device,
    request: &Request<'_>,
    rows: u64,
) -> Result<Vec<Accumulator>> {
    let mut spans: Vec<Option<Span>> = vec![None; request.columns.len()];
    let mut accumulators = Vec::new();
    for fold in &request.folds {
        let width = fold.values.map_or(0, |values| request.columns[values.column].width());
        let span = match fold.summed_floats() {
            None => Span { end: 32 * width, ..Span::default() },
            Some(column) => match spans[column] {
                Some(span) => span,
                None => *spans[column].insert(survey(device, &request.columns[column]).await?),
            },
        };
        let least_words = if device.gpu().is_some() { 1 } else { native::FAST_WORDS };
        accumulators.push(Accumulator::new(fold, width, span, rows, least_words));
    }
    Ok(accumulators)
}

async fn survey(device: &Device, floats: &RawColumn<'_>) -> Result<Span> {
    let mut reach = native::reach(floats, device.threads());
    if floats.is_on_gpu() {
        let mut job = Job::start(device, NAME, size_of_val(&reach) as u64).await?;
        let on_gpu = gpu::reach(job.stream(), floats).await?;
        reach.iter_mut().zip(on_gpu).for_each(|(reach, other)| *reach = other.max(*reach));
        job.finish().await?;
    }
    Ok(Span::reaching(reach))
}

/// Tries a request in one part.
async fn attempt(
    job: &mut Job<'_>,
    request: &Request<'_>,
    accumulators: &[Accumulator],
    allowance: u64,
    monitor: &mut Monitor,
) -> Result<Attempt> {
    let (rows, probes) = (request.keys.len(), request.probe.as_ref().map_or(0, RawColumn::len));
    let plan = Costs::of(request, accumulators).plan(rows, probes, allowance, job.device.limits());
    let task = Task { request, accumulators, plan };
    match job.device.gpu() {
        Some(_) => {
            stream_rows(gpu::GpuGroups::new(job.stream(), task).await?, job, task, monitor).await
        }
        None => stream_rows(native::NativeGroups::new(job, task)?, job, task, monitor).await,
    }
}

async fn stream_rows(
    mut groups: impl Groups,
    job: &mut Job<'_>,
    Task { request, accumulators, plan }: Task<'_>,
    monitor: &mut Monitor,
) -> Result<Attempt> {
    let (rows, id_width, done) =
        (request.keys.len(), request.id_width.unwrap_or(1), monitor.done());
    let (mut ids, mut start) = (Sink::new(request.place, rows, id_width), 0);
    while start < rows {
        let tile = Tiling::rest(start..rows, groups.wanted_rows().min(plan.tile_rows));
        let before = groups.count();
        start += u64::from(tile.len);
        let Some(tile_ids) = groups.add(job, tile).await? else {
            monitor.rewind(done);
            let expected = groups.count().saturating_mul(rows.div_ceil(start)).min(rows);
            return Ok(Attempt::Split((expected + expected / 4).div_ceil(plan.max_groups)));
        };
        let omitted = request.omits_own_ids && before == tile.start;
        if !omitted || groups.count() < start {
            if omitted {
                let own = |row: usize, out: &mut [u32]| {
                    out.copy_from_slice(&halves(row as u64)[..out.len()])
                };
                ids.push(
                    job,
                    host::generate(tile.range().start, id_width, job.device.threads(), own)?,
                )
                .await?;
            }
            ids.push(job, tile_ids).await?;
        }
        monitor.advance(tile.len.into(), None)?;
    }
    let no_probe = RawColumn::empty(1);
    let probe = request.probe.as_ref().unwrap_or(&no_probe);
    let mut probe_ids = Sink::new(request.place, probe.len(), id_width);
    for tile in Tiling::by_length(probe.len(), plan.tile_rows).tiles() {
        let tile_ids = groups.look_up(job, probe, tile).await?;
        probe_ids.push(job, tile_ids).await?;
        monitor.advance(tile.len.into(), None)?;
    }
    let count = groups.count();
    let (keys, results) = groups.finish(job).await?;
    Ok(Attempt::Done(Grouped {
        groups: count,
        keys: if request.wants_keys { keys } else { RawColumn::empty(keys.width()) },
        ids: ids.finish(),
        probe_ids: probe_ids.finish(),
        results,
        accumulators: accumulators.into(),
    }))
}

/// A result on the host, as numbers of one or two words.
#[derive(Clone, Copy)]
pub(super) struct Numbers<'a> {
    words: &'a [u32],
    width: usize,
}

impl<'a> Numbers<'a> {
    pub fn of(column: &'a RawColumn<'_>) -> Self {
        Self { words: column.host(), width: column.width() as usize }
    }

    pub fn len(self) -> usize {
        self.words.len() / self.width
    }

    pub fn rows(self) -> impl Iterator<Item = &'a [u32]> {
        self.words.chunks_exact(self.width)
    }

    #[inline]
    pub fn row(self, row: usize) -> &'a [u32] {
        &self.words[row * self.width..][..self.width]
    }

    #[inline]
    pub fn get(self, row: usize) -> u64 {
        convert::join_words(self.row(row))
    }

    /// The group of a row that was looked up.
    #[inline]
    pub fn group(self, row: usize) -> Option<usize> {
        let absent = if self.width == 1 { u32::MAX.into() } else { u64::MAX };
        Some(self.get(row)).filter(|&id| id != absent).map(crate::device::tiles::host_index)
    }
}
