//! The dispatches that search a pass's histograms and split its nodes.

use rayon::prelude::*;

use super::GpuBackend;
use super::all_reduce::{CELL_WORDS, WORDS_PER_BIN};
use super::kernels::{KernelParams, NODE_THREADS, THREADS, Variant, kernel, training_shader};
use super::params::{HistogramRange, PassNodes, SplitRules, light_work};
use super::routes::route_of;
use super::sparse::DeviceEntries;
use crate::Result;
use crate::boost::encoding::matrix::{BINS, PLANE_COLUMNS};
use crate::boost::grow::backend::MarginSteps as _;
use crate::boost::grow::backend::SplitSteps;
use crate::boost::grow::node::{Level, Node};
use crate::boost::grow::schedule::{Extent, Pass};
use crate::boost::grow::search::Sums;
use crate::boost::job::columns::ColumnShape;
use crate::boost::loss::quantize::Steps;
use crate::device::Limits;
use crate::device::gpu::Work;
use crate::device::gpu::shader::{Shader, Zero, shared_struct, wgsl};
use crate::device::tiles::{narrow, saturate};

/// A level that might take more passes than this asks the device how many nodes it really has.
const PASSES_WORTH_A_WAIT: u32 = 32;
/// Searching one plane of one node takes about as long as this many histogram cells.
const SEARCH_COST: u64 = 1 << 16;

/// Leaves out counts of rows, L1, bounds and forbidden columns.
pub(super) const UNLIMITED: Variant = Variant::new("unlimited", &[("LIMITED", 0)]);
pub(super) const LIMITED: Variant = Variant::new("limited", &[("LIMITED", 1)]);

impl KernelParams for SearchParams {
    fn base(limits: &Limits) -> Shader {
        let is_roomy = limits.invocations >= 2 * THREADS && limits.workgroup_bytes >= 32 << 10;
        training_shader::<Self>(wgsl!("boost/search"), THREADS << u32::from(is_roomy))
    }
}

shared_struct! {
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
        first_candidate: u32,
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

/// Appends the sums of a plane's `columns`, each followed by its counts if there are two `kinds`.
fn read_plane(plane: &[u32], columns: &[ColumnShape], kinds: usize, sums: &mut Vec<Sums>) {
    for (lane, column) in columns.iter().enumerate() {
        let bins = (lane..).step_by(WORDS_PER_BIN).take(column.bins());
        let value = |at: usize, kind: usize| {
            let [low, high] = CELL_WORDS[kind].map(|word| u64::from(plane[at + word]));
            (high << 32 | low).cast_signed()
        };
        sums.extend(bins.clone().map(|at| Sums { gradient: value(at, 0), hessian: value(at, 1) }));
        sums.extend(
            bins.filter(|_| kinds > 1).map(|at| Sums { gradient: 0, hessian: value(at, 2) }),
        );
    }
}

impl GpuBackend<'_> {
    /// Adds the absent entries and the other workers' rows to the histograms that were built.
    async fn complete_built(&mut self, pass: Pass) -> Result<()> {
        if self.entries.is_some() {
            self.add_absent(pass).await?;
        }
        self.all_reduce_histograms(pass).await
    }

    pub(super) fn search_variant(&self) -> Variant {
        let rules = SplitRules::of(self.job);
        let is_limited =
            self.job.min_rows + rules.flags > 0 || rules.node_signals < rules.tree_signals;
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
        self.complete_built(pass).await?;
        let has_rare = self.entries.as_ref().is_some_and(DeviceEntries::has_rare);
        let categoricals = narrow("columns", self.tree.categorical_columns.len())?;
        let (first_candidate, trees) = (self.tree.planes, self.tree.trees);
        let candidates = first_candidate + categoricals + u32::from(has_rare);
        if has_rare {
            self.search_rare_columns(pass, candidates).await?;
        }
        let (pass_nodes, rules, b) = (PassNodes::of(pass), SplitRules::of(self.job), &self.buffers);
        let categorical_columns = &self.tree.categorical_columns;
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
                .run_batch(variant, &params, &buffers, (search_work(pass, range.planes), trees))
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
                    first_candidate,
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
                    .run_batch(LIMITED, &params, &buffers, (search_work(pass, categoricals), trees))
                    .await?;
            }
        }
        let buffers = [&*b.candidates, &b.columns, &b.nodes, &b.levels, &b.routes];
        self.queue
            .run_batch(
                Variant::ONLY,
                &SplitParams { pass_nodes, candidates },
                &buffers,
                (light_work(pass.nodes), trees),
            )
            .await
    }

    async fn sums_of(&mut self, pass: Pass) -> Result<(Steps, Vec<Vec<Sums>>)> {
        // The search is what subtracts, and what clears the next level's slots.
        match pass.subtract || pass.keep {
            true => self.split(pass).await?,
            false => self.complete_built(pass).await?,
        }
        let (stream, b) = (&mut self.queue.stream, &self.buffers);
        let (steps, levels) = (
            stream.download(&b.steps, 1).await?,
            stream.download(&b.levels, b.levels.len()).await?,
        );
        let nodes = stream.download(&b.nodes, self.tree.nodes.into()).await?;
        let first = stream.take(levels).await?[pass.level as usize].first + pass.first_node;
        let nodes = stream.take(nodes).await?;
        let slots = Vec::from_iter(
            nodes[first as usize..][..pass.nodes as usize].iter().map(|it| it.slot as usize),
        );
        let (plane_words, used) =
            (self.plane_words as usize, slots.iter().max().map_or(0, |it| it + 1));
        let (kinds, mut all) = (self.job.values_per_bin() - 1, vec![Vec::new(); slots.len()]);
        for range in self.plan.ranges.tiles() {
            let mut words = vec![0; used * range.len as usize * plane_words];
            stream.read(&b.histograms[range], 0, &mut words).await?;
            let fill = |(sums, slot): (&mut Vec<Sums>, &usize)| {
                let planes = words
                    .chunks(plane_words)
                    .skip(slot * range.len as usize)
                    .take(range.len as usize);
                let columns =
                    self.tree.plan.columns.chunks(PLANE_COLUMNS).skip(range.range().start);
                planes
                    .zip(columns)
                    .for_each(|(plane, columns)| read_plane(plane, columns, kinds, sums));
            };
            stream.gpu().threads().run(|| all.par_iter_mut().zip(&slots).for_each(fill));
        }
        Ok((stream.take(steps).await?[0], all))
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
        let routes = Vec::from_iter(nodes.iter().map(|it| route_of(it, &self.tree.plan.columns)));
        self.queue.stream.upload(&self.buffers.routes, 0, &routes).await?;
        self.queue.stream.upload(&self.buffers.nodes, 0, nodes).await
    }
}

#[cfg(feature = "internals")]
pub(super) fn shaders(limits: &Limits) -> Vec<Shader> {
    vec![
        SearchParams::shader(UNLIMITED, limits),
        SearchParams::shader(LIMITED, limits),
        SearchCategoriesParams::shader(LIMITED, limits),
        SplitParams::shader(Variant::ONLY, limits),
    ]
}
