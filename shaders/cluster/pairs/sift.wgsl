// One workgroup finds the pairs of a few tiles that have to be measured, by the products of their f16 rows.
// Each invocation keeps 8 x 8 products in registers. A strip has at most 4,096 dimensions in all.

// import cluster/pairs/plain_pairs
// import cluster/pairs/tiles
// import cluster/pairs/verdicts

@group(0) @binding(0) var<uniform> params: PairParams;
@group(0) @binding(1) var<storage, read> queries: array<vec4u>;
@group(0) @binding(2) var<storage, read> points: array<vec4u>;
@group(0) @binding(3) var<storage, read> query_limits: array<f32>;
@group(0) @binding(4) var<storage, read> point_limits: array<vec4f>;
@group(0) @binding(5) var<storage, read_write> wanted_by_queries: array<vec2u>;
@group(0) @binding(6) var<storage, read_write> wanted_by_points: array<vec2u>;
@group(0) @binding(7) var<storage, read> live: array<u32>;

// Sixteen dimensions of both blocks: for each four of them, all rows. The four points of a run lie a
// quarter of the rows apart, so that neighbouring invocations read neighbouring vectors.
var<workgroup> query_chunk: array<vec4f, 4u * BLOCK>;
var<workgroup> point_chunk: array<vec4f, 4u * BLOCK>;

fn widened(pairs: vec2u) -> vec4f {
    return vec4f(unpack2x16float(pairs.x), unpack2x16float(pairs.y));
}

// A column for each of four dimensions of a run of points.
fn run_at(at: u32) -> mat4x4f {
    return transpose(mat4x4f(point_chunk[at], point_chunk[at + 32u], point_chunk[at + 64u], point_chunk[at + 96u]));
}

fn add_products(sums: vec4f, query: vec4f, run: mat4x4f) -> vec4f {
    let half = fma(vec4f(query.y), run[1], fma(vec4f(query.x), run[0], sums));
    return fma(vec4f(query.w), run[3], fma(vec4f(query.z), run[2], half));
}

// A column for each of four queries.
fn add_square(sums: mat4x4f, own: mat4x4f, run: mat4x4f) -> mat4x4f {
    return mat4x4f(
        add_products(sums[0], own[0], run),
        add_products(sums[1], own[1], run),
        add_products(sums[2], own[2], run),
        add_products(sums[3], own[3], run),
    );
}

fn queries_at(at: u32) -> mat4x4f {
    return mat4x4f(query_chunk[at], query_chunk[at + 16u], query_chunk[at + 32u], query_chunk[at + 48u]);
}

fn judge_square(first: u32, sums: mat4x4f, corner: vec2u, thread: u32) {
    let pair = corner + pair_at(thread, first);
    let costs = costs_of(pair.y);
    let bars = bars_of(pair.y);
    judge(first, sums[0], limits_of_query(pair.x), costs, bars);
    judge(first + 8u, sums[1], limits_of_query(pair.x + 16u), costs, bars);
    judge(first + 16u, sums[2], limits_of_query(pair.x + 32u), costs, bars);
    judge(first + 24u, sums[3], limits_of_query(pair.x + 48u), costs, bars);
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let strip = strip_of(id, grid);
    let place = thread % BLOCK;
    let eight = thread / BLOCK;
    let live_bits = live[strip.x / 32u];
    for (var tile = strip.x; tile < strip.y; tile += 1u) {
        if ((live_bits >> (tile % 32u)) & 1u) == 0u {
            continue;
        }
        let corner = corner_of(tile);
        let query = (corner.x + place) * (QUADS / 2u) + eight;
        let point = (corner.y + 4u * (place % 32u) + place / 32u) * (QUADS / 2u) + eight;
        var near_near = mat4x4f();
        var near_far = mat4x4f();
        var far_near = mat4x4f();
        var far_far = mat4x4f();
        for (var step = 0u; step < QUADS / 2u; step += 2u) {
            let query_halves = queries[query + step];
            let point_halves = points[point + step];
            let at = 2u * eight * BLOCK + place;
            workgroupBarrier();
            query_chunk[at] = widened(query_halves.xy);
            query_chunk[at + BLOCK] = widened(query_halves.zw);
            point_chunk[at] = widened(point_halves.xy);
            point_chunk[at + BLOCK] = widened(point_halves.zw);
            workgroupBarrier();
            for (var first = 0u; first < 4u * BLOCK; first += BLOCK) {
                let near_run = run_at(first + thread % 16u);
                let far_run = run_at(first + thread % 16u + 16u);
                let near = queries_at(first + thread / 16u);
                near_near = add_square(near_near, near, near_run);
                near_far = add_square(near_far, near, far_run);
                let far = queries_at(first + thread / 16u + 64u);
                far_near = add_square(far_near, far, near_run);
                far_far = add_square(far_far, far, far_run);
            }
        }
        judge_square(0u, near_near, corner, thread);
        judge_square(4u, near_far, corner, thread);
        judge_square(32u, far_near, corner, thread);
        judge_square(36u, far_far, corner, thread);
        publish(tile * THREADS + thread);
    }
}
