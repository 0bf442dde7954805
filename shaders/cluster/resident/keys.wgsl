// One invocation gives one point a key that orders as its coordinate along its node's axis does.

// import common/grid

@group(0) @binding(0) var<uniform> params: SortParams;
@group(0) @binding(1) var<storage, read> placed: array<f32>;
@group(0) @binding(2) var<storage, read_write> items: array<vec2u>;
@group(0) @binding(3) var<storage, read> axes: array<u32>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let at = group_number(id, grid) * THREADS + thread;
    if at < params.len {
        let index = select(items[at].y, at, params.run >= params.len);
        let bits = bitcast<u32>(placed[index * DIMS + axes[at / params.run]]);
        items[at] = vec2u(select(bits | 0x80000000u, ~bits, bits >= 0x80000000u), index);
    }
}
