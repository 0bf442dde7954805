//! Short runs on some of a table's rows, which are scored on others.

use super::booster::Booster;
use super::scoreboard::{Measure, Scoreboard};
use super::{Recipe, driver};
use crate::boost::dataset::Dataset;
use crate::boost::model::settings::Settings;
use crate::progress::Monitor;
use crate::{Device, Result, random};

/// Sets the folds of trials apart from the other uses of the seed.
const TRIALS: u64 = u64::MAX - 3;
/// A fold holds out one row in so many.
const PARTS: u64 = 5;
/// A trial ends once it has not improved for so many rounds.
const PATIENCE: u32 = 20;

/// The rows that a trial trains on, and those that score it.
pub(super) struct Fold {
    rest: Dataset,
    held_out: Dataset,
}

impl Fold {
    /// Fold `index` of a `share` of the rows. It goes by their numbers in the whole table, and keeps queries whole.
    /// `None` if a side has no weight.
    pub fn new(data: &Dataset, seed: u64, index: u64, share: f64) -> Result<Option<Self>> {
        let (key, mut sides) = (random::key(seed, TRIALS), [Vec::new(), Vec::new()]);
        let mut deal = |rows: std::ops::Range<usize>, block: u64, offset: u64| {
            let bits = random::for_row(key, block);
            if f64::from(random::mix(bits)) < share * 2_f64.powi(32) {
                let is_held_out = (u64::from(bits) + offset) % PARTS == index;
                sides[usize::from(is_held_out)].extend(rows.filter(|&row| data.weight(row) > 0.0));
            }
        };
        match &data.sides.queries {
            Some(starts) => {
                starts.windows(2).for_each(|it| deal(it[0]..it[1], data.share.number(it[0]), 0))
            }
            // Each few neighbours have a row in every fold, so the folds of a sorted table are alike too.
            None => (0..data.len()).for_each(|row| {
                let number = data.share.number(row);
                deal(row..row + 1, number / PARTS, number % PARTS);
            }),
        }
        let (rest, held_out) = (data.part(&sides[0])?, data.part(&sides[1])?);
        Ok((rest.share.all_rows > 0 && held_out.share.all_rows > 0)
            .then_some(Self { rest, held_out }))
    }

    /// The objective's metric on the rows that are held out, after each round, and negated if more is better.
    pub async fn try_out(
        &self,
        device: &Device,
        (settings, classes): (&Settings, &[String]),
        monitor: &mut Monitor,
    ) -> Result<Vec<f64>> {
        let metric = settings.objective.metric();
        let mut recipe = Recipe {
            measures: vec![Measure::BuiltIn(metric)],
            is_trial: true,
            patience: Some(PATIENCE),
            ..Recipe::new(Booster::with_settings(settings.clone()))
        };
        let validation = [(String::new(), &self.held_out)];
        let (mut job, model) = recipe.job(device, &self.rest, &validation, None, Some(classes))?;
        device.threads().run(|| job.tables[1].weigh_classes(settings, classes))?;
        let (rounds, stopping) = ([0, settings.rounds], recipe.stopping(Some(0)));
        let mut board = Scoreboard::new(&mut recipe, &validation, model, rounds, stopping, monitor);
        driver::train(&job, device, &mut board).await?;
        let values = board.finish(Ok(()))?.curves.swap_remove(1).values;
        Ok(values.into_iter().map(|it| if metric.is_maximized() { -it } else { it }).collect())
    }
}

/// The curve of each of the `settings` on each fold, in that order.
pub(super) async fn try_all(
    device: &Device,
    folds: &[Fold],
    (settings, classes): (&[Settings], &[String]),
    monitor: &mut Monitor,
) -> Result<Vec<Vec<f64>>> {
    let trials =
        Vec::from_iter(settings.iter().flat_map(|it| folds.iter().map(move |fold| (it, fold))));
    #[cfg(not(target_arch = "wasm32"))]
    if folds.len() > 1 && runs_side_by_side(device, &folds[0].rest) {
        return side_by_side(device, &trials, classes, monitor);
    }
    let mut curves = Vec::new();
    for (settings, fold) in trials {
        let end = monitor.done() + u64::from(settings.rounds);
        curves.push(fold.try_out(device, (settings, classes), monitor).await?);
        monitor.reach(end)?;
    }
    Ok(curves)
}

/// One small table keeps few cores busy. No trial may then fail for the memory that another holds.
#[cfg(not(target_arch = "wasm32"))]
fn runs_side_by_side(device: &Device, data: &Dataset) -> bool {
    const BYTES_PER_COLUMN: u64 = 2 << 20;
    let bytes =
        device.threads().count() as u64 * (data.features.len() as u64 + 64) * BYTES_PER_COLUMN;
    device.gpu().is_none()
        && !device.may_move()
        && device.threads().count() > 1
        && !data.team().is_spread()
        && device.budget().available() > bytes
}

/// Each trial has one thread, while this one tells of the progress.
#[cfg(not(target_arch = "wasm32"))]
fn side_by_side(
    device: &Device,
    trials: &[(&Settings, &Fold)],
    classes: &[String],
    monitor: &mut Monitor,
) -> Result<Vec<Vec<f64>>> {
    use std::ops::ControlFlow;
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
    use std::sync::{Arc, mpsc};

    let (next, is_over, (sender, receiver)) =
        (&AtomicUsize::new(0), Arc::new(AtomicBool::new(false)), mpsc::channel());
    let flag = is_over.clone();
    let watched = device.with_progress(move |_| match flag.load(Relaxed) {
        true => ControlFlow::Break(()),
        false => ControlFlow::Continue(()),
    });
    let threads = (0..device.threads().count().min(trials.len())).map(|_| watched.on_one_thread());
    let threads = threads.collect::<Result<Vec<_>>>()?;
    std::thread::scope(|scope| {
        for (own, sender) in threads.iter().zip(std::iter::repeat(sender)) {
            let work = move || {
                while let at = next.fetch_add(1, Relaxed)
                    && let Some(&(settings, fold)) = trials.get(at)
                {
                    let curve = own
                        .monitor(crate::Stage::Choosing, settings.rounds.into())
                        .and_then(|mut it| {
                            pollster::block_on(fold.try_out(own, (settings, classes), &mut it))
                        });
                    _ = sender.send((at, curve));
                }
            };
            scope.spawn(move || own.threads().run(work));
        }
        let (mut curves, mut outcome) = (Vec::new(), Ok(()));
        while outcome.is_ok() {
            outcome = match receiver.recv_timeout(std::time::Duration::from_millis(50)) {
                Ok((at, curve)) => {
                    curves.push((at, curve));
                    monitor.advance(trials[at].0.rounds.into(), None)
                }
                Err(mpsc::RecvTimeoutError::Timeout) => monitor.heartbeat(),
                Err(mpsc::RecvTimeoutError::Disconnected) => break,
            };
        }
        is_over.store(true, Relaxed);
        curves.sort_by_key(|it| it.0);
        outcome.and_then(|()| curves.into_iter().map(|it| it.1).collect())
    })
}
