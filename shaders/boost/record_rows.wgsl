// One workgroup writes its rows' records, and adds the rows to the sums of their nodes. The first
// HELD_NODES nodes are summed in workgroup memory.

// import boost/frontier
// import boost/quantize
// import boost/records
// import boost/rows

@group(0) @binding(0) var<uniform> params: RecordRowsParams;
@group(0) @binding(1) var<storage, read> row_nodes: array<u32>;
@group(0) @binding(2) var<storage, read> gradients: array<vec2f>;
@group(0) @binding(3) var<storage, read> steps: array<Steps>;
@group(0) @binding(4) var<storage, read> nodes: array<Node>;
@group(0) @binding(5) var<storage, read> levels: array<Level>;
@group(0) @binding(6) var<storage, read_write> records: array<vec4u>;
@group(0) @binding(7) var<storage, read_write> node_sums: array<atomic<u32>>;

const HELD_NODES = 512u;

var<workgroup> group_sums: array<atomic<u32>, HELD_NODES * NODE_SUM_WORDS>;

// Returns the word as it was.
fn add_word(at: u32, term: u32, in_group: bool) -> u32 {
    if term == 0u {
        return 0u;
    }
    if in_group {
        return atomicAdd(&group_sums[at], term);
    }
    return atomicAdd(&node_sums[at], term);
}

fn add_to_node(index: u32, pair: vec4u, rows: u32, in_group: bool) {
    let at = index * NODE_SUM_WORDS;
    _ = add_word(at + 1u, high_with_carry(pair.xy, add_word(at, pair.x, in_group)), in_group);
    _ = add_word(at + 3u, high_with_carry(pair.zw, add_word(at + 2u, pair.z, in_group)), in_group);
    _ = add_word(at + ROWS_WORD, rows, in_group);
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let frontier = frontier_of_pass(id, grid);
    let held = min(frontier.count, HELD_NODES);
    for (var at = thread; at < held * NODE_SUM_WORDS; at += THREADS) {
        atomicStore(&group_sums[at], 0u);
    }
    workgroupBarrier();

    let span = rows_of_group(id, grid);
    for (var row = span.start + thread; row < span.end; row += THREADS) {
        let node = row_nodes[row];
        let index = node - frontier.first;
        var record = vec4u((NO_NODE << 16u) | NO_NODE, 0u, 0u, 0u);
        if index < frontier.count {
            let pair = quantize(row);
            let slot = select(NO_NODE, nodes[node].slot, nodes[node].derived == 0u);
            record = vec4u((index << 16u) | slot, pack_pair(row, gradients[row]), rounded(row));
            add_to_node(index, pair, 1u, index < held);
        }
        records[row] = record;
    }
    workgroupBarrier();

    for (var index = thread; index < held; index += THREADS) {
        let at = index * NODE_SUM_WORDS;
        let gradient = vec2u(atomicLoad(&group_sums[at]), atomicLoad(&group_sums[at + 1u]));
        let hessian = vec2u(atomicLoad(&group_sums[at + 2u]), atomicLoad(&group_sums[at + 3u]));
        add_to_node(index, vec4u(gradient, hessian), atomicLoad(&group_sums[at + ROWS_WORD]), false);
    }
}
