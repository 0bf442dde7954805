// One invocation ranks one row in its query of up to MAX_QUERY_ROWS: by margin and by label, the
// highest first, and equals in their order.

// import boost/query

@group(0) @binding(0) var<uniform> params: RankParams;
@group(0) @binding(1) var<storage, read> labels: array<f32>;
@group(0) @binding(2) var<storage, read> margins: array<f32>;
@group(0) @binding(3) var<storage, read> queries: array<u32>;
@group(0) @binding(4) var<storage, read_write> ranks: array<u32>;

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
    let own = vec2f(margins[row], labels[row]);
    var rank = vec2u();
    for (var other = query.start; other < query.end; other += 1u) {
        let theirs = vec2f(margins[other], labels[other]);
        rank += vec2u(select(theirs > own, theirs >= own, other < row));
    }
    ranks[row] = rank.x | (rank.y << 16u);
}
