// One invocation finds one row's group, or the slot for its new key. That slot ends up with the
// key's first row, whichever came first.

// import common/grid
// import common/status
// import hash/group/index
// import hash/group/pending

@group(0) @binding(0) var<uniform> params: IndexParams;
@group(0) @binding(1) var<storage, read> keys: array<u32>;
@group(0) @binding(2) var<storage, read_write> slots: array<atomic<u32>>;
@group(0) @binding(3) var<storage, read> group_keys: array<u32>;
@group(0) @binding(4) var<storage, read_write> ids: array<u32>;
@group(0) @binding(5) var<storage, read_write> status: array<atomic<u32>>;

fn has_key(row: u32, entry: u32) -> bool {
    var difference = 0u;
    for (var k = 0u; k < WIDTH; k += 1u) {
        if entry <= params.groups {
            difference |= keys[row * WIDTH + k] ^ group_keys[(entry - 1u) * WIDTH + k];
        } else {
            difference |= keys[row * WIDTH + k] ^ keys[(entry - 1u - params.groups) * WIDTH + k];
        }
    }
    return difference == 0u;
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let row = group_number(id, grid) * THREADS + thread;
    if row >= params.rows || (params.looked_up != 0u && ids[row] != ABSENT) {
        return;
    }
    let own = 1u + params.groups + row;
    let home = home_of(row);
    var step = 0u;
    for (var attempt = 0u; attempt < params.probes; attempt += 1u) {
        let slot = slot_after(home, step);
        var entry = atomicLoad(&slots[slot]);
        if entry == 0u {
            let result = atomicCompareExchangeWeak(&slots[slot], 0u, own);
            entry = select(result.old_value, own, result.exchanged);
        }
        if entry == 0u {
            // The exchange failed without a cause.
            continue;
        }
        if entry == own || has_key(row, entry) {
            if own < entry {
                atomicMin(&slots[slot], own);
            }
            ids[row] = select(PENDING | slot, entry - 1u, entry <= params.groups);
            return;
        }
        step += 1u;
    }
    ids[row] = 0u;
    raise(FAULT_BOUND);
}
