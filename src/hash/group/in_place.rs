//! Jobs that the host's cores do from a table's own arrays, sooner than those could cross the bus.
//!
//! Each gives `None` if the caller has insisted on a GPU, or if the budget or the host has no room for it.

use super::exact::Span;
use super::native::threadwise::{self, Keys, Outcome, Shape, probe};
use super::native::{FAST_WORDS, sampled_reach};
use super::{Accumulator, Grouped, Op, Request, size_accumulators};
use crate::{Device, Error, Result, Stage};

/// The floats of fewer rows are all surveyed, since they stay in the cache.
const SAMPLED_ROWS: u64 = 1 << 16;
/// A table with a row for so many bytes of the cache is worth sending to a GPU.
const CACHE_BYTES_PER_ROW: u64 = 8;

/// Runs a request for results alone, with `keys` in place of its own. It also gives `None` if a GPU
/// is sooner, which is so for many groups that have several rows each.
pub(crate) async fn run_in_place(
    device: &Device,
    request: &mut Request<'_>,
    keys: &dyn Keys,
) -> Result<Option<Grouped>> {
    let Some(host) = host_of(device) else { return Ok(None) };
    let rows = keys.starts().last().copied().unwrap_or(0);
    let mut monitor = device.monitor(Stage::Hashing, rows)?;
    let first_rows = request.add_fold(Op::First, None, None, "");
    let mut guess = guessed_accumulators(request, rows);
    loop {
        let is_guess = guess.is_some();
        let accumulators = match guess.take() {
            Some(guess) => guess,
            None => size_accumulators(&host, request, rows).await?,
        };
        let mut shape = Shape::new(&host, keys.width(), &accumulators);
        shape.has_gpu = is_worth_sending(device, rows);
        let outcome =
            threadwise::run((request, keys), (&shape, first_rows), host.threads(), &mut monitor);
        match unless_refused(outcome)? {
            Some(Outcome::Done(grouped)) => return Ok(Some(grouped)),
            Some(Outcome::Outlier) if is_guess => monitor.rewind(0),
            _ => return Ok(None),
        }
    }
}

/// Whether [`look_up_in_place`] takes a right side of so many rows.
pub(crate) fn fits_one_table(right_rows: u64) -> bool {
    right_rows <= probe::MAX_RIGHT_ROWS as u64
}

/// Numbers the right keys, and looks the left ones up. It also gives `None` if a GPU is sooner, which is so
/// for many left keys and more right ones than a core's cache holds.
pub(crate) fn look_up_in_place(device: &Device, sides: [&dyn Keys; 2]) -> Result<Option<Grouped>> {
    let [left, right] = sides.map(|it| it.starts().last().copied().unwrap_or(0));
    let Some(host) = host_of(device).filter(|_| fits_one_table(right)) else { return Ok(None) };
    let shape = Shape::new(&host, sides[1].width(), &[]);
    if is_worth_sending(device, left) && right * shape.group_bytes() > shape.own_bytes {
        return Ok(None);
    }
    unless_refused(probe::run(&host, sides))
}

fn is_worth_sending(device: &Device, rows: u64) -> bool {
    device.gpu().is_some() && rows >= device.limits().cache_bytes / CACHE_BYTES_PER_ROW
}

fn host_of(device: &Device) -> Option<Device> {
    device.take_turn();
    Some(device.cpu_if_allowed()).filter(|it| it.gpu().is_none())
}

fn unless_refused<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(Error::Budget { .. } | Error::HostMemory { .. }) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Accumulators from a sample of the floats, which saves a reading of them. Their sums are of the one
/// kind that notices a value outside its span.
fn guessed_accumulators(request: &Request<'_>, rows: u64) -> Option<Vec<Accumulator>> {
    let accumulators = request.folds.iter().map(|fold| {
        let width = fold.values.map_or(0, |it| request.columns[it.column].width());
        let span = match fold.summed_floats() {
            None => Span { end: 32 * width, ..Span::default() },
            Some(_) if rows < SAMPLED_ROWS || fold.op == Op::Moment(2) => return None,
            Some(column) => {
                Span::reaching(sampled_reach(&request.columns[column])).stretched(rows)?
            }
        };
        Some(Accumulator::new(fold, width, span, rows, FAST_WORDS))
    });
    accumulators.collect()
}
