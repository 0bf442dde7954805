//! How an export numbers each feature's categories.
//!
//! XGBoost takes the numbers of an array for codes, and before 3.1 it also takes a frame's own codes.
//! So the codes are those that a table like the training table would bring.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::Names;
use crate::boost::encoding::dictionary::Dictionary;
use crate::boost::encoding::feature::Feature;

/// XGBoost's number for 64-bit integers.
const INT64: u8 = 15;

#[derive(Default)]
pub(super) struct Codes {
    /// XGBoost's code for each of our categories.
    pub codes: Vec<usize>,
    pub names: Names,
    /// The codes in the order of their names.
    pub sorted: Vec<usize>,
}

/// Whether they have names of their own, unlike the columns of an array.
pub(super) fn are_named(features: &[Feature]) -> bool {
    features.iter().enumerate().any(|(at, it)| it.name() != format!("x{at}"))
}

/// The features, with the `levels` of those columns whose codes an export would not find by itself.
pub(crate) fn with_levels(
    features: &[Feature],
    levels: Vec<(String, Vec<String>)>,
) -> Arc<[Feature]> {
    let (is_named, levels) = (are_named(features), HashMap::from_iter(levels));
    let told = |feature: &Feature| {
        let (all, levels) = (feature.categories()?, levels.get(feature.name())?);
        let may_be_usual = !is_named || levels.len() == all.len();
        let is_usual =
            may_be_usual && usual_levels(all, is_named).is_some_and(|usual| usual == *levels);
        (!is_usual).then(|| feature.clone().with_levels(levels.clone()))
    };
    let all: Vec<_> =
        features.par_iter().map(|it| told(it).unwrap_or_else(|| it.clone())).collect();
    all.into()
}

/// The names as whole numbers, if they are all different ones.
fn integers(names: &[String]) -> Option<Vec<i64>> {
    let integer = |name: &String| {
        let digits = name.strip_suffix(".0").unwrap_or(name);
        digits.parse::<i64>().ok().filter(|number| number.to_string() == digits)
    };
    let all: Vec<_> = names.iter().map(integer).collect::<Option<_>>()?;
    (!all.is_empty() && HashSet::from_iter(&all).len() == all.len()).then_some(all)
}

/// The categories by their codes: sorted, as in a data frame; but the numbers of an array are their
/// own codes. `None` if those cannot be codes.
fn usual_levels(all: &[String], is_named: bool) -> Option<Vec<String>> {
    let numbers: Option<Vec<f64>> = all.iter().map(|it| it.parse().ok()).collect();
    let mut order = Vec::from_iter(0..all.len());
    match (integers(all), numbers) {
        (Some(values), _) if !is_named => {
            let code =
                |it: i64| usize::try_from(it).ok().filter(|&it| it < 4 * all.len() + (1 << 15));
            let last =
                values.into_iter().map(code).collect::<Option<Vec<_>>>()?.into_iter().max()?;
            return Some((0..=last).map(|code| code.to_string()).collect());
        }
        (None, Some(_)) if !is_named && !all.is_empty() => return None,
        (Some(values), _) => order.sort_by_key(|&index| values[index]),
        (None, _) => order.sort_by_key(|&index| &all[index]),
    }
    Some(order.into_iter().map(|index| all[index].clone()).collect())
}

impl Codes {
    /// `None` for the categories of an array that XGBoost could not take for codes.
    pub fn of(feature: &Feature, is_named: bool) -> Option<Self> {
        let Some(all) = feature.categories() else {
            let names = Names { offsets: Some(Vec::new()), ..Names::default() };
            return Some(Self { names, ..Self::default() });
        };
        // Levels serve only if they tell all of the categories apart.
        let is_whole = |it: &Dictionary| {
            !it.repeats_a_name() && all.iter().all(|name| it.category(name).is_some())
        };
        let stated = Some(Dictionary::new(feature.levels().to_vec()))
            .filter(|it| !it.is_empty() && is_whole(it));
        let levels = match stated {
            _ if feature.has_codes() => Dictionary::new(all.to_vec()),
            Some(levels) => levels,
            None => Dictionary::new(usual_levels(all, is_named)?),
        };
        let codes =
            all.iter().map(|it| Some(levels.category(it)? as usize)).collect::<Option<_>>()?;
        let mut sorted = Vec::from_iter(0..levels.len());
        if let Some(values) = integers(&levels) {
            sorted.sort_by_key(|&code| values[code]);
            let names = Names { offsets: None, integer_type: Some(INT64), values };
            return Some(Self { codes, names, sorted });
        }
        sorted.sort_by_key(|&code| &levels[code]);
        let ends = levels.iter().scan(0, |end, name| {
            *end += name.len();
            Some(*end)
        });
        let values = levels.iter().flat_map(|name| name.bytes()).map(|it| it.cast_signed().into());
        let offsets = Some([0].into_iter().chain(ends).collect());
        Some(Self {
            codes,
            names: Names { offsets, integer_type: None, values: values.collect() },
            sorted,
        })
    }
}
