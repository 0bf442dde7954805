//! What all training kernels share, and the queue that compiles each when it is first needed.

use std::any::TypeId;
use std::collections::hash_map::Entry;

use super::buffers::{Contender, ListTotals, NodeSums, Selection, WorkItem};
use super::params::{HistogramRange, Joint, PassNodes, Rounding, RowTile, SplitRules};
use super::routes::BY_SET;
use crate::Result;
use crate::boost::encoding::matrix::{BINS, PLANE_COLUMNS, SLAB_PLANES};
use crate::boost::grow::node::{Candidate, Level, Node};
use crate::boost::job::columns::ColumnShape;
use crate::boost::job::sampling::RowSampler;
use crate::boost::loss::objective::Link;
use crate::boost::loss::quantize::Steps;
use crate::boost::loss::{metric, quantize, rank};
use crate::boost::model::settings::MAX_DEPTH;
use crate::device::Limits;
use crate::device::gpu::shader::{Shader, ShaderFile, Shared, wgsl};
use crate::device::gpu::{Kernel, RawBuffer, Stream, Work};
use crate::device::tiles::saturate;
use crate::primitives::COMPACTION;

/// Invocations in a workgroup, unless a kernel says otherwise.
pub(super) const THREADS: u32 = 256;
/// For kernels whose workgroup serves one node.
pub(super) const NODE_THREADS: u32 = 64;
/// The most rows that a workgroup takes in a kernel that reads them in order. So many squared
/// mantissas of [`metric::LOSS_UNIT`] fit a 32-bit counter.
pub(super) const MAX_ROWS_PER_GROUP: u32 = 8192;
/// 64-bit cells for the exponents of the gradients and of the hessians.
pub(super) const TALLY_CELLS: u64 = 2 * quantize::EXPONENTS as u64;
/// Nodes that a workgroup counts, or sums, in its own memory; others go to global atomics.
const GROUP_NODES: u32 = 2048;
/// The flag on the node of a row that its tree does not use.
const LEFT_OUT: u32 = 1 << 31;

/// The most slots for a sparse table, so that an index in a pass and a slot share a word.
pub(super) const MOST_SPARSE_NODES: u32 = (1 << 16) - 1;

const IMPORTABLE: [ShaderFile; 25] = [
    COMPACTION,
    wgsl!("boost/allowed"),
    wgsl!("boost/batch"),
    wgsl!("boost/best"),
    wgsl!("boost/bins"),
    wgsl!("boost/bytes"),
    wgsl!("boost/candidate"),
    wgsl!("boost/cell_sums"),
    wgsl!("boost/cells"),
    wgsl!("boost/descent"),
    wgsl!("boost/entries"),
    wgsl!("boost/frontier"),
    wgsl!("boost/gain"),
    wgsl!("boost/pinned"),
    wgsl!("boost/quantize"),
    wgsl!("boost/query"),
    wgsl!("boost/query_weight"),
    wgsl!("boost/records"),
    wgsl!("boost/rounding"),
    wgsl!("boost/route"),
    wgsl!("boost/routes"),
    wgsl!("boost/lines"),
    wgsl!("boost/rows"),
    wgsl!("boost/sample"),
    wgsl!("boost/tally"),
];

/// The kernel in the file `main`, which has the parameters `P`.
pub(super) fn training_shader<P: Shared>(main: ShaderFile, threads: u32) -> Shader {
    Shader::new(main)
        .importable(&IMPORTABLE)
        .constants([
            ("THREADS", threads),
            ("THREAD_BITS", threads.ilog2()),
            ("BINS", saturate(BINS as u64)),
            ("PLANE_COLUMNS", saturate(PLANE_COLUMNS as u64)),
            ("SLAB_PLANES", saturate(SLAB_PLANES as u64)),
            ("TALLY_CELLS", saturate(TALLY_CELLS)),
            ("GROUP_NODES", GROUP_NODES),
            ("LEFT_OUT", LEFT_OUT),
            ("BY_SET", BY_SET),
            ("THRESHOLD_RANKS", saturate(2 * BINS as u64)),
            ("MOST_SPARSE_NODES", MOST_SPARSE_NODES),
            ("NODE_SUM_WORDS", saturate((size_of::<NodeSums>() / size_of::<u32>()) as u64)),
            ("MAX_DEPTH", MAX_DEPTH),
            ("LINK_LOGISTIC", Link::Logistic as u32),
            ("LINK_EXP", Link::Exp as u32),
            ("LOSS_UNIT", metric::LOSS_UNIT),
            ("MAX_QUERY_ROWS", saturate(rank::MAX_QUERY_ROWS as u64)),
            ("TOP_ROWS", rank::TOP_ROWS),
            ("BY_NDCG", rank::Stake::Ndcg as u32),
            ("BY_MAP", rank::Stake::Map as u32),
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
        .declare::<P>()
        .declare::<RowTile>()
        .declare::<PassNodes>()
        .declare::<Rounding>()
        .declare::<HistogramRange>()
        .declare::<Joint>()
        .declare::<SplitRules>()
        .declare::<RowSampler>()
        .declare::<Steps>()
        .declare::<Node>()
        .declare::<Level>()
        .declare::<Candidate>()
        .declare::<ColumnShape>()
        .declare::<WorkItem>()
        .declare::<ListTotals>()
        .declare::<Selection>()
        .declare::<Contender>()
}

/// The parameters of one kernel, by which that kernel is known.
pub(super) trait KernelParams: Shared {
    fn base(limits: &Limits) -> Shader;

    fn shader(variant: Variant, limits: &Limits) -> Shader {
        let shader = Self::base(limits).constants(variant.constants.iter().copied());
        variant.definition.into_iter().fold(shader, Shader::with)
    }
}

/// Declares a kernel: its file, the size of its workgroups, and its parameters.
macro_rules! kernel {
    ($file:literal, $threads:expr; struct $name:ident $fields:tt) => {
        $crate::device::gpu::shader::shared_struct! { struct $name $fields }

        impl $crate::boost::gpu::kernels::KernelParams for $name {
            fn base(_: &$crate::device::Limits) -> $crate::device::gpu::shader::Shader {
                let file = $crate::device::gpu::shader::wgsl!($file);
                $crate::boost::gpu::kernels::training_shader::<Self>(file, $threads)
            }
        }
    };
}
pub(super) use kernel;

/// One way to compile a kernel.
#[derive(Clone, Copy)]
pub(super) struct Variant {
    /// Tells it from the kernel's other variants.
    name: &'static str,
    constants: &'static [(&'static str, u32)],
    definition: Option<ShaderFile>,
}

impl Variant {
    pub const ONLY: Self = Self::new("", &[]);

    pub const fn new(name: &'static str, constants: &'static [(&'static str, u32)]) -> Self {
        Self { name, constants, definition: None }
    }

    /// The kernel with the file of an objective or a metric.
    pub fn with(definition: ShaderFile) -> Self {
        Self { name: definition.name, constants: &[], definition: Some(definition) }
    }
}

/// A job's stream, with the kernels that it has used.
pub(super) struct Queue<'g> {
    pub stream: Stream<'g>,
    kernels: foldhash::HashMap<(TypeId, &'static str), Kernel>,
}

impl<'g> Queue<'g> {
    pub fn new(stream: Stream<'g>) -> Self {
        Self { stream, kernels: foldhash::HashMap::default() }
    }

    pub async fn run<P: KernelParams>(
        &mut self,
        params: &P,
        buffers: &[&RawBuffer],
        work: Work,
    ) -> Result<()> {
        self.run_variant(Variant::ONLY, params, buffers, work).await
    }

    pub async fn run_variant<P: KernelParams>(
        &mut self,
        variant: Variant,
        params: &P,
        buffers: &[&RawBuffer],
        work: Work,
    ) -> Result<()> {
        self.run_batch(variant, params, buffers, (work, 1)).await
    }

    /// Does the `work` for each of so many trees, as `shaders/boost/batch.wgsl` describes.
    pub async fn run_batch<P: KernelParams>(
        &mut self,
        variant: Variant,
        params: &P,
        buffers: &[&RawBuffer],
        work: (Work, u32),
    ) -> Result<()> {
        let gpu = self.stream.gpu();
        let kernel = match self.kernels.entry((TypeId::of::<P>(), variant.name)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(gpu.kernel(&P::shader(variant, gpu.limits())).await?),
        };
        self.stream.dispatch_layers(kernel, params, buffers, work).await
    }
}
