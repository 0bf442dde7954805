// One invocation sets one tile's bit, unless its two balls are further apart than any of its queries reaches.
// Its loop has at most 1,024 turns.

// import cluster/pairs/limits
// import cluster/pairs/tiles

@group(0) @binding(0) var<uniform> params: PairParams;
@group(0) @binding(1) var<storage, read> query_balls: array<vec4f>;
@group(0) @binding(2) var<storage, read> point_balls: array<vec4f>;
@group(0) @binding(3) var<storage, read> query_limits: array<f32>;
@group(0) @binding(4) var<storage, read> point_limits: array<f32>;
@group(0) @binding(5) var<storage, read_write> live: array<u32>;

// Four distances take part, and the root of a rounded sum of 4,096 squares is off by less than 2^-12 of itself.
const MARGIN = 1.002;

var<workgroup> words: array<atomic<u32>, THREADS / 32u>;

fn is_live(corner: vec2u) -> bool {
    var reach = -1.0;
    for (var at = 0u; at < BLOCK; at += THREADS / TEAM) {
        reach = max(reach, query_limits[REACHES * params.lanes + corner.x + at]);
        if params.both_ways != 0u {
            reach = max(reach, point_limits[REACHES * params.points + corner.y + at]);
        }
    }
    let balls = corner / BLOCK * (QUADS + 1u);
    var sum = 0.0;
    for (var quad = 0u; quad < QUADS; quad += 1u) {
        let gaps = query_balls[balls.x + quad] - point_balls[balls.y + quad];
        sum += dot(gaps, gaps);
    }
    let radii = query_balls[balls.x + QUADS].x + point_balls[balls.y + QUADS].x;
    return reach > 0.0 && sqrt(sum) <= MARGIN * (radii + reach + 2.0 * FLUSHED);
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let tile = group_number(id, grid) * THREADS + thread;
    let is_inside = tile < params.blocks * params.steps;
    if thread % 32u == 0u {
        atomicStore(&words[thread / 32u], 0u);
    }
    workgroupBarrier();
    if is_inside && is_live(corner_of(tile)) {
        atomicOr(&words[thread / 32u], 1u << (thread % 32u));
    }
    workgroupBarrier();
    if is_inside && thread % 32u == 0u {
        live[tile / 32u] = atomicLoad(&words[thread / 32u]);
    }
}
