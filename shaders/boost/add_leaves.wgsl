// One workgroup adds a finished tree to its rows' margins.

// import boost/batch
// import boost/rows
// import common/arithmetic

@group(0) @binding(0) var<uniform> params: AddLeavesParams;
@group(0) @binding(1) var<storage, read> row_nodes: array<u32>;
@group(0) @binding(2) var<storage, read> nodes: array<Node>;
@group(0) @binding(3) var<storage, read_write> margins: array<f32>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    join_batch(id, grid);
    let span = rows_of_group(id, grid);
    for (var row = span.start + thread; row < span.end; row += THREADS) {
        let at = (params.output + batch_tree) * params.tile.rows + row;
        margins[at] = add(flushed(margins[at]), flushed(nodes[own(row_nodes[own_start(params.tile.rows) + row])].value));
    }
}
