//! Collects finished rounds, tells the callbacks, and decides when training ends.

use std::sync::Arc;

use ndarray::{ArrayView1, ArrayView2};

use super::Recipe;
#[cfg(not(target_arch = "wasm32"))]
use super::checkpoint::Checkpoint;
use super::outcome::{Curve, Ending, Fitted, Round, Score};
use super::stopping::Stopping;
use crate::boost::collective::team::Team;
use crate::boost::dataset::Dataset;
use crate::boost::loss::metric::EvalMetric;
use crate::boost::model::Model;
use crate::boost::model::tree::Tree;
use crate::progress::Monitor;
use crate::{Error, Result};

type MetricFunction<'a> = Arc<
    dyn Fn(ArrayView2<'_, f32>, ArrayView1<'_, f32>, Option<ArrayView1<'_, f32>>) -> f64
        + Send
        + Sync
        + 'a,
>;

#[derive(Clone)]
pub(super) enum Measure<'a> {
    BuiltIn(EvalMetric),
    Custom { name: String, is_maximized: bool, function: MetricFunction<'a> },
}

impl Measure<'_> {
    pub fn built_in(&self) -> Option<EvalMetric> {
        if let Self::BuiltIn(metric) = self { Some(*metric) } else { None }
    }

    pub fn curve(&self, set: &str) -> Curve {
        let (metric, is_maximized) = match self {
            Self::BuiltIn(metric) => (metric.to_string(), metric.is_maximized()),
            Self::Custom { name, is_maximized, .. } => (name.clone(), *is_maximized),
        };
        Curve { set: set.into(), metric, is_maximized, values: Vec::new() }
    }
}

pub(super) struct Scoreboard<'r, 'a> {
    pub recipe: &'r mut Recipe<'a>,
    pub model: Model,
    pub monitor: &'r mut Monitor,
    /// The model's rounds before this run, and after it at most.
    first_round: u32,
    pub last_round: u32,
    /// Empty if nobody wants even the training loss.
    curves: Vec<Curve>,
    stopping: Stopping,
    was_stopped: bool,
    #[cfg(not(target_arch = "wasm32"))]
    checkpoint: Option<Checkpoint>,
}

impl<'r, 'a> Scoreboard<'r, 'a> {
    pub fn new(
        recipe: &'r mut Recipe<'a>,
        validation: &[(String, &Dataset)],
        model: Model,
        [first_round, last_round]: [u32; 2],
        stopping: Stopping,
        monitor: &'r mut Monitor,
    ) -> Self {
        let is_wanted = recipe.with_curves || monitor.is_watched();
        let curves = if is_wanted { recipe.curves(validation) } else { Vec::new() };
        Self {
            recipe,
            model,
            monitor,
            first_round,
            last_round,
            curves,
            stopping,
            was_stopped: false,
            #[cfg(not(target_arch = "wasm32"))]
            checkpoint: None,
        }
    }

    #[cfg(not(target_arch = "wasm32"))]
    pub fn save_to(&mut self, checkpoint: Option<Checkpoint>) {
        self.checkpoint = checkpoint;
    }

    /// Takes the scores of the rounds that the model already has, as far as this run would have gone.
    pub fn restore(&mut self, values: Vec<Vec<f64>>) -> Result<()> {
        let saved = self.model.rounds().min(self.last_round);
        let mut rounds = self.first_round;
        while rounds < saved && !self.stopping.is_out_of_patience() {
            let index = (rounds - self.first_round) as usize;
            self.record(values.iter().map(|curve| curve[index]));
            rounds += 1;
        }
        if rounds < self.model.rounds() {
            self.model.keep_rounds(rounds);
            // The file holds more than this run would write to it.
            #[cfg(not(target_arch = "wasm32"))]
            self.save_to(None);
        }
        self.monitor.advance((rounds - self.first_round).into(), self.loss())
    }

    pub fn wants_loss(&self) -> bool {
        !self.curves.is_empty()
    }

    fn loss(&self) -> Option<f64> {
        self.curves.first()?.values.last().copied()
    }

    fn record(&mut self, scores: impl IntoIterator<Item = f64>) {
        self.curves.iter_mut().zip(scores).for_each(|(curve, score)| curve.values.push(score));
        self.stopping.advance(&self.curves);
    }

    pub fn ending(&self) -> Option<Ending> {
        if self.was_stopped {
            Some(Ending::Callback)
        } else if self.stopping.is_out_of_patience() {
            Some(Ending::EarlyStopping)
        } else {
            (self.model.rounds() == self.last_round).then_some(Ending::Complete)
        }
    }

    /// `scores` has one for each curve.
    pub fn add_round(&mut self, trees: Vec<Tree>, scores: Vec<f64>, team: &Team) -> Result<()> {
        let fingerprint = team.fingerprint(&trees);
        self.model.0.trees.extend(trees);
        self.model.0.settings.rounds += 1;
        self.record(scores);
        let is_stopped = self.recipe.tell(self.model.rounds(), &self.curves, &self.stopping);
        let mut sums = [is_stopped.into(), fingerprint];
        team.sum(&mut sums)?;
        if sums[1] != fingerprint * team.count() as u64 {
            let round = self.model.rounds();
            self.model.keep_rounds(round - 1);
            self.curves.iter_mut().for_each(|curve| _ = curve.values.pop());
            return Err(Error::Data(format!(
                "the workers grew different trees in round {round}; check each one's device"
            )));
        }
        self.was_stopped = sums[0] > 0;
        #[cfg(not(target_arch = "wasm32"))]
        if let Some(checkpoint) = self.checkpoint.as_mut().filter(|it| it.is_due()) {
            checkpoint.write(&self.model, &self.curves)?;
        }
        self.monitor.advance(1, self.loss())
    }

    pub fn finish(mut self, outcome: Result<()>) -> Result<Fitted> {
        let has_rounds = self.model.rounds() > self.first_round;
        // The rounds so far are sound whatever went wrong later.
        #[cfg(not(target_arch = "wasm32"))]
        if let Some(checkpoint) = self.checkpoint.as_mut().filter(|_| has_rounds) {
            let written = checkpoint.write(&self.model, &self.curves);
            if matches!(outcome, Ok(()) | Err(Error::Cancelled)) {
                written?;
            }
        }
        let ending = match outcome {
            Ok(()) => self.ending().unwrap_or(Ending::Complete),
            Err(Error::Cancelled) if has_rounds => Ending::Cancelled,
            Err(error) => return Err(error),
        };
        if let Some(rounds) = self.stopping.best_rounds() {
            self.model
                .keep_rounds(self.first_round + crate::device::tiles::narrow("rounds", rounds)?);
        }
        let deciding_curve = self.stopping.deciding_curve();
        Ok(Fitted { model: self.model, curves: self.curves, ending, deciding_curve, choice: None })
    }
}

impl Recipe<'_> {
    /// With no values yet.
    pub(super) fn curves(&self, validation: &[(String, &Dataset)]) -> Vec<Curve> {
        let loss = Measure::BuiltIn(self.booster.settings.objective.metric()).curve("train");
        let scores =
            validation.iter().flat_map(|set| self.measures.iter().map(|it| it.curve(&set.0)));
        [loss].into_iter().chain(scores).collect()
    }

    /// For the validation set at the index `set`, if there is one.
    pub(super) fn stopping(&self, set: Option<usize>) -> Stopping {
        let end = set.map(|set| 1 + (set + 1) * self.measures.len());
        let count = self.deciding_metrics.min(self.measures.len());
        Stopping::new(self.patience, end.map_or(0..0, |end| end - count..end))
    }

    /// Tells the callback the last value of each curve, and returns whether it ends training.
    pub(super) fn tell(&mut self, number: u32, curves: &[Curve], stopping: &Stopping) -> bool {
        let Some(callback) = &mut self.on_round else { return false };
        let scores = curves.iter().filter_map(|it| {
            Some(Score { set: &it.set, metric: &it.metric, value: *it.values.last()? })
        });
        let (scores, deciding_score) = (&Vec::from_iter(scores), stopping.deciding_curve());
        callback(&Round { number, scores, deciding_score }).is_break()
    }
}
