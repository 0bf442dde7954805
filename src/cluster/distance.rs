//! The distances. All that the crate knows of one is in this file, and in the file of its norm under
//! `shaders/cluster/norms/`.
//!
//! A search compares *raw* distances: sums of one term for each dimension of scaled coordinates.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::real::Real;
use crate::device::gpu::shader::{ShaderFile, wgsl};
use crate::{Error, Result};

/// How far apart two points are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Metric {
    /// The length of their difference.
    #[default]
    Euclidean,
    /// One less the cosine of their angle. A zero vector is an error.
    Cosine,
    /// The sum of the absolute differences.
    Manhattan,
}

/// One metric.
pub(super) struct MetricDefinition {
    /// Its own name, and then those that other libraries use.
    names: &'static [&'static str],
    pub norm: Norm,
    /// Whether each row is scaled to length 1 first.
    pub has_unit_rows: bool,
    /// The distance for a raw one, between coordinates that were multiplied by a scale.
    pub distance: fn(f64, f64) -> f64,
    /// What a raw distance is multiplied by when the distance is by a factor.
    pub raw_factor: fn(f64) -> f64,
    /// For a raw distance above 0: a multiple of the distance, and its derivative by the raw one.
    pub with_slope: fn(f64) -> [f64; 2],
}

impl Metric {
    const ALL: [Self; 3] = [Self::Euclidean, Self::Cosine, Self::Manhattan];

    pub(super) fn definition(self) -> MetricDefinition {
        match self {
            Self::Euclidean => MetricDefinition {
                names: &["euclidean", "l2"],
                norm: Norm::Squares,
                has_unit_rows: false,
                distance: |raw, scale| raw.sqrt() / scale,
                raw_factor: |factor| factor * factor,
                with_slope: |raw| [raw.sqrt(), 0.5 / raw.sqrt()],
            },
            Self::Cosine => MetricDefinition {
                names: &["cosine"],
                norm: Norm::Squares,
                has_unit_rows: true,
                distance: |raw, scale| raw / scale / scale / 2.0,
                raw_factor: |factor| factor,
                with_slope: |raw| [raw, 1.0],
            },
            Self::Manhattan => MetricDefinition {
                names: &["manhattan", "l1", "cityblock"],
                norm: Norm::Magnitudes,
                has_unit_rows: false,
                distance: |raw, scale| raw / scale,
                raw_factor: |factor| factor,
                with_slope: |raw| [raw, 1.0],
            },
        }
    }
}

impl FromStr for Metric {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let is_named = |it: &Self| it.definition().names.contains(&&*name.to_lowercase());
        Self::ALL.into_iter().find(is_named).ok_or_else(|| {
            let [others @ .., last] = Self::ALL.map(|it| it.definition().names[0]);
            let expected = format!("{} or {last}", others.join(", "));
            Error::Parameter { name: "the metric", expected, given: format!("{name:?}") }
        })
    }
}

/// What a raw distance sums over the differences of two points.
#[derive(Clone, Copy)]
pub(super) enum Norm {
    Squares,
    Magnitudes,
}

impl Norm {
    /// In the order of their numbers.
    pub const ALL: [Self; 2] = [Self::Squares, Self::Magnitudes];

    /// What the difference in one dimension adds to a raw distance.
    #[inline(always)]
    pub fn term<T: Real>(self, gap: T) -> T {
        match self {
            Self::Squares => gap * gap,
            Self::Magnitudes => gap.abs(),
        }
    }

    /// The derivative of [`Self::term`].
    pub fn slope(self, gap: f64) -> f64 {
        match self {
            Self::Squares => 2.0 * gap,
            Self::Magnitudes => gap.signum(),
        }
    }

    /// The difference whose term is `raw`. It obeys the triangle inequality.
    pub fn root(self, raw: f64) -> f64 {
        match self {
            Self::Squares => raw.sqrt(),
            Self::Magnitudes => raw,
        }
    }

    /// Whether the filter scores pairs by products of centred coordinates.
    pub fn has_products(self) -> bool {
        match self {
            Self::Squares => true,
            Self::Magnitudes => false,
        }
    }

    pub fn shader(self) -> ShaderFile {
        match self {
            Self::Squares => wgsl!("cluster/norms/squares"),
            Self::Magnitudes => wgsl!("cluster/norms/magnitudes"),
        }
    }
}
