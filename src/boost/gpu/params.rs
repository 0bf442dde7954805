//! The structs that the training kernels share with the host.

use crate::device::gpu::shader::shared_struct;

shared_struct! {
    /// The parameters of a dispatch. A kernel reads those that concern it; flags are 0 or 1.
    struct TrainParams {
        // The loss.
        objective: u32,
        link: u32,
        metric: u32,
        /// Of the objective, or in the loss kernel of the metric.
        parameter: f32,
        /// Whether the derivatives are in the gradients' buffer already.
        given: u32,
        outputs: u32,
        min_hessian: f32,
        // The limits, as in `SplitLimits`.
        l1: f32,
        l2: f32,
        min_child_weight: f32,
        min_gain: f32,
        max_step: f32,
        no_bound: f32,
        min_rows: u32,
        clips_values: u32,
        has_sets: u32,
        tree_signals: u32,
        node_signals: u32,
        // The leaves.
        learning_rate: f32,
        /// The maximum step, also where the search has none.
        leaf_step: f32,
        prunes: u32,
        /// In units of 2^-32.
        quantile: u32,
        digit_bits: u32,
        digit_shift: u32,
        // The histograms.
        gradient_bits: u32,
        gradient_limit: u32,
        hessian_limit: u32,
        turns_per_drain: u32,
        plane_words: u32,
        // The table, whose planes a tree may have only some of.
        weighted: u32,
        table_planes: u32,
        planes: u32,
        // The tree, and its `RowSampler`.
        output: u32,
        base_margin: f32,
        random_key: u32,
        sample_key: u32,
        chance: f32,
        chance_per_gradient: f32,
        temperature: f32,
        survey: u32,
        /// Candidates for each node: one for each plane, then one for each categorical column.
        candidates: u32,
        /// A bound on its nodes.
        tree_nodes: u32,
        /// How many finished ones are added.
        trees: u32,
        // The pass, as in `Pass`.
        level: u32,
        first_node: u32,
        nodes: u32,
        subtract: u32,
        keep: u32,
        /// Whether it is the root's, and no row is left out.
        has_all_rows: u32,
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

shared_struct! {
    /// How far the search for a leaf's quantile has come.
    struct Selection {
        digits: u32,
        /// The weight still to pass among the rows that have those digits.
        wanted_low: u32,
        wanted_high: u32,
    }
}

/// A node's 96-bit sums of gradients and hessians.
pub(super) type LeafSums = [u32; 6];
/// A row in a tile, and its packed gradient and hessian.
pub(super) type ListEntry = [u32; 2];
