// One workgroup writes its rows of the built nodes to their parts of the row list, each with its
// packed gradient, so that the histogram kernel reads both in sequence. Some rows at a time, it counts them,
// reserves their positions with one atomic a node, and then fills those.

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
const ROWS_AT_ONCE = 5u;

// First a node's count of rows here, then where its first one goes.
var<workgroup> group_cursors: array<atomic<u32>, GROUP_NODES>;

fn list_entry(row: u32, pair: vec2f) -> vec2u {
    return vec2u(row, pack_pair(row, pair));
}

// Lists up to ROWS_AT_ONCE rows of each invocation, which are THREADS apart.
fn list_rows(frontier: Frontier, span: Span, thread: u32) {
    let own_rows = own_start(params.tile.rows);
    let held = min(frontier.count, GROUP_NODES);
    for (var index = thread; index < held; index += THREADS) {
        atomicStore(&group_cursors[index], 0u);
    }
    var indices: array<u32, ROWS_AT_ONCE>;
    for (var k = 0u; k < ROWS_AT_ONCE; k += 1u) {
        let row = span.start + thread + k * THREADS;
        indices[k] = NOT_BUILT;
        if row < span.end {
            indices[k] = row_nodes[own_rows + row] - frontier.first;
        }
    }
    workgroupBarrier();

    var places: array<u32, ROWS_AT_ONCE>;
    for (var k = 0u; k < ROWS_AT_ONCE; k += 1u) {
        places[k] = NOT_BUILT;
        if indices[k] < held {
            places[k] = atomicAdd(&group_cursors[indices[k]], 1u);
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

    var pairs: array<vec2f, ROWS_AT_ONCE>;
    for (var k = 0u; k < ROWS_AT_ONCE; k += 1u) {
        let index = indices[k];
        if index < held {
            let start = atomicLoad(&group_cursors[index]);
            places[k] = select(start + places[k], NOT_BUILT, start == NOT_BUILT);
        } else if index < frontier.count && nodes[own(frontier.first + index)].derived == 0u {
            places[k] = atomicAdd(&cursors[own(index)], 1u);
        }
        if places[k] != NOT_BUILT {
            pairs[k] = gradients[own_rows + span.start + thread + k * THREADS];
        }
    }
    for (var k = 0u; k < ROWS_AT_ONCE; k += 1u) {
        if places[k] != NOT_BUILT {
            list[own_rows + places[k]] = list_entry(span.start + thread + k * THREADS, pairs[k]);
        }
    }
    workgroupBarrier();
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
    for (var start = span.start; start < span.end; start += ROWS_AT_ONCE * THREADS) {
        list_rows(frontier, Span(start, span.end), thread);
    }
}
