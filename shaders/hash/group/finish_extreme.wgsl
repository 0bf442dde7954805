// One invocation turns one group's record back into its value, or into its row if it has no value.

// import common/grid
// import common/wide

@group(0) @binding(0) var<uniform> params: FoldParams;
@group(0) @binding(1) var<storage, read> records: array<u32>;
@group(0) @binding(2) var<storage, read_write> results: array<u32>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let group = group_number(id, grid) * THREADS + thread;
    if group >= params.rows {
        return;
    }
    let base = group * params.words;
    var bits = vec2u(records[base], records[base + WIDTH - 1u]);
    if params.by_row == 0u {
        bits = select(bits, ~bits, params.reversed != 0u);
        if ENCODING == FLOAT && bits.y < 0x80000000u {
            bits = ~bits;
        } else if ENCODING != UNSIGNED {
            bits.y ^= 0x80000000u;
        }
    } else if params.words == 2u {
        let origin = vec2u(params.origin_low, params.origin_high);
        bits = select(subtract64(bits, origin), subtract64(origin, bits), params.reversed != 0u);
    }
    results[group * WIDTH] = bits.x;
    results[(group + 1u) * WIDTH - 1u] = bits.y;
}
