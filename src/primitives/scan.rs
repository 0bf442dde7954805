//! Exclusive prefix sums on a GPU, by blocks, so that no workgroup waits for another.

use super::THREADS;
use crate::Result;
use crate::device::gpu::shader::{Shader, shared_struct, wgsl};
use crate::device::gpu::{Buffer, Stream, Work};

const SCAN_BLOCK: u32 = 2048;

shared_struct! {
    struct ScanParams {
        len: u32,
        add: u32,
    }
}

pub(crate) fn shader() -> Shader {
    Shader::new(wgsl!("primitives/scan"))
        .constant("THREADS", THREADS)
        .constant("SCAN_BLOCK", SCAN_BLOCK)
        .declare::<ScanParams>()
}

/// Replaces each of the first `len` values by the sum of those before it, and returns a buffer that
/// holds the sum of all. `len` is not zero, and that sum fits 32 bits.
pub(crate) async fn scan(
    stream: &mut Stream<'_>,
    values: &Buffer<u32>,
    len: u32,
) -> Result<Buffer<u32>> {
    let (shader, mut levels) = (shader(), Vec::new());
    let (mut values, mut len) = (values.clone(), len);
    loop {
        let blocks = len.div_ceil(SCAN_BLOCK);
        let totals = stream.scratch("a scan", blocks.into()).await?;
        let params = ScanParams { len, add: 0 };
        stream.run(&shader, &params, &[&values, &totals], Work::over(len, SCAN_BLOCK)).await?;
        let below = std::mem::replace(&mut values, totals.clone());
        if blocks == 1 {
            break;
        }
        levels.push((below, totals, len));
        len = blocks;
    }
    for (values, totals, len) in levels.into_iter().rev() {
        let params = ScanParams { len, add: 1 };
        stream.run(&shader, &params, &[&values, &totals], Work::over(len, SCAN_BLOCK)).await?;
    }
    Ok(values)
}
