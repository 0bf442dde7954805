//! A tree as both back ends grow it.

use super::dataset::BINS;
use super::quantize::Steps;
use crate::device::gpu::shader::shared_struct;

/// One bit for each bin of a byte column.
pub(crate) type BinSet = [u32; BINS / 32];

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
    }
}

shared_struct! {
    /// The best split of a node among some columns.
    struct Candidate {
        /// The bits of the gain, which order like the gain. 0 if there is no split.
        gain_bits: u32,
        column: u32,
        left_bins: BinSet,
    }
}

shared_struct! {
    /// The nodes of one level, which have consecutive numbers.
    struct Level {
        first: u32,
        count: u32,
    }
}

impl Node {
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
