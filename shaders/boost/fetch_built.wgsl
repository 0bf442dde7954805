// One invocation brings one word of a row from pinned memory, if the pass builds the row's node.
// The rows go in their own order, so that neighbours share a transfer.

// import boost/frontier
// import boost/pinned
// import common/wide

@group(0) @binding(0) var<uniform> params: FetchBuiltParams;
@group(0) @binding(1) var<storage, read> pinned: array<u32>;
@group(0) @binding(2) var<storage, read> row_nodes: array<u32>;
@group(0) @binding(3) var<storage, read> nodes: array<Node>;
@group(0) @binding(4) var<storage, read> levels: array<Level>;
@group(0) @binding(5) var<storage, read> totals: ListTotals;
@group(0) @binding(6) var<storage, read_write> fetched_rows: vec2u;
@group(0) @binding(7) var<storage, read_write> bins: array<u32>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let at = word_of_invocation(id, grid, thread);
    if at.row >= params.tile.rows {
        return;
    }
    if at.row == 0u && at.word == 0u {
        fetched_rows = add64(fetched_rows, vec2u(totals.rows, 0u));
    }
    let frontier = frontier_of_pass(id, grid);
    let node = row_nodes[at.row];
    if node - frontier.first < frontier.count && nodes[node].derived == 0u {
        bins[in_tile(at)] = pinned[in_pinned(at.row, at.word)];
    }
}
