//! Disjoint sets of small numbers.

use rayon::prelude::*;

use crate::host_memory;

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
