//! The pull of a neighbour and the push of any other point, as tables over their squared distance.
//!
//! A float's leading bits are the index, so a step needs no power and no quotient, and is the same on every device.

use super::Umap;
use crate::data::single;

/// The low bits of a squared distance that the tables ignore. That leaves 32 entries for each doubling.
pub(super) const SHIFT: u32 = 18;
/// The tables reach from 2^-24 to 2^24.
pub(super) const FIRST: u32 = 103 << 5;
pub(super) const ENTRIES: u32 = 48 << 5;
/// The most that one point moves another along one axis, at a learning rate of 1.
pub(super) const CLIP: f32 = 4.0;
/// In umap-learn a row is pulled twice for each edge, one step after the other. Both ends move at once here, and overshoot with twice the pull.
pub(super) const PULL: f32 = 1.5;

/// The pull and the push at each entry. Both are factors on the way from the other point.
pub(super) fn table(settings: &Umap) -> Vec<[f32; 2]> {
    let [a, b] = settings.curve.unwrap_or_else(|| curve(settings.min_distance, settings.spread));
    let entry = |index: u32| {
        let square = f64::from(f32::from_bits((FIRST + index) << SHIFT | 1 << (SHIFT - 1)));
        let power = a * libm::pow(square, b);
        let pull = -2.0 * b * power / square / (1.0 + power);
        [pull, 2.0 * settings.repulsion * b / ((0.001 + square) * (1.0 + power))].map(single)
    };
    (0..ENTRIES).map(entry).collect()
}

#[inline(always)]
pub(super) fn index_of(square: f32) -> usize {
    (square.to_bits() >> SHIFT).saturating_sub(FIRST).min(ENTRIES - 1) as usize
}

/// The a and b for which 1 / (1 + a d^2b) is nearest, by least squares, to 1 up to `least` and a decay by `spread` from there.
fn curve(least: f64, spread: f64) -> [f64; 2] {
    const SAMPLES: u32 = 300;
    // Gauss-Newton on the logarithm of a, in units of the spread.
    let [mut log_a, mut b] = [0.0, 1.0];
    for _ in 0..100 {
        let (mut normal, mut slope) = ([0.0; 3], [0.0; 2]);
        for distance in (1..SAMPLES).map(|it| 3.0 * f64::from(it) / f64::from(SAMPLES - 1)) {
            let log_square = 2.0 * libm::log(distance);
            let likeness = 1.0 / (1.0 + libm::exp(log_a + b * log_square));
            let error = libm::exp((least / spread - distance).min(0.0)) - likeness;
            let [p, q] = [1.0, log_square].map(|it| -it * likeness * (1.0 - likeness));
            normal = [normal[0] + p * p, normal[1] + p * q, normal[2] + q * q];
            slope = [slope[0] + p * error, slope[1] + q * error];
        }
        let determinant = 2.0 * (normal[0] * normal[2] - normal[1] * normal[1]);
        log_a += (normal[2] * slope[0] - normal[1] * slope[1]) / determinant;
        b += (normal[0] * slope[1] - normal[1] * slope[0]) / determinant;
    }
    [libm::exp(log_a - 2.0 * b * libm::log(spread)), b]
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_curve_is_that_of_umap_learn() {
        for (settings, expected) in [
            ([0.1, 1.0], [1.577, 0.8951]),
            ([0.001, 1.0], [1.929, 0.7915]),
            ([0.5, 1.0], [0.583, 1.3342]),
        ] {
            let found = super::curve(settings[0], settings[1]);
            assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3), "{found:?}");
        }
    }
}
