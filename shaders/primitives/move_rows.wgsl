// One workgroup moves one block of a column into the order that sort_blocks found, or back out of it.
// One side is touched in runs, and the other stays within the block, and so in the cache.

// import common/grid
// import primitives/blocks

@group(0) @binding(0) var<uniform> params: PartitionParams;
@group(0) @binding(1) var<storage, read> order: array<u32>;
@group(0) @binding(2) var<storage, read> shifts: array<u32>;
@group(0) @binding(3) var<storage, read> starts: array<u32>;
@group(0) @binding(4) var<storage, read> source: array<u32>;
@group(0) @binding(5) var<storage, read_write> moved: array<u32>;
@group(0) @binding(6) var<storage, read> blocks: array<u32>;

var<workgroup> offsets: array<u32, PARTITIONS>;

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
    if thread < params.digits {
        offsets[thread] = starts[here.base + thread] + shifts[block * PARTITIONS + thread];
    }
    workgroupBarrier();
    let words = here.rows * WIDTH;
    for (var at = thread; at < words; at += THREADS) {
        let item = order[first + at / WIDTH];
        let row = first + (item & 0xffffu);
        let index = offsets[item >> 16u] + at / WIDTH;
        let word = at % WIDTH;
        if params.direction == FORWARD {
            moved[index * WIDTH + word] = source[row * WIDTH + word];
        } else if params.direction == BACK {
            moved[row * WIDTH + word] = source[index * WIDTH + word];
        } else {
            moved[index] = row;
        }
    }
}
