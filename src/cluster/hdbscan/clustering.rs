//! A fitted clustering, and all that follows from its tree with no device.

use std::fmt;
use std::sync::Arc;

use arrow_array::{ArrayRef, Float32Array, Int64Array, RecordBatch};
use rayon::prelude::*;

use super::condense::{Condensed, ROOT};
use super::{Choice, Hdbscan, medoid, select};
use crate::cluster::forest::{Forest, MISSING};
use crate::cluster::reachability::reaches;
use crate::cluster::union_find::UnionFind;
use crate::cluster::{Tree, number, single};
use crate::host_memory::room_for;
use crate::{Error, Result};

/// What [`Hdbscan`] found. Clusters are numbered from 0, by their first rows.
///
/// It keeps the points and their tree, so other clusterings of them cost little.
///
/// ```
/// use tilewise::ndarray::{Array2, array};
/// use tilewise::{Device, Hdbscan};
///
/// let points = Array2::from_shape_fn((40, 1), |(row, _)| (row + row / 10 * 20 + row / 20 * 500) as f32);
/// let device = Device::auto()?;
/// let fine = Hdbscan::new(5).min_samples(2).fit(&device, points.view())?;
/// let coarse = fine.with_settings(fine.settings().min_cluster_size(15))?;
/// assert_eq!((fine.clusters(), coarse.clusters()), (4, 2));
/// assert_eq!(fine.predict(&device, array![[34.5_f32], [300.0]].view())?.labels, [1, -1]);
/// # Ok::<(), tilewise::Error>(())
/// ```
#[derive(Clone)]
pub struct Clustering {
    pub(super) forest: Arc<Forest>,
    pub(super) choice: Choice,
    pub(super) condensed: Condensed,
    /// For each cluster of the condensed tree, the chosen one that it is or lies under.
    pub(super) owners: Vec<Option<usize>>,
    /// For each chosen cluster there its label, and for each label its cluster.
    pub(super) label_of: Vec<i64>,
    pub(super) chosen: Vec<usize>,
    peaks: Vec<f64>,
    labels: Vec<i64>,
    probabilities: Vec<f32>,
    outlier_scores: Vec<f32>,
}

/// A line of the condensed tree. A child below the number of rows is a row; clusters are numbered
/// from there, the root first.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Branch {
    /// The cluster that is left.
    pub parent: u64,
    /// The row or cluster that leaves it.
    pub child: u64,
    /// The inverse of the distance at which it does.
    pub lambda: f64,
    /// A cluster's weight, or 1 for a row.
    pub size: f64,
}

impl Clustering {
    /// The label of a row in no cluster.
    pub const NOISE: i64 = -1;
    /// The label of a row with an infinite coordinate.
    pub const INFINITE: i64 = -2;
    /// The label of a row with a NaN.
    pub const MISSING: i64 = -3;

    pub(super) fn new(forest: Arc<Forest>, choice: Choice) -> Self {
        let condensed = Condensed::new(&forest, choice.min_cluster_size);
        let (owners, peaks) = (select::select(&condensed.clusters, &choice), condensed.peaks());
        let (label_of, chosen) = (vec![Self::NOISE; owners.len()], Vec::new());
        let (labels, probabilities, outlier_scores) = Default::default();
        let mut this = Self {
            forest,
            choice,
            condensed,
            owners,
            label_of,
            chosen,
            peaks,
            labels,
            probabilities,
            outlier_scores,
        };

        let mut first_rows = vec![u32::MAX; this.owners.len()];
        for (&(cluster, lambda), &row) in this.condensed.exits.iter().zip(this.forest.space.rows())
        {
            if let Some(owner) = this.owner(cluster as usize, lambda) {
                first_rows[owner] = first_rows[owner].min(row);
            }
        }
        this.chosen =
            (0..first_rows.len()).filter(|&cluster| first_rows[cluster] != u32::MAX).collect();
        this.chosen.sort_by_key(|&cluster| first_rows[cluster]);
        this.chosen.iter().zip(0..).for_each(|(&cluster, label)| this.label_of[cluster] = label);

        let row = |row: usize| match this.forest.point_of(row) {
            Some(point) => {
                let (cluster, lambda) = this.condensed.exits[point];
                let (label, probability) = this.verdict(cluster as usize, lambda);
                (label, (probability, this.outlier_score(cluster as usize, lambda)))
            }
            None if this.forest.points[row] == MISSING => (Self::MISSING, (f32::NAN, f32::NAN)),
            None => (Self::INFINITE, (0.0, 1.0)),
        };
        let len = this.forest.points.len();
        let (mut labels, mut scores) = (room_for(len), room_for(len));
        (0..len)
            .into_par_iter()
            .with_min_len(1 << 12)
            .map(row)
            .unzip_into_vecs(&mut labels, &mut scores);
        (this.labels, this.probabilities, this.outlier_scores) =
            (labels, room_for(len), room_for(len));
        scores.into_par_iter().unzip_into_vecs(&mut this.probabilities, &mut this.outlier_scores);
        this
    }

    /// The chosen cluster of a point that leaves `cluster` at `lambda`.
    fn owner(&self, cluster: usize, lambda: f64) -> Option<usize> {
        // All points are in the root, so where that is chosen only the densest count.
        let least = match self.choice.cluster_selection_epsilon {
            0.0 => self.condensed.clusters[ROOT].death,
            epsilon => 1.0 / epsilon,
        };
        self.owners[cluster].filter(|&owner| owner != ROOT || lambda >= least)
    }

    /// The label and the probability of such a point.
    pub(super) fn verdict(&self, cluster: usize, lambda: f64) -> (i64, f32) {
        let Some(owner) = self.owner(cluster, lambda) else { return (Self::NOISE, 0.0) };
        let death = self.condensed.clusters[owner].death;
        (self.label_of[owner], if lambda < death { single(lambda / death) } else { 1.0 })
    }

    /// The outlier score of such a point.
    pub(super) fn outlier_score(&self, cluster: usize, lambda: f64) -> f32 {
        let peak = self.peaks[cluster];
        if lambda < peak { single(1.0 - lambda / peak) } else { 0.0 }
    }

    pub(super) fn label_of_point(&self, point: usize) -> Option<usize> {
        usize::try_from(self.labels[self.forest.space.rows()[point] as usize]).ok()
    }

    /// The points of each cluster, by their rows.
    pub(super) fn members(&self) -> Vec<Vec<usize>> {
        let (mut members, rows) = (vec![Vec::new(); self.clusters()], self.forest.space.rows());
        for point in 0..rows.len() {
            self.label_of_point(point).into_iter().for_each(|label| members[label].push(point));
        }
        members.par_iter_mut().for_each(|points| points.sort_unstable_by_key(|&point| rows[point]));
        members
    }

    /// The number of clusters.
    pub fn clusters(&self) -> usize {
        self.chosen.len()
    }

    /// For each row its cluster, or [`Self::NOISE`], [`Self::INFINITE`] or [`Self::MISSING`].
    pub fn labels(&self) -> &[i64] {
        &self.labels
    }

    /// For each row, how firmly it is in its cluster: from 1 at the core to 0 for noise.
    pub fn probabilities(&self) -> &[f32] {
        &self.probabilities
    }

    /// For each row its GLOSH score, from 0 for the densest point of its region toward 1.
    pub fn outlier_scores(&self) -> &[f32] {
        &self.outlier_scores
    }

    /// Those three as the command writes them: `cluster`, `probability` and `outlier_score`, with
    /// null for NaN.
    pub fn to_table(&self) -> RecordBatch {
        let scores = |values: &[f32]| {
            Arc::new(Float32Array::from_iter(values.iter().map(|&it| (!it.is_nan()).then_some(it))))
        };
        let columns: [(_, ArrayRef); 3] = [
            ("cluster", Arc::new(Int64Array::from(self.labels().to_vec()))),
            ("probability", scores(self.probabilities())),
            ("outlier_score", scores(self.outlier_scores())),
        ];
        RecordBatch::try_from_iter(columns).expect("each column has a value for each row")
    }

    /// For each cluster, its stability as a share of the most that it could have, from 0 to 1.
    pub fn persistence(&self) -> Vec<f64> {
        let persistence = |&cluster: &usize| {
            let cluster = &self.condensed.clusters[cluster];
            let most = cluster.size * self.peaks[ROOT];
            if cluster.stability < most { cluster.stability / most } else { 1.0 }
        };
        self.chosen.iter().map(persistence).collect()
    }

    /// For each cluster, the row with the least sum of distances to its rows, each weighted by its
    /// probability. In many dimensions this can take time that is quadratic in a cluster's size.
    pub fn medoids(&self) -> Vec<u64> {
        let Forest { space, weights, reach, .. } = &*self.forest;
        // Where copies have an infinite density, they alone have a probability.
        let weight = |point: usize| {
            weights[point] * f64::from(self.probabilities[space.rows()[point] as usize])
        };
        let medoid = |points: &Vec<usize>| {
            space.rows()[medoid::find(space, reach.metric, points, weight)].into()
        };
        self.members().par_iter().map(medoid).collect()
    }

    /// For each cluster, the rows at its densest: those that stay longest in each leaf of the hierarchy
    /// under it. They ascend.
    pub fn exemplars(&self) -> Vec<Vec<u64>> {
        let mut exemplars = vec![Vec::new(); self.clusters()];
        for (row, &label) in self.labels.iter().enumerate() {
            if let (Some(point), Ok(label)) = (self.forest.point_of(row), usize::try_from(label)) {
                let (cluster, lambda) = self.condensed.exits[point];
                let cluster = &self.condensed.clusters[cluster as usize];
                exemplars[label]
                    .extend((cluster.is_leaf && lambda == cluster.death).then_some(row as u64));
            }
        }
        exemplars
    }

    /// The minimum spanning tree by mutual reachability, of the finite rows that have a weight.
    pub fn tree(&self) -> Tree {
        Tree::of(&self.forest)
    }

    /// The condensed tree: its clusters, parents first, and then the finite rows.
    pub fn condensed_tree(&self) -> Vec<Branch> {
        let rows = self.labels.len() as u64;
        let clusters = (rows..).zip(&self.condensed.clusters).skip(1);
        let clusters = clusters.map(|(child, it)| Branch {
            parent: rows + it.parent as u64,
            child,
            lambda: it.birth,
            size: it.size,
        });
        let row = |row: usize| {
            let (cluster, lambda) = self.condensed.exits[self.forest.point_of(row)?];
            Some(Branch { parent: rows + u64::from(cluster), child: row as u64, lambda, size: 1.0 })
        };
        clusters.chain((0..self.labels.len()).filter_map(row)).collect()
    }

    /// The settings that gave it, with `min_samples` stated.
    pub fn settings(&self) -> Hdbscan {
        let reach = self.forest.reach;
        Hdbscan {
            choice: self.choice,
            min_samples: Some(reach.min_samples),
            metric: reach.metric,
            alpha: reach.alpha,
        }
    }

    /// The `min_samples` of its tree.
    pub fn min_samples(&self) -> usize {
        self.forest.reach.min_samples
    }

    /// Another clustering from the same tree. `min_samples`, the metric and alpha cannot change.
    pub fn with_settings(&self, settings: Hdbscan) -> Result<Self> {
        settings.choice.check()?;
        let describe = |it: crate::cluster::forest::Reach| {
            format!("{}, {:?} and {}", it.min_samples, it.metric, it.alpha)
        };
        let (fitted, given) = (self.forest.reach, settings.reach());
        Error::require(
            fitted == given,
            "the set of min_samples, metric and alpha",
            describe(fitted),
            describe(given),
        )?;
        Ok(Self::new(self.forest.clone(), settings.choice))
    }

    /// The labels of DBSCAN* at the radius `distance`: DBSCAN with its border points as noise.
    /// Clusters of less than `min_cluster_size` are noise too.
    pub fn dbscan(&self, distance: f64, min_cluster_size: usize) -> Vec<i64> {
        let forest = &*self.forest;
        let (mut sets, mut sizes) =
            (UnionFind::new(forest.weights.len()), vec![0.0; forest.weights.len()]);
        for link in forest.links.iter().take_while(|link| forest.weight(link.weight) < distance) {
            sets.join(link.points[0], link.points[1]);
        }
        let core_points =
            (0..sizes.len()).filter(|&point| forest.weight(forest.cores[point]) < distance);
        core_points
            .for_each(|point| sizes[sets.find(number(point)) as usize] += forest.weights[point]);
        let (mut labels, mut next) = (vec![None; sizes.len()], 0..);
        let label = |row: usize| match forest
            .point_of(row)
            .map(|point| sets.find(number(point)) as usize)
        {
            Some(root) if sizes[root] > 0.0 && reaches(sizes[root], min_cluster_size) => {
                *labels[root].get_or_insert_with(|| next.next().unwrap_or(0))
            }
            Some(_) => Self::NOISE,
            None => self.labels[row],
        };
        (0..self.labels.len()).map(label).collect()
    }

    /// The density-based validity index (DBCV) as the tree's edges estimate it, from -1 to 1. It
    /// compares clusterings of one data set; higher is better.
    pub fn relative_validity(&self) -> f64 {
        let (forest, clusters) = (&*self.forest, self.clusters());
        let (mut inside, mut apart) = (vec![0.0_f64; clusters], vec![f64::INFINITY; clusters]);
        let (mut longest, mut to_noise, mut sizes) = (0.0_f64, f64::INFINITY, vec![0.0; clusters]);
        for link in &forest.links {
            let weight = forest.weight(link.weight);
            longest = longest.max(weight);
            match link.points.map(|point| self.label_of_point(point as usize)) {
                [Some(a), Some(b)] if a == b => inside[a] = inside[a].max(weight),
                [Some(a), Some(b)] => {
                    [a, b].into_iter().for_each(|label| apart[label] = apart[label].min(weight))
                }
                [None, None] => {}
                _ => to_noise = to_noise.min(weight),
            }
        }
        for (point, weight) in forest.weights.iter().enumerate() {
            self.label_of_point(point).into_iter().for_each(|label| sizes[label] += weight);
        }
        // A cluster that touches no other is taken to be well apart.
        let far = 2.0 * if clusters > 1 { longest } else { to_noise.min(longest) };
        let score = |label: usize| {
            let apart = if apart[label].is_finite() { apart[label] } else { far };
            if apart == inside[label] {
                0.0
            } else {
                sizes[label] * (apart - inside[label]) / apart.max(inside[label])
            }
        };
        (0..clusters).map(score).fold(0.0, |a, b| a + b) / self.condensed.clusters[ROOT].size
    }
}

impl fmt::Debug for Clustering {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Clustering({} rows, {} clusters)", self.labels.len(), self.clusters())
    }
}
