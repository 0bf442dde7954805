//! Training on the host's cores. All rows are one tile, which the threads share in shards.

mod bins;
mod counters;
mod gradients;
mod histogram;
mod leaves;
mod margins;
mod partition;
mod shard;
mod sparse_bound;
mod sparse_histogram;
mod sparse_search;
mod split;

use std::ops::Range;

use bytemuck::Pod;

use crate::boost::encoding::stored::TableBins;
use crate::boost::grow::backend::{Backend, Later};
use crate::boost::grow::memory_plan::MemoryPlan;
use crate::boost::grow::node::GrownTree;
use crate::boost::grow::schedule::{Pass, Schedule};
use crate::boost::job::table::Table;
use crate::boost::job::{Job, TRAINING, TreePlan};
use crate::boost::loss::quantile;
use crate::boost::loss::quantize::Steps;
use crate::device::budget::Reservation;
use crate::device::tiles::Tile;
use crate::host_memory::Store;
use crate::threads::{Awake, Threads};
use crate::{Device, Result};
use bins::TreeBins;
use histogram::{Histograms, bins_are_searched};
use margins::Margins;
use shard::Shard;

const NAME: &str = "training on this table";
/// Histograms get at most this much, however large the budget; deeper levels go in batches.
const HISTOGRAM_BYTES: u64 = 4 << 30;
/// A shard is long enough to be worth a task, and short enough for its list to stay in cache.
const SHARD_ROWS: Range<u64> = 2048..1 << 16;

pub(crate) struct NativeBackend<'a> {
    job: &'a Job<'a>,
    threads: &'a Threads,
    schedule: Schedule,
    /// For quantiles that are found together with other workers.
    digit_bits: u32,
    /// The margins of each table, shard by shard.
    margins: Vec<Vec<Margins>>,
    shards: Vec<Shard>,
    /// Scratch for a pass over a sparse table.
    sparse_rows: Store<sparse_search::Row>,
    bins: TreeBins<'a>,
    histograms: Histograms,
    plan: TreePlan,
    tree: GrownTree,
    /// The nodes of the level being split.
    level: Range<usize>,
    leaf_sums: Vec<[i128; 2]>,
    /// From the start of one tree to that of the next.
    _awake: Awake,
    _reservation: Reservation,
}

/// Only histograms come out of the budget. Bins and row state lie in host memory beside it, as they
/// do when a GPU streams them.
fn plan(device: &Device, job: &Job<'_>) -> Result<(Schedule, Reservation, u64)> {
    let (most_slots, slot_bytes) = match bins_are_searched(job) {
        false => (u64::MAX, Histograms::new(job).slot_bytes(job)),
        true => {
            (sparse_search::MOST_NODES, sparse_search::NODE_BYTES * device.threads().count() as u64)
        }
    };
    let room = device.budget().available().min(HISTOGRAM_BYTES);
    let schedule = Schedule::of(job).within(most_slots.min(room / slot_bytes));
    let bytes = u64::from(schedule.slots) * slot_bytes;
    Ok((schedule, device.budget().reserve(NAME, bytes)?, bytes))
}

pub(crate) fn dry_run(device: &Device, job: &Job<'_>) -> Result<MemoryPlan> {
    let (schedule, _, peak_bytes) = plan(device, job)?;
    let (histograms, passes) = (schedule.slots.into(), schedule.most_passes());
    Ok(MemoryPlan {
        tiles: 1,
        resident_bytes: 0,
        streamed_bytes: 0,
        is_pinned: false,
        group_rows: 0,
        histograms,
        passes,
        peak_bytes,
    })
}

impl<'a> NativeBackend<'a> {
    pub fn new(device: &'a Device, job: &'a Job<'a>) -> Result<Self> {
        let ((schedule, _reservation, _), threads) = (plan(device, job)?, device.threads());
        let (schedule, digit_bits) = schedule.among(job.team(), quantile::DIGIT_BITS)?;
        let shards_of = |table: &Table<'_>| {
            let len = table.rows().div_ceil(2 * threads.count() as u64);
            table.tiles(len.clamp(SHARD_ROWS.start, SHARD_ROWS.end).min(device.limits().tile_rows))
        };
        let tiles: Vec<_> = job.tables.iter().map(shards_of).collect();
        let margins_of = |(table, tiles): (_, &Vec<Tile>)| Margins::all(job, table, tiles);
        let table = job.training();
        let sparse_rows =
            if let TableBins::Sparse(_) = table.bins() { table.labels.len() } else { 0 };
        Ok(Self {
            job,
            threads,
            schedule,
            digit_bits,
            margins: threads
                .run(|| job.tables.iter().zip(&tiles).map(margins_of).collect::<Result<_>>())?,
            shards: threads.run(|| Shard::all(job, &tiles[TRAINING]))?,
            sparse_rows: threads
                .run(|| table.spill_budget().zeroed("the rows' state", sparse_rows))?,
            bins: TreeBins::new(job)?,
            histograms: Histograms::new(job),
            plan: TreePlan::default(),
            tree: GrownTree { nodes: Vec::new(), steps: Steps::default() },
            level: 0..0,
            leaf_sums: Vec::new(),
            _awake: Awake::default(),
            _reservation,
        })
    }

    fn nodes_of(&self, pass: Pass) -> Range<usize> {
        let first = self.level.start + pass.first_node as usize;
        first..first + pass.nodes as usize
    }
}

fn add_counts<const N: usize>(a: [u64; N], b: [u64; N]) -> [u64; N] {
    std::array::from_fn(|cell| a[cell] + b[cell])
}

impl Backend for NativeBackend<'_> {
    fn schedule(&self) -> Schedule {
        self.schedule
    }

    fn threads(&self) -> &Threads {
        self.threads
    }

    async fn submit(&mut self) -> Result<()> {
        Ok(())
    }

    fn has_arrived<T>(&self, _result: &Later<T>) -> bool {
        true
    }

    async fn take<T: Pod>(&mut self, result: Later<T>) -> Result<Vec<T>> {
        let Later::Here(values) = result else { unreachable!("only a GPU gives out tickets") };
        Ok(values)
    }

    async fn close(self) -> Result<()> {
        Ok(())
    }
}
