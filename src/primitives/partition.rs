//! Radix partition on a GPU: orders a tile's rows by the top byte of their hash, so that what
//! follows works on one cached part of a table at a time. A second pass can refine the partitions.

use super::scan::scan;
use crate::Result;
use crate::device::Limits;
use crate::device::gpu::shader::{Shader, shared_struct, wgsl};
use crate::device::gpu::{Buffer, Stream, Work};
use crate::device::tiles::saturate;

pub(crate) const PARTITION_BITS: u32 = 8;
const PARTITIONS: u32 = 1 << PARTITION_BITS;
/// The bytes for each row that a [`Partitioning`] takes, beside under [`FIXED_BYTES`].
pub(crate) const ROW_BYTES: u64 = 5;
pub(crate) const FIXED_BYTES: u64 = 4 << 10;

const FORWARD: u32 = 0;
const BACK: u32 = 1;
const ROW_NUMBERS: u32 = 2;
const NAME: &str = "partitioning";

shared_struct! {
    struct PartitionParams {
        rows: u32,
        seed: u32,
        direction: u32,
        blocks: u32,
        refines: u32,
        /// A row's partition is a digit of its hash: the bits from `shift` on, which have so many values.
        shift: u32,
        digits: u32,
    }
}

/// The rows that one workgroup orders. Longer blocks are written in longer runs.
fn block(limits: &Limits) -> u32 {
    if limits.workgroup_bytes >= 32 << 10 { 4096 } else { 2048 }
}

/// The kernel that sorts keys of `width` words, and the one that moves rows of that width.
pub(crate) fn shaders(limits: &Limits, width: u32) -> [Shader; 2] {
    let sources = [(wgsl!("primitives/sort_blocks"), 512), (wgsl!("primitives/move_rows"), 1024)];
    sources.map(|(source, threads)| {
        Shader::new(source)
            .importable(&[wgsl!("primitives/blocks")])
            .constant("THREADS", 1 << limits.invocations.min(threads).ilog2())
            .constant("BLOCK", block(limits))
            .constant("WIDTH", width)
            .constant("PARTITIONS", PARTITIONS)
            .constant("FORWARD", FORWARD)
            .constant("BACK", BACK)
            .declare::<PartitionParams>()
    })
}

/// Where each row of a tile goes. It can move any number of the tile's columns.
pub(crate) struct Partitioning {
    params: PartitionParams,
    /// If it refines: each block's first row, and then its length below its coarse partition.
    blocks: Option<Buffer<u32>>,
    order: Buffer<u32>,
    shifts: Buffer<u32>,
    starts: Buffer<u32>,
}

impl Partitioning {
    /// For `rows` keys of `width` words, and at least one.
    pub async fn new(
        stream: &mut Stream<'_>,
        keys: &Buffer<u32>,
        width: u32,
        rows: u32,
        seed: u32,
    ) -> Result<Self> {
        let (blocks, shift) = (rows.div_ceil(block(stream.gpu().limits())), 32 - PARTITION_BITS);
        let params =
            PartitionParams { rows, seed, blocks, shift, digits: PARTITIONS, ..Default::default() };
        Self::sort(stream, keys, width, params, None).await
    }

    /// Splits each partition by up to [`PARTITION_BITS`] further `bits`. The `keys`, and the columns that the
    /// result moves, are in this one's order, whose `bounds` it takes.
    pub async fn refined(
        &self,
        stream: &mut Stream<'_>,
        (keys, width): (&Buffer<u32>, u32),
        bounds: &[u32],
        bits: u32,
    ) -> Result<Self> {
        let (step, mut list) = (block(stream.gpu().limits()), Vec::new());
        for (&[start, end], partition) in bounds.array_windows().zip(0_u32..) {
            let firsts = (start..end).step_by(step as usize);
            list.extend(firsts.flat_map(|first| [first, step.min(end - first) | partition << 16]));
        }
        let blocks = stream.scratch(NAME, list.len() as u64).await?;
        stream.upload(&blocks, 0, &list).await?;
        let params = PartitionParams {
            blocks: saturate(list.len() as u64 / 2),
            refines: 1,
            shift: self.params.shift - bits,
            digits: 1 << bits,
            ..self.params
        };
        Self::sort(stream, keys, width, params, Some(blocks)).await
    }

    async fn sort(
        stream: &mut Stream<'_>,
        keys: &Buffer<u32>,
        width: u32,
        params: PartitionParams,
        blocks: Option<Buffer<u32>>,
    ) -> Result<Self> {
        let order = stream.scratch(NAME, params.rows.into()).await?;
        let shifts = stream.scratch(NAME, u64::from(params.blocks) * u64::from(PARTITIONS)).await?;
        // The one after the last starts where the rows end.
        let partitions = (1 << (32 - params.shift)) + 1;
        let starts = stream.zeros(NAME, partitions.into()).await?;
        let [sort, _] = shaders(stream.gpu().limits(), width);
        let buffers = [&**keys, &order, &shifts, &starts, blocks.as_ref().unwrap_or(keys)];
        stream.run(&sort, &params, &buffers, Work::over(params.blocks, 1)).await?;
        scan(stream, &starts, partitions).await?;
        Ok(Self { params, blocks, order, shifts, starts })
    }

    /// The first place of each partition, and then the number of rows.
    pub fn starts(&self) -> &Buffer<u32> {
        &self.starts
    }

    /// The same on the host.
    pub async fn bounds(&self, stream: &mut Stream<'_>) -> Result<Vec<u32>> {
        stream.fetch(&self.starts).await
    }

    /// A column in partitioned order.
    pub async fn forward(
        &self,
        stream: &mut Stream<'_>,
        column: &Buffer<u32>,
        width: u32,
    ) -> Result<Buffer<u32>> {
        let moved = stream.scratch(NAME, u64::from(self.params.rows) * u64::from(width)).await?;
        self.shift(stream, column, width, FORWARD, &moved).await?;
        Ok(moved)
    }

    /// Writes a column that is in partitioned order to `moved`, in the rows' own.
    pub async fn back(
        &self,
        stream: &mut Stream<'_>,
        column: &Buffer<u32>,
        width: u32,
        moved: &Buffer<u32>,
    ) -> Result<()> {
        self.shift(stream, column, width, BACK, moved).await
    }

    /// Writes, for each index in partitioned order, its row in the tile.
    pub async fn row_numbers(&self, stream: &mut Stream<'_>, rows: &Buffer<u32>) -> Result<()> {
        self.shift(stream, &self.order, 1, ROW_NUMBERS, rows).await
    }

    async fn shift(
        &self,
        stream: &mut Stream<'_>,
        column: &Buffer<u32>,
        width: u32,
        direction: u32,
        moved: &Buffer<u32>,
    ) -> Result<()> {
        let Self { params, blocks, order, shifts, starts } = self;
        let [_, shader] = shaders(stream.gpu().limits(), width);
        let buffers = [&**order, shifts, starts, column, moved, blocks.as_ref().unwrap_or(order)];
        let work = Work::over(params.blocks, 1);
        stream.run(&shader, &PartitionParams { direction, ..*params }, &buffers, work).await
    }
}
