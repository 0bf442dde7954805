//! Exact weighted quantiles on the host. `shaders/boost/select_*.wgsl` find the same ones.

use rayon::prelude::*;

use crate::Result;
use crate::arithmetic::float;
use crate::boost::collective::team::Team;
use crate::device::tiles::saturate;

/// The most bits of a quantile that one count of digits settles.
pub(crate) const DIGIT_BITS: u32 = 8;

/// A value and its weight.
pub(crate) type Weighted = (f32, u64);

/// `alpha` in units of 2^-32.
pub(crate) fn fraction(alpha: f32) -> u32 {
    #[expect(clippy::cast_possible_truncation, reason = "alpha is below 1")]
    let fraction = (f64::from(alpha) * 2_f64.powi(32)) as u32;
    fraction
}

fn share_of(weight: u128, alpha: f32) -> u128 {
    ((weight * u128::from(fraction(alpha))) >> 32).max(1)
}

fn halfway(a: f32, b: f32) -> f32 {
    (float(a) * 0.5 + float(b) * 0.5).get()
}

/// The least value at or below which the share `alpha` of the weight lies. If that is the exact
/// share, any point up to the next value is as good, and the middle is taken. 0 for no weight.
pub(crate) fn select(mut items: &mut [Weighted], alpha: f32) -> f32 {
    let weight = |items: &[Weighted]| items.iter().map(|item| u128::from(item.1)).sum::<u128>();
    let mut wanted = share_of(weight(items), alpha);
    let mut next = None;
    while !items.is_empty() {
        let (lower, &mut pivot, higher) =
            items.select_nth_unstable_by(items.len() / 2, |a, b| a.0.total_cmp(&b.0));
        let below = weight(lower);
        let through = below + u128::from(pivot.1);
        if wanted <= below {
            (items, next) = (lower, Some(pivot.0));
        } else if wanted > through {
            (items, wanted) = (higher, wanted - through);
        } else {
            let next = higher.iter().map(|item| item.0).chain(next).min_by(f32::total_cmp);
            let next = next.filter(|_| wanted == through).unwrap_or(pivot.0);
            return halfway(pivot.0, next);
        }
    }
    0.0
}

/// Bits that order like the value.
pub(super) fn key_of(value: f32) -> u32 {
    value.to_bits() ^ if value.is_sign_negative() { u32::MAX } else { 1 << 31 }
}

fn value_of(key: u32) -> f32 {
    f32::from_bits(key ^ if key >> 31 == 0 { u32::MAX } else { 1 << 31 })
}

/// Joins the workers' counts of one digit, which lie as in `shaders/boost/select_count.wgsl`.
pub(crate) fn all_reduce_counts(
    team: &Team,
    counts: &mut [u64],
    groups: usize,
    shift: u32,
) -> Result<()> {
    let (weights, beyond) = counts.split_at_mut(counts.len() - groups);
    team.sum(weights)?;
    if shift == 0 { team.reduce(beyond, u64::max) } else { Ok(()) }
}

/// [`select`] for each of some groups, whose items are spread over workers. It goes digit by
/// digit, as a GPU does, so that only counts travel.
pub(crate) fn select_across(
    team: &Team,
    groups: Vec<&mut [Weighted]>,
    alpha: f32,
    digit_bits: u32,
) -> Result<Vec<f32>> {
    let mut searches: Vec<_> = groups.into_iter().map(Search::new).collect();
    let (len, rows) = (searches.len(), (1 << digit_bits) + 1);
    for shift in (0..u32::BITS).step_by(digit_bits as usize).rev() {
        let own: Vec<_> = searches.par_iter().map(|it| it.count(shift, digit_bits)).collect();
        let mut counts: Vec<_> = (0..rows * len).map(|at| own[at % len][at / len]).collect();
        all_reduce_counts(team, &mut counts, len, shift)?;
        searches.par_iter_mut().enumerate().for_each(|(group, search)| {
            let counts: Vec<_> = counts[group..].iter().step_by(len).copied().collect();
            search.narrow(&counts, shift, alpha);
        });
    }
    Ok(searches.into_iter().map(|search| search.value).collect())
}

struct Search<'a> {
    /// The digits found so far, in their positions, and this worker's items that have them.
    key: u32,
    items: &'a mut [Weighted],
    /// The weight still to pass among all such items.
    wanted: Option<u128>,
    /// The least key of this worker's beyond them.
    beyond: u32,
    value: f32,
}

impl<'a> Search<'a> {
    fn new(items: &'a mut [Weighted]) -> Self {
        Self { key: 0, items, wanted: None, beyond: u32::MAX, value: 0.0 }
    }

    fn count(&self, shift: u32, digit_bits: u32) -> Vec<u64> {
        let mut counts = vec![0; 1 << digit_bits];
        for &(value, weight) in &*self.items {
            counts[((key_of(value) - self.key) >> shift) as usize] += weight;
        }
        counts.push((!self.beyond).into());
        counts
    }

    fn narrow(&mut self, counts: &[u64], shift: u32, alpha: f32) {
        let (weights, beyond) = counts.split_at(counts.len() - 1);
        let total = || weights.iter().map(|&weight| u128::from(weight)).sum();
        let mut wanted = self.wanted.unwrap_or_else(|| share_of(total(), alpha));
        let first = self.key;
        let keys = (0_u32..).map(|digit| first + (digit << shift));
        let mut present = weights.iter().zip(keys).filter(|it| *it.0 > 0);
        let found = present.find(|&(&weight, _)| {
            let is_passed = wanted > weight.into();
            wanted -= if is_passed { weight.into() } else { 0 };
            !is_passed
        });
        let Some((&weight, key)) = found else { return };
        (self.key, self.wanted) = (key, Some(wanted));
        let higher =
            self.items.iter().map(|it| key_of(it.0)).filter(|it| it >> shift > key >> shift);
        self.beyond = higher.fold(self.beyond, u32::min);
        let (items, mut kept) = (std::mem::take(&mut self.items), 0);
        for at in 0..items.len() {
            items[kept] = items[at];
            kept += usize::from(key_of(items[at].0) >> shift == key >> shift);
        }
        self.items = &mut items[..kept];
        let next = present.next().map_or(!saturate(beyond[0]), |it| it.1);
        let next = if wanted == weight.into() && next != u32::MAX { next } else { key };
        self.value = halfway(value_of(key), value_of(next));
    }
}
