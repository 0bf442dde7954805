//! Typed access to a model's trees.

use std::ops::Range;

use super::Model;
use super::derived::Derivation;
use super::tree::Tree;
use crate::boost::encoding::feature::Feature;

/// One tree of a [`Model`]. Its nodes are numbered breadth first, as [`Model::leaves`] gives them.
///
/// ```
/// use tilewise::boost::{Signal, Test};
/// use tilewise::ndarray::array;
/// use tilewise::{Booster, Dataset, Device, Objective};
///
/// let (x, y) = (array![[1.0], [2.0], [8.0], [9.0]], array![10.0, 10.0, 30.0, 30.0]);
/// let data = Dataset::from_arrays(x.view(), y.view())?;
/// let model = Booster::new(Objective::Squared).rounds(1).fit(&Device::auto()?, &data)?;
///
/// let split = model.tree(0).unwrap().root().split().unwrap();
/// assert!(matches!(split.signal, Signal::Feature(feature) if feature.name() == "x0"));
/// assert!(matches!(split.test, Test::AtLeast(cut) if 2.0 < cut && cut <= 8.0));
/// assert!(split.left.values()[0] < 0.0 && split.right.values()[0] > 0.0);
/// # Ok::<(), tilewise::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct TreeView<'m> {
    model: &'m Model,
    index: usize,
}

/// A node of a [`TreeView`].
#[derive(Clone, Copy, Debug)]
pub struct NodeView<'m> {
    tree: TreeView<'m>,
    number: usize,
}

/// What a node that is no leaf does with a row.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Split<'m> {
    /// What it tests.
    pub signal: Signal<'m>,
    /// The rows that go right.
    pub test: Test<'m>,
    /// Whether a missing value goes right.
    pub missing_right: bool,
    /// How much it lowered the training loss, by the tree's own estimate.
    pub gain: f32,
    /// The child for the rows that fail the test.
    pub left: NodeView<'m>,
    /// The child for the rows that pass it.
    pub right: NodeView<'m>,
}

/// A feature, or a number that the model derives from features.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Signal<'m> {
    /// The feature itself.
    Feature(&'m Feature),
    /// A target statistic, with its value for each category, and last for all others.
    Statistic(&'m Feature, &'m [f32]),
    /// A target statistic of the pairs of two features' categories.
    Combination([&'m Feature; 2]),
    /// 1 if the text has this word, and else 0.
    Word(&'m Feature, &'m str),
    /// The sum of the weights of the text's words, with the weight of each of [`Feature::words`].
    WordScore(&'m Feature, &'m [f32]),
}

/// The values that go right at a split, unless they are missing.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Test<'m> {
    /// The numbers from this one up.
    AtLeast(f64),
    /// These categories.
    OneOf(Vec<&'m str>),
    /// None, so the split only sets missing values apart.
    Never,
}

impl Model {
    /// The number of its trees, which come round by round, and within a round by output.
    pub fn tree_count(&self) -> usize {
        self.trees().len()
    }

    /// `None` from [`Model::tree_count`] on.
    pub fn tree(&self, index: usize) -> Option<TreeView<'_>> {
        (index < self.tree_count()).then_some(TreeView { model: self, index })
    }

    /// What each output's margin is before the first tree, beside any [origin](Model::origin).
    pub fn base_margins(&self) -> &[f32] {
        &self.0.base_margins
    }

    fn signal(&self, index: usize) -> Signal<'_> {
        let features = self.features();
        match self.signals().derived(index).map(|it| &it.source) {
            None => Signal::Feature(&features[index]),
            Some(Derivation::Statistic { feature, values }) => {
                Signal::Statistic(&features[*feature], values)
            }
            Some(Derivation::Combination { features: pair, .. }) => {
                Signal::Combination(pair.map(|it| &features[it]))
            }
            Some(&Derivation::Word { feature, word }) => {
                let feature = &features[feature];
                Signal::Word(feature, &feature.words().unwrap_or_default()[usize::from(word)])
            }
            Some(Derivation::Bayes { feature, weights }) => {
                Signal::WordScore(&features[*feature], weights)
            }
        }
    }
}

impl<'m> TreeView<'m> {
    fn lists(self) -> &'m Tree {
        &self.model.trees()[self.index]
    }

    /// The outputs that it adds to.
    pub fn outputs(self) -> Range<usize> {
        let per_round = self.model.trees_per_round();
        let (width, place) = (self.model.outputs() / per_round, self.index % per_round);
        place * width..(place + 1) * width
    }

    /// The node that all rows start from.
    pub fn root(self) -> NodeView<'m> {
        NodeView { tree: self, number: 0 }
    }

    /// All, in the order of their numbers.
    pub fn nodes(self) -> impl ExactSizeIterator<Item = NodeView<'m>> {
        (0..self.lists().left.len()).map(move |number| NodeView { tree: self, number })
    }
}

impl<'m> NodeView<'m> {
    /// Its place in the tree, from 0 at the root.
    pub fn number(self) -> usize {
        self.number
    }

    /// The sum of the hessians that reached it in training.
    pub fn cover(self) -> f32 {
        self.tree.lists().cover[self.number]
    }

    /// What a leaf adds to each of the tree's outputs. Any other node has zeros.
    pub fn values(self) -> &'m [f32] {
        let width = self.tree.outputs().len();
        &self.tree.lists().value[self.number * width..][..width]
    }

    /// `None` for a leaf.
    pub fn split(self) -> Option<Split<'m>> {
        let (lists, node, model) = (self.tree.lists(), self.number, self.tree.model);
        let left = Some(lists.left[node]).filter(|&it| it != 0)?;
        let (signal, test) = (lists.feature[node], lists.test[node]);
        let test = match model.signals().categories(signal) {
            Some(all) => {
                Test::OneOf(lists.category_sets[test].iter().map(|&it| &*all[it]).collect())
            }
            None => model
                .signals()
                .cuts(signal)?
                .get(test)
                .map_or(Test::Never, |&cut| Test::AtLeast(cut)),
        };
        Some(Split {
            signal: model.signal(signal),
            test,
            missing_right: lists.missing_right[node] == 1,
            gain: lists.gain[node],
            left: Self { number: left, ..self },
            right: Self { number: left + 1, ..self },
        })
    }
}
