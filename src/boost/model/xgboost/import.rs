//! Reads a model that XGBoost wrote. The caller checks the result.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{CLASSES, CLASSES_ARE_TEXT, Flag, MISSING, Names, Nodes, PREDICTION_ONLY, TARGET};
use crate::boost::encoding::dictionary::Dictionary;
use crate::boost::encoding::feature::{Coding, Feature, Holds, MAX_CODES};
use crate::boost::loss::objective::{Link, MAX_CLASSES, Objective, XgboostName};
use crate::boost::model::format::Contents;
use crate::boost::model::settings::Settings;
use crate::boost::model::tree::Tree;
use crate::data::single;
use crate::data::{Csr, lowest_double};

/// Categories without names take no room in the file, but do in memory.
const MAX_NUMBERED_CATEGORIES: usize = 1 << 22;

type Strings = BTreeMap<String, String>;

#[derive(Deserialize)]
struct File {
    learner: Learner,
}

#[derive(Deserialize)]
struct Learner {
    #[serde(default)]
    attributes: Strings,
    #[serde(default)]
    feature_names: Vec<String>,
    #[serde(default)]
    feature_types: Vec<String>,
    gradient_booster: Booster,
    learner_model_param: Strings,
    objective: Value,
}

#[derive(Deserialize)]
struct Booster {
    name: String,
    #[serde(default)]
    model: Forest,
    /// For DART, the trees and a factor for each.
    gbtree: Option<Box<Booster>>,
    #[serde(default)]
    weight_drop: Vec<f32>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Forest {
    trees: Vec<Nodes>,
    tree_info: Vec<usize>,
    gbtree_model_param: Strings,
    cats: Cats,
    /// Where later releases keep the factors of DART.
    weight_drop: Vec<f32>,
}

#[derive(Default, Deserialize)]
struct Cats {
    enc: Vec<Names>,
}

/// One number, or a list of them in brackets.
fn numbers(text: Option<&str>, name: &str) -> Result<Vec<f32>, String> {
    let parts = text.unwrap_or_default().trim_matches(['[', ']', '(', ')']).split(',');
    parts.map(|part| part.trim().parse().map_err(|_| format!("its {name} is no number"))).collect()
}

/// XGBoost keeps any value as a string, which here is of JSON.
fn attribute<T: DeserializeOwned>(all: &Strings, name: &str) -> Option<T> {
    serde_json::from_slice(&as_json(all.get(name)?.as_bytes())).ok()
}

fn objective(json: &Value) -> Result<Objective, String> {
    let name = json["name"].as_str().unwrap_or_default();
    if PREDICTION_ONLY.contains(&name) {
        return Ok(Objective::Squared);
    }
    let has_its_errors = |theirs: &XgboostName| {
        let stated = |&(key, value): &(&str, &str)| json[theirs.group][key] == value;
        name != "survival:aft" || theirs.fixed.iter().all(stated)
    };
    let named = |objective: Objective| {
        Some((
            objective,
            objective
                .definition()
                .xgboost
                .filter(|it| it.names.contains(&name) && has_its_errors(it))?,
        ))
    };
    let Some((objective, XgboostName { group, key, .. })) = Objective::all().find_map(named) else {
        return Err(format!("Tilewise has no objective like XGBoost's {name:?}"));
    };
    if objective.definition().parameter.is_none() {
        return Ok(objective);
    }
    Ok(objective.with_parameter(numbers(json[group][key].as_str(), key)?[0]).unwrap_or(objective))
}

/// XGBoost 2 writes the threshold of a categorical split as `NaN`, which is no JSON. This makes it null,
/// and an infinite threshold the farthest f32, which parts the values that XGBoost takes alike.
pub(in super::super) fn as_json(json: &[u8]) -> Vec<u8> {
    let (mut out, mut in_string, mut is_escaped) = (Vec::with_capacity(json.len()), false, false);
    for &byte in json {
        out.push(byte);
        in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        if !in_string && out.ends_with(b"NaN") {
            out.splice(out.len() - 3.., *b"null");
        } else if !in_string && out.ends_with(b"Infinity") {
            out.splice(out.len() - 8.., *b"3.4028235e38");
        }
    }
    out
}

pub(in super::super) fn import(json: &[u8]) -> Result<Contents, String> {
    let File { learner } = serde_json::from_slice(json).map_err(|error| error.to_string())?;
    let Learner { mut attributes, gradient_booster: booster, learner_model_param: shape, .. } =
        learner;
    let objective = objective(&learner.objective)?;
    let count = |name: &str| shape.get(name).and_then(|it| it.parse::<usize>().ok()).unwrap_or(0);
    let (features, outputs) = (count("num_feature"), count("num_class").max(1));
    if !["gbtree", "dart"].contains(&booster.name.as_str()) {
        return Err(format!("XGBoost's booster {:?} has no trees", booster.name));
    }
    let forest = booster.gbtree.map_or(booster.model, |inner| inner.model);
    let has_vectors =
        |it: &Nodes| !matches!(it.tree_param["size_leaf_vector"].as_str(), None | Some("0" | "1"));
    if count("num_target") > 1 || forest.trees.iter().any(has_vectors) {
        return Err("it has several targets, or leaves with several values".into());
    }
    if features > Csr::MAX_COLUMNS || outputs > MAX_CLASSES {
        return Err("it has too many features or classes".into());
    }

    let mut uses = vec![Use::default(); features];
    let mut by_output = vec![Vec::new(); outputs];
    for (index, nodes) in forest.trees.iter().enumerate() {
        let factor = booster
            .weight_drop
            .get(index)
            .or(forest.weight_drop.get(index))
            .copied()
            .unwrap_or(1.0);
        let trees = forest.tree_info.get(index).and_then(|&output| by_output.get_mut(output));
        let tree = nodes.to_tree(factor, &mut uses);
        trees
            .zip(tree)
            .map(|(trees, tree)| trees.push(tree))
            .ok_or(format!("tree {index} is damaged"))?;
    }
    let numbered = uses.iter().map(|it| it.categories.min(MAX_CODES));
    if numbered.sum::<usize>() > MAX_NUMBERED_CATEGORIES.max(json.len()) {
        return Err("its features have too many categories".into());
    }
    let estimator = attribute::<Value>(&attributes, "scikit_learn").unwrap_or_default();
    let missing: Vec<f64> = attribute(&attributes, MISSING)
        .unwrap_or_else(|| Vec::from_iter(estimator["missing"].as_f64()));
    let feature = |(place, used): (usize, &Use)| {
        let name = learner.feature_names.get(place).cloned().unwrap_or_else(|| format!("x{place}"));
        let is_categorical = learner.feature_types.get(place).is_some_and(|it| it == "c");
        used.feature(&name, is_categorical, forest.cats.enc.get(place))
            .map(|it| it.with_missing(&missing))
    };
    let features = uses.iter().enumerate().map(feature).collect::<Result<Vec<_>, _>>()?;
    let rounds = by_output[0].len();
    if rounds == 0 || by_output.iter().any(|trees| trees.len() != rounds) {
        return Err("it has no trees, or more for one class than for another".into());
    }

    let mut contents = Contents::new(Settings::new(objective), features.into());
    let mut by_output: Vec<_> = by_output.into_iter().map(Vec::into_iter).collect();
    for _ in 0..rounds {
        for (tree, thresholds) in by_output.iter_mut().flat_map(Iterator::next) {
            contents.trees.push(with_tests(tree, &thresholds, &contents.features));
        }
        contents.settings.rounds += 1;
    }
    // XGBoost's estimators predict with the rounds up to the best.
    if let Some(best) = attribute::<u32>(&attributes, "best_iteration") {
        let parallel =
            attribute::<u32>(&forest.gbtree_model_param, "num_parallel_tree").unwrap_or(1);
        let kept =
            best.saturating_add(1).saturating_mul(parallel.max(1)).min(contents.settings.rounds);
        contents.later_trees = contents.trees.split_off(kept as usize * outputs);
        contents.settings.rounds = kept;
    }
    let link = if learner.objective["name"] == "binary:logitraw" {
        Link::Identity
    } else {
        objective.link()
    };
    let scores = numbers(shape.get("base_score").map(String::as_str), "base score")?;
    let margin = |&score: &f32| match (link, f64::from(score)) {
        (Link::Logistic, share) => single(libm::log(share / (1.0 - share))),
        (Link::Exp, mean) => single(libm::log(mean)),
        _ => score,
    };
    contents.base_margins = scores.iter().cycle().take(outputs).map(margin).collect();
    if objective.has_classes() {
        // Releases before 2 record the labels that their estimator numbered.
        let labels = estimator["classes_"].as_array().filter(|it| it.len() == outputs.max(2));
        let spelled = |label: &Value| label.as_str().map_or_else(|| label.to_string(), Into::into);
        let named =
            attribute(&attributes, CLASSES).or_else(|| Some(labels?.iter().map(spelled).collect()));
        contents.classes_are_text = attributes.contains_key(CLASSES_ARE_TEXT)
            || labels.is_some_and(|all| all.iter().all(Value::is_string));
        contents.classes =
            named.unwrap_or_else(|| (0..outputs.max(2)).map(|it| it.to_string()).collect());
    }
    (contents.target, contents.absent_is_missing) = (attributes.remove(TARGET), true);
    contents.imported = learner.objective["name"].as_str().map(Into::into);
    Ok(contents)
}

/// How the trees test one feature.
#[derive(Clone, Default)]
struct Use {
    cuts: Vec<f64>,
    /// One more than the highest category in a set.
    categories: usize,
}

impl Use {
    fn feature(
        &self,
        name: &str,
        is_categorical: bool,
        names: Option<&Names>,
    ) -> Result<Feature, String> {
        if !is_categorical && self.categories == 0 {
            let mut cuts = self.cuts.clone();
            cuts.sort_by(f64::total_cmp);
            cuts.dedup();
            return Ok(Feature::new(name, Coding::Cuts(cuts)).holding(Holds::Unknown));
        }
        let named = names.filter(|it| !it.values.is_empty());
        if !self.cuts.is_empty() || (named.is_none() && self.categories > MAX_CODES) {
            return Err(format!("{name:?} has over {MAX_CODES} categories, or thresholds as well"));
        }
        let feature = |all: Vec<_>| Feature::new(name, Coding::Categories(Dictionary::new(all)));
        let Some(Names { offsets, values, .. }) = named else {
            // The categories are their codes, of which only those in sets are known.
            return Ok(feature((0..self.categories).map(|it| it.to_string()).collect()).opened());
        };
        let Some(offsets) = offsets else {
            return Ok(feature(values.iter().map(i64::to_string).collect()).coded());
        };
        let bytes: Vec<_> = values.iter().map(|value| value.to_le_bytes()[0]).collect();
        let text = |ends: &[usize]| String::from_utf8(bytes.get(ends[0]..ends[1])?.into()).ok();
        let all: Option<_> = offsets.windows(2).map(text).collect();
        all.map(|all| feature(all).coded())
            .ok_or(format!("the categories of {name:?} are not stored as valid UTF-8"))
    }
}

impl Nodes {
    /// The tree without its numeric tests, and each node's cut; or `None` if it is damaged.
    fn to_tree(&self, factor: f32, uses: &mut [Use]) -> Option<(Tree, Vec<f64>)> {
        let (mut tree, mut cuts, mut queue) = (Tree::default(), Vec::new(), vec![0]);
        while let Some(&node) = queue.get(tree.left.len()) {
            let (condition, cover) =
                (*self.split_conditions.get(node)?, *self.sum_hessian.get(node)?);
            cuts.push(condition.map_or(0.0, lowest_double));
            let Ok(left) = usize::try_from(*self.left_children.get(node)?) else {
                tree.push([0; 3], false, [condition? * factor, 0.0, cover]);
                continue;
            };
            let feature = *self.split_indices.get(node)?;
            let (used, mut test) = (uses.get_mut(feature)?, 0);
            if self.split_type.get(node) == Some(&1) {
                let index = self.categories_nodes.binary_search(&node).ok()?;
                let set = self.categories.get(*self.categories_segments.get(index)?..)?;
                let mut set = set.get(..*self.categories_sizes.get(index)?)?.to_vec();
                set.sort_unstable();
                used.categories =
                    used.categories.max(set.last().map_or(1, |it| it.saturating_add(1)));
                test = tree.category_sets.len();
                tree.category_sets.push(set);
            } else {
                used.cuts.push(lowest_double(condition?));
            }
            let missing_right =
                matches!(self.default_left.get(node)?, Flag::Number(0) | Flag::Boolean(false));
            let gain = *self.loss_changes.get(node)?;
            tree.push([queue.len(), feature, test], missing_right, [0.0, gain, cover]);
            queue.extend([left, usize::try_from(*self.right_children.get(node)?).ok()?]);
            // More nodes than there are means a cycle.
            self.left_children.get(queue.len() - 1)?;
        }
        Some((tree, cuts))
    }
}

fn with_tests(mut tree: Tree, node_cuts: &[f64], features: &[Feature]) -> Tree {
    for node in tree.splits().collect::<Vec<_>>() {
        let feature = &features[tree.feature[node]];
        match (feature.cuts(), feature.categories()) {
            (Some(cuts), _) => tree.test[node] = cuts.partition_point(|&cut| cut < node_cuts[node]),
            (_, all) => {
                let known = all.unwrap_or_default().len();
                tree.category_sets[tree.test[node]].retain(|&code| code < known);
            }
        }
    }
    tree
}

#[cfg(test)]
mod tests {
    #[test]
    fn what_is_no_json_is_replaced_outside_strings() {
        let json = super::as_json(br#"["NaN \"Infinity",NaN,-Infinity]"#);
        assert_eq!(json, br#"["NaN \"Infinity",null,-3.4028235e38]"#);
    }
}
