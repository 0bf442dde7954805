//! Finds the values that the sample missed in a column of few values, so that each gets a bin.
//!
//! Such a column's sampled values have a bin each. While it is binned, every value is compared with
//! the sampled one of its bin, which costs far less than a pass that counts different values.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use rayon::prelude::*;

use crate::Result;
use crate::boost::collective::share::sorted;
use crate::boost::collective::team::Team;
use crate::boost::encoding::cuts::between;
use crate::boost::encoding::matrix::PLANE_COLUMNS;
use crate::boost::encoding::plane_search::Lanes;
use crate::data::single;
use crate::device::tiles::host_index;
use crate::vectors::{one_at_a_time, vectorised};

/// A column whose sample has no more different values than there are bins.
pub(super) struct FewValues {
    /// The different sampled values, ascending.
    pub values: Vec<f64>,
    /// The most bins, with the one for missing values.
    pub bins: usize,
}

/// Collects the values of one column that are not in its sample.
pub(super) struct Watch<'a> {
    few: &'a FewValues,
    /// The sampled value in each bin, or NaN.
    by_bin: Vec<f64>,
    /// Ascending. Once they are too many for the bins, no more are added.
    strays: Mutex<Vec<f64>>,
    has_too_many: AtomicBool,
}

impl<'a> Watch<'a> {
    pub fn new(few: &'a FewValues, cuts: &[f64]) -> Self {
        let mut by_bin = vec![f64::NAN; cuts.len() + 1];
        for &value in &few.values {
            by_bin[cuts.partition_point(|&cut| cut <= value)] = value;
        }
        Self { few, by_bin, strays: Mutex::default(), has_too_many: false.into() }
    }

    pub fn is_open(&self) -> bool {
        !self.has_too_many.load(Relaxed)
    }

    /// Takes the bins and values of some rows, of which only those that `count` matter.
    pub fn check(
        &self,
        rows: impl Iterator<Item = (usize, f64)> + Clone,
        counts: impl Fn(usize) -> bool,
    ) {
        let last = self.by_bin.len() - 1;
        let is_stray =
            |(bin, value): (usize, f64)| (self.by_bin[bin.min(last)] != value) & !value.is_nan();
        if !rows.clone().fold(false, |found, row| found | is_stray(row)) {
            return;
        }
        let mut strays = self.strays.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let found = rows.enumerate().filter(|&(at, row)| is_stray(row) && counts(at));
        // Adding zero turns -0.0 into 0.0.
        strays.extend(found.map(|(_, (_, value))| value + 0.0));
        *strays = sorted(&strays);
        strays.dedup();
        self.has_too_many.fetch_or(self.few.values.len() + strays.len() > self.few.bins, Relaxed);
    }

    /// For each column: all its different values, if the sample missed some and they fit its bins.
    pub fn finish(watches: Vec<Option<Self>>, team: &Team) -> Result<Vec<Option<Vec<f64>>>> {
        let part = |watch: Option<Self>| {
            let strays = |it: Self| {
                (Some(it.few), it.strays.into_inner().unwrap_or_else(|it| it.into_inner()))
            };
            watch.map(strays).unwrap_or_default()
        };
        let mut columns: Vec<_> = watches.into_par_iter().map(part).collect();
        if team.is_spread() {
            let mut own = Vec::new();
            for (column, (_, strays)) in (0_u64..).zip(&mut columns) {
                own.extend(strays.drain(..).map(|it| [column, it.to_bits()]));
            }
            for [column, bits] in team.gather(&own)?.concat() {
                columns[host_index(column)].1.push(f64::from_bits(bits));
            }
        }
        let all = |(few, strays): (Option<&FewValues>, Vec<f64>)| {
            let few = few.filter(|_| !strays.is_empty())?;
            let mut values = sorted(&[&strays[..], &few.values].concat());
            values.dedup();
            (values.len() <= few.bins).then_some(values)
        };
        Ok(columns.into_par_iter().map(all).collect())
    }
}

/// Clears sixteen columns of very few values at once, so that their watches need not look at a block.
pub(super) struct PlaneWatch {
    /// The first sampled value of each lane, then the second, and so on.
    values: Vec<Lanes<f32>>,
}

impl PlaneWatch {
    const MOST_VALUES: usize = 16;

    /// `None` unless at least half of the lanes have a watch with so few values.
    pub fn new<'w>(watches: impl Iterator<Item = Option<&'w Watch<'w>>>) -> Option<Self> {
        let lanes = watches.enumerate().filter_map(|(lane, it)| Some((lane, &it?.few.values)));
        let lanes = Vec::from_iter(lanes.filter(|it| it.1.len() <= Self::MOST_VALUES));
        let mut values = vec![[f32::NAN; PLANE_COLUMNS]; lanes.iter().map(|it| it.1.len()).max()?];
        for &(lane, own) in &lanes {
            let exact = own.iter().filter(|&&it| f64::from(single(it)) == it);
            values.iter_mut().zip(exact).for_each(|(lanes, &it)| lanes[lane] = single(it));
        }
        (2 * lanes.len() >= PLANE_COLUMNS).then_some(Self { values })
    }

    /// For each lane, whether all of the `rows` have a sampled value there, or none.
    pub fn clears(&self, rows: &[Lanes<f32>]) -> Lanes<bool> {
        let mut cleared = [1_u32; PLANE_COLUMNS];
        vectorised!(for &row in rows {
            let mut known = Lanes::<u32>::default();
            (0..PLANE_COLUMNS).for_each(|lane| known[lane] = u32::from(row[lane].is_nan()));
            for values in self.values.iter().map(one_at_a_time) {
                (0..PLANE_COLUMNS)
                    .for_each(|lane| known[lane] |= u32::from(row[lane] == values[lane]));
            }
            (0..PLANE_COLUMNS).for_each(|lane| cleared[lane] &= known[lane]);
        });
        cleared.map(|it| it != 0)
    }
}

/// `cuts`, and one more wherever two neighbouring `values` share a bin. A cut that parts no values
/// is dropped if there would otherwise be more than `bins` bins.
pub(super) fn parting(cuts: &[f64], values: &[f64], bins: usize) -> Vec<f64> {
    let bin = |value: f64| cuts.partition_point(|&cut| cut <= value);
    let shared = values.windows(2).filter(|pair| bin(pair[0]) == bin(pair[1]));
    let mut all: Vec<_> = shared.filter_map(|pair| between(pair[0], pair[1])).collect();
    all.extend(cuts);
    all.sort_by(f64::total_cmp);
    if all.len() >= bins {
        all.retain(|&cut| values[0] < cut && cut <= values[values.len() - 1]);
    }
    all
}
