// One invocation moves one guest down the last split, and gives the leaf to the row that it came from.

// import boost/route
// import common/grid

@group(0) @binding(0) var<uniform> params: DismissParams;
@group(0) @binding(1) var<storage, read> rows: array<u32>;
@group(0) @binding(2) var<storage, read> bins: array<u32>;
@group(0) @binding(3) var<storage, read> guest_nodes: array<u32>;
@group(0) @binding(4) var<storage, read> nodes: array<Node>;
@group(0) @binding(5) var<storage, read_write> row_nodes: array<u32>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let index = group_number(id, grid) * THREADS + thread;
    if index < params.listed {
        let guest = params.first_guest + index;
        row_nodes[rows[guest]] = route(guest, guest_nodes[guest]);
    }
}
