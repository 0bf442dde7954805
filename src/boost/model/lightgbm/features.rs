//! The features of one of LightGBM's models, with the names that pandas had for their categories.

use serde_json::Value;

use super::Section;
use super::trees::{ReadTree, Rule};
use crate::boost::encoding::dictionary::Dictionary;
use crate::boost::encoding::feature::{Coding, Feature, Holds, MAX_CODES};

/// Categories without names take no room in the file, but do in memory.
const MAX_NUMBERED_CATEGORIES: usize = 1 << 22;

/// What the file tells of one column.
#[derive(Default)]
struct Column {
    is_categorical: bool,
    /// Its least and greatest value in training, unless it had only one.
    range: Option<[f64; 2]>,
    cuts: Vec<f64>,
    /// Whether some split takes 0 for a number, and whether one takes it for missing.
    zeros: [bool; 2],
    /// One more than the highest code in a set.
    codes: usize,
}

impl Column {
    /// `info` is `none`, a range such as `[0:9.5]`, or codes such as `-1:2:0`.
    fn new(info: &str) -> Self {
        let numbers =
            info.trim_matches(['[', ']']).split(':').filter_map(|it| it.parse::<f64>().ok());
        let range = numbers.map(|it| [it; 2]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]);
        Self { is_categorical: range.is_some() && !info.starts_with('['), range, ..Self::default() }
    }

    fn could_have(&self, categories: &[String]) -> bool {
        let least = if self.is_categorical { -1.0 } else { 0.0 };
        let is_code = |it: &f64| it.fract() == 0.0 && (least..categories.len() as f64).contains(it);
        self.range.is_none_or(|range| range.iter().all(is_code))
    }

    fn feature(mut self, name: &str, categories: Option<Vec<String>>) -> Result<Feature, String> {
        let categorical = |all| Feature::new(name, Coding::Categories(Dictionary::new(all)));
        if self.zeros == [true; 2]
            || self.zeros[1] && categories.is_some()
            || self.codes > 0 && !self.cuts.is_empty()
        {
            return Err(format!("its splits read {name:?} in two ways"));
        } else if let Some(all) = categories {
            return Ok(categorical(all).coded());
        } else if self.is_categorical || self.codes > 0 {
            return Ok(categorical((0..self.codes).map(|it| it.to_string()).collect()).opened());
        }
        self.cuts.retain(|it| it.is_finite());
        self.cuts.sort_by(f64::total_cmp);
        self.cuts.dedup();
        let feature = Feature::new(name, Coding::Cuts(self.cuts)).holding(Holds::Unknown);
        Ok(if self.zeros[1] { feature.with_missing(&[0.0]) } else { feature })
    }
}

/// `rest` is the file after its trees.
pub(super) fn read(
    header: &Section<'_>,
    rest: &str,
    trees: &[ReadTree],
) -> Result<Vec<Feature>, String> {
    let names: Vec<String> = header.list("feature_names")?;
    let mut columns =
        Vec::from_iter(header.list::<String>("feature_infos")?.iter().map(|it| Column::new(it)));
    if columns.len() != names.len() {
        return Err("its lists of features differ in length".into());
    }
    let stated =
        rest.lines().find_map(|it| it.strip_prefix("[categorical_feature: ")?.strip_suffix(']'));
    for index in stated.unwrap_or_default().split(',').filter_map(|it| it.parse::<usize>().ok()) {
        columns.get_mut(index).into_iter().for_each(|it| it.is_categorical = true);
    }
    for (feature, rule) in trees.iter().flat_map(ReadTree::rules) {
        let column =
            columns.get_mut(feature).ok_or("a tree tests a feature that does not exist")?;
        match rule {
            &Rule::Above { threshold, zero_is_missing } => {
                column.cuts.push(threshold.next_up());
                column.zeros[usize::from(zero_is_missing)] = true;
            }
            Rule::Codes(codes) => {
                column.codes = column.codes.max(codes.last().map_or(1, |it| it + 1))
            }
        }
    }
    let codes = || columns.iter().map(|it| it.codes);
    if codes().any(|it| it > MAX_CODES) || codes().sum::<usize>() > MAX_NUMBERED_CATEGORIES {
        return Err(format!("a feature has codes over {MAX_CODES}, or all have too many"));
    }
    let categories = assign(&columns, frame_categories(rest)?)?;
    let is_array = names.iter().enumerate().all(|(at, name)| *name == format!("Column_{at}"));
    let names = names
        .into_iter()
        .enumerate()
        .map(|(at, name)| if is_array { format!("x{at}") } else { name });
    columns
        .into_iter()
        .zip(names)
        .zip(categories)
        .map(|((column, name), all)| column.feature(&name, all))
        .collect()
}

/// Those of each column that was categorical to pandas, in the order of their codes.
fn frame_categories(rest: &str) -> Result<Vec<Vec<String>>, String> {
    let json =
        rest.lines().rev().find_map(|it| it.strip_prefix("pandas_categorical:")).unwrap_or("null");
    let lists: Option<Vec<Vec<Value>>> = serde_json::from_str(json)
        .map_err(|it| format!("its pandas_categorical is damaged ({it})"))?;
    let spelled = |value: Value| match (&value, value.as_f64()) {
        (Value::String(text), _) => text.clone(),
        (_, Some(number)) if value.is_f64() => number.to_string(),
        _ => value.to_string(),
    };
    Ok(lists.into_iter().flatten().map(|list| list.into_iter().map(spelled).collect()).collect())
}

/// The file has the `lists` in the order of their columns, but does not name those. Mostly they are the categorical ones.
fn assign(columns: &[Column], lists: Vec<Vec<String>>) -> Result<Vec<Option<Vec<String>>>, String> {
    let categorical = Vec::from_iter((0..columns.len()).filter(|&at| columns[at].is_categorical));
    let fits = |at: usize, list: &[String]| columns[at].could_have(list);
    let places = if categorical.len() == lists.len()
        && categorical.iter().zip(&lists).all(|(&at, list)| fits(at, list))
    {
        categorical
    } else {
        // If the earliest places that fit are also the latest, there are no others.
        let mut free = 0..columns.len();
        let earliest: Option<Vec<_>> =
            lists.iter().map(|list| free.find(|&at| fits(at, list))).collect();
        let mut free = 0..columns.len();
        let latest: Option<Vec<_>> =
            lists.iter().rev().map(|list| free.rfind(|&at| fits(at, list))).collect();
        let is_sure =
            |it: &Vec<usize>| latest.as_ref().is_some_and(|latest| latest.iter().rev().eq(it));
        earliest.filter(is_sure).ok_or(
            "it does not tell which columns its pandas categories belong to; \
             train with every categorical column, and only those, among the categorical features",
        )?
    };
    let mut assigned = vec![None; columns.len()];
    places.into_iter().zip(lists).for_each(|(at, list)| assigned[at] = Some(list));
    Ok(assigned)
}
