// One invocation adds up LambdaRank's gradient and hessian for one row, over the pairs that it
// forms in its query of up to MAX_QUERY_ROWS.

// import boost/query

@group(0) @binding(0) var<uniform> params: LambdasParams;
@group(0) @binding(1) var<storage, read> labels: array<f32>;
@group(0) @binding(2) var<storage, read> margins: array<f32>;
@group(0) @binding(3) var<storage, read> queries: array<u32>;
@group(0) @binding(4) var<storage, read> ranks: array<u32>;
@group(0) @binding(5) var<storage, read_write> gradients: array<vec2f>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let row = group_number(id, grid) * THREADS + thread;
    if row >= params.tile.rows {
        return;
    }
    let query = query_of(row);
    let rank = ranks[row] & 0xffffu;
    let label = labels[row];
    var ideal = 0.0;
    var pair = vec2f();
    for (var other = query.start; other < query.end; other += 1u) {
        let word = ranks[other];
        if (word >> 16u) < TOP_ROWS {
            ideal += relevance_gain(labels[other]) * discount(word >> 16u);
        }
        if min(rank, word & 0xffffu) < TOP_ROWS && labels[other] != label {
            let gains = relevance_gain(label) - relevance_gain(labels[other]);
            let change = abs(gains * (discount(rank) - discount(word & 0xffffu)));
            let side = select(-1.0, 1.0, label > labels[other]);
            let wrong = 1.0 / (1.0 + exp(min(side * (margins[row] - margins[other]), 80.0)));
            pair += wrong * change * vec2f(-side, 2.0 * (1.0 - wrong));
        }
    }
    gradients[row] = select(vec2f(), pair / max(ideal, 1e-30), ideal > 0.0);
}
