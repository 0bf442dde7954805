// One invocation takes one point up to 32 steps toward its root, which is its component, and forgets the point's best.
// Whatever another invocation writes meanwhile is an ancestor too. One that does not arrive asks for another dispatch.

// import common/grid

@group(0) @binding(0) var<uniform> params: RoundParams;
@group(0) @binding(1) var<storage, read_write> parents: array<atomic<u32>>;
@group(0) @binding(2) var<storage, read_write> marks: array<Mark>;
@group(0) @binding(3) var<storage, read_write> bests: array<vec4u>;
@group(0) @binding(4) var<storage, read_write> unfinished: atomic<u32>;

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
    var at = point;
    var above = atomicLoad(&parents[point]);
    for (var step = 0u; step < 32u && above != at; step += 1u) {
        at = above;
        above = atomicLoad(&parents[at]);
    }
    if above != at {
        atomicStore(&unfinished, 1u);
    }
    atomicStore(&parents[point], above);
    marks[point].component = above;
    bests[point] = vec4u(NONE);
}
