//! Between a tree over byte columns, as it is grown, and a tree over signals, as a model keeps it.

use super::node::{GrownTree, Node};
use crate::Result;
use crate::boost::encoding::matrix::{ByteColumn, bin_set};
use crate::boost::model::tree::Tree;
use crate::data::single;
use crate::device::tiles::narrow;

/// Numbers the nodes in an order that does not depend on how they were grown. `column_of` gives the
/// column that the tree knew by a number. Gains and covers come back in the weights' own unit. A tree of several
/// `outputs` has their values in a copy of the nodes for each.
pub(crate) fn to_model<'c>(
    (grown, outputs): (&GrownTree, &[Vec<Node>]),
    weight_unit: f64,
    column_of: impl Fn(u32) -> &'c ByteColumn,
) -> Tree {
    // SHAP values need the ratios of covers, which a more extreme unit would push out of f32.
    let weighted = |value: f64| single(value * weight_unit.clamp(1e-20, 1e20)).min(f32::MAX);
    let mut tree = Tree::default();
    let real = |mut index: u32| {
        while grown.nodes[index as usize].passes() {
            index = grown.nodes[index as usize].left;
        }
        (index as usize, &grown.nodes[index as usize])
    };
    let mut queue = vec![real(0)];
    while let Some(&(_, node)) = queue.get(tree.left.len()) {
        if node.left == 0 {
            // Adding zero turns -0.0 into 0.0.
            tree.push([0; 3], false, [node.value + 0.0, 0.0, weighted(node.cover.into())]);
            continue;
        }
        let column = column_of(node.column);
        let mut children = [node.left, node.left + 1].map(real);
        let missing_left = column.has_missing && node.goes_left(column.value_bins);
        let (test, missing_right) = if column.categorical {
            // The listed categories go right, and everything else, known or not, goes left.
            if !missing_left {
                children.reverse();
            }
            let listed = (0..column.value_bins).filter(|&bin| node.goes_left(bin) != missing_left);
            tree.category_sets.push(listed.collect());
            (tree.category_sets.len() - 1, false)
        } else {
            let last_left = (1..column.value_bins).take_while(|&bin| node.goes_left(bin)).count();
            let all_left = last_left + 1 == column.value_bins;
            (if all_left { column.signal_cuts } else { column.first + last_left }, !missing_left)
        };
        let gain = weighted(grown.steps.true_gain(node.gain));
        tree.push([queue.len(), column.signal, test], missing_right, [0.0, gain, 0.0]);
        queue.extend(children);
    }
    if !outputs.is_empty() {
        let value = |nodes: &Vec<Node>, (at, node): (usize, &Node)| {
            if node.left == 0 { nodes[at].value + 0.0 } else { 0.0 }
        };
        tree.value = queue
            .iter()
            .flat_map(|&it| outputs.iter().map(move |nodes| value(nodes, it)))
            .collect();
    }
    for (index, (_, node)) in queue.into_iter().enumerate().rev().filter(|it| it.1.1.left != 0) {
        let [left, right] = [0, 1].map(|side| tree.cover[tree.left[index] + side]);
        tree.cover[index] = (left + right).min(f32::MAX);
        // A feature that was never missing sends missing values with the greater part.
        if !column_of(node.column).has_missing {
            tree.missing_right[index] = (right > left).into();
        }
    }
    tree
}

/// Appends `tree` to `nodes`, for a table with these `columns`. Its root has the `output` as its
/// slot, and forwards to the root of the next tree.
pub(crate) fn to_nodes(
    tree: &Tree,
    output: u32,
    columns: &[ByteColumn],
    nodes: &mut Vec<Node>,
) -> Result<()> {
    let root = nodes.len();
    nodes.extend(tree.value.iter().map(|&value| Node { value, ..Node::default() }));
    for split in tree.splits() {
        let (signal, test) = (tree.feature[split], tree.test[split]);
        let index = columns.partition_point(|it| (it.signal, it.first) <= (signal, test)) - 1;
        let column = &columns[index];
        let missing_left = column.has_missing && tree.missing_right[split] == 0;
        let goes_left = |bin: &usize| match column.categorical {
            true => tree.category_sets[test].binary_search(bin).is_err(),
            false => column.first + bin <= test,
        };
        let left_bins = (0..column.value_bins).filter(goes_left);
        nodes[root + split] = Node {
            left: narrow("nodes", root + tree.left[split])?,
            column: narrow("columns", index)?,
            left_bins: bin_set(left_bins.chain(missing_left.then_some(column.value_bins))),
            ..Node::default()
        };
    }
    (nodes[root].slot, nodes[root].forward) = (output, narrow("nodes", nodes.len())?);
    Ok(())
}
