//! The training kernels. Each is compiled when it is first needed.

use super::params::{ListTotals, Selection, TrainParams, WorkItem};
use crate::Result;
use crate::boost::dataset::{BINS, PLANE_COLUMNS, SLAB_PLANES};
use crate::boost::job::ColumnShape;
use crate::boost::node::{Candidate, Level, Node};
use crate::boost::objective::Link;
use crate::boost::quantize::{self, Steps};
use crate::boost::{EvalMetric, MAX_DEPTH, Objective, metric, rank};
use crate::device::Limits;
use crate::device::gpu::shader::{Shader, Source, wgsl};
use crate::device::gpu::{Kernel, RawBuffer, Stream, Work};
use crate::device::tiles::saturate;

/// Invocations in a workgroup, unless a kernel says otherwise.
pub(super) const THREADS: u32 = 256;
/// For kernels whose workgroup serves one node.
const NODE_THREADS: u32 = 64;
/// The most rows that a workgroup takes in a kernel that reads them in order. So many squared
/// mantissas of [`metric::LOSS_UNIT`] fit a 32-bit counter.
pub(super) const MAX_ROWS_PER_GROUP: u32 = 8192;
/// 64-bit cells for the exponents of the gradients and of the hessians.
pub(super) const TALLY_CELLS: u64 = 2 * quantize::EXPONENTS as u64;
/// Nodes that a workgroup counts, or sums, in its own memory; others go to global atomics.
const GROUP_NODES: u32 = 2048;
/// The flag on the node of a row that its tree does not use.
const LEFT_OUT: u32 = 1 << 31;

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

const IMPORTABLE: [Source; 13] = [
    wgsl!("boost/allowed"),
    wgsl!("boost/best"),
    wgsl!("boost/bins"),
    wgsl!("boost/cells"),
    wgsl!("boost/frontier"),
    wgsl!("boost/gain"),
    wgsl!("boost/quantize"),
    wgsl!("boost/query"),
    wgsl!("boost/route"),
    wgsl!("boost/lines"),
    wgsl!("boost/rows"),
    wgsl!("boost/sample"),
    wgsl!("boost/tally"),
];

fn shader(main: Source, threads: u32) -> Shader {
    let numbered = |shader, (prefix, names): (&str, &[&str])| {
        (0..).zip(names).fold(shader, |shader: Shader, (number, name)| {
            shader.constant(&format!("{prefix}_{}", name.to_uppercase()), number)
        })
    };
    [("OBJECTIVE", &Objective::NAMES[..]), ("METRIC", &EvalMetric::NAMES[..])]
        .into_iter()
        .fold(Shader::new(main), numbered)
        .importable(&IMPORTABLE)
        .constants([
            ("THREADS", threads),
            ("BINS", saturate(BINS as u64)),
            ("PLANE_COLUMNS", saturate(PLANE_COLUMNS as u64)),
            ("SLAB_PLANES", saturate(SLAB_PLANES as u64)),
            ("TALLY_CELLS", saturate(TALLY_CELLS)),
            ("GROUP_NODES", GROUP_NODES),
            ("LEFT_OUT", LEFT_OUT),
            ("MAX_DEPTH", MAX_DEPTH),
            ("LINK_LOGISTIC", Link::Logistic as u32),
            ("LINK_EXP", Link::Exp as u32),
            ("LOSS_UNIT", metric::LOSS_UNIT),
            ("MAX_QUERY_ROWS", saturate(rank::MAX_QUERY_ROWS as u64)),
            ("TOP_ROWS", rank::TOP_ROWS),
            ("ESCAPE", quantize::ESCAPE),
            ("FULL_BITS", quantize::FULL_BITS),
            ("STEP_BITS", quantize::STEP_BITS),
            ("TAIL_BITS", quantize::TAIL_BITS),
            ("HEADROOM_BITS", quantize::HEADROOM_BITS),
            ("CELL_BITS", quantize::CELL_BITS),
            ("LEAF_BITS", quantize::LEAF_BITS),
            ("L2_EXPONENT_CAP", quantize::L2_EXPONENT_CAP),
            ("SUM_EXPONENT_CAP", quantize::SUM_EXPONENT_CAP),
        ])
        .declare::<TrainParams>()
        .declare::<Steps>()
        .declare::<Node>()
        .declare::<Level>()
        .declare::<Candidate>()
        .declare::<ColumnShape>()
        .declare::<WorkItem>()
        .declare::<ListTotals>()
        .declare::<Selection>()
}

fn histogram(shape: HistogramShape, [few_bits, counts]: [u32; 2]) -> Shader {
    let constants = [("COLUMNS", shape.columns), ("FEW_BITS", few_bits), ("COUNTS", counts)];
    shader(wgsl!("boost/histogram"), shape.threads).constants(constants)
}

/// Declares the kernels once, for both compiling them and listing their shaders.
macro_rules! steps {
    ($shape:ident; $($name:ident: $shader:expr,)*) => {
        #[derive(Clone, Copy)]
        pub(super) enum Step { $($name,)* }

        impl Step {
            const ALL: &[Self] = &[$(Self::$name),*];

            fn shader(self, limits: &Limits) -> Shader {
                let $shape = HistogramShape::of(limits);
                match self { $(Self::$name => $shader,)* }
            }
        }
    };
}

steps! {
    shape;
    StartMargins: shader(wgsl!("boost/start_margins"), THREADS),
    AddTrees: shader(wgsl!("boost/add_trees"), THREADS),
    Normalize: shader(wgsl!("boost/normalize"), THREADS),
    Rank: shader(wgsl!("boost/rank"), THREADS),
    Lambdas: shader(wgsl!("boost/lambdas"), THREADS),
    Gradients: shader(wgsl!("boost/gradients"), THREADS),
    Steps: shader(wgsl!("boost/steps"), THREADS),
    Gather: shader(wgsl!("boost/gather"), THREADS),
    Partition: shader(wgsl!("boost/partition"), THREADS),
    WorkList: shader(wgsl!("boost/work_list"), NODE_THREADS),
    Scatter: shader(wgsl!("boost/scatter"), THREADS),
    Histogram: histogram(shape, [0, 0]),
    FewBitHistogram: histogram(shape, [1, 0]),
    CountRows: histogram(shape, [0, 1]),
    Search: shader(wgsl!("boost/search"), THREADS).constant("LIMITED", 0),
    LimitedSearch: shader(wgsl!("boost/search"), THREADS).constant("LIMITED", 1),
    SearchCategories: shader(wgsl!("boost/search_categories"), saturate(BINS as u64)).constant("LIMITED", 1),
    Split: shader(wgsl!("boost/split"), NODE_THREADS),
    LeafSums: shader(wgsl!("boost/leaf_sums"), THREADS),
    LeafValues: shader(wgsl!("boost/leaf_values"), THREADS),
    SelectCount: shader(wgsl!("boost/select_count"), THREADS),
    SelectDigit: shader(wgsl!("boost/select_digit"), THREADS),
    AddLeaves: shader(wgsl!("boost/add_leaves"), THREADS),
    Loss: shader(wgsl!("boost/loss"), THREADS),
}

#[cfg(feature = "internals")]
pub(crate) fn shaders(limits: &Limits) -> Vec<Shader> {
    Step::ALL.iter().map(|step| step.shader(limits)).collect()
}

/// A job's stream, with the kernels that it has used.
pub(super) struct Queue<'g> {
    pub stream: Stream<'g>,
    kernels: Vec<Option<Kernel>>,
}

impl<'g> Queue<'g> {
    pub fn new(stream: Stream<'g>) -> Self {
        Self { stream, kernels: vec![None; Step::ALL.len()] }
    }

    pub async fn run(
        &mut self,
        step: Step,
        params: &TrainParams,
        buffers: &[&RawBuffer],
        work: Work,
    ) -> Result<()> {
        let gpu = self.stream.gpu();
        let kernel = match &mut self.kernels[step as usize] {
            Some(kernel) => kernel,
            unknown => unknown.insert(gpu.kernel(&step.shader(gpu.limits())).await?),
        };
        self.stream.dispatch(kernel, params, buffers, work).await
    }
}
