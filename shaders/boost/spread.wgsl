// One invocation copies one plane of one picked row to its place among the bins of the whole tile.
// The picked rows lie like a shorter tile.

// import boost/bins
// import common/grid

@group(0) @binding(0) var<uniform> params: SpreadParams;
@group(0) @binding(1) var<storage, read> rows: array<u32>;
@group(0) @binding(2) var<storage, read> picked_bins: array<vec4u>;
@group(0) @binding(3) var<storage, read_write> bins: array<vec4u>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let index = group_number(id, grid) * THREADS + thread;
    if index >= params.picked * params.planes {
        return;
    }
    let place = place_among(params.picked, index);
    bins[row_in(plane_among(params.planes, place.plane), rows[place.row])] = picked_bins[index];
}
