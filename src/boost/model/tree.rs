//! A tree as a model keeps it.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::derived::Signals;
use super::settings::{MAX_DEPTH, Settings};
use crate::arithmetic::flushed;
use crate::data::single;

/// One entry for each node, breadth first. `docs/model-format.md` describes the fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tree {
    pub left: Vec<usize>,
    /// An index in [`Signals`].
    pub feature: Vec<usize>,
    pub test: Vec<usize>,
    pub missing_right: Vec<u8>,
    /// For each node, a value for each of the tree's outputs.
    pub value: Vec<f32>,
    pub gain: Vec<f32>,
    pub cover: Vec<f32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub category_sets: Vec<Vec<usize>>,
}

/// The outputs that each tree of a round adds to, in the order of the trees.
pub(crate) fn outputs_of_round(
    outputs: usize,
    settings: &Settings,
) -> impl ExactSizeIterator<Item = Range<usize>> + use<> {
    let width = if settings.vector_leaves == Some(true) { outputs } else { 1 };
    (0..outputs).step_by(width).map(move |first| first..first + width)
}

/// What one tree adds to one output.
pub(crate) struct OutputTree<'a> {
    /// The index of the whole tree.
    pub number: usize,
    pub output: usize,
    /// It has one value for each node.
    pub tree: Cow<'a, Tree>,
}

/// Whole rounds of `trees`, output by output. The trees take the outputs in turn, each as many as
/// its nodes have values. Whatever walks finished trees reads them through this.
pub(crate) fn by_output(trees: &[Tree], outputs: usize) -> impl Iterator<Item = OutputTree<'_>> {
    let columns = trees.iter().enumerate().flat_map(|(number, tree)| {
        let width = tree.value.len() / tree.left.len();
        (0..width).map(move |offset| match width {
            1 => (number, Cow::Borrowed(tree)),
            _ => {
                let value = tree.value[offset..].iter().step_by(width).copied().collect();
                (number, Cow::Owned(Tree { value, ..tree.clone() }))
            }
        })
    });
    columns.zip((0..outputs).cycle()).map(|((number, tree), output)| OutputTree {
        number,
        output,
        tree,
    })
}

impl Tree {
    pub fn push(
        &mut self,
        [left, feature, test]: [usize; 3],
        missing_right: bool,
        [value, gain, cover]: [f32; 3],
    ) {
        self.left.push(left);
        self.feature.push(feature);
        self.test.push(test);
        self.missing_right.push(missing_right.into());
        self.value.push(value);
        self.gain.push(gain);
        self.cover.push(cover);
    }

    /// Multiplies all its values.
    pub fn scale(&mut self, factor: f64) {
        self.value.iter_mut().for_each(|it| *it = flushed(single(f64::from(*it) * factor)) + 0.0);
    }

    /// The nodes that are not leaves.
    pub fn splits(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.left.len()).filter(|&node| self.left[node] != 0)
    }

    /// Makes sure that a walk stays inside the tree and ends, since these numbers go to shaders.
    pub(super) fn check(&self, signals: Signals<'_>, width: usize) -> Result<(), String> {
        let nodes = self.left.len();
        let floats = [&self.value, &self.gain, &self.cover];
        let lengths = [
            self.feature.len(),
            self.test.len(),
            self.missing_right.len(),
            self.gain.len(),
            self.cover.len(),
        ];
        if nodes == 0 || lengths != [nodes; 5] || self.value.len() != nodes * width {
            return Err("its lists are empty or differ in length".into());
        }
        // A leaf's number must be exact as a float.
        if nodes > 1 << 24 {
            return Err("it has too many nodes".into());
        }
        if !floats.into_iter().flatten().all(|value| value.is_finite()) {
            return Err("it holds a number that is not finite".into());
        }
        let mut depths = vec![0];
        let mut sets = self.category_sets.iter().enumerate();
        for node in self.splits() {
            if node >= depths.len() || self.left[node] != depths.len() || depths[node] == MAX_DEPTH
            {
                return Err(format!("node {node} is out of order, or deeper than {MAX_DEPTH}"));
            }
            depths.extend([depths[node] + 1; 2]);
            let (signal, test) = (self.feature[node], self.test[node]);
            let in_range = match signals.categories(signal) {
                Some(all) => sets.next().is_some_and(|(index, set)| {
                    index == test && set.is_sorted() && set.iter().all(|&code| code < all.len())
                }),
                None => signals.cuts(signal).is_some_and(|cuts| test <= cuts.len()),
            };
            if !in_range || self.missing_right[node] > 1 {
                return Err(format!(
                    "node {node} tests a feature, cut or category that does not exist"
                ));
            }
        }
        let is_whole = depths.len() == nodes && sets.next().is_none();
        if is_whole { Ok(()) } else { Err("its nodes do not form one tree".into()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tree_takes_as_many_outputs_as_its_nodes_have_values() {
        let stump =
            |value: &[f32]| Tree { left: vec![1, 0, 0], value: value.into(), ..Tree::default() };
        let trees = [stump(&[0.0, 0.0, 1.0, 2.0, 3.0, 4.0]), stump(&[0.0, 5.0, 6.0])];
        let found: Vec<_> =
            by_output(&trees, 3).map(|it| (it.number, it.output, it.tree.value[2])).collect();
        assert_eq!(found, [(0, 0, 3.0), (0, 1, 4.0), (1, 2, 6.0)]);
    }
}
