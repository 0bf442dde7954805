// One invocation offers word `stage` of one point's edge to its component, if the words before it are the best's.

// import cluster/resident/edges
// import cluster/resident/lowering
// import common/grid

@group(0) @binding(0) var<uniform> params: RoundParams;
@group(0) @binding(1) var<storage, read> marks: array<Mark>;
@group(0) @binding(2) var<storage, read> edges: array<vec4u>;
@group(0) @binding(3) var<storage, read_write> bests: array<atomic<u32>>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let point = group_number(id, grid) * THREADS + thread;
    if point >= params.len {
        return;
    }
    let edge = edges[point];
    if edge.z == NONE || edge.x != atomicLoad(&bests[4u * marks[point].component]) {
        return;
    }
    let component = marks[point].component;
    let key = key_of(point, edge);
    for (var word = 1u; word < params.stage; word += 1u) {
        if key[word] != atomicLoad(&bests[4u * component + word]) {
            return;
        }
    }
    lower(component, params.stage, key[params.stage]);
}
