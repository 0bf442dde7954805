//! A model's trees laid out for one row at a time. Several are walked together and without branches, so that their loads overlap.

use std::sync::OnceLock;

use super::Model;
use crate::boost::model::derived::Signals;
use crate::device::tiles::saturate;

const TREES_AT_ONCE: usize = 8;
/// Marks a node that tests a set of categories.
const BY_SET: u32 = 1 << 31;

/// A row goes from here to `left`, or to the next node if its value number `slot` is at least `cut`.
/// A leaf leads to itself.
#[derive(Clone, Copy)]
struct FlatNode {
    cut: f64,
    slot: u32,
    left: u32,
}

pub(super) struct FlatTrees {
    nodes: Vec<FlatNode>,
    /// The values of the nodes, each of which has one for each of its tree's outputs.
    values: Vec<f32>,
    /// For each split on categories, those that go right; and whether a missing one does.
    sets: Vec<(Vec<usize>, bool)>,
    /// The roots of some trees, and the most splits on any way through them. The last tree is repeated to fill them up.
    groups: Vec<([u32; TREES_AT_ONCE], u32)>,
}

/// Is filled by a model's first [`Model::predict_row`]. A copy of a model starts without, since it may be changed.
#[derive(Default)]
pub(super) struct FlatCache(pub OnceLock<FlatTrees>);

impl Clone for FlatCache {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl PartialEq for FlatCache {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl FlatTrees {
    pub fn new(model: &Model) -> Self {
        let mut flat =
            Self { nodes: Vec::new(), values: Vec::new(), sets: Vec::new(), groups: Vec::new() };
        for trees in model.trees().chunks(TREES_AT_ONCE) {
            let (mut roots, mut deepest) = ([0; TREES_AT_ONCE], 0);
            for (index, tree) in trees.iter().enumerate() {
                roots[index..].fill(saturate(flat.nodes.len() as u64));
                deepest = deepest.max(flat.push(tree, model.signals()));
            }
            flat.groups.push((roots, deepest));
        }
        flat
    }

    /// Returns the tree's depth.
    fn push(&mut self, tree: &super::Tree, signals: Signals<'_>) -> u32 {
        let (root, mut depths) = (self.nodes.len(), vec![0; tree.left.len()]);
        let number = |index: usize| saturate(index as u64);
        self.values.extend(&tree.value);
        let leaf = |node| FlatNode { cut: f64::NAN, slot: 0, left: number(root + node) };
        self.nodes.extend((0..tree.left.len()).map(leaf));
        for node in tree.splits() {
            let (signal, test, left) = (tree.feature[node], tree.test[node], tree.left[node]);
            [depths[left], depths[left + 1]] = [depths[node] + 1; 2];
            let slot = number(2 * signal);
            let (cut, slot) = match signals.cuts(signal) {
                Some(cuts) => (
                    cuts.get(test).copied().unwrap_or(f64::INFINITY),
                    slot + u32::from(tree.missing_right[node]),
                ),
                None => {
                    self.sets
                        .push((tree.category_sets[test].clone(), tree.missing_right[node] == 1));
                    (f64::from_bits(self.sets.len() as u64 - 1), slot | BY_SET)
                }
            };
            self.nodes[root + node] = FlatNode { cut, slot, left: number(root + left) };
        }
        depths.into_iter().max().unwrap_or(0)
    }

    /// The values of each tree's leaf, for a row with these `signals`, in trees of `width` outputs. A few more may follow.
    pub fn leaves(&self, signals: &[f64], width: usize) -> impl Iterator<Item = &[f32]> {
        // A signal has two slots: missing values fail every test in the first, and pass it in the second.
        let slots =
            |&it: &f64| if it.is_nan() { [it, f64::INFINITY] } else { [it.min(f64::MAX); 2] };
        let slots = Vec::from_iter(signals.iter().flat_map(slots).chain([0.0]));
        let walk = move |&(mut nodes, depth): &([u32; TREES_AT_ONCE], u32)| {
            for _ in 0..depth {
                for at in &mut nodes {
                    let FlatNode { cut, slot, left } = self.nodes[*at as usize];
                    let goes_right = match slots.get(slot as usize) {
                        Some(&value) => value >= cut,
                        None => self.is_in_set(cut, slots[(slot & !BY_SET) as usize]),
                    };
                    *at = left + u32::from(goes_right);
                }
            }
            nodes
        };
        self.groups
            .iter()
            .flat_map(walk)
            .map(move |leaf| &self.values[leaf as usize * width..][..width])
    }

    /// The set's number is in the bits of a `cut`.
    #[inline(never)]
    fn is_in_set(&self, cut: f64, category: f64) -> bool {
        let (set, missing_right) = &self.sets[crate::device::tiles::host_index(cut.to_bits())];
        match category.is_nan() {
            true => *missing_right,
            false => set.binary_search_by(|&code| (code as f64).total_cmp(&category)).is_ok(),
        }
    }
}
