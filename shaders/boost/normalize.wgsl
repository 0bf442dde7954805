// One workgroup takes, for each of its rows, the log of the summed exponentials of the margins.
// All of a round's trees use it, so that none sees the margins that an earlier one has moved.

// import boost/rows
// import common/arithmetic

@group(0) @binding(0) var<uniform> params: NormalizeParams;
@group(0) @binding(1) var<storage, read> margins: array<f32>;
@group(0) @binding(2) var<storage, read_write> normalizers: array<f32>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let span = rows_of_group(id, grid);
    for (var row = span.start + thread; row < span.end; row += THREADS) {
        var highest = flushed(margins[row]);
        for (var output = 1u; output < params.outputs; output += 1u) {
            highest = max(highest, flushed(margins[output * params.tile.rows + row]));
        }
        var sum = 0.0;
        for (var output = 0u; output < params.outputs; output += 1u) {
            sum = add(sum, exp_of(subtract(flushed(margins[output * params.tile.rows + row]), highest)));
        }
        normalizers[row] = add(highest, log_of(sum));
    }
}
