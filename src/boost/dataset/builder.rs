//! The settings of a [`Dataset`], and the roles that they give a table's columns.

use std::ops::ControlFlow;
use std::sync::Arc;

use ndarray::ArrayView1;
use num_traits::AsPrimitive;

use super::survey::{Roles, Survey};
use super::targets::Origin;
use super::{BINS, Dataset, binning};
use crate::data::{ColumnKind, Columns};
use crate::device::threads::Threads;
use crate::progress::{Callback, Monitor};
use crate::{Error, Progress, Result, Rows, Stage, text};

/// The settings of a [`Dataset`]. See there for an example.
///
/// Every column without another role is a feature. Text columns are categorical.
#[must_use]
pub struct DatasetBuilder<'a> {
    rows: Rows<'a>,
    target: Option<Origin<String>>,
    weights: Option<Origin<String>>,
    categorical: Vec<String>,
    ignored: Vec<String>,
    bins: usize,
    threads: Option<usize>,
    progress: Option<Callback>,
}

fn widened<T: AsPrimitive<f64>>(values: ArrayView1<'_, T>) -> Option<Origin<String>> {
    Some(Origin::Given(values.iter().map(|value| value.as_()).collect()))
}

impl<'a> DatasetBuilder<'a> {
    pub(super) fn new(rows: Rows<'a>) -> Self {
        Self {
            rows,
            target: None,
            weights: None,
            categorical: Vec::new(),
            ignored: Vec::new(),
            bins: BINS,
            threads: None,
            progress: None,
        }
    }

    /// The column to predict. Name it as categorical too, to keep the spelling of numeric classes.
    pub fn target(mut self, column: impl Into<String>) -> Self {
        self.target = Some(Origin::Column(column.into()));
        self
    }

    /// The values to predict, one for each row, in place of a target column.
    pub fn labels<T: AsPrimitive<f64>>(mut self, labels: ArrayView1<'_, T>) -> Self {
        self.target = widened(labels);
        self
    }

    /// The column with each row's weight. A row of weight 0 has no effect on the model.
    pub fn weight_column(mut self, column: impl Into<String>) -> Self {
        self.weights = Some(Origin::Column(column.into()));
        self
    }

    /// Each row's weight, in place of a weight column.
    pub fn weights<T: AsPrimitive<f64>>(mut self, weights: ArrayView1<'_, T>) -> Self {
        self.weights = widened(weights);
        self
    }

    /// Columns whose numbers are names, not quantities.
    pub fn categorical(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.categorical.extend(columns.into_iter().map(Into::into));
        self
    }

    /// Columns to leave out.
    pub fn ignore(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.ignored.extend(columns.into_iter().map(Into::into));
        self
    }

    /// The most bins for a numeric feature, from 2 to 256, counting the one for missing values
    /// where it has any. The default is 256.
    pub fn bins(mut self, bins: usize) -> Self {
        self.bins = bins;
        self
    }

    /// The threads to bin with. The default is all cores.
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = Some(threads);
        self
    }

    /// Hears how far the reading has come. If it breaks, the build ends with [`Error::Cancelled`].
    pub fn with_progress(
        mut self,
        callback: impl Fn(&Progress) -> ControlFlow<()> + Send + Sync + 'static,
    ) -> Self {
        self.progress = Some(Arc::new(callback));
        self
    }

    /// Reads the rows twice: once for labels, categories and cut points, and once to bin them.
    /// Weights take one more reading.
    pub fn build(mut self) -> Result<Dataset> {
        Error::require(
            (2..=BINS).contains(&self.bins),
            "bins",
            format_args!("from 2 to {BINS}"),
            self.bins,
        )?;
        let columns = self.rows.columns();
        let roles = self.roles(&columns)?;
        let monitor = |stage| Monitor::start(self.progress.as_ref(), stage, self.rows.len());
        Threads::new(self.threads)?.run(|| {
            let survey = Survey::take(
                &self.rows,
                &columns,
                roles,
                self.bins,
                &mut monitor(Stage::Surveying)?,
            )?;
            binning::bin(&self.rows, &columns, survey, || monitor(Stage::Binning))
        })
    }

    fn roles(&mut self, columns: &Columns) -> Result<Roles> {
        let (table, rows) = (self.rows.name(), self.rows.len());
        let find_all = |names: &[String]| {
            names.iter().map(|name| columns.find(name)).collect::<Result<Vec<_>>>()
        };
        let (categorical, mut left_out) = (find_all(&self.categorical)?, find_all(&self.ignored)?);
        let kind = |column| match categorical.contains(&column) {
            true => columns.readable_as(column, ColumnKind::Text),
            false => columns.kind(column),
        };
        let mut resolve = |origin: Origin<String>, what: &str| match origin {
            Origin::Column(name) => {
                columns.find(&name).inspect(|&column| left_out.push(column)).map(Origin::Column)
            }
            Origin::Given(values) if values.len() as u64 == rows => Ok(Origin::Given(values)),
            Origin::Given(values) => Err(Error::Data(format!(
                "{table} has {} rows, but there are {} {what}",
                text::count(rows),
                text::count(values.len() as u64)
            ))),
        };
        let no_target = || Error::Data("a data set needs a target column or labels".into());
        let target = resolve(self.target.take().ok_or_else(no_target)?, "labels")?;
        let weights = self.weights.take().map(|origin| resolve(origin, "weights")).transpose()?;
        if rows == 0 {
            return Err(Error::Data(format!("{table} has no rows")));
        }

        let mut kinds = vec![None; columns.len()];
        let features: Vec<_> =
            (0..columns.len()).filter(|column| !left_out.contains(column)).collect();
        if features.is_empty() {
            return Err(Error::Data(format!("{table} has no column left to learn from")));
        }
        for &column in &features {
            // A feature is found by its name at prediction, so the name must be its own.
            columns.find(columns.name(column))?;
            kinds[column] = Some(kind(column)?);
        }
        if let Origin::Column(column) = target {
            kinds[column] = Some(kind(column)?);
        }
        if let Some(Origin::Column(column)) = weights {
            if kinds[column].is_some() {
                return Err(Error::Data(format!(
                    "{:?} cannot be both the target and the weight",
                    columns.name(column)
                )));
            }
            kinds[column] = Some(columns.readable_as(column, ColumnKind::Number)?);
        }
        Ok(Roles { kinds, features, target, weights })
    }
}

impl std::fmt::Debug for DatasetBuilder<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("DatasetBuilder")
            .field("rows", &self.rows)
            .field("bins", &self.bins)
            .finish_non_exhaustive()
    }
}
