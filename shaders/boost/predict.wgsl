// One invocation walks one row through the trees of one page, adding them in their order or
// noting each one's leaf. A walk ends within MAX_DEPTH steps.
//
// It walks two trees at a time, so that their loads overlap, and reads the short form of each record
// that src/boost/predict/gpu.rs describes.

// import boost/walk
// import common/arithmetic
// import common/grid
// import common/status

@group(0) @binding(0) var<uniform> params: PredictParams;
@group(0) @binding(1) var<storage, read> codes: array<u32>;
@group(0) @binding(2) var<storage, read> page: array<vec4u>;
@group(0) @binding(3) var<storage, read_write> results: array<f32>;
@group(0) @binding(4) var<storage, read_write> status: array<atomic<u32>>;
// The same buffer as the page.
@group(0) @binding(5) var<storage, read> shorts: array<vec2u>;

// The record that a row goes to from the one `at` hand, whose short form is `node`.
fn next_record(row: u32, at: u32, node: vec2u) -> u32 {
    let test = select(node.y, 0u, node.x == 0u);
    let code = (word_of(row, test >> 17u) >> ((test >> 12u) & 16u)) & 0xffffu;
    var right = code > (test & 0xffffu) && (code != MISSING_CODE || (node.x & MISSING_RIGHT) != 0u);
    if (node.x & LONG) != 0u {
        right = goes_right(page[at], word_of(row, page[at].y / 2u));
    }
    return select((node.x >> 2u) + u32(right), at, node.x == 0u);
}

// What each of two trees adds to the row's result.
fn find_leaves(roots: vec2u, row: u32) -> vec2f {
    var at = roots;
    var first = shorts[params.first_short + at.x];
    var second = shorts[params.first_short + at.y];
    for (var depth = 0u; depth < MAX_DEPTH && (first.x | second.x) != 0u; depth += 1u) {
        at = vec2u(next_record(row, at.x, first), next_record(row, at.y, second));
        first = shorts[params.first_short + at.x];
        second = shorts[params.first_short + at.y];
    }
    if (first.x | second.x) != 0u {
        raise(FAULT_BOUND);
    }
    return select(bitcast<vec2f>(vec2u(first.y, second.y)), vec2f(at - roots), params.leaves != 0u);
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
    stage_row(row);
    var at = row * params.width + page[params.first_entry].y;
    var result = results[at];
    for (var tree = 0u; tree < params.count; tree += 2u) {
        let entries = vec4u(page[params.first_entry + tree].xy, page[params.first_entry + min(tree + 1u, params.count - 1u)].xy);
        let found = find_leaves(entries.xz, row);
        for (var k = 0u; k < 2u && tree + k < params.count; k += 1u) {
            let own = row * params.width + select(entries.y, entries.w, k == 1u);
            if own != at {
                results[at] = result;
                at = own;
                result = results[at];
            }
            result = add_plainly(result, select(found.x, found.y, k == 1u));
        }
    }
    results[at] = result;
}
