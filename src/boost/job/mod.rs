//! All that a back end needs to know to train.

pub(crate) mod columns;
pub(crate) mod gradient_function;
pub(crate) mod labels;
pub(crate) mod sampling;
pub(crate) mod scores;
pub(crate) mod scouts;
pub(crate) mod statistics;
mod suggestion;
pub(crate) mod survival;
pub(crate) mod table;
pub(crate) mod units;

use std::ops::Range;
use std::sync::Arc;

use crate::arithmetic::flushed;
use crate::boost::collective::team::Team;
use crate::boost::dataset::Dataset;
use crate::boost::encoding::matrix::BinSet;
use crate::boost::loss::metric::EvalMetric;
use crate::boost::loss::objective::{Link, Objective, Task};
use crate::boost::loss::quantize::SplitLimits;
use crate::boost::model::Model;
use crate::boost::model::derived::Signals;
use crate::boost::model::format::Contents;
use crate::boost::model::settings::Settings;
use crate::boost::model::tree::outputs_of_round;
use crate::data::single;
use crate::device::tiles::{narrow, saturate};
use crate::{Error, Result, random};
use columns::{ColumnSampler, ColumnShape, Constraints};
use gradient_function::GradientFunction;
use sampling::RowSampler;
use scouts::Scouts;
use statistics::Evidence;
use table::Table;

/// The index of the training rows in [`Job::tables`].
pub(crate) const TRAINING: usize = 0;

/// What a job is made from.
pub(crate) struct Inputs<'a, 'r> {
    pub settings: &'r Settings,
    pub gradients: &'r Option<GradientFunction>,
    pub data: &'a Dataset,
    pub validation: Vec<&'a Dataset>,
    /// The metrics of the validation sets.
    pub metrics: &'r [EvalMetric],
    pub start: Option<&'r Model>,
    /// In place of the data set's own.
    pub classes: Option<&'r [String]>,
}

pub(crate) struct Job<'a> {
    pub settings: Settings,
    pub gradients: Option<GradientFunction>,
    pub outputs: u32,
    pub base_margins: Vec<f32>,
    /// For each output, what its gradients count for in a sketch.
    pub gradient_scales: Vec<f64>,
    /// Whether the splits of a tree with vector leaves come from each output's histograms, and not from a sketch.
    pub searches_each_output: bool,
    /// The training rows, then the validation sets.
    pub tables: Vec<Table<'a>>,
    pub columns: ColumnSampler,
    /// If the rows are spread over workers.
    pub scouts: Option<Scouts>,
    pub limits: SplitLimits,
    /// The fewest rows in a leaf, if they have to be counted; or 0.
    pub min_rows: u32,
    /// The most nodes in a tree of the model that it starts from.
    pub largest_start_tree: u64,
    pub squeeze: Option<Squeeze>,
}

/// Lets a small table take a path of a large one on a GPU, whatever the budget. Each is the
/// bytes that it gets beyond the least.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Squeeze {
    /// All is streamed through staging.
    Least = 0,
    /// It is streamed by subtrees, from pinned memory if the GPU has that.
    Subtrees = 60_000,
    /// It has room for every extra, and takes them all.
    Extras = 1 << 23,
}

/// Which tree is being grown, and from what.
#[derive(Clone, Default)]
pub(crate) struct TreePlan {
    /// The outputs that it adds to: classes, or just 0.
    pub outputs: Range<u32>,
    /// For rounding gradients, and the root's path.
    pub random_key: u32,
    pub rows: RowSampler,
    pub columns: Arc<[ColumnShape]>,
    /// The trees of the following outputs that grow in the same steps.
    pub others: Vec<TreePlan>,
}

impl TreePlan {
    /// Itself, and then the others.
    pub fn batch(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.others)
    }

    /// The same tree, with the gradients of one of its outputs.
    pub fn of_output(&self, output: u32) -> Self {
        Self { outputs: output..output + 1, ..self.clone() }
    }

    /// `None` for a tree of several, which is grown on a sketch of their gradients.
    pub fn only_output(&self) -> Option<u32> {
        (self.outputs.len() == 1).then_some(self.outputs.start)
    }
}

impl<'a> Job<'a> {
    /// The job, and the model before its first round.
    pub fn new(inputs: &Inputs<'a, '_>) -> Result<(Self, Model)> {
        let &Inputs { settings, gradients, data, start, .. } = inputs;
        let objective = settings.objective;
        let constraints = Constraints::new(settings, &data.features)?;
        let mut model = Contents::new(settings.clone(), data.features.clone());
        model.target.clone_from(&data.sides.target_name);
        model.more_targets.clone_from(&data.sides.more_target_names);
        model.base_margin_columns.clone_from(&data.sides.base_margin_names);
        model.classes = match start.map(Model::classes).or(inputs.classes) {
            Some(classes) => classes.into(),
            None => labels::find_classes(objective, data)?,
        };
        model.absent_is_missing = data.sides.absent_is_missing;
        model.sparse.clone_from(&data.sides.sparse);
        model.conventions.clone_from(&data.sides.conventions);
        model.classes_are_text = match start {
            Some(start) => start.classes_are_text(),
            None => data.sides.labels_are_text && labels::look_like_values(&model.classes),
        };
        model.origin = match start {
            Some(start) => start.0.origin,
            None => units::origin(objective, data)?,
        };
        if let Some(start) = start {
            start.check_continuable(&model.base_margin_columns)?;
            let [own, given] = [&start.0.settings, settings].map(Settings::describe_objective);
            Error::require(
                own == given,
                "the objective",
                format_args!("the model's, {own}"),
                &given,
            )?;
            (model.trees, model.settings.rounds) =
                (start.trees_over(&data.features)?, start.rounds());
            model.dropouts.clone_from(&start.0.dropouts);
        }
        let outputs = match objective.definition().task {
            Task::Classes => model.classes.len(),
            Task::Number => settings.quantiles.len().max(data.targets()),
            Task::TwoClasses | Task::Ranking | Task::Survival => 1,
        };
        model.settings.vector_leaves = has_vector_leaves(inputs, outputs)?.then_some(true);
        let settings =
            &Settings { vector_leaves: model.settings.vector_leaves, ..settings.clone() };

        let mut table = Table::new(data, &model, objective.is_ranking())?;
        if gradients.is_some() {
            table.require_single("a gradient function")?;
        }
        table.weigh_classes(settings, &model.classes)?;
        let (labels, weights, classes) = (&table.labels[..], table.weights(), model.classes.len());
        model.base_margins = match start {
            Some(start) => start.base_margins().into(),
            None if data.sides.has_base_margins() => vec![0.0; outputs],
            None if let Some(score) = settings.base_score => {
                vec![units::margin_of(score, objective.link(), model.origin); outputs]
            }
            None if objective.has_classes() => {
                labels::best_constants(&data.share, objective, labels, weights, classes)?
            }
            None => {
                let constant = |output: usize| {
                    let labels = table.labels_at(output.min(table.label_columns() - 1));
                    labels::best_constants(
                        &data.share,
                        settings.objective_of(output),
                        labels,
                        weights,
                        0,
                    )
                };
                (0..outputs).map(constant).collect::<Result<Vec<_>>>()?.concat()
            }
        };
        let may_interact = |pair: [usize; 2]| {
            settings.interactions.is_empty() || constraints.shared_sets(&pair) != BinSet::default()
        };
        let ordered = statistics::derive(
            &Evidence {
                data,
                labels,
                more_labels: &table.more_labels,
                weights,
                classes,
                queries: table.queries,
            },
            settings,
            may_interact,
        )?;
        let fresh: Vec<_> = ordered.iter().map(|it| it.derived.clone()).collect();
        // Statistics of other rows, or in another order, serve the earlier trees alone. Some of these
        // rows may be in them, and new trees would learn their labels.
        let retired = start.map_or(&[][..], |it| it.signals().derived);
        let retired = retired.strip_suffix(&fresh[..]).unwrap_or(retired);
        table.add_signals(retired, &ordered)?;
        model.derived = [retired, &fresh].concat();
        let retired = data.features.len()..data.features.len() + retired.len();

        let signals = Signals { features: &model.features, derived: &model.derived };
        let columns = ColumnSampler::new(settings, &constraints, signals, &table, retired)?;
        let shares_leaves = settings.vector_leaves == Some(true) && table.label_columns() > 1;
        let sharers = if objective.has_classes() || shares_leaves { outputs } else { 1 };
        let limits = units::limits(settings, &table, sharers)?;
        let gradient_scales = units::gradient_scales(objective, &table, outputs)?;
        let mut tables = vec![table];
        for valid in &inputs.validation {
            tables.push(validation_table(valid, inputs, &model)?);
        }
        let mut counts = tables.iter().map(|it| it.data.sides.base_margins.len());
        if let Some(given) = counts.find(|&it| it != 0 && it != outputs) {
            return Err(Error::Data(format!(
                "there are {given} base margins in a row, for {outputs} outputs"
            )));
        }
        let mut job = Self {
            settings: settings.clone(),
            gradients: gradients.clone(),
            outputs: narrow("classes", outputs)?,
            base_margins: model.base_margins.clone(),
            gradient_scales,
            searches_each_output: false,
            scouts: Scouts::of(&tables[TRAINING])?,
            tables,
            columns,
            limits,
            min_rows: 0,
            squeeze: None,
            largest_start_tree: model
                .trees
                .iter()
                .map(|it| it.left.len() as u64)
                .max()
                .unwrap_or(0),
        };
        job.settle_limits()?;
        job.searches_each_output = job.can_search_each_output();
        Ok((job, Model(model)))
    }

    fn settle_limits(&mut self) -> Result<()> {
        let (settings, table) = (&self.settings, self.training());
        let has_weights = self.team().any(table.weights().is_some() && table.data.rows() > 0)?;
        // A search for a quantile's splits knows nothing of its leaf values.
        if self.takes_quantiles() {
            self.limits.max_step = 0.0;
        }
        let has_unit_hessians = settings.objective.definition().has_unit_hessians
            && self.gradients.is_none()
            && !has_weights
            && settings.vector_leaves.is_none()
            && !settings.sample_by_gradient
            && settings.bagging_temperature == 0.0;
        match settings.min_rows {
            0 | 1 => {}
            rows if has_unit_hessians => {
                self.limits.min_child_weight = self.limits.min_child_weight.max(rows as f32);
            }
            rows => self.min_rows = rows,
        }
        Ok(())
    }

    /// A sketch serves classes and quantiles well, but targets need not have anything in common.
    fn can_search_each_output(&self) -> bool {
        const MOST_OUTPUTS: u32 = 16;
        /// In the histograms of a level, which the host holds.
        const MOST_BINS: u64 = 1 << 24;
        let (settings, table) = (&self.settings, self.training());
        let leaves = settings.leaves.map_or(u64::MAX, u64::from).min(table.data.share.all_rows);
        let width = leaves.min(1 << (settings.max_depth() - 1).min(32));
        let bins = self.columns.all().iter().map(|it| it.bins() as u64).sum::<u64>();
        settings.vector_leaves == Some(true)
            && table.label_columns() > 1
            && (2..=MOST_OUTPUTS).contains(&self.outputs)
            && self.gradients.is_none()
            && !settings.sample_by_gradient
            && width.saturating_mul(bins * u64::from(self.outputs)) <= MOST_BINS
    }

    /// Whether the host chooses each test, for several histograms at once.
    pub fn searches_jointly(&self) -> bool {
        self.settings.symmetric || self.searches_each_output
    }

    pub fn team(&self) -> &'a Team {
        self.training().data.team()
    }

    /// Histograms go between workers node by node, column by column and bin by bin. A bin has so
    /// many values: a gradient, a hessian, and its rows if those are counted.
    pub fn values_per_bin(&self) -> usize {
        2 + usize::from(self.min_rows > 0)
    }

    pub fn training(&self) -> &Table<'a> {
        &self.tables[TRAINING]
    }

    /// Whether a leaf is a quantile of its residuals.
    pub fn takes_quantiles(&self) -> bool {
        self.settings.objective.definition().leaf_quantile.is_some() && self.gradients.is_none()
    }

    /// That quantile, for this tree.
    pub fn quantile_of(&self, tree: &TreePlan) -> Option<f32> {
        self.objective_of(tree.only_output()?)
            .definition()
            .leaf_quantile
            .filter(|_| self.takes_quantiles())
    }

    pub fn objective_of(&self, output: u32) -> Objective {
        self.settings.objective_of(output as usize)
    }

    /// The outputs that one row's loss is taken over together.
    pub fn joint_outputs(&self) -> u32 {
        if self.settings.objective.link() == Link::Softmax { self.outputs } else { 1 }
    }

    /// The outputs that a metric is tallied for one by one, each with the metric that it is for that output.
    pub fn terms_of(&self, metric: EvalMetric) -> impl Iterator<Item = (u32, EvalMetric)> + Send {
        (0..self.outputs / self.joint_outputs()).map(move |output| match metric {
            EvalMetric::Pinballs => (output, self.objective_of(output).metric()),
            _ => (output, metric),
        })
    }

    /// Whether an earlier step leaves the tree's derivatives where its gradients go.
    pub fn has_given_derivatives(&self, tree: &TreePlan) -> bool {
        self.gradients.is_some()
            || [Task::Ranking, Task::Survival].contains(&self.settings.objective.definition().task)
            || tree.only_output().is_none()
    }

    /// For each output, the factors on its gradient and its hessian in a tree's sketch (Iosipoi and Vakhrushev, 2022).
    /// Those on the gradients are random with a variance of 1, so a split's expected gain is the sum of the outputs'.
    pub fn sketch(&self, tree: &TreePlan) -> Vec<[f32; 2]> {
        let factors = |(scale, output): (&f64, u64)| {
            let bits = random::for_row(random::key(tree.random_key.into(), 3), output);
            let factor = 3_f64.sqrt() * scale * (f64::from(bits) / 2_f64.powi(31) - 1.0);
            [flushed(single(factor)), 1.0 / self.outputs as f32]
        };
        self.gradient_scales.iter().zip(0..).map(factors).collect()
    }

    /// Whether a node's value may differ from minus its gradient over its hessian and L2.
    pub fn clips_values(&self) -> bool {
        self.limits.l1 > 0.0 || self.limits.max_step > 0.0 || !self.settings.monotone.is_empty()
    }

    /// Whether every column of a sparse table needs histograms, for other workers or for a joint search.
    pub fn needs_histograms(&self) -> bool {
        self.team().is_spread() || self.searches_jointly()
    }

    /// Whether any row can be left out of a tree.
    pub fn leaves_rows_out(&self) -> bool {
        self.settings.subsample < 1.0 || self.training().weights().is_some()
    }

    /// Whether a round has several trees that differ only in their gradients and random keys, and need nothing of the host.
    pub fn has_like_trees(&self) -> bool {
        let settings = &self.settings;
        self.outputs > 1
            && settings.vector_leaves.is_none()
            && settings.leaves.is_none()
            && settings.monotone.is_empty()
            && !(settings.sample_by_gradient || self.columns.is_sampled() || self.takes_quantiles())
            && !self.needs_histograms()
            && self.gradients.is_none()
    }

    /// In batches of up to `at_once`, which is 1 unless it [has like trees](Self::has_like_trees).
    pub fn trees_of_round(&self, round: u32, at_once: usize) -> impl Iterator<Item = TreePlan> {
        let narrowed = |output: usize| saturate(output as u64);
        let mut trees = outputs_of_round(self.outputs as usize, &self.settings)
            .map(move |it| self.tree_plan(round, narrowed(it.start)..narrowed(it.end)));
        std::iter::from_fn(move || {
            let first = trees.next()?;
            Some(TreePlan { others: trees.by_ref().take(at_once - 1).collect(), ..first })
        })
    }

    fn tree_plan(&self, round: u32, outputs: Range<u32>) -> TreePlan {
        let key =
            random::key(self.settings.seed, u64::from(round) << 32 | u64::from(outputs.start));
        TreePlan {
            outputs,
            random_key: key,
            rows: RowSampler::new(&self.settings, random::key(key.into(), 1)),
            columns: self.columns.for_tree(random::key(key.into(), 2)),
            others: Vec::new(),
        }
    }
}

/// By default several numbers share their trees, where that is possible, and classes do not.
fn has_vector_leaves(inputs: &Inputs<'_, '_>, outputs: usize) -> Result<bool> {
    let &Inputs { settings, gradients, start, .. } = inputs;
    if let Some(start) = start {
        let expected = format_args!("the model's, {}", start.outputs());
        Error::require(start.outputs() == outputs, "the number of outputs", expected, outputs)?;
    }
    let is_possible = gradients.is_none() && settings.monotone.is_empty();
    let earlier = start.map(|it| it.trees_per_round() < outputs);
    let by_default = earlier.unwrap_or(is_possible && !settings.objective.has_classes());
    match outputs > 1 && settings.vector_leaves.unwrap_or(by_default) {
        true if !is_possible => Err(Error::Data(
            "trees with vector leaves take neither a gradient function nor a monotone feature"
                .into(),
        )),
        chosen if earlier.is_some_and(|it| it != chosen) => Err(Error::Data(
            "further rounds must have vector leaves if the model's have, and only then".into(),
        )),
        chosen => Ok(chosen),
    }
}

fn validation_table<'a>(
    data: &'a Dataset,
    inputs: &Inputs<'_, '_>,
    model: &Contents,
) -> Result<Table<'a>> {
    let problem = if data.features != model.features {
        "has other features than the training set; build it with `like`"
    } else if data.targets() != inputs.data.targets() {
        "must have as many targets as the training set"
    } else if data.sides.has_base_margins() != inputs.data.sides.has_base_margins() {
        "must have base margins if the training set has them, and only then"
    } else {
        let ranks = inputs.metrics.iter().any(|metric| metric.needs_queries());
        let table = Table::new(data, model, ranks);
        let mut table =
            table.map_err(|error| Error::Data(format!("in a validation set, {error}")))?;
        if inputs.metrics.contains(&EvalMetric::Gamma) {
            labels::require(
                data,
                &table.labels,
                |label| label > 0.0,
                "above 0",
                "the gamma deviance",
            )?;
        }
        inputs.metrics.iter().try_for_each(|&metric| scores::check(metric, &table))?;
        table.ranks_both_classes = inputs.metrics.contains(&EvalMetric::PrAuc);
        let is_ranked = table.ranks_both_classes || inputs.metrics.contains(&EvalMetric::Auc);
        if is_ranked && model.base_margins.len() == 1 {
            table.class_rows = scores::class_rows(&table);
        }
        return table.add_signals(&model.derived, &[]).map(|()| table);
    };
    Err(Error::Data(format!("a validation set {problem}")))
}
