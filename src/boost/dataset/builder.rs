//! The settings of a [`Dataset`].

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use ndarray::{ArrayView1, ArrayView2};

use super::roles::{Known, Request};
use super::survey::Survey;
use super::targets::SideInput;
use super::{Dataset, binning};
use crate::boost::collective::Workers;
use crate::boost::collective::share::Share;
use crate::boost::encoding::matrix::BINS;
use crate::boost::model::Model;
use crate::boost::model::xgboost::codes::with_levels;
use crate::data::Scalar;
use crate::device::tiles::host_index;
use crate::host_memory::{self, SpillBudget};
use crate::progress::{Callback, Monitor};
use crate::threads::Threads;
use crate::{Error, Progress, Result, Rows, Stage};

/// The most bins of a numeric feature. Every 254 take a byte in each row.
const MAX_BINS: usize = 1 << 14;

/// The settings of a [`Dataset`]. See there for an example.
///
/// Every column without another role is a feature. Columns of strings are categorical, unless they hold running text.
#[must_use]
pub struct DatasetBuilder<'a> {
    rows: Rows<'a>,
    request: Request,
    classes: Option<Vec<String>>,
    labels_are_text: bool,
    levels: Vec<(String, Vec<String>)>,
    host_memory: Option<u64>,
    /// That of the training set, if this is to validate it.
    training_budget: Option<SpillBudget>,
    threads: Option<usize>,
    progress: Option<Callback>,
    across: Option<Across>,
}

/// The workers, and the numbers of this one's rows.
type Across = (Arc<dyn Workers>, Vec<Range<u64>>);

fn widened<T: Scalar>(values: ArrayView1<'_, T>) -> SideInput<String> {
    let mut wide = host_memory::room_for(values.len());
    values.for_each(|value| wide.push(value.widen()));
    SideInput::Given(wide)
}

impl<'a> DatasetBuilder<'a> {
    pub(super) fn new(rows: Rows<'a>) -> Self {
        let request = Request { bins: BINS, subset_categories: 64, ..Request::default() };
        let (classes, labels_are_text, levels, host_memory, threads, progress, across) =
            Default::default();
        Self {
            rows,
            request,
            classes,
            labels_are_text,
            levels,
            host_memory,
            training_budget: None,
            threads,
            progress,
            across,
        }
    }

    /// The column to predict. Name it as categorical too, to keep the spelling of numeric classes.
    pub fn target(mut self, column: impl Into<String>) -> Self {
        self.request.target = Some(SideInput::Column(column.into()));
        self
    }

    /// The values to predict, one for each row, in place of a target column.
    pub fn labels<T: Scalar>(mut self, labels: ArrayView1<'_, T>) -> Self {
        self.request.target = Some(widened(labels));
        self
    }

    /// Several columns of numbers to predict together; or for survival, a time and what completes it.
    pub fn targets(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let mut all = columns.into_iter().map(|name| SideInput::Column(name.into()));
        (self.request.target, self.request.more_targets) = (all.next(), all.collect());
        self
    }

    /// The same as a matrix, with a column for each target.
    pub fn label_matrix<T: Scalar>(mut self, labels: ArrayView2<'_, T>) -> Self {
        let mut all = labels.columns().into_iter().map(widened);
        (self.request.target, self.request.more_targets) = (all.next(), all.collect());
        self
    }

    /// Names the classes, in the order that a model is to have them. The labels are then their
    /// indices, counted from 0, and a class need not occur.
    pub fn classes(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.classes = Some(names.into_iter().map(Into::into).collect());
        self
    }

    /// Says that the [classes](Self::classes) are strings, even if they look like numbers. A target
    /// column of Arrow's strings says so by itself.
    pub fn classes_are_text(mut self, are_text: bool) -> Self {
        self.labels_are_text = are_text;
        self
    }

    /// The column with each row's weight. A row of weight 0 has no effect on the model.
    pub fn weight_column(mut self, column: impl Into<String>) -> Self {
        self.request.weights = Some(SideInput::Column(column.into()));
        self
    }

    /// Each row's weight, in place of a weight column.
    pub fn weights<T: Scalar>(mut self, weights: ArrayView1<'_, T>) -> Self {
        self.request.weights = Some(widened(weights));
        self
    }

    /// The column that names each row's query, for ranking. A query's rows must be neighbours.
    pub fn query_column(mut self, column: impl Into<String>) -> Self {
        self.request.queries = Some(SideInput::Column(column.into()));
        self
    }

    /// The number of rows in each query, in order, in place of a query column.
    pub fn query_sizes(mut self, sizes: impl IntoIterator<Item = usize>) -> Self {
        let queries = (0_u64..).zip(sizes);
        let rows = queries.flat_map(|(query, size)| std::iter::repeat_n(query as f64, size));
        // One more than there can be is enough for the error.
        let most = host_index(self.rows.len()).saturating_add(1);
        self.request.queries = Some(SideInput::Given(rows.take(most).collect()));
        self
    }

    /// Columns with the margin that each row starts from, in place of the best constant: one, or
    /// one for each class. The model then reads them at prediction too.
    pub fn base_margin_columns(
        mut self,
        columns: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.request.base_margins =
            columns.into_iter().map(|name| SideInput::Column(name.into())).collect();
        self
    }

    /// The margins that the rows start from, in place of such columns. At prediction, give them to
    /// [`Model::predict_from`].
    pub fn base_margins<T: Scalar>(mut self, margins: ArrayView2<'_, T>) -> Self {
        self.request.base_margins = margins.columns().into_iter().map(widened).collect();
        self
    }

    /// Columns whose numbers are names, not quantities.
    pub fn categorical(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.request.categorical.extend(columns.into_iter().map(Into::into));
        self
    }

    /// A categorical column's categories in the order of their codes, as a data frame lists them. A
    /// model that is exported to XGBoost then has the same codes. Training does not depend on them.
    pub fn category_codes(
        mut self,
        column: impl Into<String>,
        categories: impl IntoIterator<Item = impl Into<String>>,
    ) -> Self {
        self.levels.push((column.into(), categories.into_iter().map(Into::into).collect()));
        self
    }

    /// A number that stands for a missing value in the features, such as -999. The model reads it
    /// so too.
    pub fn missing(mut self, number: f64) -> Self {
        self.request.missing.push(number);
        self
    }

    /// Columns of running text, which count by their words.
    pub fn text(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.request.text.extend(columns.into_iter().map(Into::into));
        self
    }

    /// Columns to leave out.
    pub fn ignore(mut self, columns: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.request.ignored.extend(columns.into_iter().map(Into::into));
        self
    }

    /// The most bins for a numeric feature, from 2 to 16,384, counting the one for missing values
    /// where it has any. The default is 256.
    pub fn bins(mut self, bins: usize) -> Self {
        self.request.bins = bins;
        self
    }

    /// A feature with up to this many categories, at most 255, is split into subsets of them. One
    /// with more is split by ordered target statistics. The default is 64.
    pub fn subset_categories(mut self, categories: usize) -> Self {
        self.request.subset_categories = categories;
        self
    }

    /// Takes the features, with their cuts and categories, from `training`, so that the result can
    /// validate it; and any columns of base margins. Other columns are passed over.
    pub fn like(mut self, training: &Dataset) -> Self {
        self.request.known = Some(Known {
            features: training.features.clone(),
            add_cuts: false,
            base_margin_names: training.sides.base_margin_names.clone(),
            target: training.sides.target_name.clone(),
            absent_is_missing: training.sides.absent_is_missing,
        });
        self.training_budget = Some(training.spill_budget.clone());
        self
    }

    /// Takes the same from `model`, so that training can continue from it.
    pub fn continuing(mut self, model: &Model) -> Self {
        // An imported model has only the cuts that its trees use.
        let (features, add_cuts) = (model.shared_features(), model.is_imported());
        self.request.known = Some(Known {
            features,
            add_cuts,
            base_margin_names: model.base_margin_columns().into(),
            target: model.target().map(Into::into),
            absent_is_missing: model.absent_is_missing(),
        });
        self
    }

    /// Makes the rows one worker's part of a larger table. `numbers` are those that they have in
    /// the whole table, in ascending ranges; between them the workers must have each row once.
    /// A worker may have none, and then gives an empty table with the same columns. No query may
    /// reach past the end of a range.
    ///
    /// Errors count rows from this worker's first.
    pub fn across(
        mut self,
        workers: Arc<dyn Workers>,
        numbers: impl IntoIterator<Item = Range<u64>>,
    ) -> Self {
        self.across = Some((workers, numbers.into_iter().collect()));
        self
    }

    /// The host memory for what grows with the rows, here and in training: bins, labels, categories,
    /// words and the rows' state. Past it, they go to files in the system's temporary folder, which
    /// have no names and so are gone however the program ends.
    ///
    /// A set that is [`like`](Self::like) another shares that one's limit, unless it has a different one.
    pub fn host_memory(mut self, bytes: u64) -> Self {
        self.host_memory = Some(bytes);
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
    pub fn build(self) -> Result<Dataset> {
        let Self { rows, mut request, progress, .. } = self;
        let Request { bins, subset_categories: subset, .. } = request;
        let expected = format!("from 2 to {MAX_BINS}");
        Error::require((2..=MAX_BINS).contains(&bins), "bins", expected, bins)?;
        Error::require(subset < BINS, "the categories for subsets", "at most 255", subset)?;
        let is_fresh = request.known.is_none();
        let rows =
            rows.with_absent(request.known.as_ref().is_some_and(|it| it.absent_is_missing))?;
        let columns = rows.columns();
        let share = match self.across {
            Some((workers, numbers)) => Share::new(workers, &numbers, rows.len())?,
            None => Share::whole(host_index(rows.len())),
        };
        request.with_levels = self.levels.iter().map(|it| it.0.clone()).collect();
        let roles = request.resolve(&rows, &columns, share.all_rows)?;
        roles.check_against(&share.team, &rows, &columns)?;
        // A worker that waits for others must not hold a thread that they may need.
        let own_threads = share.team.is_spread().then(rayon::current_num_threads);
        let monitor = |stage| Monitor::start(progress.as_ref(), stage, rows.len());
        Threads::new(self.threads.or(own_threads))?.run(|| {
            let surveying = &mut monitor(Stage::Surveying)?;
            let is_shared =
                |it: &SpillBudget| self.host_memory.is_none() || self.host_memory == it.limit();
            let spill_budget = self
                .training_budget
                .filter(is_shared)
                .unwrap_or_else(|| SpillBudget::new(self.host_memory));
            let survey = Survey::take(&rows, &columns, roles, share, &spill_budget, surveying)?;
            let mut data =
                binning::bin(&rows, &columns, survey, spill_budget, || monitor(Stage::Binning))?;
            data.team().agree("the types of their columns", &data.features)?;
            if is_fresh && !self.levels.is_empty() && !data.team().is_spread() {
                data.features = with_levels(&data.features, self.levels);
            }
            data.sides.labels_are_text |= self.labels_are_text;
            if let Some(classes) = self.classes {
                data.team().agree("their classes", &classes)?;
                data.sides.target = data.sides.target.named(&rows, classes, &data.spill_budget)?;
            }
            if data.share.is_empty() {
                data.pad()?;
            }
            Ok(data)
        })
    }
}

impl std::fmt::Debug for DatasetBuilder<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("DatasetBuilder")
            .field("rows", &self.rows)
            .field("bins", &self.request.bins)
            .finish_non_exhaustive()
    }
}
