//! Row-by-row conversions: float keys to one spelling for each value, and 32-bit numbers to 64.

use rayon::prelude::*;

use super::THREADS;
use crate::Result;
use crate::device::gpu::shader::{Shader, shared_struct, wgsl};
use crate::device::gpu::{Buffer, Stream, Work};
use crate::device::raw_column::{Block, RawColumn};
use crate::threads::Threads;

const FLOAT_32: u32 = 0;
const FLOAT_64: u32 = 1;
const WIDEN: u32 = 2;

shared_struct! {
    struct ConvertParams {
        rows: u32,
        conversion: u32,
    }
}

pub(crate) fn shader() -> Shader {
    Shader::new(wgsl!("primitives/convert"))
        .constant("THREADS", THREADS)
        .constant("FLOAT_32", FLOAT_32)
        .constant("WIDEN", WIDEN)
        .declare::<ConvertParams>()
}

/// The bits of a float of `bytes` bytes, with -0.0 as 0.0 and every NaN as one.
#[inline]
pub(crate) fn canonical_bits(bits: u64, bytes: usize) -> u64 {
    let (infinity, nan) = match bytes {
        2 => (0x7c00, 0x7e00),
        4 => (0x7f80_0000, 0x7fc0_0000),
        _ => (0x7ff << 52, 0x7ff8 << 48),
    };
    match bits & (u64::MAX >> (65 - 8 * bytes)) {
        0 => 0,
        magnitude if magnitude > infinity => nan,
        _ => bits,
    }
}

/// A row of one or two words as a number.
#[inline]
pub(crate) fn join_words(row: &[u32]) -> u64 {
    u64::from(row[0]) | u64::from(row.get(1).copied().unwrap_or(0)) << 32
}

/// Float keys on the host, each in its one spelling. They are copied only if one is not.
pub(crate) fn canonical<'a>(keys: RawColumn<'a>, threads: &Threads) -> Result<RawColumn<'a>> {
    let width = keys.width() as usize;
    let respell = |key: &[u32]| canonical_bits(join_words(key), 4 * width);
    let rows = || keys.host().par_chunks_exact(width);
    if threads.run(|| rows().all(|key| respell(key) == join_words(key))) {
        return Ok(keys);
    }
    let mut block = Block::zeroed(keys.len(), keys.width(), threads)?;
    let pairs = block.words_mut().par_chunks_exact_mut(width).zip(rows());
    let write = |(out, key): (&mut [u32], _)| {
        out.copy_from_slice(&crate::device::tiles::halves(respell(key))[..width]);
    };
    threads.run(|| pairs.for_each(write));
    Ok(RawColumn::from_block(block, keys.width()))
}

/// The same for a tile on a GPU.
pub(crate) async fn canonical_tile(
    stream: &mut Stream<'_>,
    keys: &Buffer<u32>,
    width: u32,
    rows: u32,
) -> Result<Buffer<u32>> {
    convert(stream, keys, rows, if width == 1 { FLOAT_32 } else { FLOAT_64 }, width).await
}

/// Numbers of one word as numbers of two. All ones stay all ones.
pub(crate) async fn widen_tile(
    stream: &mut Stream<'_>,
    numbers: &Buffer<u32>,
    rows: u32,
) -> Result<Buffer<u32>> {
    convert(stream, numbers, rows, WIDEN, 2).await
}

async fn convert(
    stream: &mut Stream<'_>,
    source: &Buffer<u32>,
    rows: u32,
    conversion: u32,
    width: u32,
) -> Result<Buffer<u32>> {
    let converted = stream.scratch("a column", u64::from(rows) * u64::from(width)).await?;
    let params = ConvertParams { rows, conversion };
    stream.run(&shader(), &params, &[source, &converted], Work::over(rows, THREADS)).await?;
    Ok(converted)
}
