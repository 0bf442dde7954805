// One invocation gives a row of a new key its group, which is numbered by the rank of its first row.
// That row also stores the key, and points the slot at it if the index will be used again.

// import common/grid
// import hash/group/pending

@group(0) @binding(0) var<uniform> params: IndexParams;
@group(0) @binding(1) var<storage, read> keys: array<u32>;
@group(0) @binding(2) var<storage, read> firsts: array<u32>;
@group(0) @binding(3) var<storage, read> ranks: array<u32>;
@group(0) @binding(4) var<storage, read_write> slots: array<u32>;
@group(0) @binding(5) var<storage, read_write> group_keys: array<u32>;
@group(0) @binding(6) var<storage, read_write> ids: array<u32>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let row = group_number(id, grid) * THREADS + thread;
    if row >= params.rows || ids[row] < PENDING {
        return;
    }
    let rest = ids[row] - PENDING;
    let first = select(row, rest - FOLLOWER, rest >= FOLLOWER);
    let before = firsts[first / 32u] & ((1u << (first % 32u)) - 1u);
    let number = params.groups + ranks[first / 32u] + countOneBits(before);
    ids[row] = number;
    if first == row {
        for (var k = 0u; k < WIDTH; k += 1u) {
            group_keys[number * WIDTH + k] = keys[row * WIDTH + k];
        }
        if params.keep_index != 0u {
            slots[rest] = 1u + number;
        }
    }
}
