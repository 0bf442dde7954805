// One invocation brings one word of a row from pinned memory. The rows are all of a tile, or else
// listed ones, which then lie like a shorter tile.

// import boost/pinned

@group(0) @binding(0) var<uniform> params: FetchRowsParams;
@group(0) @binding(1) var<storage, read> pinned: array<u32>;
@group(0) @binding(2) var<storage, read> rows: array<u32>;
@group(0) @binding(3) var<storage, read_write> bins: array<u32>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let at = word_of_invocation(id, grid, thread);
    if at.row >= params.tile.rows {
        return;
    }
    var row = at.row;
    if params.is_listed != 0u {
        row = rows[params.first_listed + at.row];
    }
    bins[in_tile(at)] = pinned[in_pinned(row, at.word)];
}
