// One invocation ranks one row in its query of up to MAX_QUERY_ROWS: by margin and by label, the
// highest first, and equals in their order. src/boost/loss/rank.rs has the same formulas.

// import boost/query
// import common/arithmetic

@group(0) @binding(0) var<uniform> params: RankParams;
@group(0) @binding(1) var<storage, read> labels: array<f32>;
@group(0) @binding(2) var<storage, read> margins: array<f32>;
@group(0) @binding(3) var<storage, read> queries: array<u32>;
@group(0) @binding(4) var<storage, read_write> rankings: array<f32>;

fn discount(rank: u32) -> f32 {
    return divide(0.6931472, log_of(f32(rank + 2u)));
}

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
    let own = vec2f(flushed(margins[row]), flushed(labels[row]));
    var rank = vec2u();
    for (var other = query.start; other < query.end; other += 1u) {
        let theirs = vec2f(flushed(margins[other]), flushed(labels[other]));
        rank += vec2u(select(theirs > own, theirs >= own, other < row));
    }
    let gain = subtract(power_of_two(own.y), 1.0);
    rankings[ranked(INDICES, query.start + rank.x)] = f32(row - query.start);
    rankings[ranked(GAINS, query.start + rank.x)] = gain;
    rankings[ranked(DISCOUNTS, query.start + rank.x)] = discount(rank.x);
    rankings[ranked(IDEAL_TERMS, query.start + rank.y)] = multiply(gain, discount(rank.y));
}
