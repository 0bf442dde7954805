// Scores splits. The importer binds `params`, `nodes` and `steps`.
// src/boost/native/search.rs has the same formulas.
//
// The variant without LIMITED leaves out counts of rows, L1, bounds and forbidden columns.

// import boost/batch
// import common/arithmetic
// import common/wide

struct Sums {
    // A 64-bit gradient in xy and hessian in zw, both in steps.
    steps: vec4u,
    // 0 unless rows are counted.
    rows: u32,
}

fn counts_rows() -> bool {
    return LIMITED != 0u && params.range.min_rows != 0u;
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
    direction: i32,
}

fn clips_values() -> bool {
    return LIMITED != 0u && (params.rules.flags & 1u) != 0u;
}

// The best value within the bounds, for a gradient and its hessian with L2.
fn value_of(gradient: f32, weight: f32, bounds: vec2f) -> f32 {
    let shrunk = max(subtract(abs(gradient), steps[batch_tree].l1), 0.0);
    return clamp(divide(select(-shrunk, shrunk, gradient < 0.0), weight), bounds.x, bounds.y);
}

fn scorer_of(node: u32, total: Sums, direction: i32) -> Scorer {
    let gradient = from_wide(total.steps.xy);
    let weight = add(max(from_wide(total.steps.zw), 1.0), steps[batch_tree].l2);
    if !clips_values() {
        let square = multiply(divide(gradient, add(weight, steps[batch_tree].l2)), gradient);
        return Scorer(total, multiply(square, divide(steps[batch_tree].l2, weight)), 0.0, vec2f(), 0);
    }
    let bounds = vec2f(nodes[own(node)].lower, nodes[own(node)].upper);
    let value = value_of(gradient, weight, bounds);
    let penalty = add(multiply(multiply(value, steps[batch_tree].l2), value), multiply(abs(value), add(steps[batch_tree].l1, steps[batch_tree].l1)));
    return Scorer(total, penalty, value, bounds, direction);
}

// What a child gains by its own value over that of its parent.
fn gain_of_child(gradient: f32, weight: f32, value: f32, parent: f32) -> f32 {
    let slope = add(add(gradient, gradient), multiply(weight, add(parent, value)));
    let by_l1 = multiply(subtract(abs(parent), abs(value)), add(steps[batch_tree].l1, steps[batch_tree].l1));
    return add(multiply(subtract(parent, value), slope), by_l1);
}

struct Score {
    // The gain's bits, which order like the gain, or 0 if the split is not allowed.
    gain_bits: u32,
    middle: f32,
}

fn has_small_child(total: Sums, left: Sums, hessians: vec2f) -> bool {
    let has_few_rows = counts_rows() && min(left.rows, total.rows - left.rows) < params.range.min_rows;
    return min(hessians.x, hessians.y) < steps[batch_tree].min_child_weight || has_few_rows;
}

// A lower and an upper bound on what `score` finds before the penalty, or 0 for both if the split is not allowed.
// Each of the few operations errs by under 2^-21 on any GPU, which SLACK covers many times. So a split whose upper
// bound is below another's lower one also scores less after the penalty, which is the same for a whole node.
fn gain_bounds(total: Sums, left: Sums) -> vec2f {
    const SLACK = 1.0 / 65536.0;
    // Below this a step might have been flushed to 0.
    const LEAST = 1e-18;
    const MOST = 1e37;
    let right = subtract_steps(total.steps, left.steps);
    let hessians = vec2f(from_wide(left.steps.zw), from_wide(right.zw));
    let weights = hessians + steps[batch_tree].l2;
    let values = vec2f(from_wide(left.steps.xy), from_wide(right.xy)) / max(weights, vec2f(1.0));
    let error = (abs(values.x) + abs(values.y)) * SLACK;
    let differences = max(abs(values.x - values.y) + vec2f(-error, error), vec2f());
    let share = min(weights.x, weights.y) / max(weights.x + weights.y, 1.0) * max(weights.x, weights.y);
    let gains = share * differences * differences * vec2f(1.0 - SLACK, 1.0 + SLACK);
    let is_sure = gains.x > LEAST && gains.y < MOST && !clips_values();
    let bounds = vec2f(select(0.0, gains.x, is_sure), select(max(gains.y, LEAST), MOST, clips_values()));
    return select(bounds, vec2f(), has_small_child(total, left, hessians));
}

// The usual sum of three squares cancels badly in f32 when a node's mean is far from zero. Both
// forms here are the same quantity, from differences of values. Swapping the children changes no
// bit, so mirrored splits tie exactly.
fn score(scorer: Scorer, left: Sums) -> Score {
    let right = subtract_steps(scorer.total.steps, left.steps);
    let hessians = vec2f(from_wide(left.steps.zw), from_wide(right.zw));
    if has_small_child(scorer.total, left, hessians) {
        return Score();
    }
    let weights = vec2f(add(hessians.x, steps[batch_tree].l2), add(hessians.y, steps[batch_tree].l2));
    let gradients = vec2f(from_wide(left.steps.xy), from_wide(right.xy));
    var gain = 0.0;
    var middle = 0.0;
    if clips_values() {
        let low = value_of(gradients.x, weights.x, scorer.bounds);
        let high = value_of(gradients.y, weights.y, scorer.bounds);
        let both = add(
            gain_of_child(gradients.x, weights.x, low, scorer.value),
            gain_of_child(gradients.y, weights.y, high, scorer.value),
        );
        gain = select(both, 0.0, (i32(high > low) - i32(high < low)) * scorer.direction < 0);
        middle = multiply(add(low, high), 0.5);
    } else {
        let difference = subtract(divide(gradients.x, weights.x), divide(gradients.y, weights.y));
        let share = divide(min(weights.x, weights.y), add(weights.x, weights.y));
        gain = multiply(multiply(multiply(share, max(weights.x, weights.y)), difference), difference);
    }
    gain = subtract(gain, scorer.penalty);
    return Score(select(0u, bitcast<u32>(gain), gain > steps[batch_tree].min_gain), middle);
}

struct ThresholdScore {
    gain_bits: u32,
    middle: f32,
    missing_right: bool,
}

// With the `missing` values on the better side, or on the left if both are as good.
fn score_threshold(scorer: Scorer, left: Sums, missing: Sums) -> ThresholdScore {
    var found = score(scorer, left);
    var missing_right = !left_is_heavier(left, scorer.total);
    if !is_empty(missing) {
        let with_missing = score(scorer, add_sums(left, missing));
        missing_right = found.gain_bits > with_missing.gain_bits;
        if !missing_right {
            found = with_missing;
        }
    }
    return ThresholdScore(found.gain_bits, found.middle, missing_right);
}

// Tells a column's splits apart, and orders those that tie. It is below THRESHOLD_RANKS.
fn threshold_rank(value_bins: u32, bin: u32, has_all_present: bool, missing_right: bool) -> u32 {
    // A split of present from missing must also hold for values never seen.
    return select(bin, value_bins - 1u, has_all_present) * 2u + u32(missing_right);
}
