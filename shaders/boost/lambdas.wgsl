// One invocation adds up LambdaRank's gradient and hessian for the row of one rank, over the pairs
// that it forms in its query of up to MAX_QUERY_ROWS, in the order of the other rows' ranks.
// src/boost/loss/rank.rs has the same formulas.

// import boost/query
// import common/arithmetic

@group(0) @binding(0) var<uniform> params: LambdasParams;
@group(0) @binding(1) var<storage, read> margins: array<f32>;
@group(0) @binding(2) var<storage, read> queries: array<u32>;
@group(0) @binding(3) var<storage, read> rankings: array<f32>;
@group(0) @binding(4) var<storage, read_write> gradients: array<vec2f>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let at = group_number(id, grid) * THREADS + thread;
    if at >= params.tile.rows {
        return;
    }
    let query = query_of(at);
    let top_end = min(query.start + TOP_ROWS, query.end);
    var ideal = 0.0;
    for (var other = query.start; other < top_end; other += 1u) {
        ideal = add(ideal, rankings[ranked(IDEAL_TERMS, other)]);
    }

    let row = query.start + u32(rankings[ranked(INDICES, at)]);
    let margin = flushed(margins[row]);
    let gain = rankings[ranked(GAINS, at)];
    let discount = rankings[ranked(DISCOUNTS, at)];
    let end = select(top_end, query.end, at < top_end);
    var pair = vec2f();
    for (var other = query.start; other < end; other += 1u) {
        let gains = subtract(gain, rankings[ranked(GAINS, other)]);
        if gains != 0.0 {
            let change = abs(multiply(gains, subtract(discount, rankings[ranked(DISCOUNTS, other)])));
            let lead = subtract(margin, flushed(margins[query.start + u32(rankings[ranked(INDICES, other)])]));
            let wrong = divide(1.0, add(exp_of(min(select(-lead, lead, gains > 0.0), 80.0)), 1.0));
            let pull = multiply(wrong, change);
            pair.x = add(pair.x, select(pull, -pull, gains > 0.0));
            pair.y = add(pair.y, multiply(pull, subtract(1.0, wrong)));
        }
    }
    let whole = max(ideal, 1e-30);
    gradients[row] = vec2f(divide(pair.x, whole), divide(add(pair.y, pair.y), whole));
}
