// One invocation lists the key of its row's margin, if the row is of the class to be sorted.

// import common/float_bits
// import common/grid
// import primitives/compaction

@group(0) @binding(0) var<uniform> params: ClassKeysParams;
@group(0) @binding(1) var<storage, read> labels: array<f32>;
@group(0) @binding(2) var<storage, read> margins: array<f32>;
@group(0) @binding(3) var<storage, read_write> keys: array<u32>;
@group(0) @binding(4) var<storage, read_write> kept: atomic<u32>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    start_compaction(thread);
    let row = group_number(id, grid) * THREADS + thread;
    let is_kept = row < params.tile.rows && u32(labels[row] > 0.5) == params.sorted_class;
    var rank = 0u;
    if is_kept {
        rank = keep_item();
    }
    let first = finish_compaction(thread);
    if is_kept {
        keys[first + rank] = ordered_number(margins[row]);
    }
}
