// Scores splits, and finds a workgroup's best. The importer binds `cells` and `steps`.
//
// Sums are vec4u: a 64-bit gradient in xy and hessian in zw, both in steps.
// src/boost/native/search.rs has the same formulas.

// import boost/cells
// import common/wide

fn load_cell(at: u32) -> vec4u {
    let high = at + HIGH_WORD;
    return vec4u(cells[at], cells[high], cells[at + HESSIAN], cells[high + HESSIAN]);
}

fn add_sums(a: vec4u, b: vec4u) -> vec4u {
    return vec4u(add64(a.xy, b.xy), add64(a.zw, b.zw));
}

fn subtract_sums(a: vec4u, b: vec4u) -> vec4u {
    return vec4u(subtract64(a.xy, b.xy), subtract64(a.zw, b.zw));
}

fn is_empty(sums: vec4u) -> bool {
    return all(sums == vec4u());
}

// Values that a node did not see in training go with the greater part of it.
fn left_is_heavier(left: vec4u, total: vec4u) -> bool {
    return !greater64(subtract64(total.zw, left.zw), left.zw);
}

// What any split of this node loses by paying for L2 twice.
fn split_penalty(total: vec4u) -> f32 {
    let gradient = to_float64(total.xy);
    let weight = max(to_float64(total.zw), 1.0) + steps.l2;
    return gradient / (weight + steps.l2) * gradient * (steps.l2 / weight);
}

// The gain's bits, which order like the gain, or 0 if the split is not allowed.
//
// The usual sum of three squares cancels badly in f32 when a node's mean is far from zero. This
// is the same quantity, from the difference of the children's means.
fn gain_bits(left: vec4u, total: vec4u, penalty: f32) -> u32 {
    let right = subtract_sums(total, left);
    let hessians = vec2f(to_float64(left.zw), to_float64(right.zw));
    if min(hessians.x, hessians.y) < steps.min_child_weight {
        return 0u;
    }
    let weights = hessians + steps.l2;
    let difference = to_float64(left.xy) / weights.x - to_float64(right.xy) / weights.y;
    let gain = weights.x / (weights.x + weights.y) * weights.y * difference * difference - penalty;
    return select(0u, bitcast<u32>(gain), gain > steps.min_gain);
}
