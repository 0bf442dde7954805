// One invocation takes one point's core distance from its k neighbours, of which there are at most 1,024, and
// keeps the nearest as its list. Every point that is not listed is at least as far as the last that is.

// import common/grid

@group(0) @binding(0) var<uniform> params: RoundParams;
@group(0) @binding(1) var<storage, read> hits: array<vec2u>;
@group(0) @binding(2) var<storage, read> copies: array<u32>;
@group(0) @binding(3) var<storage, read_write> cores: array<u32>;
@group(0) @binding(4) var<storage, read_write> lists: array<u32>;
@group(0) @binding(5) var<storage, read_write> floors: array<vec2u>;
@group(0) @binding(6) var<storage, read_write> edges: array<vec4u>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let lane = group_number(id, grid) * THREADS + thread;
    if lane >= params.count {
        return;
    }
    let point = params.first + lane;
    let first = lane * params.k;
    var weight = copies[point];
    var core = 0u;
    for (var at = 0u; at < params.k && weight < params.min_samples; at += 1u) {
        weight += copies[hits[first + at].y];
        core = hits[first + at].x;
    }
    cores[point] = core;
    for (var at = 0u; at < params.listed; at += 1u) {
        lists[at * params.len + point] = hits[first + at].y;
    }
    floors[point] = vec2u(hits[first + params.listed - 1u].x);
    edges[point] = vec4u(NONE, NONE, NONE, 1u);
}
