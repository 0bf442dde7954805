// One invocation copies one listed row of a column of WIDTH words.

// import common/grid

@group(0) @binding(0) var<uniform> params: TableParams;
@group(0) @binding(1) var<storage, read> rows: array<u32>;
@group(0) @binding(2) var<storage, read> source: array<u32>;
@group(0) @binding(3) var<storage, read_write> picked: array<u32>;

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) id: vec3u,
    @builtin(num_workgroups) grid: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    let at = group_number(id, grid) * THREADS + thread;
    if at < params.end {
        for (var k = 0u; k < WIDTH; k += 1u) {
            picked[at * WIDTH + k] = source[rows[at] * WIDTH + k];
        }
    }
}
