// One workgroup finds the groups of LOOK_UP_BLOCK rows, and counts the rows that have none. It only
// reads the index, so a small one is served from the nearest cache.

// import common/grid
// import hash/group/index
// import hash/group/pending

@group(0) @binding(0) var<uniform> params: IndexParams;
@group(0) @binding(1) var<storage, read> keys: array<u32>;
@group(0) @binding(2) var<storage, read> slots: array<u32>;
@group(0) @binding(3) var<storage, read> group_keys: array<u32>;
@group(0) @binding(4) var<storage, read_write> ids: array<u32>;
@group(0) @binding(5) var<storage, read_write> absent: atomic<u32>;

var<workgroup> absent_here: atomic<u32>;

fn group_of(row: u32) -> u32 {
    let home = home_of(row);
    for (var step = 0u; step < params.probes; step += 1u) {
        let found = slots[slot_after(home, step)] - 1u;
        if found == ABSENT {
            break;
        }
        var difference = 0u;
        for (var k = 0u; k < WIDTH; k += 1u) {
            difference |= keys[row * WIDTH + k] ^ group_keys[found * WIDTH + k];
        }
        if difference == 0u {
            return found;
        }
    }
    return ABSENT;
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    if thread == 0u {
        atomicStore(&absent_here, 0u);
    }
    workgroupBarrier();
    let first = group_number(id, grid) * LOOK_UP_BLOCK;
    let end = min(first + LOOK_UP_BLOCK, params.rows);
    for (var row = first + thread; row < end; row += THREADS) {
        let found = group_of(row);
        ids[row] = found;
        if found == ABSENT {
            atomicAdd(&absent_here, 1u);
        }
    }
    workgroupBarrier();
    if thread == 0u && atomicLoad(&absent_here) != 0u {
        atomicAdd(&absent, atomicLoad(&absent_here));
    }
}
