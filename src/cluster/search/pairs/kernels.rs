//! The kernels of the search by pairs, and their variants.

use crate::Result;
use crate::cluster::distance::Norm;
use crate::cluster::number;
use crate::cluster::search::gpu::THREADS;
use crate::cluster::search::pages::Mark;
use crate::cluster::space::BLOCK;
use crate::device::Limits;
use crate::device::gpu::shader::{Shader, ShaderFile, shared_struct, wgsl};
use crate::device::gpu::{Gpu, Kernel};

/// The invocations that measure one query's candidates.
pub(super) const TEAM: u32 = 16;
/// In place of a query's count of candidates.
pub(super) const SPOILED: u32 = 1 << 31;

shared_struct! {
    struct PairParams {
        k: u32,
        /// The rows of the queries and of the points, with their padding.
        lanes: u32,
        points: u32,
        /// For `halve` and `enclose`, the rows before the padding.
        rows: u32,
        /// The number of the first point in its space.
        first_point: u32,
        /// The candidates that a query has room for.
        room: u32,
        first_block: u32,
        blocks: u32,
        first_step: u32,
        steps: u32,
        /// The tiles of a workgroup: a power of two, and at most 32.
        strip: u32,
        diagonals: u32,
        both_ways: u32,
        scale: f32,
        zero: u32,
    }
}

/// The dimensions that matrix units take at a time: the most that pad a row by less than an eighth.
fn chunk(dims: usize, limits: &Limits) -> usize {
    let most = if limits.workgroup_bytes >= 48 << 10 { 64 } else { 32 };
    let fits =
        |&it: &usize| it <= most && 8 * dims.next_multiple_of(it) <= 9 * dims.next_multiple_of(16);
    [64, 32].into_iter().filter(|_| limits.matrix_side > 0).find(fits).unwrap_or(16)
}

/// The coordinates of a row on the GPU, with the zeros that pad it.
pub(super) fn width(dims: usize, limits: &Limits) -> usize {
    dims.next_multiple_of(chunk(dims, limits))
}

/// In the order of the fields of [`Kernels`].
pub(in crate::cluster::search) fn shaders(dims: usize, limits: &Limits) -> [Shader; 6] {
    let imports = [
        wgsl!("cluster/heap"),
        wgsl!("cluster/measure"),
        wgsl!("cluster/pairs/limits"),
        wgsl!("cluster/pairs/matrix_pairs"),
        wgsl!("cluster/pairs/plain_pairs"),
        wgsl!("cluster/pairs/tiles"),
        wgsl!("cluster/pairs/verdicts"),
    ];
    let constants = [
        ("THREADS", THREADS),
        ("BLOCK", number(BLOCK)),
        ("QUADS", number(width(dims, limits) / 4)),
        ("CHUNK", number(chunk(dims, limits))),
        ("TEAM", TEAM),
        ("SPOILED", SPOILED),
    ];
    let shader = |source: ShaderFile| {
        Shader::new(source).importable(&imports).constants(constants).declare::<PairParams>()
    };
    let on_matrices = |shape| {
        let sift = shader(wgsl!("cluster/pairs/sift_matrices")).with(shape);
        (sift.enable("f16, wgpu_cooperative_matrix"), wgsl!("cluster/pairs/matrix_pairs"))
    };
    let (sift, pairs) = match limits.matrix_side {
        16 => on_matrices(wgsl!("cluster/pairs/matrices_16")),
        8 => on_matrices(wgsl!("cluster/pairs/matrices_8")),
        _ => (shader(wgsl!("cluster/pairs/sift")), wgsl!("cluster/pairs/plain_pairs")),
    };
    [
        shader(wgsl!("cluster/pairs/halve")),
        shader(wgsl!("cluster/pairs/enclose")),
        shader(wgsl!("cluster/pairs/cull")),
        sift,
        shader(wgsl!("cluster/pairs/deal")).with(pairs).declare::<Mark>(),
        shader(wgsl!("cluster/pairs/settle")).with(Norm::Squares.shader()).declare::<Mark>(),
    ]
}

pub(super) struct Kernels {
    pub halve: Kernel,
    pub enclose: Kernel,
    pub cull: Kernel,
    pub sift: Kernel,
    pub deal: Kernel,
    pub settle: Kernel,
}

impl Kernels {
    pub async fn new(gpu: &Gpu, dims: usize) -> Result<Self> {
        let [halve, enclose, cull, sift, deal, settle] = shaders(dims, gpu.limits());
        Ok(Self {
            halve: gpu.kernel(&halve).await?,
            enclose: gpu.kernel(&enclose).await?,
            cull: gpu.kernel(&cull).await?,
            sift: gpu.kernel(&sift).await?,
            deal: gpu.kernel(&deal).await?,
            settle: gpu.kernel(&settle).await?,
        })
    }
}
