// One invocation enters one group into an empty index. `keys` are the groups', and all differ.

// import common/grid
// import common/status
// import hash/group/index

@group(0) @binding(0) var<uniform> params: IndexParams;
@group(0) @binding(1) var<storage, read> keys: array<u32>;
@group(0) @binding(2) var<storage, read_write> slots: array<atomic<u32>>;
@group(0) @binding(3) var<storage, read_write> status: array<atomic<u32>>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let number = group_number(id, grid) * THREADS + thread;
    if number >= params.groups {
        return;
    }
    let home = home_of(number);
    var step = 0u;
    for (var attempt = 0u; attempt < params.probes; attempt += 1u) {
        let result = atomicCompareExchangeWeak(&slots[slot_after(home, step)], 0u, 1u + number);
        if result.exchanged {
            return;
        }
        step += u32(result.old_value != 0u);
    }
    raise(FAULT_BOUND);
}
