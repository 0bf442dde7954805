// In many dimensions: one workgroup compares BLOCK queries with blocks of BLOCK points.
//
// Each invocation keeps 8 x 8 products of centred coordinates in registers. These only discard pairs,
// by a margin that covers their rounding (src/cluster/search/gpu.rs derives it). A pair that is left
// gets a bit, and the invocation that owns its query then measures it exactly. A file of
// norms/ defines the terms and the scores.

// import cluster/heap
// import cluster/layout
// import cluster/measure
// import common/grid

@group(0) @binding(0) var<uniform> params: SearchParams;
@group(0) @binding(1) var<storage, read> points: array<vec4f>;
@group(0) @binding(2) var<storage, read> marks: array<Mark>;
@group(0) @binding(3) var<storage, read> centre: array<f32>;
@group(0) @binding(4) var<storage, read> queries: array<vec4f>;
@group(0) @binding(5) var<storage, read> query_marks: array<Mark>;
@group(0) @binding(6) var<storage, read_write> heaps: array<vec4u>;

// A block's coordinates in one dimension are this many vectors, and its bits this many words.
const QUADS = BLOCK / 4u;
const WORDS = BLOCK / 32u;
const HALF = QUADS / 2u;
const LOADS = CHUNK * QUADS / THREADS;

var<workgroup> query_chunk: array<vec4f, CHUNK * QUADS>;
var<workgroup> point_chunk: array<vec4f, CHUNK * QUADS>;
// For each query, the least score that a point needs, and the greatest weight that it may have.
var<workgroup> least_scores: array<f32, BLOCK>;
var<workgroup> greatest_weights: array<u32, BLOCK>;
var<workgroup> candidates: array<atomic<u32>, BLOCK * WORDS>;

// A column for each of four queries, and a row for each of four points.
fn add_tile(scores: mat4x4f, query: vec4f, point: vec4f) -> mat4x4f {
    return mat4x4f(
        add_column(scores[0], query.x, point),
        add_column(scores[1], query.y, point),
        add_column(scores[2], query.z, point),
        add_column(scores[3], query.w, point),
    );
}

fn first_scores(point: u32) -> mat4x4f {
    let norms = vec4f(marks[point].norm, marks[point + 1u].norm, marks[point + 2u].norm, marks[point + 3u].norm);
    return mat4x4f(-norms, -norms, -norms, -norms);
}

fn set_limits(query: u32, own: Mark, worst: vec4u) {
    // Where the query's own core distance is the weight, only a nearer point can do better.
    let reach = bitcast<f32>(select(worst.x, min(worst.x, worst.y), worst.x == own.core));
    least_scores[query] = own.norm - reach * SCORE_PER_RAW;
    greatest_weights[query] = worst.x;
}

// Marks the candidates among a query's scores for the points from `low`, and half a block further.
fn sift(query: u32, first_query: u32, first_point: u32, low: u32, near: vec4f, far: vec4f) {
    let least = least_scores[query];
    let best = max(near, far);
    if max(max(best.x, best.y), max(best.z, best.w)) < least {
        return;
    }
    let passes = select(vec4u(), vec4u(1u, 2u, 4u, 8u), near >= vec4f(least))
        | select(vec4u(), vec4u(16u, 32u, 64u, 128u), far >= vec4f(least));
    var bits = passes.x | passes.y | passes.z | passes.w;
    let count = countOneBits(bits);
    for (var done = 0u; done < count; done += 1u) {
        let bit = countTrailingZeros(bits);
        bits &= bits - 1u;
        let point = low + bit % 4u + bit / 4u * (BLOCK / 2u);
        let mark = marks[first_point + point];
        if mark.component != query_marks[first_query + query].component && mark.core <= greatest_weights[query] {
            atomicOr(&candidates[query * WORDS + point / 32u], 1u << (point % 32u));
        }
    }
}

fn gap(query: u32, point: u32, dim: u32) -> f32 {
    let step = min(dim, DIMS - 1u) * LEAF;
    let a = queries[(query + step) / 4u][query % 4u];
    let b = points[(point + step) / 4u][point % 4u];
    return select(0.0, a - b, dim < DIMS);
}

fn gaps(query: u32, point: u32, dim: u32) -> vec4f {
    return vec4f(gap(query, point, dim), gap(query, point, dim + 1u), gap(query, point, dim + 2u), gap(query, point, dim + 3u));
}

fn measure(query: u32, point: u32) -> u32 {
    var sum = empty_sum();
    for (var dim = 0u; dim < DIMS; dim += 16u) {
        sum = add_terms(add_terms(sum, gaps(query, point, dim)), gaps(query, point, dim + 4u));
        sum = add_terms(add_terms(sum, gaps(query, point, dim + 8u)), gaps(query, point, dim + 12u));
    }
    return bitcast<u32>(sum);
}

fn settle(query: u32, first_query: u32, first_point: u32, lane: u32) {
    for (var word = 0u; word < WORDS; word += 1u) {
        var bits = atomicLoad(&candidates[query * WORDS + word]);
        let count = countOneBits(bits);
        for (var done = 0u; done < count; done += 1u) {
            let point = first_point + 32u * word + countTrailingZeros(bits);
            bits &= bits - 1u;
            atomicStore(&candidates[query * WORDS + word], bits);
            let own = query_marks[first_query + query];
            let mark = marks[point];
            let distance = measure(start_of(first_query + query), start_of(point));
            let weight = max(distance, max(own.core, mark.core));
            let entry = vec4u(weight, distance, mark.row, params.first_point + point);
            if precedes(entry, heaps[lane]) {
                set_limits(query, own, replace_worst(lane, entry, params.k));
            }
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let first_lane = group_number(id, grid) * BLOCK;
    if first_lane >= params.lanes {
        return;
    }
    // Few queries are each given several lanes, which take turns at the blocks.
    let first_query = first_lane % params.queries;
    let turns = params.lanes / params.queries;
    if thread < BLOCK {
        set_limits(thread, query_marks[first_query + thread], heaps[first_lane + thread]);
    }
    for (var at = thread; at < BLOCK * WORDS; at += THREADS) {
        atomicStore(&candidates[at], 0u);
    }
    let across = thread % HALF;
    let down = thread / HALF;
    let loaded = 4u * (thread % QUADS);

    for (var block = params.first + first_lane / params.queries; block < params.end; block += max(turns, 1u)) {
        let first_point = block * BLOCK;
        var near_near = first_scores(first_point + 4u * across);
        var near_far = first_scores(first_point + 4u * (across + HALF));
        var far_near = near_near;
        var far_far = near_far;
        for (var first_dim = 0u; first_dim < DIMS; first_dim += CHUNK) {
            var query_quads: array<vec4f, LOADS>;
            var point_quads: array<vec4f, LOADS>;
            for (var load = 0u; load < LOADS; load += 1u) {
                // Past the last dimension both are zero.
                let dim = first_dim + (load * THREADS + thread) / QUADS;
                let step = min(dim, DIMS - 1u);
                let query = queries[(start_of(first_query + loaded) + step * LEAF) / 4u] - centre[step];
                let point = points[(start_of(first_point + loaded) + step * LEAF) / 4u] - centre[step];
                query_quads[load] = select(vec4f(), query, dim < DIMS);
                point_quads[load] = select(vec4f(), point, dim < DIMS);
            }
            workgroupBarrier();
            for (var load = 0u; load < LOADS; load += 1u) {
                query_chunk[load * THREADS + thread] = query_quads[load];
                point_chunk[load * THREADS + thread] = point_quads[load];
            }
            workgroupBarrier();
            for (var dim = 0u; dim < CHUNK; dim += 1u) {
                let near_queries = query_chunk[dim * QUADS + down];
                let far_queries = query_chunk[dim * QUADS + down + HALF];
                let near_points = point_chunk[dim * QUADS + across];
                let far_points = point_chunk[dim * QUADS + across + HALF];
                near_near = add_tile(near_near, near_queries, near_points);
                near_far = add_tile(near_far, near_queries, far_points);
                far_near = add_tile(far_near, far_queries, near_points);
                far_far = add_tile(far_far, far_queries, far_points);
            }
        }
        // These are written out, since a variable index would take the scores out of their registers.
        let low = 4u * across;
        let near = 4u * down;
        let far = near + BLOCK / 2u;
        sift(near, first_query, first_point, low, near_near[0], near_far[0]);
        sift(near + 1u, first_query, first_point, low, near_near[1], near_far[1]);
        sift(near + 2u, first_query, first_point, low, near_near[2], near_far[2]);
        sift(near + 3u, first_query, first_point, low, near_near[3], near_far[3]);
        sift(far, first_query, first_point, low, far_near[0], far_far[0]);
        sift(far + 1u, first_query, first_point, low, far_near[1], far_far[1]);
        sift(far + 2u, first_query, first_point, low, far_near[2], far_far[2]);
        sift(far + 3u, first_query, first_point, low, far_near[3], far_far[3]);
        workgroupBarrier();
        if thread < BLOCK {
            settle(thread, first_query, first_point, first_lane + thread);
        }
    }
}
