// One invocation takes the worst entries, numbers `first` to `end`, off one lane's heap, and writes
// their distances and points to the lane's list, which so ends up nearest first.

// import cluster/heap
// import common/grid

@group(0) @binding(0) var<uniform> params: SearchParams;
@group(0) @binding(1) var<storage, read_write> heaps: array<vec4u>;
@group(0) @binding(2) var<storage, read_write> hits: array<vec2u>;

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
    var worst = heaps[lane];
    for (var taken = params.first; taken < params.end; taken += 1u) {
        let last = params.k - 1u - taken;
        hits[lane * params.k + last] = worst.yw;
        worst = replace_worst(lane, heaps[last * params.lanes + lane], last);
    }
}
