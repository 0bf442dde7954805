//! The training loop.
//!
//! A GPU works some rounds ahead of the host. A round's trees come back, go out again over the
//! validation sets, and its scores come back; rounds grown past a stop are dropped.

use std::collections::VecDeque;

use ndarray::{Array2, ArrayView1, ArrayViewMut1, Axis};

use super::scoreboard::{Measure, Scoreboard};
use crate::boost::gpu::GpuBackend;
use crate::boost::grow::backend::{Backend, Later};
use crate::boost::grow::{self, Growing, convert};
use crate::boost::job::gradient_function::{GradientFunction, Gradients};
use crate::boost::job::{Job, TRAINING};
use crate::boost::loss::auc::auc;
use crate::boost::loss::metric::EvalMetric;
use crate::boost::model::tree::{OutputTree, Tree, by_output};
use crate::boost::native::NativeBackend;
use crate::device::Boxed;
use crate::device::tiles::narrow;
use crate::progress::Monitor;
use crate::{Device, Error, Result, text};

/// Bounds the loops of an invocation that walks a row through trees.
const TREES_AT_ONCE: u32 = 256;

enum Scoring {
    Known(f64),
    Tally { table: usize, metric: EvalMetric, tally: Later<u64> },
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
        match device.gpu() {
            _ if board.ending().is_some() => Ok(()),
            Some(gpu) => drive(GpuBackend::new(gpu, job).await?, job, device, board).await,
            None => drive(NativeBackend::new(device, job)?, job, device, board).await,
        }
    })
}

async fn drive(
    backend: impl Backend,
    job: &Job<'_>,
    device: &Device,
    board: &mut Scoreboard<'_, '_>,
) -> Result<()> {
    let mut driver =
        Driver { backend, job, device, growing: VecDeque::new(), scoring: VecDeque::new() };
    for table in 0..job.tables.len() {
        driver.add_trees(table, board.model.trees(), board.monitor).await?;
    }
    for round in board.model.rounds()..board.last_round {
        driver.grow_round(round, board.wants_loss(), board.monitor).await?;
        // Workers must meet in one order, so none runs ahead.
        driver.collect(board, round + 1 == board.last_round || job.team().is_spread()).await?;
        if board.ending().is_some() {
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

    async fn grow_round(
        &mut self,
        round: u32,
        with_loss: bool,
        monitor: &mut Monitor,
    ) -> Result<()> {
        let (job, mut given, mut trees) = (self.job, Vec::new(), Vec::new());
        if let Some(function) = &job.gradients {
            given = call(function, self.margins(TRAINING).await?, job)?;
        }
        for plan in job.trees_of_round(round) {
            let given = given.get(plan.only_output() as usize).map(Vec::as_slice);
            self.backend.prepare_derivatives(given).await?;
            trees.push(grow::tree(&mut self.backend, job, plan, monitor).await?);
        }
        self.backend.normalize(TRAINING).await?;
        let mut scores = Vec::new();
        if with_loss {
            scores.push(
                self.score(TRAINING, &Measure::BuiltIn(job.settings.objective.metric())).await?,
            );
        }
        self.growing.push_back((trees, scores));
        self.backend.submit().await
    }

    /// Moves on the rounds that have arrived, or all if `wait` is set, until training ends.
    async fn collect(&mut self, board: &mut Scoreboard<'_, '_>, wait: bool) -> Result<()> {
        while let Some((growing, mut scores)) = self.growing.pop_front_if(|(trees, _)| {
            wait || trees.iter().all(|it| self.backend.has_arrived(&it.nodes))
        }) {
            let mut trees = Vec::new();
            for tree in growing {
                trees.push(tree.take(&mut self.backend, self.job).await?);
            }
            for table in TRAINING + 1..self.job.tables.len() {
                self.add_trees(table, &trees, board.monitor).await?;
                for measure in board.recipe.measures.clone() {
                    scores.push(self.score(table, &measure).await?);
                }
            }
            self.scoring.push_back((trees, scores));
        }
        while board.ending().is_none() {
            let has_arrived = |score: &Scoring| match score {
                Scoring::Known(_) => true,
                Scoring::Tally { tally, .. } => wait || self.backend.has_arrived(tally),
            };
            let Some((trees, scores)) =
                self.scoring.pop_front_if(|it| it.1.iter().all(has_arrived))
            else {
                break;
            };
            let mut values = Vec::new();
            for score in scores {
                values.push(match score {
                    Scoring::Known(value) => value,
                    Scoring::Tally { table, metric, tally } => {
                        let total_weight = self.job.tables[table].total_weight(metric);
                        let mut tally = self.backend.take(tally).await?;
                        self.job.team().sum(&mut tally)?;
                        metric.mean(&tally, total_weight)
                    }
                });
            }
            board.add_round(trees, values, self.job.team())?;
        }
        Ok(())
    }

    /// A metric that is a sum over rows or queries is taken on the device. The others need all margins.
    async fn score(&mut self, table: usize, measure: &Measure<'_>) -> Result<Scoring> {
        if let Some(metric) = measure.built_in().filter(|it| it.is_a_sum()) {
            return Ok(Scoring::Tally {
                table,
                metric,
                tally: self.backend.measure(table, metric).await?,
            });
        }
        let Measure::Custom { function, .. } = measure else {
            return self.auc(table).await.map(Scoring::Known);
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

    async fn auc(&mut self, table: usize) -> Result<f64> {
        let (rows, threads) = (&self.job.tables[table], self.device.threads());
        let (team, budget) = (self.job.team(), rows.spill_budget());
        let mut margins = threads.run(|| budget.scratch("margins", rows.labels.len()))?;
        let column = ArrayViewMut1::from(&mut margins[..]).insert_axis(Axis(1));
        self.backend.read_margins(table, column).await?;
        threads.run(|| {
            let totals = rows.class_totals(2)?;
            auc((team, budget), &margins, (&rows.labels, rows.weights()), [totals[0], totals[1]])
        })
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
