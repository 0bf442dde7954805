//! Gives each of a table's columns its role.

use std::collections::HashSet;
use std::sync::Arc;

use super::targets::SideInput;
use crate::boost::collective::team::Team;
use crate::boost::encoding::feature::{Coding, Feature, find_features};
use crate::boost::encoding::matrix::BINS;
use crate::data::{ColumnKind, Columns};
use crate::{Error, Result, Rows, text};

/// What the builder was told.
#[derive(Default)]
pub(super) struct Request {
    pub target: Option<SideInput<String>>,
    pub more_targets: Vec<SideInput<String>>,
    pub weights: Option<SideInput<String>>,
    pub queries: Option<SideInput<String>>,
    pub base_margins: Vec<SideInput<String>>,
    pub categorical: Vec<String>,
    /// Columns whose categories were listed, and that so are no text.
    pub with_levels: Vec<String>,
    pub text: Vec<String>,
    pub ignored: Vec<String>,
    /// The numbers that stand for a missing value.
    pub missing: Vec<f64>,
    pub bins: usize,
    pub subset_categories: usize,
    pub known: Option<Known>,
}

/// Features that another data set or a model has settled.
pub(super) struct Known {
    pub features: Arc<[Feature]>,
    /// Whether numeric ones get this table's quantiles too.
    pub add_cuts: bool,
    /// Unless the request has base margins.
    pub base_margin_names: Vec<String>,
    pub target: Option<String>,
    pub absent_is_missing: bool,
}

/// What the survey has to find out about a feature.
#[derive(Clone)]
pub(super) enum Question {
    /// To be joined to those of the feature, if there is one.
    Cuts(Option<Box<Feature>>),
    /// With whether they may turn out to be running text.
    Categories(bool),
    Words,
    Settled(Box<Feature>),
}

impl Question {
    /// The feature of another data set or a model.
    pub fn known(&self) -> Option<&Feature> {
        match self {
            Self::Cuts(feature) => feature.as_deref(),
            Self::Settled(feature) => Some(feature),
            Self::Categories(_) | Self::Words => None,
        }
    }
}

pub(super) struct Roles {
    /// For each column, how it is read, if at all.
    pub kinds: Vec<Option<ColumnKind>>,
    /// With their columns.
    pub features: Vec<(usize, Question)>,
    pub target: SideInput,
    pub more_targets: Vec<SideInput>,
    pub weights: Option<SideInput>,
    pub queries: Option<SideInput>,
    pub base_margins: Vec<SideInput>,
    pub bins: usize,
    pub subset_categories: usize,
    pub missing: Vec<f64>,
    pub has_known_features: bool,
}

impl Request {
    pub fn resolve(mut self, rows: &Rows<'_>, columns: &Columns, all_rows: u64) -> Result<Roles> {
        if let (Some(known), []) = (&self.known, &self.base_margins[..]) {
            let find = |name: &String| {
                Ok(SideInput::Column(columns.name(columns.find_alike(name)?).into()))
            };
            self.base_margins = known.base_margin_names.iter().map(find).collect::<Result<_>>()?;
        }
        let find_all = |names: &[String]| {
            names.iter().map(|name| columns.find(name)).collect::<Result<HashSet<_>>>()
        };
        let (categorical, texts) = (find_all(&self.categorical)?, find_all(&self.text)?);
        let ignored = find_all(&self.ignored)?;
        let kind_of = |column| match categorical.contains(&column) || texts.contains(&column) {
            true => columns.readable_as(column, ColumnKind::Text),
            false => columns.kind(column),
        };

        let (mut kinds, mut roles) = (vec![None; columns.len()], vec![""; columns.len()]);
        let mut resolve = |origin, [role, plural]: [&'static str; 2], kind| match origin {
            SideInput::<String>::Column(name) => {
                let column = columns.find(&name)?;
                if kinds[column].is_some() {
                    let earlier = roles[column];
                    return Err(Error::Data(format!(
                        "{name:?} cannot be both {earlier} and {role}"
                    )));
                }
                roles[column] = role;
                kinds[column] = Some(match kind {
                    Some(kind) => columns.readable_as(column, kind)?,
                    None => kind_of(column)?,
                });
                Ok(SideInput::Column(column))
            }
            SideInput::Given(values) if values.len() as u64 == rows.len() => {
                Ok(SideInput::Given(values))
            }
            SideInput::Given(values) => Err(Error::Data(format!(
                "{} has {} rows, but there are {} {plural}",
                rows.name(),
                text::count(rows.len()),
                text::count(values.len() as u64)
            ))),
        };
        let no_target = || Error::Data("a data set needs a target column or labels".into());
        let (number, name) = (Some(ColumnKind::Number), Some(ColumnKind::Text));
        let target = resolve(self.target.ok_or_else(no_target)?, ["the target", "labels"], None)?;
        let more_targets =
            self.more_targets.into_iter().map(|it| resolve(it, ["a target", "labels"], number));
        let more_targets = more_targets.collect::<Result<_>>()?;
        let weights = self.weights.map(|it| resolve(it, ["the weight", "weights"], number));
        let weights = weights.transpose()?;
        let queries = self.queries.map(|it| resolve(it, ["the query", "rows in queries"], name));
        let queries = queries.transpose()?;
        let margins = self.base_margins.into_iter();
        let base_margins = margins.map(|it| resolve(it, ["a base margin", "base margins"], number));
        let base_margins = base_margins.collect::<Result<_>>()?;
        if all_rows == 0 {
            return Err(Error::Data(format!("{} has no rows", rows.name())));
        }

        let has_known_features = self.known.is_some();
        let features = match self.known {
            Some(known) => known.questions(rows, columns)?,
            None => {
                let free = |column: &usize| kinds[*column].is_none() && !ignored.contains(column);
                let ask = |column| {
                    // A feature is found by its name at prediction, so the name must be its own.
                    if !rows.is_matrix() {
                        columns.find(columns.name(column))?;
                    }
                    let question = match kind_of(column)? {
                        ColumnKind::Number => Question::Cuts(None),
                        _ if texts.contains(&column) => Question::Words,
                        _ => Question::Categories(
                            !categorical.contains(&column)
                                && !self.with_levels.iter().any(|it| it == columns.name(column)),
                        ),
                    };
                    Ok((column, question))
                };
                (0..columns.len()).filter(free).map(ask).collect::<Result<Vec<_>>>()?
            }
        };
        if features.is_empty() {
            return Err(Error::Data(format!("{} has no column left to learn from", rows.name())));
        }
        for (column, question) in &features {
            if kinds[*column].is_some() {
                let (name, role) = (columns.name(*column), roles[*column]);
                return Err(Error::Data(format!("{name:?} cannot be both a feature and {role}")));
            }
            kinds[*column] = match question {
                Question::Cuts(_) => number,
                Question::Categories(_) | Question::Words => name,
                Question::Settled(_) => None,
            };
        }
        let Self { bins, subset_categories, mut missing, .. } = self;
        let stated = rows.conventions().missing.into_iter().flatten();
        missing.extend(stated.filter_map(|cell| cell.parse::<f64>().ok()));
        missing.retain(|number| number.is_finite());
        missing.sort_by(f64::total_cmp);
        missing.dedup();
        Ok(Roles {
            kinds,
            features,
            target,
            more_targets,
            weights,
            queries,
            base_margins,
            bins,
            subset_categories,
            missing,
            has_known_features,
        })
    }
}

impl Roles {
    /// Makes sure that all workers are about to ask the same of their rows.
    pub fn check_against(&self, team: &Team, rows: &Rows<'_>, columns: &Columns) -> Result<()> {
        if !team.is_spread() {
            return Ok(());
        }
        let column = |(index, kind)| format!("{} {kind:?}", columns.name(index));
        let kinds: Vec<_> = self.kinds.iter().enumerate().map(column).collect();
        team.agree("the names or types of their columns", &kinds)?;
        let feature = |it: &(usize, Question)| (it.0, matches!(it.1, Question::Words));
        let features: Vec<_> = self.features.iter().map(feature).collect();
        let counts =
            [self.bins, self.subset_categories, self.base_margins.len(), self.more_targets.len()];
        let has_queries = self.queries.is_some();
        let missing = (rows.absent_is_missing(), rows.conventions().missing, &self.missing);
        team.agree("the settings of their data sets", &(features, counts, missing, has_queries))
    }
}

impl Known {
    fn questions(&self, rows: &Rows<'_>, columns: &Columns) -> Result<Vec<(usize, Question)>> {
        let ask = |(column, feature): (usize, &Feature)| match feature.coding() {
            Coding::Cuts(_) if self.add_cuts => {
                Ok((column, Question::Cuts(Some(feature.clone().into()))))
            }
            Coding::Categories(all) if all.len() >= BINS => Err(Error::Data(format!(
                "training cannot go on with subsets of the {} categories of {:?}; 255 are the most",
                text::count(all.len() as u64),
                feature.name()
            ))),
            _ => Ok((column, Question::Settled(feature.clone().into()))),
        };
        let indices = find_features(&self.features, self.target.as_deref(), rows, columns)?;
        indices.into_iter().zip(self.features.iter()).map(ask).collect()
    }
}
