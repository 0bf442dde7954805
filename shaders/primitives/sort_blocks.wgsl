// One workgroup orders up to BLOCK rows by a digit of their hash, and reserves their positions in each
// partition. Item j of the order is (partition << 16 | row in the block), and belongs at
// j + shifts[block][partition] from that partition's start. Races decide the order inside a partition.

// import common/grid
// import common/key_hash
// import primitives/blocks

@group(0) @binding(0) var<uniform> params: PartitionParams;
@group(0) @binding(1) var<storage, read> keys: array<u32>;
@group(0) @binding(2) var<storage, read_write> order: array<u32>;
@group(0) @binding(3) var<storage, read_write> shifts: array<u32>;
@group(0) @binding(4) var<storage, read_write> sizes: array<atomic<u32>>;
@group(0) @binding(5) var<storage, read> blocks: array<u32>;

const EACH = BLOCK / THREADS;

var<workgroup> counts: array<atomic<u32>, PARTITIONS>;
var<workgroup> starts: array<u32, PARTITIONS>;
var<workgroup> taken: atomic<u32>;
var<workgroup> sorted: array<u32, BLOCK>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let block = group_number(id, grid);
    if block >= params.blocks {
        return;
    }
    let here = block_at(block);
    let first = here.first;
    let rows = here.rows;
    if thread < PARTITIONS {
        atomicStore(&counts[thread], 0u);
    }
    if thread == 0u {
        atomicStore(&taken, 0u);
    }
    // The partition of each of this invocation's rows, and then also its rank there.
    var own: array<u32, EACH>;
    for (var k = 0u; k < EACH; k += 1u) {
        let hash = hash_of_row(first + min(k * THREADS + thread, rows - 1u)).whole;
        own[k] = (hash >> params.shift) & (params.digits - 1u);
    }
    workgroupBarrier();
    for (var k = 0u; k < EACH; k += 1u) {
        if k * THREADS + thread < rows {
            own[k] = (own[k] << 16u) | atomicAdd(&counts[own[k]], 1u);
        }
    }
    workgroupBarrier();
    if thread < params.digits {
        let count = atomicLoad(&counts[thread]);
        let start = atomicAdd(&taken, count);
        starts[thread] = start;
        shifts[block * PARTITIONS + thread] = atomicAdd(&sizes[here.base + thread], count) - start;
    }
    workgroupBarrier();
    for (var k = 0u; k < EACH; k += 1u) {
        let row = k * THREADS + thread;
        if row < rows {
            sorted[starts[own[k] >> 16u] + (own[k] & 0xffffu)] = (own[k] & 0xffff0000u) | row;
        }
    }
    workgroupBarrier();
    for (var at = thread; at < rows; at += THREADS) {
        order[first + at] = sorted[at];
    }
}
