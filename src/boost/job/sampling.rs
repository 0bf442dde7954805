//! Which rows a tree uses, and with what weight. `shaders/boost/sample.wgsl` has the same formulas.

use crate::arithmetic::{Float, exp, float, flushed, log};
use crate::boost::loss::quantize::{EXPONENTS, exponent_of, mantissa_of};
use crate::boost::model::settings::Settings;
use crate::data::single;
use crate::device::gpu::shader::shared_struct;
use crate::random;

/// In sampling by gradient, this part of the mean chance goes to every row alike. It bounds the
/// weights, and keeps the hessians of rows with no gradient in the sums.
const EVEN_PART: f32 = 0.1;

/// For each exponent the count of gradients, and then for each the sum of their top 8 mantissa bits.
pub(crate) type Magnitudes = [u64; 2 * EXPONENTS];

pub(crate) fn tally(magnitudes: &mut Magnitudes, gradient: f32) {
    magnitudes[exponent_of(gradient) as usize] += 1;
    magnitudes[EXPONENTS + exponent_of(gradient) as usize] +=
        u64::from(mantissa_of(gradient) >> 16);
}

shared_struct! {
    /// How one tree draws its rows.
    struct RowSampler {
        key: u32,
        /// A row's chance is this, plus the next times its gradient's magnitude.
        chance: f32,
        chance_per_gradient: f32,
        temperature: f32,
    }
}

impl RowSampler {
    pub const ALL: Self = Self { key: 0, chance: 1.0, chance_per_gradient: 0.0, temperature: 0.0 };

    pub fn new(settings: &Settings, key: u32) -> Self {
        let (chance, temperature) =
            (flushed(settings.subsample), flushed(settings.bagging_temperature));
        Self { key, chance, chance_per_gradient: 0.0, temperature }
    }

    /// With the same mean chance, most of which now follows the gradients.
    pub fn by_gradient(self, magnitudes: &[u64]) -> Self {
        let (counts, mantissas) = magnitudes.split_at(EXPONENTS);
        let even = flushed(self.chance * EVEN_PART);
        let classes = (-127..).zip(counts.iter().zip(mantissas)).filter(|(_, it)| *it.0 > 0);
        let means: Vec<_> = classes
            .map(|(exponent, (&count, &sum))| {
                (count as f64, sum as f64 / count as f64 * 2_f64.powi(exponent - 7))
            })
            .collect();
        let wanted = f64::from(self.chance) * counts.iter().sum::<u64>() as f64;
        let (mut low, mut high) = (-120.0, 120.0);
        for _ in 0..30 {
            let middle: f64 = (low + high) / 2.0;
            let kept = |(count, mean): &(f64, f64)| {
                count * (f64::from(even) + mean * libm::exp2(middle)).min(1.0)
            };
            *if means.iter().map(kept).sum::<f64>() < wanted { &mut low } else { &mut high } =
                middle;
        }
        Self { chance: even, chance_per_gradient: single(libm::exp2(low)), ..self }
    }

    pub fn is_idle(&self) -> bool {
        self.chance == 1.0 && self.temperature == 0.0
    }

    /// The factor on a row's gradient and hessian; 0 if it is left out.
    pub fn factor(&self, row: u64, gradient: f32) -> f32 {
        let uniform = |bits: u32| float((bits >> 8 | 1) as f32 / (1 << 24) as f32);
        let bits = random::for_row(self.key, row);
        let by_gradient = self.chance_per_gradient > 0.0;
        let chance = match by_gradient {
            true => (float(gradient).abs() * self.chance_per_gradient + self.chance).at_most(1.0),
            false => float(self.chance),
        };
        if uniform(bits) >= chance {
            return 0.0;
        }
        let factor = if by_gradient { Float::ONE / chance } else { Float::ONE };
        match self.temperature {
            0.0 => factor.get(),
            heat => {
                (factor * exp(log((-log(uniform(random::mix(bits)))).at_least(1e-3)) * heat)).get()
            }
        }
    }
}
