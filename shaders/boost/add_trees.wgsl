// One invocation walks one row's bins through finished trees, and adds their leaves to its margins
// in order. A root has its tree's output as its slot, and forwards to the next root.

// import boost/route
// import common/arithmetic
// import common/grid

@group(0) @binding(0) var<uniform> params: AddTreesParams;
@group(0) @binding(1) var<storage, read> bins: array<u32>;
@group(0) @binding(2) var<storage, read> nodes: array<Node>;
@group(0) @binding(3) var<storage, read_write> margins: array<f32>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let row = group_number(id, grid) * THREADS + thread;
    if row >= params.tile.rows {
        return;
    }
    var first = 0u;
    for (var tree = 0u; tree < params.trees; tree += 1u) {
        var node = first;
        for (var depth = 0u; depth < MAX_DEPTH && nodes[node].left != 0u; depth += 1u) {
            node = route(row, node);
        }
        let at = nodes[first].slot * params.tile.rows + row;
        margins[at] = add(flushed(margins[at]), flushed(nodes[node].value));
        first = nodes[first].forward;
    }
}
