// One invocation turns one node's sums into its value, and clears them for the next tree.

// import boost/batch
// import common/arithmetic
// import common/float_bits
// import common/grid
// import common/status

@group(0) @binding(0) var<uniform> params: LeafValuesParams;
@group(0) @binding(1) var<storage, read> steps: array<Steps>;
@group(0) @binding(2) var<storage, read_write> sums: array<array<u32, 3>>;
@group(0) @binding(3) var<storage, read_write> nodes: array<Node>;
@group(0) @binding(4) var<storage, read_write> status: array<atomic<u32>>;

fn take_sum(at: u32, unit: i32) -> f32 {
    var words = vec3u(sums[at][0], sums[at][1], sums[at][2]);
    sums[at] = array<u32, 3>();
    let negative = words.z >= 0x80000000u;
    if negative {
        words = ~words + vec3u(1u, u32(words.x == 0u), u32((words.x | words.y) == 0u));
    }
    let magnitude = from_magnitude(words);
    if magnitude != 0.0 && i32(exponent_of(magnitude)) + unit > i32(SUM_EXPONENT_CAP) {
        raise(FAULT_OVERFLOW);
    }
    return scale(select(magnitude, -magnitude, negative), unit, i32(SUM_EXPONENT_CAP));
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    join_batch(id, grid);
    let node = group_number(id, grid) * THREADS + thread;
    if node >= params.tree_nodes {
        return;
    }
    let gradient = take_sum(2u * own(node), steps[batch_tree].gradient_unit);
    let hessian = take_sum(2u * own(node) + 1u, steps[batch_tree].hessian_unit);
    var value = 0.0;
    let weight = add(hessian, flushed(params.l2));
    if weight > 0.0 {
        let shrunk = max(subtract(abs(gradient), flushed(params.l1)), 0.0);
        value = divide(select(-shrunk, shrunk, gradient < 0.0), weight);
    }
    if params.leaf_step > 0.0 {
        value = clamp(value, -params.leaf_step, params.leaf_step);
    }
    value = multiply(value, params.learning_rate);
    if !is_finite(value) {
        raise(FAULT_OVERFLOW);
    }
    nodes[own(node)].value = value;
    nodes[own(node)].cover = hessian;
}
