//! A model's trees as the attributes of one `TreeEnsembleRegressor`, over a column for each signal.

use super::messages::{Attribute, number};
use crate::boost::model::Model;
use crate::boost::model::tree::Tree;

/// What a missing code becomes. No whole number is it, and unlike NaN it can be listed in a set.
pub(super) const MISSING_CODE: f64 = 0.5;

#[derive(Default)]
struct Ensemble {
    // For each node.
    trees: Vec<i64>,
    numbers: Vec<i64>,
    modes: Vec<String>,
    columns: Vec<i64>,
    thresholds: Vec<f64>,
    /// Where a row goes that passes the test, and one that fails it.
    children: [Vec<i64>; 2],
    missing_passes: Vec<i64>,
    // For each value of a leaf.
    leaf_trees: Vec<i64>,
    leaves: Vec<i64>,
    outputs: Vec<i64>,
    values: Vec<f64>,
}

/// The columns are those of the `signals`, which ascend. A category is its index, and a missing one has the next.
pub(super) fn attributes(model: &Model, signals: &[usize]) -> Vec<Attribute> {
    let mut all = Ensemble::default();
    for (index, tree) in model.trees().iter().enumerate() {
        all.add(model, signals, index, tree);
    }
    let [passed, failed] = all.children;
    vec![
        Attribute::integer("n_targets", number(model.outputs())),
        Attribute::doubles(
            "base_values_as_tensor",
            model.base_margins().iter().map(|&it| it.into()).collect(),
        ),
        Attribute::integers("nodes_treeids", all.trees),
        Attribute::integers("nodes_nodeids", all.numbers),
        Attribute::strings("nodes_modes", all.modes),
        Attribute::integers("nodes_featureids", all.columns),
        Attribute::doubles("nodes_values_as_tensor", all.thresholds),
        Attribute::integers("nodes_truenodeids", passed),
        Attribute::integers("nodes_falsenodeids", failed),
        Attribute::integers("nodes_missing_value_tracks_true", all.missing_passes),
        Attribute::integers("target_treeids", all.leaf_trees),
        Attribute::integers("target_nodeids", all.leaves),
        Attribute::integers("target_ids", all.outputs),
        Attribute::doubles("target_weights_as_tensor", all.values),
    ]
}

/// The thresholds of a split. A set of categories is a chain of tests for equality.
fn tests_of(model: &Model, tree: &Tree, node: usize) -> Vec<f64> {
    let (signal, test) = (tree.feature[node], tree.test[node]);
    let Some(all) = model.signals().categories(signal) else {
        let cut = model.signals().cuts(signal).and_then(|cuts| cuts.get(test));
        // No number is at least NaN.
        return vec![cut.copied().unwrap_or(f64::NAN)];
    };
    let missing = if model.features()[signal].is_open() { MISSING_CODE } else { all.len() as f64 };
    let listed = tree.category_sets[test].iter().map(|&it| it as f64);
    let tests = Vec::from_iter(listed.chain((tree.missing_right[node] == 1).then_some(missing)));
    if tests.is_empty() { vec![-MISSING_CODE] } else { tests }
}

impl Ensemble {
    fn add(&mut self, model: &Model, signals: &[usize], index: usize, tree: &Tree) {
        let is_leaf = |node: usize| tree.left[node] == 0;
        let tests = (0..tree.left.len())
            .map(|it| if is_leaf(it) { vec![0.0] } else { tests_of(model, tree, it) });
        let tests = Vec::from_iter(tests);
        let firsts = crate::primitives::host::scan(tests.iter().map(|it| it.len() as u64));
        let first_of = |node: usize| firsts[node].cast_signed();
        let width = model.outputs() / model.trees_per_round();
        for (node, tests) in tests.iter().enumerate() {
            let (left, signal) = (tree.left[node], tree.feature[node]);
            for (own, &threshold) in (first_of(node)..).zip(tests) {
                let (mode, children) = match model.signals().categories(signal) {
                    _ if is_leaf(node) => ("LEAF", [0, 0]),
                    None => ("BRANCH_GTE", [first_of(left + 1), first_of(left)]),
                    Some(_) if own + 1 < first_of(node + 1) => {
                        ("BRANCH_EQ", [first_of(left + 1), own + 1])
                    }
                    Some(_) => ("BRANCH_EQ", [first_of(left + 1), first_of(left)]),
                };
                self.trees.push(number(index));
                self.numbers.push(own);
                self.modes.push(mode.into());
                self.columns.push(number(signals.binary_search(&signal).unwrap_or(0)));
                self.thresholds.push(threshold);
                self.children.iter_mut().zip(children).for_each(|(list, child)| list.push(child));
                self.missing_passes
                    .push((mode == "BRANCH_GTE" && tree.missing_right[node] == 1).into());
            }
            for offset in (0..width).filter(|_| is_leaf(node)) {
                self.leaf_trees.push(number(index));
                self.leaves.push(first_of(node));
                self.outputs.push(number(index % model.trees_per_round() * width + offset));
                self.values.push(tree.value[node * width + offset].into());
            }
        }
    }
}
