//! Where a worker's rows lie in the whole table.

use std::ops::Range;
use std::sync::Arc;

use super::Workers;
use super::team::Team;
use crate::device::tiles::{host_index, saturate};
use crate::{Error, Result, random, text};

pub(crate) fn weight_of(weights: Option<&[f32]>, row: usize) -> f32 {
    weights.map_or(1.0, |weights| weights[row])
}

/// The values that are not missing, in order. Integers sort faster than floats compare.
pub(crate) fn sorted(values: &[f64]) -> Vec<f64> {
    let flip = |bits: i64| bits ^ ((bits >> 63) & i64::MAX);
    let present = values.iter().filter(|value| !value.is_nan());
    let mut keys = Vec::with_capacity(values.len());
    keys.extend(present.map(|value| flip(value.to_bits().cast_signed())));
    keys.sort_unstable();
    keys.into_iter().map(|key| f64::from_bits(flip(key).cast_unsigned())).collect()
}

/// Rows that are neighbours in the whole table too.
#[derive(Clone)]
struct Run {
    rows: Range<usize>,
    /// The first one's number there.
    first: u64,
}

#[derive(Clone)]
pub(crate) struct Share {
    pub team: Team,
    runs: Arc<[Run]>,
    /// The rows of all workers together.
    pub all_rows: u64,
}

/// Rows whose weight is not 0: one from each of some equal ranges of them, chosen by a hash.
pub(crate) struct Sample {
    /// The sampled rows that this worker has, ascending.
    pub rows: Vec<usize>,
    /// Their indices in the sample.
    indices: Vec<usize>,
    /// The sampled rows of all workers together.
    pub len: usize,
    /// Whether it has every row with a weight.
    pub is_complete: bool,
}

impl Share {
    pub fn whole(rows: usize) -> Self {
        let runs = [Run { rows: 0..rows, first: 0 }].into();
        Self { team: Team::default(), runs, all_rows: rows as u64 }
    }

    /// `ranges` hold the numbers of this worker's `rows`.
    pub fn new(workers: Arc<dyn Workers>, ranges: &[Range<u64>], rows: u64) -> Result<Self> {
        let team = Team::new(workers)?;
        let (mut runs, mut bounds) = (Vec::<Run>::new(), Vec::<[u64; 2]>::new());
        for range in ranges.iter().filter(|it| !it.is_empty()) {
            let start = runs.last().map_or(0, |run| run.rows.end);
            let end = start.saturating_add(host_index(range.end - range.start));
            match (runs.last_mut(), bounds.last_mut()) {
                (_, Some([_, last])) if range.start < *last => {
                    return Err(Error::Data("a worker's ranges of rows must ascend".into()));
                }
                (Some(run), Some([_, last])) if range.start == *last => {
                    (run.rows.end, *last) = (end, range.end);
                }
                _ => {
                    runs.push(Run { rows: start..end, first: range.start });
                    bounds.push([range.start, range.end]);
                }
            }
        }
        let named = runs.last().map_or(0, |run| run.rows.end as u64);
        let expected = format_args!("its {} rows", text::count(rows));
        Error::require(named == rows, "the length of a worker's ranges", expected, named)?;
        let mut bounds = team.gather(&bounds)?.concat();
        bounds.sort_unstable();
        let mut all_rows = 0;
        for [start, end] in bounds {
            if start != all_rows {
                let holders = if start < all_rows { "two workers have" } else { "no worker has" };
                let row = text::row(start.min(all_rows));
                return Err(Error::Data(format!("{holders} {row}")));
            }
            all_rows = end;
        }
        Ok(Self { team, runs: runs.into(), all_rows })
    }

    /// That of the table that each worker's ascending `rows` make together.
    pub fn part(&self, rows: &[usize]) -> Result<Self> {
        let before = |row: usize| rows.partition_point(|&it| it < row);
        let own =
            self.runs.iter().map(|run| (run.first, before(run.rows.start)..before(run.rows.end)));
        let own = Vec::from_iter(own.filter(|it| !it.1.is_empty()));
        let counts = Vec::from_iter(own.iter().map(|it| [it.0, it.1.len() as u64]));
        let (mut all, mut all_rows) = (self.team.gather(&counts)?.concat(), 0);
        all.sort_unstable();
        all.iter_mut().for_each(|[_, count]| all_rows += std::mem::replace(count, all_rows));
        let run =
            |(first, rows)| Run { rows, first: all[all.partition_point(|it| it[0] < first)][1] };
        Ok(Self { team: self.team.clone(), runs: own.into_iter().map(run).collect(), all_rows })
    }

    /// Whether this worker has no rows. Its data set then holds one of weight 0, so that training
    /// need not know of empty tables.
    pub fn is_empty(&self) -> bool {
        self.runs.is_empty()
    }

    /// The data set's rows, cut wherever their numbers jump.
    pub fn runs(&self) -> impl Iterator<Item = Range<usize>> {
        self.runs.iter().map(|run| run.rows.clone()).chain(self.is_empty().then_some(0..1))
    }

    /// A row's number in the whole table.
    pub fn number(&self, row: usize) -> u64 {
        let run = self.runs.get(self.runs.partition_point(|run| run.rows.end <= row));
        run.map_or(0, |run| run.first + (row - run.rows.start) as u64)
    }

    /// A sample of up to `size` rows.
    pub fn sample(&self, weights: Option<&[f32]>, size: u64) -> Result<Sample> {
        let weighted = |run: &Run| run.rows.clone().filter(|&row| weight_of(weights, row) > 0.0);
        let count = |run| if weights.is_some() { weighted(run).count() } else { run.rows.len() };
        let own: Vec<_> = self.runs.iter().map(|run| [run.first, count(run) as u64]).collect();
        let mut all = self.team.gather(&own)?.concat();
        all.sort_unstable();
        // From counts to the weighted rows before each run.
        let mut rows = 0;
        for [_, count] in &mut all {
            rows += std::mem::replace(count, rows);
        }

        let size = size.min(rows);
        let start = |range: u64| range * (rows / size) + range * (rows % size) / size;
        let offset = |it| u64::from(random::mix(saturate(it))) % (start(it + 1) - start(it));
        let picks: Vec<_> = (0..size).map(|range| start(range) + offset(range)).collect();
        let (len, is_complete) = (picks.len(), size == rows);
        let mut sample = Sample { rows: Vec::new(), indices: Vec::new(), len, is_complete };
        for (run, &[first, count]) in self.runs.iter().zip(&own) {
            let before = all[all.partition_point(|it| it[0] < first)][1];
            let [from, to] = [before, before + count].map(|it| picks.partition_point(|&p| p < it));
            let (mut weighted, mut next) = (weighted(run), 0);
            sample.indices.extend(from..to);
            sample.rows.extend(picks[from..to].iter().map(|pick| {
                let index = host_index(pick - before);
                let skipped = index - std::mem::replace(&mut next, index + 1);
                let row = weights.and_then(|_| weighted.nth(skipped));
                row.unwrap_or(run.rows.start + index)
            }));
        }
        Ok(sample)
    }
}

impl Sample {
    /// The `value` of each sampled row of any worker, in the order of the whole table.
    pub fn in_order(&self, team: &Team, value: impl Fn(usize) -> u64) -> Result<Vec<u64>> {
        let mut values = vec![0; self.len];
        self.indices.iter().zip(&self.rows).for_each(|(&index, &row)| values[index] = value(row));
        team.sum(&mut values).map(|()| values)
    }

    /// The sampled rows' values that are not NaN, ascending.
    pub fn sorted(&self, team: &Team, value: impl Fn(usize) -> f64) -> Result<Vec<f64>> {
        let own = sorted(&Vec::from_iter(self.rows.iter().map(|&row| value(row))));
        Ok(if team.is_spread() { sorted(&team.gather(&own)?.concat()) } else { own })
    }
}
