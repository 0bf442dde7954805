// One workgroup moves its rows down the last level's splits, and counts the rows in each node of
// the pass. The first GROUP_NODES nodes are counted in workgroup memory.

// import boost/descent
// import boost/frontier
// import boost/rows

@group(0) @binding(0) var<uniform> params: PartitionParams;
@group(0) @binding(1) var<storage, read> bins: array<u32>;
@group(0) @binding(2) var<storage, read> nodes: array<Node>;
@group(0) @binding(3) var<storage, read> levels: array<Level>;
@group(0) @binding(4) var<storage, read_write> row_nodes: array<u32>;
@group(0) @binding(5) var<storage, read_write> counts: array<atomic<u32>>;
@group(0) @binding(6) var<storage, read_write> totals: array<ListTotals>;
@group(0) @binding(7) var<storage, read> routes: array<vec4u>;

var<workgroup> group_counts: array<atomic<u32>, GROUP_NODES>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    join_batch(id, grid);
    if group_number(id, grid) == 0u && thread == 0u {
        totals[batch_tree] = ListTotals();
    }
    let frontier = frontier_of_pass(id, grid);
    if frontier.count == 0u {
        return;
    }
    let held = min(frontier.count, GROUP_NODES);
    for (var index = thread; index < held; index += THREADS) {
        atomicStore(&group_counts[index], 0u);
    }
    workgroupBarrier();

    let span = rows_of_group(id, grid);
    for (var first = span.start + thread; first < span.end; first += ROWS_AT_ONCE * THREADS) {
        let rows = rows_from(first, span.end);
        var found = nodes_of(rows);
        // By a level's later passes the rows have moved, and some of its nodes are already split.
        if params.moves_rows != 0u {
            found = descend(rows, found);
        }
        for (var k = 0u; k < ROWS_AT_ONCE; k += 1u) {
            if first + k * THREADS >= span.end {
                break;
            }
            if params.moves_rows != 0u {
                row_nodes[own_start(params.tile.rows) + rows[k]] = found[k];
            }
            // A node before the pass wraps around to an index beyond it.
            let index = found[k] - frontier.first;
            if index < held {
                atomicAdd(&group_counts[index], 1u);
            } else if index < frontier.count {
                atomicAdd(&counts[own(index)], 1u);
            }
        }
    }
    workgroupBarrier();

    for (var index = thread; index < held; index += THREADS) {
        let count = atomicLoad(&group_counts[index]);
        if count != 0u {
            atomicAdd(&counts[own(index)], count);
        }
    }
}
