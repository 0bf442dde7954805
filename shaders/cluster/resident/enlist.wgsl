// One invocation lists one point if it may have an unknown edge that beats its component's best. Stage 0 takes only
// one point in SCOUTS, in components that have no edge yet, so that the others can search within a bound.

// import cluster/resident/edges
// import common/grid
// import primitives/compaction

@group(0) @binding(0) var<uniform> params: RoundParams;
@group(0) @binding(1) var<storage, read> marks: array<Mark>;
@group(0) @binding(2) var<storage, read> edges: array<vec4u>;
@group(0) @binding(3) var<storage, read> floors: array<vec2u>;
@group(0) @binding(4) var<storage, read> bests: array<vec4u>;
@group(0) @binding(5) var<storage, read_write> list: array<u32>;
@group(0) @binding(6) var<storage, read_write> kept: atomic<u32>;

fn is_in_doubt(point: u32) -> bool {
    if point >= params.len || (params.stage == 0u && point % SCOUTS != 0u) {
        return false;
    }
    let own = marks[point];
    let best = bests[own.component].x;
    let floor = vec2u(max(floors[point].x, own.core), floors[point].y);
    return (params.stage != 0u || best == NONE) && floor.x <= best && is_shorter(floor, edges[point].xy);
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let point = group_number(id, grid) * THREADS + thread;
    start_compaction(thread);
    var rank = NONE;
    if is_in_doubt(point) {
        rank = keep_item();
    }
    let first = finish_compaction(thread);
    if rank != NONE {
        list[first + rank] = point;
    }
}
