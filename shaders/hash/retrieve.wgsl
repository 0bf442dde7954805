// One workgroup copies the live entries among RETRIEVE_BLOCK slots to the output, as the keys that
// they were made from.

// import common/grid
// import common/random
// import primitives/compaction

@group(0) @binding(0) var<uniform> params: TableParams;
@group(0) @binding(1) var<storage, read> slots: array<u32>;
@group(0) @binding(2) var<storage, read_write> keys: array<u32>;
@group(0) @binding(3) var<storage, read_write> values: array<u32>;
@group(0) @binding(4) var<storage, read_write> kept: atomic<u32>;

const STRIDE = WIDTH + VALUE_WIDTH;
const EACH = RETRIEVE_BLOCK / THREADS;

// The inverse of mix_bits.
fn unmix_bits(value: u32) -> u32 {
    let a = (value ^ (value >> 16u)) * 0x7ed1b41du;
    let b = (a ^ (a >> 13u) ^ (a >> 26u)) * 0xa5cb9243u;
    return b ^ (b >> 16u);
}

fn is_live(first: u32) -> bool {
    return (first & (TAKEN | ERASED)) == TAKEN;
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let block = params.first + group_number(id, grid) * RETRIEVE_BLOCK;
    if block >= params.end {
        return;
    }
    var entries: array<vec4u, EACH>;
    for (var i = 0u; i < EACH; i += 1u) {
        let slot = block + i * THREADS + thread;
        var entry = vec4u();
        for (var k = 0u; k < WIDTH; k += 1u) {
            let word = slots[min(slot, params.end - 1u) * STRIDE + k];
            entry = select(entry, vec4u(word), vec4u(0u, 1u, 2u, 3u) == vec4u(k));
        }
        entries[i] = select(vec4u(), entry, slot < params.end);
    }
    start_compaction(thread);
    var ranks: array<u32, EACH>;
    for (var i = 0u; i < EACH; i += 1u) {
        if is_live(entries[i].x) {
            ranks[i] = keep_item();
        }
    }
    let first = finish_compaction(thread);

    // Most blocks lie in one zone, which saves a division for each slot.
    let first_zone = block / params.zone_slots;
    let zone_end = (first_zone + 1u) * params.zone_slots;
    for (var i = 0u; i < EACH; i += 1u) {
        let entry = entries[i];
        if is_live(entry.x) {
            let slot = block + i * THREADS + thread;
            let index = first + ranks[i];
            var rest = params.seed;
            for (var k = 1u; k < WIDTH; k += 1u) {
                let word = (entry[k] & ~TAKEN) | ((entry.x >> (TOP_BITS_AT + k - 1u)) << 31u);
                rest = mix_bits(rest ^ word);
                keys[index * WIDTH + k] = word;
            }
            var zone = first_zone;
            if slot >= zone_end {
                zone = slot / params.zone_slots;
            }
            let top = ((params.first_zone + zone) << (32u - params.zone_bits)) & ~HASH_BITS;
            keys[index * WIDTH] = unmix_bits(top | (entry.x & HASH_BITS)) ^ rest;
            for (var k = 0u; k < VALUE_WIDTH; k += 1u) {
                values[index * VALUE_WIDTH + k] = slots[slot * STRIDE + WIDTH + k];
            }
        }
    }
}
