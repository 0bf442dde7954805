// One invocation marks one key as erased. The key stays in its slot, so no chain is broken.

// import common/grid
// import hash/search

@group(0) @binding(0) var<uniform> params: TableParams;
@group(0) @binding(1) var<storage, read> keys: array<u32>;
@group(0) @binding(2) var<storage, read_write> slots: array<atomic<u32>>;
@group(0) @binding(3) var<storage, read_write> tallies: array<atomic<u32>>;

var<workgroup> erased: atomic<u32>;

fn slot_word(at: u32) -> u32 {
    return atomicLoad(&slots[at]);
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    if thread == 0u {
        atomicStore(&erased, 0u);
    }
    workgroupBarrier();
    let row = params.first + group_number(id, grid) * THREADS + thread;
    let probe = probe_for(min(row, params.end - 1u));
    if row < params.end && probe.here {
        let slot = search(probe);
        if slot != NOWHERE && (atomicOr(&slots[slot * STRIDE], ERASED) & ERASED) == 0u {
            atomicAdd(&erased, 1u);
        }
    }
    workgroupBarrier();
    if thread == 0u && atomicLoad(&erased) != 0u {
        atomicAdd(&tallies[params.tally], atomicLoad(&erased));
    }
}
