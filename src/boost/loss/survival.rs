//! The loss of an accelerated failure time for one row, with its derivatives. `libm` gives every host the same bits.

use std::f64::consts::{FRAC_1_SQRT_2, TAU};

use libm::{erfc, exp, expm1, log, log1p};

use super::objective::Objective;

/// An interval with less of the probability counts as its nearer end.
const LEAST_CHANCE: f64 = 1e-100;

/// The distribution of the errors in the logarithm of a time.
#[derive(Clone, Copy)]
enum Errors {
    Normal,
    Logistic,
    Extreme,
}

impl Errors {
    /// The logarithm of the density at `z`, and its first two derivatives.
    fn log_density(self, z: f64) -> [f64; 3] {
        match self {
            Self::Normal => [-(z * z + log(TAU)) / 2.0, -z, -1.0],
            Self::Logistic => {
                let [below, above] = self.tails(z);
                [-z.abs() - 2.0 * log1p(exp(-z.abs())), above - below, -2.0 * below * above]
            }
            Self::Extreme => {
                let rate = exp(z.min(40.0));
                [z - rate, 1.0 - rate, -rate]
            }
        }
    }

    /// The chances below `z` and above it, each to full precision.
    fn tails(self, z: f64) -> [f64; 2] {
        match self {
            Self::Normal => [-z, z].map(|z| erfc(z * FRAC_1_SQRT_2) / 2.0),
            Self::Logistic => [-z, z].map(|z| 1.0 / (1.0 + exp(z))),
            Self::Extreme => [-expm1(-exp(z)), exp(-exp(z))],
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Aft {
    errors: Errors,
    pub scale: f64,
}

impl Aft {
    pub fn of(objective: Objective) -> Option<Self> {
        let (errors, scale) = match objective {
            Objective::Aft(scale) => (Errors::Normal, scale),
            Objective::AftLogistic(scale) => (Errors::Logistic, scale),
            Objective::AftExtreme(scale) => (Errors::Extreme, scale),
            _ => return None,
        };
        Some(Self { errors, scale: scale.into() })
    }

    /// The loss, gradient and hessian for a time within `bounds`. The greatest f32 stands for no upper bound.
    pub fn terms(self, margin: f32, bounds: [f32; 2]) -> [f64; 3] {
        let Self { errors, scale } = self;
        let [low, high] = bounds.map(|it| match it {
            f32::MAX => f64::INFINITY,
            time => (log(time.into()) - f64::from(margin)) / scale,
        });
        let at_a_point = |z: f64, unit: f64| {
            let [value, slope, curve] = errors.log_density(z);
            [log(unit) - value, slope / scale, -curve / (scale * scale)]
        };
        if bounds[0] == bounds[1] {
            return at_a_point(low, scale * f64::from(bounds[0]));
        }
        let (lower, upper) = (errors.tails(low), errors.tails(high));
        let chance = if low > 0.0 { lower[1] - upper[1] } else { upper[0] - lower[0] };
        if chance < LEAST_CHANCE {
            return at_a_point(if low > 0.0 { low } else { high }, 1.0);
        }
        // The density and its slope.
        let [lower, upper] = [low, high].map(|z| match errors.log_density(z) {
            [value, slope, _] if z.is_finite() => [exp(value), exp(value) * slope],
            _ => [0.0; 2],
        });
        let gradient = (upper[0] - lower[0]) / (scale * chance);
        let hessian = gradient * gradient - (upper[1] - lower[1]) / (scale * scale * chance);
        [-log(chance), gradient, hessian]
    }
}
