//! HDBSCAN: Campello, Moulavi and Sander (2013), with the parameters of scikit-learn.

mod clustering;
mod condense;
mod format;
mod groups;
mod medoid;
mod membership;
mod predict;
mod select;

use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use clustering::{Branch, Clustering};
pub use membership::Membership;
pub use predict::Assignment;

use super::forest::{Forest, Reach, WEIGHTS_ARE_COUNTS};
use super::reachability::reaches;
use super::{Metric, Points};
use crate::{Device, Error, Result};

/// Which clusters of the hierarchy become the result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Selection {
    /// Those that last longest with the most points: the excess of mass.
    #[default]
    ExcessOfMass,
    /// Those that split no further, which are many and small.
    Leaf,
}

impl FromStr for Selection {
    type Err = Error;

    /// From `eom` or `leaf`.
    fn from_str(name: &str) -> Result<Self> {
        crate::Error::choose(
            "the selection",
            name,
            &[("eom", Self::ExcessOfMass), ("leaf", Self::Leaf)],
        )
    }
}

/// The settings that come after the tree.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
struct Choice {
    min_cluster_size: usize,
    max_cluster_size: Option<usize>,
    cluster_selection_epsilon: f64,
    selection: Selection,
    allow_single_cluster: bool,
}

impl Choice {
    fn check(&self) -> Result<()> {
        let Self {
            min_cluster_size: least,
            max_cluster_size: most,
            cluster_selection_epsilon: epsilon,
            ..
        } = *self;
        Error::require(least >= 2, "min_cluster_size", "at least 2", least)?;
        Error::require(most != Some(0), "max_cluster_size", "at least 1", 0)?;
        Error::require(
            (0.0..f64::INFINITY).contains(&epsilon),
            "cluster_selection_epsilon",
            "finite and not negative",
            epsilon,
        )
    }

    /// Refuses weights that are shares and not counts, where they would make every row noise.
    fn check_weights(&self, weights: &[f64]) -> Result<()> {
        let least =
            self.min_cluster_size.saturating_mul(2 - usize::from(self.allow_single_cluster));
        let (rows, total) = (weights.iter().filter(|&&it| it > 0.0).count(), weights.iter().sum());
        if rows < least || reaches(total, least) || weights.iter().any(|it| !(0.0..).contains(it)) {
            return Ok(());
        }
        Err(Error::Data(format!(
            "the weights sum to {total}, and with a min_cluster_size of {} no cluster is found in \
             less than {least}; {WEIGHTS_ARE_COUNTS}",
            self.min_cluster_size
        )))
    }
}

/// Density-based clustering, on the exact minimum spanning tree.
///
/// ```
/// use tilewise::ndarray::array;
/// use tilewise::{Device, Hdbscan};
///
/// let points = array![[0.0_f32, 0.0], [1.0, 0.0], [0.0, 1.0], [10.0, 10.0], [11.0, 10.0], [10.0, 11.0], [90.0, 0.0]];
/// let clustering = Hdbscan::new(3).fit(&Device::auto()?, points.view())?;
/// assert_eq!(clustering.labels(), [0, 0, 0, 1, 1, 1, -1]);
/// # Ok::<(), tilewise::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Hdbscan {
    choice: Choice,
    min_samples: Option<usize>,
    metric: Metric,
    alpha: f64,
}

impl Hdbscan {
    /// Finds clusters of at least `min_cluster_size` points, which is at least 2.
    pub fn new(min_cluster_size: usize) -> Self {
        let choice = Choice {
            min_cluster_size,
            max_cluster_size: None,
            cluster_selection_epsilon: 0.0,
            selection: Selection::ExcessOfMass,
            allow_single_cluster: false,
        };
        Self { choice, min_samples: None, metric: Metric::Euclidean, alpha: 1.0 }
    }

    /// Another least size of a cluster.
    pub fn min_cluster_size(self, min_cluster_size: usize) -> Self {
        Self { choice: Choice { min_cluster_size, ..self.choice }, ..self }
    }

    /// The points within a point's core distance, **itself among them**. More makes more noise. The
    /// default is `min_cluster_size`.
    pub fn min_samples(self, min_samples: usize) -> Self {
        Self { min_samples: Some(min_samples), ..self }
    }

    /// By another distance than the Euclidean.
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// Divides the distance between two points, but not their core distances. The default is 1.
    pub fn alpha(self, alpha: f64) -> Self {
        Self { alpha, ..self }
    }

    /// Leaves clusters together that part at less than this distance.
    pub fn selection_epsilon(self, cluster_selection_epsilon: f64) -> Self {
        Self { choice: Choice { cluster_selection_epsilon, ..self.choice }, ..self }
    }

    /// How the clusters are chosen.
    pub fn selection(self, selection: Selection) -> Self {
        Self { choice: Choice { selection, ..self.choice }, ..self }
    }

    /// Lets all the data be one cluster.
    pub fn allow_single_cluster(self, allow_single_cluster: bool) -> Self {
        Self { choice: Choice { allow_single_cluster, ..self.choice }, ..self }
    }

    /// Makes [`Selection::ExcessOfMass`] pass over larger clusters.
    pub fn max_cluster_size(self, max_cluster_size: usize) -> Self {
        Self { choice: Choice { max_cluster_size: Some(max_cluster_size), ..self.choice }, ..self }
    }

    /// Clusters the points. A row with a NaN or an infinity is left out, and labelled apart.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn fit<'a>(&self, device: &Device, points: impl Into<Points<'a>>) -> Result<Clustering> {
        crate::device::block_on(self.fit_async(device, points))
    }

    /// The async twin of [`Self::fit`].
    pub async fn fit_async<'a>(
        &self,
        device: &Device,
        points: impl Into<Points<'a>>,
    ) -> Result<Clustering> {
        self.run(device, &points.into(), None).await
    }

    /// The same, where a row counts as its weight's number of copies. A row of weight 0 changes
    /// nothing, and gets the results of the nearest point.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn fit_weighted<'a>(
        &self,
        device: &Device,
        points: impl Into<Points<'a>>,
        weights: &[f64],
    ) -> Result<Clustering> {
        crate::device::block_on(self.fit_weighted_async(device, points, weights))
    }

    /// The async twin of [`Self::fit_weighted`].
    pub async fn fit_weighted_async<'a>(
        &self,
        device: &Device,
        points: impl Into<Points<'a>>,
        weights: &[f64],
    ) -> Result<Clustering> {
        self.run(device, &points.into(), Some(weights)).await
    }

    fn reach(&self) -> Reach {
        Reach {
            metric: self.metric,
            min_samples: self.min_samples.unwrap_or(self.choice.min_cluster_size),
            alpha: self.alpha,
        }
    }

    async fn run(
        &self,
        device: &Device,
        points: &Points<'_>,
        weights: Option<&[f64]>,
    ) -> Result<Clustering> {
        self.choice.check()?;
        if let Some(weights) = weights {
            self.choice.check_weights(weights)?;
        }
        let forest = Arc::new(Forest::grow(device, points, weights, self.reach()).await?);
        Ok(device.threads().run(|| Clustering::new(forest, self.choice)))
    }
}
