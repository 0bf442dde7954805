// One workgroup writes its rows of the built nodes to their parts of the row list, each with its
// packed gradient, so that the histogram kernel reads both in sequence. It counts its rows,
// reserves their positions with one atomic a node, and then fills them.

// import boost/frontier
// import boost/quantize
// import boost/rows

@group(0) @binding(0) var<uniform> params: ScatterParams;
@group(0) @binding(1) var<storage, read> row_nodes: array<u32>;
@group(0) @binding(2) var<storage, read> gradients: array<vec2f>;
@group(0) @binding(3) var<storage, read> steps: array<Steps>;
@group(0) @binding(4) var<storage, read> nodes: array<Node>;
@group(0) @binding(5) var<storage, read> levels: array<Level>;
@group(0) @binding(6) var<storage, read_write> cursors: array<atomic<u32>>;
@group(0) @binding(7) var<storage, read_write> list: array<vec2u>;

const NOT_BUILT = 0xffffffffu;

// First a node's count of rows here, then where its next one goes.
var<workgroup> group_cursors: array<atomic<u32>, GROUP_NODES>;

fn list_entry(row: u32, pair: vec2f) -> vec2u {
    return vec2u(row, pack_pair(quantize_pair(row, pair)));
}

fn list_row(frontier: Frontier, row: u32, node: u32, pair: vec2f) {
    let index = node - frontier.first;
    var position = NOT_BUILT;
    if index < min(frontier.count, GROUP_NODES) {
        if atomicLoad(&group_cursors[index]) != NOT_BUILT {
            position = atomicAdd(&group_cursors[index], 1u);
        }
    } else if index < frontier.count && nodes[own(node)].derived == 0u {
        position = atomicAdd(&cursors[own(index)], 1u);
    }
    if position != NOT_BUILT {
        list[own_start(params.tile.rows) + position] = list_entry(row, pair);
    }
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    join_batch(id, grid);
    let span = rows_of_group(id, grid);
    let own_rows = own_start(params.tile.rows);
    if params.has_all_rows != 0u {
        for (var row = span.start + thread; row < span.end; row += THREADS) {
            list[own_rows + row] = list_entry(row, gradients[own_rows + row]);
        }
        return;
    }
    let frontier = frontier_of_pass(id, grid);
    if frontier.count == 0u {
        return;
    }
    let held = min(frontier.count, GROUP_NODES);
    for (var index = thread; index < held; index += THREADS) {
        atomicStore(&group_cursors[index], 0u);
    }
    workgroupBarrier();

    for (var first = span.start + thread; first < span.end; first += 4u * THREADS) {
        let rows = first + vec4u(0u, 1u, 2u, 3u) * THREADS;
        let at = own_rows + min(rows, vec4u(span.end - 1u));
        let indices = vec4u(row_nodes[at.x], row_nodes[at.y], row_nodes[at.z], row_nodes[at.w]) - frontier.first;
        for (var k = 0u; k < 4u; k += 1u) {
            if rows[k] < span.end && indices[k] < held {
                atomicAdd(&group_cursors[indices[k]], 1u);
            }
        }
    }
    workgroupBarrier();

    for (var index = thread; index < held; index += THREADS) {
        let count = atomicLoad(&group_cursors[index]);
        var start = NOT_BUILT;
        if count != 0u && nodes[own(frontier.first + index)].derived == 0u {
            start = atomicAdd(&cursors[own(index)], count);
        }
        atomicStore(&group_cursors[index], start);
    }
    workgroupBarrier();

    // Two rows a turn, so that their loads overlap.
    for (var row = span.start + thread; row < span.end; row += 2u * THREADS) {
        let other = own_rows + min(row + THREADS, span.end - 1u);
        let found = vec2u(row_nodes[own_rows + row], row_nodes[other]);
        let pairs = vec4f(gradients[own_rows + row], gradients[other]);
        list_row(frontier, row, found.x, pairs.xy);
        if row + THREADS < span.end {
            list_row(frontier, row + THREADS, found.y, pairs.zw);
        }
    }
}
