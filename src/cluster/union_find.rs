//! Disjoint sets of small numbers.

use rayon::prelude::*;

use crate::host_memory;
use crate::primitives::host::prefetch;

pub(super) struct UnionFind {
    parents: Vec<u32>,
    ranks: Vec<u8>,
}

impl UnionFind {
    pub fn new(len: usize) -> Self {
        let parents = host_memory::collect((0..super::number(len)).into_par_iter());
        Self { parents, ranks: host_memory::filled(0, len) }
    }

    pub fn find(&mut self, mut item: u32) -> u32 {
        while self.parents[item as usize] != item {
            let above = self.parents[self.parents[item as usize] as usize];
            self.parents[item as usize] = above;
            item = above;
        }
        item
    }

    /// Asks for the memory of an item that will be looked for.
    pub fn prefetch(&self, item: u32) {
        prefetch(&self.parents[item as usize]);
    }

    /// Asks for the memory of the item's parent, which is most often its root, and returns that.
    pub fn prefetch_parent(&self, item: u32) -> u32 {
        let parent = self.parents[item as usize];
        self.prefetch(parent);
        prefetch(&self.ranks[parent as usize]);
        parent
    }

    /// Joins two different roots, and returns the one that stays.
    pub fn link(&mut self, a: u32, b: u32) -> u32 {
        let (low, high) =
            if self.ranks[a as usize] < self.ranks[b as usize] { (a, b) } else { (b, a) };
        self.parents[low as usize] = high;
        self.ranks[high as usize] +=
            u8::from(self.ranks[low as usize] == self.ranks[high as usize]);
        high
    }

    /// Returns whether the two were apart.
    pub fn join(&mut self, a: u32, b: u32) -> bool {
        let (a, b) = (self.find(a), self.find(b));
        if a != b {
            self.link(a, b);
        }
        a != b
    }
}
