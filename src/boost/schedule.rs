//! Which nodes each pass over the rows serves, given room for so many histograms.
//!
//! Nodes are numbered level by level, siblings side by side. While there is a slot for every node
//! above a level, plus one, that level takes one pass and half of it comes by subtraction: the
//! built child of node n takes slot n + 1, and its sibling takes over n's slot. Below that, nodes
//! go in batches, all built from their rows. The sums are the same integers either way.

use crate::device::tiles::saturate;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Schedule {
    pub depth: u32,
    /// No leaf is empty, so this also bounds the tree.
    pub rows: u64,
    /// Histograms that can exist at once.
    pub slots: u32,
}

/// One pass over the rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pass {
    pub level: u32,
    /// The place of its first node in the level.
    pub first_node: u32,
    /// The most nodes that it serves.
    pub nodes: u32,
    /// Whether one of each two siblings comes by subtraction.
    pub subtract: bool,
    /// Whether the next level will subtract from these histograms.
    pub keep: bool,
}

impl Schedule {
    /// With as many slots as it can use.
    pub fn unlimited(depth: u32, rows: u64) -> Self {
        let schedule = Self { depth, rows, slots: 0 };
        Self { slots: schedule.nodes_above(depth - 1) + 1, ..schedule }
    }

    /// With at most `slots` slots, and at least one.
    pub fn within(self, slots: u64) -> Self {
        Self { slots: self.slots.min(saturate(slots)).max(1), ..self }
    }

    /// The most nodes that the tree can have.
    pub fn nodes(&self) -> u32 {
        self.nodes_above(self.depth + 1)
    }

    /// The most nodes that `level` can have.
    pub fn width(&self, level: u32) -> u32 {
        saturate(self.rows).min(1 << level)
    }

    /// The passes of a level that has at most `width` nodes.
    pub fn passes(self, level: u32, width: u32) -> impl Iterator<Item = Pass> + Send {
        (0..width).step_by(self.slots as usize).map(move |first_node| Pass {
            level,
            first_node,
            nodes: self.slots.min(width - first_node),
            subtract: self.subtracts(level),
            keep: self.subtracts(level + 1),
        })
    }

    fn subtracts(&self, level: u32) -> bool {
        (1..self.depth).contains(&level) && self.nodes_above(level) < self.slots
    }

    fn nodes_above(&self, level: u32) -> u32 {
        saturate(2 * self.rows).min(1 << level) - 1
    }
}
