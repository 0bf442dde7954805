//! The labels, the derivatives and the loss of the survival objectives, which the host finds for both back ends.

use rayon::prelude::*;

use super::labels::{self, sums};
use super::table::Table;
use crate::boost::dataset::Dataset;
use crate::boost::loss::objective::{MIN_HESSIAN, Objective};
use crate::boost::loss::survival::Aft;
use crate::data::single;
use crate::host_memory::Store;
use crate::{Error, Result, text};

/// Cox's margins count up to this, so that sums in fixed point keep the least hazard beside the greatest.
const MOST_MARGIN: f64 = 15.0;

/// Turns the first target's `times` into times or lower bounds. Returns whether each event was seen, or the upper bounds.
pub(super) fn second_labels(
    objective: Objective,
    data: &Dataset,
    times: &mut [f32],
) -> Result<Store<f32>> {
    let (is_cox, more) = (objective == Objective::Cox, &data.sides.more_targets);
    let expected = format_args!("1 or 2 for {objective}");
    Error::require(more.len() <= 1, "the number of targets", expected, more.len() + 1)?;
    let second = |row: usize| match more.first() {
        _ if data.weight(row) == 0.0 => {
            if is_cox {
                0.0
            } else {
                f32::MAX
            }
        }
        None if is_cox => f32::from(times[row] > 0.0),
        None => {
            if times[row] > 0.0 {
                times[row]
            } else {
                f32::MAX
            }
        }
        Some(events) if is_cox => single(events[row]),
        Some(bounds) => single(bounds[row]).min(f32::MAX),
    };
    let seconds = data.spill_budget.filled("labels", data.len(), second)?;
    if more.is_empty() {
        let expected = "above 0, or below it if it is censored,";
        labels::require(data, times, |it| it != 0.0, expected, objective)?;
        times.par_iter_mut().for_each(|it| *it = it.abs());
    }
    labels::require(data, times, |it| it >= 0.0, "at least 0", objective)?;
    let is_wrong = |row: usize| match seconds[row] {
        event if is_cox => event != 0.0 && event != 1.0,
        upper => upper < times[row] || upper <= 0.0,
    };
    let Some(row) = (0..times.len()).into_par_iter().position_first(is_wrong) else {
        return Ok(seconds);
    };
    let rule = match is_cox {
        true => "1 for an event, or 0 for a censored time",
        false => "an upper bound on the time: above 0, and at least the first target",
    };
    let (at, name) = (text::row(row as u64), data.describe_target_at(1));
    Err(Error::Data(format!("{at}: {name} is {}, but for {objective} it is {rule}", seconds[row])))
}

/// The times of the events of all workers, ascending, and the weight of the events at each.
#[derive(Default)]
pub(crate) struct Events {
    times: Vec<f32>,
    weights: Vec<f64>,
}

impl Events {
    pub(super) fn of(table: &Table<'_>) -> Result<Self> {
        let (times, seen, team) = (&table.labels, &table.more_labels[0], table.data.team());
        let own =
            Vec::from_iter(times.iter().zip(&**seen).filter(|it| *it.1 > 0.0).map(|it| *it.0));
        let mut all = Self { times: team.gather(&own)?.concat(), weights: Vec::new() };
        all.times.par_sort_unstable_by(f32::total_cmp);
        all.times.dedup();
        if all.times.is_empty() {
            return Err(Error::Data(
                "every time is censored, and Cox's likelihood needs an event".into(),
            ));
        }
        let term = |row| (all.up_to(times[row]), f64::from(table.weight(row) * seen[row]));
        let weights = sums(team, times.len(), all.times.len() + 1, term)?;
        Ok(Self { weights, ..all })
    }

    /// How many of the times a row of this `time` is at risk at. It indexes `weights`.
    fn up_to(&self, time: f32) -> usize {
        self.times.partition_point(|&it| it <= time)
    }

    /// For each index, the weighted hazards of the rows that are at risk there.
    fn at_risk(&self, table: &Table<'_>, margins: &[f32]) -> Result<Vec<f64>> {
        let term = |row| {
            (self.up_to(table.labels[row]), f64::from(table.weight(row)) * hazard(margins[row]))
        };
        let mut risks = sums(table.data.team(), margins.len(), self.weights.len(), term)?;
        (1..risks.len()).rev().for_each(|at| risks[at - 1] += risks[at]);
        risks.iter_mut().for_each(|it| *it = it.max(1e-100));
        Ok(risks)
    }
}

fn hazard(margin: f32) -> f64 {
    libm::exp(f64::from(margin).clamp(-MOST_MARGIN, MOST_MARGIN))
}

/// Each row's gradient and hessian, without its weight. Tied times are treated as by Breslow.
pub(crate) fn derivatives(
    objective: Objective,
    table: &Table<'_>,
    margins: &[f32],
) -> Result<Store<[f32; 2]>> {
    let (times, seconds, budget) = (&table.labels, &table.more_labels[0], table.spill_budget());
    let pair = |gradient: f64, hessian: f64| {
        [single(gradient.clamp(-1e18, 1e18)), single(hessian).clamp(MIN_HESSIAN, 1e18)]
    };
    if let Some(aft) = Aft::of(objective) {
        return budget.filled("gradients", margins.len(), |row| {
            let [_, gradient, hessian] = aft.terms(margins[row], [times[row], seconds[row]]);
            pair(gradient, hessian)
        });
    }
    let (events, mut sum) = (&table.events, [0.0; 2]);
    let risks = events.at_risk(table, margins)?;
    let through = Vec::from_iter(events.weights.iter().zip(risks).map(|(weight, risk)| {
        sum = [sum[0] + weight / risk, sum[1] + weight / (risk * risk)];
        sum
    }));
    budget.filled("gradients", margins.len(), |row| {
        let (hazard, [first, second]) = (hazard(margins[row]), through[events.up_to(times[row])]);
        let own = f64::from(table.weight(row)) * hazard;
        pair(hazard * first - f64::from(seconds[row]), hazard * (first - own * second))
    })
}

/// The mean negative log-likelihood.
pub(crate) fn loss(objective: Objective, table: &Table<'_>, margins: &[f32]) -> Result<f64> {
    let (times, seconds, events) = (&table.labels, &table.more_labels[0], &table.events);
    if let Some(aft) = Aft::of(objective) {
        let sum =
            table.weighted_sum(|row| aft.terms(margins[row], [times[row], seconds[row]])[0])?;
        return Ok(sum / table.weight_sum());
    }
    let own =
        table.weighted_sum(|row| f64::from(seconds[row]) * libm::log(hazard(margins[row])))?;
    let (risks, unit) = (events.at_risk(table, margins)?, table.data.sides.weight_unit);
    let all: f64 =
        events.weights.iter().zip(risks).map(|(it, risk)| it * libm::log(risk * unit)).sum();
    Ok((all - own) / events.weights.iter().sum::<f64>())
}
