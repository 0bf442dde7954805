//! Group-by and join on the host's cores, straight from a table's own arrays. Keys are packed a few
//! rows at a time, and all random access goes to tables that one core's cache can hold.

mod dealer;
mod distinct;
mod input;
pub(crate) mod probe;
mod repeated;
mod results;
mod table;

use crate::Result;
use crate::hash::group::{Grouped, Request};
use crate::progress::Monitor;
use crate::threads::Threads;
use input::Input;
pub(crate) use input::Keys;
pub(crate) use table::Shape;

pub(crate) enum Outcome {
    Done(Grouped),
    /// The groups are too many for this way.
    TooMany,
    /// The groups outgrow the threads' own tables, and a GPU is at hand.
    ForGpu,
    /// A float lies outside the span of its sum.
    Outlier,
}

/// The accumulator `first_rows` gives the order of the groups.
pub(crate) fn run(
    (request, keys): (&Request<'_>, &dyn Keys),
    (shape, first_rows): (&Shape<'_>, usize),
    threads: &Threads,
    monitor: &mut Monitor,
) -> Result<Outcome> {
    let input = Input::new(request, keys);
    match repeated::run(&input, shape, request.ordered.then_some(first_rows), threads, monitor)? {
        Outcome::TooMany if input.rows < u32::MAX.into() => {
            monitor.rewind(0);
            distinct::run(&input, shape, threads, monitor)
        }
        outcome => Ok(outcome),
    }
}
