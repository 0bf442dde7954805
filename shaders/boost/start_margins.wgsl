// One workgroup sets its rows' margins for one output to the base margin.

// import boost/rows

@group(0) @binding(0) var<uniform> params: StartMarginsParams;
@group(0) @binding(1) var<storage, read_write> margins: array<f32>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let span = rows_of_group(id, grid);
    for (var row = span.start + thread; row < span.end; row += THREADS) {
        margins[params.output * params.tile.rows + row] = params.base_margin;
    }
}
