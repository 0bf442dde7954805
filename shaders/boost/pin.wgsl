// One invocation copies one word of a tile's bins to pinned memory.

// import boost/pinned

@group(0) @binding(0) var<uniform> params: PinParams;
@group(0) @binding(1) var<storage, read> bins: array<u32>;
@group(0) @binding(2) var<storage, read_write> pinned: array<u32>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let at = word_of_invocation(id, grid, thread);
    if at.row < params.tile.rows {
        pinned[in_pinned(at.row, at.word)] = bins[in_tile(at)];
    }
}
