//! The gradients and nodes of a range of training rows, which one thread works on at a time.
//!
//! Rows stay in place, so every pass here reads in sequence, and most are loops that vectorise.

use crate::boost::job::Job;
use crate::boost::loss::quantize::{ESCAPE, Steps};
use crate::device::tiles::Tile;

/// In place of the packed pair of a row that the tree does not use. No pair packs to it.
pub(super) const LEFT_OUT: u32 = ESCAPE + 1;

/// A row of the shard, and its packed gradient and hessian.
#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    pub row: u32,
    pub packed: u32,
}

pub(super) struct Shard {
    pub tile: Tile,
    /// The number of its first row in the whole table.
    pub first_number: u64,
    /// Zeros for a row that is left out.
    pub gradients: Vec<[f32; 2]>,
    pub packed: Vec<u32>,
    pub nodes: Vec<u32>,
    /// The tree's rows grouped by node, each group in ascending order; then those left out.
    pub list: Vec<Entry>,
    /// For each node, the end of its part of `list`.
    pub ends: Vec<u32>,
}

impl Shard {
    pub fn new(job: &Job<'_>, tile: Tile) -> Self {
        let len = tile.len as usize;
        Self {
            tile,
            first_number: job.training().first_number(tile),
            gradients: vec![[0.0; 2]; len],
            packed: vec![0; len],
            nodes: vec![0; len],
            list: vec![Entry::default(); len],
            ends: Vec::new(),
        }
    }

    /// As of the last [`Self::list_rows`].
    pub fn rows_of(&self, node: usize) -> &[Entry] {
        let start = node.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.list[start as usize..self.ends[node] as usize]
    }

    /// A row's gradient and hessian in steps.
    pub fn quantize(&self, row: u32, steps: &Steps, key: u32) -> [i64; 2] {
        steps.quantize(self.gradients[row as usize], key, self.first_number + u64::from(row))
    }
}
