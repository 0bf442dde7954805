// One invocation chooses the dimension in which a sample of 32 of one node's points is widest. A node has
// `run` points, which at the root are still in the caller's order.

// import common/grid

@group(0) @binding(0) var<uniform> params: SortParams;
@group(0) @binding(1) var<storage, read> placed: array<f32>;
@group(0) @binding(2) var<storage, read> items: array<vec2u>;
@group(0) @binding(3) var<storage, read_write> axes: array<u32>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let node = group_number(id, grid) * THREADS + thread;
    if node > (params.len - 1u) / params.run {
        return;
    }
    let first = node * params.run;
    let len = min(params.run, params.len - first);
    let stride = max((len + 31u) / 32u, 1u);
    var widest = -1.0;
    for (var dim = 0u; dim < DIMS; dim += 1u) {
        var extent = vec2f(1.0, -1.0) * bitcast<f32>(OUTSIDE_BITS);
        for (var at = first; at < first + len; at += stride) {
            let value = placed[select(items[at].y, at, params.run >= params.len) * DIMS + dim];
            extent = vec2f(min(extent.x, value), max(extent.y, value));
        }
        if extent.y - extent.x > widest {
            widest = extent.y - extent.x;
            axes[node] = dim;
        }
    }
}
