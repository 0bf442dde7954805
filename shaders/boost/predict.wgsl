// One invocation walks one row through the trees of one page, adding them in their order.
// A walk ends within MAX_DEPTH steps. src/boost/predict/forest.rs describes the page.

// import common/grid
// import common/status

@group(0) @binding(0) var<uniform> params: PredictParams;
@group(0) @binding(1) var<storage, read> codes: array<u32>;
@group(0) @binding(2) var<storage, read> page: array<vec4u>;
@group(0) @binding(3) var<storage, read_write> margins: array<f32>;
@group(0) @binding(4) var<storage, read_write> status: array<atomic<u32>>;

fn goes_right(node: vec4u, code: u32) -> bool {
    if (node.w & CATEGORICAL) != 0u {
        return code < (node.w >> 16u) && ((page[node.z + code / 128u][(code / 32u) % 4u] >> (code % 32u)) & 1u) != 0u;
    }
    return select(code > node.z, (node.w & MISSING_RIGHT) != 0u, code == MISSING_CODE);
}

fn leaf_value(root: u32, first_word: u32) -> f32 {
    var node = page[root];
    for (var depth = 0u; depth < MAX_DEPTH && node.x != 0u; depth += 1u) {
        let code = (codes[first_word + node.y / 2u] >> (16u * (node.y % 2u))) & 0xffffu;
        node = page[node.x + u32(goes_right(node, code))];
    }
    if node.x != 0u {
        raise(FAULT_BOUND);
    }
    return bitcast<f32>(node.y);
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let row = group_number(id, grid) * THREADS + thread;
    if row >= params.rows {
        return;
    }
    var at = row * params.outputs + page[params.directory].y;
    var margin = margins[at];
    for (var tree = 0u; tree < params.trees; tree += 1u) {
        let entry = page[params.directory + tree];
        if row * params.outputs + entry.y != at {
            margins[at] = margin;
            at = row * params.outputs + entry.y;
            margin = margins[at];
        }
        margin += leaf_value(entry.x, row * params.words_per_row);
    }
    margins[at] = margin;
}
