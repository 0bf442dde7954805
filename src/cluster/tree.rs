//! The minimum spanning tree, and single linkage.

use ndarray::Array2;

use super::forest::{Forest, Reach};
use super::union_find::UnionFind;
use super::{Metric, Points, number};
use crate::device::tiles::saturate;
use crate::{Device, Result};

/// Finds the exact minimum spanning tree of points.
///
/// Among edges of equal weight, the shorter wins, and then that of the earlier rows. So the tree is
/// unique.
///
/// ```
/// use tilewise::ndarray::array;
/// use tilewise::{Device, SpanningTree};
///
/// let points = array![[0.0_f32], [10.0], [1.0], [12.0]];
/// let tree = SpanningTree::new().fit(&Device::auto()?, points.view())?;
/// assert_eq!(tree.total_weight(), 12.0);
/// assert_eq!(tree.cut(5.0), [0, 1, 0, 1]);
/// # Ok::<(), tilewise::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct SpanningTree(Reach);

impl Default for SpanningTree {
    fn default() -> Self {
        Self(Reach { metric: Metric::Euclidean, min_samples: 1, alpha: 1.0 })
    }
}

impl SpanningTree {
    /// By Euclidean distance.
    pub fn new() -> Self {
        Self::default()
    }

    /// By another distance.
    pub fn metric(self, metric: Metric) -> Self {
        Self(Reach { metric, ..self.0 })
    }

    /// By mutual reachability: an edge weighs at least the distance within which either of its points
    /// has `min_samples` points, itself among them.
    pub fn min_samples(self, min_samples: usize) -> Self {
        Self(Reach { min_samples, ..self.0 })
    }

    /// The tree of points that are all finite.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn fit<'a>(&self, device: &Device, points: impl Into<Points<'a>>) -> Result<Tree> {
        crate::device::block_on(self.fit_async(device, points))
    }

    /// The async twin of [`Self::fit`].
    pub async fn fit_async<'a>(
        &self,
        device: &Device,
        points: impl Into<Points<'a>>,
    ) -> Result<Tree> {
        self.0.check()?;
        let points = points.into();
        device.threads().run(|| points.all_rows("points"))?;
        let forest = Forest::grow(device, &points, None, self.0).await?;
        Ok(device.threads().run(|| Tree::of(&forest)))
    }
}

/// An edge between two rows.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Edge {
    /// The earlier row.
    pub from: u64,
    /// The later row.
    pub to: u64,
    /// Their distance, or their mutual reachability distance.
    pub weight: f64,
}

/// A minimum spanning tree.
#[derive(Clone, Debug, PartialEq)]
pub struct Tree {
    rows: usize,
    edges: Vec<Edge>,
}

impl Tree {
    pub(super) fn of(forest: &Forest) -> Self {
        Self { rows: forest.points.len(), edges: forest.edges() }
    }

    /// The edges, lightest first.
    pub fn edges(&self) -> &[Edge] {
        &self.edges
    }

    /// The sum of their weights.
    pub fn total_weight(&self) -> f64 {
        self.edges.iter().fold(0.0, |sum, edge| sum + edge.weight)
    }

    /// Single linkage in SciPy's format: a line for each merge, with the two clusters, their distance
    /// and the rows in both. Merge i makes cluster rows + i. Rows outside the tree join at infinity.
    pub fn linkage(&self) -> Array2<f64> {
        let (mut sets, mut lines) = (UnionFind::new(self.rows), Vec::new());
        let mut clusters: Vec<_> = (0..self.rows).map(|row| (row, 1_usize)).collect();
        let anchor = self.edges.first().map_or(0, |edge| edge.from);
        let strays =
            (0..self.rows as u64).map(|to| Edge { from: anchor, to, weight: f64::INFINITY });
        for Edge { from, to, weight } in self.edges.iter().copied().chain(strays) {
            let roots = [from, to].map(|row| sets.find(saturate(row)));
            if roots[0] != roots[1] {
                let [a, b] = roots.map(|root| clusters[root as usize]);
                clusters[sets.link(roots[0], roots[1]) as usize] =
                    (self.rows + lines.len(), a.1 + b.1);
                lines.push([a.0.min(b.0) as f64, a.0.max(b.0) as f64, weight, (a.1 + b.1) as f64]);
            }
        }
        lines.into()
    }

    /// For each row, its cluster when only edges lighter than `distance` are kept. Clusters are
    /// numbered by their first rows.
    pub fn cut(&self, distance: f64) -> Vec<u64> {
        let mut sets = UnionFind::new(self.rows);
        for edge in self.edges.iter().take_while(|edge| edge.weight < distance) {
            sets.join(saturate(edge.from), saturate(edge.to));
        }
        let (mut labels, mut next) = (vec![None; self.rows], 0..);
        (0..number(self.rows))
            .map(|row| {
                *labels[sets.find(row) as usize].get_or_insert_with(|| next.next().unwrap_or(0))
            })
            .collect()
    }
}
