//! A named input, and how its values become codes.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};

use crate::boost::Dataset;
use crate::boost::dataset::BINS;

/// One input of a model or a data set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feature {
    name: String,
    #[serde(flatten)]
    coding: Coding,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Coding {
    Cuts(Vec<f64>),
    Categories(Vec<String>),
}

impl Feature {
    pub(crate) fn numeric(name: &str, cuts: Vec<f64>) -> Self {
        Self { name: name.into(), coding: Coding::Cuts(cuts) }
    }

    pub(crate) fn categorical(name: &str, categories: Vec<String>) -> Self {
        Self { name: name.into(), coding: Coding::Categories(categories) }
    }

    /// The name of its column. Those of a matrix are `x0`, `x1` and so on.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// For a numeric feature, the thresholds that a tree may split at, ascending.
    pub fn cuts(&self) -> Option<&[f64]> {
        match &self.coding {
            Coding::Cuts(cuts) => Some(cuts),
            Coding::Categories(_) => None,
        }
    }

    /// For a categorical feature, the categories that it knows, most frequent first.
    pub fn categories(&self) -> Option<&[String]> {
        match &self.coding {
            Coding::Cuts(_) => None,
            Coding::Categories(categories) => Some(categories),
        }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let problem = match &self.coding {
            Coding::Cuts(cuts) if cuts.len() >= BINS => "has too many cuts",
            Coding::Cuts(cuts) if !cuts.is_sorted_by(|a, b| a < b) => "has cuts that do not ascend",
            Coding::Categories(all) if all.len() > Dataset::MAX_CATEGORIES => {
                "has too many categories"
            }
            Coding::Categories(all) if all.iter().collect::<HashSet<_>>().len() < all.len() => {
                "repeats a category"
            }
            _ => return Ok(()),
        };
        Err(format!("the feature {:?} {problem}", self.name))
    }
}
