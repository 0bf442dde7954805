//! Integer sums of an outcome for each key and bucket of rows, and the statistics that follow.

use std::sync::Arc;

use rayon::prelude::*;

use super::Evidence;
use crate::boost::collective::share::{Sample, Share, weight_of};
use crate::boost::encoding::encoder::BLOCK_ROWS;
use crate::boost::encoding::nominal::Nominal;
use crate::boost::job::labels::class_totals;
use crate::data::single;
use crate::device::tiles::host_index;
use crate::host_memory::Store;
use crate::{Result, host_memory, random};

/// An outcome of 1, in the sums.
const ONE: u32 = 1 << 20;
/// Of more classes only the heaviest get statistics, and of more targets the first.
const MAX_OUTCOMES: usize = 32;
/// With many keys there are fewer buckets, to stay near this many cells.
const CELLS: usize = 1 << 23;
const BUCKETS: [usize; 2] = [8, 32];
const RUN_KEYS: usize = 512;
/// The bounds on the rows that the overall mean counts for in a key's mean.
const PRIOR_ROWS: [f64; 2] = [0.25, 50.0];

/// A label as a number from 0 to 1.
pub(super) struct Outcome<'l> {
    labels: &'l [f32],
    weights: Option<&'l [f32]>,
    scale: Scale,
}

enum Scale {
    Class(f32),
    /// The labels that become 0 and 1.
    Range(f64, f64),
}

impl<'l> Outcome<'l> {
    pub fn all(evidence: &Evidence<'l>, sample: &Sample) -> Result<Vec<Self>> {
        let &Evidence { data, labels, weights, classes, .. } = evidence;
        let outcome = |scale| Self { labels, weights, scale };
        if classes > 0 {
            let totals = class_totals(data.team(), labels, weights, classes)?;
            let mut order: Vec<_> = (usize::from(classes == 2)..classes).collect();
            order.sort_by(|&a, &b| totals[b].total_cmp(&totals[a]));
            let heaviest = order.into_iter().take(MAX_OUTCOMES);
            return Ok(heaviest.map(|class| outcome(Scale::Class(class as f32))).collect());
        }
        // The extremes are cut off, or one outlier would decide its category's mean.
        let of_numbers = |labels: &'l [f32]| {
            let values = sample.sorted(data.team(), |row| labels[row].into())?;
            let ends = |skipped: usize| (values[skipped], values[values.len() - 1 - skipped]);
            let (low, high) =
                Some(ends(values.len() / 1000)).filter(|it| it.0 < it.1).unwrap_or(ends(0));
            Ok(Self {
                labels,
                ..outcome(Scale::Range(low, if high > low { high } else { low + 1.0 }))
            })
        };
        let more = evidence.more_labels.iter().map(|it| &it[..]);
        [labels].into_iter().chain(more).take(MAX_OUTCOMES).map(of_numbers).collect()
    }

    pub fn share(&self, row: usize) -> f64 {
        match self.scale {
            Scale::Class(class) => f64::from(self.labels[row] == class),
            Scale::Range(low, high) => {
                ((f64::from(self.labels[row]) - low) / (high - low)).clamp(0.0, 1.0)
            }
        }
    }

    /// `None` for a row of weight 0.
    #[expect(clippy::cast_possible_truncation, reason = "the share is at most 1")]
    fn units(&self, row: usize) -> Option<u64> {
        (weight_of(self.weights, row) > 0.0).then(|| (self.share(row) * f64::from(ONE)) as u64)
    }
}

/// Puts the rows in a random order, and those of one query in one place.
#[derive(Clone)]
pub(super) struct Order {
    key: u32,
    share: Share,
    /// Each row's random bits, if there are queries.
    by_query: Option<Arc<Store<u32>>>,
}

impl Order {
    pub fn new(key: u32, evidence: &Evidence<'_>) -> Result<Self> {
        let (data, mut by_query) = (evidence.data, None);
        if let Some(starts) = evidence.queries {
            let mut bits = data.spill_budget.zeroed("queries", data.len())?;
            for query in starts.windows(2) {
                bits[query[0]..query[1]].fill(random::for_row(key, data.share.number(query[0])));
            }
            by_query = Some(Arc::new(bits));
        }
        Ok(Self { key, share: data.share.clone(), by_query })
    }

    pub fn bucket(&self, row: usize, buckets: usize) -> usize {
        let bits = self
            .by_query
            .as_ref()
            .map_or_else(|| random::for_row(self.key, self.share.number(row)), |all| all[row]);
        host_index((u64::from(bits) * buckets as u64) >> 32)
    }
}

#[derive(Clone, Copy)]
pub(super) enum Keys<'a> {
    Categories(&'a [u32]),
    Words(&'a Nominal),
}

/// Rows, and the sum of their outcomes.
type Cell = [u64; 2];

pub(super) struct Tally {
    keys: usize,
    buckets: usize,
    /// Key after key.
    cells: Vec<Cell>,
    /// Over all rows: their number, outcomes, and squared outcomes.
    moments: [i128; 3],
}

fn as_floats([rows, sum]: Cell) -> (f64, f64) {
    (rows as f64, sum as f64 / f64::from(ONE))
}

fn add(a: Cell, b: &Cell) -> Cell {
    [a[0] + b[0], a[1] + b[1]]
}

impl Tally {
    pub fn take(of: Keys<'_>, keys: usize, outcome: &Outcome<'_>, order: &Order) -> Result<Self> {
        let (rows, buckets) =
            (outcome.labels.len(), (CELLS / keys.max(1)).clamp(BUCKETS[0], BUCKETS[1]));
        // A piece has at least as many rows as cells.
        let piece =
            rows.div_ceil(rayon::current_num_threads()).max(4 * keys * buckets).max(1 << 16);
        let tally_of = |start: usize| {
            let cells = host_memory::filled([0; 2], keys * buckets);
            let mut tally = Self { keys, buckets, cells, moments: [0; 3] };
            let (end, mut terms) = (rows.min(start + piece), Vec::new());
            for first in (start..end).step_by(BLOCK_ROWS) {
                let mut moments = [0; 3];
                for row in first..end.min(first + BLOCK_ROWS) {
                    let Some(units) = outcome.units(row) else { continue };
                    moments = [moments[0] + 1, moments[1] + units, moments[2] + units * units];
                    let bucket = order.bucket(row, buckets);
                    let mut count = |key: usize| terms.push((key * buckets + bucket, units));
                    match of {
                        Keys::Categories(indices) => count(indices[row] as usize),
                        Keys::Words(texts) => {
                            texts.words(row).iter().for_each(|&word| count(word.into()))
                        }
                    }
                }
                tally
                    .moments
                    .iter_mut()
                    .zip(moments)
                    .for_each(|(sum, term)| *sum += i128::from(term));
                // Most cells are not in the cache, and in a loop of their own many loads overlap.
                for (at, units) in terms.drain(..) {
                    tally.cells[at] = add(tally.cells[at], &[1, units]);
                }
            }
            tally
        };
        let merge = |mut a: Self, b: Self| {
            a.cells.iter_mut().zip(&b.cells).for_each(|(a, b)| *a = add(*a, b));
            a.moments.iter_mut().zip(b.moments).for_each(|(a, b)| *a += b);
            a
        };
        let tallies = (0..rows).into_par_iter().step_by(piece).map(tally_of);
        let mut tally = tallies.reduce_with(merge).expect("a data set has rows");
        order.share.team.sum(tally.cells.as_flattened_mut())?;
        order.share.team.sum_wide(&mut tally.moments)?;
        Ok(tally)
    }

    /// The rows, and their outcomes' mean and variance.
    fn summary(&self) -> [f64; 3] {
        let [rows, sum, squares] = self.moments.map(|moment| moment as f64);
        let mean = sum / rows / f64::from(ONE);
        [rows, mean, (squares / rows / f64::from(ONE).powi(2) - mean * mean).max(0.0)]
    }

    fn totals(&self) -> impl Iterator<Item = (f64, f64)> {
        self.cells.chunks(self.buckets).map(|cells| as_floats(cells.iter().fold([0; 2], add)))
    }

    /// `statistic` of each key's sums over the first 0, 1, 2 and so on of the buckets, up to all.
    fn by_bucket(&self, statistic: impl Fn(&[Cell]) -> Vec<f32>) -> Vec<Vec<f32>> {
        let mut sums = vec![[0; 2]; self.keys];
        let mut values = vec![statistic(&sums)];
        for bucket in 0..self.buckets {
            let cells = self.cells.chunks(self.buckets);
            sums.iter_mut().zip(cells).for_each(|(sum, cells)| *sum = add(*sum, &cells[bucket]));
            values.push(statistic(&sums));
        }
        values
    }

    /// Each key's mean, drawn toward the overall mean by as many rows as the variance within keys
    /// is times that between them: the best linear estimate (Bühlmann, 1967).
    pub fn shrunk_means(&self) -> Vec<Vec<f32>> {
        let [rows, mean, variance] = self.summary();
        let totals = Vec::from_iter(self.totals().filter(|total| total.0 > 0.0));
        let seen = || totals.iter();
        let explained: f64 = seen().map(|(rows, sum)| (sum - rows * mean).powi(2) / rows).sum();
        let within = (variance * rows - explained).max(0.0) / (rows - seen().count() as f64);
        let prior = match within / (variance - within) {
            ratio if ratio >= 0.0 => ratio.clamp(PRIOR_ROWS[0], PRIOR_ROWS[1]),
            _ => PRIOR_ROWS[1],
        };
        let shrunk = |(rows, sum): (f64, f64)| single((sum + prior * mean) / (rows + prior));
        // Each key is alone in this, so runs of them go through all buckets while their cells are in the cache.
        let mut values = Vec::from_iter((0..=self.buckets).map(|_| vec![0.0; self.keys]));
        let mut runs = Vec::from_iter((0..self.keys.div_ceil(RUN_KEYS)).map(|_| Vec::new()));
        for own in &mut values {
            runs.iter_mut().zip(own.chunks_mut(RUN_KEYS)).for_each(|(run, part)| run.push(part));
        }
        runs.into_par_iter().zip(self.cells.par_chunks(RUN_KEYS * self.buckets)).for_each(
            |(run, cells)| {
                let mut sums = [[0; 2]; RUN_KEYS];
                for (bucket, values) in run.into_iter().enumerate() {
                    for ((value, sum), cells) in
                        values.iter_mut().zip(&mut sums).zip(cells.chunks(self.buckets))
                    {
                        *value = shrunk(as_floats(*sum));
                        *sum = add(*sum, cells.get(bucket).unwrap_or(&[0; 2]));
                    }
                }
            },
        );
        values
    }

    /// How far each word moves the log odds of the outcome from those of all words, with about one
    /// row of the rarer side added.
    pub fn log_odds(&self) -> Vec<Vec<f32>> {
        self.by_bucket(|sums| {
            let (words, sum) = as_floats(sums.iter().fold([0; 2], add));
            let share = (sum + 1.0) / (words + 2.0);
            let prior = 1.0 / share.min(1.0 - share);
            let weight = |(rows, sum): (f64, f64)| {
                single(libm::log((sum / share + prior) / ((rows - sum) / (1.0 - share) + prior)))
            };
            sums.iter().map(|&cell| weight(as_floats(cell))).collect()
        })
    }

    /// For each key, the variance of the outcome that its presence explains.
    pub fn associations(&self) -> impl Iterator<Item = f64> {
        let [all, mean, _] = self.summary();
        self.totals()
            .map(move |(rows, sum)| (sum - rows * mean).powi(2) / (rows * (1.0 - rows / all) + 1.0))
    }
}
