// One workgroup writes its rows of the built nodes to their parts of the row list, each with its
// packed gradient, so that the histogram kernel reads both in sequence. It counts its rows,
// reserves their positions with one atomic a node, and then fills them.

// import boost/frontier
// import boost/quantize
// import boost/rows

@group(0) @binding(0) var<uniform> params: ScatterParams;
@group(0) @binding(1) var<storage, read> row_nodes: array<u32>;
@group(0) @binding(2) var<storage, read> gradients: array<vec2f>;
@group(0) @binding(3) var<storage, read> steps: Steps;
@group(0) @binding(4) var<storage, read> nodes: array<Node>;
@group(0) @binding(5) var<storage, read> levels: array<Level>;
@group(0) @binding(6) var<storage, read_write> cursors: array<atomic<u32>>;
@group(0) @binding(7) var<storage, read_write> list: array<vec2u>;

const NOT_BUILT = 0xffffffffu;

// First a node's count of rows here, then where its next one goes.
var<workgroup> group_cursors: array<atomic<u32>, GROUP_NODES>;

fn list_entry(row: u32) -> vec2u {
    return vec2u(row, pack_pair(quantize(row)));
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let span = rows_of_group(id, grid);
    if params.has_all_rows != 0u {
        for (var row = span.start + thread; row < span.end; row += THREADS) {
            list[row] = list_entry(row);
        }
        return;
    }
    let frontier = frontier_of_pass();
    if frontier.count == 0u {
        return;
    }
    let held = min(frontier.count, GROUP_NODES);
    for (var index = thread; index < held; index += THREADS) {
        atomicStore(&group_cursors[index], 0u);
    }
    workgroupBarrier();

    for (var row = span.start + thread; row < span.end; row += THREADS) {
        let index = row_nodes[row] - frontier.first;
        if index < held {
            atomicAdd(&group_cursors[index], 1u);
        }
    }
    workgroupBarrier();

    for (var index = thread; index < held; index += THREADS) {
        let count = atomicLoad(&group_cursors[index]);
        var start = NOT_BUILT;
        if count != 0u && nodes[frontier.first + index].derived == 0u {
            start = atomicAdd(&cursors[index], count);
        }
        atomicStore(&group_cursors[index], start);
    }
    workgroupBarrier();

    for (var row = span.start + thread; row < span.end; row += THREADS) {
        let node = row_nodes[row];
        let index = node - frontier.first;
        var position = NOT_BUILT;
        if index < held {
            if atomicLoad(&group_cursors[index]) != NOT_BUILT {
                position = atomicAdd(&group_cursors[index], 1u);
            }
        } else if index < frontier.count && nodes[node].derived == 0u {
            position = atomicAdd(&cursors[index], 1u);
        }
        if position != NOT_BUILT {
            list[position] = list_entry(row);
        }
    }
}
