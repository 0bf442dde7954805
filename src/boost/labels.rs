//! A data set's target as one objective needs it: numbers or class indices, and the base margins.

use std::collections::BTreeSet;

use rayon::prelude::*;

use super::dataset::Target;
use super::{Dataset, Objective, single};
use crate::{Error, Result, text};

/// Each class costs a tree a round. More than this is taken for a mistaken target.
pub(crate) const MAX_CLASSES: usize = 1000;

pub(crate) struct Labels {
    /// The number, or the index of the class. 0 in rows of weight 0.
    pub values: Vec<f32>,
    pub classes: Vec<String>,
    /// Trees in a round.
    pub outputs: u32,
    /// For each output, the best constant.
    pub base_margins: Vec<f32>,
    pub total_weight: f64,
}

impl Labels {
    pub fn new(objective: Objective, data: &Dataset) -> Result<Self> {
        let (values, classes) = match objective {
            Objective::Squared => (numbers(data)?, Vec::new()),
            Objective::Binary | Objective::Multiclass => classes(objective, data)?,
        };
        let weight = |row| f64::from(data.weight(row));
        let class_weights = sums(values.len(), classes.len().max(1), |row| {
            (if classes.is_empty() { 0 } else { class_index(values[row]) }, weight(row))
        });
        let total_weight: f64 = class_weights.iter().sum();
        // A class so light that its weight was lost in the sum still needs a finite margin.
        let log_share = |class: usize| (class_weights[class] / total_weight).max(1e-30).ln();
        let base_margins: Vec<f64> = match objective {
            Objective::Squared => {
                vec![
                    sums(values.len(), 1, |row| (0, weight(row) * f64::from(values[row])))[0]
                        / total_weight,
                ]
            }
            Objective::Binary => vec![log_share(1) - log_share(0)],
            Objective::Multiclass => (0..classes.len()).map(log_share).collect(),
        };
        Ok(Self {
            values,
            classes,
            outputs: crate::device::tiles::narrow("classes", base_margins.len())?,
            base_margins: base_margins.into_iter().map(single).collect(),
            total_weight,
        })
    }
}

/// The index that a class label stands for.
#[expect(
    clippy::cast_possible_truncation,
    reason = "the label is a whole number below MAX_CLASSES"
)]
pub(crate) fn class_index(label: f32) -> usize {
    label as usize
}

fn per_row(data: &Dataset, label: impl Fn(usize) -> f32 + Sync) -> Vec<f32> {
    let rows = (0..data.bins().rows()).into_par_iter();
    rows.map(|row| if data.weight(row) > 0.0 { label(row) } else { 0.0 }).collect()
}

fn numbers(data: &Dataset) -> Result<Vec<f32>> {
    let name = data.describe_target();
    let values = match data.target() {
        Target::Numbers(numbers) => per_row(data, |row| single(numbers[row])),
        Target::Texts { codes, texts } => {
            let parsed = texts.iter().map(|text| {
                parse_finite(text).map(single).ok_or_else(|| {
                    Error::Data(format!("squared loss needs numbers, but {name} holds {text:?}"))
                })
            });
            let parsed = parsed.collect::<Result<Vec<_>>>()?;
            per_row(data, |row| parsed[codes[row] as usize])
        }
    };
    match values.par_iter().position_first(|value| !value.is_finite()) {
        None => Ok(values),
        Some(row) => Err(Error::Data(format!(
            "row {} (counted from 0): {name} is beyond the range of 32-bit floats",
            text::count(row as u64)
        ))),
    }
}

/// Class indices and names. Classes that are all numbers sort as numbers, others as text.
fn classes(objective: Objective, data: &Dataset) -> Result<(Vec<f32>, Vec<String>)> {
    let (values, names) = match data.target() {
        Target::Numbers(numbers) => {
            let distinct = distinct_numbers(numbers, data);
            let index = |row: usize| distinct.partition_point(|&class| class < numbers[row]) as f32;
            (per_row(data, index), distinct.iter().map(f64::to_string).collect())
        }
        Target::Texts { codes, texts } => {
            let numbers: Option<Vec<f64>> = texts.iter().map(|text| parse_finite(text)).collect();
            let compare = |a: usize, b: usize| match &numbers {
                Some(numbers) => numbers[a].total_cmp(&numbers[b]),
                None => texts[a].cmp(&texts[b]),
            };
            // "1" and "1.0" are one class, under the spelling that came first.
            let mut sorted: Vec<usize> = (0..texts.len()).collect();
            sorted.sort_by(|&a, &b| compare(a, b));
            sorted.dedup_by(|a, b| compare(*a, *b).is_eq());
            let index = |code| sorted.partition_point(|&class| compare(class, code).is_lt()) as f32;
            let indices: Vec<f32> = (0..texts.len()).map(index).collect();
            let names = sorted.iter().map(|&class| texts[class].clone()).collect();
            (per_row(data, |row| indices[codes[row] as usize]), names)
        }
    };
    check_classes(objective, &data.describe_target(), names).map(|names| (values, names))
}

fn check_classes(objective: Objective, target: &str, names: Vec<String>) -> Result<Vec<String>> {
    let problem = match names.len() {
        1 => format!("has only one class, {:?}, so there is nothing to tell apart", names[0]),
        count if count > MAX_CLASSES => format!(
            "has more than {} different values, too many for classes; squared loss predicts a number",
            text::count(MAX_CLASSES as u64)
        ),
        count @ 3.. if objective == Objective::Binary => format!(
            "has {count} classes ({}), but the binary objective takes two; use multiclass",
            text::list(&names)
        ),
        _ => return Ok(names),
    };
    Err(Error::Data(format!("{target} {problem}")))
}

/// The values of the weighted rows in order; past [`MAX_CLASSES`], only some of them.
fn distinct_numbers(numbers: &[f64], data: &Dataset) -> Vec<f64> {
    let weighted = numbers.par_iter().enumerate().filter(|&(row, _)| data.weight(row) > 0.0);
    let add = |mut seen: BTreeSet<u64>, bits: u64| {
        if seen.len() <= MAX_CLASSES {
            seen.insert(bits);
        }
        seen
    };
    // Adding zero turns -0.0 into 0.0.
    let sets = weighted.map(|(_, number)| (number + 0.0).to_bits()).fold(BTreeSet::new, add);
    let seen = sets.reduce(BTreeSet::new, |a, b| b.into_iter().fold(a, add));
    let mut distinct: Vec<f64> = seen.into_iter().map(f64::from_bits).collect();
    distinct.sort_by(f64::total_cmp);
    distinct
}

fn parse_finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite()).map(|number| number + 0.0)
}

/// Sums `term(row)` into the group that it names, in fixed point, so that no order matters.
fn sums(rows: usize, groups: usize, term: impl Fn(usize) -> (usize, f64) + Sync) -> Vec<f64> {
    let terms = || (0..rows).into_par_iter().with_min_len(1 << 14).map(&term);
    let largest = terms().map(|(_, value)| value.abs()).reduce(|| 0.0, f64::max);
    if largest == 0.0 {
        return vec![0.0; groups];
    }
    // The power of two just below `largest` becomes 2^61.
    let factor = 2_f64.powi(61) / f64::from_bits(largest.to_bits() >> 52 << 52);
    #[expect(clippy::cast_possible_truncation, reason = "the product is below 2^62")]
    let add = |mut sums: Vec<i128>, (group, value): (usize, f64)| {
        sums[group] += i128::from((value * factor) as i64);
        sums
    };
    let merge = |a: Vec<i128>, b: Vec<i128>| a.iter().zip(b).map(|(a, b)| a + b).collect();
    let sums = terms().fold(|| vec![0; groups], add).reduce(|| vec![0; groups], merge);
    sums.into_iter().map(|sum| sum as f64 / factor).collect()
}
