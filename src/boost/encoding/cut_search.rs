//! Finds the bins of many values of one column, whatever its cuts.
//!
//! An even grid over the cuts gives a first bin, and a binary search does the rest. It has as many
//! steps as the fullest cell of the grid needs: one or two for most data, eight at worst.

use super::matrix::BINS;

const CELLS: u16 = 1024;

pub(crate) enum CutSearch {
    Few(Box<FewCuts>),
    /// More than a byte can count, which a plain binary search serves.
    Many(Vec<f64>),
}

impl CutSearch {
    /// For finite cuts, ascending, and fewer than `u16::MAX`.
    pub fn new(cuts: &[f64]) -> Self {
        if cuts.len() < BINS {
            Self::Few(FewCuts::new(cuts).into())
        } else {
            Self::Many(cuts.into())
        }
    }

    /// For each value the number of cuts at or below it, or `missing` for NaN.
    pub fn bins(&self, values: &[f64], missing: u16, bins: &mut [u16]) {
        match self {
            Self::Few(cuts) => cuts.bins(values, missing, bins),
            Self::Many(cuts) => {
                for (bin, value) in bins.iter_mut().zip(values) {
                    let below = u16::try_from(cuts.partition_point(|cut| cut <= value));
                    *bin = below.ok().filter(|_| !value.is_nan()).unwrap_or(missing);
                }
            }
        }
    }
}

pub(crate) struct FewCuts {
    /// Filled up with NaN, which no value reaches, as far as any step can look.
    cuts: [f64; 2 * BINS],
    grid: Grid,
    /// For each cell, the number of cuts in the cells before it.
    first_bins: [u8; CELLS as usize],
    steps: u32,
}

/// The cell never falls as the value rises, however it rounds, which is all that exactness needs.
#[derive(Clone, Copy)]
struct Grid {
    start: f64,
    scale: f64,
}

impl Grid {
    #[inline]
    fn cell(self, value: f64) -> usize {
        // Written so that NaN becomes 0, and as single instructions.
        let index = (value - self.start) * self.scale;
        let index = if index > 0.0 { index } else { 0.0 };
        let index = if index < f64::from(CELLS - 1) { index } else { f64::from(CELLS - 1) };
        // At 2^52 a float counts in ones, so the sum's low bits are the nearest whole number.
        let [low, high, ..] = (index + (1_u64 << 52) as f64).to_le_bytes();
        usize::from(u16::from_le_bytes([low, high]) % CELLS)
    }
}

impl FewCuts {
    fn new(cuts: &[f64]) -> Self {
        let [start, end] = [cuts.first(), cuts.last()].map(|cut| cut.copied().unwrap_or_default());
        let scale = (f64::from(CELLS - 1) / (end - start)).clamp(f64::MIN_POSITIVE, f64::MAX);
        let grid = Grid { start, scale };
        let mut counts = [0_u8; CELLS as usize];
        cuts.iter().for_each(|&cut| counts[grid.cell(cut)] += 1);
        let fullest = counts.into_iter().max().unwrap_or(0);
        let mut before = 0;
        Self {
            cuts: std::array::from_fn(|bin| cuts.get(bin).copied().unwrap_or(f64::NAN)),
            grid,
            first_bins: counts.map(|count| {
                before += count;
                before - count
            }),
            steps: fullest.checked_ilog2().map_or(0, |bits| bits + 1),
        }
    }

    /// Each stage is a loop of its own over all values, with no branch to mispredict.
    fn bins(&self, values: &[f64], missing: u16, bins: &mut [u16]) {
        for (bin, &value) in bins.iter_mut().zip(values) {
            *bin = self.first_bins[self.grid.cell(value)].into();
        }
        for step in (0..self.steps).rev() {
            let cuts = &self.cuts[(1 << step) - 1..][..BINS];
            for (bin, &value) in bins.iter_mut().zip(values) {
                *bin = bin.wrapping_add(u16::from(value >= cuts[usize::from(*bin) % BINS]) << step);
            }
        }
        for (bin, value) in bins.iter_mut().zip(values) {
            *bin = if value.is_nan() { missing } else { *bin };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_counts_the_cuts_at_or_below_however_they_are_spread() {
        let spreads: [fn(f64) -> f64; 6] = [
            |index| index,
            |index| (index - 100.0).powi(3),
            |index| index.exp(),
            |index| (index - 127.0) / 127.0 * f64::MAX,
            |index| index * 5e-324,
            |index| 1.7e9 + index / 1024.0,
        ];
        for (spread, count) in
            spreads.into_iter().flat_map(|it| [0, 1, 2, 128, 255].map(|n| (it, n)))
        {
            let cuts: Vec<_> = (0..count).map(|index| spread(f64::from(index))).collect();
            let search = CutSearch::new(&cuts);
            for &cut in cuts.iter().chain(&[0.0]) {
                let (low, high) = (f64::NEG_INFINITY, f64::INFINITY);
                let values =
                    [cut, cut.next_down(), cut.next_up(), -cut, cut / 3.0, low, high, f64::NAN];
                let expected = values.map(|value| match value.is_nan() {
                    true => 999,
                    false => cuts.iter().filter(|&&cut| cut <= value).count(),
                });
                let mut bins = [0; 8];
                search.bins(&values, 999, &mut bins);
                assert_eq!(bins.map(usize::from), expected, "{values:?}");
            }
        }
    }
}
