//! The exact medoid of a cluster, without all its pairs.
//!
//! A weighted sum of distances is convex, so its tangent at one point lies under it at all others.
//! The point that the tangents so far leave lowest is tried next, until none can beat the best.

use crate::cluster::Metric;
use crate::cluster::distance::MetricDefinition;
use crate::cluster::stored::Stored;

/// Among equals, the first of `points`.
pub(super) fn find(
    space: &Stored,
    metric: Metric,
    points: &[usize],
    weight: impl Fn(usize) -> f64,
) -> usize {
    let coordinates: Vec<f64> = points.iter().flat_map(|&point| space.point(point)).collect();
    let (weights, at) = (Vec::from_iter(points.iter().map(|&it| weight(it))), |item: usize| {
        &coordinates[item * space.dims()..][..space.dims()]
    });
    let gaps = |a: usize, b: usize| at(a).iter().zip(at(b)).map(|(a, b)| a - b);
    // Each is a point that may still win, with a floor under its sum.
    let MetricDefinition { norm, with_slope, .. } = metric.definition();
    let mut open: Vec<_> = (0..points.len()).map(|item| (0.0_f64, item)).collect();
    let mut best = (f64::INFINITY, 0);
    while let Some(lowest) = (0..open.len()).min_by(|&a, &b| open[a].0.total_cmp(&open[b].0)) {
        let (tried, mut sum, mut slope) =
            (open.swap_remove(lowest).1, 0.0, vec![0.0; space.dims()]);
        for (other, weight) in weights.iter().enumerate() {
            let raw = gaps(tried, other).map(|gap| norm.term(gap)).sum::<f64>();
            if raw == 0.0 {
                continue;
            }
            let [distance, per_raw] = with_slope(raw);
            sum += weight * distance;
            for (slope, gap) in
                slope.iter_mut().zip(gaps(tried, other)).filter(|(_, gap)| *gap != 0.0)
            {
                *slope += weight * (per_raw * norm.slope(gap));
            }
        }
        if (sum, tried) < best {
            best = (sum, tried);
        }
        open.retain_mut(|(floor, item)| {
            *floor = floor.max(
                sum + gaps(*item, tried).zip(&slope).map(|(gap, slope)| gap * slope).sum::<f64>(),
            );
            *floor <= best.0 * (1.0 + 1e-9)
        });
    }
    points[best.1]
}
