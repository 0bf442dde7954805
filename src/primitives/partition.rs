//! Radix partition on a GPU: orders a tile's rows by the top byte of their hash, so that what
//! follows works on one cached part of a table at a time.

use super::scan::scan;
use crate::Result;
use crate::device::Limits;
use crate::device::gpu::shader::{Shader, shared_struct, wgsl};
use crate::device::gpu::{Buffer, Stream, Work};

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
            .constant("THREADS", 1 << limits.invocations.min(threads).ilog2())
            .constant("BLOCK", block(limits))
            .constant("WIDTH", width)
            .constant("PARTITIONS", PARTITIONS)
            .constant("HASHES_EACH", 1 << (32 - PARTITION_BITS))
            .constant("FORWARD", FORWARD)
            .constant("BACK", BACK)
            .declare::<PartitionParams>()
    })
}

/// Where each row of a tile goes. It can move any number of the tile's columns.
pub(crate) struct Partitioning {
    rows: u32,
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
        let limits = stream.gpu().limits();
        let work = Work::over(rows, block(limits));
        let order = stream.scratch(NAME, rows.into()).await?;
        let shifts = stream.scratch(NAME, work.workgroups * u64::from(PARTITIONS)).await?;
        let starts = stream.zeros(NAME, PARTITIONS.into()).await?;
        let ([sort, _], params) =
            (shaders(limits, width), PartitionParams { rows, seed, direction: FORWARD });
        stream.run(&sort, &params, &[keys, &order, &shifts, &starts], work).await?;
        scan(stream, &starts, PARTITIONS).await?;
        Ok(Self { rows, order, shifts, starts })
    }

    /// The first place of each partition, and then the number of rows.
    pub async fn bounds(&self, stream: &mut Stream<'_>) -> Result<Vec<u32>> {
        let mut bounds = stream.fetch(&self.starts).await?;
        bounds.push(self.rows);
        Ok(bounds)
    }

    /// A column in partitioned order.
    pub async fn forward(
        &self,
        stream: &mut Stream<'_>,
        column: &Buffer<u32>,
        width: u32,
    ) -> Result<Buffer<u32>> {
        let moved = stream.scratch(NAME, u64::from(self.rows) * u64::from(width)).await?;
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
        let (Self { rows, order, shifts, starts }, limits) = (self, stream.gpu().limits());
        let ([_, shader], work) = (shaders(limits, width), Work::over(*rows, block(limits)));
        let params = PartitionParams { rows: *rows, seed: 0, direction };
        stream.run(&shader, &params, &[order, shifts, starts, column, moved], work).await
    }
}
