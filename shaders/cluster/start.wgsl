// One invocation fills one entry of a heap with its query's bound, which any point within it beats.

// import common/grid

@group(0) @binding(0) var<uniform> params: SearchParams;
@group(0) @binding(1) var<storage, read> query_marks: array<Mark>;
@group(0) @binding(2) var<storage, read_write> heaps: array<vec4u>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let at = group_number(id, grid) * THREADS + thread;
    if at < params.k * params.lanes {
        heaps[at] = vec4u(query_marks[at % params.queries].row, NONE, NONE, NONE);
    }
}
