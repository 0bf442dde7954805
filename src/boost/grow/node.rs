//! A tree as both back ends grow it.

use crate::boost::encoding::matrix::BinSet;
use crate::boost::loss::quantize::Steps;
use crate::device::gpu::shader::shared_struct;

shared_struct! {
    /// A node while its tree grows.
    struct Node {
        /// The left child; the right one follows it. 0 in a leaf.
        left: u32,
        /// The byte column of the split.
        column: u32,
        parent: u32,
        /// Where its histogram is.
        slot: u32,
        /// Whether its histogram is its parent's less its sibling's.
        derived: u32,
        /// In steps.
        gain: f32,
        /// A leaf's value and sum of hessians.
        value: f32,
        cover: f32,
        /// The bins that go left. Thresholds, missing values and categories all take this form.
        left_bins: BinSet,
        /// A hash of the way from the root, which unlike its number depends on no race.
        path: u32,
        /// The bounds on its value, in steps.
        lower: f32,
        upper: f32,
        /// If it was pruned: one more than the leaf that its rows belong to.
        forward: u32,
    }
}

shared_struct! {
    /// The best split of a node among some columns.
    struct Candidate {
        /// The bits of the gain, which order like the gain. 0 if there is no split.
        gain_bits: u32,
        column: u32,
        /// Halfway between the children's values, where a monotone split bounds them.
        middle: f32,
        left_bins: BinSet,
    }
}

shared_struct! {
    /// The nodes of one level, which have consecutive numbers.
    struct Level {
        first: u32,
        count: u32,
        /// The numbers that are skipped between its last node and the next level's first.
        gap: u32,
        /// The slot for the built child of its first node. Those of the others follow.
        child_slots: u32,
    }
}

impl Level {
    /// In a tree that is grown whole.
    pub fn new(first: u32, count: u32) -> Self {
        Self { first, count, gap: 0, child_slots: first + 1 }
    }
}

impl Node {
    /// Whether rows end in it.
    pub fn is_leaf(&self) -> bool {
        self.left == 0 && self.forward == 0
    }

    /// Whether it only passes a level of a symmetric tree, with all its rows.
    pub fn passes(&self) -> bool {
        self.left != 0 && self.gain == 0.0
    }

    /// The children of this node, whose number is `parent`, as `shaders/boost/split.wgsl` makes them.
    pub fn children(&self, parent: u32, direction: i32, middle: f32) -> [Self; 2] {
        [(0, direction), (1, -direction)].map(|(side, direction)| Self {
            parent,
            path: crate::random::mix(self.path.wrapping_add(1 + side)),
            lower: if direction < 0 { middle } else { self.lower },
            upper: if direction > 0 { middle } else { self.upper },
            ..Self::default()
        })
    }

    pub fn goes_left(&self, bin: usize) -> bool {
        self.left_bins[bin / 32] >> (bin % 32) & 1 == 1
    }
}

/// A finished tree. Nodes that the root does not reach are left over from earlier trees.
#[derive(Clone)]
pub(crate) struct GrownTree {
    pub nodes: Vec<Node>,
    pub steps: Steps,
}
