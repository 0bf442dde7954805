//! A table binned for training.

mod binning;
pub(crate) mod builder;
mod column_entries;
mod findings;
pub(crate) mod label_scale;
mod rare;
pub(crate) mod roles;
mod sparse_binning;
mod survey;
mod targets;
mod weights;

use std::fmt;
use std::sync::Arc;

use ndarray::ArrayView1;

use crate::boost::collective::share::{Share, weight_of};
use crate::boost::collective::team::Team;
use crate::boost::encoding::feature::Feature;
use crate::boost::encoding::matrix::{BinMatrix, ByteColumn};
use crate::boost::encoding::nominal::Nominal;
use crate::boost::encoding::sparse;
use crate::boost::encoding::stored::StoredBins;
use crate::data::{Conventions, Scalar};
use crate::device::tiles::host_index;
use crate::host_memory::{SpillBudget, Store};
use crate::{Device, Error, Result, Rows};
use builder::DatasetBuilder;
use label_scale::LabelScale;

/// Training rows, at about a byte for each value, with their labels and weights.
///
/// It is built once, on the host, and can be trained on many times, on any device and with any
/// objective. The raw table is read in batches and not kept.
///
/// ```
/// use std::sync::Arc;
///
/// use tilewise::Dataset;
/// use tilewise::arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray};
///
/// let batch = RecordBatch::try_from_iter([
///     ("city", Arc::new(StringArray::from(vec!["Oslo", "Lima", "Oslo"])) as ArrayRef),
///     ("area", Arc::new(Float64Array::from(vec![Some(70.0), None, Some(95.0)]))),
///     ("price", Arc::new(Float64Array::from(vec![410.0, 120.0, 560.0]))),
/// ])?;
/// let data = Dataset::builder(&batch).target("price").bins(64).build()?;
/// assert_eq!(data.features()[0].categories().unwrap(), ["Oslo", "Lima"]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Dataset {
    rows: usize,
    pub(crate) features: Arc<[Feature]>,
    /// Of the features that trees test directly, in their order.
    pub(crate) columns: Vec<ByteColumn>,
    pub(crate) bins: StoredBins,
    /// For each feature; absent for those in `bins`.
    pub(crate) nominals: Vec<Arc<Nominal>>,
    pub(crate) sides: Sides,
    pub(crate) spill_budget: SpillBudget,
    pub(crate) share: Share,
}

/// What a data set has for each row beside its features.
pub(crate) struct Sides {
    pub target: Target,
    pub target_name: Option<String>,
    /// The targets after the first, which may hold any number, and their names if they were columns.
    pub more_targets: Vec<Store<f64>>,
    pub more_target_names: Vec<String>,
    /// Whether the labels came as strings, and so are names even where they look like numbers.
    pub labels_are_text: bool,
    pub label_scale: LabelScale,
    /// In multiples of `weight_unit`.
    pub weights: Option<Store<f32>>,
    pub weight_unit: f64,
    /// For each output, if there are any.
    pub base_margins: Vec<Store<f64>>,
    pub base_margin_names: Vec<String>,
    /// Where each query starts, and where the last ends.
    pub queries: Option<Vec<usize>>,
    pub absent_is_missing: bool,
    /// If the table was sparse and an absent entry 0: the features that had missing values too.
    pub sparse: Option<Vec<usize>>,
    pub conventions: Conventions,
}

/// The labels as they were given. What stands in rows of weight 0 is arbitrary.
pub(crate) enum Target {
    Numbers(Store<f64>),
    Texts {
        codes: Store<u32>,
        texts: Vec<String>,
        /// Whether the caller has listed them in the order of the classes.
        is_ordered: bool,
    },
}

impl Dataset {
    /// Bins a matrix, where NaN is missing.
    pub fn from_arrays<'a, Y: Scalar>(
        x: impl Into<Rows<'a>>,
        y: ArrayView1<'_, Y>,
    ) -> Result<Self> {
        Self::builder(x).labels(y).build()
    }

    /// Chooses the target, the weights, the features and the bins of any [`Rows`].
    pub fn builder<'a>(rows: impl Into<Rows<'a>>) -> DatasetBuilder<'a> {
        DatasetBuilder::new(rows.into())
    }

    /// The number of rows. Of a table that is spread over workers, those that this one has.
    pub fn rows(&self) -> u64 {
        if self.share.is_empty() { 0 } else { self.rows as u64 }
    }

    /// The number of its targets.
    pub fn targets(&self) -> usize {
        1 + self.sides.more_targets.len()
    }

    /// The features, in the table's order.
    pub fn features(&self) -> &[Feature] {
        &self.features
    }

    /// How its file was read. A validation file should be read with `ReadOptions::like`.
    pub fn conventions(&self) -> &Conventions {
        &self.sides.conventions
    }

    /// Whether its sparse table took an absent entry for missing.
    pub fn absent_is_missing(&self) -> bool {
        self.sides.absent_is_missing
    }

    /// The bytes that lie in temporary files, of it and of the sets that share its limit;
    /// see [`DatasetBuilder::host_memory`].
    pub fn spilled_bytes(&self) -> u64 {
        self.spill_budget.spilled()
    }

    /// Where training on `device` runs. If that was opened as `auto`, a sparse table of mostly rare
    /// columns goes to the CPU if it is spread over workers, or has more than 2^24 rows. A GPU would
    /// then keep 4 KiB for each column and node. The model is the same.
    pub fn device_for_training(&self, device: &Device) -> Device {
        let needs_histograms = self.team().is_spread() || self.rows() > sparse::TILE_ROWS;
        match &self.bins {
            StoredBins::Sparse(bins) if needs_histograms && bins.has_fewer_entries_than_cells() => {
                device.cpu_if_allowed()
            }
            _ => device.clone(),
        }
    }

    /// A copy of the given rows, in that order, with the same features. It can validate a model of
    /// the other rows. Rows of one query stay one query while they are neighbours.
    pub fn select(&self, rows: &[u64]) -> Result<Self> {
        self.team().refuse("a selection of rows")?;
        if let Some(row) = rows.iter().find(|&&row| row >= self.rows()) {
            return Err(Error::Data(format!("there is no row {row} among {}", self.rows)));
        }
        let rows: Vec<_> = rows.iter().map(|&row| host_index(row)).collect();
        if rows.iter().all(|&row| self.weight(row) == 0.0) {
            return Err(Error::Data("a selection needs a row whose weight is not 0".into()));
        }
        self.copy_rows(&rows, Share::whole(rows.len()))
    }

    /// A copy of some ascending rows. Among workers, all of theirs together make the new table.
    pub(crate) fn part(&self, rows: &[usize]) -> Result<Self> {
        let share = self.share.part(rows)?;
        let mut part = self.copy_rows(if rows.is_empty() { &[0] } else { rows }, share)?;
        if rows.is_empty() {
            part.sides.weights = Some(vec![0.0].into());
        }
        Ok(part)
    }

    fn copy_rows(&self, rows: &[usize], share: Share) -> Result<Self> {
        let budget = &self.spill_budget;
        let nominals = self.nominals.iter().map(|it| it.select(rows, budget).map(Arc::new));
        Ok(Self {
            rows: rows.len(),
            features: self.features.clone(),
            columns: self.columns.clone(),
            bins: self.bins.select(self.rows, rows, budget)?,
            nominals: nominals.collect::<Result<_>>()?,
            sides: self.sides.select(rows, budget)?,
            spill_budget: self.spill_budget.clone(),
            share,
        })
    }

    /// Gives a data set of no rows one of weight 0.
    fn pad(&mut self) -> Result<()> {
        let bins = BinMatrix::zeroed(1, self.columns.len(), &self.spill_budget)?;
        (self.rows, self.bins) = (1, StoredBins::Dense(bins));
        for (nominal, feature) in self.nominals.iter_mut().zip(&*self.features) {
            *nominal = Nominal::zeroed(feature, 1, &self.spill_budget)?.into();
        }
        let Sides { target, more_targets, weights, base_margins, queries, .. } = &mut self.sides;
        match target {
            Target::Numbers(numbers) => *numbers = vec![0.0].into(),
            Target::Texts { codes, .. } => *codes = vec![0].into(),
        }
        *weights = Some(vec![0.0].into());
        queries.iter_mut().for_each(|starts| starts.push(1));
        base_margins.fill_with(|| vec![0.0].into());
        more_targets.fill_with(|| vec![0.0].into());
        Ok(())
    }

    pub(crate) fn team(&self) -> &Team {
        &self.share.team
    }

    /// Where each query starts in the whole table, and where the last ends.
    #[cfg(not(target_arch = "wasm32"))]
    pub(crate) fn all_queries(&self) -> Result<Option<Vec<u64>>> {
        let Some(starts) = &self.sides.queries else { return Ok(None) };
        let own = starts.iter().filter(|&&row| (row as u64) < self.rows());
        let own = Vec::from_iter(own.map(|&row| self.share.number(row)));
        let mut all = self.team().gather(&own)?.concat();
        all.push(self.share.all_rows);
        all.sort_unstable();
        Ok(Some(all))
    }

    pub(crate) fn len(&self) -> usize {
        self.rows
    }

    /// Also for a categorical feature that lies in the bins.
    pub(crate) fn nominal(&self, feature: usize) -> Result<Arc<Nominal>> {
        if !self.columns.iter().any(|it| it.signal == feature && it.categorical) {
            return Ok(self.nominals[feature].clone());
        }
        let indices = self.spill_budget.filled("categories", self.rows, self.category_of(feature));
        Ok(Nominal::Categories(indices?).into())
    }

    /// Gives any row's index among a categorical feature's categories.
    pub(crate) fn category_of(&self, feature: usize) -> impl Fn(usize) -> u32 + Sync {
        let column = self.columns.iter().position(|it| it.signal == feature && it.categorical);
        let bins = column.map(|it| self.bins.matrix().view().strided(it, 0..self.rows));
        move |row| {
            bins.map_or_else(
                || self.nominals[feature].categories()[row],
                |(bytes, stride)| bytes[row * stride].into(),
            )
        }
    }

    pub(crate) fn describe_target(&self) -> String {
        describe("the target", self.sides.target_name.as_deref())
    }

    /// For a target after the first.
    pub(crate) fn describe_target_at(&self, index: usize) -> String {
        let name = self.sides.more_target_names.get(index - 1);
        name.map_or_else(|| format!("target {}", index + 1), |it| describe("the target", Some(it)))
    }

    pub(crate) fn weight(&self, row: usize) -> f32 {
        weight_of(self.sides.weights.as_deref(), row)
    }
}

impl Sides {
    pub fn has_base_margins(&self) -> bool {
        !self.base_margins.is_empty()
    }

    fn select(&self, rows: &[usize], budget: &SpillBudget) -> Result<Self> {
        let margins = self.base_margins.iter().map(|it| budget.select("base margins", it, rows));
        let queries = self.queries.as_ref().map(|starts| {
            let query = |index: usize| starts.partition_point(|&start| start <= rows[index]);
            let starts = (0..rows.len()).filter(|&at| at == 0 || query(at) != query(at - 1));
            starts.chain([rows.len()]).collect()
        });
        Ok(Self {
            target: match &self.target {
                Target::Numbers(numbers) => {
                    Target::Numbers(budget.select("labels", numbers, rows)?)
                }
                &Target::Texts { ref codes, ref texts, is_ordered } => Target::Texts {
                    codes: budget.select("labels", codes, rows)?,
                    texts: texts.clone(),
                    is_ordered,
                },
            },
            target_name: self.target_name.clone(),
            more_targets: (self.more_targets.iter().map(|it| budget.select("labels", it, rows)))
                .collect::<Result<_>>()?,
            more_target_names: self.more_target_names.clone(),
            labels_are_text: self.labels_are_text,
            label_scale: self.label_scale,
            weight_unit: self.weight_unit,
            sparse: self.sparse.clone(),
            weights: self
                .weights
                .as_deref()
                .map(|it| budget.select("weights", it, rows))
                .transpose()?,
            base_margins: margins.collect::<Result<_>>()?,
            base_margin_names: self.base_margin_names.clone(),
            queries,
            absent_is_missing: self.absent_is_missing,
            conventions: self.conventions.clone(),
        })
    }
}

/// A role in a message, with its column if it has one.
fn describe(role: &str, column: Option<&str>) -> String {
    column.map_or_else(|| role.into(), |name| format!("{role} {name:?}"))
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Dataset({} rows, {} features)", self.rows(), self.features.len())
    }
}
