//! A named input, and how its values become codes.

use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

use super::Dictionary;
use crate::data::words::is_missing_marker;
use crate::data::{ColumnKind, Columns};
use crate::{Error, Result, Rows};

/// The most cuts, words, or categories in subsets that a feature can have. Codes have 16 bits, and
/// the last is for missing values.
pub(crate) const MAX_CODES: usize = u16::MAX as usize - 1;

/// One input of a model or a data set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Feature {
    name: String,
    #[serde(flatten)]
    coding: Coding,
    /// Whether an unknown category is in no subset. Otherwise it is missing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    open: bool,
    #[serde(default, skip_serializing_if = "Holds::is_plain")]
    holds: Holds,
}

/// What a numeric feature's values stand for. Dates are numbers to a tree, so nothing else would
/// show that `20250304` is not `2025-03-04`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Holds {
    #[default]
    Numbers,
    Dates,
    Times,
    Unknown,
}

impl Holds {
    pub fn of(data_type: &DataType) -> Self {
        match data_type {
            DataType::Date32 | DataType::Date64 | DataType::Timestamp(..) => Self::Dates,
            DataType::Time32(_) | DataType::Time64(_) | DataType::Duration(_) => Self::Times,
            _ => Self::Numbers,
        }
    }

    fn is_plain(&self) -> bool {
        *self == Self::Numbers
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Coding {
    Cuts(Vec<f64>),
    /// Split by subsets.
    Categories(Dictionary),
    /// Tested only through derived signals, as words are.
    ManyCategories(Dictionary),
    Words(Dictionary),
}

impl Feature {
    pub(crate) fn new(name: &str, coding: Coding) -> Self {
        Self { name: name.into(), coding, open: false, holds: Holds::Numbers }
    }

    pub(crate) fn holding(self, holds: Holds) -> Self {
        Self { holds, ..self }
    }

    pub(crate) fn with_cuts(&self, cuts: Vec<f64>) -> Self {
        Self::new(&self.name, Coding::Cuts(cuts)).holding(self.holds)
    }

    pub(super) fn opened(self) -> Self {
        Self { open: true, ..self }
    }

    pub(super) fn is_open(&self) -> bool {
        self.open
    }

    pub(crate) fn with_more_cuts(&self, more: &[f64]) -> Self {
        let mut cuts = self.cuts().unwrap_or_default().to_vec();
        cuts.extend(more.iter().take(MAX_CODES - cuts.len()));
        cuts.sort_by(f64::total_cmp);
        cuts.dedup();
        self.with_cuts(cuts)
    }

    /// The name of its column. Those of a matrix are `x0`, `x1` and so on.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// For a numeric feature, the thresholds that a tree may split at, ascending.
    pub fn cuts(&self) -> Option<&[f64]> {
        if let Coding::Cuts(cuts) = &self.coding { Some(cuts) } else { None }
    }

    /// For a categorical feature, the categories that it knows, most frequent first.
    pub fn categories(&self) -> Option<&[String]> {
        self.dictionary().filter(|_| self.words().is_none()).map(|names| &names[..])
    }

    /// For a text, the words and pairs of words that it knows, most frequent first.
    pub fn words(&self) -> Option<&[String]> {
        if let Coding::Words(words) = &self.coding { Some(words) } else { None }
    }

    pub(crate) fn coding(&self) -> &Coding {
        &self.coding
    }

    pub(crate) fn dictionary(&self) -> Option<&Dictionary> {
        match &self.coding {
            Coding::Cuts(_) => None,
            Coding::Categories(all) | Coding::ManyCategories(all) | Coding::Words(all) => Some(all),
        }
    }

    pub(crate) fn kind(&self) -> ColumnKind {
        if self.cuts().is_some() { ColumnKind::Number } else { ColumnKind::Spelling }
    }

    /// The place that subsets know a value by, or `None` if it counts as missing.
    pub(crate) fn subset_place(&self, text: Option<&str>) -> Option<u32> {
        let (names, text) = (self.dictionary()?, text?);
        names
            .category(text)
            .or_else(|| (self.open && !is_missing_marker(text)).then(|| names.count()))
    }

    /// Refuses dates in place of numbers, and the like. A matrix can only have their seconds.
    fn check_meaning(&self, rows: &Rows<'_>, data_type: &DataType) -> Result<()> {
        let found = Holds::of(data_type);
        let is_telling = !rows.is_matrix() && (data_type.is_numeric() || data_type.is_temporal());
        let matters = self.holds != Holds::Unknown && self.cuts().is_some_and(|it| !it.is_empty());
        if found == self.holds || !is_telling || !matters || rows.len() == 0 {
            return Ok(());
        }
        let [found, own] = [found, self.holds].map(|it| format!("{it:?}").to_lowercase());
        let (name, table) = (&self.name, rows.name());
        Err(Error::Data(format!(
            "the column {name:?} of {table} has {found}, but in training it had {own}"
        )))
    }

    pub(super) fn check(&self) -> Result<(), String> {
        let problem = match &self.coding {
            Coding::Cuts(cuts) if cuts.len() > MAX_CODES => "has too many cuts",
            Coding::Cuts(cuts) if !cuts.is_sorted_by(|a, b| a < b) => "has cuts that do not ascend",
            Coding::Categories(all) | Coding::Words(all) if all.len() > MAX_CODES => {
                "has too many categories or words"
            }
            _ if self.dictionary().is_some_and(Dictionary::repeats_a_name) => "repeats a category",
            _ => return Ok(()),
        };
        Err(format!("the feature {:?} {problem}", self.name))
    }
}

/// The table's column for each feature: by name, or in a matrix without those names by place.
pub(crate) fn find_features(
    features: &[Feature],
    rows: &Rows<'_>,
    columns: &Columns,
) -> Result<Vec<usize>> {
    let by_place = rows.is_matrix() && columns.len() == features.len();
    let by_name = |feature: &Feature| columns.find(feature.name());
    if rows.is_matrix() && !by_place {
        // Only a matrix that had other columns in training may have them now.
        let in_order =
            |(place, it): (usize, &Feature)| by_name(it).is_ok_and(|found| found == place);
        if features.iter().enumerate().all(in_order)
            || features.iter().any(|it| by_name(it).is_err())
        {
            let (given, expected) = (columns.len(), features.len());
            return Err(Error::Data(format!(
                "the array has {given} columns, but the model has {expected} features"
            )));
        }
    }
    let find = |(place, feature): (usize, &Feature)| {
        let column = if by_place { place } else { by_name(feature)? };
        feature.check_meaning(rows, columns.data_type(column))?;
        columns.readable_as(column, feature.kind()).map(|_| column)
    };
    features.iter().enumerate().map(find).collect()
}
