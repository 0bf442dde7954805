// One invocation looks up one key, and copies its value if that is wanted. An absent key's is zero.
//
// Shards take turns, since random reads over more than about 2 GiB at once are several times as slow. The first
// also answers for the keys of the others, so that it writes whole sectors of memory and need not read them.

// import common/grid
// import hash/search

@group(0) @binding(0) var<uniform> params: TableParams;
@group(0) @binding(1) var<storage, read> keys: array<u32>;
@group(0) @binding(2) var<storage, read> slots: array<u32>;
@group(0) @binding(3) var<storage, read_write> flags: array<u32>;
@group(0) @binding(4) var<storage, read_write> values: array<u32>;

fn slot_word(at: u32) -> u32 {
    return slots[at];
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
    let probe = probe_for(row);
    var slot = NOWHERE;
    if probe.here {
        slot = search(probe);
    } else if params.first_zone != 0u {
        return;
    }
    flags[row] = u32(slot != NOWHERE);
    if params.with_values != 0u {
        for (var k = 0u; k < VALUE_WIDTH; k += 1u) {
            var word = 0u;
            if slot != NOWHERE {
                word = slots[slot * STRIDE + WIDTH + k];
            }
            values[row * VALUE_WIDTH + k] = word;
        }
    }
}
