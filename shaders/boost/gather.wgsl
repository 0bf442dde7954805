// One invocation copies one row's bins in one plane of a tree's columns out of the table's planes.
// Neighbouring workgroups take the same rows, and so share their reads in the cache.

// import boost/bins
// import common/grid

@group(0) @binding(0) var<uniform> params: GatherParams;
@group(0) @binding(1) var<storage, read> columns: array<ColumnShape>;
@group(0) @binding(2) var<storage, read> all_bins: array<u32>;
@group(0) @binding(3) var<storage, read_write> bins: array<vec4u>;

fn gather_word(row: u32, first_column: u32) -> u32 {
    var word = 0u;
    for (var byte = 0u; byte < 4u; byte += 1u) {
        let column = columns[first_column + byte].source;
        let plane = plane_among(params.table_planes, column / PLANE_COLUMNS);
        word |= bin_in(all_bins[word_in(plane, row, column)], column) << (8u * byte);
    }
    return word;
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let group = group_number(id, grid);
    let row = group / params.planes * THREADS + thread;
    if row >= params.tile.rows {
        return;
    }
    let first = group % params.planes * PLANE_COLUMNS;
    bins[row_in(plane_of(first), row)] = vec4u(
        gather_word(row, first),
        gather_word(row, first + 4u),
        gather_word(row, first + 8u),
        gather_word(row, first + 12u),
    );
}
