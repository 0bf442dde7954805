// One invocation converts one row: a float key to the one spelling of its value, or a word to two,
// where all ones stay all ones.

// import common/grid

@group(0) @binding(0) var<uniform> params: ConvertParams;
@group(0) @binding(1) var<storage, read> source: array<u32>;
@group(0) @binding(2) var<storage, read_write> converted: array<u32>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let row = group_number(id, grid) * THREADS + thread;
    if row >= params.rows {
        return;
    }
    if params.conversion == FLOAT_32 {
        let magnitude = source[row] & 0x7fffffffu;
        let bits = select(source[row], 0u, magnitude == 0u);
        converted[row] = select(bits, 0x7fc00000u, magnitude > 0x7f800000u);
        return;
    }
    var words: vec2u;
    if params.conversion == WIDEN {
        words = vec2u(source[row], select(0u, 0xffffffffu, source[row] == 0xffffffffu));
    } else {
        words = vec2u(source[2u * row], source[2u * row + 1u]);
        let magnitude = (words.y & 0x7fffffffu) | u32(words.x != 0u);
        words = select(words, vec2u(), magnitude == 0u);
        words = select(words, vec2u(0u, 0x7ff80000u), magnitude > 0x7ff00000u);
    }
    converted[2u * row] = words.x;
    converted[2u * row + 1u] = words.y;
}
