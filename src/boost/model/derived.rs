//! Numbers that a model computes from categories and words, and that its trees test like features.

use serde::{Deserialize, Serialize};

use crate::boost::encoding::feature::{Coding, Feature, MAX_CODES};
use crate::boost::encoding::nominal::Nominal;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Derived {
    pub source: Derivation,
    pub cuts: Vec<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Derivation {
    /// A value for each category, and a last one for missing and unknown values.
    Statistic { feature: usize, values: Vec<f32> },
    /// A value for each of the ascending pairs of categories, and a last one for all others.
    Combination { features: [usize; 2], pairs: Vec<[u32; 2]>, values: Vec<f32> },
    /// 1 if the text has the word.
    Word { feature: usize, word: u16 },
    /// The sum of the weights of the text's words.
    Bayes { feature: usize, weights: Vec<f32> },
}

impl Derived {
    pub fn features(&self) -> &[usize] {
        match &self.source {
            Derivation::Combination { features, .. } => features,
            Derivation::Statistic { feature, .. }
            | Derivation::Word { feature, .. }
            | Derivation::Bayes { feature, .. } => std::slice::from_ref(feature),
        }
    }

    /// `nominal` gives the rows of each of its features.
    pub fn value<'n>(&self, nominal: impl Fn(usize) -> &'n Nominal, row: usize) -> f64 {
        let category = |feature| nominal(feature).categories()[row];
        f64::from(match &self.source {
            Derivation::Statistic { feature, values } => values[category(*feature) as usize],
            Derivation::Combination { features, pairs, values } => {
                values[pairs.binary_search(&features.map(category)).unwrap_or(pairs.len())]
            }
            Derivation::Word { feature, word } => {
                nominal(*feature).words(row).binary_search(word).is_ok().into()
            }
            Derivation::Bayes { feature, weights } => score(weights, nominal(*feature).words(row)),
        })
    }

    pub(super) fn check(&self, features: &[Feature]) -> Result<(), String> {
        let coding = |feature: usize| features.get(feature).map(Feature::coding);
        let categories = |feature: usize| features.get(feature)?.categories();
        let words =
            |feature| if let Coding::Words(all) = coding(feature)? { Some(all) } else { None };
        let finite = |values: &[f32]| values.iter().all(|value| value.abs() < 1e30);
        let fits = match &self.source {
            Derivation::Statistic { feature, values } => {
                categories(*feature).is_some_and(|all| all.len() + 1 == values.len())
                    && finite(values)
            }
            Derivation::Combination { features, pairs, values } => {
                features.iter().all(|&feature| categories(feature).is_some())
                    && pairs.is_sorted_by(|a, b| a < b)
                    && pairs.len() + 1 == values.len()
                    && finite(values)
            }
            Derivation::Word { feature, word } => {
                words(*feature).is_some_and(|all| usize::from(*word) < all.len())
            }
            Derivation::Bayes { feature, weights } => {
                words(*feature).is_some_and(|all| all.len() == weights.len()) && finite(weights)
            }
        };
        match fits && self.cuts.len() <= MAX_CODES && self.cuts.is_sorted_by(|a, b| a < b) {
            true => Ok(()),
            false => Err("a derived signal does not fit its features".into()),
        }
    }
}

/// The sum of the words' weights, in their order.
pub(crate) fn score(weights: &[f32], words: &[u16]) -> f32 {
    words.iter().fold(0.0, |sum, &word| sum + weights[usize::from(word)])
}

/// All that a tree can test: the features, and after them the derived signals.
#[derive(Clone, Copy)]
pub(crate) struct Signals<'a> {
    pub features: &'a [Feature],
    pub derived: &'a [Derived],
}

impl<'a> Signals<'a> {
    pub fn len(self) -> usize {
        self.features.len() + self.derived.len()
    }

    pub fn derived(self, signal: usize) -> Option<&'a Derived> {
        self.derived.get(signal.checked_sub(self.features.len())?)
    }

    /// For a signal that is split by thresholds.
    pub fn cuts(self, signal: usize) -> Option<&'a [f64]> {
        match self.features.get(signal) {
            Some(feature) => feature.cuts(),
            None => self.derived(signal).map(|derived| &derived.cuts[..]),
        }
    }

    /// For a signal that is split by subsets.
    pub fn categories(self, signal: usize) -> Option<&'a [String]> {
        match self.features.get(signal)?.coding() {
            Coding::Categories(all) => Some(all),
            _ => None,
        }
    }

    /// The one or two features that a signal comes from.
    pub fn sources(self, signal: usize) -> Vec<usize> {
        self.derived(signal).map_or_else(|| vec![signal], |derived| derived.features().into())
    }
}
