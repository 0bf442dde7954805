//! Exact weighted quantiles on the host. `shaders/boost/select_*.wgsl` find the same ones.

use super::single;

/// A value and its weight.
pub(crate) type Weighted = (f32, u64);

/// `alpha` in units of 2^-32.
pub(crate) fn fraction(alpha: f32) -> u32 {
    #[expect(clippy::cast_possible_truncation, reason = "alpha is below 1")]
    let fraction = (f64::from(alpha) * 2_f64.powi(32)) as u32;
    fraction
}

/// The least value at or below which the share `alpha` of the weight lies. If that is the exact
/// share, any point up to the next value is as good, and the middle is taken. 0 for no weight.
pub(crate) fn select(mut items: &mut [Weighted], alpha: f32) -> f32 {
    let weight = |items: &[Weighted]| items.iter().map(|item| u128::from(item.1)).sum::<u128>();
    let mut wanted = ((weight(items) * u128::from(fraction(alpha))) >> 32).max(1);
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
            return single((f64::from(pivot.0) + f64::from(next)) / 2.0);
        }
    }
    0.0
}
