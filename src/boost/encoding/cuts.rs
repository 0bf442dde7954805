//! Cut points at the quantiles of a sample. A value's bin is the number of cuts at or below it.

use crate::data::{lowest_double, single};

/// At most `bins - 1` cuts for `sorted`, which has no NaN.
///
/// If the values are few enough, each gets a bin. Otherwise a value that would fill a bin alone
/// gets one, and the others share the rest evenly.
pub(crate) fn quantile_cuts(sorted: &[f64], bins: usize) -> Vec<f64> {
    quantile_cuts_with_zeros(sorted, 0, bins)
}

/// The same where the 0 in `sorted` occurs `more_zeros` further times.
pub(crate) fn quantile_cuts_with_zeros(sorted: &[f64], more_zeros: usize, bins: usize) -> Vec<f64> {
    let len = |run: &[f64]| run.len() + if run[0] == 0.0 { more_zeros } else { 0 };
    let runs = || sorted.chunk_by(|a, b| a == b);
    let is_heavy = |run: &[f64]| len(run) * bins >= sorted.len() + more_zeros;
    let (mut runs_left, mut light_rows, mut heavy_runs) = (0, 0, 0);
    for run in runs() {
        runs_left += 1;
        if is_heavy(run) { heavy_runs += 1 } else { light_rows += len(run) }
    }

    let mut cuts = Vec::new();
    let mut in_bin = 0;
    for (run, next) in runs().zip(runs().skip(1)) {
        let bins_left = bins - cuts.len();
        if bins_left == 1 {
            break;
        }
        runs_left -= 1;
        if is_heavy(run) {
            heavy_runs -= 1
        } else {
            in_bin += len(run)
        }
        // Close the bin where that comes nearest to an even share of the light rows.
        let light_bins = bins_left.saturating_sub(heavy_runs).max(1);
        let is_full = (2 * in_bin + len(next)) * light_bins > 2 * light_rows;
        let before_heavy = is_heavy(next) && bins_left > heavy_runs;
        if runs_left < bins_left || is_heavy(run) || before_heavy || (is_full && !is_heavy(next)) {
            cuts.extend(between(run[0], next[0]));
            light_rows -= std::mem::take(&mut in_bin);
        }
    }
    cuts
}

/// Adds a cut at each end of the sample, so that rare values beyond it, such as amounts in a column
/// that is nearly always 0, get a bin of their own.
pub(crate) fn add_outer_cuts(cuts: &mut Vec<f64>, sorted: &[f64]) {
    let (Some(&lowest), Some(&highest)) = (sorted.first(), sorted.last()) else { return };
    cuts.splice(..0, between(single(lowest).next_down().into(), lowest));
    cuts.extend(between(highest, single(highest).next_up().into()));
}

/// A finite cut above `low` and at most `high`.
///
/// If the two differ as `f32`, the cut lies where rounding to `f32` changes, so that no number
/// changes sides with its width, and other libraries can express it. It is also the same cut
/// whichever width the two came in.
pub(crate) fn between(low: f64, high: f64) -> Option<f64> {
    let middle = |low: f64, high: f64| {
        let limit = f64::from(f32::MAX);
        let finite = |value: f64| if value.is_finite() { value } else { limit.copysign(value) };
        finite(low) / 2.0 + finite(high) / 2.0
    };
    let [near_low, near_high] = [low, high].map(single);
    let thresholds = [single(middle(near_low.into(), near_high.into())), near_high];
    let choices = thresholds.map(lowest_double).into_iter();
    // Adding zero turns -0.0 into 0.0.
    choices
        .chain([middle(low, high), high, f64::MAX])
        .find(|&cut| cut.is_finite() && low < cut && cut <= high)
        .map(|cut| cut + 0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rows_per_bin(sorted: &[f64], bins: usize) -> Vec<usize> {
        let cuts = quantile_cuts(sorted, bins);
        let mut rows = vec![0; cuts.len() + 1];
        sorted.iter().for_each(|value| rows[cuts.partition_point(|cut| cut <= value)] += 1);
        rows
    }

    #[test]
    fn distinct_values_share_the_bins_evenly() {
        let values: Vec<f64> = (0..1000).map(f64::from).collect();
        assert_eq!(rows_per_bin(&values, 10), [100; 10]);
    }

    #[test]
    fn a_frequent_value_takes_one_bin_wherever_it_lies() {
        for (frequent, index) in [(-1.0, 0), (49.5, 5), (100.0, 10)] {
            let mut values: Vec<f64> = (0..100).map(f64::from).chain([frequent; 900]).collect();
            values.sort_by(f64::total_cmp);
            let mut expected = vec![10; 10];
            expected.insert(index, 900);
            assert_eq!(rows_per_bin(&values, 11), expected);
        }
    }

    #[test]
    fn few_values_are_all_separated_however_close_or_extreme() {
        let close = [1.7e9, 1.7e9 + 1.0, (1.7e9_f64 + 1.0).next_up()];
        let values =
            [&[f64::NEG_INFINITY, -1e300, 0.0, 5e-324], &close[..], &[1e300, f64::INFINITY]]
                .concat();
        assert_eq!(rows_per_bin(&values, 9), [1; 9]);
    }
}
