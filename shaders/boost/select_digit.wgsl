// One invocation finds the next digit of one leaf's quantile from its counts, and clears them.
// After the last digit it sets the leaf's value. src/boost/loss/quantile.rs says which value that is.

// import common/arithmetic
// import common/float_bits
// import common/grid
// import common/status
// import common/wide

@group(0) @binding(0) var<uniform> params: SelectDigitParams;
@group(0) @binding(1) var<storage, read_write> counts: array<vec2u>;
@group(0) @binding(2) var<storage, read_write> selections: array<Selection>;
@group(0) @binding(3) var<storage, read_write> nodes: array<Node>;
@group(0) @binding(4) var<storage, read_write> status: array<atomic<u32>>;

const NONE = 0xffffffffu;

fn from_ordered_bits(key: u32) -> f32 {
    return bitcast<f32>(key ^ select(0xffffffffu, 0x80000000u, key >= 0x80000000u));
}

fn share_of_all(node: u32) -> vec2u {
    var total = vec2u();
    for (var digit = 0u; digit < (1u << params.digit_bits); digit += 1u) {
        total = add64(total, counts[digit * params.tree_nodes + node]);
    }
    let high_part = vec2u(total.y * params.quantile, multiply_high(total.y, params.quantile));
    let share = add64(high_part, vec2u(multiply_high(total.x, params.quantile), 0u));
    return select(share, vec2u(1u, 0u), all(share == vec2u()));
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let node = group_number(id, grid) * THREADS + thread;
    if node >= params.tree_nodes {
        return;
    }
    var higher = selections[node].digits << params.digit_bits;
    var wanted = vec2u(selections[node].wanted_low, selections[node].wanted_high);
    if params.digit_shift + params.digit_bits == 32u {
        higher = 0u;
        wanted = share_of_all(node);
    }
    let digits = 1u << params.digit_bits;
    var found = NONE;
    var next = NONE;
    var is_exact = false;
    for (var digit = 0u; digit < digits; digit += 1u) {
        let count = counts[digit * params.tree_nodes + node];
        if found != NONE {
            next = select(next, min(next, higher | digit), any(count != vec2u()));
        } else if greater64(wanted, count) {
            wanted = subtract64(wanted, count);
        } else {
            found = digit;
            is_exact = all(wanted == count);
        }
    }
    // A loop of its own, so that the loads above need not wait for stores.
    for (var digit = 0u; digit < digits; digit += 1u) {
        counts[digit * params.tree_nodes + node] = vec2u();
    }
    selections[node] = Selection(higher | found, wanted.x, wanted.y);
    if params.digit_shift != 0u {
        return;
    }

    next = min(next, ~counts[digits * params.tree_nodes + node].x);
    counts[digits * params.tree_nodes + node] = vec2u();
    var value = select(from_ordered_bits(higher | found), 0.0, found == NONE);
    value = add(multiply(value, 0.5), multiply(select(value, from_ordered_bits(next), is_exact && next != NONE), 0.5));
    if params.leaf_step > 0.0 {
        value = clamp(value, -params.leaf_step, params.leaf_step);
    }
    nodes[node].value = multiply(value, params.learning_rate);
    if !is_finite(nodes[node].value) {
        raise(FAULT_OVERFLOW);
    }
}
