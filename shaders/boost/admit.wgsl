// One invocation copies one plane of one listed row into a tile of guests. The one with the first
// plane also brings the row's node, and its gradient as the row's own random bits round it.
// The listed rows' bins lie like a shorter tile.

// import boost/bins
// import boost/quantize
// import common/grid

@group(0) @binding(0) var<uniform> params: AdmitParams;
@group(0) @binding(1) var<storage, read> rows: array<u32>;
@group(0) @binding(2) var<storage, read> listed_bins: array<vec4u>;
@group(0) @binding(3) var<storage, read> row_nodes: array<u32>;
@group(0) @binding(4) var<storage, read> gradients: array<vec2f>;
@group(0) @binding(5) var<storage, read> steps: array<Steps>;
@group(0) @binding(6) var<storage, read_write> guest_bins: array<vec4u>;
@group(0) @binding(7) var<storage, read_write> guest_nodes: array<u32>;
@group(0) @binding(8) var<storage, read_write> guest_gradients: array<vec2u>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let index = group_number(id, grid) * THREADS + thread;
    if index >= params.listed * params.planes {
        return;
    }
    let place = place_among(params.listed, index);
    let guest = params.first_guest + place.row;
    guest_bins[row_in(plane_among(params.planes, place.plane), guest)] = listed_bins[index];
    if place.plane == 0u {
        guest_nodes[guest] = row_nodes[rows[guest]];
        guest_gradients[guest] = rounded(rows[guest]);
    }
}
