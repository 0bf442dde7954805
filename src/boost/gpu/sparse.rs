//! The dispatches that take the place of `scatter` and `histogram` for a sparse table, and the search of
//! its rare columns. The host routes its rows.

use std::sync::Arc;

use super::GpuBackend;
use super::blocks::Block;
use super::buffers::{Contender, NodeSums};
use super::kernels::{THREADS, kernel};
use super::params::{HistogramRange, PassNodes, Rounding, RowTile, SplitRules, light_work};
use super::plan::Plan;
use super::split::search_work;
use super::tiers::Tiers;
use crate::Result;
use crate::boost::encoding::matrix::PLANE_COLUMNS;
use crate::boost::encoding::sparse::SparseBins;
use crate::boost::grow::schedule::Pass;
use crate::boost::job::columns::ColumnShape;
use crate::device::gpu::shader::Zero;
use crate::device::gpu::{Access, Buffer, Gpu, Pager, Stream, Work};
use crate::device::tiles::Tile;

/// An entry of a common column, and one of a rare column, take as long as so many histogram cells.
const COMMON_COST: u64 = 32;
const RARE_COST: u64 = 256;

kernel! {
    "boost/record_rows", THREADS;
    struct RecordRowsParams {
        tile: RowTile,
        pass_nodes: PassNodes,
        rounding: Rounding,
    }
}

kernel! {
    "boost/add_entries", THREADS;
    struct AddEntriesParams {
        pass_nodes: PassNodes,
        range: HistogramRange,
        groups: u32,
    }
}

kernel! {
    "boost/add_absent", THREADS;
    struct AddAbsentParams {
        pass_nodes: PassNodes,
        range: HistogramRange,
    }
}

kernel! {
    "boost/search_entries", THREADS;
    struct SearchEntriesParams {
        pass_nodes: PassNodes,
        range: HistogramRange,
        rules: SplitRules,
        groups: u32,
        first_column: u32,
        zero: Zero,
    }
}

kernel! {
    "boost/choose_contender", THREADS;
    struct ChooseContenderParams {
        nodes: u32,
        /// Candidates for each node. The last is that of the rare columns.
        candidates: u32,
        first_column: u32,
        is_first: u32,
    }
}

/// The training table's entries on the device.
pub(super) struct DeviceEntries<'a> {
    bins: &'a SparseBins,
    /// In the order of the tiers.
    pub columns: Arc<[ColumnShape]>,
    words: Pager<u32>,
    /// If there are rare columns: a count, and room for each entry of a block.
    contenders: Option<Buffer<Contender>>,
}

impl<'a> DeviceEntries<'a> {
    /// With no resident block, for blocks of so many `words`.
    pub fn bytes(tiers: &Tiers<'_>, words: u64) -> u64 {
        Buffer::<u32>::bytes(words)
            + Buffer::<Contender>::bytes(words * u64::from(tiers.has_rare()))
    }

    pub async fn allocate(gpu: &Gpu, tiers: &Tiers<'a>, plan: &Plan) -> Result<Self> {
        let words = Vec::from_iter(plan.blocks.iter().map(|it| it.words));
        let contenders = match plan.blocks.iter().filter(|it| it.is_rare).map(Block::entries).max()
        {
            Some(entries) => Some(gpu.allocate("contenders", u64::from(entries) + 1).await?),
            None => None,
        };
        let words = Pager::of_tiles(gpu, "entries", (&words, plan.resident_blocks), 1).await?;
        Ok(Self { bins: tiers.bins, columns: tiers.columns.clone(), words, contenders })
    }

    pub fn has_rare(&self) -> bool {
        self.contenders.is_some()
    }

    async fn open(&mut self, stream: &mut Stream<'_>, block: &Block) -> Result<Buffer<u32>> {
        let (buffer, is_stale) = self.words.page(block.words);
        if is_stale {
            let write = |first, out: &mut [u32]| block.write(self.bins, first, out);
            stream.upload_made(&buffer, block.words.len.into(), &write).await?;
        }
        Ok(buffer)
    }
}

fn block_work(block: &Block, cost: u64) -> Work {
    Work { workgroups: block.groups().into(), cost: u64::from(block.entries()) * cost }
}

impl GpuBackend<'_> {
    fn node_sums(&self) -> Buffer<NodeSums> {
        self.buffers.node_sums.clone().expect("a sparse table has them")
    }

    /// Adds the tile's rows to their nodes' sums, and its common columns to the histograms.
    pub(super) async fn add_entries(&mut self, tile: Tile, pass: Pass) -> Result<()> {
        let (node_sums, pass_nodes) = (self.node_sums(), PassNodes::of(pass));
        if tile.index == 0 {
            self.queue.stream.clear(&node_sums, pass.nodes.into());
        }
        let (row_nodes, gradients) = self.row_state(tile, Access::Read).await?;
        let (whole, b) = (RowTile::of(self.in_whole_table(tile)), &self.buffers);
        let params = RecordRowsParams { tile: whole, pass_nodes, rounding: self.rounding() };
        let buffers = [&*row_nodes, &gradients, &b.steps, &b.nodes, &b.levels, &b.list, &node_sums];
        self.queue.run(&params, &buffers, whole.work(2)).await?;

        let ranges =
            Vec::from_iter(self.plan.ranges.tiles().map(|it| (it, self.histogram_range(it))));
        let Some(entries) = &mut self.entries else { return Ok(()) };
        let blocks =
            &self.plan.blocks[self.plan.blocks.partition_point(|it| it.rows.index < tile.index)..];
        for block in blocks.iter().take_while(|it| it.rows == tile && !it.is_rare) {
            let words = entries.open(&mut self.queue.stream, block).await?;
            let range_of = |column: u32| {
                column as usize / PLANE_COLUMNS / self.plan.ranges.per_tile() as usize
            };
            let [first, last] = block.columns().map(range_of);
            for &(part, range) in &ranges[first..=last] {
                let params = AddEntriesParams { pass_nodes, range, groups: block.groups() };
                let buffers = [
                    &*words,
                    &b.list,
                    &b.steps,
                    &b.columns,
                    &b.nodes,
                    &b.levels,
                    &b.histograms[part],
                ];
                self.queue.run(&params, &buffers, block_work(block, COMMON_COST)).await?;
            }
        }
        Ok(())
    }

    /// Once all tiles are added, fills the bins of the absent rows.
    pub(super) async fn add_absent(&mut self, pass: Pass) -> Result<()> {
        let (node_sums, b) = (self.node_sums(), &self.buffers);
        for part in self.plan.ranges.tiles() {
            let params = AddAbsentParams {
                pass_nodes: PassNodes::of(pass),
                range: self.histogram_range(part),
            };
            let buffers = [&*b.columns, &b.nodes, &b.levels, &node_sums, &b.histograms[part]];
            self.queue.run(&params, &buffers, search_work(pass, part.len)).await?;
        }
        Ok(())
    }

    /// Writes the last of each node's `candidates`.
    pub(super) async fn search_rare_columns(&mut self, pass: Pass, candidates: u32) -> Result<()> {
        let (node_sums, b, variant) = (self.node_sums(), &self.buffers, self.search_variant());
        let (range, rules) =
            (self.histogram_range(self.plan.ranges.tile(0)), SplitRules::of(self.job));
        let Some(entries) = &mut self.entries else { return Ok(()) };
        let Some(contenders) = entries.contenders.clone() else { return Ok(()) };
        for (index, block) in self.plan.blocks.iter().filter(|it| it.is_rare).enumerate() {
            let words = entries.open(&mut self.queue.stream, block).await?;
            self.queue.stream.clear(&contenders, 1);
            let [first_column, _] = block.columns();
            let params = SearchEntriesParams {
                pass_nodes: PassNodes::of(pass),
                range,
                rules,
                groups: block.groups(),
                first_column,
                zero: Zero::default(),
            };
            let buffers = [
                &*words,
                &b.list,
                &b.steps,
                &b.columns,
                &b.nodes,
                &b.levels,
                &node_sums,
                &contenders,
            ];
            self.queue
                .run_variant(variant, &params, &buffers, block_work(block, RARE_COST))
                .await?;
            let (nodes, is_first) = (pass.nodes, (index == 0).into());
            let params = ChooseContenderParams { nodes, candidates, first_column, is_first };
            self.queue
                .run(&params, &[&b.columns, &contenders, &b.candidates], light_work(nodes))
                .await?;
        }
        Ok(())
    }
}

#[cfg(feature = "internals")]
pub(super) fn shaders(limits: &crate::device::Limits) -> Vec<crate::device::gpu::shader::Shader> {
    use super::kernels::{KernelParams, Variant};
    use super::split::{LIMITED, UNLIMITED};
    vec![
        RecordRowsParams::shader(Variant::ONLY, limits),
        AddEntriesParams::shader(Variant::ONLY, limits),
        AddAbsentParams::shader(Variant::ONLY, limits),
        SearchEntriesParams::shader(UNLIMITED, limits),
        SearchEntriesParams::shader(LIMITED, limits),
        ChooseContenderParams::shader(Variant::ONLY, limits),
    ]
}
