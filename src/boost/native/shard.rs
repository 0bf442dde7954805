//! The gradients and nodes of a range of training rows, which one thread works on at a time.
//!
//! Rows stay in place, so every pass here reads in sequence, and most are loops that vectorise.

use bytemuck::Zeroable;
use rayon::prelude::*;

use crate::Result;
use crate::boost::job::Job;
use crate::boost::loss::quantize::{ESCAPE, Steps};
use crate::device::tiles::Tile;
use crate::host_memory::Store;

/// In place of the packed pair of a row that the tree does not use. No pair packs to it.
pub(super) const LEFT_OUT: u32 = ESCAPE + 1;

/// A row of the shard, and its packed gradient and hessian.
#[derive(Clone, Copy, Zeroable)]
pub(super) struct Entry {
    pub row: u32,
    pub packed: u32,
}

pub(super) struct Shard {
    pub tile: Tile,
    /// The number of its first row in the whole table.
    pub first_number: u64,
    /// Zeros for a row that is left out.
    pub gradients: Store<[f32; 2]>,
    pub packed: Store<u32>,
    pub nodes: Store<u32>,
    /// The tree's rows grouped by node, each group in ascending order; then those left out.
    pub list: Store<Entry>,
    /// For each node, the end of its part of `list`.
    pub ends: Vec<u32>,
}

impl Shard {
    /// One for each tile of the training rows.
    pub fn all(job: &Job<'_>, tiles: &[Tile]) -> Result<Vec<Self>> {
        const NAME: &str = "the rows' state";
        let (table, lens) = (job.training(), || tiles.iter().map(|it| it.len as usize));
        let budget = table.spill_budget();
        let parts = (
            tiles,
            budget.zeroed_parts(NAME, lens())?,
            budget.zeroed_parts(NAME, lens())?,
            budget.zeroed_parts(NAME, lens())?,
            budget.zeroed_parts(NAME, lens())?,
        );
        let shard = |(&tile, gradients, packed, nodes, list)| {
            let first_number = table.first_number(tile);
            Self { tile, first_number, gradients, packed, nodes, list, ends: Vec::new() }
        };
        Ok(parts.into_par_iter().map(shard).collect())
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
