// One invocation adds one point's edge to the tree if that is its component's best, and hangs the component on
// the other one. Edges are totally ordered, so the only cycles are pairs that chose one edge; there the lesser stays.

// import cluster/resident/edges
// import common/grid
// import primitives/compaction

@group(0) @binding(0) var<uniform> params: RoundParams;
@group(0) @binding(1) var<storage, read> marks: array<Mark>;
@group(0) @binding(2) var<storage, read> edges: array<vec4u>;
@group(0) @binding(3) var<storage, read> bests: array<vec4u>;
@group(0) @binding(4) var<storage, read_write> parents: array<u32>;
@group(0) @binding(5) var<storage, read_write> links: array<vec4u>;
@group(0) @binding(6) var<storage, read_write> kept: atomic<u32>;

fn is_chosen(point: u32) -> bool {
    if point >= params.len || edges[point].z == NONE {
        return false;
    }
    let edge = edges[point];
    let own = marks[point].component;
    if any(edge.xy != bests[own].xy) {
        return false;
    }
    let key = key_of(point, edge);
    let other = marks[edge.z].component;
    return all(key == bests[own]) && (other < own || any(key != bests[other]));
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
    if is_chosen(point) {
        rank = keep_item();
    }
    let first = finish_compaction(thread);
    if rank != NONE {
        let edge = edges[point];
        parents[marks[point].component] = marks[edge.z].component;
        let ends = vec2u(point, edge.z);
        links[first + rank] = vec4u(edge.xy, select(ends.yx, ends, marks[point].row < marks[edge.z].row));
    }
}
