// One invocation walks one row through the trees of one page, adding them in their order or
// noting each one's leaf. A walk ends within MAX_DEPTH steps.
//
// It walks four trees at a time, so that their loads overlap, and reads the short form of each record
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

// The record that a row goes to from the one whose short form is `node`, unless that is LONG.
fn next_record(row: u32, node: vec2u) -> u32 {
    let code = (word_of(row, (node.y & 0xffffu) >> 5u) << (node.y % 32u)) & 0xffff0000u;
    let highest = (MISSING_CODE << 16u) - 1u + (node.x & MISSING_RIGHT);
    return (node.x >> 1u) + u32(code > node.y && code <= highest);
}

fn long_turn(row: u32, at: u32, node: vec2u, next: u32) -> u32 {
    if (node.y & LONG) == 0u {
        return next;
    }
    let split = page[at];
    return split.x + u32(goes_right(split, word_of(row, split.y / 2u)));
}

// What each of the trees adds to the row's result.
fn find_leaves(roots: vec4u, row: u32) -> vec4f {
    var at = roots;
    var moved = 1u;
    for (var depth = 0u; depth <= MAX_DEPTH && moved != 0u; depth += 1u) {
        let places = params.first_short + at;
        let a = shorts[places.x];
        let b = shorts[places.y];
        let c = shorts[places.z];
        let d = shorts[places.w];
        var next = vec4u(next_record(row, a), next_record(row, b), next_record(row, c), next_record(row, d));
        if ((a.y | b.y | c.y | d.y) & LONG) != 0u {
            next = vec4u(
                long_turn(row, at.x, a, next.x),
                long_turn(row, at.y, b, next.y),
                long_turn(row, at.z, c, next.z),
                long_turn(row, at.w, d, next.w),
            );
        }
        moved = (next.x ^ at.x) | (next.y ^ at.y) | (next.z ^ at.z) | (next.w ^ at.w);
        at = next;
    }
    if moved != 0u {
        raise(FAULT_BOUND);
    }
    let values = vec4u(page[at.x].y, page[at.y].y, page[at.z].y, page[at.w].y);
    return select(bitcast<vec4f>(values), vec4f(at - roots), params.leaves != 0u);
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
    for (var tree = 0u; tree < params.count; tree += 4u) {
        let entries = params.first_entry + min(tree + vec4u(0u, 1u, 2u, 3u), vec4u(params.count - 1u));
        let found = find_leaves(vec4u(page[entries.x].x, page[entries.y].x, page[entries.z].x, page[entries.w].x), row);
        for (var k = 0u; k < 4u; k += 1u) {
            if tree + k >= params.count {
                break;
            }
            let own = row * params.width + page[entries[k]].y;
            if own != at {
                results[at] = result;
                at = own;
                result = results[at];
            }
            result = add_plainly(result, found[k]);
        }
    }
    results[at] = result;
}
