//! A data set's target as one objective needs it: numbers or class indices, and the best constants.

use std::collections::{BTreeSet, HashSet};

use rayon::prelude::*;

use crate::boost::collective::share::{Share, weight_of};
use crate::boost::collective::team::Team;
use crate::boost::dataset::{Dataset, Target};
use crate::boost::loss::objective::{LabelRange, Link, MAX_CLASSES, Objective, Start, Task};
use crate::boost::loss::quantile;
use crate::boost::loss::rank::MAX_RELEVANCE;
use crate::data::single;
use crate::host_memory::Store;
use crate::{Error, Result, text};

/// The rows whose quantile the margins start from. The leaves then see all.
const QUANTILE_ROWS: u64 = 1 << 20;

/// For each row, its number less its `offset`, or its index in `classes`. 0 in rows of weight 0.
pub(crate) fn encode(
    objective: Objective,
    data: &Dataset,
    classes: &[String],
    offset: impl Fn(usize) -> f64 + Sync,
) -> Result<Store<f32>> {
    if objective.has_classes() {
        return class_indices(data, classes);
    }
    let values = numbers(objective, data, offset)?;
    if let Some(row) = values.par_iter().position_first(|value| !value.is_finite()) {
        let (row, name) = (text::row(row as u64), data.describe_target());
        return Err(Error::Data(format!("{row}: {name} is beyond the range of 32-bit floats")));
    }
    let (valid, expected) = range_of(objective);
    require(data, &values, valid, expected, objective).map(|()| values)
}

fn range_of(objective: Objective) -> (fn(f32) -> bool, &'static str) {
    match objective.definition().labels {
        LabelRange::Any => (f32::is_finite, "a finite number"),
        LabelRange::NotNegative => (|it| (0.0..=f32::MAX).contains(&it), "at least 0"),
        LabelRange::Positive => (|it| it > 0.0 && it.is_finite(), "above 0"),
        LabelRange::Probability => (|it| (0.0..=1.0).contains(&it), "from 0 to 1"),
    }
}

/// The labels of each target after the first.
pub(super) fn encode_more(objective: Objective, data: &Dataset) -> Result<Vec<Store<f32>>> {
    let takes_several =
        objective.definition().task == Task::Number && objective != Objective::Quantiles;
    let most = if takes_several { MAX_CLASSES } else { 1 };
    let expected = format_args!("at most {most} for {objective}");
    Error::require(data.targets() <= most, "the number of targets", expected, data.targets())?;
    let (valid, expected) = range_of(objective);
    let encode = |(numbers, index): (&Store<f64>, usize)| {
        let labels = per_row(data, |row| single(numbers[row]))?;
        let is_fault = |(row, &label): (usize, &f32)| data.weight(row) > 0.0 && !valid(label);
        let Some(row) = labels.par_iter().enumerate().position_first(is_fault) else {
            return Ok(labels);
        };
        let (at, name, label) =
            (text::row(row as u64), data.describe_target_at(index), numbers[row]);
        let label = if label.is_nan() { "empty or NaN".into() } else { label.to_string() };
        Err(Error::Data(format!("{at}: {name} is {label}, but must be {expected} for {objective}")))
    };
    data.sides.more_targets.iter().zip(1..).map(encode).collect()
}

/// For what ranks them.
pub(crate) fn require_relevances(data: &Dataset, labels: &[f32]) -> Result<()> {
    let valid = |label| (0.0..=MAX_RELEVANCE).contains(&label);
    require(data, labels, valid, &format!("from 0 to {MAX_RELEVANCE}"), "ranking")
}

pub(crate) fn require(
    data: &Dataset,
    labels: &[f32],
    valid: impl Fn(f32) -> bool + Sync,
    expected: &str,
    purpose: impl std::fmt::Display,
) -> Result<()> {
    let is_fault = |(row, &label): (usize, &f32)| data.weight(row) > 0.0 && !valid(label);
    let Some(row) = labels.par_iter().enumerate().position_first(is_fault) else { return Ok(()) };
    Err(Error::Data(format!(
        "{}: {} is {}, but must be {expected} for {purpose}",
        text::row(row as u64),
        data.describe_target(),
        labels[row]
    )))
}

/// The total weight of each class, or of all rows if there are no classes.
pub(crate) fn class_totals(
    team: &Team,
    labels: &[f32],
    weights: Option<&[f32]>,
    classes: usize,
) -> Result<Vec<f64>> {
    if classes == 0 && weights.is_none() && !team.is_spread() {
        return Ok(vec![labels.len() as f64]);
    }
    sums(team, labels.len(), classes.max(1), |row| {
        (if classes == 0 { 0 } else { class_index(labels[row]) }, weight_of(weights, row).into())
    })
}

/// For each output, the margin that is best for all rows at once.
pub(crate) fn best_constants(
    share: &Share,
    objective: Objective,
    labels: &[f32],
    weights: Option<&[f32]>,
    classes: usize,
) -> Result<Vec<f32>> {
    let totals = class_totals(&share.team, labels, weights, classes)?;
    let (total, weight) = (totals.iter().sum::<f64>(), |row| f64::from(weight_of(weights, row)));
    // A class that is absent, or labels that are all 0, still need a finite margin.
    let log = |value: f64| libm::log(value.max(1e-30));
    let term = |row| (0, weight(row) * f64::from(labels[row]));
    let mean = || sums(&share.team, labels.len(), 1, term).map(|sums| sums[0] / total);
    let quantile = |alpha| {
        #[expect(clippy::cast_possible_truncation, reason = "the share is at most 1")]
        let item = |row: usize| (labels[row], (weight(row) / total * 2_f64.powi(60)) as u64);
        let rows = share.sample(weights, QUANTILE_ROWS)?.rows.into_iter();
        let mut items: Vec<_> = rows.map(item).filter(|it| it.1 > 0).collect();
        match share.team.is_spread() {
            true => {
                quantile::select_across(&share.team, vec![&mut items], alpha, quantile::DIGIT_BITS)
            }
            false => Ok(vec![quantile::select(&mut items, alpha)]),
        }
    };
    Ok(match (objective.definition().start, objective.link()) {
        (Start::Zero, _) => vec![0.0],
        (Start::Quantile(alpha), _) => quantile(alpha)?,
        (Start::Mean, Link::Identity | Link::Sorted) => vec![single(mean()?)],
        (Start::Mean, Link::Exp) => vec![single(log(mean()?))],
        (Start::Mean, Link::Logistic) if classes == 0 => {
            vec![mean().map(|it| single((log(it) - log(1.0 - it)).clamp(-16.0, 16.0)))?]
        }
        (Start::Mean, Link::Logistic) => {
            vec![single(log(totals[1] / total) - log(totals[0] / total))]
        }
        (Start::Mean, Link::Softmax) => {
            totals.iter().map(|class| single(log(class / total))).collect()
        }
    })
}

/// The index that a class label stands for.
#[expect(
    clippy::cast_possible_truncation,
    reason = "the label is a whole number below MAX_CLASSES"
)]
pub(crate) fn class_index(label: f32) -> usize {
    label as usize
}

fn per_row(data: &Dataset, label: impl Fn(usize) -> f32 + Sync) -> Result<Store<f32>> {
    let label = |row| if data.weight(row) > 0.0 { label(row) } else { 0.0 };
    data.spill_budget.filled("labels", data.len(), label)
}

fn numbers(
    objective: Objective,
    data: &Dataset,
    offset: impl Fn(usize) -> f64 + Sync,
) -> Result<Store<f32>> {
    Ok(match &data.sides.target {
        Target::Numbers(numbers) => per_row(data, |row| single(numbers[row] - offset(row)))?,
        Target::Texts { codes, texts, .. } => {
            let parsed = texts.iter().map(|text| {
                parse_finite(text).ok_or_else(|| {
                    let name = data.describe_target();
                    Error::Data(format!(
                        "{objective} loss needs numbers, but {name} holds {text:?}"
                    ))
                })
            });
            let parsed = parsed.collect::<Result<Vec<_>>>()?;
            per_row(data, |row| single(parsed[codes[row] as usize] - offset(row)))?
        }
    })
}

/// The classes in `data`, if the objective has any. Those that are all numbers sort as numbers.
pub(crate) fn find_classes(objective: Objective, data: &Dataset) -> Result<Vec<String>> {
    let names = match &data.sides.target {
        _ if !objective.has_classes() => return Ok(Vec::new()),
        Target::Numbers(numbers) => {
            let mut all = data.team().gather(&distinct_numbers(numbers, data))?.concat();
            all.sort_by(f64::total_cmp);
            all.dedup();
            all.iter().map(f64::to_string).collect()
        }
        Target::Texts { texts, is_ordered: true, .. } => texts.clone(),
        Target::Texts { texts, .. } => {
            let numbers: Option<Vec<f64>> = texts.iter().map(|text| parse_finite(text)).collect();
            let compare = |a: usize, b: usize| match &numbers {
                Some(numbers) => numbers[a].total_cmp(&numbers[b]),
                None => texts[a].cmp(&texts[b]),
            };
            // In a text file `1` and `1.0` are one class, under the spelling that came first.
            let mut sorted: Vec<usize> = (0..texts.len()).collect();
            sorted.sort_by(|&a, &b| compare(a, b));
            let mut seen = HashSet::new();
            let are_numbers = numbers.is_some() && !data.sides.labels_are_text;
            sorted.retain(|&class| !are_numbers || seen.insert(without_fraction(&texts[class])));
            sorted.iter().map(|&class| texts[class].clone()).collect()
        }
    };
    check_classes(objective, &data.describe_target(), names)
}

/// A whole number without a fraction of zeros. Other spellings of one number, such as `1.1` and
/// `1.10`, or `01` and `1`, may be different codes.
fn without_fraction(number: &str) -> &str {
    number.split_once('.').filter(|it| it.1.bytes().all(|it| it == b'0')).map_or(number, |it| it.0)
}

/// Whether a reader of these names might take them for numbers or truths.
pub(crate) fn look_like_values(classes: &[String]) -> bool {
    let is_value =
        |it: &String| it.parse::<f64>().is_ok() || it.to_lowercase().parse::<bool>().is_ok();
    !classes.is_empty() && classes.iter().all(is_value)
}

/// The index of a class, by its spelling, or else by its value or its letter case.
pub(crate) fn find_class(classes: &[String], name: &str) -> Option<usize> {
    let only = |is_alike: &dyn Fn(&str) -> bool| {
        let mut alike = (0..classes.len()).filter(|&class| is_alike(&classes[class]));
        alike.next().filter(|_| alike.next().is_none())
    };
    // Past 2^53, different whole numbers parse alike.
    let number = parse_finite(name).filter(|it| it.abs() < 2_f64.powi(53));
    (classes.iter().position(|class| class == name))
        .or_else(|| only(&|class| without_fraction(class) == without_fraction(name)))
        .or_else(|| only(&|class| number.is_some() && parse_finite(class) == number))
        .or_else(|| only(&|class| class.eq_ignore_ascii_case(name)))
}

fn class_indices(data: &Dataset, classes: &[String]) -> Result<Store<f32>> {
    let index = |name: &str| {
        find_class(classes, name).map(|index| index as f32).ok_or_else(|| {
            let (target, classes) = (data.describe_target(), text::list(classes));
            Error::Data(format!("{target} holds {name:?}, which is none of the classes {classes}"))
        })
    };
    Ok(match &data.sides.target {
        Target::Numbers(numbers) => {
            let distinct = distinct_numbers(numbers, data);
            let indices =
                distinct.iter().map(|it| index(&it.to_string())).collect::<Result<Vec<_>>>()?;
            per_row(data, |row| indices[distinct.partition_point(|&class| class < numbers[row])])?
        }
        Target::Texts { codes, texts, .. } => {
            let indices = texts.iter().map(|text| index(text)).collect::<Result<Vec<_>>>()?;
            per_row(data, |row| indices[codes[row] as usize])?
        }
    })
}

fn check_classes(objective: Objective, target: &str, names: Vec<String>) -> Result<Vec<String>> {
    let problem = match names.len() {
        1 => format!("has only one class, {:?}, so there is nothing to tell apart", names[0]),
        count if count > MAX_CLASSES => format!(
            "has more than {} different values, too many for classes; squared loss predicts a number",
            text::count(MAX_CLASSES as u64)
        ),
        count @ 3.. if objective.definition().task == Task::TwoClasses => format!(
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
pub(super) fn sums(
    team: &Team,
    rows: usize,
    groups: usize,
    term: impl Fn(usize) -> (usize, f64) + Sync,
) -> Result<Vec<f64>> {
    let terms = || (0..rows).into_par_iter().with_min_len(1 << 14).map(&term);
    let mut largest = terms().map(|(_, value)| value.abs()).reduce(|| 0.0, f64::max);
    team.reduce(std::slice::from_mut(&mut largest), f64::max)?;
    if largest == 0.0 {
        return Ok(vec![0.0; groups]);
    }
    // The power of two just below `largest` becomes 2^61.
    let factor = 2_f64.powi(61) / f64::from_bits(largest.to_bits() >> 52 << 52);
    #[expect(clippy::cast_possible_truncation, reason = "the product is below 2^62")]
    let add = |mut sums: Vec<i128>, (group, value): (usize, f64)| {
        sums[group] += i128::from((value * factor) as i64);
        sums
    };
    let merge = |a: Vec<i128>, b: Vec<i128>| a.iter().zip(b).map(|(a, b)| a + b).collect();
    let mut sums = terms().fold(|| vec![0; groups], add).reduce(|| vec![0; groups], merge);
    team.sum_wide(&mut sums)?;
    Ok(sums.into_iter().map(|sum| sum as f64 / factor).collect())
}
