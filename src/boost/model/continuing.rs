//! What it takes to add rounds to a model.

use super::tree::Tree;
use super::{Model, lightgbm, xgboost};
use crate::boost::encoding::feature::{Coding, Feature};
use crate::{Error, Result};

/// How far a cut of format version 1 can lie from its twin, as a share of the nearby cuts' size.
const TWIN_DISTANCE: f64 = 1.0 / (1 << 16) as f64;

impl Model {
    /// For data with these columns of base margins.
    pub(crate) fn check_continuable(&self, base_margin_columns: &[String]) -> Result<()> {
        if let Some(name) = self.0.imported.as_deref().filter(|it| {
            xgboost::PREDICTION_ONLY.contains(it) || lightgbm::PREDICTION_ONLY.contains(it)
        }) {
            return Err(Error::Data(format!(
                "training cannot go on with the imported objective {name}"
            )));
        }
        let [own, given] = [self.base_margin_columns(), base_margin_columns];
        Error::require(
            own == given,
            "the columns of base margins",
            format!("the model's, {own:?}"),
            format!("{given:?}"),
        )
    }

    /// Its trees over `features`, which may have more cuts than its own.
    pub(crate) fn trees_over(&self, features: &[Feature]) -> Result<Vec<Tree>> {
        let indices = self.cut_indices(features).ok_or_else(|| {
            Error::Data(
                "the data set's features are not the model's; build it with `continuing`".into(),
            )
        })?;
        let mut trees = self.0.trees.clone();
        for tree in &mut trees {
            for node in tree.splits().collect::<Vec<_>>() {
                if let Some(Some(indices)) = indices.get(tree.feature[node]) {
                    tree.test[node] = indices[tree.test[node]];
                }
            }
        }
        Ok(trees)
    }

    /// For each numeric feature, the index among the cuts of `features` for each of its own tests.
    /// `None` if they are other features.
    pub(crate) fn cut_indices(&self, features: &[Feature]) -> Option<Vec<Option<Vec<usize>>>> {
        let indices = |(own, other): (&Feature, &Feature)| match (own.coding(), other.coding()) {
            _ if own.name() != other.name() => None,
            (Coding::Cuts(own), Coding::Cuts(other)) => {
                let indices = (0..own.len()).map(|cut| twin(own, cut, other));
                indices.chain([Some(other.len())]).collect::<Option<_>>().map(Some)
            }
            (Coding::Categories(own), Coding::Categories(other))
            | (Coding::ManyCategories(own), Coding::ManyCategories(other)) => {
                let stays = |(name, index): (&String, u32)| other.category(name) == Some(index);
                (own == other || own.len() == other.len() && own.iter().zip(0..).all(stays))
                    .then_some(None)
            }
            (own, other) => (own == other).then_some(None),
        };
        (features.len() == self.features().len())
            .then(|| self.features().iter().zip(features).map(indices).collect())?
    }
}

/// The index among `others` of the cut at `index` in `cuts`.
///
/// Version 1 of the format cut at an f32, where the same values are now cut at the nearest change of
/// rounding. So such a cut has a twin within a few steps of f32, and nearer than any other cut.
fn twin(cuts: &[f64], index: usize, others: &[f64]) -> Option<usize> {
    let (cut, above) = (cuts[index], others.partition_point(|&other| other < cuts[index]));
    let distance = |other: f64| (other - cut).abs();
    let beside = above.saturating_sub(1)..others.len().min(above + 1);
    let nearest = beside.min_by(|&a, &b| distance(others[a]).total_cmp(&distance(others[b])))?;
    let nearby = cuts[index.saturating_sub(1)..cuts.len().min(index + 2)].iter();
    let size = nearby.clone().fold(f32::MIN_POSITIVE.into(), |size: f64, it| size.max(it.abs()));
    let moved = distance(others[nearest]);
    let is_nearest = nearby.filter(|&&it| it != cut).all(|&it| 2.0 * moved < distance(it));
    (moved <= size * TWIN_DISTANCE && is_nearest).then_some(nearest)
}
