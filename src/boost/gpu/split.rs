//! The dispatches that search a pass's histograms and split its nodes.

use super::GpuBackend;
use super::kernels::{NODE_THREADS, THREADS, Variant, kernel};
use super::params::{HistogramRange, PassNodes, SplitRules, light_work};
use super::sparse::DeviceEntries;
use crate::Result;
use crate::boost::encoding::matrix::{BINS, PLANE_COLUMNS};
use crate::boost::grow::backend::MarginSteps as _;
use crate::boost::grow::backend::SplitSteps;
use crate::boost::grow::node::{Level, Node};
use crate::boost::grow::schedule::{Extent, Pass};
use crate::device::gpu::Work;
use crate::device::gpu::shader::Zero;
use crate::device::tiles::{narrow, saturate};

/// A level that might take more passes than this asks the device how many nodes it really has.
const PASSES_WORTH_A_WAIT: u32 = 32;
/// Searching one plane of one node takes about as long as this many histogram cells.
const SEARCH_COST: u64 = 1 << 16;

/// Leaves out counts of rows, L1, bounds and forbidden columns.
pub(super) const UNLIMITED: Variant = Variant::new("unlimited", &[("LIMITED", 0)]);
pub(super) const LIMITED: Variant = Variant::new("limited", &[("LIMITED", 1)]);

kernel! {
    "boost/search", THREADS;
    struct SearchParams {
        pass_nodes: PassNodes,
        range: HistogramRange,
        rules: SplitRules,
        /// Candidates for each node: one for each plane, then one for each categorical column, or one
        /// for all rare columns.
        candidates: u32,
        /// Whether the next level will subtract from these histograms.
        keep: u32,
        zero: Zero,
    }
}

kernel! {
    "boost/search_categories", saturate(BINS as u64);
    struct SearchCategoriesParams {
        pass_nodes: PassNodes,
        range: HistogramRange,
        rules: SplitRules,
        candidates: u32,
        planes: u32,
        /// The categorical columns that lie in the range.
        first_categorical: u32,
        categoricals: u32,
        zero: Zero,
    }
}

kernel! {
    "boost/split", NODE_THREADS;
    struct SplitParams {
        pass_nodes: PassNodes,
        candidates: u32,
    }
}

/// For a search with `per_node` workgroups for each node.
pub(super) fn search_work(pass: Pass, per_node: u32) -> Work {
    let workgroups = u64::from(pass.nodes) * u64::from(per_node);
    Work { workgroups, cost: workgroups * SEARCH_COST }
}

impl GpuBackend<'_> {
    pub(super) fn search_variant(&self) -> Variant {
        let rules = SplitRules::of(self.job);
        let is_limited = self.job.min_rows + rules.clips_values + rules.has_sets > 0
            || rules.node_signals < rules.tree_signals;
        if is_limited { LIMITED } else { UNLIMITED }
    }
}

impl SplitSteps for GpuBackend<'_> {
    async fn width(&mut self, Extent { level, width: bound, .. }: Extent) -> Result<u32> {
        // An empty pass costs little unless it streams the bins.
        let worth_a_wait =
            if self.plan.summary.streamed_bytes > 0 { 1 } else { PASSES_WORTH_A_WAIT };
        if bound.div_ceil(self.plan.schedule.slots) <= worth_a_wait {
            return Ok(bound);
        }
        Ok(self.queue.stream.fetch(&self.buffers.levels).await?[level as usize].count)
    }

    async fn split(&mut self, pass: Pass) -> Result<()> {
        if self.entries.is_some() {
            self.add_absent(pass).await?;
        }
        self.all_reduce_histograms(pass).await?;
        let has_rare = self.entries.as_ref().is_some_and(DeviceEntries::has_rare);
        let categoricals = narrow("columns", self.tree.categorical_columns.len())?;
        let candidates = self.tree.planes + categoricals + u32::from(has_rare);
        if has_rare {
            self.search_rare_columns(pass, candidates).await?;
        }
        let (pass_nodes, rules, b) = (PassNodes::of(pass), SplitRules::of(self.job), &self.buffers);
        let (planes, categorical_columns) = (self.tree.planes, &self.tree.categorical_columns);
        let variant = self.search_variant();
        let categoricals_before = |plane: u32| {
            let first_column = u64::from(plane) * PLANE_COLUMNS as u64;
            saturate(categorical_columns.partition_point(|&it| u64::from(it) < first_column) as u64)
        };
        for part in self.plan.ranges.tiles() {
            let (range, cells) = (self.histogram_range(part), &b.histograms[part]);
            let params = SearchParams {
                zero: Zero::default(),
                pass_nodes,
                range,
                rules,
                candidates,
                keep: pass.keep.into(),
            };
            let buffers = [&*b.columns, &b.nodes, &b.levels, &b.steps, cells, &b.candidates];
            self.queue
                .run_variant(variant, &params, &buffers, search_work(pass, range.planes))
                .await?;

            let first_categorical = categoricals_before(range.first_plane);
            let categoricals =
                categoricals_before(range.first_plane + range.planes) - first_categorical;
            if categoricals > 0 {
                let params = SearchCategoriesParams {
                    zero: Zero::default(),
                    pass_nodes,
                    range,
                    rules,
                    candidates,
                    planes,
                    first_categorical,
                    categoricals,
                };
                let buffers = [
                    &*b.columns,
                    &b.categorical_columns,
                    &b.nodes,
                    &b.levels,
                    &b.steps,
                    cells,
                    &b.candidates,
                ];
                self.queue
                    .run_variant(LIMITED, &params, &buffers, search_work(pass, categoricals))
                    .await?;
            }
        }
        let buffers = [&*b.candidates, &b.columns, &b.nodes, &b.levels];
        self.queue
            .run(&SplitParams { pass_nodes, candidates }, &buffers, light_work(pass.nodes))
            .await
    }

    async fn read_tree(&mut self, nodes: u32) -> Result<Vec<Node>> {
        let mut nodes = vec![Node::default(); self.node_capacity().min(nodes as usize)];
        self.queue.stream.read(&self.buffers.nodes, 0, &mut nodes).await.map(|()| nodes)
    }

    async fn write_tree(&mut self, nodes: &[Node], level: Option<(u32, Level)>) -> Result<()> {
        self.tree.nodes = narrow("nodes", nodes.len())?;
        if let Some((depth, level)) = level {
            let built = nodes[level.first as usize..].iter().filter(|it| it.derived == 0);
            self.built_slots = built.map(|it| it.slot).collect();
            self.queue.stream.upload(&self.buffers.levels, depth.into(), &[level]).await?;
        }
        self.queue.stream.upload(&self.buffers.nodes, 0, nodes).await
    }
}

#[cfg(feature = "internals")]
pub(super) fn shaders(limits: &crate::device::Limits) -> Vec<crate::device::gpu::shader::Shader> {
    use super::kernels::KernelParams;
    vec![
        SearchParams::shader(UNLIMITED, limits),
        SearchParams::shader(LIMITED, limits),
        SearchCategoriesParams::shader(LIMITED, limits),
        SplitParams::shader(Variant::ONLY, limits),
    ]
}
