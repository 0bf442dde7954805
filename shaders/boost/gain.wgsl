// Scores splits. The importer binds `params`, `nodes`, `cells` and `steps`.
// src/boost/native/search.rs has the same formulas.
//
// The variant without LIMITED leaves out counts of rows, L1, bounds and forbidden columns.

// import boost/cells
// import common/wide

struct Sums {
    // A 64-bit gradient in xy and hessian in zw, both in steps.
    steps: vec4u,
    // A bin's count is cut off at params.range.min_rows, which keeps the sum of all within 32 bits.
    rows: u32,
}

fn counts_rows() -> bool {
    return LIMITED != 0u && params.range.min_rows != 0u;
}

fn load_steps(at: u32) -> vec4u {
    let high = at + HIGH_WORD;
    return vec4u(cells[at], cells[high], cells[at + HESSIAN], cells[high + HESSIAN]);
}

fn load_count(at: u32) -> vec2u {
    return vec2u(cells[at + COUNT], cells[at + COUNT + HESSIAN]);
}

fn cut_off(count: vec2u) -> u32 {
    return select(min(count.x, params.range.min_rows), params.range.min_rows, count.y != 0u);
}

fn load_cell(at: u32) -> Sums {
    if counts_rows() {
        return Sums(load_steps(at), cut_off(load_count(at)));
    }
    return Sums(load_steps(at), 0u);
}

fn add_sums(a: Sums, b: Sums) -> Sums {
    return Sums(vec4u(add64(a.steps.xy, b.steps.xy), add64(a.steps.zw, b.steps.zw)), a.rows + b.rows);
}

fn subtract_steps(a: vec4u, b: vec4u) -> vec4u {
    return vec4u(subtract64(a.xy, b.xy), subtract64(a.zw, b.zw));
}

fn are_equal(a: Sums, b: Sums) -> bool {
    return all(a.steps == b.steps) && a.rows == b.rows;
}

fn is_empty(sums: Sums) -> bool {
    return are_equal(sums, Sums());
}

// Values that a node did not see in training go with the greater part of it.
fn left_is_heavier(left: Sums, total: Sums) -> bool {
    return !greater64(subtract64(total.steps.zw, left.steps.zw), left.steps.zw);
}

// What all splits of one node on one column share.
struct Scorer {
    total: Sums,
    // What any split loses by paying the penalties twice.
    penalty: f32,
    value: f32,
    bounds: vec2f,
    direction: f32,
}

fn clips_values() -> bool {
    return LIMITED != 0u && params.rules.clips_values != 0u;
}

// The best values within the bounds, for two gradients and their hessians with L2.
fn values_of(gradients: vec2f, weights: vec2f, bounds: vec2f) -> vec2f {
    let shrunk = sign(gradients) * max(abs(gradients) - steps.l1, vec2f());
    return clamp(-shrunk / weights, bounds.xx, bounds.yy);
}

fn scorer_of(node: u32, total: Sums, direction: i32) -> Scorer {
    let gradient = to_float64(total.steps.xy);
    let weight = max(to_float64(total.steps.zw), 1.0) + steps.l2;
    if !clips_values() {
        return Scorer(total, gradient / (weight + steps.l2) * gradient * (steps.l2 / weight), 0.0, vec2f(), 0.0);
    }
    let bounds = vec2f(nodes[node].lower, nodes[node].upper);
    let value = values_of(vec2f(gradient), vec2f(weight), bounds).x;
    return Scorer(total, steps.l2 * value * value + 2.0 * steps.l1 * abs(value), value, bounds, f32(direction));
}

struct Score {
    // The gain's bits, which order like the gain, or 0 if the split is not allowed.
    gain_bits: u32,
    middle: f32,
}

// The usual sum of three squares cancels badly in f32 when a node's mean is far from zero. Both
// forms here are the same quantity, from differences of values.
fn score(scorer: Scorer, left: Sums) -> Score {
    let right = subtract_steps(scorer.total.steps, left.steps);
    let hessians = vec2f(to_float64(left.steps.zw), to_float64(right.zw));
    let has_few_rows = counts_rows() && min(left.rows, scorer.total.rows - left.rows) < params.range.min_rows;
    if min(hessians.x, hessians.y) < steps.min_child_weight || has_few_rows {
        return Score();
    }
    let weights = hessians + steps.l2;
    let gradients = vec2f(to_float64(left.steps.xy), to_float64(right.xy));
    let difference = gradients.x / weights.x - gradients.y / weights.y;
    var gain = weights.x / (weights.x + weights.y) * weights.y * difference * difference;
    var middle = 0.0;
    if clips_values() {
        let values = values_of(gradients, weights, scorer.bounds);
        let gains = (scorer.value - values) * (2.0 * gradients + weights * (scorer.value + values))
            + 2.0 * steps.l1 * (abs(scorer.value) - abs(values));
        gain = select(gains.x + gains.y, 0.0, (values.y - values.x) * scorer.direction < 0.0);
        middle = 0.5 * (values.x + values.y);
    }
    gain -= scorer.penalty;
    return Score(select(0u, bitcast<u32>(gain), gain > steps.min_gain), middle);
}
