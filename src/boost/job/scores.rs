//! The metrics that the host takes from all of a table's margins. Their sums are in fixed point, so no order of rows changes them.

use super::labels::{self, class_index};
use super::survival;
use super::table::Table;
use crate::boost::loss::auc::auc;
use crate::boost::loss::metric::EvalMetric;
use crate::boost::loss::objective::{Link, Objective};
use crate::{Error, Result};

/// Refuses a table whose labels leave the metric undefined.
pub(super) fn check(metric: EvalMetric, table: &Table<'_>) -> Result<()> {
    for column in 0..table.label_columns() {
        let labels = table.labels_at(column);
        let count = |is_wrong: fn(f64) -> bool| {
            table.weighted_sum(|row| f64::from(is_wrong(table.restored(row, labels[row]))))
        };
        let problem = match metric {
            EvalMetric::Auc if class_totals(table, labels)?.contains(&0.0) => {
                "only one class, so it has no AUC"
            }
            EvalMetric::PrAuc if class_totals(table, labels)?[1] == 0.0 => {
                "no row of the second class, so it has no PR-AUC"
            }
            EvalMetric::Mape if count(|it| it == 0.0)? > 0.0 => "a label of 0, so it has no MAPE",
            EvalMetric::Rmsle if count(|it| it < 0.0)? > 0.0 => {
                "a negative label, so it has no RMSLE"
            }
            EvalMetric::R2 if table.label_variance(column)? == 0.0 => {
                "only one label, so it has no R²"
            }
            _ => continue,
        };
        return Err(Error::Data(format!("a validation set has {problem}")));
    }
    Ok(())
}

/// `None` if the rows have weights, or lie with several workers.
pub(super) fn class_rows(table: &Table<'_>) -> Option<[u64; 2]> {
    let second = table.labels.iter().filter(|&&label| label > 0.5).count() as u64;
    let is_plain = table.weights().is_none() && !table.data.team().is_spread();
    is_plain.then_some([table.rows() - second, second])
}

fn class_totals(table: &Table<'_>, labels: &[f32]) -> Result<[f64; 2]> {
    let term = |row: usize| (usize::from(labels[row] > 0.5), table.weight(row).into());
    labels::sums(table.data.team(), labels.len(), 2, term).map(|it| [it[0], it[1]])
}

/// For each class that occurs or is predicted, twice its hits over the sum of those two.
fn f1(
    table: &Table<'_>,
    classes: usize,
    pair: impl Fn(usize) -> [usize; 2] + Sync,
) -> Result<Vec<Option<f64>>> {
    let term = |at: usize| {
        let (row, [actual, predicted]) = (at / 3, pair(at / 3));
        let counts = at % 3 < 2 || actual == predicted;
        (
            3 * [actual, predicted, actual][at % 3] + at % 3,
            f64::from(table.weight(row)) * f64::from(counts),
        )
    };
    let sums = labels::sums(table.data.team(), 3 * table.labels.len(), 3 * classes, term)?;
    Ok(sums
        .chunks(3)
        .map(|it| (it[0] + it[1] > 0.0).then(|| 2.0 * it[2] / (it[0] + it[1])))
        .collect())
}

/// `margins` has all rows of output 0, then all of output 1, and so on.
pub(crate) fn score(
    metric: EvalMetric,
    objective: Objective,
    table: &Table<'_>,
    margins: &[f32],
) -> Result<f64> {
    let (rows, link) = (table.labels.len(), objective.link());
    if link == Link::Softmax {
        let pair = |row: usize| {
            let all = margins[row..].iter().step_by(rows).enumerate();
            [
                class_index(table.labels[row]),
                all.min_by(|a, b| b.1.total_cmp(a.1)).map_or(0, |it| it.0),
            ]
        };
        let scores = Vec::from_iter(f1(table, margins.len() / rows, pair)?.into_iter().flatten());
        return Ok(scores.iter().sum::<f64>() / scores.len() as f64);
    }
    let mut sum = 0.0;
    for (column, margins) in margins.chunks(rows).enumerate() {
        let labels = table.labels_at(column);
        let mean = |term: fn([f64; 2]) -> f64| {
            let of_row = |row: usize| {
                let mut predicted = [margins[row]];
                link.apply(&mut predicted);
                term([predicted[0].min(f32::MAX), labels[row]].map(|it| table.restored(row, it)))
            };
            table.weighted_sum(of_row).map(|sum| sum / table.weight_sum())
        };
        sum += match metric {
            EvalMetric::Auc | EvalMetric::PrAuc => {
                let (sides, totals) = ((labels, table.weights()), class_totals(table, labels)?);
                let host = (table.data.team(), table.spill_budget());
                auc(host, margins, sides, totals, metric == EvalMetric::PrAuc)?
            }
            EvalMetric::F1 => {
                f1(table, 2, |row| [labels[row] > 0.5, margins[row] > 0.0].map(usize::from))?[1]
                    .unwrap_or(0.0)
            }
            EvalMetric::Mape => mean(|[predicted, label]| ((predicted - label) / label).abs())?,
            EvalMetric::Rmsle => mean(|[predicted, label]| {
                (libm::log1p(predicted.max(0.0)) - libm::log1p(label)).powi(2)
            })?,
            EvalMetric::R2 => {
                1.0 - mean(|[predicted, label]| (predicted - label).powi(2))?
                    / table.label_variance(column)?
            }
            EvalMetric::Survival => survival::loss(objective, table, margins)?,
            _ => unreachable!("a back end tallies {metric}"),
        };
    }
    let mean = sum / (margins.len() / rows) as f64;
    Ok(if metric == EvalMetric::Rmsle { mean.sqrt() } else { mean })
}
