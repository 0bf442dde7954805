// One invocation rounds one row to f16, and measures what that has lost. Its loop has at most 1,024 turns.

// import cluster/pairs/limits
// import common/grid

@group(0) @binding(0) var<uniform> params: PairParams;
@group(0) @binding(1) var<storage, read> rows: array<vec4f>;
@group(0) @binding(2) var<storage, read> centre: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> halves: array<vec2u>;
@group(0) @binding(4) var<storage, read_write> limits: array<f32>;

const LEAST_HALF = 1.0 / 16384.0;
const GREATEST_HALF = 65504.0;
// An error this large lets every pair through, and the squares of 4,096 such still fit f32.
const MOST_LOST = 35184372088832.0;

// It is done in integers, so that packing loses nothing, and no subnormal is left for a device to flush.
fn to_half(values: vec4f) -> vec4f {
    let bits = bitcast<vec4u>(clamp(values, vec4f(-GREATEST_HALF), vec4f(GREATEST_HALF)));
    let near = bitcast<vec4f>((bits + vec4u(0x1000u)) & vec4u(0xffffe000u));
    return select(near, vec4f(), abs(near) < vec4f(LEAST_HALF));
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let row = group_number(id, grid) * THREADS + thread;
    if row >= params.lanes {
        return;
    }
    var norm = 0.0;
    var lost = 0.0;
    for (var quad = 0u; quad < QUADS; quad += 1u) {
        let gaps = rows[row * QUADS + quad] - centre[quad];
        let values = bitcast<vec4f>(bitcast<vec4u>(gaps) ^ vec4u(params.zero)) * params.scale;
        let near = to_half(values);
        halves[row * QUADS + quad] = vec2u(pack2x16float(near.xy), pack2x16float(near.zw));
        let rest = min(abs(values - near), vec4f(MOST_LOST));
        norm += dot(near, near);
        lost += dot(rest, rest);
    }
    // Centring rounds too, and the least of the squares may have been flushed.
    let error = 1.001 * sqrt(lost) + sqrt(norm) / 4194304.0 + 1e-9;
    let half_norm = norm * (0.5 - f32(4u * QUADS + 16u) / 8388608.0);
    let cost = half_norm - 0.5 * ERROR_FACTOR * error * error;
    limits[COSTS * params.lanes + row] = select(NEVER, cost, row < params.rows);
    limits[HALF_NORMS * params.lanes + row] = half_norm;
    limits[ERRORS * params.lanes + row] = error;
}
