//! Writes a model for XGBoost.

use std::collections::VecDeque;

use serde_json::{Value, json};

use super::codes::{Codes, are_named};
use super::pairs::{Parting, Place};
use super::{CLASSES, CLASSES_ARE_TEXT, Flag, MISSING, Nodes, TARGET};
use crate::boost::encoding::feature::Feature;
use crate::boost::loss::objective::{Definition, Link, Objective, Task, XgboostName};
use crate::boost::model::Model;
use crate::boost::model::derived::Derivation;
use crate::boost::model::tree::{OutputTree, Tree};
use crate::data::lowest_double;
use crate::data::single;
use crate::{Error, Result, text};

const NO_PARENT: i64 = i32::MAX as i64;
/// Combinations may make a model so many nodes larger, which is about 1 GB of JSON.
const MAX_ADDED_NODES: usize = 1 << 24;
/// A cut that no f32 stands for is rounded in a column of at least so many, if those beside it are so many steps of f32 away.
const MANY_CUTS: usize = 64;
const ROOM_STEPS: f64 = 256.0;

/// A split as XGBoost will make it.
struct Split {
    feature: usize,
    threshold: f32,
    categories: Option<Vec<usize>>,
    missing_left: bool,
    /// Whether our left child becomes the right one.
    swapped: bool,
}

fn inexpressible(reason: String) -> Error {
    Error::Data(format!("XGBoost's format cannot express this model: {reason}"))
}

impl Model {
    /// The model in XGBoost's JSON format, which XGBoost 2.1 and later load.
    ///
    /// It fails, and says why, where XGBoost would predict otherwise: for one, if a tree tests a text,
    /// or tells apart values that are one to `f32`.
    pub fn to_xgboost_json(&self) -> Result<String> {
        let (features, outputs) = (self.features(), self.outputs());
        // XGBoost refuses a plain array if the model has names.
        let named = are_named(features);
        let codes_of = |feature: &Feature| {
            Codes::of(feature, named).ok_or_else(|| {
                inexpressible(format!(
                    "it would take the categories of {:?} in an array for codes, which must be small \
                     whole numbers; number them from 0, or name the columns",
                    feature.name()
                ))
            })
        };
        let codes = features.iter().map(codes_of).collect::<Result<Vec<_>>>()?;
        self.require_single("").map_err(|_| {
            inexpressible(
                "its predictions lie too far from 0 for 32-bit floats to tell them apart".into(),
            )
        })?;
        let start = single(self.origin().unwrap_or(0.0) + f64::from(self.base_margins()[0]));
        // A base score is one number, and on the scale of the prediction. Where that would round
        // or drop a base margin, the first round's leaves take it instead.
        let (base_score, in_leaves) = match self.objective().link() {
            Link::Sorted => return Err(inexpressible("it would not sort the quantiles".into())),
            Link::Identity if outputs == 1 => (start, &[][..]),
            Link::Logistic => (0.5, self.base_margins()),
            Link::Exp => (1.0, self.base_margins()),
            Link::Identity | Link::Softmax => (0.0, self.base_margins()),
        };
        let mut room = MAX_ADDED_NODES;
        let convert = |(id, OutputTree { tree, .. })| {
            let offset = in_leaves.get(id).copied().unwrap_or(0.0);
            let nodes = self.export_tree((id, &tree), offset, &codes, room)?;
            room -= nodes.parents.len().saturating_sub(tree.left.len()).min(room);
            Ok(nodes)
        };
        let trees = self.output_trees().enumerate().map(convert).collect::<Result<Vec<_>>>()?;

        let mut model = json!({
            "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": trees.len().to_string()},
            "iteration_indptr": Vec::from_iter((0..=trees.len()).step_by(outputs)),
            "tree_info": Vec::from_iter((0..trees.len()).map(|tree| tree % outputs)),
            "trees": null,
        });
        let is_categorical = |feature: &Feature| feature.categories().is_some();
        let has_categories = features.iter().any(is_categorical);
        if has_categories && !features.iter().any(Feature::is_open) {
            let ends = codes.iter().scan(0, |end, it| {
                *end += it.sorted.len();
                Some(*end)
            });
            model["cats"] = json!({
                "enc": Vec::from_iter(codes.iter().map(|it| &it.names)),
                "feature_segments": Vec::from_iter([0].into_iter().chain(ends)),
                "sorted_idx": Vec::from_iter(codes.iter().flat_map(|it| &it.sorted)),
            });
        }
        let mut attributes = json!({});
        if !self.classes().is_empty() {
            attributes[CLASSES] = json!(self.classes()).to_string().into();
        }
        if let Some(target) = self.target() {
            attributes[TARGET] = target.into();
        }
        if self.classes_are_text() {
            attributes[CLASSES_ARE_TEXT] = "true".into();
        }
        if let Some(missing) = features.iter().map(Feature::missing).find(|it| !it.is_empty()) {
            attributes[MISSING] = json!(missing).to_string().into();
        }
        let types = features.iter().map(|it| if is_categorical(it) { "c" } else { "float" });
        let learner = json!({
            "attributes": attributes,
            "feature_names": Vec::from_iter(features.iter().map(Feature::name).filter(|_| named)),
            "feature_types": Vec::from_iter(types.filter(|_| named || has_categories)),
            "gradient_booster": {"name": "gbtree", "model": model},
            "learner_model_param": {
                "base_score": format!("{base_score:E}"),
                "boost_from_average": "0",
                "num_class": if self.objective().link() == Link::Softmax { outputs } else { 0 }.to_string(),
                "num_feature": features.len().to_string(),
                "num_target": if self.objective().link() == Link::Softmax { 1 } else { outputs }.to_string(),
            },
            "objective": objective(self.objective(), outputs)?,
        });
        // As a `Value` the trees would take many times the room of their text.
        let text = json!({"learner": learner, "version": [3, 2, 0]}).to_string();
        let trees = serde_json::to_string(&trees).expect("they hold no map");
        Ok(text.replacen("\"trees\":null", &format!("\"trees\":{trees}"), 1))
    }

    /// It may come out larger by so much `room`.
    fn export_tree(
        &self,
        (id, tree): (usize, &Tree),
        offset: f32,
        codes: &[Codes],
        room: usize,
    ) -> Result<Nodes> {
        let mut means = tree.value.iter().map(|value| value + offset).collect::<Vec<_>>();
        for node in tree.splits().rev() {
            let [left, right] = [0, 1].map(|side| tree.left[node] + side);
            let share = f64::from(tree.cover[right]) / f64::from(tree.cover[node]).max(1e-300);
            let [left, right] = [left, right].map(|child| f64::from(means[child]));
            means[node] = single(left + (right - left) * share.min(1.0));
        }
        let mut out = Nodes { id, ..Nodes::default() };
        let mut queue = VecDeque::from([(Place::root(), NO_PARENT)]);
        let number = |index: usize| (index as u64).cast_signed();
        while let Some((mut place, parent)) = queue.pop_front() {
            let (parting, index) = (place.settle(self, tree), out.parents.len());
            let (node, next) = (place.node, index + 1 + queue.len());
            if next > tree.left.len() + room {
                return Err(inexpressible(format!(
                    "its combinations of categories would take over {} further nodes; \
                     train with 0 combinations, or export it to ONNX",
                    text::count(MAX_ADDED_NODES as u64)
                )));
            }
            out.parents.push(parent);
            out.base_weights.push(means[node]);
            out.loss_changes.push(single(f64::from(tree.gain[node]) * place.share));
            out.sum_hessian.push(single(f64::from(tree.cover[node]) * place.share));
            let (split, places) = match parting {
                Some(Parting { feature, listed, places }) => {
                    let split = Split {
                        feature,
                        threshold: 0.0,
                        categories: None,
                        missing_left: true,
                        swapped: false,
                    };
                    (Some(split.listing(listed, codes)), places)
                }
                None => {
                    let split =
                        (tree.left[node] != 0).then(|| self.export_split(tree, node, codes));
                    (split.transpose()?, [0, 1].map(|side| place.at(tree.left[node] + side)))
                }
            };
            let split = split.map(|it| self.with_absent_as_zero(it, codes)).transpose()?;
            let child = |side| split.as_ref().map_or(-1, |_| number(next + side));
            out.left_children.push(child(0));
            out.right_children.push(child(1));
            out.split_indices.push(split.as_ref().map_or(0, |it| it.feature));
            out.split_conditions.push(Some(split.as_ref().map_or(means[node], |it| it.threshold)));
            out.split_type.push(split.as_ref().is_some_and(|it| it.categories.is_some()).into());
            out.default_left
                .push(Flag::Number(split.as_ref().is_some_and(|it| it.missing_left).into()));
            let Some(split) = split else { continue };
            let sides = if split.swapped { [1, 0] } else { [0, 1] };
            queue.extend(sides.map(|side| (places[side].clone(), number(index))));
            if let Some(categories) = split.categories {
                out.categories_nodes.push(index);
                out.categories_segments.push(out.categories.len());
                out.categories_sizes.push(categories.len());
                out.categories.extend(categories);
            }
        }
        // XGBoost's SHAP values need each cover to be the sum of its children's.
        for node in (0..out.parents.len()).rev().filter(|_| out.parents.len() != tree.left.len()) {
            if let Ok(left) = usize::try_from(out.left_children[node]) {
                out.sum_hessian[node] = out.sum_hessian[left] + out.sum_hessian[left + 1];
            }
        }
        out.tree_param = json!({
            "num_deleted": "0",
            "num_feature": self.features().len().to_string(),
            "num_nodes": out.parents.len().to_string(),
            "size_leaf_vector": "1",
        });
        Ok(out)
    }

    /// XGBoost takes what a sparse table leaves out for missing. If it was 0 in training, missing
    /// values must therefore go where 0 goes.
    fn with_absent_as_zero(&self, split: Split, codes: &[Codes]) -> Result<Split> {
        let Some(with_missing) = &self.0.sparse else { return Ok(split) };
        let feature = &self.features()[split.feature];
        let zero = feature.dictionary().and_then(|names| names.category("0"));
        let missing_left = match (&split.categories, zero) {
            _ if feature.number(0.0).is_nan() => split.missing_left,
            (None, _) => 0.0 < split.threshold,
            (Some(listed), Some(zero)) => {
                !listed.contains(&codes[split.feature].codes[zero as usize])
            }
            (Some(_), None) => split.missing_left && !feature.is_open(),
        };
        if missing_left != split.missing_left && with_missing.contains(&split.feature) {
            return Err(inexpressible(format!(
                "it tells the absent entries of {:?} from its missing values, which are the same to \
                 XGBoost; train on a dense table, or take absent entries for missing",
                feature.name()
            )));
        }
        Ok(Split { missing_left, ..split })
    }

    fn export_split(&self, tree: &Tree, node: usize, codes: &[Codes]) -> Result<Split> {
        let (signals, signal, test) = (self.signals(), tree.feature[node], tree.test[node]);
        let name = |feature: usize| signals.features[feature].name();
        let missing_left = tree.missing_right[node] == 0;
        let mut split = Split {
            feature: signal,
            threshold: 0.0,
            categories: None,
            missing_left,
            swapped: false,
        };
        let cut = signals.cuts(signal).map(|cuts| cuts.get(test).copied());
        let indices: Vec<usize> = match (signals.derived(signal).map(|it| &it.source), cut) {
            (None, None) => tree.category_sets[test].clone(),
            (None, Some(Some(cut)))
                if [single(cut).into(), lowest_double(single(cut))].contains(&cut) =>
            {
                return Ok(Split { threshold: single(cut), ..split });
            }
            (None, Some(Some(cut)))
                if may_round(signals.cuts(signal).unwrap_or_default(), test) =>
            {
                let nearest = single(cut);
                let threshold = if f64::from(nearest) < cut { nearest.next_up() } else { nearest };
                return Ok(Split { threshold, ..split });
            }
            (None, Some(Some(cut))) => {
                return Err(inexpressible(format!(
                    "it splits {:?} at {cut}, which no 32-bit float can stand for; \
                     round or shift that column before training",
                    name(signal)
                )));
            }
            // Only missing values are set apart, and no number is below the least.
            (None, Some(None)) => {
                return Ok(Split {
                    threshold: f32::MIN,
                    missing_left: !missing_left,
                    swapped: true,
                    ..split
                });
            }
            (Some(Derivation::Statistic { feature, values }), cut) => {
                // Listed are those that part from missing values, which unknown ones then follow.
                let right = |value: &f32| cut.flatten().is_some_and(|cut| f64::from(*value) >= cut);
                let swapped = values.last().is_some_and(right);
                split = Split { feature: *feature, missing_left: true, swapped, ..split };
                (0..values.len()).filter(|&index| right(&values[index]) != swapped).collect()
            }
            (Some(Derivation::Combination { .. }), _) => unreachable!("those are spelled out"),
            (Some(Derivation::Word { feature, .. } | Derivation::Bayes { feature, .. }), _) => {
                let name = name(*feature);
                return Err(inexpressible(format!("it tests the words of the text {name:?}")));
            }
        };
        Ok(split.listing(indices, codes))
    }
}

impl Split {
    /// With the categories at these `indices` going right.
    fn listing(self, indices: Vec<usize>, codes: &[Codes]) -> Self {
        let Codes { codes, sorted, .. } = &codes[self.feature];
        let mut categories: Vec<_> = indices.into_iter().map(|index| codes[index]).collect();
        categories.sort_unstable();
        // XGBoost takes no empty set, so this is a code that no category has.
        if categories.is_empty() {
            categories.push(sorted.len());
        }
        Self { categories: Some(categories), ..self }
    }
}

/// Whether a cut lies within one step of f32 only because a quantile of a continuous column fell there. Every f32 then goes as
/// before, and of all f64 only those within that step can change sides.
fn may_round(cuts: &[f64], index: usize) -> bool {
    let (cut, nearest) = (cuts[index], single(cuts[index]).abs());
    let room = ROOM_STEPS * f64::from(nearest.next_up() - nearest);
    let beside = [index.wrapping_sub(1), index + 1].into_iter().filter_map(|at| cuts.get(at));
    // A cut at a short decimal parts two roundings of that number, such as 0.3 and 0.1 + 0.2, and either may be frequent.
    let is_short =
        format!("{cut:.7e}").parse().is_ok_and(|it: f64| (it - cut).abs() < 1e-14 * cut.abs());
    cuts.len() >= MANY_CUTS && !is_short && beside.into_iter().all(|it| (it - cut).abs() > room)
}

fn objective(objective: Objective, classes: usize) -> Result<Value> {
    let Definition { xgboost, parameter, task, .. } = objective.definition();
    let Some(XgboostName { names, group, key, fixed }) = xgboost else {
        return Err(inexpressible(format!("it has no objective like {objective}")));
    };
    let own = parameter.and_then(|it| it.value).map(|it| it.to_string());
    let own = own.or_else(|| (task == Task::Classes).then(|| classes.to_string()));
    let parameters =
        fixed.iter().map(|&(key, value)| (key, value.into())).chain(own.map(|it| (key, it)));
    let mut json = json!({"name": names[0]});
    parameters.for_each(|(key, value)| json[group][key] = value.into());
    Ok(json)
}
