// One invocation walks one row through the trees of one page, adding them in their order or
// noting each one's leaf. A walk ends within MAX_DEPTH steps.
//
// With STAGED_WORDS it first copies its row to workgroup memory, where each lane has a bank of its
// own whichever code it wants. No invocation reads another's row, so there is no barrier.

// import boost/walk
// import common/arithmetic
// import common/grid
// import common/status

@group(0) @binding(0) var<uniform> params: PredictParams;
@group(0) @binding(1) var<storage, read> codes: array<u32>;
@group(0) @binding(2) var<storage, read> page: array<vec4u>;
@group(0) @binding(3) var<storage, read_write> results: array<f32>;
@group(0) @binding(4) var<storage, read_write> status: array<atomic<u32>>;

var<workgroup> staged: array<u32, max(STAGED_WORDS * THREADS, 1u)>;

fn word_of(row: u32, word: u32) -> u32 {
    if STAGED_WORDS != 0u {
        return staged[word * THREADS + row % THREADS];
    }
    return codes[row * params.words_per_row + word];
}

// The leaf's index, and its value's bits.
fn find_leaf(root: u32, row: u32) -> vec2u {
    var at = root;
    var node = page[at];
    for (var depth = 0u; depth < MAX_DEPTH && node.x != 0u; depth += 1u) {
        at = node.x + u32(goes_right(node, word_of(row, node.y / 2u)));
        node = page[at];
    }
    if node.x != 0u {
        raise(FAULT_BOUND);
    }
    return vec2u(at, node.y);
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
    for (var word = 0u; word < min(params.words_per_row, STAGED_WORDS); word += 1u) {
        staged[word * THREADS + thread] = codes[row * params.words_per_row + word];
    }
    var at = row * params.width + page[params.first_record].y;
    var result = results[at];
    for (var tree = 0u; tree < params.count; tree += 1u) {
        let entry = page[params.first_record + tree];
        if row * params.width + entry.y != at {
            results[at] = result;
            at = row * params.width + entry.y;
            result = results[at];
        }
        let leaf = find_leaf(entry.x, row);
        result = add_plainly(result, select(bitcast<f32>(leaf.y), f32(leaf.x - entry.x), params.leaves != 0u));
    }
    results[at] = result;
}
