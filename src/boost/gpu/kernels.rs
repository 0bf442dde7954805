//! The training kernels, and what they share with the host.

use crate::Result;
use crate::boost::dataset::{BINS, PLANE_COLUMNS, SLAB_PLANES};
use crate::boost::node::{Candidate, Level, Node};
use crate::boost::quantize::{self, Steps};
use crate::boost::{Objective, objective};
use crate::device::Limits;
use crate::device::gpu::shader::{Shader, Source, shared_struct, wgsl};
use crate::device::gpu::{Gpu, Kernel};
use crate::device::tiles::saturate;

/// Invocations in a workgroup, unless a kernel says otherwise.
pub(super) const THREADS: u32 = 256;
/// For kernels whose workgroup serves one node.
const NODE_THREADS: u32 = 64;
/// The most rows that a workgroup takes in a kernel that reads them in order. So many squared
/// mantissas of [`objective::LOSS_UNIT`] fit a 32-bit counter.
pub(super) const MAX_ROWS_PER_GROUP: u32 = 8192;
/// 64-bit cells for the exponents of the gradients and of the hessians.
pub(super) const TALLY_CELLS: u64 = 2 * quantize::EXPONENTS as u64;
/// Nodes that a workgroup counts, or sums, in its own memory; others go to global atomics.
const GROUP_NODES: u32 = 2048;
const GROUP_LEAVES: u32 = 640;

/// One plane of one node's histogram: a 64-bit gradient and hessian for each column and bin.
/// `shaders/boost/cells.wgsl` has the layout.
pub(super) const PLANE_WORDS: u64 = (BINS * PLANE_COLUMNS * 4) as u64;
/// A node's 96-bit sums of gradients and hessians.
pub(super) type LeafSums = [u32; 6];
/// A row in a tile, and its packed gradient and hessian.
pub(super) type ListEntry = [u32; 2];

shared_struct! {
    /// The parameters of a dispatch. A kernel reads those that concern it; flags are 0 or 1.
    struct TrainParams {
        // The job.
        objective: u32,
        outputs: u32,
        weighted: u32,
        planes: u32,
        /// Candidates for each node: one for each plane, then one for each categorical column.
        candidates: u32,
        learning_rate: f32,
        l2: f32,
        min_child_weight: f32,
        min_gain: f32,
        min_hessian: f32,
        // The tree.
        output: u32,
        random_key: u32,
        base_margin: f32,
        // The pass, as in `Pass`.
        level: u32,
        first_node: u32,
        nodes: u32,
        subtract: u32,
        keep: u32,
        // The tile of rows.
        rows: u32,
        first_row_low: u32,
        first_row_high: u32,
        first_tile: u32,
        rows_per_group: u32,
        rows_per_item: u32,
        max_items: u32,
        // The part of the histograms: a range of planes, and the categorical columns in it.
        first_plane: u32,
        part_planes: u32,
        first_categorical: u32,
        part_categoricals: u32,
    }
}

shared_struct! {
    /// A byte column. Its missing bin, if it has one, follows the value bins. Padding has no bins.
    struct ColumnShape {
        value_bins: u32,
        has_missing: u32,
        categorical: u32,
    }
}

shared_struct! {
    /// A range of the row list, all of one node.
    struct WorkItem {
        slot: u32,
        start: u32,
        rows: u32,
    }
}

shared_struct! {
    /// How much of the row list and of the work list is in use.
    struct ListTotals {
        rows: u32,
        items: u32,
    }
}

/// The size of the histogram kernel's workgroup and table.
#[derive(Clone, Copy)]
pub(super) struct HistogramShape {
    pub threads: u32,
    /// A whole plane takes a table of 32 KiB; the baseline's 16 KiB hold half of one.
    pub columns: u32,
}

impl HistogramShape {
    pub fn of(limits: &Limits) -> Self {
        let whole_plane = limits.workgroup_bytes >= 32 << 10;
        Self {
            threads: if whole_plane { 1 << limits.invocations.min(1024).ilog2() } else { THREADS },
            columns: if whole_plane { 16 } else { 8 },
        }
    }
}

const IMPORTABLE: [Source; 9] = [
    wgsl!("boost/best"),
    wgsl!("boost/bins"),
    wgsl!("boost/cells"),
    wgsl!("boost/frontier"),
    wgsl!("boost/gain"),
    wgsl!("boost/quantize"),
    wgsl!("boost/route"),
    wgsl!("boost/rows"),
    wgsl!("boost/tally"),
];

fn shader(main: Source, threads: u32) -> Shader {
    Shader::new(main)
        .importable(&IMPORTABLE)
        .constant("THREADS", threads)
        .constant("BINS", saturate(BINS as u64))
        .constant("PLANE_COLUMNS", saturate(PLANE_COLUMNS as u64))
        .constant("SLAB_PLANES", saturate(SLAB_PLANES as u64))
        .constant("TALLY_CELLS", saturate(TALLY_CELLS))
        .constant("GROUP_NODES", GROUP_NODES)
        .constant("GROUP_LEAVES", GROUP_LEAVES)
        .constant("SQUARED", Objective::Squared as u32)
        .constant("BINARY", Objective::Binary as u32)
        .constant("LOSS_UNIT", objective::LOSS_UNIT)
        .constant("PACKED_LIMIT", quantize::PACKED_LIMIT)
        .constant("ESCAPE", quantize::ESCAPE)
        .constant("STEP_BITS", quantize::STEP_BITS)
        .constant("TAIL_BITS", quantize::TAIL_BITS)
        .constant("HEADROOM_BITS", quantize::HEADROOM_BITS)
        .constant("CELL_BITS", quantize::CELL_BITS)
        .constant("LEAF_BITS", quantize::LEAF_BITS)
        .constant("L2_EXPONENT_CAP", quantize::L2_EXPONENT_CAP)
        .constant("SUM_EXPONENT_CAP", quantize::SUM_EXPONENT_CAP)
        .declare::<TrainParams>()
        .declare::<Steps>()
        .declare::<Node>()
        .declare::<Level>()
        .declare::<Candidate>()
        .declare::<ColumnShape>()
        .declare::<WorkItem>()
        .declare::<ListTotals>()
}

/// Declares the kernels once, for both compiling them and listing their shaders.
macro_rules! kernels {
    ($shape:ident; $($name:ident: $shader:expr,)*) => {
        pub(super) struct Kernels { $(pub $name: Kernel,)* }

        impl Kernels {
            pub async fn compile(gpu: &Gpu) -> Result<Self> {
                let $shape = HistogramShape::of(gpu.limits());
                Ok(Self { $($name: gpu.kernel(&$shader).await?,)* })
            }
        }

        #[cfg(feature = "internals")]
        pub(crate) fn shaders(limits: &Limits) -> Vec<Shader> {
            let $shape = HistogramShape::of(limits);
            vec![$($shader),*]
        }
    };
}

kernels! {
    shape;
    start_margins: shader(wgsl!("boost/start_margins"), THREADS),
    normalize: shader(wgsl!("boost/normalize"), THREADS),
    gradients: shader(wgsl!("boost/gradients"), THREADS),
    steps: shader(wgsl!("boost/steps"), THREADS),
    partition: shader(wgsl!("boost/partition"), THREADS),
    work_list: shader(wgsl!("boost/work_list"), NODE_THREADS),
    scatter: shader(wgsl!("boost/scatter"), THREADS),
    histogram: shader(wgsl!("boost/histogram"), shape.threads).constant("COLUMNS", shape.columns),
    search: shader(wgsl!("boost/search"), THREADS),
    search_categories: shader(wgsl!("boost/search_categories"), saturate(BINS as u64)),
    split: shader(wgsl!("boost/split"), NODE_THREADS),
    leaf_sums: shader(wgsl!("boost/leaf_sums"), THREADS),
    leaf_values: shader(wgsl!("boost/leaf_values"), THREADS),
    add_leaves: shader(wgsl!("boost/add_leaves"), THREADS),
    loss: shader(wgsl!("boost/loss"), THREADS),
}
