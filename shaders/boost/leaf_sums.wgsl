// One workgroup moves its rows down the last splits, and adds their unrounded gradients and
// hessians to their leaves, in 96-bit fixed point. The units leave room for the sum of all rows.
// Leaves that get a line are summed in workgroup memory.

// import boost/descent
// import boost/lines
// import boost/rows
// import common/float_bits

@group(0) @binding(0) var<uniform> params: LeafSumsParams;
@group(0) @binding(1) var<storage, read> bins: array<u32>;
@group(0) @binding(2) var<storage, read> nodes: array<Node>;
@group(0) @binding(3) var<storage, read> gradients: array<vec2f>;
@group(0) @binding(4) var<storage, read> steps: array<Steps>;
@group(0) @binding(5) var<storage, read_write> row_nodes: array<u32>;
@group(0) @binding(6) var<storage, read_write> sums: array<atomic<u32>>;
@group(0) @binding(7) var<storage, read> routes: array<vec4u>;

// A node has two sums of three words.
const WORDS = 6u;
// With their keys, so many fit 16 KiB.
const LINES = 576u;

var<workgroup> group_sums: array<atomic<u32>, LINES * WORDS>;

// In two's complement, cut off toward zero below the unit.
fn to_fixed(value: f32, unit: i32) -> vec3u {
    let mantissa = mantissa_of(value);
    let shift = i32(exponent_of(value)) - MANTISSA_BIAS - unit;
    let by = vec3i(shift) - vec3i(0, 32, 64);
    let parts = select(vec3u(mantissa) >> vec3u(-by & vec3i(31)), vec3u(mantissa) << vec3u(by & vec3i(31)), by >= vec3i());
    let words = select(vec3u(), parts, abs(by) < vec3i(32));
    let negated = ~words + vec3u(1u, u32(words.x == 0u), u32((words.x | words.y) == 0u));
    return select(words, negated, is_negative(value));
}

fn add_word(at: u32, term: u32, in_group: bool) -> u32 {
    if term == 0u {
        return 0u;
    }
    if in_group {
        return u32(atomicAdd(&group_sums[at], term) > ~term);
    }
    return u32(atomicAdd(&sums[at], term) > ~term);
}

fn add96(at: u32, term: vec3u, in_group: bool) {
    let middle = term.y + add_word(at, term.x, in_group);
    let high = term.z + u32(middle < term.y) + add_word(at + 1u, middle, in_group);
    _ = add_word(at + 2u, high, in_group);
}

// Returns the leaf that the row ends in.
fn add_to_leaf(node: u32, pair: vec2f) -> u32 {
    var leaf = node;
    if params.prunes != 0u && nodes[own(leaf)].forward != 0u {
        leaf = nodes[own(leaf)].forward - 1u;
    }
    let in_group = params.tree_nodes <= LINES || claim_line(leaf, leaf % LINES);
    let at = select(own(leaf), leaf % LINES, in_group) * WORDS;
    if params.sums_gradients != 0u {
        add96(at, to_fixed(pair.x, steps[batch_tree].gradient_unit), in_group);
    }
    add96(at + 3u, to_fixed(pair.y, steps[batch_tree].hessian_unit), in_group);
    return leaf;
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    join_batch(id, grid);
    let held = min(params.tree_nodes, LINES);
    for (var line = thread; line < held; line += THREADS) {
        atomicStore(&line_keys[line], select(NO_LINE, line, params.tree_nodes <= LINES));
    }
    for (var at = thread; at < held * WORDS; at += THREADS) {
        atomicStore(&group_sums[at], 0u);
    }
    workgroupBarrier();

    let span = rows_of_group(id, grid);
    for (var first = span.start + thread; first < span.end; first += ROWS_AT_ONCE * THREADS) {
        let rows = rows_from(first, span.end);
        let at = own_start(params.tile.rows) + rows;
        let pairs = array(gradients[at.x], gradients[at.y], gradients[at.z], gradients[at.w]);
        let leaves = descend(rows, nodes_of(rows)) & vec4u(~LEFT_OUT);
        for (var k = 0u; k < ROWS_AT_ONCE; k += 1u) {
            if first + k * THREADS < span.end {
                row_nodes[at[k]] = add_to_leaf(leaves[k], pairs[k]);
            }
        }
    }
    workgroupBarrier();

    for (var at = 3u * thread; at < held * WORDS; at += 3u * THREADS) {
        let low = atomicLoad(&group_sums[at]);
        let sum = vec3u(low, atomicLoad(&group_sums[at + 1u]), atomicLoad(&group_sums[at + 2u]));
        // A line that no leaf took is zero, and adds nothing.
        add96(own(atomicLoad(&line_keys[at / WORDS])) * WORDS + at % WORDS, sum, false);
    }
}
