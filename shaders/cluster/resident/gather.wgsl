// One invocation makes one listed point a query, which wants no edge heavier than its component's best.
// The lanes from `count` on want nothing.

// import cluster/layout
// import common/grid

@group(0) @binding(0) var<uniform> params: RoundParams;
@group(0) @binding(1) var<storage, read> list: array<u32>;
@group(0) @binding(2) var<storage, read> points: array<f32>;
@group(0) @binding(3) var<storage, read> marks: array<Mark>;
@group(0) @binding(4) var<storage, read> bests: array<vec4u>;
@group(0) @binding(5) var<storage, read_write> queries: array<f32>;
@group(0) @binding(6) var<storage, read_write> query_marks: array<Mark>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let lane = group_number(id, grid) * THREADS + thread;
    if lane >= params.lanes {
        return;
    }
    let point = list[params.first + min(lane, params.count - 1u)];
    for (var dim = 0u; dim < DIMS; dim += 1u) {
        queries[start_of(lane) + dim * LEAF] = points[start_of(point) + dim * LEAF];
    }
    let mark = marks[point];
    var own = Mark(0u, PADDING_CORE, NONE, 0.0);
    if lane < params.count {
        own = Mark(min(bests[mark.component].x, UNBOUNDED), mark.core, mark.component, 0.0);
    }
    query_marks[lane] = own;
}
