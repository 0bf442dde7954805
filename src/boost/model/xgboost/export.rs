//! Writes a model for XGBoost.

use serde_json::{Value, json};

use super::codes::{Codes, are_named};
use super::{CLASSES, CLASSES_ARE_TEXT, Flag, MISSING, Nodes, TARGET};
use crate::boost::encoding::feature::Feature;
use crate::boost::loss::objective::{Definition, Link, Objective, Task, XgboostName};
use crate::boost::model::Model;
use crate::boost::model::derived::Derivation;
use crate::boost::model::tree::{OutputTree, Tree};
use crate::data::lowest_double;
use crate::data::single;
use crate::{Error, Result};

const NO_PARENT: i64 = i32::MAX as i64;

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
    /// a combination of categories, or a threshold that lies between two values of `f32`.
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
        let convert = |(id, OutputTree { tree, .. })| {
            self.export_tree(id, &tree, in_leaves.get(id).copied().unwrap_or(0.0), &codes)
        };
        let trees = self.output_trees().enumerate().map(convert).collect::<Result<Vec<_>>>()?;

        let mut model = json!({
            "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": trees.len().to_string()},
            "iteration_indptr": Vec::from_iter((0..=trees.len()).step_by(outputs)),
            "tree_info": Vec::from_iter((0..trees.len()).map(|tree| tree % outputs)),
            "trees": trees,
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
        Ok(json!({"learner": learner, "version": [3, 2, 0]}).to_string())
    }

    fn export_tree(&self, id: usize, tree: &Tree, offset: f32, codes: &[Codes]) -> Result<Nodes> {
        let mut means = tree.value.iter().map(|value| value + offset).collect::<Vec<_>>();
        for node in tree.splits().rev() {
            let [left, right] = [0, 1].map(|side| tree.left[node] + side);
            let share = f64::from(tree.cover[right]) / f64::from(tree.cover[node]).max(1e-300);
            let [left, right] = [left, right].map(|child| f64::from(means[child]));
            means[node] = single(left + (right - left) * share.min(1.0));
        }
        let mut out = Nodes { id, ..Nodes::default() };
        let mut queue = vec![(0, NO_PARENT)];
        let number = |index: usize| (index as u64).cast_signed();
        while let Some(&(node, parent)) = queue.get(out.parents.len()) {
            let index = out.parents.len();
            out.parents.push(parent);
            out.base_weights.push(means[node]);
            out.loss_changes.push(tree.gain[node]);
            out.sum_hessian.push(tree.cover[node]);
            let split = (tree.left[node] != 0).then(|| self.export_split(tree, node, codes));
            let split =
                split.transpose()?.map(|it| self.with_absent_as_zero(it, codes)).transpose()?;
            let child = |side| split.as_ref().map_or(-1, |_| number(queue.len() + side));
            out.left_children.push(child(0));
            out.right_children.push(child(1));
            out.split_indices.push(split.as_ref().map_or(0, |it| it.feature));
            out.split_conditions.push(Some(split.as_ref().map_or(means[node], |it| it.threshold)));
            out.split_type.push(split.as_ref().is_some_and(|it| it.categories.is_some()).into());
            out.default_left
                .push(Flag::Number(split.as_ref().is_some_and(|it| it.missing_left).into()));
            let Some(split) = split else { continue };
            let sides = if split.swapped { [1, 0] } else { [0, 1] };
            queue.extend(sides.map(|side| (tree.left[node] + side, number(index))));
            if let Some(categories) = split.categories {
                out.categories_nodes.push(index);
                out.categories_segments.push(out.categories.len());
                out.categories_sizes.push(categories.len());
                out.categories.extend(categories);
            }
        }
        out.tree_param = json!({
            "num_deleted": "0",
            "num_feature": self.features().len().to_string(),
            "num_nodes": queue.len().to_string(),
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
            (Some(Derivation::Combination { features: [a, b], .. }), _) => {
                return Err(inexpressible(format!(
                    "it tests a combination of {:?} and {:?}; train with 0 combinations",
                    name(*a),
                    name(*b)
                )));
            }
            (Some(Derivation::Word { feature, .. } | Derivation::Bayes { feature, .. }), _) => {
                let name = name(*feature);
                return Err(inexpressible(format!("it tests the words of the text {name:?}")));
            }
        };
        let Codes { codes, sorted, .. } = &codes[split.feature];
        let mut categories: Vec<_> = indices.into_iter().map(|index| codes[index]).collect();
        categories.sort_unstable();
        // XGBoost takes no empty set, so this is a code that no category has.
        if categories.is_empty() {
            categories.push(sorted.len());
        }
        Ok(Split { categories: Some(categories), ..split })
    }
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
