//! The distances. All that the crate knows of one is in this file, and in the file of its norm under
//! `shaders/cluster/norms/`.
//!
//! A search compares *raw* distances: sums of one term for each dimension of scaled coordinates.

use std::f64::consts::{FRAC_PI_2, PI};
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
    /// The angle between two places on a sphere. A point is a latitude and a longitude, and all are in radians.
    Haversine,
    /// The same on the Earth, as a sphere of 6,371,008.8 m: places are in degrees, and distances in metres.
    Earth,
}

/// The Earth's mean radius in metres.
const EARTH: f64 = 6_371_008.8;

/// Where a row's coordinates put its point.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Placing {
    AsGiven,
    /// Scaled to length 1.
    UnitLength,
    /// On the unit sphere in three dimensions, from a latitude and a longitude that have so many units to a right angle.
    Sphere(f64),
}

/// The angle across a chord of the unit sphere, from the chord's square.
fn angle(raw: f64) -> f64 {
    2.0 * libm::asin((raw.sqrt() / 2.0).min(1.0))
}

fn chord_squared(angle: f64) -> f64 {
    (2.0 * libm::sin(angle.min(PI) / 2.0)).powi(2)
}

fn angle_with_slope(raw: f64) -> [f64; 2] {
    // A lesser slope at the far side of the sphere still gives a floor.
    [angle(raw), 1.0 / (raw * (4.0 - raw).max(1e-12)).sqrt()]
}

/// One metric.
pub(super) struct MetricDefinition {
    /// Its own name, and then those that other libraries use.
    names: &'static [&'static str],
    pub norm: Norm,
    pub placing: Placing,
    /// The distance for a raw one, between coordinates that were multiplied by a scale.
    pub distance: fn(f64, f64) -> f64,
    /// About its inverse.
    pub raw: fn(f64, f64) -> f64,
    /// What a raw distance is multiplied by when the distance is by a factor, if that is one number.
    pub raw_factor: Option<fn(f64) -> f64>,
    /// For a raw distance above 0: a multiple of the distance, and its derivative by the raw one.
    pub with_slope: fn(f64) -> [f64; 2],
}

impl Metric {
    const ALL: [Self; 5] =
        [Self::Euclidean, Self::Cosine, Self::Manhattan, Self::Haversine, Self::Earth];

    pub(super) fn definition(self) -> MetricDefinition {
        match self {
            Self::Euclidean => MetricDefinition {
                names: &["euclidean", "l2"],
                norm: Norm::Squares,
                placing: Placing::AsGiven,
                distance: |raw, scale| raw.sqrt() / scale,
                raw: |distance, scale| (distance * scale).powi(2),
                raw_factor: Some(|factor| factor * factor),
                with_slope: |raw| [raw.sqrt(), 0.5 / raw.sqrt()],
            },
            Self::Cosine => MetricDefinition {
                names: &["cosine"],
                norm: Norm::Squares,
                placing: Placing::UnitLength,
                distance: |raw, scale| raw / scale / scale / 2.0,
                raw: |distance, scale| 2.0 * distance * scale * scale,
                raw_factor: Some(|factor| factor),
                with_slope: |raw| [raw, 1.0],
            },
            Self::Manhattan => MetricDefinition {
                names: &["manhattan", "l1", "cityblock"],
                norm: Norm::Magnitudes,
                placing: Placing::AsGiven,
                distance: |raw, scale| raw / scale,
                raw: |distance, scale| distance * scale,
                raw_factor: Some(|factor| factor),
                with_slope: |raw| [raw, 1.0],
            },
            Self::Haversine => MetricDefinition {
                names: &["haversine"],
                norm: Norm::Squares,
                placing: Placing::Sphere(FRAC_PI_2),
                distance: |raw, _| angle(raw),
                raw: |distance, _| chord_squared(distance),
                raw_factor: None,
                with_slope: angle_with_slope,
            },
            Self::Earth => MetricDefinition {
                names: &["earth"],
                placing: Placing::Sphere(90.0),
                distance: |raw, _| EARTH * angle(raw),
                raw: |distance, _| chord_squared(distance / EARTH),
                ..Self::Haversine.definition()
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
