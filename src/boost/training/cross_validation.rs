//! Trains once for each fold of a data set's rows, and validates on that fold.

use std::ops::Range;

use super::{Curve, Ending, Fitted, Training};
use crate::boost::{Dataset, Objective, labels};
use crate::{Device, Error, Result, random, text};

/// Sets the folds apart from the other uses of the seed.
const FOLDS: u64 = u64::MAX - 1;

/// The result of [`Training::cross_validate`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CrossValidation {
    /// Each fold's run. Its last validation set is the fold, and is called `fold`.
    pub folds: Vec<Fitted>,
    /// For each row, the fold that it was held out in.
    pub fold_of_row: Vec<u32>,
    /// Each curve's mean over the folds, for the rounds that all of them ran.
    pub means: Vec<Curve>,
    /// The standard deviations that go with `means`.
    pub deviations: Vec<Vec<f64>>,
}

impl Training<'_> {
    /// Cross-validates on so many random folds, each with the classes in their overall shares, or
    /// with whole queries. The bins are shared. Target statistics are made anew for each fold.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn cross_validate(self, device: &Device, folds: u32) -> Result<CrossValidation> {
        device.block_on(self.cross_validate_async(device, folds))
    }

    /// The same on the caller's folds, numbered from 0, one for each row.
    #[cfg(not(target_arch = "wasm32"))]
    pub fn cross_validate_on(
        self,
        device: &Device,
        fold_of_row: &[u32],
    ) -> Result<CrossValidation> {
        device.block_on(self.cross_validate_on_async(device, fold_of_row))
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
        let (data, recipe) = (self.data, &mut self.recipe);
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
        let mut folds = Vec::new();
        for fold in 0..=last_fold {
            let (held_out, rest): (Vec<_>, Vec<_>) = (0..data.rows())
                .partition(|&row| fold_of_row[crate::device::tiles::host_index(row)] == fold);
            let select = |rows: &[u64]| {
                let selection = device.threads().run(|| data.select(rows));
                selection.map_err(|error| Error::Data(format!("fold {fold}: {error}")))
            };
            let (held_out, rest) = (select(&held_out)?, select(&rest)?);
            let mut validation = self.validation.clone();
            validation.push(("fold".into(), &held_out));
            match recipe.fit(device, &rest, &validation, Some(&classes)).await? {
                Fitted { ending: Ending::Cancelled, .. } => return Err(Error::Cancelled),
                fitted => folds.push(fitted),
            }
        }
        Ok(CrossValidation::of(folds, fold_of_row.into()))
    }
}

impl CrossValidation {
    fn of(folds: Vec<Fitted>, fold_of_row: Vec<u32>) -> Self {
        let rounds = folds.iter().map(|fold| fold.curves[0].values.len()).min().unwrap_or(0);
        let (mut means, mut deviations) = (Vec::new(), Vec::new());
        for (place, curve) in folds[0].curves.iter().enumerate() {
            let summarize = |round: usize| {
                let values = ndarray::Array1::from_iter(
                    folds.iter().map(|it| it.curves[place].values[round]),
                );
                (values.mean().unwrap_or(f64::NAN), values.std(0.0))
            };
            let (values, spread) = (0..rounds).map(summarize).unzip();
            means.push(Curve { values, ..curve.clone() });
            deviations.push(spread);
        }
        Self { folds, fold_of_row, means, deviations }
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
    let labels = labels::encode(objective, data, &labels::find_classes(objective, data)?)?;
    units.sort_by_cached_key(|&Range { start, .. }| {
        let class = objective.has_classes().then(|| labels::class_index(labels[start]));
        (data.weight(start) == 0.0, class, random::for_row(key, start as u64))
    });
    let mut fold_of_row = vec![0; data.len()];
    units.into_iter().zip((0..folds).cycle()).for_each(|(rows, fold)| fold_of_row[rows].fill(fold));
    Ok(fold_of_row)
}
