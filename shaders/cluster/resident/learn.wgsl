// One invocation takes what one query has found: its point's least edge, or that none is within its bound.

// import cluster/resident/lowering
// import common/grid

@group(0) @binding(0) var<uniform> params: RoundParams;
@group(0) @binding(1) var<storage, read> list: array<u32>;
@group(0) @binding(2) var<storage, read> heaps: array<vec4u>;
@group(0) @binding(3) var<storage, read> marks: array<Mark>;
@group(0) @binding(4) var<storage, read_write> edges: array<vec4u>;
@group(0) @binding(5) var<storage, read_write> floors: array<vec2u>;
@group(0) @binding(6) var<storage, read_write> bests: array<atomic<u32>>;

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
    let point = list[params.first + lane];
    let found = heaps[lane];
    if found.w == NONE {
        floors[point] = select(floors[point], vec2u(found.x + 1u, 0u), found.x >= floors[point].x);
        return;
    }
    floors[point] = found.xy;
    edges[point] = vec4u(found.xyw, edges[point].w);
    lower(marks[point].component, 0u, found.x);
}
