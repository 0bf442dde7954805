// One workgroup sets a bit for each of THREADS rows that is the first of a new key, and counts the
// bits of each word for a scan. The other rows of a new key learn which is their first.

// import common/grid
// import hash/group/pending

@group(0) @binding(0) var<uniform> params: IndexParams;
@group(0) @binding(1) var<storage, read> slots: array<u32>;
@group(0) @binding(2) var<storage, read_write> ids: array<u32>;
@group(0) @binding(3) var<storage, read_write> firsts: array<u32>;
@group(0) @binding(4) var<storage, read_write> counts: array<u32>;

const WORDS = THREADS / 32u;

var<workgroup> bits: array<atomic<u32>, WORDS>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    if thread < WORDS {
        atomicStore(&bits[thread], 0u);
    }
    workgroupBarrier();
    let row = group_number(id, grid) * THREADS + thread;
    if row < params.rows && ids[row] >= PENDING {
        let first = slots[ids[row] - PENDING] - 1u - params.groups;
        if first == row {
            atomicOr(&bits[thread / 32u], 1u << (thread % 32u));
        } else {
            ids[row] = PENDING | FOLLOWER | first;
        }
    }
    workgroupBarrier();
    let word = group_number(id, grid) * WORDS + thread;
    if thread < WORDS && word * 32u < params.rows {
        firsts[word] = atomicLoad(&bits[thread]);
        counts[word] = countOneBits(atomicLoad(&bits[thread]));
    }
}
