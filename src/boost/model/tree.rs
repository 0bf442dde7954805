//! A tree as a model keeps it.

use serde::{Deserialize, Serialize};

use super::Feature;
use crate::boost::dataset::ByteColumn;
use crate::boost::node::{GrownTree, Node};
use crate::boost::{MAX_DEPTH, single};

/// One entry for each node, breadth first. `docs/model-format.md` describes the fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tree {
    pub left: Vec<usize>,
    pub feature: Vec<usize>,
    pub test: Vec<usize>,
    pub missing_right: Vec<u8>,
    pub value: Vec<f32>,
    pub gain: Vec<f32>,
    pub cover: Vec<f32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub category_sets: Vec<Vec<usize>>,
}

impl Tree {
    /// Numbers the nodes in an order that does not depend on how they were grown.
    pub fn from_grown(grown: &GrownTree, columns: &[ByteColumn]) -> Self {
        let mut tree = Self::default();
        let mut queue: Vec<&Node> = vec![&grown.nodes[0]];
        while let Some(&node) = queue.get(tree.left.len()) {
            if node.left == 0 {
                // Adding zero turns -0.0 into 0.0.
                tree.push([0; 3], false, [node.value + 0.0, 0.0, node.cover]);
                continue;
            }
            let column = &columns[node.column as usize];
            let mut children = [node.left, node.left + 1].map(|child| &grown.nodes[child as usize]);
            let missing_left = column.has_missing && node.goes_left(column.value_bins);
            let (test, missing_right) = if let Some(first) = column.first_category {
                // The listed categories go right, and everything else, known or not, goes left.
                if !missing_left {
                    children.reverse();
                }
                let listed =
                    (0..column.value_bins).filter(|&bin| node.goes_left(bin) != missing_left);
                tree.category_sets.push(listed.map(|bin| first + bin).collect());
                (tree.category_sets.len() - 1, false)
            } else {
                (
                    (1..column.value_bins).take_while(|&bin| node.goes_left(bin)).count(),
                    !missing_left,
                )
            };
            let gain = single(grown.steps.true_gain(node.gain)).min(f32::MAX);
            tree.push([queue.len(), column.feature, test], missing_right, [0.0, gain, 0.0]);
            queue.extend(children);
        }
        for (index, node) in queue.into_iter().enumerate().rev().filter(|(_, node)| node.left != 0)
        {
            let [left, right] = [0, 1].map(|side| tree.cover[tree.left[index] + side]);
            tree.cover[index] = (left + right).min(f32::MAX);
            // A feature that was never missing sends missing values with the greater part.
            if !columns[node.column as usize].has_missing {
                tree.missing_right[index] = (right > left).into();
            }
        }
        tree
    }

    fn push(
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

    /// The nodes that are not leaves.
    pub fn splits(&self) -> impl Iterator<Item = usize> {
        (0..self.left.len()).filter(|&node| self.left[node] != 0)
    }

    /// Makes sure that a walk stays inside the tree and ends, since these numbers go to shaders.
    pub(super) fn check(&self, features: &[Feature]) -> Result<(), String> {
        let nodes = self.left.len();
        let floats = [&self.value, &self.gain, &self.cover];
        let lengths = [self.feature.len(), self.test.len(), self.missing_right.len()];
        if nodes == 0 || lengths.into_iter().chain(floats.map(Vec::len)).any(|len| len != nodes) {
            return Err("its lists are empty or differ in length".into());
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
            let in_range = features.get(self.feature[node]).is_some_and(|feature| {
                match feature.categories() {
                    Some(all) => sets.next().is_some_and(|(place, set)| {
                        place == self.test[node] && set.iter().all(|&code| code < all.len())
                    }),
                    None => self.test[node] <= feature.cuts().unwrap_or_default().len(),
                }
            });
            if !in_range || self.missing_right[node] > 1 {
                return Err(format!(
                    "node {node} tests a feature, cut or category that does not exist"
                ));
            }
        }
        if depths.len() == nodes { Ok(()) } else { Err("its nodes do not form one tree".into()) }
    }
}
