//! Chooses the rounds, the rate and the regularisation of a run that was given no rounds.
//!
//! A few shapes of tree are tried at a high rate on rows that are held out. The best one's rounds times that rate tell
//! how far boosting should go, and the run goes that far in smaller steps, on all rows.

use num_traits::AsPrimitive;

use super::Recipe;
use super::booster::Booster;
use super::outcome::Choice;
use super::trials::{self, Fold};
use crate::boost::dataset::Dataset;
use crate::boost::encoding::stored::StoredBins;
use crate::boost::loss::objective::Task;
use crate::boost::model::settings::Settings;
use crate::data::single;
use crate::{Device, Error, Result, Stage};

/// Fewer rows than this would choose by chance, so they keep the fixed defaults.
const LEAST_ROWS: u64 = 100;
/// Trials copy their rows, and take at most about so many.
const MOST_TRIAL_ROWS: f64 = 2e6;
/// Above this a table is large, and its trials cost at most a third of the run's rounds.
const LARGE_ROWS: u64 = 50_000;
/// Past this many features, the histograms of a whole level are too many to try symmetric trees.
const MOST_SYMMETRIC_FEATURES: usize = 2000;
/// The most rounds that are chosen with a rate, and for a rate that was given.
const MOST_ROUNDS: [f64; 2] = [1200.0, 10_000.0];
/// With many classes the rounds are fewer, so that there are about so many trees.
const MOST_TREES: f64 = 10_000.0;
/// All rows bear more boosting than the four fifths of a trial.
const FURTHER: f64 = 1.2;
/// Where the caller's validation set ends the run, it may go so many times as far.
const ROOM_TO_STOP: f64 = 3.0;
const SUBSAMPLE: f32 = 0.7;

/// A depth, whether trees are symmetric, and the share of the columns that a node may split on.
type Shape = (u32, bool, f32);

/// What is tried on a table of some size.
struct Plan {
    folds: u64,
    shapes: Vec<Shape>,
    trial_rounds: u32,
    /// That of the trials, and the usual one of the run.
    rates: [f32; 2],
}

impl Plan {
    fn of(rows: u64, has_many_classes: bool) -> Self {
        // The trees of many classes are as many chances to learn noise.
        let share = if has_many_classes { 0.25 } else { 0.5 };
        let (free, symmetric) = ((6, false, share), (6, true, 2.0 * share));
        let (folds, shapes, trial_rounds, rates) = match rows {
            ..=2500 => (5, vec![symmetric, free, (1, false, 0.5)], 300, [0.15, 0.03]),
            2501..=10_000 => (3, vec![(8, true, 0.5), free, (1, false, 0.5)], 300, [0.15, 0.03]),
            10_001..=LARGE_ROWS => (1, vec![(8, true, 0.5), free], 300, [0.3, 0.05]),
            _ => (1, vec![(6, false, 0.5), (8, false, 0.5)], 200, [0.3, 0.05]),
        };
        Self { folds, shapes, trial_rounds, rates }
    }
}

impl Booster {
    /// Gives it all that a run chose, so that it makes that run's model without trials.
    pub fn with_choice(self, choice: &Choice) -> Self {
        choice.settings.iter().fold(self, |booster, &(name, value)| match name {
            "rounds" => booster.rounds(value.as_()),
            "learning_rate" => booster.learning_rate(value),
            "depth" => booster.depth(value.as_()),
            "symmetric" => booster.symmetric(value > 0.0),
            "subsample" => booster.subsample(value),
            "columns_by_node" => booster.columns_by_node(value),
            _ => booster,
        })
    }

    /// Its settings, with those of `other` where a run may choose.
    fn filled_from(&self, other: &Settings) -> Settings {
        let mut own = self.settings.clone();
        macro_rules! fill {
            ($($name:ident),*) => {$(
                if self.is_open(stringify!($name)) {
                    own.$name = other.$name;
                }
            )*};
        }
        fill!(rounds, learning_rate, subsample, columns_by_node);
        if own.leaves.is_none() {
            fill!(depth, symmetric);
        }
        own
    }

    /// Takes what is open from `chosen`, and tells what that was.
    pub(super) fn adopt(&mut self, chosen: &Settings, trials: u32) -> Choice {
        let own = self.filled_from(chosen);
        let mut settings =
            vec![("rounds", own.rounds as f32), ("learning_rate", own.learning_rate)];
        if own.leaves.is_none() {
            settings
                .extend([("depth", own.max_depth() as f32), ("symmetric", own.symmetric.into())]);
        }
        settings.extend([("subsample", own.subsample), ("columns_by_node", own.columns_by_node)]);
        settings.retain(|it| self.is_open(it.0));
        (self.settings, self.given) = (own, None);
        Choice { settings, trials }
    }
}

/// A GPU would spend a small table's time on sending histograms to the host, for the same model.
pub(super) fn host_if_small(device: &Device, data: &Dataset) -> Device {
    match device.gpu() {
        _ if data.share.all_rows > LARGE_ROWS => device.clone(),
        Some(_) => device.host_beside(),
        None => device.without_deferral(),
    }
}

/// The least mean of some curves, and its rounds. A curve that has ended keeps its last value.
fn best_mean(curves: &[Vec<f64>]) -> Option<(f64, usize)> {
    let mean = |round: usize| curves.iter().map(|it| it[round.min(it.len() - 1)]).sum::<f64>();
    let means = (0..curves.iter().map(Vec::len).max()?).map(|round| (mean(round), round + 1));
    means.filter(|it| it.0.is_finite()).min_by(|a, b| a.0.total_cmp(&b.0))
}

/// With two significant digits, which read well and survive being written as text.
fn rounded(rate: f64) -> f32 {
    format!("{rate:.1e}").parse().unwrap_or(single(rate))
}

impl Recipe<'_> {
    /// Whether its settings are still to be chosen. Nothing tells the loss of a caller's gradients, DART has no best
    /// round, and a model that is continued may have seen any row.
    pub(super) fn is_open(&self) -> bool {
        let Booster { settings, gradients, .. } = &self.booster;
        self.booster.is_open("rounds")
            && gradients.is_none()
            && !settings.drops_rounds()
            && self.start.is_none()
    }

    /// Settles what is open, if anything is and the table can tell.
    pub(super) async fn choose(
        &mut self,
        device: &Device,
        data: &Dataset,
        validation: &[(String, &Dataset)],
    ) -> Result<Option<Choice>> {
        if !self.is_open() {
            return Ok(None);
        }
        // Whatever is wrong with the whole table is told here, with its own row numbers.
        let classes = self.job(device, data, validation, None, None)?.1.classes().to_vec();
        let mut rows = [(0..data.len()).filter(|&row| data.weight(row) > 0.0).count() as u64];
        data.team().sum(&mut rows)?;
        if rows[0] < LEAST_ROWS {
            return Ok(None);
        }
        match self.search(device, (data, rows[0]), &classes).await {
            // A fold can lack what the whole table has, such as an event.
            Err(Error::Data(_) | Error::Overflow) => Ok(None),
            found => Ok(found?.map(|(chosen, trials)| self.booster.adopt(&chosen, trials))),
        }
    }

    /// The best settings, and the number of trials.
    async fn search(
        &mut self,
        device: &Device,
        (data, rows): (&Dataset, u64),
        classes: &[String],
    ) -> Result<Option<(Settings, u32)>> {
        let own = self.booster.settings.clone();
        let plan = Plan::of(rows, own.objective.definition().task == Task::Classes);
        let is_narrow = matches!(data.bins, StoredBins::Dense(_))
            && data.features.len() <= MOST_SYMMETRIC_FEATURES;
        let given_rate = (!self.booster.is_open("learning_rate")).then_some(own.learning_rate);
        let trial_rate = given_rate.map_or(plan.rates[0], |rate| rate.max(plan.rates[0]));
        let mut candidates = Vec::new();
        for &(depth, symmetric, columns_by_node) in &plan.shapes {
            let (depth, symmetric) = (Some(depth), symmetric && is_narrow && own.max_depth() <= 10);
            let shape =
                Settings { depth, symmetric, columns_by_node, subsample: SUBSAMPLE, ..own.clone() };
            let filled = self.booster.filled_from(&shape);
            let candidate =
                Settings { rounds: plan.trial_rounds, learning_rate: trial_rate, ..filled };
            candidates.extend((!candidates.contains(&candidate)).then_some(candidate));
        }

        let (share, mut folds) = ((MOST_TRIAL_ROWS / rows as f64).min(1.0), Vec::new());
        for index in 0..plan.folds {
            folds.extend(device.threads().run(|| Fold::new(data, own.seed, index, share))?);
        }
        let device = &host_if_small(device, data);
        let most = (candidates.len() * folds.len()) as u64 * u64::from(plan.trial_rounds);
        let mut monitor = device.monitor(Stage::Choosing, most)?;
        let curves = trials::try_all(device, &folds, (&candidates, classes), &mut monitor).await?;
        let scored = curves.chunks(folds.len().max(1)).zip(candidates);
        let scored = scored.filter_map(|(curves, candidate)| Some((best_mean(curves)?, candidate)));
        let Some(((_, best), candidate)) = scored.min_by(|a, b| a.0.0.total_cmp(&b.0.0)) else {
            return Ok(None);
        };

        let mut distance = best as f64 * f64::from(trial_rate) * FURTHER / libm::cbrt(share);
        // A trial that was still improving tells only that more is better.
        if 10 * best > 9 * plan.trial_rounds as usize {
            distance *= 2.0;
        }
        let spent = share * curves.iter().map(Vec::len).sum::<usize>() as f64;
        let least = if rows > LARGE_ROWS { 3.0 * spent } else { 1.0 };
        let most_steps = (MOST_TREES / classes.len().max(1) as f64).clamp(100.0, MOST_ROUNDS[0]);
        let steps =
            (distance / f64::from(plan.rates[1])).min(most_steps).max(least).min(MOST_ROUNDS[0]);
        let learning_rate =
            given_rate.unwrap_or_else(|| rounded((distance / steps).min(trial_rate.into())));
        let most = MOST_ROUNDS[usize::from(given_rate.is_some())];
        let rounds = (distance / f64::from(learning_rate)).clamp(1.0, most).round();
        let rounds = if self.patience.is_some() { rounds * ROOM_TO_STOP } else { rounds };
        let rounds = rounds.as_();
        Ok(Some((
            Settings { rounds, learning_rate, ..candidate },
            crate::device::tiles::saturate(curves.len() as u64),
        )))
    }
}
