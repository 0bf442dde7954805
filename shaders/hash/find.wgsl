// One invocation looks up one key, and copies its value if that is wanted. An absent key's is zero.
// If a table has a few shards, all SHARDS are bound at once, so that no invocation idles.

// import common/grid
// import hash/search

@group(0) @binding(0) var<uniform> params: TableParams;
@group(0) @binding(1) var<storage, read> keys: array<u32>;
@group(0) @binding(2) var<storage, read_write> flags: array<u32>;
@group(0) @binding(3) var<storage, read_write> values: array<u32>;
@group(0) @binding(4) var<storage, read> slots_0: array<u32>;
@group(0) @binding(5) var<storage, read> slots_1: array<u32>;
@group(0) @binding(6) var<storage, read> slots_2: array<u32>;
@group(0) @binding(7) var<storage, read> slots_3: array<u32>;

var<private> shard: u32;

fn slot_word(at: u32) -> u32 {
    // With branches, each read would wait for the last.
    var word = slots_0[select(0u, at, shard == 0u)];
    if SHARDS > 1u {
        word = select(word, slots_1[select(0u, at, shard == 1u)], shard == 1u);
    }
    if SHARDS > 2u {
        word = select(word, slots_2[select(0u, at, shard == 2u)], shard == 2u);
        word = select(word, slots_3[select(0u, at, shard == 3u)], shard == 3u);
    }
    return word;
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let row = params.first + group_number(id, grid) * THREADS + thread;
    if row >= params.end {
        return;
    }
    var probe = probe_for(row);
    if SHARDS > 1u {
        let shard_slots = params.zones * params.zone_slots;
        shard = probe.zone / shard_slots;
        probe.zone -= shard * shard_slots;
    } else if !probe.here {
        return;
    }
    let slot = search(probe);
    flags[row] = u32(slot != NOWHERE);
    if params.with_values != 0u {
        for (var k = 0u; k < VALUE_WIDTH; k += 1u) {
            var word = 0u;
            if slot != NOWHERE {
                word = slot_word(slot * STRIDE + WIDTH + k);
            }
            values[row * VALUE_WIDTH + k] = word;
        }
    }
}
