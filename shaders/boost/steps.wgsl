// One workgroup chooses a tree's steps from the counts of exponents, clears those counts, and
// plants the root. src/boost/loss/quantize.rs has the same rule, with its reasons.

// import boost/batch
// import boost/routes
// import common/float_bits
// import common/wide

@group(0) @binding(0) var<uniform> params: StepsParams;
@group(0) @binding(1) var<storage, read_write> tally: array<vec2u>;
@group(0) @binding(2) var<storage, read_write> steps: array<Steps>;
@group(0) @binding(3) var<storage, read_write> levels: array<Level>;
@group(0) @binding(4) var<storage, read_write> nodes: array<Node>;
@group(0) @binding(5) var<storage, read_write> routes: array<vec4u>;

var<workgroup> counts: array<vec2u, TALLY_CELLS>;
// For gradients and for hessians, the lowest and highest exponent that occurs.
var<workgroup> lowest: array<atomic<u32>, 2>;
var<workgroup> highest: array<atomic<u32>, 2>;
var<workgroup> chosen: array<vec2i, 2>;

// The powers of two of the step and of the leaf sums' unit.
fn choose(kind: u32) -> vec2i {
    let low = atomicLoad(&lowest[kind]);
    let high = atomicLoad(&highest[kind]);
    if high == 0u {
        return vec2i();
    }
    var total = vec2u();
    var magnitude = vec2u();
    for (var exponent = low; exponent <= high; exponent += 1u) {
        let count = counts[kind * EXPONENTS + exponent];
        total = add64(total, count);
        magnitude = add64(shift_right64(add64(magnitude, vec2u(1u, 0u)), 1u), count);
    }
    var at_least = total;
    var quantile = low;
    var median = low;
    for (var exponent = low; exponent <= high; exponent += 1u) {
        quantile = select(quantile, exponent, greater64(at_least, shift_right64(total, TAIL_BITS)));
        median = select(median, exponent, greater64(at_least, shift_right64(total, 1u)));
        at_least = subtract64(at_least, counts[kind * EXPONENTS + exponent]);
    }
    let covered = i32(min(high, quantile + HEADROOM_BITS)) - 126;
    let sum_bound = i32(high + bit_length64(magnitude)) - 126;
    var step = min(covered - i32(STEP_BITS), i32(median) - 127);
    if params.gradient_bits < FULL_BITS {
        step = i32(quantile) - 126 - i32(params.gradient_bits + kind - 1u);
    }
    return vec2i(max(step, sum_bound - i32(CELL_BITS)), sum_bound - i32(LEAF_BITS));
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    join_batch(id, grid);
    if thread < 2u {
        atomicStore(&lowest[thread], EXPONENTS);
        atomicStore(&highest[thread], 0u);
    }
    workgroupBarrier();
    for (var cell = thread; cell < TALLY_CELLS; cell += THREADS) {
        let count = tally[own_start(TALLY_CELLS) + cell];
        tally[own_start(TALLY_CELLS) + cell] = vec2u();
        counts[cell] = count;
        if cell % EXPONENTS != 0u && any(count != vec2u()) {
            atomicMin(&lowest[cell / EXPONENTS], cell % EXPONENTS);
            atomicMax(&highest[cell / EXPONENTS], cell % EXPONENTS);
        }
    }
    if params.keeps_tree == 0u && thread < params.levels {
        levels[own(thread)] = Level(0u, u32(thread == 0u), 0u, 1u);
    }
    workgroupBarrier();
    if thread < 2u {
        chosen[thread] = choose(thread);
    }
    workgroupBarrier();
    if thread == 0u {
        let gradient = chosen[0];
        let hessian = chosen[1];
        steps[batch_tree].gradient_step = gradient.x;
        steps[batch_tree].hessian_step = hessian.x;
        steps[batch_tree].gradient_unit = gradient.y;
        steps[batch_tree].hessian_unit = hessian.y;
        steps[batch_tree].l2 = scale(params.l2, -hessian.x, i32(L2_EXPONENT_CAP));
        steps[batch_tree].min_child_weight = max(scale(params.min_child_weight, -hessian.x, 254), 1.0);
        steps[batch_tree].min_gain = scale(params.min_gain, hessian.x - 2 * gradient.x, 254);
        steps[batch_tree].l1 = scale(params.l1, -gradient.x, i32(L2_EXPONENT_CAP));
        let max_step = scale(params.max_step, hessian.x - gradient.x, i32(L2_EXPONENT_CAP));
        steps[batch_tree].max_step = select(params.no_bound, max_step, params.max_step > 0.0);
        let key = params.keys[batch_tree / 4u][batch_tree % 4u];
        steps[batch_tree].key = key;
        var root = Node();
        root.path = key;
        root.lower = -steps[batch_tree].max_step;
        root.upper = steps[batch_tree].max_step;
        if params.keeps_tree == 0u {
            nodes[own(0)] = root;
            routes[own_routes()] = vec4u();
        }
    }
}
