//! Which nodes each pass over the rows serves, given room for so many histograms.
//!
//! Nodes are numbered level by level, siblings side by side. While there is a slot for every node
//! above a level, plus one, that level takes one pass and half of it comes by subtraction: the
//! built child of node n takes slot n + 1, and its sibling takes over n's slot. Below that, nodes
//! go in batches, all built from their rows. The sums are the same integers either way.
//!
//! A group of m subtrees is scheduled like a tree that has m - 1 nodes above their roots.

use crate::Result;
use crate::boost::collective::team::Team;
use crate::boost::job::Job;
use crate::device::tiles::saturate;

/// Growth under a leaf limit rarely visits more nodes than this for each leaf.
const SLOTS_PER_LEAF: u64 = 6;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Schedule {
    pub depth: u32,
    /// The first level, and its nodes.
    top: u32,
    roots: u32,
    /// No leaf is empty, so this also bounds the tree.
    rows: u64,
    leaves: Option<u64>,
    /// Whether a level has the gradients of the one above it.
    keeps_gradients: bool,
    /// Histograms that can exist at once.
    pub slots: u32,
}

/// The size of a level, or bounds on it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub level: u32,
    pub width: u32,
    /// The nodes of the levels above it; and of those and itself.
    pub above: u32,
    pub through: u32,
}

/// One pass over the rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Pass {
    pub level: u32,
    /// The index of its first node in the level.
    pub first_node: u32,
    /// Whether it is the level's first, which brings the rows down from the one above.
    pub moves_rows: bool,
    /// The most nodes that it serves.
    pub nodes: u32,
    /// Whether one of each two siblings comes by subtraction.
    pub subtract: bool,
    /// Whether the next level will subtract from these histograms.
    pub keep: bool,
}

impl Schedule {
    /// With as many slots as it can use.
    pub fn of(job: &Job<'_>) -> Self {
        let (settings, rows) = (&job.settings, job.training().data.share.all_rows);
        // A node that passes a level of a symmetric tree leaves an empty child there.
        let rows = if settings.symmetric {
            rows.saturating_mul(2 * u64::from(settings.max_depth()))
        } else {
            rows
        };
        let (depth, leaves) = (settings.max_depth(), settings.leaves.map(u64::from));
        let schedule = Self {
            depth,
            top: 0,
            roots: 1,
            rows,
            leaves,
            keeps_gradients: !job.searches_each_output,
            slots: 0,
        };
        Self { slots: schedule.nodes_above(depth - 1) + 1, ..schedule }
            .within(leaves.map_or(u64::MAX, |leaves| leaves * SLOTS_PER_LEAF))
    }

    /// For the subtrees of so many `roots` in the level `top`, which have so many `rows` in all.
    pub fn below(self, top: u32, roots: u32, rows: u64) -> Self {
        Self { top, roots, rows, ..self }
    }

    /// The most nodes below the roots.
    pub fn descendants(&self) -> u32 {
        self.nodes() - self.nodes_above(self.top + 1)
    }

    /// With at most `slots` slots, and at least one.
    pub fn within(self, slots: u64) -> Self {
        Self { slots: self.slots.min(saturate(slots)).max(1), ..self }
    }

    /// The schedule and the bits of a quantile's digit that all workers have room for.
    pub fn among(self, team: &Team, digit_bits: u32) -> Result<(Self, u32)> {
        let mut sizes = [self.slots, digit_bits];
        team.reduce(&mut sizes, u32::min)?;
        Ok((self.within(sizes[0].into()), sizes[1]))
    }

    /// The most nodes that the tree can have while it grows. Under a leaf limit, all of a level
    /// is split before the splits are chosen.
    pub fn nodes(&self) -> u32 {
        let unchosen = self.leaves.map_or(0, |_| 2 * self.extent(self.depth).width);
        self.nodes_above(self.depth + 1) + unchosen
    }

    /// The largest that `level` can be.
    pub fn extent(&self, level: u32) -> Extent {
        let (above, through) = (self.nodes_above(level), self.nodes_above(level + 1));
        Extent { level, width: saturate(self.width(level)), above, through }
    }

    /// Whether one of each two siblings in that level comes by subtraction.
    pub fn subtracts(&self, extent: Extent) -> bool {
        self.keeps_gradients && extent.level > self.top && extent.above < self.slots
    }

    pub fn passes(self, extent: Extent) -> impl Iterator<Item = Pass> + Send {
        let Extent { level, width, through, .. } = extent;
        (0..width).step_by(self.slots as usize).map(move |first_node| Pass {
            level,
            first_node,
            moves_rows: first_node == 0,
            nodes: self.slots.min(width - first_node),
            subtract: self.subtracts(extent),
            keep: self.keeps_gradients && level + 1 < self.depth && through < self.slots,
        })
    }

    /// Over the rows, for one tree.
    pub fn most_passes(&self) -> u64 {
        (0..self.depth).map(|level| self.passes(self.extent(level)).count() as u64).sum::<u64>() + 1
    }

    fn width(&self, level: u32) -> u64 {
        let widest = self.leaves.map_or(u64::MAX, |leaves| 2 * (leaves - 1));
        self.rows.min(widest).min(u64::from(self.roots) << (level - self.top).min(32))
    }

    fn nodes_above(&self, level: u32) -> u32 {
        let nodes = (self.top..level).map(|level| self.width(level)).sum::<u64>();
        saturate((u64::from(self.roots - 1) + nodes).min(2 * self.rows - 1))
    }
}
