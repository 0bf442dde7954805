// `fall` drops a ball through ROWS rows of pegs for each invocation. The other two draw a bar for each slot.

const ROWS = 31u;

@group(0) @binding(0) var<storage, read_write> landings: array<u32>;

@compute @workgroup_size(256)
fn fall(@builtin(global_invocation_id) ball: vec3u) {
    // Each bit of a hash is a bounce to the left or the right.
    var bits = (ball.x + 1u) * 0x9e3779b9u;
    bits = (bits ^ (bits >> 16u)) * 0x85ebca6bu;
    bits = (bits ^ (bits >> 13u)) * 0xc2b2ae35u;
    landings[ball.x] = countOneBits((bits ^ (bits >> 16u)) >> (32u - ROWS));
}

@group(0) @binding(1) var<storage> slots: array<u32>;
// A count is a u64, with its low word first.
@group(0) @binding(2) var<storage> counts: array<vec2u>;

// A bar of this many balls fills the picture.
override FULL: f32;

@vertex
fn corner(@builtin(vertex_index) index: u32, @builtin(instance_index) bar: u32) -> @builtin(position) vec4f {
    let x = f32(slots[bar] + (index & 1u)) / f32(ROWS + 1u);
    let y = f32(counts[bar].x * (index >> 1u)) / FULL;
    return vec4f(2.0 * x - 1.0, 2.0 * y - 1.0, 0.0, 1.0);
}

@fragment
fn paint() -> @location(0) vec4f {
    return vec4f(1.0);
}
