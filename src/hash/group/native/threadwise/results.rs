//! Turns the groups of several tables into results.

use std::cmp::Reverse;
use std::ops::Range;

use rayon::prelude::*;

use super::table::{Shape, Table};
use crate::device::tiles::saturate;
use crate::hash::group::native::folds;
use crate::hash::group::{Accumulator, Grouped, NAME};
use crate::primitives::convert::join_words;
use crate::primitives::host;
use crate::threads::Threads;
use crate::{Result, host_memory};

/// The groups come by the rank of the first row that the accumulator `order` has, or else as they lie.
pub(super) fn of_tables(
    shape: &Shape<'_>,
    tables: &[Table<'_>],
    order: Option<usize>,
    rows: u64,
    threads: &Threads,
) -> Result<Grouped> {
    let (accumulators, groups) = (shape.accumulators, tables.iter().map(|it| it.groups).sum());
    let order = order.and_then(|it| shape.places().nth(it)).map(|it| it.1.start);
    let words = accumulators.iter().map(|it| u64::from(it.stride() + it.result_width()));
    let _drawn = shape.budget.reserve(NAME, groups as u64 * 4 * (4 + words.sum::<u64>()))?;
    // A rank, and a table with one of its groups.
    let mut places = host_memory::zeroed::<[u32; 4]>(NAME, groups)?;
    let own_places = host::split(&mut places, tables.iter().map(|it| it.groups));
    own_places.into_par_iter().enumerate().for_each(|(at, places)| {
        for (place, group) in places.iter_mut().zip(0..) {
            let rank = order.map_or(&[0; 2][..], |it| &tables[at].state(group as usize)[it..]);
            *place = [rank[0], rank[1], saturate(at as u64), group];
        }
    });
    if order.is_some() {
        places.par_sort_unstable_by_key(|it| Reverse(join_words(it)));
    }
    let result = |(accumulator, place): (&Accumulator, Range<usize>)| {
        folds::results(accumulator, (groups, rows), threads, |group| {
            let [.., table, group] = places[group].map(|it| it as usize);
            &tables[table].state(group)[place.clone()]
        })
    };
    let results = shape.places().map(result).collect::<Result<_>>()?;
    Ok(Grouped::of_results(groups as u64, results, accumulators.into()))
}
