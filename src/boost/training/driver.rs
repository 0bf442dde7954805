//! The training loop.
//!
//! A GPU works some rounds ahead of the host. A round's trees come back, go out again over the
//! validation sets, and its scores come back; rounds grown past a stop are dropped.

use std::collections::VecDeque;

use ndarray::{Array2, ArrayView1, ArrayViewMut2};

use super::scoreboard::{Measure, Scoreboard};
use crate::boost::gpu::GpuBackend;
use crate::boost::grow::backend::{Backend, Later};
use crate::boost::grow::{self, Growing, convert};
use crate::boost::job::gradient_function::{GradientFunction, Gradients};
use crate::boost::job::{Job, TRAINING, scores, survival};
use crate::boost::loss::auc;
use crate::boost::loss::metric::EvalMetric;
use crate::boost::loss::objective::Task;
use crate::boost::model::Model;
use crate::boost::model::tree::{OutputTree, Tree, by_output};
use crate::boost::native::NativeBackend;
use crate::device::Boxed;
use crate::device::tiles::narrow;
use crate::host_memory::Store;
use crate::progress::Monitor;
use crate::{Device, Error, Result, text};

/// Bounds the loops of an invocation that walks a row through trees.
const TREES_AT_ONCE: u32 = 256;

enum Scoring {
    Known(f64),
    Tally { table: usize, metric: EvalMetric, tally: Later<u64> },
    Pairs { table: usize, by_precision: bool, count: Later<u64> },
}

struct Driver<'j, B> {
    backend: B,
    job: &'j Job<'j>,
    device: &'j Device,
    growing: VecDeque<(Vec<Growing>, Vec<Scoring>)>,
    scoring: VecDeque<(Vec<Tree>, Vec<Scoring>)>,
}

/// Trains on the device's back end until the scoreboard says that training ends.
pub(super) fn train<'a>(
    job: &'a Job<'_>,
    device: &'a Device,
    board: &'a mut Scoreboard<'_, '_>,
) -> Boxed<'a, Result<()>> {
    Box::pin(async move {
        #[cfg(not(target_arch = "wasm32"))]
        let device = &start_on_host(job, device, board)?;
        match device.gpu() {
            _ if board.ending().is_some() => Ok(()),
            Some(gpu) => drive(GpuBackend::new(gpu, job).await?, job, device, board, None).await,
            None => drive(NativeBackend::new(device, job)?, job, device, board, None).await,
        }
    })
}

/// On a lazy device, trains on the CPU while that is sooner. Returns the device for the rest.
#[cfg(not(target_arch = "wasm32"))]
fn start_on_host(job: &Job<'_>, device: &Device, board: &mut Scoreboard<'_, '_>) -> Result<Device> {
    let (host, rounds) = (device.without_deferral(), board.last_round - board.model.rounds());
    if !device.may_move() || board.ending().is_some() {
        return Ok(host);
    }
    let mut handover = super::handover::Handover::new(device, job, rounds, board.recipe.patience);
    if let Some(gpu) = handover.gpu() {
        return Ok(gpu);
    } else if job.team().is_spread() {
        // Workers agree on their plans once, at the start.
        return Ok(device.opened());
    }
    host.run_part(async {
        let is_due = &mut |left| handover.is_due(left);
        drive(NativeBackend::new(&host, job)?, job, &host, board, Some(is_due)).await
    })?;
    if board.ending().is_none() {
        return Ok(handover.gpu().unwrap_or(host));
    }
    handover.end();
    Ok(host)
}

/// `is_due` hears how many rounds are left after each, and can leave those to another back end.
async fn drive(
    backend: impl Backend,
    job: &Job<'_>,
    device: &Device,
    board: &mut Scoreboard<'_, '_>,
    mut is_due: Option<&mut (dyn FnMut(u32) -> bool + Send)>,
) -> Result<()> {
    let mut driver =
        Driver { backend, job, device, growing: VecDeque::new(), scoring: VecDeque::new() };
    for table in 0..job.tables.len() {
        driver.add_trees(table, board.model.trees(), board.monitor).await?;
    }
    for round in board.model.rounds()..board.last_round {
        if job.settings.drops_rounds() {
            driver.round_with_dropout(board).await?;
        } else {
            let trees = driver.grow_round(round, board.monitor).await?;
            let scores = driver.score_training(board).await?;
            driver.growing.push_back((trees, scores));
            driver.backend.submit().await?;
            // Workers must meet in one order, so none runs ahead.
            driver.collect(board, round + 1 == board.last_round || job.team().is_spread()).await?;
        }
        let left = board.last_round - board.model.rounds();
        if board.ending().is_some() || is_due.as_mut().is_some_and(|it| it(left)) {
            break;
        }
    }
    driver.backend.close().await
}

impl<B: Backend> Driver<'_, B> {
    /// Adds whole rounds to a table's margins.
    async fn add_trees(
        &mut self,
        table: usize,
        trees: &[Tree],
        monitor: &mut Monitor,
    ) -> Result<()> {
        let (mut nodes, mut count) = (Vec::new(), 0);
        let trees: Vec<_> = by_output(trees, self.job.outputs as usize).collect();
        for (index, OutputTree { output, tree, .. }) in trees.iter().enumerate() {
            convert::to_nodes(
                tree,
                narrow("classes", *output)?,
                &self.job.tables[table].columns,
                &mut nodes,
            )?;
            count += 1;
            let fits = |next: &OutputTree<'_>| {
                nodes.len() + next.tree.left.len() <= self.backend.node_capacity()
            };
            if count == TREES_AT_ONCE || !trees.get(index + 1).is_some_and(fits) {
                self.backend.add_trees(table, &nodes, std::mem::take(&mut count)).await?;
                nodes.clear();
                monitor.heartbeat()?;
            }
        }
        self.backend.normalize(table).await
    }

    async fn grow_round(&mut self, round: u32, monitor: &mut Monitor) -> Result<Vec<Growing>> {
        let (job, mut given, mut trees) = (self.job, Vec::<Store<_>>::new(), Vec::new());
        if let Some(function) = &job.gradients {
            given.extend(
                call(function, self.margins(TRAINING).await?, job)?.into_iter().map(Store::from),
            );
        } else if job.settings.objective.definition().task == Task::Survival {
            let margins = self.margins_by_output(TRAINING).await?;
            let derive = || survival::derivatives(job.settings.objective, job.training(), &margins);
            given.push(self.device.threads().run(derive)?);
        }
        for plan in job.trees_of_round(round, self.backend.trees_at_once()) {
            let given = given.get(plan.outputs.start as usize).map(|it| &it[..]);
            self.backend.prepare_derivatives(given).await?;
            trees.push(grow::tree(&mut self.backend, job, plan, monitor).await?);
        }
        self.backend.normalize(TRAINING).await.map(|()| trees)
    }

    /// The training loss, if it has a curve.
    async fn score_training(&mut self, board: &mut Scoreboard<'_, '_>) -> Result<Vec<Scoring>> {
        let loss = Measure::BuiltIn(self.job.settings.objective.metric());
        Ok(match board.wants_loss() {
            false => Vec::new(),
            true if board.recipe.is_trial => vec![Scoring::Known(f64::NAN)],
            true => vec![self.score(TRAINING, &loss).await?],
        })
    }

    /// Adds `trees` to each validation set, and appends its scores.
    async fn validate(
        &mut self,
        trees: &[Tree],
        board: &mut Scoreboard<'_, '_>,
        scores: &mut Vec<Scoring>,
    ) -> Result<()> {
        for table in TRAINING + 1..self.job.tables.len() {
            self.add_trees(table, trees, board.monitor).await?;
            for measure in board.recipe.measures.clone() {
                scores.push(self.score(table, &measure).await?);
            }
        }
        Ok(())
    }

    /// Margins are summed anew from the trees, so that they depend on the model alone, as a checkpoint needs.
    async fn round_with_dropout(&mut self, board: &mut Scoreboard<'_, '_>) -> Result<()> {
        let (mut model, dropout) = (board.model.clone(), board.model.next_dropout());
        let (dropped, own_factor) = (dropout.dropped.clone(), dropout.own_factor());
        let trees_of = |model: &Model, are_dropped: bool| {
            let rounds = model.trees().chunks(model.trees_per_round()).zip(0..);
            Vec::from_iter(
                rounds
                    .filter(|it| dropped.binary_search(&it.1).is_ok() == are_dropped)
                    .flat_map(|it| it.0)
                    .cloned(),
            )
        };
        for table in 0..self.job.tables.len() {
            self.backend.start_margins(table).await?;
        }
        self.add_trees(TRAINING, &trees_of(&model, false), board.monitor).await?;
        let mut trees = Vec::new();
        for tree in self.grow_round(model.rounds(), board.monitor).await? {
            trees.extend(tree.take(&mut self.backend, self.job).await?);
        }
        model.apply_dropout(dropout);
        if board.wants_loss() {
            let mut excess = trees.clone();
            excess.iter_mut().for_each(|tree| tree.scale(own_factor - 1.0));
            self.add_trees(TRAINING, &[trees_of(&model, true), excess].concat(), board.monitor)
                .await?;
        }
        trees.iter_mut().for_each(|tree| tree.scale(own_factor));
        let mut scores = self.score_training(board).await?;
        self.validate(&[model.trees(), &trees].concat(), board, &mut scores).await?;
        let values = self.values_of(scores).await?;
        board.model = model;
        board.add_round(trees, values, self.job.team())
    }

    async fn values_of(&mut self, scores: Vec<Scoring>) -> Result<Vec<f64>> {
        let mut values = Vec::new();
        for score in scores {
            values.push(match score {
                Scoring::Known(value) => value,
                Scoring::Pairs { table, by_precision, count } => {
                    let rows = self.job.tables[table].class_rows.expect("its pairs were counted");
                    let sums = self.backend.take(count).await?;
                    match by_precision {
                        true => auc::of_precisions([sums[0], sums[1]], rows[1]),
                        false => auc::of_pairs(sums[0], rows),
                    }
                }
                Scoring::Tally { table, metric, tally } => {
                    let terms = self.job.terms_of(metric).count() as f64;
                    let mut tally = self.backend.take(tally).await?;
                    self.job.team().sum(&mut tally)?;
                    metric.mean(&tally, terms * self.job.tables[table].total_weight(metric))
                }
            });
        }
        Ok(values)
    }

    /// Moves on the rounds that have arrived, or all if `wait` is set, until training ends.
    async fn collect(&mut self, board: &mut Scoreboard<'_, '_>, wait: bool) -> Result<()> {
        while let Some((growing, mut scores)) = self
            .growing
            .pop_front_if(|(trees, _)| wait || trees.iter().all(|it| it.has_arrived(&self.backend)))
        {
            let mut trees = Vec::new();
            for tree in growing {
                trees.extend(tree.take(&mut self.backend, self.job).await?);
            }
            self.validate(&trees, board, &mut scores).await?;
            self.scoring.push_back((trees, scores));
        }
        while board.ending().is_none() {
            let has_arrived = |score: &Scoring| match score {
                Scoring::Known(_) => true,
                Scoring::Tally { tally: it, .. } | Scoring::Pairs { count: it, .. } => {
                    wait || self.backend.has_arrived(it)
                }
            };
            let Some((trees, scores)) =
                self.scoring.pop_front_if(|it| it.1.iter().all(has_arrived))
            else {
                break;
            };
            let values = self.values_of(scores).await?;
            board.add_round(trees, values, self.job.team())?;
        }
        Ok(())
    }

    /// A metric that is a sum over rows or queries is taken on the device, and so can the AUC be. The others need all margins.
    async fn score(&mut self, table: usize, measure: &Measure<'_>) -> Result<Scoring> {
        if let Some(metric) = measure.built_in().filter(|it| it.is_a_sum()) {
            return Ok(Scoring::Tally {
                table,
                metric,
                tally: self.backend.measure(table, metric).await?,
            });
        }
        let by_precision = measure.built_in() == Some(EvalMetric::PrAuc);
        if (by_precision || measure.built_in() == Some(EvalMetric::Auc))
            && let Some(count) = self.backend.count_pairs(table, by_precision).await?
        {
            return Ok(Scoring::Pairs { table, by_precision, count });
        }
        let function = match measure {
            Measure::Custom { function, .. } => function,
            &Measure::BuiltIn(metric) => {
                let (margins, job) = (self.margins_by_output(table).await?, self.job);
                let score =
                    || scores::score(metric, job.settings.objective, &job.tables[table], &margins);
                return self.device.threads().run(score).map(Scoring::Known);
            }
        };
        let (mut margins, rows) = (self.margins(table).await?, &self.job.tables[table]);
        let (outputs, link) = (margins.ncols(), self.job.settings.objective.link());
        let values = margins.as_slice_mut().expect("a new array is contiguous");
        values.chunks_mut(outputs).for_each(|row| link.apply(row));
        rows.require_single("a custom metric")?;
        let (labels, weights) = (rows.for_caller(&mut margins), rows.weights_for_caller());
        let weights = weights.as_deref().map(ArrayView1::from);
        Ok(Scoring::Known(function(margins.view(), ArrayView1::from(&*labels), weights)))
    }

    /// All rows of output 0, then all of output 1, and so on.
    async fn margins_by_output(&mut self, table: usize) -> Result<Store<f32>> {
        let (rows, outputs) = (&self.job.tables[table], self.job.outputs as usize);
        let scratch = || rows.spill_budget().scratch("margins", outputs * rows.labels.len());
        let mut margins = self.device.threads().run(scratch)?;
        let all = ArrayViewMut2::from_shape((outputs, rows.labels.len()), &mut margins);
        self.backend.read_margins(table, all.expect("it fits").reversed_axes()).await?;
        Ok(margins)
    }

    /// For a function of the caller.
    async fn margins(&mut self, table: usize) -> Result<Array2<f32>> {
        let mut all =
            Array2::zeros((self.job.tables[table].labels.len(), self.job.outputs as usize));
        self.backend.read_margins(table, all.view_mut()).await.map(|()| all)
    }
}

/// For each output, the gradients and hessians of the caller's function.
pub(super) fn call(
    function: &GradientFunction,
    mut margins: Array2<f32>,
    job: &Job<'_>,
) -> Result<Vec<Vec<[f32; 2]>>> {
    let [mut gradients, mut hessians] = [(); 2].map(|()| Array2::zeros(margins.dim()));
    let labels = job.training().for_caller(&mut margins);
    function(Gradients {
        margins: margins.view(),
        labels: ArrayView1::from(&*labels),
        gradients: gradients.view_mut(),
        hessians: hessians.view_mut(),
    });
    let pair = |row: usize, output| match [&gradients, &hessians].map(|all| all[[row, output]]) {
        _ if job.training().weight(row) == 0.0 => Ok([0.0; 2]),
        [gradient, hessian @ 0.0..=f32::MAX] if gradient.is_finite() => Ok([gradient, hessian]),
        [gradient, hessian] => Err(Error::Data(format!(
            "the gradient function gave row {} the gradient {gradient} and the hessian {hessian}; \
             both must be finite, and the hessian not negative",
            text::count(row as u64)
        ))),
    };
    (0..margins.ncols())
        .map(|output| (0..margins.nrows()).map(|row| pair(row, output)).collect())
        .collect()
}
