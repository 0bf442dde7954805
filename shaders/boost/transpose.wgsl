// One invocation copies four rows of one plane to the table's bins by columns, a word to each column.

// import boost/bins
// import boost/bytes
// import common/grid

@group(0) @binding(0) var<uniform> params: TransposeParams;
@group(0) @binding(1) var<storage, read> bins: array<vec4u>;
@group(0) @binding(2) var<storage, read_write> by_columns: array<u32>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let group = group_number(id, grid);
    let word = group / params.planes * THREADS + thread;
    if word >= params.column_words {
        return;
    }
    let first = group % params.planes * PLANE_COLUMNS;
    let rows = min(4u * word + vec4u(0u, 1u, 2u, 3u), vec4u(params.tile.rows - 1u));
    let plane = plane_of(first);
    let a = bins[row_in(plane, rows.x)];
    let b = bins[row_in(plane, rows.y)];
    let c = bins[row_in(plane, rows.z)];
    let d = bins[row_in(plane, rows.w)];
    for (var part = 0u; part < 4u; part += 1u) {
        let words = transposed(vec4u(a[part], b[part], c[part], d[part]));
        for (var byte = 0u; byte < 4u; byte += 1u) {
            by_columns[(first + 4u * part + byte) * params.column_words + word] = words[byte];
        }
    }
}
