//! A named input, and how its values become codes.

use arrow_schema::DataType;
use serde::{Deserialize, Serialize};

use super::dictionary::Dictionary;
use super::lookups::needs_codes;
use crate::data::{ColumnKind, Columns, arrow, single};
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
    /// Whether the categories are bare codes of XGBoost, of which an unknown one is in no subset.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    open: bool,
    /// Whether the categories are in the order of XGBoost's codes, which an array then holds.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    coded: bool,
    /// Whether a text is brought to Unicode's form C before it is cut into words.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    composed: bool,
    #[serde(default, skip_serializing_if = "Holds::is_plain")]
    holds: Holds,
    /// The numbers that stand for a missing value.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    missing: Vec<f64>,
    /// The categories in the order of the training table's codes, if an export has to be told that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    levels: Vec<String>,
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
        match arrow::value_type(data_type) {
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
        let composed = matches!(coding, Coding::Words(_));
        let (open, coded, holds, missing, levels) = Default::default();
        Self { name: name.into(), coding, open, coded, composed, holds, missing, levels }
    }

    pub(crate) fn holding(self, holds: Holds) -> Self {
        Self { holds, ..self }
    }

    pub(crate) fn with_cuts(&self, cuts: Vec<f64>) -> Self {
        Self::new(&self.name, Coding::Cuts(cuts)).holding(self.holds).with_missing(&self.missing)
    }

    pub(crate) fn with_missing(self, numbers: &[f64]) -> Self {
        Self { missing: numbers.into(), ..self }
    }

    /// The numbers that stand for a missing value, beside NaN.
    pub fn missing(&self) -> &[f64] {
        &self.missing
    }

    /// The value, or NaN if it stands for a missing one.
    pub(crate) fn number(&self, value: f64) -> f64 {
        if is_listed(&self.missing, value) { f64::NAN } else { value }
    }

    pub(crate) fn with_levels(self, levels: Vec<String>) -> Self {
        Self { levels, ..self }
    }

    pub(crate) fn levels(&self) -> &[String] {
        &self.levels
    }

    pub(crate) fn coded(self) -> Self {
        Self { coded: true, ..self }
    }

    pub(crate) fn has_codes(&self) -> bool {
        self.coded || self.open
    }

    pub(crate) fn is_composed(&self) -> bool {
        self.composed
    }

    pub(crate) fn opened(self) -> Self {
        Self { open: true, ..self }
    }

    /// Whether it comes from an imported model that has its categories' codes, but not their names.
    pub fn is_open(&self) -> bool {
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

    /// Refuses dates in place of numbers, and the like. A matrix can only have their seconds.
    fn check_meaning(&self, rows: &Rows<'_>, data_type: &DataType) -> Result<()> {
        let found = Holds::of(data_type);
        if self.open && matches!(data_type, DataType::Dictionary(..)) {
            return Err(needs_codes(&self.name, &rows.name()));
        }
        let data_type = arrow::value_type(data_type);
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

    pub(crate) fn check(&self) -> Result<(), String> {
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

/// Whether `value` is one of the numbers that stand for a missing value, in either width.
pub(crate) fn is_listed(missing: &[f64], value: f64) -> bool {
    // A whole number that f32 rounds becomes another whole number, which may be a real value.
    let is_rounded = |it: f64| it.fract() != 0.0 && f64::from(single(it)) == value;
    missing.iter().any(|&it| it == value || is_rounded(it))
}

/// The table's column for each feature: by name, or in a matrix without those names by index. A
/// name in another letter case serves too, unless it is that of the `target` or of another feature.
pub(crate) fn find_features(
    features: &[Feature],
    target: Option<&str>,
    rows: &Rows<'_>,
    columns: &Columns,
) -> Result<Vec<usize>> {
    let by_place = rows.is_matrix() && columns.len() == features.len();
    let by_name = |feature: &Feature| columns.find(feature.name());
    if rows.is_matrix() && !by_place {
        // Only a matrix that had other columns in training may have them now.
        let in_order =
            |(index, it): (usize, &Feature)| by_name(it).is_ok_and(|found| found == index);
        if features.iter().enumerate().all(in_order)
            || features.iter().any(|it| by_name(it).is_err())
        {
            let (given, expected) = (columns.len(), features.len());
            return Err(Error::Data(format!(
                "the array has {given} columns, but the model has {expected} features"
            )));
        }
    }
    let (mut indices, mut uses) = (Vec::new(), vec![0_usize; columns.len()]);
    for (index, feature) in features.iter().enumerate() {
        indices.push(if by_place { index } else { columns.find_alike(feature.name())? });
        uses[indices[index]] += 1;
    }
    let check = |(column, feature): (usize, &Feature)| {
        if !by_place && (uses[column] > 1 || Some(columns.name(column)) == target) {
            by_name(feature)?;
        }
        feature.check_meaning(rows, columns.data_type(column))?;
        columns.readable_as(column, feature.kind()).map(|_| column)
    };
    indices.into_iter().zip(features).map(check).collect()
}
