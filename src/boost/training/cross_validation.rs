//! Trains once for each fold of a data set's rows, and validates on that fold.
//!
//! One fold is on the device at a time, so cross-validation needs no more of the budget than one
//! run. Where the mean can end training, the folds take turns at stretches of rounds. A fold goes on
//! from its model so far, which gives what one longer run would have.

use std::ops::Range;

use super::outcome::{Curve, Ending, Fitted};
use super::scoreboard::Scoreboard;
use super::{Training, driver};
use crate::boost::dataset::Dataset;
use crate::boost::job::labels;
use crate::boost::loss::objective::Objective;
use crate::device::tiles::{host_index, saturate};
use crate::progress::Monitor;
use crate::{Device, Error, Result, Stage, random, text};

/// Sets the folds apart from the other uses of the seed.
const FOLDS: u64 = u64::MAX - 1;
/// The rounds that a callback waits for at first, since a turn costs a copy of the rows.
const SHORTEST_STRETCH: u32 = 10;
/// The name of the validation set that is held out.
const FOLD: &str = "fold";

/// The result of [`Training::cross_validate`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CrossValidation {
    /// Each fold's run. Its last validation set is the fold, and is called `fold`.
    pub folds: Vec<Fitted>,
    /// For each row, the fold that it was held out in.
    pub fold_of_row: Vec<u32>,
    /// Each curve's mean over the folds, with a value for each round. With early stopping the last
    /// mean decides, and all curves and models end at its best round.
    pub means: Vec<Curve>,
    /// The standard deviations that go with `means`.
    pub deviations: Vec<Vec<f64>>,
}

impl Training<'_> {
    /// Cross-validates on so many random folds, each with the classes in their overall shares, or
    /// with whole queries. The bins are shared. Target statistics are made anew for each fold.
    /// Settings that are left to the run are chosen once, on all rows.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn cross_validate(self, device: &Device, folds: u32) -> Result<CrossValidation> {
        self.data.device_for_training(device).block_on(self.cross_validate_async(device, folds))
    }

    /// The same on the caller's folds, numbered from 0, one for each row.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn cross_validate_on(
        self,
        device: &Device,
        fold_of_row: &[u32],
    ) -> Result<CrossValidation> {
        self.data
            .device_for_training(device)
            .block_on(self.cross_validate_on_async(device, fold_of_row))
    }

    /// The async twin of [`Training::cross_validate`].
    pub async fn cross_validate_async(
        self,
        device: &Device,
        folds: u32,
    ) -> Result<CrossValidation> {
        self.data.team().refuse("cross-validation")?;
        let settings = &self.recipe.booster.settings;
        let fold_of_row =
            deal(self.data, settings.objective, random::key(settings.seed, FOLDS), folds)?;
        self.cross_validate_on_async(device, &fold_of_row).await
    }

    /// The async twin of [`Training::cross_validate_on`].
    pub async fn cross_validate_on_async(
        mut self,
        device: &Device,
        fold_of_row: &[u32],
    ) -> Result<CrossValidation> {
        let (data, recipe) = (self.data, &self.recipe);
        data.team().refuse("cross-validation")?;
        let (rows, last_fold) = (fold_of_row.len(), fold_of_row.iter().copied().max().unwrap_or(0));
        Error::require(
            rows == data.len(),
            "the length of the folds",
            text::count(data.rows()),
            rows,
        )?;
        Error::require(last_fold > 0, "the number of folds", "at least 2", 1)?;
        if recipe.checkpoint.is_some() {
            return Err(Error::Data("cross-validation cannot keep a checkpoint".into()));
        }
        if recipe.start.is_some() {
            return Err(Error::Data(
                "cross-validation cannot continue from a model, which may have seen the folds"
                    .into(),
            ));
        }
        let is_cut =
            |query: &[usize]| fold_of_row[query[0]..query[1]].windows(2).any(|it| it[0] != it[1]);
        if data.sides.queries.as_ref().is_some_and(|starts| starts.windows(2).any(is_cut)) {
            return Err(Error::Data("all rows of a query must be in one fold".into()));
        }
        let classes = labels::find_classes(recipe.booster.settings.objective, data)?;
        let device = &self.data.device_for_training(device);
        let validation = [&self.validation[..], &[(FOLD.into(), data)]].concat();
        let choice = self.recipe.choose(device, data, &validation).await?;
        let mut result =
            self.run_folds(device, &Folds { fold_of_row, count: last_fold + 1, classes }).await?;
        result.folds.iter_mut().for_each(|fold| fold.choice.clone_from(&choice));
        Ok(result)
    }

    async fn run_folds(&mut self, device: &Device, folds: &Folds<'_>) -> Result<CrossValidation> {
        self.recipe.booster.check()?;
        let rounds = self.recipe.booster.settings.rounds;
        let mut monitor =
            device.monitor(Stage::Training, u64::from(rounds) * u64::from(folds.count))?;
        let mut stopping = self.recipe.stopping(Some(self.validation.len()));
        let means =
            self.recipe.curves(&[&self.validation[..], &[(FOLD.into(), self.data)]].concat());
        let (deviations, fold_of_row) = (vec![Vec::new(); means.len()], folds.fold_of_row.into());
        let mut result = CrossValidation { folds: Vec::new(), fold_of_row, means, deviations };

        let (mut done, mut ending) = (0_u32, None);
        while ending.is_none() {
            // Each turn walks the earlier trees again, so the stretches grow to keep that cheap.
            let end = match self.recipe.on_round {
                Some(_) => done.saturating_add(SHORTEST_STRETCH),
                None => saturate(stopping.earliest_end() as u64),
            };
            let end = end.max(done.saturating_add(done / 2)).min(rounds);
            // Only the means go to the callback.
            let on_round = self.recipe.on_round.take();
            for fold in 0..folds.count {
                self.take_turn(device, (folds, fold), &mut result.folds, end, &mut monitor).await?;
            }
            self.recipe.on_round = on_round;
            while done < end && ending.is_none() {
                result.add_mean(done as usize);
                stopping.advance(&result.means);
                done += 1;
                ending = match self.recipe.tell(done, &result.means, &stopping) {
                    true => Some(Ending::Callback),
                    false if stopping.is_out_of_patience() => Some(Ending::EarlyStopping),
                    false => (done == rounds).then_some(Ending::Complete),
                };
            }
        }
        let kept = stopping.best_rounds().unwrap_or(done as usize);
        result.means.iter_mut().for_each(|curve| curve.values.truncate(kept));
        result.deviations.iter_mut().for_each(|values| values.truncate(kept));
        for fold in &mut result.folds {
            fold.curves.iter_mut().for_each(|curve| curve.values.truncate(kept));
            fold.model.keep_rounds(saturate(kept as u64));
            fold.ending = ending.unwrap_or(Ending::Complete);
            fold.deciding_curve = stopping.deciding_curve();
        }
        Ok(result)
    }

    /// Trains one fold until it has `end` rounds.
    async fn take_turn(
        &mut self,
        device: &Device,
        (folds, fold): (&Folds<'_>, u32),
        runs: &mut Vec<Fitted>,
        end: u32,
        monitor: &mut Monitor,
    ) -> Result<()> {
        let (data, recipe, earlier) = (self.data, &mut self.recipe, runs.get_mut(fold as usize));
        let (held_out, rest): (Vec<_>, Vec<_>) =
            (0..data.rows()).partition(|&row| folds.fold_of_row[host_index(row)] == fold);
        let select = |rows: &[u64]| {
            let selection = device.threads().run(|| data.select(rows));
            selection.map_err(|error| Error::Data(format!("fold {fold}: {error}")))
        };
        let (held_out, rest) = (select(&held_out)?, select(&rest)?);
        let mut validation = self.validation.clone();
        validation.push((FOLD.into(), &held_out));
        recipe.check_workers(&rest, &validation)?;

        let start = earlier.as_ref().map(|it| &it.model);
        let (job, model) = recipe.job(device, &rest, &validation, start, Some(&folds.classes))?;
        let (rounds, never) = ([model.rounds(), end], recipe.stopping(None));
        let mut board = Scoreboard::new(recipe, &validation, model, rounds, never, monitor);
        driver::train(&job, device, &mut board).await?;
        let fitted = board.finish(Ok(()))?;
        match earlier {
            Some(run) => {
                let curves = run.curves.iter_mut().zip(fitted.curves);
                curves.for_each(|(curve, more)| curve.values.extend(more.values));
                run.model = fitted.model;
            }
            None => runs.push(fitted),
        }
        Ok(())
    }
}

struct Folds<'a> {
    fold_of_row: &'a [u32],
    count: u32,
    /// Those of all rows, since a fold may lack one.
    classes: Vec<String>,
}

impl CrossValidation {
    /// Adds each curve's mean and deviation for the round at `index`.
    fn add_mean(&mut self, index: usize) {
        for (curve, (mean, deviations)) in
            self.means.iter_mut().zip(&mut self.deviations).enumerate()
        {
            let values = ndarray::Array1::from_iter(
                self.folds.iter().map(|it| it.curves[curve].values[index]),
            );
            mean.values.push(values.mean().unwrap_or(f64::NAN));
            deviations.push(values.std(0.0));
        }
    }
}

/// Shuffles the rows or queries, sorts them by class, and deals them out in turn.
fn deal(data: &Dataset, objective: Objective, key: u32, folds: u32) -> Result<Vec<u32>> {
    let mut units: Vec<Range<usize>> = match &data.sides.queries {
        Some(starts) => starts.windows(2).map(|it| it[0]..it[1]).collect(),
        None => (0..data.len()).map(|row| row..row + 1).collect(),
    };
    let weighted = units.iter().filter(|unit| data.weight(unit.start) > 0.0).count();
    let expected = format!("from 2 to the {} rows or queries", text::count(weighted as u64));
    Error::require(
        (2..=weighted).contains(&(folds as usize)),
        "the number of folds",
        expected,
        folds,
    )?;
    let labels = labels::encode(objective, data, &labels::find_classes(objective, data)?, |_| 0.0)?;
    units.sort_by_cached_key(|&Range { start, .. }| {
        let class = objective.has_classes().then(|| labels::class_index(labels[start]));
        (data.weight(start) == 0.0, class, random::for_row(key, start as u64))
    });
    let mut fold_of_row = vec![0; data.len()];
    units.into_iter().zip((0..folds).cycle()).for_each(|(rows, fold)| fold_of_row[rows].fill(fold));
    Ok(fold_of_row)
}
