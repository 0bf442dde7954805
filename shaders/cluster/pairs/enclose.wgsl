// One workgroup finds a ball around one block's rows: about their mean, and then the greatest distance from that.
// A ball is QUADS vectors and one more for its radius. No loop has over 1,024 turns.

// import common/grid

@group(0) @binding(0) var<uniform> params: PairParams;
@group(0) @binding(1) var<storage, read> rows: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> balls: array<vec4f>;

var<workgroup> radii: array<f32, BLOCK>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let block = group_number(id, grid);
    if block >= params.lanes / BLOCK {
        return;
    }
    let first = block * BLOCK;
    let len = min(BLOCK, params.rows - first);
    let ball = block * (QUADS + 1u);
    for (var quad = thread; quad < QUADS; quad += THREADS) {
        var sum = vec4f();
        for (var row = first; row < first + len; row += 1u) {
            sum += rows[row * QUADS + quad];
        }
        balls[ball + quad] = sum / f32(len);
    }
    storageBarrier();
    if thread < len {
        var sum = 0.0;
        for (var quad = 0u; quad < QUADS; quad += 1u) {
            let gaps = rows[(first + thread) * QUADS + quad] - balls[ball + quad];
            sum += dot(gaps, gaps);
        }
        radii[thread] = sqrt(sum);
    }
    workgroupBarrier();
    if thread == 0u {
        var radius = 0.0;
        for (var row = 0u; row < len; row += 1u) {
            radius = max(radius, radii[row]);
        }
        balls[ball + QUADS] = vec4f(radius);
    }
}
