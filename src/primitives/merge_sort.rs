//! A stable merge sort on a GPU, of any items that a shader file defines.

use bytemuck::Pod;

use super::THREADS;
use crate::Result;
use crate::device::gpu::shader::{Shader, ShaderFile, shared_struct, wgsl};
use crate::device::gpu::{Buffer, Kernel, RawBuffer, Stream, Work};

shared_struct! {
    struct MergeParams {
        len: u32,
        /// Both are powers of two.
        run: u32,
        ways: u32,
    }
}

/// A pass of the sort of these `items`.
pub(crate) fn shader(items: ShaderFile) -> Shader {
    let shader = Shader::new(wgsl!("primitives/merge")).with(items);
    shader.constant("THREADS", THREADS).declare::<MergeParams>()
}

/// Sorts each `segment` of the first `len` of `items[0]`, by way of `items[1]`. A segment is a power of two.
pub(crate) async fn sort<T: Pod>(
    stream: &mut Stream<'_>,
    (kernel, context): (&Kernel, Option<&RawBuffer>),
    items: &mut [Buffer<T>; 2],
    [len, segment]: [u32; 2],
) -> Result<()> {
    let mut run = 1;
    while run < segment {
        // More ways make fewer passes over memory, and more steps in the cache.
        let ways = (segment / run).min(if run == 1 { 8 } else { 4 });
        let buffers = [&*items[0], &items[1], context.unwrap_or(&items[0])];
        let params = MergeParams { len, run, ways };
        stream.dispatch(kernel, &params, &buffers, Work::over(len, THREADS)).await?;
        items.swap(0, 1);
        run *= ways;
    }
    Ok(())
}
